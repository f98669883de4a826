package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const (
	itemsTable = `CREATE TABLE items (id int PRIMARY KEY, qty int, note text); INSERT INTO items VALUES (1, 10, 'a'), (2, 20, 'b'), (3, 30, NULL);`
	// The lines of order 1 go with it, and the notes on those lines lose their line.
	orderTables = `CREATE TABLE orders (id int PRIMARY KEY, total int NOT NULL DEFAULT 0);
		CREATE TABLE lines (id int PRIMARY KEY, order_id int NOT NULL REFERENCES orders ON DELETE CASCADE ON UPDATE CASCADE, qty int);
		CREATE TABLE notes (id int PRIMARY KEY, line_id int REFERENCES lines ON DELETE SET NULL);
		INSERT INTO orders VALUES (1, 3), (2, 3); INSERT INTO lines VALUES (1, 1, 1), (2, 1, 2), (3, 2, 3); INSERT INTO notes VALUES (1, 1), (2, 3);`
	// The trigger's name puts it before the fence's, so its changes are recorded before their causes.
	totalTrigger = `CREATE FUNCTION keep_total() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			UPDATE orders SET total = total - OLD.qty WHERE id = OLD.order_id; UPDATE orders SET total = total + NEW.qty WHERE id = NEW.order_id; RETURN NULL; END $$;
		CREATE TRIGGER a_total AFTER INSERT OR UPDATE OR DELETE ON lines FOR EACH ROW EXECUTE FUNCTION keep_total();`
	versionTrigger = `ALTER TABLE items ADD version int NOT NULL DEFAULT 0;
		CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.version := OLD.version + 1; RETURN NEW; END $$;
		CREATE TRIGGER bump BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION bump();`
	seatsTable = `CREATE TABLE seats (id int PRIMARY KEY, place int NOT NULL UNIQUE); INSERT INTO seats SELECT i, i FROM generate_series(1, 40) i;`
)

func TestUndoIsExact(t *testing.T) {
	cases{
		"inserts, updates and deletes": func(b *books) {
			b.create(itemsTable, "items")
			b.restores(`UPDATE items SET qty = 0`, `DELETE FROM items WHERE id = 2; INSERT INTO items VALUES (4, 4, ''), (2, 0, 'new')`,
				`UPDATE items SET id = 9, note = 'moved' WHERE id = 1`, `INSERT INTO items VALUES (5); DELETE FROM items WHERE id IN (3, 5)`)
		},
		"every type, under odd settings": func(b *books) {
			b.create(`CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (a int, b text); CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
				CREATE TABLE "Odd ""One""" (id numeric PRIMARY KEY, "a%s b" float8, r real, j json, jb jsonb, ts timestamptz, d date, iv interval, by bytea, m money, ar int[], tx text,
					c char(4), bt bit(3), e mood, p pair, dm positive, x xml, pt point, rg tstzrange, ip inet, bo bool, rc regclass, t2 text COLLATE "C", t3 text COLLATE "POSIX");
				INSERT INTO "Odd ""One""" VALUES (1.50, 0.1 + 0.2::float8, 'NaN', '{"a": 1,  "a": 2}', 'null', '2024-03-04 05:06:07.000008+02', '2024-03-04', '-1 day +2 hours', '\x005c22', 12.34,
					'[0:1]={1,NULL}', E' "q" \\ (,) \n', 'ab', '101', 'ok', ROW(NULL, NULL), 5, 'text<a/>', '(1e-300,2)', '[2024-01-01,)', '10.0.0.1', true, '"Odd ""One"""', '', 'NULL')`)
			b.record(wire.Protection{Resource: `"Odd ""One"""`, Scope: "odd/{id}"})
			const odd = `SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET extra_float_digits = -10; SET TimeZone = 'Asia/Kolkata'; SET bytea_output = escape; `
			b.restores(odd + `DELETE FROM "Odd ""One"""`)
			b.restores(odd + `UPDATE "Odd ""One""" SET id = 1.5`)
			b.restores(odd + `UPDATE "Odd ""One""" SET "a%s b" = 0.3, j = '{"a": 2}', jb = NULL, ts = now(), d = '1/2/2020', iv = '-1 day -2 hours', ar = '{1,NULL}', p = NULL, tx = '', rc = 'pg_class', t2 = NULL`)
		},
		"dates, under odd settings": func(b *books) {
			b.create(`CREATE TABLE days (id date PRIMARY KEY, at timestamptz); INSERT INTO days VALUES ('2024-03-04', '2024-03-04 05:06:07+00')`)
			b.record(wire.Protection{Resource: "days", Scope: "days"})
			b.restores(`SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata'; UPDATE days SET at = now()`)
		},
		"cascades": func(b *books) {
			b.create(orderTables, "orders", "lines", "notes")
			b.restores(`DELETE FROM orders WHERE id = 1`, `UPDATE orders SET id = 7 WHERE id = 2`, `INSERT INTO orders VALUES (1); INSERT INTO lines VALUES (9, 1, 9)`)
		},
		"rows that refer to each other": func(b *books) {
			b.create(`CREATE TABLE people (id int PRIMARY KEY, boss int REFERENCES people ON DELETE RESTRICT); INSERT INTO people VALUES (1, 2), (2, 1), (3, 3)`, "people")
			b.restores(`DELETE FROM people`, `INSERT INTO people VALUES (4, 5), (5, 4)`)
		},
		"swapped unique values": func(b *books) {
			b.create(seatsTable+orderTables, "seats", "orders", "lines", "notes")
			b.restores(`UPDATE seats SET place = 0 WHERE id = 1; DELETE FROM orders WHERE id = 1; UPDATE seats SET place = 1 WHERE id = 2; UPDATE seats SET place = 2 WHERE id = 1`)
			b.restores(`UPDATE seats SET place = -place`, `UPDATE seats SET place = 41 + place`)
		},
		"unique values in a row": func(b *books) {
			b.create(seatsTable, "seats")
			b.restores(`UPDATE seats SET place = place - 1`)
		},
		"swapped keys": func(b *books) {
			b.create(`CREATE TABLE items (id int PRIMARY KEY DEFERRABLE, note text); INSERT INTO items VALUES (1, 'a'), (2, 'b')`, "items")
			b.restores(`UPDATE items SET id = 3 - id`)
		},
		"generated and identity columns": func(b *books) {
			b.create(`CREATE TABLE items (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, serial int GENERATED ALWAYS AS IDENTITY, qty int, twice int GENERATED ALWAYS AS (qty * 2) STORED);
				INSERT INTO items (qty) VALUES (1), (2), (3), (4)`, "items")
			if b.value(`current_setting('server_version_num')::int >= 180000`) == "true" {
				b.create(`ALTER TABLE items ADD thrice int GENERATED ALWAYS AS (qty * 3) VIRTUAL`)
			}
			b.restores(`DELETE FROM items WHERE id = 1`, `UPDATE items SET qty = 0`, `UPDATE items SET serial = DEFAULT WHERE id = 2`, `UPDATE items SET id = DEFAULT WHERE id = 3`)
		},
		"partitions": func(b *books) {
			b.create(`CREATE TABLE items (id int PRIMARY KEY, qty int, note text) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF items FOR VALUES FROM (0) TO (10);
				CREATE TABLE tags (id int PRIMARY KEY, item int REFERENCES items ON UPDATE CASCADE ON DELETE CASCADE)`, "items", "tags")
			b.create(`CREATE TABLE high (note text, gone int, qty int, id int NOT NULL); ALTER TABLE high DROP gone; ALTER TABLE items ATTACH PARTITION high FOR VALUES FROM (10) TO (20)`)
			b.person(`INSERT INTO items VALUES (1, 1, 'a'), (2, 2, 'b'), (11, 3, 'c'), (12, 4, 'd'); INSERT INTO tags VALUES (1, 1), (2, 12)`)
			b.restores(`UPDATE items SET id = 15 WHERE id = 1`, `UPDATE high SET qty = 0`, `DELETE FROM items WHERE id IN (2, 12)`)
		},
		"a unique index for a key": func(b *books) {
			b.create(`CREATE TABLE items (id int NOT NULL, qty int, UNIQUE (id) INCLUDE (qty)); INSERT INTO items VALUES (1, NULL)`, "items")
			b.restores(`UPDATE items SET qty = 1`)
		},
		"a trigger's work is not done twice": func(b *books) {
			b.create(orderTables+totalTrigger, "orders", "lines", "notes")
			b.restores(`UPDATE lines SET qty = qty * 10`, `INSERT INTO lines VALUES (4, 2, 7)`, `DELETE FROM lines WHERE id = 2`)
			b.restores(`DELETE FROM orders WHERE id = 1`)
		},
		"a trigger keeps an ignored column": func(b *books) {
			b.create(orderTables+totalTrigger, "lines", "notes")
			b.record(wire.Protection{Resource: "orders", Ignore: []string{"total"}})
			b.work(`UPDATE lines SET qty = 100 WHERE id = 1`)
			b.person(`INSERT INTO lines VALUES (4, 1, 5)`)
			b.undo()
			b.wantValue(`SELECT total FROM orders WHERE id = 1`, "8")
		},
		"a trigger writes its own row, and a log": func(b *books) {
			b.create(itemsTable+`CREATE TABLE log (id serial PRIMARY KEY, what text);
				CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
					UPDATE items SET note = 'has ' || qty WHERE id = NEW.id; INSERT INTO log (what) VALUES (TG_OP); RETURN NULL; END $$;
				CREATE TRIGGER a_note AFTER UPDATE OF qty OR INSERT ON items FOR EACH ROW EXECUTE FUNCTION note()`, "items", "log")
			b.restores(`UPDATE items SET qty = 0; UPDATE items SET qty = 1`, `DELETE FROM items WHERE id = 1`)
		},
		"a trigger makes children": func(b *books) {
			b.create(itemsTable+`CREATE TABLE stock (id int PRIMARY KEY REFERENCES items, n int);
				CREATE FUNCTION stock() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO stock VALUES (NEW.id, 0); RETURN NULL; END $$;
				CREATE CONSTRAINT TRIGGER stock AFTER INSERT ON items INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stock()`, "items", "stock")
			b.restores(`INSERT INTO items VALUES (4)`, `DELETE FROM items WHERE id = 1`)
		},
	}.onEachVersion(t)
}

func TestUndoKeepsOtherPeoplesWork(t *testing.T) {
	cases{
		"another column": func(b *books) {
			b.create(itemsTable, "items")
			b.work(`UPDATE items SET qty = 0`)
			b.person(`UPDATE items SET note = 'mine' WHERE id = 1`)
			b.work(`UPDATE items SET qty = 1`)
			part := b.undo()
			b.wantContents("(1,10,mine) (2,20,b) (3,30,)")
			b.wantJSON(part, `{"target":"","state":"done","counts":[{"target":"","resource":"public.items","inserts":0,"updates":6,"deletes":0}],"transactions":2,"conflicts":[],"conflict_count":0}`)
		},
		"another column of a row whose key changed": func(b *books) {
			b.create(itemsTable+`CREATE FUNCTION forbid() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no deletes'; END $$;
				CREATE TRIGGER forbid BEFORE DELETE ON items FOR EACH ROW EXECUTE FUNCTION forbid()`, "items")
			b.work(`UPDATE items SET id = id + 10`, `UPDATE items SET id = id + 10, qty = 0 WHERE id = 11`)
			b.person(`UPDATE items SET note = 'mine' WHERE id > 12`)
			b.undo()
			b.wantContents("(1,10,mine) (2,20,b) (3,30,mine)")
		},
		"keys that passed from row to row": func(b *books) {
			b.create(itemsTable, "items")
			b.work(`UPDATE items SET id = 4 WHERE id = 3`, `UPDATE items SET id = 3 WHERE id = 2`)
			b.person(`DELETE FROM items WHERE id = 3`)
			b.refuses("someone has since deleted this row")
		},
		"the same column": func(b *books) {
			b.create(itemsTable, "items")
			b.work(`UPDATE items SET qty = 0`)
			b.person(`UPDATE items SET qty = 5, note = 'mine' WHERE id = 2`)
			c := b.refuses("someone has since changed what the worker wrote").Conflicts[0]
			b.wantJSON([]any{c.Resource, c.Key, c.Left, c.Now}, `["public.items",{"id":"2"},{"qty":"0"},{"qty":"5"}]`)
			b.wantJSON(b.plan(target.Undo{Selection: b.worked()}).Conflicts, asJSON([]wire.Conflict{c}))
		},
		"between two of the worker's changes": func(b *books) {
			b.create(itemsTable, "items")
			b.work(`UPDATE items SET qty = 0 WHERE id = 1`)
			b.person(`UPDATE items SET qty = 5 WHERE id = 1`)
			b.work(`UPDATE items SET qty = 6 WHERE id = 1`)
			b.refuses("someone has since changed what the worker wrote")
			b.skips(1)
			b.wantContents("(1,5,a) (2,20,b) (3,30,)")
		},
		"rows that came and went": func(b *books) {
			b.create(itemsTable, "items")
			b.work(`INSERT INTO items VALUES (4)`, `DELETE FROM items WHERE id = 1`, `UPDATE items SET qty = 0 WHERE id = 2`, `UPDATE items SET qty = 0 WHERE id = 3`)
			b.person(`UPDATE items SET note = 'mine' WHERE id = 4; INSERT INTO items VALUES (1); DELETE FROM items WHERE id = 2`)
			if part := b.refuses("someone has since"); part.ConflictCount != 3 {
				b.t.Fatal(asJSON(part))
			}
			b.skips(3)
			b.wantContents("(1,,) (3,30,) (4,,mine)")
		},
		"a row that moved to another scope": func(b *books) {
			b.create(itemsTable)
			b.record(wire.Protection{Resource: "items", Scope: "items/{note}"})
			b.work(`UPDATE items SET qty = 0 WHERE id = 1`)
			b.person(`UPDATE items SET note = 'elsewhere', qty = 7 WHERE id = 1`)
			b.wantJSON(b.refuses("another scope").Conflicts[0].Now, "null")
		},
		"a trigger that needs its row's parent": func(b *books) {
			b.create(`CREATE FUNCTION needs() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
				EXECUTE format('SELECT 1 / count(*) FROM %I WHERE id = $1', TG_ARGV[0]) USING coalesce(NEW.id, OLD.id); RETURN coalesce(NEW, OLD); END$$;
				CREATE TABLE t0 (id int PRIMARY KEY); INSERT INTO t0 VALUES (1)`, "t0")
			deletes, inserts := "DELETE FROM t0;", "INSERT INTO t0 VALUES (2);"
			for i := 1; i < 6; i++ { // so many that no order is right by chance
				b.create(fmt.Sprintf(`CREATE TABLE t%d (id int PRIMARY KEY REFERENCES t%d); INSERT INTO t%[1]d VALUES (1);
					CREATE TRIGGER needs BEFORE INSERT OR DELETE ON t%[1]d FOR EACH ROW EXECUTE FUNCTION needs(t%[2]d)`, i, i-1), fmt.Sprint("t", i))
				deletes, inserts = fmt.Sprintf("DELETE FROM t%d;", i)+deletes, inserts+fmt.Sprintf("INSERT INTO t%d VALUES (2);", i)
			}
			b.restores(deletes, inserts)
		},
		"a row whose parent moved to another scope": func(b *books) {
			b.create(fmt.Sprintf(parentTables, "") + orderRows)
			b.record(wire.Protection{Resource: "lines", Scope: linesScope})
			b.work(`UPDATE lines SET n = 0 WHERE id = 20`)
			b.person(`UPDATE orders SET store = 'd' WHERE id = 2; UPDATE lines SET n = 7 WHERE id = 20`)
			b.wantJSON(b.refuses("someone has since").Conflicts[0].Now, `{"n":"7"}`)
			narrow := target.Undo{Selection: b.worked()}
			narrow.Within = []fence.Scope{"stores/c"}
			b.wantJSON(b.refusesTo(narrow, `in "n"; the values are not shown`).Conflicts[0].Now, "null")
		},
		"their child of the worker's row": func(b *books) {
			b.create(orderTables, "orders")
			b.work(`INSERT INTO orders VALUES (3)`, `INSERT INTO orders VALUES (4)`)
			b.person(`INSERT INTO lines VALUES (4, 3, 1)`)
			b.refuses("a row of public.lines that is to stay refers to this one")
			b.skips(1)
			b.wantContents("(1,3) (2,3) (3,0)")
			b.wantValue(`SELECT count(*) FROM lines`, "4")
		},
		"their child that is not committed yet": func(b *books) {
			b.create(orderTables, "orders", "lines")
			b.work(`INSERT INTO orders VALUES (3)`)
			tx := b.begin(b.app, pgx.ReadCommitted, "", `INSERT INTO lines VALUES (4, 3, 1)`)
			u := target.Undo{Selection: b.worked(), ApplyURL: b.url(b.app), Grant: b.open(fence.Root)}
			done := make(chan string)
			go func() {
				part, err := b.Undo(b.ctx, u)
				done <- asJSON([]any{part, err})
			}()
			b.awaitLock()
			b.must(tx.Commit(b.ctx))
			if result := <-done; !strings.Contains(result, "refers to this one") {
				b.t.Fatal(result)
			}
			b.wantValue(`SELECT count(*) FROM lines`, "4")
		},
		"a parent, a unique value and a check": func(b *books) {
			b.create(orderTables+`CREATE TABLE users (id int PRIMARY KEY, email text, low int, high int, CHECK (low < high)); CREATE UNIQUE INDEX ON users (lower(email)) WHERE id < 100;
				INSERT INTO users VALUES (1, 'a', 1, 9), (2, 'b', 5, 9), (3, 'c', 1, 9)`, "orders", "lines", "notes", "users")
			b.work(`DELETE FROM lines WHERE id = 2`, `UPDATE users SET email = 'z' WHERE id = 1`, `UPDATE users SET low = 0 WHERE id = 2`, `UPDATE users SET email = 'y' WHERE id = 3`)
			b.person(`DELETE FROM orders WHERE id = 1; INSERT INTO users VALUES (4, 'A'), (100, 'c'); UPDATE users SET high = 2 WHERE id = 2`)
			text := asJSON(b.skips(3))
			for _, cause := range []string{"the row of public.orders that it referred to is gone", "must be unique", "would break the check"} {
				if !strings.Contains(text, cause) {
					b.t.Fatalf("no conflict says %q: %s", cause, text)
				}
			}
			b.wantValue(`SELECT string_agg(email, '' ORDER BY id) FROM users`, "zbcAc")
		},
		"transactions are left out whole, with those that they built on": func(b *books) {
			b.create(itemsTable, "items")
			b.work(`UPDATE items SET qty = 11 WHERE id = 1; UPDATE items SET note = 'x' WHERE id = 3`, `UPDATE items SET note = 'y' WHERE id = 1`,
				`UPDATE items SET qty = 0 WHERE id = 1`, `UPDATE items SET qty = 11 WHERE id = 1; UPDATE items SET qty = 0 WHERE id = 2`)
			b.person(`UPDATE items SET qty = 5 WHERE id = 2`)
			part := b.skips(3)
			b.wantContents("(1,11,a) (2,5,b) (3,30,x)")
			if part.Transactions != 1 || !strings.Contains(part.Skipped[0].Detail, part.Skipped[1].Transaction) || part.Skipped[2].Detail != "it has a conflict" {
				b.t.Fatal(asJSON(part))
			}
			b.person(`UPDATE items SET qty = 0 WHERE id = 2`)
			b.undo()
			b.wantContents("(1,10,a) (2,20,b) (3,30,)")
		},
	}.onNewest(t)
}

// awaitLock waits until a session of this database waits for a lock.
func (b *books) awaitLock() {
	testserver.Eventually(b.t, "a session to wait for a lock", func() bool {
		return b.value(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) != "0"
	})
}

func TestUndoRefusesWhatCannotBeExact(t *testing.T) {
	cases{
		"a cascade into a table with no record": func(b *books) {
			b.create(orderTables, "orders")
			b.work(`DELETE FROM orders WHERE id = 1`)
			b.refuses("rows of public.lines, which kept no record")
			b.create("", "lines", "notes")
			b.refuses("rows of public.lines, which kept no record")
		},
		"a cascade whose parent was put back": func(b *books) {
			b.create(orderTables, "orders")
			b.restores(`INSERT INTO orders VALUES (3), (4)`, `DELETE FROM orders WHERE id = 3`)
			b.work(`DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (1, 3)`)
			b.refuses("rows of public.lines, which kept no record")
		},
		"a cascade that the undo itself would cause": func(b *books) {
			b.create(`CREATE TABLE items (id int PRIMARY KEY, serial int GENERATED ALWAYS AS IDENTITY); CREATE TABLE tags (item int REFERENCES items ON DELETE CASCADE);
				INSERT INTO items VALUES (1); INSERT INTO tags VALUES (1)`, "items")
			b.work(`UPDATE items SET serial = DEFAULT`)
			b.refuses("would cascade")
			b.wantValue(`SELECT count(*) FROM tags`, "1")
		},
		"part of a cascade": func(b *books) {
			b.create(orderTables, "orders", "lines", "notes")
			b.work(`DELETE FROM orders WHERE id = 1`)
			s := b.worked()
			s.Scope = "orders"
			b.refusesTo(target.Undo{Selection: s}, "rows of public.lines, which are not selected")
		},
		"part of what a trigger answered": func(b *books) {
			b.create(orderTables+totalTrigger, "orders", "lines")
			before := b.contents()
			b.work(`UPDATE lines SET qty = 0`)
			s := b.worked()
			s.Scope = "lines/1"
			b.refusesTo(target.Undo{Selection: s}, "only a part of it is selected")
			s.Scope = "lines"
			b.apply(target.Undo{Selection: s})
			b.wantContents(before)
		},
		"a trigger that changes the row again": func(b *books) {
			b.create(itemsTable+versionTrigger, "items")
			b.work(`UPDATE items SET qty = 0 WHERE id = 1`, `INSERT INTO items VALUES (4)`)
			b.refuses(`one of your triggers changes "version" again`)
			b.skips(1)
			b.record(wire.Protection{Resource: "items", Ignore: []string{"version"}})
			b.person(`UPDATE items SET note = 'mine' WHERE id = 1`)
			b.undo()
			b.wantValue(`SELECT string_agg(t::text, ' ' ORDER BY id) FROM items t`, "(1,10,mine,3) (2,20,b,0) (3,30,,0)")
		},
		"what its own triggers wrote is taken back after a second attempt too": func(b *books) {
			b.create(itemsTable+versionTrigger+`CREATE TABLE log (id serial PRIMARY KEY);
				CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO log DEFAULT VALUES; RETURN NULL; END $$;
				CREATE TRIGGER note AFTER DELETE ON items FOR EACH ROW EXECUTE FUNCTION note()`, "items", "log")
			b.work(`UPDATE items SET qty = 0 WHERE id = 1`, `INSERT INTO items VALUES (4)`)
			b.refuses("writes outside the scopes of the undo")
			b.apply(target.Undo{Selection: target.Selection{Scope: fence.Root, Epochs: b.worked().Epochs}, SkipConflicts: true})
			b.wantContents("(1,0,a,1) (2,20,b,0) (3,30,,0) | ")
		},
		"a trigger that forbids it, run as the apply login": func(b *books) {
			b.create(itemsTable+`CREATE FUNCTION forbid() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '% may not delete', current_user; END $$;
				CREATE TRIGGER forbid BEFORE DELETE ON items FOR EACH ROW EXECUTE FUNCTION forbid()`, "items")
			b.work(`UPDATE items SET qty = 0; INSERT INTO items VALUES (4)`)
			b.refuses(b.app + " may not delete")
		},
		"an omitted column": func(b *books) {
			b.create(itemsTable)
			b.record(wire.Protection{Resource: "items", Omit: []string{"note"}})
			b.restores(`UPDATE items SET qty = 0`, `DELETE FROM items WHERE id = 3`, `INSERT INTO items VALUES (4, 4, 'secret')`, `UPDATE items SET id = 6 WHERE id = 1`)
			for _, statement := range []string{`UPDATE items SET note = 'x' WHERE id = 1`, `DELETE FROM items WHERE id = 1`, `UPDATE items SET id = 5 WHERE id = 2; INSERT INTO items VALUES (2)`} {
				b.grant = b.open(fence.Root)
				b.work(statement)
				b.refuses("is omitted from the record")
			}
		},
		"missing privileges and row security": func(b *books) {
			b.create(itemsTable+`REVOKE INSERT ON items FROM `+b.app, "items")
			b.work(`DELETE FROM items WHERE id = 1`)
			if part := b.plan(target.Undo{Selection: b.worked()}); part.State != wire.UndoRefused {
				b.t.Fatal(asJSON(part))
			}
			b.refuses("permission denied for table items")
			b.create(`GRANT INSERT ON items TO ` + b.app + `; ALTER TABLE items ENABLE ROW LEVEL SECURITY`)
			b.refuses("row-level security")
		},
		"a record that is switched off": func(b *books) {
			b.create(itemsTable, "items")
			b.work(`UPDATE items SET qty = 0`)
			b.create(`ALTER TABLE items DISABLE TRIGGER picket_fence`)
			b.refuses("run picket protect for it again")
			b.protect(wire.Protection{Resource: "items", Scope: "items/{id}"})
			b.refuses("keeps no record any more")
		},
	}.onNewest(t)
}

func TestUndoAfterAlterTable(t *testing.T) {
	altered := func(work, alter, cause string) func(*books) {
		return func(b *books) {
			b.create(itemsTable, "items")
			b.work(work)
			b.create(alter)
			b.refuses(cause)
			if len(b.changes(b.worked())) == 0 {
				b.t.Fatal("the record is lost")
			}
		}
	}
	const zero, remove = `UPDATE items SET qty = 0`, `DELETE FROM items`
	cases{
		"columns are added, renamed and dropped under one connection": func(b *books) {
			b.create(itemsTable+`ALTER TABLE items ADD spare int`, "items")
			conn := b.connect(b.worker)
			run := func(statement string) {
				_, err := conn.Exec(b.ctx, statement)
				b.must(err)
			}
			run(`SET picket.current_grant = '` + string(b.grant) + `'; SET extra_float_digits = -10`)
			for range 7 { // after five, PostgreSQL keeps its plan
				run(`UPDATE items SET qty = qty + 1`)
			}
			run(`DELETE FROM items WHERE id = 3; INSERT INTO items VALUES (4)`)
			b.create(`ALTER TABLE items RENAME qty TO amount; ALTER TABLE items DROP spare, ALTER note TYPE varchar, ADD weight float8 DEFAULT 0.123456789012`)
			run(`UPDATE items SET amount = 0, weight = 1`)
			changes := b.changes(b.worked())
			b.wantJSON([]any{changes[0].Columns, changes[len(changes)-1].Columns}, `[["id","qty","note","spare"],["id","amount","note","weight"]]`)
			b.undo()
			b.wantContents("(1,10,a,0.123456789012) (2,20,b,0.123456789012) (3,30,,0.123456789012)")
		},
		"a snapshot older than the columns": func(b *books) {
			b.create(itemsTable, "items")
			tx := b.begin(b.worker, pgx.RepeatableRead, b.grant, `SELECT 1`)
			b.create(`ALTER TABLE items RENAME qty TO amount`)
			if _, err := tx.Exec(b.ctx, `UPDATE items SET amount = 0`); sqlState(err) != "40001" {
				b.t.Fatalf("got %v", err)
			}
			b.must(tx.Rollback(b.ctx))
			b.restores(`BEGIN ISOLATION LEVEL REPEATABLE READ; UPDATE items SET amount = 0; COMMIT`)
		},
		"another type":   altered(zero, `ALTER TABLE items ALTER qty TYPE bigint USING qty * 100`, "has since changed its type from integer to bigint"),
		"dropped":        altered(zero, `ALTER TABLE items DROP qty`, `"qty" has since been dropped`),
		"replaced":       altered(remove, `ALTER TABLE items DROP qty, ADD qty int`, "has since been replaced"),
		"unknown values": altered(remove, `ALTER TABLE items ADD token uuid DEFAULT gen_random_uuid()`, `"token" was added since`),
		"another key":    altered(zero, `ALTER TABLE items DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (id, qty)`, "the table's key"),
	}.onNewest(t)
}

func TestUndoHappensOnceAndCanBeUndone(t *testing.T) {
	newestBooks(t, func(t *testing.T, b *books) {
		b.reset()
		b.create(itemsTable, "items")
		before := b.contents()
		b.work(`UPDATE items SET qty = qty + 1`, `DELETE FROM items WHERE id = 3`)
		after := b.contents()

		var stages []string
		u := target.Undo{Selection: target.Selection{Scope: "items"}, Progress: func(stage string, _, _ int64) { stages = append(stages, stage) }}
		_, first := b.apply(u)
		b.wantContents(before)
		b.wantJSON(slices.Compact(stages), `["reading","locking","checking","writing","verifying","committing"]`)
		if by := b.changes(b.worked())[0].UndoneBy; by != first {
			t.Fatalf("undone by %d, want %d", by, first)
		}

		scopes, err := b.UndoScopes(b.ctx, u.Selection, 32)
		b.must(err)
		if part, _ := b.apply(u); len(scopes) > 0 || part.Already != 4 || part.Transactions != 0 {
			t.Fatal(scopes, asJSON(part))
		}
		b.wantContents(before)

		b.apply(target.Undo{Selection: target.Selection{Epochs: []fence.Epoch{first}}})
		b.wantContents(after)
		b.apply(u)
		b.wantContents(before)
	})
}

func TestAHoldEndsAnUndo(t *testing.T) {
	newestBooks(t, func(t *testing.T, b *books) {
		b.reset()
		b.create(itemsTable, "items")
		before := b.contents()
		b.work(`UPDATE items SET qty = 0`)
		after := b.contents()
		grant := b.open("items")
		_, err := b.Undo(b.ctx, target.Undo{ApplyURL: b.url(b.app), Grant: grant, Progress: func(stage string, _, _ int64) {
			if stage == "committing" {
				b.wantClear(b.hold("items", grant))
			}
		}})
		if err == nil {
			t.Fatal("the undo outlived its grant")
		}
		b.wantContents(after)
		_, err = b.Undo(b.ctx, target.Undo{ApplyURL: b.url(b.app), Grant: grant})
		wantError(t, err, fence.ReceiverHeld)
		b.undo()
		b.wantContents(before)
	})
}

func TestAnUndoLeavesNothingInAPooledSession(t *testing.T) {
	t.Parallel()
	b := newBooks(t, testserver.SharedPostgres(t))
	b.reset()
	b.create(itemsTable, "items")
	before := b.contents()
	pooled := testserver.PgBouncer(t, b.server, 1, b.app).URL(b.app, b.name)
	for range 2 {
		b.work(`UPDATE items SET qty = 0`)
		_, err := b.Undo(b.ctx, target.Undo{ApplyURL: pooled, Grant: b.open("items")})
		b.must(err)
		b.wantContents(before)
	}
}
