// Package pickettest gives a test a real Picket server:
//
//	server := pickettest.Start(t)
//	lease, err := server.Worker("agent-a").Acquire(ctx, "drafts/17", picket.AcquireOptions{})
//	server.Advance(time.Minute) // the lease has now run out
//
// It is the server that picket serve runs, with its ledger and witness in a
// temporary folder and with SQLite and PostgreSQL targets. It listens on
// loopback and stops with the test. Any failure here ends the test.
package pickettest

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/gate"
	"github.com/picket/picket/internal/target/postgres"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/wire"
)

// Server is a running Picket.
type Server struct {
	// URL is the value for PICKET_URL. It stays the same across restarts.
	URL string
	// AdminToken has every role but worker.
	AdminToken string

	t      testing.TB
	server *daemontest.Server
}

// Option changes how [Start] sets a server up.
type Option func(*testClock)

// FrozenClock stops the server's clock, so that a lease runs out only through
// [Server.Advance], however slow the machine.
func FrozenClock() Option { return func(c *testClock) { c.frozen = true } }

// Start runs a new server until the test ends.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	clock := &testClock{start: time.Now()}
	for _, option := range options {
		option(clock)
	}
	server := daemontest.Start(t, daemontest.Options{Clock: clock, Drivers: []target.Driver{sqlite.Driver, postgres.Driver, gate.Driver}})
	return &Server{URL: server.URL, AdminToken: server.Token, t: t, server: server}
}

// Admin returns a client that can hold, approve, add targets and do all else but acquire.
func (s *Server) Admin() *picket.Client { return s.server.Client() }

// Worker returns a client for the named worker. Scopes, on a name's first use,
// limit it to those prefixes.
func (s *Server) Worker(name string, scopes ...string) *picket.Client {
	s.t.Helper()
	return s.server.Worker(name, scopes...)
}

// WorkerToken returns that worker's token, for PICKET_TOKEN.
func (s *Server) WorkerToken(name string, scopes ...string) string {
	s.t.Helper()
	return s.server.WorkerToken(name, scopes...)
}

// CreateToken returns the secret of a token with any roles, prefixes and logins.
func (s *Server) CreateToken(request wire.TokenRequest) string {
	s.t.Helper()
	return s.server.CreateToken(request)
}

// Client returns a client with the given token.
func (s *Server) Client(token string) *picket.Client { return s.server.ClientFor(token) }

// Advance moves the server's clock forward, as if every worker had paused for d,
// and returns once the leases that ran out have ended in the ledger. A target
// closes them a moment later; a hold, or the next acquire, waits for that.
func (s *Server) Advance(d time.Duration) {
	s.t.Helper()
	if d < 0 {
		s.t.Fatalf("pickettest: Advance(%v): the clock only moves forward", d)
	}
	s.server.Advance(d)
}

// Stop begins an outage, which [Server.Restart] ends.
func (s *Server) Stop() { s.server.Stop() }

// Restart stops the server if it runs, and starts it on the same ledger.
func (s *Server) Restart() {
	s.t.Helper()
	s.server.Restart()
}

type testClock struct {
	start   time.Time
	frozen  bool
	skipped atomic.Int64
}

func (c *testClock) Now() (time.Time, time.Duration) {
	elapsed := time.Duration(c.skipped.Load())
	if !c.frozen {
		elapsed += time.Since(c.start)
	}
	return c.start.Add(elapsed).UTC(), elapsed
}

func (c *testClock) Advance(d time.Duration) { c.skipped.Add(int64(d)) }
