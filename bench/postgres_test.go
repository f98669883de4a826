package bench

import (
	"context"
	"fmt"
	"maps"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/internal/testserver"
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
	p := &postgres{t: t, PostgresServer: testserver.Postgres(t, testserver.PostgresOptions{Settings: []string{"fsync=on", "autovacuum=on", "shared_buffers=128MB"}})}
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
