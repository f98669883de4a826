package authority

import (
	"cmp"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// settleGrace lets a request outlast its wait while only a target's
// acknowledgement is missing, so that an acquire right after a release succeeds.
const settleGrace = 3 * time.Second

// waiter is an acquire that has no grant yet.
type waiter struct {
	call   *call
	req    wire.AcquireRequest
	name   string
	scope  fence.Scope
	since  time.Time
	action *action
	// order is its place in line; 0 for one that took over from the holder.
	order     uint64
	activated bool

	ticket   Ticket
	deadline time.Duration
	timer    timer
	block    block
}

// block is what stands between a request and its grant.
type block int

const (
	free block = iota
	blockedByHold
	blockedByReview
	blockedByOwner
	blockedByEffect
	blockedByAction
	blockedByWitness
	blockedByTarget
	blockedByQueue
	settling // a healthy target has yet to acknowledge
)

// keepsPlace says whether later requests must stay behind. One that waits for a
// person or a broken target lets others pass, or it would widen their outage.
func (b block) keepsPlace() bool {
	return b == free || b == blockedByOwner || b == blockedByQueue || b == settling
}

func (a *Authority) enqueue(w *waiter) {
	a.waiting[w.name] = w
	a.queue.set(w.scope, w.name, w)
}

func (a *Authority) attach(w *waiter, ticket Ticket, waitMs int64) {
	w.ticket, w.deadline = ticket, a.now.Mono+millis(waitMs)
	a.tickets[ticket] = w
	a.timers.set(&w.timer, w.deadline, func() { a.waitEnded(w) })
	a.stir(w.scope)
}

// rejoin lets a repeated request keep its place.
func (a *Authority) rejoin(w *waiter, scope fence.Scope, waitMs int64, ticket Ticket) error {
	if w.scope != scope {
		return errRequestReused(w.scope)
	}
	a.reply(w.ticket, wire.Lease{}, errRepeated)
	delete(a.tickets, w.ticket)
	a.attach(w, ticket, waitMs)
	return nil
}

func (a *Authority) dequeue(w *waiter) {
	delete(a.waiting, w.name)
	delete(a.tickets, w.ticket)
	a.queue.delete(w.scope, w.name)
	a.timers.stop(&w.timer)
	a.stir(w.scope)
}

func (a *Authority) sendAway(w *waiter, err error) {
	a.dequeue(w)
	w.call.done(&err)
	a.reply(w.ticket, wire.Lease{}, err)
}

func (a *Authority) sendAllAway(err error, match func(*waiter) bool) {
	for _, w := range slices.Collect(a.queue.overlapping(fence.Root)) {
		if match == nil || match(w) {
			a.sendAway(w, err)
		}
	}
}

// Cancel takes a request whose caller has gone out of the queue. A grant that
// it already has stays, for a repeat of the request or until its lease ends.
func (a *Authority) Cancel(ticket Ticket) {
	if w := a.tickets[ticket]; w != nil {
		a.dequeue(w)
	}
}

// Drain sends every waiter away, to try another server.
func (a *Authority) Drain(err error) { a.sendAllAway(err, nil) }

func (a *Authority) waitEnded(w *waiter) {
	if last := w.deadline + settleGrace; w.block == settling && a.now.Mono < last {
		a.timers.set(&w.timer, last, func() { a.waitEnded(w) })
		return
	}
	a.sendAway(w, a.blockError(w, w.block))
}

// stir says that waiters which overlap a scope need another look.
func (a *Authority) stir(scope fence.Scope) {
	if len(a.waiting) > 0 {
		a.stirred = append(a.stirred, scope)
	}
}

// dispatch looks at the stirred waiters in order of arrival.
func (a *Authority) dispatch() {
	for len(a.stirred) > 0 {
		scopes := a.stirred
		a.stirred = nil
		slices.Sort(scopes)
		seen := map[*waiter]bool{}
		var waiters []*waiter
		for _, scope := range slices.Compact(scopes) {
			for w := range a.queue.overlapping(scope) {
				if !seen[w] {
					seen[w], waiters = true, append(waiters, w)
				}
			}
		}
		slices.SortFunc(waiters, byOrder)
		for _, w := range waiters {
			a.consider(w)
		}
	}
}

func byOrder(a, b *waiter) int {
	return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.name, b.name))
}

func (a *Authority) consider(w *waiter) {
	if err := a.refusal(w); err != nil {
		a.sendAway(w, err)
		return
	}
	before := w.block
	w.block = a.blockOf(w)
	switch {
	case w.block == free:
		a.open(w, nil)
	case a.now.Mono >= w.deadline:
		a.waitEnded(w)
	case before.keepsPlace() != w.block.keepsPlace():
		a.stir(w.scope)
	}
}

func (a *Authority) needsActivation(w *waiter) bool {
	return !w.activated && (w.action != nil || a.strictest(w.scope).Takeover == wire.TakeoverReview)
}

func (a *Authority) blockOf(w *waiter) block {
	if a.holdOn(w.call.id.Name, first(a.holds.overlapping(w.scope))) != nil {
		return blockedByHold
	}
	if a.needsActivation(w) {
		return blockedByReview
	}
	if first(a.grants.overlapping(w.scope)) != nil {
		return blockedByOwner
	}
	b := a.handoverBlock(w)
	if b == free || b == settling {
		for other := range a.queue.overlapping(w.scope) {
			if byOrder(other, w) < 0 && other.block.keepsPlace() {
				return blockedByQueue
			}
		}
	}
	return b
}

// handoverBlock checks what must be true between closing one grant and opening the next.
func (a *Authority) handoverBlock(w *waiter) block {
	if a.blockingEffect(w.scope) != nil {
		return blockedByEffect
	}
	if w.action != nil && a.unknownAction(w.scope) != nil {
		return blockedByAction
	}
	if a.Ready() != nil {
		return blockedByWitness
	}
	b, _ := a.targetBlock(w.scope, a.epochOf(w.scope))
	return b
}

func (a *Authority) blockError(w *waiter, b block) error {
	switch b {
	case blockedByHold:
		if h := a.holdOn(w.call.id.Name, first(a.holds.overlapping(w.scope))); h != nil {
			return fence.Errorf(fence.ScopeBusy, "%s. Nothing is granted until an operator resumes it or activates a waiting request.", h)
		}
	case blockedByReview:
		return fence.Errorf(fence.ScopeBusy, "An operator must activate this request for %s while it waits. Ask again with a longer wait.", w.scope)
	case blockedByOwner:
		if g := first(a.grants.overlapping(w.scope)); g != nil {
			return fence.Errorf(fence.ScopeBusy, "%s owns %s (epoch %d). Try again later, or ask with a wait to join the queue.", g.Executor, g.Scope, g.Epoch)
		}
	case blockedByEffect:
		if e := a.blockingEffect(w.scope); e != nil {
			return e.unreconciled()
		}
	case blockedByAction:
		if x := a.unknownAction(w.scope); x != nil {
			return x.unreconciled()
		}
	case blockedByWitness:
		if err := a.Ready(); err != nil {
			return err
		}
	case blockedByTarget, settling:
		if _, t := a.targetBlock(w.scope, a.epochOf(w.scope)); t != nil {
			return t.unavailable(w.scope)
		}
	case free, blockedByQueue:
	}
	return fence.Errorf(fence.ScopeBusy, "Other requests for %s came first. Try again later, or ask with a longer wait.", w.scope)
}
