package postgres

// Rehearsed rows are applied by the undo's engine (undo.go). It is given the changes backwards, last
// first and with old and new swapped, so that taking those back makes the rows what was proposed.

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

var proposalWords = words{deed: "proposal", values: "proposed", outside: "rehearse again with a scope that covers that too"}

// maxConflicts is more than a proposal can have: two for each change of key.
const maxConflicts = 2*wire.MaxRehearsedChanges + 1

func (r *rehearsal) Apply(ctx context.Context, a target.Application) (wire.UndoPart, error) {
	return r.target.inWorkspace(ctx, a.ApplyURL, a.Grant != "", proposalWords, func(w *workspace, part *wire.UndoPart) error {
		if err := r.target.inRecord(ctx, func(tx pgx.Tx) error { return r.permit(ctx, tx, a) }); err != nil {
			return err
		}
		if w.applying {
			if fresh, err := pgfence.Enter(ctx, w.tx, a.Grant, a.Action); err != nil {
				return err
			} else if !fresh {
				return appliedBefore(a.Action)
			}
		}
		if err := w.put(ctx, r.backwards()); err != nil {
			return err
		}
		if err := w.prepare(ctx); err != nil {
			return err
		}
		// An undo minds only the columns that it restores. Here any change of a row is a conflict.
		if err := w.exec(ctx, "%s", mustRender("rows_stale.sql", w.selected)); err != nil {
			return err
		}
		settled, err := w.settle(ctx, false)
		switch {
		case err != nil:
			return err
		case !settled:
			part.State = wire.UndoRefused
			return w.report(ctx, part, a.Within, maxConflicts)
		case w.applying:
			return w.exec(ctx, "DISCARD TEMP")
		}
		part.Detail = w.caveat()
		return nil
	})
}

func (r *rehearsal) backwards() []loaded {
	var changes []loaded
	for _, c := range slices.Backward(r.Changes) {
		changes = append(changes, loaded{txn: 1, layout: r.Layouts[c.Layout], before: c.New, after: c.Old, nested: c.Nested})
	}
	return changes
}

func appliedBefore(action string) refusal {
	return refusal{Detail: fmt.Sprintf("the database has a receipt named %s in this scope already, so these rows may have been applied before a restore", action)}
}

// permit makes the checks that need Picket's login, and lets the grant read its own changes.
func (r *rehearsal) permit(ctx context.Context, tx pgx.Tx, a target.Application) error {
	var repeated bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM picket.receipts, picket.rehearsals r
		WHERE r.epoch = $1 AND scope = ANY (string_to_array(r.scopes, chr(10))) AND key = $2)`, int64(r.epoch), a.Action).Scan(&repeated)
	if err != nil {
		return err
	} else if repeated {
		return appliedBefore(a.Action)
	}
	used := r.privilegesUsed()
	for _, resource := range slices.Sorted(maps.Keys(used)) {
		var held []string
		var protected bool
		err := tx.QueryRow(ctx, `SELECT picket.privileges($1, $2), EXISTS (SELECT FROM picket.recorded WHERE resource = $2)`, r.Login, resource).Scan(&held, &protected)
		if err != nil {
			return err
		}
		// The rehearsal showed that the login could make these changes, whether by itself or through a
		// cascade, a trigger or a function. So it needs only those of the privileges that it had then.
		for _, privilege := range r.Privileges[resource] {
			if protected && used[resource][privilege] && !slices.Contains(held, privilege) {
				return refusal{Resource: resource, Detail: r.lost(privilege, held)}
			}
		}
	}
	if a.Grant != "" {
		_, err = tx.Exec(ctx, `UPDATE picket.rehearsals SET applied_under = $2 WHERE epoch = $1`, int64(r.epoch), int64(a.Grant.Epoch()))
	}
	return err
}

func (r *rehearsal) lost(privilege string, held []string) string {
	switch login := identifier(r.Login); {
	case len(held) == 0:
		return fmt.Sprintf("the worker's login %s can no longer log in or reach this table, or the table is gone", login)
	case privilege == "BYPASSRLS":
		return fmt.Sprintf("row security now binds the worker's login %s on this table", login)
	default:
		return fmt.Sprintf("the worker's login %s no longer has the privilege %s on this table", login, privilege)
	}
}

// privilegesUsed returns, for each table, what a login would need to make the changes by itself. They are named as by picket.privileges.
func (r *rehearsal) privilegesUsed() map[string]map[string]bool {
	used := map[string]map[string]bool{}
	for _, row := range r.rows {
		if used[row.resource] == nil {
			used[row.resource] = map[string]bool{"BYPASSRLS": true}
		}
		before := row.before.named()
		for column, value := range row.after.named() {
			if before == nil {
				used[row.resource]["INSERT ("+column+")"] = true
			} else if !sameValue(before[column], value) {
				used[row.resource]["UPDATE ("+column+")"] = true
			}
		}
		if row.op() == wire.Delete {
			used[row.resource]["DELETE"] = true
		}
	}
	return used
}
