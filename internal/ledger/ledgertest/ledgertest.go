// Package ledgertest is the suite that every ledger must pass, and the rows
// that tests of ledgers share.
package ledgertest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// Backend is a kind of ledger.
type Backend struct {
	// Location returns a new place where a ledger can be created.
	Location     func(t testing.TB) string
	Create, Open func(ctx context.Context, location string) (ledger.Ledger, error)
	OpenForMove  func(ctx context.Context, location string) (ledger.Movable, error)
	Exists       func(ctx context.Context, location string) (bool, error)
	// SQL runs a statement on the ledger's tables, as an outside program.
	SQL func(t testing.TB, location, statement string)
}

// Run runs the suite.
func Run(t *testing.T, b Backend) {
	for name, test := range map[string]func(*testing.T, Backend){
		"never created implicitly":      testLifecycle,
		"newer or damaged is refused":   testRefusals,
		"records":                       testRecords,
		"documents and receipts":        testDocuments,
		"listing documents":             testListing,
		"only commits are seen":         testIsolation,
		"a failed insert undoes all":    testFailedInsert,
		"event filters":                 testEventFilters,
		"a search by time skips blocks": testEventTimes,
		"a follower misses no event":    testFollower,
		"pruning by age":                testPruneByAge,
		"pruning events keeps proofs":   testPruneEvents,
		"a move resumes after any step": testMove,
		"a move overwrites nothing":     testMoveRefusals,
	} {
		t.Run(name, func(t *testing.T) { test(t, b) })
	}
}

// New creates a ledger that is closed when the test ends.
func (b Backend) New(t testing.TB) (l ledger.Ledger, location string) {
	t.Helper()
	location = b.Location(t)
	l, err := b.Create(t.Context(), location)
	OK(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l, location
}

// Reopen opens a ledger that is closed when the test ends.
func (b Backend) Reopen(t testing.TB, location string) ledger.Ledger {
	t.Helper()
	l, err := b.Open(t.Context(), location)
	OK(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// Refuses checks that Open fails with an error that has all the phrases.
func (b Backend) Refuses(t testing.TB, location string, want error, phrases ...string) {
	t.Helper()
	l, err := b.Open(t.Context(), location)
	if err == nil {
		_ = l.Close()
	}
	Is(t, err, want, phrases...)
}

// These are the checks that tests of ledgers make most.
var OK, Is = testserver.Check, testserver.Is

// Try runs fn in a transaction and commits it.
func Try(l ledger.Ledger, fn func(tx ledger.Tx)) error {
	tx, err := l.Begin(context.Background())
	if err != nil {
		return err
	}
	fn(tx)
	return tx.Commit()
}

// Commit is a [Try] that must succeed.
func Commit(t testing.TB, l ledger.Ledger, fn func(tx ledger.Tx)) {
	t.Helper()
	OK(t, Try(l, fn))
}

// Never tells Tidy that no request is waiting for the ledger.
func Never() bool { return false }

// Last returns the last seq.
func Last(t testing.TB, l ledger.Reader) int64 { return extent(t, l)[1] }

// at returns the nth second of the tests' day.
func at(n int64) time.Time { return time.Date(2030, 1, 2, 0, 0, int(n), 123456789, time.UTC) }

var (
	documentBody = []byte(`"` + strings.Repeat("d", 254) + `"`)
	eventBody    = []byte(`"` + strings.Repeat("e", 280) + `"`)
	digest       = strings.Repeat("0f", 32)
)

func event(seq int64, scope fence.Scope) ledger.Event {
	return ledger.Event{Seq: seq, Time: at(seq), Kind: "write", Scope: scope, Actor: "agent-a", Body: eventBody, Hashes: []tlog.Hash{{byte(seq)}}}
}

func revision(path fence.Scope, n int64) wire.Revision {
	return wire.Revision{Path: path, Revision: n, Time: at(n), Epoch: 7, FencingToken: 9, Executor: "agent-a", Seq: n + 10, Body: documentBody}
}

func receipt(path fence.Scope, key string, n int64) wire.Receipt {
	return wire.Receipt{Path: path, Key: key, Revision: n, Epoch: 7, Executor: "agent-a", Time: at(n), RequestDigest: digest}
}

// Write does what the server does for one fenced write of 256 bytes with a receipt.
func Write(tx ledger.Tx, path fence.Scope, seq int64) {
	key := fmt.Sprintf("%016x", uint64(seq)*0x9e3779b97f4a7c15) // scattered over the index
	if _, done := tx.Receipt(path, key); done {
		return
	}
	latest, _ := tx.Latest(path, false)
	r := revision(path, latest.Revision+1)
	r.Time, r.Seq = at(seq), seq
	tx.PutRevision(r)
	tx.PutReceipt(receipt(path, key, seq))
	tx.Append(event(seq, path))
}

// Fill adds n writes, spread over a number of documents.
func Fill(t testing.TB, l ledger.Ledger, n, documents int64) {
	t.Helper()
	seq := Last(t, l)
	for end := seq + n; seq < end; {
		Commit(t, l, func(tx ledger.Tx) {
			for range min(end-seq, 10_000) {
				seq++
				Write(tx, draft(seq%documents), seq)
			}
		})
	}
}

func draft(n int64) fence.Scope { return fence.Scope(fmt.Sprint("drafts/", n)) }
