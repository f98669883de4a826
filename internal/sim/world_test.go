package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	evidencelog "github.com/picket/picket/internal/evidence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/wire"
)

const (
	ledgerID = "ledger"
	why      = "the schedule says so"
	tick     = time.Millisecond
)

var (
	dawn   = time.Date(2030, 1, 1, 9, 0, 0, 0, time.UTC)
	scopes = []fence.Scope{"a/1", "a/1", "a/2", "a/2", "b", "b", "a", "/"}
	paths  = []fence.Scope{"a/1", "a/2", "b"}
	op     = identity("op", wire.Admin, wire.Operator, wire.Approver, wire.Recovery)
)

func identity(name string, roles ...wire.Role) auth.Identity {
	return auth.Identity{Identity: wire.Identity{Name: name, Roles: roles, Scopes: []fence.Scope{fence.Root}}}
}

// world is everything in one schedule. Two targets protect a and a/1; b has only the documents.
type world struct {
	now  time.Duration // true time, which the targets and the witness keep
	skew time.Duration // of the servers' wall clock

	servers []*server // the one that clients know, then its clone
	boots   int
	started []*server      // all that ever ran
	witness witness.Record // with the serial 0 if it is lost
	lock    struct {
		holder *server
		until  time.Duration
	}
	witnessDown bool
	sites       []*site
	network     []func(move) // delayed messages
	backups     []backup

	workers  []*worker
	action   *action
	proposed *action // the latest proposal
	gate     gate
	names    int
	oracle

	seen  map[string]int
	trace *strings.Builder
}

// site is a target and its state in the world.
type site struct {
	*Target
	name   string
	prefix fence.Scope
	down   bool
	facts  siteFacts
}

type backup struct {
	ledger  *Ledger
	history history
	targets []TargetState
}

func newWorld(seen map[string]int, trace *strings.Builder, gated bool) *world {
	from := installation()
	w := &world{now: from.now, boots: from.boots, witness: from.witness, seen: seen}
	for _, s := range from.sites {
		t := *s.Target
		t.state = t.Backup()
		w.sites = append(w.sites, &site{Target: &t, name: s.name, prefix: s.prefix})
	}
	for _, name := range []string{"A", "B", "C"} {
		w.workers = append(w.workers, &worker{id: identity(name, wire.Worker)})
	}
	w.servers = []*server{w.start("server", from.servers[0].ledger.Copy(), history{})}
	if w.settle(); gated {
		w.addGate()
	}
	w.backUp(move{})
	w.trace = trace
	return w
}

// installation is what every schedule starts from.
var installation = sync.OnceValue(func() *world {
	w, ledger := &world{now: time.Second, seen: map[string]int{}}, NewLedger()
	a, out := authority.Create(authority.Genesis{Ledger: ledgerID, GrantKey: []byte("key")}, authority.Now{Wall: dawn})
	ledger.Commit(out)
	var log evidencelog.Log
	for _, e := range out.Events {
		ledger.hashes = append(ledger.hashes, log.Append(e).Hashes...)
	}
	w.witness = witness.Record{Serial: 1, Ledger: ledgerID, Position: a.Progress().Position, Checkpoint: string(tlog.FormatTree(log.Tree()))}
	for _, s := range []*site{{name: "shop", prefix: "a"}, {name: "stock", prefix: "a/1"}} {
		s.Target = NewTarget(target.Owner{Ledger: ledgerID, Name: s.name})
		w.sites = append(w.sites, s)
	}
	s := w.start("server", ledger, history{})
	w.servers = []*server{s}
	w.settle()
	for _, name := range []string{"A", "B", "C"} {
		s.step(func() {
			if _, err := s.a.CreateToken(op, wire.TokenRequest{Name: name, Roles: []wire.Role{wire.Worker}}, name); err != nil {
				panic(err)
			}
		})
	}
	for _, t := range w.sites {
		s.step(func() {
			p := wire.Protection{Resource: "table", Scope: string(t.prefix), Mode: wire.Enforce}
			if err := cmp.Or(s.a.AddTarget(op, authority.Connection{Name: t.name, Kind: "model"}), s.a.BeginProtection(op, t.name, p)); err != nil {
				panic(err)
			}
			s.a.EndProtection(op, t.name, authority.Protected, p)
		})
	}
	w.settle()
	return w
})

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, format+"\n", args...)
	}
}

func (w *world) count(what string) { w.seen[what]++ }

func (w *world) name(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

func (w *world) serverFor(m move) *server {
	if m.astray {
		return w.servers[len(w.servers)-1]
	}
	return w.servers[0]
}

// request is a client's message to a server.
type request struct {
	text string
	// run makes the call inside a step. What it returns happens if the step commits,
	// or with witnessed when the server says that the witness has it.
	run       func(s *server) (committed func(), _ error)
	witnessed bool
	// An acquire has this instead. Heard says whether the client gets the reply.
	acquire func(s *server, heard bool)
}

func (w *world) send(m move, r request) {
	s := w.serverFor(m)
	if m.fate == delayed || m.fate == repeated || s.paused {
		w.network = append(w.network, func(m move) {
			w.count("late message")
			s := w.serverFor(m)
			s.inbox = append(s.inbox, r)
		})
	}
	if m.fate == delayed || s.paused {
		w.logf("%s (delayed)", r.text)
		return
	}
	s.inbox = append(s.inbox, r)
	s.serve(m.fate)
}

// deliver takes up to three delayed messages off the network. Requests among them share a step.
func (w *world) deliver(m move) {
	s := w.serverFor(m)
	for i := 0; i <= m.y%3 && len(w.network) > 0 && !s.paused; i++ {
		at := (m.x + i*m.z) % len(w.network)
		message := w.network[at]
		w.network = slices.Delete(w.network, at, at+1)
		message(m)
	}
	if len(s.inbox) > 0 {
		w.logf("late:")
		s.serve(m.fate)
	}
}
