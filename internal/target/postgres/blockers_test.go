package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAHoldEndsOrNamesASessionThatLocksTheFence(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	s.add("shop", "drafts", d)
	d.exec(superuser, "GRANT pg_maintain TO "+d.worker)
	wantText(t, s.picket("audit", "shop"), "fence_lockable")
	const lock = "LOCK picket.state IN ACCESS EXCLUSIVE MODE"
	named := func(login string) {
		s.awaitTarget("shop", func(target wire.Target) bool {
			return containsAll(target.Detail, login, "has locked picket.state", "pg_terminate_backend")
		})
	}

	grant := s.acquire("drafts/17")
	locker := d.begin(d.worker, pgx.ReadCommitted, "", lock)
	named(d.worker)
	must(locker.Exec(d.ctx, "SELECT")) // with no hold waiting, it is left alone
	d.accepts(grant, update17)
	s.hold("drafts/17")
	if locker.Commit(d.ctx) == nil {
		t.Error("the session outlasted the hold")
	}
	d.rejects(grant, update17, fence.ReceiverHeld)

	// One with the rights of the fence's owner may be restoring the database.
	locker = d.begin(d.owner, pgx.ReadCommitted, "", lock)
	s.partialHold("drafts/18")
	named(d.owner)
	d.must(locker.Commit(d.ctx))
	s.awaitHold("drafts/18", full)
}
