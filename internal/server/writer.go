package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/evidence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

const (
	tickEvery = 20 * time.Millisecond
	// A group takes no more requests after groupBudget, which bounds how long a hold waits behind it.
	groupBudget = 10 * time.Millisecond
	maxGroup    = 1024
	// After urgentStreak groups of the urgent lane, the others get a turn.
	urgentStreak = 4
	// After a hold the writer waits witnessPause for the witness's answer, which would otherwise queue behind a group.
	witnessPause = 2 * time.Millisecond
	// ledgerTimeout bounds one group's work on the ledger.
	ledgerTimeout = 30 * time.Second
	reloadEvery   = 200 * time.Millisecond
)

// writer is the goroutine that owns the authority.
type writer struct {
	s *Server
	// a and log are nil while the ledger cannot be read.
	a          *authority.Authority
	log        *evidence.Log
	generation int
	loadedAt   time.Time
	trouble    error
	lostSeal   *wire.Seal

	group   []*op
	parked  []*op
	tickets map[authority.Ticket]*op

	statusAt    time.Time
	statusStale bool
}

func (w *writer) run(ctx context.Context) {
	defer close(w.s.done)
	w.s.runners.update(w.a.Connections(), nil)
	tick := time.NewTicker(tickEvery)
	defer tick.Stop()
	lanes, streak, held := &w.s.lanes, 0, false
	for ctx.Err() == nil && w.s.err == nil {
		var first *op
		from := ordinary
		switch {
		case len(lanes[urgent]) > 0 && streak < urgentStreak:
			first, from = <-lanes[urgent], urgent
		case held && streak < urgentStreak:
			select {
			case first = <-lanes[urgent]:
				from = urgent
			case <-time.After(witnessPause):
			}
		case len(lanes[prompt])+len(lanes[ordinary]) > 0 || w.a != nil && w.a.Due(w.s.now()):
		default:
			select {
			case first = <-lanes[urgent]:
				from = urgent
			case first = <-lanes[prompt]:
			case first = <-lanes[ordinary]:
			case <-ctx.Done():
				return
			case <-tick.C:
				if w.a != nil && w.s.anonymous.Load() == 0 {
					w.settle()
					w.refreshStatus()
					continue
				}
			}
		}
		if streak++; from != urgent {
			streak = 0
		}
		before := w.s.published.Load().testimony.Position.Epoch
		w.runGroup(ctx, first, from)
		held = from == urgent && w.a != nil && w.a.Epoch() > before
	}
}

// runGroup runs first, and whatever else its lanes hold, in one transaction.
func (w *writer) runGroup(ctx context.Context, first *op, from lane) {
	clear(w.group)
	if w.group = w.group[:0]; first != nil {
		w.group = append(w.group, first)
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
	w.lostSeal = nil
	w.publish(out)
	w.answer(out)
}

// next takes another request for a group, or returns nil.
func (w *writer) next(from lane) *op {
	lanes := &w.s.lanes
	switch {
	case from == urgent && len(lanes[urgent]) > 0:
		return <-lanes[urgent]
	case from == urgent:
	case len(lanes[prompt]) > 0 && (len(w.group)%2 == 0 || len(lanes[ordinary]) == 0):
		return <-lanes[prompt]
	case len(lanes[ordinary]) > 0:
		return <-lanes[ordinary]
	}
	return nil
}

func (w *writer) step(ctx context.Context, from lane) (out authority.Output, err error) {
	if w.a == nil {
		if o := w.next(from); o != nil {
			w.group = append(w.group, o)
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
		// One bad request or record must not take the fence down with it.
		if r := recover(); r != nil {
			tx.Rollback()
			err = fmt.Errorf("a step failed: %v", r)
			w.s.cfg.Log.Error("a step failed", "panic", r, "stack", string(debug.Stack()))
		}
	}()
	st := w.begin(tx)
	began := time.Now()
	for i := 0; i < len(w.group) || i < maxGroup && time.Since(began) < groupBudget; i++ {
		if i == len(w.group) {
			o := w.next(from)
			if o == nil {
				break
			}
			w.group = append(w.group, o)
		}
		if o := w.group[i]; o.ctx.Err() == nil {
			o.run(st)
		}
	}
	out = w.a.End()
	return out, commit(tx, w.log, out)
}

func (w *writer) begin(tx ledger.Tx) *step {
	st := &step{Authority: w.a, tx: tx, w: w}
	if w.s.cfg.Ledger.Reserve() != nil {
		st.full = errDiskFull
	}
	now := w.s.now()
	now.Lapsed = w.s.witness.lapsed()
	w.a.Begin(now, tx)
	if w.lostSeal != nil {
		w.a.KeepSeal(*w.lostSeal)
	}
	if w.s.anonymous.Load() > 0 {
		w.a.Unauthenticated("sign in", w.s.anonymous.Swap(0))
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

// answer ends the requests of a committed group, and those that waited for it.
func (w *writer) answer(out authority.Output) {
	// The process may have been paused since the group began.
	lapsed := w.s.witness.lapsed()
	for _, o := range w.group {
		switch {
		case o.ticket != 0:
		case o.settled != nil:
			w.parked = append(w.parked, o)
		case o.needsLock && lapsed:
			o.done <- errAbandoned
		default:
			o.done <- nil
		}
	}
	for _, r := range out.Replies {
		if o := w.tickets[r.Ticket]; o != nil {
			delete(w.tickets, r.Ticket)
			o.reply = r
			o.done <- nil
		}
	}
	w.settle()
}

func (w *writer) settle() {
	if len(w.parked) == 0 {
		return
	}
	now, draining := time.Now(), w.s.isDraining()
	w.parked = slices.DeleteFunc(w.parked, func(o *op) bool {
		if draining && o.deadline.Sub(now) > time.Second {
			o.deadline = now.Add(time.Second)
		}
		if !o.settled(w.a, !now.Before(o.deadline)) {
			return false
		}
		o.done <- nil
		return true
	})
}

// fail drops an authority that may be ahead of the ledger, with every request that rests on it.
func (w *writer) fail(ctx context.Context, cause error, group []*op) {
	refusal := fence.Errorf(fence.Unavailable, "The ledger could not record this: %v. It may or may not have taken effect; send the same request again.", cause)
	if w.a != nil {
		w.s.cfg.Log.Error("the ledger did not commit", "error", cause)
		if seal := w.a.Status().Seal; seal != nil {
			w.lostSeal = seal
		}
	}
	w.a, w.log, w.trouble = nil, nil, cause
	if errors.Is(cause, ledger.ErrDeposed) {
		w.s.err = cause
	} else if time.Since(w.loadedAt) > reloadEvery || errors.Is(cause, ledger.ErrFull) {
		if err := w.load(ctx); err != nil {
			w.trouble = err
		} else {
			w.s.runners.update(w.a.Connections(), nil)
			w.s.witness.kick()
		}
	}
	if w.a == nil {
		w.publishTrouble()
	}
	for _, o := range group {
		delete(w.tickets, o.ticket)
		o.done <- refusal
	}
	for _, o := range w.parked {
		o.done <- refusal
	}
	for _, o := range w.tickets {
		o.done <- refusal
	}
	w.parked = nil
	clear(w.tickets)
}

func (w *writer) load(ctx context.Context) error {
	defer func() { w.loadedAt = time.Now() }()
	l := w.s.cfg.Ledger
	log, err := evidence.Open(ctx, l)
	if err != nil {
		return err
	}
	a, err := authority.Load(func(kind string, fn func(string, []byte) error) error { return l.Records(ctx, kind, fn) }, log.Size(), rand.Text())
	if err != nil {
		return err
	}
	w.a, w.log = a, log
	w.generation++
	w.statusAt = time.Time{}
	w.publish(authority.Output{TokensChanged: true})
	return nil
}
