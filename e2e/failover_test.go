//go:build unix

package e2e

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestFailoverUnderLoad(t *testing.T) {
	slow(t)
	c := newCluster(t)
	l := c.startLoad()

	killed := c.active(nil)
	next := l.failOver("kill -9", killed, killed.Kill)
	c.start(killed.PicketServer)

	paused := next
	before := paused.remembered()
	next = l.failOver("SIGSTOP", paused, func() { testserver.Check(t, paused.Process.Signal(syscall.SIGSTOP)) })
	c.wake(paused, next, before)
	l.advance()

	stopped := next
	next = l.failOver("SIGTERM", stopped, func() { stopped.Stop(t) })

	l.stopAndCheck()
	next.exportAndVerify()
}

// load is clients that must see no error, whatever happens to one server.
type load struct {
	*cluster
	stopping atomic.Bool
	running  sync.WaitGroup
	steps    []*atomic.Int64 // of each goroutine
	writers  []*writer
	held     []wire.Lease
	// wrote is when the latest acknowledged write was sent.
	wrote atomic.Pointer[time.Time]
}

// writer's nth write is the number n, and must become revision n.
type writer struct {
	lease   *picket.Lease
	written int64
}

func (c *cluster) startLoad() *load {
	l := &load{cluster: c}
	c.t.Cleanup(l.stop)
	for i := range 4 {
		lease, err := c.worker.Acquire(c.t.Context(), fmt.Sprint("drafts/live-", i), picket.AcquireOptions{TTL: time.Minute})
		testserver.Check(c.t, err)
		w := &writer{lease: lease}
		l.writers = append(l.writers, w)
		l.repeat(func(ctx context.Context) error { return l.write(ctx, w) })
	}
	testserver.Check(c.t, l.hold(c.t.Context()))
	stale := l.held[0]
	l.repeat(l.hold)
	l.repeat(func(ctx context.Context) error { return c.rejected(ctx, stale) })
	l.advance()
	return l
}

func (l *load) repeat(step func(context.Context) error) {
	steps := new(atomic.Int64)
	l.steps = append(l.steps, steps)
	l.running.Go(func() {
		for !l.stopping.Load() {
			if err := step(l.t.Context()); err != nil && !l.stopping.Swap(true) && l.t.Context().Err() == nil {
				l.t.Errorf("under load: %v", err)
			}
			steps.Add(1)
		}
	})
}

func (l *load) write(ctx context.Context, w *writer) error {
	sent := time.Now()
	written, err := w.lease.Put(ctx, string(w.lease.Scope()), w.written+1)
	if err != nil {
		return err
	}
	if w.written++; written.Revision != w.written {
		return fmt.Errorf("write %d of %s became revision %d", w.written, w.lease.Scope(), written.Revision)
	}
	l.wrote.Store(&sent)
	return nil
}

// hold takes a new scope, writes there, holds it, and is rejected.
func (l *load) hold(ctx context.Context) error {
	id := fmt.Sprint("held-", len(l.held))
	lease, err := l.worker.AcquireGrant(ctx, wire.AcquireRequest{Scope: "drafts/" + id, RequestID: rand.Text(), TTLMs: 3_600_000})
	if err != nil {
		return err
	}
	if err := errors.Join(l.writeDocument(ctx, lease), l.writeRow(lease.Grant, id)); err != nil {
		return err
	}
	request := wire.HoldRequest{Scope: string(lease.Scope), Reason: "under load", RequestID: rand.Text()}
	for hold := (wire.Hold{}); hold.Containment != wire.Full; {
		if hold, err = l.admin.Hold(ctx, request); err != nil {
			return err
		}
	}
	l.held = append(l.held, lease)
	return l.rejected(ctx, lease)
}

func (c *cluster) writeDocument(ctx context.Context, lease wire.Lease) error {
	_, err := c.worker.Write(ctx, wire.Write{Method: "PUT", Path: string(lease.Scope), Body: "1", Grant: lease.Grant})
	return err
}

// rejected tries a held grant at both receivers.
func (c *cluster) rejected(ctx context.Context, lease wire.Lease) error {
	document, row := c.writeDocument(ctx, lease), c.writeRow(lease.Grant, path.Base(string(lease.Scope)))
	if !errors.Is(document, fence.ReceiverHeld) || !errors.Is(row, fence.ReceiverHeld) {
		return fmt.Errorf("under the hold on %s, the document's write got %w and the row's %w", lease.Scope, document, row)
	}
	return nil
}

// advance waits until every client has taken some more steps.
func (l *load) advance() {
	l.t.Helper()
	for _, steps := range l.steps {
		goal := steps.Load() + 3
		testserver.Eventually(l.t, "the load to go on", func() bool { return l.stopping.Load() || steps.Load() >= goal })
	}
	if l.stopping.Load() {
		l.t.FailNow()
	}
}

// failOver returns the server that takes over.
func (l *load) failOver(how string, active *site, fault func()) *site {
	l.t.Helper()
	began := time.Now()
	fault()
	struck := time.Now()
	next := l.active(active)
	ready := time.Since(began)
	testserver.Eventually(l.t, "a write", func() bool { return l.stopping.Load() || l.wrote.Load().After(struck) })
	l.t.Logf("%s: a standby was ready after %.1f s, and a new write was acknowledged after %.1f s", how, ready.Seconds(), time.Since(began).Seconds())
	l.advance()
	return next
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.running.Wait()
}

func (l *load) stopAndCheck() {
	l.stop()
	t, ctx := l.t, l.t.Context()
	var writes int64
	for _, w := range l.writers {
		scope := string(w.lease.Scope())
		if d, err := l.worker.Document(ctx, scope, 0); err != nil || d.Revision != w.written || string(d.Body) != fmt.Sprint(w.written) {
			t.Errorf("%s is %s at revision %d (%v) after %d acknowledged writes", scope, d.Body, d.Revision, err, w.written)
		}
		if err := errors.Join(context.Cause(w.lease), l.writeRow(w.lease.Grant(), path.Base(scope)), w.lease.Release()); err != nil {
			t.Errorf("the lease on %s was not kept: %v", scope, err)
		}
		writes += w.written
	}
	for i, lease := range l.held {
		testserver.Check(t, l.rejected(ctx, lease))
		if d, err := l.worker.Document(ctx, string(lease.Scope), 0); err != nil || d.Revision != 1 {
			t.Errorf("%s, written once before its hold, is at revision %d (%v)", lease.Scope, d.Revision, err)
		}
		if i > 0 && lease.Epoch <= l.held[i-1].Epoch {
			t.Errorf("epoch %d was issued after %d", lease.Epoch, l.held[i-1].Epoch)
		}
	}
	t.Logf("%d writes and %d holds were acknowledged and kept", writes, len(l.held))
}

// memory is what a server knows when it is paused, and its successor then changes.
type memory struct {
	lease wire.Lease
	token wire.Token
}

func (s *site) remembered() (m memory) {
	m.lease = s.acquire("drafts/remembered")
	s.JSON(s.t, &m.token, "token", "create", "former", "--role", "auditor")
	return m
}

// wake resumes a replaced server with requests already in its sockets, so that
// they race with its finding out. It must turn every one away.
func (c *cluster) wake(paused, active *site, before memory) {
	t := c.t
	active.hold(before.lease)
	active.Expect(t, 0, "token", "revoke", before.token.Name)
	newcomer := createToken(t, active.PicketServer, "newcomer", "auditor")

	grant := fmt.Sprintf(`{"scope":%q,"grant":%q}`, string(before.lease.Scope), string(before.lease.Grant))
	requests := []struct{ route, token, body string }{
		{"GET /v1/whoami", before.token.Token, ""},
		{"GET /v1/whoami", newcomer.Token, ""},
		{"GET /v1/status", newcomer.Token, ""},
		{"GET /readyz", "", ""},
		{"GET /v1/status", paused.Token, ""},
		{"GET /v1/tokens", paused.Token, ""},
		{"GET /v1/holds", paused.Token, ""},
		{"GET /v1/targets", paused.Token, ""},
		{"GET /v1/events", before.token.Token, ""},
		{"GET /v1/evidence", before.token.Token, ""},
		{"GET /v1/scopes/drafts/remembered", paused.workerToken, ""},
		{"GET /v1/documents/drafts/remembered", paused.workerToken, ""},
		{"PUT /v1/documents/drafts/remembered", paused.workerToken, "2"},
		{"POST /v1/renew", paused.workerToken, grant},
		{"POST /v1/release", paused.workerToken, grant},
		{"POST /v1/acquire", paused.workerToken, `{"scope":"untouched","request_id":"r"}`},
		{"POST /v1/hold", paused.Token, `{"scope":"untouched","reason":"at the wrong server"}`},
	}
	var conns []net.Conn
	for _, r := range requests {
		method, route, _ := strings.Cut(r.route, " ")
		request, err := http.NewRequest(method, paused.URL+route, strings.NewReader(r.body))
		testserver.Check(t, err)
		request.Header.Set("Authorization", "Bearer "+r.token)
		request.Header.Set("Content-Type", wire.JSON)
		if method == http.MethodPut {
			request.Header.Set(wire.HeaderGrant, string(before.lease.Grant))
		}
		conn, err := net.Dial("tcp", paused.Addr)
		testserver.Check(t, err)
		defer conn.Close()
		testserver.Check(t, errors.Join(conn.SetDeadline(time.Now().Add(testserver.Patience)), request.Write(conn)))
		conns = append(conns, conn)
	}
	testserver.Check(t, paused.Process.Signal(syscall.SIGCONT))
	for i, conn := range conns {
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		testserver.Check(t, err)
		body, _ := io.ReadAll(response.Body)
		if _ = response.Body.Close(); response.StatusCode != http.StatusServiceUnavailable {
			t.Errorf("the resumed server answered %s with %s: %s", requests[i].route, response.Status, body)
		}
	}

	testserver.Eventually(t, "the resumed server to stand by", func() bool {
		_, err := paused.admin.Status(t.Context())
		return strings.Contains(fence.DetailOf(err), "standby")
	})
	if c.active(nil) != active {
		t.Fatal("the resumed server displaced its successor")
	}
	testserver.Check(t, c.rejected(t.Context(), before.lease))
	active.acquire("untouched")
	if d, err := active.worker.Document(t.Context(), "drafts/remembered", 0); err != nil || d.Revision != 1 {
		t.Errorf("the held document is at revision %d (%v)", d.Revision, err)
	}
	if status := active.status(); status.Seal != nil || status.TargetsDown > 0 {
		t.Errorf("after the resumed server's attempts: %+v", status)
	}
}
