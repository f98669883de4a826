package authority

import (
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
)

// supersede orders the attempts of one job: a lower one is refused, and any
// other takes the place of those before it.
func (a *Authority) supersede(w *waiter) error {
	if w.req.Job == "" {
		return nil
	}
	executor, job, attempt := w.call.id.Name, w.req.Job, w.req.Attempt
	key := executor + "\n" + job + "\n" + string(w.scope)
	var highest int64
	a.lookup(kindAttempt, key, &highest)
	var holders []*grant
	for g := range a.grants.of(executor).overlapping(w.scope) {
		if g.Job == job {
			holders, highest = append(holders, g), max(highest, g.Attempt)
		}
	}
	lower := func(attempt, highest int64) error {
		return fence.Errorf(fence.StaleOrUnknownEpoch, "Attempt %d of job %q is superseded by attempt %d. Stop this work and do not retry.", attempt, job, highest)
	}
	if attempt < highest {
		return lower(attempt, highest)
	}
	// Without the witness nothing could open, and the holder would be ended for nothing.
	if err := a.Ready(); err != nil {
		return err
	}
	if a.needsActivation(w) {
		holders = nil
	}
	// It inherits the earlier attempt's turn only where that attempt had the scope already.
	if len(holders) == 1 && holders[0].Scope.Covers(w.scope) {
		w.place = 0
	}
	if len(holders) > 0 && w.req.WaitMs == 0 {
		if err := a.busyWithoutHolders(w); err != nil {
			return err
		}
	}
	a.archive(kindAttempt, key, attempt)
	for _, earlier := range slices.Clone(a.queue.byJob[w.job()]) {
		if earlier.req.Attempt < attempt && earlier.scope.Overlaps(w.scope) {
			a.sendAway(earlier, lower(earlier.req.Attempt, attempt))
		}
	}
	for _, g := range holders {
		a.end(g, causeSuperseded, executor, fmt.Sprintf("attempt %d of job %q", attempt, job))
	}
	return nil
}

// busyWithoutHolders returns the refusal that an attempt would get even if its job's grants were ended, or nil.
func (a *Authority) busyWithoutHolders(w *waiter) error {
	if a.holdAgainst(w) != nil {
		return a.blockError(w, blockedByHold)
	}
	for g := range a.grants.overlapping(w.scope) {
		if g.Executor != w.call.id.Name || g.Job != w.req.Job {
			return g.busy()
		}
	}
	if b, _ := a.targets.block(w.scope, 0); b == blockedByTarget {
		return a.blockError(w, b)
	}
	if a.behindAnother(w) {
		return a.blockError(w, blockedByQueue)
	}
	return nil
}
