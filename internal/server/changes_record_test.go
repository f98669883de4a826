package server_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// books is a rig with a PostgreSQL target, db, whose table t keeps a record.
type books struct {
	*rig
	pg              *testserver.PostgresServer
	database, agent string
	target          wire.TargetRequest
	rows            int
}

func newBooks(t *testing.T, pg *testserver.PostgresServer) *books {
	owner := pg.NewRole(t, "IN ROLE pg_signal_backend")
	b := &books{rig: newRig(t), pg: pg, database: pg.NewDatabase(t, "OWNER "+owner), agent: pg.NewRole(t)}
	b.sql(fmt.Sprintf("SET ROLE %s; CREATE TABLE t (id int PRIMARY KEY); GRANT SELECT, INSERT, UPDATE, DELETE ON t TO %s", owner, b.agent))
	b.target = wire.TargetRequest{Name: "db", TargetSource: wire.TargetSource{URL: pg.URL(owner, b.database)}}
	must(b.AddTarget(b.ctx, b.op, b.target))(t)
	must(b.Protect(b.ctx, b.op, "db", wire.ProtectRequest{Resource: "public.t", Scope: "t/{id}", Record: true}))(t)
	return b
}

func (b *books) sql(statements string) string { return b.pg.SQL(b.t, b.database, statements) }

// insert adds a row in a transaction of its own, and waits until the evidence has that.
func (b *books) insert() {
	b.rows++
	before, lease := len(b.events(wire.EventRecorded)), b.own(b.a, "t")
	b.pg.Run(b.t, "psql", "-X", "-v", "ON_ERROR_STOP=1", "-U", b.agent, "-d", b.database, "-c", fmt.Sprintf("SELECT picket.enter('%s'); INSERT INTO t VALUES (%d)", string(lease.Grant), b.rows))
	must(b.Release(b.ctx, b.a, wire.GrantRequest{Scope: "t", Grant: lease.Grant}))(b.t)
	testserver.Eventually(b.t, "the digest", func() bool { return len(b.events(wire.EventRecorded)) > before })
}

// findings checks what an audit says of the digests: each of want is the severity and a part of the detail.
func (b *books) findings(want ...string) {
	b.t.Helper()
	var got []wire.Finding
	for _, f := range must(b.Audit(b.ctx, b.op, "db"))(b.t).Findings {
		if f.Check == "record_digests" {
			got = append(got, f)
		}
	}
	for i := range max(len(got), len(want)) {
		if len(got) != len(want) || !strings.HasPrefix(want[i], got[i].Severity+": ") || !strings.Contains(got[i].Detail, strings.TrimPrefix(want[i], got[i].Severity+": ")) {
			b.t.Fatalf("got %+v, want %q", got, want)
		}
	}
}

func (b *books) awaitTarget(ready func(wire.Target) bool) {
	b.t.Helper()
	testserver.Eventually(b.t, "the target", func() bool { return ready(must(b.Target(b.ctx, b.op, "db"))(b.t)) })
}

func isReady(t wire.Target) bool { return t.State == wire.Ready }

func TestATargetsRecord(t *testing.T) {
	testserver.Slow(t, "it starts PostgreSQL")
	pg := testserver.Postgres(t)

	t.Run("enters the evidence once, and a loss is a gap", func(t *testing.T) {
		b := newBooks(t, pg)
		b.insert()
		b.restart(func() {})
		b.awaitTarget(isReady)
		b.insert()
		b.findings()
		equal(t, len(b.events(wire.EventRecorded)), 2)
		b.sql("DELETE FROM picket.transactions WHERE number = (SELECT min(number) FROM picket.transactions)")
		b.findings("gap: gone from the record: " + b.events(wire.EventRecorded)[0].Subject)
	})

	t.Run("is pruned after its retention, also when its table no longer keeps one", func(t *testing.T) {
		b := newBooks(t, pg)
		b.insert()
		must(b.Unprotect(b.ctx, b.op, "db", wire.ProtectRequest{Resource: "public.t"}))(t)
		b.clock.Advance(2 * time.Hour)
		equal(t, b.changes(b.op, wire.ChangeQuery{}), "insert public.t")
		want(t, refused(b.RetainRecord(b.ctx, b.op, "db", wire.RetainRequest{RetainMs: 1000, Reason: "r"})), fence.Invalid)
		must(b.RetainRecord(b.ctx, b.op, "db", wire.RetainRequest{RetainMs: time.Hour.Milliseconds(), Reason: "r"}))(t)
		b.awaitTarget(func(t wire.Target) bool {
			b.clock.Advance(time.Second)
			return t.Record.Size != nil && t.Record.Size.Changes == 0
		})
		list := must(b.Changes(b.ctx, b.op, wire.ChangeQuery{}))(t)
		equal(t, len(list.Changes) == 0 && strings.Contains(list.Unrecorded[0].Detail, "pruned"), true)
		b.findings()
	})

	t.Run("says that it began late, until that is beyond its retention", func(t *testing.T) {
		b := newBooks(t, pg)
		unrecorded := func(since time.Time) []wire.Unrecorded {
			return must(b.Changes(b.ctx, b.op, wire.ChangeQuery{Since: since}))(t).Unrecorded
		}
		equal(t, len(unrecorded(time.Time{})), 0)
		for _, record := range []bool{false, true, true} {
			must(b.Protect(b.ctx, b.op, "db", wire.ProtectRequest{Resource: "public.t", Scope: "t/{id}", Record: record}))(t)
		}
		b.restart(func() {})
		late := unrecorded(time.Time{})
		equal(t, len(late) == 1 && strings.Contains(late[0].Detail, "without a record until"), true)
		equal(t, len(unrecorded(time.Now().AddDate(100, 0, 0))), 0)
		b.clock.Advance(wire.DefaultRecordRetention + time.Hour)
		equal(t, len(unrecorded(time.Time{})), 0)
	})

	t.Run("is compared only from the admit of a restored ledger", func(t *testing.T) {
		b := newBooks(t, pg)
		backup := t.TempDir()
		b.restart(func() { testserver.Check(t, os.CopyFS(backup, os.DirFS(b.dir))) })
		b.awaitTarget(isReady)
		b.insert()
		b.findings()
		b.restart(func() { b.dir = backup })
		b.findings("gap: not in step")
		b.clock.Advance(time.Since(must(b.Events(b.ctx, b.op, wire.EventQuery{Limit: 1}))(t).Events[0].Time))
		must(b.Admit(b.ctx, b.op, wire.AdmitRequest{Reason: "checked"}))(t)
		b.awaitTarget(isReady)
		b.findings("note: a restored copy was admitted")
		equal(t, b.changes(b.op, wire.ChangeQuery{}), "insert public.t")
	})

	t.Run("is left as it is when the documents have a conflict", func(t *testing.T) {
		b := newBooks(t, pg)
		b.target.Apply.URL = pg.URL(b.agent, b.database)
		must(b.AddTarget(b.ctx, b.op, b.target))(t)
		b.insert()
		b.edit(b.a, "t", "t/doc", `1`)
		b.edit(b.b, "t", "t/doc", `2`)
		b.undo(wire.UndoRequest{Executor: "a"}, wire.UndoRefused, 0)
		equal(t, b.sql("SELECT count(*) FROM t"), "1")
		b.undo(wire.UndoRequest{Executor: "a", SkipConflicts: true}, wire.UndoDone, 1)
		equal(t, b.sql("SELECT count(*) FROM t"), "0")
	})

	t.Run("cannot be undone without an apply URL, or left out when it is unreadable", func(t *testing.T) {
		b := newBooks(t, pg)
		b.insert()
		other := b.edit(b.b, "t", "t/note", `1`)
		b.edit(b.a, "t", "t/doc", `1`)
		b.undo(wire.UndoRequest{Epoch: other}, wire.UndoDone, 1)
		equal(t, strings.Contains(b.undo(wire.UndoRequest{Executor: "a"}, wire.UndoRefused, 0).Detail, "--apply-url"), true)
		pg.Stop()
		list := must(b.Changes(b.ctx, b.op, wire.ChangeQuery{Executor: "a"}))(t)
		equal(t, len(list.Changes) == 1 && list.Unreadable[0].Target == "db", true)
		equal(t, b.undo(wire.UndoRequest{Executor: "a"}, wire.UndoRefused, 0).Code, fence.Unavailable)
		b.has("t/doc", `1`)
	})
}
