// Package api is Picket's HTTP interface. It authenticates, limits, decodes and
// encodes; the server validates, authorises and records.
//
// No body is read before its sender is known, nothing in a request is ignored
// or rewritten, and every failure is an RFC 9457 problem, except in a stream,
// where it cuts the connection. Workers cannot use up anything here that an
// operator's hold needs. One table of routes drives both the router and the
// OpenAPI document.
package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/auth/outside"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/server"
	"github.com/picket/picket/wire"
)

// Config configures an [API]. Log and Clock are required.
type Config struct {
	Version string
	Log     *slog.Logger
	Clock   clock.Clock
	// Outside, if set, accepts client certificates and OIDC tokens.
	Outside *outside.Identities
	// RateLimit is in requests a second for each identity; 0 is no limit.
	RateLimit float64
	RateBurst int
}

// API is the handler. Until [API.SetServer] it answers as a standby.
type API struct {
	config  Config
	routes  []*route
	router  router
	rates   *rates
	memory  memory
	metrics *metrics
	console http.Handler

	server   atomic.Pointer[server.Server]
	draining atomic.Bool
	inFlight atomic.Int64
}

// New returns an API that has no server yet.
func New(config Config) (*API, error) {
	rates, err := newRates(config.RateLimit, config.RateBurst)
	if err != nil {
		return nil, err
	}
	a := &API{config: config, rates: rates, memory: newMemory()}
	a.metrics = newMetrics(a)
	a.routes = append(serverRoutes(), a.publicRoutes()...)
	a.router = newRouter(a.routes)
	return a, nil
}

// Mount serves "/", "/console" and everything beneath "/console/" with h. Call
// it before serving. To act for a session, h passes the API a copy of the
// request with a /v1 path and the session's token as its Authorization.
func (a *API) Mount(h http.Handler) { a.console = h }

// SetServer makes s the active server; nil stands by.
func (a *API) SetServer(s *server.Server) { a.server.Store(s) }

// Server returns the active server, or nil.
func (a *API) Server() *server.Server { return a.server.Load() }

// Drain refuses new requests, sends waiting ones away and returns once the rest
// have finished or ctx has ended.
func (a *API) Drain(ctx context.Context) {
	a.draining.Store(true)
	if s := a.Server(); s != nil {
		s.Drain()
	}
	for a.inFlight.Load() > 0 && ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
	}
}

func (a *API) active() (*server.Server, error) {
	s := a.Server()
	switch {
	case a.draining.Load():
		return nil, fence.Errorf(fence.Unavailable, "This server is shutting down. Retry shortly, or at another server.")
	case s == nil:
		return nil, fence.Errorf(fence.Unavailable, "This server is a standby: it does not have the ledger. Retry at the active server.")
	}
	return s, nil
}

// Authenticate says who sent r: its bearer token if it has one, or else its
// client certificate. A failure is recorded as evidence.
func (a *API) Authenticate(r *http.Request) (auth.Identity, error) {
	s, err := a.active()
	if err != nil {
		return auth.Identity{}, err
	}
	return a.authenticate(s, r)
}

func (a *API) authenticate(s *server.Server, r *http.Request) (auth.Identity, error) {
	id, err := a.identify(s, r)
	if errors.Is(err, fence.Unauthenticated) || errors.Is(err, fence.Forbidden) {
		s.Unauthenticated()
	}
	return id, err
}

var crossOrigin = http.NewCrossOriginProtection()

func (a *API) identify(s *server.Server, r *http.Request) (auth.Identity, error) {
	headers := r.Header["Authorization"]
	if len(headers) == 0 && r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		// A browser shows its certificate on behalf of any page.
		if crossOrigin.Check(r) != nil {
			return auth.Identity{}, fence.Errorf(fence.Forbidden, "A client certificate is not accepted on a request that another site's page made.")
		}
		return a.config.Outside.Certificate(r.TLS.PeerCertificates)
	}
	kind, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	if len(headers) != 1 || !strings.EqualFold(kind, "Bearer") || token == "" {
		return auth.Identity{}, fence.Errorf(fence.Unauthenticated,
			"This request needs one header Authorization: Bearer TOKEN. An admin makes a token with: picket token create NAME --role ROLE")
	}
	if a.config.Outside != nil && strings.Count(token, ".") == 2 {
		return a.config.Outside.Token(r.Context(), token)
	}
	return s.Authenticate(token)
}

// call is one request on its way through a route.
type call struct {
	api    *API
	w      http.ResponseWriter
	r      *http.Request
	route  *route
	name   string // the path's parameter, decoded
	server *server.Server
	id     auth.Identity

	reserved int64      // bytes of the memory in flight
	started  bool       // whether the reply has begun
	code     fence.Code // the refusal, if any
}

var noSniff, noStore = []string{"nosniff"}, []string{"no-store"}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if path := r.URL.Path; a.console != nil && (path == "/" || path == "/console" || strings.HasPrefix(path, "/console/")) {
		a.console.ServeHTTP(w, r)
		return
	}
	header := w.Header()
	header["X-Content-Type-Options"], header["Cache-Control"] = noSniff, noStore
	c := &call{api: a, w: w, r: r}
	a.inFlight.Add(1)
	defer c.finish(time.Now())
	if err := c.serve(); err != nil {
		c.fail(err)
	}
}

func (c *call) serve() (err error) {
	defer func() {
		if v := recover(); v != nil {
			c.api.config.Log.Error("a request's handler panicked", "operation", c.operation(), "panic", fmt.Sprint(v), "stack", string(debug.Stack()))
			err = &httpError{status: http.StatusInternalServerError, error: errInternal}
		}
	}()
	if c.route, c.name, err = c.api.router.find(c.r); err != nil {
		return err
	}
	if c.route.public {
		return c.route.serve(c)
	}
	if c.server, err = c.api.active(); err != nil {
		return &httpError{error: err, header: http.Header{wire.HeaderStandby: {"true"}}}
	}
	if c.id, err = c.api.authenticate(c.server, c.r); err != nil {
		return err
	}
	if err := c.admit(); err != nil {
		return err
	}
	if c.route.query == nil {
		if err := c.parseQuery(&struct{}{}); err != nil {
			return err
		}
	}
	if c.route.maxBody == 0 && c.r.ContentLength != 0 {
		return fence.Errorf(fence.Invalid, "%s %s takes no body", c.route.method, c.route.path)
	}
	return c.route.serve(c)
}

func (c *call) finish(start time.Time) {
	c.keep(0)
	took := time.Since(start)
	c.api.metrics.observe(c.operation(), c.code, took)
	if log, ctx := c.api.config.Log, c.r.Context(); log.Enabled(ctx, slog.LevelDebug) {
		log.DebugContext(ctx, "request", "operation", c.operation(), "actor", c.id.Name, "code", string(c.code), "took", took)
	}
	if span := trace.SpanFromContext(c.r.Context()); span.IsRecording() {
		span.SetAttributes(attribute.String("picket.actor", c.id.Name), attribute.String("picket.code", cmp.Or(string(c.code), "ok")))
	}
	c.api.inFlight.Add(-1)
}

// Operation returns the name of a request's route, and whether it is work that is worth a trace.
func (a *API) Operation(r *http.Request) (name string, traced bool) {
	route, _, err := a.router.find(r)
	if err != nil {
		return "", false
	}
	return route.id, !route.public
}

// operation names the request in logs and metrics, with nothing that the sender chose.
func (c *call) operation() string {
	if c.route == nil {
		return "unknown"
	}
	return c.route.id
}
