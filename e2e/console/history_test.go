//go:build unix

package console

import (
	"fmt"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

func TestADocumentsHistoryAndABudget(t *testing.T) {
	s, b := start(t)
	first, second := s.agent("agent-a"), s.agent("agent-b")
	old := first.acquire("drafts/17")
	first.put(old, `{"id":9007199254740993,"a/b":{"n":1.0,"gone":{}},"list":[1,{"x":"}"}]}`, nil)
	first.release(old)
	first.put(old, `{}`, fence.StaleOrUnknownEpoch)
	b.signIn(s.Token)
	b.visit("#/document?path=drafts/17")
	b.see(".history", "rejected PUT by agent-a: stale_or_unknown_epoch")
	current := second.queue(wire.AcquireRequest{Scope: "drafts/17", MaxRows: 11})()
	second.put(current, `{"list":[1,{"x":"}"}], "a/b":{"n":1.00}, "id":9007199254740992, "__proto__":null}`, nil)

	const order = `(want) => [...document.querySelectorAll(".history > li")].map((e) => e.innerText.match(/rejected|\d+/)[0]).join(" ") === want`
	b.until(order, "2 rejected 1")
	b.see(".history > li:first-child", "/id 9007199254740993 → 9007199254740992 /a~1b/n 1.0 → 1.00 /a~1b/gone removed {} /__proto__ added null")
	b.until(`() => document.querySelectorAll(".history > li:first-child .place").length === 4`)
	b.shoot("history")

	t.Log("a page's last revision is compared with the next page's first, and each rejection is on one page")
	for i := range 9 {
		second.put(current, fmt.Sprintf(`{"n":%d}`, i), nil)
	}
	b.until(order, "11 10 9 8 7 6 5 4 3 2 rejected")
	b.see(".history > li", "Revision 2", "/id 9007199254740993")
	b.click("Older")
	b.until(order, "1")

	t.Log("a budget says where it does not bind")
	b.click("Scopes")
	b.see("tr", "drafts/17", "10 of 11 rows")
	second.put(current, `1`, nil)
	b.see("tr", "drafts/17", "11 of 11 rows", "spent")
	s.shop()
	first.queue(wire.AcquireRequest{Scope: "stock", MaxRows: 5})()
	b.see("tr", "stock", "0 of 5 rows", "not counted at shop")

	t.Log("a hold on a name that nothing has says so")
	s.Expect(t, 0, "hold", "drfts", "--reason", "A slip")
	b.click("Holds")
	b.see(`[data-hold="drfts"]`, "May have stopped nothing", "no grant was open in drfts")
}
