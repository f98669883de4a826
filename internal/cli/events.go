package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

func init() { register(groupOperate, newEvents) }

const followWait = 30 * time.Second

// eventFilterFlags adds the filters that events and exports share.
func (a *app) eventFilterFlags(cmd *cobra.Command, query *wire.EventQuery) {
	flags := cmd.Flags()
	flags.StringVar(&query.Scope, "scope", "", "only events whose scope overlaps this `SCOPE`")
	flags.StringVar(&query.Actor, "actor", "", "only events of the identity with this `NAME`")
	flags.StringVar(&query.Kind, "kind", "", "only events of this `KIND`, such as granted, held, written or rejected")
	instantFlag(flags, &query.Since, "since", "only events from this")
	instantFlag(flags, &query.Until, "until", "only events up to this")
	_ = cmd.RegisterFlagCompletionFunc("scope", a.completeAny(scopeNames))
	_ = cmd.RegisterFlagCompletionFunc("actor", a.completeAny(tokenNames))
}

func newEvents(a *app) *cobra.Command {
	var query wire.EventQuery
	var follow bool
	cmd := &cobra.Command{
		Use: "events [SCOPE]", Short: "Show the evidence, oldest first", Args: positional, ValidArgsFunction: a.complete(scopeNames),
		Long:    "Show the latest events, or with --after or --since the earliest from there on.\nWith --follow and --json each event is one line.",
		Example: "  picket events drafts/17 --since 15m\n  picket events --kind rejected --follow",
	}
	a.eventFilterFlags(cmd, &query)
	flags := cmd.Flags()
	flags.Int64Var(&query.After, "after", 0, "only events after this `SEQ`")
	flags.Int64Var(&query.Before, "before", 0, "only events before this `SEQ`")
	flags.IntVar(&query.Limit, "limit", wire.DefaultPage, "how many to show, up to 1000")
	flags.BoolVarP(&follow, "follow", "f", false, "keep printing new events, through restarts of the server")
	cmd.MarkFlagsMutuallyExclusive("follow", "before")
	cmd.MarkFlagsMutuallyExclusive("follow", "until")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		if len(args) > 0 && query.Scope != "" {
			return usagef("give the scope once")
		}
		query.Scope = cmp.Or(optional(args, 0), query.Scope)
		query.Newest = !flags.Changed("after") && !flags.Changed("since")
		page, err := c.Events(ctx, query)
		if err != nil {
			return err
		}
		if follow {
			return a.follow(ctx, c, query, page)
		}
		return a.emit(page, func(p *printer) {
			list(p, page.Events, "No events.", eventHeader, eventRow)
			if n := len(page.Events); n > 0 && n == query.Limit && query.Newest {
				p.line("For earlier events add --before %d", page.Events[0].Seq)
			} else if n > 0 && n == query.Limit {
				p.line("For later events add --after %d", page.Next)
			}
		})
	})
	return cmd
}

// follow prints page and all that comes after it, until ctx ends.
func (a *app) follow(ctx context.Context, c *picket.Client, query wire.EventQuery, page wire.EventList) error {
	query.Newest, query.Limit, query.WaitMs = false, wire.MaxPage, followWait.Milliseconds()
	p := &printer{w: a.stdout}
	for away := false; p.err == nil; {
		for _, e := range page.Events {
			if a.json {
				p.err = cmp.Or(p.err, writeJSON(a.stdout, e, false))
			} else {
				p.line("%-5d %s  %-14s %-20s %-12s %s", e.Seq, stamp(e.Time), e.Kind, cmp.Or(e.Scope, "-"), e.Actor, eventDetail(e))
			}
		}
		query.After = max(query.After, page.Next)
		var err error
		page, err = c.Events(ctx, query)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !fence.CodeOf(err).Retryable():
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
	return p.err
}

const eventHeader = "SEQ TIME KIND SCOPE ACTOR DETAIL"

func eventRow(e wire.Event) row { return row{e.Seq, e.Time, e.Kind, e.Scope, e.Actor, eventDetail(e)} }

func eventDetail(e wire.Event) string {
	var parts []string
	if e.Code != "" {
		parts = append(parts, string(e.Code))
	}
	if e.Executor == e.Actor {
		e.Executor = ""
	}
	for _, field := range []row{
		{"epoch", unlessZero(e.Epoch)}, {"grant", unlessZero(e.GrantEpoch)}, {"submitted", unlessZero(e.SubmittedEpoch)},
		{"parent", unlessZero(e.Parent)}, {"retry_of", unlessZero(e.RetryOf)},
		{"executor", e.Executor}, {"operation", e.Operation}, {"subject", e.Subject}, {"state", e.State}, {"target", e.Target},
		{"revision", unlessZero(e.Revision)}, {"count", unlessZero(e.Count)}, {"reported", unlessZero(e.Reported)},
		{"outstanding", join(e.Outstanding)}, {"reason", e.Reason}, {"detail", e.Detail},
	} {
		if field[1] == nil || field[1] == "" {
			continue
		}
		value := fmt.Sprint(field[1])
		if strings.ContainsAny(value, ` "=`) { // so that a reason cannot pass for another field
			value = strconv.Quote(value)
		}
		parts = append(parts, fmt.Sprint(field[0], "=", value))
	}
	return strings.Join(parts, " ")
}
