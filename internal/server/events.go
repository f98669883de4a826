package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/evidence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/wire"
)

const (
	maxEventWait = time.Minute
	// followPause keeps a follower whose filter matches nothing from running a query for every commit.
	followPause = 20 * time.Millisecond
)

// eventFilter authorises a query, and narrows it to the identity's prefixes.
func (s *Server) eventFilter(ctx context.Context, id auth.Identity, operation string, q wire.EventQuery) (ledger.EventFilter, error) {
	parts, err := read(s, ctx, id, func(st *step) ([]fence.Scope, error) { return st.Visible(id, operation, q.Scope, authority.Staff...) })
	if err != nil {
		return ledger.EventFilter{}, err
	}
	if q.Actor != "" {
		err = authority.ValidKey("actor", q.Actor, fence.MaxScopeBytes*2)
	}
	if err == nil && q.Kind != "" {
		err = authority.ValidName("kind", q.Kind)
	}
	if !q.Since.IsZero() && !q.Until.IsZero() && !q.Since.Before(q.Until) {
		err = fence.Errorf(fence.Invalid, "since must be before until")
	}
	if parts[0] == fence.Root {
		parts = nil
	}
	return ledger.EventFilter{Scopes: parts, Actor: q.Actor, Kind: q.Kind, Since: q.Since, Until: q.Until}, err
}

// Events lists events, and with a wait follows the log until one matches.
func (s *Server) Events(ctx context.Context, id auth.Identity, q wire.EventQuery) (wire.EventList, error) {
	f, err := s.eventFilter(ctx, id, "events", q)
	limit, badLimit := authority.PageSize(q.Limit)
	err = cmp.Or(err, badLimit, authority.NotNegative("after", q.After), authority.NotNegative("before", q.Before), authority.ValidMillis("wait_ms", q.WaitMs, 0, maxEventWait))
	if err != nil {
		return wire.EventList{}, err
	}
	f.After, f.Before, f.Newest, f.Limit = q.After, q.Before, q.Newest, limit
	wait, cancel := context.WithTimeout(ctx, time.Duration(q.WaitMs)*time.Millisecond)
	defer cancel()
	for {
		at := s.published.Load()
		list, err := s.events(ctx, f, at.tree.N)
		if err != nil || len(list.Events) > 0 || wait.Err() != nil {
			return list, err
		}
		f.After = list.Next
		select {
		case <-at.grown:
			sleep(wait, followPause)
		case <-wait.Done():
			return list, nil
		case <-s.draining:
			return list, nil
		}
	}
}

// events runs one query on a log that had at least size events.
func (s *Server) events(ctx context.Context, f ledger.EventFilter, size int64) (wire.EventList, error) {
	stored, err := s.cfg.Ledger.Events(ctx, f)
	if err != nil {
		return wire.EventList{}, ledger.ReadError(err)
	}
	list := wire.EventList{Events: make([]wire.Event, len(stored)), Next: f.After}
	for i, e := range stored {
		if err := json.Unmarshal(e.Body, &list.Events[i]); err != nil {
			return wire.EventList{}, ledger.ReadError(err)
		}
		list.Next = e.Seq
	}
	if f.Before == 0 && (f.Newest || len(stored) < f.Limit) { // nothing else matches up to size
		list.Next = max(list.Next, size)
	}
	return list, nil
}

// recordEventTimes keeps up the records that let a search by time skip most of a long
// log. They only save work, so a failure just waits for the next round.
func (s *Server) recordEventTimes(ctx context.Context) {
	for ctx.Err() == nil {
		sleep(ctx, 4*s.cfg.Poll)
		at := s.published.Load()
		if at.tree.N < tables.BlockEvents {
			continue
		}
		if records, _ := s.cfg.Ledger.TimeRecords(ctx); len(records) > 0 {
			_ = s.do(ctx, ordinary, func(st *step) error {
				// A ledger that was loaded again may have another log than the one that was read.
				if st.full == nil && st.w.generation == at.generation {
					for _, r := range records {
						st.tx.Put(r)
					}
				}
				return nil
			})
		}
	}
}

// Export returns a function that writes the evidence with its proofs.
func (s *Server) Export(ctx context.Context, id auth.Identity, q wire.EventQuery) (func(io.Writer) error, error) {
	f, err := s.eventFilter(ctx, id, "evidence export", q)
	if err != nil {
		return nil, err
	}
	tree := s.published.Load().tree
	checkpoint, err := s.signer.Sign(tree)
	if err != nil {
		return nil, ledger.ReadError(err)
	}
	// Wait for the witness to record these events, so that a restore cannot drop a checkpoint that was handed out.
	s.witness.kick()
	_, err = callThen(s, ctx, prompt, witnessTimeout, func(*step) (then[struct{}], error) {
		return func(a *authority.Authority, overdue bool) (struct{}, bool, error) {
			return struct{}{}, overdue || a.Ready() != nil || s.witness.events.Load() >= tree.N, nil
		}, nil
	})
	if err != nil {
		return nil, err
	}
	return func(w io.Writer) error { return evidence.Export(ctx, w, s.cfg.Ledger, checkpoint, s.publicKey, f) }, nil
}

// Consistency proves that the log has only grown between two of its sizes.
func (s *Server) Consistency(ctx context.Context, id auth.Identity, q wire.ConsistencyQuery) (wire.Consistency, error) {
	if _, err := s.eventFilter(ctx, id, "evidence verify", wire.EventQuery{}); err != nil {
		return wire.Consistency{}, err
	}
	if q.From < 1 || q.To < q.From {
		return wire.Consistency{}, fence.Errorf(fence.Invalid, "from must be at least 1, and to at least from")
	}
	if size := s.published.Load().tree.N; q.To > size {
		return wire.Consistency{}, fence.Errorf(fence.NotFound, "This ledger has %d events, not %d. It was restored, or the checkpoint is another installation's.", size, q.To)
	}
	proof, err := evidence.Prove(ctx, s.cfg.Ledger, q.From, q.To)
	if errors.Is(err, evidence.ErrPruned) {
		return wire.Consistency{}, fence.Errorf(fence.NotFound, "There is no proof from event %d, since %v. Use a checkpoint that was saved at the time.", q.From, err)
	}
	if err != nil {
		return wire.Consistency{}, ledger.ReadError(err)
	}
	return wire.Consistency{Proof: proof}, nil
}
