package picket_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

var (
	supervising = picket.AcquireOptions{TTL: time.Hour, Supervise: true}
	longChild   = picket.DelegateOptions{TTL: time.Hour}
)

func TestALeaseWorksUnderEachOfItsScopes(t *testing.T) {
	server, ctx := start(t)
	a := server.Worker("a")
	is(t, failure(a.Acquire(ctx, "orders/7", picket.AcquireOptions{Also: fence.ScopesOf("stock//9")})), fence.Invalid)
	lease := acquire(t, a, "orders/7", picket.AcquireOptions{TTL: time.Hour, Also: fence.ScopesOf("/stock/9/")})
	equal(t, fmt.Sprint(lease.Scopes()), "[orders/7 stock/9]")
	equal(t, fmt.Sprint(ok(a.Adopt(ctx, "stock/9", lease.Grant()))(t).Scopes()), "[stock/9 orders/7]")
	ok(lease.Put(lease, "stock/9", 1))(t)

	// The same key in two scopes names two effects, which may run at once.
	outer := ok(lease.Effect(ctx, "ship", "", func(ctx context.Context, key string) (any, error) {
		inner, err := lease.EffectIn(ctx, "stock/9", key, "", func(context.Context, string) (any, error) { return 1, nil })
		return inner.Scope, err
	}))(t)
	equal(t, string(outer.Scope)+" "+string(outer.Result), `orders/7 "stock/9"`)

	ok(server.Admin().Hold(ctx, wire.HoldRequest{Scope: "stock", Reason: "test"}))(t)
	is(t, failure(lease.Put(ctx, "stock/9", 2)), picket.ErrHeld)
	is(t, context.Cause(lease), picket.ErrHeld)
}

func TestAChildEndsAtOnceWithItsParentOrARecall(t *testing.T) {
	server, ctx := start(t)
	parent := acquire(t, server.Worker("a"), "fleet", supervising)
	middle := ok(parent.Delegate(ctx, "fleet/1", picket.DelegateOptions{TTL: time.Hour, Supervise: true}))(t)
	recalled := ok(middle.Delegate(ctx, "fleet/1/a", longChild))(t)
	child := ok(middle.Delegate(ctx, "fleet/1/b", longChild))(t)
	equal(t, child.Parent(), middle.Epoch())

	must(t, parent.Recall(ctx, recalled.Epoch()))
	is(t, context.Cause(recalled), picket.ErrSuperseded)
	ok(child.Put(child, "fleet/1/b", 1))(t)

	done := child.Done()
	must(t, parent.Release())
	is(t, child.Err(), context.Canceled)
	<-done
	is(t, child.Release(), picket.ErrSuperseded)
	is(t, failure(child.Put(ctx, "fleet/1/b", 2)), picket.ErrSuperseded)
	is(t, failure(parent.Delegate(ctx, "fleet/2", longChild)), picket.ErrReleased)
}

func TestRefusalsLeaveASupervisorStanding(t *testing.T) {
	server, ctx := start(t)
	parent := acquire(t, server.Worker("a"), "fleet", supervising)
	once := picket.DelegateOptions{RequestID: "once"}
	must(t, ok(parent.Delegate(ctx, "fleet/1", once))(t).Release())
	server.WorkerToken("b")
	ok(server.Admin().Hold(ctx, wire.HoldRequest{Executor: "b", Reason: "test"}))(t)

	is(t, failure(parent.Delegate(ctx, "fleet/1", once)), picket.ErrSuperseded)
	is(t, failure(parent.Delegate(ctx, "depot", longChild)), fence.OutOfScope)
	is(t, failure(parent.HandOut(ctx, "fleet/1", "b", longChild)), picket.ErrBusy)
	is(t, failure(parent.Put(ctx, "fleet/1", 1)), fence.OutOfScope)
	is(t, parent.Recall(ctx, parent.Epoch()), fence.NotFound)
	must(t, parent.Err())
	ok(parent.Delegate(ctx, "fleet/1", longChild))(t)
}

func TestAChildThatIsHandedOutIsKeptByItsSubAgentAlone(t *testing.T) {
	server, ctx := pickettest.Start(t, pickettest.FrozenClock()), t.Context()
	a, b := server.Worker("a"), server.Worker("b")
	parent := acquire(t, a, "fleet", supervising)
	child := ok(parent.HandOut(ctx, "fleet", "b", picket.DelegateOptions{TTL: time.Minute}))(t)
	equal(t, strings.Contains(fmt.Sprintf("%v %+v %#v", child, child, child), child.Grant.Secret()), false)
	equal(t, ok(a.Adopt(ctx, "fleet", parent.Grant()))(t).Supervises(), true)
	for _, entry := range child.Env() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}

	is(t, failure(a.AdoptFromEnv(ctx)), fence.ExecutorMismatch)
	server.Advance(40 * time.Second)
	lease := ok(b.AdoptFromEnv(ctx))(t)
	equal(t, os.Getenv(picket.EnvKeep), "")
	must(t, ok(b.AdoptFromEnv(ctx))(t).Release()) // as a subprocess would
	server.Advance(40 * time.Second)
	ok(lease.Put(lease, "fleet/1", 1))(t)
	must(t, lease.Release())
	equal(t, ok(a.Scope(ctx, "fleet"))(t).Holder.Epoch, parent.Epoch())
}

func TestADelegationsReplyIsLost(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	link.inject("/v1/delegate", 2, loseReply(func() {}))
	parent := acquire(t, link.client(t, server.WorkerToken("a")), "fleet", supervising)
	child := ok(parent.Delegate(ctx, "fleet/1", longChild))(t)
	equal(t, link.count("/v1/delegate"), 3)
	ok(child.Put(child, "fleet/1", 1))(t)
}

func TestManyDelegationsAtOnce(t *testing.T) {
	server, ctx := start(t)
	parent := acquire(t, server.Worker("a"), "fleet", supervising)
	failures := make([]error, 64)
	var all sync.WaitGroup
	for i := range failures {
		all.Go(func() {
			child, err := parent.HandOut(ctx, fmt.Sprint("fleet/", i), "", longChild)
			failures[i] = errors.Join(err, parent.Recall(ctx, child.Epoch))
		})
	}
	all.Wait()
	must(t, errors.Join(failures...))
	equal(t, len(ok(server.Admin().Scope(ctx, "fleet"))(t).Beneath), 0)
}

// rewrite changes a request's path and body on the way, so that a current server answers as one that lacks them.
func rewrite(old, replacement string) fault {
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		body, _ := io.ReadAll(r.Body)
		text := strings.Replace(string(body), old, replacement, 1)
		r.URL.Path, r.Body, r.ContentLength = strings.Replace(r.URL.Path, old, replacement, 1), io.NopCloser(strings.NewReader(text)), int64(len(text))
		forward.ServeHTTP(w, r)
	}
}

func TestAServerThatIsTooOld(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	a := link.client(t, server.WorkerToken("a"))
	tooOld := func(err error) {
		t.Helper()
		is(t, err, fence.Invalid)
		equal(t, strings.Contains(err.Error(), "too old"), true)
	}
	several := picket.AcquireOptions{Also: fence.ScopesOf("stock")}
	link.inject("/v1/acquire", 1, rewrite(`"also"`, `"unheard_of"`))
	tooOld(failure(a.Acquire(ctx, "fleet", several)))
	link.inject("/v1/acquire", 1, rewrite(`["stock"]`, `[]`))
	tooOld(failure(a.Acquire(ctx, "fleet", several)))

	parent := acquire(t, a, "fleet", supervising) // the incomplete grant was released
	link.inject("/v1/delegate", 1, rewrite("/v1/", "/v1/no-"))
	link.inject("/v1/recall", 1, rewrite("/v1/", "/v1/no-"))
	tooOld(failure(parent.Delegate(ctx, "fleet/1", longChild)))
	tooOld(parent.Recall(ctx, 1))
}
