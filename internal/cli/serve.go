package cli

import (
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/console"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/internal/tracing"
)

func init() { register(groupServer, newServe) }

type serveOptions struct {
	config                     daemon.Config
	init, noSave               bool
	admit, logFormat, logLevel string
}

func newServe(a *app) *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the server", Args: positional,
		Long: `Run the server until SIGINT or SIGTERM. Logs go to standard error.

A missing ledger is created only with --init, and only where no witness exists either.`,
		Example: "  picket serve --init\n  picket serve --data /var/lib/picket --listen :7411 --tls-cert cert.pem --tls-key key.pem",
	}
	store := storeFlags(cmd)
	flags, c := cmd.Flags(), &o.config
	flags.BoolVar(&o.init, "init", false, "first do as picket init, unless the ledger exists")
	flags.BoolVar(&o.noSave, "no-save", false, "leave the saved tokens alone; with --init, print the first token instead")
	flags.StringVar(&c.Listen, "listen", daemon.DefaultListen, "the `ADDRESS` to listen on; port 0 takes a free one")
	flags.StringVar(&c.TLSCert, "tls-cert", "", "the server's certificate `FILE`, read again when it changes")
	flags.StringVar(&c.TLSKey, "tls-key", "", "the certificate's key `FILE`")
	flags.BoolVar(&c.InsecureHTTP, "insecure-http", false, "allow plain HTTP beyond loopback")
	flags.StringVar(&c.Identities, "identities", "", "the `FILE` that maps client certificates and OIDC tokens to roles")
	flags.Float64Var(&c.RateLimit, "rate-limit", 0, "requests a second for each identity (default no limit)")
	flags.IntVar(&c.RateBurst, "rate-burst", 0, "requests at once for each identity (default two seconds' worth)")
	flags.IntVar(&c.MaxConnections, "max-connections", 0, "open connections, beyond which the oldest is closed (default 32768, or what ulimit -n allows)")
	durationFlag(flags, &c.Poll, "poll", 0, "how often to look at the witness and the targets (default 500ms)")
	durationFlag(flags, &c.Retain, "retain", 0, "prune idle scopes, receipts and old revisions of this age (default never)")
	choiceFlag(cmd, &o.admit, "admit", "manual seals the ledger on every start", "auto", "manual")
	choiceFlag(cmd, &o.logFormat, "log-format", "the form of the log", "text", "json")
	choiceFlag(cmd, &o.logLevel, "log-level", "the least that is logged; default info", "debug", "info", "warn", "error")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.config.Store = store()
		return a.serve(cmd.Context(), o)
	}
	return cmd
}

func (a *app) serve(ctx context.Context, o serveOptions) (err error) {
	if !slices.Contains([]string{"", "auto", "manual"}, o.admit) {
		return usagef("--admit must be auto or manual, not %q", o.admit)
	}
	if o.logFormat == "" && a.json {
		o.logFormat = "json"
	}
	if o.config.Log, err = daemon.NewLogger(a.stderr, o.logFormat, o.logLevel); err != nil {
		return usageError{err}
	}
	o.config.AdmitManual, o.config.Version = o.admit == "manual", buildInfo().Version

	tracer, err := tracing.FromEnv(ctx, o.config.Version, o.config.Log)
	if err != nil {
		return err
	}
	if tracer != nil {
		defer tracer.Close()
		o.config.Trace = tracer.Handler
	}

	var created *initResult
	if o.init {
		if created, err = a.initialiseOnce(ctx, o); err != nil {
			return err
		}
	}
	defer runtime.KeepAlive(paceCollector())
	d, err := daemon.Start(ctx, o.config)
	if err != nil {
		if created != nil && a.json { // the token exists, and this is the only chance to show it
			_ = writeJSON(a.stdout, created, false)
		}
		return err
	}
	tokens := !o.noSave && a.followServer(d)
	if a.json {
		err = writeJSON(a.stdout, struct {
			URL string `json:"url"`
			*initResult
		}{d.URL(), created}, false)
	} else {
		err = a.emit(nil, func(p *printer) { printServing(p, d.URL(), o.init, tokens) })
	}
	if err != nil {
		return errors.Join(err, d.Close())
	}
	return d.Wait(ctx)
}

// paceCollector lets the heap grow by 32 MiB and half its size, where Go's default
// collects a small one too often and doubles a large one. The ballast's pages are never touched.
func paceCollector() (ballast []byte) {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	debug.SetGCPercent(50)
	return make([]byte, 64<<20)
}

// initialiseOnce returns nil for a ledger that exists.
func (a *app) initialiseOnce(ctx context.Context, o serveOptions) (*initResult, error) {
	result, err := a.initialise(ctx, o.config.Store, !o.noSave)
	if errors.Is(err, daemon.ErrNeverServed) {
		o.config.Log.Warn(err.Error())
	}
	if errors.Is(err, daemon.ErrInitialised) {
		return nil, nil
	}
	if err == nil && !a.json {
		// A server's output ends up in logs, so a token that is saved is not printed.
		err = a.emit(nil, func(p *printer) { result.print(p, result.SavedIn == "") })
	}
	return &result, err
}

// followServer points this ledger's saved tokens, and no other's, at the daemon.
// It reports whether there are any.
func (a *app) followServer(d *daemon.Daemon) bool {
	s := d.API().Server()
	if s == nil { // a standby has not read the ledger
		return false
	}
	keys, err := openKeyring()
	if err != nil {
		return false // clients will say so; a server needs no saved token
	}
	entry, found := keys.forLedger(s.Health().Ledger)
	if err = keys.vacate(d.URL(), entry.Ledger); err == nil && found && entry.ServedAt != d.URL() {
		entry.ServedAt = d.URL()
		err = keys.save(entry)
	}
	if err != nil {
		a.note("warning: the saved tokens could not be tied to %s: %v", d.URL(), err)
	}
	return found && err == nil
}

func printServing(p *printer, url string, nextSteps, savedTokens bool) {
	p.line("Picket is serving at %s", url)
	p.line("The console is at %s%s", url, console.Path)
	if !nextSteps {
		return
	}
	p.line("\nNext, in another terminal:\n")
	if url != picket.DefaultURL {
		p.line("  export PICKET_URL=%s", terminal.Quote(url))
	}
	if !savedTokens {
		p.line("  export PICKET_TOKEN=THE_FIRST_TOKEN\n  picket token create agent-a --role worker\n  picket status\n")
		return
	}
	p.line(`  echo '{"quantity": 12}' | picket run drafts/17 -- picket doc put drafts/17`)
	p.line("  picket hold drafts --reason 'Trying it out'\n  picket events\n")
}
