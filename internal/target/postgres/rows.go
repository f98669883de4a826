package postgres

// A rehearsal's rows are stored in picket.rehearsals (sql/rehearsals.sql). This file reads them and
// cleans them up, and rows_apply.go writes them to the user's tables.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

var _ target.Rehearser = (*Target)(nil)

// maxNamed bounds each list of names in a summary, which goes into the ledger.
const maxNamed = 50

// rehearsedRows is what picket.rehearsed returned.
type rehearsedRows struct {
	Login   string
	Layouts []string
	// Privileges has those that the login had on each changed table, from picket.privileges.
	Privileges         map[string][]string
	Unshown, Sequences []string
	Changes            []rehearsedChange
}

type rehearsedChange struct {
	Layout   int // an index in Layouts
	Nested   bool
	Scope    string
	Old, New *string
}

// rehearsal implements [target.Rehearsal].
type rehearsal struct {
	rehearsedRows
	target   *Target
	epoch    fence.Epoch
	executor string
	scopes   []fence.Scope
	digest   string
	rows     []*netChange
}

// Rehearsal implements [target.Rehearser].
func (t *Target) Rehearsal(ctx context.Context, epoch fence.Epoch) (target.Rehearsal, error) {
	r := &rehearsal{target: t, epoch: epoch}
	var scopes, salt string
	var document []byte
	err := t.inRecord(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `SELECT executor, scopes, salt::text, rows FROM picket.rehearsals WHERE epoch = $1`, int64(epoch)).Scan(&r.executor, &scopes, &salt, &document)
	})
	if err == nil && document == nil || errors.Is(err, pgx.ErrNoRows) || pgconnect.State(err) == undefinedTable {
		return nil, fence.Errorf(fence.NotFound, "The database has no rows of a rehearsal with epoch %d. They are kept for an hour unless they are proposed, "+
			"and for 7 days after the action has finished. If the rehearsal has only just ended, check that it ran in this target's database.", epoch)
	} else if err != nil {
		return nil, err
	}
	r.scopes = splitScopes(scopes)
	r.digest = fmt.Sprintf("%x", sha256.Sum256(append(fmt.Appendf(nil, "%s %d %q %q ", salt, epoch, r.executor, scopes), document...)))
	if err := json.Unmarshal(document, &r.rehearsedRows); err != nil {
		return nil, fmt.Errorf("the rows of the rehearsal %d are damaged: %w", epoch, err)
	}
	if r.rows, err = r.netChanges(); err != nil {
		return nil, err
	}
	return r, nil
}

// netChange is what a rehearsal did to the row with one key, on the whole.
type netChange struct {
	resource      string
	scope         string
	before, after rowVersion
}

// rowVersion is a row as it was at one time. It is zero where there is no row.
type rowVersion struct {
	layout *layout
	fields fields
}

func (v rowVersion) named() wire.Row {
	if v.layout == nil {
		return nil
	}
	return v.layout.named(v.fields)
}

// netChanges sums the changes up as picket_moves does, without trusting their order: a
// version of a row that was both written and replaced cancels out.
func (r *rehearsedRows) netChanges() ([]*netChange, error) {
	type version struct {
		layout int
		text   string
	}
	balance := map[version]int{}
	for _, c := range r.Changes {
		if c.Layout < 0 || c.Layout >= len(r.Layouts) {
			return nil, errDamagedRow
		}
		if c.Old != nil {
			balance[version{c.Layout, *c.Old}]--
		}
		if c.New != nil {
			balance[version{c.Layout, *c.New}]++
		}
	}
	var rows []*netChange
	byKey, known := map[string]*netChange{}, layouts{}
	for _, c := range r.Changes {
		l, err := known.read(r.Layouts[c.Layout])
		if err != nil {
			return nil, err
		}
		for _, text := range []*string{c.Old, c.New} {
			if text == nil || balance[version{c.Layout, *text}] == 0 {
				continue
			}
			values, err := l.split(text)
			if err != nil {
				return nil, err
			}
			key := l.Resource + asJSON(l.keyOf(values))
			if byKey[key] == nil {
				byKey[key] = &netChange{resource: l.Resource, scope: c.Scope}
				rows = append(rows, byKey[key])
			}
			if row := byKey[key]; balance[version{c.Layout, *text}] < 0 {
				row.before = rowVersion{l, values}
			} else if row.after = (rowVersion{l, values}); text == c.New {
				row.scope = c.Scope
			}
		}
	}
	return rows, nil
}

func (l *layout) keyOf(row fields) wire.Row {
	key := wire.Row{}
	for i, c := range l.Columns {
		if slices.Contains(l.Key, c.Name) {
			key[c.Name] = row[i]
		}
	}
	return key
}

func (c *netChange) op() string { return operation(c.before.fields, c.after.fields) }

func (r *rehearsal) Executor() string { return r.executor }

func (r *rehearsal) Summary() wire.RowSummary {
	counts := map[string]wire.ChangeCount{}
	for _, row := range r.rows {
		count := counts[row.resource]
		switch count.Resource = row.resource; row.op() {
		case wire.Insert:
			count.Inserts++
		case wire.Delete:
			count.Deletes++
		default:
			count.Updates++
		}
		counts[row.resource] = count
	}
	s := wire.RowSummary{Scopes: r.scopes, Login: r.Login, Unshown: firstNames(r.Unshown), Sequences: firstNames(r.Sequences), Digest: r.digest}
	s.Counts = slices.AppendSeq([]wire.ChangeCount{}, maps.Values(counts))
	slices.SortFunc(s.Counts, func(a, b wire.ChangeCount) int { return cmp.Compare(a.Resource, b.Resource) })
	return s
}

func firstNames(names []string) []string {
	if len(names) <= maxNamed {
		return append([]string{}, names...)
	}
	return append(slices.Clone(names[:maxNamed]), fmt.Sprintf("and %d more", len(names)-maxNamed))
}

func (r *rehearsal) Page(offset, limit int) []wire.RowChange {
	page, bytes := []wire.RowChange{}, 0
	for _, row := range r.rows[min(offset, len(r.rows)):] {
		if len(page) == limit || bytes > pageBytes {
			break
		}
		last := row.after
		if last.layout == nil {
			last = row.before
		}
		page = append(page, wire.RowChange{
			Resource: row.resource, Scope: validScope(row.scope), Op: row.op(), Key: last.layout.keyOf(last.fields),
			Old: row.before.named(), New: row.after.named(), Columns: last.layout.names(),
		})
		for _, value := range slices.Concat(row.before.fields, row.after.fields) {
			if value != nil {
				bytes += len(*value)
			}
		}
	}
	return page
}

func (r *rehearsal) Propose(ctx context.Context, action string) error {
	return r.target.inRecord(ctx, func(tx pgx.Tx) error {
		// One worker's proposals take turns, so that together they cannot pass the limit. No epoch has such a key.
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(x'5030000000000000'::bigint | (hashtext($1)::bigint & 4294967295))`, r.executor); err != nil {
			return err
		}
		var owner string
		err := tx.QueryRow(ctx, `UPDATE picket.rehearsals SET action = coalesce(action, $2), time = clock_timestamp(), finished = false
			WHERE epoch = $1 RETURNING action`, int64(r.epoch), action).Scan(&owner)
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			return fence.Errorf(fence.NotFound, "The rows of the rehearsal %d have just been cleaned up. Rehearse again.", r.epoch)
		case err != nil:
			return err
		case owner != action:
			return fence.Errorf(fence.KeyReused, "These rows were proposed as %s, and one rehearsal makes one proposal. Rehearse again.", owner)
		}
		var bytes int64
		err = tx.QueryRow(ctx, `SELECT sum(octet_length(rows)) FROM picket.rehearsals WHERE executor = $1 AND action IS NOT NULL AND NOT finished`, r.executor).Scan(&bytes)
		if err == nil && bytes > wire.MaxProposedBytes {
			return fence.Errorf(fence.TooLarge, "With these, the proposed rows of %s would take %d bytes at this target; the limit is %d. Wait until some of its proposals are decided.",
				r.executor, bytes, wire.MaxProposedBytes)
		}
		return err
	})
}

// SweepRehearsals implements [target.Rehearser].
func (t *Target) SweepRehearsals(ctx context.Context, unfinished func([]string) ([]string, error)) error {
	var actions []string
	var began string
	err := t.inRecord(ctx, func(tx pgx.Tx) error {
		if format, err := checkFormat(ctx, tx); err != nil || format < rehearsalFormat {
			return err
		}
		return tx.QueryRow(ctx, `SELECT clock_timestamp()::text, ARRAY(SELECT action FROM picket.rehearsals
			WHERE action IS NOT NULL AND (NOT finished OR time > clock_timestamp() - interval '1 hour')) WHERE EXISTS (SELECT FROM picket.rehearsals)`).Scan(&began, &actions)
	})
	if errors.Is(err, pgx.ErrNoRows) || err == nil && began == "" {
		return nil
	} else if err != nil {
		return err
	}
	live, err := unfinished(actions)
	if err != nil {
		return err
	}
	return t.inRecord(ctx, func(tx pgx.Tx) error {
		// This also takes the mark off again, if the last sweep asked about a proposal just before the ledger recorded it.
		_, err := tx.Exec(ctx, `UPDATE picket.rehearsals SET finished = NOT finished, time = clock_timestamp()
			WHERE action IS NOT NULL AND time < $2::timestamptz AND finished = (action = ANY ($1::text[]))`, append([]string{}, live...), began)
		if err != nil {
			return err
		}
		// A worker that is paused in picket.keep_rehearsed has locked some.
		_, err = tx.Exec(ctx, `DELETE FROM picket.rehearsals WHERE epoch IN (SELECT epoch FROM picket.rehearsals
			WHERE action IS NULL AND time < clock_timestamp() - interval '1 hour' OR epoch IN (SELECT epoch FROM (
				SELECT epoch, time, sum(octet_length(rows)) OVER (PARTITION BY executor ORDER BY time DESC, epoch DESC) AS bytes FROM picket.rehearsals WHERE finished
			) latest WHERE time < clock_timestamp() - interval '7 days' OR bytes > $1) FOR UPDATE SKIP LOCKED)`, wire.MaxProposedBytes)
		return err
	})
}
