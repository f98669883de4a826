// Package daemontest runs a real daemon inside a test: on loopback, on a
// temporary folder, until the test ends. Any failure ends the test.
package daemontest

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// Options are all optional.
type Options struct {
	Drivers []target.Driver
	// Clock is the real one by default. With a [clock.Fake], use [Server.Advance].
	Clock clock.Clock
	// Poll defaults to 50 ms.
	Poll time.Duration
	// Configure changes anything else, before the ledger is created.
	Configure func(*daemon.Config)
	// CAFile is what clients trust when Configure turns on TLS.
	CAFile string
}

// Server is a daemon with its first token.
type Server struct {
	// URL stays the same across restarts.
	URL string
	// Token has every role but worker.
	Token string
	// Data and Witness are where the store is.
	Data, Witness string
	// Config is used by the next start.
	Config daemon.Config
	// Daemon is nil while stopped.
	Daemon *daemon.Daemon

	t      testing.TB
	caFile string
	log    testserver.Log

	mu      sync.Mutex
	workers map[string]string // tokens by name
}

// Start creates an installation and serves it. If the test fails it shows the log.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{t: t, caFile: options.CAFile, workers: map[string]string{}}
	s.Config = daemon.Config{
		Store: daemon.Store{Data: filepath.Join(t.TempDir(), "data"), Backends: daemon.Backends{Drivers: options.Drivers}},
		Clock: options.Clock, Poll: cmp.Or(options.Poll, 50*time.Millisecond), Log: slog.New(slog.NewTextHandler(&s.log, nil)), Version: "test",
	}
	if options.Configure != nil {
		options.Configure(&s.Config)
	}
	made, err := daemon.Init(context.Background(), s.Config.Store)
	testserver.Check(s.t, err)
	s.Token, s.Data, s.Witness = made.Token, s.Config.Data, cmp.Or(s.Config.Witness, made.Witness)
	t.Cleanup(func() {
		s.Stop()
		if t.Failed() {
			t.Logf("the end of the server's log:\n%s", s.log.End())
		}
	})
	s.Start()
	return s
}

// Start serves again after [Server.Stop].
func (s *Server) Start() {
	s.t.Helper()
	testserver.Check(s.t, s.TryStart())
}

// TryStart is [Server.Start] for a start that may be refused.
func (s *Server) TryStart() (err error) {
	config := s.Config
	for range 5 { // another process may take a free port first
		if s.Config.Listen == "" {
			config.Listen = fmt.Sprintf("127.0.0.1:%d", testserver.FreePort(s.t))
		}
		if s.Daemon, err = daemon.Start(context.Background(), config); !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	if err == nil {
		s.URL = s.Daemon.URL()
		_, s.Config.Listen, _ = strings.Cut(s.URL, "://")
	}
	return err
}

// Stop shuts the server down gracefully, if it runs.
func (s *Server) Stop() {
	s.t.Helper()
	if d := s.Daemon; d != nil {
		s.Daemon = nil
		if err := d.Close(); err != nil {
			s.t.Errorf("stop the server: %v", err)
		}
	}
}

// Restart stops the server and starts it at the same URL.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.Start()
}

// Advance moves the clock, which must be a controllable one, and returns once
// what fell due is committed.
func (s *Server) Advance(d time.Duration) {
	s.t.Helper()
	controllable, ok := s.Config.Clock.(interface{ Advance(time.Duration) })
	if !ok {
		s.t.Fatal("Advance needs a clock.Fake in Options.Clock")
	}
	controllable.Advance(d)
	if s.Daemon != nil {
		testserver.Check(s.t, s.Daemon.API().Server().Sync(context.Background()))
	}
}

// Client returns a client with the first token.
func (s *Server) Client() *picket.Client { return s.ClientFor(s.Token) }

// ClientFor returns a client with any token.
func (s *Server) ClientFor(token string) *picket.Client {
	return Connect(s.t, picket.Config{URLs: []string{s.URL}, Token: token, CAFile: s.caFile})
}

// Connect returns a client that is closed when the test ends, and whose attempts outlast a busy machine.
func Connect(t testing.TB, config picket.Config) *picket.Client {
	t.Helper()
	config.AttemptTimeout = testserver.Patience
	c, err := picket.New(config)
	testserver.Check(t, err)
	t.Cleanup(c.Close)
	return c
}

// Worker returns a client with [Server.WorkerToken].
func (s *Server) Worker(name string, scopes ...string) *picket.Client {
	s.t.Helper()
	return s.ClientFor(s.WorkerToken(name, scopes...))
}

// WorkerToken returns a worker's token, which it creates on first use.
func (s *Server) WorkerToken(name string, scopes ...string) string {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workers[name] == "" {
		s.workers[name] = s.CreateToken(wire.TokenRequest{Name: name, Roles: []wire.Role{wire.Worker}, Scopes: scopes})
	}
	return s.workers[name]
}

// CreateToken returns the secret of a new token.
func (s *Server) CreateToken(request wire.TokenRequest) string {
	s.t.Helper()
	token, err := s.Client().CreateToken(context.Background(), request)
	testserver.Check(s.t, err)
	return token.Token
}

// Log returns what the server has logged.
func (s *Server) Log() string { return s.log.String() }

// SQLite makes a database with a schema, for use as a target, and returns it with its path.
func SQLite(t testing.TB, schema string) (db *sql.DB, path string) {
	path = filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
	testserver.Check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = db.Exec(schema)
	testserver.Check(t, err)
	return db, path
}
