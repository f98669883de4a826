package ledgertest

import (
	"context"
	"errors"
	"testing"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var errCrash = errors.New("crash")

// crashing fails every write from the nth on, as if the process had died.
type crashing struct {
	ledger.Movable
	writesLeft *int
}

func (c crashing) crashed() bool { *c.writesLeft--; return *c.writesLeft < 0 }

func (c crashing) Begin(ctx context.Context) (ledger.Tx, error) {
	if c.crashed() {
		return nil, errCrash
	}
	return c.Movable.Begin(ctx)
}

func (c crashing) SetResidence(ctx context.Context, r ledger.Residence) error {
	if c.crashed() {
		return errCrash
	}
	return c.Movable.SetResidence(ctx, r)
}

// lossy drops the receipts that are written to it.
type lossy struct{ ledger.Movable }
type lossyTx struct{ ledger.Tx }

func (lossyTx) PutReceipt(wire.Receipt) {}

func (l lossy) Begin(ctx context.Context) (ledger.Tx, error) {
	tx, err := l.Movable.Begin(ctx)
	return lossyTx{tx}, err
}

type site struct {
	Backend
	location string
}

func (b Backend) emptySite(t *testing.T) site {
	l, location := b.New(t)
	OK(t, l.Close())
	return site{b, location}
}

func (s site) dump(t *testing.T) (all []any) {
	l, err := s.OpenForMove(t.Context(), s.location)
	OK(t, err)
	keep := func(row any) error { all = append(all, row); return nil }
	OK(t, errors.Join(l.Dump(t.Context(), keep), l.Close()))
	return all
}

// write adds n writes if the ledger opens, and reports whether it did.
func (s site) write(t *testing.T, n int64) bool {
	l, err := s.Open(t.Context(), s.location)
	if err != nil {
		Is(t, err, ledger.ErrMoved)
		return false
	}
	Fill(t, l, n, 7)
	OK(t, l.Close())
	return true
}

func move(t *testing.T, from, to site, wrap func(ledger.Movable) ledger.Movable) (ledger.Contents, error) {
	var ends []ledger.Movable
	for _, s := range []site{from, to} {
		l, err := s.OpenForMove(t.Context(), s.location)
		OK(t, err)
		defer l.Close()
		if wrap != nil {
			l = wrap(l)
		}
		ends = append(ends, l)
	}
	return ledger.Move(t.Context(), ends[0], ends[1])
}

func testMove(t *testing.T, b Backend) { RunMove(t, b, b) }

// RunMove moves a pruned ledger, stopping after one more write each time.
func RunMove(t *testing.T, source, destination Backend) {
	l, location := source.New(t)
	Fill(t, l, 1100, 7)
	Commit(t, l, func(tx ledger.Tx) {
		tx.Put(ledger.Record{Kind: "grant", Key: awkward, Value: []byte{}})
		tx.Put(ledger.Record{Kind: "grant", Key: "ended", Value: []byte("x"), Ended: at(5)})
		tx.PutRevision(wire.Revision{Path: "deleted", Revision: 2, Deleted: true})
	})
	prune(t, l, ledger.Prune{EventsThrough: 11}, 100)
	OK(t, l.Close())
	from, to := site{source, location}, destination.emptySite(t)

	var want []any
	var writes int64 = 1100
	var neither bool
	// A first attempt writes twice before the copy; one that resumes does not.
	for _, allowed := range []int{0, 1, 2, 1, 2, 0} {
		_, err := move(t, from, to, func(l ledger.Movable) ledger.Movable { return crashing{l, &allowed} })
		Is(t, err, errCrash)
		served := from.write(t, 1) // as a server that is started by mistake would
		if served {
			writes++
			want = from.dump(t)
		}
		if len(to.dump(t)) > 0 && to.write(t, 0) {
			t.Fatal("an unfinished copy can be served")
		}
		neither = neither || !served
	}
	testserver.Equal(t, "stopped between the last two steps", neither, true)
	for range 2 {
		contents, err := move(t, from, to, nil)
		OK(t, err)
		testserver.Equal(t, "contents", contents, ledger.Contents{Records: 2, Events: writes - 11 + 3, Revisions: writes + 1, Receipts: writes})
	}
	testserver.Equal(t, "rows", to.dump(t), want)
	moved := destination.Reopen(t, to.location)
	testserver.Equal(t, "extent", extent(t, moved), [2]int64{12, writes})
	Fill(t, moved, 1, 7)
	source.Refuses(t, from.location, ledger.ErrMoved, moved.(ledger.Movable).Location())
}

func testMoveRefusals(t *testing.T, b Backend) {
	from, used, to := b.emptySite(t), b.emptySite(t), b.emptySite(t)
	from.write(t, 3)
	used.write(t, 1)
	_, err := move(t, from, used, nil)
	Is(t, err, ledger.ErrExists, "empty destination")
	testserver.Equal(t, "rows at the destination", len(used.dump(t)), 3)

	_, err = move(t, from, to, func(l ledger.Movable) ledger.Movable { return lossy{l} })
	testserver.Fails(t, err, "differs from")
	testserver.Equal(t, "source and destination open", []bool{from.write(t, 0), to.write(t, 0)}, []bool{true, false})
	_, err = move(t, used, to, nil)
	Is(t, err, ledger.ErrExists)

	_, err = move(t, from, to, nil)
	OK(t, err)
	_, err = move(t, from, b.emptySite(t), nil)
	Is(t, err, ledger.ErrMoved, "it went to")
}
