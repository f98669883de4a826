// Package gate lets a hold reach a service that cannot check a grant when it commits.
//
//	g, err := gate.New(gate.Config{Target: "billing", Scope: "refunds/{id}"})
//	...
//	http.ListenAndServe(address, g.Wrap(mux))
//
// Before each call a gate shows the worker's grant to the authority, which records a
// permit. After the call it reports how that ended. So no call begins after a hold,
// and the hold is partial until each call under way has ended: the service is drained.
// While the authority is away, a gate refuses.
//
// A service that keeps its data in a protected database needs no gate. It passes
// [GrantOf] to that database, which is a true fence.
//
// Workers send their grant with [Transport].
package gate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// DefaultTimeout is the default of [Config.Timeout].
const DefaultTimeout = 5 * time.Minute

const (
	// maxUnreported bounds the calls that are under way, or whose end the authority has yet to hear of.
	maxUnreported = 10_000
	// beginLimit is the longest that a call waits for its permit.
	beginLimit = 10 * time.Second
)

var grantForm = regexp.MustCompile(`^[1-9][0-9]{0,15}\.[!-~]{1,200}$`)

// Config describes a gate. Target is required, and so is Scope or ScopeOf.
type Config struct {
	// Client has an identity with the role gate. The default is [picket.FromEnv].
	Client *picket.Client
	// Target is the gate's name, as given to picket target add.
	Target string
	// Instance names this process; the default is its host and process id. A gate reports
	// as unknown the permits that an earlier one of the same instance left open.
	Instance string

	// Scope is what a call's grant must cover: "refunds", or a template such as
	// "refunds/{id}" whose values come from the request's path.
	Scope string
	// Path says where in the path those values are, as in "/v1/refunds/{id}". The default
	// is Scope. A request that lacks a value needs the scope up to that value, here refunds.
	Path string
	// ScopeOf takes the place of Scope and Path.
	ScopeOf func(*http.Request) (string, error)
	// ExecutorOf, if set, says who the caller has proved to be. The grant must then be theirs.
	ExecutorOf func(*http.Request) string
	// PassReads lets GET, HEAD and OPTIONS through without a grant or a permit.
	PassReads bool
	// Settled lists statuses that would be unknown, such as 202 or 503, after which this
	// service is known to do nothing more.
	Settled []int
	// Timeout ends the context of a request that has a permit. Its outcome is then unknown.
	Timeout time.Duration

	// Log hears of faults of the gate itself. The default is [slog.Default].
	Log *slog.Logger
}

// Gate takes and finishes the permits of one target. It is safe for concurrent use.
type Gate struct {
	config Config
	// run begins the id of each of this gate's permits, which tells them from a predecessor's.
	run string
	// ctx ends at Close, and with it the reports that are still being tried.
	ctx  context.Context
	stop context.CancelFunc

	mu         sync.Mutex
	begun      int64
	unreported int
	closing    bool
	drained    chan struct{} // closed when the gate is closing and nothing is unreported
}

// New checks the configuration and returns a gate. It does not wait for the authority.
func New(config Config) (_ *Gate, err error) {
	if config.Target == "" {
		return nil, fence.Errorf(fence.Invalid, "The gate has no target. Give the name that was used in: picket target add NAME gate://")
	}
	if config.ScopeOf == nil {
		if config.ScopeOf, err = scopeFromPath(config.Scope, config.Path); err != nil {
			return nil, err
		}
	} else if config.Scope != "" || config.Path != "" {
		return nil, fence.Errorf(fence.Invalid, "Give ScopeOf, or Scope and Path, but not both.")
	}
	if config.Client == nil {
		if config.Client, err = picket.FromEnv(); err != nil {
			return nil, err
		}
	}
	host, _ := os.Hostname() // the process id alone still names it
	config.Instance = cmp.Or(config.Instance, fmt.Sprintf("%s:%d", host, os.Getpid()))
	config.Timeout = cmp.Or(max(config.Timeout, 0), DefaultTimeout)
	config.Log = cmp.Or(config.Log, slog.Default()).With("gate", config.Target)
	g := &Gate{config: config, run: rand.Text() + ".", drained: make(chan struct{})}
	g.ctx, g.stop = context.WithCancel(context.Background())
	go g.persist("look for the permits that an earlier process left open", g.settlePredecessor)
	return g, nil
}

// Call is what a permit is asked for.
type Call struct {
	Grant fence.Grant
	Scope string
	// Executor, if set, is who the caller has proved to be.
	Executor string
	// Description enters the evidence, so it must hold no secret.
	Description string
}

// Begin takes a permit, for a call that [Gate.Wrap] does not see. Make the call only if it
// succeeds, and then use [Permit.Finish]. Its errors are fit to be shown to the worker.
func (g *Gate) Begin(ctx context.Context, call Call) (*Permit, error) {
	if !grantForm.MatchString(string(call.Grant)) {
		return nil, fence.Errorf(fence.GrantRequired, "This call to %s needs a grant on %s, in the header %s. Under picket run it is in %s.",
			g.config.Target, call.Scope, wire.HeaderGrant, picket.EnvGrant)
	}
	p, err := g.newPermit()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, beginLimit)
	defer cancel()
	reply, err := g.config.Client.BeginPermit(ctx, wire.PermitRequest{
		ID: p.id, Target: g.config.Target, Instance: g.config.Instance,
		Grant: call.Grant, Scope: call.Scope, Executor: call.Executor, Description: clip(call.Description),
	})
	switch {
	case err == nil && reply.ID == p.id && reply.State == wire.Open:
		return p, nil
	case err == nil: // any JSON decodes, also a stranger's
		err = fence.Errorf(fence.Invalid, "The reply to a request for a permit is not Picket's.")
		g.reported()
	case errors.Is(err, picket.ErrOutcomeUnknown):
		// The authority may have recorded the permit, or may yet.
		p.report(wire.Failed, "The gate got no permit in time, and did not make the call.")
	default:
		g.reported()
	}
	return nil, g.refusal(err)
}

// refusal passes on what concerns the worker's grant. Any other fault is the gate's own,
// so the worker hears only that the gate is unavailable, and the log says why.
func (g *Gate) refusal(err error) error {
	code := fence.CodeOf(err)
	switch {
	case code.Fenced(), code == fence.ReceiverSealed, code == fence.RateLimited:
		return &fence.Error{Code: code, Detail: fence.DetailOf(err)}
	case code == fence.TooLarge: // too many unfinished permits, which passes as calls end
		return &fence.Error{Code: fence.RateLimited, Detail: fence.DetailOf(err)}
	}
	if !errors.Is(err, context.Canceled) {
		g.config.Log.Error("cannot take a permit", "error", err)
	}
	return fence.Errorf(fence.Unavailable, "The gate %s could not get a permit from Picket (%s), so the call was not made. The gate's log says why. Try again later.",
		g.config.Target, cmp.Or(code, fence.Unavailable))
}

// newPermit counts a permit as unreported, and gives it its id.
func (g *Gate) newPermit() (*Permit, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.closing:
		return nil, fence.Errorf(fence.Unavailable, "The gate %s is shutting down, so the call was not made. Try again later.", g.config.Target)
	case g.unreported >= maxUnreported:
		return nil, fence.Errorf(fence.RateLimited, "The gate %s has %d calls under way, so this one was not made. Try again later.", g.config.Target, maxUnreported)
	}
	g.unreported++
	g.begun++
	return &Permit{gate: g, id: fmt.Sprintf("%s%09d", g.run, g.begun)}, nil
}

// expectReport counts one more report that Close must wait for.
func (g *Gate) expectReport() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unreported++
}

func (g *Gate) reported() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unreported--
	g.noteDrained()
}

// noteDrained needs the lock.
func (g *Gate) noteDrained() {
	select {
	case <-g.drained:
	default:
		if g.closing && g.unreported == 0 {
			close(g.drained)
		}
	}
}

// Close refuses new calls, and waits until those under way have ended and the authority
// has heard so. If ctx ends first, their permits stay open and the error says how many.
func (g *Gate) Close(ctx context.Context) error {
	defer g.stop()
	g.mu.Lock()
	g.closing = true
	g.noteDrained()
	g.mu.Unlock()
	select {
	case <-g.drained:
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.unreported > 0 {
		return fmt.Errorf("the gate %s stopped before it had finished %d of its permits; to see them: picket permit list", g.config.Target, g.unreported)
	}
	return nil
}
