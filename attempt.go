package picket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	maxReplyBytes = 64 << 20
	probeEvery    = time.Second
	probeTimeout  = 2 * time.Second
)

var (
	errTimeLimit = errors.New("no answer in time")
	errSilent    = errors.New("it has stopped answering")
	errNoAnswer  = errors.New("its reply has no answer to this call")
)

// attempt sends a call to one server, once, within a time limit of its own.
func (c *Client) attempt(parent context.Context, base string, k *call) (reply, *failure) {
	if err := parent.Err(); err != nil {
		return reply{}, unreachable(base, err, false)
	}
	several := len(c.urls) > 1
	// A request that may be sent only once is not spent on a paused server.
	if several && !k.repeatable && !c.answers(parent, base) {
		return reply{}, unreachable(base, errSilent, false)
	}
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	limit := cmp.Or(k.limit, c.attemptTimeout+k.extra+max(time.Until(k.waitUntil), 0))
	timer := time.AfterFunc(limit, func() { cancel(errTimeLimit) })
	defer timer.Stop()
	if several && k.repeatable && k.sink == nil {
		defer time.AfterFunc(probeEvery, func() { c.watch(ctx, base, cancel) }).Stop()
	}

	if k.rebuild != nil {
		var err error
		if k.body, err = k.rebuild(); err != nil {
			return reply{}, &failure{code: fence.Invalid, detail: fence.DetailOf(err)}
		}
	}
	sentAt := time.Now()
	if p := c.pipelines[base][k.lane]; p != nil {
		o := p.share(ctx, k)
		switch k.unknown = k.unknown || o.unknown; {
		case o.failure != nil:
			return reply{}, new(*o.failure) // a copy, since other calls have it too
		case o.answer != nil && o.answer.Status == http.StatusOK:
			return reply{body: o.answer.Body, sentAt: sentAt}, nil
		case o.answer != nil:
			return reply{}, refused(base, k, &http.Response{StatusCode: o.answer.Status, Header: o.answer.Headers}, o.answer.Body)
		case !o.sentAt.IsZero():
			defer p.answered(o.sentAt)
		}
	}
	response, f := c.roundTrip(ctx, base, k)
	if f != nil {
		return reply{}, f
	}
	defer response.Body.Close()

	succeeded := response.StatusCode/100 == 2
	if succeeded && k.sink != nil {
		return reply{}, stream(base, k.sink, response.Body, timer, limit)
	}
	body, err := readReply(response)
	switch {
	case err != nil:
		return reply{}, unreachable(base, cmp.Or(context.Cause(ctx), err), true)
	case len(body) > maxReplyBytes:
		return reply{}, &failure{code: fence.TooLarge, maybe: true, detail: fmt.Sprintf("The reply is larger than %d bytes. Ask for a smaller page.", maxReplyBytes)}
	case !succeeded:
		return reply{}, refused(base, k, response, body)
	}
	return reply{header: response.Header, body: body, sentAt: sentAt}, nil
}

func readReply(response *http.Response) ([]byte, error) {
	if size := response.ContentLength; size > 0 && size <= maxReplyBytes {
		body := make([]byte, size)
		_, err := io.ReadFull(response.Body, body)
		return body, err
	}
	return io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
}

// roundTrip sends a call as one HTTP request, and returns the start of the reply.
func (c *Client) roundTrip(ctx context.Context, base string, k *call) (*http.Response, *failure) {
	var trace connections
	request, err := http.NewRequestWithContext(trace.attach(ctx), k.method, base+k.path, bytes.NewReader(k.body))
	if err != nil {
		return nil, &failure{code: fence.Invalid, detail: fence.DetailOf(err)}
	}
	if len(k.body) > 0 {
		request.Header.Set("Content-Type", wire.JSON)
	}
	maps.Copy(request.Header, k.header)
	if token := c.token(); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	// RoundTrip follows no redirect, so neither token nor grant goes anywhere else.
	response, err := c.transport.RoundTrip(request)
	// net/http repeats a keyed request by itself when a kept connection breaks.
	k.unknown = k.unknown || (trace.asked.Load() > 1 && trace.got.Load() > 0 && k.method != http.MethodGet)
	if err != nil {
		return nil, unreachable(base, cmp.Or(context.Cause(ctx), err), trace.maybeSent())
	}
	return response, nil
}

// connections tells a request that never left from one that may have arrived.
type connections struct{ asked, got atomic.Int32 }

func (c *connections) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { c.asked.Add(1) },
		GotConn: func(httptrace.GotConnInfo) { c.got.Add(1) },
	})
}

// maybeSent assumes the worst of a transport that reports nothing.
func (c *connections) maybeSent() bool { return c.asked.Load() == 0 || c.got.Load() > 0 }

// watch ends a long attempt when its server stops answering, as a paused one does.
func (c *Client) watch(ctx context.Context, base string, cancel context.CancelCauseFunc) {
	for c.answers(ctx, base) && sleep(ctx, probeEvery) {
	}
	cancel(errSilent)
}

// answers is false only for a server that hangs. One that refuses the
// connection is left to the request itself, which can say why.
func (c *Client) answers(ctx context.Context, base string) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/healthz", nil)
	if err != nil {
		return true
	}
	if response, err := c.transport.RoundTrip(request); err == nil {
		_, _ = io.CopyN(io.Discard, response.Body, 1024)
		_ = response.Body.Close()
	}
	return ctx.Err() == nil
}

func unreachable(base string, err error, maybe bool) *failure {
	f := &failure{code: fence.Unavailable, cause: err, maybe: maybe, detail: fmt.Sprintf("Cannot reach %s: %v.", base, err)}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	if untrusted || notTLS || (op != nil && op.Op == "remote error") {
		f.lasting, f.maybe = true, false // the handshake failed
	}
	return f
}

// refused reads an answer that is not a success.
func refused(base string, k *call, response *http.Response, body []byte) *failure {
	f := &failure{retryAfter: retryAfter(response.Header.Get("Retry-After"))}
	var problem wire.Problem
	if json.Unmarshal(body, &problem) == nil && problem.Code != "" {
		f.code, f.detail = problem.Code, problem.Detail
		standby := response.Header.Get(wire.HeaderStandby) != ""
		f.maybe = response.StatusCode == http.StatusInternalServerError || (k.write && f.code == fence.Unavailable && !standby)
		f.answered = !standby
		return f
	}
	status := response.StatusCode
	f.code, f.maybe, f.lasting = fence.Unavailable, status >= 500, status < 500
	switch {
	case status == http.StatusTooManyRequests:
		f.code, f.lasting = fence.RateLimited, false
		f.detail = fmt.Sprintf("%s answered %s.", base, response.Status)
	case status/100 == 3:
		f.detail = fmt.Sprintf("%s answered with a redirect, which is never followed. Give the server's own URL.", base)
	default:
		f.detail = fmt.Sprintf("%s answered %s, not as Picket does. Check the URL, its scheme and any proxy.", base, response.Status)
	}
	return f
}

func retryAfter(text string) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(text); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}

// stream copies a reply of any length; the time limit applies to each read.
// What was written cannot be taken back, so a failure is final.
func stream(base string, sink io.Writer, body io.Reader, timer *time.Timer, limit time.Duration) *failure {
	buffer := make([]byte, 64<<10)
	for {
		timer.Reset(limit)
		n, readErr := body.Read(buffer)
		timer.Stop()
		if _, err := sink.Write(buffer[:n]); err != nil {
			return &failure{code: fence.Invalid, cause: err, detail: fmt.Sprintf("Cannot write the reply: %v.", err)}
		}
		if readErr == io.EOF {
			return nil
		}
		if readErr != nil {
			return &failure{code: fence.Unavailable, cause: readErr, final: true,
				detail: fmt.Sprintf("The reply from %s broke off, and what arrived is incomplete: %v.", base, readErr)}
		}
	}
}
