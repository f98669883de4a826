package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/picket/picket/internal/terminal"
)

// emit prints a command's result: value under --json, and otherwise what text writes.
func (a *app) emit(value any, text func(*printer)) error {
	if a.json {
		return writeJSON(a.stdout, value, true)
	}
	p := &printer{w: a.stdout}
	text(p)
	return p.err
}

// note tells the user something on standard error.
func (a *app) note(format string, args ...any) { (&printer{w: a.stderr}).line(format, args...) }

func writeJSON(w io.Writer, value any, indent bool) error {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if indent {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(terminal.JSON(b.Bytes()))
	return err
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// printer writes text for people. It escapes every string that it is given, but not formats.
type printer struct {
	w   io.Writer
	err error
}

func (p *printer) line(format string, args ...any) { p.raw(terminal.Sprintf(format, args...) + "\n") }

func (p *printer) raw(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, text)
	}
}

// script prints SQL or YAML: exactly, unless a terminal would act on it.
func (p *printer) script(text string) {
	if isTerminal(p.w) {
		text = terminal.Text(text)
	}
	p.raw(strings.TrimSuffix(text, "\n") + "\n")
}

// row is one line of a table; see [cell] for how values are shown.
type row []any

// table prints rows in columns, under a header whose names are separated by spaces.
func (p *printer) table(header string, rows []row) {
	lines := [][]string{strings.Fields(header)}
	for _, r := range rows {
		var cells []string
		for _, value := range r {
			cells = append(cells, cmp.Or(cell(value), "-"))
		}
		lines = append(lines, cells)
	}
	p.columns(lines)
}

// fields prints pairs of name and value, leaving out the empty ones.
func (p *printer) fields(pairs ...any) {
	var lines [][]string
	for i := 0; i < len(pairs); i += 2 {
		if value := cell(pairs[i+1]); value != "" {
			lines = append(lines, []string{cell(pairs[i]) + ":", value})
		}
	}
	p.columns(lines)
}

// list prints one page of items as a table, or says that there are none.
func list[T any](p *printer, items []T, none, header string, toRow func(T) row) {
	if len(items) == 0 {
		p.line("%s", none)
		return
	}
	rows := make([]row, len(items))
	for i, item := range items {
		rows[i] = toRow(item)
	}
	p.table(header, rows)
}

// section is a list under a title, or nothing if there are no items.
func section[T any](p *printer, items []T, title, header string, toRow func(T) row) {
	if len(items) > 0 {
		p.line("\n%s", title)
		list(p, items, "", header, toRow)
	}
}

func (p *printer) more(next string) {
	if next != "" {
		// A cursor may have a tab, which would be printed as two characters and then name another place.
		p.line("There is more: add --after %s", strings.Join(pluck(strings.Split(next, "\t"), terminal.Quote), `$'\t'`))
	}
}

func (p *printer) columns(lines [][]string) {
	const widest = 48 // one long scope must not push every row off the screen
	widths := map[int]int{}
	for _, cells := range lines {
		for i, text := range cells {
			if w := displayWidth(text); w <= widest {
				widths[i] = max(widths[i], w)
			}
		}
	}
	var b strings.Builder
	for _, cells := range lines {
		for i, text := range cells {
			b.WriteString(text)
			if i < len(cells)-1 {
				b.WriteString(strings.Repeat(" ", max(widths[i]-displayWidth(text), 0)+2))
			}
		}
		b.WriteByte('\n')
	}
	p.raw(b.String())
}

func displayWidth(text string) (n int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// cell shows a value safely; a zero time is empty.
func cell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case time.Time:
		return stamp(v)
	default:
		return terminal.Line(fmt.Sprint(v))
	}
}

// stamp is in UTC, as evidence and other people's screens are.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// unlessZero hides a zero value from a table or from fields.
func unlessZero[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func join[T ~string](items []T) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = string(item)
	}
	return strings.Join(parts, ", ")
}

func plural[N ~int | ~int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
