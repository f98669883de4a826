package postgres_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// applyRows plans, or applies as the server does, under a grant on the rehearsal's scopes.
func (b *books) applyRows(r target.Rehearsal, action string, apply bool) wire.UndoPart {
	b.t.Helper()
	a := target.Application{Action: action, ApplyURL: b.url(b.app), Within: []fence.Scope{fence.Root}}
	if apply {
		a.Grant = b.openFor(target.MethodApply, r.Summary().Scopes...)
		b.grant = a.Grant
	}
	part, err := r.Apply(b.ctx, a)
	b.must(err)
	return part
}

func (b *books) applies(r target.Rehearsal) {
	b.t.Helper()
	action := rand.Text()
	if part := b.applyRows(r, action, false); part.State != wire.UndoPlanned {
		b.t.Fatalf("the plan is %s", asJSON(part))
	}
	if part := b.applyRows(r, action, true); part.State != wire.UndoDone {
		b.t.Fatalf("the rows were not applied: %s", asJSON(part))
	}
}

// proposes checks that applying a script's rows leaves the tables as running it does, and that an undo takes that back.
func (b *books) proposes(script string) {
	b.t.Helper()
	before := b.contents()
	r := b.rehearse(script)
	b.applies(r)
	applied := b.contents()
	b.undo()
	b.wantContents(before)
	b.accepts(b.open(fence.Root), script)
	b.wantContents(applied)
}

// cannotApply checks that rows are refused for a cause, if foreseen also before anyone applies them, and that nothing changes.
func (b *books) cannotApply(r target.Rehearsal, foreseen bool, cause string) wire.Conflict {
	b.t.Helper()
	before, action := b.contents(), rand.Text()
	plan, part := b.applyRows(r, action, false), b.applyRows(r, action, true)
	if part.State != wire.UndoRefused || !strings.Contains(part.Conflicts[0].Detail, cause) || foreseen && asJSON(plan) != asJSON(part) {
		b.t.Fatalf("want a refusal that says %q, got the plan %s and then %s", cause, asJSON(plan), asJSON(part))
	}
	b.wantContents(before)
	b.wantValue(`SELECT count(*) FROM picket.receipts WHERE key = '`+action+`'`, "0")
	return part.Conflicts[0]
}

const lineRows = `CREATE TABLE lines (id int PRIMARY KEY, stock int REFERENCES stock ON DELETE CASCADE ON UPDATE CASCADE); INSERT INTO lines VALUES (1, 1), (2, 2);`

func TestProposedRowsAreAppliedExactly(t *testing.T) {
	cases{
		"inserts, updates and deletes": func(b *books) {
			b.create(stockRows, "stock")
			b.proposes(`UPDATE stock SET n = n + 1, note = E'a "b", \\ (c)\n é'; UPDATE stock SET n = NULL WHERE id = 1; DELETE FROM stock WHERE id = 2; INSERT INTO stock VALUES (3, 30, '')`)
		},
		"cascades and changes of key": func(b *books) {
			b.create(stockRows+lineRows, "stock", "lines")
			b.proposes(`DELETE FROM stock WHERE id = 1; UPDATE stock SET id = 5 WHERE id = 2; INSERT INTO stock VALUES (6); INSERT INTO lines VALUES (6, 6)`)
		},
		"unique values that change places": func(b *books) {
			b.create(stockRows+`ALTER TABLE stock ADD UNIQUE (n)`, "stock")
			b.proposes(`UPDATE stock SET n = 0 WHERE id = 1; UPDATE stock SET n = 10 WHERE id = 2; UPDATE stock SET n = 20 WHERE id = 1`)
		},
		"what a trigger does is done once": func(b *books) {
			b.create(stockRows+`CREATE TABLE totals (id int PRIMARY KEY, n int); INSERT INTO totals VALUES (1, 30);
				CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE totals SET n = n + NEW.n - OLD.n; RETURN NULL; END $$;
				CREATE TRIGGER add AFTER UPDATE ON stock FOR EACH ROW EXECUTE FUNCTION add()`, "stock", "totals")
			b.proposes(`UPDATE stock SET n = n * 2`)
		},
		"partitions": func(b *books) {
			b.create(`CREATE TABLE stock (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF stock FOR VALUES FROM (0) TO (10);
				CREATE TABLE high (n int, id int NOT NULL); ALTER TABLE stock ATTACH PARTITION high DEFAULT; INSERT INTO stock VALUES (1, 1), (11, 11)`, "stock")
			b.wantJSON(b.rehearse(`UPDATE stock SET n = 0`).Summary().Unshown, "[]")
			b.proposes(`UPDATE stock SET id = 12 WHERE id = 1; UPDATE stock SET n = 5`)
		},
		"the values are those that were shown, and the SQL is not run again": func(b *books) {
			b.create(`CREATE TABLE stock (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, token uuid DEFAULT gen_random_uuid())`, "stock")
			r := b.rehearse(`INSERT INTO stock DEFAULT VALUES`)
			b.applies(r)
			b.wantContents(fmt.Sprintf("(1,%s)", *r.Page(0, 1)[0].New["token"]))
		},
		"they count as the worker's": func(b *books) {
			b.create(stockRows, "stock")
			before := b.contents()
			b.applies(b.rehearse(`UPDATE stock SET n = 0`))
			part, _ := b.apply(target.Undo{Selection: target.Selection{Executor: "agent", Scope: "stock", Since: b.changes(b.worked())[0].Time}})
			b.wantJSON(part.State, `"done"`)
			b.wantContents(before)
		},
		"they are applied once, even if the rows are as before again": func(b *books) {
			b.create(stockRows, "stock")
			r := b.rehearse(`UPDATE stock SET n = 11 WHERE id = 1`, "stock/1")
			b.wantJSON(b.applyRows(r, "once", true).State, `"done"`)
			b.person(`UPDATE stock SET n = 10 WHERE id = 1`)
			for _, apply := range []bool{false, true} {
				if part := b.applyRows(r, "once", apply); part.State != wire.UndoRefused || !strings.Contains(part.Conflicts[0].Detail, "has a receipt") {
					b.t.Errorf("a second time: %s", asJSON(part))
				}
			}
			b.wantValue(`SELECT n FROM stock WHERE id = 1`, "10")
		},
	}.onNewest(t)
}

func TestProposedRowsThatCanNoLongerApply(t *testing.T) {
	cases{
		"any change of a row stops them all": func(b *books) {
			b.create(stockRows, "stock")
			r := b.rehearse(`UPDATE stock SET n = 0`)
			b.person(`UPDATE stock SET note = 'ordered' WHERE id = 2`)
			c := b.cannotApply(r, true, "has changed this row")
			b.wantJSON([]wire.Row{c.Key, c.Left, c.Now}, `[{"id":"2"},{"note":""},{"note":"ordered"}]`)
			b.person(`UPDATE stock SET note = '' WHERE id = 2`)
			b.applies(r)
		},
		"an ignored column does not": func(b *books) {
			b.exec(b.owner, stockRows)
			b.record(wire.Protection{Resource: "stock", Ignore: []string{"note"}})
			r := b.rehearse(`UPDATE stock SET n = 0 WHERE id = 1`)
			b.person(`UPDATE stock SET note = 'seen'`)
			b.applies(r)
			b.wantContents("(1,0,seen) (2,20,seen)")
		},
		"a row that is gone, one that has come, and a new child": func(b *books) {
			b.create(stockRows+lineRows, "stock", "lines")
			update, insert, remove := b.rehearse(`UPDATE stock SET n = 0 WHERE id = 2`), b.rehearse(`INSERT INTO stock VALUES (3)`), b.rehearse(`DELETE FROM stock WHERE id = 1`)
			b.person(`DELETE FROM stock WHERE id = 2; INSERT INTO stock VALUES (3, 7); INSERT INTO lines VALUES (9, 1)`)
			b.cannotApply(update, true, "deleted this row")
			b.wantJSON(b.cannotApply(insert, true, "made a row with this key").Now, "null")
			b.cannotApply(remove, true, "that is to stay")
		},
		"a row that left the scope is not shown": func(b *books) {
			b.exec(b.owner, stockRows)
			b.record(wire.Protection{Resource: "stock", Scope: "stock/{n}"})
			r := b.rehearse(`UPDATE stock SET note = 'mine' WHERE id = 1`, "stock/10")
			b.person(`UPDATE stock SET n = 99, note = 'theirs' WHERE id = 1`)
			b.wantJSON(b.cannotApply(r, true, "another scope").Now, "null")
		},
		"a row whose parent left the scope is not written": func(b *books) {
			b.exec(b.owner, stockRows+lineRows+`CREATE UNIQUE INDEX ON stock (id, n)`)
			b.record(wire.Protection{Resource: "lines", Scope: "stock/{stock->n}"})
			r := b.rehearse(`DELETE FROM lines WHERE id = 1`, "stock/10")
			b.person(`UPDATE stock SET n = 99 WHERE id = 1`)
			b.cannotApply(r, false, "outside the scopes of the proposal")
		},
		"a cascade to a table with no record": func(b *books) {
			b.create(stockRows+lineRows, "stock")
			b.cannotApply(b.rehearse(`DELETE FROM stock WHERE id = 1`), true, "a row of public.lines")
			b.wantValue(`SELECT count(*) FROM lines`, "2")
		},
		"a trigger that gives another value each time": func(b *books) {
			b.create(stockRows+`CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.note := gen_random_uuid(); RETURN NEW; END $$;
				CREATE TRIGGER stamp BEFORE UPDATE ON stock FOR EACH ROW EXECUTE FUNCTION stamp()`, "stock")
			r := b.rehearse(`UPDATE stock SET n = 0`)
			b.cannotApply(r, false, "whenever the proposal writes")
			b.record(wire.Protection{Resource: "stock", Ignore: []string{"note"}})
			b.applies(r)
		},
		"the worker's login has lost a privilege": func(b *books) {
			b.create(stockRows, "stock")
			update, remove := b.rehearse(`UPDATE stock SET n = 0 WHERE id = 1`), b.rehearse(`DELETE FROM stock WHERE id = 2`)
			b.exec(b.owner, fmt.Sprintf(`REVOKE UPDATE, DELETE ON stock FROM %[1]s; GRANT UPDATE (note) ON stock TO %[1]s`, b.worker))
			b.cannotApply(update, true, "the privilege UPDATE (n)")
			b.cannotApply(remove, true, "the privilege DELETE")
			b.cannotRehearse(`UPDATE stock SET n = 0`, fence.Invalid, "permission denied")
			b.exec(b.owner, `GRANT UPDATE (n) ON stock TO `+b.worker+`; ALTER TABLE stock ENABLE ROW LEVEL SECURITY`)
			b.cannotApply(update, true, "row security now binds")
			b.exec(superuser, `ALTER TABLE stock DISABLE ROW LEVEL SECURITY; ALTER ROLE `+b.worker+` NOLOGIN`)
			b.cannotApply(update, true, "can no longer log in")
			b.exec(superuser, `ALTER ROLE `+b.worker+` LOGIN`)
			b.applies(update)
		},
		"the table has changed": func(b *books) {
			b.create(stockRows, "stock")
			r := b.rehearse(`UPDATE stock SET n = 500 WHERE id = 1`)
			b.exec(b.owner, `ALTER TABLE stock ADD CONSTRAINT small CHECK (n < 100)`)
			b.cannotApply(r, true, `with the proposed values the row would break the check "small"`)
			b.exec(b.owner, `ALTER TABLE stock DROP COLUMN n`)
			b.cannotApply(r, true, "UPDATE (n)")
			b.protect(wire.Protection{Resource: "stock", Scope: "stock/{id}"})
			b.cannotApply(r, true, "keeps no record any more")
		},
	}.onNewest(t)
}
