package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func newActionApprove(a *app) *cobra.Command {
	var request wire.ProposalApproval
	var ttl time.Duration
	var yes bool
	cmd := &cobra.Command{
		Use: "approve ACTION", Short: "Show what a proposal would change, and approve that", Args: positional, ValidArgsFunction: a.complete(actionNames),
		Long: `Show a proposal beside what is there now, and approve it. At a terminal it asks first.

If you are an operator too, this also activates it, so that its worker needs nobody else.
Where that would lift a hold or end another worker's grant, it takes --activate.`,
		Example: "  picket action approve retention-45 --reason 'The auditors asked for it'",
	}
	reasonFlag(cmd, &request.Reason)
	flags := cmd.Flags()
	flags.StringVar(&request.Digest, "digest", "", "fail unless the proposal has this `DIGEST`, from picket action show")
	flags.BoolVar(&request.Activate, "activate", false, "activate it even if that lifts a hold or ends a grant; with =false, only approve")
	flags.BoolVarP(&yes, "yes", "y", false, "do not ask")
	durationFlag(flags, &ttl, "ttl", time.Hour, "how long the approval lasts")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		id, err := c.Whoami(ctx)
		if err != nil {
			return err
		}
		preview, err := c.Preview(ctx, args[0])
		if err != nil {
			return err
		}
		x := preview.Approval
		if !flags.Changed("activate") {
			request.Activate = slices.Contains(id.Roles, wire.Operator) && preview.Blocked+preview.Displaces == "" && !x.OfRows()
		}
		if request.Activate {
			request.ExpectEpoch = &preview.Epoch
		}
		request.Digest, request.TTLMs, request.ExpectRevision = cmp.Or(request.Digest, x.Digest, "none"), ttl.Milliseconds(), preview.Revision
		if !a.json {
			if err := a.printAction(ctx, c, x, &preview); err != nil {
				return err
			}
		}
		// The server looks afresh, and might find that it can apply after all: to something that nobody was shown.
		if !preview.Applicable && !x.OfRows() && wouldDecide(x, request) {
			return fence.Errorf(fence.PreconditionFailed, "Nothing was approved or activated. %s Look again, or tell its worker: picket action decline %s --reason TEXT", preview.Obstacle, x.Action)
		}
		if !a.json && !yes && (preview.Applicable || x.OfRows()) && isTerminal(a.stdin) && isTerminal(a.stdout) && !a.confirm(ctx, "\nApprove this? [y/N] ") {
			return cmp.Or(ctx.Err(), errors.New("nothing was approved; to tell the worker no, use picket action decline"))
		}
		if x, err = c.ApproveProposal(ctx, x.Action, request); err != nil {
			return err
		}
		if x.OfRows() {
			if x, err = c.ApplyProposal(ctx, x, picket.ProposeOptions{}); err != nil { // the server applies them; this waits
				return err
			}
		}
		return a.emit(x, func(p *printer) { printApproved(p, x) })
	})
	return cmd
}

// wouldDecide reports whether an approval would approve or activate anything, and is not just a repeat.
func wouldDecide(x wire.Approval, request wire.ProposalApproval) bool {
	unused := x.State == wire.Approved || x.State == wire.Claimed
	return x.State == wire.Proposed || unused && request.Activate && x.ActivatedBy == ""
}

func printApproved(p *printer, x wire.Approval) {
	switch {
	case x.State != wire.Approved && x.State != wire.Claimed:
		p.line("\nAction %s is %s.", x.Action, x.State)
	case x.ActivatedBy != "":
		p.line("\nApproved and activated %s. %s can apply it once, until %s.", x.Action, x.ProposedBy, stamp(x.ExpiresAt))
	default:
		p.line("\nApproved %s until %s, but NOT activated. Once %s waits for it, an operator runs: picket activate %s --reason TEXT",
			x.Action, stamp(x.ExpiresAt), x.ProposedBy, terminal.Quote(string(x.Scope)))
	}
}

// printAction prints an action, and with a preview what it would change.
func (a *app) printAction(ctx context.Context, c *picket.Client, x wire.Approval, preview *wire.Preview) error {
	p := &printer{w: a.stdout}
	if x.OfRows() {
		printApprovalFields(p, x)
		return cmp.Or(a.showRows(ctx, c, p, x), p.err)
	}
	if printApproval(p, x); preview != nil && !x.Finished() {
		printPreview(p, *preview)
	}
	return p.err
}

func printPreview(p *printer, v wire.Preview) {
	text := func(value *string) json.RawMessage {
		if value == nil {
			return nil
		}
		return json.RawMessage(*value)
	}
	before, after := text(v.Current), text(v.Proposed)
	d := &diff{printer: p, full: true}
	switch {
	case !v.Compared && v.Applicable:
		p.line("\nThis kind of target cannot show what the request would change.")
	case !v.Compared, after == nil && !v.Applicable:
	case compact(before) == compact(after):
		p.line("\nIt would leave %s as it is.", v.Approval.Request.Path)
	default:
		p.line("\nNow (-) and proposed (+):")
		d.members(v.Field, before, after)
	}
	if !v.Applicable {
		p.line("\nIT CANNOT APPLY. %s", v.Obstacle)
	}
	if v.Displaces != "" {
		p.line("\n%s", v.Displaces)
	}
	if v.Blocked != "" {
		p.line("\nIt cannot be activated now. %s", v.Blocked)
	}
}

func newActionDecline(a *app) *cobra.Command {
	var reason, worker string
	cmd := &cobra.Command{
		Use: "decline [ACTION]", Short: "Decline a proposal, with a reason that its worker sees", Args: positional, ValidArgsFunction: a.complete(actionNames),
		Example: "  picket action decline retention-45 --reason 'Legal wants 30 days'\n  picket action decline --all-of agent-a --reason 'It is in a loop'",
	}
	reasonFlag(cmd, &reason)
	cmd.Flags().StringVar(&worker, "all-of", "", "decline every waiting proposal of the worker with this `NAME`")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		if (worker == "") == (len(args) == 0) {
			return usagef("give either an ACTION or --all-of")
		}
		if worker != "" {
			return a.declineAll(ctx, c, worker, reason)
		}
		x, err := c.Decline(ctx, args[0], reason)
		if err != nil {
			return err
		}
		return a.emit(x, func(p *printer) { p.line("Declined %s, which %s proposed.", x.Action, x.ProposedBy) })
	})
	return cmd
}

func (a *app) declineAll(ctx context.Context, c *picket.Client, worker, reason string) error {
	declined := []string{}
	query := wire.ListQuery{State: wire.Proposed, Search: worker}
	for more := true; more; more = query.After != "" {
		page, err := c.Approvals(ctx, query)
		if err != nil {
			return err
		}
		for _, x := range page.Approvals {
			if x.ProposedBy != worker {
				continue
			}
			// One that was withdrawn or has expired meanwhile needs nothing more.
			if _, err := c.Decline(ctx, x.Action, reason); err == nil {
				declined = append(declined, x.Action)
			} else if !errors.Is(err, fence.KeyReused) {
				return err
			}
		}
		query.After = page.Next
	}
	return a.emit(map[string][]string{"declined": declined}, func(p *printer) { p.line("Declined %s of %s.", plural(len(declined), "proposal"), worker) })
}

func newActionWithdraw(a *app) *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "withdraw ACTION", Short: "Take back an approval, or your own proposal, before it has a grant", Args: positional, ValidArgsFunction: a.complete(actionNames),
	}
	reasonFlag(cmd, &reason)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		x, err := c.Withdraw(ctx, args[0], reason)
		if err != nil {
			return err
		}
		return a.emit(x, func(p *printer) { p.line("Withdrew %s. It is %s.", x.Action, x.State) })
	})
	return cmd
}
