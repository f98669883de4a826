package targettest

import (
	"errors"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

func testScopes(w *world) {
	first, second := w.start(), w.protect(w.create("second", scopeB))
	g := w.open(w.mint(scopeA))
	w.accepts(w.write(g, first))
	w.rejects(w.write(g, second), fence.OutOfScope)
	for _, wider := range []fence.Scope{"drafts", fence.Root} {
		w.close(g)
		g = w.open(w.mint(wider))
		w.accepts(w.write(g, first))
		w.accepts(w.write(g, second))
	}
	w.close(g)

	narrower, other := w.open(w.mint(scopeA+"/lines")), w.open(w.mint(scopeB))
	w.accepts(w.write(other, second))
	w.rejects(w.write(narrower, first), fence.OutOfScope)
}

func testSecrets(w *world) {
	w.need(w.Secrets, "secret to check")
	r := w.start()
	g := w.open(w.mint(scopeA))
	for text, want := range map[fence.Grant]fence.Code{
		fence.NewGrant(g.Epoch, "guess"):           fence.InactiveGrant,
		fence.NewGrant(g.Epoch, ""):                fence.InactiveGrant,
		fence.NewGrant(g.Epoch, g.SecretHash):      fence.InactiveGrant,
		fence.NewGrant(g.Epoch+1, g.text.Secret()): fence.StaleOrUnknownEpoch,
		"99999999999999999999999.x":                fence.StaleOrUnknownEpoch,
		"it's not a grant":                         fence.StaleOrUnknownEpoch,
	} {
		w.rejects(w.write(&grant{text: text}, r), want)
	}
	w.accepts(w.write(g, r))
}

func testLifetime(w *world) {
	w.need(w.Clock, "clock")
	r := w.start()
	over, live := w.mint(scopeA), w.mint(scopeA)
	over.NotAfter, live.NotAfter = time.Now().Add(-time.Second), time.Now().Add(10*time.Minute)
	w.rejects(w.write(w.open(over), r), fence.GrantExpired)
	w.close(over)
	w.accepts(w.write(w.open(live), r))
}

func testLogins(w *world) {
	w.need(w.Logins[1] != "", "logins")
	r := w.start()
	as := func(login string, g *grant) Write {
		attempt := w.write(g, r)
		attempt.Login = login
		return attempt
	}
	g := w.mint(scopeA)
	g.Login = w.Logins[0]
	w.accepts(as(w.Logins[0], w.open(g)))
	w.rejects(as(w.Logins[1], g), fence.ExecutorMismatch)
	w.close(g)

	r.Protection.Exempt = []string{w.Logins[1]}
	w.protect(w.replan(r))
	w.accepts(as(w.Logins[1], nil))
	w.rejects(as(w.Logins[0], nil), fence.GrantRequired)
	w.rejects(as(w.Logins[1], g), fence.StaleOrUnknownEpoch)
}

// A close may fail, or report an obstacle, while a checked write is in flight.
// What it must not do is succeed and then let that write commit.
func testPausedWrite(w *world) {
	w.need(w.Pause != nil, "way to pause a write")
	r := w.start()
	a := w.open(w.mint(scopeA))
	unhindered := w.write(a, r)
	w.must(w.Pause(w.t, unhindered)())
	if got := w.Read(w.t, r); got != unhindered.Value {
		w.t.Fatalf("read %q after a paused write of %q", got, unhindered.Value)
	}

	finish := w.Pause(w.t, w.write(a, r))
	hold := target.Batch{Close: []fence.Epoch{a.Epoch}, Holds: []fence.Scope{scopeA}}
	report, err := w.target.Install(w.ctx, w.next(hold))
	w.last = report
	acknowledged := err == nil && !w.obstructed(scopeA)
	late := finish()
	w.t.Logf("install: %v; obstacles: %v; the paused write: %v", err, report.Obstacles, late)
	if acknowledged && (late == nil || w.Read(w.t, r) != unhindered.Value) {
		w.t.Fatal("a write committed after its grant's close was acknowledged")
	}

	w.eventually("the obstacle to clear", func() bool { w.observe(); return !w.obstructed(scopeA) })
	w.install(hold)
	w.rejects(w.write(a, r), fence.ReceiverHeld)
	w.accepts(w.write(w.open(w.mint(scopeA)), r))
}

func testReceipts(w *world) {
	w.need(w.Receipts, "receipts")
	r := w.start()
	a := w.open(w.mint(scopeA))
	keyed := w.write(a, r)
	keyed.Key = "order 'one'"
	w.wantReceipt(scopeA, keyed.Key, nil)
	w.accepts(keyed)
	w.wantReceipt(scopeA, keyed.Key, a)
	w.wantReceipt(scopeB, keyed.Key, nil)
	w.accepts(w.write(a, r))
	w.skips(keyed)
	w.prune(0)

	w.close(a)
	w.rejects(keyed, fence.StaleOrUnknownEpoch)
	refused := keyed
	refused.Key = "refused"
	w.rejects(refused, fence.StaleOrUnknownEpoch)
	w.wantReceipt(scopeA, refused.Key, nil)

	b := w.open(w.mint(scopeA))
	keyed.Grant, keyed.Credential = b.text, b.credential
	w.skips(keyed)
	w.wantReceipt(scopeA, keyed.Key, a)
	w.prune(1)
}

func (w *world) prune(want int64) {
	w.t.Helper()
	pruner, ok := w.target.(target.Pruner)
	if !ok {
		return
	}
	if n, err := pruner.PruneReceipts(w.ctx, time.Now().Add(-time.Hour)); n != 0 || err != nil {
		w.t.Fatalf("pruned %d fresh receipts, %v", n, err)
	}
	if n, err := pruner.PruneReceipts(w.ctx, time.Now().Add(time.Hour)); n != want || err != nil {
		w.t.Fatalf("pruned %d receipts, want %d, %v", n, want, err)
	}
}

func (w *world) skips(attempt Write) {
	w.t.Helper()
	before := w.Read(w.t, attempt.Resource)
	if applied, err := w.Write(w.t, attempt); applied || err != nil || w.Read(w.t, attempt.Resource) != before {
		w.t.Fatalf("a repeated write: applied %v, %v", applied, err)
	}
}

func (w *world) wantReceipt(scope fence.Scope, key string, by *grant) {
	w.t.Helper()
	got, err := target.Receipt(w.ctx, w.target, scope, key)
	w.must(err)
	if (got == nil) != (by == nil) {
		w.t.Fatalf("the receipt for %q in %s is %+v", key, scope, got)
	}
	if got != nil && (got.Key != key || got.Path != scope || got.Epoch != by.Epoch || got.Action != by.Action) {
		w.t.Fatalf("the receipt is %+v, want one by %+v", got, by.Entry)
	}
}

func testApprovedRequest(w *world) {
	r := w.start()
	nonsense := fence.Request{Target: w.owner.Name, Method: "BREW", Path: "coffee"}
	if err := target.Approvable(w.ctx, w.target, scopeA, nonsense, w.watch.Protections); !errors.Is(err, fence.Invalid) {
		w.t.Fatalf("Approvable of a request that it cannot check: got %v, want invalid", err)
	}
	w.need(w.Request != nil, "approved requests")
	send := func(g *grant, value string) Write {
		request, attempt := w.Request(w.t, r, value), w.write(g, r)
		request.Target = w.owner.Name
		attempt.Value, attempt.Request = value, &request
		return attempt
	}
	g := w.mint(scopeA)
	g.Action, g.Request = "retention-45", send(nil, "45").Request
	w.must(target.Approvable(w.ctx, w.target, scopeA, *g.Request, w.watch.Protections))
	if err := target.Approvable(w.ctx, w.target, scopeB, *g.Request, w.watch.Protections); !errors.Is(err, fence.Invalid) {
		w.t.Fatalf("Approvable of a request outside the scope: got %v, want invalid", err)
	}

	w.open(g)
	w.rejects(send(g, "46"), fence.RequestMismatch)
	w.rejects(w.write(g, r), fence.RequestMismatch)
	w.wantReceipt(scopeA, g.Action, nil)
	w.accepts(send(g, "45"))
	w.wantReceipt(scopeA, g.Action, g)
	if w.Receipts {
		w.skips(send(g, "45"))
	}
	w.close(g)
	w.wantReceipt(scopeA, g.Action, g)
}
