//go:build unix

package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestRolesAndOtherSites(t *testing.T) {
	s, b := start(t)
	worker := s.agent("agent-a")
	draft := worker.acquire("drafts/17")
	worker.acquire("stock/1")
	b.expectLog("status of 401", "status of 403")
	b.fill("Token", s.token("agent-b", wire.Worker))
	b.click("Sign in")
	b.see("#sign-in .problem", "workers cannot sign in")

	b.signIn(s.token("auditor", wire.Auditor))
	b.everyPage(func(page string) {
		labels, err := evaluate[string](b, `() => [...document.querySelectorAll("button:not(#skip)")].map((e) => e.textContent).join()`)
		if labels = strings.TrimSuffix(labels, ",Download evidence"); err != nil || labels != "Sign out" {
			t.Errorf("on %s an auditor is offered %s (%v)", page, labels, err)
		}
	})

	b.switchTo(s.token("drafts-operator", wire.Operator, "drafts"))
	b.see("tr", "drafts/17")
	if !b.offers("Hold drafts/17") || b.offers("stock/1") || b.offers("Hold everything") {
		t.Error("an operator of drafts should be offered drafts/17 and nothing else")
	}
	b.everyPage(func(string) { b.gone("#page .problem") })
	b.visit("#/scope?scope=stock/1")
	b.see("#page .problem", "forbidden")

	t.Log("a page on another port is of the same site, so the browser sends it the cookie")
	b.switchTo(s.Token)
	b.until(`() => document.cookie === "" && !JSON.stringify(localStorage).includes("pkt_")`)
	cookies := make(chan string, 1)
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/console/" {
			cookies <- r.Header.Get("Cookie")
			_, _ = fmt.Fprintf(w, `<!doctype html><form method="post" enctype="text/plain" action="%s/console/v1/hold">
				<input type="hidden" name='{"scope":"/","reason":"' value='"}'><button>Send</button></form>`, s.URL)
		}
	}))
	defer neighbour.Close()
	b.expectLog("/favicon.ico") // the refusal is shown as a page of its own, with no icon
	b.do(chromedp.Navigate(neighbour.URL + "/console/"))
	b.click("Send")
	b.see("body", "another site's page")
	request, err := http.NewRequestWithContext(t.Context(), "POST", s.URL+"/console/v1/hold", strings.NewReader(`{"scope":"/","reason":"replayed"}`))
	testserver.Check(t, err)
	request.Header = http.Header{"Cookie": {<-cookies}, "Content-Type": {wire.JSON}}
	response, err := http.DefaultClient.Do(request)
	testserver.Check(t, err)
	defer response.Body.Close()
	if len(request.Cookies()) != 1 || response.StatusCode != http.StatusUnauthorized {
		t.Errorf("%d cookies without the key were answered with %s", len(request.Cookies()), response.Status)
	}
	worker.put(draft, `1`, nil)

	b.do(chromedp.Navigate(s.URL))
	b.click("Hold everything")
	b.decide("Hold everything", "From the console itself")
	worker.put(draft, `2`, fence.ReceiverHeld)
}

// isSound checks the layout of a page, and that users' text has stayed text.
func (b *tab) isSound(page string) {
	b.shoot("sound-" + page)
	faults, err := evaluate[[]string](b, `() => Object.entries({
		"has markup": document.querySelector("main :is(img, script, b)"),
		"has a hidden character": /[\u001b\r\u200b\u202e\u2066]/.test(document.documentElement.outerHTML),
		"scrolls sideways": document.documentElement.scrollWidth > innerWidth,
		"breaks an epoch": [...document.querySelectorAll("main :not(code, pre, svg *)")].flatMap((e) => [...e.childNodes]).some((text) =>
			[...(text.data ?? "").matchAll(/\b\d{16}\b/g)].some(({index}) => {
				const digits = new Range();
				digits.setStart(text, index);
				digits.setEnd(text, index + 16);
				return digits.getClientRects().length > 1;
			})),
		"shows a missing value": /undefined|\bnull\b|NaN|\[object/.test(document.body.textContent),
	}).filter(([, is]) => is).map(([fault]) => fault)`)
	if err != nil || len(faults) > 0 {
		b.t.Errorf("%s %q (%v)", page, faults, err)
	}
}

// withLongEpochs loses a server's witness. The admit then takes its epoch from the clock, which has 16 digits.
func withLongEpochs(t *testing.T) *testserver.PicketServer {
	s := testserver.Picket(t, "")
	s.Stop(t)
	testserver.Check(t, os.Remove(s.Witness))
	s.Start(t)
	var report wire.Admission
	s.JSON(t, &report, "admit", "--reason", "The witness was lost")
	testserver.Equal(t, "digits", len(fmt.Sprint(report.Epoch)), 16)
	s.Expect(t, 0, "resume", "/", "--reason", "Checked")
	return s
}

func TestUsersTextStaysTextOnANarrowScreen(t *testing.T) {
	needsABrowser(t)
	s, b := browse(t, withLongEpochs(t))
	const markup = `<img src=x onerror=alert(1)>"'&amp;`
	const hostile = markup + "\u202egnp.exe\u200b"
	scope := "a?b#c%2F d/" + hostile + strings.Repeat("w", 200)
	worker := s.agent("agent-a")
	lease := worker.queue(wire.AcquireRequest{Scope: scope, Job: hostile})()
	worker.put(lease, "{\"<script>alert(1)</script>\u202e\":[{},\"a, {b}\"]}", nil)
	worker.begin(lease, hostile, hostile+"\x1b[2J\nforged line")
	_, err := s.admin.Approve(t.Context(), wire.ApprovalRequest{Action: "one", Scope: scope, TTLMs: hour, Reason: hostile,
		Request: fence.Request{Method: "PUT", Path: scope, ContentType: wire.JSON, Body: "\"<b>\u2066\"\r\n"}})
	testserver.Check(t, err)

	long := strings.Repeat("w", 500)
	worker.propose("two", scope, hostile, fence.Request{Method: "PUT", Path: scope, Body: "{\"<b>\u202e\":\"<b>\u2066\",\"" + long + `":"` + long + `"}`})

	b.do(chromedp.EmulateViewport(390, 800))
	b.scheme("dark")
	b.signIn(s.Token)
	const shown = markup + "U+202Egnp.exeU+200B"
	b.see("tr", shown)
	b.isSound("Owners")
	b.visit("#/scope?scope=" + url.QueryEscape(scope))
	b.see("main h1", "a?b#c%2F d/"+shown)
	b.click("Hold " + strings.NewReplacer("\u202e", "[U+202E]", "\u200b", "[U+200B]").Replace(scope))
	b.decide("Hold this scope", hostile)
	worker.put(lease, `1`, fence.ReceiverHeld)
	b.see(`[data-fact="Asked for"]`, shown)
	b.see(`[data-fact="Open effects"] .lines`, "U+001B[2J forged line")
	s.Expect(t, 0, "hold", "--executor", "agent-a", "--reason", "Two things:\r\n\tone\n\tand another\n")
	b.until(`() => document.querySelector('[data-hold="agent-a"] q').innerText.trim() === "Two things:\n\tone\n\tand another"`)
	b.see(".timeline")
	b.isSound("Scope")
	b.click("revision 1")
	b.see("pre", `"<script>alert(1)</script>U+202E": [ {}, "a, {b}" ]`)
	b.isSound("Document")
	b.visit("#/action?name=two")
	b.see("tr", `/<b>U+202E`, `"<b>U+2066"`)
	b.isSound("Proposal")
	b.everyPage(b.isSound)
	b.do(chromedp.EmulateViewport(1030, 800)) // about the least width at which tables have columns
	b.everyPage(func(page string) { b.isSound("tablet-" + page) })

	t.Log("a long value leaves its neighbours room for a word")
	b.visit("#/action?name=two")
	b.see("td em", "nothing")
	lines, err := evaluate[int](b, `() => document.querySelector('[data-title="Now"] em').getClientRects().length`)
	testserver.Check(t, err)
	testserver.Equal(t, "the lines of one word", lines, 1)

	t.Log("the browser does not get to resolve a scope into another")
	b.visit("#/scope?scope=a/../b")
	b.see("#page .problem", "invalid")

	t.Log("the policy is in force, and a violation would have failed these tests")
	b.until(`() => { try { document.body.innerHTML = "<i>" } catch { return true } }`)
	b.expectLog("TrustedHTML")
	testserver.Eventually(t, "the violation to be logged", func() bool { return b.hasLogged("TrustedHTML") })
}
