package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/wire"
)

// tx touches the database only once it is used.
type tx struct {
	store *store
	begun bool
	err   error
}

func (s *store) Begin(ctx context.Context) (ledger.Tx, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case s.writer == nil:
		return nil, errClosed
	case s.open != nil:
		return nil, errors.New("the ledger already has an open transaction")
	}
	s.open = &tx{store: s}
	return s.open, nil
}

func (s *store) transact(ctx context.Context, fn func(tables.Query) error) error {
	t, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	t.(*tx).use(func(c *conn) error { return fn(c.query) })
	return t.Commit()
}

// use runs fn in the transaction, unless that has failed.
func (t *tx) use(fn func(c *conn) error) {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	c := t.store.writer
	if t.err == nil && c == nil {
		t.err = errClosed
	}
	if t.err == nil && !t.begun {
		t.err, t.begun = c.exec("BEGIN IMMEDIATE"), true
	}
	if t.err == nil {
		t.err = fn(c)
	}
}

func (t *tx) exec(sql string, args ...any) {
	t.use(func(c *conn) error { return c.exec(sql, args...) })
}

// first returns the first row of a query, or nil.
func (t *tx) first(sql string, args ...any) (row tables.Row) {
	t.use(func(c *conn) error {
		rows, err := c.query(context.Background(), sql, args...)
		if len(rows) > 0 {
			row = rows[0]
		}
		return err
	})
	return row
}

func (t *tx) Get(kind, key string) ([]byte, bool) {
	if row := t.first(tables.SelectRecord, kind, key); row != nil {
		return row.Bytes(0), true
	}
	return nil, false
}

func (t *tx) Put(r ledger.Record) {
	if r.Value == nil {
		t.exec(tables.DeleteRecord, r.Kind, r.Key)
	} else {
		t.exec(tables.UpsertRecord, tables.RecordRow(r)...)
	}
}

func (t *tx) Append(e ledger.Event)     { t.exec(tables.InsertEvent, tables.EventRow(e)...) }
func (t *tx) PutReceipt(r wire.Receipt) { t.exec(tables.InsertReceipt, tables.ReceiptRow(r)...) }

func (t *tx) PutRevision(r wire.Revision) {
	t.use(func(c *conn) error {
		t.store.latest.Put(r)
		return c.exec(tables.InsertRevision, tables.RevisionRow(r)...)
	})
}

func (t *tx) Latest(path fence.Scope, withBody bool) (wire.Revision, bool) {
	if r, ok := t.store.latest[path]; ok && !withBody && t.err == nil {
		return r, true
	}
	sql := tables.SelectLatest
	if withBody {
		sql = tables.SelectLatestBody
	}
	if row := t.first(sql, string(path)); row != nil {
		return row.Revision(), true
	}
	return wire.Revision{}, false
}

func (t *tx) Receipt(path fence.Scope, key string) (wire.Receipt, bool) {
	if row := t.first(tables.SelectReceipt, string(path), key); row != nil {
		return row.Receipt(), true
	}
	return wire.Receipt{}, false
}

func (t *tx) Prune(p ledger.Prune, limit int) (pruned wire.Pruned) {
	t.use(func(c *conn) (err error) {
		pruned, err = t.store.pruner.Prune(context.Background(), c.query, p, limit)
		return err
	})
	return pruned
}

func (t *tx) Commit() error {
	s := t.store
	if t.begun {
		t.use(func(c *conn) error {
			if err := c.exec("COMMIT"); err != nil {
				return err
			}
			t.begun = false
			return s.checkInPlace()
		})
	}
	err := t.end()
	if isFull(err) {
		s.reserve.free()
	}
	return explain(s.path, err)
}

func (t *tx) Rollback() { _ = t.end() }

// end undoes what has not committed, and returns the first failure.
func (t *tx) end() error {
	s := t.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open != t {
		return t.err
	}
	err := t.err
	if s.writer == nil {
		err = errClosed
	} else if t.begun {
		_ = s.writer.exec("ROLLBACK") // fails if SQLite has rolled back by itself
		s.pruner = tables.Pruner{}
		clear(s.latest)
	}
	s.open, t.err = nil, errors.New("the transaction has ended")
	return err
}

// checkInPlace fails if the file was deleted or replaced under the server,
// whose commits would then go to a file that nobody can open again.
func (s *store) checkInPlace() error {
	now, err := os.Stat(s.path)
	if errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(now, s.file) {
		return fmt.Errorf("the file was deleted or replaced while in use, as if %w. Stop the server before a restore", ledger.ErrDeposed)
	}
	return err
}
