package bench

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const hourMs = 3_600_000

// site is picket serve with its defaults: a SQLite ledger and a witness in a file.
type site struct {
	*testserver.PicketServer
	t           testing.TB
	admin       *picket.Client
	workerToken string
	scopes      int
	// shared, if set, is the client of every worker. Otherwise each has its own.
	shared *picket.Client
}

func newSite(t testing.TB) *site {
	s := &site{PicketServer: testserver.Picket(t, ""), t: t}
	s.admin = s.client(s.Token)
	s.workerToken = must(s.admin.CreateToken(t.Context(), wire.TokenRequest{Name: "worker", Roles: []wire.Role{wire.Worker}})).Token
	return s
}

// client has connections of its own, and never retries.
func (s *site) client(token string) *picket.Client {
	c := must(picket.New(picket.Config{URLs: []string{s.URL}, Token: token, RetryFor: -1}))
	s.t.Cleanup(c.Close)
	return c
}

// share has the workers that are made from here on use one client.
func (s *site) share() { s.shared = s.client(s.workerToken) }

// owner is a new worker's client, and its grant on a new scope.
func (s *site) owner() (*picket.Client, wire.Lease) {
	s.scopes++
	c := s.shared
	if c == nil {
		c = s.client(s.workerToken)
	}
	return c, must(c.AcquireGrant(s.t.Context(), wire.AcquireRequest{Scope: fmt.Sprint("drafts/", s.scopes), TTLMs: hourMs}))
}

func put(lease wire.Lease) wire.Write {
	return wire.Write{Method: http.MethodPut, Path: string(lease.Scope), ContentType: wire.JSON, Body: value, Grant: lease.Grant}
}

func (s *site) writer() (write, supersede work) { return s.keyedWriter(func() string { return "" }) }

// keyedWriter leaves it to the client to make up a key that is empty.
func (s *site) keyedWriter(key func() string) (write, supersede work) {
	c, lease := s.owner()
	write = func(ctx context.Context) error {
		w := put(lease)
		w.Key = key()
		_, err := c.Write(ctx, w)
		return err
	}
	return write, func(ctx context.Context) error {
		_, err := c.Release(ctx, wire.GrantRequest{Scope: string(lease.Scope), Grant: lease.Grant})
		return err
	}
}

func (s *site) batcher(size int) work {
	c, lease := s.owner()
	writes := make([]wire.Write, size)
	for i := range writes {
		writes[i] = put(lease)
	}
	return func(ctx context.Context) error {
		results, err := c.Batch(ctx, writes)
		for _, r := range results {
			if r.Err != nil {
				return r.Err
			}
		}
		return err
	}
}

// passer releases its scope and acquires it again.
func (s *site) passer() work {
	c, lease := s.owner()
	scope := string(lease.Scope)
	return func(ctx context.Context) (err error) {
		if _, err = c.Release(ctx, wire.GrantRequest{Scope: scope, Grant: lease.Grant}); err == nil {
			lease, err = c.AcquireGrant(ctx, wire.AcquireRequest{Scope: scope, TTLMs: hourMs})
		}
		return err
	}
}
