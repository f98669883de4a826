package server

import (
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// Expire ends the lease of a scope's holder now, and waits until the targets have
// closed its grant. It serves users' tests, and no route leads to it.
func (s *Server) Expire(ctx context.Context, text string) error {
	scope, err := fence.ParseScope(text)
	if err != nil {
		return err
	}
	_, err = callThen(s, ctx, prompt, wire.SettleTime, func(st *step) (then[struct{}], error) {
		scopes, err := st.Expire(scope)
		epoch := st.Epoch()
		return func(a *authority.Authority, overdue bool) (_ struct{}, finished bool, err error) {
			settling := a.Settling(scopes, epoch)
			if settling && overdue {
				err = fence.Errorf(fence.Unavailable, "The lease on %s has run out, but a target has not closed its grant. A transaction may still be open there.", scope)
			}
			return struct{}{}, overdue || !settling, err
		}, err
	})
	return err
}
