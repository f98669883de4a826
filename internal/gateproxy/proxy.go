// Package gateproxy is picket gate: a reverse proxy to one upstream, behind the middleware of package gate.
//
// A permit must last as long as the upstream works on its call. So the proxy reads each
// reply to its end even if the worker has gone, and a call that it loses sight of is unknown.
package gateproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/gate"
	"github.com/picket/picket/wire"
)

// Config describes the upstream.
type Config struct {
	// Upstream is a URL. Its path, if it has one, goes before each request's.
	Upstream string
	// TLS, if set, is for the connections to it.
	TLS *tls.Config
	// Headers, if set, returns the headers to put on each call, such as the upstream's credential.
	Headers func() http.Header
	// Timeout is how long a worker may take to send its request.
	Timeout time.Duration
	Log     *slog.Logger
}

// withheld are the headers that do not reach the upstream. With the last two, some servers
// would serve another path than the one that was checked.
var withheld = []string{wire.HeaderGrant, "X-Original-Url", "X-Rewrite-Url"}

// climbs matches ".." as a segment of a decoded path, also where the upstream would decode it again.
var climbs = regexp.MustCompile(`(?i)([/\\]|%(25)*(2f|5c))(\.|%(25)*2e){2}($|[^\pL\pN])`)

type proxy struct {
	config  Config
	gated   http.Handler
	reverse *httputil.ReverseProxy
}

// New returns the proxy, behind g.
func New(g *gate.Gate, config Config) (http.Handler, error) {
	upstream, err := url.Parse(config.Upstream)
	if err != nil || (upstream.Scheme != "http" && upstream.Scheme != "https") || upstream.Host == "" || strings.ContainsAny(config.Upstream, "@?#") {
		// The text is not repeated, since it may hold a password.
		return nil, fence.Errorf(fence.Invalid, "The upstream must be a URL such as http://127.0.0.1:8080, with no user, query or fragment. Its credential goes in --upstream-headers.")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.DisableCompression = config.TLS, true
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 1024
	// A call that is sent just as the upstream closes an idle connection is unknown. Some do so after 2 s.
	transport.IdleConnTimeout = time.Second

	p := &proxy{config: config}
	p.gated = g.Wrap(http.HandlerFunc(p.forward))
	p.reverse = &httputil.ReverseProxy{
		Transport: transport, FlushInterval: 20 * time.Millisecond, BufferPool: &buffers{}, ErrorHandler: p.noReply,
		ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelWarn),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(upstream)
			r.SetXForwarded()
			for _, name := range withheld {
				r.Out.Header.Del(name)
			}
			if config.Headers != nil {
				maps.Copy(r.Out.Header, config.Headers())
			}
		},
	}
	return p, nil
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.EqualFold(r.Method, http.MethodConnect), strings.EqualFold(r.Method, http.MethodTrace): // TRACE would echo the credential
		gate.Refuse(w, fence.Errorf(fence.Invalid, "A gate does not forward %s.", r.Method))
		return
	case !strings.HasPrefix(r.URL.Path, "/") || climbs.MatchString(norm.NFKC.String(r.URL.Path)):
		gate.Refuse(w, fence.Errorf(fence.Invalid, `The path must begin with "/" and have no ".." segment, so the call was not made.`))
		return
	}
	// One permit cannot stand for the calls inside a WebSocket, so the upstream sees an ordinary request.
	r.Header.Del("Upgrade")
	// Many servers read "_" in a header's name as "-", and gunicorn takes SCRIPT_NAME off the path.
	// So such a header could change the method or the path after they were checked.
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.Contains(name, "_") })

	reply := newReply(w)
	p.gated.ServeHTTP(reply, r)
	reply.end()
}

// attempts counts the connections that a call was given, and the times that it was sent.
type attempts struct{ connected, sent atomic.Int32 }

type attemptsKey struct{}

// forward runs under the call's permit, if it needs one.
func (p *proxy) forward(w http.ResponseWriter, r *http.Request) {
	var tried attempts
	ctx := httptrace.WithClientTrace(context.WithValue(r.Context(), attemptsKey{}, &tried), &httptrace.ClientTrace{
		GotConn:      func(httptrace.GotConnInfo) { tried.connected.Add(1) },
		WroteHeaders: func() { tried.sent.Add(1) },
	})
	if r = r.WithContext(ctx); r.ContentLength != 0 {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex() // the upstream may answer while it reads
		_ = control.SetReadDeadline(time.Now().Add(p.config.Timeout))
		both := &duplex{ResponseWriter: w, ReadCloser: r.Body}
		w, r.Body = both, both
	}
	p.reverse.ServeHTTP(w, r)
	// net/http repeats some requests when a kept connection breaks, and the first may still be running.
	if permit := gate.PermitOf(ctx); permit != nil && tried.sent.Load() > 1 {
		permit.Finish(wire.Unknown, "The connection to the upstream broke, and the call was sent again.")
	}
}

// noReply answers for an upstream that did not. Only a call that never had a connection has surely failed.
func (p *proxy) noReply(w http.ResponseWriter, r *http.Request, err error) {
	if !errors.Is(err, context.Canceled) {
		p.config.Log.Warn("no reply from the upstream", "method", r.Method, "path", r.URL.EscapedPath(), "error", err)
	}
	status, outcome, detail := http.StatusBadGateway, wire.Unknown, "The connection broke before the upstream had answered. The call may have been applied."
	if r.Context().Value(attemptsKey{}).(*attempts).connected.Load() == 0 {
		outcome, detail = wire.Failed, "The gate could not connect to its upstream, so the call was not made."
	} else if r.Context().Err() != nil {
		status, detail = http.StatusGatewayTimeout, "The upstream did not answer in time. The call may have been applied."
	}
	if permit := gate.PermitOf(r.Context()); permit != nil {
		permit.Finish(outcome, detail)
	}
	http.Error(w, detail, status)
}

// buffers saves the proxy from allocating 32 KiB for each reply.
type buffers struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (b *buffers) Get() []byte {
	if kept, ok := b.pool.Get().(*buffer); ok {
		return kept[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }
