package target

import (
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// The methods of the requests that two kinds of grant carry. A request keeps a grant closed at
// every other receiver, and nobody can approve one with these methods.
const (
	// MethodRehearse marks a grant under which nothing may commit.
	MethodRehearse = "REHEARSE"
	// MethodApply marks the grant with which the server applies approved rows. Its secret never leaves the server.
	MethodApply = "APPLY"
)

// Rehearser is a target where a worker can rehearse changes to rows, and which keeps those rows so
// that they can be proposed. As with a [Recorder], its calls must never delay Observe, Install or Seal.
type Rehearser interface {
	// Rehearsal returns what was rehearsed under the grant with an epoch, or a not_found error.
	Rehearsal(ctx context.Context, epoch fence.Epoch) (Rehearsal, error)
	// SweepRehearsals deletes the rows that are not needed any more. Unfinished is given
	// the names of actions that have rows here, and returns those that are not finished.
	SweepRehearsals(ctx context.Context, unfinished func(actions []string) ([]string, error)) error
}

// Rehearsal is the rows that one rehearsal would have changed. It leaves the field Target of its results empty.
type Rehearsal interface {
	Executor() string
	Summary() wire.RowSummary
	// Page returns rows from an offset on: at least one, and fewer than limit if they are large.
	Page(offset, limit int) []wire.RowChange
	// Propose keeps the rows until an action is finished. It refuses rows that another
	// action has, and rows that would pass [wire.MaxProposedBytes].
	Propose(ctx context.Context, action string) error
	// Apply writes exactly these rows in one transaction, with a receipt under the action's name, or without a
	// grant only looks whether it could. Conflicts are a result, and it lists them all. After an error
	// that has no code it is unknown whether the transaction committed.
	Apply(ctx context.Context, a Application) (wire.UndoPart, error)
}

// Application is one request to apply rehearsed rows.
type Application struct {
	Action string
	// ApplyURL is the ordinary login as which users' rows are read and written.
	ApplyURL string
	// Grant is open at the target, with [MethodApply]. If it is empty, nothing is changed.
	Grant fence.Grant
	// Within are the prefixes of whoever will read the conflicts.
	Within []fence.Scope
}
