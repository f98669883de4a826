package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// The schedules of the family "gates" have one gate, which protects a.
const gateName = "billing"

var gateID = identity("oidc:sim:gate", wire.GateRole)

// callState is what is true of a call, whatever the ledger says.
type callState int

const (
	asking   callState = iota // the gate waits for its permit
	underWay                  // the service may act on it
	over                      // it has ended, or the gate has given it up
)

type gateCall struct {
	id    string
	grant *grant
	state callState
}

// gate is the one gate, with the service behind it.
type gate struct {
	present bool
	calls   []*gateCall
	// drained are the grants under which no call may be under way any more: a hold on them was full, or they have a successor.
	drained grantSet
}

func (w *world) addGate() {
	s, p := w.servers[0], wire.Protection{Resource: "calls", Scope: "a", Mode: wire.Enforce}
	s.step(func() {
		if err := cmp.Or(s.a.AddTarget(op, authority.Connection{Name: gateName, Kind: wire.Gate}), s.a.BeginProtection(op, gateName, p)); err != nil {
			panic(err)
		}
		s.a.EndProtection(op, gateName, authority.Protected, p)
	})
	w.gate.present = true
	w.settle()
}

// useGate begins a call, or moves a recent one on.
func (w *world) useGate(m move) {
	c, ok := recent(m.y, slices.DeleteFunc(slices.Clone(w.gate.calls), func(c *gateCall) bool { return c.state == over }))
	switch choice := m.z / 9 % 12; {
	case !ok || choice < 6:
		w.beginCall(m)
	case choice == 6:
		w.logf("the gate crashes") // which leaves its permits open, and the service at work
		for _, c := range w.gate.calls {
			if c.state == asking {
				c.state = over
			}
		}
	case choice == 7 && c.state == underWay:
		w.finishCall(m, c, wire.Unknown)
	case c.state == asking: // it has had no reply
		c.state = over
		w.finishCall(m, c, wire.Failed)
	default:
		c.state = over
		w.finishCall(m, c, wire.Done)
	}
}

func (w *world) beginCall(m move) {
	who, g := w.owner(m)
	if g == nil {
		return
	}
	c, path := &gateCall{id: w.name("p"), grant: g}, pathIn(m.z, g)
	w.gate.calls = append(w.gate.calls, c)
	req := wire.PermitRequest{ID: c.id, Target: gateName, Grant: g.Grant, Scope: string(path), Instance: "one"}
	text := fmt.Sprintf("the gate asks for %s, for %s on %s with grant %d", c.id, who.id.Name, path, g.Epoch)
	w.send(m, request{text: text, witnessed: true, run: func(s *server) (func(), error) {
		_, err := s.a.BeginPermit(gateID, req)
		if w.count("permit: " + outcome(err)); err != nil {
			return nil, err
		}
		w.accepted(g.Grant, who.id.Name, path, &fence.Request{}, s.wall(), w.ended|s.history.ended)
		if s.history.finished[c.id] {
			w.broken(once, "the permit %s was opened after its finish", c.id)
		}
		return func() {
			if !slices.ContainsFunc(s.ledger.Events, func(e wire.Event) bool { return e.Kind == wire.EventPermitBegan && e.Subject == c.id }) {
				w.broken(evidence, "the permit %s has no event", c.id)
			}
			if c.state == asking && m.fate != unanswered {
				w.logf("    the call %s begins", c.id)
				c.state = underWay
				w.drain(0, holdStops, "a full hold or a successor")
			}
		}, nil
	}})
}

func (w *world) finishCall(m move, c *gateCall, result string) {
	w.send(m, request{text: "the gate finishes " + c.id + " as " + result, run: func(s *server) (func(), error) {
		p, err := s.a.FinishPermit(gateID, c.id, wire.PermitFinish{Outcome: result}, nil)
		return ifDone(err, func() {
			if s.history.finished = with(s.history.finished, c.id, true); p.BeganAt.IsZero() {
				w.count("finish without a begin")
			}
		})
	}})
}

// drain takes a server's word that no call is under way under some grants, or will be.
func (w *world) drain(grants grantSet, rule, since string) {
	w.gate.drained |= grants
	for _, c := range w.gate.calls {
		if c.state == underWay && c.grant.bit&w.gate.drained != 0 {
			w.broken(rule, "the call %s under grant %d is under way after %s", c.id, c.grant.Epoch, since)
		}
	}
}

// beyondGate reports whether a server need not know of the calls of grants that overlap some scopes. After an
// admit it may have lost those grants, and the sealed gate closes only the scopes that it protects.
func beyondGate(s *server, overlaps func(fence.Scope) bool) bool {
	view, _ := s.a.Target(gateName, 0)
	return view.NeedsAdmission && !overlaps("a")
}

// checkDrained judges what a hold says of the gate.
func (w *world) checkDrained(s *server, h *hold, v wire.Hold) {
	if slices.ContainsFunc(v.Targets, func(r wire.Receiver) bool { return r.State == wire.Draining }) {
		w.count("hold seen draining")
	}
	if !w.gate.present || v.Containment != wire.Full || h.scope != "" && beyondGate(s, h.scope.Overlaps) {
		return
	}
	// The hold need not wait for a family that had ended before it, apart from the members that it overlaps.
	answersFor := h.whole
	for _, g := range w.grants {
		if g.bit&h.ends != 0 && (h.stops(g) || h.executor != "") {
			answersFor |= g.bit
		}
	}
	w.drain(answersFor, noOverstatement, fmt.Sprintf("the hold %d was full", h.epoch))
}

// endCalls is an operator making sure that calls are over, as the manual says to before giving one's word.
func (w *world) endCalls(match func(*gateCall) bool) {
	for _, c := range w.gate.calls {
		if match(c) {
			c.state = over
		}
	}
}

// repairGate admits the gate or resolves a permit, and reports whether there was any such thing to do.
func (w *world) repairGate(m move) bool {
	if !w.gate.present {
		return false
	}
	a := w.serverFor(m).a
	if view, _ := a.Target(gateName, 0); view.NeedsAdmission {
		w.send(m, request{text: "op admits the gate", run: func(s *server) (func(), error) {
			_, _, err := s.a.Admit(op, wire.AdmitRequest{Target: gateName, Reason: why})
			return ifDone(err, func() {
				w.count("gate admitted")
				w.endCalls(func(*gateCall) bool { return true })
			})
		}})
		return true
	}
	for _, o := range a.ScopeView(op, fence.Root).Outstanding {
		is := func(c *gateCall) bool { return c.id == o.ID }
		if i := slices.IndexFunc(w.gate.calls, is); o.Kind != "permit" || o.State == wire.Open && w.gate.calls[i].state != over {
			continue
		}
		w.endCalls(is)
		w.send(m, request{text: "op resolves " + o.ID, run: func(s *server) (func(), error) {
			_, err := s.a.ResolvePermit(op, o.ID, wire.PermitResolution{Outcome: wire.Done, Reason: why})
			return ifDone(err, func() { w.count("permit resolved") })
		}})
		return true
	}
	return false
}

// rivalsOf returns the earlier grants that a new one overlaps. Their descendants elsewhere may still have calls under way.
func (w *world) rivalsOf(next *grant) (set grantSet) {
	for _, g := range w.grants {
		if next.rivals(g) {
			set |= g.bit
		}
	}
	return set
}
