package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// writes is what a plan or a step does to one table.
type writes struct {
	*recordedTable
	inserts, deletes bool
	updated          []int // positions
}

func (ws writes) updates(columns []string) bool {
	return slices.ContainsFunc(ws.positions(columns), func(p int) bool {
		return slices.Contains(ws.updated, p) || ws.Columns[p-1].Derived && ws.updated != nil
	})
}

// writesOf sums up picket_plan or picket_step.
func (w *workspace) writesOf(ctx context.Context, relation string) ([]writes, error) {
	rows, _ := w.tx.Query(ctx, `SELECT tbl, bool_or(inserts), bool_or(deletes), array_agg(DISTINCT position) FILTER (WHERE position IS NOT NULL) FROM (
		SELECT DISTINCT tbl, now IS NULL AS inserts, goal IS NULL AS deletes, CASE WHEN now IS NOT NULL AND goal IS NOT NULL THEN changed END AS changed FROM `+relation+`
	) kinds LEFT JOIN unnest(changed) position ON true GROUP BY tbl ORDER BY tbl`)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (ws writes, err error) {
		var table int
		if err = row.Scan(&table, &ws.inserts, &ws.deletes, &ws.updated); err == nil {
			ws.recordedTable = w.tables[table]
		}
		return ws, err
	})
}

// parentsFirst puts each table after those that it refers to, as far as cycles allow, since a BEFORE trigger may read its row's parent.
func parentsFirst(all []writes) (ordered []writes) {
	seen := map[string]bool{}
	var visit func(resource string)
	visit = func(resource string) {
		i := slices.IndexFunc(all, func(ws writes) bool { return ws.resource == resource })
		if i < 0 || seen[resource] {
			return
		}
		seen[resource] = true
		for _, k := range all[i].Parents {
			visit(k.Parent.Resource)
		}
		ordered = append(ordered, all[i])
	}
	for _, ws := range all {
		visit(ws.resource)
	}
	return ordered
}

// replaced is the condition that a row of a step must be deleted and inserted, because no UPDATE can set its identity.
func (ws writes) replaced() string {
	if identities := ws.where(func(c presentColumn) bool { return c.Identity }); slices.ContainsFunc(identities, func(p int) bool { return slices.Contains(ws.updated, p) }) {
		return "changed && " + arrayLiteral(identities)
	}
	return "false"
}

// rows is a FROM item s with some of the table's rows in the step, the newest first.
func (ws writes) rows(where string) string {
	return fmt.Sprintf("(SELECT * FROM pg_temp.picket_step WHERE tbl = %d AND %s ORDER BY n DESC OFFSET 0) s", ws.number, where)
}

func (ws writes) deleteSQL() []string {
	if !ws.deletes && ws.replaced() == "false" {
		return nil
	}
	return []string{fmt.Sprintf("DELETE FROM %s t USING %s WHERE %s", ws.from(), ws.rows("now IS NOT NULL AND (goal IS NULL OR "+ws.replaced()+")"), ws.hasKey("s.now"))}
}

func (ws writes) updateSQL() []string {
	var sets []string
	for _, p := range ws.updated {
		if c := ws.Columns[p-1]; !c.Identity {
			sets = append(sets, fmt.Sprintf("%[1]s = CASE WHEN %[2]d = ANY (s.changed) THEN %[3]s ELSE t.%[1]s END", identifier(c.Name), p, ws.value("s.goal", p)))
		}
	}
	if sets == nil {
		return nil
	}
	return []string{fmt.Sprintf("UPDATE %s t SET %s FROM %s WHERE %s", ws.from(), strings.Join(sets, ", "),
		ws.rows("now IS NOT NULL AND goal IS NOT NULL AND changed <> '{}' AND NOT "+ws.replaced()), ws.hasKey("s.now"))}
}

func (ws writes) insertSQL() []string {
	if !ws.inserts && ws.replaced() == "false" {
		return nil
	}
	written := ws.where(func(c presentColumn) bool { return !c.Derived })
	return []string{fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s", ws.resource,
		joined(written, ", ", func(_, p int) string { return identifier(ws.Columns[p-1].Name) }),
		joined(written, ", ", func(_, p int) string { return ws.value("s.goal", p) }), ws.rows("goal IS NOT NULL AND (now IS NULL OR "+ws.replaced()+")"))}
}
