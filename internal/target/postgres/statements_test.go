package postgres_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAHoldEndsAStatementThatStalls(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, stockTable+"; INSERT INTO stock VALUES (1, 1), (1, 2)")
		s.protect(wire.Protection{Resource: "stock", Scope: "drafts/stock"})
		stalled := func(wait string, statement func(pgx.Tx) error, successor string) {
			grant := s.open("drafts")
			tx := s.begin(s.worker, pgx.ReadCommitted, grant, "")
			ended := make(chan error, 1)
			go func() { ended <- statement(tx) }()
			testserver.Eventually(s.t, "the statement to stall", func() bool {
				return s.value(fmt.Sprintf("SELECT wait_event FROM pg_stat_activity WHERE pid = %d AND state = 'active'", tx.Conn().PgConn().PID())) == wait
			})
			s.wantClear(s.hold("drafts", grant))
			s.accepts(s.open("drafts"), "SET lock_timeout = '5s'; "+successor)
			if <-ended == nil {
				s.t.Error("the stalled statement finished")
			}
		}
		for table, second := range map[string]string{"drafts": "id = 18", "stock": "n = 2", "stock_1": "n = 2"} {
			column, _, _ := strings.Cut(second, " ")
			stalled("PgSleep", func(tx pgx.Tx) error {
				_, err := tx.Exec(s.ctx, fmt.Sprintf("UPDATE %s SET %[2]s = %[2]s WHERE pg_sleep(CASE WHEN %s THEN 600 ELSE 0 END) IS NOT NULL", table, column, second))
				return err
			}, fmt.Sprintf("UPDATE %s SET %[2]s = %[2]s", table, column))
		}
		rows, feed := io.Pipe()
		defer feed.Close()
		stalled("ClientRead", func(tx pgx.Tx) error {
			_, err := tx.Conn().PgConn().CopyFrom(s.ctx, rows, "COPY drafts FROM STDIN")
			return err
		}, "LOCK drafts")
	})
}

func TestAMarkedWorkerThatHasOnlyLockedRowsIsEnded(t *testing.T) {
	eachShop(t, func(s *shop) {
		lock := func(grant fence.Grant, id int) pgx.Tx {
			return s.begin(s.worker, pgx.ReadCommitted, grant, fmt.Sprintf("SET application_name = 'picket:%d'; SELECT FROM drafts WHERE id = %d FOR UPDATE", grant.Epoch(), id))
		}
		old, neighbour := s.open("drafts/17"), s.open("drafts/18")
		paused, innocent := lock(old, 17), lock(neighbour, 18)
		s.wantClear(s.hold("drafts/17", old))
		next, app := s.begin(s.worker, pgx.ReadCommitted, s.open("drafts/17"), ""), s.connect(s.app)
		wrote, appWrote := make(chan error, 1), make(chan error, 1)
		go func() { _, err := app.Exec(s.ctx, update18); appWrote <- err }()
		testserver.Eventually(s.t, "the application to wait", func() bool {
			return s.value(fmt.Sprintf("SELECT wait_event_type FROM pg_stat_activity WHERE pid = %d", app.PgConn().PID())) == "Lock"
		})
		go func() { _, err := next.Exec(s.ctx, update17); wrote <- err }()
		testserver.Eventually(s.t, "the successor's write", func() bool { s.observe(); return len(wrote) > 0 })
		s.must(<-wrote)
		s.must(innocent.Commit(s.ctx))
		s.must(<-appWrote)
		if paused.Commit(s.ctx) == nil {
			s.t.Error("the old worker's transaction went on")
		}
	})
}

func TestInheritanceOpensNoHole(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, "CREATE TABLE old_drafts () INHERITS (drafts); INSERT INTO old_drafts VALUES (1); CREATE TABLE base (id int); CREATE TABLE whole (LIKE drafts) PARTITION BY LIST (id)")
		s.wantObstacle(s.hold("drafts"), "drafts", "child table public.old_drafts")
		s.rejects("", "DELETE FROM drafts WHERE id = 1", fence.ReceiverHeld)
		s.protect(wire.Protection{Resource: "drafts", Scope: "drafts/{id}"}) // the child's turn comes after
		s.protect(wire.Protection{Resource: "old_drafts", Scope: "drafts/{id}"})
		s.wantClear(s.hold("drafts"))
		s.rejects("", "DELETE FROM old_drafts", fence.ReceiverHeld)
		s.rejects("", "DELETE FROM drafts WHERE id = 1", fence.ReceiverHeld)
		s.accepts(s.open("drafts/1"), "DELETE FROM drafts WHERE id = 1")

		// A table with statement triggers cannot get a parent, through which writes would miss them.
		s.exec(s.owner, "CREATE TABLE loose (LIKE drafts)")
		loose := s.protect(wire.Protection{Resource: "loose", Scope: "loose"})
		for _, statement := range []string{"ALTER TABLE loose INHERIT base", "ALTER TABLE whole ATTACH PARTITION loose DEFAULT"} {
			wantError(s.t, s.try(s.owner, "", statement), "", "unprotect_before_attach")
		}
		s.must(s.target.Unprotect(s.ctx, loose))
		s.exec(s.owner, "ALTER TABLE whole ATTACH PARTITION loose DEFAULT")
		s.protect(loose)
		s.rejects("", "INSERT INTO whole VALUES (1)", fence.GrantRequired)
	})
}

func TestEveryRowOfAStatementIsChecked(t *testing.T) {
	eachShop(t, func(s *shop) {
		right, wrong := s.open("drafts"), s.open("drafts/17")
		const merge18 = "MERGE INTO drafts USING (VALUES (18)) v (id) ON drafts.id = v.id WHEN MATCHED THEN "
		for _, statement := range []string{
			"UPDATE drafts SET body = 'x'", "INSERT INTO drafts VALUES (17), (18) ON CONFLICT (id) DO UPDATE SET body = 'x'",
			"WITH w AS (" + update17 + ") " + merge18 + "UPDATE SET body = 'm'", "WITH w AS (DELETE FROM drafts WHERE id = 17) " + merge18 + "DELETE",
			"WITH w AS (" + update18 + ") " + update17,
		} {
			s.accepts(right, "BEGIN; "+statement+"; ROLLBACK")
			s.rejects(wrong, statement, fence.OutOfScope)
		}
		s.rejects(right, update17+" RETURNING set_config('picket.current_grant', '', true)", fence.GrantRequired)
		s.accepts("", "DELETE FROM drafts WHERE id = 1") // no row, as in a cascade from a table that is not protected
	})
}

func TestAMarkedLoginIsExemptOnlyWhileMarked(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, stockTable)
		const mark = "SET picket.unfenced = on; "
		for table, write := range map[string]string{"drafts": update17, "stock": "INSERT INTO stock VALUES (1)"} {
			s.protect(wire.Protection{Resource: table, Scope: "drafts", Exempt: []string{s.owner}, ExemptMarked: []string{s.app}})
			s.exec(s.app, mark+write)
			s.exec(s.owner, write)
			wantError(s.t, s.try(s.app, "", write), fence.GrantRequired)
			wantError(s.t, s.try(s.app, "", mark+"RESET picket.unfenced; "+write), fence.GrantRequired)
			wantError(s.t, s.try(s.app, s.open("other"), mark+write), fence.OutOfScope)
			s.rejects("", mark+write, fence.GrantRequired)
		}
		dump := s.scratch("dump")
		s.server.Run(s.t, "pg_dump", "-Fc", "--no-sync", "-f", dump, s.name)
		s.exec(superuser, "DROP SCHEMA picket CASCADE; DROP TABLE drafts, stock")
		s.server.Run(s.t, "pg_restore", "-d", s.name, dump)
		s.wantClear(s.observe().Obstacles)
	})
}

func TestTheScopeOfARejectedWriteIsKept(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	s.exec(s.owner, "CREATE TABLE items (store text, sku text)")
	s.protect(wire.Protection{Resource: "items", Scope: "items/{store}/{sku}"})
	grant := s.open("drafts")
	for sku, want := range map[string]fence.Scope{"'é/😀'": "items/a/é%2F😀", "repeat('é', 100)": "items/a", "NULL": ""} {
		s.rejects(grant, "INSERT INTO items VALUES ('a', "+sku+")", fence.OutOfScope)
		if got := s.observe().Rejections; len(got) != 1 || got[0].Scope != want {
			t.Errorf("%s: got %+v, want the scope %q", sku, got, want)
		}
		s.watch.Cursor = s.last.Cursor
	}
}

func TestAHoldInspectsEveryTableAndPollsTakeThemInTurn(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	const tables = 40
	for i := range tables {
		s.exec(s.owner, fmt.Sprintf("CREATE TABLE t%d ()", i))
		s.protect(wire.Protection{Resource: fmt.Sprint("t", i), Scope: fmt.Sprint("t/", i)})
	}
	s.wantClear(s.observe().Obstacles)
	for i := 0; i < tables; i += 7 {
		scope := fence.Scope(fmt.Sprint("t/", i))
		s.exec(s.owner, fmt.Sprintf("ALTER TABLE t%d DISABLE TRIGGER picket_fence_update", i))
		if i%2 == 0 {
			s.hold("t")
		}
		for polls := 0; i%2 == 1 && polls < 3; polls++ {
			s.observe()
		}
		s.wantObstacle(s.last.Obstacles, scope, "disabled")
		s.wantObstacle(s.install(target.Batch{Routine: true}).Obstacles, scope, "disabled")
		s.exec(s.owner, fmt.Sprintf("ALTER TABLE t%d ENABLE ALWAYS TRIGGER picket_fence_update", i))
		s.wantClear(s.observe().Obstacles)
	}
}

func TestAHandoverInOneCallIsAsSafeAsAnyBatch(t *testing.T) {
	eachShop(t, func(s *shop) {
		handOver := func(old fence.Grant) (fence.Grant, target.Batch) {
			grant, entry := s.mint("drafts/17")
			return grant, target.Batch{Routine: true, Open: []fence.Entry{entry}, Close: []fence.Epoch{old.Epoch()}}
		}
		// This notes which way each batch took.
		s.exec(s.owner, `CREATE TABLE calls (query text); CREATE FUNCTION note_call() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.calls VALUES (current_query()); RETURN NULL; END';
			CREATE TRIGGER note_call AFTER UPDATE ON picket.state FOR EACH ROW EXECUTE FUNCTION note_call()`)
		first := s.open("drafts/17")
		snapshot := s.begin(s.worker, pgx.RepeatableRead, first, "SELECT 1")
		second, batch := handOver(first)
		s.wantClear(s.install(batch).Obstacles)
		s.rejects(first, update17, fence.StaleOrUnknownEpoch)
		if _, err := snapshot.Exec(s.ctx, update17); sqlState(err) != "40001" {
			s.t.Errorf("an old snapshot got %v", err)
		}
		paused := s.begin(s.worker, pgx.ReadCommitted, second, update17)
		third, batch := handOver(second)
		s.wantClear(s.install(batch).Obstacles)
		if paused.Commit(s.ctx) == nil {
			s.t.Error("a paused worker committed after the handover")
		}
		s.accepts(third, update17)
		s.wantValue("SELECT count(*) FROM calls WHERE query LIKE '%hand_over%'", "2")

		for _, change := range []string{"UPDATE picket.state SET hash = 'other'", "UPDATE picket.state SET nonce = gen_random_uuid()", "SELECT picket.seal('test')"} {
			s.install(target.Batch{})
			s.exec(s.owner, change)
			late, batch := handOver(third)
			if _, err := s.target.Install(s.ctx, s.next(batch)); !errors.Is(err, target.ErrConflict) || s.try(s.worker, late, update17) == nil {
				s.t.Errorf("after %s: got %v, want a conflict that opens nothing", change, err)
			}
			s.observe()
		}
	})
}
