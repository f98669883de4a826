//go:build unix

package console

import (
	"errors"
	"os"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestApproveRestoreAdmitAndResolve(t *testing.T) {
	s, b := start(t)
	b.expectLog("net::ERR_", "status of 401", "status of 503")
	worker, operator, recovery := s.agent("agent-a"), s.token("on-call", wire.Operator), s.token("rescuer", wire.Recovery)
	b.signIn(s.token("approver", wire.Approver))

	const body = "{\"note\": \"pay\u200b\",\n  \"quantity\": 12}"
	b.click("Actions")
	b.click("Approve an action")
	b.fill("Name", "restock-1")
	b.fill("Scope", "drafts/17")
	b.fill("Body", body)
	b.shoot("approve")
	b.confirm("Review", "Checked against the order")
	b.see("dialog .request", "PUT drafts/17", "payU+200B", "36 bytes")
	b.shoot("approve-review")
	_, err := s.admin.Approval(t.Context(), "restock-1")
	s.want("the approval before it is confirmed", err, fence.NotFound)
	b.click("Approve")
	b.see(`[data-action="restock-1"]`, "approved", "approver", "payU+200B")
	claim, err := worker.Claim(t.Context(), wire.ClaimRequest{Action: "restock-1", RequestID: "one"})
	if err != nil || claim.Request.Body != body {
		t.Fatalf("the worker claimed %+v: %v", claim, err)
	}
	b.see(`[data-action="restock-1"]`, "claimed", "agent-a")
	b.shoot("action")

	s.Expect(t, 0, "target", "add", "billing", "gate://")
	s.Expect(t, 0, "protect", "billing", "refunds", "--scope", "refunds")
	backup := t.TempDir()
	s.Stop(t)
	testserver.Check(t, os.CopyFS(backup, os.DirFS(s.Data)))
	s.Start(t)
	lost := worker.acquire("drafts/18")
	s.Stop(t)
	testserver.Check(t, errors.Join(os.RemoveAll(s.Data), os.CopyFS(s.Data, os.DirFS(backup))))
	s.Start(t, "--poll", "100ms")

	b.signIn(operator)
	b.see("#bar", "on-call")
	b.everyPage(func(string) {
		b.see(`[data-banner="sealed"]`, "SEALED", "witness_ahead", "role recovery")
		b.until(`() => document.title.startsWith("SEALED")`)
	})
	b.switchTo(recovery)
	b.scheme("dark")
	b.shoot("sealed")
	worker.put(lost, `1`, fence.ReceiverSealed)
	b.click("Admit the ledger")
	b.decide("Admit", "The disk was restored")
	b.see("dialog", "Admitted the ledger", "witness_ahead", "Lost", "restock-1", "Gates to admit billing", "Tokens to review", "agent-a")
	b.shoot("admitted")
	b.click("Close")
	b.click("Report of your last admit")
	b.see("dialog", "Admitted the ledger", "restock-1")
	b.click("Close")
	b.gone(`[data-banner="sealed"]`)
	b.see(`[data-hold="/"]`, "The disk was restored")
	if b.offers("Resume /") || b.offers("Resolve restock-1") {
		t.Error("the role recovery is offered an operator's decisions")
	}
	b.click("See the targets")
	b.click("Admit billing")
	b.see("dialog", "no call from before the ledger's admit is still under way")
	b.decide("Admit", "The gate was restarted")
	b.click("Close")
	b.click("Overview")

	b.switchTo(operator)
	b.click("Resolve restock-1")
	b.click("Not applied: it is not")
	b.decide("Resolve", "The draft is unchanged")
	b.click("Resume /")
	b.decide("Resume", "Reviewed")
	worker.put(lost, `1`, fence.StaleOrUnknownEpoch)
	worker.put(worker.acquire("drafts/18"), `1`, nil)
	if action, err := s.admin.Approval(t.Context(), "restock-1"); err != nil || action.State != wire.NotApplied || action.ResolvedBy != "on-call" {
		t.Errorf("the action is %+v: %v", action, err)
	}
	checkSealedTarget(s, b)
}

func checkSealedTarget(s *site, b *tab) {
	_, url := s.shop()
	b.switchTo(s.Token)
	s.Expect(s.t, 0, "target", "seal", url, "--reason", "about to be restored")
	b.see(`[data-banner="target-sealed"]`, "SEALED", "1 target")
	b.click("See the targets")
	b.see(`[data-target="shop"]`, "sealed", "stock/{id}")
	b.shoot("target-sealed")
	b.click("Admit shop")
	b.decide("Admit", "It is the right copy")
	b.see("dialog", "Admitted shop")
	b.click("Close")
	b.see(`[data-target="shop"]`, "ready")
	b.gone(`[data-banner="target-sealed"]`)
	b.click("Audit shop")
	b.see("dialog", "Ways around the fence at shop")
	b.click("Close")

	testserver.Check(s.t, os.Remove(url[len("sqlite:"):]))
	b.see(`[data-banner="target-down"]`, "A hold there would be partial")
	b.click("Retire shop")
	b.decide("Retire", "The file is gone")
	b.see(`[data-target="shop"]`, "retired")
}
