package sim

import (
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// action is an approved action as its approver and workers know it.
type action struct {
	name    string
	request fence.Request
	// claim is the first that left a server, and claimedAs its worker and request.
	claim, claimedAs string
	claimant         *worker
	asked, applied   bool
	*proposal        // nil unless a worker proposed it
}

// act takes the latest action one step on, or now and then repeats a step or begins another.
func (w *world) act(m move) {
	x := w.action
	if x == nil || m.x%16 == 0 {
		w.approve(m)
		return
	}
	i := slices.IndexFunc(w.grants, func(g *grant) bool { return g.action == x })
	switch {
	case x.claimant == nil || m.x%16 < 3:
		w.claim(m, x)
	case !x.asked || m.x%16 < 5:
		x.asked = true
		w.ask(m, x.claimant, wire.AcquireRequest{Scope: x.request.Path, Claim: x.claim, TTLMs: 5000, WaitMs: 30_000}, x)
	case i < 0:
		w.activateWaiter(m, func(waiter wire.Waiter) bool { return waiter.Action != "" })
	case m.x%16 < 12:
		r := x.request
		r.Body, r.Target = pick(m.y, r.Body, r.Body, "46"), pick(m.z, r.Target, r.Target, r.Target, "shop")
		w.put(m, x.claimant, w.grants[i].Grant, r)
	default:
		w.giveUp(m, x.claimant, w.grants[i])
	}
}

func (w *world) approve(m move) {
	x := &action{name: w.name("x"), request: fence.Request{Method: "PUT", Path: string(pick(m.y, paths...)), Body: "45"}}
	if x.request.Path != "b" {
		x.request.Target = pick(m.z, "", "shop")
	}
	admits := w.admits
	w.send(m, request{text: fmt.Sprintf("op approves %s on %s at %q", x.name, x.request.Path, x.request.Target), witnessed: true, run: func(s *server) (func(), error) {
		if w.admits != admits { // it would be a new approval to a ledger that has lost the first
			return nil, fence.Unavailable
		}
		_, err := s.a.Approve(op, wire.ApprovalRequest{Action: x.name, Scope: x.request.Path, Request: x.request, TTLMs: pick[int64](m.z/2, 4000, 600_000), Reason: why})
		return ifDone(err, func() { w.action = x })
	}})
}

func (w *world) claim(m move, x *action) {
	who, id := pick(m.y, w.workers...), pick(m.z, "first", "first", "second")
	as := who.id.Name + " " + id
	w.send(m, request{text: as + " claims " + x.name, witnessed: true, run: func(s *server) (func(), error) {
		claim, err := s.a.Claim(who.id, wire.ClaimRequest{Action: x.name, RequestID: id})
		w.count("claim: " + outcome(err))
		return ifDone(err, func() {
			if x.claimant != nil && x.claimedAs != as {
				w.broken(once, "%s was claimed by %s and by %s", x.name, x.claimedAs, as)
			}
			x.claim, x.claimedAs, x.claimant = claim.Claim, as, who
		})
	}})
}

// checkAction compares what the ledger says of an action with what happened.
// It has no outcome to tell while it, or the action's target, waits for admission.
func (w *world) checkAction(s *server, x *action) {
	if x == nil || s.history.sealed {
		return
	}
	if view, _ := s.a.Target(x.request.Target, 0); view.NeedsAdmission {
		return
	}
	s.step(func() {
		v, err := s.a.Approval(op, x.name)
		if err != nil || v.ResolvedBy != "" {
			return
		}
		if w.count("action " + v.State); x.applied != (v.State == wire.Applied) && v.State != wire.Unknown {
			w.broken(noOverstatement, "action %s is %s; applied: %t", x.name, v.State, x.applied)
		}
	})
}

type effectKey struct {
	scope fence.Scope
	key   string
}

// effectFact is a call as its owner and the operator have reported it. It is open until either gives an outcome.
type effectFact struct {
	id, state string
	epoch     fence.Epoch
}

// effect begins a call, or reports on it.
func (w *world) effect(m move) {
	who, g := w.owner(m)
	if g == nil {
		return
	}
	key, result := effectKey{pathIn(m.z, g), "order"}, pick(m.z/3, wire.Done, wire.Failed, wire.Failed)
	w.send(m, request{text: fmt.Sprintf("%s begins or reports (%s) the effect on %s with grant %d", who.id.Name, result, key.scope, g.Epoch), run: func(s *server) (func(), error) {
		known := s.history.effects[key]
		if known.state == wire.Open && m.z/9%3 > 0 {
			_, err := s.a.FinishEffect(who.id, known.id, wire.FinishRequest{Grant: g.Grant, Outcome: result})
			w.count("effect report: " + outcome(err))
			return ifDone(err, func() { s.history.effects = with(s.history.effects, key, effectFact{known.id, result, g.Epoch}) })
		}
		e, err := s.a.BeginEffect(who.id, wire.EffectRequest{Scope: string(key.scope), Grant: g.Grant, Key: key.key})
		if err != nil {
			return nil, err
		}
		w.accepted(g.Grant, who.id.Name, key.scope, &fence.Request{}, s.wall(), w.ended|s.history.ended)
		w.count("effect begun: " + e.State)
		return func() {
			known := s.history.effects[key]
			if e.State == wire.Open && (known.state == wire.Done || known.state == wire.Open && known.epoch != g.Epoch) {
				w.broken(once, "the call on %s is made again while it is %s", key.scope, known.state)
			}
			s.history.effects = with(s.history.effects, key, effectFact{e.ID, e.State, g.Epoch})
		}, nil
	}})
}
