package postgres

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/wire"
)

type pair [2]string

// pending is the writes that the database has not seen. It copies their bytes,
// which the caller may reuse.
type pending struct {
	records  map[pair]ledger.Record
	newest   map[fence.Scope]wire.Revision
	receipts map[pair]wire.Receipt

	eventRows, revisionRows, receiptRows []tables.Row
}

func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (p *pending) Put(r ledger.Record) {
	r.Value = bytes.Clone(r.Value)
	set(&p.records, pair{r.Kind, r.Key}, r)
}

func (p *pending) Append(e ledger.Event) {
	e.Body = bytes.Clone(e.Body)
	p.eventRows = append(p.eventRows, tables.EventRow(e))
}

func (p *pending) PutRevision(r wire.Revision) {
	r.Body, r.Time = bytes.Clone(r.Body), r.Time.UTC()
	set(&p.newest, r.Path, r)
	p.revisionRows = append(p.revisionRows, tables.RevisionRow(r))
}

func (p *pending) PutReceipt(r wire.Receipt) {
	r.Time = r.Time.UTC()
	set(&p.receipts, pair{string(r.Path), r.Key}, r)
	p.receiptRows = append(p.receiptRows, tables.ReceiptRow(r))
}

func (p *pending) empty() bool {
	return len(p.records)+len(p.eventRows)+len(p.revisionRows)+len(p.receiptRows) == 0
}

var (
	deleteRecords   = newBulk("DELETE FROM records WHERE (kind, key) IN (%s)", "bb")
	upsertRecords   = newBulk("INSERT INTO records ("+tables.RecordColumns+") %s ON CONFLICT (kind, key) DO UPDATE SET value = excluded.value, ended = excluded.ended", "bbbi")
	insertEvents    = newBulk("INSERT INTO events ("+tables.EventColumns+") %s", "iibbbbb")
	insertRevisions = newBulk("INSERT INTO revisions ("+tables.RevisionColumns+", body) %s", "biiiibiib")
	insertReceipts  = newBulk("INSERT INTO receipts ("+tables.ReceiptColumns+") %s", "bbiiibbbb")
)

func (p *pending) queue(batch *pgx.Batch) {
	var deleted, kept []tables.Row
	for _, r := range p.records {
		if r.Value == nil {
			deleted = append(deleted, tables.Row{r.Kind, r.Key})
		} else {
			kept = append(kept, tables.RecordRow(r))
		}
	}
	deleteRecords.queue(batch, deleted)
	upsertRecords.queue(batch, kept)
	insertEvents.queue(batch, p.eventRows)
	insertRevisions.queue(batch, p.revisionRows)
	insertReceipts.queue(batch, p.receiptRows)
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
