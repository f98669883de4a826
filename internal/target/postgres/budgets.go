package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

func budgeted(e fence.Entry) bool { return e.Budget != fence.Budget{} }

var _ target.Meter = (*Target)(nil)

// ReadMeter implements [target.Meter].
func (t *Target) ReadMeter(ctx context.Context) (reading target.Reading, err error) {
	err = t.transact(ctx, func(tx pgx.Tx) error {
		if format, err := checkFormat(ctx, tx); err != nil || format < recordFormat {
			return err
		}
		// A grant's row goes only when its last writer has ended.
		var stale []int64
		err := tx.QueryRow(ctx, `SELECT s.epoch, (SELECT jsonb_object_agg(pool, jsonb_build_object('spent', coalesce(spent, 0), 'inuse', users.pool IS NOT NULL))
				FROM (SELECT pool, sum(used) AS spent FROM (SELECT pool, max(used) AS used FROM picket.spent GROUP BY pool, lane) lanes GROUP BY pool) counts
				FULL JOIN (SELECT DISTINCT unnest(b.pools) AS pool FROM picket.budgets b JOIN picket.grants USING (epoch)) users USING (pool)),
			ARRAY(SELECT epoch FROM picket.budgets b WHERE NOT EXISTS (SELECT FROM picket.grants g WHERE g.epoch = b.epoch) LIMIT $1)
			FROM picket.state s`, target.StepSize).Scan(&reading.At, &reading.Pools, &stale)
		if err != nil || len(stale) == 0 {
			return err
		}
		// The lock keeps out a batch that opens one of these grants again, which would then have no budget.
		if _, err = tx.Exec(ctx, `SET LOCAL synchronous_commit = off; `+byEpoch+`; SELECT FROM picket.state FOR SHARE`); err == nil {
			_, err = tx.Exec(ctx, `DELETE FROM picket.budgets b WHERE epoch = ANY ($1::bigint[]) AND NOT EXISTS (SELECT FROM picket.grants g WHERE g.epoch = b.epoch)`, stale)
		}
		return err
	})
	return reading, err
}

// ForgetPools implements [target.Meter].
func (t *Target) ForgetPools(ctx context.Context, pools []fence.Epoch) error {
	return t.inFence(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `DELETE FROM picket.spent WHERE pool IN (
			SELECT unnest($1::bigint[]) EXCEPT SELECT unnest(b.pools) FROM picket.budgets b JOIN picket.grants USING (epoch))`, numbers(pools))
		return err
	})
}
