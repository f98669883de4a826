package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	// upgradeLimits keep an upgrade from delaying a hold, which may be the next call.
	upgradeLimits = `SET LOCAL lock_timeout = '50ms'; SET LOCAL statement_timeout = '1s'; SET LOCAL synchronous_commit = on;`
	// The pauses after an upgrade that met a lock, and after one that failed otherwise, as
	// when an event trigger forbids it. Each failure goes to the database's log.
	pauseAfterLock    = 2 * time.Second
	pauseAfterFailure = time.Minute
)

// upgrader takes a fence from an older format to the current one, and then its tables' triggers.
// Only Observe and Install use it, and they never run at the same time.
type upgrader struct {
	// inCharge is set by the first batch. Until then the fence may be that of
	// another server, which an upgrade could lock out.
	inCharge bool
	// format is the one that the fence had when it was last seen, or 0.
	format  int
	cause   string // why the last attempt failed
	retryAt time.Time
	// renewAt is when to try again to renew the triggers of each table.
	renewAt map[string]time.Time
}

func (u *upgrader) below(format int) bool { return u.format != 0 && u.format < format }

// renewableFiles run both when a fence is created and when one is upgraded. So each must
// be harmless to run twice, and must lock no table that exists. The last one secures what the others create.
var renewableFiles = []string{"check", "rejections", "budgets", "scopes", "inspect", "control", "record", "rehearsals", "privileges"}

func renewableSQL() string {
	var parts []string
	for _, name := range renewableFiles {
		parts = append(parts, sqlFile(name))
	}
	return strings.Join(parts, "\n")
}

func upgradeSQL() string { return mustRender("upgrade.sql", renewableSQL()) }

// upgradeBefore upgrades the fence ahead of a batch that needs it. Any other batch goes first.
func (t *Target) upgradeBefore(ctx context.Context, batch target.Batch) {
	t.upgrader.inCharge = true
	if t.upgrader.below(recordFormat) && slices.ContainsFunc(batch.Open, func(e fence.Entry) bool { return e.Also.Len() > 0 || budgeted(e) }) {
		t.upgrade(ctx)
	}
}

// upgradeAfter upgrades the fence that a snapshot shows, and returns [target.Report.Upgrade].
func (t *Target) upgradeAfter(ctx context.Context, s snapshot) string {
	u := &t.upgrader
	u.format = s.Format
	switch t.upgrade(ctx); {
	case !u.below(currentFormat):
		return ""
	case !u.inCharge:
		return "Picket will try to upgrade it as soon as the target is in step with the ledger."
	}
	return fmt.Sprintf("Picket could not upgrade the fence (%s). As a superuser, or as the owner of the schema picket and its functions, "+
		"apply the output of: picket target upgrade-script %s", u.cause, s.Owner.Name)
}

// upgrade makes one attempt, if one is due. A failure is no error, because an older format keeps working.
func (t *Target) upgrade(ctx context.Context) {
	u := &t.upgrader
	if !u.below(currentFormat) || !u.inCharge || time.Now().Before(u.retryAt) {
		return
	}
	var allowed bool
	err := t.inFence(ctx, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `SELECT has_schema_privilege('picket', 'CREATE') AND pg_has_role(proowner, 'USAGE') FROM pg_proc WHERE oid = 'picket.granted'::regproc`).Scan(&allowed)
		if err == nil && allowed {
			_, err = tx.Exec(ctx, upgradeLimits+upgradeSQL())
		}
		return err
	})
	switch {
	case pgconnect.State(err) == lockNotAvailable:
		u.cause, u.retryAt = "another session is changing it", time.Now().Add(pauseAfterLock)
	case err != nil:
		u.cause, u.retryAt = err.Error(), time.Now().Add(pauseAfterFailure)
	case !allowed:
		u.cause = "its login may not change the schema picket"
	default:
		u.format = currentFormat
	}
}

// renewTriggers replaces an older format's triggers on one table, if Picket may. They keep working
// until then, but are slower and cannot count rows for a budget. The audit names those that remain.
func (t *Target) renewTriggers(ctx context.Context, protections []wire.Protection) {
	u := &t.upgrader
	i := slices.IndexFunc(protections, func(p wire.Protection) bool {
		return t.verdicts.outdated(p) && time.Now().After(u.renewAt[p.Resource])
	})
	if u.below(recordFormat) || !u.inCharge || i < 0 {
		return
	}
	p := protections[i]
	if u.renewAt == nil {
		u.renewAt = map[string]time.Time{}
	}
	u.renewAt[p.Resource] = time.Now().Add(pauseAfterFailure)
	planned, err := t.plan(ctx, p)
	if err != nil || !planned.Owned {
		return
	}
	defer t.verdicts.forget(p.Resource)
	_ = t.inFence(ctx, func(tx pgx.Tx) error { // a failure leaves the old triggers
		statements, err := planned.statements()
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, upgradeLimits+"LOCK TABLE "+planned.Resource+" IN SHARE ROW EXCLUSIVE MODE"); err != nil {
			return err
		}
		// The table may have been protected anew, or unprotected, since the poll began.
		var due bool
		err = tx.QueryRow(ctx, `SELECT has_schema_privilege('picket', 'CREATE') AND EXISTS (SELECT FROM picket.protections WHERE resource = $1 AND digest = $2)`,
			p.Resource, digest(p)).Scan(&due)
		if err == nil && due {
			_, err = tx.Exec(ctx, statements)
		}
		return err
	})
}

// heldBy returns the entries as a fence of the given format can hold them. To every
// format without rehearsals, a rehearsal's grant covers nothing.
func heldBy(format int, entries []fence.Entry) []fence.Entry {
	if format >= recordFormat {
		return entries
	}
	entries = slices.DeleteFunc(slices.Clone(entries), budgeted)
	if format == firstFormat {
		for i := range entries {
			entries[i].Also = fence.Scopes{}
		}
	}
	return entries
}
