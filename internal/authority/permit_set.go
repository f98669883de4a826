package authority

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// permit stays in memory while it is open or unknown.
type permit struct {
	wire.Permit
	calls *grantCalls
}

func (p *permit) unfinished() bool { return p.State == wire.Open || p.State == wire.Unknown }

func (p *permit) view() wire.Permit {
	v := p.Permit
	v.Blocking = p.unfinished() && p.calls.EndedAt != 0
	return v
}

// grantCalls are the unfinished permits of one grant. The exported fields are set when the
// grant ends. They are stored, since the permits may outlast every other record of it.
type grantCalls struct {
	Epoch   fence.Epoch   `json:"epoch"`
	EndedAt fence.Epoch   `json:"ended_at"`
	Scopes  []fence.Scope `json:"scopes"`
	// Executors are the grant's own, and those of the grants that it descended from.
	Executors []string `json:"executors"`

	permits []*permit
}

func (c *grantCalls) drained() bool { return len(c.permits) == 0 }

// permitSet holds the permits that are open or unknown. It keeps those of one grant
// together, so that ending a grant costs the same however many calls it has under way.
type permitSet struct {
	listed     index[*permit]
	byID       map[string]*permit
	byGrant    map[fence.Epoch]*grantCalls
	byExecutor map[string]int
	// blocking has the calls of ended grants under each of their scopes, and blockingFor under each of their executors.
	blocking    index[*grantCalls]
	blockingFor map[string]map[*grantCalls]bool
	// relieved names the gates that have had a blocking permit finished since takeRelieved.
	relieved []string
}

func newPermitSet() permitSet {
	return permitSet{
		listed: newIndex[*permit](), byID: map[string]*permit{}, byGrant: map[fence.Epoch]*grantCalls{}, byExecutor: map[string]int{},
		blocking: newIndex[*grantCalls](), blockingFor: map[string]map[*grantCalls]bool{},
	}
}

func (s *permitSet) add(p *permit) {
	if p.calls = s.byGrant[p.Epoch]; p.calls == nil {
		p.calls = &grantCalls{Epoch: p.Epoch}
		s.byGrant[p.Epoch] = p.calls
	}
	p.calls.permits = append(p.calls.permits, p)
	s.listed.set(p.Scope, p.ID, p)
	s.byID[p.ID] = p
	s.byExecutor[p.Executor]++
}

func (s *permitSet) remove(p *permit) {
	s.listed.delete(p.Scope, p.ID)
	delete(s.byID, p.ID)
	if s.byExecutor[p.Executor]--; s.byExecutor[p.Executor] == 0 {
		delete(s.byExecutor, p.Executor)
	}
	c := p.calls
	i := slices.Index(c.permits, p)
	c.permits = slices.Delete(c.permits, i, i+1)
	if c.EndedAt != 0 && !slices.Contains(s.relieved, p.Target) {
		s.relieved = append(s.relieved, p.Target)
	}
	if !c.drained() {
		return
	}
	delete(s.byGrant, c.Epoch)
	for _, scope := range c.Scopes {
		s.blocking.delete(scope, epochKey(c.Epoch))
	}
	for _, executor := range c.Executors {
		if delete(s.blockingFor[executor], c); len(s.blockingFor[executor]) == 0 {
			delete(s.blockingFor, executor)
		}
	}
}

func (s *permitSet) takeRelieved() (gates []string) {
	gates, s.relieved = s.relieved, nil
	return gates
}

func (s *permitSet) countOf(grant fence.Epoch) int {
	if c := s.byGrant[grant]; c != nil {
		return len(c.permits)
	}
	return 0
}

// grantEnded makes the permits of a grant block its scopes, and returns them, or nil if it has none.
func (s *permitSet) grantEnded(g *grant, at fence.Epoch) *grantCalls {
	c := s.byGrant[g.Epoch]
	if c != nil && c.EndedAt == 0 {
		ended := &grantCalls{Epoch: g.Epoch, EndedAt: at, Scopes: g.scopes}
		for ; g != nil; g = g.parent {
			ended.Executors = append(ended.Executors, g.Executor)
		}
		s.block(ended)
	}
	return c
}

// block takes what is known of an ended grant that has permits.
func (s *permitSet) block(ended *grantCalls) {
	c := s.byGrant[ended.Epoch]
	if c == nil {
		return
	}
	c.EndedAt, c.Scopes, c.Executors = ended.EndedAt, ended.Scopes, ended.Executors
	for _, scope := range c.Scopes {
		s.blocking.set(scope, epochKey(c.Epoch), c)
	}
	for _, executor := range c.Executors {
		if s.blockingFor[executor] == nil {
			s.blockingFor[executor] = map[*grantCalls]bool{}
		}
		s.blockingFor[executor][c] = true
	}
}

// blockingPermit returns a permit that keeps some scopes from passing to another owner, or nil.
func (s *permitSet) blockingPermit(scopes []fence.Scope) *permit {
	if c := first(s.blocking.overlapping(scopes...)); c != nil {
		return c.permits[0]
	}
	return nil
}

// under yields the permits that keep a hold partial: those of the grants in its reach that
// ended with it or before it. No more can join them, so they are searched for only once.
func (s *permitSet) under(h *hold) iter.Seq[*permit] {
	if !h.searched {
		found := distinct(s.blocking.overlapping(h.reach()...))
		if h.Executor != "" {
			found = maps.Keys(s.blockingFor[h.Executor])
		}
		h.calls = slices.DeleteFunc(slices.Collect(found), func(c *grantCalls) bool { return c.EndedAt > h.Epoch })
		slices.SortFunc(h.calls, func(a, b *grantCalls) int { return cmp.Compare(a.Epoch, b.Epoch) })
		h.searched = true
	}
	for len(h.calls) > 0 && h.calls[0].drained() {
		h.calls[0], h.calls = nil, h.calls[1:]
	}
	return permitsOf(slices.Values(h.calls))
}

// bearingOn yields the permits that block some scopes, and then the others that lie in them.
func (s *permitSet) bearingOn(scopes []fence.Scope) iter.Seq[*permit] {
	return distinct(func(yield func(*permit) bool) {
		for p := range permitsOf(s.blocking.overlapping(scopes...)) {
			if !yield(p) {
				return
			}
		}
		s.listed.overlapping(scopes...)(yield)
	})
}

func permitsOf(all iter.Seq[*grantCalls]) iter.Seq[*permit] {
	return func(yield func(*permit) bool) {
		for c := range all {
			for _, p := range c.permits {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func anyPermit(permits iter.Seq[*permit], matches func(*permit) bool) bool {
	for p := range permits {
		if matches(p) {
			return true
		}
	}
	return false
}

// count adds the permits to the installation's status, and notes the scopes that they keep closed.
func (s *permitSet) count(status *wire.Status, blocked map[fence.Scope]bool) {
	status.Permits = len(s.byID)
	for _, p := range s.byID {
		if status.OldestPermitAt.IsZero() || p.BeganAt.Before(status.OldestPermitAt) {
			status.OldestPermitAt = p.BeganAt
		}
		if p.State == wire.Unknown {
			status.UnknownPermits++
		}
		if p.calls.EndedAt != 0 {
			status.BlockingPermits++
			blocked[p.calls.Scopes[0]] = true
		}
	}
}
