package cli

import (
	"context"
	"fmt"
	"net"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/files"
	"github.com/picket/picket/internal/mcp"
	"github.com/picket/picket/wire"
)

func init() { register(groupWork, newMCP) }

type mcpOptions struct {
	config   mcp.Config
	http     bool
	listener daemon.Config
	secrets  string
	hosts    []string
}

func newMCP(a *app) *cobra.Command {
	var o mcpOptions
	cmd := &cobra.Command{
		Use: "mcp", Short: "Offer a worker's tools to a model, over MCP", Args: positional,
		Long: `Serve the Model Context Protocol on standard input and output, or with --http as
Streamable HTTP. It needs a worker's token. The model gets handles, never a grant.

Grants are renewed until their lifetime ends, and released on exit.`,
		Example: "  picket mcp --lifetime 10m\n  picket mcp --http --secrets mcp-secrets",
	}
	flags := cmd.Flags()
	durationFlag(flags, &o.config.TTL, "ttl", wire.DefaultTTL, "how long a grant outlasts this process")
	durationFlag(flags, &o.config.Lifetime, "lifetime", mcp.DefaultLifetime, "how long a grant is renewed")
	durationFlag(flags, &o.config.Wait, "wait", mcp.DefaultWait, "how long a request queues for a scope or an activation")
	flags.BoolVar(&o.http, "http", false, "serve Streamable HTTP")
	flags.StringVar(&o.secrets, "secrets", "", "the `FILE` of callers' bearer tokens, one a line; --http needs it")
	flags.StringVar(&o.listener.Listen, "listen", "127.0.0.1:7412", "the `ADDRESS` to listen on; port 0 takes a free one")
	flags.StringArrayVar(&o.hosts, "allow-host", nil, "a further host `NAME` by which callers reach this server")
	flags.StringVar(&o.listener.TLSCert, "tls-cert", "", "this server's certificate `FILE`, read again when it changes")
	flags.StringVar(&o.listener.TLSKey, "tls-key", "", "the certificate's key `FILE`")
	flags.BoolVar(&o.listener.InsecureHTTP, "insecure-http", false, "allow plain HTTP beyond loopback")
	serve := a.call(asWorker, func(ctx context.Context, c *picket.Client, _ []string) error {
		o.config.Client = c
		return a.mcp(ctx, o)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.rawStdout = !o.http
		if err := o.check(cmd); err != nil {
			return err
		}
		return serve(cmd, args)
	}
	cmd.AddCommand(newMCPWrap(a))
	return cmd
}

func (o *mcpOptions) check(cmd *cobra.Command) error {
	for _, name := range []string{"secrets", "listen", "allow-host", "tls-cert", "tls-key", "insecure-http"} {
		if cmd.Flags().Changed(name) && !o.http {
			return usagef("--%s needs --http", name)
		}
	}
	for _, host := range o.hosts {
		if strings.ContainsAny(host, ":/*") {
			return usagef("--allow-host takes one name, without scheme, port or wildcard, not %q", host)
		}
	}
	switch {
	case o.http && o.secrets == "":
		return usagef("--http needs --secrets FILE, with a bearer token for each caller. Make one with: openssl rand -hex 32 > FILE")
	case o.config.TTL == 0 || o.config.Lifetime == 0 || o.config.Wait == 0:
		return usagef("--ttl, --lifetime and --wait must be above 0")
	}
	return nil
}

func (a *app) mcp(ctx context.Context, o mcpOptions) (err error) {
	if o.config.Log, err = a.logger(); err != nil {
		return err
	}
	o.config.Version, o.listener.Log = buildInfo().Version, o.config.Log
	// A client that dies, or a terminal that closes, must not kill this process before it has released.
	signal.Ignore(syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	server, err := mcp.New(ctx, o.config)
	if err != nil {
		return err
	}
	if !o.http {
		return server.ServeStdio(ctx, a.stdin, a.stdout)
	}
	defer server.Close()
	defer context.AfterFunc(ctx, server.Close)() // which also ends the calls that wait
	secrets, err := files.ReadSmall(o.secrets)
	if err != nil {
		return fmt.Errorf("read --secrets: %w", err)
	}
	host, _, _ := net.SplitHostPort(o.listener.Listen)
	handler, err := server.Handler(string(secrets), append(o.hosts, host))
	if err != nil {
		return err
	}
	return daemon.ServeHandler(ctx, o.listener, handler, func(url string) {
		url += mcp.Path
		_ = a.emit(map[string]string{"url": url}, func(p *printer) { p.line("Picket's MCP server is at %s", url) })
	})
}
