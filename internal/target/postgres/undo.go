package postgres

// An undo is one transaction of the apply login, under the undo's grant. Its data stays in
// temporary tables (sql/undo_workspace.sql), and it has four steps:
//
//   - Load the selected changes, fitted to the tables as they are now (undo_load.go).
//   - Lock their rows, work out what each is to become, and look for conflicts (undo_check.go).
//   - Write, in one statement if that can be done (undo_write.go).
//   - Read from the record what that did, triggers and cascades included, and put right what
//     differs from the plan. Only when nothing differs does it commit.
//
// Only the first step and the marks in finish know that the changes come from the record. Proposed rows go through the other steps too (rows_apply.go).

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

const (
	// undoSettings leave the search path alone, since users' triggers may need it. A row that
	// row security hid would look deleted, so that is made an error.
	undoSettings = `SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '5s'; SET LOCAL idle_in_transaction_session_timeout = '5min';
SET LOCAL row_security = off; SET LOCAL synchronous_commit = on; SET LOCAL jit = off; SET LOCAL work_mem = '32MB'; SET LOCAL xmloption = content;
SET LOCAL array_nulls = on; SET LOCAL client_min_messages = error; SET CONSTRAINTS ALL DEFERRED;` + pinSettings
	// undoAttempts is how often an undo begins when it keeps meeting other people's locks.
	undoAttempts = 3
	// rowMoved is the SQLSTATE with which locking a row fails, if someone moves it to another partition meanwhile.
	rowMoved = "40001"
	// skipRounds bounds how often leaving transactions out may bring new conflicts to light.
	skipRounds = 50
)

// workspace is an undo's transaction, with what its temporary tables hold.
type workspace struct {
	target   *Target
	tx       pgx.Tx
	applying bool
	words    words
	progress func(stage string, done, total int64)

	tables   []*recordedTable
	fittings map[string]*fitting
	// The changes to take back have n up to selected, and the undo's own follow up to last.
	selected, last   int64
	lastOwn, written int64 // the id of the last of its own changes, and their number
	recorded         bool  // they come from the record, and so were once made
	nested           bool  // users' triggers made some of the selected changes
	rekeyed          bool  // some change is of a row's key
}

// words are what messages call the work and the values that it writes, and their advice for a write outside its scopes.
type words struct{ deed, values, outside string }

var undoWords = words{deed: "undo", values: "old", outside: "name a scope that covers that too"}

// refusal is a cause for which the whole undo cannot be exact.
type refusal wire.Conflict

func (r refusal) Error() string { return r.Detail }

// errOvertaken means that someone wrote a row which could not be locked, because it was not there.
var errOvertaken = errors.New("someone else wrote one of the rows meanwhile")

// Undo implements [target.Recorder].
func (t *Target) Undo(ctx context.Context, u target.Undo) (part wire.UndoPart, err error) {
	picked, err := t.selecting(ctx, u.Selection, true)
	if err != nil {
		return part, err
	}
	if u.Grant != "" {
		err := t.inRecord(ctx, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, `INSERT INTO picket.undos VALUES ($1) ON CONFLICT DO NOTHING`, int64(u.Grant.Epoch()))
			return err
		})
		if err != nil {
			return part, err
		}
	}
	return t.inWorkspace(ctx, u.ApplyURL, u.Grant != "", undoWords, func(w *workspace, part *wire.UndoPart) error { return w.undo(ctx, picked, u, part) })
}

// inWorkspace does some work in a new workspace, and commits it if it is applying and was not refused.
func (t *Target) inWorkspace(ctx context.Context, applyURL string, applying bool, words words, work func(*workspace, *wire.UndoPart) error) (part wire.UndoPart, _ error) {
	conn, err := Connect(ctx, applyURL)
	if err != nil {
		return part, fence.Errorf(fence.Unavailable, "nothing was changed, because the apply URL does not connect: %s", fence.DetailOf(err))
	}
	defer conn.Close(ctx)
	for range undoAttempts {
		w := &workspace{target: t, applying: applying, words: words, progress: func(string, int64, int64) {}, fittings: map[string]*fitting{}}
		part, err = w.attempt(ctx, conn, work)
		if state := pgconnect.State(err); state != lockNotAvailable && state != deadlockDetected && state != rowMoved && !errors.Is(err, errOvertaken) {
			return part, pgfence.Translate(err)
		}
	}
	return part, fence.Errorf(fence.Unavailable, "nothing was changed, because other transactions keep some of the rows or tables locked. Find them in pg_stat_activity, or try again later.")
}

func (w *workspace) attempt(ctx context.Context, conn *pgx.Conn, work func(*workspace, *wire.UndoPart) error) (wire.UndoPart, error) {
	part := wire.UndoPart{State: wire.UndoPlanned, Counts: []wire.ChangeCount{}, Conflicts: []wire.Conflict{}}
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadWrite} // a plan locks no row, so it needs one snapshot
	if w.applying {
		options.IsoLevel = pgx.ReadCommitted
	}
	var err error
	if w.tx, err = conn.BeginTx(ctx, options); err != nil {
		return part, err
	}
	defer func() { _ = w.tx.Rollback(ctx) }()

	if err = w.exec(ctx, "%s", undoSettings+sqlFile("undo_workspace")); err == nil {
		err = work(w, &part)
	}
	if cause, refused := w.causeOf(err); refused {
		part.State, part.Conflicts, part.ConflictCount = wire.UndoRefused, []wire.Conflict{cause}, 1
		part.Skipped, part.SkippedCount = nil, 0
		return part, nil
	}
	if err != nil || part.State == wire.UndoRefused || !w.applying {
		return part, err
	}
	part.State = wire.UndoDone
	return part, w.tx.Commit(ctx)
}

func (w *workspace) undo(ctx context.Context, picked selection, u target.Undo, part *wire.UndoPart) (err error) {
	if w.recorded = true; u.Progress != nil {
		w.progress = u.Progress
	}
	if w.applying {
		if _, err := pgfence.Enter(ctx, w.tx, u.Grant, ""); err != nil {
			return err
		}
	}
	if part.Already, err = w.load(ctx, picked); err != nil {
		return err
	}
	if err := w.prepare(ctx); err != nil {
		return err
	}
	if err := w.count(ctx, part); err != nil {
		return err
	}
	settled, err := w.settle(ctx, u.SkipConflicts)
	if err != nil {
		return err
	}
	if err := w.report(ctx, part, u.Within, wire.MaxListed); err != nil {
		return err
	}
	switch {
	case !settled:
		part.State = wire.UndoRefused
	case w.applying:
		return w.finish(ctx)
	default:
		part.Detail = w.caveat()
	}
	return nil
}

// settle plans, and writes if it may. While it finds conflicts and may skip them, it begins
// again without their transactions. It reports whether it came to an end with none left.
func (w *workspace) settle(ctx context.Context, skip bool) (bool, error) {
	open := func() (found bool, err error) {
		err = w.tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_temp.picket_conflicts c WHERE NOT EXISTS (SELECT FROM pg_temp.picket_skipped s WHERE s.txn = c.txn))`).Scan(&found)
		return found, err
	}
	for range skipRounds {
		if err := w.check(ctx); err != nil {
			return false, err
		}
		conflicts, err := open()
		if err == nil && !conflicts && w.applying {
			conflicts, err = w.write(ctx)
		}
		if err != nil || !conflicts || !skip {
			return !conflicts, err
		}
		if err := w.exec(ctx, "%s", sqlFile("undo_skip")); err != nil {
			return false, err
		}
	}
	return false, refusal{Detail: fmt.Sprintf("leaving out the conflicting transactions brought new conflicts %d times over; select fewer changes", skipRounds)}
}

// taken is a FROM item, of the changes c that the undo takes back.
func (w *workspace) taken() string {
	return fmt.Sprintf(`(SELECT * FROM pg_temp.picket_changes c WHERE n <= %d AND NOT outside
		AND NOT EXISTS (SELECT FROM pg_temp.picket_skipped s WHERE s.txn = c.txn)) c`, w.selected)
}

// finish marks the changes as undone. It leaves nothing in the session, which a pooler may pass on.
func (w *workspace) finish(ctx context.Context) error {
	w.progress("committing", w.selected, w.selected)
	return w.exec(ctx, `SELECT picket.mark_undone(array_agg(id), '{}') FROM %[1]s WHERE op IS NOT NULL GROUP BY n >> 16;
		SELECT picket.mark_undone('{}', ARRAY(SELECT DISTINCT epoch FROM %[1]s)); DISCARD TEMP`, w.taken())
}

// caveat says what a plan cannot know.
func (w *workspace) caveat() string {
	for _, t := range w.tables {
		if t.Triggers {
			return fmt.Sprintf("%s has triggers, which a plan does not run. If they keep a row from getting exactly its %s values, the %s will be refused.", t.resource, w.words.values, w.words.deed)
		}
	}
	return ""
}

func (w *workspace) exec(ctx context.Context, format string, args ...any) error {
	_, err := w.tx.Exec(ctx, fmt.Sprintf(format, args...))
	return err
}

// causeOf tells an error that the tables, their rules or the apply login's rights gave from a failure.
// It leaves out PostgreSQL's detail, which may show omitted columns and other people's rows.
func (w *workspace) causeOf(err error) (wire.Conflict, bool) {
	if r, ok := errors.AsType[refusal](err); ok {
		return wire.Conflict(r), true
	}
	if rejected := pgfence.Translate(err); fence.CodeOf(rejected) == fence.OutOfScope {
		return wire.Conflict{Detail: fmt.Sprintf("a trigger or a cascade writes outside the scopes of the %s; %s. %s", w.words.deed, w.words.outside, fence.DetailOf(rejected))}, true
	}
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(e.Code) != 5 || strings.Contains(" 08 25 28 3D 40 53 55 57 58 F0 PK XX ", " "+e.Code[:2]+" ") {
		return wire.Conflict{}, false
	}
	cause := wire.Conflict{Detail: "PostgreSQL refused: " + e.Message}
	if e.TableName != "" {
		cause.Resource = e.SchemaName + "." + e.TableName
	}
	if e.Code == "42501" {
		cause.Detail += ". The apply login needs SELECT, INSERT, UPDATE and DELETE on the recorded tables, SELECT on those that they share " +
			"a foreign key with, TEMP on the database, and BYPASSRLS if a table has row security."
	}
	return cause, true
}
