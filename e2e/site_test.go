//go:build unix

package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// site is an installation with its first token and one worker.
type site struct {
	*testserver.PicketServer
	t             *testing.T
	admin, worker *picket.Client
	workerToken   string
}

// slow marks a test that runs beside the others, and not under -short.
func slow(t *testing.T) {
	testserver.Slow(t, "it runs several processes")
	t.Parallel()
}

func newSite(t *testing.T, witness string) *site {
	server := testserver.Picket(t, witness)
	return siteAt(t, server, createToken(t, server, "agent-a", "worker").Token)
}

func createToken(t *testing.T, server *testserver.PicketServer, name, role string) (token wire.Token) {
	server.JSON(t, &token, "token", "create", name, "--role", role)
	return token
}

func siteAt(t *testing.T, server *testserver.PicketServer, workerToken string) *site {
	s := &site{PicketServer: server, t: t, workerToken: workerToken}
	s.admin, s.worker = s.client(server.Token), s.client(workerToken)
	return s
}

// client never retries, so that a test sees each answer.
func (s *site) client(token string) *picket.Client {
	return connect(s.t, picket.Config{URLs: []string{s.URL}, Token: token, RetryFor: -1, AttemptTimeout: testserver.Patience})
}

func connect(t *testing.T, config picket.Config) *picket.Client {
	c, err := picket.New(config)
	testserver.Check(t, err)
	t.Cleanup(c.Close)
	return c
}

// tryAcquire asks for an hour, so that no grant in these tests ends by expiry.
func (s *site) tryAcquire(scope string) (wire.Lease, error) {
	return s.worker.AcquireGrant(s.t.Context(), wire.AcquireRequest{Scope: scope, RequestID: rand.Text(), TTLMs: 3_600_000})
}

// acquire returns a grant that has been seen to write.
func (s *site) acquire(scope string) wire.Lease {
	s.t.Helper()
	lease, err := s.tryAcquire(scope)
	s.want("acquiring "+scope, err, nil)
	s.want("writing "+scope, s.write(lease), nil)
	return lease
}

func (s *site) write(lease wire.Lease) error {
	_, err := s.put(s.t.Context(), lease, `{"quantity":12}`)
	return err
}

func (s *site) put(ctx context.Context, lease wire.Lease, body string) (wire.Written, error) {
	return s.worker.Write(ctx, wire.Write{Method: "PUT", Path: string(lease.Scope), ContentType: "application/json",
		Body: body, Grant: lease.Grant, Key: rand.Text()})
}

// hold ends a grant, and shows that it has ended.
func (s *site) hold(lease wire.Lease) (hold wire.Hold) {
	s.t.Helper()
	s.JSON(s.t, &hold, "hold", string(lease.Scope), "--reason", "it misbehaves")
	s.want("writing under the hold", s.write(lease), fence.ReceiverHeld)
	return hold
}

func (s *site) status() wire.Status {
	s.t.Helper()
	status, err := s.admin.Status(s.t.Context())
	s.want("status", err, nil)
	return status
}

func (s *site) want(what string, err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Fatalf("%s: got %v, want %v", what, err, want)
	}
}

// sealed shows a server that answers reads, says why it is sealed, and accepts nothing.
func (s *site) sealed(cause string, old wire.Lease) {
	s.t.Helper()
	if status := s.status(); status.Seal == nil || status.Seal.Cause != cause || s.Ready() {
		s.t.Fatalf("want the seal %s; the status is %+v with the seal %+v", cause, status, status.Seal)
	}
	s.want("writing while sealed", s.write(old), fence.ReceiverSealed)
	_, err := s.tryAcquire("elsewhere")
	s.want("acquiring while sealed", err, fence.ReceiverSealed)
	_, err = s.worker.Document(s.t.Context(), string(old.Scope), 0)
	s.want("reading while sealed", err, nil)
}

// admit reopens a sealed server, and shows that work goes on without the old grant.
func (s *site) admit(old wire.Lease, issued fence.Epoch) {
	s.t.Helper()
	s.Expect(s.t, 0, "admit", "--reason", "checked")
	s.want("writing after the admit", s.write(old), fence.ReceiverHeld)
	s.Expect(s.t, 0, "resume", "/", "--reason", "reviewed")
	s.reopened(old, issued)
}

func (s *site) reopened(old wire.Lease, issued fence.Epoch) {
	s.t.Helper()
	s.want("writing with the old grant", s.write(old), fence.StaleOrUnknownEpoch)
	if lease := s.acquire(string(old.Scope)); lease.Epoch <= issued {
		s.t.Fatalf("the new grant has epoch %d, and %d had been issued", lease.Epoch, issued)
	}
}

// copyOf copies a folder of a stopped server.
func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	replaceDir(t, copied, dir)
	return copied
}

func replaceDir(t *testing.T, dir, with string) {
	t.Helper()
	testserver.Check(t, errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(with))))
}
