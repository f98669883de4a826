// Package daemon puts a ledger, a witness, a server and a listener together.
//
// Only [Init] creates a ledger, and only where no witness remembers one. A
// daemon serves while it has both; on a shared ledger it otherwise stands by,
// answering 503, and on a data folder it stops with the reason. The secrets in
// a ledger's or witness's URL are never logged.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/picket/picket/internal/api"
	"github.com/picket/picket/internal/auth/outside"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/console"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/server"
)

// DefaultListen is the address unless another is given.
const DefaultListen = "127.0.0.1:7411"

// shutdownGrace is how long requests in flight may take once shutdown begins.
const shutdownGrace = 15 * time.Second

// Config is what `picket serve` takes. Every field is optional.
type Config struct {
	Store
	// Listen is host:port, [DefaultListen] if empty. Port 0 takes a free one.
	Listen string
	// TLSCert and TLSKey are PEM files, read again when they change.
	TLSCert, TLSKey string
	// InsecureHTTP (--insecure-http) allows plain HTTP beyond loopback.
	InsecureHTTP bool
	// Identities is the YAML file that maps client certificates and OIDC tokens to roles.
	Identities string
	// RateLimit is the requests a second that each identity may make; 0 is no
	// limit. RateBurst defaults to two seconds' worth.
	RateLimit float64
	RateBurst int
	// MaxConnections is [DefaultMaxConnections] if 0, or what the limit on open files allows.
	MaxConnections int

	// Trace, if set, returns the handler that serves the API with a span for each request.
	Trace func(*api.API) http.Handler

	// These are passed to [server.Config].
	AdmitManual  bool
	Poll, Retain time.Duration
	Clock        clock.Clock
	Log          *slog.Logger
	Version      string
}

// NewLogger returns a logger for --log-format (text, json) and --log-level
// (debug, info, warn, error). An empty value is text, or info.
func NewLogger(w io.Writer, format, level string) (*slog.Logger, error) {
	var threshold slog.Level
	if level != "" && threshold.UnmarshalText([]byte(level)) != nil {
		return nil, fmt.Errorf("the log level must be debug, info, warn or error, not %q", level)
	}
	options := &slog.HandlerOptions{Level: threshold}
	switch format {
	case "", "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("the log format must be text or json, not %q", format)
}

// Daemon is a listening Picket.
type Daemon struct {
	config   Config
	places   places
	log      *slog.Logger
	api      *api.API
	listener *listener

	stop context.CancelCauseFunc
	done chan struct{}
	err  error // set before done closes

	standbyReason string // the last one logged
}

// Start listens and opens the store. When it returns, the daemon answers
// requests, as the active server or as a standby. ctx bounds the start alone.
func Start(ctx context.Context, config Config) (*Daemon, error) {
	d, err := prepare(config)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	d.stop = stop
	detach := context.AfterFunc(ctx, func() { stop(nil) })
	a, err := d.activate(life)
	detach()
	if err != nil && (!d.places.shared || ctx.Err() != nil || needsAPerson(err)) {
		stop(nil)
		_ = d.listener.socket.Close()
		return nil, err
	}
	if err != nil {
		d.standBy(err)
	}
	d.log.Info("listening", "url", d.URL(), "ledger", redact(d.places.ledger), "witness", redact(d.places.witness))
	go func() { stop(d.listener.serve()) }()
	go d.run(life, a)
	return d, nil
}

// needsAPerson reports whether only an operator can mend err, so that waiting as a standby would never end.
func needsAPerson(err error) bool {
	return errors.Is(err, ledger.ErrMissing) || errors.Is(err, ledger.ErrDamaged) || errors.Is(err, ledger.ErrNewer) || errors.Is(err, ledger.ErrMoved)
}

// prepare does all that can fail on a wrong flag, before the ledger is touched.
func prepare(config Config) (_ *Daemon, err error) {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.Clock = cmp.Or(config.Clock, clock.Real())
	d := &Daemon{config: config, log: config.Log, done: make(chan struct{})}
	if d.places, err = config.resolve(); err != nil {
		return nil, err
	}
	var identities *outside.Identities
	if config.Identities != "" {
		if identities, err = outside.Load(config.Identities, config.Clock, config.Log); err != nil {
			return nil, err
		}
	}
	d.api, err = api.New(api.Config{
		Version: config.Version, Log: d.log, Clock: config.Clock, Outside: identities,
		RateLimit: config.RateLimit, RateBurst: config.RateBurst,
	})
	if err != nil {
		return nil, err
	}
	d.api.Mount(console.New(d.api, config.Clock))
	var handler http.Handler = d.api
	if config.Trace != nil {
		handler = config.Trace(d.api)
	}
	d.listener, err = listen(config, handler, identities.ClientCAs())
	return d, err
}

// URL is where a client on this machine reaches the daemon.
func (d *Daemon) URL() string { return d.listener.url }

// API returns the handler, which has the active server unless the daemon stands by.
func (d *Daemon) API() *api.API { return d.api }

// Wait serves until ctx ends or the daemon fails, and shuts it down.
func (d *Daemon) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-d.done:
	}
	return d.Close()
}

// Close stops being ready, sends waiting requests away, lets the others finish
// and frees the ledger and the witness. Leases are kept for the next start.
func (d *Daemon) Close() error {
	d.stop(nil)
	<-d.done
	return d.err
}

func (d *Daemon) activate(ctx context.Context) (*instance, error) {
	c := d.config
	a, err := d.places.open(ctx, server.Config{
		Drivers: c.Backends.Drivers, Clock: c.Clock, Log: d.log, Version: c.Version,
		AdmitManual: c.AdmitManual, Poll: c.Poll, Retain: c.Retain,
	})
	if err != nil {
		return nil, err
	}
	d.rememberWitness(a)
	d.api.SetServer(a.Server)
	if d.places.shared {
		d.standbyReason = ""
		d.log.Info("this server is active")
	}
	return a, nil
}

func (d *Daemon) standBy(why error) {
	if reason := why.Error(); reason != d.standbyReason {
		d.standbyReason = reason
		level := slog.LevelWarn
		if errors.Is(why, ledger.ErrLocked) {
			level = slog.LevelInfo
		}
		d.log.Log(context.Background(), level, "standing by", "reason", reason)
	}
}

// run alternates between serving and standing by until the daemon is stopped.
func (d *Daemon) run(ctx context.Context, a *instance) {
	defer close(d.done)
	for ctx.Err() == nil {
		if a == nil {
			a = d.takeOver(ctx)
		} else if err := d.watch(ctx, a); err != nil {
			d.api.SetServer(nil)
			_ = a.close()
			a = nil
			if d.places.shared {
				d.standBy(err)
			} else {
				d.stop(err)
			}
		}
	}
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		d.err = cause
	}
	d.log.Info("shutting down")
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	d.api.Drain(grace)
	d.listener.shutdown(grace)
	if a != nil {
		d.rememberWitness(a)
		d.err = errors.Join(d.err, a.close())
	}
}

func (d *Daemon) takeOver(ctx context.Context) *instance {
	for pause(ctx, retryInterval) {
		a, err := d.activate(ctx)
		if err == nil {
			return a
		}
		if ctx.Err() == nil {
			d.standBy(err)
		}
	}
	return nil
}

// watch returns why the server stopped by itself, or nil when ctx ends.
func (d *Daemon) watch(ctx context.Context, a *instance) error {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-a.Done():
			return cmp.Or(a.Err(), errors.New("the server stopped"))
		case <-tick.C:
			d.rememberWitness(a)
		}
	}
}

// rememberWitness notes a new --witness in the data folder. It waits until that witness
// has confirmed the ledger, so that a mistyped flag is not remembered.
func (d *Daemon) rememberWitness(a *instance) {
	if !d.places.unremembered {
		return
	}
	if health := a.Health(); health.Seal != nil || health.WitnessError != "" || health.WitnessEpoch == 0 {
		return
	}
	d.places.unremembered = false
	if err := d.places.remember(); err != nil {
		d.log.Warn("the data folder could not remember the witness; keep passing --witness", "error", err)
	}
}
