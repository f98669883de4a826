//go:build unix

package console

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"net/http"
	"net/http/httputil"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	_ "modernc.org/sqlite"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const hour = 3_600_000

func TestMain(m *testing.M) { testserver.Main(m) }

// site is a server, with a browser at its sign-in page.
type site struct {
	*testserver.PicketServer
	t     testing.TB
	admin *picket.Client
}

func start(t testing.TB) (*site, *tab) {
	needsABrowser(t)
	return browse(t, testserver.Picket(t, "", "--poll", "100ms"))
}

func needsABrowser(t testing.TB) {
	if testing.Short() {
		t.Skip("it runs a browser")
	}
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
}

func browse(t testing.TB, server *testserver.PicketServer) (*site, *tab) {
	s := &site{PicketServer: server, t: t}
	s.admin = s.client(s.Token)
	b := newTab(t)
	b.do(chromedp.Navigate(s.URL))
	return s, b
}

// forward is a proxy to whichever address to returns. It answers 502 if that is down.
func forward(to func() string) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host, _ = strings.Cut(to(), "://") },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
}

func (s *site) client(token string) *picket.Client {
	c, err := picket.New(picket.Config{URLs: []string{s.URL}, Token: token, RetryFor: -1, AttemptTimeout: testserver.Patience})
	testserver.Check(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

func (s *site) token(name string, role wire.Role, scopes ...string) string {
	s.t.Helper()
	token, err := s.admin.CreateToken(s.t.Context(), wire.TokenRequest{Name: name, Roles: []wire.Role{role}, Scopes: scopes})
	testserver.Check(s.t, err)
	return token.Token
}

func (s *site) want(what string, err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Fatalf("%s: got %v, want %v", what, err, want)
	}
}

// shop adds a SQLite target whose table stock is protected.
func (s *site) shop() (db *sql.DB, url string) {
	s.t.Helper()
	path := filepath.Join(s.Dir, "shop.db")
	db, err := sql.Open("sqlite", path+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	testserver.Check(s.t, err)
	s.t.Cleanup(func() { _ = db.Close() })
	_, err = db.Exec(`CREATE TABLE stock (id INTEGER PRIMARY KEY, count INTEGER)`)
	testserver.Check(s.t, err)
	s.Expect(s.t, 0, "target", "add", "shop", "sqlite:"+path)
	s.Expect(s.t, 0, "protect", "shop", "stock", "--scope", "stock/{id}")
	return db, "sqlite:" + path
}

type agent struct {
	*picket.Client
	site *site
}

func (s *site) agent(name string) agent { return agent{s.client(s.token(name, wire.Worker)), s} }

// queue asks for a grant, and returns a function that waits for it.
func (a agent) queue(request wire.AcquireRequest) func() wire.Lease {
	request.RequestID, request.TTLMs, request.WaitMs = rand.Text(), hour, hour
	var lease wire.Lease
	done := make(chan error, 1)
	go func() {
		var err error
		lease, err = a.AcquireGrant(a.site.t.Context(), request)
		done <- err
	}()
	return func() wire.Lease {
		a.site.t.Helper()
		testserver.Eventually(a.site.t, "a grant on "+request.Scope, func() bool { return len(done) > 0 })
		a.site.want("acquiring "+request.Scope, <-done, nil)
		return lease
	}
}

func (a agent) acquire(scope string) wire.Lease {
	a.site.t.Helper()
	return a.queue(wire.AcquireRequest{Scope: scope})()
}

// put writes the document at the grant's scope, and expects the answer want.
func (a agent) put(lease wire.Lease, body string, want error) {
	a.site.t.Helper()
	_, err := a.Write(a.site.t.Context(), wire.Write{Method: "PUT", Path: string(lease.Scope), ContentType: wire.JSON, Body: body, Grant: lease.Grant})
	a.site.want("writing "+body, err, want)
}

func (a agent) begin(lease wire.Lease, key, description string) wire.Effect {
	a.site.t.Helper()
	effect, err := a.BeginEffect(a.site.t.Context(), wire.EffectRequest{Scope: string(lease.Scope), Grant: lease.Grant, Key: key, Description: description})
	a.site.want("beginning "+key, err, nil)
	return effect
}

func (a agent) release(lease wire.Lease) {
	a.site.t.Helper()
	_, err := a.Release(a.site.t.Context(), wire.GrantRequest{Scope: string(lease.Scope), Grant: lease.Grant})
	a.site.want("releasing", err, nil)
}
