package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Bounds for each caller.
const (
	maxHandles = 64  // that wait or own
	maxEnded   = 256 // kept to say why they ended
	maxCalls   = 64  // at once
)

var errReleased = fence.Errorf(fence.GrantRequired, "This handle, or one that it was delegated from, was given up, so it allows nothing more.")

// caller is whoever is at the other end of stdio, or has one secret over HTTP.
type caller struct {
	server *Server
	client *picket.Client
	log    *slog.Logger
	id     string // random; the request id of its claims, so that claiming again is a retry
	calls  chan struct{}

	mu      sync.Mutex
	handles map[string]*handle
	ended   []string // oldest first
	losses  losses
	retakes retakes
}

// request is what a handle asks for.
type request struct {
	scopes    []fence.Scope
	supervise bool
	claim     *wire.Claim // nil unless it is for an approved action
	parent    *handle     // nil unless it is delegated
}

func (r request) overlaps(scopes []fence.Scope) bool {
	return slices.ContainsFunc(r.scopes, func(own fence.Scope) bool { return slices.ContainsFunc(scopes, own.Overlaps) })
}

// named joins the scopes, for a message.
func (r request) named() string { return fence.ScopesOf(r.scopes...).String() }

// handle is one acquire or delegation, from the queue to the end of its grant.
type handle struct {
	request
	name    string
	giveUp  context.CancelCauseFunc
	decided chan struct{} // closed once the acquire has returned
	done    chan struct{} // closed once err is set and any loss recorded

	// Guarded by caller.mu.
	lease   *picket.Lease
	latest  fence.Epoch     // of its grant or, in the eldest of a family, of the last descendant's
	told    bool            // the model knows of the grant, so may have concluded something under it
	err     error           // why it ended
	effects map[string]bool // the ids of those begun and not finished
}

func (s *Server) newCaller(name string) *caller {
	return &caller{
		server: s, client: s.config.Client, log: s.config.Log.With("caller", name), id: rand.Text(),
		calls: make(chan struct{}, maxCalls), handles: map[string]*handle{}, losses: newLosses(), retakes: retakes{job: "mcp-" + rand.Text()},
	}
}

// open starts an acquire in the background. For a claim that has a live handle it returns that one.
func (c *caller) open(r request) (*handle, error) {
	c.awaitEndings(r.scopes)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.handles {
		switch {
		case h.err != nil:
		case r.claim != nil && h.claim != nil && h.claim.Action == r.claim.Action:
			return h, nil
		case r.claim == nil && r.parent == nil && h.overlaps(r.scopes):
			// Queued now, it would carry no after_epoch for a loss of the other.
			return nil, fence.Errorf(fence.ScopeBusy, "You already own or wait for %s, which overlaps %s. Use that handle, or release it first.", h.named(), r.named())
		}
	}
	if err := c.room(); err != nil {
		return nil, err
	}
	config := c.server.config
	options := picket.AcquireOptions{TTL: config.TTL, Lifetime: config.Lifetime, Wait: config.Wait, Also: fence.ScopesOf(r.scopes[1:]...), Supervise: r.supervise}
	if r.claim != nil {
		// People chose the request and will activate it; no conclusion of the model's is in it.
		options.Claim = r.claim.Claim
	} else if r.parent == nil {
		if options.AfterEpoch = c.losses.after(r.scopes...); options.AfterEpoch != nil {
			c.retakes.attempts++
			options.Job, options.Attempt = c.retakes.job, c.retakes.attempts
		}
	}
	ctx, giveUp := context.WithCancelCause(c.server.ctx)
	h := &handle{
		name: "h_" + rand.Text(), request: r, giveUp: giveUp,
		decided: make(chan struct{}), done: make(chan struct{}), effects: map[string]bool{},
	}
	if err := c.server.spawn(func() { c.keep(ctx, h, options) }); err != nil {
		giveUp(nil)
		return nil, err
	}
	c.handles[h.name] = h
	return h, nil
}

// room is called with c.mu held.
func (c *caller) room() error {
	if len(c.handles)-len(c.ended) >= maxHandles {
		return fence.Errorf(fence.TooLarge, "You have %d handles, which is the limit. Release one first.", maxHandles)
	}
	if c.losses.full() {
		return fence.Errorf(fence.TooLarge, "You have lost %d scopes, which is all that can be remembered. A person must restart picket mcp.", maxLosses)
	}
	return nil
}

// awaitEndings lets overlapping leases that have just ended be recorded as ended.
func (c *caller) awaitEndings(scopes []fence.Scope) {
	var ending []*handle
	c.mu.Lock()
	for _, h := range c.handles {
		if h.lease != nil && h.overlaps(scopes) && h.lease.Err() != nil {
			ending = append(ending, h)
		}
	}
	c.mu.Unlock()
	for _, h := range ending {
		<-h.done // a release is bounded
	}
}

// keep is the life of a handle. It alone acquires and releases.
func (c *caller) keep(ctx context.Context, h *handle, options picket.AcquireOptions) {
	defer h.giveUp(nil)
	lease, err := c.acquire(ctx, h, options)
	if err != nil {
		if errors.Is(context.Cause(ctx), errReleased) {
			err = errReleased
		}
		// A grant whose reply went missing is never used, so no outcome is in doubt.
		c.end(h, &fence.Error{Code: fence.CodeOf(err), Detail: fence.DetailOf(err)}, false)
		close(h.decided)
		return
	}
	c.mu.Lock()
	h.lease = lease
	h.eldest().latest = max(h.eldest().latest, lease.Epoch())
	if options.AfterEpoch != nil {
		for _, scope := range h.scopes {
			c.losses.retake(scope, lease.Epoch())
		}
	}
	c.mu.Unlock()
	c.log.Info("took", "scope", h.named(), "epoch", lease.Epoch())
	close(h.decided)

	<-lease.Done()
	cause, asked := context.Cause(lease), ctx.Err() != nil
	switch err = lease.Release(); {
	case !asked:
		c.end(h, cause, options.AfterEpoch != nil)
	case err != nil:
		c.end(h, &fence.Error{Code: fence.CodeOf(err), Detail: fence.DetailOf(err)}, options.AfterEpoch != nil)
	default:
		c.end(h, errReleased, false)
	}
}

// acquire asks for a handle's grant.
func (c *caller) acquire(ctx context.Context, h *handle, options picket.AcquireOptions) (*picket.Lease, error) {
	if h.parent != nil {
		return c.delegate(ctx, h, options)
	}
	lease, err := c.client.Acquire(ctx, string(h.scopes[0]), options)
	if err == nil || options.AfterEpoch == nil {
		return lease, err
	}
	moved := errors.Is(err, fence.EpochMoved)
	c.mu.Lock()
	c.retakes.failed = c.retakes.failed || !moved
	options.Retry = moved && c.retakes.failed
	c.mu.Unlock()
	// Retry comes second because a server that is too old for it refuses the whole request.
	if options.Retry {
		if lease, err := c.client.Acquire(ctx, string(h.scopes[0]), options); !errors.Is(err, fence.Invalid) {
			return lease, err
		}
	}
	return nil, err
}

// end records why a handle ended. Any end of a grant but a confirmed release is a
// loss, unless the model never knew of the grant and it replaced no lost one.
//
// A child's end is no loss, since nobody else can have its scopes while the eldest of its
// family lasts. For the same reason a family's loss dates from its last grant, not its first.
func (c *caller) end(h *handle, why error, replaced bool) {
	c.mu.Lock()
	h.err = why
	if h.lease != nil && h.parent == nil && !errors.Is(why, errReleased) && (h.told || replaced) {
		for _, scope := range h.scopes {
			c.losses.add(scope, h.latest)
		}
	}
	if c.ended = append(c.ended, h.name); len(c.ended) > maxEnded {
		delete(c.handles, c.ended[0])
		c.ended = c.ended[1:]
	}
	c.mu.Unlock()
	close(h.done)
	if errors.Is(why, errReleased) {
		c.log.Info("released", "scope", h.named())
	} else {
		c.log.Warn("ended", "scope", h.named(), "code", string(fence.CodeOf(why)))
	}
}

func (c *caller) find(name string) (*handle, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.handles[name]; h != nil {
		return h, nil
	}
	return nil, fence.Errorf(fence.InactiveGrant, "This is not one of your handles: it is mistyped, ended long ago, or dates from before a restart of the MCP server.")
}

// state returns the handle's lease, if it ever had one, and why it ended, if it has.
func (c *caller) state(h *handle) (*picket.Lease, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.lease != nil && h.err == nil {
		if h.lease.Err() != nil {
			return h.lease, context.Cause(h.lease)
		}
		h.told = true
	}
	return h.lease, h.err
}

// owned returns a handle under which to send a request. One that the authority is
// known to have ended is returned too: the rejection then becomes evidence.
func (c *caller) owned(name string) (*handle, *picket.Lease, error) {
	h, err := c.find(name)
	if err != nil {
		return nil, nil, err
	}
	lease, err := c.state(h)
	switch {
	case lease == nil && err == nil:
		return nil, nil, fence.Errorf(fence.ScopeBusy, "You do not own %s yet, and nothing was sent. Call wait_for_scope until its status is owned.", h.named())
	case lease != nil && (errors.Is(err, fence.StaleOrUnknownEpoch) || errors.Is(err, fence.ReceiverHeld)):
		return h, lease, nil
	default:
		return h, lease, err
	}
}

// await waits for the acquire to return, but no longer than d.
func (h *handle) await(ctx context.Context, d time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	select {
	case <-h.decided:
	case <-ctx.Done():
	}
}

// release leaves the queue or ends the grant, and returns once that is recorded.
func (h *handle) release() {
	h.giveUp(errReleased)
	<-h.done
}
