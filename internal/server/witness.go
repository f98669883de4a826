package server

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/evidence"
	"github.com/picket/picket/internal/witness"
)

const (
	witnessTimeout = 3 * time.Second
	// witnessEvery keeps the lock, and witnesses documents within a second, whatever the poll.
	witnessEvery = 500 * time.Millisecond
)

// witnessLoop keeps the witness up to date. Many changes share one swap.
type witnessLoop struct {
	s     *Server
	kicks chan struct{}
	// The server's lock on the witness lasts until this long after began. That follows the
	// real clock, as the witness does, and is extended only once the record is known to be ours.
	began time.Time
	until atomic.Int64
	// events is the size of the last checkpoint that the witness took.
	events atomic.Int64

	// sure is true while the witness is known to have the record stored, and the
	// authority of this generation has agreed that it may be overwritten.
	sure       bool
	generation int
	stored     witness.Record
	answered   uint64 // the last [authority.Progress.Round] that was served
	trouble    string
	warning    string
}

func (l *witnessLoop) kick() {
	select {
	case l.kicks <- struct{}{}:
	default:
	}
}

func (l *witnessLoop) lapsed() bool {
	return l.s.realNow().Sub(l.began) >= time.Duration(l.until.Load())
}

// checkOwner refuses to start beside another server, or on another installation's witness.
func (l *witnessLoop) checkOwner(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	w := l.s.cfg.Witness
	if record, err := w.Load(ctx); err == nil && record.Ledger != l.s.ledgerID {
		return fmt.Errorf("the witness belongs to the installation %s and the ledger to %s; name this ledger's own witness with --witness", record.Ledger, l.s.ledgerID)
	}
	if _, err := w.Lock(ctx); errors.Is(err, witness.ErrLocked) {
		return err
	}
	return nil
}

func (l *witnessLoop) run(ctx context.Context) {
	tick := time.NewTicker(min(l.s.cfg.Poll, witnessEvery))
	defer tick.Stop()
	for {
		// A round is not cut short, so that a clean stop leaves no swap in doubt.
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			l.round(context.WithoutCancel(ctx), true)
		case <-l.kicks:
			l.round(context.WithoutCancel(ctx), false)
		}
	}
}

// round tells the witness the committed state. With look, or when it is not sure, it
// first renews the lock and reads the record.
func (l *witnessLoop) round(ctx context.Context, look bool) {
	talk, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	err := l.record(ctx, talk, look)
	trouble := ""
	if err != nil {
		trouble, l.sure = err.Error(), false
		displaced := errors.Is(err, witness.ErrLocked)
		_ = l.s.do(ctx, urgent, func(st *step) error {
			st.WitnessFailed(trouble, displaced)
			return nil
		})
	}
	if log := l.s.cfg.Log; trouble != "" && l.trouble == "" {
		log.Error("the witness cannot be used; nothing opens until it is back", "error", trouble)
	} else if trouble == "" && l.trouble != "" {
		log.Info("the witness is back")
	}
	l.trouble = trouble
	if w, ok := l.s.cfg.Witness.(witness.Warner); ok && w.Warning() != l.warning {
		if l.warning = w.Warning(); l.warning != "" {
			l.s.cfg.Log.Warn("the witness needs attention", "warning", l.warning)
		}
	}
}

// record does the work of a round, and returns only the witness's errors. If the writer
// fails, it loads the authority again, and the next round has that one judge the witness afresh.
func (l *witnessLoop) record(ctx, talk context.Context, look bool) error {
	before := l.s.published.Load()
	if before.generation != l.generation {
		l.sure, l.generation = false, before.generation
	}
	if look || !l.sure || l.lapsed() || before.progress.Round != l.answered {
		if err := l.look(ctx, talk); err != nil || !l.sure {
			return err
		}
	}
	now := l.s.published.Load()
	if now.generation != l.generation {
		return nil
	}
	if now.status.Seal != nil { // a sealed authority must see every reading, because an admit needs the latest
		l.sure = false
		return nil
	}
	progress := now.progress
	if progress.Position != l.stored.Position || now.tree.N != l.events.Load() {
		next, err := witnessRecord(l.s.ledgerID, l.s.sign, l.stored.Serial+1, progress, now.tree)
		if err != nil {
			return err
		}
		if err := l.s.cfg.Witness.Swap(talk, next); err != nil {
			return err
		}
		l.stored = next
		l.events.Store(now.tree.N)
	}
	progress.Round, l.answered = before.progress.Round, before.progress.Round
	generation := l.generation
	_ = l.s.do(ctx, urgent, func(st *step) error {
		if st.w.generation == generation && !l.lapsed() {
			st.Witnessed(progress)
		}
		return nil
	})
	return nil
}

// look renews the lock, and has the authority judge any record that this loop did not write.
func (l *witnessLoop) look(ctx, talk context.Context) error {
	asked := l.s.realNow().Sub(l.began)
	term, err := l.s.cfg.Witness.Lock(talk)
	if err != nil {
		return err
	}
	record, err := l.s.cfg.Witness.Load(talk)
	if err != nil && !errors.Is(err, witness.ErrMissing) {
		return err
	}
	if !l.sure || err != nil || record.Serial != l.stored.Serial || record.Checkpoint != l.stored.Checkpoint {
		reading, err := l.reading(ctx, record, err)
		if err != nil {
			return err
		}
		generation := l.generation
		l.sure, _ = call(l.s, ctx, urgent, func(st *step) (bool, error) {
			return st.w.generation == generation && st.WitnessRead(reading), nil
		})
		if l.stored = (witness.Record{}); reading.Record != nil {
			l.stored = record
		}
		l.events.Store(reading.Events)
	}
	if l.sure {
		l.until.Store(int64(asked + min(term, time.Hour)))
	}
	return nil
}

func (l *witnessLoop) reading(ctx context.Context, record witness.Record, missing error) (authority.WitnessReading, error) {
	if missing != nil {
		return authority.WitnessReading{Missing: missing.Error()}, nil
	}
	s := authority.WitnessReading{Record: &record}
	tree, err := l.s.openCheckpoint(record.Checkpoint, l.s.publicKey)
	if err != nil {
		return s, nil // a checkpoint that this ledger did not sign is not in its log
	}
	s.Events = tree.N
	s.LogIntact, err = evidence.Contains(ctx, l.s.cfg.Ledger, tree)
	if errors.Is(err, evidence.ErrPruned) { // the log is well past it; the position decides
		s.LogIntact, err = true, nil
	}
	return s, err
}

func witnessRecord(ledgerID string, sign func(tlog.Tree) (string, error), serial int64, t authority.Progress, tree tlog.Tree) (witness.Record, error) {
	checkpoint, err := sign(tree)
	return witness.Record{
		Version: witness.FormatVersion, Serial: serial, Ledger: ledgerID,
		Position: t.Position, Checkpoint: checkpoint, Targets: t.Targets,
	}, err
}
