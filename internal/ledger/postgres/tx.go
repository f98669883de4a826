package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/wire"
)

// tx keeps its writes in memory and sends them with the check of the term, in
// one round trip. Its reads need no transaction: if the term still stands at
// the commit, nobody else has written since they were made.
type tx struct {
	store *store
	tables.Changes
	begun bool // the database has a transaction open, as for Prune
	err   error
}

func (s *store) Begin(ctx context.Context) (ledger.Tx, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open != nil {
		return nil, errors.New("the ledger already has an open transaction")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.closed {
		return nil, errClosed
	}
	s.open = &tx{store: s}
	return s.open, nil
}

func (s *store) transact(ctx context.Context, fn func(tables.Query) error) error {
	t, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	t.(*tx).inDatabase(func(_ context.Context, query tables.Query) error { return fn(query) })
	return t.Commit()
}

func (s *store) connectWriter(ctx context.Context) error {
	if s.closed {
		return errClosed
	}
	if s.writer != nil {
		return nil
	}
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	if s.session, err = s.lease.beginSession(ctx, c); err != nil {
		hangUp(c)
		return err
	}
	s.writer = c
	s.inDoubt.Store(false)
	return nil
}

func (s *store) dropWriter() {
	hangUp(s.writer)
	s.writer, s.pruner = nil, tables.Pruner{}
	clear(s.latest)
}

// use runs fn on the writer's connection, unless the transaction has failed.
func (t *tx) use(fn func(context.Context, *pgx.Conn) error) {
	s := t.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	if t.err = s.connectWriter(ctx); t.err == nil {
		t.err = fn(ctx, s.writer)
	}
	if t.err == nil {
		return
	}
	s.dropWriter()
	s.inDoubt.Store(true)
	// A server that was replaced may see no more than a broken connection. Connecting
	// again shows whether it was, and makes sure that the failed transaction cannot commit later.
	if ctx.Err() == nil && !errors.Is(t.err, ledger.ErrDeposed) && errors.Is(s.connectWriter(ctx), ledger.ErrDeposed) {
		t.err = ledger.ErrDeposed
	}
}

// first returns the first row of a query, or nil.
func (t *tx) first(sql string, args ...any) (row tables.Row) {
	t.use(func(ctx context.Context, c *pgx.Conn) error {
		rows, err := query(ctx, c, sql, args...)
		if len(rows) > 0 {
			row = rows[0]
		}
		return err
	})
	return row
}

func (t *tx) Err() error { return t.store.explain(t.err) }

func (t *tx) Get(kind, key string) ([]byte, bool) {
	if row := t.Record(kind, key); row != nil && t.err == nil {
		return row.Value()
	}
	return t.first(tables.SelectRecord, kind, key).Value()
}

func (t *tx) Latest(path fence.Scope, withBody bool) (wire.Revision, bool) {
	if row := t.Newest(path); row != nil && t.err == nil {
		return row.Revision(), true
	}
	t.store.mu.Lock()
	r, ok := t.store.latest[path]
	t.store.mu.Unlock()
	if ok && !withBody && t.err == nil {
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
	if row := t.ReceiptOf(path, key); row != nil && t.err == nil {
		return row.Receipt(), true
	}
	if row := t.first(tables.SelectReceipt, string(path), key); row != nil {
		return row.Receipt(), true
	}
	return wire.Receipt{}, false
}

func (t *tx) Prune(p ledger.Prune, limit int) (pruned wire.Pruned) {
	t.inDatabase(func(ctx context.Context, query tables.Query) (err error) {
		pruned, err = t.store.pruner.Prune(ctx, query, p, limit)
		return err
	})
	return pruned
}

// inDatabase runs fn in a database transaction that has the writes so far.
func (t *tx) inDatabase(fn func(context.Context, tables.Query) error) {
	t.use(func(ctx context.Context, c *pgx.Conn) error {
		if err := t.send(ctx, c, false); err != nil {
			return err
		}
		return fn(ctx, func(ctx context.Context, sql string, args ...any) ([]tables.Row, error) {
			return query(ctx, c, sql, args...)
		})
	})
}

// send writes what is pending. COMMIT goes in the same batch, so a failure
// before it skips it.
func (t *tx) send(ctx context.Context, c *pgx.Conn, commit bool) error {
	s, batch := t.store, &pgx.Batch{}
	if !t.begun {
		batch.Queue("BEGIN")
		batch.Queue("SELECT check_term($1, $2, $3)", s.lease.term, s.lease.holder, s.session)
	}
	queue(batch, &t.Changes)
	if commit {
		batch.Queue("COMMIT")
	}
	s.latest.Learn(t.Rows[tables.Revisions])
	t.Changes, t.begun = tables.Changes{}, !commit
	return c.SendBatch(ctx, batch).Close()
}

func (t *tx) Commit() error {
	t.use(func(ctx context.Context, c *pgx.Conn) error {
		if t.begun || t.Len() > 0 {
			return t.send(ctx, c, true)
		}
		// Without a lock, which would cost a write to the database's log.
		rows, err := query(ctx, c, "SELECT 1 FROM lease WHERE term = $1 AND holder = $2", t.store.lease.term, t.store.lease.holder)
		if err == nil && len(rows) == 0 {
			return ledger.ErrDeposed
		}
		return err
	})
	return t.store.explain(t.end())
}

func (t *tx) Rollback() {
	if t.begun {
		t.use(func(ctx context.Context, c *pgx.Conn) error {
			t.store.pruner = tables.Pruner{}
			clear(t.store.latest)
			_, err := c.Exec(ctx, "ROLLBACK")
			return err
		})
	}
	_ = t.end()
}

// end returns the transaction's first failure.
func (t *tx) end() error {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	if t.store.open == t {
		t.store.open = nil
	}
	err := t.err
	t.err = errors.New("the transaction has ended")
	return err
}
