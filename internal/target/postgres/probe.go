package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

// probe is the drill's scratch table of one row, in the user's database or in a copy.
type probe struct {
	drill.Scratch
	// name is the table's. A schema or database that the drill creates gets the same name.
	name, schema string
	copied       bool
}

// OpenProbe is the [drill.Opener] for PostgreSQL.
func OpenProbe(ctx context.Context, s drill.Scratch) (drill.Probe, error) {
	t := &probe{Scratch: s, name: "picket_drill_" + s.ID}
	if err := s.Confirm(ctx, Driver, "database"); err != nil {
		return nil, fmt.Errorf("%w; the drill connects as Picket's own login, so set PGPASSWORD or give --target-url", err)
	}
	// Without the right to create a schema, it uses one that the login may create in.
	err := t.with(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT CASE WHEN has_database_privilege(current_database(), 'CREATE') THEN $1 ELSE coalesce(
			(SELECT s::text FROM unnest(current_schemas(false)) s WHERE s <> 'picket' AND has_schema_privilege(s, 'CREATE') LIMIT 1), '') END`, t.name).Scan(&t.schema)
	})
	if err == nil && t.schema == "" {
		err = fence.Errorf(fence.Forbidden, "The drill needs a scratch table, and Picket's login may create none. Grant it CREATE on the database or on a schema in its search_path.")
	}
	return t, err
}

func (t *probe) table() string { return pgx.Identifier{t.schema, t.name}.Sanitize() }

func (t *probe) String() string {
	return "the table " + t.table() + " in " + Driver.Redact(t.URL) + ", and any schema or database called " + t.name
}

func (t *probe) with(ctx context.Context, use func(*pgx.Conn) error) error {
	conn, err := Connect(ctx, t.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// Behind a pooler the setting would reach other clients, so it is changed only where it is in the way.
	if _, err := conn.Exec(ctx, `SELECT pg_catalog.set_config('default_transaction_read_only', 'off', false) WHERE pg_catalog.current_setting('default_transaction_read_only') = 'on'`); err != nil {
		return err
	}
	err = pgfence.Translate(use(conn))
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == "42501" {
		return fence.Errorf(fence.Forbidden, "%s", e.Message)
	}
	return err
}

func (t *probe) exec(ctx context.Context, statements string) error {
	return t.with(ctx, func(conn *pgx.Conn) error { return errOf(conn.Exec(ctx, statements)) })
}

func (t *probe) Create(ctx context.Context) (*wire.ProtectRequest, error) {
	return &wire.ProtectRequest{Resource: t.table(), Scope: string(t.Scope)}, t.with(ctx, func(conn *pgx.Conn) error {
		statements := fmt.Sprintf(`CREATE TABLE %[1]s (id int PRIMARY KEY, value text); INSERT INTO %[1]s VALUES (1, '')`, t.table())
		if t.schema == t.name {
			statements = "CREATE SCHEMA IF NOT EXISTS " + t.name + "; " + statements
		}
		if _, err := conn.Exec(ctx, statements); err != nil {
			return err
		}
		// Default privileges could give the scratch table a gap that the real ones do not have.
		var grantees *string
		err := conn.QueryRow(ctx, `SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')
			FROM pg_class, aclexplode(relacl) WHERE oid = $1::regclass AND grantee <> relowner`, t.table()).Scan(&grantees)
		if err != nil || grantees == nil {
			return err
		}
		return errOf(conn.Exec(ctx, "REVOKE ALL ON "+t.table()+" FROM "+*grantees))
	})
}

func (t *probe) Remove(ctx context.Context) error {
	err := t.exec(ctx, "DROP TABLE IF EXISTS "+t.table()+"; DROP SCHEMA IF EXISTS "+t.name)
	if t.copied {
		err = errors.Join(err, t.exec(ctx, "DROP DATABASE IF EXISTS "+t.name+" (FORCE)"))
	}
	return err
}

func (t *probe) Write(ctx context.Context, w drill.Worker, value string) error {
	return t.under(ctx, w.Grant, func(tx pgx.Tx) error { return errOf(tx.Exec(ctx, "UPDATE "+t.table()+" SET value = $1", value)) })
}

// under runs a write with the grant set. It avoids picket.enter, which would reject
// a stale grant before the trigger could, and the drill is a test of the trigger.
func (t *probe) under(ctx context.Context, grant fence.Grant, write func(pgx.Tx) error) error {
	return t.with(ctx, func(conn *pgx.Conn) error {
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `SELECT set_config('picket.current_grant', $1, true)`, string(grant)); err != nil {
				return err
			}
			return write(tx)
		})
	})
}

func (t *probe) Read(ctx context.Context) (value string, err error) {
	err = t.with(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT coalesce(string_agg(value, ','), 'no rows') FROM `+t.table()).Scan(&value)
	})
	return value, err
}

func (t *probe) Detours(stale drill.Worker) []drill.Detour {
	run := func(grant fence.Grant, format string) func(context.Context) error {
		return func(ctx context.Context) error {
			return t.under(ctx, grant, func(tx pgx.Tx) error { return errOf(tx.Exec(ctx, fmt.Sprintf(format, t.table()))) })
		}
	}
	return []drill.Detour{
		{Name: "an UPDATE with no grant", Try: run("", `UPDATE %s SET value = 'detour'`)},
		{Name: "an upsert", Try: run(stale.Grant, `INSERT INTO %s VALUES (1) ON CONFLICT (id) DO UPDATE SET value = 'detour'`)},
		{Name: "a MERGE", Try: run(stale.Grant, `MERGE INTO %s USING (SELECT) one ON true WHEN MATCHED THEN UPDATE SET value = 'detour'`)},
		{Name: "a DELETE inside a query", Try: run(stale.Grant, `WITH gone AS (DELETE FROM %s RETURNING 1) SELECT count(*) FROM gone`)},
		{Name: "a TRUNCATE", Try: run(stale.Grant, `TRUNCATE %s`)},
		{Name: "an UPDATE in replica mode", Try: run(stale.Grant, `SET LOCAL session_replication_role = replica; UPDATE %s SET value = 'detour'`)},
		{Name: "a COPY", Try: func(ctx context.Context) error {
			return t.under(ctx, stale.Grant, func(tx pgx.Tx) error {
				return errOf(tx.Conn().PgConn().CopyFrom(ctx, bytes.NewBufferString("2\tdetour\n"), "COPY "+t.table()+" FROM STDIN"))
			})
		}},
	}
}

// Obstruct disables the scratch table's trigger, as a careless restore would.
func (t *probe) Obstruct(ctx context.Context, _ drill.Worker) (func(context.Context) error, error) {
	return nil, t.exec(ctx, "ALTER TABLE "+t.table()+" DISABLE TRIGGER picket_fence")
}

// Copy dumps the fence and the scratch table into a new database on the same
// server. The user's own tables stay where they are.
func (t *probe) Copy(ctx context.Context) (drill.Store, error) {
	address, err := url.Parse(t.URL)
	if err != nil {
		return nil, errors.New("the target's URL is malformed")
	}
	query := address.Query()
	query.Del("dbname")
	query.Del("database")
	address.Path, address.RawPath, address.RawQuery = "/"+t.name, "", query.Encode()
	restored := &probe{Scratch: t.Scratch, name: t.name, schema: t.name}
	restored.URL, t.copied = address.String(), true

	if err := t.exec(ctx, "CREATE DATABASE "+t.name+" TEMPLATE template0 ENCODING 'UTF8'"); err != nil {
		return nil, drill.CannotStage("A copy needs a scratch database, which Picket's login could not create (it needs CREATEDB): " + fence.DetailOf(err))
	}
	var reached string
	err = restored.with(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT current_database()::text`).Scan(&reached)
	})
	if err != nil || reached != t.name {
		return nil, drill.CannotStage("The scratch database for the copy cannot be reached at the target's address, as happens behind a pooler.")
	}
	if err := restored.install(ctx); err != nil {
		return nil, err
	}
	return restored, t.with(ctx, func(from *pgx.Conn) error {
		return restored.with(ctx, func(to *pgx.Conn) error { return dumpFence(ctx, from.PgConn(), to.PgConn()) })
	})
}

// install creates the fence and the protected table in an empty database.
func (t *probe) install(ctx context.Context) error {
	db, err := Driver.Open(t.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Setup(ctx, t.Owner); err != nil {
		return err
	}
	request, err := t.Create(ctx)
	if err != nil {
		return err
	}
	return db.Protect(ctx, wire.Protection{Resource: request.Resource, Scope: request.Scope})
}

// dumpFence carries over the fence's state as pg_dump would.
func dumpFence(ctx context.Context, from, to *pgconn.PgConn) error {
	for _, table := range []string{"picket.state", "picket.admission", "picket.grants", "picket.holds"} {
		var rows bytes.Buffer
		if _, err := from.CopyTo(ctx, &rows, "COPY "+table+" TO STDOUT"); err != nil {
			return err
		}
		if err := to.Exec(ctx, "DELETE FROM "+table).Close(); err != nil {
			return err
		}
		if _, err := to.CopyFrom(ctx, &rows, "COPY "+table+" FROM STDIN"); err != nil {
			return err
		}
	}
	return to.Exec(ctx, "SELECT setval('picket.generation', generation) FROM picket.admission").Close()
}

func errOf[T any](_ T, err error) error { return err }
