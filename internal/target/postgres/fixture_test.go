package postgres_test

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/postgres"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

func TestMain(m *testing.M) { testserver.Main(m) }

var owner = target.Owner{Ledger: "0123456789abcdef", Name: "shop"}

const (
	draftsTable = `CREATE TABLE drafts (id int PRIMARY KEY, body text); INSERT INTO drafts VALUES (17, ''), (18, '')`
	update17    = `UPDATE drafts SET body = body || 'x' WHERE id = 17`
	update18    = `UPDATE drafts SET body = body || 'x' WHERE id = 18`
)

// version is a major version under test.
type version struct {
	name, bin string
	shared    func(testing.TB) *testserver.PostgresServer
}

var versions = []version{
	{"newest", "", testserver.SharedPostgres},
	{"oldest", testserver.DebianPostgres, testserver.SharedOldPostgres},
}

var oldest = flag.Bool("oldest", false, "run every test on the oldest supported server too")

// alwaysOldest are the tests that meet the oldest server in every run but a short one. Between them they use each part of the fence.
var alwaysOldest = []string{
	"TestSuite", "TestEveryWritePathIsFenced", "TestEveryRowOfAStatementIsChecked", "TestPartitionsAreFenced", "TestAScopeComesFromTheParentRow",
	"TestAnOldSnapshotCannotWriteAfterAHold", "TestAHoldEndsAStatementThatStalls", "TestAHandoverInOneCallIsAsSafeAsAnyBatch",
	"TestRacingTransactionsSpendABudgetExactly", "TestAuditFindsEachPrivilegeAroundTheFence", "TestARestoredDatabaseSealsItself", "TestUndoIsExact",
	"TestARehearsalNeverCommits", "TestProposedRowsAreAppliedExactly",
}

// eachVersion runs a test on the newest supported server, and on the oldest if it is one of alwaysOldest or -oldest is given.
func eachVersion(t *testing.T, test func(*testing.T, version)) {
	t.Parallel()
	for i, v := range versions {
		if i == 0 || *oldest || !testing.Short() && slices.Contains(alwaysOldest, t.Name()) {
			t.Run(v.name, func(t *testing.T) { test(t, v) })
		}
	}
}

// eachShop runs a test on a new shop on each version.
func eachShop(t *testing.T, test func(*shop)) {
	eachVersion(t, func(t *testing.T, v version) { test(newShop(t, v.shared(t))) })
}

// private starts a server that the test may stop.
func (v version) private(t testing.TB, settings ...string) *testserver.PostgresServer {
	return testserver.Postgres(t, testserver.PostgresOptions{Bin: v.bin, Settings: settings})
}

// database is a user's database. Its owner is Picket's login and no superuser.
type database struct {
	t                  testing.TB
	ctx                context.Context
	server             *testserver.PostgresServer
	name               string
	owner, worker, app string
}

const superuser = "postgres"

func newDatabase(t testing.TB, server *testserver.PostgresServer) *database {
	d := &database{t: t, ctx: t.Context(), server: server, name: "postgres"}
	id := strings.ToLower(rand.Text()[:8])
	d.owner, d.worker, d.app = "owner_"+id, "worker_"+id, "app_"+id
	d.exec(superuser, fmt.Sprintf(`CREATE ROLE %s LOGIN IN ROLE pg_signal_backend; CREATE ROLE %s LOGIN; CREATE ROLE %s LOGIN`, d.owner, d.worker, d.app))
	d.exec(superuser, fmt.Sprintf(`CREATE DATABASE shop_%s OWNER %s`, id, d.owner))
	d.name = "shop_" + id
	// These reach the fence's own tables too, unless Setup takes them back.
	d.exec(d.owner, fmt.Sprintf(`ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO %[1]s, %[2]s;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO %[1]s, %[2]s; ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO %[1]s;
		REVOKE CONNECT ON DATABASE %[3]s FROM PUBLIC; GRANT CONNECT ON DATABASE %[3]s TO %[1]s, %[2]s`, d.worker, d.app, d.name))
	return d
}

func (d *database) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *database) url(login string) string { return d.server.URL(login, d.name) }

func (d *database) dial(url string) *pgx.Conn {
	d.t.Helper()
	conn, err := pgx.Connect(d.ctx, url)
	d.must(err)
	d.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (d *database) connect(login string) *pgx.Conn { return d.dial(d.url(login)) }

// try runs statements on a new connection that carries the grant, as picket run arranges.
func (d *database) try(login string, grant fence.Grant, statements string) error {
	d.t.Helper()
	config, err := pgx.ParseConfig(d.url(login))
	d.must(err)
	if grant != "" {
		config.RuntimeParams["picket.current_grant"] = string(grant)
	}
	conn, err := pgx.ConnectConfig(d.ctx, config)
	d.must(err)
	defer conn.Close(d.ctx)
	_, err = conn.Exec(d.ctx, statements)
	return pgfence.Translate(err)
}

func (d *database) exec(login, statements string) {
	d.t.Helper()
	d.must(d.try(login, "", statements))
}

// value returns the result of a query as text.
func (d *database) value(query string) (text string) {
	d.t.Helper()
	conn := d.connect(superuser)
	defer conn.Close(d.ctx)
	d.must(conn.QueryRow(d.ctx, "SELECT coalesce(("+query+")::text, '')").Scan(&text))
	return text
}

func (d *database) wantValue(query, want string) {
	d.t.Helper()
	if got := d.value(query); got != want {
		d.t.Fatalf("%s: got %q, want %q", query, got, want)
	}
}

func (d *database) accepts(grant fence.Grant, statements string) {
	d.t.Helper()
	if err := d.try(d.worker, grant, statements); err != nil {
		d.t.Fatalf("%s: %v", statements, err)
	}
}

func (d *database) rejects(grant fence.Grant, statements string, want fence.Code) {
	d.t.Helper()
	if err := d.try(d.worker, grant, statements); fence.CodeOf(err) != want {
		d.t.Fatalf("%s: got %v, want %s", statements, err, want)
	}
}

// begin starts a transaction that has run the statements under a grant.
func (d *database) begin(login string, level pgx.TxIsoLevel, grant fence.Grant, statements string) pgx.Tx {
	d.t.Helper()
	tx, err := d.connect(login).BeginTx(d.ctx, pgx.TxOptions{IsoLevel: level})
	d.must(err)
	_, err = tx.Exec(d.ctx, `SELECT set_config('picket.current_grant', $1, true)`, string(grant))
	d.must(err)
	_, err = tx.Exec(d.ctx, statements)
	d.must(err)
	return tx
}

func (d *database) driver(url string) target.Target {
	d.t.Helper()
	opened, err := postgres.Driver.Open(url)
	d.must(err)
	d.t.Cleanup(func() { _ = opened.Close() })
	return opened
}

// shop is a database with a protected table drafts, for which the test plays the authority.
type shop struct {
	*database
	target target.Target
	watch  target.Watch
	last   target.Report
	epoch  fence.Epoch
}

func newShop(t testing.TB, server *testserver.PostgresServer) *shop {
	s := &shop{database: newDatabase(t, server)}
	s.target = s.driver(s.url(s.owner))
	s.must(s.target.Setup(s.ctx, owner))
	s.observe()
	s.install(target.Batch{Unseal: true, Reset: true})
	s.exec(s.owner, draftsTable)
	s.protect(wire.Protection{Resource: "drafts", Scope: "drafts/{id}", Exempt: []string{s.app}})
	return s
}

func (s *shop) protect(p wire.Protection) wire.Protection {
	s.t.Helper()
	p, err := s.target.Plan(s.ctx, p)
	s.must(err)
	s.must(s.target.Protect(s.ctx, p))
	s.watch.Protections = append(slices.DeleteFunc(s.watch.Protections, func(old wire.Protection) bool { return old.Resource == p.Resource }), p)
	return p
}

func (s *shop) observe() target.Report {
	s.t.Helper()
	report, err := s.target.Observe(s.ctx, s.watch)
	s.must(err)
	s.last = report
	return report
}

func (s *shop) next(b target.Batch) target.Batch {
	s.epoch++
	b.Watch, b.From, b.Boot, b.To = s.watch, s.last.Position, s.last.Boot, fence.Position{Epoch: s.epoch, Hash: rand.Text()}
	return b
}

func (s *shop) install(b target.Batch) target.Report {
	s.t.Helper()
	report, err := s.target.Install(s.ctx, s.next(b))
	s.must(err)
	s.last = report
	return report
}

func (s *shop) mint(scope fence.Scope) (fence.Grant, fence.Entry) {
	s.epoch++
	grant := fence.NewGrant(s.epoch, rand.Text())
	return grant, fence.Entry{Epoch: s.epoch, SecretHash: grant.SecretHash(), Scope: scope, Executor: "agent"}
}

func (s *shop) open(scope fence.Scope) fence.Grant {
	s.t.Helper()
	grant, entry := s.mint(scope)
	s.install(target.Batch{Open: []fence.Entry{entry}})
	return grant
}

// hold closes the grants under a hold on scope, and returns the obstacles.
func (s *shop) hold(scope fence.Scope, grants ...fence.Grant) []target.Obstacle {
	s.t.Helper()
	b := target.Batch{Holds: []fence.Scope{scope}}
	for _, grant := range grants {
		b.Close = append(b.Close, grant.Epoch())
	}
	return s.install(b).Obstacles
}

func (s *shop) wantClear(obstacles []target.Obstacle) {
	s.t.Helper()
	if len(obstacles) > 0 {
		s.t.Fatalf("obstacles: %+v", obstacles)
	}
}

func (s *shop) wantObstacle(obstacles []target.Obstacle, scope fence.Scope, text string) {
	s.t.Helper()
	if len(obstacles) != 1 || obstacles[0].Scope != scope || !strings.Contains(obstacles[0].Detail, text) {
		s.t.Fatalf("want one obstacle on %s that says %q, got %+v", scope, text, obstacles)
	}
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

func wantError(t testing.TB, err error, code fence.Code, texts ...string) {
	t.Helper()
	if err == nil || fence.CodeOf(err) != code {
		t.Fatalf("got %v, want an error with the code %q", err, code)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("the error does not say %q: %v", text, err)
		}
	}
}
