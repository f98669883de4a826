// Package postgres keeps a ledger in the schema picket_ledger of a PostgreSQL
// database, which several servers may share.
//
// One of them has the lease, and with it a term; for the others Open returns
// ledger.ErrLocked. The lease only decides when another may take over. Safety
// comes from the term, which every commit checks under a row lock: a server
// that was paused and replaced commits nothing and gets ledger.ErrDeposed.
//
// A lost connection fails the transaction that it was used for. Before anything
// is read again, that transaction has either committed or never can.
package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
)

const (
	schema = "picket_ledger"
	// createLock is the advisory lock that keeps two Creates apart: "PcktLedg".
	createLock = 0x50636b744c656467
)

//go:embed migrations
var migrations embed.FS

type store struct {
	tables.Reader
	tables.Mover
	database
	lease   *lease
	readers *pgxpool.Pool
	// inDoubt is set while a failed transaction might still commit.
	inDoubt atomic.Bool

	mu      sync.Mutex
	closed  bool
	writer  *pgx.Conn // nil after a failure
	session int64
	open    *tx
	pruner  tables.Pruner
	latest  tables.Latest
}

// Exists reports whether the database has a ledger, usable or not.
func Exists(ctx context.Context, url string) (found bool, err error) {
	err = withConnection(ctx, url, func(ctx context.Context, _ database, c *pgx.Conn) (err error) {
		found, err = exists(ctx, c)
		return err
	})
	return found, err
}

// exists looks for any table of a ledger. The table of migrations does not count, since an interrupted Create leaves that one.
func exists(ctx context.Context, c *pgx.Conn) (found bool, err error) {
	err = c.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('"+schema+"') AND relkind = 'r' AND relname <> 'migrations')").Scan(&found)
	return found, err
}

// Create makes an empty ledger in an existing database, and opens it.
func Create(ctx context.Context, url string) (ledger.Ledger, error) {
	err := withConnection(ctx, url, func(ctx context.Context, db database, c *pgx.Conn) error {
		if _, err := c.Exec(ctx, "SELECT pg_advisory_lock($1)", createLock); err != nil {
			return err
		}
		if found, err := exists(ctx, c); err != nil {
			return err
		} else if found {
			return fmt.Errorf("%w in the schema %s. Serve that ledger, or choose another database", ledger.ErrExists, schema)
		}
		// IF NOT EXISTS would need the CREATE privilege even where an administrator has made the schema.
		if _, err := c.Exec(ctx, "DO $$ BEGIN IF to_regnamespace('"+schema+"') IS NULL THEN CREATE SCHEMA "+schema+"; END IF; END $$"); err != nil {
			return err
		}
		return db.migrate(ctx)
	})
	if err != nil {
		return nil, err
	}
	return Open(ctx, url)
}

// Remove undoes [Create] for an init that failed, and must be used for nothing
// else. It leaves the empty schema, which an administrator may have made.
func Remove(ctx context.Context, url string) error {
	return withConnection(ctx, url, func(ctx context.Context, _ database, c *pgx.Conn) error {
		_, err := c.Exec(ctx, "DROP FUNCTION check_term; DROP TABLE lease, residence, records, events, revisions, receipts, migrations")
		return err
	})
}

func (db database) migrate(ctx context.Context) error {
	handle := stdlib.OpenDB(*db.config.ConnConfig, stdlib.OptionAfterConnect(configure))
	return errors.Join(tables.Migrate(ctx, goose.DialectPostgres, handle, migrations), handle.Close())
}

// Open takes the lease and opens the ledger. It does not wait for the lease.
func Open(ctx context.Context, url string) (ledger.Ledger, error) {
	return tables.Serve(ctx, OpenForMove, url)
}

// OpenForMove is [Open] that also accepts either end of a move.
func OpenForMove(ctx context.Context, url string) (ledger.Movable, error) {
	s := &store{latest: tables.Latest{}}
	s.Reader, s.Transact = tables.NewReader(s.read), s.transact
	var outdated bool
	err := withConnection(ctx, url, func(ctx context.Context, db database, c *pgx.Conn) (err error) {
		s.database = db
		if outdated, err = inspect(ctx, c); err == nil {
			s.lease, err = takeLease(ctx, db, c)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if outdated {
		err = s.migrate(ctx)
	}
	if err == nil {
		s.readers, err = pgxpool.NewWithConfig(context.Background(), s.config)
	}
	if err != nil {
		s.lease.release()
		return nil, s.explain(err)
	}
	return s, nil
}

func inspect(ctx context.Context, c *pgx.Conn) (outdated bool, err error) {
	if found, err := exists(ctx, c); err != nil {
		return false, err
	} else if !found {
		return false, fmt.Errorf("%w in this database. Check the URL, or restore a backup there; for a first start, run: picket init", ledger.ErrMissing)
	}
	rows, err := query(ctx, c, tables.SelectFormat)
	if err != nil {
		return false, err
	}
	if outdated, err = tables.CheckFormat(rows[0].Int(0), migrations); err == nil && !outdated {
		_, err = c.Exec(ctx, "SELECT FROM residence, records, events, revisions, receipts LIMIT 0")
	}
	return outdated, err
}

// read is the Reader's query.
func (s *store) read(ctx context.Context, sql string, args ...any) ([]tables.Row, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if s.inDoubt.Load() {
		s.mu.Lock()
		err := s.connectWriter(ctx)
		s.mu.Unlock()
		if err != nil && !errors.Is(err, ledger.ErrDeposed) {
			return nil, s.explain(err)
		}
	}
	rows, err := query(ctx, s.readers, sql, args...)
	if err != nil && ctx.Err() == nil && !answered(err) {
		s.readers.Reset() // after a restart, every idle connection is dead
		rows, err = query(ctx, s.readers, sql, args...)
	}
	return rows, s.explain(err)
}

// Reserve does nothing: the database's disk is its administrator's to watch.
func (s *store) Reserve() error { return nil }

// Tidy has nothing to do: each commit goes straight to the tables.
func (s *store) Tidy(bool, func() bool) error { return nil }

func (s *store) Backup(context.Context, io.Writer) error {
	return fmt.Errorf("a backup is %w; use pg_dump --schema %s, or back up the whole database", ledger.ErrUnsupported, schema)
}

func (s *store) Close() error {
	s.mu.Lock()
	closed := s.closed
	s.closed = true
	s.dropWriter()
	s.mu.Unlock()
	if !closed {
		s.lease.release()
		s.readers.Close()
	}
	return nil
}
