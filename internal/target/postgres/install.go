package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Install implements [target.Target].
func (t *Target) Install(ctx context.Context, batch target.Batch) (target.Report, error) {
	return t.unblocked(ctx, batch.Watch, func(ctx context.Context) (target.Report, error) { return t.install(ctx, batch) })
}

func (t *Target) install(ctx context.Context, batch target.Batch) (target.Report, error) {
	if batch.Unseal {
		t.tryToMendPrivileges(ctx)
	}
	if slices.ContainsFunc(batch.Open, staysClosed) {
		batch.Open = slices.DeleteFunc(slices.Clone(batch.Open), staysClosed)
	}
	t.upgradeBefore(ctx, batch)
	done, drained := t.handOver(ctx, batch)
	if !done {
		if err := t.swapAll(ctx, batch); err != nil {
			return target.Report{}, err
		}
		drained = !batch.Reset && len(batch.Close) == 0
	}
	t.last.holds, t.last.holdsAt = batch.Holds, batch.To
	if done && drained && t.last.recent() {
		report := t.last.report
		report.Position, report.Cursor, report.Rejections = batch.To, batch.Cursor, nil
		return report, nil
	}
	return t.observe(ctx, batch.Watch, !drained, !batch.Routine)
}

// swapAll applies a batch of any size, in as many transactions as it needs.
func (t *Target) swapAll(ctx context.Context, batch target.Batch) error {
	t.last.holdsAt = fence.Position{}
	stored := func(visit func(fence.Epoch, func(fence.Entry) bool)) error {
		return t.inFence(ctx, func(tx pgx.Tx) error { return storedGrants(ctx, tx)(visit) })
	}
	var err error
	if batch.Boot, err = batch.Approach(stored, func(step target.Batch) (string, error) { return t.swap(ctx, step) }); err == nil {
		_, err = t.swap(ctx, batch)
	}
	return err
}

// handOver applies an everyday batch in one round trip, and says whether the closed grants are gone too. If it
// is not done, for whatever reason, the batch goes the long way, where the compare-and-swap tells what happened.
func (t *Target) handOver(ctx context.Context, batch target.Batch) (done, drained bool) {
	if !batch.Routine || batch.Reset || t.upgrader.below(recordFormat) || len(batch.Open)+len(batch.Close) > sweepStep ||
		t.last.holdsAt != batch.From || t.last.report.Boot != batch.Boot || !slices.Equal(t.last.holds, batch.Holds) {
		return false, false
	}
	var opened *string
	if len(batch.Open) > 0 {
		encoded, err := encodeEntries(batch.Open)
		if err != nil {
			return false, false
		}
		opened = &encoded
	}
	var gone *bool
	err := t.pool.QueryRow(ctx, `SELECT picket.hand_over($1, $2, $3, $4, $5, $6, $7)`,
		int64(batch.From.Epoch), batch.From.Hash, batch.Boot, int64(batch.To.Epoch), batch.To.Hash, opened, numbers(batch.Close)).Scan(&gone)
	return err == nil && gone != nil, gone != nil && *gone
}

// Approvable implements [target.Approver].
func (t *Target) Approvable(context.Context, fence.Scope, fence.Request, []wire.Protection) error {
	return fence.Errorf(fence.Invalid, "a PostgreSQL target checks rows, not statements, so it cannot hold a grant to one exact request. "+
		"Have the worker propose the rows instead: picket rehearse SCOPE --target NAME --target-url URL --propose ACTION --reason TEXT")
}
