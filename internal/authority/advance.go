// An operator who approves a proposal can activate it in the same click, before its worker has
// asked for the scope. When that request comes, it is treated as [Authority.Activate] would have.
//
// A later grant or hold on the scope cancels the activation. Nothing is recorded for that, so it
// costs a hold nothing: the activation stands only while the scope's last grant or hold is older.

package authority

import (
	"cmp"
	"fmt"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// activation is an activation in advance.
type activation struct {
	Epoch  fence.Epoch `json:"epoch"`
	By     string      `json:"by"`
	Reason string      `json:"reason"`
	// Expect is its expect_epoch, by which a repeat is told from a new decision.
	Expect *fence.Epoch `json:"expect,omitempty"`
}

func (v *activation) expected(epoch fence.Epoch) bool {
	return v != nil && v.Expect != nil && *v.Expect == epoch
}

// activatedInAdvance reports whether an action has an activation that still stands.
func (a *Authority) activatedInAdvance(x *action) bool {
	return x != nil && x.Activation != nil && x.unused() && a.marks.latest(x.Scope, a.head.Floor).Taken < x.Activation.Epoch
}

// inTheWayOf says what an activation of an action would lift or end, or why there can be none now.
func (a *Authority) inTheWayOf(x *action) (displaces string, _ error) {
	w := &waiter{scopes: []fence.Scope{x.Scope}, executor: cmp.Or(x.ProposedBy, x.ClaimedBy), action: x}
	if err := cmp.Or(a.notDuringUndo(w), a.noOtherHold(w)); err != nil {
		return "", err
	}
	// The witness or a target may well be back by the time that the worker asks.
	if b := a.handoverBlock(w); b != free && b != settling && b != blockedByTarget && b != blockedByWitness {
		return "", a.blockError(w, b)
	}
	for other := range a.actions.overlapping(x.Scope) {
		if other.State == wire.Active {
			return "", fence.Errorf(fence.ScopeBusy, "Action %s is being applied in %s. Decide when it has finished.", other.Action, other.Scope)
		}
	}
	if h, held := a.holds.onScopes.get(x.Scope); held {
		return fmt.Sprintf("%s. Activating lifts that hold.", h), nil
	}
	if g := first(a.rivals(w)); g != nil {
		return fmt.Sprintf("%s owns %s (epoch %d). Activating ends every grant that overlaps %s.", g.Executor, fence.ScopesOf(g.scopes...), g.Epoch, x.Scope), nil
	}
	return "", nil
}

// mayActivateInAdvance lets an operator displace only what they have seen.
func (a *Authority) mayActivateInAdvance(x *action, seen bool) error {
	displaces, err := a.inTheWayOf(x)
	if displaces != "" && !seen {
		return fence.Errorf(fence.ScopeBusy, "%s To do that, give expect_epoch. Nothing was approved.", displaces)
	}
	return err
}

func (a *Authority) activateInAdvance(x *action, by string, req wire.ProposalApproval) {
	epoch := a.change(wire.Event{
		Kind: wire.EventActivated, Scope: x.Scope, Actor: by, Executor: x.ProposedBy, Subject: x.Action,
		State: "in_advance", Reason: req.Reason, PreviousEpoch: a.epochOf(x.Scope),
	})
	x.Activation = &activation{Epoch: epoch, By: by, Reason: req.Reason, Expect: req.ExpectEpoch}
	a.queue.recheckAll(x.Scope)
}

// useActivation clears the way for a request that was activated in advance, and reports whether it has just done so.
func (a *Authority) useActivation(w *waiter) bool {
	if w.cleared || w.activated || !a.activatedInAdvance(w.action) || a.mayActivate(w) != nil {
		return false
	}
	v := w.action.Activation
	for g := range a.rivals(w) {
		if g.Epoch > v.Epoch { // it cancels the activation once it is handed out
			return false
		}
	}
	w.cleared = true
	a.clearWay(w, v.By, v.Reason)
	return true
}
