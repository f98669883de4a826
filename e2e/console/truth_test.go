//go:build unix

package console

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestADecisionSaysWhatBecameOfIt(t *testing.T) {
	s, b := start(t)
	lose := s.lossy(b)
	b.signIn(s.Token)
	checkResolvingOneAttempt(s, b)

	t.Log("a reply is lost")
	s.Expect(t, 0, "hold", "reports", "--reason", "Wrong totals")
	b.visit("#/scope?scope=reports")
	b.click("Resume reports")
	lose.Store("Its reply is lost")
	b.decide("Resume", "Its reply is lost")
	b.see("#notice", "A reply was lost, but it was done", "resumed for reports")
	b.click("Dismiss")
	b.visit("#/hold?scope=reports")
	b.see("#page", "There is no hold on reports now", "The last one was lifted", "Its reply is lost")

	t.Log("an approval repeats an old one")
	_, err := s.admin.Approve(t.Context(), wire.ApprovalRequest{Action: "once", Scope: "reports", TTLMs: hour, Reason: "Checked",
		Request: fence.Request{Method: "PUT", Path: "reports", ContentType: wire.JSON, Body: "1"}})
	testserver.Check(t, err)
	b.click("Actions")
	b.see(`[data-action="once"]`)
	_, err = s.admin.ResolveAction(t.Context(), "once", wire.ResolveRequest{Outcome: wire.NotApplied, Reason: "Withdrawn"})
	testserver.Check(t, err)
	b.gone(`[data-action="once"]`)
	b.click("Approve an action")
	b.fill("Name", "once")
	b.fill("Scope", "reports ")
	b.fill("Body", "1")
	b.confirm("Review", "Checked again")
	b.click("Approve")
	b.see("dialog .problem", "Nothing was approved", "not_applied")
	b.click("Cancel")

	t.Log("a grant is activated, and its target does not answer")
	shop, _ := s.shop()
	s.Expect(t, 0, "hold", "stock/1", "--reason", "Count first")
	s.agent("agent-c").queue(wire.AcquireRequest{Scope: "stock/1"})
	b.visit("#/scope?scope=stock/1")
	b.click("Activate agent-c on stock/1")
	b.fill("Reason", "Counted")
	lock, err := shop.Begin()
	testserver.Check(t, err)
	defer func() { _ = lock.Rollback() }()
	b.click("Activate")
	b.see("#notice", "Activated agent-c on stock/1, but its grant is not open", "acknowledge")
	checkALockedTarget(s, b, lock.Rollback)
}

// The file can be read all the while, and each poll tries to write it again.
func checkALockedTarget(s *site, b *tab, unlock func() error) {
	b.click("Targets")
	b.see(`[data-target="shop"]`, "unreachable", "is locked")
	for range 2 {
		before, err := s.admin.Target(s.t.Context(), "shop")
		testserver.Check(s.t, err)
		testserver.Eventually(s.t, "another read of the file", func() bool {
			now, err := s.admin.Target(s.t.Context(), "shop")
			testserver.Check(s.t, err)
			testserver.Equal(s.t, "the state", now.State, wire.Unreachable)
			return now.SeenAt.After(before.SeenAt)
		})
	}
	testserver.Check(s.t, unlock())
	b.see(`[data-target="shop"] .badge`, "ready")
	changed, err := s.admin.Events(s.t.Context(), wire.EventQuery{Kind: wire.EventTargetChanged})
	testserver.Check(s.t, err)
	var states []string
	for _, e := range changed.Events {
		states = append(states, e.State)
	}
	testserver.Equal(s.t, "the target's events", states, []string{"added", wire.Ready, wire.Unreachable, wire.Ready})
}

func checkResolvingOneAttempt(s *site, b *tab) {
	first, second := s.agent("agent-a"), s.agent("agent-b")
	lease := first.acquire("drafts/17")
	effect := first.begin(lease, "order", "The first call")
	first.release(lease)
	_, err := first.FinishEffect(s.t.Context(), effect.ID, wire.FinishRequest{Grant: lease.Grant, Outcome: wire.Failed})
	s.want("the late report", err, fence.StaleOrUnknownEpoch)
	next := second.queue(wire.AcquireRequest{Scope: "drafts/17"})
	const late = "The worker said failed after its grant had ended"
	s.Expect(s.t, 0, "hold", "--executor", "agent-a", "--reason", "It is late")
	b.visit("#/hold?executor=agent-a")
	b.see("main h1", "Hold")
	b.click("Resolve order")
	b.see("dialog", late)
	b.click("Cancel")
	b.click("Effects")
	b.fill("Search", "absent")
	b.see("#page", "No open or unknown effect matches")
	b.fill("Search", "order")
	b.see("tr", "order", "The first call")
	b.visit("#/scope?scope=drafts/17")
	b.see(`tr:has([data-title="Waits for"])`, "agent-b", "an unknown effect")
	b.see(`tr:has([data-title="Seq"])`, "agent-b", "waits for an unknown effect")
	b.click("Resolve order")
	b.see("dialog", "The first call", late)

	_, err = s.admin.ResolveEffect(s.t.Context(), effect.ID, wire.ResolveRequest{Outcome: wire.Failed, Reason: "Somebody else's"})
	testserver.Check(s.t, err)
	lease = next()
	second.begin(lease, "order", "The second call")
	second.release(lease)
	b.expectLog("status of 412")
	b.click("Failed: it did not happen, and a successor may make the call")
	b.confirm("Resolve", "About the first")
	b.see("dialog .problem", "has changed: agent-b began it again")
	b.click("Cancel")
	b.click("Resolve order")
	b.see("dialog", "The second call")
	b.click("Done: it happened, and a successor must not repeat it")
	b.decide("Resolve", "About the second")
}

func TestAPageShowsWhatItIsAskedFor(t *testing.T) {
	s, b := start(t)
	b.signIn(s.Token)
	checkALongTimeline(s, b)

	t.Log("a scope shows the hold on its worker, and a filter the wider hold")
	s.agent("agent-c").acquire("jobs/1")
	s.Expect(t, 0, "hold", "--executor", "agent-c", "--reason", "It loops")
	b.visit("#/scope?scope=jobs/1")
	b.see(`[data-hold="agent-c"]`, "It loops")
	b.click("Holds")
	b.fill("At or beneath", "drafts/17/lines ")
	b.click("State")
	b.gone(`[data-hold="agent-c"]`)
	b.see(`[data-hold="drafts"]`)
	b.until(`() => location.hash.endsWith("lines")`)

	t.Log("Back from a filter that is being typed")
	b.click("Evidence")
	b.fill("Actor", "agent")
	b.until(`() => !history.back()`)
	b.see("main h1", "Holds")
	b.see(`[data-hold="drafts"]`)
	b.until(`() => location.hash.startsWith("#/holds")`)

	t.Log("a date alone is the start of that day")
	b.click("Evidence")
	b.see("tr", "held")
	b.fill("Since (UTC)", time.Now().UTC().AddDate(0, 0, 2).Format(time.DateOnly))
	b.fill("Actor", "")
	b.see("#page", "No event matches")

	t.Log("a download has the filter that was just typed")
	b.visit("#/evidence")
	b.see("tr", "agent-a")
	b.fill("Kind", "rejected")
	b.fill("Actor", "agent-a")
	export := save(s, b)
	testserver.Contains(t, export, "receiver_held", `"events":1}`)
	testserver.Omits(t, export, "agent-b", "written")
	checkOneTeamsView(s, b)
}

// The middle page has no event of a hold and a grant that both span it and have ended since. The
// newest has a refused acquire.
func checkALongTimeline(s *site, b *tab) {
	worker, idle := s.agent("agent-a"), s.agent("agent-idle")
	idle.release(idle.acquire("drafts/15"))
	idle.acquire("drafts/16")
	s.Expect(s.t, 0, "hold", "drafts/18", "--reason", "For a while")
	lease := worker.acquire("drafts/17")
	for i := range 85 {
		worker.put(lease, fmt.Sprint(i), nil)
	}
	s.Expect(s.t, 0, "resume", "drafts/18", "--reason", "The while is over")
	_, err := s.agent("agent-b").AcquireGrant(s.t.Context(), wire.AcquireRequest{Scope: "drafts/17", RequestID: rand.Text(), TTLMs: hour})
	s.want("a second acquire", err, fence.ScopeBusy)
	s.Expect(s.t, 0, "hold", "drafts", "--reason", "Too many writes")
	worker.put(lease, "0", fence.ReceiverHeld)
	const drawn = `(selector, n) => [...document.querySelectorAll(".timeline g " + selector)].filter((e) => e.checkVisibility()).length === n`
	b.visit("#/scope?scope=drafts")
	b.until(drawn, ".observe", 1)
	b.until(drawn, ".reject", 1)
	b.shoot("timeline-long")
	b.onAPhone(func() {
		b.until(`() => { const box = document.querySelector(".scrolls"); return box.firstChild.viewBox.baseVal.width < 400 && box.scrollWidth === box.clientWidth }`)
		b.until(drawn, ".reject", 1)
		b.isSound("timeline")
	})
	b.click("Older")
	b.until(drawn, ".write", 40)
	b.until(`() => [...document.querySelectorAll(".timeline rect")].map((bar) => bar.textContent.split(",")[0] + " " + bar.getAttribute("width")).join() ===
		"Hold on drafts/18 970,agent-idle · drafts/16 970,agent-a · drafts/17 970"`)
}

func checkOneTeamsView(s *site, b *tab) {
	shop, url := s.shop()
	_, err := shop.Exec(`CREATE TABLE payroll (id INTEGER PRIMARY KEY)`)
	testserver.Check(s.t, err)
	s.Expect(s.t, 0, "protect", "shop", "payroll", "--scope", "payroll/{id}")
	stranger := s.agent("stranger")
	lease := stranger.acquire("payroll/1")
	s.Expect(s.t, 0, "hold", "/", "--reason", "Everything")
	stranger.put(lease, "1", fence.ReceiverHeld)
	b.click("Overview")
	b.see(`[data-hold="/"]`, "stranger", "payroll")
	b.see(".totals", "3 holds")

	b.switchTo(s.token("stock-team", wire.Operator, "stock", "shelves"))
	b.see(`[data-hold="/"]`, "stock", "receiver_held")
	b.see(".totals", "1 hold 0 partial")
	b.everyPage(func(page string) {
		text, err := evaluate[string](b, `() => document.body.innerText`)
		testserver.Check(s.t, err)
		testserver.Omits(s.t, page+": "+text, "stranger", "payroll", "agent-", strings.TrimPrefix(url, "sqlite:"), "Audit\n")
	})

	s.t.Log("with more grants than a scope's view lists, the counts are still the team's own")
	s.Expect(s.t, 0, "resume", "/", "--reason", "Go on")
	for i := range wire.MaxListed + 1 {
		stranger.acquire(fmt.Sprint("shelves/", i))
	}
	b.see(".totals", "200+ open grants 0 waiting 0 holds")
}
