package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
)

const (
	busyTimeout   = "busy_timeout(2000)"
	maxStatements = 64
	maxReaders    = 4
)

var errClosed = errors.New("the ledger is closed")

// dataSource names a file that must exist.
func dataSource(path string, pragmas []string) string {
	path, _ = filepath.Abs(path)
	query := url.Values{"mode": {"rw"}, "_pragma": append([]string{busyTimeout}, pragmas...)}
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}).String()
}

func migrate(ctx context.Context, path string, pragmas ...string) error {
	db, err := sql.Open("sqlite", dataSource(path, pragmas))
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1)
	return errors.Join(tables.Migrate(ctx, goose.DialectSQLite3, db, migrations), db.Close())
}

// conn is one connection that keeps its statements prepared. It goes around
// database/sql, whose locks, copies and goroutines a single user does not need.
type conn struct {
	driver     driver.Conn
	statements map[string]driver.Stmt
	args       []driver.NamedValue
}

func dial(path string, pragmas ...string) (*conn, error) {
	c, err := (&sqlite.Driver{}).Open(dataSource(path, pragmas))
	if err != nil {
		return nil, err
	}
	return &conn{driver: c, statements: map[string]driver.Stmt{}}, nil
}

func (c *conn) prepare(sql string, args []any) (driver.Stmt, error) {
	c.args = c.args[:0]
	for i, arg := range args {
		c.args = append(c.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	if statement, ok := c.statements[sql]; ok {
		return statement, nil
	}
	if len(c.statements) == maxStatements {
		c.forget()
	}
	statement, err := c.driver.Prepare(placeholders(sql))
	if err == nil {
		c.statements[sql] = statement
	}
	return statement, err
}

var parameter = regexp.MustCompile(`\$\d+`)

// placeholders turns $N into SQLite's ?N, or where it can into a bare ?, which the driver binds faster.
func placeholders(sql string) string {
	highest := 0
	return parameter.ReplaceAllStringFunc(sql, func(p string) string {
		n, _ := strconv.Atoi(p[1:])
		next := highest + 1
		if highest = max(highest, n); n == next {
			return "?"
		}
		return "?" + p[1:]
	})
}

func (c *conn) exec(sql string, args ...any) error {
	statement, err := c.prepare(sql, args)
	if err == nil {
		_, err = statement.(driver.StmtExecContext).ExecContext(context.Background(), c.args)
	}
	return err
}

func (c *conn) query(ctx context.Context, sql string, args ...any) ([]tables.Row, error) {
	statement, err := c.prepare(sql, args)
	if err != nil {
		return nil, err
	}
	rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, c.args)
	if err != nil {
		return nil, err
	}
	var all []tables.Row
	for values := make([]driver.Value, len(rows.Columns())); ; {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return all, rows.Close()
		} else if err != nil {
			_ = rows.Close()
			return nil, err
		}
		row := make(tables.Row, len(values))
		for i, v := range values {
			row[i] = v
		}
		all = append(all, row)
	}
}

func (c *conn) forget() {
	for _, statement := range c.statements {
		_ = statement.Close() // its error only repeats that of the statement's last use
	}
	clear(c.statements)
}

func (c *conn) close() error {
	c.forget()
	return c.driver.Close()
}

// pool is the connections that read beside the writer. A nil one is not dialled yet.
type pool struct {
	path string
	idle chan *conn
	once sync.Once
}

func newPool(path string) *pool {
	p := &pool{path: path, idle: make(chan *conn, maxReaders)}
	for range maxReaders {
		p.idle <- nil
	}
	return p
}

func (p *pool) query(ctx context.Context, sql string, args ...any) (rows []tables.Row, err error) {
	err = p.use(ctx, func(c *conn) (err error) {
		rows, err = c.query(ctx, sql, args...)
		return err
	})
	return rows, err
}

func (p *pool) use(ctx context.Context, fn func(*conn) error) (err error) {
	var c *conn
	var open bool
	select {
	case c, open = <-p.idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	if !open {
		return errClosed
	}
	defer func() { p.idle <- c }()
	if c == nil {
		if c, err = dial(p.path, "query_only(on)"); err != nil {
			return explain(p.path, err)
		}
	}
	if err = fn(c); ctx.Err() != nil {
		// The interrupt may still be pending, and would hit the next query.
		_ = c.close()
		c = nil
		return ctx.Err()
	}
	return explain(p.path, err)
}

// close waits for the queries that are running.
func (p *pool) close() {
	p.once.Do(func() {
		for range maxReaders {
			if c := <-p.idle; c != nil {
				_ = c.close()
			}
		}
		close(p.idle)
	})
}

func resultCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return sqlite3.SQLITE_OK
}

// isFull counts the failures that a full disk or an exhausted quota causes.
func isFull(err error) bool {
	code := resultCode(err)
	return code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR_SHMSIZE || code == sqlite3.SQLITE_IOERR_WRITE
}

// explain names the file, and gives SQLite's errors their meaning for a ledger.
func explain(path string, err error) error {
	switch code := resultCode(err) & 0xff; {
	case err == nil:
		return nil
	case isFull(err):
		err = fmt.Errorf("%w or cannot be written: %w. Free some space", ledger.ErrFull, err)
	case code == sqlite3.SQLITE_BUSY:
		err = fmt.Errorf("%w, or another program keeps it locked: %w. Close whatever has the file open", ledger.ErrLocked, err)
	case code == sqlite3.SQLITE_CORRUPT, code == sqlite3.SQLITE_NOTADB, code == sqlite3.SQLITE_ERROR && strings.Contains(err.Error(), "no such "):
		err = damaged("%v", err)
	}
	return fmt.Errorf("%s: %w", path, err)
}
