// The rows that grants change stay in the target's own record. The ledger keeps a digest of
// each transaction in the evidence, how far it has collected those, and the record's retention.

package authority

import (
	"cmp"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// RecordState is what the ledger knows of a target's record of changes.
type RecordState struct {
	// Scopes cover every resource that keeps a record or ever did, since a record outlives its protection.
	Scopes []fence.Scope `json:"scopes,omitempty"`
	// After is the seq of the last event before the record began.
	After int64 `json:"after,omitempty"`
	// Cursor says how far the evidence has the record's transactions.
	Cursor       string    `json:"cursor,omitempty"`
	RetainMs     int64     `json:"retain_ms,omitempty"`
	PrunedBefore time.Time `json:"pruned_before,omitzero"`
	// Late has the time at which a record began, for each resource that was protected without one until then.
	Late map[string]time.Time `json:"late,omitempty"`
}

// Retention returns how long a change is kept.
func (r RecordState) Retention() time.Duration {
	return cmp.Or(millis(r.RetainMs), wire.DefaultRecordRetention)
}

func (r RecordState) view() *wire.Record {
	if r.Scopes == nil {
		return nil
	}
	return &wire.Record{RetainMs: r.Retention().Milliseconds(), PrunedBefore: r.PrunedBefore}
}

// beginRecord notes those of some protections that keep a record.
func (a *Authority) beginRecord(t *targetState, protections []wire.Protection) {
	scopes := slices.Clone(t.Record.Scopes)
	for _, p := range protections {
		if p.Record {
			scopes = append(scopes, prefixOf(p))
		}
	}
	if scopes == nil {
		return
	}
	if t.Record.Scopes == nil {
		t.Record.After = a.seq
	}
	t.Record.Scopes = newScopeSet(scopes...).within(maxProtections)
}

// noteLateRecords is called before some protections replace the target's. It forgets what is older than the retention.
func (a *Authority) noteLateRecords(t *targetState, protections []wire.Protection) {
	late := map[string]time.Time{}
	for _, old := range t.Protections {
		if !old.Record && slices.ContainsFunc(protections, func(p wire.Protection) bool { return p.Record && p.Resource == old.Resource }) {
			late[old.Resource] = a.now.Wall
		} else if began := t.Record.Late[old.Resource]; a.now.Wall.Sub(began) < t.Record.Retention() {
			late[old.Resource] = began
		}
	}
	if t.Record.Late = nil; len(late) > 0 {
		t.Record.Late = late
	}
}

// RecordOf returns the state of a target's record, and whether it may be collected and pruned
// now. It may not while the ledger or the target could be an old copy.
func (a *Authority) RecordOf(name string) (_ RecordState, inStep bool) {
	t, err := a.targets.get(name)
	if err != nil {
		return RecordState{}, false
	}
	state, _ := t.connection()
	return t.Record, t.Record.Scopes != nil && a.Ready() == nil && t.Restored == nil && state == wire.Ready
}

// Collected puts transactions into the evidence. They were read from the cursor from, and are dropped
// if that is no longer the stored one, so that none enters twice. It reports whether it took them.
func (a *Authority) Collected(name, from, next string, transactions []target.Transaction) bool {
	if r, inStep := a.RecordOf(name); !inStep || r.Cursor != from {
		return false
	}
	for _, x := range transactions {
		scope, _ := fence.ParseScope(string(x.Scope))
		a.emit(wire.Event{
			Kind: wire.EventRecorded, Target: name, Scope: cmp.Or(scope, fence.Root), Actor: clip(x.Executor, maxExecutor), Epoch: x.Epoch,
			Subject: clip(x.ID, maxKey), Count: x.Changes, Digest: clip(x.Digest, maxKey), WrittenAt: x.Time.UTC(),
		})
	}
	t, _ := a.targets.get(name)
	t.Record.Cursor = next
	a.storeTarget(t)
	return true
}

// RetainRecord sets how long a target keeps each change.
func (a *Authority) RetainRecord(id auth.Identity, name string, req wire.RetainRequest) (_ wire.Target, err error) {
	c := a.call(id, "target retain")
	defer c.done(&err)
	t, err := c.target(name, wire.Admin)
	if err = cmp.Or(err, validReason(req.Reason), ValidMillis("retain_ms", req.RetainMs, MinRetention, maxTokenTTL), a.Ready()); err != nil {
		return wire.Target{}, err
	}
	if req.RetainMs == 0 {
		return wire.Target{}, fence.Errorf(fence.Invalid, "retain_ms is missing; it must be at least %d (%v)", MinRetention.Milliseconds(), MinRetention)
	}
	if t.Record.Scopes == nil {
		return wire.Target{}, fence.Errorf(fence.Invalid, "The target %s keeps no record of changes. Begin one with: picket protect %[1]s RESOURCE --scope SCOPE --record", name)
	}
	t.Record.RetainMs = req.RetainMs
	a.storeTarget(t)
	a.change(wire.Event{Kind: wire.EventTargetChanged, Actor: id.Name, Target: name, State: "retaining", Reason: req.Reason, Detail: "changes are kept for " + t.Record.Retention().String()})
	return t.view(), nil
}

// BeginRecordPrune records that a target's changes beyond its retention are about to go, and returns
// the time before which they may. Only that record lets an audit tell a prune from a loss.
func (a *Authority) BeginRecordPrune(name string) (before time.Time, err error) {
	r, inStep := a.RecordOf(name)
	if !inStep {
		return before, fence.Errorf(fence.Unavailable, "The target %s is not in step with the ledger.", name)
	}
	if before = a.now.Wall.Add(-r.Retention()); before.After(r.PrunedBefore) {
		t, _ := a.targets.get(name)
		t.Record.PrunedBefore = before
		a.storeTarget(t)
		a.change(wire.Event{Kind: wire.EventPruned, Target: name, Detail: "recorded changes before " + timestamp(before)})
	}
	return before, nil
}

// Recording is a target that may have recorded changes.
type Recording struct {
	Name  string
	Apply wire.TargetSource
	// Trouble, if set, is why its record cannot be trusted or reached.
	Trouble string
}

// Recordings returns the targets that have a record in some scopes, and lists what has none there.
// Changes before since are of no interest.
func (a *Authority) Recordings(scopes []fence.Scope, only string, since time.Time) (list []Recording, unrecorded []wire.Unrecorded, _ error) {
	if _, err := a.targets.get(only); err != nil && only != "" && only != wire.DocumentsReceiver {
		return nil, nil, err
	}
	reach := newScopeSet(slices.Clone(scopes)...)
	for _, t := range a.targets.all {
		if only != "" && only != t.Name {
			continue
		}
		lacks := func(resource, scope, detail string) {
			unrecorded = append(unrecorded, wire.Unrecorded{Target: t.Name, Resource: resource, Scope: scope, Detail: detail})
		}
		recorded := slices.ContainsFunc(t.Record.Scopes, reach.overlaps)
		if t.Retired || t.Missing {
			if _, detail := t.broken(); recorded || t.coversAny(scopes) {
				lacks("", "", detail)
			}
			continue
		}
		if slices.ContainsFunc(t.Unlisted, reach.overlaps) {
			lacks("", "", "it protects resources that the restored ledger does not know; run picket protect for each again")
		}
		for _, p := range t.Protections {
			switch began := t.Record.Late[p.Resource]; {
			case len(unrecorded) >= wire.MaxListed || !reach.overlaps(prefixOf(p)):
			case t.isGate():
				lacks(p.Resource, p.Scope, "calls through a gate cannot be taken back; picket events --kind permit_began lists them")
			case !p.Record:
				lacks(p.Resource, p.Scope, "it keeps no record of changes")
			case since.Before(began) && a.now.Wall.Sub(began) < t.Record.Retention():
				lacks(p.Resource, p.Scope, "it was protected without a record until "+timestamp(began))
			}
		}
		if !recorded {
			continue
		}
		if since.Before(t.Record.PrunedBefore) {
			lacks("", "", "its changes before "+timestamp(t.Record.PrunedBefore)+" have been pruned")
		}
		r := Recording{Name: t.Name, Apply: t.Apply}
		if t.Restored != nil {
			_, r.Trouble = t.broken()
		}
		list = append(list, r)
	}
	return list, unrecorded, nil
}

// GrantScopes returns the scopes of an open or ended grant, or nil if no grant with that epoch is remembered.
func (a *Authority) GrantScopes(epoch fence.Epoch) []fence.Scope {
	if g := a.grants.byEpoch[epoch]; g != nil {
		return g.scopes
	}
	if e := a.endedAt(epoch); e != nil {
		return e.Also.After(e.Scope)
	}
	return nil
}

// Covering returns at most as many scopes as one grant may have, which together cover all of these.
func Covering(scopes []fence.Scope) []fence.Scope {
	return newScopeSet(slices.Clone(scopes)...).within(fence.MaxGrantScopes)
}

// Common returns the scopes that lie within both some and others.
func Common(some, others []fence.Scope) []fence.Scope {
	var both []fence.Scope
	for _, scope := range some {
		for _, other := range others {
			if scope.Covers(other) {
				both = append(both, other)
			} else if other.Covers(scope) {
				both = append(both, scope)
			}
		}
	}
	return newScopeSet(both...).widest()
}
