//go:build unix

package console

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const focusedValue = `(text) => document.activeElement.value === text`

func TestUpdatesLeaveTheOperatorAlone(t *testing.T) {
	s, b := start(t)
	worker := s.agent("agent-a")
	for i := range 55 {
		worker.acquire(fmt.Sprintf("jobs/%02d", i))
	}
	b.signIn(s.Token)

	t.Log("paging and searching")
	b.click("Scopes")
	b.click("Next page")
	b.until(`() => document.querySelectorAll("tbody tr").length === 5`)
	b.see("tr", "jobs/54", "open", "agent-a")
	b.fill("Search", "drafts")
	b.see("#page", "No scope matches")
	first := worker.acquire("drafts/2")
	b.see("tr", "drafts/2")
	b.until(focusedValue, "drafts")

	t.Log("a focused button keeps the focus and its meaning when a row comes in above it")
	b.until(`(label) => { (`+find+`)(label).focus(); return true }`, "Hold drafts/2")
	worker.acquire("drafts/1")
	b.see("tr", "drafts/1")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("dialog .seen", "drafts/2", "agent-a", fmt.Sprint("Epoch ", first.Epoch))
	b.typeText("Half a tho")

	t.Log("the owner changes while the operator types")
	worker.release(first)
	other := s.agent("agent-b")
	second := other.acquire("drafts/2")
	b.see("tr", "drafts/2", "agent-b")
	b.typeText("ught")
	b.until(focusedValue, "Half a thought")
	b.expectLog("status of 409")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("dialog", "epoch_moved", "no such decision of yours")
	b.see("dialog .seen", "agent-b", fmt.Sprint("Epoch ", second.Epoch))
	b.shoot("epoch-moved")
	other.put(second, `1`, nil)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see(`[data-hold="drafts/2"]`, "Half a thought")
	other.put(second, `2`, fence.ReceiverHeld)

	t.Log("a resume does not lift a hold that the operator has not seen")
	b.click("Resume drafts/2")
	b.see("dialog", "Half a thought")
	s.Expect(t, 0, "hold", "drafts/2", "--reason", "Somebody else's")
	b.confirm("Resume", "Mine is done")
	b.see("dialog", "epoch_moved", "Somebody else's")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.gone("dialog")
	b.see(`[data-hold="drafts/2"]`, "Somebody else's")

	t.Log("a hold may be told to ignore the epoch")
	b.visit("#/scope?scope=busy")
	b.click("Hold busy")
	b.click("Hold it even if the epoch has moved")
	busy := other.acquire("busy/1")
	b.decide("Hold this scope", "Whoever has it")
	other.put(busy, `1`, fence.ReceiverHeld)
}

func TestALostServerIsUnmistakable(t *testing.T) {
	s, b := start(t)
	b.expectLog("net::ERR_", "status of 401")
	token := s.token("on-call", wire.Operator)
	s.agent("agent-a").acquire("drafts/17")
	b.signIn(token)
	b.see("tr", "drafts/17", "left")

	t.Log("a paused server refuses nothing")
	testserver.Check(t, s.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { s.Kill() })
	b.see(`[data-banner="stale"]`, "NO CONTACT", "stale")
	b.see("tr", "drafts/17", "not known")
	b.until(`() => document.title.startsWith("NO CONTACT") && getComputedStyle(page, "::before").content.includes("STALE")`)
	b.shoot("stale")
	testserver.Check(t, s.Process.Signal(syscall.SIGCONT))
	b.gone(`[data-banner="stale"]`)
	b.see("tr", "drafts/17", "left")

	t.Log("a form outlasts a crash, and the sign-in after it")
	b.click("Hold everything")
	b.fill("Reason", "Typed before the crash")
	s.Kill()
	b.see("dialog .stale-note", "No contact")
	b.click("Hold everything")
	b.see("dialog .problem", "may have been applied")
	s.Start(t)
	b.signIn(token)
	b.click("Hold everything")
	b.see(`[data-hold="/"]`, "Typed before the crash")

	t.Log("a revoked token's page closes")
	_, err := s.admin.RevokeToken(t.Context(), "on-call")
	testserver.Check(t, err)
	b.see("#sign-in", "Sign in again")
	b.until(`() => !document.body.innerText.includes("Typed before the crash")`)
}
