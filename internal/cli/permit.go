package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

func init() {
	register(groupOperate, func(a *app) *cobra.Command {
		return group("permit", "See and settle the calls that gates have let through", newPermitList(a), newPermitShow(a), newPermitResolve(a))
	})
}

func permitNames(ctx context.Context, c *picket.Client, prefix string) []string {
	page, _ := c.Permits(ctx, wire.PermitQuery{Search: prefix, Limit: wire.MaxPage})
	return pluck(page.Permits, func(p wire.Permit) string { return p.ID })
}

func newPermitList(a *app) *cobra.Command {
	var q wire.ListQuery
	cmd := &cobra.Command{Use: "list [SCOPE]", Short: "List the open and unknown permits", Args: positional, ValidArgsFunction: a.complete(scopeNames)}
	listFlags(cmd, &q, wire.Open, wire.Unknown)
	flags := cmd.Flags()
	flags.Lookup("search").Usage = "only those whose scope, executor, gate, id or call contains `TEXT`"
	target := flags.String("target", "", "only those of the gate with this `NAME`")
	_ = cmd.RegisterFlagCompletionFunc("target", a.completeAny(targetNames))
	instance := flags.String("instance", "", "only those that the copy of a gate with this `NAME` took")
	quiet := flags.BoolP("quiet", "q", false, "print only their ids, for picket permit resolve; all of them, unless --limit is given")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		query := wire.PermitQuery{
			Scope: optional(args, 0), Search: q.Search, State: q.State, After: q.After, Limit: q.Limit, Target: *target, Instance: *instance,
		}
		page, err := c.Permits(ctx, query)
		for err == nil && page.Next != "" && *quiet && !flags.Changed("limit") {
			earlier := page.Permits
			query.After, query.Limit = page.Next, wire.MaxPage
			page, err = c.Permits(ctx, query)
			page.Permits = append(earlier, page.Permits...)
		}
		if err != nil {
			return err
		}
		return a.emit(page, func(p *printer) {
			if !*quiet {
				list(p, page.Permits, "No open or unknown permits.", permitHeader, permitRow)
				p.more(page.Next)
				return
			}
			for _, permit := range page.Permits {
				p.line("%s", permit.ID)
			}
			(&printer{w: a.stderr}).more(page.Next)
		})
	})
	return cmd
}

func newPermitShow(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show ID", Short: "Show one permit, finished or not", Args: positional, ValidArgsFunction: a.complete(permitNames),
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			permit, err := c.Permit(ctx, args[0])
			if err != nil {
				return err
			}
			return a.emit(permit, func(p *printer) { printPermit(p, permit) })
		}),
	}
}

func newPermitResolve(a *app) *cobra.Command {
	var request wire.PermitResolution
	cmd := &cobra.Command{
		Use: "resolve ID...", Short: "Give your word that calls are over, and say how they ended", Args: positional, ValidArgsFunction: a.completeAny(permitNames),
		Long: `Give your word that the calls of open or unknown permits are over. Holds then stop
waiting for them, and their scopes can pass on.

Check the service first. A permit that is still open may belong to a gate that is only
slow or paused, and whose call is yet to come: stop that gate before you resolve it.`,
		Example: `  picket permit resolve 7QJ2M4 --outcome done --reason 'Refund 81 is in the billing log'
  picket permit resolve $(picket permit list -q --instance gate-2) --outcome failed --reason 'gate-2 is gone'`,
	}
	choiceFlag(cmd, &request.Outcome, "outcome", "how the calls ended", wire.Done, wire.Failed)
	_ = cmd.MarkFlagRequired("outcome")
	reasonFlag(cmd, &request.Reason)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, ids []string) error {
		var resolved wire.PermitList
		for i, id := range ids {
			permit, err := c.ResolvePermit(ctx, id, request)
			if err != nil && i > 0 {
				a.note("Resolved the first %d of %d, and stopped at %s.", i, len(ids), id)
			}
			if err != nil {
				return err
			}
			resolved.Permits = append(resolved.Permits, permit)
		}
		return a.emit(resolved, func(p *printer) { list(p, resolved.Permits, "", permitHeader, permitRow) })
	})
	return cmd
}

const permitHeader = "ID STATE SCOPE TARGET INSTANCE EXECUTOR BEGAN CALL"

func permitRow(p wire.Permit) row {
	if p.Detail != "" {
		p.Description += " (" + p.Detail + ")"
	}
	return row{p.ID, permitState(p), p.Scope, p.Target, p.Instance, p.Executor, p.BeganAt, p.Description}
}

func permitState(p wire.Permit) string {
	if p.Blocking {
		return p.State + ", BLOCKING"
	}
	return p.State
}

func printPermit(p *printer, permit wire.Permit) {
	p.fields("Permit", permit.ID, "State", permitState(permit), "Call", permit.Description, "Scope", permit.Scope, "Target", permit.Target,
		"Gate", permit.Gate, "Instance", permit.Instance, "Executor", permit.Executor, "Epoch", unlessZero(permit.Epoch), "Began", permit.BeganAt,
		"Reported", permit.FinishedAt, "Detail", permit.Detail, "Resolved by", permit.ResolvedBy, "Late report", permit.LateReport)
	switch {
	case permit.BeganAt.IsZero():
		p.line("\nThe gate finished it, and this ledger has no record that it began.")
	case permit.Blocking:
		p.line("\nIts grant has ended, so it keeps that grant's scopes closed and their holds partial.")
		p.line("Once you know that the call is over: picket permit resolve %s --outcome done|failed --reason TEXT", permit.ID)
	}
}

// printPermitSummary is the part of picket status about permits. Calls that are simply under way are only counted.
func printPermitSummary(ctx context.Context, p *printer, c *picket.Client, s wire.Status) {
	if s.Permits == 0 {
		return
	}
	p.line("\nCalls through gates: %d open and %d unknown, the oldest since %s. See them: picket permit list", s.Permits-s.UnknownPermits, s.UnknownPermits, stamp(s.OldestPermitAt))
	if s.BlockingPermits > 0 {
		p.line("%d of them outlasted their grant, and are BLOCKING its scopes.", s.BlockingPermits)
	}
	if page, err := c.Permits(ctx, wire.PermitQuery{State: wire.Unknown, Limit: 20}); err == nil {
		section(p, page.Permits, "Unknown, for an operator to resolve:", permitHeader, permitRow)
	}
}
