// These events exist so that a notification can tell a person what waits for one.

package authority

import (
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

const (
	// partialPatience is how long a hold may be partial before that is an event.
	partialPatience = 30 * time.Second
	// partialsPerStep keeps an outage under many holds from delaying a new hold.
	partialsPerStep = 100
	// waitersPerStep does the same for a long queue behind an unknown outcome.
	waitersPerStep = 100
)

// needsAPerson names the blocks that only a person can lift.
var needsAPerson = map[block]string{
	blockedByReview: "review", blockedByHold: "hold", blockedByEffect: "effect", blockedByPermit: "permit", blockedByAction: "action",
}

// noteWaiting leaves one event for a request that waits for a person. A flood of them is counted, as rejections are.
func (a *Authority) noteWaiting(w *waiter, b block) {
	if b == blockedByPermit && a.permits.blockingPermit(w.scopes).State != wire.Unknown { // a call under way ends by itself
		return
	}
	if why := needsAPerson[b]; why != "" && !w.noted && w.undo == nil {
		w.noted = true
		a.reject(wire.Event{Kind: wire.EventWaiting, Scope: a.blockedScope(w, b), Actor: w.call.id.Name, Executor: w.executor, Subject: w.name, State: why})
	}
}

// blockedScope returns the scope in which a request meets its block, since the people who can lift that listen there.
func (a *Authority) blockedScope(w *waiter, b block) fence.Scope {
	part := *w
	for i, scope := range w.scopes {
		if part.scopes = w.scopes[i : i+1]; len(w.scopes) == 1 || a.blockOf(&part) == b {
			return scope
		}
	}
	return w.scopes[0]
}

// noteWaitingForOutcomes notes the requests that this step's unknown outcomes block. They
// were waiting for an owner, and the queue does not look again at one that cannot be granted.
func (a *Authority) noteWaitingForOutcomes() {
	left, last := waitersPerStep, fence.Scope("")
	for i := range a.out.Events { // those that this adds are not visited
		scope := a.out.Events[i].Scope
		if a.out.Events[i].State != wire.Unknown || scope == "" || scope == last {
			continue
		}
		last = scope
		for w := range a.queue.overlapping(scope) {
			if left--; left < 0 {
				return
			}
			if !w.noted {
				a.noteWaiting(w, a.blockOf(w))
			}
		}
	}
}

// NotePartialHolds leaves an event for each hold that has stayed partial, and another once it is full. Call it every few seconds.
func (a *Authority) NotePartialHolds() {
	left := partialsPerStep
	for h := range a.holds.all() {
		partial := a.containment(h) == wire.Partial
		if !partial {
			h.partialSince = nil
		} else if h.partialSince == nil {
			h.partialSince = new(a.now.Mono)
		}
		if partial == h.StayedPartial || partial && a.now.Mono-*h.partialSince < partialPatience || left == 0 {
			continue
		}
		left--
		e := wire.Event{Kind: wire.EventContained, Scope: h.Scope, Executor: h.Executor, GrantEpoch: h.Epoch, Reason: h.Reason}
		if partial {
			e.Kind = wire.EventPartial
			for _, o := range a.HoldView(auth.Local, HoldRef{h}).Outstanding {
				e.Outstanding = append(e.Outstanding, o.Kind+" "+o.ID+": "+o.State)
			}
		}
		h.StayedPartial = partial
		a.put(kindHold, h.key(), h)
		a.emit(e)
	}
}
