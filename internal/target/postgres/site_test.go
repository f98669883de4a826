package postgres_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// The exit codes of picket.
const (
	exitPartial     = 3
	exitUnreachable = 69
	exitBusy        = 75
)

// site is a real picket serve, with a worker called agent.
type site struct {
	*testserver.PicketServer
	t            *testing.T
	admin, agent *picket.Client
}

func newSite(t *testing.T) *site {
	if testing.Short() {
		t.Skip("runs several processes")
	}
	s := &site{PicketServer: testserver.Picket(t, ""), t: t}
	s.admin, s.agent = s.client(s.Token), s.client(s.token("agent"))
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *site) client(token string) *picket.Client {
	c := must(picket.New(picket.Config{URLs: []string{s.URL}, Token: token, RetryFor: testserver.Patience}))
	s.t.Cleanup(c.Close)
	return c
}

// token creates a worker's token, and keeps it in a file with the worker's name.
func (s *site) token(name string, flags ...string) string {
	var created wire.Token
	s.JSON(s.t, &created, append([]string{"token", "create", name, "--role", "worker"}, flags...)...)
	testserver.Check(s.t, os.WriteFile(filepath.Join(s.Dir, name), []byte(created.Token), 0o600))
	return created.Token
}

func (s *site) picket(args ...string) string {
	s.t.Helper()
	out, _ := s.Expect(s.t, 0, args...)
	return out
}

// add makes a target of a database, with its table drafts under a prefix.
func (s *site) add(name, prefix string, d *database) {
	s.t.Helper()
	d.exec(d.owner, draftsTable)
	s.picket("target", "add", name, d.url(d.owner))
	s.picket("protect", name, "drafts", "--scope", prefix+"/{id}", "--exempt", d.app)
}

func (s *site) acquire(scope string) fence.Grant {
	s.t.Helper()
	lease, err := s.agent.AcquireGrant(s.t.Context(), wire.AcquireRequest{Scope: scope, TTLMs: time.Hour.Milliseconds(), WaitMs: testserver.Patience.Milliseconds()})
	testserver.Check(s.t, err)
	return lease.Grant
}

func (s *site) hold(scope string) { s.picket("hold", scope, "--reason", "test", "--wait", "1m") }

func (s *site) resume(scope string) { s.picket("resume", scope, "--reason", "test") }

func (s *site) partialHold(scope string) (hold wire.Hold) {
	s.t.Helper()
	out, _ := s.Expect(s.t, exitPartial, "hold", scope, "--reason", "test", "--wait", "300ms", "--json")
	testserver.Check(s.t, json.Unmarshal([]byte(out), &hold))
	return hold
}

func (s *site) awaitHold(scope string, done func(wire.Hold) bool) {
	s.t.Helper()
	testserver.Eventually(s.t, "the hold on "+scope, func() bool {
		return slices.ContainsFunc(must(s.admin.Scope(s.t.Context(), scope)).Holds, func(h wire.Hold) bool { return string(h.Scope) == scope && done(h) })
	})
}

func full(h wire.Hold) bool { return h.Containment == wire.Full }

func (s *site) awaitTarget(name string, done func(wire.Target) bool) {
	s.t.Helper()
	testserver.Eventually(s.t, "the target "+name, func() bool { return done(must(s.admin.Target(s.t.Context(), name))) })
}

func (s *site) awaitEvent(kind string, match func(wire.Event) bool) {
	s.t.Helper()
	testserver.Eventually(s.t, "an event of kind "+kind, func() bool {
		return slices.ContainsFunc(must(s.admin.Events(s.t.Context(), wire.EventQuery{Kind: kind, Newest: true})).Events, match)
	})
}
