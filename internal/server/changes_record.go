package server

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	// measureEvery is how often a record's size is read, and pruneEvery by how much a change may outlast the retention.
	measureEvery = 15 * time.Second
	pruneEvery   = 10 * time.Minute
	// collectRounds bounds the batches of one turn, so that a busy target is still measured, pruned and audited.
	collectRounds = 50
)

// recordKeeper is the state of the work on one target's record of changes.
type recordKeeper struct {
	// turn is taken to collect, prune or audit the record, so that an audit sees neither side move.
	turn chan struct{}
	size atomic.Pointer[wire.RecordSize]
	// measuredAt is by the server's clock.
	measuredAt time.Time
}

func (k *recordKeeper) take(ctx context.Context) (release func(), _ error) {
	select {
	case k.turn <- struct{}{}:
		return func() { <-k.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// keepRecord puts the digests of a target's transactions into the evidence, and prunes its
// record. It runs beside the target's runner, so that no hold waits for it.
func (r *runner) keepRecord(ctx context.Context) {
	for failing := false; sleep(ctx, r.s.cfg.Poll); {
		t, err := r.connect(false)
		if err != nil {
			continue // the runner reports that
		}
		recorder, ok := t.(target.Recorder)
		if !ok {
			return
		}
		if err = r.tendRecord(ctx, recorder); err != nil && !failing && ctx.Err() == nil {
			r.s.cfg.Log.Warn("a target's record of changes was not collected or pruned; trying again", "target", r.conn.Name, "error", err)
		}
		failing = err != nil
	}
}

func (r *runner) tendRecord(ctx context.Context, recorder target.Recorder) (err error) {
	defer func() {
		if p := recover(); p != nil { // one target's driver must not take the others down
			err = fmt.Errorf("the driver failed: %v", p)
		}
	}()
	release, err := r.record.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	state, inStep, err := r.recordState(ctx)
	if err != nil || !inStep {
		return err
	}
	if _, err := r.collect(ctx, recorder, state.Cursor); err != nil {
		return err
	}
	now := r.s.now().Wall
	if now.Sub(r.record.measuredAt).Abs() < measureEvery {
		return nil
	}
	size, err := r.measure(ctx, recorder)
	if err = cmp.Or(err, r.sweepRehearsals(ctx, recorder)); err != nil {
		return err
	}
	if r.record.measuredAt = now; size.Oldest.IsZero() || now.Sub(size.Oldest) < state.Retention()+pruneEvery {
		return nil
	}
	before, err := witnessed(r.s, ctx, authority.Retention, func(st *step) (time.Time, error) { return st.BeginRecordPrune(r.conn.Name) })
	if err == nil {
		_, err = recorder.PruneChanges(ctx, before)
	}
	return err
}

func (r *runner) recordState(ctx context.Context) (_ authority.RecordState, inStep bool, _ error) {
	type known struct {
		state  authority.RecordState
		inStep bool
	}
	k, err := call(r.s, ctx, ordinary, func(st *step) (k known, _ error) {
		k.state, k.inStep = st.RecordOf(r.conn.Name)
		return k, nil
	})
	return k.state, k.inStep, err
}

// collect puts the transactions after a cursor into the evidence. It ends with a call to the target, which
// thereby learns that the evidence has them. It reports false if the ledger would not take them.
func (r *runner) collect(ctx context.Context, recorder target.Recorder, cursor string) (taken bool, _ error) {
	for round := 0; ; round++ {
		transactions, next, err := recorder.Collect(ctx, cursor)
		if err != nil || len(transactions) == 0 || round == collectRounds {
			return true, err
		}
		from := cursor
		taken, err := call(r.s, ctx, ordinary, func(st *step) (bool, error) {
			return st.full == nil && st.Collected(r.conn.Name, from, next, transactions), nil
		})
		if err != nil || !taken {
			return false, err
		}
		cursor = next
	}
}

func (r *runner) measure(ctx context.Context, recorder target.Recorder) (wire.RecordSize, error) {
	size, err := recorder.RecordSize(ctx)
	if err == nil {
		r.record.size.Store(&size)
	}
	return size, err
}

// measureRecord adds the size of its record to a target's view, if the target answers soon.
func (s *Server) measureRecord(ctx context.Context, view wire.Target) {
	if view.Record == nil || view.State == wire.Unreachable {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*taskOverdue)
	defer cancel()
	if recorder, err := s.recorder(view.Name); err == nil {
		if size, err := recorder.RecordSize(ctx); err == nil {
			view.Record.Size = &size
		}
	}
}

// RecordSizes adds up the sizes of the targets' records as they were last measured, and reports whether any has been.
func (s *Server) RecordSizes() (total wire.RecordSize, known bool) {
	s.runners.mu.Lock()
	defer s.runners.mu.Unlock()
	for _, r := range s.runners.byName {
		if size := r.record.size.Load(); size != nil {
			total.Changes, total.Bytes, known = total.Changes+size.Changes, total.Bytes+size.Bytes, true
		}
	}
	return total, known
}

// RetainRecord sets how long a target keeps each change.
func (s *Server) RetainRecord(ctx context.Context, id auth.Identity, name string, req wire.RetainRequest) (wire.Target, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Target, error) { return st.RetainRecord(id, name, req) })
}
