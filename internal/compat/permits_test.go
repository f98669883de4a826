package compat

import (
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const gateToken = "billing-gate"

func (s *session) permit(id string, grant wire.GrantRequest) error {
	request := wire.PermitRequest{ID: id, Target: "billing", Grant: grant.Grant, Scope: grant.Scope, Instance: "one", Description: "POST /refunds"}
	return errOf(s.as(gateToken).BeginPermit(s.Context(), request))
}

func (s *session) finishPermit(id, outcome string) {
	s.Helper()
	must(s.as(gateToken).FinishPermit(s.Context(), id, wire.PermitFinish{Outcome: outcome}))(s)
}

// fillPermits stores a finished permit and an open one under an open grant, and an unknown one under a grant that has ended.
func (s *session) fillPermits() {
	ctx, admin := s.Context(), s.as("admin")
	must(admin.AddTarget(ctx, wire.TargetRequest{Name: "billing", TargetSource: wire.TargetSource{URL: "gate://"}}))(s)
	must(admin.Protect(ctx, "billing", wire.ProtectRequest{Resource: "refunds", Scope: "refunds"}))(s)
	s.Tokens[gateToken] = must(admin.CreateToken(ctx, wire.TokenRequest{Name: gateToken, Roles: []wire.Role{wire.GateRole}}))(s).Token
	s.Gated = s.acquire("agent", wire.AcquireRequest{Scope: "refunds/1"})
	ended := s.acquire("agent", wire.AcquireRequest{Scope: "refunds/2", Also: fence.ScopesOf("refunds/3")})
	for id, grant := range map[string]wire.GrantRequest{"finished": s.Gated, "open": s.Gated, "unknown": ended} {
		must(id, s.permit(id, grant))(s)
	}
	s.finishPermit("finished", wire.Done)
	s.finishPermit("unknown", wire.Unknown)
	must(s.as("agent").Release(ctx, ended))(s)
}

// permitsWork checks that the recorded permits still block, and that a finished one stays finished.
func (s *session) permitsWork() {
	ctx, agent := s.Context(), s.as("agent")
	s.refused("a finished permit", s.permit("finished", s.Gated), fence.KeyReused)
	s.refused("another scope of the unknown permit's grant", errOf(agent.AcquireGrant(ctx, wire.AcquireRequest{Scope: "refunds/3"})), fence.Unreconciled)
	must(agent.Release(ctx, s.Gated))(s)
	s.refused("the open permit's scope", errOf(agent.AcquireGrant(ctx, wire.AcquireRequest{Scope: s.Gated.Scope})), fence.ScopeBusy)
	s.finishPermit("open", wire.Done)
	s.finishPermit("unknown", wire.Failed)
	must(agent.Release(ctx, s.acquire("agent", wire.AcquireRequest{Scope: "refunds"})))(s)
}
