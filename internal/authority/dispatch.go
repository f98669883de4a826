package authority

import (
	"iter"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// settleGrace lets a request outlast its wait while only a target's
// acknowledgement is missing, so that an acquire right after a release succeeds.
const settleGrace = 3 * time.Second

// block is what stands between a request and its grant.
type block int

const (
	free block = iota
	blockedByHold
	blockedByReview
	blockedByOwner
	blockedByEffect
	blockedByPermit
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

// wait queues a request until its wait ends.
func (a *Authority) wait(w *waiter, ticket Ticket, waitMs int64) {
	w.ticket, w.deadline = ticket, a.now.Mono+millis(waitMs)
	a.queue.add(w)
	a.timers.set(&w.timer, w.deadline, func() { a.waitEnded(w) })
}

// rejoin lets a repeated request keep its place.
func (a *Authority) rejoin(w, repeat *waiter, ticket Ticket) error {
	if !repeat.asksFor(w.scopes, w.executor, w.parent, w.req.Supervise) || repeat.rehearsesAt != w.rehearsesAt {
		return errRequestReused(w.scopes)
	}
	a.reply(w.ticket, wire.Lease{}, errRepeated)
	a.queue.remove(w)
	a.wait(w, ticket, repeat.req.WaitMs)
	return nil
}

func (a *Authority) dequeue(w *waiter) {
	a.queue.remove(w)
	a.timers.stop(&w.timer)
}

func (a *Authority) sendAway(w *waiter, err error) {
	a.dequeue(w)
	w.call.done(&err)
	a.reply(w.ticket, wire.Lease{}, err)
}

// sendAllAway refuses the waiters that overlap a scope: those of one executor, or with "" all.
func (a *Authority) sendAllAway(scope fence.Scope, executor string, err error) {
	for _, w := range slices.Collect(a.queue.overlapping(scope)) {
		if a.queue.has(w) && (executor == "" || executor == w.executor || executor == w.call.id.Name) {
			a.sendAway(w, err)
		}
	}
}

// Cancel takes a request whose caller has gone out of the queue. A grant that
// it already has stays, for a repeat of the request or until its lease ends.
func (a *Authority) Cancel(ticket Ticket) {
	if w := a.queue.byTicket[ticket]; w != nil {
		a.dequeue(w)
	}
}

// Drain sends every waiter away, to try another server.
func (a *Authority) Drain(err error) { a.sendAllAway(fence.Root, "", err) }

func (a *Authority) waitEnded(w *waiter) {
	if w.due { // a busy step has put off its look, which will end the wait unless it brings the grant
		return
	}
	b := a.turnOf(w)
	if last := w.deadline + settleGrace; b == settling && a.now.Mono < last {
		a.timers.set(&w.timer, last, func() { a.waitEnded(w) })
		return
	}
	a.sendAway(w, a.blockError(w, b))
}

// dispatch grants what the step's changes have made possible, in order of place.
func (a *Authority) dispatch() {
	q := &a.queue
	for more := true; more && q.hasWork(); more = q.stepHasRoom() {
		for _, scope := range q.takeChanged() {
			for _, w := range slices.Collect(q.holdsBack.overlapping(scope)) {
				if !a.blockOf(w).keepsPlace() {
					q.letPass(w)
				}
			}
			for l := range q.lines.overlapping(scope) {
				if w := a.nextIn(l); w != nil {
					if q.look(w); len(l.waiters) > 1 {
						q.holdBack(w)
					}
				}
			}
		}
		for w := range q.takeDue() {
			a.consider(w)
		}
	}
}

func (a *Authority) consider(w *waiter) {
	if err := a.refusal(w); err != nil {
		a.sendAway(w, err)
		return
	}
	if a.useActivation(w) { // it has its grant, or gets another look
		return
	}
	b := a.turnOf(w)
	if b == settling {
		a.queue.settling[w] = true
	}
	switch {
	case b == free:
		a.queue.looks += looksPerGrant * len(w.scopes)
		a.open(w, nil)
	case a.now.Mono >= w.deadline:
		a.waitEnded(w)
	default:
		a.noteWaiting(w, b)
		for _, scope := range w.scopes {
			a.marks.raise(scope, epochs{}) // so that the list of scopes has it
		}
	}
}

// nextIn returns the first waiter of a line that keeps its place, or nil.
func (a *Authority) nextIn(l *line) *waiter {
	if l.version != a.queue.version {
		l.stuck, l.version = 0, a.queue.version
	}
	for ; l.stuck < len(l.waiters); l.stuck++ {
		w := l.waiters[l.stuck]
		if a.queue.looks++; a.holds.onExecutors[w.executor] != nil {
			continue
		}
		if a.blockOf(w).keepsPlace() {
			return w
		}
		// A plain request is blocked by something in this scope, which blocks the rest of the line
		// too. That does not follow at the very front, where activated requests may come after it.
		if w.action == nil && len(w.scopes) == 1 && w.place > 0 {
			break
		}
	}
	return nil
}

// turnOf is blockOf for a request that must also let earlier ones go first.
func (a *Authority) turnOf(w *waiter) block {
	b := a.blockOf(w)
	if (b == free || b == settling) && a.aheadOf(w) != nil {
		return blockedByQueue
	}
	return b
}

// aheadOf returns an earlier request that w must wait behind, or nil.
func (a *Authority) aheadOf(w *waiter) *waiter {
	for l := range a.queue.lines.overlapping(w.scopes...) {
		if l.parent != w.parent || byPlace(l.waiters[0], w) >= 0 {
			continue
		}
		if other := a.nextIn(l); other != nil && byPlace(other, w) < 0 {
			a.queue.holdBack(other)
			return other
		}
	}
	return nil
}

func (a *Authority) needsActivation(w *waiter) bool {
	return !w.activated && !a.activatedInAdvance(w.action) && (w.action != nil || a.policies.strictest(w.scopes, w.parent).Takeover == wire.TakeoverReview)
}

// holdAgainst returns a hold that keeps a request from being granted, or nil.
func (a *Authority) holdAgainst(w *waiter) *hold {
	if w.undo != nil { // undoRefusal has the holds that stop it
		return nil
	}
	return a.holds.againstOwning(w.executor, w.scopes...)
}

// rivals yields the grants that overlap a request, except those that it would descend from.
func (a *Authority) rivals(w *waiter) iter.Seq[*grant] {
	return func(yield func(*grant) bool) {
		for g := range a.grants.overlapping(w.scopes...) {
			if !w.parent.isOrDescendsFrom(g.Epoch) && !yield(g) {
				return
			}
		}
	}
}

// blockOf returns what a request would wait for if it were alone in the queue.
func (a *Authority) blockOf(w *waiter) block {
	a.queue.looks++
	if a.holdAgainst(w) != nil {
		return blockedByHold
	}
	if a.needsActivation(w) {
		return blockedByReview
	}
	if first(a.rivals(w)) != nil {
		return blockedByOwner
	}
	return a.handoverBlock(w)
}

// handoverBlock checks what must be true between closing one grant and opening the next.
func (a *Authority) handoverBlock(w *waiter) block {
	if w.undo == nil && a.blockingEffect(w.scopes) != nil {
		return blockedByEffect
	}
	if w.undo == nil && a.permits.blockingPermit(w.scopes) != nil {
		return blockedByPermit
	}
	if w.action != nil && a.actions.unknown(w.scopes[0]) != nil {
		return blockedByAction
	}
	if a.Ready() != nil {
		return blockedByWitness
	}
	b, _ := a.targets.block(w.scopes, a.epochOf)
	return b
}

// blockError explains a block that was found in this step.
func (a *Authority) blockError(w *waiter, b block) error {
	switch b {
	case blockedByHold:
		return fence.Errorf(fence.ScopeBusy, "%s. Nothing is granted until an operator resumes it or activates a waiting request.", a.holdAgainst(w))
	case blockedByReview:
		return fence.Errorf(fence.ScopeBusy, "An operator must activate this request for %s while it waits. Ask again with a longer wait.", fence.ScopesOf(w.scopes...))
	case blockedByOwner:
		return first(a.rivals(w)).busy()
	case blockedByEffect:
		return a.blockingEffect(w.scopes).unreconciled()
	case blockedByPermit:
		return a.permits.blockingPermit(w.scopes).blockError()
	case blockedByAction:
		return a.actions.unknown(w.scopes[0]).unreconciled()
	case blockedByWitness:
		return a.Ready()
	case blockedByTarget, settling:
		_, why := a.targets.block(w.scopes, a.epochOf)
		return why.target.unavailable(why.scope)
	case free, blockedByQueue:
	}
	if other := a.aheadOf(w); other != nil {
		if own := a.awaitedBy(other, w); own != nil {
			return fence.Errorf(fence.ScopeBusy, "A request of %s came first, and waits for your grant on %s. Release that and ask again, "+
				"or ask for all the scopes that you need in one request.", other.executor, fence.ScopesOf(own.scopes...))
		}
	}
	return fence.Errorf(fence.ScopeBusy, "Other requests for %s came first. Try again later, or ask with a longer wait.", fence.ScopesOf(w.scopes...))
}

func (g *grant) busy() error {
	if g.rehearses() {
		return fence.Errorf(fence.ScopeBusy, "%s is rehearsing in %s (epoch %d). Try again later, or ask with a wait to join the queue.", g.Executor, fence.ScopesOf(g.scopes...), g.Epoch)
	}
	if g.Undo {
		return fence.Errorf(fence.ScopeBusy, "%s is undoing changes in %s (epoch %d). Try again later, or ask with a wait to join the queue.", g.Executor, fence.ScopesOf(g.scopes...), g.Epoch)
	}
	return fence.Errorf(fence.ScopeBusy, "%s owns %s (epoch %d). Try again later, or ask with a wait to join the queue.", g.Executor, fence.ScopesOf(g.scopes...), g.Epoch)
}

// deadlockLooks bounds the waiters that avoidDeadlock examines, and the grants for each.
const deadlockLooks = 32

// avoidDeadlock keeps a new request from waiting behind one that waits for the same
// executor: A owns x/1, B waits for x, and A asks for x/2. A goes ahead of B, but only
// if it asked for x/1 before B came, or it could keep B waiting for ever. It also goes
// ahead of those who wait behind B.
func (a *Authority) avoidDeadlock(w *waiter) {
	if a.grants.of(w.executor).len() == 0 {
		return
	}
	left := deadlockLooks
	for l := range atMost(deadlockLooks, a.queue.lines.overlapping(w.scopes...)) {
		for _, other := range l.waiters[:min(len(l.waiters), deadlockLooks/4)] {
			if l.parent != w.parent || byPlace(w, other) < 0 {
				break
			}
			// Two requests of one executor come from processes that share a token, and neither waits for the other.
			for ahead := other; ahead != nil && ahead.executor != w.executor && left > 0; ahead = a.aheadOf(ahead) {
				left--
				if own := a.awaitedBy(ahead, w); own != nil && own.arrival < ahead.arrival {
					w.place = other.place - 1
					break
				}
			}
		}
	}
}

// awaitedBy returns a grant of w's executor that another request waits for and w does
// not, or nil. It prefers one that was asked for before that other request.
func (a *Authority) awaitedBy(other, w *waiter) (own *grant) {
	for g := range atMost(deadlockLooks, a.grants.of(w.executor).overlapping(other.scopes...)) {
		if !anyOverlap(g.scopes, w.scopes) {
			if own = g; g.arrival < other.arrival {
				break
			}
		}
	}
	return own
}
