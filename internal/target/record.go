package target

import (
	"context"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Recorder is a target that keeps the rows which grants change, and can take them back.
// Its calls may be slow, so they must never delay Observe, Install or Seal. It leaves
// the field Target of its results empty.
type Recorder interface {
	// Collect returns some of the committed transactions that the evidence lacks, oldest first.
	// Cursor is the last one that the ledger stored along with their events, or empty. With
	// the same cursor it returns the same transactions again, and perhaps more.
	Collect(ctx context.Context, cursor string) (_ []Transaction, next string, _ error)
	// Recorded visits each collected transaction that the record still has, with a digest worked out afresh.
	Recorded(ctx context.Context, visit func(Transaction) error) error
	// Changes returns the selected changes after a cursor, a transaction at a time. It has all that
	// committed before the call, and a later call with next misses none. A page may be shorter
	// than limit if its rows are large; only an empty one is the end.
	Changes(ctx context.Context, s Selection, after string, limit int) (_ []wire.Change, next string, _ error)
	// CountChanges counts the selected changes of each resource.
	CountChanges(ctx context.Context, s Selection) ([]wire.ChangeCount, error)
	// UndoScopes returns at most limit scopes, none overlapping another, that cover
	// every row which undoing the selection may write. It is empty if nothing is left to undo.
	UndoScopes(ctx context.Context, s Selection, limit int) ([]fence.Scope, error)
	// Undo takes the selected changes back in one transaction, or without a grant only plans that.
	// Conflicts are a result, not an error. After an error it is unknown whether the
	// transaction committed, and calling again changes nothing twice.
	Undo(ctx context.Context, u Undo) (wire.UndoPart, error)
	// PruneChanges deletes whole collected transactions older than before, and counts their changes.
	PruneChanges(ctx context.Context, before time.Time) (int64, error)
	// RecordSize takes about the same time whatever the size.
	RecordSize(ctx context.Context) (wire.RecordSize, error)
}

// Selection picks the changes that match all of its fields. A zero field matches every change.
type Selection struct {
	// Scope must cover the row before or after the change.
	Scope    fence.Scope
	Epochs   []fence.Epoch
	Executor string
	Since    time.Time
	// Within are the caller's prefixes. They must cover the row both before and after.
	Within []fence.Scope
}

// Transaction is what one grant changed in one transaction at a target. It holds no value of a row.
type Transaction struct {
	ID       string // as in [wire.Change]
	Epoch    fence.Epoch
	Executor string
	Scope    fence.Scope // the narrowest that covers its rows
	Time     time.Time
	Changes  int64
	Digest   string // salted, so that a short row cannot be guessed from it
}

// Undo is one request to take changes back.
type Undo struct {
	Selection
	SkipConflicts bool
	// ApplyURL is the ordinary login as which an [Applier] reads and writes users' rows.
	ApplyURL string
	// Grant is the undo's own, and is open at the target. If it is empty, nothing is changed.
	Grant fence.Grant
	// Progress, if set, hears of each stage, and of how many changes it has done.
	Progress func(stage string, done, total int64)
}
