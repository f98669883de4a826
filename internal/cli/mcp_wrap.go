package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/gate"
	"github.com/picket/picket/internal/mcpwrap"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/wire"
)

// How long, after the client has gone, the calls under way may take, and then the reports of their ends.
const (
	wrapDrain  = 30 * time.Second
	wrapReport = 5 * time.Second
)

type wrapOptions struct {
	relay     mcpwrap.Config
	terms     picket.AcquireOptions
	target    string
	gateToken string
}

func newMCPWrap(a *app) *cobra.Command {
	var o wrapOptions
	cmd := &cobra.Command{
		Use: "wrap NAME [flags] -- COMMAND...", Short: "Put a gate around an MCP server on stdio",
		Long: `Run an MCP server and relay its protocol, with each tool call under a permit. After a
hold no call begins, and the model is told to stop.

NAME is a target that was added with gate://. The wrapper owns --scope as the worker for as
long as the conversation lasts. If PICKET_GRANT is set, as by picket run, it uses that grant.
The server's environment has no PICKET_ variable.`,
		Example: `  picket mcp wrap files --scope notes --gate-token-file gate.token --read-only read_text_file -- mcp-server-filesystem ./notes`,
		Args: func(cmd *cobra.Command, args []string) error {
			a.rawStdout = true
			if cmd.ArgsLenAtDash() != 1 || len(args) == 1 || args[0] == "" {
				return errors.New("give the gate's NAME, then --, then the server's command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			o.target = args[0]
			return a.wrap(cmd.Context(), args[1:], o)
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		a.rawStdout = true
		return fmt.Errorf("%w; the server's command and its own flags go after --", err)
	})
	flags := cmd.Flags()
	flags.StringVar(&o.relay.Scope, "scope", "", "the `SCOPE` that each tool call needs (required)")
	flags.StringVar(&o.gateToken, "gate-token-file", "", "the `FILE` with the gate's token, out of the model's reach (required)")
	flags.StringSliceVar(&o.relay.ReadOnly, "read-only", nil, "a `TOOL` that needs no permit, or several with commas")
	flags.BoolVar(&o.relay.TrustHints, "trust-hints", false, "also pass the tools that the server itself marks as read-only")
	flags.StringSliceVar(&o.relay.Describe, "describe", nil, "an `ARGUMENT` whose value enters the evidence with each call, such as path")
	durationFlag(flags, &o.terms.TTL, "ttl", wire.DefaultTTL, "how long the grant outlasts this process")
	durationFlag(flags, &o.terms.Lifetime, "lifetime", 0, "how long the grant is renewed (default: for the whole conversation)")
	durationFlag(flags, &o.terms.Wait, "wait", 20*time.Second, "how long to queue for the scope")
	_ = cmd.MarkFlagRequired("scope")
	_ = cmd.MarkFlagRequired("gate-token-file")
	return cmd
}

func (a *app) wrap(ctx context.Context, argv []string, o wrapOptions) (err error) {
	if err := mcpwrap.KeepPrivate(); err != nil {
		return fmt.Errorf("hide this process's tokens: %w", err)
	}
	scope, err := fence.ParseScope(o.relay.Scope)
	if err != nil {
		return err
	}
	if strings.ContainsAny(o.relay.Scope, "{}") {
		return usagef("--scope is one scope for the whole conversation, not a template")
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return cannotStart(err) // before taking the scope from anyone
	}
	if o.relay.Log, err = a.logger(); err != nil {
		return err
	}
	// A client that dies must not kill this process before it has finished its permits. The
	// signals are caught and not ignored, since the server would inherit the ignoring.
	notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}

	worker, err := a.config(asWorker)
	if err != nil {
		return err
	}
	asGate := picket.Config{URLs: worker.URLs, CAFile: worker.CAFile, RetryFor: worker.RetryFor, TokenFile: o.gateToken}
	client, err := gateClient(ctx, asGate, wire.PermitQuery{Target: o.target, Scope: string(scope)}, o.relay.Log)
	if err != nil {
		return err
	}
	defer client.Close()
	// The gate comes first, since a permit that an earlier wrapper left open keeps the scope closed.
	host, _ := os.Hostname() // the scope alone still names it
	g, err := gate.New(gate.Config{Client: client, Target: o.target, Scope: string(scope), Instance: fmt.Sprintf("%s mcp wrap %.40s", host, scope), Log: o.relay.Log})
	if err != nil {
		return err
	}
	grant, release, err := a.conversationGrant(ctx, worker, scope, o.terms)
	if err != nil {
		return err
	}
	defer release()

	server := exec.Command(argv[0], argv[1:]...)
	server.Stderr, server.WaitDelay = a.stderr, time.Second
	server.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), "PICKET_") })
	o.relay.Gate, o.relay.Grant, o.relay.Scope, o.relay.Drain = g, grant, string(scope), wrapDrain
	err = mcpwrap.Run(ctx, o.relay, &sdk.IOTransport{Reader: io.NopCloser(a.stdin), Writer: keptOpen{a.stdout}}, &sdk.CommandTransport{Command: server, TerminateDuration: time.Second})
	reporting, cancel := context.WithTimeout(context.Background(), wrapReport)
	defer cancel()
	return errors.Join(err, g.Close(reporting))
}

// conversationGrant returns the grant under which every tool call is made. With a grant in the
// environment it never acquires, or a conversation that was stopped would get a new one.
func (a *app) conversationGrant(ctx context.Context, config picket.Config, scope fence.Scope, terms picket.AcquireOptions) (grant fence.Grant, release func(), err error) {
	grant = fence.Grant(os.Getenv(picket.EnvGrant))
	epoch := fmt.Sprint(grant.Epoch())
	if grant != "" && os.Getenv(runner.EnvSupervisor) != epoch && os.Getenv(picket.EnvKeep) != epoch {
		scopes := os.Getenv(runner.EnvScopes)
		if scopes != "" && !slices.ContainsFunc(strings.Split(scopes, "\n"), func(s string) bool { return fence.Scope(s).Covers(scope) }) {
			return "", nil, fence.Errorf(fence.OutOfScope, "The grant of the enclosing picket run does not cover %s. Add that scope to the run.", scope)
		}
		return grant, func() {}, nil
	}
	client, err := picket.New(config)
	if err != nil {
		return "", nil, err
	}
	// An interrupt ends the wait. After that the lease lasts until the permits are finished.
	leaseCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, cancel)
	g, err := a.grantFor(leaseCtx, client, string(scope), terms)
	if detach(); err != nil {
		cancel()
		return "", nil, err
	}
	return g.lease.Grant(), func() {
		_ = g.lease.Release() // if it fails, the lease runs out
		cancel()
		client.Close()
	}, nil
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }
