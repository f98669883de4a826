package cli

import (
	"context"
	"errors"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

// showRows prints the counts and the first page of the rows that an action stands for.
func (a *app) showRows(ctx context.Context, c *picket.Client, p *printer, x wire.Approval) error {
	rows, err := c.ActionRows(ctx, x.Action, wire.RowQuery{})
	if errors.Is(err, fence.NotFound) && x.Finished() { // the target keeps them only for a while
		printRequest(p, x.Request)
		return nil
	}
	if err != nil {
		return err
	}
	p.line("")
	if printRows(p, rows, true); rows.Next != "" {
		p.line("There are more rows: picket action rows %s --after %s", terminal.Quote(x.Action), terminal.Quote(rows.Next))
	}
	printRowOutlook(p, rows)
	return nil
}
