package documents

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"strconv"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	// pageBytes ends a page of changes early.
	pageBytes = 4 << 20
	// maxRemembered bounds the documents whose last change a walk keeps in mind.
	maxRemembered = 50_000
	// operationUndo is the operation of a written event that an undo made.
	operationUndo = "undo"
)

// History is the changes to documents, with those methods of a [target.Recorder] that read and
// undo them. Each written event in the evidence is one change, and its revisions have the values.
type History struct {
	receiver *Receiver
	id       auth.Identity
	// reach covers the documents of interest, and after is a seq before the first change of interest.
	reach []fence.Scope
	after int64
}

// History returns the changes after a seq, within scopes that the caller has been allowed.
func (r *Receiver) History(id auth.Identity, reach []fence.Scope, after int64) History {
	return History{r, id, reach, after}
}

// entry is a change without its values.
type entry struct {
	path          fence.Scope
	revision, seq int64
	epoch         fence.Epoch
	op            string
	byUndo        bool
	// pruned says that the revision, or the one before it, is gone.
	pruned bool
}

// transaction names the changes that committed as one: a single write, or all those of an undo.
func (e entry) transaction() string {
	if e.byUndo {
		return "undo-" + strconv.FormatInt(int64(e.epoch), 10)
	}
	return strconv.FormatInt(e.seq, 10)
}

// found is a change with its event.
type found struct {
	entry
	event wire.Event
}

// walk yields the selected changes between two seqs, oldest first. A before of 0 is the end of the log.
func (h History) walk(ctx context.Context, s target.Selection, after, before int64) iter.Seq2[found, error] {
	return func(yield func(found, error) bool) {
		if len(h.reach) == 0 {
			return
		}
		epochs := slices.Sorted(slices.Values(s.Epochs))
		last := map[fence.Scope]entry{}
		filter := ledger.EventFilter{Kind: wire.EventWritten, Scopes: h.reach, Actor: s.Executor, Since: s.Since, After: max(after, h.after), Before: before}
		for e, err := range ledger.Walk(ctx, h.receiver.ledger, filter) {
			if err != nil {
				yield(found{}, err)
				return
			}
			_, ofEpochs := slices.BinarySearch(epochs, e.Epoch)
			if len(epochs) > 0 && !ofEpochs || !slices.ContainsFunc(h.reach, func(scope fence.Scope) bool { return scope.Covers(e.Scope) }) {
				continue
			}
			if len(last) == maxRemembered {
				clear(last)
			}
			last[e.Scope], err = h.entryOf(ctx, e, last[e.Scope])
			if !yield(found{last[e.Scope], e}, err) || err != nil {
				return
			}
		}
	}
}

// entryOf works out what a write did. Last is an earlier change to the same document, which often saves a read.
func (h History) entryOf(ctx context.Context, e wire.Event, last entry) (entry, error) {
	c := entry{path: e.Scope, revision: e.Revision, seq: e.Seq, epoch: e.Epoch, byUndo: e.Operation == operationUndo}
	existed, deleted := last.op != wire.Delete, e.Operation == "DELETE"
	if c.byUndo || last.op == "" || last.pruned || last.revision != c.revision-1 {
		pair, err := h.receiver.ledger.Revisions(ctx, c.path, c.revision+1, 2)
		if err != nil {
			return c, ledger.ReadError(err)
		}
		existed, c.pruned = c.revision > 1, true
		if len(pair) > 0 && pair[0].Revision == c.revision {
			deleted, c.pruned = pair[0].Deleted, existed
		}
		if len(pair) == 2 && pair[1].Revision == c.revision-1 {
			existed, c.pruned = !pair[1].Deleted, false
		}
	}
	switch {
	case deleted:
		c.op = wire.Delete
	case existed:
		c.op = wire.Update
	default:
		c.op = wire.Insert
	}
	return c, nil
}

// Changes is as in a [target.Recorder].
func (h History) Changes(ctx context.Context, s target.Selection, after string, limit int) (list []wire.Change, next string, _ error) {
	from, err := strconv.ParseInt(after, 10, 64)
	if err != nil && after != "" {
		return nil, "", invalid("after is not the next of an earlier page")
	}
	_, end, err := h.receiver.ledger.Extent(ctx)
	if err != nil {
		return nil, "", ledger.ReadError(err)
	}
	size := 0
	var seqs []int64
	for c, err := range h.walk(ctx, s, from, end+1) {
		if err != nil {
			return nil, "", err
		}
		change, bytes, err := h.change(ctx, c)
		if err != nil {
			return nil, "", err
		}
		list, seqs, size = append(list, change), append(seqs, c.seq), size+bytes
		if len(list) == limit || size >= pageBytes {
			end = c.seq
			break
		}
	}
	if len(list) > 0 {
		undone, err := h.undone(ctx)
		if err != nil {
			return nil, "", err
		}
		for i, seq := range seqs {
			list[i].UndoneBy = undone[seq]
		}
	}
	return list, strconv.FormatInt(max(from, end), 10), nil
}

func (h History) change(ctx context.Context, c found) (_ wire.Change, size int, _ error) {
	change := wire.Change{
		Resource: string(c.path), Scope: c.path, Epoch: c.epoch, Executor: c.event.Actor, Time: c.event.Time, Transaction: c.transaction(),
		Op: c.op, Key: keyOf(c.path), Columns: []string{wire.DocumentBody}, Revision: c.revision,
	}
	for i, row := range []*wire.Row{&change.Old, &change.New} {
		body, kept, err := h.body(ctx, c.path, c.revision-1+int64(i))
		switch {
		case err != nil:
			return change, 0, err
		case !kept:
			change.Omitted = change.Columns
		case body != nil:
			*row, size = wire.Row{wire.DocumentBody: new(string(body))}, size+len(body)
		}
	}
	return change, size, nil
}

func keyOf(path fence.Scope) wire.Row { return wire.Row{wire.DocumentPath: new(string(path))} }

// body returns a revision's body, which is nil for a deletion and for revision 0, before the first.
func (h History) body(ctx context.Context, path fence.Scope, revision int64) (_ []byte, kept bool, _ error) {
	if revision == 0 {
		return nil, true, nil
	}
	r, err := h.receiver.ledger.Revision(ctx, path, revision)
	if err != nil {
		return nil, false, ledger.ReadError(err)
	}
	if r == nil || r.Deleted {
		return nil, r != nil, nil
	}
	return r.Body, true, nil
}

// CountChanges is as in a [target.Recorder]. All documents count as one resource.
func (h History) CountChanges(ctx context.Context, s target.Selection) ([]wire.ChangeCount, error) {
	var t tally
	for c, err := range h.walk(ctx, s, 0, 0) {
		if err != nil {
			return nil, err
		}
		t.add(c.entry)
	}
	return t.counts(), nil
}

type tally wire.ChangeCount

func (t *tally) add(e entry) {
	switch e.op {
	case wire.Insert:
		t.Inserts++
	case wire.Update:
		t.Updates++
	default:
		t.Deletes++
	}
}

func (t tally) counts() []wire.ChangeCount {
	if t == (tally{}) {
		return nil
	}
	t.Resource = wire.DocumentsReceiver
	return []wire.ChangeCount{wire.ChangeCount(t)}
}

// kindUndo is the kind of the ledger's record that commits with an undo's revisions. Its keys sort by epoch.
const kindUndo = "documents_undo"

type undoRecord struct {
	Epoch fence.Epoch `json:"epoch"`
	// Took has the seqs of the changes that it took back, under the seq of the write that did so.
	// Under 0 are those that needed no write, because they cancel each other.
	Took map[int64][]int64 `json:"took"`
}

// undone returns, by seq, the undo that has taken each change back. A change is in force again
// once the write that took it back has itself been undone.
func (h History) undone(ctx context.Context) (map[int64]fence.Epoch, error) {
	var undos []undoRecord
	err := h.receiver.ledger.Records(ctx, kindUndo, func(_ string, value []byte) error {
		undos = append(undos, undoRecord{})
		return json.Unmarshal(value, &undos[len(undos)-1])
	})
	if err != nil {
		return nil, ledger.ReadError(err)
	}
	undone := map[int64]fence.Epoch{}
	for _, u := range slices.Backward(undos) {
		for by, seqs := range u.Took {
			for _, seq := range seqs {
				if undone[by] == 0 && undone[seq] == 0 {
					undone[seq] = u.Epoch
				}
			}
		}
	}
	return undone, nil
}
