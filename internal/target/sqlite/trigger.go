package sqlite

import (
	"fmt"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/wire"
)

const triggerPrefix = "picket_fence_"

var (
	operations = []string{"INSERT", "UPDATE", "DELETE"}
	rowsOf     = map[string][]string{"INSERT": {"NEW"}, "UPDATE": {"OLD", "NEW"}, "DELETE": {"OLD"}}
)

func triggerName(operation, table string) string {
	return triggerPrefix + strings.ToLower(operation) + "_" + table
}

// trigger returns the statement, exactly as SQLite stores it, that refuses a
// row unless sqlitefence has checked this transaction for a scope that covers
// it. It runs AFTER, when an automatic id is known. The text is part of
// [layout.Version]: a change to it makes every installed trigger look altered.
func trigger(operation string, p wire.Protection, template fence.Template) string {
	const session = "SELECT 1 FROM picket_session s JOIN picket_grants g ON g.epoch = s.epoch WHERE s.refusal = ''"
	head := fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s\nWHEN NOT EXISTS (%s\n  AND %s)\nBEGIN\n  ",
		layout.Quote(triggerName(operation, p.Resource)), operation, layout.Quote(p.Resource), session, covers(template, rowsOf[operation]))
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
