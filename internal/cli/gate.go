package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/gate"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/files"
	"github.com/picket/picket/internal/gateproxy"
	"github.com/picket/picket/wire"
)

func init() { register(groupServer, newGate) }

type gateOptions struct {
	gate                gate.Config
	listener            daemon.Config
	upstream            string
	headers, upstreamCA string
	drain               time.Duration
}

func newGate(a *app) *cobra.Command {
	var o gateOptions
	cmd := &cobra.Command{
		Use: "gate NAME", Short: "Put a gate in front of an HTTP service", Args: positional,
		Long: `Forward HTTP to one upstream, each call under a permit for the grant in its Picket-Grant
header. After a hold no call begins, and the hold is partial until those under way have ended.

NAME is a target that was added with gate://. It needs a token with the role gate.`,
		Example: `  picket gate billing --upstream http://127.0.0.1:8080 --scope refunds --token-file gate.token
  picket gate billing --upstream https://billing.internal --path /v1/refunds/{id} --scope refunds/{id} --pass-reads`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.gate.Target = args[0]
			return a.gate(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.upstream, "upstream", "", "the service's `URL` (required)")
	flags.StringVar(&o.gate.Scope, "scope", "", "the scope that a call needs, or a `TEMPLATE` such as refunds/{id} (required)")
	flags.StringVar(&o.gate.Path, "path", "", "where a request's path has the template's values, as a `PATTERN` such as /v1/refunds/{id} (default: the template)")
	flags.BoolVar(&o.gate.PassReads, "pass-reads", false, "let GET, HEAD and OPTIONS through without a grant")
	flags.IntSliceVar(&o.gate.Settled, "settled", nil, "a `STATUS`, such as 202 or 503, after which this upstream is known to do nothing more")
	durationFlag(flags, &o.gate.Timeout, "timeout", gate.DefaultTimeout, "how long a call may take before it is cut off as unknown")
	durationFlag(flags, &o.drain, "drain", 25*time.Second, "how long to wait for the calls under way when told to stop")
	flags.StringVar(&o.gate.Instance, "instance", "", "the `NAME` of this copy, the same after a restart (default: the host's name and --listen)")
	flags.StringVar(&o.headers, "upstream-headers", "", "the `FILE` of headers to put on each call, such as the upstream's credential; read again when it changes")
	flags.StringVar(&o.upstreamCA, "upstream-ca", "", "trust the certificates in `FILE` for the upstream")
	flags.StringVar(&o.listener.Listen, "listen", "127.0.0.1:7413", "the `ADDRESS` to listen on; port 0 takes a free one")
	flags.StringVar(&o.listener.TLSCert, "tls-cert", "", "this gate's certificate `FILE`, read again when it changes")
	flags.StringVar(&o.listener.TLSKey, "tls-key", "", "the certificate's key `FILE`")
	flags.BoolVar(&o.listener.InsecureHTTP, "insecure-http", false, "allow plain HTTP beyond loopback")
	_ = cmd.MarkFlagRequired("upstream")
	_ = cmd.MarkFlagRequired("scope")
	return cmd
}

func (a *app) gate(ctx context.Context, o gateOptions) error {
	if o.gate.Timeout == 0 {
		return usagef("--timeout must be above 0")
	}
	if slices.ContainsFunc(o.gate.Settled, func(status int) bool { return status < 200 || status > 599 }) {
		return usagef("--settled takes HTTP statuses, from 200 to 599")
	}
	log, err := a.logger()
	if err != nil {
		return err
	}
	upstream, err := o.upstreamConfig(log)
	if err != nil {
		return err
	}
	config, err := a.config(asOperator)
	if err != nil {
		return err
	}
	if o.gate.Client, err = gateClient(ctx, config, wire.PermitQuery{Target: o.gate.Target}, log); err != nil {
		return err
	}
	defer o.gate.Client.Close()
	host, _ := os.Hostname() // the address alone still names it
	o.gate.Instance, o.gate.Log, o.listener.Log = cmp.Or(o.gate.Instance, host+" "+o.listener.Listen), log, log
	g, err := gate.New(o.gate)
	if err != nil {
		return err
	}
	handler, err := gateproxy.New(g, upstream)
	if err != nil {
		return err
	}

	defer runtime.KeepAlive(paceCollector())
	// The listener outlives ctx, so that the calls under way get their replies.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	// The gate outlives the listener, which still answers the calls that end while it shuts down.
	reporting, stopReporting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopReporting()
	closed := make(chan error, 1)
	defer context.AfterFunc(ctx, func() {
		defer stop()
		defer time.AfterFunc(o.drain, stop).Stop()
		closed <- g.Close(reporting)
	})()
	err = daemon.ServeHandler(serving, o.listener, handler, func(url string) {
		_ = a.emit(map[string]string{"url": url}, func(p *printer) { p.line("The gate %s is at %s", o.gate.Target, url) })
	})
	if stopReporting(); err != nil {
		return err
	}
	return <-closed
}

func (o gateOptions) upstreamConfig(log *slog.Logger) (config gateproxy.Config, err error) {
	config = gateproxy.Config{Upstream: o.upstream, Timeout: o.gate.Timeout, Log: log}
	if o.upstreamCA != "" {
		pem, err := files.ReadSmall(o.upstreamCA)
		if err != nil {
			return config, fmt.Errorf("read --upstream-ca: %w", err)
		}
		config.TLS = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
		if !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return config, fmt.Errorf("--upstream-ca %s holds no PEM certificate", o.upstreamCA)
		}
	}
	if o.headers != "" {
		config.Headers, err = gateproxy.HeadersFrom(o.headers, log)
	}
	return config, err
}

// gateClient returns a client whose identity is a gate's, and can ask for its own permits. That shows a mistyped name or scope.
// A gate may start while the authority is away, and refuses calls until it is back.
func gateClient(ctx context.Context, config picket.Config, own wire.PermitQuery, log *slog.Logger) (*picket.Client, error) {
	client, err := picket.New(config)
	if err != nil {
		return nil, err
	}
	const advice = "Make a token with: picket token create NAME --role gate"
	id, err := client.Whoami(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case fence.CodeOf(err).Retryable():
		log.Warn("Picket is away, so calls are refused until it is back", "error", err)
	case err != nil:
		return nil, fmt.Errorf("the gate cannot sign in: %s %s", fence.DetailOf(err), advice)
	case !slices.Contains(id.Roles, wire.GateRole):
		return nil, fmt.Errorf("%s has the roles %v, and a gate needs the role gate. %s", id.Name, id.Roles, advice)
	default:
		if _, err := client.Permits(ctx, own); err != nil && !fence.CodeOf(err).Retryable() {
			return nil, fmt.Errorf("the gate cannot work as %s: %s", id.Name, fence.DetailOf(err))
		}
	}
	return client, nil
}

// logger writes to standard error, for a command that keeps running.
func (a *app) logger() (*slog.Logger, error) {
	if a.json {
		return daemon.NewLogger(a.stderr, "json", "")
	}
	return daemon.NewLogger(a.stderr, "text", "")
}
