package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

// sealPatience is how long a seal waits for a lock before it terminates the sessions in its way.
const sealPatience = time.Second

// Seal implements [target.Target].
func (t *Target) Seal(ctx context.Context, reason string) error {
	var open []fence.Epoch
	err := t.beforeOthers(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `SELECT ARRAY(SELECT epoch FROM picket.grants WHERE NOT closed OFFSET $1)`, target.StepSize).Scan(&open)
	})
	if err != nil {
		return err
	}
	// picket.seal closes every grant in one statement, which must not have so many that it runs out of time.
	for step := range slices.Chunk(open, target.StepSize) {
		err := t.beforeOthers(ctx, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, byEpoch+`; SELECT FROM picket.state FOR UPDATE`); err != nil {
				return err
			}
			_, err := closeGrants(ctx, tx, step)
			return err
		})
		if err != nil {
			return err
		}
	}
	err = t.beforeOthers(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `SELECT picket.seal($1)`, reason)
		return err
	})
	if err != nil {
		return err
	}
	obstacles, err := t.endWrites(ctx)
	if err != nil {
		return fmt.Errorf("the database is sealed, but writes in flight may still commit: %w", err)
	}
	if len(obstacles) > 0 {
		return fmt.Errorf("the database is sealed, but on %s %s", obstacles[0].Scope, obstacles[0].Detail)
	}
	return nil
}

// beforeOthers is inFence for a seal, which must not lose to an install that is
// slow or paused. While fn runs, a second connection terminates whoever blocks it.
// Fn keeps its place in the lock's queue, so an install that starts again comes after it.
func (t *Target) beforeOthers(ctx context.Context, fn func(pgx.Tx) error) error {
	return t.transact(ctx, func(tx pgx.Tx) error {
		var pid int
		if err := tx.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&pid); err != nil {
			return err
		}
		watching, stop := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		defer watcher.Wait()
		defer stop()
		watcher.Go(func() {
			for tick := time.Tick(sealPatience); ; {
				select {
				case <-watching.Done():
					return
				case <-tick:
					// If this fails, as it does for a superuser's session, fn reports the lock's timeout.
					_, _ = t.pool.Exec(watching, `SELECT pg_catalog.pg_terminate_backend(pg_catalog.unnest(pg_catalog.pg_blocking_pids($1)))`, pid)
				}
			}
		})
		if _, err := checkFormat(ctx, tx); err != nil {
			return err
		}
		return fn(tx)
	})
}
