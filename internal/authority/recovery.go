package authority

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// plausibleEpoch bounds what a target may claim. Whoever can write its tables
// must not be able to use up the epochs.
const plausibleEpoch = fence.MaxEpoch / 2

// seal closes the ledger until it is admitted. The seal is recorded, so a restart does not lift it.
func (a *Authority) seal(cause string, known fence.Epoch, format string, args ...any) {
	a.head.Known, a.moved = max(a.head.Known, known), true
	if a.head.Seal != nil {
		return
	}
	a.head.Seal = &wire.Seal{Cause: cause, Detail: fmt.Sprintf(format, args...), At: a.now.Wall}
	a.head.SealedAt = a.Epoch()
	a.emit(wire.Event{Kind: wire.EventSealed, State: cause, Detail: a.head.Seal.Detail, Epoch: a.Epoch(), SubmittedEpoch: known})
	a.Drain(a.sealedError())
}

func (a *Authority) sealedError() error {
	return fence.Errorf(fence.ReceiverSealed, "The ledger is sealed: %s. It may be a restored copy, so it grants and accepts nothing. "+
		"After checking, someone with the role recovery runs: picket admit --reason TEXT", a.head.Seal.Detail)
}

// Started records that a server has started, and with manual seals the ledger.
func (a *Authority) Started(version string, manual bool) {
	a.emit(wire.Event{Kind: wire.EventStarted, Epoch: a.Epoch(), Detail: version})
	if manual {
		a.seal(wire.SealManual, 0, "the server admits no start by itself (--admit manual)")
	}
}

// KeepSeal seals a ledger that was loaded again because the seal's own commit failed.
func (a *Authority) KeepSeal(s wire.Seal) { a.seal(s.Cause, 0, "%s", s.Detail) }

// Admit lets a sealed ledger, or one sealed target, serve again. For a ledger
// the returned hold is the one placed on the root.
func (a *Authority) Admit(id auth.Identity, req wire.AdmitRequest) (_ wire.Admission, _ *HoldRef, err error) {
	c := a.call(id, "admit")
	defer c.done(&err)
	if err := cmp.Or(c.installation(wire.Recovery), validReason(req.Reason)); err != nil {
		return wire.Admission{}, nil, err
	}
	report := wire.Admission{
		Target: req.Target, Lost: []string{}, UnknownActions: []string{}, UnknownEffects: []string{},
		MissingTargets: []string{}, ReviewTokens: []string{},
	}
	if req.Target != "" {
		err := a.admitTarget(id.Name, req, &report)
		return report, nil, err
	}
	if a.head.Seal == nil {
		return report, nil, fence.Errorf(fence.Invalid, "The ledger is not sealed, so there is nothing to admit. For a target, name it with --target.")
	}
	if a.witness.found == nil {
		return report, nil, fence.Errorf(fence.Unavailable, "The witness is out of reach (%s), and it may know epochs that this ledger lacks. "+
			"Bring it back; if it is lost for good, start the server with a new, empty one.", a.witness.trouble)
	}
	root := a.admitLedger(id.Name, req.Reason, &report)
	return report, root, nil
}

func (a *Authority) admitLedger(by, reason string, report *wire.Admission) *HoldRef {
	seen := a.witness.found
	report.Seal, report.PreviousEpoch = *a.head.Seal, a.head.SealedAt
	a.passKnownEpochs(seen, report)
	a.head.Seal, a.head.SealedAt, a.head.Known = nil, 0, 0
	a.witness.admit()
	report.Epoch = a.draw(wire.EventAdmitted, by)
	a.head.Forgotten, a.head.Floor = report.Epoch, report.Epoch
	a.readmitTargets(seen, report)
	a.emit(wire.Event{
		Kind: wire.EventAdmitted, Actor: by, Reason: reason, State: report.Seal.Cause, Detail: report.Seal.Detail,
		Epoch: report.Epoch, PreviousEpoch: report.PreviousEpoch, Outstanding: report.Lost,
	})
	a.sealGates(report)
	// The lost history may have used any of these, so none is ever good again.
	for _, x := range slices.Collect(a.actions.overlapping(fence.Root)) {
		if x.State != wire.Unknown {
			a.moveAction(x, wire.Unknown, by, reason, "a restore put it in doubt")
		}
		report.UnknownActions = append(report.UnknownActions, x.Action)
	}
	a.doubtProposals(by, reason, report)
	h := &hold{Scope: fence.Root, By: by, Reason: reason}
	a.placeHold(h, causeAdmitted)
	report.EndedGrants = h.Ended
	for e := range a.effects.overlapping(fence.Root) {
		report.UnknownEffects = append(report.UnknownEffects, e.ID)
	}
	report.ReviewTokens = slices.AppendSeq(report.ReviewTokens, maps.Keys(a.tokens))
	slices.Sort(report.ReviewTokens)
	return &HoldRef{h}
}

// passKnownEpochs moves the counter beyond every epoch that may have been issued.
func (a *Authority) passKnownEpochs(seen *WitnessReading, report *wire.Admission) {
	known, cause := a.head.Known, a.head.Seal.Cause
	if seen.Record != nil {
		known = max(known, seen.Record.Position.Epoch)
	}
	report.KnownEpoch = known
	if known > report.PreviousEpoch {
		report.Lost = append(report.Lost, fmt.Sprintf("epochs %d to %d: their grants, holds, approvals, claims, effects and changes to tokens, policies and targets", report.PreviousEpoch+1, known))
	} else if cause == wire.SealWitnessForked {
		report.Lost = append(report.Lost, fmt.Sprintf("another history, which reached epoch %d", known))
	}
	if seen.Record != nil && !seen.LogIntact {
		report.Lost = append(report.Lost, fmt.Sprintf("the end of an evidence log of %d events, with the documents and receipts written in it", seen.Events))
	}
	// Only a witness that exposed the restore can be believed on how far the
	// history went. Otherwise the clock bounds it: no ledger draws an epoch a microsecond.
	if seen.Record == nil || cause != wire.SealWitnessAhead && cause != wire.SealWitnessForked {
		known = max(known, fence.Epoch(a.now.Wall.UnixMicro()))
		report.Lost = append(report.Lost, "possibly more: the witness cannot vouch for how far the history went")
	}
	a.head.Position.Epoch = max(a.Epoch(), known)
}

// readmitTargets empties every target, and keeps outstanding those that only the witness remembers.
func (a *Authority) readmitTargets(seen *WitnessReading, report *wire.Admission) {
	if seen.Record != nil {
		for _, listed := range seen.Record.Targets {
			t, err := a.targets.get(listed.Name)
			if err != nil {
				t = &targetState{Name: listed.Name, Kind: listed.Kind, Missing: true}
			}
			for _, prefix := range listed.Prefixes {
				if !slices.Contains(t.prefixes, prefix) {
					t.Unlisted = append(t.Unlisted, prefix)
					report.Lost = append(report.Lost, fmt.Sprintf("the protection of %s at the target %s", prefix, t.Name))
				}
			}
			if t.Retired { // the lost history brought it back
				t.Retired, t.Missing = false, true
			}
			a.targets.put(t, a.Epoch())
		}
	}
	for _, t := range a.targets.all {
		if t.Missing {
			report.MissingTargets = append(report.MissingTargets, t.Name)
		}
		if !t.isGate() {
			a.readmit(t)
		}
	}
}

// readmit lets the next install overwrite whatever a target has.
func (a *Authority) readmit(t *targetState) {
	t.Readmit, t.Restored, t.link.seen = true, nil, nil
	t.link.admitted = a.Epoch()
	a.storeTarget(t)
	a.targets.resend(t, a.Epoch())
}

// restoredResource returns a resource that waits for admission although its target does not, or nil.
func (t *targetState) restoredResource() *target.Obstacle {
	if i := slices.IndexFunc(t.Obstacles, func(o target.Obstacle) bool { return o.Restored }); i >= 0 && !t.Retired {
		return &t.Obstacles[i]
	}
	return nil
}

func (a *Authority) admitTarget(by string, req wire.AdmitRequest, report *wire.Admission) error {
	t, err := a.targets.get(req.Target)
	if err = cmp.Or(err, a.Ready()); err != nil {
		return err
	}
	if o := t.restoredResource(); t.Restored == nil && o != nil {
		t.Restored, t.FoundAt = &wire.Seal{Cause: wire.SealTargetBehind, Detail: o.Resource + " was restored", At: a.now.Wall}, t.Acked.Epoch
	}
	if t.Restored == nil {
		return fence.Errorf(fence.Invalid, "The target %s does not wait for admission. See its state: picket target list", t.Name)
	}
	if t.isGate() {
		a.admitGate(t, by, req.Reason, report)
		return nil
	}
	report.Seal, report.PreviousEpoch, report.KnownEpoch = *t.Restored, t.FoundAt, t.Acked.Epoch
	if t.FoundAt < t.Acked.Epoch {
		report.Lost = append(report.Lost, fmt.Sprintf("what the target committed between epochs %d and %d or later, receipts included", t.FoundAt, t.Acked.Epoch))
	}
	report.Epoch = a.change(wire.Event{
		Kind: wire.EventAdmitted, Actor: by, Target: t.Name, Reason: req.Reason, State: t.Restored.Cause,
		Detail: t.Restored.Detail, PreviousEpoch: t.FoundAt, Outstanding: report.Lost,
	})
	// With its receipt lost, an approved request could be applied a second time. An approved proposal
	// could run with nobody looking, on other data than its approver was shown.
	for _, x := range slices.Collect(a.actions.overlapping(fence.Root)) {
		approvedProposal := x.ProposedBy != "" && x.unused()
		if x.Request.Target != t.Name || x.State != wire.Active && !approvedProposal {
			continue
		}
		a.moveAction(x, wire.Unknown, by, req.Reason, "a restore of its target put it in doubt")
		report.UnknownActions = append(report.UnknownActions, x.Action)
		if g := a.grants.byEpoch[x.Epoch]; g != nil {
			a.end(g, causeAdmitted, by, req.Reason)
			report.EndedGrants++
		}
	}
	a.dropRows(t, by, req.Reason, report)
	a.readmit(t)
	return nil
}
