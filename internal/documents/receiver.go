// Package documents is the built-in receiver: JSON documents with revisions and
// receipts, kept in the ledger. A write is a PUT, a JSON Patch (RFC 6902), a merge
// patch (RFC 7396) or a DELETE.
//
// A write is checked and stored in a step on the server's writer. Reads, and the
// parsing of large writes, run on the caller's goroutine, so that no hold waits for them.
//
// Numbers, strings and the order of keys are never rewritten. A change applies
// whole or not at all, in bounded time and memory, and every refusal is a
// [*fence.Error] that names its cause.
package documents

import (
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
)

// Receiver serves the documents of one ledger. It is safe for concurrent use.
type Receiver struct {
	host     Host
	ledger   ledger.Reader
	preparer *Preparer
}

// NewReceiver returns a receiver that reads from l and writes through host.
func NewReceiver(host Host, l ledger.Reader) *Receiver { return &Receiver{host, l, NewPreparer()} }

// Host runs a receiver's steps on the server's writer. After an error, a step may or may not have run.
type Host struct {
	// Authorise runs a check that only reads, and returns the scopes that it allows.
	Authorise func(context.Context, auth.Identity, func(*authority.Authority) ([]fence.Scope, error)) ([]fence.Scope, error)
	// Commit runs a step and commits it. The step reports whether it accepted any write.
	Commit func(context.Context, func(Step) bool) error
}

// Step is one turn on the writer.
type Step struct {
	*authority.Authority
	Tx ledger.Tx
	// Refusal, if set, is why the ledger takes no documents at the moment.
	Refusal error
	// Load counts the bytes that the transaction stores, and HasRoom reports whether it may take another write.
	Load    *int
	HasRoom func() bool
}
