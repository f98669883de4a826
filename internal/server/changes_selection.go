package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// maxSelectedGrants bounds the grants that one epoch stands for.
const maxSelectedGrants = 200_000

// selection is a query for changes, with its epoch turned into grants. Epochs is sorted.
type selection struct {
	target.Selection
	id       auth.Identity
	receiver string
	// parts are what the caller may see of the query's scope, and reach those of them where the selected grants could write.
	parts, reach []fence.Scope
	// The selected changes came after the event with the seq after, and not before began.
	after int64
	began time.Time
	// families cover the selected grants that supervise. Their descendants up to the seq through are in Epochs.
	families []fence.Scope
	through  int64
	// interval is the time between two looks at its receivers, for whoever follows them.
	interval time.Duration
}

func (sel *selection) has(epoch fence.Epoch) bool {
	_, found := slices.BinarySearch(sel.Epochs, epoch)
	return found || len(sel.Epochs) == 0
}

// selectChanges checks a query. The caller has been allowed to see parts.
func (s *Server) selectChanges(ctx context.Context, id auth.Identity, parts []fence.Scope, q wire.ChangeQuery) (*selection, error) {
	sel := &selection{id: id, receiver: q.Target, parts: parts, reach: parts, interval: s.cfg.Poll}
	sel.Executor, sel.Since, sel.Within = q.Executor, q.Since, id.Scopes
	err := authority.NotNegative("epoch", q.Epoch)
	if q.Scope != "" {
		sel.Scope, _ = fence.ParseScope(q.Scope) // it was checked with the caller's prefixes
	}
	if q.Executor != "" {
		err = cmp.Or(err, authority.ValidKey("executor", q.Executor, fence.MaxScopeBytes*2))
	}
	if q.Target != "" {
		err = cmp.Or(err, authority.ValidName("target", q.Target))
	}
	if err == nil && q.Epoch != 0 {
		err = s.selectEpoch(ctx, sel, fence.Epoch(q.Epoch))
	}
	return sel, err
}

// selectEpoch selects a grant, or the grants that a hold ended, with their descendants. The evidence says which those are.
func (s *Server) selectEpoch(ctx context.Context, sel *selection, epoch fence.Epoch) error {
	scopes, err := read(s, ctx, sel.id, func(st *step) ([]fence.Scope, error) {
		if epoch > st.Epoch() {
			return nil, fence.Errorf(fence.NotFound, "There is no epoch %d yet. See the grants with: picket events --kind granted", epoch)
		}
		return st.GrantScopes(epoch), nil
	})
	if sel.Epochs = []fence.Epoch{epoch}; err == nil && scopes == nil {
		scopes, err = s.selectEndedBy(ctx, sel, epoch)
	}
	if err != nil {
		return err
	}
	if scopes != nil {
		sel.reach = authority.Common(sel.parts, scopes)
	}
	for e, err := range ledger.Walk(ctx, s.cfg.Ledger, ledger.EventFilter{Kind: wire.EventGranted, Scopes: scopes, Newest: true}) {
		if err != nil {
			return err
		}
		if sel.has(e.Epoch) && e.State == "supervising" {
			sel.families = append(sel.families, e.Scope)
		}
		if e.Epoch == sel.Epochs[0] {
			sel.after, sel.began = e.Seq, e.Time
		}
		if e.Epoch < sel.Epochs[0] {
			sel.after = max(sel.after, e.Seq)
			break
		}
	}
	if sel.after == 0 { // the evidence of its start is gone, so it may have been a supervisor
		sel.families = slices.Concat(sel.families, sel.reach)
	}
	sel.families, sel.through = authority.Covering(sel.families), sel.after
	_, err = s.addDescendants(ctx, sel)
	return err
}

// selectEndedBy selects the grants that the hold with an epoch ended, if there was one, and returns scopes that cover them.
func (s *Server) selectEndedBy(ctx context.Context, sel *selection, epoch fence.Epoch) (scopes []fence.Scope, _ error) {
	var held wire.Event
	for e, err := range ledger.Walk(ctx, s.cfg.Ledger, ledger.EventFilter{Kind: wire.EventHeld, Newest: true}) {
		if err != nil {
			return nil, err
		}
		if held = e; e.Epoch <= epoch {
			break
		}
	}
	if held.Epoch != epoch || held.Count == 0 {
		return nil, nil
	}
	var ended []fence.Epoch
	for e, err := range ledger.Walk(ctx, s.cfg.Ledger, ledger.EventFilter{Kind: wire.EventEnded, After: held.Seq}) {
		if err != nil {
			return nil, err
		}
		if e.Epoch != epoch && int64(len(ended)) == held.Count {
			break
		}
		if e.Epoch == epoch { // a grant has one event for each of its scopes, and they follow each other
			if scopes = append(scopes, e.Scope); len(ended) == 0 || ended[len(ended)-1] != e.GrantEpoch {
				ended = append(ended, e.GrantEpoch)
			}
		}
	}
	if int64(len(ended)) < held.Count {
		return nil, fence.Errorf(fence.Unavailable, "The evidence does not have all the grants that this hold ended yet. Try again.")
	}
	sel.Epochs = slices.Sorted(slices.Values(ended))
	return authority.Covering(scopes), nil
}

// addDescendants selects the grants that the selected ones have delegated since it last looked, and reports whether there are any.
func (s *Server) addDescendants(ctx context.Context, sel *selection) (grown bool, _ error) {
	if len(sel.families) == 0 {
		return false, nil
	}
	for e, err := range ledger.Walk(ctx, s.cfg.Ledger, ledger.EventFilter{Kind: wire.EventGranted, Scopes: sel.families, After: sel.through}) {
		if err != nil {
			return false, err
		}
		if at, found := slices.BinarySearch(sel.Epochs, e.Epoch); !found && sel.has(e.Parent) {
			sel.Epochs, grown = slices.Insert(sel.Epochs, at, e.Epoch), true
		}
		if sel.through = e.Seq; len(sel.Epochs) > maxSelectedGrants {
			return false, fence.Errorf(fence.TooLarge, "That epoch stands for more than %d grants. Select by scope and time instead.", maxSelectedGrants)
		}
	}
	return grown, nil
}

// history is what the documents and a [target.Recorder] have in common.
type history interface {
	Changes(ctx context.Context, s target.Selection, after string, limit int) ([]wire.Change, string, error)
	CountChanges(ctx context.Context, s target.Selection) ([]wire.ChangeCount, error)
	UndoScopes(ctx context.Context, s target.Selection, limit int) ([]fence.Scope, error)
	Undo(ctx context.Context, u target.Undo) (wire.UndoPart, error)
}

// receiver is a place that may have selected changes.
type receiver struct {
	history
	name  string
	apply wire.TargetSource
	// trouble, if set, is why it has no history to read.
	trouble error
}

// receivers returns the targets with a record in the selection's reach and then the documents, and lists what has no record there.
func (s *Server) receivers(ctx context.Context, sel *selection) (list []receiver, _ []wire.Unrecorded, _ error) {
	since := sel.Since
	if sel.began.After(since) {
		since = sel.began
	}
	type known struct {
		recordings []authority.Recording
		unrecorded []wire.Unrecorded
	}
	reach := sel.reach
	k, err := read(s, ctx, sel.id, func(st *step) (k known, err error) {
		k.recordings, k.unrecorded, err = st.Recordings(reach, sel.receiver, since)
		return k, err
	})
	if err != nil {
		return nil, nil, err
	}
	for _, t := range k.recordings {
		r := receiver{name: t.Name, apply: t.Apply}
		if r.history, r.trouble = s.recorder(t.Name); t.Trouble != "" {
			r.trouble = errors.New(t.Trouble)
		}
		list = append(list, r)
	}
	unrecorded := append([]wire.Unrecorded{}, k.unrecorded...)
	if sel.receiver == "" || sel.receiver == wire.DocumentsReceiver {
		list = append(list, receiver{history: s.History(sel.id, sel.reach, sel.after), name: wire.DocumentsReceiver})
	}
	// The evidence is the index of the documents' changes, of families and of effects.
	first, err := s.firstKept(ctx)
	if first.Seq > max(sel.after, 1) && since.Before(first.Time) {
		unrecorded = append(unrecorded, wire.Unrecorded{Target: wire.DocumentsReceiver, Detail: fmt.Sprintf(
			"the evidence before %s has been archived, and with it the list of changes to documents, of delegations, of effects and of permits", first.Time.Format(time.RFC3339))})
	}
	return list, unrecorded, err
}

// firstKept returns the oldest event that has not been pruned.
func (s *Server) firstKept(ctx context.Context) (ledger.Event, error) {
	events, err := s.cfg.Ledger.Events(ctx, ledger.EventFilter{Limit: 1})
	if err != nil {
		return ledger.Event{}, ledger.ReadError(err)
	}
	if len(events) == 0 {
		return ledger.Event{}, nil
	}
	return events[0], nil
}

func (s *Server) recorder(name string) (target.Recorder, error) {
	t, err := s.runners.target(name)
	recorder, ok := t.(target.Recorder)
	if err == nil && !ok {
		err = errors.New("this kind of target keeps no record of changes")
	}
	return recorder, err
}
