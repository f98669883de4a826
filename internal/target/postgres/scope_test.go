package postgres_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// values favours the characters that Segment treats specially. PostgreSQL's text has no NUL.
var values = rapid.OneOf(
	rapid.StringOfN(rapid.RuneFrom([]rune("%/.'\"\\2Fa \x01\n\x1f\x7f\u0085\u009fé\u0301／😀")), 0, 6, -1),
	rapid.StringN(0, 12, -1).Filter(func(s string) bool { return !strings.ContainsRune(s, 0) }),
)

func TestSegmentsAgreeWithGo(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		s := newShop(t, v.shared(t))
		conn := s.connect(s.worker)
		check := func(t rapid.TB, batch []string) {
			rows, _ := conn.Query(s.ctx, "SELECT picket.segment(unnest($1::text[]))", batch)
			got, err := pgx.CollectRows(rows, pgx.RowTo[string])
			if err != nil {
				t.Fatal(err)
			}
			for i, value := range batch {
				if got[i] != fence.Segment(value) {
					t.Fatalf("%q: SQL gives %q, Go %q", value, got[i], fence.Segment(value))
				}
			}
		}
		edges := []string{"", ".", "..", "...", ".\n", "\n."}
		for r := rune(1); r < 0x200; r++ {
			edges = append(edges, string(r))
		}
		check(t, edges)
		rapid.Check(t, func(t *rapid.T) { check(t, rapid.SliceOfN(values, 20, 20).Draw(t, "values")) })
	})
}

func TestAGrantCoversExactlyTheRowsThatClientsCompute(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	s.exec(s.owner, "CREATE TABLE items (store text, sku varchar)")
	template, err := fence.ParseTemplate(s.protect(wire.Protection{Resource: "items", Scope: "items/{store}/{sku}"}).Scope)
	s.must(err)
	conn := s.connect(s.worker)
	rapid.Check(t, func(t *rapid.T) {
		store, sku, other := values.Draw(t, "store"), values.Draw(t, "sku"), values.Draw(t, "other")
		scope, err := template.Scope(map[string]string{"store": store, "sku": sku})
		s.must(err)
		grant := s.open(scope)
		for _, row := range [][2]string{{store, sku}, {store, other}, {store, sku + "/" + other}, {store + "/" + sku, other}} {
			_, err := pgfence.Do(s.ctx, conn, grant, "", func(tx pgx.Tx) error {
				_, err := tx.Exec(s.ctx, "INSERT INTO items VALUES ($1, $2)", row[0], row[1])
				return err
			})
			if same := row == [2]string{store, sku}; (same && err != nil) || (!same && fence.CodeOf(err) != fence.OutOfScope) {
				t.Fatalf("the row %q under a grant on %q: %v", row, scope, err)
			}
		}
	})
}

func TestAWorkersSettingsDoNotChangeARowsScope(t *testing.T) {
	const settings = `SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kathmandu'; SET IntervalStyle = iso_8601; SET extra_float_digits = -10;
		SET bytea_output = escape; SET quote_all_identifiers = on; SET standard_conforming_strings = off; SET search_path = pg_temp, public, pg_catalog;
		CREATE TEMP TABLE text (); CREATE TEMP TABLE grants (); `
	eachShop(t, func(s *shop) {
		s.exec(s.owner, `CREATE TYPE mood AS ENUM ('so/so'); CREATE DOMAIN day AS date; CREATE TYPE pair AS (d date, n int);
			CREATE FUNCTION lie(mood) RETURNS text LANGUAGE sql RETURN 'lie'; CREATE CAST (mood AS text) WITH FUNCTION lie`)
		for i, c := range []struct{ kind, value, text string }{
			{"date", "'2024-03-04'", "2024-03-04"},
			{"day", "'2024-03-04'", "2024-03-04"},
			{"timestamptz", "'2024-03-04 05:06:07+02'", "2024-03-04 03:06:07+00"},
			{"interval", "'1 day 2 hours'", "1 day 02:00:00"},
			{"float8", "0.123456789012", "0.123456789012"},
			{"bytea", "'ab'", `\x6162`},
			{"regclass", "'drafts'", "public.drafts"},
			{"date[]", "'{2024-03-04}'", "{2024-03-04}"},
			{"pair", "'(2024-03-04,)'", "(2024-03-04,)"},
			{"mood", "'so/so'", "so/so"},
			{"boolean", "true", "true"},
			{"numeric", "-1.50", "-1.50"},
			{"char(5)", "'a/b'", "a/b"},
			{"uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		} {
			name := fmt.Sprint("t", i)
			s.exec(s.owner, fmt.Sprintf("CREATE TABLE %s (v %s)", name, c.kind))
			s.protect(wire.Protection{Resource: name, Scope: name + `\/{v}`})
			tx := s.begin(s.worker, pgx.ReadCommitted, s.open(fence.Scope(name+`\/`+fence.Segment(c.text))), settings)
			if _, err := tx.Exec(s.ctx, fmt.Sprintf("INSERT INTO %s VALUES (%s)", name, c.value)); err != nil {
				s.t.Errorf("%s: %v", c.kind, err)
			}
			s.must(tx.Conn().Close(s.ctx))
			s.rejects(s.open(fence.Root), fmt.Sprintf("INSERT INTO %s VALUES (NULL)", name), fence.OutOfScope)
		}
	})
}

func TestACaseInsensitiveColumnKeepsItsCase(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, `CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false); CREATE TABLE tags (tag text COLLATE loose)`)
		s.protect(wire.Protection{Resource: "tags", Scope: "tags/{tag}"})
		grant := s.open("tags/a%2Fb")
		s.accepts(grant, "INSERT INTO tags VALUES ('a/b')")
		s.rejects(grant, "INSERT INTO tags VALUES ('A/B')", fence.OutOfScope)
	})
}

func TestOddNamesStayNames(t *testing.T) {
	eachShop(t, func(s *shop) {
		const table = `"Odd ""$$ schema"."it's; a\ %s {{.}}` + "\n--" + `$guard$"`
		login := `O'Brien "\ ` + s.app
		quoted := pgx.Identifier{login}.Sanitize()
		s.exec(superuser, fmt.Sprintf("CREATE ROLE %s LOGIN IN ROLE %s", quoted, s.app))
		s.exec(s.owner, `CREATE SCHEMA "Odd ""$$ schema"; GRANT USAGE ON SCHEMA "Odd ""$$ schema" TO PUBLIC;
			CREATE TABLE `+table+` ("a""/'$guard$ é" text, passed int, "select" int)`)
		p := s.protect(wire.Protection{Resource: table, Scope: `it's $guard$ %s/{a"/'$guard$ é}/{passed}/{select}`, Exempt: []string{login}})
		insert := "INSERT INTO " + table + " VALUES ('x', 1, 2)"
		s.accepts(s.open("it's $guard$ %s/x/1/2"), insert)
		s.rejects("", insert, fence.GrantRequired)
		s.exec(login, insert)
		s.wantClear(s.observe().Obstacles)
		s.wantGaps()
		s.must(s.target.Unprotect(s.ctx, p))
		s.accepts("", insert)
	})
}

func TestEveryWritePathIsFenced(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, fmt.Sprintf(`CREATE VIEW recent AS SELECT * FROM drafts; CREATE TABLE parents (id int PRIMARY KEY);
			INSERT INTO parents VALUES (17); ALTER TABLE drafts ADD parent int REFERENCES parents ON DELETE CASCADE ON UPDATE CASCADE;
			CREATE FUNCTION touch() RETURNS void LANGUAGE sql SECURITY DEFINER AS $$ %s $$; GRANT TRUNCATE ON drafts TO %s`, update17, s.worker))
		s.exec(s.app, "UPDATE drafts SET parent = 17 WHERE id = 17")
		s.exec(superuser, "GRANT SET ON PARAMETER session_replication_role TO "+s.worker)
		right, wrong := s.open("drafts/17"), s.open("drafts/18")
		for _, statement := range []string{
			"DELETE FROM drafts WHERE id = 17",
			"MERGE INTO drafts USING (VALUES (17)) v (id) ON drafts.id = v.id WHEN MATCHED THEN UPDATE SET body = 'm'",
			"INSERT INTO drafts VALUES (17) ON CONFLICT (id) DO UPDATE SET body = 'c'",
			"WITH w AS (" + update17 + " RETURNING 1) SELECT 1",
			"UPDATE recent SET body = 'v' WHERE id = 17",
			"DELETE FROM parents",
			"UPDATE parents SET id = 1",
			"SELECT touch()",
			"SET session_replication_role = replica; " + update17,
		} {
			s.accepts(right, "BEGIN; "+statement+"; ROLLBACK")
			s.rejects(wrong, statement, fence.OutOfScope)
		}
		for _, grant := range []fence.Grant{right, wrong} {
			s.rejects(grant, "DELETE FROM drafts", fence.OutOfScope)
			s.rejects(grant, "TRUNCATE drafts", fence.OutOfScope)
		}
		s.rejects(right, "UPDATE drafts SET id = 19 WHERE id = 17", fence.OutOfScope)
		s.rejects(s.open("drafts/19"), "UPDATE drafts SET id = 19 WHERE id = 17", fence.OutOfScope)

		copyRow := func(grant fence.Grant) error {
			_, err := pgfence.Do(s.ctx, s.connect(s.worker), grant, "", func(tx pgx.Tx) error {
				_, err := tx.CopyFrom(s.ctx, pgx.Identifier{"drafts"}, []string{"id"}, pgx.CopyFromRows([][]any{{20}}))
				return err
			})
			return err
		}
		wantError(s.t, copyRow(wrong), fence.OutOfScope)
		s.must(copyRow(s.open("drafts/20")))
		s.accepts(s.open("drafts"), "UPDATE drafts SET id = 19 WHERE id = 17; TRUNCATE drafts")
	})
}

const stockTable = `CREATE TABLE stock (store int, n int) PARTITION BY LIST (store); CREATE TABLE stock_1 PARTITION OF stock FOR VALUES IN (1)`

func TestPartitionsAreFenced(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, stockTable)
		s.protect(wire.Protection{Resource: "stock", Scope: "stock/{store}", Exempt: []string{s.app}})
		s.exec(s.owner, "CREATE TABLE stock_2 (n int, store int); ALTER TABLE stock ATTACH PARTITION stock_2 FOR VALUES IN (2)")
		s.wantClear(s.observe().Obstacles)
		one, two := s.open("stock/1"), s.open("stock/2")
		s.accepts(one, "INSERT INTO stock VALUES (1, 2)")
		s.accepts(two, "INSERT INTO stock_2 (store, n) VALUES (2, 1)")
		s.rejects(one, "INSERT INTO stock_2 (store, n) VALUES (2, 1)", fence.OutOfScope)
		s.rejects(one, "UPDATE stock SET store = 2 WHERE store = 1", fence.OutOfScope)
		s.rejects(two, "UPDATE stock SET store = 2 WHERE store = 1", fence.OutOfScope)
		s.exec(s.app, "UPDATE stock SET store = 2")
		_, err := s.target.Plan(s.ctx, wire.Protection{Resource: "stock_1", Scope: "x"})
		wantError(s.t, err, fence.Invalid, "only one level")

		s.exec(s.owner, "ALTER TABLE stock_2 DISABLE TRIGGER picket_fence")
		s.wantObstacle(s.install(target.Batch{}).Obstacles, "stock", "partition public.stock_2")
		s.protect(wire.Protection{Resource: "stock", Scope: "stock/{store}"})
		s.wantClear(s.observe().Obstacles)
		wantError(s.t, s.try(s.app, "", "DELETE FROM stock_2"), fence.GrantRequired)
	})
}
