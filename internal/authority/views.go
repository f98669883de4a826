package authority

import (
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// Scope reports on a scope.
func (a *Authority) Scope(id auth.Identity, text string) (_ wire.Scope, err error) {
	c := a.call(id, "read")
	defer c.done(&err)
	scope, err := c.view(text, Anyone...)
	if err != nil {
		return wire.Scope{}, err
	}
	return a.ScopeView(id, scope), nil
}

// ScopeView reports on a scope that id is allowed to see.
func (a *Authority) ScopeView(id auth.Identity, scope fence.Scope) wire.Scope {
	s := a.summary(id, scope)
	v := wire.Scope{
		Scope: scope, State: s.State, Epoch: s.Epoch, Holder: s.Holder, Waiters: []wire.Waiter{},
		Outstanding: a.unfinished([]fence.Scope{scope}, "", id), Policy: a.policies.inForce(scope), Seal: a.head.Seal,
	}
	permits := outstandingPermits(a.permits.bearingOn(visibleParts(id, scope)), id)
	v.Truncated = len(v.Outstanding) == wire.MaxListed || len(permits) == wire.MaxListed
	v.Outstanding = append(v.Outstanding, permits...)
	room := func(n int) bool {
		v.Truncated = v.Truncated || n == wire.MaxListed
		return n < wire.MaxListed
	}
	for g := a.grants.holderOf(scope); g != nil && g.parent != nil; g = g.parent {
		v.Supervisors = slices.Insert(v.Supervisors, 0, a.holder(id, g.parent, scope))
	}
	var waiters []*waiter
	for _, part := range visibleParts(id, scope) {
		for under, g := range a.grants.placed(part) {
			if !under.Covers(scope) && !slices.ContainsFunc(v.Beneath, func(h wire.Holder) bool { return h.Epoch == g.Epoch && h.Scope == under }) {
				if !room(len(v.Beneath)) {
					break
				}
				v.Beneath = append(v.Beneath, a.holder(id, g, under))
			}
		}
		for l := range a.queue.lines.overlapping(part) {
			waiters = append(waiters, l.waiters[:min(len(l.waiters), wire.MaxListed+1)]...)
		}
	}
	slices.SortFunc(waiters, byPlace)
	for _, w := range slices.Compact(waiters) {
		if room(len(v.Waiters)) {
			v.Waiters = append(v.Waiters, a.waiterView(id, w))
		}
	}
	holds := a.holds.onScopes.overlapping(scope)
	if scope == fence.Root {
		holds = a.holds.all()
	}
	for h := range holds {
		if a.sees(id, h) && room(len(v.Holds)) {
			v.Holds = append(v.Holds, a.HoldView(id, HoldRef{h}))
		}
	}
	for _, t := range a.targets.all {
		if state, detail := t.shownState(scope); t.covers(scope) && state != wire.Ready && state != wire.Retired && slices.ContainsFunc(id.Scopes, t.covers) {
			v.Outstanding = append(v.Outstanding, wire.Outstanding{Kind: "target", ID: t.Name, State: state, Detail: detail})
		}
	}
	return v
}

func (a *Authority) sees(id auth.Identity, h *hold) bool {
	if h.Executor == "" {
		return id.Overlaps(h.Scope)
	}
	t := a.tokens[h.Executor]
	return id.Name == h.Executor || id.Covers(fence.Root) || t != nil && t.within(id)
}

func (a *Authority) summary(id auth.Identity, scope fence.Scope) wire.ScopeSummary {
	s := wire.ScopeSummary{Scope: scope, State: wire.Vacant, Epoch: a.epochOf(scope), Waiters: a.queue.countAt(scope)}
	if g := a.grants.holderOf(scope); g != nil {
		s.State, s.Holder = wire.Open, new(a.holder(id, g, scope))
	}
	if h := first(a.holds.onScopes.covering(scope)); h != nil {
		s.State, s.Containment = wire.Held, a.containment(h)
	}
	return s
}

// holder shows a grant under that one of its scopes which covers a scope.
func (a *Authority) holder(id auth.Identity, g *grant, covered fence.Scope) wire.Holder {
	under := g.scopes[slices.IndexFunc(g.scopes, func(scope fence.Scope) bool { return scope.Covers(covered) })]
	return wire.Holder{
		Scope: under, Executor: g.Executor, Epoch: g.Epoch, GrantedAt: g.GrantedAt, ExpiresAt: a.expiry(g),
		NotAfter: g.NotAfter, Job: g.Job, Attempt: g.Attempt, Action: g.Action,
		Also: visibleOthers(id, g.scopes, under), Supervise: g.Supervise, Parent: parentOf(g.Ancestors), Undo: g.Undo, Budget: a.budgetView(g),
		Opening: g.handover != nil, Rehearsal: g.rehearsesAt(), TTLMs: g.TTLMs, RemainingMs: a.lifetimeLeft(g),
	}
}

// visibleOthers returns the scopes that an identity may see, except one.
func visibleOthers(id auth.Identity, scopes []fence.Scope, except fence.Scope) fence.Scopes {
	return fence.ScopesOf(slices.DeleteFunc(slices.Clone(scopes), func(scope fence.Scope) bool { return scope == except || !id.Overlaps(scope) })...)
}

var blockNames = map[block]string{blockedByEffect: "effect", blockedByPermit: "permit", blockedByAction: "action", blockedByWitness: "witness", blockedByTarget: "target"}

func (a *Authority) waiterView(id auth.Identity, w *waiter) wire.Waiter {
	scope := w.scopes[slices.IndexFunc(w.scopes, id.Overlaps)]
	v := wire.Waiter{
		ID: w.name, Executor: w.executor, Scope: scope, Since: w.since, Job: w.req.Job, Attempt: w.req.Attempt,
		NeedsActivation: a.needsActivation(w) || a.holdAgainst(w) != nil,
		Also:            visibleOthers(id, w.scopes, scope), Supervise: w.req.Supervise,
		BlockedBy: blockNames[a.handoverBlock(w)],
	}
	if w.parent != nil {
		v.Parent = w.parent.Epoch
	}
	if w.action != nil {
		v.Action = w.action.Action
	}
	return v
}

// Status reports on the installation.
func (a *Authority) Status() wire.Status {
	s := wire.Status{
		Ledger: a.head.Ledger, PublicKey: a.head.PublicKey, Ready: true, Seal: a.head.Seal,
		Epoch: a.Epoch(), WitnessEpoch: a.witness.epoch, Events: a.seq,
		Grants: len(a.grants.byEpoch), Waiters: a.queue.len(), Holds: a.holds.listed.len(), Targets: len(a.targets.all),
	}
	s.Proposals = a.proposals.len()
	if err := a.Ready(); err != nil {
		s.Ready, s.Detail = false, fence.DetailOf(err)
	}
	if a.head.Seal == nil || a.witness.found == nil {
		s.WitnessError = a.witness.trouble
	}
	for h := range a.holds.all() {
		if a.containment(h) == wire.Partial {
			s.PartialHolds++
		}
	}
	blocked := map[fence.Scope]bool{}
	for _, e := range a.effects.byID {
		if e.State == wire.Unknown {
			s.Unknown++
			if a.policies.inForce(e.Scope).Effects == wire.EffectsBlock {
				blocked[e.Scope] = true
			}
		}
	}
	for _, x := range a.actions.byName {
		if x.State == wire.Unknown {
			s.Unknown++
		}
	}
	for _, t := range a.targets.all {
		t.count(&s, blocked)
	}
	a.permits.count(&s, blocked)
	s.BlockedScopes = len(blocked)
	return s
}

func (t *targetState) count(s *wire.Status, blocked map[fence.Scope]bool) {
	state, _ := t.shownState(fence.Root)
	if state == wire.Ready || state == wire.Pending || state == wire.Retired {
		return
	}
	s.TargetsDown++
	if state == wire.Sealed {
		s.TargetsSealed++
	}
	for _, prefix := range t.prefixes {
		if state, _ := t.shownState(prefix); state != wire.Ready && t.enforces(prefix) {
			blocked[prefix] = true
		}
	}
}
