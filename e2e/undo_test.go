//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// incident is a shop in which an agent has zeroed 6,000 prices, deleted an order with its
// lines and written a document. A person has then renamed one product, and the shop is held.
type incident struct {
	*site
	db       *testserver.PostgresServer
	database string
	hold     wire.Hold
	// repaired and spoiled are the contents with and without the agent's work taken back.
	repaired, spoiled string
}

// pauseKey is an advisory lock for which a change to product 3,000 waits.
const pauseKey = 42

func newIncident(t *testing.T) *incident {
	slow(t)
	db := testserver.SharedPostgres(t)
	owner, person, agent, applier := db.NewRole(t, "IN ROLE pg_signal_backend"), db.NewRole(t), db.NewRole(t), db.NewRole(t)
	in := &incident{site: newSite(t, ""), db: db, database: db.NewDatabase(t, "OWNER "+owner)}
	in.sql(fmt.Sprintf(`SET ROLE %s;
		CREATE TABLE products (id int PRIMARY KEY, name text NOT NULL UNIQUE, price numeric NOT NULL);
		CREATE TABLE orders (id int PRIMARY KEY, customer text);
		CREATE TABLE lines (id int PRIMARY KEY, order_id int NOT NULL REFERENCES orders ON DELETE CASCADE, product int REFERENCES products);
		CREATE TABLE visits (id int PRIMARY KEY);
		INSERT INTO products SELECT n, 'secret name ' || n, n + 0.50 FROM generate_series(1, 6000) n;
		INSERT INTO orders VALUES (1, E'Ada\x1b[2J'), (2, NULL);
		INSERT INTO lines VALUES (1, 1, 5), (2, 1, 6), (3, 2, 7);
		CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(%d); RETURN NEW; END';
		CREATE TRIGGER pause BEFORE UPDATE ON products FOR EACH ROW WHEN (NEW.id = 3000) EXECUTE FUNCTION pause();
		GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO %s, %s, %s`, owner, pauseKey, person, agent, applier))
	in.run("target", "add", "db", db.URL(owner, in.database), "--apply-url", db.URL(applier, in.database))
	for table, scope := range map[string]string{"products": "shop/products/{id}", "orders": "shop/orders/{id}", "lines": "shop/orders/{order_id}/{id}"} {
		in.run("protect", "db", "public."+table, "--scope", scope, "--exempt", person, "--record")
	}
	in.run("protect", "db", "public.visits", "--scope", "shop/visits/{id}")
	const rename = `UPDATE products SET name = 'renamed' WHERE id = 17`
	in.repaired = in.sql("BEGIN; SET LOCAL session_replication_role = replica; ALTER TABLE products DISABLE TRIGGER ALL;" + rename + ";" + contents + "; ROLLBACK")

	work := in.Command("run", "shop", "--", "sh", "-ec", `echo '"closed"' | "$1" doc put shop/notice
		"$2" -X "$3" -v ON_ERROR_STOP=1 -c 'UPDATE products SET price = 0' -c 'DELETE FROM orders WHERE id = 1'`,
		"sh", testserver.PicketBinary(t), testserver.Program(t, "psql"), db.URL(agent, in.database))
	work.Env = append(work.Env, "PICKET_TOKEN="+in.workerToken)
	testserver.Output(t, work)
	db.Run(t, "psql", "-X", "-U", person, "-d", in.database, "-c", rename)
	in.spoiled = in.sql(contents)
	in.JSON(t, &in.hold, "hold", "shop", "--reason", "the prices are zero")
	return in
}

const contents = `SELECT (SELECT md5(string_agg(p::text, '' ORDER BY id)) FROM products p),
	(SELECT md5(string_agg(o::text, '' ORDER BY id)) FROM orders o), (SELECT string_agg(l::text, '' ORDER BY id) FROM lines l)`

func (in *incident) sql(statements string) string { return in.db.SQL(in.t, in.database, statements) }

// run runs a command that must succeed, and returns its output with single spaces.
func (in *incident) run(args ...string) string {
	in.t.Helper()
	out, _ := in.Expect(in.t, 0, args...)
	return squeeze(out)
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

func (in *incident) says(text string, want ...string) {
	in.t.Helper()
	for _, part := range want {
		if !strings.Contains(text, part) {
			in.t.Fatalf("want %q in: %.3000s", part, text)
		}
	}
}

// is checks the tables and the document, and that the first hold's scope is still held.
func (in *incident) is(want string) {
	in.t.Helper()
	testserver.Equal(in.t, "the tables", in.sql(contents), want)
	_, err := in.admin.Document(in.t.Context(), "shop/notice", 0)
	testserver.Equal(in.t, "the agent's document is there", err == nil, want == in.spoiled)
	in.says(in.run("status", "shop"), "the prices are zero")
}

var undoAgent = []string{"undo", "shop", "--executor", "agent-a", "--reason", "it zeroed the prices", "--yes"}

func TestAnOperatorHoldsReadsAndUndoes(t *testing.T) {
	in := newIncident(t)
	in.says(in.run("changes", "shop", "--executor", "agent-a", "--limit", "2"),
		"db public.lines 0 0 2 db public.orders 0 0 1 db public.products 0 6000 0 documents documents 1 0 0",
		"db public.visits shop/visits/{id} it keeps no record", "of agent-a, at db @@ transaction", "~ public.products id=1 - price: 1.50 + price: 0 ~", "There is more")
	in.says(in.run("changes", "shop/orders/1"), `- public.orders id=1 - customer: "Ada\x1b[2J"`, "- public.lines id=2")
	all, _ := in.Expect(t, 0, "changes", "--all", "--json")
	testserver.Equal(t, "changes", strings.Count(all, "\n"), 6004)

	in.says(in.run(undoAgent[:6]...), "db: would take back 6003 changes in 2 transactions", "Not recorded, so not taken back")
	in.is(in.spoiled)
	var undo wire.Undo
	in.JSON(t, &undo, undoAgent...)
	in.is(in.repaired)
	in.says(in.run(undoAgent...), "db: nothing to take back; an earlier undo took back 6003 changes")
	in.is(in.repaired)
	in.run("undo", "--epoch", fmt.Sprint(undo.Epoch), "--reason", "it was right", "--yes")
	in.is(in.spoiled)

	// The evidence has each transaction and no value, and the audit notices a record that was altered.
	in.says(in.run("audit", "db", "--json"), `"gaps": 0`)
	in.says(in.run("events", "--kind", "recorded", "--actor", "agent-a"), "count=6000", "count=3")
	if told := in.run("events", "--limit", "1000", "--json") + in.Process.Output(); strings.Contains(told, "secret name") {
		t.Fatal("a row's value is in the evidence or the log")
	}
	in.says(in.run("target", "show", "db"), "keeps each change for 30 days; has about 18009 changes")
	_, metrics, err := testserver.Fetch(nil, http.MethodGet, in.URL+"/metrics", nil, nil)
	testserver.Check(t, err)
	in.says(metrics, "\npicket_record_bytes ")
	var first wire.ChangeList
	in.JSON(t, &first, "changes", "--limit", "1")
	in.sql(`UPDATE picket.changes SET old_row = new_row WHERE id = (SELECT min(id) FROM picket.changes)`)
	out, _ := in.Expect(t, 1, "audit", "db")
	in.says(squeeze(out), "differ from their digests in the evidence: "+first.Changes[0].Transaction+" ")
}

// undoHalfway starts an undo and returns once it has written half of the products. Resume lets it go on.
func (in *incident) undoHalfway() (undo *testserver.Process, resume func()) {
	ctx := in.t.Context()
	conn, err := pgx.Connect(ctx, in.db.URL("postgres", in.database))
	testserver.Check(in.t, err)
	_, err = conn.Exec(ctx, `SELECT pg_advisory_lock($1)`, pauseKey)
	testserver.Check(in.t, err)
	undo = testserver.Run(in.t, in.Command(undoAgent...))
	testserver.Check(in.t, undo.Await(func() (waits bool) {
		return conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid)))`).Scan(&waits) == nil && waits
	}))
	testserver.Check(in.t, undo.AwaitOutput("db: "))
	return undo, func() { testserver.Check(in.t, conn.Close(ctx)) }
}

func TestAnUndoThatIsHeldOrKilledHalfwayChangesNothing(t *testing.T) {
	in := newIncident(t)
	undo, resume := in.undoHalfway()
	var hold wire.Hold
	in.JSON(t, &hold, "hold", "shop/products/1", "--reason", "stop the undo")
	testserver.Equal(t, "grants that the hold ended", hold.EndedGrants, 1)
	resume()
	testserver.Equal(t, "the exit code of the undo that was held", undo.ExitCode(), 77)
	in.is(in.spoiled)

	undo, resume = in.undoHalfway()
	in.Kill()
	resume()
	testserver.Equal(t, "the exit code of the undo whose server died", undo.ExitCode(), 69)
	in.says(undo.Output(), "Run the same undo again")
	in.Restart(t)
	in.is(in.spoiled)
	testserver.Eventually(t, "the target to be ready", func() bool {
		target, err := in.admin.Target(t.Context(), "db")
		return err == nil && target.State == wire.Ready
	})
	in.says(in.run(undoAgent...), "db: took back 6003 changes", "documents: took back 1 change")
	in.is(in.repaired)
	in.says(in.run("events", "--kind", "ended"), "state=interrupted")
	in.says(in.run("audit", "db", "--json"), `"gaps": 0`)
}
