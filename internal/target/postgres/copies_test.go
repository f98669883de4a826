package postgres_test

import (
	"fmt"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// dumpInto restores a dump into a new database with another suffix, in place of any that has that name.
func (d *database) dumpInto(suffix string, flags ...string) *database {
	copied := *d
	copied.name += suffix
	d.server.Run(d.t, "pg_dump", append(flags, "-Fc", "--no-sync", "-f", d.scratch("dump"), d.name)...)
	d.server.SQL(d.t, "postgres", "DROP DATABASE IF EXISTS "+copied.name+" (FORCE)")
	d.server.SQL(d.t, "postgres", fmt.Sprintf("CREATE DATABASE %s OWNER %s", copied.name, d.owner))
	d.server.SQL(d.t, "postgres", fmt.Sprintf("REVOKE CONNECT ON DATABASE %[1]s FROM PUBLIC; GRANT CONNECT ON DATABASE %[1]s TO %s, %s", copied.name, d.worker, d.app))
	d.server.Run(d.t, "pg_restore", "--single-transaction", "-d", copied.name, d.scratch("dump"))
	return &copied
}

func TestStagingTakesOverACopyAndNeverTheOriginal(t *testing.T) {
	t.Parallel()
	production, staging, d := newSite(t), newSite(t), newDatabase(t, testserver.Postgres(t))
	production.add("shop", "drafts", d)
	production.picket("protect", "shop", "drafts", "--record")
	live := production.acquire("drafts/17")
	d.accepts(live, update17)
	refused := func(url, text string, flags ...string) {
		t.Helper()
		_, refusal := staging.Expect(t, 1, append([]string{"target", "add", "staging", url, "--take-over-copy"}, flags...)...)
		wantText(t, refusal, "nothing was changed", text)
	}
	takeOver := func(copied *database, flags ...string) {
		t.Helper()
		staging.picket(append([]string{"target", "add", "staging", copied.url(d.owner), "--take-over-copy"}, flags...)...)
		grant := staging.acquire("drafts")
		copied.accepts(grant, "SELECT picket.enter(current_setting('picket.current_grant')); INSERT INTO drafts VALUES (19)")
		copied.exec(d.app, "INSERT INTO drafts VALUES (20)")
		if copied.try(d.worker, live, "INSERT INTO drafts VALUES (21)") == nil {
			t.Fatal("the original's grant wrote to the copy")
		}
		staging.awaitEvent(wire.EventRecorded, func(e wire.Event) bool { return e.Epoch == grant.Epoch() })
		staging.picket("audit", "staging")
		copied.wantValue("SELECT count(*) FROM picket.changes", "1")
		staging.hold("drafts")
		copied.rejects(grant, "DELETE FROM drafts", fence.ReceiverHeld)
		staging.resume("drafts")
	}
	refused(d.url(d.owner), "in service")
	refused(d.url(d.owner), "in service", "--original-url", d.url(d.owner))

	takeOver(d.dumpInto("_copy", "--schema-only"))
	takeOver(d.dumpInto("_copy")) // the next night's copy
	files := *d
	files.server = testserver.Postgres(t, testserver.PostgresOptions{Data: d.baseBackup()})
	refused(files.url(d.owner), "--original-url")
	takeOver(&files, "--original-url", d.url(d.owner))

	// An original that has restarted, and whose server is away, looks just like that copy of its files.
	production.Kill()
	d.server.Restart(t)
	refused(d.url(d.owner), "--original-url")
	refused(d.url(d.owner), "cannot be told apart", "--original-url", d.url(d.owner))
	refused(d.url(d.owner), "no copy of that", "--original-url", files.url(d.owner))
	production.Start(t)
	testserver.Eventually(t, "the original's grant", func() bool { return d.try(d.worker, live, update17) == nil })
}

func TestAChangeDoesNotReachAnotherInstallationsFence(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	s.add("shop", "drafts", d)
	d.exec(d.owner, "UPDATE picket.state SET ledger = 'another'")
	_, refusal := s.Expect(t, 1, "unprotect", "shop", "public.drafts")
	wantText(t, refusal, "nothing was changed", "ledger another")
	d.rejects("", update17, fence.GrantRequired)
}

func TestADumpOfTheSchemaAloneCanBeAddedOrUninstalled(t *testing.T) {
	eachShop(t, func(s *shop) {
		const insert = "INSERT INTO drafts VALUES (17)"
		bare := s.dumpInto("_bare", "--schema-only")
		bare.rejects("", insert, fence.ReceiverSealed)
		s.must(bare.driver(bare.url(s.owner)).Uninstall(s.ctx))
		bare.accepts("", insert)
		bare.wantValue("SELECT to_regnamespace('picket')", "")

		added := &shop{database: s.dumpInto("_added", "--schema-only")}
		added.target = added.driver(added.url(s.owner))
		s.must(added.target.Setup(s.ctx, owner))
		wantText(s.t, checksOf(must(added.target.Audit(s.ctx, nil))), "unlisted")
		added.observe()
		added.install(target.Batch{Unseal: true, Reset: true})
		added.protect(wire.Protection{Resource: "drafts", Scope: "drafts/{id}"})
		added.rejects("", insert, fence.GrantRequired)
		added.accepts(added.open("drafts/17"), insert)
	})
}

func TestASealedOriginalIsNotTakenForACopy(t *testing.T) {
	t.Parallel()
	s, staging := newShop(t, testserver.SharedPostgres(t)), target.Owner{Ledger: "another", Name: "staging"}
	clone := s.dumpInto("_copy")
	s.must(s.target.Seal(s.ctx, "test"))
	_, err := s.target.(target.Copyable).TakeOver(s.ctx, staging, "")
	wantError(t, err, fence.Invalid, "nothing was changed")
	testserver.Equal(t, "the original's owner", s.observe().Owner, owner)
	testserver.Equal(t, "the copy was taken", must(s.driver(clone.url(s.owner)).(target.Copyable).TakeOver(s.ctx, staging, "")), true)
}
