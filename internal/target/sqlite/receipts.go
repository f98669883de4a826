package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/wire"
)

func (d *database) Approvable(ctx context.Context, scope fence.Scope, request fence.Request, protections []wire.Protection) error {
	path, statement, err := layout.ParseRequest(request)
	if err != nil {
		return err
	}
	if !scope.Covers(path) {
		return fence.Errorf(fence.Invalid, "request.path %s lies outside the action's scope %s", path, scope)
	}
	if !slices.ContainsFunc(protections, func(p wire.Protection) bool {
		template, err := fence.ParseTemplate(p.Scope)
		return err == nil && p.Mode != wire.Observe && template.Prefix().Overlaps(path)
	}) {
		return fence.Errorf(fence.Invalid, "request.path: no table that this target protects in enforce mode has rows in %s", path)
	}
	return d.fenced(ctx, reading, func(tx *sql.Tx, _ layout.State) error {
		// EXPLAIN compiles the statement and runs none of it.
		err := each(ctx, tx, func(*sql.Rows) error { return nil }, "EXPLAIN "+statement.SQL, statement.Args...)
		if err != nil && !isBusy(err) && ctx.Err() == nil {
			return fence.Errorf(fence.Invalid, "request.body: the database cannot run this sql: %v", err)
		}
		return err
	})
}

func (d *database) Receipt(ctx context.Context, scope fence.Scope, key string) (receipt *wire.Receipt, err error) {
	err = d.fenced(ctx, reading, func(tx *sql.Tx, state layout.State) error {
		r := wire.Receipt{Key: key, Target: state.Name}
		var micros int64
		err := tx.QueryRowContext(ctx, `SELECT scope, epoch, executor, time, action, digest FROM picket_receipts
			WHERE (key = ?1 AND scope = ?2) OR (key = ?1 AND write_scope = ?2) ORDER BY action DESC, scope <> ?2`, key, scope).
			Scan(&r.Path, &r.Epoch, &r.Executor, &micros, &r.Action, &r.RequestDigest)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		r.Time, receipt = time.UnixMicro(micros).UTC(), &r
		return err
	})
	if err != nil {
		return nil, err
	}
	return receipt, nil
}

// PruneReceipts takes a stretch of keys at a time, so that a hold never waits long for the write lock.
func (d *database) PruneReceipts(ctx context.Context, before time.Time) (pruned int64, err error) {
	for after := ""; ; {
		var last sql.NullString
		var n int64
		err := d.fenced(ctx, writing, func(tx *sql.Tx, _ layout.State) error {
			err := tx.QueryRowContext(ctx, `SELECT max(key) FROM (SELECT key FROM picket_receipts WHERE key > ? ORDER BY key LIMIT ?)`, after, target.StepSize).Scan(&last)
			if err != nil {
				return err
			}
			result, err := tx.ExecContext(ctx, `DELETE FROM picket_receipts WHERE key > ? AND key <= ? AND time < ? AND epoch NOT IN (SELECT epoch FROM picket_grants)`,
				after, last, before.UnixMicro())
			if err == nil {
				n, err = result.RowsAffected()
			}
			return err
		})
		if err != nil || !last.Valid {
			return pruned, err
		}
		pruned, after = pruned+n, last.String
	}
}
