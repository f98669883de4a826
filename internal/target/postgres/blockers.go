package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/internal/target"
)

const (
	// lockPatience is how long a call may wait for a lock on the fence's tables before Picket looks who has it.
	lockPatience = time.Second
	// lockRecheck is the pause between later looks, so that a session which locks again gains little.
	lockRecheck = 100 * time.Millisecond
	// lockLimit is when a call gives up on a lock that stays. It is short, because a hold may be next.
	lockLimit = 2 * time.Second
)

// blocker is a session that keeps Picket from one of the fence's tables.
type blocker struct {
	PID          int // 0 for a prepared transaction
	Table, Login string
	Ended        bool
}

func (b blocker) Error() string {
	if b.PID == 0 {
		return fmt.Sprintf("a prepared transaction has locked %s. Find it in pg_prepared_xacts and run ROLLBACK PREPARED", b.Table)
	}
	return fmt.Sprintf("a session of the login %q has locked %s. Wait for it, or run SELECT pg_terminate_backend(%d)", b.Login, b.Table, b.PID)
}

// unblocked runs a poll or an install. If another session's lock stalls it, the error names that
// session. While a hold waits, a session that does not administer the fence is ended instead.
func (t *Target) unblocked(ctx context.Context, watch target.Watch, call func(context.Context) (target.Report, error)) (target.Report, error) {
	watched, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Add(1)
	timer := time.AfterFunc(lockPatience, func() {
		defer watcher.Done()
		if b, stays := t.watchBlockers(watched, watch.Holding); stays {
			stop(b)
		}
	})
	report, err := call(watched)
	if stop(nil); timer.Stop() {
		watcher.Done()
	}
	watcher.Wait()
	if b, ok := errors.AsType[blocker](context.Cause(watched)); ok && err != nil {
		return report, b
	}
	if errors.Is(err, errStandby) || err != nil && ctx.Err() != nil {
		t.pool.Reset() // the other connections lead to the same standby or silent host
	}
	return report, t.explain(ctx, err)
}

// watchBlockers looks until ctx ends, or until it finds a session that stays in the way.
// It has a connection of its own, since those of the pool may all be waiting.
func (t *Target) watchBlockers(ctx context.Context, end bool) (_ blocker, stays bool) {
	deadline := time.Now().Add(lockLimit - lockPatience)
	conn, err := pgx.ConnectConfig(ctx, t.pool.Config().ConnConfig)
	if err != nil {
		return blocker{}, false // the call reports its own timeout
	}
	defer conn.Close(ctx)
	for tick := time.Tick(lockRecheck); ; {
		var blockers []blocker
		err := pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) (err error) {
			rows, _ := tx.Query(ctx, sqlFile("blockers"), end)
			blockers, err = pgx.CollectRows(rows, pgx.RowToStructByPos[blocker])
			return err
		})
		if err != nil {
			end = false // Picket may not end that session, but can still name it
		}
		for _, b := range blockers {
			if !b.Ended && time.Now().After(deadline) {
				return b, true
			}
		}
		select {
		case <-ctx.Done():
			return blocker{}, false
		case <-tick:
		}
	}
}
