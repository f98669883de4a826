//go:build unix

package console

import (
	"fmt"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// Two servers share a ledger and a witness in PostgreSQL, behind one address.
func TestTheWitnessIsDownAndThenTheServer(t *testing.T) {
	needsABrowser(t)
	db := testserver.SharedPostgres(t)
	ledger, witness := db.URL("postgres", db.NewDatabase(t)), db.NewDatabase(t)
	first, second := testserver.NewPicket(t, db.URL("postgres", witness)), testserver.NewPicket(t, db.URL("postgres", witness))
	serve := func(s *testserver.PicketServer) {
		s.StartCommand(t, s.Command("serve", "--ledger", ledger, "--witness", s.Witness, "--listen", s.Addr, "--no-save"))
	}
	var root wire.Token
	first.JSON(t, &root, "init", "--ledger", ledger, "--witness", first.Witness, "--no-save")
	first.Token = root.Token
	serve(first)
	testserver.Eventually(t, "the first server to be ready", first.Ready)
	var chosen atomic.Pointer[testserver.PicketServer]
	chosen.Store(first)
	balancer := httptest.NewServer(forward(func() string { return chosen.Load().URL }))
	t.Cleanup(balancer.Close)
	behind := *first
	behind.URL = balancer.URL
	s, b := browse(t, &behind)
	b.expectLog("status of 401", "status of 502", "status of 503", "net::ERR_")
	worker, token := s.agent("agent-a"), s.token("on-call", wire.Operator)
	draft, job := worker.acquire("drafts/17"), worker.acquire("jobs/1")
	b.signIn(token)

	t.Log("without the witness a hold takes effect and is partial")
	db.SQL(t, "postgres", fmt.Sprintf(`ALTER DATABASE %s ALLOW_CONNECTIONS false`, witness))
	db.SQL(t, "postgres", fmt.Sprintf(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '%s'`, witness))
	b.see(`[data-banner="not-ready"]`, "NOT READY", "without the witness")
	b.click("Hold drafts/17")
	b.decide("Hold this scope", "Orders look wrong")
	b.see(`[data-hold="drafts/17"]`, "PARTIAL containment", "The witness ▲ pending")
	b.click("Resume drafts/17")
	b.confirm("Resume", "Too soon")
	b.see("dialog .problem", "unavailable", "witness")
	b.click("Cancel")
	b.shoot("witness-down")
	db.SQL(t, "postgres", fmt.Sprintf(`ALTER DATABASE %s ALLOW_CONNECTIONS true`, witness))
	b.see(`[data-hold="drafts/17"]`, "Full containment")
	b.gone(".banner")
	worker.put(draft, `1`, fence.ReceiverHeld)

	t.Log("a standby says what it is")
	serve(second)
	b.do(chromedp.Navigate(second.URL))
	b.fill("Token", token)
	b.click("Sign in")
	b.see("#sign-in .problem", "This server is a standby")
	b.shoot("standby")

	t.Log("a form outlasts a failover, and the sign-in after it")
	b.do(chromedp.Navigate(s.URL))
	b.click("Hold jobs/1")
	b.fill("Reason", "Typed before the failover")
	first.Kill()
	b.see("dialog .stale-note", "No contact")
	testserver.Eventually(t, "the standby to take over", second.Ready)
	chosen.Store(second)
	b.see("#sign-in", "Sign in again")
	b.signIn(token)
	b.see(`[data-hold="drafts/17"]`, "Orders look wrong", "Full containment")
	worker.put(job, `1`, nil)
	b.click("Hold this scope")
	b.see(`[data-hold="jobs/1"]`, "Typed before the failover", "Full containment")
	worker.put(job, `2`, fence.ReceiverHeld)
}
