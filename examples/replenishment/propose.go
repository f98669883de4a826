package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

// cautiousStore is a store whose merchant wants to approve each change.
const cautiousStore = "hamburg"

var forecasts = []struct {
	sku      string
	quantity int
	why      string
}{
	{"oat milk", 48, "Sales have doubled since March"},
	{"rye bread", 200, "A street festival is announced for Saturday"},
	{"coffee", 30, "The supplier's price rises next month"},
}

// proposeQuantities has an agent propose a quantity for each forecast, and waits for the merchant.
func proposeQuantities(ctx context.Context, operator *picket.Client) {
	must(operator.SetPolicy(ctx, wire.PolicyRequest{Prefix: "drafts/" + cautiousStore, RequireApproval: new(true)}))
	shopDB := connect(ctx, "shop_webapp")
	for _, f := range forecasts {
		must(shopDB.Exec(ctx, draftSQL, cautiousStore, f.sku, 12))
	}
	agent := hire(ctx, operator, "agent-a", "shop_agent_a", "")

	var proposals []wire.Approval
	for _, f := range forecasts {
		x := must(agent.propose(ctx, unusedName(ctx, operator, f.sku), f.sku, f.quantity, f.why))
		fmt.Printf("agent-a proposes %s: %d of %s\n", x.Action, f.quantity, f.sku)
		proposals = append(proposals, x)
	}
	for _, x := range proposals {
		_, err := agent.client.ApplyProposal(ctx, x, picket.ProposeOptions{})
		if refused, ok := errors.AsType[*picket.ProposalError](err); ok {
			fmt.Println(fence.DetailOf(refused))
		} else {
			check(err)
			fmt.Printf("Action %s was applied.\n", x.Action)
		}
	}

	var drafts string
	check(shopDB.QueryRow(ctx, `SELECT string_agg(quantity || ' of ' || sku, ', ' ORDER BY sku) FROM drafts WHERE store = $1`, cautiousStore).Scan(&drafts))
	fmt.Println("the drafts:", drafts)
	must(operator.RevokeToken(ctx, "agent-a"))
}

// propose rehearses the statement with which the agent would draft, and proposes the row that it changes.
func (w *worker) propose(ctx context.Context, action, sku string, quantity int, why string) (wire.Approval, error) {
	scope := "drafts/" + cautiousStore + "/" + fence.Segment(sku)
	rows, err := w.client.Rehearse(ctx, wire.RehearsalRequest{Target: "shop", Scope: scope}, func(ctx context.Context, grant fence.Grant) error {
		return pgfence.Rehearse(ctx, w.db, grant, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, draftSQL, cautiousStore, sku, quantity)
			return err
		})
	})
	if err != nil {
		return wire.Approval{}, err
	}
	return w.client.Propose(ctx, rows.Proposal(action, why))
}

// unusedName numbers the proposals for a product, since an action's name is never used again.
func unusedName(ctx context.Context, c *picket.Client, sku string) string {
	for n := 1; ; n++ {
		name := fmt.Sprintf("restock-%s-%d", strings.ReplaceAll(sku, " ", "-"), n)
		_, err := c.Approval(ctx, name)
		if errors.Is(err, fence.NotFound) {
			return name
		}
		check(err)
	}
}
