//go:build unix

package console

import (
	"fmt"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func (a agent) propose(action, scope, why string, request fence.Request) wire.Approval {
	a.site.t.Helper()
	x, err := a.Propose(a.site.t.Context(), wire.ProposalRequest{Action: action, Scope: scope, Reason: why, Request: request})
	a.site.want("proposing "+action, err, nil)
	return x
}

func (a agent) proposeDocument(action, path, body string) wire.Approval {
	a.site.t.Helper()
	return a.propose(action, path, "Sales have doubled", fence.Request{Method: "PUT", Path: path, Body: body})
}

// apply does what a worker does once its proposal is decided.
func (a agent) apply(x wire.Approval) error {
	_, err := a.ApplyProposal(a.site.t.Context(), x, picket.ProposeOptions{Wait: testserver.Patience})
	return err
}

func (a agent) edit(path, body string) {
	a.site.t.Helper()
	lease := a.acquire(path)
	a.put(lease, body, nil)
	a.release(lease)
}

func card(action string) string { return fmt.Sprintf(`[data-action=%q]`, action) }

func TestTheInboxOfProposals(t *testing.T) {
	s, b := start(t)
	lose := s.lossy(b)
	worker, other := s.agent("agent-a"), s.agent("agent-b")
	other.edit("drafts/1", `{"city":"München","quantity":12,"id":9007199254740993}`)
	other.edit("drafts/3", `{"quantity":3}`)
	more := worker.proposeDocument("more-milk", "drafts/1", `{"city":"M\u00fcnchen","quantity":24,"id":9007199254740993,"rush":true}`)
	fresh := worker.proposeDocument("new-bread", "drafts/2", `{"quantity":200}`)
	worker.propose("stale", "drafts/3", "Nobody buys it", fence.Request{Method: "DELETE", Path: "drafts/3", IfMatch: `"1"`})
	other.edit("drafts/3", `{"quantity":4}`)
	lead, err := s.admin.CreateToken(t.Context(), wire.TokenRequest{Name: "lead", Roles: []wire.Role{wire.Approver, wire.Operator}})
	testserver.Check(t, err)
	b.signIn(lead.Token)

	b.see("#bar nav small", "3")
	b.click("Proposals")
	b.see(card("more-milk"), "by agent-a", "Sales have doubled", "Proposed /quantity 12 24", "/rush nothing true")
	b.see(card("new-bread"), "to be created", "/quantity nothing 200")
	b.see(card("stale")+" > header + .callout", "It can no longer apply")
	testserver.Equal(t, "what cannot apply is offered", b.offers("Approve and activate stale"), false)
	b.shoot("proposals")
	b.onAPhone(func() { b.isSound("proposals") })

	t.Log("one click approves and activates, and the card keeps its place")
	b.click("Approve and activate more-milk")
	b.see(card("more-milk"), "In advance, by lead")
	testserver.Check(t, worker.apply(more))
	b.see(card("more-milk")+":first-child", "applied", "Approved as proposed", "/quantity 12 24")

	t.Log("the worker is told why it was declined")
	b.click("Decline new-bread")
	b.decide("Decline", "The festival is off")
	testserver.Is(t, worker.apply(fresh), fence.NotApproved, "The festival is off")
	b.see(card("new-bread"), "declined", "by lead", "The festival is off")
	b.click("Show only those that wait")
	b.gone(card("more-milk"))

	checkOnlyWhatWasShownIsApproved(s, b, worker, other)

	t.Log("an activation that lifts a hold says so, and a lost reply is looked into")
	s.Expect(t, 0, "hold", "drafts/5", "--reason", "Count first")
	held := worker.proposeDocument("held", "drafts/5", `5`)
	b.visit("#/action?name=held")
	b.see(".callout", "Something is in its way", "lifts that hold")
	b.shoot("proposal-held")
	lose.Store("Counted")
	b.fill("Note", "Counted")
	b.click("Approve and activate held")
	b.see("#notice", "A reply was lost, but it was done")
	b.click("Dismiss")
	testserver.Check(t, worker.apply(held))

	t.Log("an approver who is no operator approves, and can withdraw that")
	later := worker.proposeDocument("later", "drafts/6", `6`)
	worker.proposeDocument("elsewhere", "payroll/1", `1`)
	b.switchTo(s.token("merchant", wire.Approver, "drafts"))
	b.see("#bar nav small", "2")
	b.click("Proposals")
	b.click("Approve later")
	b.gone(card("elsewhere"))
	b.see(card("later"), "approved", "Not yet: an operator does so")
	b.click("Withdraw later")
	b.decide("Withdraw", "On second thoughts")
	testserver.Is(t, worker.apply(later), fence.NotApproved, "On second thoughts")

	t.Log("finished actions can be found")
	b.click("Finished actions")
	b.see(card("later"), "not_applied", "On second thoughts")
	b.fill("Search", "bread")
	b.gone(card("later"))
	b.see(card("new-bread"), "declined", `{"quantity":200}`)
	b.shoot("finished")

	b.switchTo(s.Token)
	checkAConfigMap(s, b, worker)
}

func checkOnlyWhatWasShownIsApproved(s *site, b *tab, worker, other agent) {
	other.edit("drafts/4", `{"quantity":1}`)
	x := worker.proposeDocument("raced", "drafts/4", `{"quantity":40}`)
	b.visit("#/action?name=raced")
	b.see("tr", "/quantity 1 40")
	b.keep("Approve and activate raced")
	other.edit("drafts/4", `{"quantity":2}`)
	b.expectLog("status of 412")
	b.pressKept()
	b.see("#notice", "precondition_failed", "The document has changed")
	b.click("Dismiss")
	b.see(".callout", "Things have changed since this was shown")
	b.see("tr", "/quantity 1 40")
	testserver.Equal(s.t, "what has not been seen is offered", b.offers("Approve and activate raced"), false)
	b.click("Show it as it is now raced")
	b.see("tr", "/quantity 2 40")
	b.click("Approve and activate raced")
	testserver.Check(s.t, worker.apply(x))
}

// keep remembers a form's button as it is now, for pressKept to press even if the page has since taken it away.
// So a test can act in the moment before the page learns of a change.
func (b *tab) keep(label string) {
	b.t.Helper()
	b.until(`(label) => {
		const control = (`+find+`)(label), { onclick, form } = control;
		return window.kept = () => onclick({ detail: 1, target: form });
	}`, label)
}

func (b *tab) pressKept() {
	b.t.Helper()
	b.until(`() => { window.kept(); return true }`)
}

func checkAConfigMap(s *site, b *tab, worker agent) {
	cluster := testserver.Kubernetes(s.t)
	const path = "/api/v1/namespaces/default/configmaps"
	cluster.Admin(s.t, "POST", path, `{"metadata":{"name":"limits"},"data":{"retention":"30"}}`)
	s.Expect(s.t, 0, "target", "add", "prod", "kubernetes://?kubeconfig="+cluster.Kubeconfig)
	s.Expect(s.t, 0, "protect", "prod", "configmap/default/limits", "--scope", "infra/retention")
	change := func(to string) fence.Request {
		return fence.Request{Target: "prod", Method: "PATCH", Path: "configmap/default/limits", ContentType: "application/json-patch+json",
			Body: `[{"op":"test","path":"/data/retention","value":"30"},{"op":"replace","path":"/data/retention","value":"` + to + `"}]`}
	}
	x := worker.propose("longer", "infra/retention", "The auditors asked", change("45"))
	worker.propose("longest", "infra/retention", "To be safe", change("90"))
	b.visit("#/proposals?scope=infra")
	b.see(card("longer"), "configmap/default/limits at prod", `/data/retention "30" "45"`)
	b.click("Approve and activate longer")
	_, err := worker.ApplyProposal(s.t.Context(), x, picket.ProposeOptions{Wait: testserver.Patience, Apply: func(lease *picket.Lease, r fence.Request) error {
		credentials, err := worker.Credentials(lease, wire.GrantRequest{Scope: "infra/retention", Grant: lease.Grant()})
		testserver.Check(s.t, err)
		_, _, err = cluster.Request(credentials.Credentials[0].Token, r.Method, path+"/limits", r.ContentType, r.Body)
		return err
	}})
	testserver.Check(s.t, err)
	testserver.Contains(s.t, cluster.Admin(s.t, "GET", path+"/limits", ""), `"retention":"45"`)
	b.see(card("longer")+" .badge", "applied")
	b.see(card("longest"), "It can no longer apply", `is no longer "30"`, `/data/retention "45" "90"`)
	b.shoot("proposal-configmap")
}
