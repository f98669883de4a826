package postgres_test

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/postgres"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

const stockRows = `CREATE TABLE stock (id int PRIMARY KEY, n int, note text); INSERT INTO stock VALUES (1, 10, ''), (2, 20, '');`

func (s *shop) openFor(method string, scopes ...fence.Scope) fence.Grant {
	s.t.Helper()
	grant, entry := s.mint(scopes[0])
	entry.Also, entry.Request = fence.ScopesOf(scopes[1:]...), &fence.Request{Target: owner.Name, Method: method}
	s.install(target.Batch{Open: []fence.Entry{entry}})
	return grant
}

func (b *books) tryRehearsal(script string, scopes ...fence.Scope) (fence.Epoch, error) {
	if scopes == nil {
		scopes = []fence.Scope{fence.Root}
	}
	grant := b.openFor(target.MethodRehearse, scopes...)
	return grant.Epoch(), postgres.Driver.Rehearse(b.ctx, b.url(b.worker), grant, script)
}

// rehearse runs a script as the worker, and checks that the recorded tables stay as they are.
func (b *books) rehearse(script string, scopes ...fence.Scope) target.Rehearsal {
	b.t.Helper()
	before := b.contents()
	epoch, err := b.tryRehearsal(script, scopes...)
	b.must(err)
	b.wantContents(before)
	return b.rehearsal(epoch)
}

func (b *books) rehearsal(epoch fence.Epoch) target.Rehearsal {
	b.t.Helper()
	r, err := b.target.(target.Rehearser).Rehearsal(b.ctx, epoch)
	b.must(err)
	return r
}

func (b *books) cannotRehearse(script string, code fence.Code, text string) {
	b.t.Helper()
	_, err := b.tryRehearsal(script)
	wantError(b.t, err, code, text)
}

// diff writes each row as its table, then its old and new values.
func diff(r target.Rehearsal) string {
	var lines []string
	for _, c := range r.Page(0, 1000) {
		lines = append(lines, fmt.Sprint(c.Op, " ", c.Scope, " ", asJSON(c.Old), " ", asJSON(c.New)))
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), `"`, "")
}

func TestARehearsalNeverCommits(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		b := newBooks(t, v.private(t, "max_prepared_transactions=2"))
		b.create(stockRows+`CREATE TABLE plain (LIKE stock INCLUDING ALL); CREATE TABLE whole (LIKE stock INCLUDING ALL);
			CREATE TABLE parts (LIKE stock INCLUDING ALL) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parts DEFAULT;
			INSERT INTO plain TABLE stock; INSERT INTO whole TABLE stock; INSERT INTO parts TABLE stock; GRANT TRUNCATE ON whole TO PUBLIC;
			CREATE PROCEDURE commits(statement text) LANGUAGE plpgsql AS $$ BEGIN EXECUTE statement; COMMIT; END $$;
			CREATE FUNCTION runs(statement text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN EXECUTE statement; RETURN 1; END $$`, "stock")
		b.exec(superuser, "GRANT SET ON PARAMETER session_replication_role TO "+b.worker)
		b.protect(wire.Protection{Resource: "plain", Scope: "plain/{id}"})
		b.protect(wire.Protection{Resource: "parts", Scope: "parts/{id}"})
		b.protect(wire.Protection{Resource: "whole", Scope: "whole"})
		b.tables = append(b.tables, "plain", "parts", "whole")
		before := b.contents()

		writes := []string{"UPDATE stock SET n = n + 1", "UPDATE plain SET n = n + 1", "UPDATE part SET n = n + 1", "DELETE FROM plain", "TRUNCATE whole"}
		// Each list is sent one message at a time, whatever the errors, with a write in place of %s.
		ways := [][]string{
			{"%s"},
			{"BEGIN", "%s", "COMMIT"},
			{"BEGIN", "%s", "COMMIT AND CHAIN", "COMMIT"},
			{"BEGIN", "%s", "PREPARE TRANSACTION 'p'", "COMMIT PREPARED 'p'"},
			{"BEGIN", "SET CONSTRAINTS ALL IMMEDIATE", "%s", "COMMIT"},
			{"BEGIN", "%s", "SAVEPOINT s", "SET CONSTRAINTS ALL IMMEDIATE", "ROLLBACK TO s", "COMMIT"},
			{"BEGIN", "SAVEPOINT s", "%s", "ROLLBACK TO s", "%s", "COMMIT"},
			{"BEGIN", "SAVEPOINT s", "%s", "RELEASE s", "COMMIT"},
			{"BEGIN", "%s", "SET picket.current_grant = ''", "COMMIT"},
			{"BEGIN", "%s", "DO $$ BEGIN SET CONSTRAINTS ALL IMMEDIATE; EXCEPTION WHEN OTHERS THEN END $$", "COMMIT"},
			{"SET session_replication_role = replica", "%s"},
			{"CALL commits($q$%s$q$)"},
			{"BEGIN", "DECLARE c CURSOR WITH HOLD FOR SELECT runs($q$%s$q$)", "COMMIT"},
		}
		for _, scopes := range [][]fence.Scope{{fence.Root}, {"stock", "plain", "parts", "whole"}} {
			grant := b.openFor(target.MethodRehearse, scopes...)
			conn := b.connect(b.worker)
			attempt := func(statements ...string) {
				var errs []error
				for _, statement := range append([]string{"CLOSE ALL; RESET ALL; SET picket.current_grant = '" + string(grant) + "'"}, statements...) {
					_, err := conn.Exec(b.ctx, statement)
					errs = append(errs, err)
				}
				if err := errors.Join(errs...); err == nil || !strings.Contains(err.Error(), "cannot commit") && !strings.Contains(err.Error(), "read-only") {
					t.Errorf("%q: %v", statements, err)
				}
			}
			for _, write := range writes {
				for _, way := range ways {
					attempt(strings.Split(strings.ReplaceAll(strings.Join(way, "\n"), "%s", write), "\n")...)
				}
				attempt("BEGIN", write, "COMMIT")
				b.must(b.begin(b.worker, pgx.ReadCommitted, grant, write).Rollback(b.ctx)) // the write itself is allowed
			}
			attempt("UPDATE plain SET n = 0 WHERE set_config('transaction_read_only', 'on', true) = 'on'")
			attempt("SELECT picket.enter('" + string(grant) + "', 'a receipt')")
			b.wantContents(before)
		}
		b.wantValue("SELECT count(*) FROM picket.receipts", "0")

		b.exec(superuser, "ALTER TABLE picket.rehearsing DISABLE TRIGGER ALL")
		b.rejects(b.openFor(target.MethodRehearse, "stock"), writes[0], fence.Forbidden)
		b.wantContents(before)
		b.accepts(b.openFor(target.MethodApply, "stock"), writes[0])
	})
}

func TestRehearsals(t *testing.T) {
	cases{
		"rows are summed up, and savepoints count": func(b *books) {
			b.create(stockRows, "stock")
			r := b.rehearse(`UPDATE stock SET n = 11 WHERE id = 1; SAVEPOINT s; DELETE FROM stock; ROLLBACK TO s; UPDATE stock SET n = n + 1 WHERE id = 1;
				UPDATE stock SET n = 0 WHERE id = 2; UPDATE stock SET n = 20 WHERE id = 2; INSERT INTO stock VALUES (3, 1, 'x'), (4, 1, 'x');
				UPDATE stock SET note = NULL WHERE id = 3; DELETE FROM stock WHERE id = 4 -- the end`, "stock")
			b.wantJSON(diff(r), `"update stock/1 {id:1,n:10,note:} {id:1,n:12,note:}\ninsert stock/3 null {id:3,n:1,note:null}"`)
			b.wantJSON(r.Summary().Counts, `[{"target":"","resource":"public.stock","inserts":1,"updates":1,"deletes":0}]`)
			b.wantJSON([]any{r.Executor(), r.Summary().Login, len(r.Page(1, 5)), len(r.Page(9, 5))}, asJSON([]any{"agent", b.worker, 1, 0}))
			b.wantJSON(b.changes(target.Selection{}), "null")
		},
		"it names what it cannot show or take back": func(b *books) {
			b.create(`CREATE TABLE stock (id serial PRIMARY KEY); CREATE TABLE log (line text); CREATE TABLE plain (id int); CREATE TABLE only_read (id int)`, "stock")
			b.protect(wire.Protection{Resource: "plain", Scope: "plain/{id}"})
			s := b.rehearse(`INSERT INTO stock DEFAULT VALUES; INSERT INTO log VALUES ('x'); INSERT INTO plain VALUES (1); TABLE only_read; CREATE TEMP TABLE scratch AS SELECT 1`).Summary()
			b.wantJSON([]any{s.Unshown, s.Sequences}, `[["public.log","public.plain"],["public.stock_id_seq"]]`)
			b.wantValue(`SELECT (SELECT count(*) FROM log) + (SELECT count(*) FROM plain) || ' ' || nextval('stock_id_seq')`, "0 2")
		},
		"it stays in its scopes, and a hold ends it": func(b *books) {
			b.create(stockRows, "stock")
			b.rehearse(`UPDATE stock SET n = 0`, "stock/1", "stock/2")
			_, err := b.tryRehearsal(`UPDATE stock SET n = 0`, "stock/1", "stock/3")
			wantError(b.t, err, fence.OutOfScope, "covers stock/1, stock/3, not stock/2")

			grant := b.openFor(target.MethodRehearse, "stock/1")
			paused := b.begin(b.worker, pgx.ReadCommitted, grant, `UPDATE stock SET n = 0 WHERE id = 1`)
			b.wantClear(b.hold("stock/1", grant))
			if _, err := paused.Exec(b.ctx, "SELECT 1"); err == nil {
				b.t.Error("the hold left the rehearsal running")
			}
			wantError(b.t, postgres.Driver.Rehearse(b.ctx, b.url(b.worker), grant, ""), fence.ReceiverHeld)
		},
		"a script that ends the transaction changes nothing": func(b *books) {
			b.create(stockRows+`CREATE TABLE log (line text)`, "stock")
			b.cannotRehearse(`BEGIN; INSERT INTO log VALUES ('x'); COMMIT`, fence.Forbidden, "cannot commit")
			b.cannotRehearse(`ROLLBACK; INSERT INTO log VALUES ('x')`, fence.Invalid, "leave out")
			b.cannotRehearse(`ROLLBACK; UPDATE stock SET n = 0; COMMIT`, fence.GrantRequired, "")
			b.cannotRehearse("SELECT 'é';\nSELECT 1;\nUPDATE stock SET m = 0", fence.Invalid, `at line 3: column "m"`)
			b.wantValue(`SELECT (SELECT count(*) FROM log) || ' ' || sum(n) FROM stock`, "0 30")
		},
		"deferred constraints and triggers run, as the worker": func(b *books) {
			b.create(stockRows+`CREATE TABLE lines (id int PRIMARY KEY, stock int REFERENCES stock DEFERRABLE INITIALLY DEFERRED);
				CREATE FUNCTION sign() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE stock SET note = current_user WHERE id = NEW.stock; RETURN NULL; END $$;
				CREATE CONSTRAINT TRIGGER sign AFTER INSERT ON lines DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION sign()`, "stock", "lines")
			b.cannotRehearse(`INSERT INTO lines VALUES (1, 9)`, fence.Invalid, "violates foreign key")
			if got := diff(b.rehearse(`INSERT INTO lines VALUES (1, 2)`)); !strings.Contains(got, "note:"+b.worker) {
				b.t.Errorf("the rows are\n%s", got)
			}
		},
		"a worker cannot keep other rows than it rehearsed": func(b *books) {
			b.create(stockRows, "stock")
			grant, other := b.openFor(target.MethodRehearse, "stock/1"), b.openFor(target.MethodRehearse, "stock/2")
			conn := b.connect(b.worker)
			keep := func(conn *pgx.Conn, grant fence.Grant, rows string) error {
				_, err := conn.Exec(b.ctx, `SELECT picket.keep_rehearsed($1, $2)`, string(grant), rows)
				return pgfence.Translate(err)
			}
			var rows string
			_, err := conn.Exec(b.ctx, `BEGIN; SELECT picket.rehearse('`+string(grant)+`'); UPDATE stock SET n = 11 WHERE id = 1`)
			b.must(err)
			b.must(conn.QueryRow(b.ctx, `SELECT picket.rehearsed()`).Scan(&rows))
			_, err = conn.Exec(b.ctx, `ROLLBACK`)
			b.must(err)
			wantError(b.t, keep(conn, grant, strings.Replace(rows, "(1,11,", "(1,99,", 1)), fence.RequestMismatch)
			wantError(b.t, keep(conn, other, rows), fence.RequestMismatch)
			wantError(b.t, keep(b.connect(b.worker), grant, rows), fence.RequestMismatch)
			wantError(b.t, keep(conn, b.grant, rows), fence.Invalid, "no rehearsal's")
			if err := b.try(b.worker, "", `SELECT setval('picket.proof_0', 1)`); sqlState(err) != "42501" {
				b.t.Errorf("setting the proof: %v", err)
			}
			b.must(keep(conn, grant, rows))
			wantError(b.t, keep(conn, grant, rows), fence.KeyReused)
		},
		"it shows a login nothing that the login cannot read": func(b *books) {
			b.exec(b.owner, stockRows+fmt.Sprintf(`REVOKE SELECT ON stock FROM %[1]s; GRANT SELECT (id, n) ON stock TO %[1]s`, b.worker))
			b.record(wire.Protection{Resource: "stock"})
			b.cannotRehearse(`UPDATE stock SET n = 0`, fence.Forbidden, "may not read the column note")
			b.record(wire.Protection{Resource: "stock", Omit: []string{"note"}})
			b.wantJSON(diff(b.rehearse(`DELETE FROM stock WHERE id = 1`)), `"delete stock/1 {id:1,n:10} null"`)
			b.cannotRehearse(`UPDATE stock SET note = 'secret'`, fence.Forbidden, "which the record omits")
			b.exec(b.owner, `ALTER TABLE stock ENABLE ROW LEVEL SECURITY; CREATE POLICY everything ON stock USING (true)`)
			b.cannotRehearse(`UPDATE stock SET n = 0`, fence.Forbidden, "Row security")
		},
		"an exempt login and an ordinary grant cannot rehearse": func(b *books) {
			b.create(stockRows, "stock")
			wantError(b.t, postgres.Driver.Rehearse(b.ctx, b.url(b.app), b.openFor(target.MethodRehearse, "stock"), ""), fence.Forbidden, "is exempt on public.stock")
			wantError(b.t, postgres.Driver.Rehearse(b.ctx, b.url(b.worker), b.grant, "UPDATE stock SET n = 0; COMMIT"), fence.Invalid, "no rehearsal's")
			b.wantValue(`SELECT sum(n) FROM stock`, "30")
		},
		"a session that could commit after a ROLLBACK cannot rehearse": func(b *books) {
			b.create(stockRows+`CREATE TABLE plain AS TABLE stock`, "stock")
			inSession := func(setting string) error {
				conn := b.connect(b.worker)
				_, err := conn.Exec(b.ctx, setting)
				b.must(err)
				return pgfence.Rehearse(b.ctx, conn, b.openFor(target.MethodRehearse, "stock"), func(tx pgx.Tx) error {
					_, err := tx.Exec(b.ctx, `ROLLBACK; UPDATE plain SET n = 0`)
					return err
				})
			}
			b.protect(wire.Protection{Resource: "plain", Scope: "plain/{id}", ExemptMarked: []string{b.worker}})
			b.rehearse(`UPDATE stock SET n = 0`)
			errs := []error{inSession(`SET picket.unfenced = on`), inSession(`SET picket.current_grant = '` + string(b.grant) + `'`)}
			b.protect(wire.Protection{Resource: "plain", Scope: "plain/{id}", Exempt: []string{b.worker}})
			errs = append(errs, inSession(`RESET ALL`))
			b.wantValue(`SELECT sum(n) FROM plain`, "30")
			for i, text := range []string{"is exempt on public.plain", "carries another grant", "is exempt on public.plain"} {
				wantError(b.t, errs[i], fence.Forbidden, text)
			}
		},
		"database/sql": func(b *books) {
			b.create(stockRows, "stock")
			db, err := sql.Open("pgx", b.url(b.worker))
			b.must(err)
			defer db.Close()
			grant := b.openFor(target.MethodRehearse, "stock")
			if err := pgfence.RehearseSQL(b.ctx, db, grant, (*sql.Tx).Rollback); !errors.Is(err, pgfence.ErrEndedEarly) {
				b.t.Errorf("after a rollback: %v", err)
			}
			wantError(b.t, pgfence.RehearseSQL(b.ctx, db, grant, (*sql.Tx).Commit), fence.Forbidden, "cannot commit")
			b.must(pgfence.RehearseSQL(b.ctx, db, grant, func(tx *sql.Tx) error {
				_, err := tx.Exec(`DELETE FROM stock WHERE id = $1`, 2)
				return err
			}))
			b.wantJSON(diff(b.rehearsal(grant.Epoch())), `"delete stock/2 {id:2,n:20,note:} null"`)
			b.wantValue(`SELECT count(*) FROM stock`, "2")
		},
	}.onNewest(t)
}

func TestTheLimitsOfRehearsals(t *testing.T) {
	newestBooks(t, func(t *testing.T, b *books) {
		b.reset()
		b.create(stockRows, "stock")
		insert := func(rows, bytes int) string {
			return fmt.Sprintf(`INSERT INTO stock SELECT 2 + i, 0, repeat('x', %d) FROM generate_series(1, %d) i`, bytes, rows)
		}
		b.cannotRehearse(insert(wire.MaxRehearsedChanges+1, 0), fence.TooLarge, "makes more")
		b.cannotRehearse(insert(wire.MaxRehearsedChanges, 0)+"; SET picket.rehearsed_changes = 0; DELETE FROM stock WHERE id = 1", fence.TooLarge, "makes more")
		b.cannotRehearse(insert(1, wire.MaxRehearsedBytes), fence.TooLarge, "is larger")
		b.applies(b.rehearse(insert(wire.MaxRehearsedChanges, 0)))
		b.wantValue(`SELECT count(*) FROM stock`, fmt.Sprint(2+wire.MaxRehearsedChanges))
		b.person(`DELETE FROM stock WHERE id > 2`)

		// These stand in for a worker's earlier rehearsals. Only their sizes and times count.
		earlier := func(from, count, bytes int, action, age string) {
			b.exec(b.owner, fmt.Sprintf(`INSERT INTO picket.rehearsals (epoch, executor, scopes, time, salt, rows, action)
				SELECT %d + i, 'agent', 'stock', now() - interval '%s' + i * interval '1 ms', gen_random_uuid(), repeat('x', %d), %s || i FROM generate_series(1, %d) i`, from, age, bytes, action, count))
		}
		sweep := func(unfinished ...string) {
			b.must(b.target.(target.Rehearser).SweepRehearsals(b.ctx, func(actions []string) ([]string, error) {
				return slices.DeleteFunc(actions, func(name string) bool { return !slices.Contains(unfinished, name) }), nil
			}))
		}
		const kept = `SELECT count(*) FILTER (WHERE action IS NULL) || ' ' || coalesce(string_agg(action, ' ' ORDER BY action), '') FROM picket.rehearsals`
		earlier(1000, 40, 1, "NULL", "2 hours")
		earlier(2000, 4, wire.MaxProposedBytes/4, "'big'", "40 days")
		r := b.rehearse(`UPDATE stock SET n = 0`)
		b.wantValue(kept, "32 big1 big2 big3 big4")
		wantError(t, r.Propose(b.ctx, "small"), fence.TooLarge, "Wait until")

		sweep("big1", "big2", "big3")
		b.must(r.Propose(b.ctx, "small"))
		b.must(r.Propose(b.ctx, "small"))
		wantError(t, r.Propose(b.ctx, "again"), fence.KeyReused, "proposed as small")
		b.wantValue(kept, "1 big1 big2 big3 big4 small")

		sweep("big1", "big2", "big3") // as if just before the ledger recorded small
		sweep("big1", "big2", "big3", "small")
		b.exec(b.owner, `UPDATE picket.rehearsals SET time = time - interval '8 days'`)
		sweep("big1", "big2", "small")
		b.wantValue(kept, "0 big1 big2 big3 small")
		_, err := b.target.(target.Rehearser).Rehearsal(b.ctx, 2004)
		wantError(t, err, fence.NotFound)
	})
}
