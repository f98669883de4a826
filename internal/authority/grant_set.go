package authority

import (
	"cmp"
	"slices"

	"github.com/picket/picket/fence"
)

// grantSet holds the open grants, and the ended ones whose end is not yet recorded.
type grantSet struct {
	ownedIndex[*grant]
	byEpoch map[fence.Epoch]*grant
	// byRequest keeps an ended grant until its end is recorded, so that its request is never granted twice.
	byRequest map[request]*grant
	// opening are those that wait for the witness and the targets before they are handed out.
	opening []*grant
	// unrecorded were ended by a wideEnding, and each still needs its own record and event. They are in order of epoch.
	unrecorded []*grant
}

func newGrantSet() grantSet {
	return grantSet{ownedIndex: newOwnedIndex[*grant](), byEpoch: map[fence.Epoch]*grant{}, byRequest: map[request]*grant{}}
}

func byGrantEpoch(a, b *grant) int { return cmp.Compare(a.Epoch, b.Epoch) }

func (g *grant) request() request { return request{g.Executor, g.RequestID} }

func (s *grantSet) add(g *grant) {
	s.setFor(g.Executor, g.Scope, "", g)
	s.byEpoch[g.Epoch], s.byRequest[g.request()] = g, g
}

func (s *grantSet) remove(g *grant) {
	s.deleteFor(g.Executor, g.Scope, "")
	delete(s.byEpoch, g.Epoch)
}

// endedBy returns the open grants that an ending applies to.
func (s *grantSet) endedBy(e wideEnding) (grants []*grant) {
	for g := range s.of(e.Executor).overlapping(cmp.Or(e.Scope, fence.Root)) {
		if e.ends(g) {
			grants = append(grants, g)
		}
	}
	return grants
}

// recordLater keeps ended grants until takeUnrecorded returns them.
func (s *grantSet) recordLater(grants ...*grant) {
	for _, g := range grants {
		s.byRequest[g.request()] = g
	}
	s.unrecorded = append(s.unrecorded, grants...)
	slices.SortFunc(s.unrecorded, byGrantEpoch)
}

func (s *grantSet) takeUnrecorded(limit int) []*grant {
	taken := s.unrecorded[:min(len(s.unrecorded), limit)]
	if s.unrecorded = s.unrecorded[len(taken):]; len(s.unrecorded) == 0 {
		s.unrecorded = nil
	}
	return taken
}

func (s *grantSet) findUnrecorded(epoch fence.Epoch) *grant {
	if i, ok := slices.BinarySearchFunc(s.unrecorded, epoch, func(g *grant, epoch fence.Epoch) int { return cmp.Compare(g.Epoch, epoch) }); ok {
		return s.unrecorded[i]
	}
	return nil
}
