// Package ledger is the authority's durable state: its records, the evidence
// log, the documents and their receipts, all changed in one transaction.
//
// One server at a time writes to a ledger. Nothing is durable before Commit
// returns nil, and after any error from Commit only a fresh read tells what
// was kept. A ledger is never created implicitly.
package ledger

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Errors that callers tell apart, with [errors.Is].
var (
	ErrMissing = errors.New("no ledger")
	ErrExists  = errors.New("a ledger already exists")
	ErrDamaged = errors.New("the ledger is damaged")
	ErrLocked  = errors.New("another server has the ledger")
	ErrNewer   = errors.New("a newer Picket wrote the ledger")
	// ErrMoved means that the ledger is the source of a move, or its unfinished destination.
	ErrMoved = errors.New("the ledger cannot be used because of a move")
	// ErrDeposed means that another server has taken over. It is final for this Ledger.
	ErrDeposed = errors.New("another server has taken over the ledger")
	// ErrFull means that the disk is full. The reserve has been freed, so a retry may fit.
	ErrFull = errors.New("the ledger's disk is full")
	// ErrUnsupported means that this kind of ledger cannot do that.
	ErrUnsupported = errors.New("not supported by this ledger")
)

// ReadError is the refusal of a request whose read of the ledger failed.
func ReadError(err error) error {
	return fence.Errorf(fence.Unavailable, "The ledger could not be read: %v. Try again.", err)
}

// Ledger is written by one goroutine, through Begin. The Reader's methods may
// run beside it, and see only what has committed.
type Ledger interface {
	Reader
	// Begin starts the one open transaction.
	Begin(ctx context.Context) (Tx, error)
	// Reserve returns nil if the disk space set aside for holds is in place,
	// taking it again if need be, and otherwise ErrFull. It is cheap to call.
	Reserve() error
	// Tidy takes one short step of the work that commits leave for later. For the SQLite
	// ledger that is moving rows from its journal to their tables. Call it between transactions.
	//
	// Normally it waits until enough work has gathered; idle says that the server has nothing
	// else to do, so any amount is worth it. The step ends early once wanted reports that a
	// request needs the ledger, unless too much work has piled up.
	//
	// An error means that the tables refuse rows. What has committed is safe, and holds and
	// grants can still commit, but the caller should refuse document writes until Tidy succeeds.
	Tidy(idle bool, wanted func() bool) error
	// Backup writes a consistent copy that opens as a ledger, or returns ErrUnsupported.
	Backup(ctx context.Context, w io.Writer) error
	Close() error
}

// Record is a piece of the authority's state, opaque to the ledger. Keys are
// UTF-8 without NUL, up to 2,000 bytes.
type Record struct {
	Kind  string
	Key   string
	Value []byte // nil deletes the record
	// Ended, if set, lets Prune delete the record once it is old enough.
	Ended time.Time
}

// Event is a stored event. Body is the exact JSON that the Merkle log covers,
// and the other fields repeat what queries need.
type Event struct {
	Seq   int64
	Time  time.Time
	Kind  string
	Scope fence.Scope
	Actor string
	Body  []byte // nil once pruned
	// Hashes is what tlog.StoredHashes returns for record Seq-1: the leaf's hash,
	// then that of each subtree which this leaf completes.
	Hashes []tlog.Hash
}

// Tx reads its own writes. After its first failure its methods do nothing and
// find nothing, and Err and Commit return that failure. So "not found" means
// nothing until Err or Commit has returned nil. Bytes that go in or come out
// may be shared with the ledger, and must not be changed.
type Tx interface {
	Err() error

	Get(kind, key string) ([]byte, bool)
	Put(r Record)
	Append(e Event)

	// Latest returns a document's newest revision, which may be a deletion. It
	// may leave Body out unless withBody is set.
	Latest(path fence.Scope, withBody bool) (wire.Revision, bool)
	PutRevision(r wire.Revision)
	Receipt(path fence.Scope, key string) (wire.Receipt, bool)
	PutReceipt(r wire.Receipt)

	// Prune deletes about limit rows at most. Call it until it finds nothing.
	Prune(p Prune, limit int) wire.Pruned

	// Commit also proves, even when nothing was written, that this server still has the ledger.
	Commit() error
	Rollback()
}

// Prune says what to forget. A revision stays until the one that replaced it is old too,
// since undoing that one needs it. So each document's newest revision always stays.
type Prune struct {
	// Before, if set, selects ended records, receipts and revisions.
	Before time.Time
	// KeepReceiptsFrom spares receipts with this epoch or a later one, whose grants may be open.
	KeepReceiptsFrom fence.Epoch
	// EventsThrough drops the events up to this seq. Those of them whose hashes
	// make up the tree of that size stay, without Body, for proofs of later events.
	EventsThrough int64
}

// Reader reads committed state. The bytes that it returns must not be changed.
type Reader interface {
	// Records calls fn for each record of a kind.
	Records(ctx context.Context, kind string, fn func(key string, value []byte) error) error
	// RecordsAfter is Records for those whose keys are above after, in the order of their keys.
	// With "" it leaves out nothing.
	RecordsAfter(ctx context.Context, kind, after string, fn func(key string, value []byte) error) error
	// Extent returns the first seq that is not pruned, and the last seq; 1 and 0 for an empty log.
	Extent(ctx context.Context) (first, last int64, err error)
	// Events returns matching events in order of seq, never pruned ones.
	Events(ctx context.Context, f EventFilter) ([]Event, error)
	// TimeRecords returns the next few records, if any are missing, that let Events skip
	// the parts of the log outside a filter's times. The caller puts them in a transaction.
	TimeRecords(ctx context.Context) ([]Record, error)
	// Hashes is a tlog.HashReader's ReadHashes. A hash that is not stored is an error.
	Hashes(ctx context.Context, indexes []int64) ([]tlog.Hash, error)

	// Revision returns one revision with its body, the newest for 0, or nil.
	Revision(ctx context.Context, path fence.Scope, revision int64) (*wire.Revision, error)
	// Revisions lists those below before (0: all), newest first, without bodies.
	Revisions(ctx context.Context, path fence.Scope, before int64, limit int) ([]wire.Revision, error)
	// Documents lists the newest revision of each document that is not deleted,
	// at or beneath under and bytewise after after, without bodies.
	Documents(ctx context.Context, under fence.Scope, after string, limit int) ([]wire.Revision, error)
	// FindReceipt returns a receipt, or nil.
	FindReceipt(ctx context.Context, path fence.Scope, key string) (*wire.Receipt, error)
}

// EventFilter selects events; a zero field selects all.
type EventFilter struct {
	// Scopes selects events whose scope overlaps any of them. Events without a
	// scope are selected only when it is empty.
	Scopes        []fence.Scope
	Actor, Kind   string
	Since, Until  time.Time // Since <= time < Until
	After, Before int64     // After < seq < Before
	// Newest takes the last Limit matches instead of the first.
	Newest bool
	Limit  int
}

// Matches reports whether the filter selects an event, whatever its Limit.
func (f EventFilter) Matches(e Event) bool {
	return e.Seq > f.After && (f.Before <= 0 || e.Seq < f.Before) &&
		(f.Actor == "" || f.Actor == e.Actor) && (f.Kind == "" || f.Kind == e.Kind) &&
		(f.Since.IsZero() || !e.Time.Before(f.Since)) && (f.Until.IsZero() || e.Time.Before(f.Until)) &&
		(len(f.Scopes) == 0 || slices.ContainsFunc(f.Scopes, e.Scope.Overlaps))
}
