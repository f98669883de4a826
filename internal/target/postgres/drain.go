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

const (
	// grace is how long a transaction under a closed grant has to finish by itself.
	grace = 250 * time.Millisecond
	// patience bounds one call's wait for transactions to end.
	patience = 3 * time.Second
	// sweepStep bounds the locks that one transaction takes.
	sweepStep = 256
)

// writer is a transaction that uses a closed grant. Transaction is empty if the
// grant's last writer has just left.
type writer struct {
	Epoch       fence.Epoch
	Scopes      string // see [splitScopes]
	PID         int    // 0 for a prepared transaction
	Transaction string
}

// drainer remembers writers between calls. Only a transaction that outlasts
// the grace is terminated: behind a pooler, a connection that merely passed
// through a rejection belongs to someone else a moment later.
type drainer struct {
	mu    sync.Mutex
	since map[writer]time.Time
	// stuck explains each grant that is no longer worth waiting for.
	stuck map[fence.Epoch]string
}

// endWrites deletes the closed grants as their writers end, and returns an
// obstacle on every scope of those that remain.
func (t *Target) endWrites(ctx context.Context) ([]target.Obstacle, error) {
	d := &t.drain
	d.mu.Lock()
	defer d.mu.Unlock()
	for deadline := time.Now().Add(patience); ; {
		writers, err := t.sweep(ctx)
		if err != nil {
			return nil, err
		}
		overdue, wait := d.track(writers, time.Now())
		refused, err := t.terminate(ctx, overdue)
		if err != nil {
			return nil, err
		}
		d.giveUp(overdue, refused)
		next := slices.IndexFunc(writers, func(w writer) bool { return d.stuck[w.Epoch] == "" })
		if next < 0 || time.Now().After(deadline) {
			return d.obstacles(writers), nil
		}
		if err := t.call(ctx, nil, `SELECT picket.await($1, $2)`, int64(writers[next].Epoch), wait.Milliseconds()+1); err != nil {
			return nil, err
		}
	}
}

// sweep deletes the closed grants that are idle and returns the writers of the rest.
func (t *Target) sweep(ctx context.Context) (writers []writer, err error) {
	var closed []int64
	for first := true; err == nil && (first || len(closed) > 0); first = false {
		err = t.transact(ctx, func(tx pgx.Tx) error {
			if first {
				if err := tx.QueryRow(ctx, `SELECT ARRAY(SELECT epoch FROM picket.grants WHERE closed)`).Scan(&closed); err != nil {
					return err
				}
			}
			step := closed[:min(len(closed), sweepStep)]
			closed = closed[len(step):]
			if err := deleteIdle(ctx, tx, step); err != nil || len(closed) > 0 {
				return err
			}
			rows, _ := tx.Query(ctx, `SELECT epoch, scope, coalesce(pid, 0), coalesce(transaction, '') FROM picket.writers ORDER BY epoch`)
			writers, err = pgx.CollectRows(rows, pgx.RowToStructByPos[writer])
			return err
		})
	}
	return writers, err
}

// deleteIdle deletes those of the closed grants whose locks no writer has. It
// does not wait for the disk: if a crash undoes it, the grants are still closed.
func deleteIdle(ctx context.Context, tx pgx.Tx, epochs []int64) error {
	if _, err := tx.Exec(ctx, `SET LOCAL synchronous_commit = off; `+byEpoch); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `DELETE FROM picket.grants WHERE closed AND epoch = ANY (ARRAY(
		SELECT e FROM unnest($1::bigint[]) e WHERE pg_try_advisory_xact_lock(picket.lock_key(e))))`, epochs)
	return err
}

func (t *Target) terminate(ctx context.Context, overdue []writer) (refused []string, err error) {
	if len(overdue) == 0 {
		return nil, nil
	}
	var transactions []string
	for _, w := range overdue {
		transactions = append(transactions, w.Transaction)
	}
	err = t.call(ctx, &refused, `SELECT ARRAY(SELECT picket.terminate($1::text[]))`, transactions)
	return refused, err
}

// track forgets writers that have left. It returns those past their grace, and
// the time until the next one is.
func (d *drainer) track(writers []writer, now time.Time) (overdue []writer, wait time.Duration) {
	since, stuck := map[writer]time.Time{}, map[fence.Epoch]string{}
	wait = grace
	for _, w := range writers {
		if w.Transaction == "" {
			continue
		}
		stuck[w.Epoch] = d.stuck[w.Epoch]
		if since[w] = d.since[w]; since[w].IsZero() {
			since[w] = now
		}
		if left := grace - now.Sub(since[w]); left > 0 {
			wait = min(wait, left)
		} else {
			overdue = append(overdue, w)
		}
	}
	d.since, d.stuck = since, stuck
	return overdue, wait
}

// giveUp marks the grants whose writers cannot be ended, so that they do not
// slow down later batches.
func (d *drainer) giveUp(overdue []writer, refused []string) {
	for _, w := range overdue {
		switch {
		case d.stuck[w.Epoch] != "":
		case w.PID == 0:
			d.stuck[w.Epoch] = "it is a prepared transaction. Find it in pg_prepared_xacts and run ROLLBACK PREPARED"
		case slices.Contains(refused, w.Transaction):
			d.stuck[w.Epoch] = fmt.Sprintf("Picket may not terminate its backend. As a superuser run SELECT pg_terminate_backend(%d)", w.PID)
		}
	}
}

func (d *drainer) obstacles(writers []writer) (obstacles []target.Obstacle) {
	for _, w := range slices.CompactFunc(writers, func(a, b writer) bool { return a.Epoch == b.Epoch }) {
		if d.stuck[w.Epoch] == "" {
			d.stuck[w.Epoch] = "its backend has not exited yet. It is listed in the view picket.writers"
		}
		for _, scope := range splitScopes(w.Scopes) {
			obstacles = append(obstacles, target.Obstacle{
				Scope:  scope,
				Detail: fmt.Sprintf("a write under the closed grant with epoch %d can still commit: %s", w.Epoch, d.stuck[w.Epoch]),
			})
		}
	}
	return obstacles
}
