package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/internal/pgconnect"
)

const (
	connectTimeout = 5 * time.Second
	writeTimeout   = 15 * time.Second
	readTimeout    = time.Minute
	maxReaders     = 4
)

// settings apply to every connection. The planner is told to use indexes, since a plan
// that scans a small table would stay cached as the table grows. An idle transaction times
// out, so that a paused server's locks cannot keep out a standby whose role may not end its session.
const settings = `SET search_path = ` + schema + `;
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply';
	SET default_transaction_isolation = 'read committed';
	SET lock_timeout = '2s'; SET idle_in_transaction_session_timeout = '3s';
	SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off`

// SQLSTATEs.
const (
	diskFull          = "53100"
	lockNotAvailable  = "55P03"
	undefinedTable    = "42P01"
	undefinedColumn   = "42703"
	undefinedFunction = "42883"
	dataCorrupted     = "XX001"
	indexCorrupted    = "XX002"
)

var errClosed = errors.New("the ledger is closed")

type database struct{ config *pgxpool.Config }

// parse reads a ledger's URL. Its errors never quote it, since it may hold a password.
func parse(url string) (database, error) {
	malformed := errors.New("the ledger's URL is malformed, or names a file that cannot be read. " +
		"Give postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any of @ / ? # % within its parts")
	if !pgconnect.Unambiguous(url) {
		return database{}, malformed
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return database{}, malformed
	}
	pgconnect.PrimaryOnly(&config.ConnConfig.Config)
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "picket ledger"
	}
	config.MaxConns, config.AfterConnect = maxReaders, configure
	return database{config}, nil
}

func (db database) Location() string {
	c := db.config.ConnConfig
	return "postgres://" + net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database
}

func configure(ctx context.Context, c *pgx.Conn) error {
	_, err := c.Exec(ctx, settings)
	return err
}

func (db database) connect(ctx context.Context) (*pgx.Conn, error) {
	c, err := pgx.ConnectConfig(ctx, db.config.ConnConfig)
	if err != nil {
		return nil, err
	}
	if err := configure(ctx, c); err != nil {
		hangUp(c)
		return nil, err
	}
	return c, nil
}

func hangUp(c *pgx.Conn) {
	if c != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = c.Close(ctx)
	}
}

// withConnection runs fn on a connection of its own to the database at a URL.
func withConnection(ctx context.Context, url string, fn func(context.Context, database, *pgx.Conn) error) error {
	db, err := parse(url)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	c, err := db.connect(ctx)
	if err == nil {
		defer hangUp(c)
		err = fn(ctx, db, c)
	}
	return db.explain(err)
}

type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

func query(ctx context.Context, q querier, sql string, args ...any) ([]tables.Row, error) {
	encoded := make([]any, len(args))
	for i, arg := range args {
		encoded[i] = arg
		if _, isText := arg.(string); isText {
			encoded[i] = toBytes(arg)
		}
	}
	rows, err := q.Query(ctx, sql, encoded...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (tables.Row, error) { return row.Values() })
}

// toBytes keeps a string from being read as bytea's escaped form.
func toBytes(v any) []byte {
	if s, ok := v.(string); ok {
		return append([]byte{}, s...)
	}
	b, _ := v.([]byte)
	return b
}

// answered reports whether the database refused a statement and kept the connection.
func answered(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.SeverityUnlocalized == "ERROR"
}

// explain names the database, and gives its errors their meaning for a ledger.
func (db database) explain(err error) error {
	if err == nil {
		return nil
	}
	switch pgconnect.State(err) {
	case diskFull:
		err = fmt.Errorf("%w: %w. Free some space", ledger.ErrFull, err)
	case lockNotAvailable:
		err = fmt.Errorf("%w, or another program keeps it locked: %w", ledger.ErrLocked, err)
	case undefinedTable, undefinedColumn, undefinedFunction, dataCorrupted, indexCorrupted:
		err = fmt.Errorf("%w: %w. Check that this role may use the schema %s and that no pooler is in transaction mode; otherwise restore a backup", ledger.ErrDamaged, err, schema)
	}
	return fmt.Errorf("%s: %w", db.Location(), err)
}
