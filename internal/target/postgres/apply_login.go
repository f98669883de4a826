package postgres

import (
	"context"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// CheckApply implements [target.Applier]. A copy of a database has its name, its system
// identifier and its rows, so only a lock that both connections see shows that they share one.
func (t *Target) CheckApply(ctx context.Context, address string) error {
	conn, err := Connect(ctx, address)
	if err != nil {
		return fence.Errorf(fence.Invalid, "the apply URL does not connect: %s", fence.DetailOf(err))
	}
	defer conn.Close(ctx)
	return t.transact(ctx, func(tx pgx.Tx) error {
		key := 0x5020<<48 | rand.Int64N(1<<48) // no epoch has such a key
		var picket string
		if err := tx.QueryRow(ctx, `SELECT session_user FROM pg_advisory_xact_lock($1)`, key).Scan(&picket); err != nil {
			return err
		}
		var login string
		var elsewhere, powerful bool
		err := conn.QueryRow(ctx, `SELECT session_user, pg_catalog.pg_try_advisory_xact_lock($1), EXISTS (SELECT FROM pg_catalog.pg_roles r
			WHERE pg_catalog.pg_has_role(session_user, r.oid, 'MEMBER')
				AND (r.rolsuper OR r.rolname::text = $2 OR r.oid = (SELECT nspowner FROM pg_catalog.pg_namespace WHERE nspname = 'picket')))`, key, picket).
			Scan(&login, &elsewhere, &powerful)
		switch {
		case err != nil:
			return err
		case elsewhere:
			return fence.Errorf(fence.Invalid, "the apply URL %s reaches another database than the target's URL", redact(address))
		case powerful:
			return fence.Errorf(fence.Invalid, "the apply URL's login %s has the rights of Picket's login or of a superuser, and your triggers would run with them. "+
				"Give a login that has only SELECT, INSERT, UPDATE and DELETE on the recorded tables.", login)
		}
		return nil
	})
}

// AuditApply implements [target.Applier].
func (t *Target) AuditApply(ctx context.Context, address string, protections []wire.Protection) (findings []wire.Finding, _ error) {
	recorded := []string{}
	for _, p := range protections {
		if p.Record {
			recorded = append(recorded, p.Resource)
		}
	}
	conn, err := Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) error {
		findings, err = queryFindings(ctx, tx, sqlFile("audit_apply"), recorded)
		return err
	})
	return findings, err
}
