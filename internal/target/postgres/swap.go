package postgres

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

// maxHeldGrants bounds picket.held_grants, which lifting a hold has to read.
// Past it picket.enter calls a held grant stale, which is just as final.
const maxHeldGrants = 100_000

// byEpoch keeps the planner from reading every grant to find a few, whatever its statistics say.
const byEpoch = `SET LOCAL enable_seqscan = off`

// swap applies a batch in one transaction, by compare-and-swap, and returns the
// new boot id. It only marks grants closed, which waits for no writer. It must
// not use a savepoint, in which a row's xmin would differ from its stamp.
func (t *Target) swap(ctx context.Context, batch target.Batch) (boot string, err error) {
	err = t.transact(ctx, func(tx pgx.Tx) error {
		format, err := checkFormat(ctx, tx)
		if err != nil {
			return err
		}
		batch.Open = heldBy(format, batch.Open)
		if err := movePosition(ctx, tx, batch); err != nil {
			return err
		}
		changes, err := batch.Changes(storedGrants(ctx, tx))
		if err != nil {
			return err
		}
		holds, err := replaceHolds(ctx, tx, batch.Holds)
		if err != nil {
			return err
		}
		if err := openGrants(ctx, tx, changes.Open); err != nil {
			return err
		}
		closed, err := closeGrants(ctx, tx, changes.Close)
		if err != nil {
			return err
		}
		if err := holds.remember(ctx, tx, closed); err != nil {
			return err
		}
		return tx.QueryRow(ctx, `SELECT picket.boot()`).Scan(&boot)
	})
	return boot, err
}

// movePosition locks the fence's state until the transaction ends, compares it, and lifts a seal if the batch may.
func movePosition(ctx context.Context, tx pgx.Tx, batch target.Batch) error {
	// The lock has a statement of its own, so that the next one sees all that its last holder committed.
	if _, err := tx.Exec(ctx, `SET LOCAL synchronous_commit = on; `+byEpoch+`; SELECT FROM picket.state FOR UPDATE`); err != nil {
		return err
	}
	var at fence.Position
	var boot string
	var sealed bool
	err := tx.QueryRow(ctx, `SELECT epoch, hash, picket.boot(), closed_reason IS NOT NULL OR NOT EXISTS (SELECT FROM picket.admitted) FROM picket.state`).
		Scan(&at.Epoch, &at.Hash, &boot, &sealed)
	if err != nil {
		return err
	}
	if at != batch.From || boot != batch.Boot || sealed && !batch.Unseal {
		return target.ErrConflict
	}
	if sealed {
		_, err := tx.Exec(ctx, `DELETE FROM picket.admission;
			INSERT INTO picket.admission VALUES (true, pg_current_xact_id()::xid, pg_postmaster_start_time(), picket.database_id(), picket.generation())`)
		if err != nil {
			return err
		}
	}
	_, err = tx.Exec(ctx, `UPDATE picket.state SET epoch = $1, hash = $2, closed_reason = NULL`, int64(batch.To.Epoch), batch.To.Hash)
	return err
}

// storedGrants reads the grants that are not closed. One from before a restart
// or a restore is the same as no entry, because it has to be written again.
func storedGrants(ctx context.Context, tx pgx.Tx) target.Stored {
	return func(visit func(fence.Epoch, func(fence.Entry) bool)) error {
		var epoch int64
		var usable bool
		var secretHash []byte
		var notAfter pgtype.Timestamptz
		var scope, executor, login string
		same := func(e fence.Entry) bool {
			// PostgreSQL rounds to microseconds.
			return usable && e.SecretHash == hex.EncodeToString(secretHash) && e.NotAfter.Sub(notAfter.Time).Abs() < time.Microsecond &&
				scope == strings.Join(storedScopes(e), "\n") && e.Executor == executor && e.Login == login
		}
		if _, err := tx.Exec(ctx, `SET LOCAL DateStyle = ISO`); err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `SELECT epoch,
				(xmin = stamp AND (started, database, abs(generation)) = (SELECT started, database, generation FROM picket.admitted) AND not_after > '-infinity') IS TRUE,
				secret_hash, not_after, scope, executor, coalesce(login, '')
			FROM picket.grants WHERE NOT closed`)
		_, err := pgx.ForEachRow(rows, []any{&epoch, &usable, &secretHash, &notAfter, &scope, &executor, &login}, func() error {
			visit(fence.Epoch(epoch), same)
			return nil
		})
		return err
	}
}

func openGrants(ctx context.Context, tx pgx.Tx, entries []fence.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	encoded, err := encodeEntries(entries)
	if err != nil {
		return err
	}
	if _, err = tx.Exec(ctx, mustRender("open", "$1::jsonb"), encoded); err != nil || !slices.ContainsFunc(entries, budgeted) {
		return err
	}
	_, err = tx.Exec(ctx, mustRender("open budgets", "$1::jsonb"), encoded)
	return err
}

// ended is a grant that has been closed.
type ended struct {
	Epoch  int64
	Scopes string // see [splitScopes]
}

func closeGrants(ctx context.Context, tx pgx.Tx, epochs []fence.Epoch) ([]ended, error) {
	if len(epochs) == 0 {
		return nil, nil
	}
	return queryEnded(ctx, tx, `UPDATE picket.grants SET closed = true WHERE epoch = ANY ($1::bigint[]) AND NOT closed RETURNING epoch, scope`, numbers(epochs))
}

func numbers(epochs []fence.Epoch) []int64 {
	numbers := make([]int64, len(epochs))
	for i, epoch := range epochs {
		numbers[i] = int64(epoch)
	}
	return numbers
}

func queryEnded(ctx context.Context, tx pgx.Tx, query string, args ...any) ([]ended, error) {
	rows, _ := tx.Query(ctx, query, args...)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[ended])
}

// holdSet finds out whether a hold overlaps a scope in a few look-ups, however many holds there are.
type holdSet struct {
	held map[fence.Scope]bool
	// above has each held scope and every scope that covers one.
	above map[fence.Scope]bool
}

func newHoldSet(scopes []fence.Scope) holdSet {
	h := holdSet{held: make(map[fence.Scope]bool, len(scopes)), above: make(map[fence.Scope]bool, len(scopes))}
	for _, scope := range scopes {
		h.held[scope] = true
		for outer := range scope.Lineage() {
			h.above[outer] = true
		}
	}
	return h
}

func (h holdSet) overlaps(scope fence.Scope) bool {
	for outer := range scope.Lineage() {
		if h.held[outer] {
			return true
		}
	}
	return h.above[scope]
}

func (h holdSet) reaches(g ended) bool { return slices.ContainsFunc(splitScopes(g.Scopes), h.overlaps) }

// replaceHolds writes only the holds that were placed or lifted since the last batch.
func replaceHolds(ctx context.Context, tx pgx.Tx, scopes []fence.Scope) (holdSet, error) {
	holds := newHoldSet(scopes)
	var stored, placed, lifted []string
	if err := tx.QueryRow(ctx, `SELECT ARRAY(SELECT scope FROM picket.holds)`).Scan(&stored); err != nil {
		return holds, err
	}
	known := make(map[fence.Scope]bool, len(stored))
	for _, scope := range stored {
		if known[fence.Scope(scope)] = true; !holds.held[fence.Scope(scope)] {
			lifted = append(lifted, scope)
		}
	}
	for scope := range holds.held {
		if !known[scope] {
			placed = append(placed, string(scope))
		}
	}
	if err := holds.lift(ctx, tx, lifted); err != nil {
		return holds, err
	}
	return holds, holds.place(ctx, tx, placed)
}

// place also counts as held the closed grants whose writers have not ended yet.
func (h holdSet) place(ctx context.Context, tx pgx.Tx, scopes []string) error {
	if len(scopes) == 0 {
		return nil
	}
	if _, err := tx.Exec(ctx, `INSERT INTO picket.holds SELECT unnest($1::text[])`, scopes); err != nil {
		return err
	}
	closed, err := queryEnded(ctx, tx, `SELECT epoch, scope FROM picket.grants WHERE closed LIMIT $1`, maxHeldGrants)
	if err != nil {
		return err
	}
	return h.remember(ctx, tx, closed)
}

// lift also forgets the held grants that no remaining hold overlaps.
func (h holdSet) lift(ctx context.Context, tx pgx.Tx, scopes []string) error {
	if len(scopes) == 0 {
		return nil
	}
	if _, err := tx.Exec(ctx, `DELETE FROM picket.holds WHERE scope = ANY ($1::text[])`, scopes); err != nil {
		return err
	}
	grants, err := queryEnded(ctx, tx, `SELECT epoch, scope FROM picket.held_grants`)
	if err != nil {
		return err
	}
	epochs, _ := columns(slices.DeleteFunc(grants, func(g ended) bool { return h.reaches(g) }))
	_, err = tx.Exec(ctx, `DELETE FROM picket.held_grants WHERE epoch = ANY ($1::bigint[])`, epochs)
	return err
}

// remember notes the closed grants that a hold overlaps, so that picket.enter, which knows no row's scope, can name the hold.
func (h holdSet) remember(ctx context.Context, tx pgx.Tx, closed []ended) error {
	epochs, scopes := columns(slices.DeleteFunc(closed, func(g ended) bool { return !h.reaches(g) }))
	if len(epochs) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `INSERT INTO picket.held_grants SELECT * FROM unnest($1::bigint[], $2::text[])
		LIMIT (SELECT greatest($3 - count(*), 0) FROM picket.held_grants) ON CONFLICT DO NOTHING`, epochs, scopes, maxHeldGrants)
	return err
}

func columns(grants []ended) (epochs []int64, scopes []string) {
	for _, g := range grants {
		epochs, scopes = append(epochs, g.Epoch), append(scopes, g.Scopes)
	}
	return epochs, scopes
}
