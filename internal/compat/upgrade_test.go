package compat

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/postgres"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

// firstRelease has format 1 of every target.
var firstRelease = filepath.Join("testdata", "a5ab0f0")

// oldFence is a running installation with the first release's PostgreSQL fence, which Picket's login may not change.
type oldFence struct {
	*session
	database
	stop func()
}

const (
	forbidUpgrade = "REVOKE CREATE ON SCHEMA picket FROM " + fenceLogin
	allowUpgrade  = "GRANT CREATE ON SCHEMA picket TO " + fenceLogin
)

func newOldFence(t *testing.T) *oldFence {
	s := restored(t, "shared", filepath.Join(firstRelease, "shared"))
	f := &oldFence{session: s, database: s.target.(postgresTarget).database}
	f.sql(forbidUpgrade + "; ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO " + workerLogin)
	f.stop = s.serve()
	return f
}

func (f *oldFence) sql(statements string) string {
	f.Helper()
	return f.server.Run(f.T, "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statements, f.name)
}

func (f *oldFence) wantFormat(want string) {
	f.Helper()
	if got := f.sql("SELECT version FROM picket.state"); got != want {
		f.Fatalf("the fence has format %s, want %s", got, want)
	}
	for _, finding := range must(f.as("admin").Audit(f.Context(), "shop"))(f).Findings {
		if finding.Severity == wire.Gap {
			f.Errorf("in format %s the audit finds %+v", want, finding)
		}
	}
}

func (f *oldFence) advice() string { return must(f.as("admin").Target(f.Context(), "shop"))(f).Upgrade }

func (f *oldFence) connect(login string) *pgx.Conn {
	conn := must(pgx.Connect(f.Context(), f.server.URL(login, f.name)))(f)
	f.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (f *oldFence) driver() target.Target {
	opened := must(postgres.Driver.Open(f.location()))(f)
	f.Cleanup(func() { _ = opened.Close() })
	return opened
}

// underLoad runs an upgrade while workers write under the release's open grant, and one
// of them is paused in a transaction that has every lock that a write takes.
func (f *oldFence) underLoad(upgrade func()) {
	ctx := f.Context()
	paused := must(f.connect(workerLogin).BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}))(f)
	f.sql("SET SESSION AUTHORIZATION " + exemptLogin + "; UPDATE drafts SET n = 0 WHERE id = 1")
	pausedGrant := f.acquire("agent", wire.AcquireRequest{Scope: "drafts/2"})
	must(pgfence.Enter(ctx, paused, pausedGrant.Grant, "paused"))(f)
	must(paused.Exec(ctx, updateDraft, pausedGrant.Scope))(f)

	var commits atomic.Int64
	var done atomic.Bool
	defer done.Store(true)
	workers, failed := errgroup.WithContext(ctx)
	for worker := range 3 {
		conn := f.connect(workerLogin)
		workers.Go(func() (err error) {
			for i := 0; err == nil && !done.Load(); i++ {
				_, err = pgfence.Do(ctx, conn, f.Open.Grant, fmt.Sprint(worker, "-", i), func(tx pgx.Tx) error { return errOf(tx.Exec(ctx, updateDraft, f.Open.Scope)) })
				commits.Add(1)
			}
			return err
		})
	}
	progress := func() {
		from := commits.Load()
		testserver.Eventually(f, "more writes", func() bool { return commits.Load() > from+50 || failed.Err() != nil })
	}
	progress()
	upgrade()
	testserver.Eventually(f, "the upgrade", func() bool { return f.advice() == "" })
	progress()
	done.Store(true)
	testserver.Check(f, workers.Wait())
	if got := f.sql("SELECT n FROM drafts WHERE id = 1"); got != fmt.Sprint(commits.Load()) {
		f.Errorf("%d writes were committed, and the row counts %s", commits.Load(), got)
	}
	must(paused.Exec(ctx, updateDraft, pausedGrant.Scope))(f)
	testserver.Check(f, paused.Commit(ctx))
	must(f.as("agent").Release(ctx, pausedGrant))(f)
	f.wantFormat("4")
	f.wantSchemaOfANewFence()
	f.holdEndsBothScopes(f.acquireSeveral(), "drafts/2")
}

func (f *oldFence) wantSchemaOfANewFence() {
	const functions = `SELECT proname, proowner::regrole, ARRAY(SELECT unnest(coalesce(proacl, acldefault('f', proowner)))::text ORDER BY 1),
		md5(pg_get_functiondef(oid)) FROM pg_proc
		WHERE pronamespace = 'picket'::regnamespace AND proname NOT LIKE 'guard%' ORDER BY 1`
	fresh := &oldFence{session: f.session, database: newDatabase(f.T, f.server, "fresh")}
	testserver.Check(f, fresh.driver().Setup(f.Context(), target.Owner{Ledger: "0123456789abcdef", Name: "fresh"}))
	if got, want := f.sql(functions), fresh.sql(functions); got != want {
		f.Errorf("the upgraded fence has\n%s\nand a new one\n%s", got, want)
	}
}

func TestAServerUpgradesAPostgreSQLFenceUnderLoad(t *testing.T) {
	f := newOldFence(t)
	f.underLoad(func() {
		f.stop()
		f.sql(allowUpgrade)
		must(f.driver().Observe(t.Context(), target.Watch{}))(t)
		if f.sql("SELECT version FROM picket.state") != "1" {
			t.Error("a server that only looked at the fence upgraded it")
		}
		f.serve()
	})
}

func TestAnOlderTablesTriggersAreRenewed(t *testing.T) {
	f := newOldFence(t)
	request := wire.AcquireRequest{Scope: "drafts/2", MaxRows: 1}
	f.refused("a budget", errOf(f.as("agent").AcquireGrant(t.Context(), request)), fence.Invalid)
	f.sql(postgres.Driver.UpgradeScript())
	testserver.Eventually(t, "the upgrade", func() bool { return f.advice() == "" })
	outdated := func() bool {
		return slices.ContainsFunc(must(f.as("admin").Audit(t.Context(), "shop"))(t).Findings, func(x wire.Finding) bool { return x.Check == "outdated" })
	}
	if !outdated() {
		t.Error("the audit does not name the older triggers")
	}
	grant := f.acquire("agent", request)
	f.refused("a write that cannot be counted", errOf(f.target.write(t, nil, grant, "")), fence.OverBudget)
	f.stop()
	f.sql(allowUpgrade)
	f.serve()
	testserver.Eventually(t, "new triggers", func() bool { return !outdated() })
	f.writeTarget(grant, "counted")
	f.refused("a second write", errOf(f.target.write(t, nil, grant, "")), fence.OverBudget)
	f.wantFormat("4")
}

func TestATeamAppliesTheUpgradeItselfUnderLoad(t *testing.T) {
	f := newOldFence(t)
	if advice := f.advice(); !strings.Contains(advice, "picket target upgrade-script shop") {
		t.Fatalf("the target's advice is %q", advice)
	}
	f.refused("a request for several scopes", errOf(f.as("agent").AcquireGrant(t.Context(), severalRequest)), fence.Invalid)
	command := testserver.NewPicket(t, "")
	list := command.Command("target", "list")
	list.Env = append(list.Env, "PICKET_URL="+f.url, "PICKET_TOKEN="+f.Tokens["admin"])
	if out := string(must(list.Output())(t)); !strings.Contains(out, "picket target upgrade-script shop") {
		t.Errorf("picket target list does not give the advice:\n%s", out)
	}
	printScript := func(exitCode int) string {
		cmd := command.Command("target", "upgrade-script", "shop")
		cmd.Env = append(cmd.Env, "PICKET_URL="+f.url, "PICKET_TOKEN="+f.Tokens["admin"])
		out, err := cmd.Output()
		if cmd.ProcessState.ExitCode() != exitCode {
			t.Fatalf("printing the script: %v", err)
		}
		return string(out)
	}
	script := printScript(0)
	f.underLoad(func() { f.sql(script) })
	f.sql(script) // a second time does no harm
	f.writeTarget(f.Open, "after")
	printScript(1)
}

func TestTheFirstFormatWorksUntilItIsUpgraded(t *testing.T) {
	f := newOldFence(t)
	ctx := t.Context()
	f.wantFormat("1")

	// Someone has begun to apply the script and not committed, so the server's own attempts meet a lock.
	abandoned := f.connect("postgres")
	unfinished, _, _ := strings.Cut(postgres.Driver.UpgradeScript(), "UPDATE picket.state SET version")
	must(abandoned.Exec(ctx, unfinished))(t)
	f.sql(allowUpgrade)
	testserver.Eventually(t, "an attempt", func() bool { return strings.Contains(f.advice(), "another session") })
	f.openGrantWorks()
	f.holdsWork()
	f.wantFormat("1")
	f.stop()
	f.sql(forbidUpgrade)
	testserver.Check(t, abandoned.Close(ctx))

	driver := f.driver()
	report := must(driver.Observe(ctx, target.Watch{}))(t)
	grant := wire.GrantRequest{Scope: "drafts/2", Grant: fence.NewGrant(9000, "secret")}
	entry := fence.Entry{Epoch: 9000, SecretHash: grant.Grant.SecretHash(), Scope: "drafts/2", Also: fence.ScopesOf("drafts/1"), Executor: "agent"}
	must(driver.Install(ctx, target.Batch{From: report.Position, To: report.Position, Boot: report.Boot, Open: []fence.Entry{entry}}))(t)
	f.writeTarget(grant, "its first scope")
	f.refused("its second scope", errOf(f.target.write(t, nil, within(grant, "drafts/1"), "")), fence.OutOfScope)

	testserver.Check(t, driver.Seal(ctx, "test"))
	f.refused("a write after the seal", errOf(f.target.write(t, nil, grant, "")), fence.ReceiverSealed)
	testserver.Check(t, driver.Uninstall(ctx))
}

// A session keeps a replaced function until it next takes a lock, and the old picket.enter would leave one receipt for all the scopes.
func TestATransactionFromBeforeTheUpgradeLosesNoReceipt(t *testing.T) {
	f := newOldFence(t)
	ctx, conn := t.Context(), f.connect(workerLogin)
	must(pgfence.Do(ctx, conn, f.Open.Grant, "warm", func(pgx.Tx) error { return nil }))(t)
	early := must(conn.Begin(ctx))(t)
	f.sql(allowUpgrade)
	testserver.Eventually(t, "the upgrade", func() bool { return f.advice() == "" })
	grant := f.acquire("agent", severalRequest).Grant
	_, err := pgfence.Enter(ctx, early, grant, "move")
	t.Logf("the early transaction: %v", err)
	if errors.Is(err, fence.ReceiverSealed) {
		testserver.Check(t, early.Rollback(ctx))
		early = must(conn.Begin(ctx))(t)
		_, err = pgfence.Enter(ctx, early, grant, "move")
	}
	testserver.Check(t, errors.Join(err, early.Commit(ctx)))
	if got := f.sql("SELECT string_agg(scope, ' ' ORDER BY scope) FROM picket.receipts WHERE key = 'move'"); got != "drafts/2 stock/2" {
		t.Errorf("the receipts are under %q", got)
	}
}
