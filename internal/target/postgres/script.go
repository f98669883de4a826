package postgres

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// scripts has every SQL file as a template. They are parsed at their first use, since most commands need none.
// It is set in init, because templates call render.
var scripts func() *template.Template

func init() {
	scripts = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").
			Funcs(template.FuncMap{"literal": literal, "names": names, "dollars": dollars, "identifier": identifier, "identifiers": identifiers, "render": render}).
			ParseFS(files, "sql/*.sql"))
	})
}

func render(name string, data any) (string, error) {
	var b strings.Builder
	err := scripts().ExecuteTemplate(&b, name, data)
	return b.String(), err
}

// mustRender is for templates that no user's text goes into.
func mustRender(name string, data any) string {
	text, err := render(name, data)
	if err != nil {
		panic(err)
	}
	return text
}

// plan is a validated protection. Its exported methods are for the SQL templates.
type plan struct {
	table
	protection wire.Protection
	template   fence.Template
	// sources has one item for each column of the template.
	sources []source
	// Recording is nil unless the protection keeps a record.
	Recording *recording
}

func (p plan) statements() (string, error) { return render("protect.sql", p) }
func (p plan) Guard() string               { return guardName(p.Resource) }
func (p plan) ID() int                     { return resourceID(p.Resource) }
func (p plan) Digest() string              { return digest(p.protection) }
func (p plan) Enforce() bool               { return p.protection.Mode == wire.Enforce }
func (p plan) Record() bool                { return p.protection.Record }
func (p plan) Prefix() string              { return string(p.template.Prefix()) }

// ByStatement reports whether statement triggers check the table, which costs a large statement far less than a
// row trigger. They miss writes that name another table of a family, and cannot pair old rows with new for a record.
func (p plan) ByStatement() bool {
	return p.LocksByStatement() && p.WholeTransitions && !p.Record()
}

// LocksByStatement reports whether a trigger before each statement takes the grant's lock.
func (p plan) LocksByStatement() bool { return p.Enforce() && !p.InFamily }

// Guards names the table's functions.
func (p plan) Guards() []string {
	guards := []string{p.Guard()}
	if p.LocksByStatement() {
		guards = append(guards, p.Guard()+"_begin")
	}
	if p.ByStatement() {
		guards = append(guards, p.Guard()+"_bulk")
	}
	return guards
}

// Fenced returns the condition under which a session needs a grant, or nothing if all do. It has
// the form in which pg_dump writes it, so that a restored trigger has the same fingerprint.
func (p plan) Fenced() string {
	var unexempt []string
	if logins := p.protection.Exempt; len(logins) > 0 {
		unexempt = append(unexempt, "SESSION_USER <> ALL ("+names(logins)+")")
	}
	if logins := p.protection.ExemptMarked; len(logins) > 0 {
		unexempt = append(unexempt, "(SESSION_USER <> ALL ("+names(logins)+") OR current_setting('picket.unfenced'::text, true) IS DISTINCT FROM 'on'::text)")
	}
	if unexempt == nil {
		return ""
	}
	return strings.Join(unexempt, " AND ") + " OR current_setting('picket.current_grant'::text, true) <> ''::text"
}

// RowCondition returns the WHEN of the row trigger. PostgreSQL evaluates it as each row is written, and
// the trigger only at the statement's end. So it takes the grant's lock where no statement trigger can.
func (p plan) RowCondition() string {
	switch fenced := p.Fenced(); {
	case p.ByStatement():
		return ""
	case !p.Enforce() || !p.InFamily:
		return fenced
	case fenced == "":
		return "picket.lock_grant()"
	default:
		return "(" + fenced + ") AND picket.lock_grant()"
	}
}

// unprotectSQL drops the triggers through their functions, which finds them even
// on a table that was renamed.
func unprotectSQL(resource string) string {
	return fmt.Sprintf("DROP FUNCTION IF EXISTS picket.%[1]s(), picket.%[1]s_begin(), picket.%[1]s_bulk() CASCADE;\nDELETE FROM picket.protections WHERE resource = %[2]s;\n",
		guardName(resource), literal(resource)) + endRecordSQL(resource)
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

// digest identifies what a protection asks for. Settings that format 1 lacked count only when they are used.
func digest(p wire.Protection) string {
	text := fmt.Appendf(nil, "%q %q %q", p.Scope, cmp.Or(p.Mode, wire.Enforce), sortedSet(p.Exempt))
	if p.Record || len(p.ExemptMarked) > 0 {
		text = fmt.Appendf(text, " %q %t %q %q", sortedSet(p.ExemptMarked), p.Record, sortedSet(p.Ignore), sortedSet(p.Omit))
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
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

func identifiers(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = identifier(name)
	}
	return strings.Join(quoted, ", ")
}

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
