package postgres

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// The kinds of column, as picket.column_kinds names them.
const (
	kindMissing = "missing"
	kindSimple  = "simple"
	kindBuiltin = "builtin"
	kindCustom  = "custom"
)

var scripts = template.Must(template.New("").
	Funcs(template.FuncMap{"literal": literal, "names": names, "dollars": dollars}).
	ParseFS(files, "sql/guard.sql", "sql/protect.sql", "sql/upgrade.sql"))

// plan is a validated protection. Its exported methods are for the SQL templates.
type plan struct {
	table
	protection wire.Protection
	template   fence.Template
}

func (p plan) statements() (string, error) { return p.render("protect.sql") }
func (p plan) Body() (string, error)       { return p.render("guard.sql") }
func (p plan) Guard() string               { return guardName(p.Resource) }
func (p plan) ID() int                     { return resourceID(p.Resource) }
func (p plan) Digest() string              { return digest(p.protection) }
func (p plan) Enforce() bool               { return p.protection.Mode == wire.Enforce }
func (p plan) Exempt() []string            { return p.protection.Exempt }
func (p plan) Prefix() string              { return string(p.template.Prefix()) }

// PinSettings reports whether a column's text could depend on the writer's
// settings. Pinning them costs time on every row, so the common types go without.
func (p plan) PinSettings() bool {
	return slices.Contains(p.Kinds, kindBuiltin) || slices.Contains(p.Kinds, kindCustom)
}

func (p plan) Columns() []string {
	columns := []string{}
	for _, part := range p.template {
		if part.IsColumn {
			columns = append(columns, part.Text)
		}
	}
	return columns
}

func (p plan) render(name string) (string, error) {
	var b strings.Builder
	err := scripts.ExecuteTemplate(&b, name, p)
	return b.String(), err
}

// Scope returns the SQL for a row's scope and a suffix, which is NULL if a column is.
func (p plan) Scope(row, suffix string) string {
	var terms []string
	text, kinds := "", p.Kinds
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
		terms, kinds = append(terms, segmentSQL(row+"."+identifier(part.Text), kinds[0])), kinds[1:]
	}
	text += suffix
	flush()
	return "(" + strings.Join(terms, " || ") + `) COLLATE "C"`
}

func segmentSQL(column, kind string) string {
	switch kind {
	case kindSimple:
		return column + "::text"
	case kindCustom: // a cast would run its author's code with the fence's rights
		return fmt.Sprintf(`picket.segment(CASE num_nulls(%[1]s) WHEN 0 THEN concat(%[1]s) END COLLATE "C")`, column)
	default:
		return fmt.Sprintf(`picket.segment(%s::text COLLATE "C")`, column)
	}
}

// unprotectSQL drops the triggers through their function, which finds them even
// on a table that was renamed.
func unprotectSQL(resource string) string {
	return fmt.Sprintf("DROP FUNCTION IF EXISTS picket.%s() CASCADE;\nDELETE FROM picket.protections WHERE resource = %s;\n", guardName(resource), literal(resource))
}

func guardName(resource string) string {
	sum := sha256.Sum256([]byte(resource))
	return fmt.Sprintf("guard_%x", sum[:12])
}

// resourceID names a resource in the 25 bits that a rejection has for it. It is never 0.
func resourceID(resource string) int {
	sum := sha256.Sum256([]byte(resource))
	return int(binary.BigEndian.Uint32(sum[:])%(1<<25-1)) + 1
}

// digest identifies what a protection asks for.
func digest(p wire.Protection) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", p.Scope, cmp.Or(p.Mode, wire.Enforce), exempt(p))))
}

func exempt(p wire.Protection) []string {
	return slices.Compact(slices.Sorted(slices.Values(p.Exempt)))
}

// prefix returns the scope that covers every row of a protection.
func prefix(p wire.Protection) fence.Scope {
	parsed, err := fence.ParseTemplate(p.Scope)
	if err != nil {
		return fence.Root
	}
	return parsed.Prefix()
}

func identifier(name string) string { return pgx.Identifier{name}.Sanitize() }

// literal quotes text so that it reads the same under any standard_conforming_strings.
func literal(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

// names returns an array in the form that pg_dump writes it, so that a restored
// trigger has the same fingerprint.
func names(values []string) string {
	if len(values) == 0 {
		return "'{}'::name[]"
	}
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = literal(value) + "::name"
	}
	return "ARRAY[" + strings.Join(items, ", ") + "]"
}

// dollars quotes a function's body with a tag that the body does not contain.
func dollars(body string) string {
	tag := "guard"
	for strings.Contains(body, "$"+tag+"$") {
		tag += "_"
	}
	return "$" + tag + "$\n" + body + "$" + tag + "$"
}
