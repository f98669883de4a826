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

// size is a limit on a set of changes. Either its rows or its bytes can reach it.
type size struct{ rows, bytes int }

func (s size) reachedBy(c *tables.Changes) bool { return c.Len() >= s.rows || c.Bytes >= s.bytes }

var (
	// A commit of documents that is this large goes straight to the tables. Its rows
	// already share pages, so the journal would only write them twice.
	largeCommit = size{rows: 768, bytes: 256 << 10}
	// A busy server starts filing when the backlog is this large. With fewer rows,
	// filing would write each page of an index for the sake of one or two of them.
	worthFiling = size{rows: 3072, bytes: 2 << 20}
	// With a backlog this large, a step of filing runs to its end even if a hold is
	// waiting. Otherwise a stream of holds could keep the backlog growing.
	farBehind = size{rows: 8192, bytes: 8 << 20}
	// This bounds the backlog's memory, and is reached only while filing keeps failing.
	// Every commit must then file the whole backlog first, and fails if it cannot.
	fullBacklog = size{rows: 50_000, bytes: 32 << 20}
)

const (
	// stepRows is how many rows one step files. Requests wait for the step, so it is short.
	stepRows = 256
	// statementRows is how many rows one INSERT takes, so that SQLite opens each index once for them all.
	statementRows = 16
)

func never() bool { return false }

func (s *store) Tidy(idle bool, wanted func() bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tidy(idle, wanted)
	return s.stuck
}

// tidy takes one step of filing if one is due, and reports whether it did.
func (s *store) tidy(idle bool, wanted func() bool) bool {
	b := &s.backlog
	// Nothing is filed while the reserve is spent, since the room that is left is for holds.
	if s.writer == nil || s.open != nil || !s.reserve.inPlace() || !b.startFiling(idle || s.stuck != nil) {
		return false
	}
	room := stepRows
	if s.stuck == nil {
		room += b.recent.Len() / 4 // longer steps, so that filing keeps up with new commits
		if farBehind.reachedBy(&b.recent) {
			wanted = never
		}
	}
	if wanted() {
		return false
	}
	// A locked file or a full disk is no fault of the tables. The next commit will run into
	// it and report it, and only a commit may spend the reserve.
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

// startFiling sets the recent rows aside for filing, if they are due and no others are
// being filed. It reports whether any rows are set aside.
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

// inIndexOrder sorts rows as their table's index does, so that neighbours share a page.
// Events, and each document's revisions, stay oldest first: filing can stop at any
// row, and must not leave a gap in the log or in a document's history.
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

// newInsert uses OR FAIL, so that SQLite need not keep copies of pages to undo a single
// statement. After a failure the whole transaction is rolled back anyway.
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

// inserts has, under true, the statements that skip a row which the table already has.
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

// transactAtOnce runs fn in a transaction. It fails at once if another program has the
// file locked, since waiting would hold up every request.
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
