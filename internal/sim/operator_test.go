package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

func (w *world) hold(m move) {
	req := wire.HoldRequest{Scope: string(pick(m.x, scopes...)), Reason: why, RequestID: w.name("h")}
	if m.y%4 == 0 {
		req.Scope, req.Executor = "", pick(m.z, w.workers...).id.Name
	}
	w.send(m, request{text: fmt.Sprintf("op holds %s%s as %s", req.Scope, req.Executor, req.RequestID), run: func(s *server) (func(), error) {
		before := s.a.Epoch()
		ref, err := s.a.Hold(op, req)
		return ifDone(err, func() {
			epoch := s.a.HoldView(op, ref).Epoch
			if epoch <= before {
				w.count("hold repeated")
				return
			}
			if earlier, ok := s.history.answers[req.RequestID]; ok {
				w.broken(once, "request %s placed the holds %d and %d", req.RequestID, earlier, epoch)
			}
			s.history.answers = with(s.history.answers, req.RequestID, epoch)
			w.held(s, fence.Scope(req.Scope), req.Executor, epoch)
		})
	}})
}

func (w *world) resume(m move) {
	s := w.serverFor(m)
	if holds := s.a.ScopeView(op, fence.Root).Holds; len(holds) > 0 {
		w.lift(m, pick(m.x, holds...))
	}
}

func (w *world) lift(m move, h wire.Hold) {
	req := wire.ResumeRequest{Scope: string(h.Scope), Executor: h.Executor, Reason: why}
	if h.Scope != "" {
		req.ExpectEpoch = new(w.serverFor(m).a.ScopeView(op, h.Scope).Epoch)
	}
	w.send(m, request{text: "op resumes " + req.Scope + req.Executor, run: func(s *server) (func(), error) {
		_, err := s.a.Resume(op, req)
		return ifDone(err, func() { w.lifted(s, h.Scope, h.Executor) })
	}})
}

func (w *world) activate(m move) { w.activateWaiter(m, func(wire.Waiter) bool { return true }) }

func (w *world) activateWaiter(m move, match func(wire.Waiter) bool) {
	a := w.serverFor(m).a
	waiters := slices.DeleteFunc(a.ScopeView(op, fence.Root).Waiters, func(waiter wire.Waiter) bool { return !match(waiter) })
	if len(waiters) == 0 {
		return
	}
	waiter := pick(m.y, waiters...)
	req := wire.ActivateRequest{Scope: string(waiter.Scope), ExpectEpoch: new(a.ScopeView(op, waiter.Scope).Epoch), Waiter: waiter.ID, Reason: why}
	w.send(m, request{text: "op activates " + waiter.Executor + " on " + req.Scope, run: func(s *server) (func(), error) {
		_, err := s.a.Activate(op, req)
		return ifDone(err, func() {
			w.count("activation")
			w.activated = with(w.activated, waiter.Executor+req.Scope, true)
			w.lifted(s, waiter.Scope, "")
		})
	}})
}

func (w *world) setPolicy(m move) {
	req := wire.PolicyRequest{Prefix: string(pick(m.x, scopes...)), Takeover: pick(m.y, wire.TakeoverReview, wire.TakeoverAuto)}
	w.send(m, request{text: "op sets " + req.Prefix + " to " + req.Takeover, run: func(s *server) (func(), error) {
		_, err := s.a.SetPolicy(op, req)
		return nil, err
	}})
}

// prune lets the retention pass, and forgets all that it may.
func (w *world) prune(m move) {
	w.elapse(authority.MinRetention+time.Second, true)
	w.send(m, request{text: "op prunes", witnessed: true, run: func(s *server) (func(), error) {
		p, err := s.a.BeginPrune(op, wire.PruneRequest{OlderThanMs: authority.MinRetention.Milliseconds(), Reason: why}, nil)
		return ifDone(err, func() {
			w.count("prune")
			for _, t := range w.sites { // a position whose reply was lost can no longer be recognised
				view, _ := s.a.Target(t.name, 0)
				w.suspect = w.suspect || t.state.position.Epoch > view.Epoch
			}
			s.history.answers, s.history.finished, s.history.effects = nil, nil, maps.Clone(s.history.effects)
			maps.DeleteFunc(s.history.effects, func(_ effectKey, e effectFact) bool { return e.state != wire.Open })
			s.ledger.Prune(p)
			s.do(func() { s.a.PruneScopes(p) })
		})
	}})
}

func (w *world) repair(m move) { w.repairNext(m) }

// repairNext does the next thing that waits for a person, and reports whether there was one.
func (w *world) repairNext(m move) bool {
	s := w.serverFor(m)
	if s.history.sealed {
		w.admit(m, "")
		return true
	}
	for _, t := range w.sites {
		if view, _ := s.a.Target(t.name, 0); view.NeedsAdmission {
			w.admit(m, t.name)
			return true
		}
	}
	if w.repairGate(m) {
		return true
	}
	view := s.a.ScopeView(op, fence.Root)
	for _, o := range view.Outstanding {
		if o.State == wire.Unknown {
			w.resolve(m, o)
			return true
		}
	}
	for _, h := range view.Holds {
		if h.Scope == fence.Root {
			w.lift(m, h)
			return true
		}
	}
	return false
}

func (w *world) admit(m move, name string) {
	w.send(m, request{text: "op admits " + name, run: func(s *server) (func(), error) {
		if name == "" && w.skew != 0 { // the manual says to check the clock first
			return nil, fence.Unavailable
		}
		_, root, err := s.a.Admit(op, wire.AdmitRequest{Target: name, Reason: why})
		return ifDone(err, func() {
			if root == nil {
				w.count("target admitted")
				return
			}
			w.count("ledger admitted")
			w.admits++
			w.held(s, fence.Root, "", s.a.HoldView(op, *root).Epoch)
		})
	}})
	if name == "" {
		w.skew = 0
	}
}

func (w *world) resolve(m move, o wire.Outstanding) {
	w.send(m, request{text: "op resolves the " + o.Kind + " on " + string(o.Scope), run: func(s *server) (func(), error) {
		if o.Kind == "action" {
			_, err := s.a.ResolveAction(op, o.ID, wire.ResolveRequest{Outcome: wire.NotApplied, Reason: why})
			return ifDone(err, func() { w.count("action resolved") })
		}
		result := pick(m.z, wire.Failed, wire.Done)
		_, err := s.a.ResolveEffect(op, o.ID, wire.ResolveRequest{Outcome: result, Reason: why})
		return ifDone(err, func() {
			w.count("effect resolved")
			s.history.effects = with(s.history.effects, effectKey{o.Scope, o.Key}, effectFact{id: o.ID, state: result})
		})
	}})
}

// heal ends the faults. With the operator's help, a worker must then get everything and write everywhere.
func (w *world) heal() {
	w.logf("the faults stop")
	w.stopClone()
	s := w.servers[0]
	s.paused, w.witnessDown, w.skew, w.network = false, false, 0, nil
	for _, t := range w.sites {
		t.down = false
	}
	w.endCalls(func(*gateCall) bool { return true })
	// Waits end, then the leases of those that got a grant.
	for range 3 {
		w.elapse(61*time.Second, w.lock.holder == s)
		w.settle()
	}
	if w.proposed != nil && w.proposed.rows != nil { // their grant is longer than any other
		w.elapse(authority.RowsTime, w.lock.holder == s)
		w.settle()
	}
	for _, t := range w.sites {
		t.facts.blind = t.facts.blind && s.history.sealed
		w.checkTarget(t)
	}
	for i := 0; i < 40; i++ {
		w.checkAction(s, w.action)
		if w.checkProposal(s); !w.repairNext(move{}) {
			break
		}
		w.now += tick
		w.settle()
	}
	for _, h := range s.a.ScopeView(op, fence.Root).Holds {
		if h.Containment != wire.Full {
			w.broken(liveness, "the hold %d stays partial: %v", h.Epoch, h.Outstanding)
		}
		w.lift(move{}, h)
		w.settle()
	}
	last := &worker{id: identity("oidc:sim:last", wire.Worker)}
	w.ask(move{}, last, wire.AcquireRequest{Scope: "/", WaitMs: 1000}, nil)
	w.activateWaiter(move{}, func(waiter wire.Waiter) bool { return waiter.NeedsActivation })
	if w.settle(); len(last.grants) == 0 {
		w.broken(liveness, "nothing is granted: %+v", s.a.ScopeView(op, fence.Root))
	}
	text := last.grants[0].Grant
	for _, t := range w.sites {
		if _, err := t.Write(fence.Attempt{Grant: text, Executor: last.id.Name, Scope: "a/1"}, dawn.Add(w.now)); err != nil {
			w.broken(liveness, "%s rejects the last grant: %v", t.name, err)
		}
	}
	s.step(func() {
		if _, err := s.a.CheckWrite(last.id, &wire.Write{Method: "PUT", Path: "b", Grant: text}, nil); err != nil {
			w.broken(liveness, "the documents reject the last grant: %v", err)
		}
	})
	if len(s.waiting) > 0 {
		w.broken(liveness, "%d acquires were never answered", len(s.waiting))
	}
}
