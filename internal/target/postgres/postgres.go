// Package postgres fences tables in a user's own PostgreSQL database.
//
// A trigger checks each written row against the open grants, and holds a shared
// lock on its grant until the transaction ends. Closing a grant marks it, takes
// that lock exclusively and deletes it, so once Install returns no write under
// it can commit. A writer that cannot be ended, and a trigger that is missing or
// altered, are reported as obstacles. After a restart, restore or promotion the
// database rejects every fenced write by itself until a batch unseals it.
//
// The driver keeps no session state, so it works through a transaction pooler.
package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Driver opens postgres:// URLs.
var Driver = target.Driver{
	Kind:          wire.Postgres,
	Schemes:       []string{"postgres", "postgresql"},
	Open:          open,
	Redact:        redact,
	SetupScript:   setupScript,
	UpgradeScript: func() string { return asScript(upgradeSQL()) },
	Rehearse:      rehearseScript,
}

// The formats of the schema picket. The driver works with all of them, but the first holds only grants with one scope.
const (
	firstFormat = 1
	// recordFormat has the record of changes, budgets, and all that today's guards call.
	recordFormat = 3
	// rehearsalFormat has rehearsals.
	rehearsalFormat = 4
	currentFormat   = rehearsalFormat
)

// The SQLSTATEs that the driver tells apart.
const (
	undefinedTable        = "42P01"
	undefinedColumn       = "42703"
	undefinedSchema       = "3F000"
	lockNotAvailable      = "55P03"
	deadlockDetected      = "40P01"
	dependentObjects      = "2BP01"
	notSupported          = "0A000"
	unknownDatabase       = "3D000"
	invalidLogin          = "28000"
	invalidPassword       = "28P01"
	insufficientPrivilege = "42501"
)

// begin fixes whatever a role's or database's defaults could change. The idle
// timeout frees the fence's rows if the authority itself is paused.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE; SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL statement_timeout = '30s'; SET LOCAL lock_timeout = '5s'; SET LOCAL idle_in_transaction_session_timeout = '10s';
SET LOCAL jit = off; SET LOCAL quote_all_identifiers = off; SET LOCAL bytea_output = hex`

//go:embed sql/*.sql
var files embed.FS

func sqlFile(name string) string { return mustRender(name+".sql", nil) }

// Target is a connection to one database.
type Target struct {
	pool     *pgxpool.Pool
	record   *recorder
	drain    drainer
	upgrader upgrader
	verdicts verdicts
	last     lastLook
}

var _ interface {
	target.Approver
	target.Catalog
	target.Copyable
	target.Pruner
	target.Scripter
} = (*Target)(nil)

func open(address string) (target.Target, error) {
	config, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	record, err := newRecorder(config)
	if err != nil {
		pool.Close()
		return nil, err
	}
	return &Target{pool: pool, record: record}, nil
}

// Connect opens one connection with the driver's settings.
func Connect(ctx context.Context, address string) (*pgx.Conn, error) {
	config, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, config.ConnConfig)
}

// splitURL refuses a URL in which a password could be mistaken for another part.
func splitURL(address string) (*url.URL, bool) {
	u, err := url.Parse(address)
	if err != nil || !pgconnect.Unambiguous(address) {
		return nil, false
	}
	return u, !strings.Contains(address, "#")
}

func parseURL(address string) (*pgxpool.Config, error) {
	if _, ok := splitURL(address); !ok {
		return nil, fence.Errorf(fence.Invalid, "the URL is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE; percent-encode any @ / ? # or %% inside its parts")
	}
	config, err := pgxpool.ParseConfig(address)
	if err != nil {
		// The message quotes the URL, and pgx hides only the secrets that it recognises.
		cause := err.Error()
		if i := strings.LastIndex(cause, "`: "); i >= 0 {
			cause = cause[i+3:]
		}
		return nil, fence.Errorf(fence.Invalid, "the URL %s is not usable: %s", redact(address), cause)
	}
	config.MaxConns = 4
	conn := config.ConnConfig
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler would lose prepared statements
	conn.RuntimeParams["client_encoding"] = "UTF8"
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "picket"
	}
	pgconnect.PrimaryOnly(&conn.Config)
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 5 * time.Second
	}
	return config, nil
}

func redact(address string) string {
	u, ok := splitURL(address)
	if !ok {
		return "postgres://[malformed]"
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	kept := url.Values{}
	for _, name := range []string{"host", "port", "dbname", "user", "sslmode", "target_session_attrs"} {
		if values, ok := u.Query()[name]; ok {
			kept[name] = values
		}
	}
	u.RawQuery = kept.Encode()
	return u.String()
}

// Close implements [target.Target].
func (t *Target) Close() error {
	t.record.close()
	t.pool.Close()
	return nil
}

// transact runs fn in a transaction.
func (t *Target) transact(ctx context.Context, fn func(pgx.Tx) error) error {
	if preview, ok := ctx.Value(previewKey{}).(pgx.Tx); ok {
		return pgx.BeginFunc(ctx, preview, fn)
	}
	return transactOn(ctx, t.pool, fn)
}

func transactOn(ctx context.Context, pool *pgxpool.Pool, fn func(pgx.Tx) error) error {
	options := pgx.TxOptions{BeginQuery: begin}
	tx, err := pool.BeginTx(ctx, options)
	if _, refused := errors.AsType[*pgconn.ConnectError](err); err != nil && !refused && ctx.Err() == nil {
		pool.Reset() // a restart broke every pooled connection
		tx, err = pool.BeginTx(ctx, options)
	}
	if pgconnect.State(err) == notSupported { // READ WRITE, on a standby behind a pooler
		return errStandby
	} else if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// inFence is transact on a primary that has a fence of a known format.
func (t *Target) inFence(ctx context.Context, fn func(pgx.Tx) error) error {
	return t.transact(ctx, func(tx pgx.Tx) error {
		if _, err := checkFormat(ctx, tx); err != nil {
			return err
		}
		return fn(tx)
	})
}

// call runs one statement in the fence and scans its one row.
func (t *Target) call(ctx context.Context, result any, statement string, args ...any) error {
	return t.inFence(ctx, func(tx pgx.Tx) error { return tx.QueryRow(ctx, statement, args...).Scan(result) })
}

var errStandby = errors.New("the server is a standby; point the target at the primary")

func checkFormat(ctx context.Context, tx pgx.Tx) (version int, err error) {
	var standby bool
	err = tx.QueryRow(ctx, `SELECT version, pg_is_in_recovery() FROM picket.state`).Scan(&version, &standby)
	switch state := pgconnect.State(err); {
	case state == undefinedTable, state == undefinedSchema, errors.Is(err, pgx.ErrNoRows):
		return 0, target.ErrNotInstalled
	case err != nil:
		return 0, err
	case version < firstFormat || version > currentFormat:
		return 0, fmt.Errorf("the fence in this database has format version %d and this Picket knows version %d; use a newer Picket", version, currentFormat)
	case standby:
		return 0, errStandby
	}
	return version, nil
}
