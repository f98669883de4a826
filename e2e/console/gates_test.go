//go:build unix

package console

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAGateAndARepository(t *testing.T) {
	s, b := start(t)
	s.Expect(t, 0, "target", "add", "billing", "gate://")
	s.Expect(t, 0, "protect", "billing", "refunds", "--scope", "refunds")
	pager := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(pager.Close)
	s.Expect(t, 0, "notify", "add", "pager", pager.URL)
	token := s.token("billing-gate", wire.GateRole, "refunds")
	b.expectLog("status of 403")
	b.fill("Token", token)
	b.click("Sign in")
	b.see("#sign-in .problem", "gates cannot sign in")
	gate, worker := s.client(token), s.agent("agent-a")
	call := func(lease wire.Lease, id, description string, want error) {
		_, err := gate.BeginPermit(t.Context(), wire.PermitRequest{ID: id, Target: "billing", Grant: lease.Grant, Scope: string(lease.Scope), Instance: "pod-1", Description: description})
		s.want("the permit "+id, err, want)
	}
	finish := func(id, outcome, detail string) {
		_, err := gate.FinishPermit(t.Context(), id, wire.PermitFinish{Outcome: outcome, Detail: detail})
		testserver.Check(t, err)
	}
	lease := worker.acquire("refunds/7")
	worker.begin(lease, "mail-7", "Tell the customer")
	call(lease, "slow", "POST /refunds/7/<b>card</b>", nil)
	call(lease, "lost", "POST /refunds/7/voucher", nil)
	finish("lost", wire.Unknown, "no reply in 30 s")

	t.Log("permits stand beside effects")
	b.signIn(s.token("on-call", wire.Operator))
	b.see(".totals", "1 to resolve")
	b.click("Effects")
	b.see("tr", "mail-7", "Tell the customer")
	b.see("tr", "POST /refunds/7/<b>card</b>", "open", "billing", "agent-a")
	b.see("tr", "POST /refunds/7/voucher", "no reply in 30 s", "unknown")
	b.shoot("permits")
	b.onAPhone(func() { b.isSound("permits") })
	b.fill("Search", "voucher")
	b.until(`() => document.querySelectorAll("tbody tr").length === 1`)

	t.Log("the hold is partial until both calls are over")
	b.visit("#/scope?scope=refunds/7")
	b.click("Hold refunds/7")
	b.decide("Hold this scope", "Too many refunds")
	call(lease, "late", "POST /refunds/7/again", fence.ReceiverHeld)
	b.visit("#/hold?scope=refunds/7")
	b.see("main h1", "Hold")
	b.see(`[data-hold="refunds/7"]`, "PARTIAL", "Still draining: refunds at billing", "POST /refunds/7/voucher")
	b.see(`[data-name="billing"]`, "draining", "1 open, 1 unknown", "Last rejected a call")
	b.shoot("draining")
	b.onAPhone(func() { b.isSound("draining") })
	b.click("Resolve lost")
	b.see("dialog", "POST /refunds/7/voucher", "no reply in 30 s", "pod-1")
	b.click("Failed: it took no effect, and is over")
	b.shoot("resolve-permit")
	b.decide("Resolve", "Billing has no such voucher")
	b.see(`[data-name="billing"]`, "draining", "1 open, 0 unknown")
	finish("slow", wire.Done, "201")
	b.see(`[data-hold="refunds/7"]`, "Full containment", "Drained: refunds at billing", "Fenced: the built-in documents.")
	b.see(`[data-name="billing"] .badge`, "drained")
	b.visit("#/permit?id=lost")
	b.see("#page", "failed", "POST /refunds/7/voucher", "Resolved by on-call")

	t.Log("an undo names the calls, and the target says what a gate is")
	b.visit("#/changes?scope=refunds")
	b.see("section", "Not recorded", "billing")
	b.shoot("gate-changes")
	b.visit("#/undo?scope=refunds")
	b.see("section", "Calls that cannot be taken back", "permit at billing", "POST /refunds/7/<b>card</b>", "mail-7")
	b.shoot("gate-undo")
	b.click("Targets")
	b.see(`[data-target="billing"]`, "gate", "a hold drains it")
	b.until(`() => !/Last seen|epoch 0|enforce/.test(page.textContent)`)

	t.Log("a gate crashes in a call, with no hold")
	lease = worker.acquire("refunds/8")
	call(lease, "orphan", "POST /refunds/8/card", nil)
	worker.release(lease)
	next := s.agent("agent-b").queue(wire.AcquireRequest{Scope: "refunds/8"})
	b.click("Overview")
	b.see("tr", "agent-b", "a call through a gate")
	b.see(".callout", "1 notification is not arriving", "pager", "404")
	b.shoot("overview-gate")
	b.click("Resolve orphan")
	b.see("dialog", "may still be under way", "Its grant has ended")
	b.click("Done: it took effect, and is over")
	b.decide("Resolve", "The gate's pod is gone, and billing has the refund")
	call(next(), "next", "GET /refunds/8", nil)

	checkARepository(s, b)
}
