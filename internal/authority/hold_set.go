package authority

import (
	"iter"

	"github.com/picket/picket/fence"
)

// holdSet holds the holds that stand.
type holdSet struct {
	onScopes    index[*hold]
	onExecutors map[string]*hold
	// listed has both kinds, with those on executors at the root.
	listed index[*hold]
	// newest is the highest epoch that any of them has had.
	newest fence.Epoch
}

func newHoldSet() holdSet {
	return holdSet{onScopes: newIndex[*hold](), onExecutors: map[string]*hold{}, listed: newIndex[*hold]()}
}

// add replaces any hold on the same scope or executor.
func (s *holdSet) add(h *hold) {
	s.listed.set(h.home(), h.Executor, h)
	if s.newest = max(s.newest, h.Epoch); h.Executor != "" {
		s.onExecutors[h.Executor] = h
	} else {
		s.onScopes.set(h.Scope, "", h)
	}
}

func (s *holdSet) remove(h *hold) {
	s.listed.delete(h.home(), h.Executor)
	delete(s.onExecutors, h.Executor)
	s.onScopes.delete(h.Scope, "")
}

// like returns the hold on the same scope or executor as another, or nil.
func (s *holdSet) like(other *hold) *hold {
	if other.Executor != "" {
		return s.onExecutors[other.Executor]
	}
	h, _ := s.onScopes.get(other.Scope)
	return h
}

// countLike returns the number of holds of the same kind as h.
func (s *holdSet) countLike(h *hold) int {
	if h.Executor != "" {
		return len(s.onExecutors)
	}
	return s.onScopes.len()
}

// all yields the holds on executors, then those on scopes.
func (s *holdSet) all() iter.Seq[*hold] {
	return func(yield func(*hold) bool) {
		for h := range s.listed.at(fence.Root) {
			if h.Executor != "" && !yield(h) {
				return
			}
		}
		s.onScopes.overlapping(fence.Root)(yield)
	}
}

// againstOwning returns a hold that keeps an executor from owning some scopes, or nil.
func (s *holdSet) againstOwning(executor string, scopes ...fence.Scope) *hold {
	return s.orOn(executor, first(s.onScopes.overlapping(scopes...)))
}

// againstWriting returns a hold that keeps an executor from writing at a path, or nil.
func (s *holdSet) againstWriting(executor string, path fence.Scope) *hold {
	return s.orOn(executor, first(s.onScopes.covering(path)))
}

func (s *holdSet) orOn(executor string, onScope *hold) *hold {
	if onScope != nil {
		return onScope
	}
	return s.onExecutors[executor]
}
