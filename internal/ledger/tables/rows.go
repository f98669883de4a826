// Package tables is the SQL that the SQLite and PostgreSQL ledgers share: the
// rows, every read of committed state, and pruning. It never guesses: a row
// that cannot be read is an error.
//
// Times are stored as Unix nanoseconds, and text is compared byte for byte.
package tables

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

// The columns of each table, in the order that this file's functions use.
// A revision's body follows its other columns.
const (
	RecordColumns   = "kind, key, value, ended"
	EventColumns    = "seq, time, kind, scope, actor, hashes, body"
	RevisionColumns = "path, revision, time, epoch, fencing_token, executor, seq, deleted"
	ReceiptColumns  = "key, path, time, epoch, revision, executor, target, action, request_digest"
)

// Row is a row's values: int64, string, []byte or nil.
type Row []any

// Int returns a column as an integer, 0 for NULL.
func (r Row) Int(i int) int64 { n, _ := r[i].(int64); return n }

// Text returns a column as text.
func (r Row) Text(i int) string {
	if b, ok := r[i].([]byte); ok {
		return string(b)
	}
	s, _ := r[i].(string)
	return s
}

// Bytes returns a column's bytes, nil only for NULL.
func (r Row) Bytes(i int) []byte {
	b, ok := r[i].([]byte)
	if ok && b == nil {
		return []byte{}
	}
	return b
}

// Time returns a column as a time in UTC.
func (r Row) Time(i int) time.Time {
	if n := r.Int(i); n != math.MinInt64 {
		return time.Unix(0, n).UTC()
	}
	return time.Time{}
}

func (r Row) size() (n int) {
	for _, value := range r {
		switch v := value.(type) {
		case string:
			n += len(v)
		case []byte:
			n += len(v)
		}
	}
	return n
}

var earliest, latest = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)

// Nanos returns a time as it is stored. Times out of range keep their order.
func Nanos(t time.Time) int64 {
	switch {
	case t.Before(earliest):
		return math.MinInt64
	case t.After(latest):
		return math.MaxInt64
	}
	return t.UnixNano()
}

func nullable(b []byte) any {
	if b == nil {
		return nil
	}
	return b
}

// RecordRow returns the values of [RecordColumns].
func RecordRow(r ledger.Record) Row {
	var ended any
	if !r.Ended.IsZero() {
		ended = Nanos(r.Ended)
	}
	return Row{r.Kind, r.Key, nullable(r.Value), ended}
}

// Value reads the value in [RecordColumns], and reports whether there is one.
func (r Row) Value() ([]byte, bool) {
	if r == nil {
		return nil, false
	}
	return r.Bytes(2), r[2] != nil
}

// EventRow returns the values of [EventColumns].
func EventRow(e ledger.Event) Row {
	hashes := make([]byte, 0, len(e.Hashes)*tlog.HashSize)
	for _, h := range e.Hashes {
		hashes = append(hashes, h[:]...)
	}
	return Row{e.Seq, Nanos(e.Time), e.Kind, string(e.Scope), e.Actor, hashes, nullable(e.Body)}
}

// Event reads [EventColumns].
func (r Row) Event() (e ledger.Event, err error) {
	e = r.Heading()
	e.Hashes, err = r.hashes(5)
	e.Body = r.Bytes(6)
	return e, err
}

// Heading reads those of [EventColumns] that filters look at.
func (r Row) Heading() ledger.Event {
	return ledger.Event{Seq: r.Int(0), Time: r.Time(1), Kind: r.Text(2), Scope: r.scope(3), Actor: r.Text(4)}
}

func (r Row) hashes(i int) ([]tlog.Hash, error) {
	b := r.Bytes(i)
	if len(b)%tlog.HashSize != 0 {
		return nil, fmt.Errorf("%w: event %d has %d bytes of hashes", ledger.ErrDamaged, r.Int(0), len(b))
	}
	var hashes []tlog.Hash
	for ; len(b) > 0; b = b[tlog.HashSize:] {
		hashes = append(hashes, tlog.Hash(b))
	}
	return hashes, nil
}

// RevisionRow returns the values of [RevisionColumns], then the body.
func RevisionRow(r wire.Revision) Row {
	var deleted int64
	if r.Deleted {
		deleted = 1
	}
	return Row{string(r.Path), r.Revision, Nanos(r.Time), int64(r.Epoch), r.FencingToken, r.Executor, r.Seq, deleted, nullable(r.Body)}
}

// Revision reads [RevisionColumns], and the body if it follows.
func (r Row) Revision() wire.Revision {
	revision := wire.Revision{
		Path: r.scope(0), Revision: r.Int(1), Time: r.Time(2), Epoch: r.epoch(3),
		FencingToken: r.Int(4), Executor: r.Text(5), Seq: r.Int(6), Deleted: r.Int(7) != 0,
	}
	if len(r) > 8 {
		revision.Body = r.Bytes(8)
	}
	return revision
}

// ReceiptRow returns the values of [ReceiptColumns].
func ReceiptRow(r wire.Receipt) Row {
	return Row{r.Key, string(r.Path), Nanos(r.Time), int64(r.Epoch), r.Revision, r.Executor, r.Target, r.Action, r.RequestDigest}
}

// Receipt reads [ReceiptColumns].
func (r Row) Receipt() wire.Receipt {
	return wire.Receipt{
		Key: r.Text(0), Path: r.scope(1), Time: r.Time(2), Epoch: r.epoch(3), Revision: r.Int(4),
		Executor: r.Text(5), Target: r.Text(6), Action: r.Text(7), RequestDigest: r.Text(8),
	}
}

func (r Row) scope(i int) fence.Scope { return fence.Scope(r.Text(i)) }
func (r Row) epoch(i int) fence.Epoch { return fence.Epoch(r.Int(i)) }
