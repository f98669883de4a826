package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// notInABranch finds what git check-ref-format forbids.
var notInABranch = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$`)

// Plan accepts a branch that does not exist yet. Every protection keeps a record, since a fenced push carries one anyway.
func (r *repository) Plan(_ context.Context, p wire.Protection) (wire.Protection, error) {
	if !strings.HasPrefix(p.Resource, "refs/") {
		p.Resource = branchRefs + p.Resource
	}
	example, wild := strings.CutSuffix(p.Resource, "*")
	if wild {
		example += "x"
	}
	if !strings.HasPrefix(p.Resource, branchRefs) || notInABranch.MatchString(example) {
		return p, fence.Errorf(fence.Invalid, "%.200q is not a branch or a pattern of branches. Give one such as refs/heads/main or 'refs/heads/agent/*', with a * only at its end.", p.Resource)
	}
	if len(p.Ignore)+len(p.Omit)+len(p.ExemptMarked) > 0 {
		return p, fence.Errorf(fence.Invalid, "A Git target has no columns and no sessions. Protect it without --ignore, --omit and --exempt-marked.")
	}
	template, err := fence.ParseTemplate(p.Scope)
	if err != nil {
		return p, err
	}
	for _, part := range template {
		if part.IsColumn && (part.Text != branchVariable || !wild) {
			return p, fence.Errorf(fence.Invalid, "The scope of %s cannot use {%s}. The only variable is {%s}, which is what a * at the end of the pattern matched.", p.Resource, part.Text, branchVariable)
		}
	}
	p.Scope, p.Mode, p.Record = template.String(), cmp.Or(p.Mode, wire.Enforce), true
	return p, nil
}

func (s *state) has(p wire.Protection) bool {
	return slices.ContainsFunc(s.Protections, func(q wire.Protection) bool { return q.Resource == p.Resource && bytes.Equal(encode(p), encode(q)) })
}

func (s *state) without(resource string) []wire.Protection {
	return slices.DeleteFunc(slices.Clone(s.Protections), func(q wire.Protection) bool { return q.Resource == resource })
}

func (r *repository) Protect(ctx context.Context, p wire.Protection) error {
	_, err := r.change(ctx, func(s *state) error {
		if s.has(p) {
			return errUnchanged
		}
		others := s.without(p.Resource)
		if i := slices.IndexFunc(others, func(q wire.Protection) bool { return overlap(p.Resource, q.Resource) }); i >= 0 {
			return fence.Errorf(fence.Invalid, "%s overlaps %s, and a branch can have only one scope. Unprotect that first, or choose a pattern beside it.", p.Resource, others[i].Resource)
		}
		s.Protections = append(others, p)
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

func (r *repository) Unprotect(ctx context.Context, p wire.Protection) error {
	_, err := r.change(ctx, func(s *state) error {
		before := len(s.Protections)
		if s.Protections = s.without(p.Resource); len(s.Protections) == before {
			return errUnchanged
		}
		return nil
	})
	if errors.Is(err, errUnchanged) || errors.Is(err, target.ErrNotInstalled) {
		return nil
	}
	return err
}

// ensure adds protections, in place of any that they overlap.
func (s *state) ensure(protections []wire.Protection) {
	for _, p := range protections {
		if !s.has(p) {
			s.Protections = append(slices.DeleteFunc(slices.Clone(s.Protections), func(q wire.Protection) bool { return overlap(p.Resource, q.Resource) }), p)
		}
	}
}

// obstacles lists the ledger's protections that the repository lacks.
func (s *state) obstacles(protections []wire.Protection) (obstacles []target.Obstacle) {
	for _, p := range protections {
		if template, _ := fence.ParseTemplate(p.Scope); !s.has(p) {
			obstacles = append(obstacles, target.Obstacle{Scope: template.Prefix(), Resource: p.Resource,
				Detail: "the protection of " + p.Resource + " is missing or altered in the repository; protect it again"})
		}
	}
	return obstacles
}
