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
)

const (
	// upgradeLimits keep an upgrade from delaying a hold, which may be the next call.
	upgradeLimits = `SET LOCAL lock_timeout = '50ms'; SET LOCAL statement_timeout = '1s'; SET LOCAL synchronous_commit = on;`
	// The pauses after an upgrade that met a lock, and after one that failed otherwise, as
	// when an event trigger forbids it. Each failure goes to the database's log.
	pauseAfterLock    = 2 * time.Second
	pauseAfterFailure = time.Minute
)

// upgrader takes a fence from the first format to the current one. Only Observe
// and Install use it, and they never run at the same time.
type upgrader struct {
	// inCharge is set by the first batch. Until then the fence may be that of
	// another server, which an upgrade could lock out.
	inCharge bool
	// needed is whether the fence had the first format when it was last seen.
	needed  bool
	cause   string // why the last attempt failed
	retryAt time.Time
}

func upgradeSQL() string {
	var b strings.Builder
	if err := scripts.ExecuteTemplate(&b, "upgrade.sql", sqlFile("scopes")); err != nil {
		panic(err)
	}
	return b.String()
}

// upgradeBefore upgrades the fence ahead of a batch that needs it. Any other batch goes first.
func (t *Target) upgradeBefore(ctx context.Context, batch target.Batch) {
	t.upgrader.inCharge = true
	if slices.ContainsFunc(batch.Open, func(e fence.Entry) bool { return e.Also.Len() > 0 }) {
		t.upgrade(ctx)
	}
}

// upgradeAfter upgrades the fence that a snapshot shows, and returns [target.Report.Upgrade].
func (t *Target) upgradeAfter(ctx context.Context, s snapshot) string {
	u := &t.upgrader
	u.needed = s.Format == firstFormat
	switch t.upgrade(ctx); {
	case !u.needed:
		return ""
	case !u.inCharge:
		return "Picket will try to upgrade it as soon as the target is in step with the ledger."
	}
	return fmt.Sprintf("Picket could not upgrade the fence (%s). As a superuser, or as the owner of the schema picket and its functions, "+
		"apply the output of: picket target upgrade-script %s", u.cause, s.Owner.Name)
}

// upgrade makes one attempt, if one is due. A failure is no error, because the first format keeps working.
func (t *Target) upgrade(ctx context.Context) {
	u := &t.upgrader
	if !u.needed || !u.inCharge || time.Now().Before(u.retryAt) {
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
		u.needed = false
	}
}

// firstScopesOnly returns the entries as the first format can hold them.
func firstScopesOnly(entries []fence.Entry) []fence.Entry {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].Also = fence.Scopes{}
	}
	return entries
}
