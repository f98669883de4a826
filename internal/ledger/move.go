package ledger

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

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

// Sink takes a ledger's rows.
type Sink interface {
	Put(Record)
	Append(Event)
	PutRevision(wire.Revision)
	PutReceipt(wire.Receipt)
}

// Movable is a ledger that was opened whatever its [Residence].
type Movable interface {
	Ledger
	// Location says where the ledger is, without secrets.
	Location() string
	Residence(ctx context.Context) (Residence, error)
	SetResidence(ctx context.Context, r Residence) error
	// Dump gives every row to the sink, in an order that all ledgers share.
	Dump(ctx context.Context, sink Sink) error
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
		// The source may have been served since, so the copy starts again.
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

func summarize(ctx context.Context, l Movable) (summary, error) {
	hash := sha256.New()
	d := digester{w: hash}
	err := l.Dump(ctx, &d)
	return summary{d.Contents, [sha256.Size]byte(hash.Sum(nil))}, err
}

// digester writes every field of every row, so that no two rows read alike.
type digester struct {
	Contents
	w io.Writer
}

func (d *digester) add(count *int64, fields any, blob []byte) {
	*count++
	fmt.Fprintf(d.w, "%#v %t %d ", fields, blob == nil, len(blob))
	_, _ = d.w.Write(blob)
}

func (d *digester) Put(r Record) {
	value := r.Value
	r.Value = nil
	d.add(&d.Records, r, value)
}

func (d *digester) Append(e Event) {
	for _, h := range e.Hashes {
		_, _ = d.w.Write(h[:])
	}
	body := e.Body
	e.Body, e.Hashes = nil, nil
	d.add(&d.Events, e, body)
}

func (d *digester) PutRevision(r wire.Revision) {
	body := r.Body
	r.Body = nil
	d.add(&d.Revisions, r, body)
}

func (d *digester) PutReceipt(r wire.Receipt) { d.add(&d.Receipts, r, nil) }

const (
	copyBatchBytes = 4 << 20
	copyRowBytes   = 512 // a guess at what a row takes besides its body
)

func copyRows(ctx context.Context, from, to Movable) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &copier{ctx: ctx, stop: stop, to: to}
	err := from.Dump(ctx, c)
	if err == nil {
		c.flush()
	}
	if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
		return cause
	}
	return err
}

// copier commits rows in batches. A failure cancels its context.
type copier struct {
	ctx   context.Context
	stop  context.CancelCauseFunc
	to    Ledger
	rows  []func(Tx)
	bytes int
}

func (c *copier) Put(r Record)                { c.add(r.Value, func(tx Tx) { tx.Put(r) }) }
func (c *copier) Append(e Event)              { c.add(e.Body, func(tx Tx) { tx.Append(e) }) }
func (c *copier) PutRevision(r wire.Revision) { c.add(r.Body, func(tx Tx) { tx.PutRevision(r) }) }
func (c *copier) PutReceipt(r wire.Receipt)   { c.add(nil, func(tx Tx) { tx.PutReceipt(r) }) }

func (c *copier) add(body []byte, write func(Tx)) {
	c.rows = append(c.rows, write)
	if c.bytes += copyRowBytes + len(body); c.bytes >= copyBatchBytes {
		c.flush()
	}
}

func (c *copier) flush() {
	tx, err := c.to.Begin(c.ctx)
	if err == nil {
		for _, write := range c.rows {
			write(tx)
		}
		err = tx.Commit()
	}
	if c.rows, c.bytes = nil, 0; err != nil {
		c.stop(err)
	}
}
