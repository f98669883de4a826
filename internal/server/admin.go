package server

import (
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// CreateToken makes a token, and returns its secret this once.
func (s *Server) CreateToken(ctx context.Context, id auth.Identity, req wire.TokenRequest) (wire.Token, error) {
	return s.issueToken(ctx, id, func(st *step, hash string) (wire.Token, error) { return st.CreateToken(id, req, hash) })
}

// RotateToken gives a token a new secret, and returns it this once.
func (s *Server) RotateToken(ctx context.Context, id auth.Identity, name string, req wire.RotateRequest) (wire.Token, error) {
	return s.issueToken(ctx, id, func(st *step, hash string) (wire.Token, error) { return st.RotateToken(id, name, req, hash) })
}

func (s *Server) issueToken(ctx context.Context, id auth.Identity, record func(st *step, hash string) (wire.Token, error)) (wire.Token, error) {
	secret := auth.NewToken()
	token, err := witnessed(s, ctx, id, func(st *step) (wire.Token, error) { return record(st, auth.HashToken(secret)) })
	if err != nil {
		return wire.Token{}, err
	}
	token.Token = secret
	return token, nil
}

// RevokeToken removes a token and ends its grants. It takes effect without the witness, and then says so.
func (s *Server) RevokeToken(ctx context.Context, id auth.Identity, name string) (wire.Token, error) {
	return callThen(s, ctx, laneFor(id, urgent), witnessWait, func(st *step) (then[wire.Token], error) {
		token, err := st.RevokeToken(id, name)
		epoch, sealed := st.Epoch(), fence.CodeOf(st.Ready()) == fence.ReceiverSealed
		settled := closed(token, fence.Root, epoch)
		return func(a *authority.Authority, overdue bool) (wire.Token, bool, error) {
			_, finished, _ := settled(a, overdue)
			if has, _ := a.Witnessing(epoch); finished && !has && !sealed {
				return wire.Token{}, true, fence.Errorf(fence.Unavailable, "The token %s is revoked here, but the witness has not confirmed that. "+
					"If the ledger is restored before it does, revoke the token again.", name)
			}
			if finished {
				token.Outstanding = a.StillOpen(token, epoch)
			}
			return token, finished, nil
		}, err
	})
}

// Tokens lists the tokens, without secrets.
func (s *Server) Tokens(ctx context.Context, id auth.Identity) (wire.TokenList, error) {
	return read(s, ctx, id, func(st *step) (wire.TokenList, error) { return st.Tokens(id) })
}

// SetPolicy changes who decides beneath a prefix.
func (s *Server) SetPolicy(ctx context.Context, id auth.Identity, req wire.PolicyRequest) (wire.Policy, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Policy, error) { return st.SetPolicy(id, req) })
}

// DeletePolicy removes a prefix's own policy.
func (s *Server) DeletePolicy(ctx context.Context, id auth.Identity, prefix string) (wire.Policy, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Policy, error) { return st.DeletePolicy(id, prefix) })
}

// Policies lists the policies.
func (s *Server) Policies(ctx context.Context, id auth.Identity) (wire.PolicyList, error) {
	return read(s, ctx, id, func(st *step) (wire.PolicyList, error) { return st.Policies(id) })
}
