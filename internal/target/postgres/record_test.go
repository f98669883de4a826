package postgres_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// brief gives the operation and the scope of each change.
func brief(changes []wire.Change) string {
	var words []string
	for _, c := range changes {
		words = append(words, c.Op+" "+string(c.Scope))
	}
	return strings.Join(words, ", ")
}

func (b *books) wantChanges(s target.Selection, want string) {
	b.t.Helper()
	if s.Epochs == nil {
		s.Epochs = b.worked().Epochs
	}
	if got := brief(b.changes(s)); got != want {
		b.t.Fatalf("%+v: got %q, want %q", s, got, want)
	}
}

func (b *books) wantScopes(s target.Selection, limit int, want string) {
	b.t.Helper()
	s.Epochs = b.worked().Epochs
	scopes, err := b.UndoScopes(b.ctx, s, limit)
	b.must(err)
	b.wantJSON(scopes, want)
}

func (b *books) collect(cursor string) ([]target.Transaction, string) {
	b.t.Helper()
	found, next, err := b.Collect(b.ctx, cursor)
	b.must(err)
	return found, next
}

func (b *books) recorded() (all []target.Transaction) {
	b.t.Helper()
	b.must(b.Recorded(b.ctx, func(found target.Transaction) error {
		all = append(all, found)
		return nil
	}))
	return all
}

func TestTheRecord(t *testing.T) {
	cases{
		"has what grants commit, and nothing else": func(b *books) {
			b.create(itemsTable, "items")
			b.person(`UPDATE items SET qty = 11 WHERE id = 1`)
			b.work(`BEGIN; DELETE FROM items; ROLLBACK`,
				`BEGIN; SAVEPOINT s; DELETE FROM items; ROLLBACK TO s; UPDATE items SET note = E'"x" \\ ,)' WHERE id = 1; INSERT INTO items VALUES (4, NULL, ''); COMMIT`,
				`DELETE FROM items WHERE id = 3`)
			b.rejects(b.open("items/1"), `UPDATE items SET qty = 0`, fence.OutOfScope)
			changes := b.changes(b.worked())
			var got []any
			for _, c := range changes {
				got = append(got, []any{c.Resource, c.Scope, c.Executor, c.Op, c.Key, c.Old, c.New})
			}
			b.wantJSON(got, `[["public.items","items/1","agent","update",{"id":"1"},{"id":"1","note":"a","qty":"11"},{"id":"1","note":"\"x\" \\ ,)","qty":"11"}],`+
				`["public.items","items/4","agent","insert",{"id":"4"},null,{"id":"4","note":"","qty":null}],`+
				`["public.items","items/3","agent","delete",{"id":"3"},{"id":"3","note":null,"qty":"30"},null]]`)
			if changes[0].Transaction != changes[1].Transaction || changes[1].Transaction == changes[2].Transaction || changes[0].Epoch != b.grant.Epoch() {
				b.t.Fatal(asJSON(changes))
			}
			counts, err := b.CountChanges(b.ctx, b.worked())
			b.must(err)
			b.wantJSON(counts, `[{"target":"","resource":"public.items","inserts":1,"updates":1,"deletes":1}]`)
		},
		"is closed to workers": func(b *books) {
			b.create(itemsTable+`GRANT TRUNCATE ON items TO `+b.worker, "items")
			b.work(`UPDATE items SET qty = 0`)
			statements := []string{`SELECT picket.own_changes(0, 10, 1000)`, `SELECT picket.mark_undone('{1}', '{}')`, `SELECT setval('picket.change_id', 1)`}
			for _, table := range []string{"changes", "transactions", "shapes", "recorded", "numbering", "undos", "undone"} {
				statements = append(statements, "SELECT FROM picket."+table, "DELETE FROM picket."+table, "INSERT INTO picket."+table+" DEFAULT VALUES")
			}
			for _, statement := range statements {
				if err := b.try(b.worker, b.grant, statement); sqlState(err) != "42501" {
					b.t.Errorf("%s: got %v", statement, err)
				}
			}
			if err := b.try(b.worker, b.grant, `TRUNCATE items`); err == nil || !strings.Contains(err.Error(), "use DELETE") {
				b.t.Fatalf("TRUNCATE: got %v", err)
			}
			b.wantChanges(target.Selection{}, "update items/1, update items/2, update items/3")
			b.record(wire.Protection{Resource: "items", Scope: "items"})
			if err := b.try(b.worker, b.grant, `TRUNCATE items`); err == nil || !strings.Contains(err.Error(), "use DELETE") {
				b.t.Fatalf("TRUNCATE under a fixed scope: got %v", err)
			}
		},
		"runs none of the table owner's casts": func(b *books) {
			b.create(`CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE items (id int PRIMARY KEY, m mood);
				CREATE FUNCTION row_cast(items) RETURNS text LANGUAGE sql RETURN 'cast'; CREATE CAST (items AS text) WITH FUNCTION row_cast;
				CREATE FUNCTION json_cast(mood) RETURNS json LANGUAGE sql RETURN '"cast"'::json; CREATE CAST (mood AS json) WITH FUNCTION json_cast`, "items")
			b.work(`INSERT INTO items VALUES (1, 'ok')`)
			b.wantJSON(b.changes(b.worked())[0].New, `{"id":"1","m":"ok"}`)
		},
		"never stores an omitted column": func(b *books) {
			b.create(itemsTable)
			b.record(wire.Protection{Resource: "items", Omit: []string{"note"}})
			b.work(`INSERT INTO items VALUES (4, 4, 'hunter2')`, `UPDATE items SET qty = 5 WHERE id = 4`, `UPDATE items SET note = 'hunter3' WHERE id = 4`)
			b.wantValue(`SELECT note FROM items WHERE id = 4`, "hunter3")
			b.work(`DELETE FROM items WHERE id = 4`)
			b.wantValue(`SELECT count(*) FROM picket.changes c WHERE c::text LIKE '%hunter%'`, "0")
			changes := b.changes(b.worked())
			b.wantJSON([]any{changes[0].New, changes[0].Omitted, changes[1].Omitted, changes[2].Omitted, changes[3].Omitted}, `[{"id":"4","qty":"4"},["note"],null,["note"],["note"]]`)
			b.create(`ALTER TABLE items RENAME note TO secret`)
			if err := b.try(b.worker, b.grant, `INSERT INTO items VALUES (5, 5, 'hunter4')`); err == nil {
				b.t.Fatal("a write passed, though the omitted column has another name")
			}
			b.wantObstacle(b.observe().Obstacles, "items", "that its record omits")
			b.record(wire.Protection{Resource: "items", Omit: []string{"secret"}})
			b.wantClear(b.observe().Obstacles)
		},
		"is refused where it cannot be kept": func(b *books) {
			b.create(itemsTable + `CREATE DOMAIN secret AS text NOT NULL; ALTER TABLE items ADD token secret DEFAULT ''; CREATE TABLE keyless (id int UNIQUE)`)
			for cause, p := range map[string]wire.Protection{
				"has no key":               {Resource: "keyless", Record: true},
				"add --record":             {Ignore: []string{"qty"}},
				"observe mode":             {Record: true, Mode: wire.Observe},
				`no column "nope"`:         {Record: true, Omit: []string{"nope"}},
				"part of the key":          {Record: true, Omit: []string{"id"}},
				"both ignored and omitted": {Record: true, Omit: []string{"qty"}, Ignore: []string{"qty"}},
				"its type is a domain":     {Record: true, Omit: []string{"token"}},
			} {
				p.Resource, p.Scope = cmp.Or(p.Resource, "items"), "items"
				_, err := b.target.Plan(b.ctx, p)
				wantError(b.t, err, fence.Invalid, cause)
			}
		},
		"is selected by scope, grant, executor, time and prefixes": func(b *books) {
			b.create(itemsTable, "items")
			b.work(`UPDATE items SET qty = 0 WHERE id = 1`, `UPDATE items SET id = 10 WHERE id = 2`)
			other, entry := b.mint("items/3")
			entry.Executor = "o'ther"
			b.install(target.Batch{Open: []fence.Entry{entry}})
			b.accepts(other, `DELETE FROM items WHERE id = 3`)
			both := []fence.Epoch{b.grant.Epoch(), other.Epoch()}
			b.wantChanges(target.Selection{Epochs: both}, "update items/1, update items/10, delete items/3")
			b.wantChanges(target.Selection{Epochs: both, Executor: "o'ther"}, "delete items/3")
			b.wantChanges(target.Selection{Scope: "items/1"}, "update items/1")
			b.wantChanges(target.Selection{Scope: "items/2"}, "update items/10")
			b.wantChanges(target.Selection{Within: []fence.Scope{"items/1", "items/2"}}, "update items/1")
			b.wantChanges(target.Selection{Within: []fence.Scope{"items/10", "items/2"}}, "update items/10")
			b.wantChanges(target.Selection{Since: b.changes(b.worked())[1].Time}, "update items/10")
			b.wantScopes(target.Selection{}, 3, `["items/1","items/10","items/2"]`)
			b.wantScopes(target.Selection{}, 2, `["items"]`)
			_, _, err := b.Changes(b.ctx, b.worked(), "no cursor", 1)
			wantError(b.t, err, fence.Invalid, "cursor")
		},
		"takes a cascade's orphans with their parent": func(b *books) {
			b.create(orderTables + `DROP TABLE notes`)
			b.record(wire.Protection{Resource: "orders", Scope: "shop/{id}"})
			b.record(wire.Protection{Resource: "lines", Scope: "shop/{order_id->id}/lines/{id}"})
			before := b.contents()
			b.grant = b.open("shop/1")
			b.work(`INSERT INTO lines VALUES (4, 1, 1)`, `DELETE FROM orders WHERE id = 1`)
			const all = "insert shop/1/lines/4, delete shop/1, delete shop, delete shop, delete shop"
			mine := target.Selection{Scope: "shop/1", Within: []fence.Scope{"shop/1"}}
			b.wantChanges(mine, all)
			b.wantChanges(target.Selection{Scope: "shop/2"}, "")
			b.wantChanges(target.Selection{Within: []fence.Scope{"shop/2"}}, "")
			b.wantScopes(mine, 32, `["shop/1"]`)
			b.apply(target.Undo{Selection: mine})
			b.wantContents(before)
		},
		"has rows whose scopes are too long to be granted": func(b *books) {
			b.create(itemsTable)
			b.record(wire.Protection{Resource: "items", Scope: "items/{note}"})
			b.restores(`UPDATE items SET note = repeat('é', 5000) WHERE id = 1`)
			b.work(`UPDATE items SET note = repeat('é', 5000) WHERE id = 1`)
			b.wantScopes(target.Selection{}, 32, `["items"]`)
		},
		"pages, and follows transactions that commit out of order": func(b *books) {
			b.create(itemsTable, "items")
			cursor := ""
			next := func(limit int, want string) {
				b.t.Helper()
				page, after, err := b.Changes(b.ctx, b.worked(), cursor, limit)
				if b.must(err); brief(page) != want {
					b.t.Fatalf("got %q, want %q", brief(page), want)
				}
				cursor = after
			}
			slow := b.begin(b.worker, pgx.ReadCommitted, b.grant, `DELETE FROM items WHERE id = 1`)
			b.work(`UPDATE items SET qty = 0 WHERE id > 1`)
			next(1, "update items/2")
			next(5, "update items/3")
			next(5, "")
			b.must(slow.Commit(b.ctx))
			next(5, "delete items/1")
			b.work(`UPDATE items SET note = repeat('x', 5000000)`)
			next(5, "update items/2")
			next(5, "update items/3")
			next(5, "")
		},
	}.onNewest(t)
}

func TestTheRecordIsCollectedCheckedAndPruned(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		b := newBooks(t, v.shared(t))
		b.reset()
		b.create(itemsTable, "items")
		slow := b.begin(b.worker, pgx.ReadCommitted, b.grant, `UPDATE items SET qty = qty WHERE id = 1`)
		b.work(`UPDATE items SET qty = qty WHERE id > 1`)
		first, cursor := b.collect("")
		b.must(slow.Commit(b.ctx))
		b.work(`DELETE FROM items WHERE id = 1`)
		all, _ := b.collect("")
		later, last := b.collect(cursor)
		b.wantJSON(append(first, later...), asJSON(all))
		b.wantJSON([]any{len(all), all[0].Scope, all[0].Changes, all[1].Scope, all[1].Executor, len(all[0].Digest)}, `[3,"items",2,"items/1","agent",64]`)

		// Only what the evidence has is checked or pruned.
		b.wantJSON(b.recorded(), asJSON(first))
		size := func() string {
			size, err := b.RecordSize(b.ctx)
			b.must(err)
			return fmt.Sprint(size.Changes, size.Bytes > 0, size.Oldest.Equal(all[0].Time))
		}
		prune := func(before time.Time) int64 {
			n, err := b.PruneChanges(b.ctx, before)
			b.must(err)
			return n
		}
		b.wantJSON([]any{size(), prune(all[0].Time), prune(all[2].Time.Add(time.Hour)), size()}, `["4 true true",0,2,"2 true false"]`)
		b.wantChanges(target.Selection{}, "update items/1, delete items/1")
		b.wantValue(`SELECT count(*) FROM picket.changes`, "2")

		b.collect(last)
		b.wantJSON(b.recorded(), asJSON(later))
		for _, tampering := range []string{`UPDATE picket.changes SET old_row = '(1,99,a)'`, `UPDATE picket.shapes SET layout = replace(layout, 'qty', 'cost')`,
			`UPDATE picket.transactions SET salt = gen_random_uuid()`, `DELETE FROM picket.changes`} {
			before := b.recorded()[0].Digest
			if b.exec(b.owner, tampering); b.recorded()[0].Digest == before {
				t.Errorf("%s left the digest as it was", tampering)
			}
		}
	})
}

// A dump keeps neither transaction ids nor a table's OID and column numbers.
func TestTheRecordSurvivesADump(t *testing.T) {
	t.Parallel()
	b := newBooks(t, testserver.SharedPostgres(t))
	b.reset()
	b.create(`CREATE TABLE items (gone int, id int PRIMARY KEY, qty int); ALTER TABLE items DROP gone; INSERT INTO items VALUES (1, 10)`, "items")
	before := b.contents()
	b.work(`UPDATE items SET qty = 1`)
	_, cursor := b.collect("")
	b.work(`UPDATE items SET qty = 2`)
	// As if it came from a server that has run many more transactions.
	b.exec(b.owner, `UPDATE picket.changes SET xid = (xid::text::bigint + 1e6)::text::xid8; UPDATE picket.transactions SET xid = (xid::text::bigint + 1e6)::text::xid8;
		UPDATE picket.numbering SET seen = '2000000:2000000:'`)
	dump := b.server.Run(t, "pg_dump", "--inserts", b.url(superuser))
	b.name = b.server.NewDatabase(t, "OWNER "+b.owner)
	restore := b.server.Command("psql", "-q", "-v", "ON_ERROR_STOP=1", b.url(superuser))
	restore.Stdin = strings.NewReader(dump)
	testserver.Output(t, restore)

	b.target = b.driver(b.url(b.owner))
	b.Recorder = b.target.(target.Recorder)
	b.observe()
	b.wantClear(b.install(target.Batch{Unseal: true, Reset: true}).Obstacles)
	b.accepts(b.open("items"), `UPDATE items SET qty = 3`)
	found, cursor := b.collect(cursor)
	b.accepts(b.open("items"), `UPDATE items SET qty = 4`)
	more, _ := b.collect(cursor)
	b.wantJSON([]int{len(found), len(more)}, "[2,1]")
	b.apply(target.Undo{})
	b.wantContents(before)
}

func TestAHoldDoesNotWaitForTheRecord(t *testing.T) {
	t.Parallel()
	b := newBooks(t, testserver.SharedPostgres(t))
	b.begin(b.owner, pgx.ReadCommitted, "", `LOCK TABLE picket.changes, picket.transactions, picket.numbering`)
	ctx, cancel := context.WithCancel(b.ctx)
	results := make(chan error, 12)
	for range cap(results) {
		go func() { results <- b.Recorded(ctx, func(target.Transaction) error { return nil }) }()
	}
	testserver.Eventually(t, "the record's connections to be busy", func() bool {
		return b.value(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) == "4"
	})
	b.wantClear(b.hold("drafts", b.open("drafts")))
	if len(results) > 0 {
		t.Fatalf("the hold came only after a call to the record: %v", <-results)
	}
	cancel()
}
