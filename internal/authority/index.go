package authority

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/picket/picket/fence"
)

// index finds values by how their scope relates to another. An id tells apart
// values on one scope. It must not change while one of its sequences runs.
type index[T any] struct{ tree *btree.BTreeG[item[T]] }

type item[T any] struct {
	scope fence.Scope
	id    string
	value T
}

func newIndex[T any]() index[T] {
	less := func(a, b item[T]) bool {
		if a.scope != b.scope {
			return a.scope < b.scope
		}
		return a.id < b.id
	}
	return index[T]{btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

func (x index[T]) len() int {
	if x.tree == nil {
		return 0
	}
	return x.tree.Len()
}

func (x index[T]) set(scope fence.Scope, id string, value T) { x.tree.Set(item[T]{scope, id, value}) }

func (x index[T]) delete(scope fence.Scope, id string) { x.tree.Delete(item[T]{scope: scope, id: id}) }

// get returns the value with no id on exactly this scope.
func (x index[T]) get(scope fence.Scope) (T, bool) {
	it, ok := x.tree.Get(item[T]{scope: scope})
	return it.value, ok
}

// covering yields the values whose scope covers scope, the widest first.
func (x index[T]) covering(scope fence.Scope) iter.Seq[T] {
	return func(yield func(T) bool) {
		if x.len() == 0 {
			return
		}
		for above := range scope.Lineage() {
			for value := range x.at(above) {
				if !yield(value) {
					return
				}
			}
		}
	}
}

func (x index[T]) at(scope fence.Scope) iter.Seq[T] {
	return func(yield func(T) bool) {
		x.tree.Ascend(item[T]{scope: scope}, func(it item[T]) bool { return it.scope == scope && yield(it.value) })
	}
}

// overlapping yields the values that cover scope, then those beneath it.
func (x index[T]) overlapping(scope fence.Scope) iter.Seq[T] {
	return func(yield func(T) bool) {
		for value := range x.covering(scope) {
			if !yield(value) {
				return
			}
		}
		x.beneath(scope, item[T]{}, func(it item[T]) bool { return it.scope == scope || yield(it.value) })
	}
}

// page yields the values at or beneath scope that come after a cursor, each with its own.
func (x index[T]) page(scope fence.Scope, after string) iter.Seq2[string, T] {
	last, id, _ := strings.Cut(after, "\t")
	from := item[T]{scope: fence.Scope(last), id: id + "\x00"}
	return func(yield func(string, T) bool) {
		more := true
		visit := func(it item[T]) bool {
			cursor := string(it.scope)
			if it.id != "" {
				cursor += "\t" + it.id
			}
			more = yield(cursor, it.value)
			return more
		}
		if scope != fence.Root {
			x.tree.Ascend(x.later(item[T]{scope: scope}, from), func(it item[T]) bool { return it.scope == scope && visit(it) })
		}
		if more {
			x.beneath(scope, from, visit)
		}
	}
}

// beneath visits the items from a given one on whose scope is narrower than
// scope; for the root, all of them.
func (x index[T]) beneath(scope fence.Scope, from item[T], visit func(item[T]) bool) {
	if x.len() == 0 {
		return
	}
	if scope != fence.Root {
		from = x.later(item[T]{scope: scope + "/"}, from)
	}
	x.tree.Ascend(from, func(it item[T]) bool { return scope.Covers(it.scope) && visit(it) })
}

func (x index[T]) later(a, b item[T]) item[T] {
	if x.tree.Less(a, b) {
		return b
	}
	return a
}

// ownedIndex is an index that can be narrowed to the values of one executor.
type ownedIndex[T any] struct {
	index[T]
	byExecutor map[string]index[T]
}

func newOwnedIndex[T any]() ownedIndex[T] { return ownedIndex[T]{newIndex[T](), map[string]index[T]{}} }

// of returns the values of an executor, or with "" all.
func (x ownedIndex[T]) of(executor string) index[T] {
	if executor == "" {
		return x.index
	}
	return x.byExecutor[executor]
}

func (x ownedIndex[T]) setFor(executor string, scope fence.Scope, id string, value T) {
	if x.of(executor).len() == 0 {
		x.byExecutor[executor] = newIndex[T]()
	}
	x.set(scope, id, value)
	x.of(executor).set(scope, id, value)
}

func (x ownedIndex[T]) deleteFor(executor string, scope fence.Scope, id string) {
	x.delete(scope, id)
	if x.of(executor).delete(scope, id); x.of(executor).len() == 0 {
		delete(x.byExecutor, executor)
	}
}

// first returns the first value of a sequence, or the zero value.
func first[T any](values iter.Seq[T]) (value T) {
	for value = range values {
		break
	}
	return value
}

// atMost yields the first n values of a sequence.
func atMost[T any](n int, values iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		left := n
		for value := range values {
			if left--; !yield(value) || left == 0 {
				return
			}
		}
	}
}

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
