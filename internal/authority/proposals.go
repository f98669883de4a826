// A proposal is an action that a worker asks for. Until it is approved it opens nothing and
// blocks nothing, and it is kept apart from the approved actions: a hold never looks at it, and
// it takes none of their room. Once approved it is an action like any other, except that only
// its proposer can claim it.

package authority

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// proposalSet holds the proposals that wait for a decision.
type proposalSet struct {
	ownedIndex[*action]
	byName map[string]*action
	// bytes has the size of the bodies by proposer, and of all under "".
	bytes map[string]int
}

func newProposalSet() proposalSet {
	return proposalSet{newOwnedIndex[*action](), map[string]*action{}, map[string]int{}}
}

func (s proposalSet) add(x *action) {
	s.remove(x)
	s.setFor(x.ProposedBy, x.Scope, x.Action, x)
	s.byName[x.Action] = x
	s.count(x.ProposedBy, len(x.Request.Body))
}

// remove reports whether the set had the proposal.
func (s proposalSet) remove(x *action) bool {
	if s.byName[x.Action] == nil {
		return false
	}
	s.deleteFor(x.ProposedBy, x.Scope, x.Action)
	delete(s.byName, x.Action)
	s.count(x.ProposedBy, -len(x.Request.Body))
	return true
}

func (s proposalSet) count(proposer string, bytes int) {
	s.bytes[""] += bytes
	if s.bytes[proposer] += bytes; s.bytes[proposer] == 0 {
		delete(s.bytes, proposer)
	}
}

func (s proposalSet) roomFor(proposer string, r fence.Request) error {
	if s.of(proposer).len() >= wire.MaxProposalsOfWorker || s.bytes[proposer]+len(r.Body) > wire.MaxProposalBytesOfWorker {
		return fence.Errorf(fence.TooLarge, "%s has %d proposals waiting, with %d bytes of bodies; one worker may have %d, with %d bytes. "+
			"Wait for decisions, or take some back: picket action withdraw ACTION --reason TEXT",
			proposer, s.of(proposer).len(), s.bytes[proposer], wire.MaxProposalsOfWorker, wire.MaxProposalBytesOfWorker)
	}
	if s.len() >= wire.MaxProposals || s.bytes[""]+len(r.Body) > wire.MaxProposalBytes {
		return fence.Errorf(fence.TooLarge, "%d proposals are waiting, with %d bytes of bodies; the limits are %d and %d bytes. An approver must decide some first.",
			s.len(), s.bytes[""], wire.MaxProposals, wire.MaxProposalBytes)
	}
	return nil
}

// CheckProposal validates and authorises a proposal without recording it, and
// returns it in canonical form. The receiver must then accept its request.
func (a *Authority) CheckProposal(id auth.Identity, req wire.ProposalRequest) (_ wire.ProposalRequest, err error) {
	c := a.call(id, "propose")
	defer c.done(&err)
	scope, err := c.parse("scope", req.Scope, wire.Worker)
	if err = cmp.Or(err, validAction(req.Action, req.Follows, req.Reason, req.Request), a.Ready()); err != nil {
		return req, err
	}
	if h := a.holds.onExecutors[id.Name]; h != nil {
		return req, a.explain(fence.ReceiverHeld, "", h)
	}
	if a.findAction(req.Action) == nil { // a repeat takes no room
		err = a.proposals.roomFor(id.Name, req.Request)
	}
	req.Scope = string(scope)
	return req, cmp.Or(err, a.checkReceiver(scope, &req.Request))
}

// Propose records a proposal. Repeating it changes nothing, and returns the action as it is now.
func (a *Authority) Propose(id auth.Identity, req wire.ProposalRequest) (_ wire.Approval, err error) {
	if req, err = a.CheckProposal(id, req); err != nil {
		return wire.Approval{}, err
	}
	c := a.call(id, "propose")
	defer c.done(&err)
	c.scope, c.subject = fence.Scope(req.Scope), req.Action
	if x := a.findAction(req.Action); x != nil {
		if x.Scope != c.scope || x.Request != req.Request || x.Follows != req.Follows || x.ProposedBy != id.Name {
			return wire.Approval{}, errNameTaken(req.Action)
		}
		return a.actionView(x), nil
	}
	if err := a.mayFollow(req.Follows, c.scope); err != nil {
		return wire.Approval{}, err
	}
	x := &action{Approval: wire.Approval{
		Action: req.Action, Scope: c.scope, Request: req.Request, State: wire.Proposed, Reason: req.Reason, Follows: req.Follows,
		ProposedBy: id.Name, ProposedAt: a.now.Wall, ExpiresAt: a.now.Wall.Add(wire.ProposalLifetime),
	}}
	a.head.Version = max(a.head.Version, proposalsFormat)
	requestDigest := Digest(x.Request)
	a.change(wire.Event{
		Kind: wire.EventProposed, Scope: x.Scope, Actor: id.Name, Executor: id.Name, Subject: x.Action, Reason: x.Reason,
		Target: x.Request.Target, Digest: requestDigest, Detail: x.Request.Method + " " + x.Request.Path,
	})
	// The seed ties the digest to this history. So an approval that was meant for a proposal
	// which a restore or a prune has lost does not fit a new one with the same text.
	x.Seed = a.head.Position.Hash
	sum := sha256.Sum256(encode([]string{x.Seed, x.Action, string(x.Scope), requestDigest, x.ProposedBy, x.Reason, x.Follows}))
	x.Digest = hex.EncodeToString(sum[:])
	a.storeAction(x)
	a.startExpiry(x)
	return x.Approval, nil
}

// proposal finds a proposal in any state, for an approver.
func (c *call) proposal(name string) (*action, error) {
	x, err := c.action(name, wire.Approver)
	if err == nil && x.ProposedBy == "" {
		err = fence.Errorf(fence.Invalid, "Action %s is no proposal: %s wrote and approved it. To take it back: picket action withdraw %[1]s --reason TEXT", name, x.ApprovedBy)
	}
	return x, err
}

// toApprove finds the proposal that an approver was shown.
func (c *call) toApprove(name string, req wire.ProposalApproval) (*action, error) {
	x, err := c.proposal(name)
	if err == nil && req.Activate && !x.OfRows() {
		err = c.role(wire.Operator)
	}
	err = cmp.Or(err, ValidKey("digest", req.Digest, maxKey), validTTL(req.TTLMs), validReason(req.Reason), c.a.Ready())
	switch {
	case err != nil:
		return nil, err
	case req.Digest != x.Digest:
		return nil, fence.Errorf(fence.RequestMismatch, "The digest is not that of proposal %s, so you may have seen something else. Nothing was approved. Look again: picket action show %[1]s", name)
	case req.ExpectRevision != nil && x.Request.Target != "":
		return nil, fence.Errorf(fence.Invalid, "expect_revision is for a document, and action %s is for the target %s", name, x.Request.Target)
	}
	return x, nil
}

// CheckProposalApproval validates and authorises an approval without recording it, and returns its proposal.
func (a *Authority) CheckProposalApproval(id auth.Identity, name string, req wire.ProposalApproval) (_ wire.Approval, err error) {
	c := a.call(id, "approve")
	defer c.done(&err)
	x, err := c.toApprove(name, req)
	if err != nil {
		return wire.Approval{}, err
	}
	return a.actionView(x), nil
}

// ApproveProposal approves a proposal, and may activate it in advance. If either fails, nothing changes.
// A repeat changes nothing, unless it asks for the activation with an expect_epoch that is new.
func (a *Authority) ApproveProposal(id auth.Identity, name string, req wire.ProposalApproval) (_ wire.Approval, err error) {
	c := a.call(id, "approve")
	defer c.done(&err)
	x, err := c.toApprove(name, req)
	if err != nil {
		return wire.Approval{}, err
	}
	activate := req.Activate && !x.OfRows()
	switch {
	case x.State == wire.Proposed:
		err = a.mayApprove(x, req.ExpectEpoch)
	case x.unused() && activate && req.ExpectEpoch != nil && !x.Activation.expected(*req.ExpectEpoch):
		err = a.expectEpoch(x.Scope, req.ExpectEpoch)
	case x.ApprovedBy == "" || x.State != wire.Applied && (x.finished() || x.State == wire.Unknown):
		return wire.Approval{}, fence.Errorf(fence.KeyReused, "Proposal %s is already %s. Another try needs a new proposal.", name, x.State)
	default:
		return a.actionView(x), nil
	}
	if err == nil && activate {
		err = a.mayActivateInAdvance(x, req.ExpectEpoch != nil)
	}
	if err != nil {
		return wire.Approval{}, err
	}
	if x.State == wire.Proposed {
		a.approve(x, id.Name, req)
	}
	if activate {
		a.activateInAdvance(x, id.Name, req)
	}
	a.storeAction(x)
	return a.actionView(x), nil
}

func (a *Authority) mayApprove(x *action, expect *fence.Epoch) error {
	if expect != nil {
		if err := a.expectEpoch(x.Scope, expect); err != nil {
			return err
		}
	}
	return cmp.Or(a.cannotRun(x), a.actions.roomFor(x.Request))
}

// cannotRun returns what has changed in the ledger so that an action can never be applied, or nil.
func (a *Authority) cannotRun(x *action) error {
	if x.ProposedBy != "" && a.tokens[x.ProposedBy] == nil && !outsideName.MatchString(x.ProposedBy) {
		return fence.Errorf(fence.PreconditionFailed, "The token of %s, who proposed it, has been revoked.", x.ProposedBy)
	}
	if err := a.checkReceiver(x.Scope, new(x.Request)); err != nil {
		return fence.Errorf(fence.PreconditionFailed, "%s", fence.DetailOf(err))
	}
	return nil
}

func (a *Authority) approve(x *action, by string, req wire.ProposalApproval) {
	x.State, x.ApprovedBy, x.ApprovedAt, x.Decision = wire.Approved, by, a.now.Wall, req.Reason
	x.ExpiresAt, x.lastMono, x.Revision = a.now.Wall.Add(millis(req.TTLMs)), 0, req.ExpectRevision
	e := x.approvedEvent(req.Reason)
	if x.Revision != nil {
		e.Detail += fmt.Sprintf(", at revision %d", *x.Revision)
	}
	a.change(e)
	a.startExpiry(x)
}

// Decline refuses a proposal that has had no grant.
func (a *Authority) Decline(id auth.Identity, name, reason string) (_ wire.Approval, err error) {
	c := a.call(id, "decline")
	defer c.done(&err)
	x, err := c.proposal(name)
	if err != nil {
		return wire.Approval{}, err
	}
	return a.takeBack(x, wire.Declined, id.Name, reason)
}

// Withdraw takes back an action that has had no grant. A worker can do so only with its own proposal.
func (a *Authority) Withdraw(id auth.Identity, name, reason string) (_ wire.Approval, err error) {
	c := a.call(id, "withdraw")
	defer c.done(&err)
	x, err := c.action(name, wire.Approver, wire.Operator, wire.Worker)
	if err != nil {
		return wire.Approval{}, err
	}
	if id.Has(wire.Worker) && x.ProposedBy != id.Name {
		return wire.Approval{}, fence.Errorf(fence.Forbidden, "%s did not propose action %s, and a worker can withdraw only its own proposals.", id.Name, name)
	}
	return a.takeBack(x, wire.NotApplied, id.Name, reason)
}

func (a *Authority) takeBack(x *action, state, by, reason string) (wire.Approval, error) {
	switch err := cmp.Or(validReason(reason), a.Ready()); {
	case err != nil:
		return wire.Approval{}, err
	case x.State == state:
	case x.finished():
		return wire.Approval{}, x.alreadyFinished()
	case x.State == wire.Unknown:
		return wire.Approval{}, x.unreconciled()
	case x.State == wire.Active:
		return wire.Approval{}, fence.Errorf(fence.AlreadyClaimed, "Action %s already has its grant, so it is too late to take it back. To stop it: picket hold %s --reason TEXT", x.Action, x.Scope)
	default:
		x.ResolvedBy, x.Decision = by, reason
		a.moveAction(x, state, by, reason, "")
	}
	return x.Approval, nil
}

// mayClaim keeps a proposal for its proposer.
func (x *action) mayClaim(worker string) error {
	if x.ProposedBy != "" && x.ProposedBy != worker {
		return fence.Errorf(fence.ExecutorMismatch, "%s proposed action %s, and nobody else can claim it.", x.ProposedBy, x.Action)
	}
	if x.OfRows() {
		return fence.Errorf(fence.Invalid, "Action %s is of rows, which the server applies once they are approved. There is nothing to claim.", x.Action)
	}
	return nil
}

// doubtProposals closes the waiting proposals of a restored ledger, since the lost history may have
// approved and applied any of them. A write to a document was lost with it, so that leaves no doubt.
func (a *Authority) doubtProposals(by, reason string, report *wire.Admission) {
	expired := 0
	for _, x := range slices.Collect(a.proposals.overlapping(fence.Root)) {
		if x.Request.Target == "" {
			a.moveAction(x, wire.Expired, by, reason, "the ledger was restored while it waited")
			expired++
		} else {
			a.moveAction(x, wire.Unknown, by, reason, "a restore put it in doubt")
			report.UnknownActions = append(report.UnknownActions, x.Action)
		}
	}
	if expired > 0 {
		report.Lost = append(report.Lost, fmt.Sprintf("any decisions on the waiting proposals for documents (%d), which have now expired", expired))
	}
}

// Outlook returns the part of an action's preview that the ledger knows, and what its receiver needs for the rest.
func (a *Authority) Outlook(id auth.Identity, name string) (p wire.Preview, approvedAt *int64, err error) {
	c := a.call(id, "read")
	defer c.done(&err)
	x, err := c.action(name, Staff...)
	if err != nil {
		return p, nil, err
	}
	p = wire.Preview{Approval: a.actionView(x), Epoch: a.epochOf(x.Scope)}
	if !x.hasHadNoGrant() {
		p.Obstacle = fmt.Sprintf("It is already %s.", x.State)
	} else if err := a.cannotRun(x); err != nil {
		p.Obstacle = fence.DetailOf(err)
	} else if displaces, err := a.inTheWayOf(x); err != nil {
		p.Blocked = fence.DetailOf(err)
	} else {
		p.Displaces = displaces
	}
	return p, x.Revision, nil
}

func validTTL(ms int64) error {
	if ms == 0 {
		return fence.Errorf(fence.Invalid, "ttl_ms is missing; an approval must expire")
	}
	return ValidMillis("ttl_ms", ms, time.Millisecond, wire.MaxLifetime)
}
