package authority

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
)

// grantSet holds the open grants, and the ended ones whose end is not yet recorded. A grant
// is indexed under each of its scopes, and on one scope a child comes after its parent.
type grantSet struct {
	ownedIndex[*grant]
	byEpoch map[fence.Epoch]*grant
	// byRequest keeps an ended grant until its end is recorded, so that its request is never granted twice.
	byRequest map[request]*grant
	// undos are the few that belong to an undo.
	undos []*grant
	// rehearsals counts those of each executor.
	rehearsals map[string]int
	// opening are those that wait for the witness and the targets before they are handed out.
	opening []*grant
	// unrecorded were ended by a wideEnding, and each still needs its own record and event.
	// They are listed in the order of recording, by their epoch, and counted by their ending's.
	unrecorded      []*grant
	unrecordedAt    map[fence.Epoch]*grant
	unrecordedCount map[fence.Epoch]int
}

func newGrantSet() grantSet {
	return grantSet{
		ownedIndex: newOwnedIndex[*grant](), byEpoch: map[fence.Epoch]*grant{}, byRequest: map[request]*grant{},
		unrecordedAt: map[fence.Epoch]*grant{}, unrecordedCount: map[fence.Epoch]int{}, rehearsals: map[string]int{},
	}
}

func byGrantEpoch(a, b *grant) int { return cmp.Compare(a.Epoch, b.Epoch) }

func (g *grant) request() request { return request{cmp.Or(g.Delegator, g.Executor), g.RequestID} }

// depthID is empty for a grant with no parent, and sorts later for each generation.
func (g *grant) depthID() string { return strings.Repeat("+", len(g.Ancestors)) }

func (s *grantSet) add(g *grant) {
	for _, scope := range g.scopes {
		s.setFor(g.Executor, scope, g.depthID(), g)
	}
	s.byEpoch[g.Epoch], s.byRequest[g.request()] = g, g
	if g.Undo {
		s.undos = append(s.undos, g)
	}
	if g.rehearses() {
		s.rehearsals[g.Executor]++
	}
	if g.Supervise {
		g.descendants = map[fence.Epoch]*grant{}
	}
	for above := g.parent; above != nil; above = above.parent {
		above.descendants[g.Epoch] = g
	}
}

func (s *grantSet) remove(g *grant) {
	for _, scope := range g.scopes {
		s.deleteFor(g.Executor, scope, g.depthID())
	}
	delete(s.byEpoch, g.Epoch)
	if g.rehearses() {
		if s.rehearsals[g.Executor]--; s.rehearsals[g.Executor] == 0 {
			delete(s.rehearsals, g.Executor)
		}
	}
	if g.Undo {
		s.undos = slices.DeleteFunc(s.undos, func(other *grant) bool { return other == g })
	}
	for above := g.parent; above != nil; above = above.parent {
		delete(above.descendants, g.Epoch)
	}
}

// holderOf returns the deepest grant that covers a scope, or nil.
func (s *grantSet) holderOf(scope fence.Scope) (holder *grant) {
	for holder = range s.covering(scope) {
	}
	return holder
}

// endedBy returns the open grants that an ending applies to, with all their descendants, in order of epoch.
func (s *grantSet) endedBy(e wideEnding) (grants []*grant) {
	for g := range s.of(e.Executor).overlapping(cmp.Or(e.Scope, fence.Root)) {
		// A child whose parent ends too is added below, with the other descendants.
		if e.ends(g) && (g.parent == nil || !e.ends(g.parent)) {
			grants = append(grants, g)
		}
	}
	slices.SortFunc(grants, byGrantEpoch)
	grants = slices.Compact(grants)
	for _, g := range grants {
		grants = slices.AppendSeq(grants, maps.Values(g.descendants))
	}
	slices.SortFunc(grants, byGrantEpoch)
	return slices.Compact(grants)
}

// recordLater keeps ended grants until takeUnrecorded returns them. Children are recorded
// before their parents, so that after a crash each stored child still has its parent to end it.
func (s *grantSet) recordLater(grants []*grant) {
	slices.SortStableFunc(grants, func(a, b *grant) int { return cmp.Compare(len(b.Ancestors), len(a.Ancestors)) })
	for _, g := range grants {
		s.byRequest[g.request()], s.unrecordedAt[g.Epoch] = g, g
		s.unrecordedCount[g.ending.Epoch]++
	}
	s.unrecorded = append(s.unrecorded, grants...)
}

func (s *grantSet) takeUnrecorded(limit int) []*grant {
	n := 0
	for ; n < len(s.unrecorded) && limit > 0; n++ {
		limit -= len(s.unrecorded[n].scopes) + len(s.unrecorded[n].orphans)
	}
	taken := s.unrecorded[:n]
	if s.unrecorded = s.unrecorded[len(taken):]; len(s.unrecorded) == 0 {
		s.unrecorded = nil
	}
	for _, g := range taken {
		delete(s.unrecordedAt, g.Epoch)
		if s.unrecordedCount[g.ending.Epoch]--; s.unrecordedCount[g.ending.Epoch] == 0 {
			delete(s.unrecordedCount, g.ending.Epoch)
		}
	}
	return taken
}
