package authority

import (
	"time"

	"github.com/picket/picket/fence"
)

// mark remembers the last changes made on exactly one scope, and in memory the
// last ones beneath it.
type mark struct {
	epochs
	At    time.Time `json:"at"`
	scope fence.Scope
	below epochs
	// opening is a grant here that is not handed out yet; see markOpening.
	opening fence.Epoch
}

type epochs struct {
	// Changed is the last change of any kind; Taken is the last grant or hold.
	Changed fence.Epoch `json:"changed"`
	Taken   fence.Epoch `json:"taken"`
}

func (e *epochs) raise(to epochs) {
	e.Changed, e.Taken = max(e.Changed, to.Changed), max(e.Taken, to.Taken)
}

// markSet has a mark for each scope that has changed, and for each scope above one.
type markSet struct{ index[*mark] }

// latest returns the last changes that overlap a scope. Floor stands in for marks that were pruned.
func (s markSet) latest(scope fence.Scope, floor fence.Epoch) epochs {
	latest := epochs{floor, floor}
	for above := range scope.Lineage() {
		m, ok := s.get(above)
		if !ok {
			break
		}
		latest.raise(m.epochs)
		if above == scope {
			latest.raise(m.below)
		}
	}
	return latest
}

func (a *Authority) epochOf(scope fence.Scope) fence.Epoch {
	return a.marks.latest(scope, a.head.Floor).Changed
}

func (a *Authority) epochsOf(scopes []fence.Scope) []fence.Epoch {
	all := make([]fence.Epoch, len(scopes))
	for i, scope := range scopes {
		all[i] = a.epochOf(scope)
	}
	return all
}

func (a *Authority) markChanged(scope fence.Scope, epoch fence.Epoch) {
	a.mark(scope, epochs{Changed: epoch})
}

func (a *Authority) markTaken(scope fence.Scope, epoch fence.Epoch) {
	a.mark(scope, epochs{epoch, epoch})
	a.queue.taken(scope)
}

// markOpening records a new grant as owned, because after a crash its secret may have left.
// In memory it counts for after_epoch only from markOwned on, and if it cannot be opened,
// its end records the mark again without it.
func (a *Authority) markOpening(scope fence.Scope, epoch fence.Epoch) {
	a.marks.raise(scope, epochs{}).opening = epoch
	a.markChanged(scope, epoch)
}

// markOwned makes after_epoch count a grant whose secret is about to leave.
func (a *Authority) markOwned(g *grant) {
	for _, scope := range g.scopes {
		a.marks.raise(scope, epochs{g.Epoch, g.Epoch})
		a.queue.taken(scope)
	}
}

func (a *Authority) mark(scope fence.Scope, e epochs) {
	m := a.marks.raise(scope, e)
	m.At = a.now.Wall
	a.put(kindMark, string(scope), &mark{epochs: epochs{m.Changed, max(m.Taken, m.opening)}, At: m.At})
}

// raise changes a scope's mark in memory, and makes the marks above it if they are missing.
func (s markSet) raise(scope fence.Scope, to epochs) (m *mark) {
	for above := range scope.Lineage() {
		if m, _ = s.get(above); m == nil {
			m = &mark{scope: above}
			s.set(above, "", m)
		}
		if above != scope {
			m.below.raise(to)
		}
	}
	m.raise(to)
	return m
}

// expectEpoch makes an operator's decision conditional on what they last saw.
func (a *Authority) expectEpoch(scope fence.Scope, want *fence.Epoch) error {
	if want == nil {
		return fence.Errorf(fence.Invalid, "expect_epoch is missing; give the epoch that the status of %s shows", scope)
	}
	if have := a.epochOf(scope); have != *want {
		return fence.Errorf(fence.EpochMoved, "%s is at epoch %d, not %d: something changed since you looked. "+
			"See what, then decide again: picket status %s", scope, have, *want, scope)
	}
	return nil
}
