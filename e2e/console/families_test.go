//go:build unix

package console

import (
	"fmt"
	"slices"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

func (a agent) delegate(parent wire.Lease, request wire.DelegateRequest) wire.Lease {
	a.site.t.Helper()
	request.Grant, request.TTLMs = parent.Grant, hour
	child, err := a.DelegateGrant(a.site.t.Context(), request)
	a.site.want("delegating "+request.Scope, err, nil)
	return child
}

func TestAFamilyIsATree(t *testing.T) {
	s, b := start(t)
	lead, sub := s.agent("lead"), s.agent("sub-agent")
	const hostile = "fleet/<img src=x>\u202e"
	fleet := lead.queue(wire.AcquireRequest{Scope: "fleet", Also: fence.ScopesOf("depot"), Supervise: true})()
	north := lead.delegate(fleet, wire.DelegateRequest{Scope: "fleet/north", Supervise: true})
	truck := lead.delegate(north, wire.DelegateRequest{Scope: "fleet/north/1", Executor: "sub-agent"})
	lead.delegate(fleet, wire.DelegateRequest{Scope: "depot/3", Also: fence.ScopesOf(hostile)})
	lead.acquire("fleet-notes") // it sorts between fleet and its children
	sub.put(truck, `1`, nil)
	b.signIn(s.Token)

	b.see("tr", "fleet/north/1", "sub-agent", fmt.Sprint("child of epoch ", north.Epoch))
	b.see("tr", "depot/3", "also fleet/<img src=x>U+202E")
	b.gone("main img")
	rows, err := evaluate[[]string](b, `() => [...document.querySelectorAll("[data-depth]")].map((e) => e.dataset.depth + " " + e.firstChild.textContent)`)
	want := []string{"0 depot", "1 depot/3", "0 fleet", "1 fleet/<img src=x>U+202E", "1 fleet/north", "2 fleet/north/1", "0 fleet-notes"}
	if err != nil || !slices.Equal(rows, want) {
		t.Errorf("the rows are %q (%v), want %q", rows, err, want)
	}
	b.shoot("family")

	t.Log("a family that is larger than the server's list")
	for i := range wire.MaxListed + 10 {
		lead.delegate(north, wire.DelegateRequest{Scope: fmt.Sprintf("fleet/north/van-%03d", i)})
	}
	b.visit("#/scope?scope=fleet/north")
	b.see("tr", "at least 190 more")
	b.see("tr", "fleet", "supervises", "also depot")
	b.shoot("family-large")
	b.onAPhone(func() { b.isSound("family") })
	b.click("at least 190 more")
	b.see("tr", "fleet/north/van-040", fmt.Sprint("child of epoch ", north.Epoch))

	t.Log("a hold on one child ends them all, and says so first")
	b.visit("#/scope?scope=fleet/north/1")
	b.see("tr", "granted", fmt.Sprint("child of epoch ", north.Epoch))
	b.see("main h1", "fleet/north/1")
	b.click("Hold fleet/north/1")
	b.see("dialog", "whole family", "In the family of lead on fleet", "Owners also have depot")
	b.shoot("family-hold")
	b.decide("Hold this scope", "It went astray")
	sub.put(truck, `2`, fence.ReceiverHeld)
	b.see(`[data-fact="Asked for"]`, "Also ended grants in depot, fleet")
	b.see("tr", "ended", fmt.Sprint("about epoch ", fleet.Epoch))
	b.until(`() => [...document.querySelectorAll(".timeline rect.grant")].every((bar) =>
		bar.x.baseVal.value + bar.width.baseVal.value === document.querySelector(".timeline rect.hold").x.baseVal.value)`)
	b.shoot("family-held")
}

func TestARequestForSeveralScopesIsActivatedAsAWhole(t *testing.T) {
	s, b := start(t)
	s.Expect(t, 0, "policy", "set", "stock", "--takeover", "review")
	worker := s.agent("agent-a")
	request := wire.AcquireRequest{Scope: "orders/7", Also: fence.ScopesOf("stock/9"), Job: "move", Attempt: 1, AfterEpoch: new(fence.Epoch(0)), Retry: true}
	granted := worker.queue(request)
	b.signIn(s.token("on-call", wire.Operator))
	b.visit("#/scope?scope=stock/9")
	b.see("tr", "orders/7, stock/9", "an operator")
	b.click("Activate agent-a on stock/9")
	b.see("dialog", "lifts no hold", "It gets orders/7, stock/9")
	b.shoot("activate-several")
	b.decide("Activate", "Its plan is sound")
	first := granted()
	b.see("tr", "stock/9", "also orders/7", "agent-a")

	t.Log("each write is drawn in the lane of its own scope")
	worker.put(first, `1`, nil)
	b.visit("#/scope?scope=/")
	b.until(`() => document.querySelector(".timeline g:has(.write)")?.textContent.includes("agent-a · orders/7")`)

	t.Log("a retry names the attempt before it")
	worker.release(first)
	request.Attempt = 2
	granted = worker.queue(request)
	b.click("Activate agent-a on orders/7")
	b.decide("Activate", "Once more")
	granted()
	b.see("tr", "granted", fmt.Sprint("retry of epoch ", first.Epoch))
}

func TestATargetSaysHowToUpgradeItsFence(t *testing.T) {
	s, b := start(t)
	s.shop()
	b.signIn(s.Token)
	b.click("Targets")
	b.see(`[data-target="shop"]`, "ready")
	b.until(`() => !page.textContent.includes("several scopes")`)
	// Only an old PostgreSQL fence needs an upgrade, so the field is added to this target's reply.
	b.until(`() => {
		const real = fetch;
		return window.fetch = async (url, options) => {
			const response = await real(url, options);
			if (!String(url).endsWith("/targets")) return response;
			const list = await response.json();
			list.targets[0].upgrade = "apply <b>this</b>";
			return new Response(JSON.stringify(list), response);
		};
	}`)
	b.click("Holds")
	b.click("Targets")
	b.see(`[data-target="shop"]`, "no grant with several scopes", "apply <b>this</b>")
}
