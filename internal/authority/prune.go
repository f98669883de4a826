package authority

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// MinRetention keeps what a client that is still retrying may ask about.
const MinRetention = time.Hour

// marksPerStep bounds the scopes that one step of a prune looks at.
const marksPerStep = 2000

// Pruning is a prune under way. Nothing may be deleted before the witness has Epoch.
type Pruning struct {
	Epoch  fence.Epoch
	Before time.Time // zero: nothing is pruned by age
	// OldestGrant is the lowest epoch whose receipts may still be needed.
	OldestGrant fence.Epoch
	// Targets are those whose receipts may go: no action waits to be settled by one.
	Targets []string

	cursor string
}

// Retention is the identity under which the server prunes by itself.
var Retention = auth.Identity{Identity: wire.Identity{Name: self, Roles: []wire.Role{wire.Admin}, Scopes: []fence.Scope{fence.Root}}}

// BeginPrune records that old records are about to be forgotten. Forgetting
// revives nothing: a grant works only while its own record exists.
// archiveErr is what is wrong with the request's checkpoint, told only to an admin.
func (a *Authority) BeginPrune(id auth.Identity, req wire.PruneRequest, archiveErr error) (_ *Pruning, err error) {
	c := a.call(id, "prune")
	defer c.done(&err)
	err = cmp.Or(c.installation(wire.Admin), validReason(req.Reason), ValidMillis("older_than_ms", req.OlderThanMs, MinRetention, maxTokenTTL), archiveErr, a.Ready())
	if err != nil {
		return nil, err
	}
	if req.OlderThanMs == 0 && req.ArchivedThrough == 0 {
		return nil, fence.Errorf(fence.Invalid, "give older_than_ms, archived_through or both")
	}
	p := &Pruning{OldestGrant: a.Epoch() + 1}
	e := wire.Event{Kind: wire.EventPruned, Actor: id.Name, Reason: req.Reason, EventsThrough: req.ArchivedThrough}
	if req.OlderThanMs > 0 {
		p.Before = a.now.Wall.Add(-millis(req.OlderThanMs))
		e.Detail = "records, receipts and revisions before " + timestamp(p.Before)
	}
	if req.ArchivedThrough > 0 {
		e.Subject = fmt.Sprintf("events 1 to %d", req.ArchivedThrough)
	}
	for epoch := range a.grants.byEpoch {
		p.OldestGrant = min(p.OldestGrant, epoch)
	}
	for _, conn := range a.Connections() {
		p.Targets = append(p.Targets, conn.Name)
	}
	for _, x := range a.actions.byName {
		if x.Epoch != 0 {
			p.OldestGrant = min(p.OldestGrant, x.Epoch)
			p.Targets = slices.DeleteFunc(p.Targets, func(name string) bool { return name == x.Request.Target })
		}
	}
	if p.Epoch = a.change(e); req.OlderThanMs > 0 {
		a.head.Forgotten = p.Epoch
	}
	return p, nil
}

// PruneScopes forgets some idle scopes. Their epochs pass to the floor, so that
// no scope's epoch falls and after_epoch errs toward refusing.
func (a *Authority) PruneScopes(p *Pruning) (pruned int64, more bool) {
	var idle []*mark
	seen := 0
	for cursor, m := range a.marks.page(fence.Root, p.cursor) {
		if more = seen == marksPerStep; more {
			break
		}
		seen, p.cursor = seen+1, cursor
		owned := first(a.grants.at(m.scope)) != nil
		_, held := a.holds.onScopes.get(m.scope)
		if !owned && !held && a.queue.countAt(m.scope) == 0 && m.At.Before(p.Before) {
			idle = append(idle, m)
		}
	}
	for i := len(idle) - 1; i >= 0; i-- { // children first
		m := idle[i]
		if m.Changed != 0 {
			a.head.Floor, a.moved = max(a.head.Floor, m.Changed), true
			a.remove(kindMark, string(m.scope))
			m.epochs = epochs{}
			pruned++
		}
		leaf := true
		a.marks.beneath(m.scope, item{}, func(it item) bool {
			leaf = it.scope == m.scope
			return leaf
		})
		if leaf {
			a.marks.delete(m.scope, "")
		}
	}
	return pruned, more
}

// BackedUp records that someone is taking a copy of the ledger, which holds its keys.
func (a *Authority) BackedUp(id auth.Identity) (err error) {
	c := a.call(id, "backup")
	defer c.done(&err)
	if err := c.installation(wire.Admin, wire.Recovery); err != nil {
		return err
	}
	a.emit(wire.Event{Kind: wire.EventBackedUp, Actor: id.Name, Epoch: a.Epoch()})
	return nil
}
