package server

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/evidence"
	"github.com/picket/picket/internal/ledger"
)

// These bound a group, and so how long a hold waits for its commit.
const (
	maxGroup    = 1024
	groupBudget = 10 * time.Millisecond
	maxLoad     = 512 << 10
	// ledgerTimeout bounds one group's work on the ledger.
	ledgerTimeout = 30 * time.Second
)

// step is what a request sees while the writer runs it.
type step struct {
	*authority.Authority
	tx ledger.Tx
	w  *writer
	// full is set while the disk's reserve is in use. What remains is for holds.
	full  error
	began time.Time
	load  int // the bytes that its writes store
}

func (st *step) hasRoom() bool {
	return st.load < maxLoad && st.w.s.realNow().Sub(st.began) < groupBudget
}

// inTheWay reports whether the group should take no more ordinary work, because a hold waits.
func (w *writer) inTheWay() bool { return w.givesWay && w.urgentWaits() }

// runGroup runs first, and whatever else its lanes hold, in one transaction.
func (w *writer) runGroup(ctx context.Context, first *op, from lane) {
	clear(w.group)
	if w.group = w.group[:0]; first != nil {
		w.group = append(w.group, first)
	}
	// A hold always gets a fresh attempt to load the ledger. Other requests share one now and then.
	if w.a == nil && first != nil && first.pressing {
		w.reload(ctx)
	}
	out, err := w.step(ctx, from)
	if errors.Is(err, ledger.ErrFull) && from == urgent { // the ledger has freed its reserve
		w.fail(ctx, err, nil)
		out, err = w.step(ctx, from)
	}
	if err != nil {
		w.fail(ctx, err, w.group)
		return
	}
	w.lostSeal, w.quiet = nil, w.quiet && len(out.Events) == 0
	if w.s.scheduler != nil {
		w.s.scheduler.Committed(out)
	}
	w.publish(out)
	w.answer(out)
	w.a.Recycle(out)
}

// next takes another request for a group, or returns nil.
func (w *writer) next(from lane) *op {
	lanes := &w.s.lanes
	switch {
	case from == urgent && len(lanes[urgent]) > 0:
		return <-lanes[urgent]
	case from == urgent:
	case len(lanes[prompt]) > 0 && (len(w.group)%2 == 0 || len(lanes[ordinary]) == 0 || w.inTheWay()):
		return <-lanes[prompt]
	case len(lanes[ordinary]) > 0 && (len(w.group) == 0 || !w.inTheWay()):
		return <-lanes[ordinary]
	}
	return nil
}

func (w *writer) step(ctx context.Context, from lane) (out authority.Output, err error) {
	if w.a == nil {
		if len(w.group) == 0 {
			if o := w.next(from); o != nil {
				w.group = append(w.group, o)
			}
		}
		return out, w.trouble
	}
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	tx, err := w.s.cfg.Ledger.Begin(ctx)
	if err != nil {
		return out, err
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
			return
		case authority.Unreadable:
			err = r.Err
		default: // a bug that one request meets must not take the fence down
			err = fmt.Errorf("a step failed: %v", r)
			w.s.cfg.Log.Error("a step failed", "panic", r, "stack", string(debug.Stack()))
		}
		tx.Rollback()
	}()
	st := w.begin(tx)
	for i := 0; i < len(w.group) || i < maxGroup && (i == 0 || st.hasRoom()); i++ {
		if i == len(w.group) {
			o := w.next(from)
			if o == nil && from != urgent && !w.inTheWay() && w.s.scheduler == nil {
				// Let goroutines that are about to queue a request do so, or each would get a commit of its own.
				runtime.Gosched()
				o = w.next(from)
			}
			if o == nil {
				break
			}
			w.group = append(w.group, o)
		}
		o := w.group[i]
		if o.skipped = o.ctx.Err() != nil; !o.skipped {
			o.run(st)
		}
	}
	out = w.a.End()
	return out, commit(tx, w.log, out)
}

func (w *writer) begin(tx ledger.Tx) *step {
	st := &step{Authority: w.a, tx: tx, w: w, began: w.s.realNow()}
	if w.s.cfg.Ledger.Reserve() != nil {
		st.full = errDiskFull
		w.s.foundDiskFull()
	}
	now := w.s.now()
	now.Lapsed = w.s.witness.lapsed()
	w.a.Begin(now, tx)
	if w.lostSeal != nil {
		w.a.KeepSeal(*w.lostSeal)
	}
	if w.s.anonymous.Load() > 0 {
		w.a.Unauthenticated(w.s.anonymous.Swap(0))
	}
	return st
}

var errDiskFull = fence.Errorf(fence.Unavailable, "The ledger's disk is full, and the space that is left is kept for holds. Free some space, then try again.")

func commit(tx ledger.Tx, log *evidence.Log, out authority.Output) error {
	for _, r := range out.Records {
		tx.Put(ledger.Record(r))
	}
	for _, e := range out.Events {
		tx.Append(log.Append(e))
	}
	return tx.Commit()
}
