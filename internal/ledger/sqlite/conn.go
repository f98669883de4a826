package sqlite

import (
	"cmp"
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

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/jackc/puddle/v2"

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

// pool is the connections that read beside the writer. Its Close waits for the queries that are running.
type pool struct {
	*puddle.Pool[*conn]
	path string
}

func newPool(path string) (*pool, error) {
	conns, err := puddle.NewPool(&puddle.Config[*conn]{
		MaxSize:     maxReaders,
		Constructor: func(context.Context) (*conn, error) { return dial(path, "query_only(on)") },
		Destructor:  func(c *conn) { _ = c.close() },
	})
	return &pool{conns, path}, err
}

func (p *pool) query(ctx context.Context, sql string, args ...any) (rows []tables.Row, err error) {
	err = p.use(ctx, func(c *conn) (err error) {
		rows, err = c.query(ctx, sql, args...)
		return err
	})
	return rows, err
}

func (p *pool) use(ctx context.Context, fn func(*conn) error) error {
	c, err := p.Acquire(ctx)
	if errors.Is(err, puddle.ErrClosedPool) {
		return errClosed
	} else if err != nil {
		return cmp.Or(ctx.Err(), explain(p.path, err))
	}
	defer func() {
		if ctx.Err() != nil {
			c.Destroy() // the interrupt may still be pending, and would hit the next query
		} else {
			c.Release()
		}
	}()
	err = fn(c.Value())
	return cmp.Or(ctx.Err(), explain(p.path, err))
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
