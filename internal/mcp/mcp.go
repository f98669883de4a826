// Package mcp lets a model work under grants, through the Model Context Protocol.
//
// The server keeps the grants and renews them, up to a lifetime; the model sees
// handles. A handle is an argument of each tool and belongs to a caller, not to
// a protocol session, which revision 2026-07-28 does not have. Once a caller has
// lost a grant, it gets an overlapping one only under after_epoch, or for an
// approved action.
//
// Handles and losses are kept in memory. If the process dies its leases run out,
// and the next process knows of no loss. No write's safety rests on either: the
// receiver rejects an ended grant.
package mcp

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// The defaults of [Config].
const (
	DefaultLifetime = 30 * time.Minute
	DefaultWait     = 10 * time.Minute
)

// maxMessageBytes fits the largest document with every byte escaped.
const maxMessageBytes = 8 * wire.MaxDocumentBytes

// Config holds the terms of every grant, none of which the model can change.
// Only Client is required.
type Config struct {
	Client *picket.Client
	// TTL is the lease, Lifetime ends the renewals, and Wait is how long a request queues.
	TTL, Lifetime, Wait time.Duration
	Version             string
	Log                 *slog.Logger
}

// Server is one worker, offered to one or more callers.
type Server struct {
	config  Config
	worker  string
	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	mu      sync.Mutex // orders additions to keepers with Close
	keepers sync.WaitGroup
}

// New checks the terms, and that the client is a worker and nothing more.
func New(ctx context.Context, config Config) (*Server, error) {
	config.TTL = cmp.Or(config.TTL, wire.DefaultTTL)
	config.Lifetime = cmp.Or(config.Lifetime, DefaultLifetime)
	config.Wait = cmp.Or(config.Wait, DefaultWait)
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	err := cmp.Or(
		within("ttl", config.TTL, wire.MinTTL, wire.MaxTTL),
		within("lifetime", config.Lifetime, time.Second, wire.MaxLifetime),
		within("wait", config.Wait, time.Millisecond, wire.MaxWait),
	)
	if err != nil {
		return nil, err
	}
	id, err := config.Client.Whoami(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(id.Roles, []wire.Role{wire.Worker}) {
		return nil, fence.Errorf(fence.Forbidden, "%s has the roles %v, and a model may act only as a worker.", id.Name, id.Roles)
	}
	s := &Server{config: config, worker: id.Name}
	s.ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	return s, nil
}

func within(name string, d, least, most time.Duration) error {
	if d < least || d > most {
		return fence.Errorf(fence.Invalid, "%s is %s; it must be from %s to %s", name, d, least, most)
	}
	return nil
}

// Close leaves every queue and releases every grant. It may be called again.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.keepers.Wait()
}

// spawn runs keep in the background, unless the server is closing.
func (s *Server) spawn(keep func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return fence.Errorf(fence.Unavailable, "The MCP server is shutting down.")
	}
	s.keepers.Go(keep)
	return nil
}

// ServeStdio serves one caller until in or ctx ends, then closes the server.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	defer s.Close()
	defer context.AfterFunc(ctx, s.Close)() // Run waits for calls, which may be waiting for a scope
	transport := &sdk.IOTransport{Reader: io.NopCloser(in), Writer: unclosed{out}, MaxLineLength: maxMessageBytes}
	if err := s.newCaller("stdio").tools().Run(ctx, transport); ctx.Err() == nil {
		return err
	}
	return nil
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }
