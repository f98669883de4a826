package server_test

import (
	"fmt"
	"testing"

	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestALargeLedgerIsSearchedOnlyAsFarAsNeeded(t *testing.T) {
	r := newRig(t)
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
		if read := int(r.ledger.listed.Swap(0)); len(list.Documents) != c.found || list.Next != c.next || read > c.mostRead {
			t.Errorf("%+v: found %d and read %d, and the next page is after %q", c, len(list.Documents), read, list.Next)
		}
	}

	testserver.Eventually(t, "the server to record the times of the log's full blocks", func() bool {
		var n int
		testserver.Check(t, r.ledger.Records(r.ctx, "event-times", func(string, []byte) error { n++; return nil }))
		return n == 11_000/tables.BlockEvents
	})
}
