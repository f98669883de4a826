package git

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// A change has a branch as its key, and the commit as its one column.
const commitColumn = "commit"

func (m move) key() wire.Row {
	return wire.Row{branchVariable: new(strings.TrimPrefix(m.Ref, branchRefs))}
}

func commitRow(id string) wire.Row {
	if id == "" {
		return nil
	}
	return wire.Row{commitColumn: &id}
}

func (m move) op() string {
	switch {
	case m.Old == "":
		return wire.Insert
	case m.New == "":
		return wire.Delete
	}
	return wire.Update
}

// selects never picks the deletion of a branch that did not exist. Git allows one, and it changes nothing.
func selects(s target.Selection, e entry, m move) bool {
	_, ofEpoch := slices.BinarySearch(s.Epochs, e.Epoch)
	return m.Old != m.New && (ofEpoch || len(s.Epochs) == 0) && (s.Executor == "" || s.Executor == e.Executor) && !e.Time.Before(s.Since) &&
		(s.Scope == "" || s.Scope.Covers(m.Scope)) &&
		(len(s.Within) == 0 || slices.ContainsFunc(s.Within, func(prefix fence.Scope) bool { return prefix.Covers(m.Scope) }))
}

// undoneBy maps each move that stands undone to the undo's grant. An undo that was itself undone does not count.
func undoneBy(entries []entry) map[moveID]fence.Epoch {
	undone := map[moveID]fence.Epoch{}
	for _, e := range slices.Backward(entries) {
		for _, id := range e.Undoes {
			if undone[moveID{e.ID, id.Ref}] == 0 {
				undone[id] = e.Epoch
			}
		}
	}
	return undone
}

func (r *repository) Changes(ctx context.Context, s target.Selection, after string, limit int) (changes []wire.Change, next string, _ error) {
	var seq int64
	var index int
	if _, err := fmt.Sscanf(after, "%d.%d", &seq, &index); after != "" && err != nil {
		return nil, "", fence.Errorf(fence.Invalid, "after is not the next of an earlier page")
	}
	entries, err := r.allEntries(ctx)
	undone, next := undoneBy(entries), after
	for _, e := range entries {
		for i, m := range e.Moves {
			if e.Seq < seq || e.Seq == seq && i <= index || !selects(s, e, m) {
				continue
			}
			if len(changes) == limit {
				return changes, next, nil
			}
			next = fmt.Sprintf("%d.%d", e.Seq, i)
			changes = append(changes, wire.Change{
				Resource: m.Resource, Scope: m.Scope, Epoch: e.Epoch, Executor: e.Executor, Time: e.Time, Transaction: e.name(), Op: m.op(),
				Key: m.key(), Old: commitRow(m.Old), New: commitRow(m.New), Columns: []string{commitColumn}, UndoneBy: undone[moveID{e.ID, m.Ref}],
			})
		}
	}
	return changes, next, err
}

func (r *repository) CountChanges(ctx context.Context, s target.Selection) (counts []wire.ChangeCount, _ error) {
	entries, err := r.allEntries(ctx)
	for _, e := range entries {
		for _, m := range e.Moves {
			if selects(s, e, m) {
				counts = count(counts, m)
			}
		}
	}
	return counts, err
}

// count adds a move to counts that are sorted by resource.
func count(counts []wire.ChangeCount, m move) []wire.ChangeCount {
	i, found := slices.BinarySearchFunc(counts, m.Resource, func(c wire.ChangeCount, resource string) int { return strings.Compare(c.Resource, resource) })
	if !found {
		counts = slices.Insert(counts, i, wire.ChangeCount{Resource: m.Resource})
	}
	switch m.op() {
	case wire.Insert:
		counts[i].Inserts++
	case wire.Delete:
		counts[i].Deletes++
	default:
		counts[i].Updates++
	}
	return counts
}
