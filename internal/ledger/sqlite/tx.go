package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/wire"
)

// tx keeps its writes in memory until it commits, and touches the database only once it has to.
type tx struct {
	store *store
	*tables.Changes
	begun bool
	// direct makes the commit skip the journal. Only the tables can refuse a duplicate key,
	// so it is set for a revision or receipt that no look-up has just shown to be new.
	direct bool
	// newest is what the last call of Latest found.
	newest struct {
		path     fence.Scope
		revision int64
	}
	absent [][2]string // the path and key of the last few receipts that were looked up and not found
	// filed says that this transaction has filed the backlog.
	filed bool
	err   error
}

var errEnded = errors.New("the transaction has ended")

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
	if err := s.backlog.load(context.WithoutCancel(ctx), s.writer.query); err != nil {
		return nil, explain(s.path, err)
	}
	s.open = &tx{store: s, Changes: &s.changes}
	return s.open, nil
}

func (s *store) transact(ctx context.Context, fn func(tables.Query) error) error {
	t, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	t.(*tx).inTables(fn)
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
		t.err = t.begin(c)
	}
	if t.err == nil {
		t.err = fn(c)
	}
}

func (t *tx) begin(c *conn) error {
	if err := t.store.ahead.err(); err != nil {
		return err
	}
	t.begun = true
	if err := c.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	changed, err := t.store.changedOutside()
	if changed {
		t.store.suspect = true
		t.store.forget()
	}
	return err
}

func (s *store) changedOutside() (bool, error) {
	rows, err := s.writer.query(context.Background(), "PRAGMA data_version")
	if err != nil {
		return false, err
	}
	before := s.version
	s.version = rows[0].Int(0)
	return s.version != before, nil
}

// unfiled looks in the transaction's own writes, and then in the backlog.
func (t *tx) unfiled(look func(*tables.Changes) tables.Row) (row tables.Row) {
	if t.err != nil {
		return nil
	}
	if row = look(t.Changes); row == nil && !t.filed {
		row = t.store.backlog.find(look)
	}
	return row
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

func (t *tx) Err() error { return explain(t.store.path, t.err) }

func (t *tx) Get(kind, key string) ([]byte, bool) {
	row := t.unfiled(func(c *tables.Changes) tables.Row { return c.Record(kind, key) })
	if row == nil {
		row = t.first(tables.SelectRecord, kind, key)
	}
	return row.Value()
}

func (t *tx) Latest(path fence.Scope, withBody bool) (wire.Revision, bool) {
	r, ok := t.latest(path, withBody)
	t.newest.path, t.newest.revision = path, r.Revision
	return r, ok
}

func (t *tx) latest(path fence.Scope, withBody bool) (wire.Revision, bool) {
	row := t.unfiled(func(c *tables.Changes) tables.Row { return c.Newest(path) })
	if row == nil && withBody {
		row = t.first(tables.SelectLatestBody, string(path))
	} else if row == nil {
		if r, ok := t.store.latest[path]; ok && t.err == nil {
			return r, true
		}
		row = t.first(tables.SelectLatest, string(path))
	}
	if row == nil {
		return wire.Revision{}, false
	}
	return row.Revision(), true
}

func (t *tx) PutRevision(r wire.Revision) {
	t.direct = t.direct || r.Path != t.newest.path || r.Revision <= t.newest.revision
	t.newest.path = ""
	t.Changes.PutRevision(r)
}

func (t *tx) Receipt(path fence.Scope, key string) (wire.Receipt, bool) {
	row, vacant := t.unfiled(func(c *tables.Changes) tables.Row { return c.ReceiptOf(path, key) }), &t.store.vacant
	if row == nil {
		t.use(func(c *conn) error {
			if vacant.has(key) {
				return nil
			}
			return vacant.seek(c, key)
		})
	}
	if row == nil && !vacant.has(key) {
		row = t.first(tables.SelectReceipt, string(path), key)
	}
	if row != nil {
		return row.Receipt(), true
	}
	t.absent = append(t.absent[max(0, len(t.absent)-3):], [2]string{string(path), key})
	return wire.Receipt{}, false
}

func (t *tx) PutReceipt(r wire.Receipt) {
	before := len(t.absent)
	t.absent = slices.DeleteFunc(t.absent, func(a [2]string) bool { return a == [2]string{string(r.Path), r.Key} })
	t.direct = t.direct || len(t.absent) == before
	t.Changes.PutReceipt(r)
}

func (t *tx) Prune(p ledger.Prune, limit int) (pruned wire.Pruned) {
	t.inTables(func(query tables.Query) (err error) {
		pruned, err = t.store.pruner.Prune(context.Background(), query, p, limit)
		return err
	})
	return pruned
}

// inTables files the backlog and the transaction's writes so far, and then runs fn on the complete tables.
func (t *tx) inTables(fn func(tables.Query) error) {
	t.use(func(c *conn) error {
		if err := t.file(); err != nil {
			return err
		}
		return fn(c.query)
	})
}

func (t *tx) file() (err error) {
	s := t.store
	if !t.filed {
		t.filed, err = true, s.fileBacklog()
	}
	if err == nil {
		s.backlog.noteSeq(t.Changes)
		err = s.fileAll(inIndexOrder(t.Changes), false)
	}
	s.suspect = err != nil || s.suspect && !t.hasDocuments()
	t.Reset()
	return err
}

func (t *tx) Commit() error {
	if t.begun || t.Len() > 0 {
		t.use(t.commit)
	}
	return explain(t.store.path, t.end())
}

func (t *tx) commit(c *conn) (err error) {
	s, b := t.store, &t.store.backlog
	switch {
	case t.filed || t.Len() > 0 && !t.fitsJournal():
		err = t.file()
	case t.Len() > 0:
		entry := appendEntry(s.entry[:0], t.Changes)
		if len(entry) <= 2*largeCommit.bytes {
			s.entry = entry
		}
		err = c.exec("INSERT INTO journal VALUES ($1, $2)", b.last+1, entry)
	}
	if err != nil {
		return err
	}
	if err := b.commit(c, t.Changes, t.filed); err != nil {
		return err
	}
	if t.begun = false; t.filed {
		s.stuck = nil
		s.ahead.kick()
	}
	return s.checkInPlace()
}

func (t *tx) hasDocuments() bool {
	return len(t.Rows[tables.Revisions])+len(t.Rows[tables.Receipts]) > 0
}

// fitsJournal reports whether the commit may be an entry of the journal. A commit without
// documents may even if it is large, so that a hold neither waits for filing nor fails with it.
func (t *tx) fitsJournal() bool {
	s, b := t.store, &t.store.backlog
	for i, row := range t.Rows[tables.Events] {
		if row.Int(0) != b.lastSeq+1+int64(i) || row.Bytes(6) == nil {
			return false
		}
	}
	if t.direct || fullBacklog.reachedBy(&b.recent) || fullBacklog.reachedBy(t.Changes) {
		return false
	}
	// One large document is no reason to file a long backlog at once.
	large := t.Len() >= largeCommit.rows || largeCommit.reachedBy(t.Changes) && b.older.Len()+b.recent.Len() < largeCommit.rows
	return !t.hasDocuments() || !s.suspect && !large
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
		s.forget()
		s.backlog.invalidate()
	}
	if isFull(err) {
		s.spendReserve()
	}
	t.Reset()
	s.open, t.Changes, t.err = nil, &tables.Changes{}, errEnded
	return err
}

// forget drops what the writer remembers of the tables.
func (s *store) forget() {
	s.pruner, s.vacant = tables.Pruner{}, vacancy{}
	clear(s.latest)
}

// checkInPlace fails if the file was deleted or replaced under the server,
// whose commits would then go to a file that nobody can open again.
func (s *store) checkInPlace() error {
	now, err := os.Stat(s.path)
	if errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(now, s.opened) {
		return fmt.Errorf("the file was deleted or replaced while in use, as if %w. Stop the server before a restore", ledger.ErrDeposed)
	}
	return err
}
