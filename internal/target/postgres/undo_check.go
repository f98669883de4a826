package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const (
	noteConflicts  = "INSERT INTO pg_temp.picket_conflicts (txn, slot, tbl, detail, fields) "
	analyzeChanges = "ANALYZE pg_temp.picket_changes (n, txn, tbl, slot, op, nested, outside, old_sum, new_sum)"
)

// prepare reads the rows that the loaded changes touch, and locks them if it is to write. It also
// notes the changes that cannot be taken back whatever the rows hold.
func (w *workspace) prepare(ctx context.Context) error {
	w.selected = w.last
	w.progress("locking", 0, w.selected)
	err := w.exec(ctx, `CREATE INDEX ON pg_temp.picket_changes (n); ANALYZE pg_temp.picket_tables, pg_temp.picket_skipped; %s`, analyzeChanges)
	if err != nil {
		return err
	}
	for _, t := range w.tables {
		if t.unusable() != "" {
			continue
		}
		if err := w.readRows(ctx, t); err != nil {
			return err
		}
	}
	if err := w.exec(ctx, `ANALYZE pg_temp.picket_now (slot, tbl, rel, tid)`); err != nil {
		return err
	}
	if w.rekeyed {
		if err := w.exec(ctx, "%s", sqlFile("undo_rekeyed")); err != nil {
			return err
		}
	}
	if err := w.rename(ctx, 1); err != nil {
		return err
	}
	err = w.exec(ctx, `%[1]s SELECT txn, slot, tbl, problem, coalesce(old, new) FROM pg_temp.picket_changes WHERE problem <> '' AND NOT outside ORDER BY n ON CONFLICT DO NOTHING;
		%[1]s SELECT txn, gen_random_uuid(), min(tbl) FILTER (WHERE NOT outside),
			'your triggers wrote in this transaction, and only a part of it is selected; select all of it, as by its epoch', NULL
		FROM pg_temp.picket_changes GROUP BY txn HAVING bool_or(nested) AND bool_or(outside) AND NOT bool_and(outside)`, noteConflicts)
	if err != nil {
		return err
	}
	return w.tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_temp.picket_changes WHERE nested AND NOT outside)`).Scan(&w.nested)
}

// readRows fills picket_now. A key's type may call two texts equal, as 1.0 and 1.00, but a slot has only one of them.
func (w *workspace) readRows(ctx context.Context, t *recordedTable) error {
	lock := ""
	if w.applying {
		lock = "FOR UPDATE"
	}
	sameText := joined(t.positions(t.Key), " AND ", func(_, p int) string { return fmt.Sprintf("r.fields[%[1]d] = s.fields[%[1]d]", p) })
	return w.exec(ctx, `INSERT INTO pg_temp.picket_now SELECT s.slot, %[1]d, r.fields, r.rel, r.tid
		FROM (SELECT coalesce(c.old, c.new) AS fields, c.slot FROM pg_temp.picket_changes c WHERE c.n IN (
			SELECT min(n) FROM pg_temp.picket_changes WHERE tbl = %[1]d AND NOT outside AND coalesce(old_sum, new_sum) IS NOT NULL GROUP BY slot) ORDER BY c.n OFFSET 0) s
		LEFT JOIN LATERAL (SELECT ARRAY[%[2]s]::text[] AS fields, t.tableoid AS rel, t.ctid AS tid FROM %[3]s t WHERE %[4]s OFFSET 0 %[5]s) r ON %[6]s`,
		t.number, joined(t.Columns, ", ", func(_ int, c presentColumn) string { return c.text() }), t.from(), t.hasKey("s.fields"), lock, sameText)
}

// check makes the plan afresh, and notes its conflicts: first with what others have written
// to the same rows, and then with the tables' rules. A conflict with a rule would also fail
// the write, but only here can it be laid to one transaction, and shown in a plan.
func (w *workspace) check(ctx context.Context) error {
	w.progress("checking", 0, w.selected)
	err := w.exec(ctx, `TRUNCATE pg_temp.picket_plan; INSERT INTO pg_temp.picket_plan SELECT * FROM pg_temp.picket_rewind(1, %d, %t, true);
		ANALYZE pg_temp.picket_plan (slot, tbl)`, w.selected, w.nested)
	if err != nil {
		return err
	}
	planned, err := w.writesOf(ctx, "pg_temp.picket_plan")
	if err != nil {
		return err
	}
	var statements []string
	for _, ws := range planned {
		// With EXPLAIN, a plan too finds out if the apply login lacks a privilege.
		for _, statement := range slices.Concat(ws.deleteSQL(), ws.updateSQL(), ws.insertSQL()) {
			statements = append(statements, "EXPLAIN "+statement)
		}
		for _, r := range ws.Checks {
			if (ws.inserts || ws.updates(r.Columns)) && ws.knows(r.Columns) && len(r.Columns) > 0 {
				statements = append(statements, w.blame(ws.recordedTable, r.Columns, "with the "+w.words.values+" values the row would break the check "+identifier(r.Name),
					fmt.Sprintf("SELECT picket_slot FROM %s WHERE NOT (%s)", ws.planned("goal", r.Columns, true), r.Where)))
			}
		}
		for _, r := range ws.Uniques {
			if (ws.inserts || ws.updates(r.Columns)) && ws.knows(r.Columns) {
				statements = append(statements, w.duplicates(ws.recordedTable, r))
			}
		}
		for _, k := range ws.Parents {
			if (ws.inserts || ws.updates(k.Child.Columns)) && ws.knows(k.Child.Columns) {
				statements = append(statements, w.missingParents(ws.recordedTable, k))
			}
		}
		for _, k := range ws.Children {
			if (ws.deletes || ws.updates(k.Parent.Columns)) && ws.knows(k.Parent.Columns) {
				statements = append(statements, w.leftChildren(ws.recordedTable, k))
			}
		}
	}
	for _, t := range w.tables {
		for _, k := range t.Children {
			if w.recorded && (k.OnDelete || k.OnUpdate) {
				statements = append(statements, w.lostChildren(t, k)...)
			}
		}
	}
	return w.exec(ctx, "%s", strings.Join(statements, ";\n"))
}

// touches is the condition that two rows differ at some positions, or that one of them is missing.
func touches(a, b string, positions []int) string {
	return fmt.Sprintf("(%s IS NULL OR %s IS NULL OR %s)", a, b,
		joined(positions, " OR ", func(_, p int) string { return fmt.Sprintf("%[1]s[%[3]d] IS DISTINCT FROM %[2]s[%[3]d]", a, b, p) }))
}

// planned is a FROM item p with some columns of the planned rows, as they are "now" or as their
// "goal". With changing it has only those rows in which the plan changes one of these columns.
func (t *recordedTable) planned(side string, columns []string, changing bool) string {
	touched := touches("now", "goal", t.positions(columns))
	where := fmt.Sprintf("tbl = %d AND %s IS NOT NULL", t.number, side)
	if changing {
		where += " AND " + touched
	}
	return fmt.Sprintf("(SELECT slot AS picket_slot, %s AS picket_changing, %s FROM pg_temp.picket_plan WHERE %s OFFSET 0) p", touched, t.typed(side, columns), where)
}

// unplanned is the condition that the plan leaves the table's row t alone.
const unplanned = `NOT EXISTS (SELECT FROM pg_temp.picket_now picket_n JOIN pg_temp.picket_plan USING (slot) WHERE picket_n.rel = t.tableoid AND picket_n.tid = t.ctid)`

// blame notes a conflict for each slot that a query returns. It is laid to the first change of
// the columns, so that the least is left out.
func (w *workspace) blame(t *recordedTable, columns []string, detail, slots string) string {
	return fmt.Sprintf(`%s SELECT DISTINCT ON (slot) txn, slot, tbl, %s, coalesce(new, old) FROM %s
		WHERE tbl = %d AND slot IN (%s) AND NOT EXISTS (SELECT FROM pg_temp.picket_conflicts k WHERE k.slot = c.slot
			AND NOT EXISTS (SELECT FROM pg_temp.picket_skipped s WHERE s.txn = k.txn))
		ORDER BY slot, %s DESC, n ON CONFLICT DO NOTHING`,
		noteConflicts, literal(detail), w.taken(), t.number, slots, touches("old", "new", t.positions(columns)))
}

func (w *workspace) duplicates(t *recordedTable, r rule) string {
	each := func(separator, format string) string {
		return joined(r.Terms, separator, func(i int, term string) string { return fmt.Sprintf(format, i, term) })
	}
	return w.blame(t, r.Columns, "another row now has the "+w.words.values+" value, which must be unique by "+identifier(r.Name), fmt.Sprintf(
		`WITH wanted AS MATERIALIZED (SELECT * FROM (SELECT picket_slot, picket_changing, %[1]s FROM %[2]s WHERE %[3]s) w WHERE %[4]s)
		SELECT picket_slot FROM (SELECT *, count(*) OVER (PARTITION BY %[5]s) AS alike FROM wanted) w WHERE picket_changing AND alike > 1
		UNION ALL SELECT picket_slot FROM wanted w WHERE picket_changing AND EXISTS (SELECT FROM %[6]s t WHERE (%[3]s) AND %[7]s AND %[8]s)`,
		each(", ", "%[2]s AS picket_%[1]d"), t.planned("goal", r.Columns, false), r.Where, each(" AND ", "num_nulls(picket_%[1]d) = 0"),
		each(", ", "picket_%[1]d"), t.from(), each(" AND ", "(%[2]s) = w.picket_%[1]d"), unplanned))
}

// remains returns the conditions, of which one holds, that after the undo a side of a foreign key has a row to match the row w.
func (w *workspace) remains(side keySide, columns []string) []string {
	match := func(row string) string {
		return joined(side.Columns, " AND ", func(i int, name string) string {
			return row + "." + identifier(name) + " = w." + identifier(columns[i])
		})
	}
	conditions := []string{fmt.Sprintf("EXISTS (SELECT FROM %s t WHERE %s AND %s)", side.from(), match("t"), unplanned)}
	if t := w.loadedTable(side); t != nil {
		conditions = append(conditions, fmt.Sprintf("EXISTS (SELECT FROM %s WHERE %s)", t.planned("goal", side.Columns, false), match("p")))
	}
	return conditions
}

func (w *workspace) loadedTable(side keySide) *recordedTable {
	for _, t := range w.tables {
		if t.resource == side.Resource && t.unusable() == "" {
			return t
		}
	}
	return nil
}

func (w *workspace) missingParents(t *recordedTable, k foreignKey) string {
	return w.blame(t, k.Child.Columns, fmt.Sprintf("the row of %s that it referred to is gone (%s)", k.Parent.Name, identifier(k.Name)), fmt.Sprintf(
		"SELECT picket_slot FROM (SELECT * FROM %s) w WHERE num_nulls(%s) = 0 AND NOT %s", t.planned("goal", k.Child.Columns, true),
		joined(k.Child.Columns, ", ", func(_ int, name string) string { return identifier(name) }), strings.Join(w.remains(k.Parent, k.Child.Columns), " AND NOT ")))
}

func (w *workspace) leftChildren(t *recordedTable, k foreignKey) string {
	leaving := fmt.Sprintf("SELECT picket_slot FROM (SELECT * FROM %s) w WHERE NOT EXISTS (SELECT FROM %s WHERE %s)",
		t.planned("now", k.Parent.Columns, true), t.planned("goal", k.Parent.Columns, true),
		joined(k.Parent.Columns, " AND ", func(_ int, name string) string { return "p." + identifier(name) + " = w." + identifier(name) }))
	return w.blame(t, k.Parent.Columns, fmt.Sprintf("a row of %s that is to stay refers to this one (%s)", k.Child.Name, identifier(k.Name)),
		joined(w.remains(k.Child, k.Parent.Columns), " UNION ALL ", func(_ int, child string) string { return leaving + " AND " + child }))
}

// lostChildren notes the changes whose cascade reached rows that the undo cannot put back.
func (w *workspace) lostChildren(t *recordedTable, k foreignKey) []string {
	parent := t.positions(k.Parent.Columns)
	cascading := fmt.Sprintf(`FROM %s WHERE tbl = %d AND old IS NOT NULL AND CASE op WHEN 'delete' THEN %t ELSE %t AND %s END`,
		w.taken(), t.number, k.OnDelete, k.OnUpdate, touches("old", "new", parent))
	detail := fmt.Sprintf("its cascade (%s) may have changed rows of %s, which ", identifier(k.Name), k.Child.Name)
	// A row that the worker made had no children before.
	statements := []string{fmt.Sprintf(`%s SELECT txn, slot, tbl, %s, old %s AND (%t OR id < %d)
		AND NOT EXISTS (SELECT FROM (SELECT DISTINCT ON (slot) slot, op, nested FROM %s ORDER BY slot, n) first
			WHERE first.slot = c.slot AND first.op = 'insert' AND NOT first.nested) ON CONFLICT DO NOTHING`,
		noteConflicts, literal(detail+"kept no record of that"), cascading, k.Child.Resource == "", k.Child.Since, w.taken())}
	if child := w.loadedTable(k.Child); child != nil {
		refers := joined(child.positions(k.Child.Columns), " AND ", func(i, p int) string { return fmt.Sprintf("o.old[%d] = c.old[%d]", p, parent[i]) })
		statements = append(statements, fmt.Sprintf(`%s SELECT txn, slot, tbl, %s, old %s
			AND EXISTS (SELECT FROM pg_temp.picket_changes o WHERE o.outside AND o.txn = c.txn AND o.tbl = %d AND %s AND %s) ON CONFLICT DO NOTHING`,
			noteConflicts, literal(detail+"are not selected; select all of the transaction, as by its epoch"), cascading, child.number, refers,
			touches("o.old", "o.new", child.positions(k.Child.Columns))))
	}
	return statements
}
