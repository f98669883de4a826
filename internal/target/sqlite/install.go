package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite/layout"
)

func (d *database) Setup(ctx context.Context, owner target.Owner) error {
	existing := func(_ *sql.Tx, state layout.State) error {
		if (target.Owner{Ledger: state.Ledger, Name: state.Name}) == owner {
			return nil
		}
		return fence.Errorf(fence.Invalid, "%s already has the fence of target %q of ledger %s. Remove that target, or uninstall its fence, first.",
			d.path, state.Name, state.Ledger)
	}
	if err := d.fenced(ctx, reading, existing); !errors.Is(err, target.ErrNotInstalled) {
		return err
	}
	return d.transact(ctx, writing, func(tx *sql.Tx) error {
		if state, err := readState(ctx, tx); err == nil {
			return existing(tx, state)
		} else if !errors.Is(err, target.ErrNotInstalled) {
			return err
		}
		s := script{ctx: ctx, tx: tx}
		s.exec(layout.Schema)
		s.exec(`INSERT INTO picket_state VALUES (1, ?, ?, ?, 0, '', ?, ?, 'the fence is new', '', 0)`,
			layout.Version, owner.Ledger, owner.Name, rand.Text(), string(target.Restarted))
		return s.err
	})
}

func (d *database) Uninstall(ctx context.Context) error {
	return d.transact(ctx, writing, func(tx *sql.Tx) error {
		if _, err := readState(ctx, tx); errors.Is(err, layout.ErrNewer) {
			return err
		}
		names, err := column(ctx, tx, `SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB ?`, triggerPrefix+"*")
		s := script{ctx: ctx, tx: tx, err: err}
		for _, name := range names {
			s.exec(`DROP TRIGGER ` + layout.Quote(name))
		}
		for _, name := range layout.Tables {
			s.exec(`DROP TABLE IF EXISTS ` + name)
		}
		return s.err
	})
}

func (d *database) Observe(ctx context.Context, watch target.Watch) (report target.Report, err error) {
	var leaked []string
	err = d.fenced(ctx, reading, func(tx *sql.Tx, state layout.State) error {
		if leaked, err = column(ctx, tx, `SELECT scope FROM picket_session`); err == nil {
			report, err = observe(ctx, tx, state, watch)
		}
		return err
	})
	if len(leaked) > 0 {
		// A worker committed in the middle of a checked write. The row dies with its
		// grant in any case, and the next poll tries again.
		_ = d.transact(ctx, writing, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM picket_session`)
			return err
		})
	}
	return report, err
}

func observe(ctx context.Context, tx *sql.Tx, state layout.State, watch target.Watch) (report target.Report, err error) {
	report = reportOf(state)
	if report.Obstacles, err = obstacles(ctx, tx, watch.Protections); err != nil {
		return report, err
	}
	report.Rejections, report.Cursor, err = rejections(ctx, tx, watch.Cursor)
	return report, err
}

// reportOf derives the seal of a copy, which therefore needs no write.
func reportOf(state layout.State) target.Report {
	report := target.Report{
		Owner:    target.Owner{Ledger: state.Ledger, Name: state.Name},
		Position: state.Position, Boot: state.Boot, Seal: target.Seal(state.Seal), SealReason: state.Reason,
	}
	if state.Copied() {
		report.Boot = fmt.Sprintf("%s@%s.%d", state.Boot, state.Found.Number, state.Found.Born)
		if report.Seal == target.Unsealed {
			report.Seal, report.SealReason = target.Restarted, "the file was copied or replaced"
		}
	}
	return report
}

func (d *database) Install(ctx context.Context, batch target.Batch) (report target.Report, err error) {
	// Emptying the table of grants takes little time, so only a batch that opens many needs steps.
	if len(batch.Open) > target.StepSize {
		stored := func(visit func(fence.Epoch, func(fence.Entry) bool)) error {
			return d.fenced(ctx, reading, func(tx *sql.Tx, state layout.State) error {
				if reportOf(state).Seal != target.Unsealed { // unsealing deletes them all
					return nil
				}
				return storedGrants(ctx, tx)(visit)
			})
		}
		batch.Boot, err = batch.Approach(stored, func(step target.Batch) (string, error) {
			report, err := d.swap(ctx, step)
			return report.Boot, err
		})
		if err != nil {
			return target.Report{}, err
		}
	}
	return d.swap(ctx, batch)
}

// swap applies a batch in one transaction.
func (d *database) swap(ctx context.Context, batch target.Batch) (report target.Report, err error) {
	err = d.fenced(ctx, writing, func(tx *sql.Tx, state layout.State) error {
		now := reportOf(state)
		if now.Position != batch.From || now.Boot != batch.Boot || (now.Seal != target.Unsealed && !batch.Unseal) {
			return target.ErrConflict
		}
		if state.Position = batch.To; batch.Unseal {
			state.Boot, state.Seal, state.Reason, state.Admitted = rand.Text(), "", "", state.Found
		}
		s := &script{ctx: ctx, tx: tx}
		s.saveState(state)
		if now.Seal != target.Unsealed || batch.Reset && len(batch.Open) <= target.StepSize {
			s.exec(`DELETE FROM picket_grants`)
		}
		changes, err := batch.Changes(storedGrants(ctx, tx))
		if err != nil {
			return err
		}
		s.change(changes)
		// Until a grant needs the newer triggers, an older server can still take the file back.
		if slices.ContainsFunc(batch.Open, func(e fence.Entry) bool { return e.Also.Len() > 0 }) {
			s.upgradeTriggers(batch.Protections)
		}
		if s.err == nil {
			report, s.err = observe(ctx, tx, state, batch.Watch)
		}
		return s.err
	})
	if err != nil {
		return target.Report{}, err
	}
	return report, nil
}

func storedGrants(ctx context.Context, tx *sql.Tx) target.Stored {
	return func(visit func(fence.Epoch, func(fence.Entry) bool)) error {
		var epoch fence.Epoch
		var text string
		same := func(entry fence.Entry) bool {
			wanted, err := json.Marshal(entry)
			return err == nil && string(wanted) == text
		}
		return each(ctx, tx, func(rows *sql.Rows) error {
			err := rows.Scan(&epoch, &text)
			if err == nil {
				visit(epoch, same)
			}
			return err
		}, `SELECT epoch, entry FROM picket_grants`)
	}
}

func (d *database) Seal(ctx context.Context, reason string) error {
	return d.fenced(ctx, sealing, func(tx *sql.Tx, state layout.State) error {
		state.Boot, state.Seal, state.Reason = rand.Text(), string(target.Closed), reason
		s := &script{ctx: ctx, tx: tx}
		s.saveState(state)
		s.exec(`DELETE FROM picket_grants; DELETE FROM picket_session`)
		return s.err
	})
}

func (s *script) saveState(state layout.State) {
	s.exec(`UPDATE picket_state SET epoch = ?, hash = ?, boot = ?, seal = ?, seal_reason = ?, file_number = ?, file_born = ?`,
		state.Position.Epoch, state.Position.Hash, state.Boot, state.Seal, state.Reason, state.Admitted.Number, state.Admitted.Born)
}

// change applies a batch without Reset. Each list is one statement, since the workers wait meanwhile.
func (s *script) change(batch target.Batch) {
	list := func(items any) string {
		text, err := json.Marshal(items)
		s.err = errors.Join(s.err, err)
		return string(text)
	}
	entries := make([]string, len(batch.Open))
	for i, entry := range batch.Open {
		entries[i] = list(entry)
	}
	holds := list(append([]fence.Scope{}, batch.Holds...))
	s.exec(`DELETE FROM picket_session`)
	s.exec(`INSERT OR REPLACE INTO picket_grants SELECT value ->> 'epoch', value ->> 'scope', value FROM json_each(?)`, list(entries))
	s.exec(`DELETE FROM picket_grants WHERE epoch IN (SELECT value FROM json_each(?))`, list(append([]fence.Epoch{}, batch.Close...)))
	s.exec(`DELETE FROM picket_holds WHERE scope NOT IN (SELECT value FROM json_each(?))`, holds)
	s.exec(`INSERT OR IGNORE INTO picket_holds SELECT value FROM json_each(?)`, holds)
}

// rejections counts like records after the cursor, which is the time of the last one reported.
func rejections(ctx context.Context, tx *sql.Tx, cursor string) (found []target.Rejection, next string, err error) {
	after, _ := strconv.ParseInt(cursor, 10, 64) // no cursor: from the start
	index := map[target.Rejection]int{}
	full := false
	err = each(ctx, tx, func(rows *sql.Rows) error {
		var r target.Rejection
		var at int64
		if err := rows.Scan(&at, &r.Code, &r.Epoch, &r.Scope, &r.Resource, &r.Observed); err != nil {
			return err
		}
		i, seen := index[r]
		if full = full || (!seen && len(found) == target.MaxRejections); full {
			return nil
		}
		if !seen {
			i, index[r], found = len(found), len(found), append(found, r)
		}
		found[i].Count++
		cursor = strconv.FormatInt(at, 10)
		return nil
	}, `SELECT time, code, epoch, scope, resource, observed FROM picket_rejections WHERE time > ? ORDER BY seq LIMIT ?`, after, layout.KeptRejections)
	return found, cursor, err
}
