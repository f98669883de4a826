// Package sqlite drives the fence inside a user's own SQLite file.
//
// SQLite has one writer at a time, and sqlitefence checks a grant only after it
// has the write lock. So once an install commits, no write under a grant that it
// closed can. A writer that keeps the lock makes installs fail after a second,
// and the hold stays partial. Whoever can write the file can bypass all of this.
//
// Every call opens the path afresh and never creates it, so a replaced file is
// seen at once, and no old handle keeps a stale write-ahead log alive.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/wire"
)

// Driver opens sqlite:PATH and sqlite:///ABSOLUTE/PATH.
var Driver = target.Driver{
	Kind:    wire.SQLite,
	Schemes: []string{wire.SQLite},
	Open: func(address string) (target.Target, error) {
		path, err := Path(address)
		if err != nil {
			return nil, err
		}
		return &database{path: path}, nil
	},
	Redact: func(address string) string {
		if path, err := Path(address); err == nil {
			return "sqlite:" + path
		}
		return "sqlite:"
	},
	Absolute: func(address string) (string, error) {
		scheme, path, _ := strings.Cut(address, ":")
		if path == "" || path == ":memory:" {
			return address, nil // for Open to refuse
		}
		path, err := target.AbsolutePath(path)
		return scheme + ":" + path, err
	},
}

// lockWait bounds the wait for a lock that a user's connection has.
const lockWait = time.Second

// Path returns the absolute path that a target's URL names. Only the form with
// three slashes is percent-decoded.
func Path(address string) (string, error) {
	path, ok := strings.CutPrefix(address, "sqlite:")
	if strings.HasPrefix(path, "//") {
		u, err := url.Parse(address)
		if ok = ok && err == nil && u.Host == "" && u.User == nil && !strings.ContainsAny(path, "?#"); ok {
			if path = u.Path; path != "" && filepath.VolumeName(path[1:]) != "" {
				path = path[1:]
			}
		}
	}
	if !ok || path == "" || path == ":memory:" {
		return "", fence.Errorf(fence.Invalid, "A SQLite target's URL names a file, with no host and no options: sqlite:PATH or sqlite:///ABSOLUTE/PATH.")
	}
	return filepath.Abs(path)
}

// Connect opens an existing file with durable commits and a bounded wait for locks.
func Connect(path string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("%w; Picket never creates a target's file, and the path must be valid on the server", err)
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: fmt.Sprintf(
		"mode=rw&_pragma=busy_timeout(%d)&_pragma=synchronous(EXTRA)&_pragma=fullfsync(1)", lockWait.Milliseconds())}
	return sql.Open("sqlite", dsn.String())
}

type database struct{ path string }

var _ interface {
	target.Approver
	target.Pruner
	target.Scripter
} = (*database)(nil)

func (d *database) Close() error { return nil }

// access is how long a transaction waits for the write lock, or 0 if it only reads.
type access time.Duration

const (
	reading = access(0)
	writing = access(lockWait)
	// A seal waits longer than the server lets any install run, so it cannot lose to one.
	sealing = access(20 * time.Second)
)

// transact runs do in one transaction on a new connection.
func (d *database) transact(ctx context.Context, mode access, do func(*sql.Tx) error) error {
	before, _ := layout.Identify(d.path) // Connect explains an absent file
	db, err := Connect(d.path)
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return d.explain(err)
	}
	defer func() { _ = tx.Rollback() }()
	if mode != reading {
		err = lock(ctx, tx, time.Duration(mode))
	}
	if err == nil {
		err = do(tx)
	}
	if after, _ := layout.Identify(d.path); err == nil && !before.Same(after) {
		err = errors.New("the file was replaced while in use")
	}
	if err == nil {
		err = tx.Commit()
	}
	return d.explain(err)
}

// lock turns the transaction that has just begun into one with the write lock.
// SQLite's own wait backs off to 100 ms between tries, so busy workers would
// starve a hold; this one tries every millisecond.
func lock(ctx context.Context, tx *sql.Tx, wait time.Duration) error {
	if _, err := tx.ExecContext(ctx, `ROLLBACK; PRAGMA busy_timeout = 0`); err != nil {
		return err
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(time.Millisecond) {
		if _, err := tx.ExecContext(ctx, `BEGIN IMMEDIATE`); err == nil {
			break
		} else if !isBusy(err) || time.Now().After(deadline) {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, fmt.Sprintf(`PRAGMA busy_timeout = %d`, lockWait.Milliseconds()))
	return err
}

func isBusy(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && e.Code()&0xff == sqlite3.SQLITE_BUSY
}

func (d *database) explain(err error) error {
	switch {
	case err == nil, fence.CodeOf(err) != "":
		return err
	case isBusy(err):
		return fence.Errorf(fence.Unavailable, "%s is locked by another connection's transaction, which can still commit. "+
			"If a worker is paused inside it, let it finish or end its process.", d.path)
	default:
		return fmt.Errorf("%s: %w", d.path, err)
	}
}

// fenced is transact on a file that has the fence.
func (d *database) fenced(ctx context.Context, mode access, do func(*sql.Tx, layout.State) error) error {
	return d.transact(ctx, mode, func(tx *sql.Tx) error {
		state, err := readState(ctx, tx)
		if err != nil {
			return err
		}
		return do(tx, state)
	})
}

func readState(ctx context.Context, tx *sql.Tx) (layout.State, error) {
	found, err := column(ctx, tx, `SELECT name FROM sqlite_master WHERE type = 'table' AND name = 'picket_state'`)
	if err != nil {
		return layout.State{}, err
	}
	if len(found) == 0 {
		return layout.State{}, target.ErrNotInstalled
	}
	return layout.ReadState(ctx, tx)
}

// each calls scan for every row of a query.
func each(ctx context.Context, tx *sql.Tx, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func column(ctx context.Context, tx *sql.Tx, query string, args ...any) (values []string, err error) {
	err = each(ctx, tx, func(rows *sql.Rows) error {
		values = append(values, "")
		return rows.Scan(&values[len(values)-1])
	}, query, args...)
	return values, err
}

// script runs statements until one fails.
type script struct {
	ctx context.Context
	tx  *sql.Tx
	err error
}

func (s *script) exec(query string, args ...any) {
	if s.err == nil {
		_, s.err = s.tx.ExecContext(s.ctx, query, args...)
	}
}
