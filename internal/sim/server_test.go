package sim

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	picket "github.com/picket/picket/internal/server"
)

var (
	ctx            context.Context = timeless{context.Background()}
	errUnreachable                 = errors.New("unreachable")
)

// timeless is a context that never ends. It claims a deadline that has passed, so that
// the contexts which are derived from it start no timer on the real clock.
type timeless struct{ context.Context }

func (timeless) Deadline() (time.Time, bool) { return time.Time{}, true }

// server is a real server whose goroutines are routines, so that a schedule can stop each
// wherever it waits. It is that server's scheduler, clock and log.
type server struct {
	*picket.Manual
	slog.Handler
	w       *world
	name    string
	a       *authority.Authority
	ledger  *Ledger
	history history
	started time.Duration
	paused  bool

	inbox []request
	fault fate // of the next step
	// committed is what happens if the current step commits.
	committed []func()
	answered  map[authority.Ticket]bool
	panicked  any

	running *routine
	waiting []*routine // for the writer's answer
	loop    *loop      // the witness's
	calls   []*loop    // the targets', by site
}

// routine stands for one of the server's goroutines.
type routine struct {
	resume  func() (struct{}, bool)
	stop    func()
	suspend func(struct{}) bool // false once the server has stopped
	answer  <-chan error
}

func newRoutine(fn func()) *routine {
	r := &routine{}
	r.resume, r.stop = iter.Pull(func(suspend func(struct{}) bool) {
		r.suspend = suspend
		fn()
	})
	return r
}

func (s *server) run(r *routine) {
	s.running = r
	r.resume()
}

func (w *world) start(name string, ledger *Ledger, h history) *server {
	s := &server{Handler: slog.DiscardHandler, w: w, name: name, ledger: ledger, history: h, started: w.now - time.Second, answered: map[authority.Ticket]bool{}}
	s.startLoops()
	var err error
	s.Manual, err = picket.StartManual(ctx, picket.Config{Ledger: &store{s: s}, Witness: witnessClient{s: s}, Clock: serverClock{s}, Log: slog.New(s)}, s)
	if err != nil {
		panic(err)
	}
	s.a, w.started = s.Authority(ctx), append(w.started, s)
	return s
}

// end stops the server's routines. An install that was on its way may still arrive.
func (s *server) end() {
	for _, l := range append(s.calls, s.loop) {
		if l.call != nil && l.late != nil {
			l.late()
		}
		l.call = nil
		s.running = l.routine
		l.stop()
	}
	for _, s.running = range slices.Clone(s.waiting) {
		s.running.stop()
	}
	s.waiting, s.paused = nil, true
}

type serverClock struct{ s *server }

func (c serverClock) Now() (time.Time, time.Duration) { return c.s.wall(), c.s.w.now - c.s.started }

func (s *server) wall() time.Time { return s.Now().Add(s.w.skew) }

func (s *server) Now() time.Time { return dawn.Add(s.w.now) }

func (s *server) NewBoot() string {
	s.w.boots++
	for _, l := range s.calls {
		l.woken = true
	}
	return strconv.Itoa(s.w.boots)
}

func (s *server) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelError }

// Handle catches a panic that the writer has recovered from, which must still end the schedule.
func (s *server) Handle(_ context.Context, r slog.Record) error {
	for attr := range r.Attrs {
		if attr.Key == "panic" {
			s.panicked = attr.Value.Any()
		}
	}
	return nil
}

func (s *server) Await(done <-chan error) error {
	r := s.running
	r.answer, s.waiting = done, append(s.waiting, r)
	if !r.suspend(struct{}{}) {
		return errUnreachable
	}
	return <-done
}

func (s *server) Committed(out authority.Output) {
	s.w.checkEvents(s, out.Events)
	s.ledger.Events = append(s.ledger.Events, out.Events...)
	for _, then := range s.committed {
		then()
	}
	for _, r := range out.Replies {
		if s.answered[r.Ticket] {
			s.w.broken(once, "an acquire was answered twice")
		}
		s.answered[r.Ticket] = true
	}
	for i, t := range s.w.sites {
		s.calls[i].woken = s.calls[i].woken || slices.Contains(out.Wake, t.name)
	}
}

// work lets the writer run until it is idle, and after each group those whom it has answered.
func (s *server) work() {
	for s.Turn(ctx) {
		if s.panicked != nil {
			panic(s.panicked)
		}
		s.a, s.fault, s.committed = s.Authority(ctx), arrives, nil
		waiting := s.waiting
		s.waiting = nil
		for _, r := range waiting {
			if len(r.answer) > 0 {
				s.run(r)
			} else {
				s.waiting = append(s.waiting, r)
			}
		}
	}
}

// step runs fn in a step of its own.
func (s *server) step(fn func()) {
	s.run(newRoutine(func() { s.do(fn) }))
	s.work()
}

func (s *server) do(fn func()) {
	_ = s.Do(ctx, false, func(*authority.Authority) error {
		fn()
		return nil
	})
}

// serve runs the requests that have arrived as one step.
func (s *server) serve(f fate) {
	group := s.inbox
	s.inbox, s.fault = nil, f
	// Acquires come last, because the oracle hears their replies after all else in the step.
	for _, acquires := range []bool{false, true} {
		for _, r := range group {
			if (r.acquire != nil) == acquires {
				s.run(newRoutine(func() { s.answer(r, f != unanswered) }))
			}
		}
	}
	s.work()
	s.w.checkHolds(s)
}

func (s *server) answer(r request, heard bool) {
	if r.acquire != nil {
		s.w.logf("%s: %s", s.name, r.text)
		r.acquire(s, heard)
		return
	}
	var then func()
	err := s.Do(ctx, r.witnessed, func(*authority.Authority) (err error) {
		then, err = r.run(s)
		if s.w.logf("%s: %s -> %s", s.name, r.text, outcome(err)); then != nil && !r.witnessed {
			s.committed = append(s.committed, then)
		}
		return err
	})
	if err == nil && r.witnessed {
		then()
	}
}

func outcome(err error) string {
	if code := fence.CodeOf(err); code != "" {
		return string(code)
	}
	if err != nil {
		return err.Error()
	}
	return "ok"
}
