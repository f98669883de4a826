package fence

import "strings"

// Template maps a row to its scope, as in "drafts/{store}/{sku}". Each segment
// is either literal text or one column name in braces.
type Template []TemplatePart

// TemplatePart is one segment of a [Template].
type TemplatePart struct {
	Text     string // the literal, or the column's name
	IsColumn bool
}

// ParseTemplate validates a template. A column's name may contain anything but
// a closing brace that ends a segment.
func ParseTemplate(text string) (Template, error) {
	var parts Template
	rest := strings.TrimPrefix(text, "/")
	for rest != "" {
		var part TemplatePart
		if name, ok := strings.CutPrefix(rest, "{"); ok {
			var closed bool
			part.Text, rest, closed = strings.Cut(name+"/", "}/")
			part.IsColumn, rest = true, strings.TrimSuffix(rest, "/")
			if !closed || part.Text == "" {
				return nil, Errorf(Invalid, "scope template %q: a column must fill its segment, as in drafts/{id}", text)
			}
		} else if part.Text, rest, _ = strings.Cut(rest, "/"); strings.ContainsAny(part.Text, "{}") {
			return nil, Errorf(Invalid, "scope template %q: a column must fill its segment, as in drafts/{id}", text)
		} else if part.Text == "" {
			return nil, Errorf(Invalid, "scope template %q has an empty segment", text)
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return nil, Errorf(Invalid, "scope template is empty; give one such as drafts/{id}")
	}
	if _, err := ParseScopeField("scope template", parts.expand(func(string) string { return "x" })); err != nil {
		return nil, err
	}
	return parts, nil
}

// Prefix returns the narrowest scope that covers every row.
func (t Template) Prefix() Scope {
	var literal []string
	for _, part := range t {
		if part.IsColumn {
			break
		}
		literal = append(literal, part.Text)
	}
	if len(literal) == 0 {
		return Root
	}
	return Scope(strings.Join(literal, "/"))
}

// Scope returns the scope of the row whose columns have the given values.
func (t Template) Scope(row map[string]string) (Scope, error) {
	for _, part := range t {
		if _, ok := row[part.Text]; part.IsColumn && !ok {
			return "", Errorf(Invalid, "no value for column %q of the scope template", part.Text)
		}
	}
	return ParseScope(t.expand(func(column string) string { return Segment(row[column]) }))
}

// String returns the template as it is written.
func (t Template) String() string {
	return t.expand(func(column string) string { return "{" + column + "}" })
}

func (t Template) expand(value func(column string) string) string {
	segments := make([]string, len(t))
	for i, part := range t {
		segments[i] = part.Text
		if part.IsColumn {
			segments[i] = value(part.Text)
		}
	}
	return strings.Join(segments, "/")
}
