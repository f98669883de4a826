package sim

import (
	"time"

	"github.com/picket/picket/internal/witness"
)

func (w *world) pass(m move) {
	w.elapse(pick(m.x, 600*time.Millisecond, 1100*time.Millisecond, 3100*time.Millisecond, 7*time.Second), m.y%4 > 0)
}

// elapse moves time on. With renewing, a server that could has kept its lock on the witness meanwhile.
func (w *world) elapse(d time.Duration, renewing bool) {
	s := w.lock.holder
	renewing = renewing && s != nil && !s.paused && w.now < w.lock.until && !w.witnessDown && !s.loop.busy
	w.logf("%v pass, lock renewed %t", d, renewing)
	if w.now += d; renewing {
		const movesToLockAndRead = 5
		for range movesToLockAndRead {
			s.advance(s.loop, true, arrives)
		}
	}
}

func (w *world) stepClock(m move) {
	w.skew += pick(m.x, -time.Hour, -2*time.Second, 2*time.Second, time.Hour)
	w.logf("the servers' clock is off by %v", w.skew)
	w.count("clock step")
}

// stop ends a server's process. A lock on a file goes with it, and a lease has to run out.
func (w *world) stop(s *server, unlock bool) {
	s.end()
	if w.lock.holder == s && unlock {
		w.lock.until = 0
	}
}

func (w *world) replace(s *server, unlock bool, ledger *Ledger, h history) {
	w.stop(s, unlock)
	for i := range w.servers {
		if w.servers[i] == s {
			w.servers[i] = w.start(s.name, ledger, h)
		}
	}
}

func (w *world) crash(m move) {
	s := w.serverFor(m)
	w.logf("%s crashes", s.name)
	if w.count("crash"); s.a.Ready() == nil && w.witness.Position.Epoch < s.a.Epoch() {
		w.count("crash between the ledger's commit and the witness's")
	}
	w.replace(s, m.x%4 > 0, s.ledger, s.history)
}

func (w *world) pause(m move) {
	s := w.serverFor(m)
	s.paused = !s.paused && m.x%3 > 0
	w.logf("%s is paused: %t", s.name, s.paused)
}

// outage takes the witness or a target down, or brings them all back.
func (w *world) outage(m move) {
	switch t := pick(m.y, w.sites...); m.x % 4 {
	case 0:
		w.logf("the witness is down")
		w.witnessDown = true
	case 1:
		w.logf("%s is down", t.name)
		t.down = true
	default:
		w.logf("all is up")
		w.witnessDown, w.sites[0].down, w.sites[1].down = false, false, false
	}
}

func (w *world) restartTarget(m move) {
	t := pick(m.x, w.sites...)
	if t.facts.blind = false; m.y%5 == 0 {
		w.logf("%s is sealed by hand", t.name)
		w.suspect = true
		t.Close()
		return
	}
	w.logf("%s restarts", t.name)
	t.Restart()
}

func (w *world) backUp(m move) {
	s := w.serverFor(m)
	b := backup{ledger: s.ledger.Copy(), history: s.history}
	for _, t := range w.sites {
		b.targets = append(b.targets, t.Backup())
	}
	w.logf("backup %d is taken of %s and the targets", len(w.backups), s.name)
	w.backups = append(w.backups, b)
}

// The witness is never restored: restored with its ledger it shows nothing, as the stories keep on record.
func (w *world) restoreLedger(m move) {
	s, i := w.serverFor(m), w.pickBackup(m)
	w.logf("%s is restored from backup %d", s.name, i)
	w.count("ledger restored")
	w.replace(s, true, w.backups[i].ledger.Copy(), w.backups[i].history)
}

func (w *world) pickBackup(m move) int {
	w.suspect = true
	return pick(m.x, len(w.backups)-1, m.x/2%len(w.backups))
}

func (w *world) restoreTarget(m move) {
	site, i, canTell := m.y%len(w.sites), w.pickBackup(m), m.z%3 > 0
	t, state := w.sites[site], w.backups[i].targets[site]
	w.logf("%s is restored from backup %d, and can tell: %t", t.name, i, canTell)
	w.count("target restored")
	t.facts.blind, t.facts.acknowledged, t.facts.restoredAt = !canTell, 0, w.now
	t.Restore(state, canTell)
}

func (w *world) loseWitness(move) {
	w.logf("the witness loses its record")
	w.witness, w.suspect = witness.Record{}, true
}

// clone starts a copy of the running server. If one runs, the clients move to it, or it stops, or the original is paused.
func (w *world) clone(m move) {
	s := w.servers[0]
	switch {
	case len(w.servers) == 1:
		w.logf("a clone starts")
		w.count("clone")
		w.suspect = true
		w.servers = append(w.servers, w.start(w.name("clone"), s.ledger.Copy(), s.history))
		if m.x%2 == 0 {
			return
		}
		fallthrough
	case m.x%4 < 2:
		w.logf("%s is paused, and the clients turn to %s", s.name, w.servers[1].name)
		w.servers[0], w.servers[1] = w.servers[1], s
		s.paused, w.servers[0].paused = true, false
		w.elapse(witness.LeaseTerm, false)
	case m.x%4 == 2:
		w.logf("both servers run")
		s.paused, w.servers[1].paused = false, false
	default:
		w.stopClone()
	}
}

func (w *world) stopClone() {
	if len(w.servers) > 1 {
		w.logf("%s stops", w.servers[1].name)
		w.stop(w.servers[1], true)
		w.servers = w.servers[:1]
	}
}
