package cli

import (
	"context"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

// showRows prints the first page of the rows that an action stands for, and whether they can still be applied.
func (a *app) showRows(ctx context.Context, c *picket.Client, p *printer, x wire.Approval) error {
	rows, err := c.ActionRows(ctx, x.Action, wire.RowQuery{})
	if fence.CodeOf(err) == fence.NotFound && x.Finished() {
		printRequest(p, x.Request)
		p.line("\nIts rows have been cleaned up.")
		return nil
	} else if err != nil {
		return err
	}
	p.line("")
	if printRows(p, rows, false); rows.Next != "" {
		p.line("… and %d more: picket action rows %s --after %s", rows.Total()-int64(len(rows.Changes)), terminal.Quote(x.Action), rows.Next)
	}
	printRowOutlook(p, rows)
	return nil
}
