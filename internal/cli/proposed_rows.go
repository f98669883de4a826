package cli

import (
	"context"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

// showRows prints the rows that an action stands for.
func (a *app) showRows(_ context.Context, _ *picket.Client, p *printer, x wire.Approval) error {
	printRequest(p, x.Request)
	return nil
}
