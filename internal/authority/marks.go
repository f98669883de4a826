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
}

type epochs struct {
	// Changed is the last change of any kind; Taken is the last grant or hold.
	Changed fence.Epoch `json:"changed"`
	Taken   fence.Epoch `json:"taken"`
}

func (e *epochs) raise(to epochs) {
	e.Changed, e.Taken = max(e.Changed, to.Changed), max(e.Taken, to.Taken)
}

// epochsOf returns the latest changes that overlap a scope.
func (a *Authority) epochsOf(scope fence.Scope) epochs {
	latest := epochs{a.head.Floor, a.head.Floor}
	for above := range scope.Lineage() {
		m, ok := a.marks.get(above)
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

func (a *Authority) epochOf(scope fence.Scope) fence.Epoch { return a.epochsOf(scope).Changed }

func (a *Authority) markChanged(scope fence.Scope, epoch fence.Epoch) {
	a.mark(scope, epochs{Changed: epoch})
}

func (a *Authority) markTaken(scope fence.Scope, epoch fence.Epoch) {
	a.mark(scope, epochs{epoch, epoch})
}

func (a *Authority) mark(scope fence.Scope, e epochs) {
	a.put(kindMark, string(scope), a.loadMark(scope, &mark{epochs: e, At: a.now.Wall}))
}

func (a *Authority) loadMark(scope fence.Scope, from *mark) (m *mark) {
	for above := range scope.Lineage() {
		if m, _ = a.marks.get(above); m == nil {
			m = &mark{scope: above}
			a.marks.set(above, "", m)
		}
		if above != scope {
			m.below.raise(from.epochs)
		}
	}
	m.raise(from.epochs)
	m.At = from.At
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
