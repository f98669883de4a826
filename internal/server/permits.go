package server

import (
	"context"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// BeginPermit checks a worker's grant for a gate, and records the call before it is made.
func (s *Server) BeginPermit(ctx context.Context, id auth.Identity, req wire.PermitRequest) (wire.Permit, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Permit, error) { return st.BeginPermit(id, req) })
}

// FinishPermit records how a call ended. A hold may be waiting for it, so it does not queue behind workers' writes.
func (s *Server) FinishPermit(ctx context.Context, id auth.Identity, permit string, req wire.PermitFinish) (wire.Permit, error) {
	l := ordinary
	if id.Has(wire.GateRole) {
		l = prompt
	}
	return call(s, ctx, l, func(st *step) (wire.Permit, error) { return st.FinishPermit(id, permit, req, st.full) })
}

// ResolvePermit records an operator's word that a call is over.
func (s *Server) ResolvePermit(ctx context.Context, id auth.Identity, permit string, req wire.PermitResolution) (wire.Permit, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Permit, error) { return st.ResolvePermit(id, permit, req) })
}

// Permit returns one permit.
func (s *Server) Permit(ctx context.Context, id auth.Identity, permit string) (wire.Permit, error) {
	return read(s, ctx, id, func(st *step) (wire.Permit, error) { return st.Permit(id, permit) })
}

// Permits lists the open and unknown permits.
func (s *Server) Permits(ctx context.Context, id auth.Identity, q wire.PermitQuery) (wire.PermitList, error) {
	list := func(a *authority.Authority, id auth.Identity, l wire.ListQuery) ([]wire.Permit, string, error) {
		return a.Permits(id, l, q.Target, q.Instance)
	}
	rows, next, err := page(s, ctx, id, wire.ListQuery{Scope: q.Scope, Search: q.Search, State: q.State, After: q.After, Limit: q.Limit}, list)
	return wire.PermitList{Permits: rows, Next: next}, err
}
