package ledger

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"

	"github.com/picket/picket/wire"
)

// The states of a [Residence].
const (
	Live     = "live"
	Arriving = "arriving"
	Moved    = "moved"
)

// Residence says whether this copy of a ledger is the one to use.
type Residence struct {
	State string
	Move  string // identifies the latest move that it took part in
	Peer  string // the other end of that move
}

// Check returns nil for a ledger that may be served, and otherwise [ErrMoved].
func (r Residence) Check() error {
	switch r.State {
	case Live:
		return nil
	case Moved:
		return fmt.Errorf("%w: it went to %s. Use that ledger", ErrMoved, r.Peer)
	default:
		return fmt.Errorf("%w: it has not finished arriving from %s. Run the same picket ledger move again", ErrMoved, r.Peer)
	}
}

// Movable is a ledger that was opened whatever its [Residence].
type Movable interface {
	Ledger
	// Location says where the ledger is, without secrets.
	Location() string
	Residence(ctx context.Context) (Residence, error)
	SetResidence(ctx context.Context, r Residence) error
	// Dump calls fn for every row, in an order that all ledgers share. A row is a
	// Record, an Event, a wire.Revision or a wire.Receipt.
	Dump(ctx context.Context, fn func(row any) error) error
	// Clear deletes every row.
	Clear(ctx context.Context) error
}

// Contents counts a ledger's rows. Events include the hashes that pruning kept.
type Contents struct {
	Records   int64 `json:"records"`
	Events    int64 `json:"events"`
	Revisions int64 `json:"revisions"`
	Receipts  int64 `json:"receipts"`
}

// Move copies everything to an empty ledger, compares the two, retires the
// source, and only then lets the destination be served. Wherever it stops, at
// most one of them is usable, and calling it again finishes the move.
func Move(ctx context.Context, from, to Movable) (Contents, error) {
	source, err := from.Residence(ctx)
	if err != nil {
		return Contents{}, err
	}
	destination, err := to.Residence(ctx)
	if err != nil {
		return Contents{}, err
	}
	move := source.Move
	resumed := move != "" && move == destination.Move
	switch {
	case resumed && source.State == Moved && destination.State == Live:
		found, err := summarize(ctx, to)
		return found.Contents, err
	case resumed && source.State == Moved && destination.State == Arriving:
	case source.State != Live:
		return Contents{}, fmt.Errorf("%s: %w", from.Location(), source.Check())
	case resumed && destination.State == Arriving:
		// A server may have written to the source since the last attempt, so the copy starts again.
		if err = to.Clear(ctx); err == nil {
			err = copyRows(ctx, from, to)
		}
	default:
		if move, err = beginMove(ctx, from, to, destination); err == nil {
			err = copyRows(ctx, from, to)
		}
	}
	if err != nil {
		return Contents{}, err
	}
	return finishMove(ctx, from, to, move)
}

func beginMove(ctx context.Context, from, to Movable, destination Residence) (move string, err error) {
	found, err := summarize(ctx, to)
	if err != nil {
		return "", err
	}
	if destination.State != Live || found.Contents != (Contents{}) {
		return "", fmt.Errorf("%w at %s, and a move overwrites nothing. Choose an empty destination", ErrExists, to.Location())
	}
	move = rand.Text()
	if err := from.SetResidence(ctx, Residence{Live, move, to.Location()}); err != nil {
		return "", err
	}
	return move, to.SetResidence(ctx, Residence{Arriving, move, from.Location()})
}

func finishMove(ctx context.Context, from, to Movable, move string) (Contents, error) {
	want, err := summarize(ctx, from)
	if err != nil {
		return Contents{}, err
	}
	got, err := summarize(ctx, to)
	if err != nil {
		return Contents{}, err
	}
	if got != want {
		return Contents{}, fmt.Errorf("the copy at %s differs from %s, so it will not be served. Run the move again", to.Location(), from.Location())
	}
	if err = from.SetResidence(ctx, Residence{Moved, move, to.Location()}); err == nil {
		err = to.SetResidence(ctx, Residence{Live, move, from.Location()})
	}
	if err != nil {
		return Contents{}, fmt.Errorf("the copy is complete, but the move is not: %w. Run the same move again", err)
	}
	return got.Contents, nil
}

type summary struct {
	Contents
	digest [sha256.Size]byte
}

// summarize counts a ledger's rows and hashes every field of each.
func summarize(ctx context.Context, l Movable) (s summary, err error) {
	hash := sha256.New()
	err = l.Dump(ctx, func(row any) error {
		var body []byte // hashed as it is, since printing it would be slow
		switch r := row.(type) {
		case Record:
			s.Records++
			body, r.Value = r.Value, nil
			row = r
		case Event:
			s.Events++
			for _, h := range r.Hashes {
				hash.Write(h[:])
			}
			body, r.Body, r.Hashes = r.Body, nil, nil
			row = r
		case wire.Revision:
			s.Revisions++
			body, r.Body = r.Body, nil
			row = r
		case wire.Receipt:
			s.Receipts++
		}
		fmt.Fprintf(hash, "%#v %t %d ", row, body == nil, len(body))
		_, err := hash.Write(body)
		return err
	})
	s.digest = [sha256.Size]byte(hash.Sum(nil))
	return s, err
}

const (
	copyBatchBytes = 4 << 20
	copyRowBytes   = 512 // a guess at what a row takes besides its body
)

// copyRows copies every row, in transactions of about copyBatchBytes.
func copyRows(ctx context.Context, from, to Movable) error {
	tx, err := to.Begin(ctx)
	if err != nil {
		return err
	}
	size := 0
	err = from.Dump(ctx, func(row any) error {
		if size += copyRowBytes + put(tx, row); size < copyBatchBytes {
			return nil
		}
		if err := tx.Commit(); err != nil {
			return err
		}
		next, err := to.Begin(ctx)
		if err == nil {
			tx, size = next, 0
		}
		return err
	})
	if err != nil {
		tx.Rollback()
		return err
	}
	return tx.Commit()
}

// put writes a row from Dump, and returns the length of its body.
func put(tx Tx, row any) int {
	switch r := row.(type) {
	case Record:
		tx.Put(r)
		return len(r.Value)
	case Event:
		tx.Append(r)
		return len(r.Body)
	case wire.Revision:
		tx.PutRevision(r)
		return len(r.Body)
	}
	tx.PutReceipt(row.(wire.Receipt))
	return 0
}
