package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// count counts the changes and transactions that are not left out.
func (w *workspace) count(ctx context.Context, part *wire.UndoPart) error {
	var c wire.ChangeCount
	var table *int
	var transactions int64
	part.Counts = part.Counts[:0]
	rows, _ := w.tx.Query(ctx, `SELECT tbl, count(DISTINCT txn), sum(inserts)::bigint, sum(updates)::bigint, sum(deletes)::bigint FROM (
		SELECT tbl, txn, count(*) FILTER (WHERE op = 'insert') AS inserts, count(*) FILTER (WHERE op = 'update') AS updates,
			count(*) FILTER (WHERE op = 'delete') AS deletes FROM `+w.taken()+` GROUP BY tbl, txn
		UNION ALL SELECT NULL, NULL, 0, 0, 0) c GROUP BY ROLLUP (tbl) HAVING tbl IS NOT NULL OR grouping(tbl) = 1`)
	_, err := pgx.ForEachRow(rows, []any{&table, &transactions, &c.Inserts, &c.Updates, &c.Deletes}, func() error {
		if table == nil {
			part.Transactions = transactions
		} else {
			c.Resource = w.tables[*table].resource
			part.Counts = append(part.Counts, c)
		}
		return nil
	})
	slices.SortFunc(part.Counts, func(a, b wire.ChangeCount) int { return strings.Compare(a.Resource, b.Resource) })
	return err
}

// report lists the first conflicts, and the transactions that are left out, for a reader with the prefixes within.
func (w *workspace) report(ctx context.Context, part *wire.UndoPart, within []fence.Scope, limit int) (err error) {
	rows, _ := w.tx.Query(ctx, `SELECT (SELECT count(*) FROM pg_temp.picket_conflicts), tbl, txn, detail, fields, now, columns
		FROM pg_temp.picket_conflicts ORDER BY n LIMIT $1`, limit)
	part.Conflicts, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (c wire.Conflict, err error) {
		var table int
		var txn int64
		var left, now []*string
		var columns []int
		if err := row.Scan(&part.ConflictCount, &table, &txn, &c.Detail, &left, &now, &columns); err != nil {
			return c, err
		}
		t := w.tables[table]
		c.Resource, c.Transaction = t.resource, transactionID(txn)
		if t.ScopedByParent && !coversAll(within) && len(columns) > 0 {
			c.Detail += ", in " + joined(columns, ", ", func(_, p int) string { return identifier(t.Columns[p-1].Name) }) +
				"; the values are not shown, because the row's parent may have moved beyond your prefixes"
			columns = nil
		}
		c.Key, c.Left, c.Now = t.named(left, t.positions(t.Key)), t.named(left, columns), t.named(now, columns)
		return c, nil
	})
	if err != nil || part.ConflictCount == 0 {
		return err
	}
	rows, _ = w.tx.Query(ctx, `SELECT count(*) OVER (), txn, min(epoch), count(op), min(needed_by)
		FROM pg_temp.picket_skipped JOIN pg_temp.picket_changes USING (txn) WHERE NOT outside GROUP BY txn ORDER BY txn LIMIT $1`, wire.MaxListed)
	part.Skipped, err = pgx.AppendRows(part.Skipped, rows, func(row pgx.CollectableRow) (s wire.Skipped, err error) {
		var txn int64
		var neededBy *int64
		err = row.Scan(&part.SkippedCount, &txn, &s.Epoch, &s.Changes, &neededBy)
		s.Transaction, s.Detail = transactionID(txn), "it has a conflict"
		if neededBy != nil {
			s.Detail = "transaction " + transactionID(*neededBy) + ", which is left out, built on it"
		}
		return s, err
	})
	if err != nil || part.SkippedCount == 0 {
		return err
	}
	return w.count(ctx, part)
}
