package tables

import (
	"context"
	"math"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

// Each takes the time to start from, the time to stop before, and a limit.
const (
	pruneRecords = `DELETE FROM records WHERE (kind, key) IN (
		SELECT kind, key FROM records WHERE ended >= $1 AND ended < $2 ORDER BY ended LIMIT $3) RETURNING ended`
	pruneReceipts = `DELETE FROM receipts WHERE (key, path) IN (
		SELECT key, path FROM receipts WHERE time >= $1 AND time < $2 AND epoch < $4 ORDER BY time LIMIT $3) RETURNING time`
	pruneRevisions = `DELETE FROM revisions WHERE (path, revision) IN (
		SELECT path, revision FROM revisions aged WHERE time >= $1 AND time < $2
		AND (SELECT time FROM revisions later WHERE later.path = aged.path AND later.revision > aged.revision ORDER BY later.revision LIMIT 1) < $2
		ORDER BY time LIMIT $3) RETURNING time`
)

// Pruner remembers how far a prune has come, so that each call does not pass
// again over the rows that must stay. Set it to its zero value after a rollback.
type Pruner struct {
	current ledger.Prune
	from    [3]int64
}

// Prune implements ledger.Tx's Prune; query runs in the transaction.
func (pr *Pruner) Prune(ctx context.Context, query Query, p ledger.Prune, limit int) (wire.Pruned, error) {
	if pr.current != p {
		*pr = Pruner{current: p, from: [3]int64{math.MinInt64, math.MinInt64, math.MinInt64}}
	}
	var pruned wire.Pruned
	left := int64(max(limit, 1))
	for i, table := range []struct {
		sql   string
		count *int64
		args  []any
	}{
		{pruneRecords, &pruned.Records, nil},
		{pruneReceipts, &pruned.Receipts, []any{int64(p.KeepReceiptsFrom)}},
		{pruneRevisions, &pruned.Revisions, nil},
	} {
		if p.Before.IsZero() || left == 0 {
			break
		}
		rows, err := query(ctx, table.sql, append([]any{pr.from[i], Nanos(p.Before), left}, table.args...)...)
		if err != nil {
			return wire.Pruned{}, err
		}
		for _, row := range rows {
			pr.from[i] = max(pr.from[i], row.Int(0))
		}
		*table.count = int64(len(rows))
		if left -= *table.count; left > 0 {
			pr.from[i] = math.MaxInt64
		}
	}
	var err error
	if p.EventsThrough > 0 && left > 0 {
		pruned.Events, err = pruneEvents(ctx, query, p.EventsThrough, left)
	}
	if pruned == (wire.Pruned{}) {
		*pr = Pruner{}
	}
	return pruned, err
}

// pruneEvents drops up to limit of the oldest events, and keeps only the hashes that proofs
// of later events need. A prune can stop after any call and leave a valid log, and a
// later call never needs a hash that an earlier one dropped.
func pruneEvents(ctx context.Context, query Query, through, limit int64) (int64, error) {
	first, last, err := Reader{Query: query}.Extent(ctx)
	count := min(min(through, last)-first+1, limit)
	if err != nil || count <= 0 {
		return 0, err
	}
	through = first + count - 1
	var edge []int64 // the last leaf of each complete subtree
	for seq := through; seq > 0; seq &= seq - 1 {
		edge = append(edge, seq)
	}
	if _, err := query(ctx, "DELETE FROM events WHERE seq <= $1 AND seq NOT IN ("+list(edge)+")", through); err != nil {
		return 0, err
	}
	_, err = query(ctx, "UPDATE events SET body = NULL, kind = '', scope = '', actor = '' WHERE seq <= $1 AND body IS NOT NULL", through)
	return count, err
}
