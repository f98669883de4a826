package sim

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Target is a receiver that keeps the contract of [target.Target].
type Target struct {
	Owner     target.Owner
	Obstacles []target.Obstacle
	Upgrade   string
	state     TargetState
	seal      target.Seal
	boots     int
}

// TargetState is what a backup of a target holds.
type TargetState struct {
	position fence.Position
	open     map[fence.Epoch]fence.Entry
	holds    []fence.Scope
	receipts map[string]wire.Receipt
}

// NewTarget returns a target in which the fence was just installed.
func NewTarget(owner target.Owner) *Target {
	return &Target{Owner: owner, seal: target.Restarted, state: TargetState{open: map[fence.Epoch]fence.Entry{}, receipts: map[string]wire.Receipt{}}}
}

// Perform carries out a task.
func (t *Target) Perform(task authority.Task) (o authority.Outcome) {
	switch task.Kind {
	case authority.Install:
		o.Err = t.install(task.Batch)
	case authority.Seal:
		t.Close()
	case authority.FindReceipt:
		if receipt, ok := t.state.receipts[task.Key]; ok {
			o.Receipt = &receipt
		}
	case authority.Observe, authority.Idle:
	}
	o.Report = target.Report{Owner: t.Owner, Position: t.state.position, Boot: strconv.Itoa(t.boots), Seal: t.seal, Obstacles: t.Obstacles, Upgrade: t.Upgrade, Counts: true}
	return o
}

func (t *Target) install(b target.Batch) error {
	if b.From != t.state.position || b.Boot != strconv.Itoa(t.boots) || t.seal != target.Unsealed && !b.Unseal {
		return target.ErrConflict
	}
	if b.Reset {
		clear(t.state.open)
	}
	for _, e := range b.Open {
		t.state.open[e.Epoch] = e
	}
	for _, epoch := range b.Close {
		delete(t.state.open, epoch)
	}
	t.state.position, t.state.holds, t.seal = b.To, b.Holds, target.Unsealed
	return nil
}

// Write checks a write, and keeps the receipt of an approved one. It reports
// whether the write changed anything.
func (t *Target) Write(attempt fence.Attempt, now time.Time) (applied bool, _ error) {
	state := fence.State{
		Sealed: t.seal != target.Unsealed,
		Held:   slices.ContainsFunc(t.state.holds, func(h fence.Scope) bool { return h.Covers(attempt.Scope) }),
	}
	entry, ok := t.state.open[attempt.Grant.Epoch()]
	if ok { // at a target a hold only chooses the code, so the grant of an undo passes it
		state.Open, state.Held = &entry, false
	}
	if err := fence.Check(state, attempt, now); err != nil {
		return false, err
	}
	if _, repeated := t.state.receipts[entry.Action]; repeated {
		return false, nil
	}
	if entry.Action != "" {
		t.state.receipts[entry.Action] = wire.Receipt{Path: entry.Scope, Key: entry.Action, Epoch: entry.Epoch}
	}
	return true, nil
}

// Close seals the target as an operator does.
func (t *Target) Close() {
	clear(t.state.open)
	t.seal = target.Closed
	t.boots++
}

// Restart makes the target seal itself.
func (t *Target) Restart() {
	if t.boots++; t.seal == target.Unsealed {
		t.seal = target.Restarted
	}
}

// Backup copies the target's state.
func (t *Target) Backup() TargetState { return t.state.clone() }

// Restore puts a backup in place. A target that cannot tell does not seal itself.
func (t *Target) Restore(backup TargetState, canTell bool) {
	if t.state = backup.clone(); canTell {
		t.Restart()
	}
}

func (s TargetState) clone() TargetState {
	s.open, s.receipts = maps.Clone(s.open), maps.Clone(s.receipts)
	return s
}
