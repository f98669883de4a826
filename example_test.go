package picket_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

func Example() {
	client, err := picket.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	lease, err := client.Acquire(context.Background(), "drafts/17", picket.AcquireOptions{Wait: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	defer lease.Release()

	// The lease is a context: pass it to the model, the database and all else that should stop with it.
	_, err = lease.Put(lease, "drafts/17", map[string]int{"quantity": 12})
	switch {
	case errors.Is(err, picket.ErrOutcomeUnknown):
		log.Print("it may have been applied; the error names its receipt: ", err)
	case errors.Is(err, picket.ErrFenced):
		log.Print("stop, and do not retry: ", err)
	case err != nil:
		log.Print(err)
	}
}

func ExampleClient_ProposeAndApply() {
	ctx := context.Background()
	client, failed := picket.FromEnv()
	if failed != nil {
		log.Fatal(failed)
	}
	_, err := client.ProposeAndApply(ctx, wire.ProposalRequest{
		Action: "retention-45", Reason: "Ticket 812",
		Request: fence.Request{Method: "PUT", Path: "settings/retention", Body: `{"days": 45}`},
	}, picket.ProposeOptions{Wait: time.Hour})
	if refused, ok := errors.AsType[*picket.ProposalError](err); ok {
		log.Printf("it is %s: %s", refused.Action.State, refused.Action.Decision)
	} else if err != nil {
		log.Fatal(err)
	}
}

func ExampleLease_Merge() {
	lease := exampleLease("drafts/17")
	defer lease.Release()

	doc, err := lease.Get(lease, "drafts/17")
	if err != nil {
		log.Fatal(err)
	}
	var draft struct{ Quantity int }
	if err := doc.Decode(&draft); err != nil {
		log.Fatal(err)
	}
	change := map[string]int{"quantity": draft.Quantity + 6}
	_, err = lease.Merge(lease, "drafts/17", change, picket.IfRevision(doc.Revision), picket.Key("top-up-week-9"))
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleLease_Batch() {
	lease := exampleLease("stock")
	defer lease.Release()

	results, err := lease.Batch(lease, []wire.Write{
		{Method: "PUT", Path: "stock/apples", ContentType: wire.JSON, Body: `{"count": 40}`},
		{Method: "PUT", Path: "stock/pears", ContentType: wire.JSON, Body: `{"count": 15}`},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range results {
		if result.Err != nil {
			log.Print(result.Err)
		}
	}
}

func ExampleLease_Effect() {
	lease := exampleLease("orders/17")
	defer lease.Release()

	effect, err := lease.Effect(lease, "order-17", "Order 18 crates from the supplier",
		func(ctx context.Context, key string) (any, error) {
			number, err := placeOrder(ctx, key) // sends key as its Idempotency-Key
			if errors.Is(err, errOutOfStock) {
				return nil, fmt.Errorf("%w: %w", picket.ErrEffectFailed, err)
			}
			return number, err
		})
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("order number %s", effect.Result)
}

func ExampleClient_Acquire_afterEpoch() {
	client, ctx := exampleClient(), context.Background()
	earlier := exampleLease("plans/3")
	savedEpoch := earlier.Epoch()
	_ = earlier.Release()

	lease, err := client.Acquire(ctx, "plans/3", picket.AcquireOptions{AfterEpoch: &savedEpoch})
	if errors.Is(err, fence.EpochMoved) {
		log.Print("someone has owned or held it since: read it again and plan afresh")
		return
	}
	if err != nil {
		log.Fatal(err)
	}
	defer lease.Release()
}

func ExampleClient_AdoptFromEnv() {
	client, ctx := exampleClient(), context.Background()

	lease, err := client.AdoptFromEnv(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer lease.Release()
	if _, err := lease.Put(lease, string(lease.Scope()), "done"); err != nil {
		log.Fatal(err)
	}
}

func ExampleClient_Acquire_severalScopes() {
	client, ctx := exampleClient(), context.Background()

	lease, err := client.Acquire(ctx, "orders/7", picket.AcquireOptions{Also: fence.ScopesOf("stock/9")})
	if err != nil {
		log.Fatal(err)
	}
	defer lease.Release()
	if _, err := lease.Put(lease, "stock/9", "reserved"); err != nil {
		log.Fatal(err)
	}
}

func ExampleLease_Delegate() {
	ctx := context.Background()
	supervisor, err := exampleClient().Acquire(ctx, "fleet", picket.AcquireOptions{Supervise: true})
	if err != nil {
		log.Fatal(err)
	}
	defer supervisor.Release()

	child, err := supervisor.Delegate(ctx, "fleet/1", picket.DelegateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer child.Release()
	if _, err := child.Put(child, "fleet/1", "routed"); err != nil {
		log.Fatal(err)
	}

	handed, err := supervisor.HandOut(ctx, "fleet/2", "", picket.DelegateOptions{TTL: 30 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	agent := exec.CommandContext(supervisor, "./sub-agent")
	agent.Env = append(os.Environ(), handed.Env()...) // for another worker, add its PICKET_TOKEN
	if err := agent.Run(); err != nil {
		err = supervisor.Recall(ctx, handed.Epoch) // frees fleet/2 without waiting for the lease to run out
		log.Print("the sub-agent failed; recalling it: ", err)
	}
}

func exampleClient() *picket.Client {
	client, err := picket.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	return client
}

func exampleLease(scope string) *picket.Lease {
	lease, err := exampleClient().Acquire(context.Background(), scope, picket.AcquireOptions{})
	if err != nil {
		log.Fatal(err)
	}
	return lease
}

var errOutOfStock = errors.New("out of stock")

func placeOrder(context.Context, string) (int, error) { return 4711, nil }

func ExampleClient_Undo() {
	ctx := context.Background()
	operator, err := picket.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	defer operator.Close()

	request := wire.UndoRequest{Scope: "prices", Executor: "a"}
	plan, err := operator.Undo(ctx, request, nil)
	if err != nil {
		log.Fatal(err, plan.Parts) // the parts have any conflicts
	}
	request.Apply, request.Plan, request.Reason = true, plan.Plan, "It zeroed the prices"
	result, err := operator.Undo(ctx, request, func(u wire.Undo) { log.Println(u.Progress) })
	if err != nil {
		log.Fatal(err, result.Parts) // and which receivers are done
	}
	log.Printf("took back %d changes", result.Changes())
}
