package fence

import (
	"encoding/json"
	"slices"
	"strings"
)

// MaxGrantScopes is the most scopes that one grant may have.
const MaxGrantScopes = 32

// Scopes is a list of scopes, and an array in JSON. Unlike a slice it can be
// compared with ==, and so can the types that contain it. The zero value is empty.
type Scopes struct {
	text string // each scope after a newline, which no valid scope contains
}

// ScopesOf makes a list. It does not validate the scopes.
func ScopesOf[S ~string](scopes ...S) Scopes {
	var b strings.Builder
	for _, scope := range scopes {
		// Another control character stands in for a newline, so that the scope stays one and stays invalid.
		b.WriteString("\n" + strings.ReplaceAll(string(scope), "\n", "\r"))
	}
	return Scopes{b.String()}
}

// Len returns the number of scopes.
func (s Scopes) Len() int { return strings.Count(s.text, "\n") }

// After returns a new slice with first, and then the list.
func (s Scopes) After(first Scope) []Scope {
	all := append(make([]Scope, 0, 1+s.Len()), first)
	for rest, more := strings.CutPrefix(s.text, "\n"); more; {
		var scope string
		scope, rest, more = strings.Cut(rest, "\n")
		all = append(all, Scope(scope))
	}
	return all
}

// All returns the list as a new slice.
func (s Scopes) All() []Scope { return s.After("")[1:] }

// String joins the scopes with commas, for people to read.
func (s Scopes) String() string {
	return strings.ReplaceAll(strings.TrimPrefix(s.text, "\n"), "\n", ", ")
}

// MarshalJSON writes an array.
func (s Scopes) MarshalJSON() ([]byte, error) { return json.Marshal(s.All()) }

// UnmarshalJSON reads an array of strings, or null.
func (s *Scopes) UnmarshalJSON(data []byte) error {
	var all []Scope
	if json.Unmarshal(data, &all) != nil {
		return Errorf(Invalid, `also must be an array of scopes, such as ["stock/9"]`)
	}
	*s = ScopesOf(all...)
	return nil
}

// Scopes returns all the scopes of a grant, the first one first.
func (e Entry) Scopes() []Scope { return e.Also.After(e.Scope) }

// Covers reports whether one of the grant's scopes covers scope.
func (e Entry) Covers(scope Scope) bool {
	return e.Scope.Covers(scope) || e.Also != Scopes{} && slices.ContainsFunc(e.Also.All(), func(s Scope) bool { return s.Covers(scope) })
}
