package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// lookEvery is how long handovers may repeat the last report. A busy target is
// never polled, so after that long a handover looks for itself.
const lookEvery = 500 * time.Millisecond

// lastLook is what a handover needs in order not to read the fence again. Only
// Observe and Install use it, and they never run at the same time.
type lastLook struct {
	report target.Report
	at     time.Time // zero if closed grants remained, or if the look failed
	// holds are those that the fence has, if it is at the position holdsAt.
	holds   []fence.Scope
	holdsAt fence.Position
}

func (l *lastLook) recent() bool {
	return time.Since(l.at) < lookEvery && l.report.Seal == target.Unsealed
}

// snapshot is what report.sql returns.
type snapshot struct {
	Format       int
	Owner        target.Owner
	Position     fence.Position
	Boot         string
	ClosedReason *string `json:"closed_reason"`
	Admitted     bool
	Closing      bool
	Rewritten    bool // the table of grants was, which makes writers refuse its rows
	Waiting      bool // some session waits for a lock
	Protections  map[string]verdict
	Ring         ring
}

// snapshot inspects the given tables, or with nil all of them.
func (t *Target) snapshot(ctx context.Context, seen cursor, resources []string) (s snapshot, err error) {
	inspect := func() error { return t.call(ctx, &s, sqlFile("report"), seen.Generation, seen.Head, resources) }
	// A migration that commits during the query can take away a column that it has just found. The next query sees that migration whole.
	if err = inspect(); pgconnect.State(err) == undefinedColumn {
		err = inspect()
	}
	return s, err
}

// fault says what is wrong with a protection, or nothing.
func (s snapshot) fault(p wire.Protection) string { return s.Protections[p.Resource].fault(p) }

// Observe implements [target.Target].
func (t *Target) Observe(ctx context.Context, watch target.Watch) (target.Report, error) {
	report, err := t.unblocked(ctx, watch, func(ctx context.Context) (target.Report, error) { return t.observe(ctx, watch, false, false) })
	if err == nil {
		t.renewTriggers(ctx, watch.Protections)
	}
	return report, err
}

// observe ends the writes under closed grants, and then reads the state. A caller that knows of
// closed grants saves it the first look. If thorough it inspects every table, and otherwise those that are due.
func (t *Target) observe(ctx context.Context, watch target.Watch, closing, thorough bool) (target.Report, error) {
	t.last.at = time.Time{}
	seen := parseCursor(watch.Cursor)
	look := func() (snapshot, error) {
		due := t.verdicts.due(watch.Protections, thorough)
		s, err := t.snapshot(ctx, seen, due)
		if err == nil && s.Boot != t.last.report.Boot && len(due) < len(watch.Protections) { // it may be another database
			due = t.verdicts.due(watch.Protections, true)
			s, err = t.snapshot(ctx, seen, due)
		}
		if err == nil {
			t.verdicts.learn(due, s.Protections)
		}
		return s, err
	}
	var s snapshot
	var obstacles []target.Obstacle
	var err error
	if !closing {
		if s, err = look(); err != nil {
			return target.Report{}, err
		}
	}
	if closing || s.Closing {
		if obstacles, err = t.endWrites(ctx); err != nil {
			return target.Report{}, err
		}
		if s, err = look(); err != nil {
			return target.Report{}, err
		}
	}
	if s.Waiting && t.upgrader.inCharge {
		_ = t.call(ctx, nil, sqlFile("end_lockers")) // they cannot write, so a failure here is no obstacle
	}
	for _, p := range watch.Protections {
		if trouble := t.verdicts.trouble(p); trouble != "" {
			obstacles = append(obstacles, target.Obstacle{Scope: prefix(p), Resource: p.Resource, Detail: fmt.Sprintf("%s: %s", p.Resource, trouble)})
		}
	}
	report := target.Report{Owner: s.Owner, Position: s.Position, Boot: s.Boot, Obstacles: obstacles, Upgrade: t.upgradeAfter(ctx, s)}
	report.UpgradeOptional = !t.upgrader.below(recordFormat)
	report.Rejections, report.Cursor = s.Ring.since(seen, watch.Protections)
	if s.ClosedReason != nil {
		report.Seal, report.SealReason = target.Closed, *s.ClosedReason
	} else if !s.Admitted || s.Rewritten {
		report.Seal, report.SealReason = target.Restarted, "the database is new, or was restarted, restored, copied or promoted"
	}
	if t.last.report = report; !s.Closing {
		t.last.at = time.Now()
	}
	return report, nil
}
