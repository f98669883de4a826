package gate

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/picket/picket/fence"
)

// ambiguous matches a decoded segment that some servers drop, trim, split or decode again.
// The service might then act on another resource than the one that the gate has checked.
var ambiguous = regexp.MustCompile(`^[. ]*$|^ | $|[/\\;%?#\x00-\x1f\x7f]`)

// scopeFromPath returns the function that gives a request's scope.
func scopeFromPath(scope, path string) (func(*http.Request) (string, error), error) {
	if !strings.ContainsAny(scope, "{}") {
		fixed, err := fence.ParseScope(scope)
		if err == nil && path != "" {
			err = fence.Errorf(fence.Invalid, "The scope %s takes no value from the path %s. Leave the path out, or give a scope such as refunds/{id}.", scope, path)
		}
		return func(*http.Request) (string, error) { return string(fixed), nil }, err
	}
	template, err := fence.ParseTemplate(scope)
	if err != nil {
		return nil, err
	}
	pattern, err := fence.ParseTemplate(cmp.Or(path, scope))
	if err != nil {
		return nil, fence.Errorf(fence.Invalid, "The path %q is not of the form /v1/refunds/{id}.", path)
	}
	for _, part := range template {
		if at := slices.Index(pattern, part); part.IsColumn && (at < 0 || slices.Contains(pattern[at+1:], part)) {
			return nil, fence.Errorf(fence.Invalid, "The scope has {%s}, so the path /%s must have it exactly once.", part.Text, pattern)
		}
	}
	return func(r *http.Request) (string, error) {
		segments, err := plainSegments(cmp.Or(r.URL.RawPath, r.URL.EscapedPath()))
		if err != nil {
			return "", err
		}
		return fill(template, valuesIn(segments, pattern)), nil
	}, nil
}

// plainSegments decodes a path, and refuses one that could be read in more than one way.
func plainSegments(path string) (segments []string, err error) {
	for raw := range strings.SplitSeq(strings.TrimSuffix(path, "/"), "/") {
		segment, err := url.PathUnescape(raw)
		if segments == nil && raw == "" { // before the first slash
			segments = []string{}
			continue
		}
		if err != nil || !utf8.ValidString(segment) || ambiguous.MatchString(norm.NFKC.String(segment)) {
			return nil, fence.Errorf(fence.Invalid, `The path has the segment %.100q, which a service could read in more than one way, so the call was not made. `+
				`A segment must not be empty or only dots, begin or end with a space, or hold any of / \ ; %% ? #.`, raw)
		}
		segments = append(segments, segment)
	}
	return segments, nil
}

// valuesIn returns the values of the pattern's names, as far as the path follows the pattern.
func valuesIn(segments []string, pattern fence.Template) map[string]string {
	values := map[string]string{}
	for i, part := range pattern[:min(len(pattern), len(segments))] {
		if part.IsColumn {
			values[part.Text] = segments[i]
		} else if part.Text != segments[i] {
			break
		}
	}
	return values
}

// fill stops at the first name without a value, so that less in the path asks for more of the grant.
func fill(template fence.Template, values map[string]string) string {
	var scope []string
	for _, part := range template {
		value, ok := values[part.Text]
		if !part.IsColumn {
			value = part.Text
		} else if !ok {
			break
		}
		scope = append(scope, value)
	}
	return cmp.Or(strings.Join(scope, "/"), string(fence.Root))
}
