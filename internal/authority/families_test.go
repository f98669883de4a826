package authority_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// family has A supervise fleet, and delegate each scope to B.
func (w *world) family(scopes ...string) (parent wire.Lease, children []actor) {
	if err := w.run(parseLine(w.t, []string{"A", "acquires", "fleet", "supervise=yes"})); err != nil {
		w.t.Fatal(err)
	}
	a, children := w.actors["A"], make([]actor, len(scopes))
	w.step(func() {
		for i, scope := range scopes {
			children[i].ticket = authority.Ticket(len(w.tickets) + 1)
			w.tickets[children[i].ticket] = &children[i]
			w.a.Delegate(a.id, wire.DelegateRequest{Scope: scope, Grant: a.lease.Grant, Executor: "B", RequestID: scope}, children[i].ticket)
		}
	})
	w.settle()
	return a.lease, children
}

func TestAFamilyStaysEndedThroughACrashBeforeItsEndingsAreRecorded(t *testing.T) {
	for name, end := range map[string]func(*world, wire.Lease){
		"a release": func(w *world, l wire.Lease) {
			_, _ = w.a.Release(w.actors["A"].id, wire.GrantRequest{Scope: "fleet", Grant: l.Grant})
		},
		"a hold on one child": func(w *world, _ wire.Lease) {
			_, _ = w.a.Hold(w.actors["op"].id, wire.HoldRequest{Scope: "fleet/0", Reason: "incident"})
		},
		"a hold on the supervisor": func(w *world, _ wire.Lease) {
			_, _ = w.a.Hold(w.actors["op"].id, wire.HoldRequest{Executor: "A", Reason: "incident"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			parent, children := w.family(numbered("fleet", wire.MaxDescendants+1)...)
			renew := func(child actor) (err error) {
				w.step(func() {
					_, err = w.a.Renew(w.actors["B"].id, wire.GrantRequest{Scope: string(child.lease.Scope), Grant: child.lease.Grant})
				})
				return err
			}
			last := children[wire.MaxDescendants-1]
			if err, tooMany := renew(last), children[wire.MaxDescendants].answer; err != nil || !errors.Is(tooMany, fence.TooLarge) {
				t.Fatalf("the last child that fits: %v; one more: %v", err, tooMany)
			}
			if w.step(func() { end(w, parent) }); !w.a.Due(w.now) || w.a.Status().Grants != 0 {
				t.Fatalf("%d grants are open, or every ending was recorded at once", w.a.Status().Grants)
			}
			w.restart()
			if err := renew(last); !errors.Is(err, fence.StaleOrUnknownEpoch) || w.a.Status().Grants != 0 {
				t.Errorf("after the crash %d grants are open, and the last child gets %v", w.a.Status().Grants, err)
			}
			named := slices.DeleteFunc(slices.Clone(w.ledger.Events), func(e wire.Event) bool { return e.Parent != parent.Epoch })
			if len(named) != 2*wire.MaxDescendants {
				t.Errorf("%d events name the parent, want a start and an end for each child", len(named))
			}
		})
	}
}

func TestAViewShowsTheFamilyAndAGrantUnderEachOfItsScopes(t *testing.T) {
	w := newWorld(t)
	parent, children := w.family("fleet/1")
	for _, words := range [][]string{{"C", "acquires", "orders/7", "stock/9"}, {"op", "creates", "local", "roles=auditor", "scope=stock"}} {
		if err := w.run(parseLine(t, words)); err != nil {
			t.Fatal(err)
		}
	}
	op := w.actors["op"].id
	var listed []string
	for _, h := range w.a.ScopeView(op, fence.Root).Beneath {
		listed = append(listed, h.Executor+" "+string(h.Scope)+" "+h.Also.String())
	}
	if want := []string{"A fleet ", "B fleet/1 ", "C orders/7 stock/9", "C stock/9 orders/7"}; !slices.Equal(listed, want) {
		t.Errorf("got %q, want %q", listed, want)
	}
	v := w.a.ScopeView(op, "fleet/1/x")
	if v.Holder.Epoch != children[0].lease.Epoch || v.Holder.Parent != parent.Epoch || len(v.Supervisors) != 1 || !v.Supervisors[0].Supervise {
		t.Errorf("the holder is %+v, under %+v", v.Holder, v.Supervisors)
	}
	if seen := w.a.ScopeView(w.actors["local"].id, fence.Root).Beneath; len(seen) != 1 || seen[0].Scope != "stock/9" || seen[0].Also.Len() > 0 {
		t.Errorf("an identity that is limited to stock sees %+v", seen)
	}
}

func TestAHoldAnswersForAFewScopesAboveTheManyThatItEnded(t *testing.T) {
	w := newWorld(t)
	for _, n := range numbered("", 100) {
		if err := w.run(parseLine(t, []string{"A", "acquires", "orders" + n, "stock" + n})); err != nil {
			t.Fatal(err)
		}
	}
	w.step(func() { w.hold, _ = w.a.Hold(w.actors["op"].id, wire.HoldRequest{Scope: "orders", Reason: "incident"}) })
	if v := w.a.HoldView(w.actors["op"].id, w.hold); v.EndedGrants != 100 || v.Also != fence.ScopesOf("stock") {
		t.Errorf("it ended %d grants, also on %s", v.EndedGrants, v.Also)
	}
}
