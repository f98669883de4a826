package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Follow implements [target.Catalog]. A name that still exists keeps its meaning, even if a
// migration has given it to another table or column. A login is never followed, since a wrong
// guess would exempt a stranger.
func (t *Target) Follow(ctx context.Context, protections []wire.Protection) ([]wire.Protection, error) {
	current := slices.Clone(protections)
	err := t.inFence(ctx, func(tx pgx.Tx) error {
		tables, err := guardedTables(ctx, tx)
		if err != nil {
			return err
		}
		byGuard := map[string][]guarded{}
		for _, g := range tables {
			byGuard[g.Guard] = append(byGuard[g.Guard], g)
		}
		missing, err := findMissing(ctx, tx, protections, byGuard)
		if err != nil {
			return err
		}
		for i := range current {
			p := &current[i]
			gone := func(login string) bool { return slices.Contains(missing.Logins, login) }
			p.Exempt, p.ExemptMarked = slices.DeleteFunc(slices.Clone(p.Exempt), gone), slices.DeleteFunc(slices.Clone(p.ExemptMarked), gone)
			found := byGuard[guardName(p.Resource)]
			if len(found) != 1 {
				continue
			}
			renamed := slices.Contains(missing.Tables, p.Resource) && !slices.ContainsFunc(protections, func(q wire.Protection) bool { return q.Resource == found[0].Resource })
			if (renamed || found[0].Resource == p.Resource) && slices.Contains(missing.Columns, p.Resource) {
				if err := followColumns(ctx, tx, p, found[0]); err != nil {
					return err
				}
			}
			if renamed {
				p.Resource = found[0].Resource
			}
		}
		return nil
	})
	if errors.Is(err, target.ErrNotInstalled) {
		return protections, nil
	}
	return current, err
}

// missingNames has the logins that do not exist, the resources that name no table, and those that name a column in vain.
type missingNames struct{ Logins, Tables, Columns []string }

func findMissing(ctx context.Context, tx pgx.Tx, protections []wire.Protection, byGuard map[string][]guarded) (missingNames, error) {
	type used struct {
		Resource string `json:"resource"`
		reads
	}
	var logins []string
	all := []used{}
	for _, p := range protections {
		logins = append(append(logins, p.Exempt...), p.ExemptMarked...)
		all = append(all, used{p.Resource, reads{Table: p.Resource, Columns: slices.Concat(p.Ignore, p.Omit)}})
		for _, g := range byGuard[guardName(p.Resource)] {
			for _, r := range g.settings().Tables {
				all = append(all, used{p.Resource, reads{Table: r.Table, Columns: r.Columns}})
			}
		}
	}
	rows, _ := tx.Query(ctx, sqlFile("missing"), asJSON(all), sortedSet(logins))
	return pgx.CollectOneRow(rows, pgx.RowToStructByPos[missingNames])
}

// followColumns gives a protection the present names of the columns that it names, in its table and in the parents.
func followColumns(ctx context.Context, tx pgx.Tx, p *wire.Protection, g guarded) error {
	numbers := map[string]map[string]int{}
	for _, r := range g.settings().Tables {
		numbers[r.Path] = r.Numbers
	}
	template, err := fence.ParseTemplate(p.Scope)
	if err != nil {
		return err
	}
	for i, part := range template {
		if part.IsColumn {
			if template[i].Text, err = followPath(ctx, tx, numbers, g.OID, "", part.Text); err != nil {
				return err
			}
		}
	}
	p.Scope, p.Ignore, p.Omit = template.String(), slices.Clone(p.Ignore), slices.Clone(p.Omit)
	for _, columns := range [][]string{p.Ignore, p.Omit} {
		for i, column := range columns {
			if columns[i], err = presentName(ctx, tx, g.OID, numbers[""], column); err != nil {
				return err
			}
		}
	}
	return nil
}

// followPath renames the rest of a column's path, from the table that the part before it leads to.
func followPath(ctx context.Context, tx pgx.Tx, numbers map[string]map[string]int, oid int64, before, rest string) (string, error) {
	key, after, follows := strings.Cut(rest, arrow)
	if _, isColumn := numbers[before][rest]; isColumn || !follows {
		return presentName(ctx, tx, oid, numbers[before], rest)
	}
	name, err := presentName(ctx, tx, oid, numbers[before], key)
	if err != nil {
		return "", err
	}
	parent, err := findStep(ctx, tx, oid, "", name)
	if fence.CodeOf(err) == fence.Invalid { // planning the protection says what is wrong
		return name + arrow + after, nil
	} else if err != nil {
		return "", err
	}
	after, err = followPath(ctx, tx, numbers, parent.OID, strings.TrimPrefix(before+arrow+key, arrow), after)
	return name + arrow + after, err
}

// presentName returns the name of the column that has an old one's number, if the old name is gone. It trusts
// the numbers only while every other column still has its own, which a dump and restore can change.
func presentName(ctx context.Context, tx pgx.Tx, oid int64, before map[string]int, name string) (string, error) {
	var now map[string]int
	err := tx.QueryRow(ctx, `SELECT jsonb_object_agg(attname, attnum) FROM pg_attribute WHERE attrelid = $1::bigint::oid AND attnum > 0 AND NOT attisdropped`, oid).Scan(&now)
	if err != nil || now[name] != 0 {
		return name, err
	}
	present := name
	for other, number := range now {
		if old, existed := before[other]; existed && old != number {
			return name, nil
		} else if !existed && number == before[name] {
			present = other
		}
	}
	return present, nil
}
