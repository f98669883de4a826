package picket_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// queue starts the calls, and returns their results once all of them wait to be sent.
func queue(t *testing.T, waiting func() int, calls ...func() error) (results []chan error) {
	for _, call := range calls {
		result := make(chan error, 1)
		go func() { result <- call() }()
		results = append(results, result)
	}
	testserver.Eventually(t, "the calls to wait", func() bool { return waiting() == len(calls) })
	return results
}

func putter(ctx context.Context, lease *picket.Lease, path string, options ...picket.WriteOption) func() error {
	return func() error { return failure(lease.Put(ctx, path, []byte(`"<é>\n"`), options...)) }
}

func TestWaitingWritesShareARequestAndNothingElse(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	c := link.client(t, server.WorkerToken("a"))
	lease, held := acquire(t, c, "d", long), acquire(t, c, "held", long)
	ok(server.Admin().Hold(ctx, wire.HoldRequest{Scope: "held", Reason: "test"}))(t)
	short, cancel := context.WithCancel(ctx)
	waiting, send := c.Gather(picket.WriteLane)
	results := queue(t, waiting, putter(short, lease, "d/gone"),
		putter(ctx, lease, "d/50% ?"), putter(ctx, held, "held"), putter(ctx, lease, "d/2", picket.IfRevision(7)))

	// Neither a renewal nor a write that JSON would alter waits with them.
	ok(c.Renew(ctx, wire.GrantRequest{Scope: "d", Grant: lease.Grant()}))(t)
	is(t, failure(lease.Put(ctx, "d/3", []byte("\"\xff\""))), fence.Invalid)
	cancel()
	err := <-results[0]
	is(t, err, context.Canceled)
	isNot(t, err, picket.ErrOutcomeUnknown)

	send()
	must(t, <-results[1])
	err = <-results[2]
	is(t, err, picket.ErrHeld)
	isNot(t, err, picket.ErrOutcomeUnknown)
	is(t, <-results[3], fence.PreconditionFailed)
	equal(t, string(ok(lease.Get(ctx, "d/50% ?"))(t).Body), `"<é>\n"`)
	is(t, failure(lease.Get(ctx, "d/gone")), fence.NotFound)
	must(t, putter(ctx, lease, "d/lone")())
	equal(t, link.count("/v1/pipeline"), 1)
	equal(t, link.count("/v1/documents/d/lone"), 1)
	equal(t, link.count("/v1/documents/held"), 0)
}

func TestASharedRequestsLostReplyLeavesEachOutcomeUnknown(t *testing.T) {
	server, ctx := start(t)
	// On a kept connection net/http repeats the request. On a new one, or after a proxy's 502, each caller does.
	for _, how := range []string{"kept", "new", "502"} {
		link := newNetwork(t, server.URL)
		c := link.client(t, server.WorkerToken("a"))
		lease, held := acquire(t, c, how+"/d", long), acquire(t, c, how+"/held", long)
		link.inject("/v1/pipeline", 1, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if how == "502" {
				defer func() { _ = recover(); w.WriteHeader(http.StatusBadGateway) }()
			}
			loseReply(func() { _, _ = server.Admin().Hold(ctx, wire.HoldRequest{Scope: how + "/held", Reason: "test"}) })(w, r, forward)
		})
		if how == "new" {
			c.Close()
		}
		waiting, send := c.Gather(picket.WriteLane)
		results := queue(t, waiting, putter(ctx, lease, how+"/d"), putter(ctx, held, how+"/held"))
		send()
		must(t, <-results[0])
		is(t, <-results[1], picket.ErrHeld, picket.ErrOutcomeUnknown)
		equal(t, ok(lease.Get(ctx, how+"/d"))(t).Revision, 1)
	}
}

func TestAServerWithoutPipelinesGetsEachCallAlone(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	link.inject("/v1/pipeline", always, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		r.URL.Path = "/v1/no-such-route"
		forward.ServeHTTP(w, r)
	})
	c := newClient(t, picket.Config{URLs: []string{link.URL}, Token: server.WorkerToken("a"), RetryFor: -1})
	lease := acquire(t, c, "d", long)
	waiting, send := c.Gather(picket.WriteLane)
	results := queue(t, waiting, putter(ctx, lease, "d/1"), putter(ctx, lease, "elsewhere"))
	send()
	must(t, <-results[0])
	err := <-results[1]
	is(t, err, fence.OutOfScope)
	isNot(t, err, picket.ErrOutcomeUnknown)

	c.Gather(picket.WriteLane) // the client remembers, and the next call waits for no other
	must(t, putter(ctx, lease, "d/2")())
	equal(t, link.count("/v1/pipeline"), 1)
}

func TestASlowCallHoldsUpNoOtherAndEndsWithItsCaller(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	// The link makes the acquire of a busy scope slow, by having it wait.
	link.inject("/v1/pipeline", 1, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		body, _ := io.ReadAll(r.Body)
		body = bytes.Replace(body, []byte(`\"busy\"`), []byte(`\"busy\",\"wait_ms\":3600000`), 1)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		forward.ServeHTTP(w, r)
	})
	c := link.client(t, server.WorkerToken("a"))
	acquire(t, server.Worker("b"), "busy", long)
	lease := acquire(t, c, "done", long)
	short, cancel := context.WithCancel(ctx)
	waiting, send := c.Gather(picket.HandoverLane)
	results := queue(t, waiting, func() error { return failure(c.Acquire(short, "busy", long)) },
		func() error { return failure(c.Acquire(ctx, "free", long)) }, lease.Release)
	send()
	must(t, <-results[1])
	must(t, <-results[2])
	must(t, acquire(t, c, "later", long).Release())
	equal(t, len(ok(c.Scope(ctx, "busy"))(t).Waiters), 1)

	cancel()
	is(t, <-results[0], context.Canceled, picket.ErrOutcomeUnknown)
	testserver.Eventually(t, "the acquire to be withdrawn", func() bool { return len(ok(c.Scope(ctx, "busy"))(t).Waiters) == 0 })
}

func TestAFullRequestGoesAtOnce(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	c := link.client(t, server.WorkerToken("a"))
	lease := acquire(t, c, "d", long)
	for _, full := range []struct{ calls, quotes int }{{32, 0}, {7, 3500}} {
		c.Gather(picket.WriteLane)
		results := make(chan error)
		for i := range full.calls {
			go func() {
				results <- failure(lease.Put(ctx, fmt.Sprint("d/", i), string(bytes.Repeat([]byte(`"`), full.quotes))))
			}()
		}
		for range full.calls {
			must(t, <-results)
		}
	}
	equal(t, link.count("/v1/pipeline"), 2)
	equal(t, link.count("/v1/documents/d/0"), 0)
}
