package authority

import (
	"cmp"
	"encoding/json"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// Bounds on effects that are open or unknown.
const (
	maxEffects         = 100_000
	maxEffectsPerGrant = 1000
)

const maxFingerprint = 16 << 10

// effect stays in memory while it is open or unknown.
type effect struct {
	wire.Effect
	// RequestID is that of the request that was told to make the call. It is
	// empty if that request had none.
	RequestID string `json:"request_id,omitempty"`
	// Fingerprint is a keyed hash of the caller's, whose text may hold a secret.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// sameCall refuses to begin a key again for another request, unless its last attempt certainly
// did nothing. Where one of the two has no fingerprint there is nothing to compare.
func (e *effect) sameCall(again *effect) error {
	if e.State == wire.Failed || e.Fingerprint == "" || again.Fingerprint == "" || e.Fingerprint == again.Fingerprint {
		return nil
	}
	return fence.Errorf(fence.KeyReused, "%s began the effect %q on %s for a request with another fingerprint, and it is %s. "+
		"Do not make the call. Use a new key for a new call, or see the earlier one: picket effect show %s", e.Executor, e.Key, e.Scope, e.State, e.ID)
}

func (e *effect) unreconciled() error {
	return fence.Errorf(fence.Unreconciled, "Nobody knows yet whether %s completed the effect %q on %s. An operator must check the service, "+
		"then run: picket effect resolve %s --outcome done|failed --reason TEXT", e.Executor, e.Key, e.Scope, e.ID)
}

// effectSet holds the effects that are open or unknown.
type effectSet struct {
	ownedIndex[*effect]
	byID map[string]*effect
}

// add replaces any effect with the same id, which may be another executor's.
func (s effectSet) add(e *effect) {
	s.remove(e.ID)
	s.setFor(e.Executor, e.Scope, e.ID, e)
	s.byID[e.ID] = e
}

func (s effectSet) remove(id string) {
	if e := s.byID[id]; e != nil {
		s.deleteFor(e.Executor, e.Scope, id)
		delete(s.byID, id)
	}
}

func (a *Authority) findEffect(id string) *effect {
	if e := a.effects.byID[id]; e != nil {
		return e
	}
	if e := new(effect); ValidName("id", id) == nil && a.lookup(kindEndedEffect, id, e) {
		return e
	}
	return nil
}

func (a *Authority) storeEffect(e *effect) {
	if e.State == wire.Open || e.State == wire.Unknown {
		a.effects.add(e)
		a.put(kindEffect, e.ID, e)
		return
	}
	a.effects.remove(e.ID)
	a.remove(kindEffect, e.ID)
	a.archive(kindEndedEffect, e.ID, e)
	a.queue.recheck(e.Scope)
}

func (e *effect) event(kind, actor string) wire.Event {
	return wire.Event{Kind: kind, Scope: e.Scope, Actor: actor, Executor: e.Executor, GrantEpoch: e.Epoch, Subject: e.ID, Key: e.Key, State: e.State}
}

// blockingEffect returns an effect that keeps some scopes from passing to another owner, or nil.
func (a *Authority) blockingEffect(scopes []fence.Scope) *effect {
	for e := range a.effects.overlapping(scopes...) {
		if a.policies.inForce(e.Scope).Effects == wire.EffectsBlock {
			return e
		}
	}
	return nil
}

// orphanEffects makes the effects that an ended grant left open unknown. There may be
// very many under one hold, so recordOrphans stores that later, with the grant's end.
func (a *Authority) orphanEffects(g *grant) {
	if g.Supervise {
		return
	}
	for e := range a.effects.of(g.Executor).overlapping(g.scopes...) {
		if e.Epoch == g.Epoch && e.State == wire.Open {
			e.State, g.orphans = wire.Unknown, append(g.orphans, e)
		}
	}
}

func (a *Authority) recordOrphans(g *grant) {
	for _, e := range g.orphans {
		if a.effects.byID[e.ID] == e { // it may have been resolved or begun again since
			a.put(kindEffect, e.ID, e)
			event := e.event(wire.EventEffectChanged, self)
			event.Epoch, event.Detail = g.ending.Epoch, "its grant ended while it was open"
			a.emit(event)
		}
	}
}

// BeginEffect records a call before it is made. For a key that is done it
// returns the earlier result, and the call must not be made again.
//
// Several processes may share a grant, so an open effect is returned only to a
// retry of the request that began it. Requests without an id cannot be told
// apart, and count as retries of each other.
func (a *Authority) BeginEffect(id auth.Identity, req wire.EffectRequest) (_ wire.Effect, err error) {
	c := a.call(id, "effect")
	defer c.done(&err)
	g, err := c.owner(req.Scope, req.Grant)
	if err = cmp.Or(err, ValidKey("key", req.Key, maxKey), validText("description", req.Description, maxReason),
		optionalKey("request_id", req.RequestID), validText("fingerprint", req.Fingerprint, maxFingerprint), a.Ready()); err != nil {
		return wire.Effect{}, err
	}
	if err := g.mayWrite(); err != nil {
		return wire.Effect{}, err
	}
	if g.Action != "" {
		return wire.Effect{}, fence.Errorf(fence.RequestMismatch, "This grant allows only the request approved as action %q, and no effect.", g.Action)
	}
	e := &effect{RequestID: req.RequestID, Effect: wire.Effect{
		ID: a.mac("effect", string(c.scope), req.Key), Key: req.Key, Scope: c.scope, State: wire.Open,
		Description: req.Description, Executor: id.Name, Epoch: g.Epoch, BeganAt: a.now.Wall,
	}}
	if req.Fingerprint != "" {
		e.Fingerprint = a.mac("fingerprint", e.ID, req.Fingerprint)
	}
	if earlier := a.findEffect(e.ID); earlier != nil {
		if err := earlier.sameCall(e); err != nil {
			return wire.Effect{}, err
		}
		if earlier.State == wire.Open && earlier.RequestID != req.RequestID {
			return wire.Effect{}, fence.Errorf(fence.ScopeBusy, "Another caller under this grant began the effect %q on %s and has not finished it. "+
				"Do not make the call. To see how it ends: picket effect show %s", e.Key, e.Scope, e.ID)
		}
		if earlier.State == wire.Done || earlier.State == wire.Open {
			return earlier.Effect, nil
		}
		if e.Carried = earlier.State == wire.Unknown; e.Carried && a.policies.inForce(e.Scope).Effects != wire.EffectsCarry {
			return wire.Effect{}, earlier.unreconciled()
		}
		if e.Carried {
			e.Fingerprint = cmp.Or(e.Fingerprint, earlier.Fingerprint)
		}
	}
	if err := a.roomForEffect(g); err != nil && !e.Carried {
		return wire.Effect{}, err
	}
	if e.Fingerprint != "" { // an older server would drop it, and answer any request with this one's result
		a.head.Version = max(a.head.Version, proposalsFormat)
	}
	a.storeEffect(e)
	event := e.event(wire.EventEffectBegan, id.Name)
	event.Detail = e.Description
	a.change(event)
	return e.Effect, nil
}

func (a *Authority) roomForEffect(g *grant) error {
	count := 0
	for range a.effects.overlapping(g.scopes...) {
		count++
	}
	if count >= maxEffectsPerGrant || a.effects.len() >= maxEffects {
		return fence.Errorf(fence.TooLarge, "%d effects are unfinished in %s and %d in all; the limits are %d and %d. Finish or resolve some first.",
			count, g.Scope, a.effects.len(), maxEffectsPerGrant, maxEffects)
	}
	return nil
}

// effect finds an effect and allows the caller on its scope.
func (c *call) effect(id string, roles ...wire.Role) (*effect, error) {
	if err := c.role(roles...); err != nil {
		return nil, err
	}
	e := c.a.findEffect(id)
	if e == nil {
		return nil, fence.Errorf(fence.NotFound, "There is no effect %.64q. See the unfinished ones: picket effect list", id)
	}
	c.subject = e.ID
	return e, c.allow(e.Scope, roles...)
}

// FinishEffect records the outcome that the owner reports. After its grant has
// ended the report is kept as evidence and rejected.
func (a *Authority) FinishEffect(id auth.Identity, effectID string, req wire.FinishRequest) (_ wire.Effect, err error) {
	c := a.call(id, "finish")
	defer c.done(&err)
	e, err := c.effect(effectID, wire.Worker)
	if err = cmp.Or(err, oneOf("outcome", req.Outcome, wire.Done, wire.Failed, wire.Unknown), validResult(req.Result)); err != nil {
		return wire.Effect{}, err
	}
	// That this attempt did nothing leaves open whether the earlier one made the call.
	if e.Carried && e.Epoch == req.Grant.Epoch() && req.Outcome == wire.Failed {
		req.Outcome = wire.Unknown
	}
	g, err := c.owner(string(e.Scope), req.Grant)
	if fence.CodeOf(err).Fenced() {
		a.lateReport(e, id.Name, req)
	}
	if err = cmp.Or(err, a.Ready()); err != nil {
		return wire.Effect{}, err
	}
	switch {
	case e.Epoch != g.Epoch:
		return wire.Effect{}, fence.Errorf(fence.Unreconciled, "The effect %q began under epoch %d. Begin it under your own grant before you report on it.", e.Key, e.Epoch)
	case e.State == req.Outcome:
		return e.Effect, nil
	case e.State != wire.Open && e.State != wire.Unknown:
		return wire.Effect{}, e.alreadyFinished()
	}
	a.finishEffect(e, req.Outcome, req.Result, id.Name, "")
	return e.Effect, nil
}

func (e *effect) alreadyFinished() error {
	return fence.Errorf(fence.KeyReused, "The effect %q is already recorded as %s, and that stands.", e.Key, e.State)
}

func (a *Authority) finishEffect(e *effect, outcome string, result json.RawMessage, by, reason string) {
	e.State, e.Result = outcome, result
	a.storeEffect(e)
	event := e.event(wire.EventEffectChanged, by)
	event.Reason = reason
	a.change(event)
}

// lateReport keeps one report for each effect and ended grant.
func (a *Authority) lateReport(e *effect, executor string, req wire.FinishRequest) {
	ended := a.endedAs(req.Grant)
	if ended == nil || ended.Executor != executor || !ended.covers(e.Scope) {
		return
	}
	key := e.ID + "\n" + epochKey(req.Grant.Epoch())
	var earlier string
	if a.lookup(kindLateReport, key, &earlier) {
		return
	}
	a.archive(kindLateReport, key, req.Outcome)
	if e.Epoch == req.Grant.Epoch() && e.State == wire.Unknown {
		e.LateReport, e.Result = req.Outcome, req.Result
		a.storeEffect(e)
	}
	event := e.event(wire.EventLateReport, executor)
	event.State, event.Executor, event.GrantEpoch = req.Outcome, executor, req.Grant.Epoch()
	a.emit(event)
}

// ResolveEffect records an operator's finding on an unknown effect.
func (a *Authority) ResolveEffect(id auth.Identity, effectID string, req wire.ResolveRequest) (_ wire.Effect, err error) {
	c := a.call(id, "resolve")
	defer c.done(&err)
	e, err := c.effect(effectID, wire.Operator)
	err = cmp.Or(err, oneOf("outcome", req.Outcome, wire.Done, wire.Failed, wire.Unknown), validResult(req.Result), validReason(req.Reason), a.Ready())
	switch {
	case err != nil:
		return wire.Effect{}, err
	case !req.ExpectBeganAt.IsZero() && !req.ExpectBeganAt.Equal(e.BeganAt):
		return wire.Effect{}, fence.Errorf(fence.PreconditionFailed, "The effect %q has changed: %s began it again at %s. Find out how that attempt ended, and resolve it anew.",
			e.Key, e.Executor, timestamp(e.BeganAt))
	case e.State == wire.Open:
		return wire.Effect{}, fence.Errorf(fence.ScopeBusy, "%s still owns %s and may be making this call now. Hold the scope first.", e.Executor, e.Scope)
	case e.State == req.Outcome:
		return e.Effect, nil
	case e.State != wire.Unknown:
		return wire.Effect{}, e.alreadyFinished()
	}
	e.ResolvedBy = id.Name
	if req.Result == nil && e.LateReport == req.Outcome {
		req.Result = e.Result // the operator confirms what the worker reported
	}
	a.finishEffect(e, req.Outcome, req.Result, id.Name, req.Reason)
	return e.Effect, nil
}

// Effect returns one effect, finished or not.
func (a *Authority) Effect(id auth.Identity, effectID string) (_ wire.Effect, err error) {
	c := a.call(id, "read")
	defer c.done(&err)
	e, err := c.effect(effectID, Anyone...)
	if err != nil {
		return wire.Effect{}, err
	}
	return e.Effect, nil
}
