package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/picket/picket/internal/pgconnect"
)

const (
	// mendRounds is how often an undo puts right what triggers did to its last statement.
	mendRounds = 5
	// replayFailures bounds the statements of a replay that fail, each of which costs a subtransaction.
	replayFailures = 5000
)

// inexactRows are the conflicts, as JSON, of rows that would not stay as the plan has them.
type inexactRows string

func (inexactRows) Error() string { return "some rows would not stay as they were restored" }

// write carries out the plan, by the first way that works. If rows will not stay restored, it
// changes nothing, notes their conflicts and returns true.
func (w *workspace) write(ctx context.Context) (conflicts bool, err error) {
	// What users' triggers did is first left to those triggers, for otherwise it would be done twice.
	type way struct{ replay, withNested bool }
	ways := []way{{}}
	if w.nested {
		ways = append(ways, way{withNested: true})
	}
	var failures []error
	for i := 0; i < len(ways); i++ {
		this := ways[i]
		w.written = 0
		w.progress("writing", 0, w.selected)
		err := w.try(ctx, func() (err error) {
			switch {
			case this.replay:
				err = w.replay(ctx, this.withNested)
			case this.withNested == w.nested:
				err = w.step(ctx, "SELECT * FROM pg_temp.picket_plan", false)
			default:
				err = w.step(ctx, rewind(1, w.selected, false), false)
			}
			if err != nil {
				return err
			}
			return w.mend(ctx)
		})
		if !w.ofTheTables(err) {
			return false, err
		}
		if failures = append(failures, err); ofOrder(err) && !this.replay {
			ways = append(ways, way{replay: true, withNested: this.withNested})
		}
	}
	rows, found := errors.AsType[inexactRows](errors.Join(failures...))
	if !found {
		return false, failures[0]
	}
	_, err = w.tx.Exec(ctx, `INSERT INTO pg_temp.picket_conflicts (txn, slot, tbl, detail, fields)
		SELECT txn, slot, tbl, detail, fields FROM jsonb_populate_recordset(NULL::pg_temp.picket_conflicts, $1::jsonb) ON CONFLICT DO NOTHING`, string(rows))
	return true, err
}

// ofTheTables reports whether the tables' rules or triggers stopped a write, so that another way may be tried.
func (w *workspace) ofTheTables(err error) bool {
	_, refused := w.causeOf(err)
	_, inexact := errors.AsType[inexactRows](err)
	return refused || inexact
}

// ofOrder reports whether a statement failed in a way that another order of the same writes might avoid.
func ofOrder(err error) bool {
	return slices.Contains([]string{"23001", "23503", "23505", "23P01", "27000"}, pgconnect.State(err))
}

// try takes back all that fn did if it fails.
func (w *workspace) try(ctx context.Context, fn func() error) error {
	if err := w.exec(ctx, "SAVEPOINT picket"); err != nil {
		return err
	}
	known := len(w.tables)
	failure := fn()
	if failure == nil {
		return w.exec(ctx, "RELEASE picket")
	} else if !w.ofTheTables(failure) {
		return failure
	}
	err := w.exec(ctx, "ROLLBACK TO picket; RELEASE picket")
	if err == nil && len(w.tables) > known { // a trigger wrote to another table, which the rollback has unlisted
		err = w.listTables(ctx)
	}
	return cmp.Or(err, failure)
}

func rewind(low, high int64, withNested bool) string {
	return fmt.Sprintf("SELECT * FROM pg_temp.picket_rewind(%d, %d, %t, false)", low, high, withNested)
}

// replay takes the changes back a stretch at a time, newest first, and so passes through states
// that the tables once had. That is the only way to swap unique values. A stretch that is too long
// breaks a unique index, and one that ends inside a cascade a foreign key, so it tries shorter
// stretches and then longer ones.
func (w *workspace) replay(ctx context.Context, withNested bool) error {
	failures := 0
	for high, size := w.selected, w.selected; high > 0; {
		w.progress("replaying", w.selected-high, w.selected)
		var lengths []int64
		for length := min(size, high); length > 0; length /= 2 {
			lengths = append(lengths, length)
		}
		for length := int64(2); length < 2*high; length += 1 + length/32*length/4 {
			if !slices.Contains(lengths, min(length, high)) {
				lengths = append(lengths, min(length, high))
			}
		}
		var err error
		for _, length := range lengths {
			// The two slots of a change of key stay together.
			var low int64
			if err := w.tx.QueryRow(ctx, `SELECT n - (op IS NULL)::integer FROM pg_temp.picket_changes WHERE n = $1`, high-length+1).Scan(&low); err != nil {
				return err
			}
			if err = w.try(ctx, func() error { return w.step(ctx, rewind(low, high, withNested), true) }); err == nil {
				high, size = low-1, 2*length
				break
			}
			if failures++; !ofOrder(err) || failures > replayFailures {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// astray is the rows that differ from the plan. A row that only the undo's triggers wrote is in the plan as it was before.
const astray = `SELECT * FROM (
	SELECT p.slot, p.tbl, p.n, s.fields AS now, p.goal, pg_temp.picket_differ(s.fields, p.goal, t.ignored || t.derived) AS changed
	FROM pg_temp.picket_plan p JOIN pg_temp.picket_now s USING (slot) JOIN pg_temp.picket_tables t ON t.tbl = p.tbl WHERE s.fields IS DISTINCT FROM p.goal
) p WHERE changed <> '{}' OR now IS NULL OR goal IS NULL`

// mend writes again until the tables are as planned, deferred triggers and constraints included.
func (w *workspace) mend(ctx context.Context) error {
	for round, deferred := 0, true; ; {
		found, err := w.tx.Exec(ctx, "TRUNCATE pg_temp.picket_step; INSERT INTO pg_temp.picket_step "+astray)
		switch {
		case err != nil:
		case found.RowsAffected() == 0 && !deferred:
			return nil
		case found.RowsAffected() == 0:
			deferred = false
			err = w.perform(ctx, "SET CONSTRAINTS ALL IMMEDIATE")
		case round == mendRounds:
			return w.inexact(ctx)
		default:
			round++
			err = w.writeStep(ctx, false)
		}
		if err != nil {
			return err
		}
	}
}

// inexact returns the rows in picket_step as [inexactRows], or a refusal if the worker changed none of them.
func (w *workspace) inexact(ctx context.Context) error {
	var names [][]string
	for _, t := range w.tables {
		names = append(names, []string{})
		for _, c := range t.Columns {
			names[t.number] = append(names[t.number], identifier(c.Name))
		}
	}
	lists := joined(names, ", ", func(i int, list []string) string {
		return fmt.Sprintf("(%d, ARRAY[%s]::text[])", i, joined(list, ", ", func(_ int, name string) string { return literal(name) }))
	})
	var table int
	var conflicts, detail string
	err := w.tx.QueryRow(ctx, `WITH causes AS (
		SELECT s.slot, s.tbl, coalesce(s.goal, s.now) AS fields, CASE WHEN s.now IS NULL OR s.goal IS NULL
			THEN 'one of your triggers adds or removes such a row again whenever the `+w.words.deed+` writes'
			ELSE format('one of your triggers changes %s again whenever the `+w.words.deed+` writes; if that is as it should be, protect the table with --ignore for it',
				(SELECT string_agg(names[i], ', ') FROM unnest(s.changed) i)) END AS detail
		FROM pg_temp.picket_step s JOIN (VALUES `+lists+`) t (tbl, names) USING (tbl)
	) SELECT coalesce((SELECT jsonb_agg(k)::text FROM (SELECT DISTINCT ON (c.txn) c.txn, causes.* FROM causes JOIN `+w.taken()+` USING (slot) LIMIT 1000) k), ''),
		tbl, detail FROM causes LIMIT 1`).Scan(&conflicts, &table, &detail)
	switch {
	case err != nil:
		return err
	case conflicts == "":
		return refusal{Resource: w.tables[table].resource, Detail: detail}
	}
	return inexactRows(conflicts)
}

// step makes the rows that a query returns what it says. If ordered, it updates the newest first.
func (w *workspace) step(ctx context.Context, query string, ordered bool) error {
	if err := w.exec(ctx, "DELETE FROM pg_temp.picket_step; INSERT INTO pg_temp.picket_step %s", query); err != nil {
		return err
	}
	return w.writeStep(ctx, ordered)
}

// writeStep writes picket_step in one statement, so that foreign keys are checked only at its end.
// The deletes come first and the inserts last, which frees unique values before they are needed.
func (w *workspace) writeStep(ctx context.Context, ordered bool) error {
	all, err := w.writesOf(ctx, "pg_temp.picket_step")
	if err != nil {
		return err
	}
	var parts []string
	var unrecorded []foreignKey
	all = parentsFirst(all)
	for _, ws := range slices.Backward(all) {
		parts = append(parts, ws.deleteSQL()...)
	}
	for _, kind := range []func(writes) []string{writes.updateSQL, writes.insertSQL} {
		for _, ws := range all {
			parts = append(parts, kind(ws)...)
		}
	}
	for _, ws := range all {
		for _, k := range ws.Children {
			if k.Child.Resource == "" && (k.OnDelete && ws.deleteSQL() != nil || k.OnUpdate && ws.updates(k.Parent.Columns)) {
				unrecorded = append(unrecorded, k)
			}
		}
	}
	if parts == nil {
		return nil
	}
	statement := "WITH " + joined(parts, ",\n", func(i int, part string) string { return fmt.Sprintf("picket_%d AS (%s RETURNING 1)", i, part) }) +
		"\nSELECT " + joined(parts, ", ", func(i int, _ string) string { return fmt.Sprintf("(SELECT count(*) FROM picket_%d)", i) })
	if ordered {
		statement = "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; " + statement + "; SET LOCAL enable_hashjoin TO DEFAULT; SET LOCAL enable_mergejoin TO DEFAULT"
	}
	before, err := w.cascaded(ctx, unrecorded)
	if err != nil {
		return err
	}
	if err := w.perform(ctx, "ANALYZE pg_temp.picket_step (tbl); "+statement); err != nil {
		return err
	}
	after, err := w.cascaded(ctx, unrecorded)
	for i := range after {
		if k := unrecorded[i]; after[i] < 0 || after[i] != before[i] {
			return refusal{Resource: k.Parent.Name, Detail: fmt.Sprintf("the %s would cascade (%s) to rows of %s, which keeps no record; or track_counts is off, and it cannot tell",
				w.words.deed, identifier(k.Name), k.Child.Name)}
		}
	}
	return err
}

// cascaded counts the writes that foreign keys may have made to their children in this transaction. It gives -1 if PostgreSQL does not count.
func (w *workspace) cascaded(ctx context.Context, keys []foreignKey) (counts []int64, err error) {
	if keys == nil {
		return nil, nil
	}
	err = w.tx.QueryRow(ctx, "SELECT ARRAY["+joined(keys, ", ", func(_ int, k foreignKey) string {
		return fmt.Sprintf(`(SELECT CASE WHEN current_setting('track_counts')::boolean THEN sum(pg_stat_get_xact_tuples_deleted(rel) * %t::integer
			+ pg_stat_get_xact_tuples_updated(rel) * %t::integer) ELSE -1 END FROM (SELECT %d::oid UNION SELECT relid FROM pg_partition_tree(%[3]d::oid)) r (rel))::bigint`,
			k.Deletes, k.OnUpdate || !k.Deletes, k.Child.OID)
	})+"]").Scan(&counts)
	return counts, err
}

// perform runs statements that may write users' rows, and brings picket_now up to date from what the record says that they did.
func (w *workspace) perform(ctx context.Context, statements string) error {
	low := w.last + 1
	if err := w.exec(ctx, "%s", statements); err != nil {
		return err
	}
	if err := w.loadOwn(ctx); err != nil || w.last < low {
		return err
	}
	if w.last-low > batchRows/10 {
		if err := w.exec(ctx, analyzeChanges); err != nil {
			return err
		}
	}
	if err := w.rename(ctx, low); err != nil {
		return err
	}
	// A row that is not in the plan joins it, to be put back as it was. A value that the record omits cannot be.
	var overtaken bool
	var table *int
	var problem *string
	err := w.tx.QueryRow(ctx, fmt.Sprintf(`WITH moves AS MATERIALIZED (
		SELECT m.*, s.slot IS NOT NULL AND s.fields IS DISTINCT FROM m.old AS overtaken FROM pg_temp.picket_moves(%[1]d, %[2]d, true) m LEFT JOIN pg_temp.picket_now s USING (slot)
	), seen AS (
		INSERT INTO pg_temp.picket_now SELECT slot, tbl, new FROM moves ON CONFLICT (slot) DO UPDATE SET fields = excluded.fields
	), added AS (
		INSERT INTO pg_temp.picket_plan SELECT slot, tbl, 0, old, old, '{}' FROM moves m WHERE NOT EXISTS (SELECT FROM pg_temp.picket_plan p WHERE p.slot = m.slot)
	), lost AS (
		SELECT tbl, problem FROM pg_temp.picket_changes c WHERE n BETWEEN %[1]d AND %[2]d AND problem <> ''
			AND NOT EXISTS (SELECT FROM pg_temp.picket_plan p WHERE p.slot = c.slot AND p.goal IS NULL) LIMIT 1
	) SELECT EXISTS (SELECT FROM moves WHERE overtaken OR torn), (SELECT tbl FROM lost), (SELECT problem FROM lost)`, low, w.last)).Scan(&overtaken, &table, &problem)
	switch {
	case err != nil:
		return err
	case table != nil:
		return refusal{Resource: w.tables[*table].resource, Detail: "the " + w.words.deed + " would change a row that it could not put back: " + *problem}
	case overtaken:
		return errOvertaken
	}
	return nil
}
