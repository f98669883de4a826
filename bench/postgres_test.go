package bench

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// postgres has a token check as one would write it by hand: one prepared statement.
type postgres struct {
	*testserver.PostgresServer
	t    testing.TB
	rows int
}

const checkedWrite = `WITH written AS (UPDATE drafts SET body = $3 WHERE path = $1 AND token = $2 RETURNING path)
	INSERT INTO receipts (key, path) SELECT $4, path FROM written`

func newPostgres(t testing.TB) *postgres {
	p := &postgres{t: t, PostgresServer: testserver.Postgres(t, testserver.PostgresOptions{Settings: []string{"fsync=on", "shared_buffers=128MB"}})}
	p.SQL(t, "postgres", `CREATE TABLE drafts (path text PRIMARY KEY, token bigint, body text);
		CREATE TABLE receipts (key text COLLATE "C" PRIMARY KEY, path text, time timestamptz DEFAULT now())`)
	return p
}

func (p *postgres) connect(url string, settings map[string]string) *pgx.Conn {
	config := must(pgx.ParseConfig(url))
	maps.Copy(config.RuntimeParams, settings)
	conn := must(pgx.ConnectConfig(p.t.Context(), config))
	p.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func exec(ctx context.Context, conn *pgx.Conn, sql string, args ...any) error {
	tag, err := conn.Exec(ctx, sql, args...)
	if err == nil && tag.RowsAffected() != 1 {
		return errStale
	}
	return err
}

func (p *postgres) writer() (write, supersede work) {
	p.rows++
	conn, path := p.connect(p.URL("postgres", "postgres"), nil), fmt.Sprint("drafts/", p.rows)
	must(conn.Exec(p.t.Context(), "INSERT INTO drafts VALUES ($1, 1)", path))
	write = func(ctx context.Context) error { return exec(ctx, conn, checkedWrite, path, 1, value, orderedKey()) }
	return write, func(ctx context.Context) error {
		return exec(ctx, conn, "UPDATE drafts SET token = 2 WHERE path = $1", path)
	}
}

// bareTrigger is the least that any fence must do for a row. It checks nothing.
const bareTrigger = `CREATE FUNCTION bare() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	DECLARE
		claimed bigint := split_part(current_setting('picket.current_grant'), '.', 1);
		scratch text := pg_advisory_xact_lock_shared(claimed);
	BEGIN
		SELECT scope INTO scratch FROM picket.grants WHERE epoch = claimed;
		RETURN NULL;
	END $$;
	CREATE TRIGGER bare AFTER UPDATE ON bare FOR EACH ROW EXECUTE FUNCTION bare()`

// BenchmarkProtectedTable updates one row a transaction, in a table with Picket's fence and in one without.
func BenchmarkProtectedTable(b *testing.B) {
	const connections, rowsEach = 16, 1000
	s, p := newSite(b), newPostgres(b)
	owner, worker, app := p.NewRole(b, "IN ROLE pg_signal_backend"), p.NewRole(b), p.NewRole(b)
	database := p.NewDatabase(b, "OWNER "+owner)
	for _, table := range []string{"plain", "fenced", "bare"} {
		p.SQL(b, database, fmt.Sprintf(`SET ROLE %s; CREATE TABLE %s (store int, id int, body text, PRIMARY KEY (store, id));
			INSERT INTO %[2]s SELECT store, id FROM generate_series(0, %d) store, generate_series(0, %d) id;
			GRANT SELECT, UPDATE ON %[2]s TO %[5]s, %[6]s`, owner, table, connections, rowsEach, worker, app))
	}
	s.Expect(b, 0, "target", "add", "shop", p.URL(owner, database))
	s.Expect(b, 0, "protect", "shop", "public.fenced", "--scope", "stores/{store}/{id}", "--exempt", app)
	p.SQL(b, database, "SET ROLE "+owner+"; "+bareTrigger)
	c := s.client(s.workerToken)
	grants := make([]string, connections)
	for store := range grants {
		grants[store] = string(must(c.AcquireGrant(b.Context(), wire.AcquireRequest{Scope: fmt.Sprint("stores/", store), TTLMs: hourMs})).Grant)
	}
	updater := func(table, login string, granted bool) []work {
		return clients(connections, func(store int) work {
			settings := map[string]string{}
			if granted {
				settings["picket.current_grant"] = grants[store]
			}
			conn, sql := p.connect(p.URL(login, database), settings), "UPDATE "+table+" SET body = $3 WHERE store = $1 AND id = $2"
			return func(ctx context.Context) error { return exec(ctx, conn, sql, store, rand.IntN(rowsEach), value) }
		})
	}
	compare(b,
		contender{name: "protected", clients: updater("fenced", worker, true)},
		contender{name: "protected, exempt login", clients: updater("fenced", app, false)},
		contender{name: "a bare lock and look-up", clients: updater("bare", worker, true)},
		contender{name: "unfenced", clients: updater("plain", worker, false)})
}
