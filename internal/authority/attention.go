// These events exist so that a notification can tell a person what waits for one.

package authority

import (
	"time"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

const (
	// partialPatience is how long a hold may be partial before that is an event.
	partialPatience = 30 * time.Second
	// partialsPerStep keeps an outage under many holds from delaying a new hold.
	partialsPerStep = 100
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
		a.reject(wire.Event{Kind: wire.EventWaiting, Scope: w.scopes[0], Actor: w.call.id.Name, Executor: w.executor, Subject: w.name, State: why})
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
