package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Receipt implements [target.ReceiptKeeper].
func (t *Target) Receipt(ctx context.Context, scope fence.Scope, key string) (*wire.Receipt, error) {
	var receipt wire.Receipt
	err := t.call(ctx, &receipt, `SELECT jsonb_build_object('epoch', epoch, 'executor', executor, 'time', time)
		FROM picket.receipts WHERE scope = $1 AND key = $2`, string(scope), key)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	receipt.Path, receipt.Key, receipt.Time = scope, key, receipt.Time.UTC()
	return &receipt, nil
}

// PruneReceipts implements [target.Pruner].
func (t *Target) PruneReceipts(ctx context.Context, before time.Time) (int64, error) {
	const step = 10000
	for total := int64(0); ; {
		var n int64
		err := t.call(ctx, &n, `WITH gone AS (DELETE FROM picket.receipts WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM picket.receipts r WHERE time < $1 AND NOT EXISTS (SELECT FROM picket.grants g WHERE g.epoch = r.epoch) LIMIT $2)) RETURNING 1)
			SELECT count(*) FROM gone`, before, step)
		if total += n; err != nil || n < step {
			return total, err
		}
	}
}
