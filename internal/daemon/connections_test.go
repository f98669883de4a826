package daemon_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const maxConnections = 16

// crowded is a server with few connections to give, and a scope that is taken.
type crowded struct {
	*daemontest.Server
	t     *testing.T
	lease wire.Lease
	open  atomic.Int64 // of those from dial
}

func newCrowded(t *testing.T) *crowded {
	t.Parallel()
	s := &crowded{t: t, Server: daemontest.Start(t, daemontest.Options{Configure: func(c *daemon.Config) { c.MaxConnections = maxConnections }})}
	var err error
	s.lease, err = s.Worker("a").AcquireGrant(t.Context(), wire.AcquireRequest{Scope: "d", RequestID: "r", TTLMs: 600_000})
	testserver.Check(t, err)
	return s
}

// dial sends text and leaves the connection open.
func (s *crowded) dial(text string) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	testserver.Check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	s.open.Add(1)
	_, _ = io.WriteString(conn, text)
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		s.open.Add(-1)
	}()
}

// queue adds a request that waits for the scope.
func (s *crowded) queue(id string) {
	body := fmt.Sprintf(`{"scope":"d","request_id":%q,"wait_ms":600000}`, id)
	s.dial(fmt.Sprintf("POST /v1/acquire HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", s.WorkerToken("b"), len(body), body))
}

func (s *crowded) waiters() int { return s.Daemon.API().Server().Health().Waiters }

func (s *crowded) awaitLimit() {
	testserver.Eventually(s.t, "the surplus to be closed", func() bool { return s.open.Load() <= maxConnections })
}

// hold uses new connections.
func (s *crowded) hold() {
	write := wire.Write{Method: "PUT", Path: "d", Body: "1", Grant: s.lease.Grant}
	_, err := s.Worker("a").Write(s.t.Context(), write)
	testserver.Check(s.t, err)
	if hold, err := s.Client().Hold(s.t.Context(), wire.HoldRequest{Scope: "d", Reason: "in a crowd"}); err != nil || hold.Containment != wire.Full {
		s.t.Fatalf("the hold: %+v, %v", hold, err)
	}
	_, err = s.Worker("a").Write(s.t.Context(), write)
	testserver.Is(s.t, err, fence.ReceiverHeld)
}

func TestStalledConnectionsDisplaceNeitherAHoldNorAWaiter(t *testing.T) {
	s := newCrowded(t)
	s.queue("first")
	testserver.Eventually(t, "a waiter", func() bool { return s.waiters() == 1 })
	for range 2 * maxConnections {
		s.dial("")
		s.dial("GET /v1/status HTTP/1.1\r\nHo")
	}
	s.awaitLimit()
	if scope, err := s.Client().Scope(t.Context(), "d"); err != nil || len(scope.Waiters) != 1 {
		t.Errorf("the waiters are %v, %v", scope.Waiters, err)
	}
	s.hold()
}

func TestLongRequestsCannotShutOutAHold(t *testing.T) {
	s := newCrowded(t)
	for i := range 4 * maxConnections {
		s.queue(fmt.Sprint(i))
	}
	s.awaitLimit()
	testserver.Eventually(t, "the places to fill with waiters", func() bool { return s.waiters() >= maxConnections/2 })
	s.hold()
}
