package sqlite

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
)

// size is an amount of changes.
type size struct{ rows, bytes int }

func (s size) reachedBy(c *tables.Changes) bool { return c.Len() >= s.rows || c.Bytes >= s.bytes }

var (
	// A large commit of documents shares its pages well enough by itself, and skips the journal.
	largeCommit = size{768, 256 << 10}
	// A backlog that is worth filing. Sorted, so many rows fill each page that they touch.
	worthFiling = size{3072, 2 << 20}
	// So far behind, filing no longer gives way.
	farBehind = size{8192, 8 << 20}
	// Only a backlog that cannot be filed grows this far. Then the next commit must file it.
	fullBacklog = size{50_000, 32 << 20}
)

const (
	// stepRows keeps one step of filing shorter than the requests that run beside it.
	stepRows = 256
	// statementRows rows share a statement, and so its cursors.
	statementRows = 16
)

func never() bool { return false }

func (s *store) Tidy(idle bool, wanted func() bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tidy(idle, wanted)
	return s.stuck
}

// tidy reports whether it has filed anything.
func (s *store) tidy(idle bool, wanted func() bool) bool {
	b := &s.backlog
	// What is left of a full disk is for holds.
	if s.writer == nil || s.open != nil || !s.reserve.inPlace() || !b.startFiling(idle || s.stuck != nil) {
		return false
	}
	room := stepRows
	if s.stuck == nil {
		room += b.recent.Len() / 4 // more as it falls behind
		if farBehind.reachedBy(&b.recent) {
			wanted = never
		}
	}
	if wanted() {
		return false
	}
	// Commits meet a lock or a full disk themselves, and only they may free the reserve.
	err := explain(s.path, s.fileStep(room, wanted))
	if err != nil && !errors.Is(err, ledger.ErrLocked) && !errors.Is(err, ledger.ErrFull) {
		s.stuck, s.suspect = err, true
	}
	return err == nil
}

// fileStep files some rows in a transaction of their own. Filing a row twice changes
// nothing, so after a crash or a failure it simply starts again.
func (s *store) fileStep(room int, wanted func() bool) error {
	if err := cmp.Or(s.ahead.err(), s.checkInPlace()); err != nil {
		return err
	}
	b := &s.backlog
	left, done := b.left, true
	err := s.writer.transactAtOnce(func() error {
		for table := range tables.Count {
			for ; len(left[table]) > 0 && room > 0 && !wanted(); room -= statementRows {
				n := min(statementRows, len(left[table]))
				if err := s.file(table, left[table][:n], true); err != nil {
					return err
				}
				left[table] = left[table][n:]
			}
			done = done && len(left[table]) == 0
		}
		if done {
			return s.writer.exec("DELETE FROM journal WHERE id <= $1", b.olderID)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.ahead.kick()
	if b.left = left; done {
		b.finishFiling()
		s.stuck = nil
	}
	return nil
}

// startFiling reports whether there is anything to file now.
func (b *backlog) startFiling(idle bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.known && b.olderID == 0 && (idle && b.recent.Len() > 0 || worthFiling.reachedBy(&b.recent)) {
		b.older, b.recent, b.olderID = b.recent, b.older, b.last
		b.left = inIndexOrder(&b.older)
	}
	return b.known && b.olderID != 0
}

func (b *backlog) finishFiling() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.older.Reset()
	b.left, b.olderID = [tables.Count][]tables.Row{}, 0
}

// inIndexOrder leaves the events, and each document's revisions, in their own
// order: whenever a table has one of them, it must have those before it.
func inIndexOrder(c *tables.Changes) (sorted [tables.Count][]tables.Row) {
	byText := func(a, b tables.Row, i int) int { return strings.Compare(a.Text(i), b.Text(i)) }
	for table, order := range [tables.Count]func(a, b tables.Row) int{
		tables.Records:   func(a, b tables.Row) int { return cmp.Or(byText(a, b, 0), byText(a, b, 1)) },
		tables.Revisions: func(a, b tables.Row) int { return cmp.Or(byText(a, b, 0), cmp.Compare(a.Int(1), b.Int(1))) },
		tables.Receipts:  func(a, b tables.Row) int { return byText(a, b, 0) },
	} {
		if sorted[table] = c.Rows[table]; order != nil {
			sorted[table] = slices.Clone(sorted[table])
			slices.SortFunc(sorted[table], order)
		}
	}
	return sorted
}

// fileBacklog files all of it, and empties the journal, in the open transaction.
func (s *store) fileBacklog() error {
	b := &s.backlog
	if b.older.Len()+b.recent.Len() == 0 {
		return nil
	}
	if err := s.fileAll(b.left, true); err != nil {
		return err
	}
	if err := s.fileAll(inIndexOrder(&b.recent), true); err != nil {
		return err
	}
	return s.writer.exec("DELETE FROM journal")
}

func (s *store) fileAll(all [tables.Count][]tables.Row, again bool) error {
	for table, rows := range all {
		if err := s.file(tables.Table(table), rows, again); err != nil {
			return err
		}
	}
	return nil
}

// insert is a statement for one row, and the same for statementRows.
type insert struct{ one, many string }

// newInsert says OR FAIL, since undoing one statement needs a journal that costs more than undoing the transaction.
func newInsert(table, columns, onConflict string) insert {
	row := "(?" + strings.Repeat(", ?", strings.Count(columns, ",")) + ")"
	start := "INSERT OR FAIL INTO " + table + " (" + columns + ") VALUES " + row
	return insert{start + onConflict, start + strings.Repeat(", "+row, statementRows-1) + onConflict}
}

func newInserts(onConflict string) [tables.Count]insert {
	return [tables.Count]insert{
		tables.Records:   newInsert("records", tables.RecordColumns, " ON CONFLICT (kind, key) DO UPDATE SET value = excluded.value, ended = excluded.ended"),
		tables.Events:    newInsert("events", tables.EventColumns, onConflict),
		tables.Revisions: newInsert("revisions", tables.RevisionColumns+", body", onConflict),
		tables.Receipts:  newInsert("receipts", tables.ReceiptColumns, onConflict),
	}
}

var inserts = map[bool][tables.Count]insert{false: newInserts(""), true: newInserts(" ON CONFLICT DO NOTHING")}

// file puts rows in their table. With again, they may be there already.
func (s *store) file(table tables.Table, rows []tables.Row, again bool) error {
	c := s.writer
	switch table {
	case tables.Receipts:
		s.vacant.exclude(rows)
	case tables.Revisions:
		s.latest.Learn(rows)
	case tables.Records:
		var deleted []tables.Row
		rows, deleted = tables.SplitRecords(rows)
		for _, row := range deleted {
			if err := c.exec("DELETE FROM records WHERE kind = $1 AND key = $2", row...); err != nil {
				return err
			}
		}
	}
	var buffer [statementRows * 9]any
	for statement := inserts[again][table]; len(rows) > 0; {
		sql, n := statement.many, statementRows
		if len(rows) < n {
			sql, n = statement.one, 1
		}
		args := buffer[:0]
		for _, row := range rows[:n] {
			args = append(args, row...)
		}
		if err := c.exec(sql, args...); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// transactAtOnce does not wait for another program's lock, since requests wait for it.
func (c *conn) transactAtOnce(fn func() error) error {
	ctx := context.Background()
	_, err := c.query(ctx, "PRAGMA busy_timeout(0)")
	if err == nil {
		err = c.exec("BEGIN IMMEDIATE")
	}
	if _, restored := c.query(ctx, "PRAGMA "+busyTimeout); err == nil {
		err = cmp.Or(restored, fn())
	}
	if err == nil {
		err = c.exec("COMMIT")
	}
	if err != nil {
		_ = c.exec("ROLLBACK") // fails if there is no transaction
	}
	return err
}
