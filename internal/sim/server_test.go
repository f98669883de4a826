package sim

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/wire"
)

// server does what package server does around an authority, cut into moves, so
// that a schedule can stop it between any two.
type server struct {
	w       *world
	name    string
	a       *authority.Authority
	ledger  *Ledger
	history history
	started time.Duration
	paused  bool

	inbox   []request
	tickets map[authority.Ticket]func(wire.Lease, error)
	parked  []parked
	loop    witnessLoop
	calls   []call // by site
	// lockUntil is when this server takes its lock on the witness to run out.
	lockUntil time.Duration
}

// parked is a reply that waits for the witness.
type parked struct {
	epoch fence.Epoch
	reply func()
}

func (w *world) start(name string, ledger *Ledger, h history) *server {
	s := &server{w: w, name: name, ledger: ledger, history: h, started: w.now - time.Second}
	s.load()
	return s
}

// load drops all that is not in the ledger. An install that was on its way may still arrive.
func (s *server) load() {
	s.abandonCalls()
	s.w.boots++
	a, err := s.ledger.Load(strconv.Itoa(s.w.boots))
	if err != nil {
		panic(err)
	}
	s.a, s.parked, s.loop = a, nil, witnessLoop{}
	s.tickets = map[authority.Ticket]func(wire.Lease, error){}
}

func (s *server) now() authority.Now {
	return authority.Now{Wall: dawn.Add(s.w.now + s.w.skew), Mono: s.w.now - s.started, Lapsed: s.lapsed()}
}

func (s *server) lapsed() bool { return s.w.now >= s.lockUntil }

func (s *server) decide(inputs func()) authority.Output {
	s.a.Begin(s.now(), s.ledger)
	inputs()
	return s.a.End()
}

func (s *server) step(inputs func()) { s.commit(s.decide(inputs), nil) }

func (s *server) commit(out authority.Output, committed []func()) {
	s.w.checkEvents(s, out.Events)
	s.ledger.Commit(out)
	for _, then := range committed {
		then()
	}
	for _, r := range out.Replies {
		reply := s.tickets[r.Ticket]
		if reply == nil {
			s.w.broken(once, "an acquire was answered twice")
		}
		delete(s.tickets, r.Ticket)
		reply(r.Lease, r.Err)
	}
	var due []parked
	s.parked = slices.DeleteFunc(s.parked, func(p parked) bool {
		has, soon := s.a.Witnessing(p.epoch)
		if has {
			due = append(due, p)
		}
		return has || !soon
	})
	for _, p := range due {
		p.reply()
	}
}

func (s *server) afterWitness(reply func()) { s.parked = append(s.parked, parked{s.a.Epoch(), reply}) }

// serve runs the requests that have arrived as one step.
func (s *server) serve(f fate) {
	group := s.inbox
	s.inbox = nil
	var committed []func()
	if f == unread {
		s.ledger.Failure = errUnreachable
		defer s.recoverFromRead()
	}
	out := s.decide(func() {
		for _, last := range []bool{false, true} {
			for _, r := range group {
				if r.last != last {
					continue
				}
				then, err := r.run(s, f != unanswered)
				s.w.logf("%s: %s -> %s", s.name, r.text, outcome(err))
				if then != nil {
					committed = append(committed, then)
				}
			}
		}
	})
	if s.ledger.Failure = nil; f == uncommitted {
		s.w.logf("%s: the commit fails", s.name)
		s.w.count("failed commit")
		s.load()
		return
	}
	s.commit(out, committed)
	s.w.checkHolds(s)
}

func (s *server) recoverFromRead() {
	switch r := recover().(type) {
	case nil:
	case authority.Unreadable:
		s.w.logf("%s: a read fails", s.name)
		s.w.count("failed read")
		s.ledger.Failure = nil
		s.load()
	default:
		panic(r)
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

// witnessLoop is a round with the witness: read, judge, testify, swap, and take note.
type witnessLoop struct {
	phase           int
	sure            bool
	stored, found   Witness
	asked           time.Duration
	round, answered uint64
	testimony       authority.Testimony
	last            wire.Event
	covered         history
}

func (s *server) witnessRound(poll bool) {
	l := &s.loop
	if !poll && l.phase == 0 && l.sure && l.stored.last.Seq == int64(len(s.ledger.Events)) && s.a.Testimony().Round == l.answered {
		return
	}
	for s.witnessMove(false); l.phase != 0; {
		s.witnessMove(false)
	}
}

// witnessMove takes the round one phase further. With lose, the reply to a swap is lost.
func (s *server) witnessMove(lose bool) {
	w, l := s.w, &s.loop
	fail := func(trouble string, displaced bool) {
		l.phase, l.sure = 0, false
		s.step(func() { s.a.WitnessFailed(trouble, displaced) })
	}
	switch l.phase++; l.phase {
	case 1:
		l.round, l.asked, l.found = s.a.Testimony().Round, w.now, w.witness
		if w.witnessDown {
			fail("down", false)
		} else if w.lock.holder != s && w.now < w.lock.until {
			w.count("server kept out by the lock")
			fail("locked", true)
		} else {
			w.lock.holder, w.lock.until = s, w.now+witness.LeaseTerm
		}
	case 2:
		if !l.sure || l.found.Record != l.stored.Record {
			s.step(func() { l.sure = s.a.Sighted(l.found.Sight(s.ledger)) })
			l.stored = l.found
		}
		if l.phase = 0; l.sure {
			l.phase, s.lockUntil = 2, l.asked+witness.LeaseTerm
		}
	case 3:
		if s.history.sealed {
			l.phase, l.sure = 0, false
			return
		}
		l.testimony, l.last, l.covered = s.a.Testimony(), s.ledger.Events[len(s.ledger.Events)-1], s.history
	case 4:
		if r := l.stored.Record; r == nil || r.Position != l.testimony.Position || l.stored.last.Seq != l.last.Seq {
			if held := w.lock.holder == s && w.now < w.lock.until; w.witnessDown || !held || w.witness.Record != r {
				fail("the swap failed", !w.witnessDown && !held)
				return
			}
			w.witness.Swap(ledgerID, l.testimony, l.last)
			l.stored = w.witness
		}
		if w.witnessed(l.covered); lose {
			fail("the swap's reply was lost", false)
		}
	default:
		l.phase, l.testimony.Round, l.answered = 0, l.round, l.round
		if !s.lapsed() {
			s.step(func() { s.a.Witnessed(l.testimony) })
		}
	}
}

// call is a task at a target: built, then performed, then reported.
type call struct {
	task    authority.Task
	outcome *authority.Outcome
}

var errUnreachable = errors.New("unreachable")

// drive runs tasks until there is none, or one fails.
func (s *server) drive(i int, poll bool) {
	for moves := 0; moves == 0 || s.calls[i].task.Kind != authority.Idle; moves++ {
		if moves == 100 {
			s.w.broken(liveness, "%s never stops calling %s", s.name, s.w.sites[i].name)
		}
		s.targetMove(i, poll, arrives)
	}
}

func (s *server) targetMove(i int, poll bool, f fate) {
	w, t, c := s.w, s.w.sites[i], &s.calls[i]
	switch {
	case c.task.Kind == authority.Idle:
		s.step(func() { c.task = s.a.NextTask(t.name, poll) })
	case c.outcome == nil:
		c.outcome = &authority.Outcome{Err: errUnreachable}
		if f == delayed || f == repeated {
			w.delayTask(t, c.task)
		}
		if !t.down && f != delayed {
			if o := w.perform(t, c.task); f != unanswered {
				c.outcome = &o
			}
		}
	default:
		task, o := c.task, *c.outcome
		*c = call{}
		s.step(func() {
			if s.a.TaskDone(task, o); o.Err == nil || errors.Is(o.Err, target.ErrConflict) {
				c.task = s.a.NextTask(t.name, false)
			}
		})
	}
}

func (s *server) abandonCalls() {
	for i, c := range s.calls {
		if c.outcome == nil {
			s.w.delayTask(s.w.sites[i], c.task)
		}
	}
	s.calls = make([]call, len(s.w.sites))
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
	for i := 0; i <= m.x%4 && !s.paused; i++ {
		w.logf("%s: phase %d with the witness", s.name, s.loop.phase+1)
		s.witnessMove(m.fate == unanswered)
		w.checkHolds(s)
	}
}

func (w *world) advanceTarget(m move) {
	s, site := w.serverFor(m), m.x%len(w.sites)
	for i := 0; i <= m.y%3 && !s.paused; i++ {
		w.logf("%s: one move with %s%s", s.name, w.sites[site].name, map[fate]string{delayed: " (delayed)", unanswered: " (reply lost)"}[m.fate])
		s.targetMove(site, m.z%2 == 0, m.fate)
		w.checkHolds(s)
	}
}
