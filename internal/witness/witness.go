// Package witness keeps a small record, outside the ledger, of how far the
// ledger has come. A restored ledger is consistent in itself; only this record
// shows that it is old. It also admits one authority at a time.
//
// A witness that is restored together with the ledger shows nothing.
package witness

import (
	"context"
	"errors"
	"time"

	"github.com/picket/picket/fence"
)

// FormatVersion is the version of [Record] that this build reads and writes.
const FormatVersion = 1

// Errors that the authority tells apart. Any other error means that the
// witness is out of reach. No error may contain a secret.
var (
	// ErrMissing means that the witness answered and has no usable record.
	ErrMissing = errors.New("the witness has no record")
	// ErrLocked means that another server has the witness.
	ErrLocked = errors.New("another server holds the witness")
	// ErrConflict means that the record is not the one that Swap expected.
	ErrConflict = errors.New("the witness's record changed")
)

// Witness is used by one goroutine at a time.
type Witness interface {
	// Lock takes or renews the right to serve, without waiting for it. Nobody
	// else can take it for the returned term, counted from before the call.
	Lock(ctx context.Context) (time.Duration, error)
	// Load returns the current record. It needs no lock.
	Load(ctx context.Context) (Record, error)
	// Swap durably stores next if the caller has the lock and the stored record's
	// serial is next.Serial-1. A missing record has the serial 0.
	Swap(ctx context.Context, next Record) error
	// Close gives up the lock.
	Close() error
}

// Warner is a [Witness] that can see trouble coming while it still works.
type Warner interface {
	// Warning says what an operator should do, or is empty.
	Warning() string
}

// Record is what a witness keeps.
type Record struct {
	Version  int            `json:"version"`
	Serial   int64          `json:"serial"`
	Ledger   string         `json:"ledger"`
	Position fence.Position `json:"position"`
	// Checkpoint is the signed head of the evidence log.
	Checkpoint string   `json:"checkpoint"`
	Targets    []Target `json:"targets"`
}

// Target lets an admit name a target that a restored ledger has forgotten.
type Target struct {
	Name     string        `json:"name"`
	Kind     string        `json:"kind"`
	Prefixes []fence.Scope `json:"prefixes"`
}
