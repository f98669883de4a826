package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Suggest implements [target.Catalog].
//
// A table belongs to one of the tables that its foreign keys require, and its rows take the scope
// of their parent row. A table that belongs to none, or that others belong to, adds its name and
// its primary key, so that a grant on one row's scope covers all that belongs to that row.
func (t *Target) Suggest(ctx context.Context, protections []wire.Protection) ([]wire.Suggestion, error) {
	var tables []keyedTable
	err := t.inFence(ctx, func(tx pgx.Tx) (err error) {
		tables, err = keyedTables(ctx, tx, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	s := suggester{
		tables: map[string]keyedTable{}, owners: map[string]*reference{}, depths: map[string]int{}, owning: map[string]bool{}, scopes: map[string]fence.Template{},
		check: func(resource string, scope fence.Template) error {
			return errOf(t.Plan(ctx, wire.Protection{Resource: resource, Scope: scope.String()}))
		},
	}
	for _, p := range protections {
		if s.scopes[p.Resource], err = fence.ParseTemplate(p.Scope); err != nil {
			return nil, err
		}
	}
	for _, table := range tables {
		s.tables[table.Resource] = table
	}
	for _, table := range tables {
		s.chooseOwner(table)
	}
	for _, table := range tables {
		if err := s.suggest(table); err != nil {
			return nil, err
		}
	}
	return s.suggestions, nil
}

// suggester has its maps by resource.
type suggester struct {
	tables map[string]keyedTable
	// owners has the foreign key to the table that each belongs to, and depths the length of that chain.
	owners map[string]*reference
	depths map[string]int
	// owning is set for a table that others belong to.
	owning map[string]bool
	scopes map[string]fence.Template
	// check returns why a table cannot be protected by a scope.
	check       func(resource string, scope fence.Template) error
	suggestions []wire.Suggestion
}

// chooseOwner picks the table that a table belongs to. A key that would close a circle is passed over.
func (s *suggester) chooseOwner(table keyedTable) {
	const choosing = -1
	if _, seen := s.depths[table.Resource]; seen {
		return
	}
	s.depths[table.Resource] = choosing
	var candidates []reference
	for _, r := range table.References {
		if parent, ok := s.tables[r.Parent]; ok {
			if s.chooseOwner(parent); s.depths[r.Parent] != choosing {
				candidates = append(candidates, r)
			}
		}
	}
	if s.depths[table.Resource] = 0; len(candidates) == 0 {
		return
	}
	owner := slices.MaxFunc(candidates, func(a, b reference) int {
		return cmp.Or(cmp.Compare(s.closeness(table, a), s.closeness(table, b)), cmp.Compare(s.depths[a.Parent], s.depths[b.Parent]))
	})
	s.owners[table.Resource], s.depths[table.Resource], s.owning[owner.Parent] = &owner, s.depths[owner.Parent]+1, true
}

// closeness counts the signs that a table belongs to the parent, and does not merely look something up there.
func (s *suggester) closeness(table keyedTable, r reference) (signs int) {
	for _, sign := range []bool{
		r.Cascades,
		len(table.Key) > 0 && table.Key[0] == r.Columns[0],
		strings.HasPrefix(table.Name, strings.TrimSuffix(s.tables[r.Parent].Name, "s")), // as order_lines and orders
	} {
		if sign {
			signs++
		}
	}
	return signs
}

// suggest adds the suggestion for a table that has no scope yet, after that for its owner.
func (s *suggester) suggest(table keyedTable) error {
	if s.scopes[table.Resource] != nil {
		return nil
	}
	var refusal string
	if owner := s.owners[table.Resource]; owner != nil {
		if err := s.suggest(s.tables[owner.Parent]); err != nil {
			return err
		}
		scope := owner.inherit(s.scopes[owner.Parent])
		if s.owning[table.Resource] {
			scope = append(scope, ownSegments(table, scope)...)
		}
		err := s.check(table.Resource, scope)
		if err == nil {
			s.add(table, scope, fmt.Sprintf("Its rows belong to those of %s, by %s.%s", owner.Parent, strings.Join(owner.Columns, ", "), table.alternatives(*owner)))
			return nil
		}
		if code := fence.CodeOf(err); code != fence.Invalid && code != fence.TooLarge {
			return err
		}
		refusal = fmt.Sprintf(" It cannot take its scope from %s: %s", owner.Parent, fence.DetailOf(err))
	}
	reason := "Each row has a scope of its own, by its primary key."
	if len(table.Key) == 0 {
		reason = "It has no primary key, so all its rows share one scope."
	}
	s.add(table, ownSegments(table, nil), reason+refusal)
	return nil
}

func (s *suggester) add(table keyedTable, scope fence.Template, reason string) {
	s.scopes[table.Resource] = scope
	s.suggestions = append(s.suggestions, wire.Suggestion{Resource: table.Resource, Scope: scope.String(), Reason: table.Resource + ": " + reason})
}

// inherit turns the parent's template into one that gives a child's row the scope of its parent row.
func (r reference) inherit(parent fence.Template) fence.Template {
	scope := slices.Clone(parent)
	for i, part := range scope {
		if !part.IsColumn {
			continue
		}
		if own := slices.Index(r.Referenced, part.Text); own >= 0 {
			scope[i].Text = r.Columns[own]
		} else {
			scope[i].Text = r.Columns[len(r.Columns)-1] + arrow + part.Text
		}
	}
	return scope
}

// ownSegments returns a table's name, and those columns of its key that a template does not have yet.
func ownSegments(table keyedTable, above fence.Template) (segments fence.Template) {
	for _, column := range table.Key {
		if part := (fence.TemplatePart{Text: column, IsColumn: true}); !slices.Contains(above, part) {
			segments = append(segments, part)
		}
	}
	name := table.Name
	if above == nil && table.Schema != "public" {
		name = table.Schema + "." + name
	}
	return slices.Insert(segments, 0, fence.TemplatePart{Text: target.LiteralSegment(name)})
}

func (table keyedTable) alternatives(chosen reference) string {
	var others []string
	for _, r := range table.References {
		if r.Parent != chosen.Parent && !slices.Contains(others, r.Parent) {
			others = append(others, r.Parent)
		}
	}
	if others == nil {
		return ""
	}
	return " They could belong to " + strings.Join(others, " or ") + " instead."
}
