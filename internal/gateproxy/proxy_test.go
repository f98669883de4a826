package gateproxy

// What every form of a gate must do is tested in sdk/scenarios. These tests are for what only the proxy has.

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/gate"
	"github.com/picket/picket/internal/gatetest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

var quiet = slog.New(slog.DiscardHandler)

// front is a proxy, and a grant on its one scope.
type front struct {
	t        *testing.T
	scope    string
	grant    fence.Grant
	address  string
	upstream *httptest.Server
}

// open sends the start of a request exactly as it is written.
func (f front) open(line string, headers ...string) (net.Conn, *bufio.Reader) {
	conn, err := net.Dial("tcp", f.address)
	testserver.Check(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	testserver.Check(f.t, conn.SetDeadline(time.Now().Add(testserver.Patience)))
	headers = append(headers, "Host: elsewhere.invalid", wire.HeaderGrant+": "+string(f.grant))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n", line, strings.Join(headers, "\r\n"))
	testserver.Check(f.t, err)
	return conn, bufio.NewReader(conn)
}

func (f front) send(line string, headers ...string) (int, string) {
	_, reader := f.open(line, headers...)
	response, err := http.ReadResponse(reader, nil)
	testserver.Check(f.t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // some replies are meant to break off
	return response.StatusCode, string(body)
}

func TestProxy(t *testing.T) {
	server := pickettest.Start(t, pickettest.FrozenClock())
	target, count := gatetest.Add(t, server.Admin(), "billing"), 0
	start := func(t *testing.T, timeout time.Duration, upstream http.HandlerFunc) front {
		count++
		f := front{t: t, scope: fmt.Sprint("billing/", count), upstream: httptest.NewServer(upstream)}
		t.Cleanup(f.upstream.Close)
		f.grant, timeout = gatetest.Grant(t, server.Worker("agent"), f.scope), cmp.Or(timeout, testserver.Patience)
		g, err := gate.New(gate.Config{Client: server.Client(target.Token), Target: "billing", Instance: f.scope, Scope: f.scope, Timeout: timeout, Log: quiet})
		testserver.Check(t, err)
		credential := func() http.Header { return http.Header{"Authorization": {"Bearer upstream"}} }
		handler, err := New(g, Config{Upstream: f.upstream.URL + "/api", Headers: credential, Timeout: timeout, Log: quiet})
		testserver.Check(t, err)
		listener := httptest.NewServer(handler)
		t.Cleanup(listener.Close)
		f.address = listener.Listener.Addr().String()
		return f
	}
	dump := func(w http.ResponseWriter, r *http.Request) {
		text, _ := httputil.DumpRequest(r, true)
		_, _ = w.Write(text)
	}

	t.Run("the upstream gets its credential, and never the grant", func(t *testing.T) {
		f := start(t, 0, dump)
		status, seen := f.send("POST /refunds/a%2Fb?key=secret", "Authorization: Bearer worker", "Connection: Authorization, Upgrade", "Upgrade: websocket", "X-Original-URL: /admin", "Kept: yes")
		testserver.Equal(t, "status", status, http.StatusOK)
		testserver.Contains(t, seen, "POST /api/refunds/a%2Fb?key=secret ", "Authorization: Bearer upstream", "Kept: yes", "Host: "+f.upstream.Listener.Addr().String())
		testserver.Omits(t, seen, f.grant.Secret(), wire.HeaderGrant, "worker", "websocket", "/admin")
		testserver.Equal(t, "description", target.Await(t, f.scope, wire.Done).Description, "POST /refunds/a%2Fb")
	})

	t.Run("a header with an underscore cannot stand in for another", func(t *testing.T) {
		f := start(t, 0, dump)
		_, seen := f.send("POST /refunds/17/refunds/18", "SCRIPT_NAME: /forged", "X_HTTP_Method_Override: forged", "X_Original_URL: /forged", "Kept: a_b")
		testserver.Contains(t, seen, "Kept: a_b")
		testserver.Omits(t, seen, "forged")
	})

	t.Run("it forwards to its one upstream only", func(t *testing.T) {
		other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another server was called") }))
		defer other.Close()
		address := other.Listener.Addr().String()
		f := start(t, 0, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/api/moved" {
				http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
			}
		})
		for line, want := range map[string]int{
			"POST " + other.URL + "/x": 200, "POST //" + address + "/x": 200, "POST /@" + address: 200, "POST /moved": 307, "POST /a..b/..c": 200,
			"CONNECT " + address: 400, "TRACE /": 400, "POST http:x": 400,
			"POST /../admin": 400, "POST /x/..": 400, "POST /%2e%2E/admin": 400, "POST /x%2f..%2f..%2fadmin": 400, "POST /%252e%252e/admin": 400,
			"POST /..;/admin": 400, `POST /x\..\..\admin`: 400, "POST /%EF%BC%8E%EF%BC%8E/admin": 400,
		} {
			status, _ := f.send(line)
			testserver.Equal(t, line, status, want)
		}
	})

	t.Run("both directions stream", func(t *testing.T) {
		f := start(t, 0, func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
				_, _ = fmt.Fprintln(w, strings.ToUpper(lines.Text()))
			}
		})
		conn, reader := f.open("POST /", "Transfer-Encoding: chunked")
		_, _ = io.WriteString(conn, "4\r\none\n\r\n")
		response, err := http.ReadResponse(reader, nil)
		testserver.Check(t, err)
		defer response.Body.Close()
		lines := bufio.NewScanner(response.Body)
		lines.Scan()
		testserver.Equal(t, "the first line", lines.Text(), "ONE")
		target.Await(t, f.scope, wire.Open)
		_, _ = io.WriteString(conn, "4\r\ntwo\n\r\n0\r\n\r\n")
		lines.Scan()
		testserver.Equal(t, "the second line", lines.Text(), "TWO")
		target.Await(t, f.scope, wire.Done)
	})

	t.Run("a reply ends though the worker has given up its upload", func(t *testing.T) {
		f := start(t, time.Hour, func(w http.ResponseWriter, _ *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			w.Header().Set("Connection", "close")
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			_, _ = io.WriteString(w, "too large")
			_ = control.Flush() // so the reply has no length
		})
		conn, reader := f.open("POST /", "Content-Length: 100000")
		_, _ = conn.Write(make([]byte, 50000))
		response, err := http.ReadResponse(reader, nil)
		testserver.Check(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		testserver.Check(t, err)
		testserver.Equal(t, "the reply", string(text), "too large")
		testserver.Equal(t, "the connection is closed", response.Close, true)
		target.Await(t, f.scope, wire.Failed)
	})

	t.Run("a connection is kept after a whole upload", func(t *testing.T) {
		conn, reader := start(t, 0, dump).open("POST /", "Content-Length: 2")
		_, _ = io.WriteString(conn, "{}")
		response, err := http.ReadResponse(reader, nil)
		testserver.Check(t, err)
		defer response.Body.Close()
		testserver.Equal(t, "the connection is closed", response.Close, false)
	})

	t.Run("a long reply is read to its end after the worker has gone", func(t *testing.T) {
		began, proceed, cut := make(chan struct{}), make(chan struct{}), atomic.Bool{}
		f := start(t, 0, func(w http.ResponseWriter, r *http.Request) {
			close(began)
			select {
			case <-proceed:
			case <-t.Context().Done():
			}
			_, err := w.Write(make([]byte, 32<<20))
			cut.Store(err != nil || r.Context().Err() != nil)
		})
		conn, _ := f.open("POST /")
		<-began
		testserver.Check(t, conn.Close())
		target.HoldPartial(t, f.scope)
		close(proceed)
		target.Await(t, f.scope, wire.Done)
		testserver.Equal(t, "the upstream was cut off", cut.Load(), false)
	})

	t.Run("an upload that breaks off is unknown", func(t *testing.T) {
		reading := make(chan struct{})
		f := start(t, 0, func(_ http.ResponseWriter, r *http.Request) {
			close(reading)
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
		conn, _ := f.open("POST /", "Content-Length: 100000")
		_, _ = conn.Write(make([]byte, 50000))
		<-reading
		testserver.Check(t, conn.Close())
		target.Await(t, f.scope, wire.Unknown)
	})

	t.Run("a time-out is unknown", func(t *testing.T) {
		f := start(t, 2*time.Second, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		status, text := f.send("POST /")
		testserver.Equal(t, "status", status, http.StatusGatewayTimeout)
		testserver.Contains(t, text, "may have been applied")
		target.Await(t, f.scope, wire.Unknown)
	})

	t.Run("a reply that breaks off is unknown", func(t *testing.T) {
		f := start(t, 0, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(make([]byte, 10000))
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})
		f.send("POST /")
		target.Await(t, f.scope, wire.Unknown)
	})

	t.Run("a call that net/http sent twice is unknown", func(t *testing.T) {
		var broken atomic.Bool
		var first atomic.Value
		f := start(t, 0, func(_ http.ResponseWriter, r *http.Request) {
			if first.Swap(r.RemoteAddr) == r.RemoteAddr && !broken.Swap(true) { // on a kept connection
				panic(http.ErrAbortHandler)
			}
		})
		for !broken.Load() {
			status, _ := f.send("POST /", "Idempotency-Key: 1")
			testserver.Equal(t, "status", status, http.StatusOK)
		}
		testserver.Contains(t, target.Await(t, f.scope, wire.Unknown).Detail, "sent again")
	})

	t.Run("an upstream that is down has surely failed", func(t *testing.T) {
		f := start(t, 0, dump)
		f.upstream.Close()
		status, _ := f.send("POST /")
		testserver.Equal(t, "status", status, http.StatusBadGateway)
		target.Await(t, f.scope, wire.Failed)
	})
}

func TestHeadersFrom(t *testing.T) {
	path := filepath.Join(t.TempDir(), "headers")
	save := func(text string) { testserver.Check(t, os.WriteFile(path, []byte(text), 0o600)) }
	for text, want := range map[string]string{"hunter2": "line 1 of", "A: b\nB: hunter2é": "line 2 of", "A:": "line 1 of", "# none\n": "has no header", "host: a": "sets Host"} {
		save(text)
		_, err := HeadersFrom(path, quiet)
		testserver.Fails(t, err, want)
		testserver.Omits(t, err.Error(), "hunter2")
	}

	var log testserver.Log
	save("\ufeff# The billing service\r\n authorization : Bearer one \r\n\r\nX-Tenant:7")
	headers, err := HeadersFrom(path, slog.New(slog.NewTextHandler(&log, nil)))
	testserver.Check(t, err)
	testserver.Equal(t, "headers", headers(), http.Header{"Authorization": {"Bearer one"}, "X-Tenant": {"7"}})
	save("")
	testserver.Eventually(t, "a warning", func() bool {
		testserver.Equal(t, "the credential", headers().Get("Authorization"), "Bearer one")
		return log.String() != ""
	})
	save("Authorization: Bearer two")
	testserver.Eventually(t, "the new credential", func() bool { return headers().Get("Authorization") == "Bearer two" })
}
