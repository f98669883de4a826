package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() { register(groupWork, newDelegate, newRecall) }

// delegation is the request for a child with the terms that an acquire and a delegation share.
func delegation(parent fence.Grant, executor string, r wire.AcquireRequest) wire.DelegateRequest {
	return wire.DelegateRequest{
		Scope: r.Scope, Also: r.Also, Grant: parent, Executor: executor, RequestID: r.RequestID,
		TTLMs: r.TTLMs, WaitMs: r.WaitMs, LifetimeMs: r.LifetimeMs, Supervise: r.Supervise, MaxRows: r.MaxRows,
	}
}

func newDelegate(a *app) *cobra.Command {
	var options picket.AcquireOptions
	cmd := &cobra.Command{
		Use: "delegate SCOPE...", Short: "Make a child of a supervising grant and print it", Args: positional, ValidArgsFunction: a.completeAny(scopeNames),
		Long: `Make a child of a supervising grant, and print it for another process. Nothing renews it
until that process takes it over: within --ttl, start "picket run" there with the variables of --env.

For a command on this machine, "picket run" inside "picket run --supervise" does all of that.`,
		Example: "  picket delegate fleet/1 --executor agent-b --ttl 1m --env > child.env",
	}
	termFlags(cmd, &options)
	grant := grantFlag(cmd)
	executor := cmd.Flags().String("executor", "", "the `NAME` of the worker's token that will use the child (default your own)")
	env := envFlag(cmd)
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		if grant() == "" {
			return usagef("give --grant, or set %s as picket run --supervise does", picket.EnvGrant)
		}
		defer a.noteWaiting(args[0], options.Wait)()
		options.Also = fence.ScopesOf(args[1:]...)
		child, err := c.DelegateGrant(ctx, delegation(grant(), *executor, options.Request(args[0])))
		if err != nil {
			return err
		}
		return a.emitGrant(child, *env, runner.Variable{Name: picket.EnvKeep, Value: fmt.Sprint(child.Epoch)})
	})
	return cmd
}

func newRecall(a *app) *cobra.Command {
	var child *fence.Epoch
	cmd := &cobra.Command{
		Use: "recall [SCOPE]", Short: "End one child of a supervising grant", Args: positional, ValidArgsFunction: a.complete(scopeNames),
		Long: `End one descendant of a supervising grant, with its own descendants: the one that has
SCOPE now, or the one that --child names. With --child, repeating it changes nothing.`,
		Example: "  picket recall fleet/1\n  picket recall --child 42",
	}
	grant := grantFlag(cmd)
	numberFlag(cmd.Flags(), &child, "child", "the child's `EPOCH`")
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		if len(args) == 0 && child == nil {
			return usagef("give the child's SCOPE, or its epoch with --child")
		}
		parent, err := grantRequest(optional(args, 0), grant())
		if err == nil && child == nil {
			child, err = descendantOn(ctx, c, parent)
		}
		if err != nil {
			return err
		}
		released, err := c.Recall(ctx, wire.RecallRequest{Scope: parent.Scope, Grant: parent.Grant, Child: *child})
		if err != nil {
			return err
		}
		return a.emit(released, func(p *printer) {
			p.line("Recalled the child with epoch %d from %s.", *child, join(released.Also.After(released.Scope)))
		})
	})
	return cmd
}

// descendantOn returns the epoch of the eldest descendant of a grant that has exactly the scope.
func descendantOn(ctx context.Context, c *picket.Client, parent wire.GrantRequest) (*fence.Epoch, error) {
	state, err := c.Scope(ctx, parent.Scope)
	if err != nil {
		return nil, err
	}
	line := holders(state)
	if own := slices.IndexFunc(line, func(h wire.Holder) bool { return h.Epoch == parent.Grant.Epoch() }); own >= 0 {
		for _, h := range line[own+1:] {
			if h.Scope == state.Scope {
				return &h.Epoch, nil
			}
		}
	} else if _, err := c.Renew(ctx, parent); err != nil { // it has ended or lies elsewhere, and the rejection says which
		return nil, err
	}
	return nil, fence.Errorf(fence.NotFound, "No descendant of your grant has exactly %s. To see who has: picket status %s", state.Scope, terminal.Quote(string(state.Scope)))
}

// delegateFor returns a child of the inherited grant, which this process renews and releases as worker.
func (a *app) delegateFor(ctx context.Context, worker *picket.Client, parent fence.Grant, scope string, o picket.AcquireOptions) (runGrant, error) {
	if o.AfterEpoch != nil || o.Job != "" || o.Attempt != 0 || o.Retry || o.Claim != "" {
		return runGrant{}, usagef("under a supervising grant picket run delegates, and a child takes no --after-epoch, --job, --attempt, --retry or --claim; give those to the supervisor")
	}
	supervisor, executor := worker, ""
	// The supervisor's identity is inherited. If a flag names another, the child is for that one.
	if config := picket.ConfigFromEnv(); a.tokenFile != "" && config.Token+config.TokenFile+config.CertFile != "" {
		id, err := worker.Whoami(ctx)
		if err != nil {
			return runGrant{}, err
		}
		inherited := *a
		inherited.tokenFile = ""
		if supervisor, err = inherited.client(asWorker); err != nil {
			return runGrant{}, err
		}
		defer supervisor.Close()
		executor = id.Name
	}
	child, err := supervisor.DelegateGrant(ctx, delegation(parent, executor, o.Request(scope)))
	if errors.Is(err, fence.ExecutorMismatch) {
		err = fence.Errorf(fence.ExecutorMismatch, "Only the supervisor can delegate, and this is another worker's token. "+
			"To run a child as that worker, leave %s as it was inherited and give the other token with --token-file.", picket.EnvToken)
	}
	if err != nil {
		return runGrant{}, err
	}
	lease, err := worker.Keep(ctx, string(child.Scope), child.Grant)
	return runGrant{lease: lease, terms: child, dropCertificate: executor != "" && a.certFile == ""}, err
}
