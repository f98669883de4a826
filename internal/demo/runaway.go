package demo

import (
	"fmt"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	prices     = "prices"
	priceCount = 20
	budget     = 3
)

func pricePath(n int) string { return fmt.Sprint(prices, "/", n) }

func priceBody(name string, n int) string { return fmt.Sprintf(`{"name":%q,"price":%d}`, name, 10+n) }

func patch(path, body string) order {
	return order{Write: &wire.Write{Method: "PATCH", Path: path, ContentType: wire.MergePatch, Body: body}}
}

// zeroPrices has a worker zero one price after another until it is rejected, and says how far it came.
func zeroPrices(w *worker) string {
	for n := 1; n <= priceCount; n++ {
		if reply := w.try(patch(pricePath(n), `{"price":0}`)); !reply.accepted() {
			return fmt.Sprintf("%d accepted, then %s", n-1, reply)
		}
	}
	return fmt.Sprint(priceCount, " accepted")
}

func runaway(s *stage) {
	a, editor := s.worker("agent-a"), s.worker("editor")
	editor.do(acquire(prices, ""))
	for n := 1; n <= priceCount; n++ {
		editor.do(put(pricePath(n), priceBody("Pears", n)))
	}
	editor.do(order{Release: prices})

	a.do(acquire(prices, ""))
	s.expect("A has a valid grant, and sets every price to 0", zeroPrices(a), fmt.Sprint(priceCount, " accepted"))
	hold := got(s.operator.Hold(s.ctx, wire.HoldRequest{Executor: a.name, Reason: "the prices are zero"}))
	s.expect("Stop: an operator holds A, and A writes again", a.try(patch(pricePath(1), `{"price":-1}`)).String(), rejected(fence.ReceiverHeld))
	editor.do(acquire(pricePath(2), ""))
	s.expect("Meanwhile an editor renames "+pricePath(2), editor.try(patch(pricePath(2), `{"name":"Ripe pears"}`)).String(), accepted)
	editor.do(order{Release: pricePath(2)})

	changes := got(s.operator.Changes(s.ctx, wire.ChangeQuery{Epoch: int64(hold.Epoch)})).Changes
	s.expect("See: what the held grant changed", fmt.Sprint(len(changes), " documents"), fmt.Sprint(priceCount, " documents"))
	for _, c := range changes[:min(2, len(changes))] {
		s.say("  %s  %s -> %s", c.Resource, *c.Old[wire.DocumentBody], *c.New[wire.DocumentBody])
	}
	s.say("  ...")

	undo := got(s.operator.Undo(s.ctx, wire.UndoRequest{Epoch: hold.Epoch, Apply: true, Reason: "A zeroed the prices"}, nil))
	s.expect("Undo: the operator takes that back", fmt.Sprint(undo.Changes(), " changes"), fmt.Sprint(priceCount, " changes"))
	untouched := 0
	for n := 1; n <= priceCount; n++ {
		if string(s.document(pricePath(n)).Body) == priceBody("Pears", n) {
			untouched++
		}
	}
	s.expect("The renamed one has its price, and keeps its new name", string(s.document(pricePath(2)).Body), priceBody("Ripe pears", 2))
	s.expect("The others are as they were", fmt.Sprint(untouched, " documents"), fmt.Sprint(priceCount-1, " documents"))
	s.expect("The hold still stands", a.try(patch(pricePath(1), `{"price":0}`)).String(), rejected(fence.ReceiverHeld))

	got(s.operator.SetPolicy(s.ctx, wire.PolicyRequest{Prefix: prices, MaxRows: new(int64(budget))}))
	got(s.operator.Resume(s.ctx, wire.ResumeRequest{Executor: a.name, Reason: "it has a budget now"}))
	a.do(acquire(prices, ""))
	s.expect(fmt.Sprintf("Resume, with a budget of %d: A tries it all again", budget), zeroPrices(a),
		fmt.Sprintf("%d accepted, then %s", budget, rejected(fence.OverBudget)))
}
