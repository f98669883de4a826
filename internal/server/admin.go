package server

import (
	"context"
	"errors"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// CreateToken makes a token, and returns its secret this once.
func (s *Server) CreateToken(ctx context.Context, id auth.Identity, req wire.TokenRequest) (wire.Token, error) {
	secret := auth.NewToken()
	token, err := witnessed(s, ctx, id, func(st *step) (wire.Token, error) { return st.CreateToken(id, req, auth.HashToken(secret)) })
	if err != nil {
		return wire.Token{}, err
	}
	token.Token = secret
	return token, nil
}

// RotateToken gives a token a new secret, and returns it this once. The old secret
// ends only when nothing can keep the new one from being returned, so that a failure
// never leaves the token's owner with neither.
func (s *Server) RotateToken(ctx context.Context, id auth.Identity, name string, req wire.RotateRequest) (wire.Token, error) {
	secret := auth.NewToken()
	hash := auth.HashToken(secret)
	token, err := witnessed(s, ctx, id, func(st *step) (wire.Token, error) { return st.BeginRotation(id, name, req, hash) })
	if errors.Is(err, errUnwitnessed) {
		err = fence.Errorf(fence.Unavailable, "The witness did not confirm the new secret, so the old one still works. Rotate it again when picket status shows the witness.")
	}
	if err != nil {
		return wire.Token{}, err
	}
	token.Token = secret
	confirmed, err := callThen(s, ctx, prompt, releaseWait, func(st *step) (then[bool], error) {
		err := st.FinishRotation(id, name, req, hash)
		epoch := st.Epoch()
		return func(a *authority.Authority, overdue bool) (bool, bool, error) {
			has, soon := a.Witnessing(epoch)
			return has, has || !soon || overdue, nil
		}, err
	})
	switch {
	case errors.Is(err, fence.EpochMoved):
		return wire.Token{}, err
	case err != nil:
		token.Outstanding = []wire.Outstanding{{Kind: "ledger", ID: "ledger", State: wire.Unknown, Detail: "the ledger may not have recorded the old secret's end"}}
	case !confirmed && !s.cfg.Offline:
		token.Outstanding = []wire.Outstanding{{Kind: "witness", ID: "witness", State: wire.Pending, Detail: "the witness has not confirmed the old secret's end, so a restore could bring it back"}}
	}
	return token, nil
}

// RevokeToken removes a token and ends its grants. It takes effect without the witness, and then says so.
func (s *Server) RevokeToken(ctx context.Context, id auth.Identity, name string) (wire.Token, error) {
	return callThen(s, ctx, laneFor(id, urgent), witnessWait, func(st *step) (then[wire.Token], error) {
		token, err := st.RevokeToken(id, name)
		epoch, sealed := st.Epoch(), fence.CodeOf(st.Ready()) == fence.ReceiverSealed
		settled := closed(token, epoch, fence.Root)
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
