package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() { register(groupOperate, newActivate) }

func newActivate(a *app) *cobra.Command {
	var request wire.ActivateRequest
	var executor string
	cmd := &cobra.Command{
		Use: "activate SCOPE", Short: "Give a scope to one waiting request", Args: positional, ValidArgsFunction: a.complete(scopeNames),
		Long: `Give a scope to one waiting request. This ends any grant that overlaps the scope,
and lifts the hold on exactly that scope. If only one request waits, it need not be named.

A request for several scopes is activated on any one of them. It gets them all, the
grants on each are ended, and no hold is lifted: resume those first.`,
		Example: "  picket activate drafts/17 --executor agent-b --reason 'Checked its plan'",
	}
	reasonFlag(cmd, &request.Reason)
	flags := cmd.Flags()
	flags.StringVar(&request.Waiter, "waiter", "", "the request's `ID`, from picket status SCOPE")
	flags.StringVar(&executor, "executor", "", "the `NAME` of the worker whose request it is")
	numberFlag(flags, &request.ExpectEpoch, "expect-epoch", "fail unless the scope is at this `EPOCH` (default the current one)")
	cmd.MarkFlagsMutuallyExclusive("waiter", "executor")
	_ = cmd.RegisterFlagCompletionFunc("executor", a.completeAny(tokenNames))
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		request.Scope = args[0]
		current, err := c.Scope(ctx, request.Scope)
		if err != nil {
			return err
		}
		if request.ExpectEpoch == nil {
			request.ExpectEpoch = &current.Epoch
		}
		if request.Waiter == "" {
			if request.Waiter, err = onlyWaiter(current, executor); err != nil {
				return err
			}
		}
		scope, err := c.Activate(ctx, request)
		if err != nil {
			return err
		}
		return a.emit(scope, func(p *printer) {
			p.line("Activated request %s.", request.Waiter)
			for _, w := range current.Waiters {
				if w.ID == request.Waiter && w.Also.Len() > 0 {
					p.line("It gets all of %s. No hold was lifted.", join(w.Also.After(w.Scope)))
				}
			}
			p.line("")
			printScope(p, scope)
		})
	})
	return cmd
}

func onlyWaiter(scope wire.Scope, executor string) (string, error) {
	waiters := slices.DeleteFunc(slices.Clone(scope.Waiters), func(w wire.Waiter) bool {
		return !slices.Contains(w.Also.After(w.Scope), scope.Scope) || (executor != "" && w.Executor != executor)
	})
	switch {
	case len(waiters) == 0 && executor != "":
		return "", fence.Errorf(fence.NotFound, "No request of %s is waiting for %s. To see who is: picket status %s", executor, scope.Scope, terminal.Quote(string(scope.Scope)))
	case len(waiters) == 0:
		return "", fence.Errorf(fence.NotFound, "No request is waiting for %s. A worker asks with: picket run %s --wait 10m -- COMMAND", scope.Scope, terminal.Quote(string(scope.Scope)))
	case len(waiters) > 1 || scope.Truncated:
		return "", fence.Errorf(fence.Invalid, "More than one request may be meant. Choose with --waiter: %s",
			join(pluck(waiters, func(w wire.Waiter) string { return w.ID + " (" + w.Executor + ")" })))
	}
	return waiters[0].ID, nil
}
