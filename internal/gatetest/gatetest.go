// Package gatetest has what the tests of each form of a gate ask of an operator.
package gatetest

import (
	"slices"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// Target is a gate that protects the scope of its own name. Any failure here ends the test.
type Target struct {
	Name string
	// Token is the gate's.
	Token string
	admin *picket.Client
}

// Add adds a target, its protection and its token.
func Add(t testing.TB, admin *picket.Client, name string) *Target {
	t.Helper()
	_, err := admin.AddTarget(t.Context(), wire.TargetRequest{Name: name, TargetSource: wire.TargetSource{URL: "gate://"}})
	testserver.Check(t, err)
	_, err = admin.Protect(t.Context(), name, wire.ProtectRequest{Resource: "calls", Scope: name})
	testserver.Check(t, err)
	token, err := admin.CreateToken(t.Context(), wire.TokenRequest{Name: name + "-gate", Roles: []wire.Role{wire.GateRole}})
	testserver.Check(t, err)
	return &Target{Name: name, Token: token.Token, admin: admin}
}

// Grant acquires a scope for an hour.
func Grant(t testing.TB, worker *picket.Client, scope string) fence.Grant {
	t.Helper()
	lease, err := worker.AcquireGrant(t.Context(), wire.AcquireRequest{Scope: scope, TTLMs: 3_600_000, WaitMs: testserver.Patience.Milliseconds()})
	testserver.Check(t, err)
	return lease.Grant
}

// Permits returns the open and unknown permits at or beneath a scope.
func (g *Target) Permits(t testing.TB, scope string) []wire.Permit {
	t.Helper()
	list, err := g.admin.Permits(t.Context(), wire.PermitQuery{Target: g.Name, Scope: scope, Limit: 1000})
	testserver.Check(t, err)
	return list.Permits
}

// Await waits until the latest permit in a scope has a state, and returns it.
func (g *Target) Await(t testing.TB, scope, state string) (permit wire.Permit) {
	t.Helper()
	testserver.Eventually(t, "a permit on "+scope+" to be "+state, func() bool {
		list, err := g.admin.Events(t.Context(), wire.EventQuery{Scope: scope, Kind: wire.EventPermitBegan, Limit: 1000})
		testserver.Check(t, err)
		if len(list.Events) == 0 {
			return false
		}
		latest := slices.MaxFunc(list.Events, func(a, b wire.Event) int { return int(a.Seq - b.Seq) })
		permit, err = g.admin.Permit(t.Context(), latest.Subject)
		testserver.Check(t, err)
		if permit.State != state && (permit.State == wire.Done || permit.State == wire.Failed) && state == wire.Unknown {
			t.Fatalf("the permit on %s is %s (%s), not unknown", scope, permit.State, permit.Detail)
		}
		return permit.State == state
	})
	return permit
}

// HoldPartial holds a scope, and requires that a permit keeps the hold partial.
func (g *Target) HoldPartial(t testing.TB, scope string) {
	t.Helper()
	hold, err := g.admin.Hold(t.Context(), wire.HoldRequest{Scope: scope, Reason: "test", WaitMs: new(int64(200))})
	testserver.Check(t, err)
	if hold.Containment == wire.Full || !slices.ContainsFunc(hold.Outstanding, func(o wire.Outstanding) bool { return o.Kind == "permit" }) {
		t.Fatalf("with a call under way the hold on %s is %s, and lists %v", scope, hold.Containment, hold.Outstanding)
	}
}

// HoldFull holds a scope, and waits until the hold is full.
func (g *Target) HoldFull(t testing.TB, scope string) wire.Hold {
	t.Helper()
	hold, err := g.admin.Hold(t.Context(), wire.HoldRequest{Scope: scope, Reason: "test", WaitMs: new(int64(60_000))})
	testserver.Check(t, err)
	if hold.Containment != wire.Full {
		t.Fatalf("the hold on %s is %s, and lists %v", scope, hold.Containment, hold.Outstanding)
	}
	return hold
}
