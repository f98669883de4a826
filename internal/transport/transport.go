// Package transport sends small HTTP/1.1 requests from their caller's goroutine.
//
// net/http passes each request to one goroutine and takes the reply from another,
// which on a fast network is a third of what a client spends. Here net/http still
// writes and parses every message, and takes over wherever more is needed: for
// a proxy, a large body, or a system that cannot look at an idle connection.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"unicode"
)

const (
	// A body of smallBody bytes fits the sockets' buffers, so that a server which answers without reading it is heard.
	smallBody      = 64 << 10
	maxHeaderBytes = 1 << 20
)

// Transport is an [http.RoundTripper]. It reports GetConn and GotConn to a request's trace.
type Transport struct {
	full *http.Transport
	idle pool
}

// New uses full's proxy, dialler, TLS settings and limits on idle connections, which must all be set.
func New(full *http.Transport) *Transport {
	return &Transport{full: full, idle: pool{limit: full.MaxIdleConnsPerHost, timeout: full.IdleConnTimeout}}
}

// CloseIdleConnections closes the connections that no request is using.
func (t *Transport) CloseIdleConnections() {
	t.idle.closeOlder(0)
	t.full.CloseIdleConnections()
}

// RoundTrip sends a request, and like net/http repeats one that is safe to repeat if a kept connection breaks.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !t.suits(r) {
		return t.full.RoundTrip(r)
	}
	c, err := t.connect(r)
	if err != nil {
		return nil, err
	}
	kept := c.kept
	response, err := t.exchange(c, r)
	if _, broke := errors.AsType[unanswered](err); broke && kept && r.Context().Err() == nil && (r.Method == http.MethodGet || r.Header.Get("Idempotency-Key") != "") {
		again := *r
		if r.GetBody != nil {
			if again.Body, err = r.GetBody(); err != nil {
				return nil, err
			}
		}
		return t.full.RoundTrip(&again)
	}
	return response, err
}

func (t *Transport) suits(r *http.Request) bool {
	inMemory := r.Body == nil || r.Body == http.NoBody || r.GetBody != nil
	international := strings.ContainsFunc(r.URL.Host, func(c rune) bool { return c > unicode.MaxASCII })
	if !canPeek || !inMemory || r.ContentLength > smallBody || international {
		return false
	}
	proxy, err := t.full.Proxy(r)
	return proxy == nil && err == nil
}

func (t *Transport) connect(r *http.Request) (c *conn, err error) {
	trace := httptrace.ContextClientTrace(r.Context())
	if trace != nil && trace.GetConn != nil {
		trace.GetConn(r.URL.Host)
	}
	if c = t.idle.take(origin{r.URL.Scheme, r.URL.Host}); c == nil {
		if c, err = t.dial(r.Context(), r.URL); err != nil {
			return nil, err
		}
	}
	if trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: c.Conn, Reused: c.kept})
	}
	return c, nil
}

func (t *Transport) dial(ctx context.Context, u *url.URL) (*conn, error) {
	socket, err := t.full.DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	if err != nil {
		return nil, err
	}
	if u.Scheme != "https" {
		return newConn(origin{u.Scheme, u.Host}, socket, socket), nil
	}
	settings := t.full.TLSClientConfig.Clone()
	settings.ServerName, settings.NextProtos = cmp.Or(settings.ServerName, u.Hostname()), nil
	secure := tls.Client(socket, settings)
	ctx, cancel := context.WithTimeout(ctx, t.full.TLSHandshakeTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return newConn(origin{u.Scheme, u.Host}, socket, secure), nil
}

// unanswered is a failure before the first byte of a reply.
type unanswered struct{ error }

func (e unanswered) Unwrap() error { return e.error }

// exchange sends a request and reads the reply's head. Until the body has ended, the request's end closes the connection.
func (t *Transport) exchange(c *conn, r *http.Request) (*http.Response, error) {
	b := &body{t: t, c: c, ctx: r.Context(), stop: context.AfterFunc(r.Context(), c.close)}
	sendErr := r.Write(c.w)
	if sendErr == nil {
		sendErr = c.w.Flush()
	}
	// A server that hung up on the request may have said why.
	if _, hungUp := errors.AsType[*net.OpError](sendErr); sendErr != nil && !hungUp {
		return nil, b.fail(sendErr)
	}
	c.limit.N = maxHeaderBytes
	if _, err := c.r.Peek(1); err != nil {
		return nil, b.fail(unanswered{err})
	}
	response, err := http.ReadResponse(c.r, r)
	for err == nil && response.StatusCode/100 == 1 {
		response, err = http.ReadResponse(c.r, r)
	}
	if err != nil {
		return nil, b.fail(err)
	}
	c.limit.N = math.MaxInt64
	b.r, b.reusable, response.Body = response.Body, sendErr == nil && !response.Close, b
	return response, nil
}

// body gives its connection back once it has been read to the end.
type body struct {
	t        *Transport
	c        *conn // nil after the end
	r        io.Reader
	ctx      context.Context
	stop     func() bool
	reusable bool
	err      error
}

func (b *body) Read(p []byte) (int, error) {
	if b.c == nil {
		return 0, b.err
	}
	n, err := b.r.Read(p)
	switch {
	case errors.Is(err, io.EOF) && b.reusable && b.c.drained() && b.stop():
		b.t.idle.put(b.c)
		b.c, b.err = nil, err
	case err != nil:
		err = b.fail(err)
	}
	return n, err
}

func (b *body) Close() error {
	if b.c != nil {
		_ = b.fail(http.ErrBodyReadAfterClose)
	}
	return nil
}

func (b *body) fail(err error) error {
	b.stop()
	if b.c.close(); !errors.Is(err, io.EOF) && b.ctx.Err() != nil {
		err = context.Cause(b.ctx)
	}
	b.c, b.err = nil, err
	return err
}
