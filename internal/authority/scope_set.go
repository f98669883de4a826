package authority

import (
	"slices"
	"strings"

	"github.com/picket/picket/fence"
)

// scopeSet is a sorted list of scopes.
type scopeSet []fence.Scope

func newScopeSet(scopes ...fence.Scope) scopeSet {
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// overlaps reports whether a scope of the set covers scope, or lies beneath it.
func (s scopeSet) overlaps(scope fence.Scope) bool {
	if len(s) < 8 || scope == fence.Root {
		return slices.ContainsFunc(s, scope.Overlaps)
	}
	for above := range scope.Lineage() {
		if _, found := slices.BinarySearch(s, above); found {
			return true
		}
	}
	i, _ := slices.BinarySearch(s, scope+"/")
	return i < len(s) && scope.Covers(s[i])
}

// widest returns the set without the scopes that another of them covers.
func (s scopeSet) widest() scopeSet {
	return slices.DeleteFunc(slices.Clone(s), func(scope fence.Scope) bool {
		for above := range scope.Lineage() {
			if _, found := slices.BinarySearch(s, above); found {
				return above != scope
			}
		}
		return false
	})
}

// within returns at most limit scopes that together cover the set. Until few enough are
// left, it replaces those with the most segments by the scopes above them.
func (s scopeSet) within(limit int) scopeSet {
	for segments := fence.MaxScopeSegments; ; segments-- {
		if s = s.widest(); len(s) <= limit {
			return s
		}
		if segments == 1 {
			return scopeSet{fence.Root}
		}
		for i, scope := range s {
			if strings.Count(string(scope), "/")+1 == segments {
				s[i] = scope[:strings.LastIndexByte(string(scope), '/')]
			}
		}
		s = newScopeSet(s...)
	}
}

func anyOverlap(some, others []fence.Scope) bool {
	return slices.ContainsFunc(some, func(scope fence.Scope) bool { return slices.ContainsFunc(others, scope.Overlaps) })
}
