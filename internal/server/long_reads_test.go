package server_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// countedReads counts the documents that listings read.
type countedReads struct {
	ledger.Ledger
	rows atomic.Int64
}

func (l *countedReads) Documents(ctx context.Context, under fence.Scope, after string, limit int) ([]wire.Revision, error) {
	found, err := l.Ledger.Documents(ctx, under, after, limit)
	l.rows.Add(int64(len(found)))
	return found, err
}

func TestALargeLedgerIsSearchedOnlyAsFarAsNeeded(t *testing.T) {
	r := newRig(t)
	testserver.Check(t, r.Close())
	counted := &countedReads{Ledger: r.ledger}
	r.ledger = counted
	r.start()
	a := r.own(r.a, "d")
	for n := 0; n < 11_000; {
		writes := make([]wire.Write, wire.MaxBatchWrites)
		for i := range writes {
			writes[i] = put(a, "1", "")
			writes[i].Path = fmt.Sprintf("d/%05d", n)
			n++
		}
		must(r.Batch(r.ctx, r.a, wire.BatchRequest{Writes: writes}))(t)
	}
	for _, c := range []struct {
		search, after, next string
		found, mostRead     int
	}{
		{"d/", "", "d/00009", 10, 11},
		{"7", "", "d/00072", 10, 1011},
		{"d/10999", "", "d/09999", 0, 11_000},
		{"d/10999", "d/09999", "", 1, 1000},
	} {
		list := must(r.Documents(r.ctx, r.op, wire.ListQuery{Search: c.search, After: c.after, Limit: 10}))(t)
		if read := int(counted.rows.Swap(0)); len(list.Documents) != c.found || list.Next != c.next || read > c.mostRead {
			t.Errorf("%+v: found %d and read %d, and the next page is after %q", c, len(list.Documents), read, list.Next)
		}
	}

	testserver.Eventually(t, "the server to record the times of the log's full blocks", func() bool {
		var n int
		testserver.Check(t, r.ledger.Records(r.ctx, "event-times", func(string, []byte) error { n++; return nil }))
		return n == 11_000/tables.BlockEvents
	})
}
