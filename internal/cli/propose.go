package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() { register(groupWork, newPropose) }

func newPropose(a *app) *cobra.Command {
	var wait time.Duration
	var apply bool
	cmd := &cobra.Command{
		Use: "propose ACTION METHOD PATH [FILE]", Short: "Ask a person to approve one exact request", Args: positional,
		Long: `Propose an action: a name that is used once, and the exact request that it would send.
The body comes from FILE or standard input; DELETE has none.

With --apply it waits for the decision, and then sends the request once. The same command
again goes on where it was. The exit code is 1 if the proposal was declined or could not
be applied, and 75 if it is still waiting when --wait ends.`,
		Example: "  picket propose retention-45 patch settings/retention change.json --reason 'Ticket 812' --apply",
	}
	described := a.actionFlags(cmd)
	durationFlag(cmd.Flags(), &wait, "wait", 0, "how long to wait for the decision (default not at all, or with --apply until there is one)")
	cmd.Flags().BoolVar(&apply, "apply", false, "wait for the decision, and send the request if it is approved")
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		request, err := described(ctx, args)
		if err != nil {
			return err
		}
		x, err := c.Propose(ctx, request)
		if err != nil {
			return err
		}
		if x.State == wire.Proposed && (apply || wait > 0) && !a.json {
			a.note("Proposed %s. Waiting for a person, who runs: picket action approve %s --reason TEXT", x.Action, terminal.Quote(x.Action))
		}
		if apply {
			x, err = c.ApplyProposal(ctx, x, picket.ProposeOptions{Wait: wait})
		} else if wait > 0 {
			x, err = c.AwaitDecision(ctx, x, wait)
		}
		if err != nil {
			return proposalExit(err)
		}
		return a.emit(x, func(p *printer) {
			printApproval(p, x)
			switch x.State {
			case wire.Proposed:
				p.line("\nNext, as an approver: picket action approve %s --reason TEXT", terminal.Quote(x.Action))
			case wire.Approved, wire.Claimed:
				p.line("\nNext: the same command with --apply")
			}
		})
	})
	return cmd
}

// proposalExit tells a script whether the same command may still succeed.
func proposalExit(err error) error {
	if e, ok := errors.AsType[*picket.ProposalError](err); ok && !e.Action.Finished() && e.Action.State != wire.Unknown {
		return withExit(exitBusy, err)
	}
	return err
}
