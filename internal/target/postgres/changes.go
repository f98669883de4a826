package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// pageBytes is the size of rows at which a page of changes ends early.
const pageBytes = 4 << 20

// layoutOf is the layout of a change c, and undoneBy the undo that took it back.
const (
	layoutOf = `coalesce((SELECT layout FROM picket.shapes s WHERE s.shape = c.shape AND length(c.shape) < 20), c.shape)`
	undoneBy = `(SELECT u.epoch FROM picket.undone u WHERE u.change = c.id)`
	inTxn    = `%[1]s.xid = t.xid AND %[1]s.epoch = t.epoch AND %[1]s.id BETWEEN t.first_id AND t.last_id`
)

// selection writes the SQL that picks changes, from the transactions up to last.
type selection struct {
	target.Selection
	last int64
	// forUndo leaves out what undos changed, unless their epochs are named. Otherwise
	// the same undo, run again, would take back the first.
	forUndo bool
}

// selecting numbers what has committed, so that the selection has all of that.
func (t *Target) selecting(ctx context.Context, s target.Selection, forUndo bool) (selection, error) {
	if strings.ContainsRune(fmt.Sprint(s.Scope, s.Executor, s.Within), 0) {
		return selection{}, fence.Errorf(fence.Invalid, "the scope or the executor contains a NUL byte")
	}
	last, err := t.number(ctx, 0)
	return selection{s, last, forUndo}, err
}

// coversAll reports whether some scopes, of which there may be none, leave nothing out.
func coversAll(scopes []fence.Scope) bool {
	return len(scopes) == 0 || slices.Contains(scopes, "") || slices.Contains(scopes, fence.Root)
}

// under is the condition that one of the scopes covers a column, which is NULL if the column is.
func under(column string, scopes ...fence.Scope) string {
	if coversAll(scopes) {
		return "true"
	}
	prefixes := make([]string, len(scopes))
	for i, scope := range scopes {
		prefixes[i] = literal(string(scope) + "/")
	}
	return fmt.Sprintf("(%s || '/') ^@ ANY (ARRAY[%s])", column, strings.Join(prefixes, ", "))
}

func (s selection) inScope(c string) string {
	return fmt.Sprintf("coalesce(%s OR %s, false)", under(c+".old_scope", s.Scope), under(c+".new_scope", s.Scope))
}

func (s selection) visible(c string) string {
	return fmt.Sprintf("coalesce(%s AND %s, true)", under(c+".old_scope", s.Within...), under(c+".new_scope", s.Within...))
}

// transactions is the FROM item t, of the transactions from a number on that may have selected changes.
func (s selection) transactions(first int64) string {
	where := []string{fmt.Sprintf("number BETWEEN %d AND %d", first, s.last)}
	if len(s.Epochs) > 0 {
		where = append(where, "epoch = ANY ("+arrayLiteral(s.Epochs)+"::bigint[])")
	} else if s.forUndo {
		where = append(where, "epoch NOT IN (SELECT epoch FROM picket.undos)")
	}
	if s.Executor != "" {
		where = append(where, "executor = "+literal(s.Executor))
	}
	if !s.Since.IsZero() {
		where = append(where, "time >= "+literal(s.Since.UTC().Format(time.RFC3339Nano)))
	}
	// What a trigger or a cascade changed is selected with what caused it. An orphan's own scope is
	// unknown, so it is visible to those who may see the whole of its transaction otherwise.
	caused, orphans := "false", "false"
	some := "EXISTS (SELECT FROM picket.changes o WHERE " + fmt.Sprintf(inTxn, "o") + " AND %s)"
	if s.Scope != "" && s.Scope != fence.Root {
		where = append(where, fmt.Sprintf("high_scope >= %s AND low_scope < %s", literal(string(s.Scope)+"/"), literal(string(s.Scope)+"0")))
		caused = "(t.nested OR t.orphan) AND " + fmt.Sprintf(some, "NOT o.nested AND NOT o.orphan AND "+s.inScope("o"))
	}
	if !coversAll(s.Within) {
		orphans = "t.orphan AND " + fmt.Sprintf(some, "NOT o.orphan") + " AND NOT " + fmt.Sprintf(some, "NOT o.orphan AND NOT "+s.visible("o"))
	}
	return fmt.Sprintf("(SELECT *, %s AS caused, %s AS orphans FROM picket.transactions t WHERE %s ORDER BY number OFFSET 0) t",
		caused, orphans, strings.Join(where, " AND "))
}

// picks is the condition that the change c of the transaction t is selected.
func (s selection) picks() string {
	return fmt.Sprintf("(%s OR t.caused AND (c.nested OR c.orphan)) AND (%s OR t.orphans AND c.orphan)", s.inScope("c"), s.visible("c"))
}

// changes is a FROM list, of each transaction t with its selected changes c.
func (s selection) changes() string {
	return fmt.Sprintf("%s, LATERAL (SELECT * FROM picket.changes c WHERE %s AND %s OFFSET 0) c", s.transactions(0), fmt.Sprintf(inTxn, "c"), s.picks())
}

// arrayLiteral writes numbers as an array of SQL.
func arrayLiteral[N ~int | ~int64](values []N) string {
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = fmt.Sprint(int64(value))
	}
	return "'{" + strings.Join(items, ",") + "}'"
}

// Changes implements [target.Recorder]. A cursor is a transaction's number and a change's id.
func (t *Target) Changes(ctx context.Context, s target.Selection, after string, limit int) (page []wire.Change, next string, err error) {
	first, second, _ := strings.Cut(after, ".")
	number, err := parseNumber(first)
	if err != nil {
		return nil, "", err
	}
	id, err := parseNumber(second)
	if err != nil {
		return nil, "", err
	}
	picked, err := t.selecting(ctx, s, false)
	if err != nil {
		return nil, "", err
	}
	limit = max(limit, 1)
	query := fmt.Sprintf(`SELECT * FROM (SELECT t.number, c.id, c.epoch, c.executor, c.time, coalesce(c.new_scope, c.old_scope), %[1]s,
			c.old_row, c.new_row, c.omitted, coalesce(%[2]s, 0),
			sum(coalesce(octet_length(c.old_row), 0) + coalesce(octet_length(c.new_row), 0)) OVER (ORDER BY t.number, c.id) AS bytes
		FROM %[3]s, LATERAL (SELECT * FROM picket.changes c WHERE %[4]s AND c.id > CASE t.number WHEN %[5]d THEN %[6]d ELSE 0 END AND %[7]s
			ORDER BY c.id LIMIT %[8]d) c ORDER BY t.number, c.id LIMIT %[8]d) page
		WHERE bytes - coalesce(octet_length(old_row), 0) - coalesce(octet_length(new_row), 0) < %[9]d`,
		layoutOf, undoneBy, picked.transactions(number), fmt.Sprintf(inTxn, "c"), number, id, picked.picks(), limit, pageBytes)
	var bytes int64
	err = t.inRecord(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, query)
		defer rows.Close()
		for known := (layouts{}); rows.Next(); {
			var c wire.Change
			var layoutText string
			var before, after *string
			if err := rows.Scan(&number, &id, &c.Epoch, &c.Executor, &c.Time, &c.Scope, &layoutText, &before, &after, &c.Omitted, &c.UndoneBy, &bytes); err != nil {
				return err
			}
			c.Transaction, c.Time = transactionID(number), c.Time.UTC()
			if err := known.fill(&c, layoutText, before, after); err != nil {
				return err
			}
			page = append(page, c)
		}
		return rows.Err()
	})
	if err != nil {
		return nil, "", err
	}
	if len(page) < limit && bytes < pageBytes && number <= picked.last {
		number, id = picked.last+1, 0 // so that the next call does not search the same transactions
	}
	return page, transactionID(number) + "." + transactionID(id), nil
}

// fill gives a change its rows.
func (known layouts) fill(c *wire.Change, layoutText string, beforeText, afterText *string) error {
	l, err := known.read(layoutText)
	if err != nil {
		return err
	}
	before, after, err := l.splitBoth(beforeText, afterText)
	if err != nil {
		return err
	}
	c.Resource, c.Op, c.Columns = l.Resource, operation(before, after), l.names()
	c.Old, c.New, c.Key = l.named(before), l.named(after), wire.Row{}
	for _, name := range l.Key {
		if c.Key[name] = c.New[name]; after == nil {
			c.Key[name] = c.Old[name]
		}
	}
	if len(c.Omitted) == 0 {
		c.Omitted = nil
	}
	return nil
}

// CountChanges implements [target.Recorder].
func (t *Target) CountChanges(ctx context.Context, s target.Selection) (counts []wire.ChangeCount, err error) {
	picked, err := t.selecting(ctx, s, false)
	if err != nil {
		return nil, err
	}
	err = t.inRecord(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `SELECT '', (`+layoutOf+`::jsonb ->> 'resource') COLLATE "C", sum(inserts)::bigint, sum(total - inserts - deletes)::bigint, sum(deletes)::bigint FROM (
			SELECT c.shape, count(*) AS total, count(*) FILTER (WHERE c.old_row IS NULL) AS inserts, count(*) FILTER (WHERE c.new_row IS NULL) AS deletes
			FROM `+picked.changes()+` GROUP BY c.shape) c GROUP BY 2 ORDER BY 2`)
		counts, err = pgx.CollectRows(rows, pgx.RowToStructByPos[wire.ChangeCount])
		return err
	})
	return counts, err
}

// UndoScopes implements [target.Recorder].
func (t *Target) UndoScopes(ctx context.Context, s target.Selection, limit int) ([]fence.Scope, error) {
	picked, err := t.selecting(ctx, s, true)
	if err != nil {
		return nil, err
	}
	found := cover{limit: limit, within: s.Within, depth: fence.MaxScopeSegments, scopes: map[fence.Scope]bool{}}
	// Nothing says where a table's AFTER triggers will write, so for those it takes all of the scope that was named.
	named := s.Scope
	if !found.allows(named) {
		named = ""
	}
	err = t.inRecord(ctx, func(tx pgx.Tx) error {
		var text string
		var appended bool
		// The segment that an orphan's scope lacks came from its parent, whose own scope shows it.
		rows, _ := tx.Query(ctx, `WITH written AS (
			SELECT DISTINCT t.number, c.shape, v.scope, v.orphan, c.nested AND c.old_row IS NULL AS appended FROM `+picked.changes()+`,
				LATERAL (VALUES (c.old_scope, c.orphan), (c.new_scope, false)) v (scope, orphan) WHERE v.scope IS NOT NULL AND `+undoneBy+` IS NULL
		) SELECT scope, appended FROM written WHERE NOT orphan
		UNION SELECT coalesce(o.known || split_part(substr(p.scope, length(o.known) + 1), '/', 1), o.scope), false
		FROM (SELECT *, ltrim(scope || '/', '/') AS known FROM written WHERE orphan) o
		LEFT JOIN written p ON p.number = o.number AND NOT p.orphan AND p.scope ^@ o.known
		UNION SELECT $1::text, false WHERE $1 <> '' AND EXISTS (SELECT FROM (SELECT DISTINCT shape FROM written) c
			JOIN picket.protections p ON p.resource = `+layoutOf+`::jsonb ->> 'resource'
			JOIN pg_namespace n ON n.nspname = p.schema_name JOIN pg_class r ON r.relnamespace = n.oid AND r.relname = p.table_name
			JOIN pg_trigger g ON g.tgrelid = r.oid AND NOT g.tgisinternal AND g.tgtype & 2 = 0 AND NOT g.tgname ^@ 'picket_fence')
		ORDER BY 1`, string(named))
		_, err := pgx.ForEachRow(rows, []any{&text, &appended}, func() error {
			scope := validScope(text)
			// A trigger that adds rows, as to a log, will add others beside them during the undo.
			if wider := parentScope(scope); appended && wider != fence.Root && found.allows(wider) {
				scope = wider
			}
			return found.add(scope)
		})
		return err
	})
	return slices.Sorted(maps.Keys(found.scopes)), err
}

// cover is a few scopes, none overlapping another, that cover all that were added. When
// there are too many it cuts them shorter, but not beyond the caller's prefixes.
type cover struct {
	limit, depth int
	within       []fence.Scope
	scopes       map[fence.Scope]bool
}

func (c *cover) allows(scope fence.Scope) bool {
	return len(c.within) == 0 || slices.ContainsFunc(c.within, func(prefix fence.Scope) bool { return prefix.Covers(scope) })
}

func (c *cover) add(scope fence.Scope) error {
	c.put(scope)
	for len(c.scopes) > c.limit {
		if c.depth--; c.depth < 0 {
			return fence.Errorf(fence.Invalid, "the changes lie under more than %d of your prefixes; undo them one scope at a time", c.limit)
		}
		long := c.scopes
		c.scopes = map[fence.Scope]bool{}
		for scope := range long {
			c.put(scope)
		}
	}
	return nil
}

func (c *cover) put(scope fence.Scope) {
	for scope != fence.Root && strings.Count(string(scope), "/") >= c.depth && c.allows(parentScope(scope)) {
		scope = parentScope(scope)
	}
	for outer := range scope.Lineage() {
		if c.scopes[outer] {
			return
		}
	}
	maps.DeleteFunc(c.scopes, func(inner fence.Scope, _ bool) bool { return scope.Covers(inner) })
	c.scopes[scope] = true
}
