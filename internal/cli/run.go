package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/internal/target"
)

func init() { register(groupWork, newRun) }

// As in a shell.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

type runOptions struct {
	picket.AcquireOptions
	killAfter time.Duration
	once      string
}

func newRun(a *app) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use: "run SCOPE... [flags] -- COMMAND...", Short: "Run a command under a grant", ValidArgsFunction: a.completeScopesBeforeDashes,
		Long: `Take one scope, or up to 32 at once, run a command while renewing the lease, and release them.

The command gets PICKET_SCOPE, PICKET_SCOPES, PICKET_EPOCH, PICKET_GRANT, PICKET_URL and
the worker's token; also what its targets' own clients need, such as PGOPTIONS or KUBECONFIG.

The exit code is the command's. If the scope is busy it is 75 and nothing runs. If
the grant is lost, the command's process group gets TERM, then KILL, and it is 77.

Inside another picket run whose grant covers the scopes, the command runs under that grant.
Inside picket run --supervise it runs under a child of that grant; with --token-file the
child is that other worker's.`,
		Example: `  picket run drafts/17 -- psql -c "UPDATE drafts SET quantity = 12 WHERE id = 17"
  picket run orders/7 stock/9 -- ./move-stock.sh
  picket run fleet --supervise -- sh -c 'picket run fleet/1 -- ./a & picket run fleet/2 -- ./b & wait'
  picket run reports/nightly --wait 10m --lifetime 1h -- ./report.sh
  picket run reports/nightly --once "$(date -u +%F)" -- ./report.sh`,
		Args: func(cmd *cobra.Command, args []string) error {
			a.rawStdout = true
			dash := cmd.ArgsLenAtDash()
			if dash < 1 || dash == len(args) {
				return errors.New("give one SCOPE or several, then --, then the command")
			}
			if dash > 1 && slices.Contains(args[:dash], "") {
				return errors.New("a SCOPE is empty")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			dash := cmd.ArgsLenAtDash()
			o.Also = fence.ScopesOf(args[1:dash]...)
			return a.run(cmd.Context(), args[0], args[dash:], o)
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		a.rawStdout = true
		return fmt.Errorf("%w; the command and its own flags go after --", err)
	})
	acquireFlags(cmd, &o.AcquireOptions)
	durationFlag(cmd.Flags(), &o.killAfter, "kill-after", 5*time.Second, "the time between TERM and KILL")
	cmd.Flags().StringVar(&o.once, "once", "", "run nothing if any worker has run the first SCOPE with this `KEY`, such as the date")
	cmd.MarkFlagsMutuallyExclusive("once", "claim")
	// Both record an effect, which a supervising grant cannot.
	cmd.MarkFlagsMutuallyExclusive("supervise", "once")
	cmd.MarkFlagsMutuallyExclusive("supervise", "request-id")
	return cmd
}

func (a *app) run(ctx context.Context, scope string, argv []string, o runOptions) error {
	path, err := exec.LookPath(argv[0])
	if err != nil {
		return cannotStart(err) // before taking the scope from anyone
	}
	config, err := a.runConfig(ctx)
	if err != nil {
		return err
	}
	client, err := picket.New(config)
	if err != nil {
		return err
	}
	defer client.Close()

	// Until the command starts, an interrupt ends the wait. Afterwards it is the
	// command's to handle, for as long as that takes, so the lease outlives ctx.
	leaseCtx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	detach := context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })
	g, err := a.grantFor(leaseCtx, client, scope, o.AcquireOptions)
	if err != nil {
		return err
	}
	defer func() { _ = g.lease.Release() }()

	command, err := runner.Prepare(runner.Command{
		Path: path, Args: argv, Env: childEnvironment(config, g), Stderr: os.Stderr, KillAfter: o.killAfter,
		Lease: g.lease, Client: client, Warn: func(err error) { a.note("picket: %s", err.Error()) },
	}, backends.Extras(g.terms.TargetKinds)...)
	if err != nil {
		return err
	}
	defer command.Close()
	for _, effect := range g.terms.Carried {
		a.note("picket: the outcome of effect %s is unknown, and it passes to this run", effect.Key)
	}
	if !detach() {
		return ctx.Err()
	}

	var code int
	if o.once == "" {
		code, err = runCommand(command, g.lease)
	} else {
		code, err = a.runOnce(leaseCtx, client, g, o.once, func() (int, error) { return runCommand(command, g.lease) })
	}
	if err != nil {
		return err
	}
	return a.finishRun(g.lease, code)
}

// runCommand returns the command's exit code, or why it did not start.
func runCommand(command *runner.Runner, lease *picket.Lease) (int, error) {
	if lease.Err() != nil {
		return 0, withExit(exitFenced, context.Cause(lease))
	}
	code, err := command.Run(lease)
	if err != nil {
		return 0, cannotStart(err)
	}
	return code, nil
}

// runConfig is the worker's configuration in a form that the command can inherit.
func (a *app) runConfig(ctx context.Context) (picket.Config, error) {
	config, err := a.config(asWorker)
	if err != nil || config.Token != "" || config.TokenFile == "" {
		return config, err
	}
	if info, err := os.Stat(config.TokenFile); err == nil && !info.Mode().IsRegular() { // a pipe can be read only once
		token, err := a.readText(ctx, config.TokenFile, target.MaxURLBytes)
		config.Token, config.TokenFile = strings.TrimSpace(string(token)), ""
		return config, err
	}
	return config, nil
}

// finishRun releases the grant, unless it is an outer run's. A command that ended
// well under a grant that was already lost has not succeeded.
func (a *app) finishRun(lease *picket.Lease, code int) error {
	var lost error
	if lease.Err() != nil {
		lost = context.Cause(lease)
	}
	err := lease.Release()
	if lost == nil && err != nil && !fence.CodeOf(err).Retryable() {
		lost = err
	}
	switch {
	case lost != nil:
		return withExit(exitFenced, lost)
	case err != nil:
		a.note("picket: %s was not released, so its lease will run out: %s", lease.Scope(), fence.DetailOf(err))
	}
	if code != 0 {
		return withExit(code, nil)
	}
	return nil
}

func cannotStart(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return withExit(exitNotFound, err)
	}
	return withExit(exitCannotRun, err)
}
