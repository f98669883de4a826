package server

import (
	"context"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// Scope reports on a scope.
func (s *Server) Scope(ctx context.Context, id auth.Identity, scope string) (wire.Scope, error) {
	return read(s, ctx, id, func(st *step) (wire.Scope, error) { return st.Scope(id, scope) })
}

// Scopes lists scopes.
func (s *Server) Scopes(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.ScopeList, error) {
	return read(s, ctx, id, func(st *step) (wire.ScopeList, error) { return st.Scopes(id, q) })
}

// Holds lists holds.
func (s *Server) Holds(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.HoldList, error) {
	return read(s, ctx, id, func(st *step) (wire.HoldList, error) { return st.Holds(id, q) })
}

// Status reports on the installation.
func (s *Server) Status(ctx context.Context, id auth.Identity) (wire.Status, error) {
	status, err := read(s, ctx, id, func(st *step) (wire.Status, error) {
		_, err := st.Visible(id, "read", "", authority.Anyone...)
		return st.Status(), err
	})
	if err != nil {
		return wire.Status{}, err
	}
	return s.finishStatus(status), nil
}
