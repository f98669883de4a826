package daemon

import (
	"context"
	"errors"

	"github.com/picket/picket/internal/server"
)

// Offline runs fn on a server that has no listener and contacts no target. It
// fails while another server has the ledger. Call its methods as [auth.Local].
func Offline(ctx context.Context, store Store, fn func(*server.Server) error) error {
	p, err := store.resolve()
	if err != nil {
		return err
	}
	a, err := p.open(ctx, server.Config{Drivers: store.Backends.Drivers, Offline: true})
	if err != nil {
		return err
	}
	return errors.Join(fn(a.Server), a.close())
}
