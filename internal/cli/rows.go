package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

func newActionRows(a *app) *cobra.Command {
	var query wire.RowQuery
	var full bool
	cmd := &cobra.Command{Use: "rows ACTION", Short: "Show a page of the rows that an action proposes", Args: positional, ValidArgsFunction: a.complete(actionNames)}
	cmd.Flags().StringVar(&query.After, "after", "", "go on from the `CURSOR` that the last page printed")
	cmd.Flags().IntVar(&query.Limit, "limit", wire.DefaultPage, "the size of a page, up to 1000")
	cmd.Flags().BoolVar(&full, "full", false, "show long values whole")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		rows, err := c.ActionRows(ctx, args[0], query)
		if err != nil {
			return err
		}
		return a.emit(rows, func(p *printer) {
			printRows(p, rows, full)
			p.more(rows.Next)
			printRowOutlook(p, rows)
		})
	})
	return cmd
}

// printRows prints the counts, what the rehearsal could not show, and a page of rows.
func printRows(p *printer, rows wire.Rows, full bool) {
	if rows.Total() == 0 {
		p.line("No row of a table that keeps a record would change.")
	} else {
		p.line("%s in %s, rehearsed as the login %s:", plural(rows.Total(), "row"), join(rows.Scopes), rows.Login)
		printCounts(p, rows.Counts)
	}
	if len(rows.Unshown) > 0 {
		p.line("\nIt may also have written %s. No record is kept there, so that is not shown or proposed; it was rolled back. "+
			"A trigger may write there when the rows are applied, and no undo takes that back.", join(rows.Unshown))
	}
	if len(rows.Sequences) > 0 {
		p.line("\nIt used %s. Numbers that are drawn from a sequence stay drawn.", join(rows.Sequences))
	}
	if len(rows.Changes) > 0 {
		p.line("")
	}
	d := &diff{printer: p, full: full}
	for _, c := range rows.Changes {
		d.row(wire.Change{Resource: c.Resource, Op: c.Op, Key: c.Key, Old: c.Old, New: c.New, Columns: c.Columns}, "")
	}
}

// printRowOutlook says whether rows can still be applied.
func printRowOutlook(p *printer, rows wire.Rows) {
	if rows.ConflictCount > 0 {
		p.line("\nThese rows can NO LONGER be applied:")
	}
	d := &diff{printer: p}
	for _, c := range rows.Conflicts {
		p.line("! %s: %s", cmp.Or(strings.TrimSpace(c.Resource+" "+d.pairs(c.Key)), rows.Request.Target), c.Detail)
		for _, column := range slices.Sorted(maps.Keys(c.Left)) {
			p.line("    %s: it was %s, and now it is %s", column, d.clip(rowValue(c.Left[column]), 0), d.clip(rowValue(c.Now[column]), 0))
		}
	}
	if more := rows.ConflictCount - int64(len(rows.Conflicts)); more > 0 {
		p.line("… and %d more.", more)
	}
	for _, remark := range []string{rows.Blocked, rows.Detail} {
		if remark != "" {
			p.line("\n%s", remark)
		}
	}
}
