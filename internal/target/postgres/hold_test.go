package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

var levels = []pgx.TxIsoLevel{pgx.ReadCommitted, pgx.RepeatableRead, pgx.Serializable}

// mutate replaces text in every installed function, and hides that from Picket's inspection.
func (d *database) mutate(text, replacement string) {
	d.t.Helper()
	definitions := d.value(fmt.Sprintf(`SELECT string_agg(pg_get_functiondef(oid), ';') FROM pg_proc
		WHERE pronamespace = 'picket'::regnamespace AND strpos(prosrc, '%s') > 0`, text))
	if definitions == "" {
		d.t.Fatalf("no function contains %q", text)
	}
	d.exec(d.owner, strings.ReplaceAll(definitions, text, replacement)+"; UPDATE picket.protections SET fingerprint = picket.fingerprint(resource::regclass)")
}

func (d *database) removeRowLock() { d.mutate("claimed FOR KEY SHARE", "claimed") }

func (d *database) removeAdvisoryLock() { d.mutate("pg_advisory_xact_lock_shared(", "abs(") }

func TestAnOldSnapshotCannotWriteAfterAHold(t *testing.T) {
	eachShop(t, func(s *shop) {
		late := func(level pgx.TxIsoLevel, statement string) error {
			grant := s.open("drafts/17")
			s.must(s.begin(s.worker, level, grant, update17).Commit(s.ctx))
			tx := s.begin(s.worker, level, grant, "SELECT 1")
			s.wantClear(s.hold("drafts/17", grant))
			if _, err := tx.Exec(s.ctx, statement); err != nil {
				return err
			}
			return tx.Commit(s.ctx)
		}
		for _, level := range levels[1:] {
			if err := late(level, update17); sqlState(err) != "40001" {
				s.t.Errorf("%s: got %v, want a serialization failure", level, err)
			}
		}
		if late(pgx.RepeatableRead, update17+` RETURNING set_config('transaction_read_only', 'on', true)`) == nil {
			s.t.Error("a statement that turned read-only before its trigger ran committed late")
		}
		s.removeRowLock()
		if err := late(pgx.RepeatableRead, update17); err != nil {
			s.t.Errorf("without the row lock the late write should commit, or this test shows nothing: %v", err)
		}
	})
}

func TestASnapshotOlderThanItsGrantIsRetried(t *testing.T) {
	eachShop(t, func(s *shop) {
		for _, level := range levels[1:] {
			s.hold("drafts/17")
			tx := s.begin(s.worker, level, "", "SELECT 1")
			grant := s.open("drafts/17")
			if _, err := pgfence.Enter(s.ctx, tx, grant, ""); sqlState(err) != "40001" {
				s.t.Fatalf("%s: got %v, want a serialization failure", level, err)
			}
			begin := "BEGIN ISOLATION LEVEL " + string(level) + "; "
			s.accepts(grant, begin+update17+"; COMMIT")
			// An epoch that does not exist must not be retried for ever.
			s.rejects(fence.NewGrant(9999, "x"), begin+update17, fence.StaleOrUnknownEpoch)
			s.install(target.Batch{Reset: true})
			s.rejects(grant, begin+update17, fence.StaleOrUnknownEpoch)
			s.wantValue("SELECT count(*) FROM picket.grants", "0")
		}
	})
}

func TestOtherBatchesDoNotFailAHealthyWriter(t *testing.T) {
	eachShop(t, func(s *shop) {
		grant, entry := s.mint("drafts/17")
		s.install(target.Batch{Open: []fence.Entry{entry}})
		for _, level := range levels {
			tx := s.begin(s.worker, level, grant, update17)
			s.wantClear(s.hold("drafts/18", s.open("drafts/18")))
			s.wantClear(s.install(target.Batch{Reset: true, Open: []fence.Entry{entry}}).Obstacles)
			_, err := tx.Exec(s.ctx, update17)
			s.must(err)
			s.must(tx.Commit(s.ctx))
		}
	})
}

func TestAHoldEndsPausedWorkersAndNobodyElse(t *testing.T) {
	eachShop(t, func(s *shop) {
		var grants []fence.Grant
		var paused []pgx.Tx
		for i, level := range levels {
			grants = append(grants, s.open(fence.Scope(fmt.Sprint("drafts/", i))))
			paused = append(paused, s.begin(s.worker, level, grants[i], fmt.Sprintf("INSERT INTO drafts VALUES (%d)", i)))
		}
		// The application's own advisory lock has the number of a closed epoch.
		innocent := s.begin(s.app, pgx.ReadCommitted, "", fmt.Sprintf("SELECT pg_advisory_xact_lock(%d); %s", grants[0].Epoch(), update18))
		neighbour := s.begin(s.worker, pgx.ReadCommitted, s.open("drafts/17"), update17)

		s.wantClear(s.hold("drafts/0", grants...))
		for _, tx := range paused {
			if tx.Commit(s.ctx) == nil {
				s.t.Error("a paused worker committed after the hold")
			}
		}
		s.must(innocent.Commit(s.ctx))
		s.must(neighbour.Commit(s.ctx))
		s.wantValue("SELECT string_agg(id || body, ' ' ORDER BY id) FROM drafts", "17x 18x")
	})
}

func TestAHoldEndsAWorkerThatHasLockedTheTable(t *testing.T) {
	eachShop(t, func(s *shop) {
		grant := s.open("drafts")
		tx := s.begin(s.worker, pgx.ReadCommitted, "", "LOCK TABLE drafts")
		s.wantClear(s.observe().Obstacles)
		_, err := pgfence.Enter(s.ctx, tx, grant, "")
		s.must(err)
		s.wantClear(s.hold("drafts", grant))
		if tx.Commit(s.ctx) == nil {
			s.t.Error("the worker committed after the hold")
		}
	})
}

func TestBusyWritersCannotStarveAHold(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, "CREATE TABLE lines (draft int)")
		s.protect(wire.Protection{Resource: "lines", Scope: "drafts/{draft}"})
		grant := s.open("drafts/17")
		var commits atomic.Int64
		var stop atomic.Bool
		var group sync.WaitGroup
		defer func() { stop.Store(true); group.Wait() }()
		for range 8 {
			conn := s.connect(s.worker)
			group.Go(func() {
				for !stop.Load() && !conn.IsClosed() { // they go on after being rejected
					if _, err := conn.Exec(s.ctx, fmt.Sprintf("SELECT picket.enter('%s'); INSERT INTO lines VALUES (17); SELECT pg_sleep(0.01)", string(grant))); err == nil {
						commits.Add(1)
					}
				}
			})
		}
		testserver.Eventually(s.t, "the writers to be busy", func() bool { return commits.Load() > 16 })
		s.wantClear(s.hold("drafts/17", grant))
	})
}

func TestAPreparedTransactionObstructsOnlyItsScope(t *testing.T) {
	eachShop(t, func(s *shop) {
		a, b := s.open("drafts/17"), s.open("drafts/18")
		s.accepts(a, fmt.Sprintf("BEGIN ISOLATION LEVEL REPEATABLE READ; %s; PREPARE TRANSACTION '%s'", update17, s.name))
		paused := s.begin(s.worker, pgx.ReadCommitted, b, update18)

		obstacles := s.hold("drafts", a, b)
		s.wantObstacle(obstacles, "drafts/17", "ROLLBACK PREPARED")
		if paused.Commit(s.ctx) == nil {
			s.t.Error("the other worker of the batch committed")
		}
		s.accepts(s.open("drafts/18"), update18)
		if again := s.observe().Obstacles; !slices.Equal(again, obstacles) {
			s.t.Errorf("the obstacle changed to %+v", again)
		}
		wantError(s.t, s.driver(s.url(s.owner)).Seal(s.ctx, "test"), "", "sealed, but on drafts/17")

		s.exec(s.worker, fmt.Sprintf("ROLLBACK PREPARED '%s'", s.name))
		s.wantClear(s.observe().Obstacles)
	})
}

func TestAWriterThatCannotBeTerminatedIsAnObstacle(t *testing.T) {
	eachShop(t, func(s *shop) {
		grant := s.open("drafts/17")
		tx := s.begin(superuser, pgx.ReadCommitted, grant, update17)
		s.wantObstacle(s.hold("drafts/17", grant), "drafts/17", fmt.Sprintf("pg_terminate_backend(%d)", tx.Conn().PgConn().PID()))
		s.must(tx.Commit(s.ctx))
		s.wantClear(s.observe().Obstacles)
	})
}

func TestMoreGrantsThanLockSlotsCloseAtOnce(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	var batch target.Batch
	var grant fence.Grant
	for i := range 30000 {
		var entry fence.Entry
		grant, entry = s.mint(fence.Scope(fmt.Sprint("drafts/", i)))
		batch.Open = append(batch.Open, entry)
	}
	s.install(batch)
	s.accepts(grant, "INSERT INTO drafts VALUES (29999)")
	s.wantClear(s.install(target.Batch{Reset: true, Holds: []fence.Scope{"drafts"}}).Obstacles)
	s.rejects(grant, "DELETE FROM drafts WHERE id = 29999", fence.ReceiverHeld)
	s.wantValue("SELECT count(*) FROM picket.grants", "0")
}

func TestAHoldLeavesATransactionThatHasOnlyLockedRows(t *testing.T) {
	eachShop(t, func(s *shop) {
		const lock = "SELECT FROM drafts WHERE id = 17 FOR UPDATE"
		grant := s.open("drafts/17")
		paused := s.begin(s.worker, pgx.ReadCommitted, grant, lock)
		s.wantClear(s.hold("drafts/17", grant))
		s.install(target.Batch{})
		next := s.open("drafts/17")
		if err := s.try(s.worker, next, "SET lock_timeout = '50ms'; "+update17); sqlState(err) != "55P03" {
			s.t.Fatalf("the successor got %v, want a wait for the row", err)
		}
		_, err := paused.Exec(s.ctx, update17)
		wantError(s.t, pgfence.Translate(err), fence.StaleOrUnknownEpoch)

		// The manual's remedy.
		s.exec(superuser, fmt.Sprintf("ALTER ROLE %s SET idle_in_transaction_session_timeout = '1s'", s.worker))
		s.begin(s.worker, pgx.ReadCommitted, next, lock)
		s.wantClear(s.hold("drafts/17", next))
		s.accepts(s.open("drafts/17"), "SET lock_timeout = '1min'; "+update17)
	})
}

func TestObserveModeTakesNoLocksAndFailsNothing(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.protect(wire.Protection{Resource: "drafts", Scope: "drafts/{body}", Mode: wire.Observe})
		grant := s.open("drafts")
		tx := s.begin(s.worker, pgx.RepeatableRead, grant, update17)
		s.wantClear(s.hold("drafts", grant))
		_, err := tx.Exec(s.ctx, update17)
		s.must(err)
		s.must(tx.Commit(s.ctx))
		s.accepts("", "INSERT INTO drafts VALUES (1, NULL)")
		s.exec(s.owner, "ALTER TABLE drafts RENAME body TO text")
		s.accepts("", "DELETE FROM drafts")
	})
}

func TestAnExemptLoginIsFencedWhileItCarriesAGrant(t *testing.T) {
	eachShop(t, func(s *shop) {
		grant := s.open("drafts/17")
		s.hold("drafts", grant)
		wantError(s.t, s.try(s.app, grant, update17), fence.ReceiverHeld)
		s.exec(s.app, update17)
		s.exec(superuser, fmt.Sprintf("GRANT %s TO %s", s.app, s.worker))
		s.rejects("", fmt.Sprintf("SET ROLE %s; %s", s.app, update17), fence.ReceiverHeld)
	})
}

func TestEnterGivesTheHeldCodeUntilTheHoldIsLifted(t *testing.T) {
	eachShop(t, func(s *shop) {
		held, released := s.open("drafts/17"), s.open("drafts/18")
		const enter = "SELECT picket.enter(current_setting('picket.current_grant'))"
		s.accepts(held, "BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY; "+enter)
		s.hold("drafts/17/lines", held, released)
		s.rejects(held, enter, fence.ReceiverHeld)
		s.rejects(held, "BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY; "+enter, fence.ReceiverHeld)
		s.rejects(released, enter, fence.StaleOrUnknownEpoch)
		s.rejects("", "SELECT picket.enter(NULL)", fence.GrantRequired)
		s.install(target.Batch{})
		s.rejects(held, enter, fence.StaleOrUnknownEpoch)
	})
}

func TestRejectionsSurviveTheirRollback(t *testing.T) {
	eachShop(t, func(s *shop) {
		grant := s.open("drafts/17")
		s.rejects(grant, update18, fence.OutOfScope)
		s.rejects("", update17, fence.GrantRequired)
		s.rejects("", update17, fence.GrantRequired)
		want := []target.Rejection{
			{Code: fence.OutOfScope, Epoch: grant.Epoch(), Scope: "drafts/18", Login: s.worker, Resource: "public.drafts", Count: 1},
			{Code: fence.GrantRequired, Scope: "drafts", Login: s.worker, Resource: "public.drafts", Count: 2},
		}
		if got := s.observe().Rejections; !slices.Equal(got, want) {
			s.t.Fatalf("got %+v, want %+v", got, want)
		}
		testserver.Eventually(s.t, "the server's log", func() bool {
			return strings.Contains(s.server.Process.Output(), fmt.Sprintf("code=out_of_scope epoch=%d login=%s", grant.Epoch(), s.worker))
		})
		if strings.Contains(s.server.Process.Output(), grant.Secret()) {
			s.t.Error("the server's log has the grant's secret")
		}

		// A flood overruns the ring, and is still counted.
		s.watch.Cursor = s.last.Cursor
		s.accepts("", fmt.Sprintf("DO $$ BEGIN FOR i IN 1..100 LOOP BEGIN %s; EXCEPTION WHEN SQLSTATE 'PK403' THEN END; END LOOP; END $$", update17))
		want = []target.Rejection{want[1], {Code: fence.GrantRequired, Count: 68}}
		want[0].Count = 32
		if got := s.observe().Rejections; !slices.Equal(got, want) {
			s.t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
