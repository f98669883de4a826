package sim

import (
	"context"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/wire"
)

// This file has a server's connections to the ledger, the witness and the targets. Each
// embeds its interface for the methods that the simulation never calls.

// store is the ledger, and its one transaction.
type store struct {
	ledger.Ledger
	ledger.Tx
	s       *server
	records []authority.Record
	hashes  []tlog.Hash
	err     error
}

func (l *store) Records(_ context.Context, kind string, fn func(string, []byte) error) error {
	return l.s.ledger.each(kind, fn)
}

func (l *store) Extent(context.Context) (first, last int64, _ error) {
	return 1, int64(len(l.s.ledger.Events)), nil
}

func (l *store) Hashes(_ context.Context, indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, l.s.ledger.hashes[i])
	}
	return hashes, nil
}

func (l *store) Begin(context.Context) (ledger.Tx, error) {
	l.records, l.hashes, l.err = l.records[:0], l.hashes[:0], nil
	return l, nil
}

func (l *store) Get(kind, key string) ([]byte, bool) {
	if l.s.fault == unread {
		l.s.w.logf("%s: a read fails", l.s.name)
		l.s.w.count("failed read")
		l.err = errUnreachable
		return nil, false
	}
	return l.s.ledger.Get(kind, key)
}

func (l *store) Commit() error {
	if l.s.fault == uncommitted {
		l.s.w.logf("%s: the commit fails", l.s.name)
		l.s.w.count("failed commit")
		return errUnreachable
	}
	// A failed read is not repeated here, so the step itself must have noticed it.
	l.s.ledger.Commit(authority.Output{Records: l.records})
	l.s.ledger.hashes = append(l.s.ledger.hashes, l.hashes...)
	return nil
}

func (l *store) Put(r ledger.Record)          { l.records = append(l.records, authority.Record(r)) }
func (l *store) Append(e ledger.Event)        { l.hashes = append(l.hashes, e.Hashes...) }
func (l *store) Err() error                   { return l.err }
func (l *store) Rollback()                    {}
func (l *store) Reserve() error               { return nil }
func (l *store) Tidy(bool, func() bool) error { return nil }

// loop is the routine that talks to the witness or to one target, a round at a time.
type loop struct {
	*routine
	busy, poll, woken bool
	// call is on its way, and late sends it over the network to arrive at any time.
	call func(fate)
	late func()
}

func (s *server) startLoops() {
	start := func(round func(l *loop)) *loop {
		l := &loop{}
		l.routine = newRoutine(func() {
			for more := true; more; more = l.suspend(struct{}{}) {
				round(l)
				l.busy = false
			}
		})
		return l
	}
	s.loop = start(func(l *loop) { s.WitnessRound(ctx, l.poll) })
	for _, t := range s.w.sites {
		s.calls = append(s.calls, start(func(l *loop) { s.TargetRound(ctx, t.name, targetClient{w: s.w, site: t, l: l}, l.poll) }))
	}
}

// remote makes a call. One move lets it arrive, and another brings back its result.
func (l *loop) remote(arrive func(fate) error) error {
	err := errUnreachable
	l.call = func(f fate) { err = arrive(f) }
	if !l.suspend(struct{}{}) {
		return errUnreachable
	}
	return err
}

// advance is one move of a loop. If the loop is idle, it begins a round.
func (s *server) advance(l *loop, poll bool, f fate) {
	if call := l.call; call != nil {
		l.call = nil
		call(f)
		return
	}
	if !l.busy {
		l.busy, l.poll, l.woken = true, poll, false
	}
	s.run(l.routine)
	s.work()
}

// finishRound plays a loop's round to its end, or a new one if it is idle.
func (s *server) finishRound(l *loop, poll bool) {
	for moves := 0; moves == 0 || l.busy; moves++ {
		if moves == 200 {
			s.w.broken(liveness, "%s never stops calling", s.name)
		}
		s.advance(l, poll, arrives)
	}
}

type witnessClient struct {
	witness.Witness
	s *server
}

func (c witnessClient) remote(arrive func(*world, fate) error) error {
	return c.s.loop.remote(func(f fate) error {
		if c.s.w.witnessDown {
			return errUnreachable
		}
		return arrive(c.s.w, f)
	})
}

func (c witnessClient) Lock(context.Context) (time.Duration, error) {
	return witness.LeaseTerm, c.remote(func(w *world, _ fate) error {
		if w.lock.holder != c.s && w.now < w.lock.until {
			w.count("server kept out by the lock")
			return witness.ErrLocked
		}
		w.lock.holder, w.lock.until = c.s, w.now+witness.LeaseTerm
		return nil
	})
}

func (c witnessClient) Load(context.Context) (record witness.Record, _ error) {
	err := c.remote(func(w *world, _ fate) error {
		if record = w.witness; record.Serial == 0 {
			return witness.ErrMissing
		}
		return nil
	})
	return record, err
}

func (c witnessClient) Swap(_ context.Context, next witness.Record) error {
	covered := c.s.history
	return c.remote(func(w *world, f fate) error {
		if w.lock.holder != c.s || w.now >= w.lock.until {
			return witness.ErrLocked
		}
		if w.witness.Serial != next.Serial-1 {
			return witness.ErrConflict
		}
		w.logf("    the witness records epoch %d", next.Position.Epoch)
		w.witness = next
		if w.witnessed(covered); f == unanswered {
			return errUnreachable
		}
		return nil
	})
}

type targetClient struct {
	target.Target
	w    *world
	site *site
	l    *loop
}

func (c targetClient) perform(task authority.Task) (o authority.Outcome) {
	c.l.late = func() { c.w.delayTask(c.site, task) }
	o.Err = c.l.remote(func(f fate) error {
		if f == delayed || f == repeated {
			c.l.late()
		}
		if c.site.down || f == delayed {
			return errUnreachable
		}
		if o = c.w.perform(c.site, task); f == unanswered {
			return errUnreachable
		}
		return o.Err
	})
	return o
}

func (c targetClient) Observe(context.Context, target.Watch) (target.Report, error) {
	o := c.perform(authority.Task{Kind: authority.Observe})
	return o.Report, o.Err
}

func (c targetClient) Install(_ context.Context, b target.Batch) (target.Report, error) {
	o := c.perform(authority.Task{Kind: authority.Install, Batch: b})
	return o.Report, o.Err
}

func (c targetClient) Seal(context.Context, string) error {
	return c.perform(authority.Task{Kind: authority.Seal}).Err
}

func (c targetClient) Receipt(_ context.Context, _ fence.Scope, key string) (*wire.Receipt, error) {
	o := c.perform(authority.Task{Kind: authority.FindReceipt, Key: key})
	return o.Receipt, o.Err
}

func (w *world) delayTask(t *site, task authority.Task) {
	if task.Kind == authority.Install || task.Kind == authority.Seal {
		w.network = append(w.network, func(move) {
			w.logf("late:")
			w.count("late install")
			w.perform(t, task)
		})
	}
}

func (w *world) perform(t *site, task authority.Task) authority.Outcome {
	o := t.Perform(task)
	switch b := task.Batch; {
	case task.Kind == authority.Seal:
		w.logf("    %s is sealed", t.name)
		t.facts.blind = false
	case task.Kind == authority.Install && o.Err != nil:
		w.logf("    %s refuses the install of epoch %d", t.name, b.To.Epoch)
		w.count("install refused")
	case task.Kind == authority.Install:
		w.logf("    %s installs epoch %d, with %d open", t.name, b.To.Epoch, len(t.state.open))
		if b.Unseal {
			w.count("target unsealed")
		}
		w.checkTarget(t)
	}
	return o
}

func (w *world) advanceWitness(m move) {
	s := w.serverFor(m)
	for i := 0; i <= m.x%7 && !s.paused; i++ {
		w.logf("%s: one move with the witness", s.name)
		s.advance(s.loop, m.y%2 == 0, m.fate)
		w.checkHolds(s)
	}
}

func (w *world) advanceTarget(m move) {
	s, site := w.serverFor(m), m.x%len(w.sites)
	for i := 0; i <= m.y%3 && !s.paused; i++ {
		w.logf("%s: one move with %s%s", s.name, w.sites[site].name, map[fate]string{delayed: " (delayed)", unanswered: " (reply lost)"}[m.fate])
		s.advance(s.calls[site], m.z%2 == 0, m.fate)
		w.checkHolds(s)
	}
}

func (w *world) settle() { w.settleAfter(true) }

// settleAfter lets each running server go on until nothing wakes its loops. With polling
// it first reads the witness and the targets, as it does twice a second.
func (w *world) settleAfter(polling bool) {
	for _, s := range w.servers {
		for round := 0; !s.paused; round++ {
			poll := polling && round == 0
			s.loop.woken = s.WitnessWanted() || s.loop.woken
			loops := append([]*loop{s.loop}, s.calls...)
			if !poll && !slices.ContainsFunc(loops, func(l *loop) bool { return l.woken || l.busy }) {
				break
			}
			for _, l := range loops {
				if poll || l.woken || l.busy {
					s.finishRound(l, poll)
				}
			}
			if round == 50 {
				w.broken(liveness, "%s never comes to rest", s.name)
			}
		}
		w.checkHolds(s)
	}
}
