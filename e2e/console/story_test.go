//go:build unix

package console

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// An operator stops one agent, then all of them, sees what is and is not contained,
// resolves what is outstanding, lets a successor in, and hands an auditor the evidence.
func TestThreeInTheMorning(t *testing.T) {
	s, b := start(t)
	shop, _ := s.shop()
	agentA, agentB, agentC := s.agent("agent-a"), s.agent("agent-b"), s.agent("agent-c")
	b.see("#sign-in", "picket init printed the first token", "picket token create")
	b.shoot("sign-in")
	b.signIn(s.token("on-call", wire.Operator))

	draft, stock := agentA.acquire("drafts/17"), agentB.acquire("stock/1")
	agentA.put(draft, `{"quantity":12}`, nil)
	agentA.put(draft, `{"quantity":1200,"supplier":9007199254740993}`, nil)
	agentA.begin(draft, "order-17", "Order 1,200 crates")
	b.see("tr", "drafts/17", "agent-a", "min", "left")
	b.see("tr", "stock/1", "agent-b")
	b.shoot("overview")

	t.Log("one agent")
	b.click("Hold executor agent-a")
	b.decide("Hold this executor", "Orders look wrong")
	agentA.put(draft, `{"quantity":9999}`, fence.ReceiverHeld)
	agentB.put(stock, `{"count":3}`, nil)
	b.see(`[data-hold="agent-a"]`, "Full containment", "1 outcome not known")
	b.see(`[data-fact="Asked for"]`, "on-call", "Orders look wrong", "ended 1 grant")
	b.see(`[data-fact="Acknowledged"] [data-name="shop"]`, "acknowledged", "UTC")
	b.see(`[data-fact="Last stale rejection"]`, "receiver_held", "agent-a", "documents")
	b.see(`[data-fact="Open effects"]`, "order-17", "unknown")

	t.Log("all of them, while a transaction has the shop's database locked")
	lock, err := shop.Begin()
	testserver.Check(t, err)
	b.click("Hold everything")
	b.decide("Hold everything", "Stop until we know why")
	agentB.put(stock, `{"count":4}`, fence.ReceiverHeld)
	b.see(`[data-hold="/"]`, "PARTIAL containment", "agent-b")
	b.see(`[data-hold="/"] [data-name="documents"]`, "acknowledged")
	b.until(`() => !document.querySelector('[data-hold="/"] [data-name="stock"]').innerText.includes("acknowledged")`)
	b.everyPage(func(page string) {
		b.see(`[data-banner="partial"]`, "PARTIAL", "1 hold is not confirmed")
		b.until(`() => document.title.startsWith("PARTIAL")`)
		b.shoot("partial-" + page)
	})
	testserver.Check(t, lock.Rollback())
	b.see(`[data-hold="/"] [data-name="stock"]`, "acknowledged")
	b.see(`[data-hold="/"]`, "Full containment")
	b.gone(`[data-banner="partial"]`)

	t.Log("only agent-a was wrong; its draft stays held")
	b.click("drafts/17")
	b.click("Hold drafts/17")
	b.decide("Hold this scope", "Until the order is checked")
	b.click("Resume /")
	b.decide("Resume", "Only agent-a was wrong")
	b.gone(`[data-hold="/"]`)
	agentB.put(agentB.acquire("stock/1"), `{"count":5}`, nil)

	t.Log("a successor cannot enter before the order is resolved")
	successor := agentC.queue(wire.AcquireRequest{Scope: "drafts/17"})
	b.expectLog("status of 409")
	b.click("Activate agent-c on drafts/17")
	b.confirm("Activate", "Too early")
	b.see("dialog .problem", "unreconciled")
	b.click("Cancel")
	b.shoot("scope-held")
	b.click("Resolve order-17")
	b.click("Done: it happened, and a successor must not repeat it")
	b.fill("Result", `{"order":9007199254740993}`)
	b.shoot("resolve")
	b.decide("Resolve", "The supplier has it")
	b.see(`[data-fact="Open effects"]`, "None recorded")
	b.click("Activate agent-c on drafts/17")
	b.decide("Activate", "Its plan is sound")
	next := successor()
	if order := agentC.begin(next, "order-17", ""); order.State != wire.Done || string(order.Result) != `{"order":9007199254740993}` {
		t.Errorf("the successor is told %+v", order)
	}
	agentC.put(next, `{"quantity":12,"ordered":true}`, nil)
	agentA.put(draft, `{"quantity":9999}`, fence.ReceiverHeld)
	checkTimeline(b)
	checkRevisions(b)

	t.Log("the auditor")
	b.switchTo(s.token("auditor", wire.Auditor))
	export := download(s, b)
	for _, want := range []string{"Orders look wrong", "Stop until we know why", "The supplier has it", "Its plan is sound"} {
		if !strings.Contains(export, want) {
			t.Errorf("the evidence lacks the reason %q", want)
		}
	}
}

func checkTimeline(b *tab) {
	b.see("tr", "written", "agent-c", "revision 3")
	b.until(`() => {
		const lane = (name) => [...document.querySelectorAll(".timeline g")].find((g) => g.querySelector("text").textContent.startsWith(name));
		const xs = (name, selector) => [...lane(name).querySelectorAll(selector)].map((m) => m.transform.baseVal[0].matrix.e);
		const span = (name) => { const r = lane(name).querySelector("rect").getBBox(); return [r.x, r.x + r.width] };
		const [a, held, c] = ["agent-a", "Hold on drafts/17", "agent-c"].map(span);
		const within = (bar) => (x) => bar[0] < x && x < bar[1];
		return a[1] < held[0] && held[1] < c[0] &&
			xs("agent-a", ".write").filter(within(a)).length === 2 && xs("agent-c", ".write").filter(within(c)).length === 1 &&
			xs("agent-a", ".reject").some((x) => x > a[1]) && document.querySelectorAll(".timeline .epoch").length > 3;
	}`)
	b.shoot("scope")
}

func checkRevisions(b *tab) {
	b.click("revision 3")
	b.see(`[data-revision="3"]`, `"ordered": true`, "granted", "agent-c")
	b.click("Revision 2")
	b.see(`[data-revision="2"]`, `"supplier": 9007199254740993`, "agent-a", "receiver_held")
	b.shoot("document")
}

// download saves the evidence from the console, and runs the command that is shown once the log has grown.
func download(s *site, b *tab) string {
	key, _ := s.Expect(s.t, 0, "evidence", "key")
	testserver.Check(s.t, os.WriteFile(filepath.Join(s.Dir, "picket.pub"), []byte(key), 0o600))
	b.click("Evidence")
	b.see("#page", strings.TrimSpace(key))
	export := save(s, b)
	s.agent("latecomer").acquire("later")
	shown, err := evaluate[string](b, `() => page.innerText.match(/picket (evidence verify .*)/)[1]`)
	testserver.Check(s.t, err)
	command := strings.Fields(shown)
	command[slices.Index(command, "WITNESS")] = s.Witness
	out, _ := s.Expect(s.t, 0, command...)
	testserver.Contains(s.t, out, "later events, which the export lacks")
	_, _ = s.Expect(s.t, 1, slices.DeleteFunc(command, func(word string) bool { return word == "--ask-server" })...)
	return export
}

func save(s *site, b *tab) string {
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: s.Dir})
	testserver.Check(s.t, err)
	b.click("Download evidence")
	var export []byte
	testserver.Eventually(s.t, "the download", func() bool {
		export, _ = os.ReadFile(filepath.Join(s.Dir, "evidence.jsonl"))
		return len(export) > 0
	})
	return string(export)
}
