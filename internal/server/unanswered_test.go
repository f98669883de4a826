package server_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger/postgres"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// These tests check that when a read, a step or a call fails, the server does not act as if it had answered.

func TestAFailedReadIsNotTakenForAnAbsentRecord(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, r *rig, fail, mend func()) {
		a := r.own(r.a, "drafts/17")
		own := wire.GrantRequest{Scope: "drafts/17", Grant: a.Grant}
		must(r.Release(r.ctx, r.a, own))(t)
		r.ledger.beforeGet.Store(&fail)
		want(t, refused(r.Renew(r.ctx, r.a, own)), fence.Unavailable)
		mend()
		r.awaitReady(true)
		want(t, refused(r.Renew(r.ctx, r.a, own)), fence.StaleOrUnknownEpoch)
		r.own(r.b, "drafts/17")
	}
	t.Run("SQLite is locked", func(t *testing.T) {
		r := newRig(t)
		db := r.otherProgram()
		check(t, r, func() { _, _ = db.Exec("BEGIN IMMEDIATE") }, func() { must(db.Exec("ROLLBACK"))(t) })
	})
	t.Run("PostgreSQL drops its connections", func(t *testing.T) {
		pg := testserver.Postgres(t)
		l := must(postgres.Create(t.Context(), pg.URL("postgres", "postgres")))(t)
		drop := pg.Command("psql", "-c", "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()")
		check(t, newRigOn(t, "", l), func() { _ = drop.Run() }, func() {})
	})
}

// endsUnnoticed is a context that has ended, and whose owner learns of that after the writer does.
type endsUnnoticed struct{ context.Context }

func (endsUnnoticed) Err() error { return context.Canceled }

func TestAStepThatDidNotRunAllowsNothing(t *testing.T) {
	r := newRig(t)
	db, shop := newShop(t)
	tables := func(db *sql.DB) (n int) {
		testserver.Check(t, db.QueryRow("SELECT count(*) FROM sqlite_schema WHERE type = 'table'").Scan(&n))
		return n
	}
	want(t, refused(r.AddTarget(endsUnnoticed{r.ctx}, r.a, shop)), fence.Unavailable)
	testserver.Equal(t, "tables after a worker's request", tables(db), 1)
	must(r.AddTarget(r.ctx, r.op, shop))(t)
	if tables(db) == 1 {
		t.Fatal("an admin's request installed nothing")
	}
}

func TestARotationThatFailsLeavesTheOldSecretWorking(t *testing.T) {
	r := newRig(t)
	old := must(r.CreateToken(r.ctx, r.op, wire.TokenRequest{Name: "ana", Roles: []wire.Role{wire.Admin}}))(t).Token
	ana := must(r.Authenticate(old))(t)
	resume := r.witness.stall()
	defer resume()
	answer := make(chan error)
	go func() { answer <- refused(r.RotateToken(r.ctx, ana, "ana", wire.RotateRequest{})) }()
	testserver.Eventually(t, "the ledger to have the new secret", func() bool { return len(r.events(wire.EventTokenRotating)) == 1 })
	must(r.Authenticate(old))(t)
	r.witness.down.Store(true)
	resume()
	want(t, <-answer, fence.Unavailable)

	r.witness.down.Store(false)
	r.awaitReady(true)
	rotated := must(r.RotateToken(r.ctx, must(r.Authenticate(old))(t), "ana", wire.RotateRequest{}))(t)
	must(r.Authenticate(rotated.Token))(t)
	want(t, refused(r.Authenticate(old)), fence.Unauthenticated)
}

func TestATargetThatStopsAnsweringIsShownBeforeItsCallFails(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	conn := must(r.protectShop().Conn(r.ctx))(t)
	defer conn.Close()
	must(conn.ExecContext(r.ctx, "BEGIN EXCLUSIVE"))(t)
	must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "drafts", Reason: "test", WaitMs: new(int64(0))}))(t)
	var shop wire.Target
	await := func(state string) {
		testserver.Eventually(t, "the target to be "+state, func() bool {
			shop = must(r.Target(r.ctx, r.op, "shop"))(t)
			return shop.State == state
		})
	}
	if await(wire.Unreachable); len(r.events(wire.EventAcknowledged)) > 0 {
		t.Fatalf("a locked target acknowledged the hold: %+v", shop)
	}
	must(conn.ExecContext(r.ctx, "ROLLBACK"))(t)
	await(wire.Ready)
}
