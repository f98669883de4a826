package authority

import (
	"cmp"
	"crypto/hmac"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

func (a *Authority) claimText(x *action) string {
	return x.Action + "." + a.mac("claim", x.Seed, x.ClaimedBy, x.ClaimRequest)
}

// Claim gives an approved action to one request of one worker, for good. It opens nothing.
func (a *Authority) Claim(id auth.Identity, req wire.ClaimRequest) (_ wire.Claim, err error) {
	c := a.call(id, "claim")
	defer c.done(&err)
	x, err := c.action(req.Action, wire.Worker)
	if err = cmp.Or(err, ValidKey("request_id", req.RequestID, maxKey), a.Ready()); err != nil {
		return wire.Claim{}, err
	}
	if h := a.holds.onExecutors[id.Name]; h != nil {
		return wire.Claim{}, a.explain(fence.ReceiverHeld, "", h)
	}
	if err := x.mayClaim(id.Name); err != nil {
		return wire.Claim{}, err
	}
	if x.ClaimedBy != "" && (x.ClaimedBy != id.Name || x.ClaimRequest != req.RequestID) {
		return wire.Claim{}, fence.Errorf(fence.AlreadyClaimed, "%s has claimed action %s, and an action is claimed once. Another try needs a new approval that follows it.", x.ClaimedBy, x.Action)
	}
	if x.State != wire.Active {
		if err := a.spent(x); err != nil {
			return wire.Claim{}, err
		}
	}
	if x.State == wire.Approved {
		x.State, x.ClaimedBy, x.ClaimRequest = wire.Claimed, id.Name, req.RequestID
		a.storeAction(x)
		a.change(wire.Event{Kind: wire.EventClaimed, Scope: x.Scope, Actor: id.Name, Executor: id.Name, Subject: x.Action})
	}
	return wire.Claim{Claim: a.claimText(x), Action: x.Action, Scope: x.Scope, Request: x.Request, ExpiresAt: x.ExpiresAt}, nil
}

// claimedAction returns the action of a claim that an acquire carries.
func (a *Authority) claimedAction(c *call, claim string, scope fence.Scope) (*action, error) {
	var x *action
	if dot := strings.LastIndexByte(claim, '.'); dot > 0 {
		x = a.findAction(claim[:dot])
	}
	if x == nil || x.ClaimedBy == "" || !hmac.Equal([]byte(claim), []byte(a.claimText(x))) {
		return nil, fence.Errorf(fence.InactiveGrant, "This is not a claim that was issued. Pass it exactly as the claim returned it.")
	}
	c.subject = x.Action
	if x.ClaimedBy != c.id.Name {
		return nil, fence.Errorf(fence.ExecutorMismatch, "Action %s was not claimed by %s. Stop this work and do not retry.", x.Action, c.id.Name)
	}
	if x.Scope != scope {
		return nil, fence.Errorf(fence.OutOfScope, "Action %s was approved for %s, not %s.", x.Action, x.Scope, scope)
	}
	return x, nil
}

// spent returns the reason why an action can have no grant any more, or nil.
func (a *Authority) spent(x *action) error {
	switch x = a.findAction(x.Action); {
	case x.unused():
		return nil
	case x.State == wire.Proposed:
		return fence.Errorf(fence.NotApproved, "Action %s is proposed, and nobody has approved it yet. It can be claimed only after an approval.", x.Action)
	case x.State == wire.Declined:
		return fence.Errorf(fence.NotApproved, "%s declined action %s: %s", x.ResolvedBy, x.Action, x.Decision)
	case x.ApprovedBy == "" && x.State == wire.Expired:
		return fence.Errorf(fence.NotApproved, "Action %s has expired unapproved: %s.", x.Action, x.Detail)
	case x.ProposedBy != "" && x.State == wire.NotApplied && x.Epoch == 0 && x.ResolvedBy != "":
		return fence.Errorf(fence.NotApproved, "%s closed action %s as not applied: %s", x.ResolvedBy, x.Action, x.Decision)
	case x.State == wire.Expired:
		return fence.Errorf(fence.GrantExpired, "The approval of action %s ran out at %s. Ask for a new approval.", x.Action, timestamp(x.ExpiresAt))
	case x.State == wire.Unknown:
		return x.unreconciled()
	}
	return fence.Errorf(fence.AlreadyClaimed, "Action %s is %s, and an approval is good for one grant. Another try needs a new approval that follows it.", x.Action, x.State)
}

// bindAction limits a new grant to an action's request and expiry.
func (a *Authority) bindAction(x *action, g *grant) {
	request := x.Request
	g.Action, g.Request = x.Action, &request
	if g.NotAfter.IsZero() || x.lastMono < g.lastMono {
		g.NotAfter, g.lastMono = x.ExpiresAt, x.lastMono
	}
	x.State, x.Epoch = wire.Active, g.Epoch
	a.storeAction(x)
}

// orphanAction decides what the end of a grant means for its action.
func (a *Authority) orphanAction(g *grant) {
	x := a.actions.byName[g.Action]
	switch {
	case x == nil || x.State != wire.Active:
	case g.ending.Cause == causeNotOpened:
		x.State, x.Epoch = wire.Claimed, 0
		a.storeAction(x)
		a.startExpiry(x)
	case x.Request.Target == "" && x.ProposedBy != "" && a.mayCallUnused():
		// A document's write commits with its action's end, so there was none. As unknown, every
		// proposal that met a changed document would block its scope until an operator came.
		a.moveAction(x, wire.NotApplied, self, "", cmp.Or(x.refusal, "its grant ended before its request was sent"))
	case x.Request.Target == "":
		a.moveAction(x, wire.Unknown, self, "", "its grant ended with no receipt")
	default:
		x.Closed = g.ending.Epoch
		a.storeAction(x)
	}
}

// receiptDue returns an action whose receipt can no longer appear at a target, or nil.
func (a *Authority) receiptDue(t *targetState) *action {
	for x := range a.actions.overlapping(fence.Root) {
		if state, _ := t.broken(x.Scope); x.Closed != 0 && x.Request.Target == t.Name && t.acknowledged(x.Closed) && state == "" {
			return x
		}
	}
	return nil
}

func (a *Authority) settleAction(name string, receipt *wire.Receipt) {
	switch x := a.actions.byName[name]; {
	case x == nil || x.Closed == 0:
	case receipt != nil && receipt.Epoch == x.Epoch:
		a.moveAction(x, wire.Applied, self, "", "the target has its receipt")
	case receipt == nil && x.OfRows(): // the rows and their receipt commit together
		a.moveAction(x, wire.NotApplied, self, "", "its grant ended before its rows were written")
	default:
		a.moveAction(x, wire.Unknown, self, "", "its grant ended with no receipt")
	}
}
