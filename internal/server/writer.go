package server

import (
	"context"
	"errors"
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
	// After urgentStreak groups of the urgent lane, the others get a turn.
	urgentStreak = 4
	// After a hold the writer waits witnessPause for the witness's answer, which would otherwise queue behind a group.
	witnessPause = 5 * time.Millisecond
	reloadEvery  = 200 * time.Millisecond
)

// writer is the goroutine that owns the authority.
type writer struct {
	s *Server
	// a and log are nil while the ledger cannot be read.
	a   *authority.Authority
	log *evidence.Log
	// generation counts the loads, so that news meant for a dropped authority can be told apart.
	generation int
	loadedAt   time.Time
	trouble    error // why a is nil
	// lostSeal is a seal whose commit failed. The next step places it again.
	lostSeal *wire.Seal
	// untidy refuses document writes while the ledger cannot file them, since a failed commit would disturb holds.
	untidy error
	// quiet says that nothing was written since the last tick.
	quiet bool

	// streak counts the urgent groups in a row that kept other requests waiting.
	streak int
	// justHeld says that the last group was urgent and drew an epoch, so the witness is about to answer.
	justHeld bool
	// givesWay says that the current group ends early for a hold. The turn that others get after a streak does not.
	givesWay bool
	group    []*op
	parked   []*op // committed, and waiting for the witness or a target
	tickets  map[authority.Ticket]*op

	statusAt    time.Time
	statusStale bool
}

func (w *writer) run(ctx context.Context) {
	defer close(w.s.done)
	w.s.runners.update(w.a.Connections(), nil)
	tick := time.NewTicker(tickEvery)
	defer tick.Stop()
	for ctx.Err() == nil && w.s.err == nil {
		w.turn(ctx, tick.C)
	}
}

// turn waits for work, and runs one group.
func (w *writer) turn(ctx context.Context, tick <-chan time.Time) {
	var first *op
	lanes, from := &w.s.lanes, ordinary
	switch {
	case w.urgentWaits() && w.streak < urgentStreak:
		first, from = <-lanes[urgent], urgent
	case w.justHeld && w.streak < urgentStreak:
		select {
		case first = <-lanes[urgent]:
			from = urgent
		case <-time.After(witnessPause):
		}
	case w.othersWait():
	default:
		select {
		case first = <-lanes[urgent]:
			from = urgent
		case first = <-lanes[prompt]:
		case first = <-lanes[ordinary]:
		case <-ctx.Done():
			return
		case <-tick:
			if w.a != nil && w.s.anonymous.Load() == 0 {
				w.settle()
				w.refreshStatus()
				w.tidy(ctx, w.quiet)
				w.quiet = true
				return
			}
		}
	}
	w.givesWay = from != urgent && w.streak < urgentStreak
	if w.streak++; from != urgent || !w.othersWait() {
		w.streak = 0
	}
	before := w.s.published.Load().progress.Position.Epoch
	w.runGroup(ctx, first, from)
	w.justHeld = from == urgent && w.a != nil && w.a.Epoch() > before
	if from != urgent {
		w.tidy(ctx, false)
	}
}

func (w *writer) urgentWaits() bool { return len(w.s.lanes[urgent]) > 0 }

func (w *writer) othersWait() bool {
	return len(w.s.lanes[prompt])+len(w.s.lanes[ordinary]) > 0 || w.a != nil && w.a.Due(w.s.now())
}

// tidy lets the ledger catch up while the answers are on their way.
func (w *writer) tidy(ctx context.Context, idle bool) {
	switch err := w.s.cfg.Ledger.Tidy(idle, w.urgentWaits); {
	case err == nil:
		w.untidy = nil
	case errors.Is(err, ledger.ErrDeposed):
		w.fail(ctx, err, nil)
	case w.untidy == nil:
		w.s.cfg.Log.Error("the ledger cannot file its journal, and takes no documents until it can", "error", err)
		w.untidy = fence.Errorf(fence.Unavailable, "The ledger takes no documents for now, and did not take this one: %v", err)
	}
}

// answer ends the requests of a committed group, and those that waited for it.
func (w *writer) answer(out authority.Output) {
	// The process may have been paused since the group began.
	lapsed := w.s.witness.lapsed()
	for _, o := range w.group {
		switch {
		case o.skipped:
			o.done <- errAbandoned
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
	now, draining := w.s.realNow(), w.s.isDraining()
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

// noRoom is the refusal of a request whose commit did not fit on the ledger's disk.
type noRoom struct{ error }

func (e noRoom) Unwrap() error { return e.error }

// fail drops an authority that may be ahead of the ledger, with every request that rests on it.
func (w *writer) fail(ctx context.Context, cause error, group []*op) {
	refusal := fence.Errorf(fence.Unavailable, "The ledger could not record this: %v. It may or may not have taken effect; send the same request again.", cause)
	if errors.Is(cause, ledger.ErrFull) {
		refusal = noRoom{refusal}
	}
	if w.a != nil {
		w.s.cfg.Log.Error("the ledger did not commit", "error", cause)
		if seal := w.a.Status().Seal; seal != nil {
			w.lostSeal = seal
		}
	}
	if errors.Is(cause, ledger.ErrFull) {
		w.s.foundDiskFull()
	}
	w.a, w.log, w.trouble = nil, nil, cause
	if errors.Is(cause, ledger.ErrDeposed) {
		w.s.err = cause
	} else if w.s.realNow().Sub(w.loadedAt) > reloadEvery || errors.Is(cause, ledger.ErrFull) {
		w.reload(ctx)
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

func (w *writer) reload(ctx context.Context) {
	if err := w.load(ctx); err != nil {
		w.trouble = err
		return
	}
	w.s.runners.update(w.a.Connections(), nil)
	w.s.witness.kick()
}

func (w *writer) load(ctx context.Context) error {
	defer func() { w.loadedAt = w.s.realNow() }()
	l := w.s.cfg.Ledger
	log, err := evidence.Open(ctx, l)
	if err != nil {
		return err
	}
	a, err := authority.Load(func(kind string, fn func(string, []byte) error) error { return l.Records(ctx, kind, fn) }, log.Size(), w.s.newBoot())
	if err != nil {
		return err
	}
	w.a, w.log = a, log
	w.generation++
	w.statusAt = time.Time{}
	w.publish(authority.Output{TokensChanged: true, OutboxesChanged: true})
	return nil
}
