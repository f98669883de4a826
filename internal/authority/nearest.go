package authority

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
)

// The search for a similar name runs in the writer, so it compares only so many names, and so many bytes of each.
const (
	maxCandidates = 1000
	maxCompared   = 64
)

// knowsSubject reports whether anything but the hold itself names its scope or executor.
// A policy or an earlier change on the root does not count, since it overlaps every mistake too.
func (a *Authority) knowsSubject(h *hold) bool {
	if old := a.holds.like(h); old != nil {
		return !old.Unknown
	}
	if h.Executor != "" {
		return a.tokens[h.Executor] != nil || !outsideName.MatchString(h.Executor)
	}
	for m := range a.marks.covering(h.Scope) {
		if m.scope == h.Scope || m.scope != fence.Root && m.Changed > 0 {
			return true
		}
	}
	for p := range a.policies.overlapping(h.Scope) {
		if p.Prefix != fence.Root {
			return true
		}
	}
	return h.Scope == fence.Root || first(a.queue.lines.overlapping(h.Scope)) != nil ||
		slices.ContainsFunc(a.targets.all, func(t *targetState) bool { return t.covers(h.Scope) })
}

// nearestScope returns a known scope that the identity may hold, and whose name is like that of scope, or "".
func (a *Authority) nearestScope(id auth.Identity, scope fence.Scope) fence.Scope {
	var known []string
	add := func(s fence.Scope) {
		if s != fence.Root && !s.Overlaps(scope) && id.Covers(s) {
			known = append(known, string(s))
		}
	}
	// Patterns are a common mistake, and what comes before one is what was meant.
	if literal, _, found := strings.Cut(string(scope), "*"); found {
		if meant, err := fence.ParseScope(strings.TrimSuffix(literal, "/")); err == nil && id.Covers(meant) && a.knowsSubject(&hold{Scope: meant}) {
			return meant
		}
	}
	// The mistake may be in an early segment, so a known scope is given the segments that follow it.
	segments := strings.Split(string(scope), "/")
	like := func(s fence.Scope) {
		own := strings.Split(string(s), "/")
		shared := min(len(own), len(segments))
		add(fence.Scope(strings.Join(append(own[:shared], segments[shared:]...), "/")))
	}
	left := maxCandidates
	for _, t := range a.targets.all {
		for _, prefix := range t.prefixes[:min(len(t.prefixes), left)] {
			like(prefix)
			left--
		}
	}
	for above := range scope.Lineage() {
		for child := range atMost(maxCandidates/(len(segments)+1), a.marks.children(above)) {
			if old, _ := a.holds.onScopes.get(child); old == nil || !old.Unknown {
				like(child)
			}
		}
	}
	return fence.Scope(nearest(string(scope), known))
}

// children yields the scopes one segment beneath a scope that have a mark. Each has one if a scope beneath it does.
func (s markSet) children(scope fence.Scope) iter.Seq[fence.Scope] {
	start := len(scope) + 1
	if scope == fence.Root {
		start = 0
	}
	return func(yield func(fence.Scope) bool) {
		for from, more := (item{}), true; more; {
			more = false
			s.beneath(scope, from, func(it item) bool {
				end := strings.IndexByte(string(it.scope[start:]), '/')
				if end > 0 { // a grandchild: go on after all that share its parent, since "0" follows "/"
					from, more = item{scope: it.scope[:start+end] + "0"}, true
				}
				return end == 0 || end < 0 && yield(it.scope)
			})
		}
	}
}

// nearestExecutor returns a worker's name that is like name, or "". Only an operator of the whole installation gets one.
func (a *Authority) nearestExecutor(id auth.Identity, name string) string {
	if !id.Covers(fence.Root) {
		return ""
	}
	known := slices.Collect(atMost(maxCandidates, maps.Keys(a.grants.byExecutor)))
	return nearest(name, slices.AppendSeq(known, atMost(maxCandidates, maps.Keys(a.tokens))))
}

// nearest returns the candidate that the fewest edits make of name, if that changes at most a third of it.
func nearest(name string, candidates []string) (best string) {
	least := max(1, min(len(name), maxCompared)/3) + 1
	for _, candidate := range candidates {
		if d := edits(name, candidate); candidate != name && (d < least || d == least && candidate < best) {
			best, least = candidate, d
		}
	}
	return best
}

// edits counts the bytes to add, remove, change or swap to make one name of another, ignoring case.
func edits(a, b string) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if len(a) > maxCompared || len(b) > maxCompared {
		return max(len(a), len(b))
	}
	a, b = strings.ToLower(a), strings.ToLower(b)
	earlier, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		earlier, previous, row = previous, row, earlier
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(row[j], previous[j+1], previous[j]) + 1
			if a[i] == b[j] {
				row[j+1] = previous[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], earlier[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
