package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

func init() { register(groupOperate, newResume) }

func newResume(a *app) *cobra.Command {
	var request wire.ResumeRequest
	cmd := &cobra.Command{
		Use: "resume [SCOPE]", Short: "Lift a hold", ValidArgsFunction: a.complete(heldNames),
		Long: "Lift the hold on exactly this scope or worker. Other holds stay, and no ended grant comes back.",
	}
	a.scopeOrExecutor(cmd, &request.Executor)
	reasonFlag(cmd, &request.Reason)
	numberFlag(cmd.Flags(), &request.ExpectEpoch, "expect-epoch", "fail unless the scope, or the hold on the executor, is at this `EPOCH` (default the current one)")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		request.Scope = optional(args, 0)
		if request.Scope != "" && request.ExpectEpoch == nil {
			current, err := c.Scope(ctx, request.Scope)
			if err != nil {
				return err
			}
			request.ExpectEpoch = &current.Epoch
		}
		scope, err := c.Resume(ctx, request)
		if err != nil {
			return err
		}
		return a.emit(scope, func(p *printer) {
			if request.Executor != "" {
				p.line("Lifted the hold on executor %s.", request.Executor)
				section(p, scope.Holds, "Holds that remain:", holdHeader, holdRow)
				return
			}
			p.line("Lifted the hold on %s.\n", scope.Scope)
			printScope(p, scope)
		})
	})
	return cmd
}
