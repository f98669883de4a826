package picket_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

func start(t *testing.T) (*pickettest.Server, context.Context) {
	t.Parallel()
	return pickettest.Start(t, pickettest.FrozenClock()), t.Context()
}

func causeOf(t *testing.T, lease *picket.Lease) error {
	t.Helper()
	select {
	case <-lease.Done():
	case <-time.After(testserver.Patience):
		t.Fatal("the lease did not end")
	}
	return context.Cause(lease)
}

func TestRenewalsFailSilently(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	a := acquire(t, link.client(t, server.WorkerToken("a")), "drafts/17", picket.AcquireOptions{TTL: 3 * time.Second})
	ok(a.Put(ctx, "drafts/17", "from a"))(t)

	link.inject("/v1/renew", always, swallow)
	is(t, causeOf(t, a), picket.ErrDeadline, picket.ErrFenced)
	is(t, failure(a.Put(a, "drafts/17", "heeds its context")), picket.ErrDeadline, picket.ErrFenced, context.Canceled)

	server.Advance(3 * time.Second)
	b := acquire(t, server.Worker("b"), "drafts/17", long)
	is(t, failure(a.Put(ctx, "drafts/17", "ignores it")), fence.StaleOrUnknownEpoch)
	equal(t, string(ok(b.Get(b, "drafts/17"))(t).Body), `"from a"`)
	equal(t, ok(b.Put(b, "drafts/17", "from b"))(t).Revision, 2)
	equal(t, link.count("/v1/acquire"), 1)
}

func TestARenewalsReplyIsLost(t *testing.T) {
	server, _ := start(t)
	link := newNetwork(t, server.URL)
	link.inject("/v1/renew", 1, loseReply(func() {}))
	lease := acquire(t, link.client(t, server.WorkerToken("a")), "drafts/17", picket.AcquireOptions{})
	first := lease.TrustedUntil()

	testserver.Eventually(t, "a renewal", func() bool { return lease.TrustedUntil().After(first) })
	equal(t, link.count("/v1/renew") >= 2, true)
	equal(t, ok(server.Admin().Scope(lease, "drafts/17"))(t).Holder.Epoch, lease.Epoch())
	ok(lease.Put(lease, "drafts/17", 1))(t)
}

func TestAnAcquiresReplyIsLost(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	link.inject("/v1/acquire", 2, loseReply(func() {}))
	lease := acquire(t, link.client(t, server.WorkerToken("a")), "drafts/17", long)

	equal(t, link.count("/v1/acquire"), 3)
	granted := ok(server.Admin().Events(ctx, wire.EventQuery{Kind: wire.EventGranted}))(t).Events
	equal(t, len(granted), 1)
	equal(t, granted[0].Epoch, lease.Epoch())
	ok(lease.Put(lease, "drafts/17", 1))(t)
}

func TestALeaseRidesOutARestart(t *testing.T) {
	server, _ := start(t)
	link := newNetwork(t, server.URL)
	lease := acquire(t, link.client(t, server.WorkerToken("a")), "drafts/17", picket.AcquireOptions{TTL: time.Minute})
	first := lease.TrustedUntil()
	server.Stop()
	testserver.Eventually(t, "renewals to fail", func() bool { return link.count("/v1/renew") >= 2 })
	server.Restart()
	testserver.Eventually(t, "a renewal", func() bool { return lease.TrustedUntil().After(first) })
	ok(lease.Put(lease, "drafts/17", 1))(t)
}

func TestALeaseEndsWithItsCause(t *testing.T) {
	server, ctx := start(t)
	admin, worker := server.Admin(), server.Worker("a")
	held := acquire(t, worker, "held", long)
	superseded := acquire(t, worker, "superseded", picket.AcquireOptions{TTL: time.Hour, Job: "sync", Attempt: 1})
	revoked := acquire(t, server.Worker("b"), "revoked", long)
	lifetime := acquire(t, worker, "lifetime", picket.AcquireOptions{TTL: time.Hour, Lifetime: time.Second})
	released := acquire(t, worker, "released", long)
	untouched := acquire(t, worker, "untouched", long)

	ok(admin.Hold(ctx, wire.HoldRequest{Scope: "held", Reason: "test"}))(t)
	acquire(t, worker, "superseded", picket.AcquireOptions{TTL: time.Hour, Job: "sync", Attempt: 2})
	ok(admin.RevokeToken(ctx, "b"))(t)
	must(t, released.Release())
	must(t, released.Release())

	is(t, causeOf(t, held), picket.ErrHeld, picket.ErrFenced)
	is(t, causeOf(t, superseded), picket.ErrSuperseded, picket.ErrFenced)
	is(t, causeOf(t, revoked), fence.Unauthenticated)
	is(t, causeOf(t, lifetime), picket.ErrLifetime, picket.ErrFenced)
	is(t, causeOf(t, released), picket.ErrReleased)
	is(t, held.Release(), picket.ErrHeld)
	equal(t, ok(admin.Scope(ctx, "released"))(t).State, wire.Vacant)

	// Neither a refusal elsewhere nor another lease's end says anything about this one.
	is(t, failure(untouched.Put(ctx, "held/x", 1)), picket.ErrFenced)
	is(t, failure(untouched.Put(held, "untouched", 1)), context.Canceled)
	ok(untouched.Put(untouched, "untouched", 1))(t)
}

func TestARejectedWriteEndsTheLeaseAtOnce(t *testing.T) {
	server, ctx := start(t)
	lease := acquire(t, server.Worker("a"), "drafts", long)
	child, cancel := context.WithCancel(lease)
	defer cancel()
	ok(server.Admin().Hold(ctx, wire.HoldRequest{Scope: "drafts", Reason: "test"}))(t)
	is(t, failure(lease.Put(ctx, "drafts/17", 1)), picket.ErrHeld)
	is(t, context.Cause(child), picket.ErrHeld)
}

func TestBusyThenGrantedAfterAWait(t *testing.T) {
	server, ctx := start(t)
	a, b := acquire(t, server.Worker("a"), "drafts", long), server.Worker("b")
	err := failure(b.Acquire(ctx, "drafts/17", long))
	is(t, err, picket.ErrBusy)
	isNot(t, err, picket.ErrFenced, picket.ErrUnreachable, picket.ErrOutcomeUnknown)

	var waiting sync.WaitGroup
	waiting.Go(func() { _, err = b.Acquire(ctx, "drafts/17", picket.AcquireOptions{Wait: time.Minute}) })
	testserver.Eventually(t, "b to queue", func() bool { return len(ok(b.Scope(ctx, "drafts/17"))(t).Waiters) == 1 })
	must(t, a.Release())
	waiting.Wait()
	must(t, err)
}

func TestAnAdoptedLeaseNeitherRenewsNorReleases(t *testing.T) {
	server, ctx := pickettest.Start(t, pickettest.FrozenClock()), t.Context()
	link := newNetwork(t, server.URL)
	child := link.client(t, server.WorkerToken("a"))
	t.Setenv(picket.EnvGrant, "")
	is(t, failure(child.AdoptFromEnv(ctx)), fence.GrantRequired)

	parent := ok(server.Worker("a").AcquireGrant(ctx, wire.AcquireRequest{Scope: "drafts/17"}))(t)
	t.Setenv(picket.EnvScope, "drafts/17")
	t.Setenv(picket.EnvGrant, string(parent.Grant))
	must(t, ok(child.AdoptFromEnv(ctx))(t).Release())
	lease := ok(child.AdoptFromEnv(ctx))(t)
	ok(lease.Put(lease, "drafts/17", 1))(t)
	unaware := ok(child.AdoptFromEnv(ctx))(t)

	server.Advance(time.Minute)
	is(t, unaware.Release(), picket.ErrSuperseded)
	is(t, causeOf(t, lease), picket.ErrSuperseded)
	is(t, failure(child.AdoptFromEnv(ctx)), picket.ErrFenced)
	equal(t, link.count("/v1/renew")+link.count("/v1/release"), 0)
}

func TestDocuments(t *testing.T) {
	server, ctx := start(t)
	const path = "drafts/a b%2F?#é+"
	lease := acquire(t, server.Worker("a"), "drafts", long)
	body := func() string { return string(ok(lease.Get(ctx, path))(t).Body) }

	ok(lease.Put(ctx, path, map[string]string{"html": "<&>"}, picket.IfAbsent(), picket.Key("first")))(t)
	equal(t, body(), `{"html":"<&>"}`)
	equal(t, ok(lease.Put(ctx, path, map[string]string{"html": "<&>"}, picket.IfAbsent(), picket.Key("first")))(t).Status, wire.AlreadyApplied)
	is(t, failure(lease.Put(ctx, path, 1, picket.IfAbsent())), fence.PreconditionFailed)
	is(t, failure(lease.Put(ctx, path, 1, picket.IfRevision(9))), fence.PreconditionFailed)
	is(t, failure(lease.Put(ctx, path, 1, picket.Key("a\nb"))), fence.Invalid)
	is(t, failure(lease.Put(ctx, "drafts/../x", 1)), fence.Invalid)
	is(t, failure(lease.Put(ctx, path, func() {})), fence.Invalid)
	ok(lease.Patch(ctx, path, []byte(`[{"op":"add","path":"/n","value":1.10}]`), picket.IfRevision(1)))(t)
	ok(lease.Merge(ctx, path, map[string]any{"html": nil}))(t)
	equal(t, body(), `{"n":1.10}`)
	equal(t, ok(server.Admin().Document(ctx, path, 1))(t).Revision, 1)
	equal(t, ok(server.Admin().Receipt(ctx, "", path, "first"))(t).Revision, 1)
	ok(lease.Delete(ctx, path))(t)
	is(t, failure(lease.Get(ctx, path)), fence.NotFound)

	results := ok(lease.Batch(ctx, []wire.Write{
		{Method: "PUT", Path: "drafts/1", ContentType: wire.JSON, Body: "1"},
		{Method: "PUT", Path: "elsewhere", ContentType: wire.JSON, Body: "2"},
	}))(t)
	equal(t, results[0].Written.Revision, 1)
	is(t, results[1].Err, fence.OutOfScope)
	is(t, failure(lease.Batch(ctx, []wire.Write{{Method: "PUT", Path: "drafts/1", Body: "\"\xff\""}})), fence.Invalid)
}

func TestEffects(t *testing.T) {
	server, ctx := start(t)
	lease := acquire(t, server.Worker("a"), "orders", long)
	calls := 0
	answer := func(result any, err error) picket.EffectFunc {
		return func(context.Context, string) (any, error) {
			calls++
			return result, err
		}
	}
	for range 2 {
		equal(t, string(ok(lease.Effect(ctx, "once", "", answer(7, nil)))(t).Result), "7")
	}
	equal(t, calls, 1)

	refused, err := lease.Effect(ctx, "refused", "", answer(nil, fmt.Errorf("out of stock: %w", picket.ErrEffectFailed)))
	equal(t, refused.State, wire.Failed)
	isNot(t, err, picket.ErrOutcomeUnknown)
	equal(t, ok(lease.Effect(ctx, "refused", "", answer(nil, nil)))(t).State, wire.Done)

	large, err := lease.Effect(ctx, "large", "", answer(strings.Repeat("x", 20<<10), nil))
	equal(t, large.State, wire.Done)
	equal(t, err != nil, true)

	is(t, failure(lease.Effect(ctx, "timeout", "", answer(nil, errors.New("timed out")))), picket.ErrOutcomeUnknown)
	is(t, failure(lease.Effect(ctx, "timeout", "", answer(nil, nil))), fence.Unreconciled)
	equal(t, calls, 5)

	late, err := lease.Effect(ctx, "late", "", func(call context.Context, key string) (any, error) {
		is(t, failure(lease.Effect(ctx, key, "", answer(nil, nil))), picket.ErrBusy)
		ok(server.Admin().Hold(ctx, wire.HoldRequest{Scope: "orders", Reason: "test"}))(t)
		is(t, failure(lease.Put(ctx, "orders/1", 1)), picket.ErrHeld)
		<-call.Done()
		return "sent", nil
	})
	is(t, err, picket.ErrFenced)
	kept := ok(server.Admin().Effect(ctx, late.ID))(t)
	equal(t, kept.State+" "+kept.LateReport, "unknown done")
}

func TestAnApprovedRequestIsAppliedByteForByte(t *testing.T) {
	server, ctx := start(t)
	admin, worker := server.Admin(), server.Worker("a")
	ok(admin.Approve(ctx, wire.ApprovalRequest{Action: "days-45", Scope: "settings", TTLMs: 3600_000, Reason: "test",
		Request: fence.Request{Method: "PUT", Path: "settings/retention", ContentType: wire.JSON, Body: "{ \"days\": 45 }\r\n"}}))(t)
	claim := ok(worker.Claim(ctx, wire.ClaimRequest{Action: "days-45"}))(t)

	var lease *picket.Lease
	var err error
	var waiting sync.WaitGroup
	waiting.Go(func() {
		lease, err = worker.Acquire(ctx, "settings", picket.AcquireOptions{Claim: claim.Claim, Wait: time.Minute})
	})
	var scope wire.Scope
	testserver.Eventually(t, "the request", func() bool {
		scope = ok(admin.Scope(ctx, "settings"))(t)
		return len(scope.Waiters) == 1
	})
	ok(admin.Activate(ctx, wire.ActivateRequest{Scope: "settings", ExpectEpoch: &scope.Epoch, Waiter: scope.Waiters[0].ID, Reason: "test"}))(t)
	waiting.Wait()
	must(t, err)

	is(t, failure(lease.Put(ctx, "settings/retention", map[string]int{"days": 45})), fence.RequestMismatch)
	equal(t, ok(lease.Apply(ctx, claim.Request))(t).Status, wire.Applied)
	must(t, lease.Release())
	equal(t, ok(admin.Approval(ctx, "days-45"))(t).State, wire.Applied)
}
