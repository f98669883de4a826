package authority

import (
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// supersede orders the attempts of one job: a lower one is refused, and any
// other takes the place of those before it.
func (a *Authority) supersede(w *waiter) error {
	if w.req.Job == "" {
		return nil
	}
	executor, job, attempt := w.call.id.Name, w.req.Job, w.req.Attempt
	key := func(scope fence.Scope) string { return executor + "\n" + job + "\n" + string(scope) }
	var highest int64
	for _, scope := range w.scopes {
		var earlier int64
		a.lookup(kindAttempt, key(scope), &earlier)
		highest = max(highest, earlier)
	}
	var holders []*grant
	for g := range distinct(a.grants.of(executor).overlapping(w.scopes...)) {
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
	// It inherits the earlier attempt's turn only where that attempt had the scopes already.
	if len(holders) == 1 && holders[0].outside(w.scopes) == "" {
		w.place = 0
	}
	if len(holders) > 0 && w.req.WaitMs == 0 {
		if err := a.busyWithoutHolders(w); err != nil {
			return err
		}
	}
	for _, scope := range w.scopes {
		a.archive(kindAttempt, key(scope), attempt)
	}
	var earlier []*waiter
	for other := range a.queue.byJob.of(w.job()).overlapping(w.scopes...) {
		if other.req.Attempt < attempt {
			earlier = append(earlier, other)
		}
	}
	for _, earlier := range earlier {
		if a.queue.has(earlier) { // it is listed once for each of its scopes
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
	for g := range a.rivals(w) {
		if eldest := g.eldest(); eldest.Executor != w.executor || eldest.Job != w.req.Job {
			return g.busy()
		}
	}
	for e := range a.effects.overlapping(w.scopes...) {
		if e.State == wire.Unknown && a.policies.inForce(e.Scope).Effects == wire.EffectsBlock {
			return e.unreconciled()
		}
	}
	if b, _ := a.targets.block(w.scopes, a.epochOf); b == blockedByTarget {
		return a.blockError(w, b)
	}
	if a.aheadOf(w) != nil {
		return a.blockError(w, blockedByQueue)
	}
	return nil
}

// epochMoved refuses a request with after_epoch if someone has owned or held one of its scopes since.
func (a *Authority) epochMoved(w *waiter) error {
	after := w.req.AfterEpoch
	if after == nil {
		return nil
	}
	// An earlier attempt passed this same check, so nobody else came between after_epoch and its grant.
	since := max(*after, a.retryOf(w))
	for _, scope := range w.scopes {
		if taken := a.marks.latest(scope, a.head.Floor).Taken; taken > since || *after > a.Epoch() {
			return fence.Errorf(fence.EpochMoved, "%s was last owned or held at epoch %d, not %d. What you concluded under your "+
				"earlier grant may no longer be true: stop, or start the work again from the beginning.", scope, taken, since)
		}
	}
	return nil
}

// lastAttempt is the latest grant that was handed out for one piece of work.
type lastAttempt struct {
	Attempt int64       `json:"attempt"`
	Epoch   fence.Epoch `json:"epoch"`
}

// workKey names what the attempts that retry one another have in common. It is empty for a request that cannot be retried.
func (a *Authority) workKey(w *waiter) string {
	if w.req.Job == "" || w.req.AfterEpoch == nil {
		return ""
	}
	parts := []string{"work", w.executor, w.req.Job, epochKey(*w.req.AfterEpoch)}
	for _, scope := range slices.Sorted(slices.Values(w.scopes)) {
		parts = append(parts, string(scope))
	}
	return a.mac(parts...)
}

// retryOf returns the epoch of the lower attempt that a request retries, or 0.
func (a *Authority) retryOf(w *waiter) fence.Epoch {
	if !w.req.Retry {
		return 0
	}
	var last lastAttempt
	key := a.workKey(w)
	if g, ok := a.grants.get(w.scopes[0]); ok && g.Work == key && g.handover == nil {
		last = lastAttempt{g.Attempt, g.Epoch}
	} else {
		a.lookup(kindLastAttempt, key, &last)
	}
	if last.Attempt < w.req.Attempt {
		return last.Epoch
	}
	return 0
}
