//go:build unix

package console

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const example = "../../examples/replenishment"

func TestAMerchantDecidesTheExamplesProposals(t *testing.T) {
	needsABrowser(t)
	db := testserver.Postgres(t)
	s, b := browse(t, testserver.Picket(t, "", "--poll", "100ms"))
	testserver.Program(t, "psql")
	shell := func(script string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = example
		cmd.Env = append(s.Env(), "HOME="+os.Getenv("HOME"), "PGHOST=127.0.0.1", "PGPORT="+strconv.Itoa(db.Port), "PGUSER=postgres")
		return cmd
	}
	webApp := func(statement string) {
		testserver.Output(t, shell(`psql -U shop_webapp replenishment -c "`+statement+`"`))
	}
	setUp, _, _ := strings.Cut(testserver.Blocks(t, example+"/README.md", "sh")[0], "go run")
	testserver.Output(t, shell(setUp+"go build -o "+s.Dir+"/ ."))
	agent := testserver.Run(t, shell("exec "+s.Dir+"/replenishment propose"))
	testserver.Check(t, agent.AwaitOutput("restock-coffee-1"))

	b.signIn(s.token("merchant", wire.Approver, "drafts"))
	b.click("Proposals")
	b.see(card("restock-oat-milk-1"), "by agent-a", "Sales have doubled since March", "1 row", "sku=oat milk", "quantity 12 → 48")
	b.see(card("restock-rye-bread-1"), "quantity 12 → 200")
	b.click("Approve restock-oat-milk-1")
	b.see(card("restock-oat-milk-1")+" .badge", "applied")
	b.click("Decline restock-rye-bread-1")
	b.decide("Decline", "The festival is off")

	t.Log("the merchant edits the third's row, and approves before the page knows")
	b.keep("Approve restock-coffee-1")
	webApp(`UPDATE drafts SET quantity = 5 WHERE store = 'hamburg' AND sku = 'coffee'`)
	b.expectLog("status of 412")
	b.pressKept()
	b.see("#notice", "precondition_failed")
	b.see(card("restock-coffee-1"), "not_applied", "Its rows have changed", "quantity: the rehearsal found 12, and now it is 5")
	b.shoot("replenishment")
	b.click("Dismiss")
	testserver.Equal(t, "the example's exit code", agent.ExitCode(), 0)
	testserver.Contains(t, agent.Output(), "restock-oat-milk-1 was applied", "The festival is off", "5 of coffee, 48 of oat milk, 12 of rye bread")

	t.Log("many rows come in pages, and a conflict on the last is told first")
	webApp(`INSERT INTO drafts SELECT 'berlin', 'sku-' || n, 1 FROM generate_series(100, 219) n`)
	rehearse := s.Command("rehearse", "drafts/berlin", "--target", "shop", "--target-url", db.URL("shop_agent_b", "replenishment"),
		"--propose", "double-all", "--reason", "A heatwave is coming")
	rehearse.Env = append(rehearse.Env, "PICKET_TOKEN="+s.token("agent-b", wire.Worker))
	rehearse.Stdin = strings.NewReader(`UPDATE drafts SET quantity = 2 WHERE store = 'berlin'`)
	testserver.Output(t, rehearse)
	const rows = `(n) => document.querySelectorAll('[data-action="double-all"] .changes li').length === n`
	b.see(card("double-all")+` td[data-title="To update"]`, "120")
	b.until(rows, 10)
	b.click("See all its rows")
	b.until(rows, 50)
	b.click("Next page")
	b.see(".changes li", "sku-150")
	b.click("First page")
	b.until(find, "Approve double-all")
	webApp(`DELETE FROM drafts WHERE sku = 'sku-219'`)
	b.see(card("double-all")+" > header + .callout", "It can no longer apply: 1 conflict", "sku-219")
	testserver.Equal(t, "what cannot apply is offered", b.offers("Approve double-all"), false)
	b.onAPhone(func() { b.isSound("rows") })
}
