package authority_test

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/sim"
	"github.com/picket/picket/wire"
)

const ledgerID = "ledger"

// world is an authority with its ledger, witness and targets, and what its actors remember.
type world struct {
	t      testing.TB
	a      *authority.Authority
	now    authority.Now
	ledger *sim.Ledger
	boots  int

	witness modelWitness
	targets map[string]*sim.Target
	// down fails at once; stalled never answers. The witness is named "witness".
	down, stalled map[string]bool
	// refusing has the one kind of call at which a target fails.
	refusing map[string]authority.TaskKind
	backups  map[string]backup

	actors  map[string]*actor
	tickets map[authority.Ticket]*actor
	hold    authority.HoldRef
	report  wire.Admission
	effects map[string]string // id by key
	undos   int
	shown   map[string]shown // by action
	seen    int              // events already expected
}

type backup struct {
	ledger  *sim.Ledger
	witness modelWitness
	targets map[string]sim.TargetState
}

type actor struct {
	id      auth.Identity
	request wire.AcquireRequest
	ticket  authority.Ticket
	answer  error
	lease   wire.Lease
	earlier wire.Lease
	claim   string
}

var errWaiting = errors.New("waiting")

func newWorld(t testing.TB) *world {
	w := &world{
		t: t, ledger: sim.NewLedger(), now: authority.Now{Wall: time.Date(2030, 1, 1, 9, 0, 0, 0, time.UTC)},
		targets: map[string]*sim.Target{}, down: map[string]bool{}, stalled: map[string]bool{}, backups: map[string]backup{},
		actors: map[string]*actor{}, tickets: map[authority.Ticket]*actor{}, effects: map[string]string{},
		refusing: map[string]authority.TaskKind{},
		shown:    map[string]shown{},
	}
	a, out := authority.Create(authority.Genesis{Ledger: ledgerID, GrantKey: []byte("key"), TokenHash: auth.HashToken("op")}, w.now)
	w.a = a
	w.ledger.Commit(out)
	w.swap()
	w.restart()
	w.signIn("op")
	for _, name := range []string{"A", "B", "C"} {
		if err := w.createToken(w.actors["op"].id, wire.TokenRequest{Name: name, Roles: []wire.Role{wire.Worker}}); err != nil {
			t.Fatal(err)
		}
	}
	w.settle()
	w.seen = len(w.ledger.Events)
	return w
}

func (w *world) createToken(by auth.Identity, req wire.TokenRequest) (err error) {
	w.step(func() { _, err = w.a.CreateToken(by, req, auth.HashToken(req.Name)) })
	if err == nil {
		w.signIn(req.Name)
	}
	return err
}

func (w *world) signIn(name string) {
	id, err := w.a.Keyring().Authenticate(name, w.now.Wall)
	if err != nil {
		w.t.Fatal(err)
	}
	w.actors[name] = &actor{id: id}
}

// step runs fn in a step of its own and commits it.
func (w *world) step(fn func()) {
	w.a.Begin(w.now, w.ledger)
	fn()
	out := w.a.End()
	w.ledger.Commit(out)
	for _, r := range out.Replies {
		who := w.tickets[r.Ticket]
		if who == nil {
			w.t.Fatalf("ticket %d was answered twice", r.Ticket)
			return
		}
		w.tickets[r.Ticket] = nil
		if who.ticket != r.Ticket {
			continue
		}
		if who.answer = r.Err; r.Err == nil {
			who.earlier, who.lease = who.lease, r.Lease
		}
	}
}

// restart drops everything that is not in the ledger.
func (w *world) restart() {
	w.boots++
	a, err := w.ledger.Load(strconv.Itoa(w.boots))
	if err != nil {
		w.t.Fatal(err)
	}
	w.a, w.seen = a, min(w.seen, len(w.ledger.Events))
	for _, who := range w.actors {
		if errors.Is(who.answer, errWaiting) {
			who.answer = fence.Unavailable
		}
	}
	w.settle()
}

// settle lets the witness and the targets answer until nothing is left to say.
func (w *world) settle() {
	refused := map[string]bool{} // the server too waits for the next poll after that
	for round := 0; ; round++ {
		before := len(w.ledger.Events)
		w.askWitness()
		busy := false
		for _, name := range slices.Sorted(maps.Keys(w.targets)) {
			if !refused[name] {
				busy = w.askTarget(name, round == 0, refused) || busy
			}
		}
		w.step(func() {})
		if !busy && before == len(w.ledger.Events) && round > 0 && !w.a.Due(w.now) {
			return
		}
		if round == 100 {
			w.t.Fatal("the authority never comes to rest")
		}
	}
}

func (w *world) askWitness() {
	if w.stalled["witness"] {
		return
	}
	if w.down["witness"] {
		w.step(func() { w.a.WitnessFailed("connection refused", false) })
		return
	}
	current := false
	w.step(func() { current = w.a.WitnessRead(w.witness.Read(w.ledger)) })
	if current {
		progress := w.swap()
		w.step(func() { w.a.Witnessed(progress) })
	}
}

func (w *world) swap() authority.Progress {
	progress := w.a.Progress()
	w.witness.Swap(ledgerID, progress, w.ledger.Events[len(w.ledger.Events)-1])
	return progress
}

func (w *world) askTarget(name string, poll bool, refused map[string]bool) (busy bool) {
	if w.stalled[name] {
		return false
	}
	var task authority.Task
	w.step(func() { task = w.a.NextTask(name, poll) })
	if task.Kind == authority.Idle {
		return false
	}
	outcome := authority.Outcome{Err: errors.New("connection refused")}
	refused[name] = w.refusing[name] == task.Kind
	answers := !w.down[name] && !refused[name]
	if answers {
		outcome = w.targets[name].Perform(task)
	}
	w.step(func() { w.a.TaskDone(task, outcome) })
	return answers
}
