package postgres_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
)

// A restore copies a database, and returns a function that puts the copy in its
// place, at the same address.
type restore struct {
	name string
	copy func(d *database) (putBack func())
}

var restores = []restore{
	{"dump into the same database", func(d *database) func() {
		dump := d.scratch("dump")
		d.server.Run(d.t, "pg_dump", "-Fc", "--no-sync", "-f", dump, d.name)
		return func() { d.server.Run(d.t, "pg_restore", "--clean", "--single-transaction", "-d", d.name, dump) }
	}},
	{"dump into a new database", func(d *database) func() {
		dump := d.scratch("sql")
		d.server.Run(d.t, "pg_dump", "--create", "--no-sync", "-f", dump, d.name)
		return func() {
			d.server.SQL(d.t, "postgres", "DROP DATABASE "+d.name+" (FORCE)")
			d.server.Run(d.t, "psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", dump)
		}
	}},
	{"clone", func(d *database) func() {
		testserver.Eventually(d.t, "a moment without sessions", func() bool {
			d.server.SQL(d.t, "postgres", fmt.Sprintf("ALTER DATABASE %[1]s ALLOW_CONNECTIONS false", d.name))
			return d.server.SQL(d.t, "postgres", fmt.Sprintf("SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = '%s'", d.name)) == "0"
		})
		d.server.SQL(d.t, "postgres", fmt.Sprintf("CREATE DATABASE %[1]s_copy TEMPLATE %[1]s OWNER %s", d.name, d.owner))
		d.server.SQL(d.t, "postgres", fmt.Sprintf("ALTER DATABASE %s ALLOW_CONNECTIONS true", d.name))
		return func() {
			d.server.SQL(d.t, "postgres", "DROP DATABASE "+d.name+" (FORCE)")
			d.server.SQL(d.t, "postgres", fmt.Sprintf("ALTER DATABASE %[1]s_copy RENAME TO %[1]s", d.name))
		}
	}},
	{"base backup", func(d *database) func() {
		backup := d.baseBackup()
		return func() { d.startOn(backup) }
	}},
	{"point in time", func(d *database) func() {
		backup := d.baseBackup()
		wal := filepath.Join(d.server.Data, "pg_wal")
		d.exec(superuser, "SELECT pg_create_restore_point('before'); SELECT pg_switch_wal()")
		return func() {
			d.server.Run(d.t, "touch", filepath.Join(backup, "recovery.signal"))
			d.startOn(backup, "restore_command=cp "+wal+"/%f %p", "recovery_target_name=before", "recovery_target_action=promote")
			testserver.Eventually(d.t, "recovery to end", func() bool { return d.value("SELECT pg_is_in_recovery()") == "false" })
		}
	}},
	{"promotion of a standby that lags", func(d *database) func() {
		backup := d.baseBackup()
		d.server.Run(d.t, "touch", filepath.Join(backup, "standby.signal"))
		return func() {
			d.startOn(backup)
			_, err := d.driver(d.url(d.owner)).Observe(d.ctx, target.Watch{})
			wantError(d.t, err, "", "standby")
			d.wantValue("SELECT pg_promote()", "true")
		}
	}},
	{"cold copy", func(d *database) func() {
		backup := d.scratch("cold")
		d.server.Stop()
		d.server.Run(d.t, "cp", "-a", d.server.Data, backup)
		d.server.Start(d.t)
		return func() { d.startOn(backup) }
	}},
}

// restorable are the settings for a server on which every restore works.
var restorable = []string{"wal_keep_size=256MB"}

func (d *database) scratch(kind string) string { return filepath.Join(d.server.Dir, d.name+"."+kind) }

func (d *database) baseBackup() string {
	dir := d.scratch("base")
	d.server.Run(d.t, "pg_basebackup", "-D", dir, "--checkpoint=fast", "--no-sync", "--no-manifest")
	return dir
}

// startOn replaces the server with one on another data folder.
func (d *database) startOn(data string, settings ...string) {
	d.server.Stop()
	old, usual := d.server.Data, d.server.Settings
	d.server.Data, d.server.Settings = data, append(settings, usual...)
	d.server.Start(d.t)
	d.server.Settings = usual
	d.t.Cleanup(func() { _ = os.RemoveAll(old) })
}

// eachRestore runs a test for every kind of restore, on a server of its own.
func eachRestore(t *testing.T, v version, test func(*testing.T, *testserver.PostgresServer, restore)) {
	if testing.Short() {
		t.Skip("copies and restarts servers")
	}
	server := v.private(t, restorable...)
	for _, kind := range restores {
		t.Run(kind.name, func(t *testing.T) {
			t.Cleanup(func() { // the next copy need not carry this test's database
				for _, name := range strings.Fields(server.SQL(t, "postgres", "SELECT datname FROM pg_database WHERE datname LIKE 'shop%'")) {
					server.SQL(t, "postgres", "DROP DATABASE "+name+" (FORCE)")
				}
			})
			test(t, server, kind)
		})
	}
}

func TestARestoredDatabaseSealsItself(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		eachRestore(t, v, func(t *testing.T, server *testserver.PostgresServer, kind restore) {
			s := newShop(t, server)
			grant, entry := s.mint("drafts/17")
			copied := s.install(target.Batch{Open: []fence.Entry{entry}})
			s.accepts(grant, update17)
			delayed := s.next(target.Batch{Reset: true, Open: []fence.Entry{entry}})
			putBack := kind.copy(s.database)
			s.observe()
			s.install(target.Batch{Unseal: true, Reset: true, Holds: []fence.Scope{"drafts/17"}})
			putBack()

			s.rejects(grant, update17, fence.ReceiverSealed)
			s.exec(s.app, update18)
			if got := s.observe(); got.Seal != target.Restarted || got.Position != copied.Position || got.Boot == copied.Boot {
				t.Fatalf("the copy of %+v reports %+v", copied, got)
			}
			s.wantClear(s.last.Obstacles)
			for _, delayed.Boot = range []string{copied.Boot, s.last.Boot} {
				if _, err := s.target.Install(s.ctx, delayed); !errors.Is(err, target.ErrConflict) {
					t.Fatalf("a delayed install on the copy: %v", err)
				}
			}
			s.install(target.Batch{Unseal: true, Reset: true})
			s.rejects(grant, update17, fence.StaleOrUnknownEpoch)
			s.accepts(s.open("drafts/17"), update17)
		})
	})
}

// The postmaster outlives a backend's crash, so its start time shows nothing.
func TestAHoldSurvivesACrashThatSealsTheDatabase(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		s := newShop(t, v.private(t, "synchronous_commit=off", "wal_writer_delay=10s"))
		grant := s.open("drafts/17")
		s.accepts(grant, update17)
		s.rejects(grant, update18, fence.OutOfScope)
		s.exec(superuser, "CHECKPOINT")
		started := s.value("SELECT pg_postmaster_start_time()")
		s.hold("drafts/17", grant)
		held := s.last
		s.watch.Cursor = held.Cursor

		backend, err := os.FindProcess(int(s.connect(s.app).PgConn().PID()))
		s.must(err)
		s.must(backend.Kill())
		testserver.Eventually(t, "the seal", func() bool {
			report, err := s.target.Observe(s.ctx, s.watch)
			return err == nil && report.Seal == target.Restarted
		})
		s.wantValue("SELECT pg_postmaster_start_time()", started)
		s.rejects(grant, update17, fence.ReceiverSealed)
		got := s.observe()
		if got.Position != held.Position || got.Boot == held.Boot {
			t.Fatalf("the crash turned %+v into %+v", held, got)
		}
		if len(got.Rejections) != 1 || got.Rejections[0].Code != fence.ReceiverSealed || got.Rejections[0].Count != 1 {
			t.Fatalf("the rejections after the crash are %+v", got.Rejections)
		}
	})
}

func TestRestoringOnlyTheGrantsRevivesNone(t *testing.T) {
	eachShop(t, func(s *shop) {
		grant := s.open("drafts/17")
		s.accepts(grant, update17)
		s.server.Run(s.t, "pg_dump", "-Fc", "--no-sync", "--data-only", "-t", "picket.grants", "-f", s.scratch("dump"), s.name)
		s.install(target.Batch{Reset: true})
		s.server.Run(s.t, "pg_restore", "-d", s.name, s.scratch("dump"))
		s.wantValue("SELECT count(*) FROM picket.grants WHERE NOT closed", "1")
		s.rejects(grant, update17, fence.StaleOrUnknownEpoch)
	})
}

func TestMaintenanceSealsNothing(t *testing.T) {
	eachShop(t, func(s *shop) {
		grant := s.open("drafts/17")
		before := s.last
		for _, maintenance := range []string{"VACUUM (FREEZE, ANALYZE)", "VACUUM (FULL, FREEZE)", "REINDEX SCHEMA picket"} {
			s.exec(s.owner, maintenance)
			s.accepts(grant, update17)
			if got := s.observe(); got.Seal != target.Unsealed || got.Boot != before.Boot || len(got.Obstacles) > 0 {
				s.t.Fatalf("after %s the report is %+v", maintenance, got)
			}
		}
	})
}

// This is the limit that the manual states: nothing tells a primary that it was replaced.
func TestAnOldPrimaryThatKeepsRunningIsNotDetected(t *testing.T) {
	if testing.Short() {
		t.Skip("starts two servers")
	}
	t.Parallel()
	s := newShop(t, testserver.Postgres(t))
	grant, entry := s.mint("drafts/17")
	s.install(target.Batch{Open: []fence.Entry{entry}})
	data := s.scratch("standby")
	s.server.Run(t, "pg_basebackup", "-D", data, "--checkpoint=fast", "--no-sync", "--write-recovery-conf")
	old := *s.database
	s.server = testserver.Postgres(t, testserver.PostgresOptions{Data: data})
	s.wantValue("SELECT pg_promote()", "true")
	s.rejects(grant, update17, fence.ReceiverSealed)

	s.target = s.driver(s.url(s.owner))
	s.observe()
	s.install(target.Batch{Unseal: true, Reset: true, Open: []fence.Entry{entry}})
	s.accepts(grant, update17)
	s.wantClear(s.hold("drafts/17", grant))
	s.rejects(grant, update17, fence.ReceiverHeld)
	old.accepts(grant, update17)
}
