package targettest

import (
	"fmt"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

// inSecondScope runs a test with grants whose first scope is one that it never writes to.
func inSecondScope(test func(*world)) func(*world) {
	return func(w *world) {
		w.first = "elsewhere/1"
		test(w)
	}
}

func testSeveralScopes(w *world) {
	first, second, third := w.start(), w.protect(w.create("second", scopeB)), w.protect(w.create("third", "drafts/2"))
	also := []fence.Scope{scopeA, "drafts/2/lines"}
	for len(also) < fence.MaxGrantScopes-1 {
		also = append(also, fence.Scope(fmt.Sprintf(`"Äpfel", {%d}\`, len(also))))
	}
	g := w.open(w.mint("drafts/2/notes", also...))
	w.accepts(w.write(g, first))
	w.rejectsAsOutside(w.write(g, second))
	w.rejectsAsOutside(w.write(g, third))
	w.close(g)

	g, other := w.open(w.mint(scopeA, "drafts/2")), w.open(w.mint(scopeB))
	w.install(target.Batch{Reset: true, Open: []fence.Entry{g.Entry, other.Entry}})
	w.accepts(w.write(g, first))
	w.accepts(w.write(g, third))
	w.rejectsAsOutside(w.write(g, second))
	if w.last.Upgrade != "" {
		w.t.Fatalf("a new fence asks for an upgrade: %s", w.last.Upgrade)
	}

	w.close(g, "drafts/2")
	w.rejects(w.write(g, first), fence.StaleOrUnknownEpoch)
	w.rejects(w.write(g, third), fence.ReceiverHeld)
	w.accepts(w.write(other, second))
}

// rejectsAsOutside is for a write beyond a grant with several scopes. A credential does
// not list them, so its target can only say that the grant is not open there.
func (w *world) rejectsAsOutside(attempt Write) {
	w.t.Helper()
	if attempt.Credential != nil {
		w.rejects(attempt, fence.StaleOrUnknownEpoch)
	} else {
		w.rejects(attempt, fence.OutOfScope)
	}
}

func testReceiptsUnderEachScope(w *world) {
	w.need(w.Receipts, "receipts")
	r := w.start()
	a := w.open(w.mint(scopeB, scopeA))
	keyed := w.write(a, r)
	keyed.Key = "move"
	w.accepts(keyed)
	w.skips(keyed)
	w.wantReceipt(scopeA, keyed.Key, a)
	w.wantReceipt(scopeB, keyed.Key, a)
	w.close(a)

	for _, successor := range []*grant{w.mint(scopeA), w.mint(scopeA, scopeB), w.mint("stock/9", scopeA), w.mint("drafts/2", scopeA+"1", scopeB, scopeA)} {
		keyed.Grant = w.open(successor).text
		w.skips(keyed)
		w.close(successor)
	}
	w.wantReceipt(scopeA, keyed.Key, a)
	w.wantReceipt("stock/9", keyed.Key, nil)
}
