package postgres_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

func (s *shop) openSeveral(scope fence.Scope, also ...fence.Scope) fence.Grant {
	s.t.Helper()
	grant, entry := s.mint(scope)
	entry.Also = fence.ScopesOf(also...)
	s.install(target.Batch{Open: []fence.Entry{entry}})
	return grant
}

func TestOneTransactionWritesInEachScopeAndNoOther(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, "CREATE TABLE bins (name text); GRANT TRUNCATE ON bins, drafts TO "+s.worker)
		s.protect(wire.Protection{Resource: "bins", Scope: "bins/{name}"})
		grant := s.openSeveral("drafts/17", "bins", "drafts/1")
		applied, err := pgfence.Do(s.ctx, s.connect(s.worker), grant, "move", func(tx pgx.Tx) error {
			_, err := tx.Exec(s.ctx, update17+"; TRUNCATE bins; INSERT INTO bins VALUES ('a'); UPDATE drafts SET id = 1 WHERE id = 17")
			return err
		})
		if !applied || err != nil {
			s.t.Fatalf("applied %v, %v", applied, err)
		}
		for _, outside := range []string{update18, "UPDATE drafts SET id = 19 WHERE id = 1", "UPDATE drafts SET id = 17 WHERE id = 18",
			"DELETE FROM drafts", "TRUNCATE drafts", "INSERT INTO bins VALUES (NULL)", "UPDATE bins SET name = NULL"} {
			s.rejects(grant, outside, fence.OutOfScope)
		}
		wantError(s.t, s.try(s.worker, grant, update18), fence.OutOfScope, "covers drafts/17, bins, drafts/1, not drafts/18")
		s.accepts(grant, "DELETE FROM drafts WHERE id = 1")
	})
}

// A value that spells out the stored list must not pass for the list.
func TestARowCannotNameSeveralScopes(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	s.exec(s.owner, "CREATE TABLE names (name text)")
	s.protect(wire.Protection{Resource: "names", Scope: "{name}"})
	grant := s.openSeveral("a", "b")
	s.rejects(grant, `INSERT INTO names VALUES (E'a\nb')`, fence.OutOfScope)
	s.accepts(grant, `INSERT INTO names VALUES ('a'), ('b')`)
}

func TestObserveModeReportsNoWriteInASecondScope(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	s.protect(wire.Protection{Resource: "drafts", Scope: "drafts/{id}", Mode: wire.Observe})
	s.accepts(s.openSeveral("stock/9", "drafts/17"), update17+"; "+update18)
	if got := s.observe().Rejections; len(got) != 1 || got[0].Count != 1 || got[0].Code != fence.OutOfScope {
		t.Fatalf("want only the write to drafts/18, got %+v", got)
	}
}

func TestAWriteThatCannotBeEndedObstructsEveryScopeOfItsGrant(t *testing.T) {
	eachShop(t, func(s *shop) {
		grant := s.openSeveral("stock/9", "drafts")
		s.accepts(grant, fmt.Sprintf("BEGIN; %s; PREPARE TRANSACTION '%s'", update17, s.name))
		obstacles := s.hold("drafts", grant)
		if len(obstacles) != 2 {
			s.t.Fatalf("obstacles: %+v", obstacles)
		}
		s.wantObstacle(obstacles[:1], "stock/9", "ROLLBACK PREPARED")
		s.wantObstacle(obstacles[1:], "drafts", "ROLLBACK PREPARED")
		s.rejects(grant, update18, fence.ReceiverHeld) // its row is still there, closed
		s.exec(s.worker, fmt.Sprintf("ROLLBACK PREPARED '%s'", s.name))
		s.wantClear(s.observe().Obstacles)
	})
}

func TestEnterNamesAHoldOnASecondScopeUntilItIsLifted(t *testing.T) {
	const enter = "SELECT picket.enter(current_setting('picket.current_grant'))"
	s := newShop(t, testserver.SharedPostgres(t))
	grant := s.openSeveral("stock/9", "drafts/17")
	s.accepts(grant, enter)
	s.install(target.Batch{Close: []fence.Epoch{grant.Epoch()}, Holds: []fence.Scope{"drafts/17", "other"}})
	s.wantClear(s.hold("drafts/17"))
	s.rejects(grant, enter, fence.ReceiverHeld)
	s.install(target.Batch{})
	s.rejects(grant, enter, fence.StaleOrUnknownEpoch)
}

func TestNeitherAnOldSnapshotNorADumpRevivesSeveralScopes(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	grant := s.openSeveral("stock/9", "drafts/17")
	s.accepts(grant, update17)
	s.server.Run(t, "pg_dump", "-Fc", "--no-sync", "--data-only", "-t", "picket.grants", "-f", s.scratch("dump"), s.name)
	old := s.begin(s.worker, pgx.RepeatableRead, grant, "SELECT FROM drafts")
	s.install(target.Batch{Reset: true})
	if _, err := old.Exec(s.ctx, update17); sqlState(err) != "40001" {
		t.Fatalf("a write from a snapshot in which the grant is open: %v", err)
	}
	s.server.Run(t, "pg_restore", "-d", s.name, s.scratch("dump"))
	s.wantValue("SELECT count(*) FROM picket.grants WHERE NOT closed", "1")
	s.rejects(grant, update17, fence.StaleOrUnknownEpoch)
}
