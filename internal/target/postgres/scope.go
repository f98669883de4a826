package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
)

// The kinds of column, as picket.column_kinds names them.
const (
	kindMissing = "missing"
	kindSimple  = "simple"
	kindBuiltin = "builtin"
	kindCustom  = "custom"
)

// maxSteps bounds the foreign keys that one segment of a scope follows.
const maxSteps = 8

// source says where a segment of a row's scope comes from: a column of the row
// itself, or of the row that the steps lead to.
type source struct {
	steps        []step
	column, kind string
	boolean      bool // concat would write t where its cast writes true
}

// step is a foreign key that leads from a child table to its parent. Child and Parent are quoted for SQL.
type step struct {
	OID                     int64
	Constraint              string
	Child, Parent           string
	Schema, Name            string
	Partitioned, Validated  bool
	Hidden                  bool // by row security
	ForeignKey, Key         []string
	Operators               []string
	ChildCasts, ParentCasts []string
	Readable                bool
	// Columns are all that the guard reads of the parent.
	Columns []string `db:"-"`
}

// findSource resolves a column of a template, such as store or draft_id->store.
func findSource(ctx context.Context, tx pgx.Tx, t table, path string) (source, error) {
	var found source
	oid, name := t.OID, t.Resource
	for found.column = path; ; {
		// The cast to name would cut a long path down to the name of some column.
		err := tx.QueryRow(ctx, `SELECT CASE WHEN octet_length($2::text) < 64 THEN (picket.column_kinds($1::bigint::oid, ARRAY[$2::text::name]))[1] ELSE 'missing' END,
			EXISTS (SELECT FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid WHERE a.attrelid = $1::bigint::oid AND a.attname = $2::text::name AND t.typcategory = 'B')`,
			oid, found.column).Scan(&found.kind, &found.boolean)
		if err != nil {
			return found, err
		}
		reads := []string{found.column}
		var next step
		if found.kind == kindMissing {
			key, rest, follows := strings.Cut(found.column, "->")
			if !follows {
				return found, fence.Errorf(fence.Invalid, "%s has no stored column %q, which the scope template names", name, found.column)
			}
			if next, err = findStep(ctx, tx, oid, name, key); err != nil {
				return found, err
			}
			reads, found.column = next.ForeignKey, rest
		}
		if n := len(found.steps); n > 0 {
			found.steps[n-1].Columns = sortedSet(slices.Concat(found.steps[n-1].Key, reads))
		}
		if found.kind != kindMissing {
			return found, nil
		}
		if len(found.steps) == maxSteps {
			return found, fence.Errorf(fence.Invalid, "{%s} follows more than %d foreign keys", path, maxSteps)
		}
		found.steps, oid, name = append(found.steps, next), next.OID, next.Parent
	}
}

func findStep(ctx context.Context, tx pgx.Tx, oid int64, name, column string) (step, error) {
	rows, _ := tx.Query(ctx, sqlFile("foreign_key"), oid, column)
	keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[step])
	if err != nil {
		return step{}, err
	}
	if len(keys) == 0 {
		return step{}, fence.Errorf(fence.Invalid, "%s has no foreign key on a column %q, which the scope template follows with ->", name, column)
	}
	first := keys[0]
	rival := slices.IndexFunc(keys, func(k step) bool { return len(k.Key) == len(first.Key) && k.OID != first.OID })
	switch {
	case rival >= 0:
		err = fence.Errorf(fence.Invalid, "the column %q of %s refers to both %s and %s, so a scope cannot follow it", column, name, first.Parent, keys[rival].Parent)
	case !first.Validated:
		err = fence.Errorf(fence.Invalid, "the foreign key on %q is not validated, so a row may have no parent. Run: ALTER TABLE %s VALIDATE CONSTRAINT %s",
			column, name, identifier(first.Constraint))
	case first.Hidden:
		err = fence.Errorf(fence.Invalid, "row security hides rows of %s from Picket's login, which must see every parent. Give that login BYPASSRLS.", first.Parent)
	}
	return first, err
}

// Steps returns every foreign key that the template follows.
func (p plan) Steps() (steps []step) {
	for _, s := range p.sources {
		steps = append(steps, s.steps...)
	}
	return steps
}

// Columns returns the table's own columns that a row's scope depends on.
func (p plan) Columns() []string {
	columns := []string{}
	for _, s := range p.sources {
		if len(s.steps) == 0 {
			columns = append(columns, s.column)
		} else {
			columns = append(columns, s.steps[0].ForeignKey...)
		}
	}
	return columns
}

// PinSettings reports whether a column's text could depend on the writer's
// settings. Pinning them costs time on every row, so the common types go without.
func (p plan) PinSettings() bool {
	return slices.ContainsFunc(p.sources, func(s source) bool { return s.kind == kindBuiltin || s.kind == kindCustom })
}

// NewScope returns the SQL for a row's scope and a suffix. It is NULL if a column is, or if the row has no parent.
func (p plan) NewScope(row, suffix string) string { return p.scopeSQL(row, suffix, false) }

// OldScope is NewScope for a row as it was. Its parent may have gone since: see picket.known_part.
func (p plan) OldScope(row, suffix string) string { return p.scopeSQL(row, suffix, true) }

// scopeSQL uses as few functions as it can, since PostgreSQL prepares each anew in every transaction.
// One concat does the work of all the casts and operators, where a NULL can be told beforehand.
func (p plan) scopeSQL(row, suffix string, old bool) string {
	var terms, present []string
	text, sources := "", p.sources
	direct := len(sources) > 0 && !slices.ContainsFunc(sources, func(s source) bool { return len(s.steps) > 0 || s.kind == kindCustom || s.boolean })
	flush := func() {
		if text != "" {
			terms, text = append(terms, literal(text)), ""
		}
	}
	for i, part := range p.template {
		if i > 0 {
			text += "/"
		}
		if !part.IsColumn {
			text += part.Text
			continue
		}
		flush()
		term, column := p.segmentSQL(row, sources[0], old), row+"."+identifier(sources[0].column)
		if direct && sources[0].kind == kindSimple {
			term = column
		}
		terms, present, sources = append(terms, term), append(present, column+" IS NOT NULL"), sources[1:]
	}
	text += suffix
	flush()
	if direct {
		return fmt.Sprintf(`(CASE WHEN %s THEN concat(%s) END) COLLATE "C"`, strings.Join(present, " AND "), strings.Join(terms, ", "))
	}
	return "(" + strings.Join(terms, " || ") + `) COLLATE "C"`
}

func (p plan) segmentSQL(row string, s source, old bool) string {
	if len(s.steps) == 0 {
		return columnSQL(row+"."+identifier(s.column), s.kind)
	}
	next, parent := s.steps[0], fmt.Sprint("parent_", len(s.steps))
	var key, matches []string
	for i, column := range next.ForeignKey {
		key = append(key, row+"."+identifier(column))
		matches = append(matches, fmt.Sprintf("%s.%s%s %s %s%s", parent, identifier(next.Key[i]), next.ParentCasts[i], next.Operators[i], key[i], next.ChildCasts[i]))
	}
	from := fmt.Sprintf("%s %s WHERE %s", next.Parent, parent, strings.Join(matches, " AND "))
	if !next.Partitioned { // as the foreign key itself ignores tables that inherit
		from = "ONLY " + from
	}
	if p.Enforce() {
		from += " FOR KEY SHARE"
	}
	s.steps = s.steps[1:]
	value := p.segmentSQL(parent, s, old)
	if !old {
		return fmt.Sprintf("(SELECT %s FROM %s)", value, from)
	}
	// The array tells a parent that has gone from one with NULL in the column.
	return fmt.Sprintf("CASE num_nulls(%s) WHEN 0 THEN (coalesce((SELECT ARRAY[%s] FROM %s), ARRAY[chr(1)]))[1] END", strings.Join(key, ", "), value, from)
}

func columnSQL(column, kind string) string {
	switch kind {
	case kindSimple:
		return column + "::text"
	case kindCustom: // a cast would run its author's code with the fence's rights
		return fmt.Sprintf(`picket.segment(CASE num_nulls(%[1]s) WHEN 0 THEN concat(%[1]s) END COLLATE "C")`, column)
	default:
		return fmt.Sprintf(`picket.segment(%s::text COLLATE "C")`, column)
	}
}
