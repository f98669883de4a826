package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/pgconnect"
)

// mendPrivileges gives the fence its privileges again if a restore has left them out, as --no-acl does.
// Its functions are then open to everyone, and its schema to nobody.
func mendPrivileges(ctx context.Context, tx pgx.Tx) error {
	var lost bool
	err := tx.QueryRow(ctx, `SELECT version >= $1 AND has_function_privilege('public', 'picket.granted'::regproc, 'EXECUTE') FROM picket.state`, recordFormat).Scan(&lost)
	if err != nil || !lost {
		return err
	}
	return errOf(tx.Exec(ctx, sqlFile("privileges")+sqlFile("guard_privileges")))
}

// tryToMendPrivileges comes before an unsealing, which may carry a hold. So it is brief, and the audit reports what it could not do.
func (t *Target) tryToMendPrivileges(ctx context.Context) {
	_ = t.inFence(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, upgradeLimits); err != nil {
			return err
		}
		return mendPrivileges(ctx, tx)
	})
}

// mendGuards is for a protection that is intact. If its table is partitioned and has a new owner, that owner cannot add partitions yet.
func (t *Target) mendGuards(ctx context.Context, p plan) error {
	if !p.InFamily {
		return nil
	}
	return t.alter(ctx, p.Resource, sqlFile("guard_privileges"))
}

// explain adds what to do to the errors that administration causes.
func (t *Target) explain(ctx context.Context, err error) error {
	switch pgconnect.State(err) {
	case unknownDatabase, invalidLogin, invalidPassword:
		return fmt.Errorf("%w. If the database or Picket's login has a new name or password, run picket target add with the new URL", err)
	case insufficientPrivilege:
		// The set-up's own checks say which right is missing.
		refusal := t.transact(ctx, func(tx pgx.Tx) error { return errOf(readPreflight(ctx, tx)) })
		if lacks, ok := errors.AsType[*fence.Error](refusal); ok {
			return fmt.Errorf("%w: %s", err, lacks.Detail)
		}
	}
	return err
}
