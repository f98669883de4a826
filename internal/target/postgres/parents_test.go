package postgres_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const (
	parentTables = `CREATE TABLE orders (id int PRIMARY KEY, store text, UNIQUE (id, store));
		CREATE TABLE lines (id int PRIMARY KEY, order_id int REFERENCES orders ON DELETE CASCADE ON UPDATE CASCADE, n int)%s;
		CREATE TABLE notes (line int REFERENCES lines ON DELETE CASCADE, body text);`
	orderRows = `INSERT INTO orders VALUES (1, 'a/b'), (2, 'c'), (3, NULL); INSERT INTO lines VALUES (10, 1), (20, 2), (30, 3), (40, NULL);
		INSERT INTO notes VALUES (10), (20)`
	linesScope = "stores/{order_id->store}/{order_id}"
)

// protectOrders makes three generations of tables. Partitions give lines a row trigger in place of statement triggers.
func (s *shop) protectOrders(partitioned bool) {
	tables := fmt.Sprintf(parentTables, "")
	if partitioned {
		tables = fmt.Sprintf(parentTables, " PARTITION BY HASH (id); CREATE TABLE lines_0 PARTITION OF lines FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
	}
	s.exec(s.owner, tables+orderRows)
	s.protect(wire.Protection{Resource: "orders", Scope: "stores/{store}/{id}"})
	s.protect(wire.Protection{Resource: "lines", Scope: linesScope})
	s.protect(wire.Protection{Resource: "notes", Scope: "stores/{line->order_id->store}/{line->order_id}"})
}

func TestAScopeComesFromTheParentRow(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		for _, partitioned := range []bool{false, true} {
			s := newShop(t, v.shared(t))
			s.protectOrders(partitioned)
			one, several, other, all := s.open("stores/a%2Fb/1"), s.openSeveral("x", "stores/a%2Fb"), s.open("stores/c"), s.open("stores")
			for _, statement := range []string{
				"INSERT INTO lines VALUES (11, 1); INSERT INTO notes VALUES (11)",
				"UPDATE lines SET n = 1 WHERE id = 10", "UPDATE notes SET body = '' WHERE line = 10",
				"DELETE FROM lines WHERE id = 10", "DELETE FROM orders WHERE id = 1",
				"WITH gone AS (DELETE FROM orders WHERE id = 1) DELETE FROM notes WHERE line = 10",
			} {
				s.accepts(one, "BEGIN; "+statement+"; ROLLBACK")
				s.accepts(several, "BEGIN; "+statement+"; ROLLBACK")
				s.rejects(other, statement, fence.OutOfScope)
			}
			s.accepts(several, "BEGIN; UPDATE orders SET id = 9 WHERE id = 1; ROLLBACK")
			s.rejects(one, "UPDATE lines SET order_id = 1 WHERE id = 20", fence.OutOfScope)
			s.rejects(one, "UPDATE lines SET order_id = 2 WHERE id = 10", fence.OutOfScope)
			// Neither a parent with NULL in the column nor a NULL key is a parent that has gone.
			s.rejects(all, "DELETE FROM lines WHERE id = 30", fence.OutOfScope)
			s.rejects(all, "DELETE FROM lines WHERE id = 40", fence.OutOfScope)

			// With no guard on the parent, a cascade still needs a grant within the part of the scope that is known.
			s.must(s.target.Unprotect(s.ctx, wire.Protection{Resource: "public.orders"}))
			s.rejects(s.open("drafts"), "DELETE FROM orders WHERE id = 1", fence.OutOfScope)
			s.rejects("", "DELETE FROM orders WHERE id = 1", fence.GrantRequired)
		}
	})
}

func TestACascadeStaysWithinItsGrant(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, fmt.Sprintf(parentTables, "")+orderRows)
		s.protect(wire.Protection{Resource: "orders", Scope: "stores/{store}/orders/{id}"})
		s.protect(wire.Protection{Resource: "lines", Scope: "stores/{order_id->store}/lines"})
		s.wantClear(s.hold("stores/c/lines"))
		s.rejects(s.open("stores/c/orders"), "DELETE FROM orders WHERE id = 2", fence.OutOfScope)
		s.rejects(s.openSeveral("stores/a%2Fb/orders", "stores/a%2Fb/lines/1"), "DELETE FROM orders WHERE id = 1", fence.OutOfScope)
		s.accepts(s.openSeveral("stores/a%2Fb/orders", "stores/a%2Fb/lines"), "DELETE FROM orders WHERE id = 1")
	})
}

func TestAScopeThatIsNotBeneathItsParentsIsAGap(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	s.protectOrders(false)
	for parent, gaps := range map[string]int{
		"stores": 0, "stores/{store}": 0, "stores/{store}/{id}": 0,
		"shop/orders": 2, "stores/{id}": 2, "stores/{store}/orders": 2, "stores/{store}/{id}/head": 2,
	} {
		s.protect(wire.Protection{Resource: "orders", Scope: parent})
		findings, err := s.target.Audit(s.ctx, s.watch.Protections)
		s.must(err)
		findings = slices.DeleteFunc(findings, func(f wire.Finding) bool { return f.Check != "parent_scope" || f.Severity != wire.Gap })
		testserver.Equal(t, "the gaps beneath "+parent, len(findings), gaps)
	}
}

func TestANewRowNeedsItsParentAlready(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	s.protectOrders(false)
	s.exec(s.owner, "ALTER TABLE lines ALTER CONSTRAINT lines_order_id_fkey DEFERRABLE INITIALLY DEFERRED")
	grant := s.open("stores/c")
	s.rejects(grant, "INSERT INTO lines VALUES (50, 5); INSERT INTO orders VALUES (5, 'c')", fence.OutOfScope)
	s.accepts(grant, "INSERT INTO orders VALUES (5, 'c'); INSERT INTO lines VALUES (50, 5)")
}

func TestAParentCannotMoveDuringItsChildsWrite(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.protectOrders(false)
		const move = "SET lock_timeout = '50ms'; UPDATE orders SET store = 'd' WHERE id = 2"
		tx, mover := s.begin(s.worker, pgx.ReadCommitted, s.open("stores/c"), "UPDATE lines SET n = 1 WHERE id = 20"), s.open("stores")
		if err := s.try(s.worker, mover, move); sqlState(err) != "55P03" {
			s.t.Fatalf("the move got %v, want a wait for the child's transaction", err)
		}
		s.must(tx.Commit(s.ctx))
		s.accepts(mover, move)
	})
}

func TestAnyForeignKeyCanBeFollowed(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	s.exec(s.owner, `CREATE EXTENSION citext; CREATE TABLE "a b" (region citext, "n'" int, opened date, PRIMARY KEY (region, "n'")) PARTITION BY HASH ("n'");
		CREATE TABLE a0 PARTITION OF "a b" FOR VALUES WITH (MODULUS 1, REMAINDER 0); INSERT INTO "a b" VALUES ('North', 1, '2024-03-04');
		CREATE TABLE tills (r citext, n bigint, "n->opened" text, FOREIGN KEY (r, n) REFERENCES "a b")`)
	const insert = "SET DateStyle = German; INSERT INTO tills VALUES ('NORTH', 1, 'own')"
	s.protect(wire.Protection{Resource: "tills", Scope: "tills/{r->opened}/{n->opened}"})
	s.accepts(s.open("tills/2024-03-04/own"), insert)
	s.rejects(s.open("tills/2024-03-04/2024-03-04"), insert, fence.OutOfScope)
}

func TestAParentThatCannotBeReadIsRefusedOrReported(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.protectOrders(false)
		s.must(s.target.Unprotect(s.ctx, s.watch.Protections[3]))
		s.watch.Protections = s.watch.Protections[2:3]
		const addKey = "ALTER TABLE lines ADD CONSTRAINT lines_order_id_fkey FOREIGN KEY (order_id) REFERENCES orders"
		for _, c := range []struct{ damage, obstacle, refusal, repair string }{
			{"ALTER TABLE orders RENAME store TO shop", "a column of its parent", `no stored column "store"`, "ALTER TABLE orders RENAME shop TO store"},
			{"ALTER TABLE orders RENAME TO sales", "dropped or renamed", "", "ALTER TABLE sales RENAME TO orders"},
			{"ALTER TABLE lines DROP CONSTRAINT lines_order_id_fkey", "foreign key", "no foreign key", addKey},
			{"ALTER TABLE lines DROP CONSTRAINT lines_order_id_fkey; " + addKey + " NOT VALID", "not validated", "VALIDATE CONSTRAINT",
				"ALTER TABLE lines VALIDATE CONSTRAINT lines_order_id_fkey"},
			{"ALTER TABLE orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "row security", "BYPASSRLS", "ALTER TABLE orders NO FORCE ROW LEVEL SECURITY"},
			{"REVOKE UPDATE ON orders FROM " + s.owner, "may not read and lock", "", "GRANT UPDATE ON orders TO " + s.owner},
		} {
			s.exec(s.owner, c.damage)
			s.wantObstacle(s.observe().Obstacles, "stores", c.obstacle)
			if _, err := s.target.Plan(s.ctx, s.watch.Protections[0]); c.refusal != "" {
				wantError(s.t, err, fence.Invalid, c.refusal)
			}
			s.exec(s.owner, c.repair)
			s.wantClear(s.observe().Obstacles)
		}
		// Row security that binds the worker hides nothing from the guard.
		s.accepts(s.open("stores/c"), "UPDATE lines SET n = 1 WHERE id = 20")
	})
}

func TestARenameDuringAnInspectionIsReportedAsOne(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.protectOrders(false)
		s.watch.Protections = s.watch.Protections[2:3]
		// This keeps an inspection waiting, with its snapshot taken, until the migration has committed.
		s.exec(s.owner, `ALTER FUNCTION picket.column_kinds RENAME TO kinds;
			CREATE FUNCTION picket.column_kinds(rel oid, columns name[]) RETURNS text[] LANGUAGE plpgsql STABLE AS $$ BEGIN
				WHILE NOT pg_try_advisory_xact_lock_shared(7) LOOP PERFORM pg_sleep(0.01); END LOOP;
				RETURN picket.kinds(rel, columns);
			END $$`)
		migration := s.begin(s.owner, pgx.ReadCommitted, "", "SELECT pg_advisory_xact_lock(7); ALTER TABLE orders RENAME store TO shop")
		observed := make(chan error)
		go func() {
			var err error
			s.last, err = s.target.Observe(s.ctx, s.watch)
			observed <- err
		}()
		testserver.Eventually(s.t, "the inspection to wait", func() bool {
			return s.value("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'") == "1"
		})
		s.must(migration.Commit(s.ctx))
		s.must(<-observed)
		s.wantObstacle(s.last.Obstacles, "stores", "a column of its parent")
	})
}
