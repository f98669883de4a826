//go:build unix

package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket/internal/testserver"
)

// rig is a server that counts its connections and requests, and a transport for it.
type rig struct {
	*httptest.Server
	t                        *testing.T
	transport                *Transport
	opened, closed, requests atomic.Int32
}

// newRig's server repeats each body, except on the paths of routes.
func newRig(t *testing.T, secure bool, routes map[string]http.HandlerFunc) *rig {
	r := &rig{t: t}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		body, _ := io.ReadAll(request.Body)
		if handle := routes[request.URL.Path]; handle != nil {
			handle(w, request)
		} else {
			_, _ = w.Write(body)
		}
	}))
	r.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			r.opened.Add(1)
		case http.StateClosed:
			r.closed.Add(1)
		}
	}
	r.Listener = corkedListener{r.Listener}
	settings := &tls.Config{}
	if secure {
		r.StartTLS()
		settings = r.Client().Transport.(*http.Transport).TLSClientConfig
	} else {
		r.Start()
	}
	r.transport = New(&http.Transport{Proxy: http.ProxyURL(nil), DialContext: (&net.Dialer{}).DialContext,
		TLSClientConfig: settings, TLSHandshakeTimeout: testserver.Patience, MaxIdleConnsPerHost: 2, IdleConnTimeout: time.Hour})
	t.Cleanup(r.Close)
	t.Cleanup(r.transport.CloseIdleConnections)
	return r
}

func (r *rig) start(ctx context.Context, method, path, body, key string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.URL+path, strings.NewReader(body))
	testserver.Check(r.t, err)
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	return r.transport.RoundTrip(request)
}

func (r *rig) send(method, path, body, key string) (string, error) {
	response, err := r.start(r.t.Context(), method, path, body, key)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return string(reply), err
}

func (r *rig) echo(body string) {
	r.t.Helper()
	if got, err := r.send(http.MethodPost, "/", body, ""); got != body || err != nil {
		r.t.Fatalf("sent %.40q, got %.40q, %v", body, got, err)
	}
}

func (r *rig) want(what string, count *atomic.Int32, n int32) {
	r.t.Helper()
	testserver.Eventually(r.t, fmt.Sprint(n, " ", what), func() bool { return count.Load() >= n })
	if got := count.Load(); got != n {
		r.t.Fatalf("%d %s, want %d", got, what, n)
	}
}

// corked is a connection that can gather its writes.
type corked struct {
	net.Conn
	gathered []byte
}

func (c *corked) cork() { c.gathered = []byte{} }

func (c *corked) uncork() {
	_, _ = c.Conn.Write(c.gathered)
	c.gathered = nil
}

func (c *corked) Write(p []byte) (int, error) {
	if c.gathered == nil {
		return c.Conn.Write(p)
	}
	c.gathered = append(c.gathered, p...)
	return len(p), nil
}

type corkedListener struct{ net.Listener }

func (l corkedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &corked{Conn: conn}, err
}

// raw answers with exactly these bytes, and then hangs up or keeps the connection open.
func raw(t *testing.T, reply string, hangUp bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		// Under TLS each part is a record, and all of them arrive together.
		socket := conn
		if secure, ok := conn.(*tls.Conn); ok {
			socket = secure.NetConn()
		}
		socket.(*corked).cork()
		for part := range strings.SplitSeq(reply, "|") {
			_, _ = io.WriteString(conn, part)
		}
		if socket.(*corked).uncork(); !hangUp {
			_, _ = io.Copy(io.Discard, conn)
		}
	}
}

func TestOneConnectionServesUntilItsServerClosesIt(t *testing.T) {
	for _, secure := range []bool{false, true} {
		r := newRig(t, secure, nil)
		for _, body := range []string{"a", "", strings.Repeat("b", smallBody), "c"} {
			r.echo(body)
		}
		r.want("connections", &r.opened, 1)
		socket := r.transport.idle.conns[origin{map[bool]string{true: "https", false: "http"}[secure], r.Listener.Addr().String()}][0].socket
		r.CloseClientConnections()
		testserver.Eventually(t, "the close to arrive", func() bool { return !quiet(socket) })
		r.echo("a request that cannot be repeated")
		r.want("requests", &r.requests, 5)
	}
}

func TestOnlyASafeRequestIsRepeatedWhenAKeptConnectionBreaks(t *testing.T) {
	for _, c := range []struct {
		method, key string
		kept        bool
		arrivals    int32
	}{{"POST", "", true, 1}, {"PUT", "", true, 1}, {"PUT", "k", true, 2}, {"GET", "", true, 2}, {"PUT", "k", false, 1}} {
		var arrivals atomic.Int32
		r := newRig(t, false, map[string]http.HandlerFunc{"/break": func(w http.ResponseWriter, request *http.Request) {
			if arrivals.Add(1) == 1 {
				raw(t, "", true)(w, request)
			} else {
				_, _ = fmt.Fprint(w, request.ContentLength)
			}
		}})
		if c.kept {
			r.echo("first")
		}
		reply, err := r.send(c.method, "/break", "four", c.key)
		if repeated := c.arrivals == 2; arrivals.Load() != c.arrivals || (err == nil) != repeated || repeated && reply != "4" {
			t.Errorf("%+v arrived %d times: %q, %v", c, arrivals.Load(), reply, err)
		}
	}
}

func TestTheEndOfARequestEndsItsConnection(t *testing.T) {
	cause := errors.New("time is up")
	for _, midBody := range []bool{false, true} {
		ctx, cancel := context.WithCancelCause(t.Context())
		r := newRig(t, false, map[string]http.HandlerFunc{"/hang": func(w http.ResponseWriter, request *http.Request) {
			if midBody {
				_ = http.NewResponseController(w).Flush()
			} else {
				cancel(cause)
			}
			<-request.Context().Done()
		}})
		response, err := r.start(ctx, http.MethodGet, "/hang", "", "")
		if cancel(cause); err == nil {
			_, err = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		if !errors.Is(err, cause) {
			t.Errorf("got %v", err)
		}
		r.want("closed", &r.closed, 1)
		r.echo("next")
	}
}

func TestNoReplyReachesAnotherRequest(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	for name, c := range map[string]struct {
		reply  string
		hangUp bool
		want   string // or else an error
	}{
		"a second reply":     {ok + "|" + ok, false, "ok"},
		"a hint first":       {"HTTP/1.1 103 Early Hints\r\n\r\n" + ok + "!", false, "ok"},
		"told to close":      {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", false, "ok"},
		"ended by the close": {"HTTP/1.0 200 OK\r\n\r\nok", true, "ok"},
		"cut short":          {ok[:len(ok)-1], true, ""},
		"not HTTP":           {"SSH-2.0\r\n", false, ""},
		"an endless head":    {"HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 2*maxHeaderBytes), false, ""},
		"endless hints":      {strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", maxHeaderBytes/10), false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			for _, secure := range []bool{false, true} {
				r := newRig(t, secure, map[string]http.HandlerFunc{"/odd": raw(t, c.reply, c.hangUp)})
				if got, err := r.send(http.MethodPost, "/odd", "", ""); (err == nil) != (c.want != "") || err == nil && got != c.want {
					t.Errorf("got %q, %v", got, err)
				}
				r.echo("mine")
			}
		})
	}
	r := newRig(t, false, nil)
	response, err := r.start(t.Context(), http.MethodPost, "/", "never read", "")
	testserver.Check(t, err)
	testserver.Check(t, response.Body.Close())
	r.echo("mine")
}

func TestIdleConnectionsAreFewAndExpire(t *testing.T) {
	r := newRig(t, false, nil)
	var bodies []io.ReadCloser
	for range 3 {
		response, err := r.start(t.Context(), http.MethodPost, "/", "x", "") //nolint:bodyclose // below
		testserver.Check(t, err)
		bodies = append(bodies, response.Body)
	}
	for _, body := range bodies {
		_, err := io.ReadAll(body)
		testserver.Check(t, errors.Join(err, body.Close()))
	}
	r.want("closed beyond the limit", &r.closed, 1)
	r.transport.CloseIdleConnections()
	r.want("closed on request", &r.closed, 3)

	r.echo("x")
	for _, conns := range r.transport.idle.conns {
		conns[0].idleSince = time.Now().Add(-2 * time.Hour) // as after a suspend, which stops the timer
	}
	r.echo("x")
	r.want("closed when it was next wanted", &r.closed, 4)

	r = newRig(t, false, nil)
	r.transport.idle.timeout = time.Millisecond
	r.echo("x")
	r.want("closed by the timer", &r.closed, 1)
}

func TestAProxyOrALargeBodyIsLeftToNetHTTP(t *testing.T) {
	r, proxy := newRig(t, false, nil), newRig(t, false, nil)
	r.echo(strings.Repeat("x", smallBody+1))
	address, err := url.Parse(proxy.URL)
	testserver.Check(t, err)
	r.transport.full.Proxy = http.ProxyURL(address)
	r.echo("x")
	if direct, proxied := r.requests.Load(), proxy.requests.Load(); direct != 1 || proxied != 1 || len(r.transport.idle.conns) != 0 {
		t.Errorf("%d direct and %d by proxy; kept %v", direct, proxied, r.transport.idle.conns)
	}
}
