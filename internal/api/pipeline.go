package api

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	// pipelinedBytes is about the memory that one running call takes, with its goroutine.
	pipelinedBytes = 16 << 10
	// pipelineTimeout ends a call that asked for a long wait, so that it gives that memory back.
	pipelineTimeout = 30 * time.Second
	// Answers are sent together, but none waits longer than flushEvery for a slower call.
	flushEvery = 10 * time.Millisecond
)

// pipelined names the routes that a pipeline may carry, besides document writes.
var pipelined = []string{"acquire", "delegate", "renew", "release", "recall", "begin-permit", "finish-permit"}

func pipelineRoute() *route {
	return &route{id: "pipeline", method: http.MethodPost, path: "/v1/pipeline", maxBody: maxRequestBytes, serve: servePipeline,
		summary: "Make writes, acquires, delegations, renewals, releases, recalls and permits side by side; each line of the reply is an Answer",
		request: reflect.TypeFor[wire.PipelineRequest](), reply: reflect.TypeFor[wire.Answer](), replyType: "application/jsonl"}
}

// servePipeline passes each call to ServeHTTP as a request of its own, so that it
// is authenticated, limited, counted and recorded exactly as on its own route.
// If it refuses the whole request, no call has run.
func servePipeline(c *call) error {
	var pipeline wire.PipelineRequest
	if err := c.parseBody(&pipeline); err != nil {
		return err
	}
	count := len(pipeline.Calls)
	if count > wire.MaxPipelineCalls {
		return fence.Errorf(fence.TooLarge, "calls has %d items; the limit is %d", count, wire.MaxPipelineCalls)
	}
	if err := c.reserve(int64(count) * pipelinedBytes); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.r.Context(), pipelineTimeout)
	defer cancel()
	requests := make([]*http.Request, count)
	for i, k := range pipeline.Calls {
		if requests[i] = c.unpack(ctx, k); requests[i] == nil {
			return fence.Errorf(fence.Invalid, "calls[%d] is not the method and path of a document write, an acquire, a delegation, a renewal, a release, a recall, or the begin or finish of a permit.", i)
		}
	}
	answers := make(chan *recorder, count)
	for i, r := range requests {
		go func() {
			w := &recorder{wire.Answer{Call: i, Headers: http.Header{}}}
			c.api.ServeHTTP(w, r)
			answers <- w
		}()
	}
	c.w.Header().Set("Content-Type", c.route.replyType)
	flush := time.NewTicker(flushEvery)
	defer flush.Stop()
	for count > 0 {
		select {
		case w := <-answers:
			if count--; w.Status == http.StatusOK {
				w.Headers = nil
			}
			line, _ := encode(w.Answer) // its body is JSON that this package wrote
			_, _ = c.Write(line)        // if the caller has gone, ctx ends the other calls
			c.keep(c.reserved - pipelinedBytes)
		case <-flush.C:
			_ = http.NewResponseController(c.w).Flush()
		}
	}
	return nil
}

// unpack returns a call as a request from c's sender, or nil if a pipeline may not carry it.
func (c *call) unpack(ctx context.Context, k wire.Call) *http.Request {
	r := c.r.WithContext(ctx)
	r.Method, r.Header, r.Body, r.ContentLength = k.Method, http.Header{}, io.NopCloser(strings.NewReader(k.Body)), int64(len(k.Body))
	for name, value := range k.Headers {
		r.Header.Add(name, value)
	}
	r.Header["Authorization"] = c.r.Header["Authorization"]
	var err error
	if r.URL, err = url.ParseRequestURI(k.Path); err != nil {
		return nil
	}
	if to, _, err := c.api.router.find(r); err != nil || !isDocumentWrite(to) && !slices.Contains(pipelined, to.id) {
		return nil
	}
	return r
}

// recorder keeps the reply to one call.
type recorder struct{ wire.Answer }

func (r *recorder) Header() http.Header    { return r.Headers }
func (r *recorder) WriteHeader(status int) { r.Status = status }

func (r *recorder) Write(p []byte) (int, error) {
	r.Body = append(r.Body, p...)
	return len(p), nil
}
