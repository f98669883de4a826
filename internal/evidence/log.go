// Package evidence makes the ledger's events an append-only Merkle log (RFC
// 6962) with signed checkpoints, exports it, and verifies an export offline.
//
// An export that verifies holds exactly the events that the key's holder
// signed. The key is in the ledger, so whoever can rewrite the ledger can sign
// another history; only a checkpoint kept elsewhere, such as the witness's, shows that.
package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

// ErrPruned means that the hashes needed for an answer went with pruned events.
var ErrPruned = errors.New("that part of the evidence log was pruned")

// Log is the growing end of the log, for one goroutine. It runs ahead of the
// ledger: after a failed commit, open a new one.
type Log struct {
	edge edge
	// next is encoded where it is, which saves a copy on the heap for each event.
	next wire.Event
}

// Open reads the right edge of the stored tree.
func Open(ctx context.Context, r ledger.Reader) (*Log, error) {
	_, last, err := r.Extent(ctx)
	if err != nil {
		return nil, fmt.Errorf("opening the evidence log: %w", err)
	}
	e, err := readEdge(ctx, r, last)
	if err != nil {
		return nil, fmt.Errorf("opening the evidence log at event %d: %w", last, err)
	}
	return &Log{edge: e}, nil
}

// Append gives e the next seq and returns the row to store. It does no I/O.
// A pruned event must set EventsThrough, or later exports will not verify.
func (l *Log) Append(e wire.Event) ledger.Event {
	e.Seq, e.Time = l.edge.size+1, e.Time.UTC()
	l.next = e
	body, err := json.Marshal(&l.next)
	if err != nil { // only a year that RFC 3339 cannot write
		e.Time = time.Unix(0, 0)
		return l.Append(e)
	}
	hashes := make([]tlog.Hash, 0, 1+bits.TrailingZeros64(uint64(e.Seq)))
	return ledger.Event{Seq: e.Seq, Time: e.Time, Kind: e.Kind, Scope: e.Scope, Actor: e.Actor,
		Body: body, Hashes: l.edge.push(1, tlog.RecordHash(body), hashes)}
}

// Size returns the last seq.
func (l *Log) Size() int64 { return l.edge.size }

// Tree returns the size and root hash of all that was appended.
func (l *Log) Tree() tlog.Tree { return l.edge.tree() }

// Contains reports whether tree is a prefix of the stored log, or returns [ErrPruned] if it cannot tell.
func Contains(ctx context.Context, r ledger.Reader, tree tlog.Tree) (bool, error) {
	first, last, err := r.Extent(ctx)
	if err != nil || tree.N < 0 || tree.N > last {
		return false, err
	}
	e, err := readEdge(ctx, r, tree.N)
	if err != nil && tree.N < first-1 && ctx.Err() == nil {
		return false, fmt.Errorf("%w: it starts at event %d, and the checkpoint is of event %d", ErrPruned, first, tree.N)
	}
	return err == nil && e.tree() == tree, err
}

func readEdge(ctx context.Context, r ledger.Reader, size int64) (edge, error) {
	hashes, err := readHashes(ctx, r, span{0, size}.indexes())
	return edge{size, hashes}, err
}

func readHashes(ctx context.Context, r ledger.Reader, indexes []int64) ([]tlog.Hash, error) {
	if len(indexes) == 0 {
		return nil, nil
	}
	hashes, err := r.Hashes(ctx, indexes)
	if err == nil && len(hashes) != len(indexes) {
		err = fmt.Errorf("%w: %d of %d hashes are stored", ledger.ErrDamaged, len(hashes), len(indexes))
	}
	return hashes, err
}
