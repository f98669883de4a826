package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/picket/picket/internal/ledger/tables"
)

var (
	deleteRecords   = newBulk("DELETE FROM records WHERE (kind, key) IN (%s)", "bb")
	upsertRecords   = newBulk("INSERT INTO records ("+tables.RecordColumns+") %s ON CONFLICT (kind, key) DO UPDATE SET value = excluded.value, ended = excluded.ended", "bbbi")
	insertEvents    = newBulk("INSERT INTO events ("+tables.EventColumns+") %s", "iibbbbb")
	insertRevisions = newBulk("INSERT INTO revisions ("+tables.RevisionColumns+", body) %s", "biiiibiib")
	insertReceipts  = newBulk("INSERT INTO receipts ("+tables.ReceiptColumns+") %s", "bbiiibbbb")
)

func queue(batch *pgx.Batch, c *tables.Changes) {
	kept, deleted := tables.SplitRecords(c.Rows[tables.Records])
	deleteRecords.queue(batch, deleted)
	upsertRecords.queue(batch, kept)
	insertEvents.queue(batch, c.Rows[tables.Events])
	insertRevisions.queue(batch, c.Rows[tables.Revisions])
	insertReceipts.queue(batch, c.Rows[tables.Receipts])
}

// bulk is a statement that takes many rows, as one array a column.
type bulk struct {
	sql   string
	types string // a letter a column: b for bytea, i for bigint
}

// bulkRows keeps a statement of the largest documents under PostgreSQL's 1 GB.
const bulkRows = 500

func newBulk(format, types string) bulk {
	arrays := make([]string, len(types))
	for i, letter := range types {
		arrays[i] = fmt.Sprintf("$%d::%s[]", i+1, map[rune]string{'b': "bytea", 'i': "bigint"}[letter])
	}
	return bulk{fmt.Sprintf(format, "SELECT * FROM unnest("+strings.Join(arrays, ", ")+")"), types}
}

func (b bulk) queue(batch *pgx.Batch, all []tables.Row) {
	for rows := range slices.Chunk(all, bulkRows) {
		columns := make([]any, len(b.types))
		for i, letter := range b.types {
			if letter == 'b' {
				columns[i] = column(rows, func(r tables.Row) []byte { return toBytes(r[i]) })
			} else {
				columns[i] = column(rows, func(r tables.Row) pgtype.Int8 { return pgtype.Int8{Int64: r.Int(i), Valid: r[i] != nil} })
			}
		}
		batch.Queue(b.sql, columns...)
	}
}

func column[T any](rows []tables.Row, value func(tables.Row) T) pgtype.FlatArray[T] {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}
