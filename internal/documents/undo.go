package documents

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// An undo is worked out away from the writer, but its revisions are one commit, for which a hold
// may have to wait. The first two limits bound that wait, and the third the memory of the plan.
const (
	MaxUndoDocuments = 10_000
	MaxUndoBytes     = 16 << 20
	maxUndoChanges   = 500_000
)

func tooMuch(limit int, what string) error {
	return fence.Errorf(fence.TooLarge, "One undo takes at most %d %s, and this one has more. Nothing was changed. "+
		"Undo it in parts: by narrower scopes, or the latest changes first with --since.", limit, what)
}

// toUndo returns each document's selected changes that are still in force, oldest first, and counts the others.
// An undo's own changes are selected only by its epoch; otherwise running an undo twice would reverse it.
func (h History) toUndo(ctx context.Context, s target.Selection) (changes map[fence.Scope][]entry, already int64, _ error) {
	undone, err := h.undone(ctx)
	if err != nil {
		return nil, 0, err
	}
	changes, count := map[fence.Scope][]entry{}, 0
	for c, err := range h.walk(ctx, s, 0, 0) {
		switch {
		case err != nil:
			return nil, 0, err
		case c.byUndo && len(s.Epochs) == 0:
		case undone[c.seq] != 0:
			already++
		case count == maxUndoChanges:
			return nil, 0, tooMuch(maxUndoChanges, "changes to documents")
		default:
			if changes[c.path], count = append(changes[c.path], c.entry), count+1; len(changes) > MaxUndoDocuments {
				return nil, 0, tooMuch(MaxUndoDocuments, "documents")
			}
		}
	}
	return changes, already, nil
}

// UndoScopes is as in a [target.Recorder], with the limit of one grant.
func (h History) UndoScopes(ctx context.Context, s target.Selection, _ int) ([]fence.Scope, error) {
	changes, _, err := h.toUndo(ctx, s)
	return authority.Covering(slices.Collect(maps.Keys(changes))), err
}

// restoration is what an undo makes of one document.
type restoration struct {
	newest wire.Revision // without its body
	body   []byte
	// unchanged says that the changes cancel each other, so that no revision is needed.
	unchanged bool
	taken     []entry
}

// plan is an undo that has been worked out.
type plan struct {
	restorations []restoration
	// conflicts has the first conflict of each transaction that cannot be taken back.
	conflicts map[string]wire.Conflict
	order     []entry // the changes that had those conflicts
}

// Undo is as in a [target.Recorder].
func (h History) Undo(ctx context.Context, u target.Undo) (wire.UndoPart, error) {
	changes, already, err := h.toUndo(ctx, u.Selection)
	if err != nil {
		return wire.UndoPart{}, err
	}
	p := plan{conflicts: map[string]wire.Conflict{}}
	for again := true; again; {
		if again, err = h.workOut(ctx, &p, changes, u.Progress); err != nil {
			return wire.UndoPart{}, err
		}
	}
	part := p.describe(changes, u.SkipConflicts)
	if part.Already = already; part.State == wire.UndoRefused || u.Grant == "" {
		return part, nil
	}
	if part.State = wire.UndoDone; len(p.restorations) > 0 {
		err = h.commit(ctx, u.Grant.Epoch(), p.restorations)
	}
	return part, err
}

// workOut plans every document, and leaves out the transactions that have a conflict. It reports
// whether it found one in a transaction of several documents, which may be planned already.
func (h History) workOut(ctx context.Context, p *plan, changes map[fence.Scope][]entry, progress func(string, int64, int64)) (again bool, _ error) {
	known, size := len(p.order), 0
	p.restorations = nil
	for i, path := range slices.Sorted(maps.Keys(changes)) {
		if progress != nil {
			progress("comparing", int64(i), int64(len(changes)))
		}
		r, err := h.restore(ctx, p, changes[path])
		if err != nil {
			return false, err
		}
		if size += len(r.body); size > MaxUndoBytes {
			return false, tooMuch(MaxUndoBytes, "bytes of documents")
		}
		if len(r.taken) > 0 {
			p.restorations = append(p.restorations, r)
		}
	}
	return slices.ContainsFunc(p.order[known:], func(e entry) bool { return e.byUndo }), nil
}

var errPrunedMeanwhile = fence.Errorf(fence.PreconditionFailed, "A prune removed a revision while the undo was being worked out. Nothing was changed; run the undo again.")

// restore takes back one document's changes, newest first, so that each is checked against what the later ones leave.
func (h History) restore(ctx context.Context, p *plan, changes []entry) (r restoration, _ error) {
	path := changes[0].path
	newest, err := h.receiver.ledger.Revision(ctx, path, 0)
	if err != nil {
		return r, ledger.ReadError(err)
	}
	if newest == nil {
		return r, ledger.ReadError(fmt.Errorf("%s has no revision, although the evidence has writes to it", path))
	}
	// While merged is false the result so far equals the stored revision at, and no body has to be read.
	at, merged := newest.Revision, false
	read := func(revision int64) (body []byte) {
		kept := true
		if err == nil {
			body, kept, err = h.body(ctx, path, revision)
		}
		if !kept {
			err = cmp.Or(err, errPrunedMeanwhile)
		}
		return body
	}
	for _, c := range slices.Backward(changes) {
		if _, skipped := p.conflicts[c.transaction()]; skipped {
			continue
		}
		if c.pruned {
			p.conflict(c, wire.Conflict{Detail: "the revisions that would restore it have been pruned"})
			continue
		}
		if !merged && at == c.revision {
			at, r.taken = at-1, append(r.taken, c)
			continue
		}
		if !merged {
			r.body, merged = read(at), true
		}
		before, after := read(c.revision-1), read(c.revision)
		if err != nil {
			return r, err
		}
		body, clash, err := h.revertInTurn(ctx, r.body, before, after)
		switch {
		case err != nil:
			return r, err
		case clash != nil:
			p.conflict(c, clash.conflict())
		case len(body) > wire.MaxDocumentBytes:
			p.conflict(c, wire.Conflict{Detail: "with what others have added since, the document would be too large"})
		default:
			r.body, r.taken = body, append(r.taken, c)
		}
	}
	if !merged {
		r.body = read(at)
	}
	if r.unchanged = bytes.Equal(r.body, newest.Body); r.unchanged {
		r.body = nil
	}
	r.newest = *newest
	r.newest.Body = nil
	return r, err
}

// revertInTurn takes its turn with the large writes, since parsing takes much memory.
func (h History) revertInTurn(ctx context.Context, now, before, after []byte) ([]byte, *clash, error) {
	turn := h.receiver.preparer.turn
	if err := take(ctx, turn); err != nil {
		return nil, nil, err
	}
	defer func() { <-turn }()
	return revert(now, before, after)
}

func (p *plan) conflict(c entry, conflict wire.Conflict) {
	if len(p.order) >= wire.MaxListed { // it is only counted
		conflict = wire.Conflict{}
	} else {
		conflict.Resource, conflict.Key, conflict.Transaction = string(c.path), keyOf(c.path), c.transaction()
	}
	p.conflicts[c.transaction()], p.order = conflict, append(p.order, c)
}

func (p *plan) describe(changes map[fence.Scope][]entry, skip bool) wire.UndoPart {
	part := wire.UndoPart{State: wire.UndoPlanned, ConflictCount: int64(len(p.order))}
	sizes := map[string]int64{}
	var t tally
	for _, list := range changes {
		for _, c := range list {
			sizes[c.transaction()]++
			if _, conflicts := p.conflicts[c.transaction()]; !conflicts || !skip {
				t.add(c)
			}
		}
	}
	if skip {
		part.SkippedCount = part.ConflictCount
	} else if part.ConflictCount > 0 {
		part.State = wire.UndoRefused
	}
	part.Counts, part.Transactions = t.counts(), int64(len(sizes))-part.SkippedCount
	for _, c := range p.order[:min(len(p.order), wire.MaxListed)] {
		id := c.transaction()
		if part.Conflicts = append(part.Conflicts, p.conflicts[id]); skip {
			part.Skipped = append(part.Skipped, wire.Skipped{Transaction: id, Epoch: c.epoch, Changes: sizes[id], Detail: "it conflicts"})
		}
	}
	return part
}

// commit stores every revision in one step. It does not read the documents again: the undo's grant
// has kept all other writes out since before they were planned, and it is checked here.
func (h History) commit(ctx context.Context, epoch fence.Epoch, restorations []restoration) error {
	var refusal error
	err := h.receiver.host.Commit(ctx, func(st Step) bool {
		refusal = st.Refusal
		clearances := make([]authority.Clearance, len(restorations))
		for i := 0; i < len(clearances) && refusal == nil; i++ {
			clearances[i], refusal = st.CheckUndo(h.id, epoch, restorations[i].newest.Path)
		}
		if refusal != nil {
			return false
		}
		record := undoRecord{Epoch: epoch, Took: map[int64][]int64{}}
		for i, r := range restorations {
			var by int64
			if !r.unchanged {
				next := r.newest
				next.Revision, next.Time, next.Epoch, next.Executor = next.Revision+1, st.Time(), epoch, h.id.Name
				next.Body, next.Deleted, next.Seq = r.body, r.body == nil, st.Wrote(clearances[i], next.Revision, "", "")
				st.Tx.PutRevision(next)
				by, *st.Load = next.Seq, *st.Load+writeLoad+len(r.body)
			}
			for _, c := range r.taken {
				record.Took[by] = append(record.Took[by], c.seq)
			}
		}
		value, _ := json.Marshal(record) // it has only numbers
		st.Tx.Put(ledger.Record{Kind: kindUndo, Key: fmt.Sprintf("%016x", int64(epoch)), Value: value, Ended: st.Time()})
		return true
	})
	if err != nil {
		return err // the step may still be running, so refusal must not be read
	}
	return refusal
}
