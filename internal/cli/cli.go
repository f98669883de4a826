// Package cli is the picket command.
//
// Results go to standard output and everything else to standard error. Users'
// text is escaped on the way to either, and the exit code never says more than
// the server did: a partial hold is not 0.
//
// To add a command, add a file with
//
//	func init() { register(groupOperate, newThing) }
//	func newThing(a *app) *cobra.Command
//
// whose RunE gets a client from [app.client] (or is made by [app.call]), prints
// with [app.emit] and returns errors as they are; output.go and exit.go do the rest.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket/internal/backends"
)

// The groups of the help text. The empty group is "Additional Commands".
const (
	groupServer  = "Run a server:"
	groupWork    = "Work under a grant:"
	groupOperate = "Operate:"
	groupSetUp   = "Set up:"
)

type registration struct {
	group string
	build func(*app) *cobra.Command
}

var registry []registration

// register adds a top-level command. Call it from init.
func register(group string, builders ...func(*app) *cobra.Command) {
	for _, build := range builders {
		registry = append(registry, registration{group, build})
	}
}

// app is one invocation: its streams and its global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	json           bool
	// rawStdout is set by a command whose standard output is not Picket's to write on.
	rawStdout bool

	url, tokenFile, caFile, certFile, keyFile string
	retryFor                                  time.Duration

	started bool   // the command line was understood
	advice  advice // for errors, from the last client that was made
}

// interrupted is the cause of the root context's end.
type interrupted struct{ signal syscall.Signal }

func (i interrupted) Error() string { return "stopped by a signal (" + i.signal.String() + ")" }

// Main runs the command line of this process and returns its exit code. The
// first interrupt ends the command's context, and a second one the process.
func Main() int {
	if len(os.Args) > 1 {
		if program := backends.Program(os.Args[1]); program != nil {
			return program(os.Args[2:])
		}
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		cancel(interrupted{number})
		signal.Stop(signals)
	}()
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// notify leaves ignored what the parent had ignored, as under nohup.
func notify(c chan<- os.Signal, signals ...os.Signal) {
	for _, s := range signals {
		if !signal.Ignored(s) {
			signal.Notify(c, s)
		}
	}
}

// Run runs one command line and returns its exit code. The command "run" alone
// needs a process of its own, and uses that process's streams.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.root()
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !a.started {
		err = usageError{err}
		own, _ := cutAtDashes(args)
		a.json = a.json || slices.Contains(own, "--json") // parsing may have stopped short of it
	}
	if stop, ok := errors.AsType[interrupted](context.Cause(ctx)); ok && errors.Is(err, context.Canceled) {
		err = withExit(128+int(stop.signal), err)
	}
	return a.fail(cmd, err)
}

func cutAtDashes(args []string) (before, after []string) {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i], args[i+1:]
	}
	return args, nil
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "picket",
		Short: "Stop a paused or superseded worker from writing",
		Long: `Picket stops a paused or superseded worker from writing: the system that is
written to checks the worker's grant in the same transaction as the write.

Begin with "picket demo", or with "picket serve --init" for a server of your own.`,
		Version:       buildInfo().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print JSON, for errors too")
	flags.StringVar(&a.url, "url", "", "the server's `URL`, or several with commas (PICKET_URL)")
	flags.StringVar(&a.tokenFile, "token-file", "", "read the token from `FILE` (PICKET_TOKEN_FILE, or set PICKET_TOKEN)")
	flags.StringVar(&a.caFile, "ca-file", "", "trust the certificates in `FILE` (PICKET_CA_FILE)")
	flags.StringVar(&a.certFile, "cert-file", "", "sign in with the client certificate in `FILE` (PICKET_CERT_FILE)")
	flags.StringVar(&a.keyFile, "key-file", "", "the client certificate's key `FILE` (PICKET_KEY_FILE)")
	durationFlag(flags, &a.retryFor, "retry-for", 0, "how long to keep trying a server that is away (default 2s; 10s for several URLs and under a grant)")

	for _, group := range []string{groupServer, groupWork, groupOperate, groupSetUp} {
		root.AddGroup(&cobra.Group{ID: group, Title: group})
	}
	for _, r := range registry {
		cmd := r.build(a)
		cmd.GroupID = r.group
		root.AddCommand(cmd)
	}
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		a.prepare(cmd)
	}
	return root
}

// prepare tells errors in the command line, which cobra finds before RunE, from the rest.
func (a *app) prepare(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.prepare(sub)
	}
	run := cmd.RunE
	if run == nil {
		if cmd.Run == nil { // else cobra would answer a mistyped subcommand with help and exit code 0
			cmd.Args = cobra.ArbitraryArgs
			cmd.RunE = unknownSubcommand
		}
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkText(cmd, args); err != nil {
			return err
		}
		a.started = true
		return run(cmd, args)
	}
}

// group returns a command that only holds others.
func group(use, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.AddCommand(subcommands...)
	return cmd
}
