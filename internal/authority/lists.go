package authority

import (
	"cmp"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// listing is a validated [wire.ListQuery].
type listing struct {
	wire.ListQuery
	id    auth.Identity
	under fence.Scope
}

func (a *Authority) listing(id auth.Identity, q wire.ListQuery, states ...string) (listing, error) {
	return a.listingFor(id, Anyone, q, states...)
}

func (a *Authority) listingFor(id auth.Identity, roles []wire.Role, q wire.ListQuery, states ...string) (l listing, err error) {
	c := a.call(id, "read")
	defer c.done(&err)
	l = listing{ListQuery: q, id: id}
	if l.under, err = c.view(q.Scope, roles...); err != nil {
		return l, err
	}
	if l.Limit, err = PageSize(q.Limit); err == nil && q.State != "" {
		err = oneOf("state", q.State, states...)
	}
	return l, cmp.Or(err, validText("search", q.Search, fence.MaxScopeBytes))
}

func (l listing) finds(scope fence.Scope, executor string) bool {
	return (strings.Contains(string(scope), l.Search) || strings.Contains(executor, l.Search)) && l.id.Overlaps(scope)
}

func (l listing) inState(state string) bool { return l.State == "" || l.State == state }

// One step looks at no more than this many values of a list, and returns no more than this many rows.
const (
	looksPerStep = 2000
	rowsPerStep  = wire.DefaultPage
)

// collect returns the next rows of a list, and a cursor if there may be more; row returns
// false for what does not match. To keep the step short it may stop before the page is full.
func collect[T, Row any](x index[T], l listing, row func(T) (Row, bool)) (rows []Row, next string) {
	looks := 0
	for cursor, value := range x.page(l.under, l.After) {
		if looks++; looks > looksPerStep {
			return rows, next
		}
		if r, ok := row(value); ok {
			if len(rows) == min(l.Limit, rowsPerStep) {
				return rows, next
			}
			rows = append(rows, r)
		}
		next = cursor
	}
	return rows, ""
}

// Scopes lists the scopes that have been owned or held, or are waited for.
func (a *Authority) Scopes(id auth.Identity, q wire.ListQuery) (rows []wire.ScopeSummary, next string, _ error) {
	l, err := a.listing(id, q, wire.Vacant, wire.Open, wire.Held)
	if err != nil {
		return nil, "", err
	}
	rows, next = collect(a.marks.index, l, func(m *mark) (wire.ScopeSummary, bool) {
		executor := ""
		if l.Search != "" {
			for g := range a.grants.at(m.scope) {
				executor += g.Executor + "\n"
			}
		}
		if !l.finds(m.scope, executor) || m.Changed == 0 && a.queue.countAt(m.scope) == 0 || !l.inState(a.stateOf(m.scope)) {
			return wire.ScopeSummary{}, false
		}
		return a.summary(id, m.scope), true
	})
	return rows, next, nil
}

func (a *Authority) stateOf(scope fence.Scope) string {
	switch {
	case first(a.holds.onScopes.covering(scope)) != nil:
		return wire.Held
	case first(a.grants.covering(scope)) != nil:
		return wire.Open
	}
	return wire.Vacant
}

// Holds lists the holds at or beneath a scope; at the root also those on executors.
func (a *Authority) Holds(id auth.Identity, q wire.ListQuery) (rows []wire.Hold, next string, _ error) {
	l, err := a.listing(id, q, wire.Full, wire.Partial)
	if err != nil {
		return nil, "", err
	}
	rows, next = collect(a.holds.listed, l, func(h *hold) (wire.Hold, bool) {
		if !a.sees(id, h) || !l.finds(h.home(), h.Executor) || !l.inState(a.containment(h)) {
			return wire.Hold{}, false
		}
		return a.HoldView(id, HoldRef{h}), true
	})
	return rows, next, nil
}

// Effects lists the open and unknown effects.
func (a *Authority) Effects(id auth.Identity, q wire.ListQuery) (rows []wire.Effect, next string, _ error) {
	l, err := a.listing(id, q, wire.Open, wire.Unknown)
	if err != nil {
		return nil, "", err
	}
	rows, next = collect(a.effects.index, l, func(e *effect) (wire.Effect, bool) {
		return e.Effect, l.finds(e.Scope, e.Executor+"\n"+e.Key) && id.Covers(e.Scope) && l.inState(e.State)
	})
	return rows, next, nil
}
