// Package terminal makes users' text safe to print.
//
// Scopes, reasons and documents come from workers that may be confused or
// hostile. After escaping, none of them can move the cursor, set a title, fake
// a line or reorder what an operator reads.
package terminal

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line escapes text for a place within one line: control characters, C1,
// bidirectional and invisible formatting characters, and invalid UTF-8.
func Line(text string) string { return escape(text, "") }

// Text is [Line] for a block of text: it keeps line feeds and tabs.
func Text(text string) string { return escape(text, "\n\t") }

// Sprintf is [fmt.Sprintf] with [Line] applied to each argument that is a
// string of any type or an error. The format itself is trusted.
func Sprintf(format string, args ...any) string {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = arg
		// Sprint, so that a type that hides its secret still does.
		if _, isError := arg.(error); isError || reflect.ValueOf(arg).Kind() == reflect.String {
			safe[i] = Line(fmt.Sprint(arg))
		}
	}
	return fmt.Sprintf(format, safe...)
}

// JSON returns valid JSON with the same value, in which those characters are \u escapes.
func JSON(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		switch {
		case r == '\r': // can only be white space between values
		case r < ' ' || !dangerous(r):
			out = utf8.AppendRune(out, r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return out
}

var plainWord = regexp.MustCompile(`^[\pL\pN_@%+=:,./-]+$`)

// Quote returns text as one word of a POSIX shell, for commands that a user will paste.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func escape(text, keep string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case dangerous(r) && !strings.ContainsRune(keep, r):
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}

func dangerous(r rune) bool {
	if r == '\u200c' || r == '\u200d' { // Persian, Indic scripts and emoji need the joiners
		return false
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}
