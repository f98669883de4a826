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
	Resource      string
	Schema, Name  string
	Protectable   bool
	Owner         string
	Owned         bool
	FenceOwner    string
	Kinds         []string
	UnknownLogins []string
	Nested        bool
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
	if strings.ContainsRune(p.Resource+p.Scope+strings.Join(p.Exempt, ""), 0) {
		return plan{}, fence.Errorf(fence.Invalid, "a table, column or login name contains a NUL byte")
	}
	p.Scope, p.Exempt = template.String(), exempt(p)
	planned := plan{template: template, protection: p}
	if planned.table, err = t.describe(ctx, p.Resource, planned.Columns(), p.Exempt); err != nil {
		return plan{}, err
	}
	planned.protection.Resource = planned.Resource
	switch missing := slices.Index(planned.Kinds, kindMissing); {
	case !planned.Protectable:
		return plan{}, fence.Errorf(fence.Invalid, "%s is not one of your ordinary or partitioned tables; for a view, protect the tables beneath it", planned.Resource)
	case planned.Nested:
		return plan{}, fence.Errorf(fence.Invalid, "%s is a partition of a protected table, or has a protected partition; protect only one level", planned.Resource)
	case missing >= 0:
		return plan{}, fence.Errorf(fence.Invalid, "%s has no stored column %q, which the scope template names", planned.Resource, planned.Columns()[missing])
	case len(planned.UnknownLogins) > 0:
		return plan{}, fence.Errorf(fence.Invalid, "the exempt login %q is not a role that can log in; name the user that the application connects as", planned.UnknownLogins[0])
	}
	return planned, nil
}

// describe resolves a name as the login's own SQL would.
func (t *Target) describe(ctx context.Context, resource string, columns, logins []string) (found table, err error) {
	err = t.inFence(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET LOCAL search_path TO DEFAULT`); err != nil {
			return err
		}
		var oid *int64
		err := tx.QueryRow(ctx, `SELECT pg_catalog.to_regclass($1)::pg_catalog.oid::pg_catalog.int8`, resource).Scan(&oid)
		if state := pgconnect.State(err); strings.HasPrefix(state, "42") || state == "0A000" || strings.HasPrefix(state, "22") {
			return fence.Errorf(fence.Invalid, "cannot look up the table %q: %v", resource, err)
		} else if err != nil {
			return err
		} else if oid == nil {
			return fence.Errorf(fence.Invalid, `there is no table %q; write it as in SQL, such as public.drafts or public."Draft Items"`, resource)
		}
		if _, err := tx.Exec(ctx, `SET LOCAL search_path = pg_catalog, pg_temp`); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, sqlFile("describe"), *oid, columns, append([]string{}, logins...))
		found, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[table])
		return err
	})
	return found, err
}

// Protect implements [target.Target].
func (t *Target) Protect(ctx context.Context, p wire.Protection) error {
	planned, err := t.plan(ctx, p)
	if err != nil {
		return err
	}
	s, err := t.snapshot(ctx, cursor{})
	if err != nil || s.fault(planned.protection) == "" {
		return err
	}
	if !planned.Owned {
		return fence.Errorf(fence.Invalid, "only the owner of %s can install its triggers. Make Picket's login a member of %s, "+
			"or apply the output of --print-sql as an administrator and run this again.", planned.Resource, planned.Owner)
	}
	statements, err := planned.statements()
	if err != nil {
		return err
	}
	if err := t.alter(ctx, planned.Resource, statements); err != nil {
		return err
	}
	if s, err = t.snapshot(ctx, cursor{}); err != nil {
		return err
	}
	if fault := s.fault(planned.protection); fault != "" {
		return fmt.Errorf("%s was changed while it was being protected: %s", planned.Resource, fault)
	}
	return nil
}

// Unprotect implements [target.Target].
func (t *Target) Unprotect(ctx context.Context, p wire.Protection) error {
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
	statements, err := planned.statements()
	return asScript(statements), err
}
