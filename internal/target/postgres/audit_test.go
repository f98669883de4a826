package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// wantGaps checks which checks of an audit find a gap, and returns those findings.
func (s *shop) wantGaps(checks ...string) []wire.Finding {
	s.t.Helper()
	findings, err := s.target.Audit(s.ctx, s.watch.Protections)
	s.must(err)
	gaps := slices.DeleteFunc(findings, func(f wire.Finding) bool { return f.Severity != wire.Gap })
	if !slices.EqualFunc(gaps, checks, func(f wire.Finding, check string) bool { return f.Check == check && f.Fix != "" }) {
		s.t.Fatalf("want the gaps %q, got %+v", checks, gaps)
	}
	return gaps
}

func TestAuditFindsEachPrivilegeAroundTheFence(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, stockTable)
		s.protect(wire.Protection{Resource: "stock", Scope: "stock/{store}"})
		s.wantGaps()
		names := strings.NewReplacer("WORKER", s.worker, "OWNER", s.owner)
		for _, c := range []struct {
			setUp, bypass string
			undo          string // the finding's own fix if empty
			checks        []string
		}{
			{"GRANT TRIGGER ON drafts TO WORKER", "CREATE OR REPLACE TRIGGER picket_fence_update BEFORE UPDATE ON drafts FOR EACH ROW " +
				"EXECUTE FUNCTION suppress_redundant_updates_trigger(); " + update17, "", []string{"trigger_privilege"}},
			{"GRANT TRUNCATE ON stock_1 TO PUBLIC", "TRUNCATE stock_1", "", []string{"partition_truncate"}},
			{"ALTER ROLE WORKER SUPERUSER", "DROP TRIGGER picket_fence_update ON drafts; " + update17, "ALTER ROLE WORKER NOSUPERUSER", []string{"superuser", "superuser"}},
			{"GRANT postgres TO WORKER", "SET ROLE postgres; DROP TRIGGER picket_fence_update ON drafts; " + update17, "", []string{"escalation"}},
			{"GRANT OWNER TO WORKER", "ALTER TABLE drafts DISABLE TRIGGER picket_fence_update; " + update17, "REVOKE OWNER FROM WORKER", []string{"owner", "owner", "fence_writable"}},
			{"GRANT pg_write_all_data TO WORKER", "DELETE FROM picket.grants", "REVOKE pg_write_all_data FROM WORKER", []string{"fence_writable"}},
			{"SET ROLE OWNER; CREATE TABLE old_drafts () INHERITS (drafts); INSERT INTO old_drafts VALUES (1)",
				"DELETE FROM old_drafts", "DROP TABLE old_drafts", []string{"inheritance", "unprotected"}},
		} {
			s.exec(superuser, names.Replace(c.setUp))
			s.accepts("", "BEGIN; "+c.bypass+"; ROLLBACK")
			if gaps := s.wantGaps(c.checks...); c.undo == "" {
				c.undo = gaps[0].Fix
			}
			s.exec(superuser, names.Replace(c.undo))
			s.wantGaps()
		}

		_, entry := s.mint("drafts/17")
		entry.Login = s.app
		s.install(target.Batch{Open: []fence.Entry{entry}})
		s.wantGaps("exempt_worker")
		s.install(target.Batch{Reset: true})
		s.protect(wire.Protection{Resource: "stock", Scope: "stock/{store}", Mode: wire.Observe})
		s.removeRowLock()
		s.wantGaps("observe", "function")
	})
}

func TestAuditFindsOwnersOfWhatContainsTheTable(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, `CREATE SCHEMA top; CREATE SCHEMA store; CREATE SCHEMA leaf;
			CREATE TABLE top.orders (id int) PARTITION BY RANGE (id);
			CREATE TABLE store.recent PARTITION OF top.orders FOR VALUES FROM (0) TO (100) PARTITION BY RANGE (id);
			CREATE TABLE leaf.latest PARTITION OF store.recent FOR VALUES FROM (0) TO (10);
			GRANT USAGE ON SCHEMA top, store, leaf TO PUBLIC; REVOKE ALL ON top.orders FROM `+s.worker)
		s.protect(wire.Protection{Resource: "store.recent", Scope: "orders/{id}", Exempt: []string{s.app}})
		for _, c := range []struct {
			object, bypass string
			checks         []string
		}{
			{"SCHEMA store", "DROP TABLE store.recent", []string{"owner"}},
			{"SCHEMA leaf", "DROP TABLE leaf.latest", []string{"owner"}},
			{"SCHEMA top", "DROP TABLE top.orders", []string{"owner"}},
			{"TABLE top.orders", "ALTER TABLE top.orders DETACH PARTITION store.recent", []string{"owner", "unprotected"}},
			{"DATABASE " + s.name, "DROP TABLE drafts", []string{"owner", "owner"}},
		} {
			s.exec(superuser, fmt.Sprintf("ALTER %s OWNER TO %s", c.object, s.worker))
			s.exec(superuser, fmt.Sprintf("GRANT CONNECT ON DATABASE %s TO %s", s.name, s.owner))
			s.accepts("", "BEGIN; "+c.bypass+"; ROLLBACK")
			s.wantGaps(c.checks...)
			for _, trusted := range []string{s.app, s.owner} {
				s.exec(superuser, fmt.Sprintf("ALTER %s OWNER TO %s", c.object, trusted))
				s.wantGaps()
			}
		}
	})
}

func TestTheAdviceForARenamedTableClearsItsObstacle(t *testing.T) {
	eachShop(t, func(s *shop) {
		const advice = "protect its new name, if it has one, then unprotect the old"
		old := s.watch.Protections[0]
		s.exec(s.owner, "ALTER TABLE drafts RENAME TO sketches")
		if fix := s.wantGaps("trigger")[0].Fix; !strings.Contains(fix, advice) {
			s.t.Error(fix)
		}
		s.protect(wire.Protection{Resource: "sketches", Scope: old.Scope})
		s.wantObstacle(s.observe().Obstacles, "drafts", advice)
		s.must(s.target.Unprotect(s.ctx, old))
		s.watch.Protections = s.watch.Protections[1:]
		s.wantClear(s.observe().Obstacles)
		s.rejects("", "DELETE FROM sketches", fence.GrantRequired)
		s.accepts(s.open("drafts"), "DELETE FROM sketches")
	})
}

func TestAuditFindsCreateRoleWhereItIsAGap(t *testing.T) {
	s := newShop(t, testserver.SharedOldPostgres(t))
	s.exec(superuser, fmt.Sprintf("ALTER ROLE %s CREATEROLE", s.worker))
	s.accepts("", fmt.Sprintf("BEGIN; GRANT %s TO %s; ROLLBACK", s.owner, s.worker))
	s.exec(superuser, s.wantGaps("escalation")[0].Fix)
	s.wantGaps()
}

func TestADamagedProtectionIsAnObstacleUntilProtectedAgain(t *testing.T) {
	eachShop(t, func(s *shop) {
		p := s.watch.Protections[0]
		guard := s.value("SELECT tgfoid::regprocedure FROM pg_trigger WHERE tgname = 'picket_fence'")
		dump := s.scratch("dump")
		s.server.Run(s.t, "pg_dump", "-Fc", "--no-sync", "-f", dump, s.name)
		sql := func(statements string) func() { return func() { s.exec(s.owner, statements) } }
		replace := func(events, when string) func() {
			return sql(fmt.Sprintf("CREATE OR REPLACE TRIGGER picket_fence AFTER %s ON drafts FOR EACH ROW %s EXECUTE FUNCTION %s; "+
				"ALTER TABLE drafts ENABLE REPLICA TRIGGER picket_fence", events, when, guard))
		}
		for _, c := range []struct {
			damage func()
			text   string
		}{
			{sql("DROP TRIGGER picket_fence_truncate ON drafts"), "missing"},
			{sql("DROP TRIGGER picket_fence_delete ON drafts"), "missing"},
			{sql("ALTER TABLE drafts DISABLE TRIGGER picket_fence"), "disabled"},
			{sql("ALTER TABLE drafts ENABLE TRIGGER picket_fence_insert"), "not ENABLE ALWAYS"},
			{sql("ALTER FUNCTION " + strings.Replace(guard, "()", "_bulk()", 1) + " SECURITY INVOKER"), "altered"},
			{replace("INSERT OR UPDATE OR DELETE", "WHEN (false)"), "altered"},
			{replace("INSERT", ""), "altered"},
			{sql("CREATE OR REPLACE FUNCTION " + guard + " RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'"), "altered"},
			{sql("ALTER FUNCTION " + guard + " RESET search_path"), "altered"},
			{func() {
				s.exec(s.app, "DELETE FROM drafts")
				s.server.Run(s.t, "pg_restore", "--data-only", "--disable-triggers", "-t", "drafts", "-d", s.name, dump)
			}, "not ENABLE ALWAYS"},
			{func() { s.server.Run(s.t, "pg_restore", "--clean", "-t", "drafts", "-d", s.name, dump) }, "missing"},
			{sql("ALTER TABLE drafts ALTER id TYPE float8"), "another type"},
		} {
			c.damage()
			s.wantObstacle(s.hold("drafts/17"), "drafts", c.text)
			s.wantGaps("trigger")
			s.protect(p)
			s.wantClear(s.install(target.Batch{}).Obstacles)
			s.rejects("", update17, fence.GrantRequired)
		}

		s.watch.Protections[0].Exempt = nil
		s.wantObstacle(s.observe().Obstacles, "drafts", "exempt logins")
		s.watch.Protections[0] = p
		s.exec(s.owner, "ALTER TABLE drafts RENAME TO sketches")
		s.wantObstacle(s.observe().Obstacles, "drafts", "renamed")
		s.must(s.target.Unprotect(s.ctx, p))
		s.accepts("", "DELETE FROM sketches")
	})
}

func TestAWorkerCannotReachTheFencesState(t *testing.T) {
	eachShop(t, func(s *shop) {
		guard := s.value("SELECT tgfoid::regprocedure FROM pg_trigger WHERE tgname = 'picket_fence'")
		for _, statement := range []string{
			"SELECT FROM picket.grants", "DELETE FROM picket.admission", "SELECT setval('picket.ring_head', 1)",
			"SELECT picket.granted_scopes()", "SELECT picket.seal('')", "SELECT picket.granted(true)", "CREATE TABLE picket.t ()",
			"CREATE TEMP TABLE t (id int); CREATE TRIGGER t AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION " + guard,
		} {
			if err := s.try(s.worker, "", statement); sqlState(err) != "42501" {
				s.t.Errorf("%s: got %v, want permission denied", statement, err)
			}
		}
		s.wantValue(`SELECT string_agg(proname, ' ' ORDER BY proname) FROM pg_proc WHERE pronamespace = 'picket'::regnamespace
			AND proconfig IS NULL AND prosqlbody IS NULL AND (prosecdef OR has_function_privilege('`+s.worker+`', oid, 'EXECUTE'))`, "lock_grant rehearsed") // both have only the caller's rights
	})
}
