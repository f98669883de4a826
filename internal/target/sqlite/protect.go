package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/wire"
)

func (d *database) Plan(ctx context.Context, p wire.Protection) (wire.Protection, error) {
	template, err := fence.ParseTemplate(p.Scope)
	if err != nil {
		return p, err
	}
	if p.Mode = cmp.Or(p.Mode, wire.Enforce); p.Mode != wire.Enforce && p.Mode != wire.Observe {
		return p, fence.Errorf(fence.Invalid, "mode is %q; it must be %s or %s", p.Mode, wire.Enforce, wire.Observe)
	}
	if err := target.RefuseRowSettings(p, "SQLite"); err != nil {
		return p, err
	}
	if len(p.Exempt) > 0 {
		return p, fence.Errorf(fence.Invalid, "exempt cannot be used: SQLite has no logins. Give every writer a grant, and use --mode observe until they all have one.")
	}
	err = d.transact(ctx, reading, func(tx *sql.Tx) error {
		if p.Resource, err = findTable(ctx, tx, p.Resource); err != nil {
			return err
		}
		for i, part := range template {
			if part.IsColumn {
				if template[i].Text, err = findColumn(ctx, tx, p.Resource, part.Text); err != nil {
					return err
				}
			}
		}
		return nil
	})
	p.Scope = template.String()
	return p, err
}

func findTable(ctx context.Context, tx *sql.Tx, name string) (string, error) {
	var table, kind string
	err := tx.QueryRowContext(ctx, `SELECT name, type FROM pragma_table_list WHERE schema = 'main' AND name COLLATE NOCASE IN (?1, ?2)
		ORDER BY name = ?1 COLLATE NOCASE DESC`, name, strings.TrimPrefix(name, "main.")).Scan(&table, &kind)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return "", fence.Errorf(fence.Invalid, "resource: the database has no table %q", name)
	case err != nil:
		return "", err
	case kind != "table":
		return "", fence.Errorf(fence.Invalid, "resource: %q is of type %s; only ordinary tables can be protected", table, kind)
	case isInternal(table):
		return "", fence.Errorf(fence.Invalid, "resource: %q belongs to SQLite or to the fence", table)
	}
	return table, nil
}

func isInternal(table string) bool {
	return strings.HasPrefix(table, "sqlite_") || slices.Contains(layout.Tables, table)
}

func findColumn(ctx context.Context, tx *sql.Tx, table, name string) (string, error) {
	found, err := column(ctx, tx, `SELECT name FROM pragma_table_xinfo(?) WHERE name = ? COLLATE NOCASE`, table, name)
	if err != nil {
		return "", err
	}
	if len(found) == 0 {
		return "", fence.Errorf(fence.Invalid, "scope template: table %q has no column %q", table, name)
	}
	return found[0], nil
}

func (d *database) Script(_ context.Context, p wire.Protection, remove bool) (string, error) {
	var b strings.Builder
	for _, operation := range operations {
		fmt.Fprintf(&b, "DROP TRIGGER IF EXISTS %s;\n", layout.Quote(triggerName(operation, p.Resource)))
	}
	if remove {
		fmt.Fprintf(&b, "DELETE FROM picket_protections WHERE resource = %s;\n", literal(p.Resource))
		return b.String(), nil
	}
	template, err := fence.ParseTemplate(p.Scope)
	if err != nil {
		return "", err
	}
	for _, operation := range operations {
		b.WriteString(trigger(currentFormat, operation, p, template) + ";\n")
	}
	fmt.Fprintf(&b, "INSERT OR REPLACE INTO picket_protections VALUES (%s, %s, %s);\n",
		literal(p.Resource), literal(string(template.Prefix())), literal(cmp.Or(p.Mode, wire.Enforce)))
	return b.String(), nil
}

func (d *database) Protect(ctx context.Context, p wire.Protection) error {
	// SQLite accepts a trigger on an absent column, and then fails every write.
	if _, err := d.Plan(ctx, p); err != nil {
		return err
	}
	var missing []target.Obstacle
	err := d.fenced(ctx, reading, func(tx *sql.Tx, _ layout.State) (err error) {
		missing, err = obstacles(ctx, tx, []wire.Protection{p})
		return err
	})
	if err != nil || len(missing) == 0 {
		return err
	}
	return d.apply(ctx, p, false)
}

func (d *database) Unprotect(ctx context.Context, p wire.Protection) error {
	if err := d.apply(ctx, p, true); !errors.Is(err, target.ErrNotInstalled) {
		return err
	}
	return nil
}

func (d *database) apply(ctx context.Context, p wire.Protection, remove bool) error {
	text, err := d.Script(ctx, p, remove)
	if err != nil {
		return err
	}
	return d.fenced(ctx, writing, func(tx *sql.Tx, _ layout.State) error {
		_, err := tx.ExecContext(ctx, text)
		return err
	})
}

// obstacles compares the file's triggers, text for text, with what each protection needs.
func obstacles(ctx context.Context, tx *sql.Tx, protections []wire.Protection) ([]target.Obstacle, error) {
	installed, err := installedTriggers(ctx, tx)
	if err != nil {
		return nil, err
	}
	var found []target.Obstacle
	for _, p := range protections {
		template, err := fence.ParseTemplate(p.Scope)
		if err != nil {
			return nil, err
		}
		listed, err := column(ctx, tx, `SELECT resource FROM picket_protections WHERE resource = ? AND prefix = ? AND mode = ?`,
			p.Resource, template.Prefix(), cmp.Or(p.Mode, wire.Enforce))
		if err != nil {
			return nil, err
		}
		missing := map[string]bool{}
		for _, operation := range operations {
			if len(listed) == 0 || !installed[trigger(currentFormat, operation, p, template)] && !installed[trigger(firstFormat, operation, p, template)] {
				missing[operation] = true
			}
		}
		if len(missing) > 0 {
			found = append(found, target.Obstacle{Scope: template.Prefix(), Resource: p.Resource, Detail: fmt.Sprintf(
				"the fence on %s of table %q is missing or altered; protect the table again", strings.Join(slices.Sorted(maps.Keys(missing)), ", "), p.Resource)})
		}
	}
	return found, nil
}
