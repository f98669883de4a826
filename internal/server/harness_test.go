package server_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/sqlite"
	"github.com/picket/picket/internal/server"
	"github.com/picket/picket/internal/target"
	gatetarget "github.com/picket/picket/internal/target/gate"
	postgrestarget "github.com/picket/picket/internal/target/postgres"
	sqlitetarget "github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/internal/witness/file"
	"github.com/picket/picket/wire"
)

// rig is a server on a real SQLite ledger and a real file witness.
type rig struct {
	*server.Server
	t        *testing.T
	ctx      context.Context
	dir      string
	clock    *clock.Fake
	ledger   *spy
	witness  *gate
	op, a, b auth.Identity
	requests atomic.Int64
}

// gate stands between the server and its witness, to lose or delay what passes.
type gate struct {
	witness.Witness
	down    atomic.Bool
	term    atomic.Int64                  // if set, what Lock promises
	stalled atomic.Pointer[chan struct{}] // if set, calls wait until it is closed
}

func (g *gate) pass() error {
	if stalled := g.stalled.Load(); stalled != nil {
		<-*stalled
	}
	if g.down.Load() {
		return errors.New("connection refused")
	}
	return nil
}

func (g *gate) stall() (resume func()) {
	stalled := make(chan struct{})
	g.stalled.Store(&stalled)
	return func() {
		if g.stalled.Swap(nil) != nil {
			close(stalled)
		}
	}
}

func (g *gate) Lock(ctx context.Context) (time.Duration, error) {
	if err := g.pass(); err != nil {
		return 0, err
	}
	term, err := g.Witness.Lock(ctx)
	if short := g.term.Load(); short != 0 {
		term = time.Duration(short)
	}
	return term, err
}

func (g *gate) Swap(ctx context.Context, next witness.Record) error {
	if err := g.pass(); err != nil {
		return err
	}
	return g.Witness.Swap(ctx, next)
}

// spy is a real ledger that shows a test what the server asks of it.
type spy struct {
	ledger.Ledger
	beforeGet      atomic.Pointer[func()]        // runs once, just before the next read of a record
	beforeRevision atomic.Pointer[func()]        // runs before each read of a document
	wrote          atomic.Pointer[func(nth int)] // is given each revision's number within its transaction
	listed         atomic.Int64                  // counts the documents that listings read
}

type spyTx struct {
	ledger.Tx
	spy       *spy
	revisions int
}

func (s *spy) Begin(ctx context.Context) (ledger.Tx, error) {
	tx, err := s.Ledger.Begin(ctx)
	return &spyTx{Tx: tx, spy: s}, err
}

func (s *spy) Revision(ctx context.Context, path fence.Scope, revision int64) (*wire.Revision, error) {
	if hook := s.beforeRevision.Load(); hook != nil {
		(*hook)()
	}
	return s.Ledger.Revision(ctx, path, revision)
}

func (s *spy) Documents(ctx context.Context, under fence.Scope, after string, limit int) ([]wire.Revision, error) {
	found, err := s.Ledger.Documents(ctx, under, after, limit)
	s.listed.Add(int64(len(found)))
	return found, err
}

func (tx *spyTx) Get(kind, key string) ([]byte, bool) {
	if hook := tx.spy.beforeGet.Swap(nil); hook != nil {
		(*hook)()
	}
	return tx.Tx.Get(kind, key)
}

func (tx *spyTx) PutRevision(r wire.Revision) {
	tx.revisions++
	if hook := tx.spy.wrote.Load(); hook != nil {
		(*hook)(tx.revisions)
	}
	tx.Tx.PutRevision(r)
}

func newRig(t *testing.T) *rig { return newRigIn(t, filepath.Join(t.TempDir(), "data")) }

func newRigIn(t *testing.T, dir string) *rig {
	return newRigOn(t, dir, must(sqlite.Create(t.Context(), dir))(t))
}

func newRigOn(t *testing.T, dir string, l ledger.Ledger) *rig {
	r := &rig{t: t, ctx: t.Context(), dir: dir, ledger: &spy{Ledger: l}, clock: clock.NewFake()}
	r.witness = &gate{Witness: must(file.Open(filepath.Join(t.TempDir(), "witness")))(t)}
	token := must(server.Init(r.ctx, r.ledger, r.witness, ""))(t)
	r.start()
	t.Cleanup(func() {
		r.stop()
		_ = r.witness.Close()
	})
	r.op = must(r.Authenticate(token))(t)
	r.a, r.b = r.worker("a"), r.worker("b")
	return r
}

func (r *rig) start() { r.startWith(sqlitetarget.Driver, postgrestarget.Driver, gatetarget.Driver) }

func (r *rig) startWith(drivers ...target.Driver) {
	r.Server = must(server.Start(r.ctx, server.Config{Ledger: r.ledger, Witness: r.witness, Drivers: drivers, Clock: r.clock, Poll: 20 * time.Millisecond}))(r.t)
}

// restartAround starts the server again, with each SQLite target inside a wrapper.
func (r *rig) restartAround(wrap func(target.Target) target.Target) {
	driver := sqlitetarget.Driver
	driver.Open = func(url string) (target.Target, error) {
		opened, err := sqlitetarget.Driver.Open(url)
		return wrap(opened), err
	}
	testserver.Check(r.t, r.Close())
	r.startWith(driver)
}

func (r *rig) stop() {
	_ = r.Close()
	_ = r.ledger.Close()
}

// restart runs between while the ledger is closed.
func (r *rig) restart(between func()) {
	r.stop()
	between()
	r.ledger.Ledger = must(sqlite.Open(r.ctx, r.dir))(r.t)
	r.start()
}

func (r *rig) worker(name string) auth.Identity {
	token := must(r.CreateToken(r.ctx, r.op, wire.TokenRequest{Name: name, Roles: []wire.Role{wire.Worker}}))(r.t)
	return must(r.Authenticate(token.Token))(r.t)
}

func (r *rig) request(scope string) wire.AcquireRequest {
	return wire.AcquireRequest{Scope: scope, RequestID: strconv.FormatInt(r.requests.Add(1), 10)}
}

func (r *rig) own(id auth.Identity, scope string) wire.Lease {
	return must(r.Acquire(r.ctx, id, r.request(scope)))(r.t)
}

func put(l wire.Lease, body, key string) wire.Write {
	return wire.Write{Method: "PUT", Path: string(l.Scope), ContentType: wire.JSON, Body: body, Grant: l.Grant, Key: key}
}

func (r *rig) write(id auth.Identity, w wire.Write) error {
	_, err := r.Write(r.ctx, id, w)
	return err
}

func (r *rig) body(path string) string {
	return string(must(r.Document(r.ctx, r.op, path, 0))(r.t).Body)
}

func (r *rig) events(kind string) []wire.Event {
	return must(r.Events(r.ctx, r.op, wire.EventQuery{Kind: kind, Limit: wire.MaxPage}))(r.t).Events
}

func (r *rig) awaitReady(want bool) {
	r.t.Helper()
	testserver.Eventually(r.t, "readiness to change", func() bool {
		status, err := r.Status(r.ctx, r.op)
		return err == nil && status.Ready == want
	})
}

// otherProgram opens the ledger's file as something other than the server would.
func (r *rig) otherProgram() *sql.DB {
	db := must(sql.Open("sqlite", "file:"+filepath.Join(r.dir, "ledger.db")+"?_pragma=busy_timeout(30000)"))(r.t)
	db.SetMaxOpenConns(1)
	r.t.Cleanup(func() { _ = db.Close() })
	return db
}

// newShop makes a SQLite database with the table drafts, and returns it with a request to add it as a target.
func newShop(t *testing.T) (*sql.DB, wire.TargetRequest) {
	db, path := daemontest.SQLite(t, "CREATE TABLE drafts (id INTEGER PRIMARY KEY)")
	return db, wire.TargetRequest{Name: "shop", TargetSource: wire.TargetSource{URL: "sqlite:" + path}}
}

// protectShop adds a target that protects drafts.
func (r *rig) protectShop() *sql.DB {
	db, shop := newShop(r.t)
	must(r.AddTarget(r.ctx, r.op, shop))(r.t)
	must(r.Protect(r.ctx, r.op, shop.Name, wire.ProtectRequest{Resource: "drafts", Scope: "drafts/{id}"}))(r.t)
	return db
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		testserver.Check(t, err)
		return value
	}
}

func refused[T any](_ T, err error) error { return err }

func want(t *testing.T, err error, code fence.Code) {
	t.Helper()
	if fence.CodeOf(err) != code || code == "" && err != nil {
		t.Fatalf("got %v, want %q", err, code)
	}
}
