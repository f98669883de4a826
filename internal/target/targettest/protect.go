package targettest

import (
	"errors"
	"reflect"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

func (w *world) replan(r Resource) Resource {
	w.t.Helper()
	var err error
	r.Protection, err = w.target.Plan(w.ctx, r.Protection)
	w.must(err)
	return r
}

func testProtect(w *world) {
	first, second := w.start(), w.create("second", scopeB)
	if again := w.replan(second); !reflect.DeepEqual(again, second) {
		w.t.Fatalf("planning twice turned %+v into %+v", second, again)
	}
	absent := second.Protection
	absent.Resource += "x"
	if _, err := w.target.Plan(w.ctx, absent); !errors.Is(err, fence.Invalid) && !errors.Is(err, fence.NotFound) {
		w.t.Fatalf("Plan of an absent resource: got %v, want invalid or not_found", err)
	}
	_, scripted := w.target.(target.Scripter)
	for _, remove := range []bool{false, true} {
		if script, err := target.Script(w.ctx, w.target, second.Protection, remove); scripted && (script == "" || err != nil) {
			w.t.Fatalf("Script(remove=%v) = %q, %v", remove, script, err)
		}
	}
	w.accepts(w.write(nil, second)) // neither Plan nor Script changed anything

	w.protect(second)
	w.rejects(w.write(nil, second), fence.GrantRequired)
	g := w.open(w.mint(scopeA))
	w.must(w.target.Protect(w.ctx, first.Protection))
	w.accepts(w.write(g, first))

	w.must(w.target.Unprotect(w.ctx, second.Protection))
	w.must(w.target.Unprotect(w.ctx, second.Protection))
	w.forget(second)
	w.unfenced(second)
	w.rejects(w.write(nil, first), fence.GrantRequired)
	w.accepts(w.write(g, first))
}

func testObserveMode(w *world) {
	w.need(w.Observe, "observe mode")
	r := w.start()
	r.Protection.Mode = wire.Observe
	w.protect(w.replan(r))
	w.unfenced(r)
	g := w.open(w.mint(scopeA))
	w.accepts(w.write(g, r))
	w.close(g, scopeA)
	if g.credential == nil { // a closed credential may have lost its permissions too
		w.accepts(w.write(g, r))
	}
	if w.Rejections {
		w.eventually("an observed rejection", func() bool { return len(w.observe().Rejections) > 0 })
		if slices.ContainsFunc(w.last.Rejections, func(r target.Rejection) bool { return !r.Observed }) {
			w.t.Fatalf("observe mode reports real rejections: %+v", w.last.Rejections)
		}
	}

	r.Protection.Mode = wire.Enforce
	w.protect(w.replan(r))
	w.rejects(w.write(nil, r), fence.GrantRequired)
}

func testObstacles(w *world) {
	w.need(w.Break != nil, "way to break a protection")
	r := w.start()
	if got := w.observe().Obstacles; len(got) > 0 {
		w.t.Fatalf("a sound target has obstacles: %+v", got)
	}
	sound := w.gaps()
	w.Break(w.t, r)
	w.install(target.Batch{Holds: []fence.Scope{scopeA}})
	if !w.obstructed(scopeA) {
		w.t.Fatalf("a hold was acknowledged with the protection broken: %+v", w.last)
	}
	if first, second := w.last.Obstacles, w.observe().Obstacles; !slices.Equal(first, second) {
		w.t.Fatalf("the obstacles changed from %+v to %+v", first, second)
	}
	if w.gaps() <= sound {
		w.t.Fatal("Audit finds no gap in a broken protection")
	}

	w.protect(r)
	if w.obstructed(scopeA) {
		w.t.Fatalf("protecting again left %+v", w.last.Obstacles)
	}
	w.rejects(w.write(nil, r), fence.GrantRequired)
	w.accepts(w.write(w.open(w.mint(scopeA)), r))
}

func (w *world) gaps() int {
	w.t.Helper()
	findings, err := w.target.Audit(w.ctx, w.watch.Protections)
	w.must(err)
	return len(slices.DeleteFunc(findings, func(f wire.Finding) bool { return f.Severity != wire.Gap }))
}

func testRejections(w *world) {
	w.need(w.Rejections, "record of rejections")
	r := w.start()
	g := w.open(w.mint(scopeA))
	w.accepts(w.write(g, r))
	w.close(g)
	w.watch.Cursor = w.observe().Cursor
	counted := func() (n int64) {
		for _, got := range w.observe().Rejections {
			if got.Code != fence.StaleOrUnknownEpoch || got.Epoch != g.Epoch || got.Observed {
				w.t.Fatalf("reported %+v, want a stale write under epoch %d", got, g.Epoch)
			}
			n += got.Count
		}
		return n
	}
	for _, want := range []int64{3, 1} {
		for range want {
			w.rejects(w.write(g, r), fence.StaleOrUnknownEpoch)
		}
		w.eventually("the rejections", func() bool { return counted() >= want })
		if got := counted(); got != want { // the same cursor gives the same rejections
			w.t.Fatalf("counted %d rejections, want %d", got, want)
		}
		w.watch.Cursor = w.last.Cursor
		if got := counted(); got != 0 {
			w.t.Fatalf("%d rejections were reported twice", got)
		}
	}
}
