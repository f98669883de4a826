package picket_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/testserver"
)

// fault handles one request in place of the network; forward passes it on.
type fault func(w http.ResponseWriter, r *http.Request, forward http.Handler)

// loseReply lets the server apply the request, runs then, and breaks the connection.
func loseReply(then func()) fault {
	return func(_ http.ResponseWriter, r *http.Request, forward http.Handler) {
		forward.ServeHTTP(httptest.NewRecorder(), r)
		then()
		panic(http.ErrAbortHandler)
	}
}

// swallow neither delivers nor answers, like a dead link or a paused server.
func swallow(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// network stands between a client and a real server.
type network struct {
	URL string

	mu     sync.Mutex
	faults map[string]plan // by path prefix
	seen   map[string]int
	peers  map[string]bool
}

type plan struct {
	fault fault
	times int
}

func newNetwork(t *testing.T, serverURL string) *network {
	to, err := url.Parse(serverURL)
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(to)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	n := &network{faults: map[string]plan{}, seen: map[string]int{}, peers: map[string]bool{}}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f := n.next(r); f != nil {
			f(w, r, forward)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	n.URL = proxy.URL
	return n
}

const always = -1

func (n *network) inject(prefix string, times int, f fault) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.faults[prefix] = plan{f, times}
}

func (n *network) next(r *http.Request) fault {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seen[r.URL.Path]++
	n.peers[r.RemoteAddr] = true
	for prefix, p := range n.faults {
		if strings.HasPrefix(r.URL.Path, prefix) && p.times != 0 {
			n.faults[prefix] = plan{p.fault, p.times - 1}
			return p.fault
		}
	}
	return nil
}

func (n *network) count(path string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.seen[path]
}

func newClient(t *testing.T, config picket.Config) *picket.Client {
	t.Helper()
	c, err := picket.New(config)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func (n *network) client(t *testing.T, token string) *picket.Client {
	return newClient(t, picket.Config{URLs: []string{n.URL}, Token: token, AttemptTimeout: testserver.Patience, RetryFor: testserver.Patience})
}

func acquire(t *testing.T, c *picket.Client, scope string, options picket.AcquireOptions) *picket.Lease {
	t.Helper()
	lease, err := c.Acquire(t.Context(), scope, options)
	must(t, err)
	return lease
}

// long is a lease that no test outlasts.
var long = picket.AcquireOptions{TTL: time.Hour}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got %v, want it to match %q", err, target)
		}
	}
}

func isNot(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if errors.Is(err, target) {
			t.Fatalf("got %v, which must not match %q", err, target)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// ok fails the test on an error, as in ok(client.Status(ctx))(t).
func ok[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func failure[T any](_ T, err error) error { return err }
