package cli

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() { register(groupWork, newAcquire, newRenew, newRelease) }

// termFlags adds the flags that an acquire and a delegation share.
func termFlags(cmd *cobra.Command, o *picket.AcquireOptions) {
	flags := cmd.Flags()
	durationFlag(flags, &o.TTL, "ttl", wire.DefaultTTL, "the lease: how long the grant outlasts its last renewal, 500ms to 1h")
	durationFlag(flags, &o.Wait, "wait", 0, "how long to queue for a busy scope or for activation, up to 1h")
	durationFlag(flags, &o.Lifetime, "lifetime", 0, "a deadline that no renewal extends")
	flags.StringVar(&o.RequestID, "request-id", "", "names the request, so that repeating it returns the same grant (default a random `ID`)")
	flags.Int64Var(&o.MaxRows, "max-rows", 0, "let the grant change at most `N` rows and documents; a policy's lower limit still applies")
	flags.BoolVar(&o.Supervise, "supervise", false, "reserve the scopes to delegate them; this grant cannot write")
}

func acquireFlags(cmd *cobra.Command, o *picket.AcquireOptions) {
	termFlags(cmd, o)
	flags := cmd.Flags()
	numberFlag(flags, &o.AfterEpoch, "after-epoch", "fail if anyone has owned or held the scope since this `EPOCH`")
	flags.StringVar(&o.Job, "job", "", "the job's `NAME`; supersedes your own grant for it, unless that attempt is higher")
	flags.Int64Var(&o.Attempt, "attempt", 0, "the number of this attempt at the job")
	flags.BoolVar(&o.Retry, "retry", false, "let --after-epoch ignore the lower attempts of this --job")
	flags.StringVar(&o.Claim, "claim", "", "the `CLAIM` on an approved action, from picket claim; needs --wait")
}

func envFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("env", false, "print shell commands that export the scope, epoch and grant")
}

// noteWaiting explains a silence to a person, and returns what cancels the explanation.
func (a *app) noteWaiting(scope string, wait time.Duration) (cancel func() bool) {
	show := wait > time.Second && !a.json && isTerminal(a.stderr)
	return time.AfterFunc(time.Second, func() {
		if show {
			a.note("Waiting up to %s for %s. To see why: picket status %s", wait, scope, terminal.Quote(scope))
		}
	}).Stop
}

func newAcquire(a *app) *cobra.Command {
	var options picket.AcquireOptions
	cmd := &cobra.Command{
		Use: "acquire SCOPE...", Short: "Take scopes and print their grant", Args: positional, ValidArgsFunction: a.completeAny(scopeNames),
		Long:    `Take one scope, or up to 32 at once, and print the grant. Nothing renews it: use "picket renew", or prefer "picket run".`,
		Example: `  eval "$(picket acquire drafts/17 --ttl 5m --env)"`,
	}
	acquireFlags(cmd, &options)
	env := envFlag(cmd)
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		defer a.noteWaiting(args[0], options.Wait)()
		options.Also = fence.ScopesOf(args[1:]...)
		lease, err := c.AcquireGrant(ctx, options.Request(args[0]))
		if err != nil {
			return err
		}
		return a.emitGrant(lease, *env)
	})
	return cmd
}

// emitGrant prints a new grant. With env it prints shell commands, which also export more.
func (a *app) emitGrant(lease wire.Lease, env bool, more ...runner.Variable) error {
	return a.emit(lease, func(p *printer) {
		if env {
			p.script(exports(lease, more))
			return
		}
		p.fields("Scope", lease.Scope, "Also", lease.Also, "Epoch", lease.Epoch, "Grant", string(lease.Grant),
			"Supervises", unlessZero(lease.Supervise), "Parent", unlessZero(lease.Parent), "Retry of", unlessZero(lease.RetryOf),
			"Lease ends", lease.ExpiresAt, "Lifetime ends", lease.NotAfter, "Budget", budgetText(lease.Budget))
		section(p, lease.Carried, "Unknown effects that pass to this grant:", effectHeader, effectRow)
	})
}

// exports returns the shell command that puts a grant in the environment. For a plain grant
// that is three variables, which scripts may parse. It clears those that an earlier grant left.
func exports(lease wire.Lease, more []runner.Variable) string {
	command := "export"
	for _, v := range append(runner.Variables(lease), more...) {
		needless := v.Value == "" || v.Name == runner.EnvScopes && lease.Also.Len() == 0
		if needless && os.Getenv(v.Name) == "" {
			continue
		}
		command += " " + v.Name + "=" + terminal.Quote(v.Value)
	}
	return command
}

// grantFlag adds --grant, and returns what reads it or else PICKET_GRANT.
func grantFlag(cmd *cobra.Command) func() fence.Grant {
	given := cmd.Flags().String("grant", "", "the `GRANT` (PICKET_GRANT, which keeps it out of the process list)")
	return func() fence.Grant { return fence.Grant(cmp.Or(*given, os.Getenv(picket.EnvGrant))) }
}

func grantRequest(scope string, grant fence.Grant) (wire.GrantRequest, error) {
	request := wire.GrantRequest{Scope: cmp.Or(scope, os.Getenv(picket.EnvScope)), Grant: grant}
	if request.Scope == "" || grant == "" {
		return request, usagef("give the scope and --grant, or set %s and %s as picket run does", picket.EnvScope, picket.EnvGrant)
	}
	return request, nil
}

func newRenew(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "renew [SCOPE]", Short: "Start a fresh term of a grant's lease", Args: positional, ValidArgsFunction: a.complete(scopeNames)}
	grant := grantFlag(cmd)
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		request, err := grantRequest(optional(args, 0), grant())
		if err != nil {
			return err
		}
		lease, err := c.Renew(ctx, request)
		if err != nil {
			return err
		}
		return a.emit(lease, func(p *printer) {
			p.line("Renewed %s (epoch %d) until %s.", join(lease.Also.After(lease.Scope)), lease.Epoch, stamp(lease.ExpiresAt))
		})
	})
	return cmd
}

func newRelease(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "release [SCOPE]", Short: "Give a grant up", Args: positional, ValidArgsFunction: a.complete(scopeNames)}
	grant := grantFlag(cmd)
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		request, err := grantRequest(optional(args, 0), grant())
		if err != nil {
			return err
		}
		released, err := c.Release(ctx, request)
		if err != nil {
			return err
		}
		return a.emit(released, func(p *printer) {
			p.line("Released %s; its epoch is now %d.", join(released.Also.After(released.Scope)), released.Epoch)
		})
	})
	return cmd
}
