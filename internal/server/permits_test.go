package server_test

import (
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAPermitWaitsForTheWitnessAndItsFinishDoesNot(t *testing.T) {
	r := newRig(t)
	must(r.AddTarget(r.ctx, r.op, wire.TargetRequest{Name: "billing", TargetSource: wire.TargetSource{URL: "gate://"}}))(t)
	must(r.Protect(r.ctx, r.op, "billing", wire.ProtectRequest{Resource: "refunds", Scope: "refunds"}))(t)
	token := must(r.CreateToken(r.ctx, r.op, wire.TokenRequest{Name: "billing-gate", Roles: []wire.Role{wire.GateRole}}))(t)
	id, a := must(r.Authenticate(token.Token))(t), r.own(r.a, "refunds/1")
	begin := func(permit string) error {
		return refused(r.BeginPermit(r.ctx, id, wire.PermitRequest{ID: permit, Target: "billing", Grant: a.Grant, Scope: "refunds/1", Instance: "one"}))
	}
	want(t, begin("first"), "")

	resume := r.witness.stall()
	defer resume()
	answer := make(chan error, 1)
	go func() { answer <- begin("second") }()
	testserver.Eventually(t, "the permit to be in the ledger", func() bool { return len(r.events(wire.EventPermitBegan)) == 2 })
	want(t, refused(r.FinishPermit(r.ctx, id, "first", wire.PermitFinish{Outcome: wire.Done})), "")
	r.witness.down.Store(true)
	resume()
	want(t, <-answer, fence.Unavailable)

	// The gate never had the second permit, and says so while the witness is still away.
	want(t, refused(r.FinishPermit(r.ctx, id, "second", wire.PermitFinish{Outcome: wire.Failed})), "")
	testserver.Equal(t, "permits", must(r.Status(r.ctx, id))(t).Permits, 0)
}
