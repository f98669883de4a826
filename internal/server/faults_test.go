package server_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAWriteRollsBackWithItsEventOrReceipt(t *testing.T) {
	for _, table := range []string{"events", "receipts", "revisions"} {
		t.Run(table, func(t *testing.T) {
			r := newRig(t)
			a := r.own(r.a, "drafts/17")
			want(t, r.write(r.a, put(a, "1", "")), "")
			db := r.otherProgram()
			must(db.Exec("CREATE TRIGGER broken BEFORE INSERT ON " + table + " BEGIN SELECT RAISE(ABORT, 'disk error'); END"))(t)
			want(t, r.write(r.a, put(a, "2", "k")), fence.Unavailable)
			must(db.Exec("DROP TRIGGER broken"))(t)

			r.awaitReady(true)
			want(t, refused(r.Receipt(r.ctx, r.a, "", "drafts/17", "k")), fence.NotFound)
			if r.body("drafts/17") != "1" || len(r.events(wire.EventWritten)) != 1 {
				t.Fatal("part of the failed write was kept")
			}
			if got := must(r.Write(r.ctx, r.a, put(a, "2", "k")))(t); got.Status != wire.Applied || got.Revision != 2 {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestALockedLedgerIsAnErrorAndMemoryDoesNotOutrunIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	db := r.otherProgram()
	must(db.Exec("BEGIN IMMEDIATE"))(t)
	want(t, refused(r.Release(r.ctx, r.a, wire.GrantRequest{Scope: "drafts/17", Grant: a.Grant})), fence.Unavailable)
	must(db.Exec("ROLLBACK"))(t)

	r.awaitReady(true)
	want(t, refused(r.Acquire(r.ctx, r.b, r.request("drafts/17"))), fence.ScopeBusy)
	want(t, r.write(r.a, put(a, "1", "")), "")
}

func TestADamagedRecordIsNotTakenForAnAbsentOne(t *testing.T) {
	r := newRig(t)
	req := r.request("drafts/17")
	a := must(r.Acquire(r.ctx, r.a, req))(t)
	must(r.Release(r.ctx, r.a, wire.GrantRequest{Scope: "drafts/17", Grant: a.Grant}))(t)
	r.restart(func() {
		db := r.otherProgram()
		must(db.Exec("UPDATE records SET value = x'7b' WHERE kind = 'request'"))(t)
		testserver.Check(t, db.Close())
	})
	want(t, refused(r.Acquire(r.ctx, r.a, req)), fence.Unavailable)
	r.awaitReady(true)
	r.own(r.a, "drafts/17")
}

func TestAGrantLeavesOnlyAfterTheWitnessHasIt(t *testing.T) {
	r := newRig(t)
	resume := r.witness.stall()
	defer resume()
	answered := make(chan error, 2)
	go func() { answered <- refused(r.Acquire(r.ctx, r.a, r.request("drafts/17"))) }()
	go func() {
		answered <- refused(r.CreateToken(r.ctx, r.op, wire.TokenRequest{Name: "c", Roles: []wire.Role{wire.Worker}}))
	}()
	testserver.Eventually(t, "the ledger to have both", func() bool {
		return len(r.events(wire.EventGranted)) == 1 && len(r.events(wire.EventTokenCreated)) == 4
	})
	hold := must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "orders", Reason: "test", WaitMs: new(int64(0))}))(t)
	if len(answered) > 0 || hold.Containment != wire.Partial {
		t.Fatalf("without the witness %d were answered and the hold is %s", len(answered), hold.Containment)
	}
	resume()
	want(t, errors.Join(<-answered, <-answered), "")
}

func TestWritesAreWitnessedWithoutAChangeOfAuthority(t *testing.T) {
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	var backup bytes.Buffer
	testserver.Check(t, must(r.Backup(r.ctx, r.op))(t)(&backup))
	want(t, r.write(r.a, put(a, "1", "")), "")
	r.restart(func() {
		testserver.Check(t, errors.Join(os.RemoveAll(r.dir), os.Mkdir(r.dir, 0o700), os.WriteFile(filepath.Join(r.dir, "ledger.db"), backup.Bytes(), 0o600)))
	})
	want(t, r.write(r.a, put(a, "1", "")), fence.ReceiverSealed)
	if scope := must(r.Scope(r.ctx, r.op, "drafts/17"))(t); scope.Seal == nil || r.Health().Ready {
		t.Fatalf("a sealed server must answer reads and say why: %+v", scope)
	}
	report := must(r.Admit(r.ctx, r.op, wire.AdmitRequest{Reason: "restored"}))(t)
	if report.EndedGrants != 1 || len(report.Lost) != 1 || report.Hold.Containment != wire.Full {
		t.Fatalf("%+v", report)
	}
	must(r.Resume(r.ctx, r.op, wire.ResumeRequest{Scope: "/", ExpectEpoch: &report.Hold.Epoch, Reason: "checked"}))(t)
	want(t, r.write(r.a, put(a, "1", "")), fence.StaleOrUnknownEpoch)
	want(t, r.write(r.b, put(r.own(r.b, "drafts/17"), "2", "")), "")
}

func TestWritesStopWhenTheWitnessLockRunsOutUnnoticed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	r.witness.term.Store(int64(time.Second))
	r.restart(func() {})
	resume := r.witness.stall() // no error ever reaches the server
	defer resume()
	r.awaitReady(false)
	want(t, r.write(r.a, put(a, "1", "")), fence.Unavailable)
	want(t, refused(r.Document(r.ctx, r.op, "drafts/17", 0)), fence.NotFound)
	r.witness.term.Store(0)
	resume()
	testserver.Eventually(t, "a write", func() bool { return r.write(r.a, put(a, "1", "")) == nil })
}

func TestARevocationTakesEffectWithoutTheWitnessAndSaysSo(t *testing.T) {
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	r.witness.down.Store(true)
	r.awaitReady(false)
	want(t, refused(r.RevokeToken(r.ctx, r.op, "a")), fence.Unavailable)
	r.witness.down.Store(false)
	r.awaitReady(true)
	want(t, r.write(r.a, put(a, "1", "")), fence.Unauthenticated)
	r.own(r.b, "drafts/17")
}

func TestAWaiterWhoseCallerHasGoneLeavesTheQueue(t *testing.T) {
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	ctx, hangUp := context.WithCancel(r.ctx)
	req := r.request("drafts/17")
	req.WaitMs = 60_000
	gone := make(chan error)
	go func() { gone <- refused(r.Acquire(ctx, r.b, req)) }()
	testserver.Eventually(t, "the request to wait", func() bool { return must(r.Status(r.ctx, r.op))(t).Waiters == 1 })
	hangUp()
	want(t, <-gone, fence.Unavailable)
	must(r.Release(r.ctx, r.a, wire.GrantRequest{Scope: "drafts/17", Grant: a.Grant}))(t)
	testserver.Equal(t, "state", must(r.Scope(r.ctx, r.op, "drafts/17"))(t).State, wire.Vacant)
}

func TestPruningKeepsWhatOpenGrantsNeedAndRevivesNothing(t *testing.T) {
	r := newRig(t)
	var old wire.Lease
	for i := range 5 {
		old = r.own(r.a, fmt.Sprint("drafts/", i))
		want(t, errors.Join(r.write(r.a, put(old, "1", "k")), r.write(r.a, put(old, "2", ""))), "")
	}
	req := r.request("orders/1")
	req.TTLMs = wire.MaxTTL.Milliseconds()
	live := must(r.Acquire(r.ctx, r.b, req))(t)
	want(t, r.write(r.b, put(live, "1", "k")), "")
	for range 4 {
		r.clock.Advance(50 * time.Minute)
		must(r.Renew(r.ctx, r.b, wire.GrantRequest{Scope: "orders/1", Grant: live.Grant}))(t)
	}
	prune := wire.PruneRequest{OlderThanMs: time.Hour.Milliseconds(), Reason: "tidy"}
	want(t, refused(r.Prune(r.ctx, r.a, prune)), fence.Forbidden)
	want(t, refused(r.Prune(r.ctx, r.op, wire.PruneRequest{ArchivedThrough: 3, Checkpoint: "forged", Reason: "tidy"})), fence.Invalid)
	if got := must(r.Prune(r.ctx, r.op, prune))(t); got.Scopes != 5 || got.Receipts != 5 || got.Revisions != 5 || got.Records == 0 {
		t.Fatalf("%+v", got)
	}
	r.restart(func() {})
	want(t, r.write(r.a, put(old, "3", "")), fence.StaleOrUnknownEpoch)
	testserver.Equal(t, "a write with an open grant's receipt", must(r.Write(r.ctx, r.b, put(live, "1", "k")))(t).Status, wire.AlreadyApplied)
	if next := r.own(r.b, "drafts/4"); next.Epoch <= live.Epoch || r.body("drafts/4") != "2" {
		t.Errorf("%+v", next)
	}
}

func TestServerSealedFromItsStartRejectsWritesOutright(t *testing.T) {
	s := daemontest.Start(t, daemontest.Options{})
	worker := s.Worker("a")
	lease := must(worker.AcquireGrant(t.Context(), wire.AcquireRequest{Scope: "drafts/17", TTLMs: wire.MaxTTL.Milliseconds()}))(t)
	write := put(lease, "{}", "")
	must(worker.Write(t.Context(), write))(t)
	s.Stop()
	testserver.Check(t, os.Remove(s.Witness))
	s.Start()
	if _, err := worker.Write(t.Context(), write); !errors.Is(err, fence.ReceiverSealed) || errors.Is(err, picket.ErrOutcomeUnknown) {
		t.Errorf("a write: %v", err)
	}
	want(t, must(worker.Batch(t.Context(), []wire.Write{write}))(t)[0].Err, fence.ReceiverSealed)
}
