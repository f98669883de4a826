package server

import (
	"cmp"
	"context"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// Scope reports on a scope.
func (s *Server) Scope(ctx context.Context, id auth.Identity, scope string) (wire.Scope, error) {
	return read(s, ctx, id, func(st *step) (wire.Scope, error) { return st.Scope(id, scope) })
}

// page fills one page of a list. It takes as many short steps as that needs, so that a
// search of a long list does not keep the writer from a hold.
func page[Row any](s *Server, ctx context.Context, id auth.Identity, q wire.ListQuery,
	list func(*authority.Authority, auth.Identity, wire.ListQuery) ([]Row, string, error),
) (rows []Row, next string, _ error) {
	for rows = []Row{}; ; q.After = next {
		more, err := read(s, ctx, id, func(st *step) (more []Row, err error) {
			more, next, err = list(st.Authority, id, q)
			return more, err
		})
		if err != nil {
			return nil, "", err
		}
		rows, q.Limit = append(rows, more...), cmp.Or(q.Limit, wire.DefaultPage)-len(more)
		if next == "" || q.Limit == 0 {
			return rows, next, nil
		}
	}
}

// Scopes lists scopes.
func (s *Server) Scopes(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.ScopeList, error) {
	rows, next, err := page(s, ctx, id, q, (*authority.Authority).Scopes)
	return wire.ScopeList{Scopes: rows, Next: next}, err
}

// Holds lists holds.
func (s *Server) Holds(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.HoldList, error) {
	rows, next, err := page(s, ctx, id, q, (*authority.Authority).Holds)
	return wire.HoldList{Holds: rows, Next: next}, err
}

// Status reports on the installation.
func (s *Server) Status(ctx context.Context, id auth.Identity) (wire.Status, error) {
	status, err := read(s, ctx, id, func(st *step) (wire.Status, error) {
		_, err := st.Visible(id, "read", "", authority.Everyone...)
		return st.Status(), err
	})
	if err != nil {
		return wire.Status{}, err
	}
	return s.finishStatus(status), nil
}
