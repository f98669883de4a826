package sqlite_test

import (
	"database/sql"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

const draft = "drafts/17"

// site is a real server with one target, shop.
type site struct {
	*testing.T
	server   *daemontest.Server
	operator *picket.Client
	shop     file
}

func newSite(t *testing.T) *site {
	t.Parallel()
	server := daemontest.Start(t, daemontest.Options{Drivers: []target.Driver{sqlite.Driver}})
	s := &site{T: t, server: server, operator: server.Client()}
	s.shop = s.add("shop", "drafts/{id}")
	return s
}

func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *site) add(name, template string) file {
	f := newShop(s.T)
	got(s.operator.AddTarget(s.Context(), wire.TargetRequest{Name: name, TargetSource: wire.TargetSource{URL: f.url()}}))
	got(s.operator.Protect(s.Context(), name, wire.ProtectRequest{Resource: "drafts", Scope: template}))
	return f
}

func (s *site) acquire(worker, scope string) wire.Lease {
	return got(s.server.Worker(worker).AcquireGrant(s.Context(), wire.AcquireRequest{Scope: scope, TTLMs: wire.MaxTTL.Milliseconds(), WaitMs: 60_000}))
}

func (s *site) staysClosed() {
	s.Helper()
	once := got(picket.New(picket.Config{URLs: []string{s.server.URL}, Token: s.server.WorkerToken("b"), RetryFor: -1}))
	defer once.Close()
	if _, err := once.AcquireGrant(s.Context(), wire.AcquireRequest{Scope: draft, WaitMs: 100}); !errors.Is(err, fence.Unavailable) {
		s.Fatalf("an acquire: got %v, want unavailable", err)
	}
}

func increment(tx *sql.Tx) error {
	_, err := tx.Exec(`UPDATE drafts SET n = n + 1`)
	return err
}

// write wants the code and no change, or with no code a change.
func (s *site) write(f file, lease wire.Lease, want fence.Code) {
	s.Helper()
	before := f.text(s, `SELECT n FROM drafts`)
	db := f.open(s)
	defer db.Close()
	var err error
	testserver.Eventually(s, "the write lock", func() bool {
		_, err = sqlitefence.Do(s.Context(), db, sqlitefence.Write{Grant: lease.Grant, Scope: lease.Scope}, increment)
		return !errors.Is(err, fence.Unavailable)
	})
	if changed := f.text(s, `SELECT n FROM drafts`) != before; fence.CodeOf(err) != want || changed != (want == "") {
		s.Fatalf("a write: changed %v, %v; want %q", changed, err, want)
	}
}

// hold holds the draft, and waits for its containment and the states of targets.
func (s *site) hold(containment string, states map[string]string) wire.Hold {
	got(s.operator.Hold(s.Context(), wire.HoldRequest{Scope: draft, Reason: "test", WaitMs: new(int64(0))}))
	return s.await(containment, states)
}

func (s *site) await(containment string, states map[string]string) (hold wire.Hold) {
	s.Helper()
	testserver.Eventually(s, "containment "+containment, func() bool {
		hold = got(s.operator.Scope(s.Context(), draft)).Holds[0]
		for name, state := range states {
			if !slices.ContainsFunc(hold.Targets, func(r wire.Receiver) bool { return r.Name == name && r.State == state }) {
				return false
			}
		}
		return hold.Containment == containment
	})
	return hold
}

func (s *site) resume() {
	scope := got(s.operator.Scope(s.Context(), draft))
	got(s.operator.Resume(s.Context(), wire.ResumeRequest{Scope: draft, ExpectEpoch: &scope.Epoch, Reason: "test"}))
}

func (s *site) awaitTarget(what string, done func(wire.Target) bool) {
	s.Helper()
	testserver.Eventually(s, what, func() bool { return done(got(s.operator.Target(s.Context(), "shop"))) })
}

func (s *site) admit() {
	s.Helper()
	s.awaitTarget("the seal", func(t wire.Target) bool { return t.NeedsAdmission })
	got(s.operator.Admit(s.Context(), wire.AdmitRequest{Target: "shop", Reason: "checked"}))
	s.awaitTarget("the admission", func(t wire.Target) bool { return t.State == wire.Ready })
}

var shopAcknowledged = map[string]string{"shop": wire.Acknowledged}

func TestHoldFencesTheFileAndItsRejectionsBecomeEvents(t *testing.T) {
	s := newSite(t)
	a := s.acquire("a", draft)
	s.write(s.shop, a, "")
	s.hold(wire.Full, shopAcknowledged)
	s.write(s.shop, a, fence.ReceiverHeld)
	testserver.Eventually(t, "the rejection's event", func() bool {
		return slices.ContainsFunc(got(s.operator.Events(t.Context(), wire.EventQuery{Kind: wire.EventRejected})).Events, func(e wire.Event) bool {
			return e.Target == "shop" && e.Code == fence.ReceiverHeld && e.SubmittedEpoch == a.Epoch && e.Scope == draft
		})
	})
	s.resume()
	b := s.acquire("b", draft)
	s.write(s.shop, a, fence.StaleOrUnknownEpoch)
	s.write(s.shop, b, "")
}

func TestWorkerPausedInATransactionKeepsTheHoldPartial(t *testing.T) {
	s := newSite(t)
	a := s.acquire("a", draft)
	tx := got(s.shop.open(t).Begin())
	got(sqlitefence.DoTx(t.Context(), tx, sqlitefence.Write{Grant: a.Grant, Scope: draft}, increment))
	s.hold(wire.Partial, nil)
	testserver.Eventually(t, "the hold to say why", func() bool {
		return strings.Contains(s.await(wire.Partial, nil).Targets[1].Detail, "locked by another connection")
	})
	must(t, tx.Commit()) // the hold never claimed otherwise
	s.await(wire.Full, shopAcknowledged)
	s.write(s.shop, a, fence.ReceiverHeld)
}

func TestOneOfThreeTargetsMissesTheHold(t *testing.T) {
	s := newSite(t)
	mirror, other := s.add("mirror", "drafts/{id}"), s.add("other", "orders/{id}")
	s.add("third", "drafts/{id}")
	a := s.acquire("a", draft)
	away := mirror + ".away"
	must(t, os.Rename(string(mirror), string(away)))
	s.hold(wire.Partial, map[string]string{"shop": wire.Acknowledged, "third": wire.Acknowledged, "mirror": wire.Unreachable})
	s.write(s.shop, a, fence.ReceiverHeld)
	s.write(away, a, "") // which is why the hold is partial
	s.write(other, s.acquire("c", "orders/17"), "")
	s.resume()
	s.staysClosed()

	s.hold(wire.Partial, nil)
	s.server.Restart()
	must(t, os.Rename(string(away), string(mirror)))
	s.await(wire.Full, map[string]string{"mirror": wire.Acknowledged})
	s.write(mirror, a, fence.ReceiverHeld)
	s.resume()
	s.write(mirror, s.acquire("b", draft), "")
}

func TestRetiredTargetIsNeverShownAsAcknowledged(t *testing.T) {
	s := newSite(t)
	s.write(s.shop, s.acquire("a", draft), "")
	must(t, os.Rename(string(s.shop), string(s.shop)+".lost"))
	s.hold(wire.Partial, map[string]string{"shop": wire.Unreachable})
	got(s.operator.RetireTarget(t.Context(), "shop", wire.RetireRequest{Reason: "the disk is gone"}))
	s.await(wire.Full, map[string]string{"shop": wire.Retired})
	s.resume()
	s.acquire("b", draft)
}

func TestSealWithTheServerDown(t *testing.T) {
	s := newSite(t)
	a := s.acquire("a", draft)
	s.server.Stop()
	s.write(s.shop, a, "")
	must(t, got(sqlite.Driver.Open(s.shop.url())).Seal(t.Context(), "emergency"))
	s.write(s.shop, a, fence.ReceiverSealed)

	s.server.Start()
	s.awaitTarget("the seal", func(t wire.Target) bool { return t.NeedsAdmission })
	s.write(s.shop, a, fence.ReceiverSealed)
	s.hold(wire.Partial, map[string]string{"shop": wire.Sealed})
	s.admit()
	s.await(wire.Full, shopAcknowledged)
	s.resume()
	b := s.acquire("b", draft)
	s.write(s.shop, a, fence.StaleOrUnknownEpoch)
	s.write(s.shop, b, "")
}

func TestRestoredFileWaitsForAdmission(t *testing.T) {
	for name, inPlace := range map[string]bool{"renamed into place": false, "written over the file": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			a := s.acquire("a", draft)
			old := s.shop.backup(t)
			s.hold(wire.Full, shopAcknowledged)
			s.server.Stop()
			if inPlace {
				must(t, os.WriteFile(string(s.shop), got(os.ReadFile(old)), 0o600))
				s.write(s.shop, a, "") // the documented limit: only the server can tell
			} else {
				must(t, os.Rename(old, string(s.shop)))
				s.write(s.shop, a, fence.ReceiverSealed)
			}

			s.server.Start()
			s.await(wire.Partial, map[string]string{"shop": wire.Sealed})
			file := got(sqlite.Driver.Open(s.shop.url()))
			defer file.Close()
			testserver.Eventually(t, "the server's decision to reach the file", func() bool {
				report, err := file.Observe(t.Context(), target.Watch{})
				return err == nil && report.Seal != target.Unsealed
			})
			s.write(s.shop, a, fence.ReceiverSealed)
			s.admit()
			s.await(wire.Full, shopAcknowledged)
			s.write(s.shop, a, fence.ReceiverHeld)
			s.resume()
			s.write(s.shop, s.acquire("b", draft), "")
		})
	}
}

func TestCurrentCopyNeedsNoPerson(t *testing.T) {
	s := newSite(t)
	a := s.acquire("a", draft)
	s.server.Stop()
	must(t, os.Rename(s.shop.backup(t), string(s.shop)))
	s.write(s.shop, a, fence.ReceiverSealed)
	s.server.Start()
	s.awaitTarget("the unseal", func(t wire.Target) bool { return t.State == wire.Ready })
	s.write(s.shop, a, "")
}

func TestDroppedTriggerTurnsAFullHoldPartial(t *testing.T) {
	s := newSite(t)
	s.hold(wire.Full, shopAcknowledged)
	s.shop.exec(t, `PRAGMA busy_timeout = 60000; DROP TRIGGER picket_fence_update_drafts`)
	s.await(wire.Partial, map[string]string{"shop": wire.Obstructed})
	if audit := got(s.operator.Audit(t.Context(), "shop")); audit.Gaps != 1 {
		t.Fatalf("%+v", audit)
	}
	got(s.operator.Protect(t.Context(), "shop", wire.ProtectRequest{Resource: "drafts", Scope: "drafts/{id}"}))
	s.await(wire.Full, shopAcknowledged)
}

func TestApprovedRequestAndItsReceipt(t *testing.T) {
	s := newSite(t)
	ctx, worker, db := t.Context(), s.server.Worker("a"), s.shop.open(t)
	got(db.Exec(`PRAGMA busy_timeout = 60000`))
	days := func(n int) fence.Request {
		return got(sqlitefence.Statement{SQL: `UPDATE drafts SET n = ? WHERE id = 17 AND n = 30`, Args: []any{n}, Rows: 1}.Request("shop", draft))
	}
	got(s.operator.Approve(ctx, wire.ApprovalRequest{Action: "raise", Scope: draft, Request: days(45), TTLMs: time.Hour.Milliseconds(), Reason: "test"}))
	claim := got(worker.Claim(ctx, wire.ClaimRequest{Action: "raise"}))
	go testserver.Eventually(t, "the activation", func() bool {
		scope, err := s.operator.Scope(ctx, draft)
		if err == nil && len(scope.Waiters) > 0 {
			_, _ = s.operator.Activate(ctx, wire.ActivateRequest{Scope: draft, ExpectEpoch: &scope.Epoch, Waiter: scope.Waiters[0].ID, Reason: "test"})
		}
		return err != nil || len(scope.Waiters) > 0
	})
	lease := got(worker.AcquireGrant(ctx, wire.AcquireRequest{Scope: draft, Claim: claim.Claim, TTLMs: wire.MaxTTL.Milliseconds(), WaitMs: 60_000}))

	s.write(s.shop, lease, fence.RequestMismatch)
	if _, err := sqlitefence.Apply(ctx, db, lease.Grant, days(46)); !errors.Is(err, fence.RequestMismatch) {
		t.Fatalf("46 days: %v", err)
	}
	if first, second := got(sqlitefence.Apply(ctx, db, lease.Grant, claim.Request)), got(sqlitefence.Apply(ctx, db, lease.Grant, claim.Request)); !first || second {
		t.Fatalf("applied %v, then %v", first, second)
	}
	got(worker.Release(ctx, wire.GrantRequest{Scope: draft, Grant: lease.Grant}))
	testserver.Eventually(t, "the action to be applied", func() bool { return got(s.operator.Approval(ctx, "raise")).State == wire.Applied })
	if receipt := got(worker.Receipt(ctx, "shop", draft, "raise")); receipt.Action != "raise" || receipt.Executor != "a" || s.shop.text(t, `SELECT n FROM drafts`) != "45" {
		t.Fatalf("%+v", receipt)
	}
}

func TestRemoveGivesTheFileBack(t *testing.T) {
	s := newSite(t)
	got(s.operator.Unprotect(t.Context(), "shop", wire.ProtectRequest{Resource: "drafts"}))
	got(s.operator.RemoveTarget(t.Context(), "shop"))
	if names := s.shop.text(t, `SELECT group_concat(name) FROM sqlite_master`); names != "drafts" {
		t.Fatalf("left %s", names)
	}
}

func TestManyProtectionsChangeInOneRequest(t *testing.T) {
	s := newSite(t)
	s.shop.exec(t, `PRAGMA busy_timeout = 60000; CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (id INTEGER PRIMARY KEY)`)
	type changes = wire.ProtectionChanges
	type list = []wire.ProtectRequest
	a, b := wire.ProtectRequest{Resource: "a", Scope: "a/{id}"}, wire.ProtectRequest{Resource: "b", Scope: "b/{id}"}
	change := func(c changes, protected string) error {
		t.Helper()
		_, err := s.operator.ChangeProtections(t.Context(), "shop", c)
		testserver.Equal(t, "the protected tables", s.shop.text(t, `SELECT group_concat(tbl_name) FROM (SELECT DISTINCT tbl_name FROM sqlite_master WHERE type = 'trigger' ORDER BY 1)`), protected)
		return err
	}
	for says, refused := range map[string]changes{
		"at least one item":  {},
		"either protect or":  {Protect: list{a}, Unprotect: []string{"drafts"}},
		"the limit is 100":   {Unprotect: slices.Repeat([]string{"drafts"}, wire.MaxProtectionChanges+1)},
		"named twice":        {Protect: list{a, b, {Resource: "A", Scope: "other"}}},
		"only in a request":  {Protect: list{a, {Resource: "b", Scope: "b", DryRun: true}}},
		"print and dry_run":  {Protect: list{a, {Resource: "b", Scope: "b", Print: true}}},
		`because of "c"`:     {Protect: list{a, {Resource: "c", Scope: "c"}}},
		`does not protect "`: {Unprotect: []string{"drafts", "a"}},
	} {
		testserver.Fails(t, change(refused, "drafts"), says)
	}
	must(t, change(changes{Protect: list{a, b}}, "a,b,drafts"))
	must(t, change(changes{Unprotect: slices.Repeat([]string{"a", "drafts"}, wire.MaxProtectionChanges/2)}, "b"))
	testserver.Equal(t, "the ledger's protections", len(got(s.operator.Target(t.Context(), "shop")).Protections), 1)
}
