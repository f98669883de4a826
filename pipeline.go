package picket

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/picket/picket/wire"
)

// lane says which calls may share a request. Lanes never wait for each other.
type lane int

const (
	_ lane = iota // a call without a lane always goes alone
	writeLane
	renewLane
	handoverLane // releases and recalls, and acquires and delegations that do not wait
	permitLane
	laneCount
)

const (
	// A call goes at once unless maxRecent of its lane's calls are on their way. Those that
	// were sent over slowAfter ago do not count, so that a slow call does not delay later ones.
	maxRecent = 3
	slowAfter = 100 * time.Millisecond
	// patience is the longest that a call waits to be sent.
	patience = 10 * time.Millisecond
	// A request goes once it has fullCalls, so that the server works on one while the next fills.
	fullCalls = 32
	// It also goes once it has fullBytes, and a call over maxSharedBytes goes alone.
	// With JSON's escapes, that stays within the server's limit on a body.
	fullBytes      = 48 << 10
	maxSharedBytes = 8 << 10
	// aloneFor is how long calls use their own routes after a server has refused a pipeline.
	aloneFor = 10 * time.Second
)

// pipeline gathers one lane's calls to one server, and sends those that are waiting
// at the same moment as one request to /v1/pipeline. It carries single attempts:
// each caller keeps its own time limit, and retries by itself.
type pipeline struct {
	client *Client
	base   string

	mu         sync.Mutex
	recent     []time.Time // for each call in an unanswered request, when that was sent
	waiting    []*passenger
	bytes      int         // of the waiting calls
	timer      *time.Timer // sends them if no request is answered first
	aloneUntil time.Time
}

// passenger is an attempt that waits for its outcome.
type passenger struct {
	ctx     context.Context
	call    wire.Call
	taken   bool // from the queue, so it may reach the server; guarded by the pipeline's lock
	told    bool // only the goroutine that sends it uses this
	outcome chan outcome
}

// outcome has an answer or a failure. With neither, the caller must use the call's own route.
type outcome struct {
	answer  *wire.Answer
	failure *failure
	// unknown says that the call may have been applied before, whatever the answer.
	unknown bool
	// sentAt, if set, counts the caller's own request as recent. It goes back to [pipeline.answered].
	sentAt time.Time
}

// share sends a call along with others, unless it is better sent alone.
func (p *pipeline) share(ctx context.Context, k *call) outcome {
	headers, size := make(map[string]string, len(k.header)), len(k.path)+len(k.body)
	text := true // JSON would alter anything else
	for name, values := range k.header {
		headers[name], size, text = values[0], size+len(name)+len(values[0]), text && utf8.ValidString(values[0])
	}
	if size > maxSharedBytes || !text || !utf8.Valid(k.body) {
		return outcome{}
	}
	me := &passenger{ctx: ctx, call: wire.Call{Method: k.method, Path: k.path, Headers: headers, Body: string(k.body)}, outcome: make(chan outcome, 1)}
	p.join(me, size)
	select {
	case o := <-me.outcome:
		return o
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		return outcome{failure: unreachable(p.base, context.Cause(ctx), me.taken)}
	}
}

func (p *pipeline) join(me *passenger, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.recent = slices.DeleteFunc(p.recent, func(sentAt time.Time) bool { return now.Sub(sentAt) > slowAfter })
	p.waiting, p.bytes = append(p.waiting, me), p.bytes+size
	if len(p.recent) < maxRecent || len(p.waiting) == fullCalls || p.bytes >= fullBytes || now.Before(p.aloneUntil) {
		p.flush()
	} else if p.timer == nil {
		p.timer = time.AfterFunc(patience, func() { p.answered(time.Time{}) })
	}
}

// answered notes the end of the request that was sent at sentAt, and sends the calls that wait.
func (p *pipeline) answered(sentAt time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recent = slices.DeleteFunc(p.recent, sentAt.Equal)
	p.flush()
}

// flush sends the waiting calls whose callers are still there. It needs the lock.
func (p *pipeline) flush() {
	if p.timer != nil {
		p.timer.Stop()
	}
	all := slices.DeleteFunc(p.waiting, func(w *passenger) bool {
		w.taken = w.ctx.Err() == nil
		return !w.taken
	})
	if p.waiting, p.bytes, p.timer = nil, 0, nil; len(all) == 0 {
		return
	}
	now := time.Now()
	p.recent = append(p.recent, slices.Repeat([]time.Time{now}, len(all))...)
	if len(all) == 1 {
		all[0].outcome <- outcome{sentAt: now}
		return
	}
	go func() {
		defer p.answered(now)
		rest := p.send(all)
		for _, w := range all {
			w.tell(rest)
		}
	}()
}

// tell gives a passenger its outcome. Only the first one counts.
func (w *passenger) tell(o outcome) {
	if !w.told {
		w.told = true
		w.outcome <- o
	}
}

// send makes one request and hands out the answers as they arrive. It returns the outcome of the calls that got none.
func (p *pipeline) send(all []*passenger) outcome {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// A slow request ends when its last caller has gone, which withdraws its acquires and drops a dead connection.
	defer time.AfterFunc(slowAfter, func() {
		for _, w := range all {
			<-w.ctx.Done()
		}
		cancel()
	}).Stop()
	calls := make([]wire.Call, len(all))
	for i, w := range all {
		calls[i] = w.call
	}
	// The empty key is not sent. It lets net/http repeat the request if a kept connection breaks.
	k := &call{method: http.MethodPost, path: "/v1/pipeline", header: http.Header{wire.HeaderKey: nil}}
	k.body, _ = marshal(wire.PipelineRequest{Calls: calls}) // it holds only text
	response, f := p.client.roundTrip(ctx, p.base, k)
	if f != nil {
		return outcome{failure: f, unknown: k.unknown}
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		// An older server lacks the route, and any other refusal is best heard by each call for itself.
		p.mu.Lock()
		p.aloneUntil = time.Now().Add(aloneFor)
		p.mu.Unlock()
		body, _ := readReply(response)
		return outcome{unknown: k.unknown || refused(p.base, k, response, body).maybe}
	}
	for lines := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)); ; {
		var answer wire.Answer
		if err := lines.Decode(&answer); err != nil || answer.Call < 0 || answer.Call >= len(all) || answer.Status == 0 {
			return outcome{failure: unreachable(p.base, cmp.Or(err, errNoAnswer), true)}
		}
		all[answer.Call].tell(outcome{answer: &answer, unknown: k.unknown})
	}
}
