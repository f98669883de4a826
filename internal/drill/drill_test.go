package drill_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func configFor(s *daemontest.Server, name string) drill.Config {
	return drill.Config{Client: picket.Config{URLs: []string{s.URL}, Token: s.Token}, Target: name,
		Probes: map[string]drill.Opener{wire.SQLite: sqlite.OpenProbe}}
}

// wantOutcomes wants every case passed, but for the exceptions by name.
func wantOutcomes(t *testing.T, report drill.Report, except map[string]string) {
	t.Helper()
	if len(report.Cases) != 7 || report.Passed != 7-len(except) {
		t.Errorf("%d of %d cases passed", report.Passed, len(report.Cases))
	}
	for _, c := range report.Cases {
		t.Logf("%s %s: %s %s", c.Outcome, c.Name, strings.Join(c.Observed, "; "), c.Reason)
		exception, listed := except[c.Name]
		want := cmp.Or(exception, drill.Passed)
		if c.Outcome != want || (c.Reason != "") != listed {
			t.Errorf("%s is %s, want %s", c.Name, c.Outcome, want)
		}
	}
}

// wantClean wants no trace of the drill in the server, beyond its evidence.
func wantClean(t *testing.T, s *daemontest.Server, report drill.Report) {
	t.Helper()
	ctx, c := t.Context(), s.Client()
	status, scope := must(c.Status(ctx)), must(c.Scope(ctx, string(report.Scope)))
	if len(report.Leftovers) > 0 || status.Holds+status.Unknown+status.TargetsSealed > 0 || status.Seal != nil ||
		scope.State != wire.Vacant || scope.Policy.Prefix == report.Scope {
		t.Errorf("left %v, %+v, %+v", report.Leftovers, status, scope)
	}
	if slices.ContainsFunc(must(c.Tokens(ctx)).Tokens, func(token wire.Token) bool { return strings.Contains(token.Name, "drill") }) {
		t.Error("left a token")
	}
	_, err := c.Document(ctx, string(report.Scope), 0)
	testserver.Is(t, err, fence.NotFound)
	for _, listed := range must(c.Targets(ctx)).Targets {
		if slices.Contains(listed.Prefixes, report.Scope) {
			t.Errorf("left a protection: %+v", listed)
		}
	}
}

func sqliteShop(t *testing.T, driver target.Driver) (*daemontest.Server, *sql.DB, string) {
	t.Parallel()
	s := daemontest.Start(t, daemontest.Options{Drivers: []target.Driver{driver}})
	db, path := daemontest.SQLite(t, `PRAGMA journal_mode = WAL; CREATE TABLE drafts (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO drafts VALUES (17, 0)`)
	must(s.Client().AddTarget(t.Context(), wire.TargetRequest{Name: "shop", TargetSource: wire.TargetSource{URL: "sqlite:" + path}}))
	must(s.Client().Protect(t.Context(), "shop", wire.ProtectRequest{Resource: "drafts", Scope: "drafts/{id}"}))
	return s, db, path
}

func wantNoScratchTable(t *testing.T, db *sql.DB) {
	t.Helper()
	var name string
	testserver.Is(t, db.QueryRow(`SELECT name FROM sqlite_master WHERE name LIKE '%drill%'`).Scan(&name), sql.ErrNoRows)
}

func TestDocuments(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, daemontest.Options{})
	must(s.Client().SetPolicy(t.Context(), wire.PolicyRequest{Prefix: "/", Takeover: wire.TakeoverReview, RequireApproval: new(true)}))
	report := must(drill.Run(t.Context(), configFor(s, "documents")))
	wantOutcomes(t, report, map[string]string{"partial_hold": drill.NotRun, "restored_receiver": drill.NotRun})
	wantClean(t, s, report)
}

func TestSQLiteBesideARealWorker(t *testing.T) {
	s, db, _ := sqliteShop(t, sqlite.Driver)
	lease := must(s.Worker("agent").Acquire(t.Context(), "drafts/17", picket.AcquireOptions{TTL: time.Hour, Wait: time.Minute}))
	ctx, stop := context.WithCancel(t.Context())
	var worker sync.WaitGroup
	worker.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if _, err := sqlitefence.Do(t.Context(), db, sqlitefence.Write{Grant: lease.Grant(), Scope: lease.Scope()}, func(tx *sql.Tx) error {
				_, err := tx.Exec(`UPDATE drafts SET n = n + 1`)
				return err
			}); err != nil {
				t.Errorf("the drill disturbed a real worker: %v", err)
				return
			}
		}
	})
	report, err := drill.Run(t.Context(), configFor(s, "shop"))
	stop()
	worker.Wait()
	testserver.Check(t, errors.Join(err, lease.Release()))
	wantOutcomes(t, report, nil)
	wantClean(t, s, report)
	wantNoScratchTable(t, db)
}

func TestGapInARealTableFails(t *testing.T) {
	s, db, _ := sqliteShop(t, sqlite.Driver)
	must(db.Exec(`DROP TRIGGER picket_fence_delete_drafts`))
	report := must(drill.Run(t.Context(), configFor(s, "shop")))
	wantOutcomes(t, report, map[string]string{"other_path": drill.Failed})
	wantClean(t, s, report)
}

// neverCloses acknowledges holds and enforces none.
type neverCloses struct{ target.Target }

func (n neverCloses) Install(ctx context.Context, b target.Batch) (target.Report, error) {
	b.Close, b.Holds, b.Reset = nil, nil, b.Unseal
	return n.Target.Install(ctx, b)
}

func TestReceiverThatDoesNotFenceFails(t *testing.T) {
	driver := sqlite.Driver
	driver.Open = func(url string) (target.Target, error) {
		opened, err := sqlite.Driver.Open(url)
		return neverCloses{opened}, err
	}
	s, db, _ := sqliteShop(t, driver)
	report := must(drill.Run(t.Context(), configFor(s, "shop")))
	wantOutcomes(t, report, map[string]string{"stale_write": drill.Failed, "partial_hold": drill.Failed})
	wantClean(t, s, report)
	wantNoScratchTable(t, db)
}

func TestInterruptCleansUp(t *testing.T) {
	s, db, _ := sqliteShop(t, sqlite.Driver)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	config := configFor(s, "shop")
	config.Progress = func(drill.Case) { interrupt() }
	report, err := drill.Run(ctx, config)
	if !errors.Is(err, context.Canceled) || report.Passed != 1 || report.NotRun != 6 {
		t.Errorf("%v: %+v", err, report)
	}
	wantClean(t, s, report)
	wantNoScratchTable(t, db)
}

func TestRefusals(t *testing.T) {
	s, db, path := sqliteShop(t, sqlite.Driver)
	refuses := func(config drill.Config, want string) {
		t.Helper()
		report, err := drill.Run(t.Context(), config)
		if err == nil || !strings.Contains(err.Error(), want) || len(report.Cases)+len(report.Leftovers) > 0 {
			t.Errorf("got %v and %+v, want %q", err, report, want)
		}
	}
	refuses(configFor(s, "absent"), "not_found")

	config := configFor(s, "shop")
	config.Client.Token = s.WorkerToken("agent")
	refuses(config, "admin and operator")

	config = configFor(s, "shop")
	config.URL = "sqlite:" + path + ".copy"
	refuses(config, "--target-url")
	_, err := os.Stat(path + ".copy")
	testserver.Is(t, err, os.ErrNotExist)
	must(db.Exec(`VACUUM INTO ?`, path+".copy"))
	refuses(config, "not the live file")

	lease := must(s.Worker("agent").Acquire(t.Context(), "/", picket.AcquireOptions{TTL: time.Hour, Wait: time.Minute}))
	refuses(configFor(s, "documents"), "must not disturb")
	testserver.Check(t, lease.Release())
}
