// The ledger says what a target should have, and the target what it has. The authority
// keeps the two in step with one call at a time:
//
//   - While it does not know the target's position and boot id, it reads them (Observe).
//   - When the ledger is ahead, it sends the changes as a compare-and-swap on those two
//     (Install), so a late or repeated call does nothing. The reply is recorded as Acked
//     before anyone hears of it.
//   - After any error it forgets what it knew, reads again, and sends the whole state.
//     A target that can be read but not written, such as a locked file, stays unreachable
//     until a write succeeds.
//   - A target that is behind its own acknowledgement was restored. It is sealed, and waits
//     for an admit. One that is ahead of the ledger shows that the ledger was, which seals itself.
//   - A target that sealed itself at a restart is unsealed only after the witness has
//     confirmed this ledger anew, since an old copy of the ledger must not open it.

package authority

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// maxChanges bounds the changes kept for a slow target. Past it the next batch sends the whole state.
const maxChanges = 4096

// link is what this run of the server knows of a target, and has yet to send it.
type link struct {
	seen    *target.Report // its last report, or nil if it must be read again
	seenAt  time.Time
	trouble string // why its last call failed
	refused bool   // its last report was unusable, and asking again at once would get the same
	round   uint64 // the round with the witness that must end before it is unsealed
	upgrade string // see [target.Report.Upgrade]
	counts  bool   // see [target.Report.Counts]
	inForce string // see [target.Report.InForce]
	// upgradeOptional is as in its last report.
	upgradeOptional bool
	// overdue says that the call under way has taken unusually long. It may yet succeed.
	overdue bool
	// unwritten says that trouble is that of a write, so that a read does not end it.
	unwritten bool
	// noReceipt is why a receipt could not be read. That is shown, and keeps no grant from opening.
	noReceipt string

	admitted   fence.Epoch // the epoch of its last admit
	wanted     fence.Epoch // the last change that concerns it
	installing bool
	// The next install carries open and close, or with reset every open grant.
	reset bool
	open  []fence.Entry
	close []fence.Epoch
}

func (l *link) openGrant(e fence.Entry) {
	if l.keepsChanges() {
		l.open = append(l.open, e)
	}
}

func (l *link) closeGrant(epoch fence.Epoch) {
	if !l.keepsChanges() {
		return
	}
	if i := slices.IndexFunc(l.open, func(e fence.Entry) bool { return e.Epoch == epoch }); i >= 0 {
		l.open = slices.Delete(l.open, i, i+1)
		return
	}
	l.close = append(l.close, epoch)
}

func (l *link) keepsChanges() bool {
	if len(l.open)+len(l.close) >= maxChanges {
		l.reset, l.open, l.close = true, nil, nil
	}
	return !l.reset
}

// TaskKind is a call to a target.
type TaskKind int

// The calls. With Idle there is nothing to do until the next wake or poll.
const (
	Idle TaskKind = iota
	Observe
	Install
	Seal
	FindReceipt
)

// Task is one call to make. A target has one task under way at a time.
type Task struct {
	Kind   TaskKind
	Target string
	// Batch is whole for Install; Observe uses its Watch.
	Batch  target.Batch
	Reason string
	Scope  fence.Scope
	Key    string

	added, changed fence.Epoch
}

// Outcome is what a [Task] returned.
type Outcome struct {
	Report  target.Report
	Receipt *wire.Receipt
	Err     error
}

// NextTask returns what to do with a target. With poll it is read even if nothing is pending.
func (a *Authority) NextTask(name string, poll bool) Task {
	t, err := a.targets.get(name)
	if err != nil || t.Retired || t.Missing || t.isGate() {
		return Task{}
	}
	task := Task{Target: name, Batch: target.Batch{Watch: t.watch()}, added: t.Added, changed: t.Changed}
	l := &t.link
	task.Batch.Holding = a.HoldWaitsFor(name)
	if l.installing { // its outcome was lost, and with it the changes that it carried
		l.installing, l.seen, l.reset = false, nil, true
	}
	switch {
	case l.seen == nil:
		poll = poll || !l.refused
	case !a.trusted():
		// A ledger that may be old only looks.
	case t.Restored != nil:
		if l.seen.Seal != target.Closed {
			task.Kind, task.Reason = Seal, t.Restored.Detail
		}
	case l.seen.Seal != target.Unsealed || t.Readmit:
		if a.Ready() == nil && a.witness.answered >= l.round {
			l.reset, task.Batch.Unseal = true, true
			a.fillBatch(t, &task)
		}
	case l.reset || l.wanted > t.Acked.Epoch:
		a.fillBatch(t, &task)
	default:
		if x := a.receiptDue(t); x != nil {
			task.Kind, task.Scope, task.Key = FindReceipt, x.Scope, x.Action
		}
	}
	if task.Kind == Idle && poll {
		task.Kind = Observe
	}
	return task
}

// HoldWaitsFor reports whether a target may have yet to acknowledge a hold.
func (a *Authority) HoldWaitsFor(name string) bool {
	t, err := a.targets.get(name)
	return err == nil && !t.acknowledged(min(a.holds.newest, t.link.wanted))
}

func (t *targetState) watch() target.Watch {
	w := target.Watch{Cursor: t.Cursor}
	for _, p := range t.Protections {
		if !t.isChanging(p.Resource) {
			w.Protections = append(w.Protections, p)
		}
	}
	return w
}

func (a *Authority) fillBatch(t *targetState, task *Task) {
	l, b := &t.link, &task.Batch
	task.Kind = Install
	b.From, b.Boot, b.To = l.seen.Position, l.seen.Boot, a.position()
	b.Routine = t.acknowledged(max(a.holds.newest, t.Changed))
	if b.Reset = l.reset; b.Reset {
		for _, g := range a.grants.byEpoch {
			if t.opens(g) {
				b.Open = append(b.Open, t.entry(g))
			}
		}
		slices.SortFunc(b.Open, func(a, b fence.Entry) int { return cmp.Compare(a.Epoch, b.Epoch) })
	} else {
		b.Open, b.Close = l.open, l.close
	}
	for h := range a.holds.onScopes.overlapping(fence.Root) {
		if t.covers(h.Scope) {
			b.Holds = append(b.Holds, h.Scope)
		}
	}
	l.installing, l.reset, l.open, l.close = true, false, nil, nil
}

// TaskOverdue takes note that a task is still under way, long after it should have ended.
func (a *Authority) TaskOverdue(task Task) {
	if t, err := a.targets.get(task.Target); err == nil && t.Added == task.added {
		t.link.overdue = true
		a.recheckTarget(t)
	}
}

// TaskDone takes the outcome of a task.
func (a *Authority) TaskDone(task Task, o Outcome) {
	t, err := a.targets.get(task.Target)
	if err != nil || t.Added != task.added || t.Retired {
		return
	}
	t.link.installing, t.link.overdue = false, false
	stateBefore, _ := t.state(fence.Root)
	ackedBefore, obstaclesBefore, answered := t.Acked, t.Obstacles, o.Err == nil
	connectionBefore, _ := t.connection()
	shownBefore, _ := t.shownState(fence.Root)
	hadEveryHold := t.acknowledged(max(a.holds.newest, t.Changed))
	if o.Err == nil && (task.Kind == Observe || task.Kind == Install) && o.Report.Owner != (target.Owner{Ledger: a.head.Ledger, Name: t.Name}) {
		o.Err = fmt.Errorf("%w: it is bound to the installation %.64q as %.128q", target.ErrNotInstalled, o.Report.Owner.Ledger, o.Report.Owner.Name)
	}
	if o.Err == nil {
		t.link.succeeded(task.Kind)
	}
	switch {
	case o.Err != nil && task.Kind == FindReceipt: // the read that follows shows whether the target answers at all
		t.link.seen, t.link.reset, t.link.noReceipt = nil, true, clip(o.Err.Error(), maxReason)
	case o.Err != nil:
		a.targetFailed(t, task.Kind, o.Err)
	case task.Kind == Seal:
		t.link.seen = nil
	case task.Kind == FindReceipt:
		a.settleAction(task.Key, o.Receipt)
	default:
		a.takeReport(t, task, o.Report)
	}
	if t.link.noReceipt != "" && a.receiptDue(t) == nil {
		t.link.noReceipt = ""
	}
	t.link.refused = answered && t.link.trouble != ""
	// An obstacle anywhere hides this from the state of the whole target, but not from waiters in other scopes.
	if connection, _ := t.connection(); connection != connectionBefore {
		a.recheckTarget(t)
	}
	if shown, detail := t.shownState(fence.Root); shown != shownBefore && shown != wire.Pending && (shown != wire.Ready || shownBefore != wire.Pending) {
		a.emit(wire.Event{Kind: wire.EventTargetChanged, Target: t.Name, State: shown, Detail: detail, Epoch: t.Acked.Epoch})
	}
	state, _ := t.state(fence.Root)
	if state == stateBefore && t.Acked == ackedBefore && slices.Equal(t.Obstacles, obstaclesBefore) {
		return
	}
	a.storeTarget(t)
	unchanged := state == stateBefore && slices.Equal(t.Obstacles, obstaclesBefore)
	if !unchanged || !hadEveryHold {
		a.noteAcks(t)
	}
	if unchanged {
		a.queue.recheckSettling()
	} else {
		a.recheckTarget(t)
	}
}

func (a *Authority) recheckTarget(t *targetState) {
	for _, prefix := range t.prefixes {
		a.queue.recheck(prefix)
	}
}

// succeeded ends the trouble that a call of this kind disproves.
func (l *link) succeeded(kind TaskKind) {
	if kind == Install || kind == Seal || !l.unwritten {
		l.trouble, l.unwritten = "", false
	}
	if kind == FindReceipt {
		l.noReceipt = ""
	}
}

func (a *Authority) targetFailed(t *targetState, kind TaskKind, err error) {
	t.link.seen, t.link.reset = nil, true
	if errors.Is(err, target.ErrConflict) {
		return
	}
	t.link.trouble = clip(err.Error(), maxReason)
	t.link.unwritten = t.link.unwritten || kind != Observe
	if errors.Is(err, target.ErrNotInstalled) {
		t.Obstacles = []target.Obstacle{{Scope: fence.Root, Detail: t.link.trouble + "; install it again with picket target add"}}
	}
}

func (a *Authority) takeReport(t *targetState, task Task, r target.Report) {
	l := &t.link
	if l.seen == nil || l.seen.Boot != r.Boot || l.seen.Seal != r.Seal {
		if r.Seal != target.Unsealed || t.Readmit {
			l.round = a.witness.askForRound()
		}
	}
	switch {
	case task.Kind == Install && r.Position == task.Batch.To && r.Seal == target.Unsealed:
		// An install that began before an admit does not answer it.
		if t.Restored == nil && (!t.Readmit || task.Batch.Unseal && r.Position.Epoch >= l.admitted) {
			t.Acked, t.Readmit = r.Position, false
		}
		if task.Batch.Unseal {
			a.emit(wire.Event{Kind: wire.EventTargetChanged, Target: t.Name, State: wire.Ready, Epoch: r.Position.Epoch, Detail: "caught up and unsealed"})
		}
	case l.seen == nil || l.seen.Position != r.Position || task.Kind == Install:
		l.reset = true
	}
	l.seen, l.seenAt, l.upgrade = &r, a.now.Wall, clip(r.Upgrade, maxReason)
	l.counts, l.upgradeOptional, l.inForce = r.Counts, r.UpgradeOptional, clip(r.InForce, maxReason)
	a.judgeTarget(t, r)
	if task.changed == t.Changed {
		t.Obstacles = cleanObstacles(r.Obstacles)
	}
	if r.Cursor != t.Cursor {
		t.Cursor = r.Cursor
		a.storeTarget(t)
	}
	for _, rejection := range r.Rejections[:min(len(r.Rejections), target.MaxRejections)] {
		a.targetRejected(t, rejection)
	}
	r.Rejections = nil
}

// judgeTarget decides which of the two was restored, if the ledger and a target disagree.
func (a *Authority) judgeTarget(t *targetState, r target.Report) {
	at := r.Position
	known := at == t.Acked || a.inHistory(at)
	switch {
	case at.Epoch > max(plausibleEpoch, a.Epoch()):
		a.targetFailed(t, Observe, fmt.Errorf("it claims the epoch %d, which no ledger has issued; uninstall the fence and add the target again", at.Epoch))
	case t.Readmit && a.head.Seal == nil:
		if !known && at.Epoch >= a.Epoch() { // it was out of reach during the admit
			a.head.Position.Epoch = at.Epoch
			a.head.Forgotten = a.change(wire.Event{Kind: wire.EventTargetChanged, Target: t.Name, State: wire.Pending, Detail: "the epoch moved past the target's"})
		}
	case !known && at.Epoch >= t.Acked.Epoch && at.Epoch > a.head.Forgotten:
		a.seal(wire.SealTargetAhead, at.Epoch, "the target %s is at epoch %d of a history that this ledger does not have", t.Name, at.Epoch)
	case t.Restored != nil:
	case !known && at.Epoch > t.Acked.Epoch:
		a.sealTarget(t, at, wire.SealTargetBehind, fmt.Sprintf("it is at epoch %d, which it never acknowledged and the ledger has since forgotten, so a restore cannot be ruled out", at.Epoch))
	case !known || at.Epoch < t.Acked.Epoch:
		a.sealTarget(t, at, wire.SealTargetBehind, fmt.Sprintf("it was restored: it is at epoch %d after acknowledging %d", at.Epoch, t.Acked.Epoch))
	case r.Restored:
		a.sealTarget(t, at, wire.SealTargetBehind, "it was restored: "+clip(r.SealReason, maxReason))
	case r.Seal == target.Closed:
		a.sealTarget(t, at, wire.SealManual, "it was sealed by hand: "+clip(r.SealReason, maxReason))
	}
}

func (a *Authority) sealTarget(t *targetState, at fence.Position, cause, detail string) {
	t.Restored, t.FoundAt = &wire.Seal{Cause: cause, Detail: detail, At: a.now.Wall}, at.Epoch
	a.storeTarget(t)
	a.change(wire.Event{Kind: wire.EventSealed, Target: t.Name, State: cause, Detail: detail, SubmittedEpoch: at.Epoch, PreviousEpoch: t.Acked.Epoch})
}

// cleanObstacles bounds what a target reports, and widens what it cannot read.
func cleanObstacles(reported []target.Obstacle) (obstacles []target.Obstacle) {
	for i, o := range reported {
		if i == maxProtections {
			return append(obstacles, target.Obstacle{Scope: fence.Root, Detail: fmt.Sprintf("%d more obstacles", len(reported)-i)})
		}
		scope, _ := fence.ParseScope(string(o.Scope))
		obstacles = append(obstacles, target.Obstacle{Scope: cmp.Or(scope, fence.Root), Resource: o.Resource, Detail: clip(o.Detail, maxReason), Restored: o.Restored})
	}
	return obstacles
}

// clip bounds text that comes from outside.
func clip(text string, limit int) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit)], "\x00", ""), "")
}
