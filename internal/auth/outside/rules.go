package outside

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

const maxNameBytes = 256

// mapping is what the two kinds of issuer share.
type mapping struct {
	prefix  string // "cert:NAME:" or "oidc:NAME:"
	subject string // the field or claim that completes the name
	rules   []rule
}

type rule struct {
	match  map[string]*regexp.Regexp
	grants wire.Identity
}

// identify applies the first rule that matches. values returns a verified field or claim.
func (m mapping) identify(values func(name string) []string) (auth.Identity, error) {
	subjects := values(m.subject)
	if len(subjects) != 1 || subjects[0] == "" || len(m.prefix+subjects[0]) > maxNameBytes ||
		strings.ContainsFunc(subjects[0], func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return auth.Identity{}, fence.Errorf(fence.Unauthenticated,
			"The credential needs exactly one %s, of printable text and up to %d bytes, to name the caller.", m.subject, maxNameBytes-len(m.prefix))
	}
	name := m.prefix + subjects[0]
	for _, r := range m.rules {
		if r.matches(values) {
			id := auth.Identity{Identity: r.grants}
			id.Name = name
			return id, nil
		}
	}
	return auth.Identity{}, fence.Errorf(fence.Forbidden, "No rule in the server's identities file gives %s a role.", name)
}

func (r rule) matches(values func(string) []string) bool {
	for name, pattern := range r.match {
		if !slices.ContainsFunc(values(name), func(v string) bool { return v != "" && pattern.MatchString(v) }) {
			return false
		}
	}
	return true
}

var issuerName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,31}$`)

func (c mappingConfig) compile(kind, defaultSubject string, taken map[string]bool) (mapping, error) {
	m := mapping{prefix: kind + ":" + c.Name + ":", subject: cmp.Or(c.Subject, defaultSubject)}
	switch {
	case !issuerName.MatchString(c.Name):
		return m, errors.New("name must be 1 to 32 letters, digits, dots, dashes and underscores")
	case taken[m.prefix]:
		return m, fmt.Errorf("name %q is used twice", c.Name)
	case len(c.Rules) == 0:
		return m, errors.New("rules is empty, so nobody could sign in")
	}
	taken[m.prefix] = true
	for i, config := range c.Rules {
		r, err := config.compile()
		if err != nil {
			return m, fmt.Errorf("rules[%d]: %s", i, fence.DetailOf(err))
		}
		m.rules = append(m.rules, r)
	}
	return m, nil
}

func (c ruleConfig) compile() (rule, error) {
	r := rule{match: map[string]*regexp.Regexp{}, grants: wire.Identity{Roles: c.Roles, Logins: c.Logins}}
	if len(c.Match) == 0 {
		return r, errors.New(`match is empty; to accept every subject, match it with "*"`)
	}
	for name, pattern := range c.Match {
		if name == "" || pattern == "" {
			return r, fmt.Errorf("match %q needs a name and a pattern", name)
		}
		var err error
		if r.match[name], err = regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`) + `$`); err != nil {
			return r, fmt.Errorf("match %q: %w", name, err)
		}
	}
	if len(c.Scopes) == 0 {
		return r, errors.New("scopes is empty; list prefixes, or / for everything")
	}
	for _, text := range c.Scopes {
		scope, err := fence.ParseScopeField("scopes", text)
		if err != nil {
			return r, err
		}
		r.grants.Scopes = append(r.grants.Scopes, scope)
	}
	for target, login := range c.Logins {
		if target == "" || login == "" || strings.ContainsFunc(target+login, unicode.IsControl) {
			return r, fmt.Errorf("logins %q needs a target and a login, without control characters", target)
		}
	}
	return r, auth.ValidateRoles(c.Roles)
}
