package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/wire"
)

const triggerPrefix = "picket_fence_"

// The formats of the triggers. Both are intact, but the first refuses to move a row between two scopes of a write.
const (
	firstFormat   = 1
	currentFormat = 2
)

var (
	operations = []string{"INSERT", "UPDATE", "DELETE"}
	rowsOf     = map[string][]string{"INSERT": {"NEW"}, "UPDATE": {"OLD", "NEW"}, "DELETE": {"OLD"}}
)

func triggerName(operation, table string) string {
	return triggerPrefix + strings.ToLower(operation) + "_" + table
}

// trigger returns the statement, exactly as SQLite stores it, that refuses a
// row unless sqlitefence has checked this transaction for a scope that covers
// it. It runs AFTER, when an automatic id is known. The text is a stored
// format: a change to it makes every installed trigger look altered.
func trigger(format int, operation string, p wire.Protection, template fence.Template) string {
	const session = "SELECT 1 FROM picket_session s JOIN picket_grants g ON g.epoch = s.epoch WHERE s.refusal = ''"
	allowed := func(rows ...string) string {
		return fmt.Sprintf("EXISTS (%s\n  AND %s)", session, covers(template, rows))
	}
	when := "NOT " + allowed(rowsOf[operation]...)
	if format > firstFormat && operation == "UPDATE" {
		// A write that names several scopes may move a row from one to another.
		when += "\nAND NOT (" + allowed("OLD") + "\nAND " + allowed("NEW") + ")"
	}
	head := fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s\nWHEN %s\nBEGIN\n  ",
		layout.Quote(triggerName(operation, p.Resource)), operation, layout.Quote(p.Resource), when)
	if p.Mode == wire.Observe {
		insert, trim := layout.RecordRejection(fmt.Sprintf(`coalesce((SELECT coalesce(nullif(refusal, ''), '%s') FROM picket_session), '%s'),
    coalesce((SELECT epoch FROM picket_session), 0), coalesce((SELECT scope FROM picket_session), %s), %s, 1`,
			fence.OutOfScope, fence.GrantRequired, literal(string(template.Prefix())), literal(p.Resource)))
		return head + insert + ";\n  " + trim + ";\nEND"
	}
	return head + fmt.Sprintf("SELECT RAISE(ABORT, %s) WHERE NOT EXISTS (%s);\n  SELECT RAISE(ABORT, %s);\nEND",
		literal(layout.Raised(fence.GrantRequired, fmt.Sprintf("Table %q is fenced. Write to it through sqlitefence, with a grant.", p.Resource))), session,
		literal(layout.Raised(fence.OutOfScope, fmt.Sprintf("A row of table %q, whose scope is %s, lies outside the scope of this write or has NULL there.", p.Resource, template))))
}

// installedTriggers returns the text of every trigger, which names its table. SQLite
// has no index on its schema, so they are read once for all tables.
func installedTriggers(ctx context.Context, tx *sql.Tx) (map[string]bool, error) {
	texts, err := column(ctx, tx, `SELECT sql FROM sqlite_master WHERE type = 'trigger'`)
	installed := make(map[string]bool, len(texts))
	for _, text := range texts {
		installed[text] = true
	}
	return installed, err
}

// upgradeTriggers replaces the intact triggers of the first format. An altered one stays an obstacle.
func (s *script) upgradeTriggers(protections []wire.Protection) {
	if s.err != nil {
		return
	}
	var installed map[string]bool
	installed, s.err = installedTriggers(s.ctx, s.tx)
	for _, p := range protections {
		if template, err := fence.ParseTemplate(p.Scope); err == nil && installed[trigger(firstFormat, "UPDATE", p, template)] {
			s.exec(`DROP TRIGGER ` + layout.Quote(triggerName("UPDATE", p.Resource)))
			s.exec(trigger(currentFormat, "UPDATE", p, template))
		}
	}
}

// covers is true if the session's scope covers the scope of each row.
func covers(template fence.Template, rows []string) string {
	terms := []string{fmt.Sprintf("s.depth <= %d", len(template))}
	for i, part := range template {
		matches := func(value string) string { return fmt.Sprintf("(s.depth <= %d OR s.v%d = %s)", i, i+1, value) }
		if !part.IsColumn {
			terms = append(terms, matches(literal(layout.Value(part.Text))))
			continue
		}
		for _, row := range rows {
			value := row + "." + layout.Quote(part.Text)
			terms = append(terms, value+" IS NOT NULL AND "+matches("CAST("+value+" AS TEXT) COLLATE BINARY"))
		}
	}
	return strings.Join(terms, "\n  AND ")
}

// literal returns a string or a byte slice as SQL.
func literal(value any) string {
	text, ok := value.(string)
	switch {
	case !ok:
		return fmt.Sprintf("x'%x'", value)
	case strings.Contains(text, "\x00"):
		return fmt.Sprintf("CAST(x'%x' AS TEXT)", text)
	default:
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
}
