package tables

import (
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

// Table is one of those that a transaction writes to. SQLite's journal stores these numbers.
type Table byte

// The tables, and their number.
const (
	Records Table = iota
	Events
	Revisions
	Receipts
	Count
)

type pair [2]string

// Changes is rows that the tables do not have yet. The zero value is empty.
type Changes struct {
	// Rows are in the order of arrival, except that a record replaces its earlier row.
	Rows [Count][]Row
	// Bytes is the size of the text and blobs that were added.
	Bytes int

	records  map[pair]int
	newest   map[fence.Scope]Row
	receipts map[pair]Row
}

// Put adds a record, or without a value its deletion.
func (c *Changes) Put(r ledger.Record) { c.Add(Records, RecordRow(r)) }

// Append adds an event.
func (c *Changes) Append(e ledger.Event) { c.Add(Events, EventRow(e)) }

// PutRevision adds a revision.
func (c *Changes) PutRevision(r wire.Revision) { c.Add(Revisions, RevisionRow(r)) }

// PutReceipt adds a receipt.
func (c *Changes) PutReceipt(r wire.Receipt) { c.Add(Receipts, ReceiptRow(r)) }

// Add adds a row, which must not change afterwards.
func (c *Changes) Add(table Table, row Row) {
	c.Bytes += row.size()
	switch table {
	case Records:
		key := pair{row.Text(0), row.Text(1)}
		if i, ok := c.records[key]; ok {
			c.Rows[Records][i] = row
			return
		}
		set(&c.records, key, len(c.Rows[Records]))
	case Revisions:
		set(&c.newest, row.scope(0), row)
	case Receipts:
		set(&c.receipts, pair{row.Text(1), row.Text(0)}, row)
	}
	c.Rows[table] = append(c.Rows[table], row)
}

// Merge adds later changes.
func (c *Changes) Merge(later *Changes) {
	for table, rows := range later.Rows {
		for _, row := range rows {
			c.Add(Table(table), row)
		}
	}
}

// Reset empties c, and keeps its memory unless that is much.
func (c *Changes) Reset() {
	if c.Len() > 10_000 {
		*c = Changes{}
		return
	}
	for table, rows := range c.Rows {
		clear(rows)
		c.Rows[table] = rows[:0]
	}
	c.Bytes = 0
	clear(c.records)
	clear(c.newest)
	clear(c.receipts)
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// Len returns the number of rows.
func (c *Changes) Len() (n int) {
	for _, rows := range c.Rows {
		n += len(rows)
	}
	return n
}

// Record returns a record's row, whose value is NULL if it was deleted, or nil.
func (c *Changes) Record(kind, key string) Row {
	if i, ok := c.records[pair{kind, key}]; ok {
		return c.Rows[Records][i]
	}
	return nil
}

// EventAt returns an event's row, or nil. The events must have been added without gaps.
func (c *Changes) EventAt(seq int64) Row {
	if rows := c.Rows[Events]; len(rows) > 0 {
		if i := seq - rows[0].Int(0); i >= 0 && i < int64(len(rows)) {
			return rows[i]
		}
	}
	return nil
}

// Newest returns the row of a document's last revision, or nil.
func (c *Changes) Newest(path fence.Scope) Row { return c.newest[path] }

// ReceiptOf returns a receipt's row, or nil.
func (c *Changes) ReceiptOf(path fence.Scope, key string) Row {
	return c.receipts[pair{string(path), key}]
}

// SplitRecords returns the rows of the records that stay, and the kinds and keys of those that go.
func SplitRecords(rows []Row) (kept, deleted []Row) {
	for _, row := range rows {
		if row[2] == nil {
			deleted = append(deleted, row[:2])
		} else {
			kept = append(kept, row)
		}
	}
	return kept, deleted
}
