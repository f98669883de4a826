// A gate stands before a service that checks no grant. It takes a permit before each
// call, and finishes that permit when the call can do nothing more.
//
//	begin ──▶ open ──▶ done or failed     by the gate, or by an operator's resolve
//	            └────▶ unknown ──▶ done or failed
//
// Picket cannot stop a call under way, so a permit never expires, and the end of its grant
// does not change it. From then until it is done or failed, it keeps that grant's scopes
// closed and the holds on them partial.
//
// A begin opens something, so the witness has it before the gate does. A finish only
// closes: if a restore loses it, the permit is merely open again. It is therefore accepted
// under a hold, under a seal and without the witness. A finish may overtake its begin, and
// is then recorded all the same, so that the begin finds its id used.

package authority

import (
	"cmp"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// Bounds on permits that are open or unknown.
const (
	maxPermits            = 100_000
	maxPermitsPerExecutor = 10_000
	maxPermitsPerGrant    = 1000
)

// operationPermit is the operation of a call that a gate was refused.
const operationPermit = "permit"

func (p *permit) event(kind, actor string) wire.Event {
	return wire.Event{Kind: kind, Scope: p.Scope, Actor: actor, Executor: p.Executor, GrantEpoch: p.Epoch, Target: p.Target, Subject: p.ID, State: p.State}
}

// blockError explains why the permit of an ended grant keeps a scope closed.
func (p *permit) blockError() error {
	if p.State == wire.Open {
		return fence.Errorf(fence.ScopeBusy, "A call that %s began through the gate %s at %s has not ended, although its grant has. Try again later, or ask with a wait. "+
			"If the gate has crashed, an operator must settle the call: picket permit show %s", p.Executor, p.Target, timestamp(p.BeganAt), p.ID)
	}
	return fence.Errorf(fence.Unreconciled, "Nobody knows yet whether a call of %s through the gate %s has ended. An operator must check the service, "+
		"then run: picket permit resolve %s --outcome done|failed --reason TEXT", p.Executor, p.Target, p.ID)
}

func (p *permit) alreadyFinished() error {
	return fence.Errorf(fence.KeyReused, "The permit %s is already recorded as %s, and that stands.", p.ID, p.State)
}

func (p *permit) belongsTo(gate auth.Identity) error {
	if p.Gate == gate.Name {
		return nil
	}
	return fence.Errorf(fence.Forbidden, "The permit %s is another gate's. Only that gate can finish it, or an operator: picket permit resolve %[1]s", p.ID)
}

func (a *Authority) findPermit(id string) *permit {
	if p := a.permits.byID[id]; p != nil {
		return p
	}
	if p := (&permit{calls: &grantCalls{}}); a.lookup(kindEndedPermit, id, p) {
		return p
	}
	return nil
}

// BeginPermit checks a worker's grant for a gate, and records the call before the gate makes it.
// The grant is checked before the id, so a refusal says nothing about an earlier attempt.
func (a *Authority) BeginPermit(id auth.Identity, req wire.PermitRequest) (_ wire.Permit, err error) {
	c := a.call(id, operationPermit)
	defer c.done(&err)
	c.submitted = req.Grant.Epoch()
	scope, err := c.parse("scope", req.Scope, wire.GateRole)
	if err = cmp.Or(err, validPermit(req), a.Ready()); err != nil {
		return wire.Permit{}, err
	}
	g, err := c.checkAtGate(req, scope)
	if err != nil {
		return wire.Permit{}, err
	}
	p := &permit{Permit: wire.Permit{
		ID: req.ID, State: wire.Open, Target: req.Target, Scope: scope, Gate: id.Name, Instance: req.Instance,
		Executor: g.Executor, Epoch: g.Epoch, Description: req.Description, BeganAt: a.now.Wall,
	}}
	if earlier := a.findPermit(p.ID); earlier != nil {
		if p.BeganAt = earlier.BeganAt; p.Permit != earlier.Permit {
			return wire.Permit{}, fence.Errorf(fence.KeyReused, "The permit %s is finished, or is that of another call. Do not make this call; each needs a new random id.", p.ID)
		}
		return p.Permit, nil
	}
	if err := a.roomForPermit(g); err != nil {
		return wire.Permit{}, err
	}
	a.permits.add(p)
	a.put(kindPermit, p.ID, p)
	event := p.event(wire.EventPermitBegan, id.Name)
	event.Detail = p.Description
	a.change(event)
	return p.Permit, nil
}

func validPermit(req wire.PermitRequest) error {
	if req.Executor != "" {
		if err := ValidKey("executor", req.Executor, maxExecutor); err != nil {
			return err
		}
	}
	return cmp.Or(ValidName("id", req.ID), ValidKey("target", req.Target, maxName), ValidKey("instance", req.Instance, maxKey),
		validText("description", req.Description, wire.MaxPermitText))
}

// checkAtGate is the check of every receiver, made on a gate's behalf.
func (c *call) checkAtGate(req wire.PermitRequest, scope fence.Scope) (*grant, error) {
	a := c.a
	t, err := a.targets.gate(req.Target)
	if err != nil {
		return nil, err
	}
	c.receiver = t.Name
	if state, detail := t.broken(scope); state != "" {
		return nil, fence.Errorf(fence.ReceiverSealed, "The gate %s is %s, and lets no call through: %s.", t.Name, state, detail)
	}
	g, state := a.stateFor(req.Grant, nil)
	attempt := fence.Attempt{Grant: req.Grant, Executor: req.Executor, Scope: scope}
	if g != nil {
		c.executor, attempt.Executor = g.Executor, g.callerAt(t.Name, req.Executor)
	} else if a.authentic(req.Grant) {
		c.executor = cmp.Or(a.endedAs(req.Grant), &endedGrant{}).Executor
	}
	h := a.holds.againstWriting(c.executor, scope)
	state.Held = h != nil
	if err := fence.Check(state, attempt, a.now.Wall); err != nil {
		// Anyone who can reach the gate can get here, so only a grant that was really issued is told more.
		if a.authentic(req.Grant) {
			err = a.explain(err, req.Grant, h)
		}
		return nil, err
	}
	if !slices.ContainsFunc(t.enforced, func(prefix fence.Scope) bool { return prefix.Covers(scope) }) {
		return nil, fence.Errorf(fence.Forbidden, "The gate %s protects nothing that covers %s, so it lets no call through there. "+
			"An admin runs: picket protect %[1]s NAME --scope %[2]s", t.Name, scope)
	}
	return g, g.mayWrite()
}

// callerAt returns the executor that a gate's caller counts as. A gate that does not know
// its caller takes the grant's word, unless the grant is bound to a login there.
func (g *grant) callerAt(gate, caller string) string {
	switch login := g.Logins[gate]; {
	case login == "":
		return cmp.Or(caller, g.Executor)
	case caller == login:
		return g.Executor
	}
	return "a caller other than its login at " + gate
}

func (a *Authority) roomForPermit(g *grant) error {
	ofGrant, ofExecutor, all := a.permits.countOf(g.Epoch), a.permits.byExecutor[g.Executor], len(a.permits.byID)
	if ofGrant < maxPermitsPerGrant && ofExecutor < maxPermitsPerExecutor && all < maxPermits {
		return nil
	}
	return fence.Errorf(fence.TooLarge, "%d calls are open or unknown under this grant, %d of %s and %d in all; the limits are %d, %d and %d. "+
		"Wait for some to end, or have an operator settle them: picket permit list", ofGrant, ofExecutor, g.Executor, all, maxPermitsPerGrant, maxPermitsPerExecutor, maxPermits)
}

// FinishPermit records a gate's word on how a call ended. If noRoom is set, it is the answer
// unless the permit is blocking: the disk's last space is for holds and what they wait on.
func (a *Authority) FinishPermit(id auth.Identity, permitID string, req wire.PermitFinish, noRoom error) (_ wire.Permit, err error) {
	c := a.call(id, "permit finish")
	defer c.done(&err)
	err = cmp.Or(c.role(wire.GateRole), ValidName("id", permitID), oneOf("outcome", req.Outcome, wire.Done, wire.Failed, wire.Unknown),
		validText("detail", req.Detail, wire.MaxPermitText), a.witness.notDisplaced())
	if err != nil {
		return wire.Permit{}, err
	}
	c.subject = permitID
	p := a.findPermit(permitID)
	switch {
	case noRoom != nil && (p == nil || !p.view().Blocking):
		return wire.Permit{}, noRoom
	case p == nil:
		p = &permit{Permit: wire.Permit{ID: permitID, Gate: id.Name}, calls: &grantCalls{}}
		a.usesGates()
	case p.Gate != id.Name:
		return wire.Permit{}, p.belongsTo(id)
	case p.ResolvedBy != "":
		a.latePermitReport(p, req)
		return p.view(), nil
	case p.State == req.Outcome:
		return p.view(), nil
	case !p.unfinished():
		return wire.Permit{}, p.alreadyFinished()
	}
	p.Detail = req.Detail
	event := a.movePermit(p, req.Outcome, id.Name)
	event.Detail = req.Detail
	a.emit(event)
	return p.view(), nil
}

// latePermitReport keeps a gate's first report on a permit that an operator has resolved, since
// it may show that the call was still under way then.
func (a *Authority) latePermitReport(p *permit, req wire.PermitFinish) {
	if p.LateReport != "" {
		return
	}
	p.LateReport = req.Outcome
	a.archive(kindEndedPermit, p.ID, p)
	event := p.event(wire.EventLateReport, p.Gate)
	event.State, event.Detail = req.Outcome, req.Detail
	a.emit(event)
}

// movePermit stores a permit in a new state, and returns the event for that.
func (a *Authority) movePermit(p *permit, state, by string) wire.Event {
	p.State, p.FinishedAt = state, a.now.Wall
	switch kept := a.permits.byID[p.ID] != nil; {
	case !kept:
		a.archive(kindEndedPermit, p.ID, p)
	case p.unfinished():
		a.put(kindPermit, p.ID, p)
	default:
		a.permits.remove(p)
		a.remove(kindPermit, p.ID)
		a.archive(kindEndedPermit, p.ID, p)
		if c := p.calls; c.drained() && c.EndedAt != 0 {
			a.remove(kindGrantCalls, epochKey(c.Epoch))
			for _, scope := range c.Scopes {
				a.queue.recheck(scope)
			}
		}
	}
	return p.event(wire.EventPermitChanged, by)
}

// permit finds a permit that the caller may see.
func (c *call) permit(id string, roles ...wire.Role) (*permit, error) {
	if err := cmp.Or(c.role(roles...), ValidName("id", id)); err != nil {
		return nil, err
	}
	p := c.a.findPermit(id)
	if p == nil {
		return nil, fence.Errorf(fence.NotFound, "There is no permit %s. See the unfinished ones: picket permit list", id)
	}
	if c.subject = id; c.id.Has(wire.GateRole) {
		return p, p.belongsTo(c.id)
	}
	return p, c.allow(cmp.Or(p.Scope, fence.Root), roles...)
}

// ResolvePermit records an operator's word that a call is over. The permit may still be
// open, because a gate that has crashed finishes nothing.
func (a *Authority) ResolvePermit(id auth.Identity, permitID string, req wire.PermitResolution) (_ wire.Permit, err error) {
	c := a.call(id, "permit resolve")
	defer c.done(&err)
	p, err := c.permit(permitID, wire.Operator)
	switch err = cmp.Or(err, oneOf("outcome", req.Outcome, wire.Done, wire.Failed), validReason(req.Reason), a.Ready()); {
	case err != nil:
		return wire.Permit{}, err
	case p.State == req.Outcome:
		return p.view(), nil
	case !p.unfinished():
		return wire.Permit{}, p.alreadyFinished()
	}
	p.ResolvedBy = id.Name
	event := a.movePermit(p, req.Outcome, id.Name)
	event.Reason = req.Reason
	a.change(event)
	return p.view(), nil
}

// Permit returns one permit, finished or not.
func (a *Authority) Permit(id auth.Identity, permitID string) (_ wire.Permit, err error) {
	c := a.call(id, "read")
	defer c.done(&err)
	p, err := c.permit(permitID, StaffAndGates...)
	if err != nil {
		return wire.Permit{}, err
	}
	return p.view(), nil
}

// Permits lists the open and unknown permits, of one target and one instance if those are given. A gate sees its own alone.
func (a *Authority) Permits(id auth.Identity, q wire.ListQuery, target, instance string) (rows []wire.Permit, next string, _ error) {
	l, err := a.listingFor(id, StaffAndGates, q, wire.Open, wire.Unknown)
	if err == nil && target != "" { // so that a mistyped name is not answered "none"
		_, err = a.targets.gate(target)
	}
	if err != nil {
		return nil, "", err
	}
	rows, next = collect(a.permits.listed, l, func(p *permit) (wire.Permit, bool) {
		chosen := (target == "" || target == p.Target) && (instance == "" || instance == p.Instance) && l.inState(p.State)
		allowed := id.Covers(p.Scope) && (!id.Has(wire.GateRole) || p.Gate == id.Name)
		return p.view(), chosen && allowed && (l.Search == "" || l.finds(p.Scope, p.Executor+"\n"+p.Target+"\n"+p.ID+"\n"+p.Description))
	})
	return rows, next, nil
}
