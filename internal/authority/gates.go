// A gate is a target that keeps no state: the authority makes its check, at each call. So
// there is nothing to install there, and it has every change as soon as the ledger does.
// What a hold waits for instead is that the calls under way end (permits.go).

package authority

import (
	"fmt"
	"iter"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

func (t *targetState) isGate() bool { return t.Kind == wire.Gate }

func (s *targetSet) gate(name string) (*targetState, error) {
	t, err := s.get(name)
	if err == nil && !t.isGate() {
		err = fence.Errorf(fence.Invalid, "The target %s is a %s one, and only a gate has permits. Add one: picket target add NAME gate://", name, t.Kind)
	}
	return t, err
}

// usesGates keeps older servers from opening the ledger. They would ignore its permits.
func (a *Authority) usesGates() {
	if a.head.Version < proposalsFormat {
		a.head.Version, a.moved = proposalsFormat, true
	}
}

// checkPermits refuses a loaded ledger in which a permit belongs to no grant, and so would block nothing.
func (a *Authority) checkPermits() error {
	for epoch, c := range a.permits.byGrant {
		if c.EndedAt == 0 && a.grants.byEpoch[epoch] == nil {
			return fmt.Errorf("the permit %s has lost its grant, so the ledger is damaged; restore a backup", c.permits[0].ID)
		}
	}
	return nil
}

// draining reports whether a hold waits for a call through a gate.
func (a *Authority) draining(t *targetState, h *hold) bool {
	return t.isGate() && anyPermit(a.permits.under(h), func(p *permit) bool { return p.Target == t.Name })
}

// noteIdleGates records that the gates with no call under way have acknowledged a new hold.
func (a *Authority) noteIdleGates(h *hold) {
	calls := countByGate(a.permits.under(h))
	for _, t := range a.targets.all {
		if t.isGate() {
			a.noteAck(t, h, calls[t.Name] != callCount{})
		}
	}
}

// noteDrainedGates records the acknowledgements that this step's finished permits have brought about.
func (a *Authority) noteDrainedGates() {
	for _, name := range a.permits.takeRelieved() {
		if t, err := a.targets.get(name); err == nil {
			a.noteAcks(t)
		}
	}
}

// callCount is how many permits a hold waits for at one gate.
type callCount struct{ open, unknown int }

func countByGate(permits iter.Seq[*permit]) map[string]callCount {
	counts := map[string]callCount{}
	for p := range permits {
		n := counts[p.Target]
		if p.State == wire.Open {
			n.open++
		} else {
			n.unknown++
		}
		counts[p.Target] = n
	}
	return counts
}

// asGate restates a gate's part in a hold, given the calls that the hold waits for there.
func asGate(r wire.Receiver, n callCount) wire.Receiver {
	switch {
	case n != (callCount{}) && r.State != wire.Sealed && r.State != wire.Missing:
		r.State, r.Detail = wire.Draining, fmt.Sprintf("no new call begins, but earlier ones have not ended: %d open, %d unknown", n.open, n.unknown)
	case r.State == wire.Acknowledged:
		r.State = wire.Drained
	}
	for i := range r.Resources {
		r.Resources[i].State = r.State
	}
	return r
}

// outstandingPermits lists the first permits that an identity may see.
func outstandingPermits(permits iter.Seq[*permit], id auth.Identity) (list []wire.Outstanding) {
	for p := range permits {
		if len(list) == wire.MaxListed {
			break
		}
		if !id.Overlaps(p.Scope) {
			continue
		}
		o := wire.Outstanding{Kind: "permit", ID: p.ID, Key: p.Target, Scope: p.Scope, State: p.State}
		if id.Has(Staff...) || id.Name == p.Executor { // another worker has no business with what the call was
			o.Detail = p.Description
		}
		list = append(list, o)
	}
	return list
}

// sealGates is part of a ledger's admit. The lost history may have had permits, and their calls may still be under way.
func (a *Authority) sealGates(report *wire.Admission) {
	for _, t := range a.targets.all {
		if !t.isGate() || t.Retired {
			continue
		}
		a.usesGates()
		t.Restored = &wire.Seal{Cause: wire.SealLedgerAdmitted, At: a.now.Wall,
			Detail: "the ledger was admitted, and may have lost permits whose calls are still under way"}
		t.FoundAt = report.PreviousEpoch
		a.storeTarget(t)
		a.emit(wire.Event{Kind: wire.EventSealed, Target: t.Name, State: t.Restored.Cause, Detail: t.Restored.Detail, Epoch: report.Epoch})
		a.noteAcks(t)
		report.SealedGates = append(report.SealedGates, t.Name)
	}
	report.UnfinishedPermits = len(a.permits.byID)
}

// admitGate records someone's word that no call from before the ledger's admit is under way, apart from those with a permit.
func (a *Authority) admitGate(t *targetState, by, reason string, report *wire.Admission) {
	report.Seal, report.PreviousEpoch, report.KnownEpoch = *t.Restored, t.FoundAt, t.FoundAt
	report.Epoch = a.change(wire.Event{Kind: wire.EventAdmitted, Actor: by, Target: t.Name, Reason: reason, State: t.Restored.Cause, Detail: t.Restored.Detail})
	report.UnfinishedPermits = a.permitsAt(t)
	t.Restored = nil
	a.storeTarget(t)
	a.noteAcks(t)
	a.recheckTarget(t)
}

func (a *Authority) permitsAt(t *targetState) int {
	n := countByGate(a.permits.listed.overlapping(fence.Root))[t.Name]
	return n.open + n.unknown
}

// notAGate refuses a hold on a gate's identity, which owns nothing, so that the hold would be full and stop nobody.
func (a *Authority) notAGate(executor string) error {
	if t := a.tokens[executor]; t != nil && slices.Contains(t.Roles, wire.GateRole) {
		return fence.Errorf(fence.Invalid, "%s is a gate, not a worker, so nothing was held. To stop the calls through it, hold its scope: picket hold %s --reason TEXT", executor, t.Scopes[0])
	}
	return nil
}
