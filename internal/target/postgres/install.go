package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Install implements [target.Target].
func (t *Target) Install(ctx context.Context, batch target.Batch) (target.Report, error) {
	// No trigger can hold a grant to one request, so such a grant stays closed.
	if approved := func(e fence.Entry) bool { return e.Request != nil }; slices.ContainsFunc(batch.Open, approved) {
		batch.Open = slices.DeleteFunc(slices.Clone(batch.Open), approved)
	}
	t.upgradeBefore(ctx, batch)
	stored := func(visit func(fence.Epoch, func(fence.Entry) bool)) error {
		return t.inFence(ctx, func(tx pgx.Tx) error { return storedGrants(ctx, tx)(visit) })
	}
	var err error
	if batch.Boot, err = batch.Approach(stored, func(step target.Batch) (string, error) { return t.swap(ctx, step) }); err != nil {
		return target.Report{}, err
	}
	if _, err := t.swap(ctx, batch); err != nil {
		return target.Report{}, err
	}
	return t.observe(ctx, batch.Watch, batch.Reset || len(batch.Close) > 0)
}

// Observe implements [target.Target].
func (t *Target) Observe(ctx context.Context, watch target.Watch) (target.Report, error) {
	return t.observe(ctx, watch, false)
}

// snapshot is what picket.report returns, and the fence's format.
type snapshot struct {
	Format       int
	Owner        target.Owner
	Position     fence.Position
	Boot         string
	ClosedReason *string `json:"closed_reason"`
	Admitted     bool
	Closing      bool
	Protections  map[string]struct{ Digest, Fault string }
	Ring         ring
}

func (t *Target) snapshot(ctx context.Context, seen cursor) (s snapshot, err error) {
	err = t.call(ctx, &s, `SELECT picket.report($1, $2) || jsonb_build_object('format', version) FROM picket.state`, seen.Generation, seen.Head)
	return s, err
}

// fault says what is wrong with a protection, or nothing.
func (s snapshot) fault(p wire.Protection) string {
	switch installed, ok := s.Protections[p.Resource]; {
	case !ok:
		return "the fence's triggers are not installed"
	case installed.Digest != digest(p):
		return "the installed protection has another scope, mode or list of exempt logins"
	default:
		return installed.Fault
	}
}

// remedy says what clears a fault. A protection is kept by name, so protecting
// a renamed table leaves the old name's fault standing.
func remedy(fault string) string {
	if fault == "the table was dropped or renamed" { // from picket.fault
		return "protect its new name, if it has one, then unprotect the old"
	}
	return "run picket protect again"
}

// observe ends the writes under closed grants, and then reads the state. A
// caller that knows of closed grants saves it the first look.
func (t *Target) observe(ctx context.Context, watch target.Watch, closing bool) (target.Report, error) {
	seen := parseCursor(watch.Cursor)
	var s snapshot
	var obstacles []target.Obstacle
	var err error
	if !closing {
		if s, err = t.snapshot(ctx, seen); err != nil {
			return target.Report{}, err
		}
	}
	if closing || s.Closing {
		if obstacles, err = t.endWrites(ctx); err != nil {
			return target.Report{}, err
		}
		if s, err = t.snapshot(ctx, seen); err != nil {
			return target.Report{}, err
		}
	}
	for _, p := range watch.Protections {
		if fault := s.fault(p); fault != "" {
			obstacles = append(obstacles, target.Obstacle{Scope: prefix(p), Resource: p.Resource, Detail: fmt.Sprintf("%s: %s; %s", p.Resource, fault, remedy(fault))})
		}
	}
	report := target.Report{Owner: s.Owner, Position: s.Position, Boot: s.Boot, Obstacles: obstacles, Upgrade: t.upgradeAfter(ctx, s)}
	report.Rejections, report.Cursor = s.Ring.since(seen, watch.Protections)
	if s.ClosedReason != nil {
		report.Seal, report.SealReason = target.Closed, *s.ClosedReason
	} else if !s.Admitted {
		report.Seal, report.SealReason = target.Restarted, "the database is new, or was restarted, restored, copied or promoted"
	}
	return report, nil
}

// Approvable implements [target.Approver].
func (t *Target) Approvable(context.Context, fence.Scope, fence.Request, []wire.Protection) error {
	return fence.Errorf(fence.Invalid, "a PostgreSQL target checks rows, not statements, so it cannot hold a grant to one exact request. "+
		"To have an operator activate each grant, use: picket policy set PREFIX --takeover review")
}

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
