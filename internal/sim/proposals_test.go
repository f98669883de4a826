package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// besideProposals leaves out the other features, since a proposal takes many steps to run. It keeps every fault.
func besideProposals() []*kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool {
		return slices.Contains([]string{"actions", "effects", "families", "retries", "gates"}, k.family)
	})
}

func TestSimulationOfProposals(t *testing.T) {
	some := append(besideProposals(), &kind{"", 80, (*world).propose})
	simulate(t, (*schedules+3)/4, func(seed uint64) []move { return generateFrom(seed, some, faults) },
		map[string]int{"grant of a proposal": 2000, "approved write": 1000, "hold lifted in advance": 10, "action expired": 200, "action unknown": 200})
}

// inAdvance is the reason of every approval of a proposal, by which the hold that one lifts is known.
const inAdvance = "approved with one click"

// proposal is what its worker and its approver know of an action that was proposed.
type proposal struct {
	proposer *worker
	digest   string
	admits   int // of the ledger, when it was proposed
	// approved and activated say that an approver has sent that with the right digest, whatever came of it.
	approved, activated bool
	declined            bool
	// A proposal of rows has their scopes, and the time at which they got their grant.
	rows      []fence.Scope
	grantedAt time.Duration
}

// propose takes the latest proposal one step on. Its worker does not wait to be told that it may.
func (w *world) propose(m move) {
	x := w.proposed
	if x == nil || m.x%16 == 0 {
		w.newProposal(m)
		return
	}
	i := slices.IndexFunc(w.grants, func(g *grant) bool { return g.action == x })
	switch n := m.x % 16; {
	case n == 1:
		w.decline(m, x)
	case n == 2 || !x.approved && x.claimant == nil && n > 4:
		w.approveProposal(m, x)
	case x.claimant == nil || n == 3:
		m.y, m.z = pick(m.y, slices.Index(w.workers, x.proposer), slices.Index(w.workers, x.proposer), m.y/3), 0
		w.claim(m, x)
	case i < 0 && x.asked && n < 8:
		w.approveProposal(m, x)
	case i < 0 && x.asked && n < 12:
		w.activateWaiter(m, func(waiter wire.Waiter) bool { return waiter.Action != "" })
	case i < 0 || n == 4:
		x.asked = true
		w.ask(m, x.claimant, wire.AcquireRequest{Scope: x.request.Path, Claim: x.claim, TTLMs: 5000, WaitMs: 30_000}, x)
	case n < 13:
		w.put(m, x.claimant, w.grants[i].Grant, x.request)
	default:
		w.giveUp(m, x.claimant, w.grants[i])
	}
}

func (w *world) newProposal(m move) {
	x := &action{name: w.name("p"), request: fence.Request{Method: "PUT", Path: string(pick(m.y, paths...)), Body: "45"}}
	if x.proposal = (&proposal{proposer: pick(m.z/2, w.workers...), admits: w.admits}); x.request.Path != "b" {
		x.request.Target = pick(m.z, "", "shop")
	}
	w.offer(m, x, fence.Scope(x.request.Path), x.request)
}

func (w *world) offer(m move, x *action, scope fence.Scope, r fence.Request) {
	w.send(m, request{text: fmt.Sprintf("%s proposes %s on %s at %q", x.proposer.id.Name, x.name, scope, r.Target), witnessed: true, run: func(s *server) (func(), error) {
		if w.admits != x.admits { // it would be a new proposal to a ledger that has lost the first
			return nil, fence.Unavailable
		}
		v, err := s.a.Propose(x.proposer.id, wire.ProposalRequest{Action: x.name, Scope: string(scope), Request: r, Reason: why})
		return ifDone(err, func() { w.proposed, x.digest = x, v.Digest })
	}})
}

func (w *world) approveProposal(m move, x *action) {
	req := wire.ProposalApproval{Digest: x.digest, TTLMs: pick[int64](m.y, 4000, 600_000, 600_000), Reason: inAdvance, Activate: m.z%8 > 0}
	if m.y/3%2 == 0 {
		req.ExpectEpoch = new(w.serverFor(m).a.ScopeView(op, fence.Scope(x.request.Path)).Epoch)
	}
	wrong := m.z/8%8 == 0
	if wrong {
		req.Digest = "of something else"
	}
	w.send(m, request{text: fmt.Sprintf("op approves the proposal %s, activate %t, wrong digest %t", x.name, req.Activate, wrong), witnessed: true, run: func(s *server) (func(), error) {
		x.approved, x.activated = x.approved || !wrong, x.activated || !wrong && req.Activate
		_, err := s.a.ApproveProposal(op, x.name, req)
		w.count("proposal approved: " + outcome(err))
		return ifDone(err, func() {})
	}})
}

func (w *world) decline(m move, x *action) {
	w.send(m, request{text: "op declines " + x.name, witnessed: true, run: func(s *server) (func(), error) {
		_, err := s.a.Decline(op, x.name, why)
		return ifDone(err, func() { x.declined = true })
	}})
}

// checkProposalGrant judges a new grant of a proposal, and reports whether it needs no further activation.
func (w *world) checkProposalGrant(s *server, g *grant) (activated bool) {
	x := g.action
	w.count("grant of a proposal")
	switch {
	case !x.approved || x.declined || g.executor != x.proposer.id.Name:
		w.broken(noSelfPromotion, "%s got the grant of proposal %s; approved %t, declined %t", g.executor, x.name, x.approved, x.declined)
	case admittedSinceProposal(s, g, ""), x.rows != nil && admittedSinceProposal(s, g, x.request.Target):
		w.broken(noResurrection, "proposal %s got a grant after a restore", x.name)
	}
	if x.rows != nil {
		x.grantedAt = w.now
		return true
	}
	var since fence.Epoch
	for _, e := range s.ledger.Events {
		switch {
		case e.Epoch >= g.Epoch:
		case e.Kind == wire.EventActivated && e.Subject == x.name:
			since = e.Epoch
		case e.Kind == wire.EventHeld && e.Scope != "" && e.Scope.Overlaps(g.Scope):
			since = 0
		}
	}
	return x.activated && since != 0 && !slices.ContainsFunc(w.grants, func(other *grant) bool { return other.Epoch > since && other.overlaps(g.Scope) })
}

// admittedSinceProposal reports whether a target, or with no name the ledger, was admitted between a proposal and its grant.
// An admit on a clone does not count: it seals this copy only if the witness hears of it.
func admittedSinceProposal(s *server, g *grant, name string) bool {
	proposed := false
	return slices.ContainsFunc(s.ledger.Events, func(e wire.Event) bool {
		proposed = proposed || e.Kind == wire.EventProposed && e.Subject == g.action.name
		return proposed && e.Kind == wire.EventAdmitted && e.Target == name && e.Epoch < g.Epoch
	})
}

// checkProposal compares what the ledger says of the latest proposal with what happened. A
// document is in the ledger, so only that copy's own write counts.
func (w *world) checkProposal(s *server) {
	x := w.proposed
	if x != nil && x.rows != nil && x.applied && w.sites[0].facts.restoredAt >= x.grantedAt {
		return // the restore may have taken the rows back with their receipt, or opened their grant again unseen
	}
	if x != nil && x.request.Target == "" {
		own := *x
		own.applied = slices.ContainsFunc(s.ledger.Events, func(e wire.Event) bool { return e.Kind == wire.EventWritten && e.Subject == x.name })
		x = &own
	}
	w.checkAction(s, x)
}
