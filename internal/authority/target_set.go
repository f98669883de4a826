package authority

import (
	"cmp"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// targetSet holds the targets, and passes each change on to those that it concerns.
type targetSet struct {
	all []*targetState // by name
	// woken names those that have had news since takeWoken.
	woken []string
}

func (s *targetSet) search(name string) (int, bool) {
	return slices.BinarySearchFunc(s.all, name, func(t *targetState, name string) int { return cmp.Compare(t.Name, name) })
}

func (s *targetSet) get(name string) (*targetState, error) {
	i, ok := s.search(name)
	if !ok {
		return nil, fence.Errorf(fence.NotFound, "There is no target named %.128q. See them all: picket target list", name)
	}
	return s.all[i], nil
}

// put takes a new or changed target. A new one is to be sent the whole state, as of an epoch.
func (s *targetSet) put(t *targetState, epoch fence.Epoch) {
	t.notePrefixes()
	if i, ok := s.search(t.Name); !ok {
		s.all = slices.Insert(s.all, i, t)
		t.link = link{reset: true, wanted: epoch}
	}
}

func (s *targetSet) remove(name string) {
	i, _ := s.search(name)
	s.wake(s.all[i])
	s.all = slices.Delete(s.all, i, i+1)
}

func (s *targetSet) wake(t *targetState) {
	if !slices.Contains(s.woken, t.Name) {
		s.woken = append(s.woken, t.Name)
	}
}

func (s *targetSet) takeWoken() (names []string) {
	names, s.woken = s.woken, nil
	return names
}

// want says that a target must acknowledge an epoch.
func (s *targetSet) want(t *targetState, epoch fence.Epoch) {
	if !t.isGate() {
		t.link.wanted = max(t.link.wanted, epoch)
		s.wake(t)
	}
}

// resend makes the next install at a target carry the whole state.
func (s *targetSet) resend(t *targetState, epoch fence.Epoch) {
	t.link.reset = true
	s.want(t, epoch)
	s.wake(t) // a gate too, so that the server learns of a new one
}

// changed says that the targets in some scopes must acknowledge an epoch.
func (s *targetSet) changed(scopes []fence.Scope, epoch fence.Epoch) {
	for _, t := range s.all {
		if t.coversAny(scopes) {
			s.want(t, epoch)
		}
	}
}

func (s *targetSet) openGrant(g *grant) {
	for _, t := range s.all {
		if t.opens(g) {
			t.link.openGrant(t.entry(g))
		}
	}
	if !g.Supervise {
		s.changed(g.scopes, g.Epoch)
	}
}

func (s *targetSet) closeGrant(g *grant) {
	for _, t := range s.all {
		if !g.Supervise && t.coversAny(g.scopes) {
			t.link.closeGrant(g.Epoch)
			s.want(t, g.ending.Epoch)
		}
	}
}

// kindsFor lists the kinds of target at which a grant is open.
func (s *targetSet) kindsFor(g *grant) (kinds []string) {
	for _, t := range s.all {
		if (t.opens(g) || t.Cooperative && !t.Retired) && !slices.Contains(kinds, t.Kind) {
			kinds = append(kinds, t.Kind)
		}
	}
	return kinds
}

// tooOldFor refuses a request with several scopes or a budget if a target in its scopes cannot hold that.
func (s *targetSet) tooOldFor(w *waiter, budgeted bool) error {
	for _, t := range s.all {
		if t.link.upgrade != "" && !t.link.upgradeOptional && (len(w.scopes) > 1 || budgeted) && !w.req.Supervise && !t.Retired && t.coversAny(w.scopes) {
			return fence.Errorf(fence.Invalid, "The target %s takes only grants with one scope and no budget until its fence is upgraded: %s", t.Name, t.link.upgrade)
		}
	}
	return nil
}

// targetInScope is the target that blocks a scope.
type targetInScope struct {
	target *targetState
	scope  fence.Scope
}

// block says whether every target in some scopes is in order, and has each one's changes up to an epoch.
func (s *targetSet) block(scopes []fence.Scope, upTo func(fence.Scope) fence.Epoch) (b block, by targetInScope) {
	for _, t := range s.all {
		for _, scope := range scopes {
			if t.Retired || !t.covers(scope) {
				continue
			}
			switch state, _ := t.state(scope); {
			case t.link.overdue && !t.enforces(scope):
			case state == wire.Pending, state == wire.Ready && !t.acknowledged(t.link.wanted) && !t.acknowledged(upTo(scope)):
				b, by = settling, targetInScope{t, scope}
			case state != wire.Ready && t.enforces(scope):
				return blockedByTarget, targetInScope{t, scope}
			}
		}
	}
	return b, by
}

// Settling reports whether a healthy target has yet to acknowledge the changes in some scopes up to an epoch.
func (a *Authority) Settling(scopes []fence.Scope, epoch fence.Epoch) bool {
	return a.trusted() && slices.ContainsFunc(a.targets.all, func(t *targetState) bool { return t.coversAny(scopes) && t.settling(epoch) })
}
