package authority

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"

	"github.com/picket/picket/fence"
)

// index finds values by how their scope relates to another. An id tells apart
// values on one scope. It must not change while one of its sequences runs.
type index[T any] struct{ tree *btree.BTreeG[item] }

// item is not generic, because each package that imports this one compiles the
// whole B-tree again for every type of item, which takes seconds.
type item struct {
	scope fence.Scope
	id    string
	value any
}

func newIndex[T any]() index[T] {
	less := func(a, b item) bool {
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

func (x index[T]) set(scope fence.Scope, id string, value T) { x.tree.Set(item{scope, id, value}) }

func (x index[T]) delete(scope fence.Scope, id string) { x.tree.Delete(item{scope: scope, id: id}) }

// get returns the value with no id on exactly this scope.
func (x index[T]) get(scope fence.Scope) (T, bool) { return x.find(scope, "") }

func (x index[T]) find(scope fence.Scope, id string) (T, bool) {
	it, _ := x.tree.Get(item{scope: scope, id: id})
	value, ok := it.value.(T)
	return value, ok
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
		x.tree.Ascend(item{scope: scope}, func(it item) bool { return it.scope == scope && yield(it.value.(T)) })
	}
}

// overlapping yields, for each scope in turn, the values that cover it and then those
// beneath it. A value that overlaps several of them is yielded for each.
func (x index[T]) overlapping(scopes ...fence.Scope) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, scope := range scopes {
			for _, value := range x.placed(scope) {
				if !yield(value) {
					return
				}
			}
		}
	}
}

// placed is overlapping for one scope, and also yields the scope under which each value is indexed.
func (x index[T]) placed(scope fence.Scope) iter.Seq2[fence.Scope, T] {
	return func(yield func(fence.Scope, T) bool) {
		if x.len() == 0 {
			return
		}
		for above := range scope.Lineage() {
			for value := range x.at(above) {
				if !yield(above, value) {
					return
				}
			}
		}
		x.beneath(scope, item{}, func(it item) bool { return it.scope == scope || yield(it.scope, it.value.(T)) })
	}
}

// page yields the values at or beneath scope that come after a cursor, each with its own.
func (x index[T]) page(scope fence.Scope, after string) iter.Seq2[string, T] {
	last, id, _ := strings.Cut(after, "\t")
	from := item{scope: fence.Scope(last), id: id + "\x00"}
	return func(yield func(string, T) bool) {
		more := true
		visit := func(it item) bool {
			cursor := string(it.scope)
			if it.id != "" {
				cursor += "\t" + it.id
			}
			more = yield(cursor, it.value.(T))
			return more
		}
		if scope != fence.Root {
			x.tree.Ascend(x.later(item{scope: scope}, from), func(it item) bool { return it.scope == scope && visit(it) })
		}
		if more {
			x.beneath(scope, from, visit)
		}
	}
}

// beneath visits the items from a given one on whose scope is narrower than
// scope; for the root, all of them.
func (x index[T]) beneath(scope fence.Scope, from item, visit func(item) bool) {
	if x.len() == 0 {
		return
	}
	if scope != fence.Root {
		from = x.later(item{scope: scope + "/"}, from)
	}
	x.tree.Ascend(from, func(it item) bool { return scope.Covers(it.scope) && visit(it) })
}

func (x index[T]) later(a, b item) item {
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

// distinct yields each value of a sequence once.
func distinct[T comparable](values iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		seen := map[T]bool{}
		for value := range values {
			if !seen[value] && !yield(value) {
				return
			}
			seen[value] = true
		}
	}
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
