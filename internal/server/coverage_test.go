package server_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func (r *rig) holdOn(id auth.Identity, scope string) wire.Hold {
	return must(r.Hold(r.ctx, id, wire.HoldRequest{Scope: scope, Reason: "test", WaitMs: new(time.Minute.Milliseconds())}))(r.t)
}

func (r *rig) coverage(id auth.Identity, scope string) wire.Coverage {
	holds := must(r.Scope(r.ctx, id, scope))(r.t).Holds
	return holds[slices.IndexFunc(holds, func(h wire.Hold) bool { return string(h.Scope) == scope })].Coverage
}

func TestAHoldNamesTheGapsInItsReach(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	db := r.protectShop()
	must(db.Exec("CREATE TABLE orders (id INTEGER PRIMARY KEY)"))(t)
	must(r.Protect(r.ctx, r.op, "shop", wire.ProtectRequest{Resource: "orders", Scope: "orders/{id}"}))(t)
	must(r.Audit(r.ctx, r.op, "shop"))(t)
	r.own(r.a, "orders/1")
	clean := r.holdOn(r.op, "orders").Coverage
	testserver.Equal(t, "gaps and unaudited targets", clean.Gaps+len(clean.Unaudited), 0)
	testserver.Contains(t, strings.Join(clean.Summary, " "), "Fenced: the built-in documents; orders at shop.", "still in flight", "Last audited: shop at", "Nothing else is covered")

	// REPLACE on a second unique key deletes a row and fires no trigger. Nobody asks for the audit that finds it.
	must(db.Exec("ALTER TABLE drafts ADD code; CREATE UNIQUE INDEX by_code ON drafts (code)"))(t)
	r.clock.Advance(time.Minute)
	r.holdOn(r.op, "drafts")
	audited := clean.Summary[slices.IndexFunc(clean.Summary, func(s string) bool { return strings.HasPrefix(s, "Last audited") })]
	testserver.Eventually(t, "the next audit", func() bool { return !slices.Contains(r.coverage(r.op, "drafts").Summary, audited) })
	hold := r.holdOn(r.op, "drafts/17")
	if hold.Coverage.Gaps == 0 {
		t.Fatalf("the hold knows of no gap: %+v", hold.Coverage)
	}
	testserver.Equal(t, "containment", hold.Containment, wire.Full)
	testserver.Equal(t, "the gap", hold.Coverage.Findings[0].Target+" "+hold.Coverage.Findings[0].Resource, "shop drafts")
	testserver.Contains(t, strings.Join(hold.Coverage.Summary, " "), "a worker can get around the fence")
	testserver.Equal(t, "gaps outside its reach", r.coverage(r.op, "orders").Gaps, 0)
	if seen := r.coverage(r.a, "drafts"); seen.Gaps != hold.Coverage.Gaps || len(seen.Findings) > 0 {
		t.Errorf("a worker should see the count and no way around the fence: %+v", seen)
	}
}

// stalledAudit is a real target whose audits do not end.
type stalledAudit struct {
	target.Target
	began chan<- struct{}
}

func (s stalledAudit) Audit(ctx context.Context, _ []wire.Protection) ([]wire.Finding, error) {
	s.began <- struct{}{}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAHoldDoesNotWaitForAnAudit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.protectShop()
	began := make(chan struct{}, 1)
	r.restartAround(func(shop target.Target) target.Target { return stalledAudit{shop, began} })
	<-began
	hold := r.holdOn(r.op, "drafts")
	testserver.Equal(t, "containment", hold.Containment, wire.Full)
	testserver.Equal(t, "unaudited", hold.Coverage.Unaudited, []string{"shop"})
}

func TestAHoldOnAMistypedNameSaysSoFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.protectShop()
	for _, scope := range []string{"stores/north/7", "stores/north-east/1", "stores/south", "jobs"} {
		r.own(r.a, scope)
	}
	for _, c := range []struct {
		scope, nearest string
		unknown        bool
	}{
		{"drafts/99", "", false}, {"stores/north/7", "", false}, {"jobs/nightly", "", false},
		{"draft", "drafts", true}, {"draft", "drafts", true}, {"Drafts/17", "drafts/17", true},
		{"stores/nroth", "stores/north", true}, {"stroes/south", "stores/south", true}, {"stores/*", "stores", true},
		{"weather", "", true},
	} {
		got := r.holdOn(r.op, c.scope).Coverage
		if got.Unknown != c.unknown || got.Nearest != c.nearest || strings.Contains(got.Summary[0], "may have stopped nothing") != c.unknown {
			t.Errorf("%s: got %+v", c.scope, got)
		}
	}

	token := must(r.CreateToken(r.ctx, r.op, wire.TokenRequest{Name: "local", Roles: []wire.Role{wire.Operator}, Scopes: []string{"job"}}))(t)
	testserver.Equal(t, "a suggestion outside the operator's prefixes", r.holdOn(must(r.Authenticate(token.Token))(t), "job").Coverage.Nearest, "")

	r.worker("agent-north")
	_, err := r.Hold(r.ctx, r.op, wire.HoldRequest{Executor: "agent-nort", Reason: "test"})
	want(t, err, fence.NotFound)
	testserver.Fails(t, err, "Did you mean agent-north?")
	outside := must(r.Hold(r.ctx, r.op, wire.HoldRequest{Executor: "oidc:ci:nobody", Reason: "test"}))(t)
	testserver.Contains(t, outside.Coverage.Summary[0], "may have stopped nobody")
}
