package targettest

import (
	"errors"
	"sync"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

func testSetup(w *world) {
	if _, err := w.target.Observe(w.ctx, w.watch); !errors.Is(err, target.ErrNotInstalled) {
		w.t.Fatalf("Observe before Setup: got %v, want ErrNotInstalled", err)
	}
	w.must(w.target.Setup(w.ctx, w.owner))
	if got := w.observe(); got.Owner != w.owner || got.Position != (fence.Position{}) || got.Seal != target.Restarted {
		w.t.Fatalf("a new fence reports %+v", got)
	}
	w.conflicts("an install that does not unseal", w.next(target.Batch{Reset: true}))

	r := w.start()
	g := w.open(w.mint(scopeA))
	before := w.last
	w.target = w.connect()
	w.must(w.target.Setup(w.ctx, w.owner))
	if got := w.observe(); got.Position != before.Position || got.Boot != before.Boot || got.Seal != target.Unsealed {
		w.t.Fatalf("a second Setup changed %+v to %+v", before, got)
	}
	w.accepts(w.write(g, r))
}

func testAnotherOwner(w *world) {
	r := w.start()
	g := w.open(w.mint(scopeA))
	if err := w.connect().Setup(w.ctx, target.Owner{Ledger: "fedcba9876543210", Name: w.owner.Name}); err == nil {
		w.t.Fatal("another ledger took over the fence")
	}
	if got := w.observe().Owner; got != w.owner {
		w.t.Fatalf("the owner is now %+v", got)
	}
	w.accepts(w.write(g, r))
}

func testHandover(w *world) {
	r := w.start()
	w.rejects(w.write(nil, r), fence.GrantRequired)
	a := w.open(w.mint(scopeA))
	w.accepts(w.write(a, r))
	w.rejects(w.write(nil, r), fence.GrantRequired)
	w.close(a)
	w.rejects(w.write(a, r), fence.StaleOrUnknownEpoch)
	b := w.open(w.mint(scopeA))
	w.rejects(w.write(a, r), fence.StaleOrUnknownEpoch)
	w.accepts(w.write(b, r))
	w.rejects(w.write(a, r), fence.StaleOrUnknownEpoch)
}

func testCompareAndSwap(w *world) {
	r := w.start()
	g := w.open(w.mint(scopeA))
	for what, spoil := range map[string]func(*target.Batch){
		"an earlier epoch": func(b *target.Batch) { b.From.Epoch-- },
		"a later epoch":    func(b *target.Batch) { b.From.Epoch++ },
		"another history":  func(b *target.Batch) { b.From.Hash = b.To.Hash },
		"another boot id":  func(b *target.Batch) { b.Boot += "0" },
	} {
		b := w.next(target.Batch{Close: []fence.Epoch{g.Epoch}})
		spoil(&b)
		w.conflicts("an install from "+what, b)
		w.accepts(w.write(g, r))
	}

	inPlace := w.next(target.Batch{Close: []fence.Epoch{g.Epoch}})
	inPlace.To = inPlace.From
	_, err := w.target.Install(w.ctx, inPlace)
	w.must(err)
	w.rejects(w.write(g, r), fence.StaleOrUnknownEpoch)
}

// Two servers that both believe they are in charge install from one position.
func testRacingInstalls(w *world) {
	r := w.start()
	grants := [2]*grant{w.mint(scopeA), w.mint(scopeA)}
	var errs [2]error
	var batches [2]target.Batch
	var group sync.WaitGroup
	for i, server := range []target.Target{w.target, w.connect()} {
		batches[i] = w.next(target.Batch{Open: []fence.Entry{grants[i].Entry}})
		group.Go(func() { _, errs[i] = server.Install(w.ctx, batches[i]) })
	}
	group.Wait()
	if (errs[0] == nil) == (errs[1] == nil) {
		w.t.Fatalf("exactly one install must win: %v", errs)
	}
	winner := 0
	if errs[0] != nil {
		winner = 1
	}
	if got := w.observe().Position; got != batches[winner].To {
		w.t.Fatalf("the target is at %v, the winner at %v", got, batches[winner].To)
	}
	w.accepts(w.write(w.issue(grants[winner]), r))
}

func testLateInstalls(w *world) {
	r := w.start()
	a := w.mint(scopeA)
	opening := w.install(target.Batch{Open: []fence.Entry{a.Entry}})
	w.conflicts("a repeated open", opening)
	w.accepts(w.write(w.issue(a), r))
	closing := w.install(target.Batch{Reset: true})
	w.conflicts("a late open", opening)
	w.rejects(w.write(a, r), fence.StaleOrUnknownEpoch)
	b := w.open(w.mint(scopeA))
	w.conflicts("a late close", closing)
	w.accepts(w.write(b, r))
}

func testReset(w *world) {
	first, second := w.start(), w.protect(w.create("second", scopeB))
	a, b := w.open(w.mint(scopeA)), w.open(w.mint(scopeB))
	w.accepts(w.write(a, first))
	w.install(target.Batch{Reset: true, Open: []fence.Entry{b.Entry}})
	w.rejects(w.write(a, first), fence.StaleOrUnknownEpoch)
	w.accepts(w.write(b, second))
	w.close(a) // already closed
	w.accepts(w.write(b, second))
	w.install(target.Batch{Reset: true})
	w.rejects(w.write(b, second), fence.StaleOrUnknownEpoch)
}

func testHolds(w *world) {
	first, second := w.start(), w.protect(w.create("second", scopeB))
	a, b := w.open(w.mint(scopeA)), w.open(w.mint(scopeB))
	w.accepts(w.write(a, first))
	w.close(a, scopeA)
	w.rejects(w.write(a, first), fence.ReceiverHeld)
	w.accepts(w.write(b, second))
	w.close(b, "drafts")
	w.rejects(w.write(a, first), fence.ReceiverHeld)
	w.rejects(w.write(b, second), fence.ReceiverHeld)
	w.install(target.Batch{Holds: []fence.Scope{fence.Root}})
	w.rejects(w.write(b, second), fence.ReceiverHeld)

	w.install(target.Batch{}) // lifts the hold, and must revive nothing
	w.rejects(w.write(a, first), fence.StaleOrUnknownEpoch)
	w.accepts(w.write(w.open(w.mint(scopeA)), first))
}

func testSeal(w *world) {
	r := w.start()
	a := w.open(w.mint(scopeA))
	w.accepts(w.write(a, r))
	before := w.last
	w.must(w.connect().Seal(w.ctx, "the server's disk is lost"))
	w.rejects(w.write(a, r), fence.ReceiverSealed)
	if got := w.observe(); got.Seal != target.Closed || got.SealReason != "the server's disk is lost" || got.Position != before.Position {
		w.t.Fatalf("a sealed target reports %+v", got)
	}
	w.staysSealed(before.Boot)

	first := w.last.Boot
	w.must(w.target.Seal(w.ctx, "again"))
	w.staysSealed(first)

	w.install(target.Batch{Unseal: true, Reset: true})
	w.rejects(w.write(a, r), fence.StaleOrUnknownEpoch)
	w.accepts(w.write(w.open(w.mint(scopeA)), r))
}

// staysSealed checks that only a batch which names the new boot id can unseal.
func (w *world) staysSealed(oldBoot string) {
	w.t.Helper()
	if got := w.observe(); got.Seal == target.Unsealed || got.Boot == oldBoot {
		w.t.Fatalf("want a seal and a boot id other than %q, got %+v", oldBoot, got)
	}
	w.conflicts("an install that does not unseal", w.next(target.Batch{Reset: true}))
	late := w.next(target.Batch{Unseal: true, Reset: true})
	late.Boot = oldBoot
	w.conflicts("an unseal meant for the previous boot", late)
}

func testRestart(w *world) {
	w.need(w.Restart != nil, "way to tell a restart")
	r := w.start()
	g := w.open(w.mint(scopeA))
	before := w.last
	w.Restart(w.t)
	w.rejects(w.write(g, r), fence.ReceiverSealed)
	if got := w.observe(); got.Seal != target.Restarted || got.Position != before.Position {
		w.t.Fatalf("a restarted target reports %+v", got)
	}
	w.staysSealed(before.Boot)
	w.install(target.Batch{Unseal: true, Reset: true, Open: []fence.Entry{g.Entry}})
	w.accepts(w.write(g, r))

	w.must(w.target.Seal(w.ctx, "by an operator"))
	w.Restart(w.t)
	if got := w.observe().Seal; got != target.Closed {
		w.t.Fatalf("a restart turned an operator's seal into %q", got)
	}
}

func testRestore(w *world) {
	w.need(w.Backup != nil, "way to tell a restore")
	r := w.start()
	a := w.open(w.mint(scopeA))
	w.accepts(w.write(a, r))
	copied := w.last
	restore := w.Backup(w.t)
	closing := w.install(target.Batch{Close: []fence.Epoch{a.Epoch}, Holds: []fence.Scope{scopeA}})
	restore()

	w.rejects(w.write(a, r), fence.ReceiverSealed)
	if got := w.observe().Position; got != copied.Position {
		w.t.Fatalf("the restored target is at %v, the copy was at %v", got, copied.Position)
	}
	w.conflicts("a late install on the restored copy", closing)
	w.staysSealed(copied.Boot)
	w.install(target.Batch{Unseal: true, Reset: true})
	w.rejects(w.write(a, r), fence.StaleOrUnknownEpoch)
	w.accepts(w.write(w.open(w.mint(scopeA)), r))
}

func testUninstall(w *world) {
	r := w.start()
	kept := w.write(w.open(w.mint(scopeA)), r)
	w.accepts(kept)
	w.must(w.connect().Uninstall(w.ctx))
	if _, err := w.target.Observe(w.ctx, target.Watch{}); !errors.Is(err, target.ErrNotInstalled) {
		w.t.Fatalf("Observe after Uninstall: got %v, want ErrNotInstalled", err)
	}
	if got := w.Read(w.t, r); got != kept.Value {
		w.t.Fatalf("Uninstall changed %q to %q", kept.Value, got)
	}
	w.unfenced(r)
	w.must(w.target.Uninstall(w.ctx))
	w.must(w.target.Setup(w.ctx, target.Owner{Ledger: "fedcba9876543210", Name: "other"}))
}

// unfenced waits until a write needs no grant.
func (w *world) unfenced(r Resource) {
	w.t.Helper()
	w.eventually("a write without a grant to pass", func() bool {
		_, err := w.Write(w.t, w.write(nil, r))
		return err == nil
	})
	w.accepts(w.write(nil, r))
}
