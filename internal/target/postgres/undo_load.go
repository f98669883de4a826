package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// A batch of changes passes through the server's memory on its way to the workspace. It ends at either limit.
const (
	batchRows  = 5000
	batchBytes = 8 << 20
)

// loaded is a change on its way from the record to the workspace.
type loaded struct {
	id, txn, epoch  int64
	layout          string
	before, after   *string
	omitted         []string
	nested, outside bool
}

// table returns a table as it is now, and keeps it from being altered. Picket's login
// describes it, because the apply login may not read the schema picket.
func (w *workspace) table(ctx context.Context, resource string) (*recordedTable, error) {
	if i := slices.IndexFunc(w.tables, func(t *recordedTable) bool { return t.resource == resource }); i >= 0 {
		return w.tables[i], nil
	}
	describe := func() (*recordedTable, error) {
		t := new(recordedTable)
		return t, w.target.inRecord(ctx, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `SET LOCAL enable_seqscan = on`); err != nil {
				return err
			}
			if err := tx.QueryRow(ctx, sqlFile("undo_table"), resource).Scan(t); !errors.Is(err, pgx.ErrNoRows) {
				return err
			}
			return nil
		})
	}
	t, err := describe()
	if err == nil && t.Columns != nil {
		if err = w.exec(ctx, "SELECT FROM %s LIMIT 0", only(resource, t.Partitioned)); err == nil {
			t, err = describe()
		}
	}
	if err != nil {
		return nil, err
	}
	t.resource, t.number = resource, len(w.tables)
	w.tables = append(w.tables, t)
	return t, w.listTables(ctx)
}

func (w *workspace) listTables(ctx context.Context) error {
	return w.exec(ctx, "%s", joined(w.tables, "; ", func(_ int, t *recordedTable) string {
		return fmt.Sprintf("INSERT INTO pg_temp.picket_tables VALUES (%d, %s, %s, %s) ON CONFLICT DO NOTHING", t.number,
			arrayLiteral(t.where(func(c presentColumn) bool { return c.Ignored })),
			arrayLiteral(t.where(func(c presentColumn) bool { return c.Derived })),
			arrayLiteral(t.where(func(c presentColumn) bool { return c.Scoping })))
	}))
}

func (w *workspace) fitting(ctx context.Context, layoutText string) (*fitting, error) {
	if w.fittings[layoutText] == nil {
		l, err := layouts{}.read(layoutText)
		if err != nil {
			return nil, err
		}
		t, err := w.table(ctx, l.Resource)
		if err != nil {
			return nil, err
		}
		w.fittings[layoutText] = fit(l, t)
	}
	return w.fittings[layoutText], nil
}

// put adds changes to the workspace, after those that it has.
func (w *workspace) put(ctx context.Context, batch []loaded) error {
	var rows [][]any
	for _, c := range batch {
		f, err := w.fitting(ctx, c.layout)
		if err != nil {
			return err
		}
		stored, storedAfter, err := f.splitBoth(c.before, c.after)
		if err != nil {
			return err
		}
		add := func(slot, op any, before, after fields, problem string) {
			w.last++
			rows = append(rows, []any{w.last, c.id, c.txn, c.epoch, f.table.number, slot, op, c.nested,
				[]*string(before), []*string(after), f.table.sum(before), f.table.sum(after), c.outside, problem})
		}
		op := operation(stored, storedAfter)
		if f.broken != "" {
			add(f.table.sum(fields{}), op, nil, nil, f.broken)
			continue
		}
		before, after := f.present(stored), f.present(storedAfter)
		from, to := f.slot(before), f.slot(after)
		switch problem := f.problem(stored, storedAfter, c.omitted); {
		case from == nil:
			add(to, op, nil, after, problem)
		case to == nil || to == from:
			add(from, op, before, after, problem)
		default:
			w.rekeyed = true
			add(from, op, before, nil, problem)
			add(to, nil, nil, after, f.problemOfCopying())
		}
	}
	_, err := w.tx.CopyFrom(ctx, pgx.Identifier{"pg_temp", "picket_changes"},
		[]string{"n", "id", "txn", "epoch", "tbl", "slot", "op", "nested", "old", "new", "old_sum", "new_sum", "outside", "problem"}, pgx.CopyFromRows(rows))
	return err
}

// rename gives the changes from low on the slots that their own count as.
func (w *workspace) rename(ctx context.Context, low int64) error {
	if !w.rekeyed {
		return nil
	}
	return w.exec(ctx, `UPDATE pg_temp.picket_changes c SET slot = a.alias, problem = CASE WHEN op IS NULL THEN '' ELSE problem END
		FROM pg_temp.picket_aliases a WHERE a.slot = c.slot AND c.n BETWEEN %d AND %d`, low, w.last)
}

// load copies the selected changes to the workspace, and counts those that are undone already.
// The rest of their transactions comes too, marked as outside, to show what a cascade or a trigger did.
func (w *workspace) load(ctx context.Context, s selection) (already int64, err error) {
	// The tables are described first, since that needs a connection too.
	var total int64
	var layoutTexts []string
	err = w.target.inRecord(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, fmt.Sprintf(`SELECT coalesce(sum(changes), 0)::bigint, array_agg(%s) FROM (SELECT c.shape, count(*) AS changes FROM %s GROUP BY 1) c`,
			layoutOf, s.whole())).Scan(&total, &layoutTexts)
	})
	for _, text := range layoutTexts {
		if err == nil {
			_, err = w.fitting(ctx, text)
		}
	}
	if err != nil {
		return 0, err
	}
	err = w.target.inRecord(ctx, func(tx pgx.Tx) error {
		var batch []loaded
		var done, bytes int64
		flush := func() error {
			w.progress("reading", done, total)
			defer func() { batch, bytes = batch[:0], 0 }()
			return w.put(ctx, batch)
		}
		rows, _ := tx.Query(ctx, fmt.Sprintf(`SELECT c.id, t.number, c.epoch, %s, c.old_row, c.new_row, c.omitted, c.nested, NOT (%s), %s IS NOT NULL
			FROM %s ORDER BY t.number, c.id`, layoutOf, s.picks(), undoneBy, s.whole()))
		defer rows.Close()
		for rows.Next() {
			var c loaded
			var undone bool
			if err := rows.Scan(&c.id, &c.txn, &c.epoch, &c.layout, &c.before, &c.after, &c.omitted, &c.nested, &c.outside, &undone); err != nil {
				return err
			}
			if done++; undone {
				if !c.outside {
					already++
				}
				continue
			}
			for _, value := range rows.RawValues() {
				bytes += int64(len(value))
			}
			if batch = append(batch, c); len(batch) == batchRows || bytes >= batchBytes {
				if err := flush(); err != nil {
					return err
				}
			}
		}
		if err := rows.Err(); err != nil {
			return err
		}
		return flush()
	})
	return already, err
}

// whole is a FROM list, of each transaction t that has a selected change, with all its changes c.
func (s selection) whole() string {
	return fmt.Sprintf(`(SELECT * FROM %[1]s WHERE EXISTS (SELECT FROM picket.changes c WHERE %[2]s AND %[3]s OFFSET 0) ORDER BY number OFFSET 0) t,
		LATERAL (SELECT * FROM picket.changes c WHERE %[2]s OFFSET 0) c`, s.transactions(0), fmt.Sprintf(inTxn, "c"), s.picks())
}

// loadOwn copies to the workspace what this transaction has changed since the last time.
func (w *workspace) loadOwn(ctx context.Context) error {
	for {
		rows, _ := w.tx.Query(ctx, `SELECT * FROM picket.own_changes($1, $2, $3)`, w.lastOwn, batchRows, batchBytes)
		batch, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (c loaded, err error) {
			err = row.Scan(&c.id, &c.layout, &c.before, &c.after, &c.omitted)
			return c, err
		})
		if err != nil || len(batch) == 0 {
			return err
		}
		w.lastOwn = batch[len(batch)-1].id
		if err := w.put(ctx, batch); err != nil {
			return err
		}
		w.written += int64(len(batch))
		w.progress("verifying", min(w.written, w.selected), w.selected)
	}
}
