package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// table is what the catalogs say of a table that is to be protected. Resource
// and the owners are quoted for SQL.
type table struct {
	OID           int64
	Resource      string
	Schema, Name  string
	Protectable   bool
	Owner         string
	Owned         bool
	FenceOwner    string
	UnknownLogins []string
	Nested        bool
	// InFamily is whether it is partitioned, a partition, or a parent or child by inheritance.
	InFamily         bool
	WholeTransitions bool
	Format           int // the fence's
}

// Plan implements [target.Target].
func (t *Target) Plan(ctx context.Context, p wire.Protection) (wire.Protection, error) {
	planned, err := t.plan(ctx, p)
	return planned.protection, err
}

func (t *Target) plan(ctx context.Context, p wire.Protection) (plan, error) {
	template, err := fence.ParseTemplate(p.Scope)
	if err != nil {
		return plan{}, err
	}
	if p.Mode = cmp.Or(p.Mode, wire.Enforce); p.Mode != wire.Enforce && p.Mode != wire.Observe {
		return plan{}, fence.Errorf(fence.Invalid, "mode is %q; give enforce or observe", p.Mode)
	}
	if strings.ContainsRune(p.Resource+p.Scope+strings.Join(slices.Concat(p.Exempt, p.ExemptMarked, p.Ignore, p.Omit), ""), 0) {
		return plan{}, fence.Errorf(fence.Invalid, "a table, column or login name contains a NUL byte")
	}
	p.Scope, p.Exempt, p.ExemptMarked = template.String(), sortedSet(p.Exempt), sortedSet(p.ExemptMarked)
	if i := slices.IndexFunc(p.ExemptMarked, func(login string) bool { return slices.Contains(p.Exempt, login) }); i >= 0 {
		return plan{}, fence.Errorf(fence.Invalid, "the login %q is given both as exempt and as exempt when marked; choose one", p.ExemptMarked[i])
	}
	planned := plan{template: template, protection: p}
	if err := t.inFence(ctx, func(tx pgx.Tx) error { return planned.resolve(ctx, tx) }); err != nil {
		return plan{}, err
	}
	return planned, nil
}

// resolve looks up the table and the template's columns.
func (p *plan) resolve(ctx context.Context, tx pgx.Tx) (err error) {
	if p.table, err = describe(ctx, tx, p.protection.Resource, slices.Concat(p.protection.Exempt, p.protection.ExemptMarked)); err != nil {
		return err
	}
	switch p.protection.Resource = p.Resource; {
	case !p.Protectable:
		return fence.Errorf(fence.Invalid, "%s is not one of your ordinary or partitioned tables; for a view, protect the tables beneath it", p.Resource)
	case p.Nested:
		return fence.Errorf(fence.Invalid, "%s is a partition of a protected table, or has a protected partition; protect only one level", p.Resource)
	case len(p.UnknownLogins) > 0:
		return fence.Errorf(fence.Invalid, "the exempt login %q is not a role that can log in; name the user that the application connects as", p.UnknownLogins[0])
	}
	for _, part := range p.template {
		if part.IsColumn {
			found, err := findSource(ctx, tx, p.table, part.Text)
			if err != nil {
				return err
			}
			p.sources = append(p.sources, found)
		}
	}
	p.Recording, err = planRecord(ctx, tx, p.protection, p.Columns())
	return err
}

// describe resolves a name as the login's own SQL would.
func describe(ctx context.Context, tx pgx.Tx, resource string, logins []string) (table, error) {
	if _, err := tx.Exec(ctx, `SET LOCAL search_path TO DEFAULT`); err != nil {
		return table{}, err
	}
	var oid *int64
	err := tx.QueryRow(ctx, `SELECT pg_catalog.to_regclass($1)::pg_catalog.oid::pg_catalog.int8`, resource).Scan(&oid)
	if state := pgconnect.State(err); strings.HasPrefix(state, "42") || state == "0A000" || strings.HasPrefix(state, "22") {
		return table{}, fence.Errorf(fence.Invalid, "cannot look up the table %q: %v", resource, err)
	} else if err != nil {
		return table{}, err
	} else if oid == nil {
		return table{}, fence.Errorf(fence.Invalid, `there is no table %q; write it as in SQL, such as public.drafts or public."Draft Items"`, resource)
	}
	if _, err := tx.Exec(ctx, `SET LOCAL search_path = pg_catalog, pg_temp`); err != nil {
		return table{}, err
	}
	rows, _ := tx.Query(ctx, sqlFile("describe"), *oid, append([]string{}, logins...))
	return pgx.CollectOneRow(rows, pgx.RowToStructByPos[table])
}

// script returns all that installs the protection. It upgrades a fence that is too old for the guards.
func (p plan) script() (string, error) {
	statements, err := p.statements()
	if p.Format < recordFormat {
		statements = upgradeSQL() + "\n" + statements
	}
	return statements, err
}

// Protect implements [target.Target].
func (t *Target) Protect(ctx context.Context, p wire.Protection) error {
	planned, err := t.plan(ctx, p)
	if err != nil {
		return err
	}
	defer t.verdicts.forget(planned.Resource)
	s, err := t.snapshot(ctx, cursor{}, []string{planned.Resource})
	if err != nil {
		return err
	}
	renewable := s.Protections[planned.Resource].Outdated && planned.Owned && planned.Format >= recordFormat
	if s.fault(planned.protection) == "" && !renewable {
		return t.mendGuards(ctx, planned)
	}
	if !planned.Owned {
		return fence.Errorf(fence.Invalid, "only the owner of %s can install its triggers. Make Picket's login a member of %s, "+
			"or apply the output of --print-sql as an administrator and run this again.", planned.Resource, planned.Owner)
	}
	statements, err := planned.script()
	if err != nil {
		return err
	}
	// A protection whose parent table cannot be read would reject every write, so it must not commit.
	statements += fmt.Sprintf("DO %s;", dollars(fmt.Sprintf(`DECLARE fault text := (SELECT picket.fault(p) FROM picket.protections p WHERE resource = %s);
		BEGIN IF fault IS NOT NULL THEN RAISE 'nothing was changed, because %%', fault; END IF; END`, literal(planned.Resource))))
	return t.alter(ctx, planned.Resource, statements)
}

// Unprotect implements [target.Target].
func (t *Target) Unprotect(ctx context.Context, p wire.Protection) error {
	defer t.verdicts.forget(p.Resource)
	if err := t.alter(ctx, p.Resource, unprotectSQL(p.Resource)); !errors.Is(err, target.ErrNotInstalled) {
		return err
	}
	return nil
}

// Script implements [target.Scripter].
func (t *Target) Script(ctx context.Context, p wire.Protection, remove bool) (string, error) {
	if remove {
		return asScript(unprotectSQL(p.Resource)), nil
	}
	planned, err := t.plan(ctx, p)
	if err != nil {
		return "", err
	}
	statements, err := planned.script()
	return asScript(statements), err
}
