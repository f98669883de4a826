// Replenishment plays a story in which a stalled agent is fenced by a shop's PostgreSQL database,
// or with the argument propose one in which an agent must ask the merchant. README.md says how to run it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

const store, sku = "berlin", "oat milk 1/2 l"

func main() {
	operator := must(picket.FromEnv())
	if slices.Contains(os.Args[1:], "propose") {
		proposeQuantities(context.Background(), operator)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	shopDB, orders := connect(ctx, "shop_webapp"), &supplier{byKey: map[string]int{}}
	shop, wholesale := httptest.NewServer(webApp(shopDB)), httptest.NewServer(orders)
	defer shop.Close()
	defer wholesale.Close()
	a := hire(ctx, operator, "agent-a", "shop_agent_a", wholesale.URL)
	b := hire(ctx, operator, "agent-b", "shop_agent_b", wholesale.URL)

	check(a.take(ctx, store, sku))
	check(a.draft(ctx, 40))
	fmt.Println("agent-a drafts 40")

	stalled := must(a.db.Begin(ctx))
	must(pgfence.Enter(ctx, stalled, a.lease.Grant(), ""))
	must(stalled.Exec(ctx, draftSQL, store, sku, 400))
	fmt.Println("agent-a changes it to 400, and stalls before it commits")

	hold := must(operator.Hold(ctx, wire.HoldRequest{Scope: "drafts/" + store, Reason: "agent-a has stalled", WaitMs: new(int64(30000))}))
	fmt.Println("an operator holds the store: containment is", hold.Containment)
	if stalled.Commit(ctx) != nil {
		fmt.Println("agent-a wakes and commits: its transaction is gone")
	}
	fmt.Println("agent-a tries again:", fence.CodeOf(a.draft(ctx, 400)))

	must(post(ctx, shop.URL, url.Values{"store": {store}, "sku": {sku}, "quantity": {"24"}}))
	fmt.Println("the merchant changes it to 24, during the hold")
	must(operator.Resume(ctx, wire.ResumeRequest{Scope: "drafts/" + store, ExpectEpoch: &hold.Epoch, Reason: "the merchant has checked the draft"}))

	round := fmt.Sprint(hold.Epoch)
	check(b.take(ctx, store, sku))
	check(b.order(ctx, round))
	fmt.Println("agent-b takes over and orders it")
	if errors.Is(a.order(ctx, round), fence.StaleOrUnknownEpoch) {
		fmt.Println("agent-a tries to order too: it is fenced")
	}
	check(b.lease.Release())

	var draft string
	check(shopDB.QueryRow(ctx, `SELECT format('%s, %s as %s', quantity, status, order_id) FROM drafts WHERE store = $1`, store).Scan(&draft))
	fmt.Printf("the draft: %s; the supplier has orders for %s\n", draft, orders.orders())
	must(operator.RevokeToken(ctx, "agent-a"))
	must(operator.RevokeToken(ctx, "agent-b"))
}

// hire makes a worker whose grants are good only for its own database login.
func hire(ctx context.Context, operator *picket.Client, name, login, supplier string) *worker {
	config := picket.ConfigFromEnv()
	config.Token = must(operator.CreateToken(ctx, wire.TokenRequest{
		Name: name, Roles: []wire.Role{wire.Worker}, Scopes: []string{"drafts"}, Logins: map[string]string{"shop": login},
	})).Token
	return &worker{client: must(picket.New(config)), db: connect(ctx, login), supplier: supplier}
}

func connect(ctx context.Context, login string) *pgxpool.Pool {
	return must(pgxpool.New(ctx, "dbname=replenishment user="+login))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
