package authority

import (
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// holdState returns a target's part in a hold. It rests on recorded facts alone,
// so an acknowledgement outlasts an outage or a restart, but not a restore.
func (t *targetState) holdState(h *hold) (state, detail string) {
	reach := h.reach()
	if state, detail := t.broken(reach...); state != "" {
		return state, detail
	}
	switch {
	case !t.acknowledged(max(h.Epoch, t.Changed)):
		if state, detail := t.shownState(h.home()); state == wire.Unreachable {
			return state, detail
		}
		return wire.Pending, "it has not acknowledged yet"
	case slices.ContainsFunc(reach, t.changingIn.overlaps):
		return wire.Pending, t.unfinishedChange()
	case slices.ContainsFunc(reach, t.observed.overlaps):
		return wire.Observing, "observe mode stops no write"
	}
	return wire.Acknowledged, ""
}

func contained(state string) bool {
	return state == wire.Acknowledged || state == wire.Drained || state == wire.Retired
}

func (a *Authority) containment(h *hold) string {
	if a.head.Seal != nil || a.witness.epoch < h.Epoch || first(a.permits.under(h)) != nil {
		return wire.Partial
	}
	for _, t := range a.targets.all {
		if t.coversAny(h.reach()) {
			if state, _ := t.holdState(h); !contained(state) {
				return wire.Partial
			}
		}
	}
	return wire.Full
}

// HoldSettled reports whether waiting longer is pointless: the hold is full, or
// what it lacks needs a person.
func (a *Authority) HoldSettled(ref HoldRef) bool {
	if a.head.Seal != nil {
		return true
	}
	for _, t := range a.targets.all {
		if t.coversAny(ref.h.reach()) {
			if state, _ := t.holdState(ref.h); state == wire.Pending || state == wire.Unreachable || state == wire.Obstructed {
				return false
			}
		}
	}
	return a.witness.epoch >= ref.h.Epoch && !anyPermit(a.permits.under(ref.h), func(p *permit) bool { return p.State == wire.Open })
}

// YetToEnforce names the targets that must enforce a hold, and have not acknowledged it.
func (a *Authority) YetToEnforce(ref HoldRef) (names []string) {
	for _, t := range a.targets.all {
		if !t.Retired && slices.ContainsFunc(ref.h.reach(), t.enforces) && !t.acknowledged(ref.h.Epoch) {
			names = append(names, t.Name)
		}
	}
	return names
}

// noteAcks records when a target acknowledged each hold, and forgets that where it no longer stands.
func (a *Authority) noteAcks(t *targetState) {
	for h := range a.holds.all() {
		a.noteAck(t, h, a.draining(t, h))
	}
}

func (a *Authority) noteAck(t *targetState, h *hold, draining bool) {
	state, _ := t.holdState(h)
	_, noted := h.Acks[t.Name]
	if acked := state == wire.Acknowledged && t.coversAny(h.reach()) && !draining; acked == noted {
		return
	}
	if noted {
		delete(h.Acks, t.Name)
	} else {
		if h.Acks == nil {
			h.Acks = map[string]time.Time{}
		}
		h.Acks[t.Name] = a.now.Wall
		e := wire.Event{Kind: wire.EventAcknowledged, Scope: h.Scope, Executor: h.Executor, Target: t.Name, GrantEpoch: h.Epoch, Epoch: t.Acked.Epoch}
		if t.isGate() {
			e.State = wire.Drained
		}
		a.emit(e)
	}
	a.put(kindHold, h.key(), h)
}

// HoldView reports a hold, with the outstanding work that id may see.
func (a *Authority) HoldView(id auth.Identity, ref HoldRef) wire.Hold {
	h := ref.h
	v := wire.Hold{
		Scope: h.Scope, Executor: h.Executor, Epoch: h.Epoch, Reason: h.Reason, By: h.By, RequestedAt: h.At,
		EndedGrants: h.Ended, Containment: a.containment(h), Witnessed: a.witness.epoch >= h.Epoch,
		Targets:     []wire.Receiver{{Name: wire.DocumentsReceiver, Kind: wire.DocumentsReceiver, State: wire.Acknowledged, AcknowledgedAt: h.At}},
		Outstanding: []wire.Outstanding{}, Earlier: h.Earlier, Also: visibleOthers(id, h.Wider, h.Scope),
	}
	if !v.Witnessed {
		v.Outstanding = append(v.Outstanding, wire.Outstanding{Kind: "witness", ID: "witness", State: wire.Pending, Detail: a.witnessDetail()})
	}
	// Of a hold that is wider than its prefixes, an identity sees its own part, and whatever keeps the hold partial.
	reach, wider := h.reach(), h.Scope != "" && !id.Covers(h.Scope)
	if wider {
		reach = Common(reach, id.Scopes)
	}
	calls := countByGate(a.permits.under(h))
	for _, t := range a.targets.all {
		if !t.coversAny(h.reach()) && calls[t.Name] == (callCount{}) {
			continue
		}
		r := t.holdView(h, reach)
		if t.isGate() {
			r = asGate(r, calls[t.Name])
		}
		if contained(r.State) && !t.coversAny(reach) {
			continue
		}
		v.Targets = append(v.Targets, r)
		if !contained(r.State) {
			v.Outstanding = append(v.Outstanding, wire.Outstanding{Kind: "target", ID: t.Name, State: r.State, Detail: r.Detail})
		}
	}
	for i := range v.Targets {
		if last, ok := h.Rejections[v.Targets[i].Name]; ok {
			if wider { // it may be another team's worker
				last.Actor, last.Epoch = "", 0
			}
			v.Targets[i].LastRejection = &last
			if v.LastRejection == nil || last.Time.After(v.LastRejection.Time) {
				v.LastRejection = &last
			}
		}
	}
	v.Outstanding = append(v.Outstanding, a.unfinishedUnder(h, id)...)
	v.Outstanding = append(v.Outstanding, a.undosUnder(h, id)...)
	v.Coverage = a.coverage(id, h, v)
	return v
}

// holdView reports a target's part in a hold, with its resources in some scopes.
func (t *targetState) holdView(h *hold, shown []fence.Scope) wire.Receiver {
	r := wire.Receiver{Name: t.Name, Kind: t.Kind}
	if r.State, r.Detail = t.holdState(h); r.State == wire.Acknowledged {
		r.AcknowledgedAt = h.Acks[t.Name]
	}
	reached := r.State == wire.Observing || r.State == wire.Obstructed && t.acknowledged(max(h.Epoch, t.Changed))
	for _, p := range t.Protections {
		if !slices.ContainsFunc(shown, prefixOf(p).Overlaps) || len(r.Resources) == wire.MaxListed {
			continue
		}
		resource := wire.Resource{Name: p.Resource, State: r.State}
		if reached {
			resource.State, resource.Detail = t.resourceState(p, h.reach())
		}
		r.Resources = append(r.Resources, resource)
	}
	return r
}

// resourceState tells apart the resources of a target that has the hold.
func (t *targetState) resourceState(p wire.Protection, reach []fence.Scope) (state, detail string) {
	for _, o := range t.Obstacles {
		if slices.ContainsFunc(reach, o.Scope.Overlaps) && (o.Resource == p.Resource || o.Resource == "" && o.Scope.Overlaps(prefixOf(p))) {
			return wire.Obstructed, o.Detail
		}
	}
	if p.Mode == wire.Observe {
		return wire.Observing, ""
	}
	return wire.Acknowledged, ""
}

// unfinishedUnder lists what a hold does not settle. For an executor that includes the work
// of others in the scopes that it had delegated.
func (a *Authority) unfinishedUnder(h *hold, id auth.Identity) []wire.Outstanding {
	list := a.unfinished(h.reach(), h.Executor, id)
	for _, o := range a.unfinished(h.Delegated, "", id) {
		if len(list) < wire.MaxListed && !slices.Contains(list, o) {
			list = append(list, o)
		}
	}
	return append(list, outstandingPermits(a.permits.under(h), id)...)
}

// unfinished lists the effects and actions in some scopes whose outcome is not known.
func (a *Authority) unfinished(scopes []fence.Scope, executor string, id auth.Identity) []wire.Outstanding {
	list := []wire.Outstanding{}
	add := func(by string, o wire.Outstanding) bool {
		if (executor == "" || executor == by) && id.Overlaps(o.Scope) {
			list = append(list, o)
		}
		return len(list) < wire.MaxListed
	}
	for e := range distinct(a.effects.of(executor).overlapping(scopes...)) {
		if !add(e.Executor, wire.Outstanding{Kind: "effect", ID: e.ID, Key: e.Key, Scope: e.Scope, State: e.State, Detail: e.Description}) {
			return list
		}
	}
	for x := range a.actions.overlapping(scopes...) {
		if (x.State == wire.Active || x.State == wire.Unknown) && !slices.ContainsFunc(list, func(o wire.Outstanding) bool { return o.ID == x.Action }) &&
			!add(x.ClaimedBy, wire.Outstanding{Kind: "action", ID: x.Action, Scope: x.Scope, State: x.State, Detail: x.Reason}) {
			break
		}
	}
	return list
}
