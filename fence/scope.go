package fence

import (
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"
)

// Limits on a scope.
const (
	MaxScopeBytes    = 512
	MaxScopeSegments = 16
)

// Scope is a path such as "drafts/17". It covers everything beneath it.
// Scopes are compared byte for byte: no case folding, no percent-decoding.
// The canonical form, which [ParseScope] returns, has no outer slashes.
type Scope string

// Root covers every scope.
const Root Scope = "/"

// ParseScope validates text and returns its canonical form. One leading and
// one trailing slash are accepted. The empty string is refused, so that an
// unset variable never means everything.
func ParseScope(text string) (Scope, error) { return ParseScopeField("scope", text) }

// ParseScopeField is [ParseScope] with errors that name another field.
func ParseScopeField(field, text string) (Scope, error) {
	if text == "" {
		return "", Errorf(Invalid, "%s is empty; give a path such as drafts/17, or / for everything", field)
	}
	if text == string(Root) {
		return Root, nil
	}
	path := strings.TrimSuffix(strings.TrimPrefix(text, "/"), "/")
	if len(path) > MaxScopeBytes {
		return "", Errorf(Invalid, "%s is %d bytes long; the limit is %d", field, len(path), MaxScopeBytes)
	}
	if !utf8.ValidString(path) {
		return "", Errorf(Invalid, "%s %q is not valid UTF-8", field, text)
	}
	if strings.ContainsFunc(path, isControl) {
		return "", Errorf(Invalid, "%s %q contains a control character", field, text)
	}
	count := 0
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" || segment == "." || segment == ".." {
			return "", Errorf(Invalid, `%s %q has an empty, "." or ".." segment`, field, text)
		}
		count++
	}
	if count > MaxScopeSegments {
		return "", Errorf(Invalid, "%s has %d segments; the limit is %d", field, count, MaxScopeSegments)
	}
	return Scope(path), nil
}

// Covers reports whether other is s or lies beneath it.
func (s Scope) Covers(other Scope) bool {
	if s == "" || other == "" {
		return false
	}
	if s == Root || s == other {
		return true
	}
	return len(other) > len(s) && other[len(s)] == '/' && other[:len(s)] == s
}

// Overlaps reports whether one of the two scopes covers the other.
func (s Scope) Overlaps(other Scope) bool { return s.Covers(other) || other.Covers(s) }

// Lineage yields every scope that covers s, from [Root] down to s itself.
func (s Scope) Lineage() iter.Seq[Scope] {
	return func(yield func(Scope) bool) {
		if !yield(Root) || s == Root {
			return
		}
		for i := range len(s) {
			if s[i] == '/' && !yield(s[:i]) {
				return
			}
		}
		yield(s)
	}
}

// Segment turns any value into exactly one scope segment, and different values
// into different segments. Receivers apply the same rule to column values:
// "%", "/" and ASCII control characters become %XX in upper case, the values
// "." and ".." become "%2E" and "%2E%2E", and the empty value becomes "%".
func Segment(value string) string {
	switch value {
	case "":
		return "%"
	case ".", "..":
		return strings.Repeat("%2E", len(value))
	}
	var b strings.Builder
	for i := range len(value) {
		if c := value[i]; c == '%' || c == '/' || isControl(rune(c)) {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

func isControl(r rune) bool { return r < 0x20 || r == 0x7f }
