package server

import (
	"context"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// BeginEffect records a call before it is made.
func (s *Server) BeginEffect(ctx context.Context, id auth.Identity, req wire.EffectRequest) (wire.Effect, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Effect, error) { return st.BeginEffect(id, req) })
}

// FinishEffect records a call's outcome.
func (s *Server) FinishEffect(ctx context.Context, id auth.Identity, effect string, req wire.FinishRequest) (wire.Effect, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Effect, error) { return st.FinishEffect(id, effect, req) })
}

// ResolveEffect records an operator's finding on an effect.
func (s *Server) ResolveEffect(ctx context.Context, id auth.Identity, effect string, req wire.ResolveRequest) (wire.Effect, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Effect, error) { return st.ResolveEffect(id, effect, req) })
}

// Effect returns one effect.
func (s *Server) Effect(ctx context.Context, id auth.Identity, effect string) (wire.Effect, error) {
	return read(s, ctx, id, func(st *step) (wire.Effect, error) { return st.Effect(id, effect) })
}

// Effects lists the open and unknown effects.
func (s *Server) Effects(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.EffectList, error) {
	rows, next, err := page(s, ctx, id, q, (*authority.Authority).Effects)
	return wire.EffectList{Effects: rows, Next: next}, err
}
