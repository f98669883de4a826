package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/wire"
)

func init() { register(groupOperate, newChanges) }

// selectionFlags adds the flags that changes and undo share. The function that it returns reads them and the scope.
func (a *app) selectionFlags(cmd *cobra.Command) func(args []string) (wire.ChangeQuery, error) {
	var query wire.ChangeQuery
	var epoch *int64
	flags := cmd.Flags()
	numberFlag(flags, &epoch, "epoch", "only the grant with this `EPOCH` and its descendants; or, for a hold's, the grants that it ended")
	flags.StringVar(&query.Executor, "executor", "", "only the changes of the identity with this `NAME`")
	instantFlag(flags, &query.Since, "since", "only changes from this")
	flags.StringVar(&query.Target, "target", "", "only the target with this `NAME`, or documents")
	_ = cmd.RegisterFlagCompletionFunc("executor", a.completeAny(tokenNames))
	_ = cmd.RegisterFlagCompletionFunc("target", a.completeAny(targetNames))
	return func(args []string) (wire.ChangeQuery, error) {
		if query.Scope = optional(args, 0); epoch == nil {
			return query, nil
		}
		if query.Epoch = *epoch; query.Epoch == 0 { // it would select every grant
			return query, usagef("--epoch is 0; epochs begin at 1")
		}
		return query, nil
	}
}

func newChanges(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "changes [SCOPE]", Short: "Show the rows and documents that grants have changed", Args: positional, ValidArgsFunction: a.complete(scopeNames),
		Long: `Show a count for each table, and then each change, oldest first: + for an insert,
~ for an update and - for a delete. With --follow and --json each change is one line.`,
		Example: "  picket changes drafts --executor agent-a --since 1h\n  picket changes --epoch 41\n  picket changes drafts/17 --follow",
	}
	selected, flags := a.selectionFlags(cmd), cmd.Flags()
	after := flags.String("after", "", "go on from the `CURSOR` that the last page printed")
	limit := flags.Int("limit", wire.DefaultPage, "the size of a page, up to 1000")
	all := flags.Bool("all", false, "print every page; with --json each change is then one line")
	follow := flags.BoolP("follow", "f", false, "print every page, and then new changes as they commit")
	full := flags.Bool("full", false, "print long values whole")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		query, err := selected(args)
		if err != nil {
			return err
		}
		query.After, query.Limit = *after, *limit
		page, err := c.Changes(ctx, query)
		if err != nil {
			return err
		}
		d := &diff{printer: &printer{w: a.stdout}, full: *full}
		if !a.json {
			printCounts(d.printer, page.Counts)
			printUnrecorded(d.printer, page.Unrecorded, "Not recorded, so not shown:")
		}
		if *all || *follow {
			return a.streamChanges(ctx, c, d, query, page, *follow)
		}
		if a.json {
			d.err = writeJSON(a.stdout, page, true)
		} else {
			d.page(page)
		}
		return cmp.Or(d.err, a.unreadable(page))
	})
	return cmd
}

func (d *diff) page(page wire.ChangeList) {
	for _, change := range page.Changes {
		d.change(change)
	}
	switch {
	case page.More:
		d.line("\nThere is more: add --all, or --after %s", page.Next)
	case len(page.Changes)+len(page.Unreadable) > 0:
	case len(page.Unrecorded) > 0:
		d.line("\nNo recorded changes.")
	default:
		d.line("No changes.")
	}
}

// unreadable warns of each receiver whose changes are missing, and then returns the exit code for that.
func (a *app) unreadable(page wire.ChangeList) (err error) {
	for _, u := range page.Unreadable {
		a.note("warning: the changes at %s are missing, since its record cannot be read: %s", u.Target, u.Detail)
		err = withExit(exitUnreachable, nil)
	}
	return err
}

// streamChanges prints page and all that comes after it. With follow it goes on until ctx ends.
func (a *app) streamChanges(ctx context.Context, c *picket.Client, d *diff, query wire.ChangeQuery, page wire.ChangeList, follow bool) error {
	if query.Limit = wire.MaxPage; follow {
		query.WaitMs = followWait.Milliseconds()
	}
	if a.json {
		printUnrecorded(&printer{w: a.stderr}, page.Unrecorded, "Not recorded, so not shown:")
	}
	var incomplete error
	for away, missing := false, false; d.err == nil; {
		for _, change := range page.Changes {
			if a.json {
				d.err = cmp.Or(d.err, writeJSON(a.stdout, change, false))
			} else {
				d.change(change)
			}
		}
		if !missing {
			incomplete = a.unreadable(page)
		}
		if missing = len(page.Unreadable) > 0; !missing {
			incomplete = nil // it has answered since, from where it left off
		}
		if !follow && !page.More {
			return cmp.Or(d.err, incomplete)
		}
		query.After = cmp.Or(page.Next, query.After)
		var err error
		page, err = c.Changes(ctx, query)
		switch {
		case follow && ctx.Err() != nil:
			return nil
		case err != nil && (!follow || !fence.CodeOf(err).Retryable()):
			return err
		case err != nil && !away:
			a.note("warning: %s Still trying.", fence.DetailOf(err))
		}
		if away = err != nil; away {
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}
	return d.err
}

func printCounts(p *printer, counts []wire.ChangeCount) {
	if len(counts) > 0 {
		list(p, counts, "", "TARGET RESOURCE INSERTED UPDATED DELETED", func(c wire.ChangeCount) row {
			return row{c.Target, c.Resource, c.Inserts, c.Updates, c.Deletes}
		})
	}
}

func printUnrecorded(p *printer, unrecorded []wire.Unrecorded, title string) {
	section(p, unrecorded, title, "TARGET RESOURCE SCOPE WHY", func(u wire.Unrecorded) row { return row{u.Target, u.Resource, u.Scope, u.Detail} })
}

func newTargetRetain(a *app) *cobra.Command {
	var request wire.RetainRequest
	cmd := &cobra.Command{
		Use: "retain NAME DURATION", Short: "Set how long a target keeps its record of changes", Args: positional, ValidArgsFunction: a.complete(targetNames),
		Long:    "Set how long a target keeps each change: 30d unless you set it, and at least 1h.\nOlder changes are deleted within minutes, and can then be neither read nor undone.",
		Example: "  picket target retain shop 7d --reason 'Our policy'",
	}
	reasonFlag(cmd, &request.Reason)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		retain, err := clock.ParseDuration(args[1])
		if err != nil || retain < time.Hour {
			return usagef("DURATION must be at least an hour, such as 12h or 30d")
		}
		request.RetainMs = retain.Milliseconds()
		t, err := c.RetainRecord(ctx, args[0], request)
		if err != nil {
			return err
		}
		return a.emit(t, func(p *printer) { p.line("The record of %s %s.", t.Name, describeRecord(t.Record)) })
	})
	return cmd
}

// describeRecord is empty for a target that keeps no record.
func describeRecord(r *wire.Record) string {
	if r == nil {
		return ""
	}
	retain := time.Duration(r.RetainMs) * time.Millisecond
	text := "keeps each change for " + retain.String()
	if retain%day == 0 {
		text = "keeps each change for " + plural(int64(retain/day), "day")
	}
	if r.Size != nil {
		text += fmt.Sprintf("; has about %s in %.1f MiB", plural(r.Size.Changes, "change"), float64(r.Size.Bytes)/(1<<20))
		if !r.Size.Oldest.IsZero() {
			text += ", from " + stamp(r.Size.Oldest)
		}
	}
	return text
}
