package sqlite

import (
	"context"
	"sync"

	"github.com/picket/picket/internal/ledger/tables"
)

// backlog is what the journal holds, in memory. A row leaves it only after its
// table has it, so a read that looks here first and then there misses nothing.
// A row may be in both.
type backlog struct {
	mu sync.RWMutex
	// known says that the backlog matches the journal. It is false before the first
	// load, and after a commit whose outcome is unknown.
	known bool
	// older is being filed, and recent takes new commits.
	older, recent tables.Changes

	// Only the writer uses these, so it needs no lock for them.
	left          [tables.Count][]tables.Row // the rows of older that are still to be filed
	olderID, last int64                      // the ids of the newest entry in older (0 if none), and in the journal
	lastSeq       int64                      // no event has a higher seq
}

// load fills the backlog from the journal, unless it is known to match already.
func (b *backlog) load(ctx context.Context, query tables.Query) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.known {
		return nil
	}
	entries, err := query(ctx, "SELECT id, changes FROM journal ORDER BY id")
	if err != nil {
		return err
	}
	b.empty()
	for _, entry := range entries {
		if err := readEntry(entry.Bytes(1), &b.recent); err != nil {
			return damaged("entry %d of its journal %v", entry.Int(0), err)
		}
		if b.last != 0 && entry.Int(0) != b.last+1 {
			return damaged("entry %d of its journal is missing", b.last+1)
		}
		b.last = entry.Int(0)
	}
	if _, b.lastSeq, err = (tables.Reader{Query: query}).Extent(ctx); err != nil {
		return err
	}
	if events := b.recent.Rows[tables.Events]; len(events) > 0 && events[0].Int(0) > b.lastSeq+1 {
		return damaged("its table and its journal both lack the events before %d", events[0].Int(0))
	}
	b.noteSeq(&b.recent)
	b.known = true
	return nil
}

// invalidate makes the next use of the backlog read the journal again.
func (b *backlog) invalidate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.known = false
}

// empty drops every row. The caller must have the lock.
func (b *backlog) empty() {
	b.older.Reset()
	b.recent.Reset()
	b.left, b.olderID, b.last = [tables.Count][]tables.Row{}, 0, 0
}

func (b *backlog) noteSeq(c *tables.Changes) {
	for _, row := range c.Rows[tables.Events] {
		b.lastSeq = max(b.lastSeq, row.Int(0))
	}
}

// commit ends a transaction that has put its changes in the journal, or has filed them with the backlog.
func (b *backlog) commit(c *conn, changes *tables.Changes, filed bool) error {
	if filed {
		// The lock covers the COMMIT, since readers prefer the backlog's rows and the tables now get newer ones.
		b.mu.Lock()
		defer b.mu.Unlock()
		if err := c.exec("COMMIT"); err != nil {
			b.known = false
			return err
		}
		b.empty()
		return nil
	}
	if err := c.exec("COMMIT"); err != nil || changes.Len() == 0 {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent.Merge(changes)
	b.noteSeq(changes)
	b.last++
	return nil
}

// find returns the newest row that look finds, or nil. It is for the writer, and for [store.view].
func (b *backlog) find(look func(*tables.Changes) tables.Row) tables.Row {
	if row := look(&b.recent); row != nil {
		return row
	}
	return look(&b.older)
}

// view runs fn, which must not block, on the backlog as of the last commit.
func (s *store) view(ctx context.Context, fn func(*backlog)) error {
	for b := &s.backlog; ; {
		b.mu.RLock()
		known := b.known
		if known {
			fn(b)
		}
		if b.mu.RUnlock(); known {
			return nil
		}
		// Get a connection before load takes the backlog's lock. Waiting for one under that lock would stall the writer.
		if err := s.readers.use(ctx, func(c *conn) error { return b.load(ctx, c.query) }); err != nil {
			return err
		}
	}
}
