package authority

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// Bounds on unfinished actions, which are kept in memory with their requests.
const (
	maxActions     = 10_000
	maxActionBytes = 64 << 20
)

// action is an approved or proposed action. One that was approved is never pruned, so its name is used once.
type action struct {
	wire.Approval
	Seed         string `json:"seed"`
	ClaimRequest string `json:"claim_request,omitempty"`
	// Closed is the epoch at which its grant ended, while a target has yet to be asked for the receipt.
	Closed fence.Epoch `json:"closed,omitempty"`
	// Revision, if set, is the only revision of its document that it may change.
	Revision   *int64      `json:"revision,omitempty"`
	Activation *activation `json:"activation,omitempty"`

	timer    timer
	lastMono time.Duration
	refusal  string // why the documents last refused its request
}

func (x *action) unreconciled() error {
	return fence.Errorf(fence.Unreconciled, "Action %s on %s is %s. Find out whether it was applied, then run: "+
		"picket action resolve %s --outcome applied|not_applied --reason TEXT", x.Action, x.Scope, x.State, x.Action)
}

func (x *action) unused() bool { return x.State == wire.Approved || x.State == wire.Claimed }

func (x *action) hasHadNoGrant() bool { return x.unused() || x.State == wire.Proposed }

func (x *action) finished() bool { return x.Finished() }

func (x *action) alreadyFinished() error {
	return fence.Errorf(fence.KeyReused, "Action %s is already recorded as %s, and that stands.", x.Action, x.State)
}

func errNameTaken(name string) error {
	return fence.Errorf(fence.KeyReused, "Another action is already named %s. Choose a new name; a successor names the old one in follows.", name)
}

// ValidUnfinished checks the state of an action that can still change.
func ValidUnfinished(field, state string) error {
	return oneOf(field, state, wire.Proposed, wire.Approved, wire.Claimed, wire.Active, wire.Unknown)
}

// Digest identifies a request in events and receipts.
func Digest(r fence.Request) string {
	text := make([]byte, 0, 1024)
	for _, field := range []string{r.Target, r.Method, r.Path, r.ContentType, r.IfMatch} {
		text = append(strconv.AppendQuote(text, field), ' ')
	}
	text[len(text)-1] = '\n'
	sum := sha256.Sum256(append(text, r.Body...))
	return hex.EncodeToString(sum[:])
}

// actionSet holds the approved actions that are unfinished.
type actionSet struct {
	index[*action]
	byName map[string]*action
}

func (s actionSet) add(x *action) {
	s.set(x.Scope, x.Action, x)
	s.byName[x.Action] = x
}

func (s actionSet) remove(x *action) {
	s.delete(x.Scope, x.Action)
	delete(s.byName, x.Action)
}

// findAction returns an action, after expiring it if its time has passed.
func (a *Authority) findAction(name string) *action {
	if x := cmp.Or(a.actions.byName[name], a.proposals.byName[name]); x != nil {
		if !a.now.Wall.Before(x.ExpiresAt) {
			a.expireAction(x)
		}
		return x
	}
	if x := new(action); a.lookup(kindEndedAction, name, x) {
		return x
	}
	return nil
}

func (a *Authority) startExpiry(x *action) {
	if last := a.now.Mono + x.ExpiresAt.Sub(a.now.Wall); x.lastMono == 0 || last < x.lastMono {
		x.lastMono = last
	}
	a.timers.set(&x.timer, x.lastMono, func() { a.expireAction(x) })
}

func (a *Authority) resumeExpiries() {
	for _, x := range slices.Collect(a.actions.overlapping(fence.Root)) {
		if a.startExpiry(x); x.lastMono <= a.now.Mono {
			a.expireAction(x)
		}
	}
	for x := range a.proposals.overlapping(fence.Root) {
		a.startExpiry(x)
	}
}

// expireAction needs the witness: without it, a clone may have given the action its grant.
func (a *Authority) expireAction(x *action) {
	switch {
	case !a.mayCallUnused():
	case x.unused():
		a.moveAction(x, wire.Expired, self, "", "its approval ran out before it had a grant")
	case x.State == wire.Proposed:
		a.moveAction(x, wire.Expired, self, "", "nobody decided on it in 30 days")
	}
}

// mayCallUnused reports whether the witness vouches that no other copy of the ledger can have used an action.
func (a *Authority) mayCallUnused() bool { return a.trusted() && a.Ready() == nil }

func (a *Authority) storeAction(x *action) {
	if x.State == wire.Proposed {
		a.proposals.add(x)
		a.put(kindProposal, x.Action, x)
		return
	}
	if a.proposals.remove(x) {
		a.remove(kindProposal, x.Action)
	}
	if !x.finished() {
		a.actions.add(x)
		a.put(kindAction, x.Action, x)
		return
	}
	a.actions.remove(x)
	a.timers.stop(&x.timer)
	a.remove(kindAction, x.Action)
	if x.ApprovedBy == "" { // what only a worker wanted must not fill the ledger for good
		a.archive(kindEndedAction, x.Action, x)
	} else {
		a.put(kindEndedAction, x.Action, x)
	}
}

func (a *Authority) moveAction(x *action, state, by, reason, detail string) {
	undecided := x.State == wire.Proposed
	if x.State, x.Closed, x.Detail = state, 0, detail; x.finished() {
		x.FinishedAt = a.now.Wall
	}
	a.storeAction(x)
	a.change(wire.Event{
		Kind: wire.EventActionChanged, Scope: x.Scope, Actor: by, Executor: cmp.Or(x.ClaimedBy, x.ProposedBy), Subject: x.Action,
		State: state, GrantEpoch: x.Epoch, Target: x.Request.Target, Reason: reason, Detail: detail,
	})
	if x.finished() {
		a.listFinished(x)
	}
	if !undecided { // no request can be waiting on a proposal
		a.queue.recheckAll(x.Scope)
	}
}

// unknown returns an action that overlaps a scope and whose outcome is not known, or nil.
func (s actionSet) unknown(scope fence.Scope) *action {
	for x := range s.overlapping(scope) {
		if x.State == wire.Unknown || x.Closed != 0 {
			return x
		}
	}
	return nil
}

// CheckApproval validates and authorises an approval without recording it, and
// returns it in canonical form. The receiver must then accept its request.
func (a *Authority) CheckApproval(id auth.Identity, req wire.ApprovalRequest) (_ wire.ApprovalRequest, err error) {
	c := a.call(id, "approve")
	defer c.done(&err)
	scope, err := c.parse("scope", req.Scope, wire.Approver)
	if err = cmp.Or(err, validTTL(req.TTLMs), validAction(req.Action, req.Follows, req.Reason, req.Request), a.Ready()); err != nil {
		return req, err
	}
	req.Scope = string(scope)
	err = a.checkReceiver(scope, &req.Request)
	return req, err
}

// checkReceiver checks that a grant on a scope would be open where a request goes, and puts the request in canonical form.
func (a *Authority) checkReceiver(scope fence.Scope, r *fence.Request) error {
	if r.Target != "" && r.Target != wire.DocumentsReceiver {
		t, err := a.targets.get(r.Target)
		if err == nil && (t.Retired || !t.covers(scope)) {
			err = fence.Errorf(fence.Invalid, "request.target: %s protects nothing in %s", t.Name, scope)
		}
		return err
	}
	path, err := fence.ParseScopeField("request.path", r.Path)
	if err != nil {
		return err
	}
	if path == fence.Root || !scope.Covers(path) {
		return fence.Errorf(fence.Invalid, "request.path %s is not a document within the scope %s", path, scope)
	}
	if p := a.policies.inForce(path); p.Rule == wire.RuleHighest {
		return fence.Errorf(fence.Invalid, "request.path %s is under the rule highest, which takes no grant and cannot check an approval", path)
	}
	r.Target, r.Path = "", string(path)
	return nil
}

func validAction(name, follows, reason string, r fence.Request) error {
	if len(r.Body) > wire.MaxDocumentBytes {
		return fence.Errorf(fence.TooLarge, "request.body is %d bytes long; the limit is %d", len(r.Body), wire.MaxDocumentBytes)
	}
	if follows != "" {
		if err := ValidName("follows", follows); err != nil {
			return err
		}
	}
	return cmp.Or(
		ValidName("action", name), validReason(reason),
		ValidKey("request.method", r.Method, maxName), ValidKey("request.path", r.Path, maxReason),
		optionalKey("request.content_type", r.ContentType), optionalKey("request.if_match", r.IfMatch),
		validText("request.body", r.Body, wire.MaxDocumentBytes),
	)
}

// Approve records an action. Repeating the same approval changes nothing, its expiry least of all.
func (a *Authority) Approve(id auth.Identity, req wire.ApprovalRequest) (_ wire.Approval, err error) {
	if req, err = a.CheckApproval(id, req); err != nil {
		return wire.Approval{}, err
	}
	c := a.call(id, "approve")
	defer c.done(&err)
	c.scope, c.subject = fence.Scope(req.Scope), req.Action
	if x := a.findAction(req.Action); x != nil {
		if x.Scope != c.scope || x.Request != req.Request || x.Follows != req.Follows || x.ApprovedBy != id.Name {
			return wire.Approval{}, errNameTaken(req.Action)
		}
		return x.Approval, nil
	}
	if err := cmp.Or(a.mayFollow(req.Follows, c.scope), a.actions.roomFor(req.Request)); err != nil {
		return wire.Approval{}, err
	}
	x := &action{Approval: wire.Approval{
		Action: req.Action, Scope: c.scope, Request: req.Request, State: wire.Approved, Reason: req.Reason, Follows: req.Follows,
		ApprovedBy: id.Name, ApprovedAt: a.now.Wall, ExpiresAt: a.now.Wall.Add(millis(req.TTLMs)),
	}}
	a.change(x.approvedEvent(x.Reason))
	x.Seed = a.head.Position.Hash
	a.storeAction(x)
	a.startExpiry(x)
	return x.Approval, nil
}

func (x *action) approvedEvent(reason string) wire.Event {
	detail := fmt.Sprintf("%s %s, until %s", x.Request.Method, x.Request.Path, timestamp(x.ExpiresAt))
	if x.Follows != "" {
		detail += ", following " + x.Follows
	}
	return wire.Event{
		Kind: wire.EventApproved, Scope: x.Scope, Actor: x.ApprovedBy, Executor: x.ProposedBy, Subject: x.Action, Reason: reason,
		Target: x.Request.Target, Digest: Digest(x.Request), Detail: detail,
	}
}

func (a *Authority) mayFollow(name string, scope fence.Scope) error {
	if name == "" {
		return nil
	}
	x := a.findAction(name)
	if x == nil || !x.Scope.Overlaps(scope) {
		return fence.Errorf(fence.NotFound, "follows: there is no action %s on %s", name, scope)
	}
	if x.State == wire.Proposed {
		return fence.Errorf(fence.Unreconciled, "follows: action %s still waits for a decision. Withdraw it first: picket action withdraw %[1]s --reason TEXT", name)
	}
	if !x.finished() {
		return x.unreconciled()
	}
	return nil
}

// roomFor does not count the waiting proposals that a restore made unknown, or a flood of them would then stop every approval.
func (s actionSet) roomFor(r fence.Request) error {
	count, size := 0, len(r.Body)
	for _, x := range s.byName {
		if x.ApprovedBy != "" {
			count, size = count+1, size+len(x.Request.Body)
		}
	}
	if count >= maxActions || size > maxActionBytes {
		return fence.Errorf(fence.TooLarge, "Unfinished actions are limited to %d, and their bodies to %d bytes in all. Resolve some first.", maxActions, maxActionBytes)
	}
	return nil
}

// action finds an action and allows the caller on its scope.
func (c *call) action(name string, roles ...wire.Role) (*action, error) {
	if err := cmp.Or(c.role(roles...), ValidName("action", name)); err != nil {
		return nil, err
	}
	x := c.a.findAction(name)
	if x == nil {
		return nil, fence.Errorf(fence.NotFound, "There is no action %s. See the unfinished ones: picket action list", name)
	}
	c.subject = name
	return x, c.allow(x.Scope, roles...)
}

// Approval returns one action, finished or not.
func (a *Authority) Approval(id auth.Identity, name string) (_ wire.Approval, err error) {
	c := a.call(id, "read")
	defer c.done(&err)
	x, err := c.action(name, Anyone...)
	if err != nil {
		return wire.Approval{}, err
	}
	return a.actionView(x), nil
}

// ResolveAction records an operator's finding on an action in doubt, or withdraws one that has had no grant.
func (a *Authority) ResolveAction(id auth.Identity, name string, req wire.ResolveRequest) (_ wire.Approval, err error) {
	c := a.call(id, "resolve")
	defer c.done(&err)
	x, err := c.action(name, wire.Operator)
	err = cmp.Or(err, oneOf("outcome", req.Outcome, wire.Applied, wire.NotApplied), validReason(req.Reason), a.Ready())
	switch {
	case err != nil:
		return wire.Approval{}, err
	case x.State == req.Outcome:
		return x.Approval, nil
	case x.finished():
		return wire.Approval{}, x.alreadyFinished()
	case x.State == wire.Active && x.Closed == 0:
		return wire.Approval{}, fence.Errorf(fence.ScopeBusy, "%s still has the grant for action %s. Hold %s first.", x.ClaimedBy, name, x.Scope)
	case x.hasHadNoGrant() && req.Outcome == wire.Applied:
		return wire.Approval{}, fence.Errorf(fence.Invalid, "outcome: action %s has had no grant, so it can only be withdrawn as not_applied", name)
	}
	x.ResolvedBy, x.Decision = id.Name, req.Reason
	a.moveAction(x, req.Outcome, id.Name, req.Reason, "")
	return x.Approval, nil
}
