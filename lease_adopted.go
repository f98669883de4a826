package picket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const adoptedPoll = time.Second

// AdoptFromEnv returns the grant that this process was started with. That of a
// picket run is only watched, as by [Client.Adopt]. A child from [Lease.HandOut]
// is renewed and released here, as by [Client.Keep]; [EnvKeep] is then removed
// from the environment, so that later calls and subprocesses only watch it.
func (c *Client) AdoptFromEnv(ctx context.Context) (*Lease, error) {
	scope, grant := os.Getenv(EnvScope), os.Getenv(EnvGrant)
	if scope == "" || grant == "" {
		return nil, &Error{Code: fence.GrantRequired, Detail: EnvScope + " and " + EnvGrant + " are not both set. Start this program with: picket run SCOPE -- COMMAND"}
	}
	if os.Getenv(EnvKeep) != fmt.Sprint(fence.Grant(grant).Epoch()) {
		return c.Adopt(ctx, scope, fence.Grant(grant))
	}
	lease, err := c.Keep(ctx, scope, fence.Grant(grant))
	if err == nil {
		_ = os.Unsetenv(EnvKeep) // the name is valid
	}
	return lease, err
}

// Keep returns a lease that renews and releases a grant which was given to this
// worker, such as a child from [Lease.HandOut].
func (c *Client) Keep(ctx context.Context, scope string, grant fence.Grant) (*Lease, error) {
	term, sentAt, err := c.renew(ctx, wire.GrantRequest{Scope: scope, Grant: grant})
	if err != nil {
		return nil, err
	}
	term.Grant = grant
	return c.startLease(ctx, nil, term, sentAt)
}

// Adopt returns a lease on a grant that another process keeps. It neither
// renews nor releases the grant, which so dies with that process. It looks at
// the scope every second, and ends with the grant, or once its looks have gone
// unanswered for as long as the grant's lease.
func (c *Client) Adopt(ctx context.Context, scope string, grant fence.Grant) (*Lease, error) {
	sentAt := time.Now()
	state, err := c.Scope(ctx, scope)
	if err != nil {
		return nil, err
	}
	holder, err := findHolder(state, grant)
	if err != nil {
		return nil, err
	}
	// A pause of this process does not cost the grant, so even a short lease is trusted for the default term.
	ttl := cmp.Or(duration(holder.TTLMs), wire.DefaultTTL) // an older server does not say
	l := c.newLease(ctx, nil, wire.Lease{
		Scope: holder.Scope, Epoch: holder.Epoch, Grant: grant, NotAfter: holder.NotAfter,
		Also: holder.Also, Supervise: holder.Supervise, Parent: holder.Parent, TTLMs: millis(ttl),
	}, max(ttl, wire.DefaultTTL))
	l.adopted = true
	l.confirm(wire.Lease{RemainingMs: holder.RemainingMs}, sentAt)
	go l.keep(sentAt, adoptedPoll, l.look)
	return l, nil
}

// findHolder returns the grant as a scope's state shows it, or the reason why it has ended.
// A supervisor that has delegated the whole scope is open, though it is not the holder.
func findHolder(state wire.Scope, grant fence.Grant) (*wire.Holder, error) {
	const stop = " Stop this work and do not retry."
	above := slices.IndexFunc(state.Supervisors, func(h wire.Holder) bool { return h.Epoch == grant.Epoch() })
	switch {
	case state.Seal != nil:
		return nil, &Error{Code: fence.ReceiverSealed, Detail: state.Seal.Detail}
	case state.Holder != nil && state.Holder.Epoch == grant.Epoch():
		return state.Holder, nil
	case above >= 0:
		return &state.Supervisors[above], nil
	case state.State == wire.Held:
		return nil, &Error{Code: fence.ReceiverHeld, Detail: fmt.Sprintf("An operator's hold covers %s."+stop, state.Scope)}
	default:
		return nil, &Error{Code: fence.StaleOrUnknownEpoch, Detail: fmt.Sprintf("The grant on %s (epoch %d) is not open."+stop, state.Scope, grant.Epoch())}
	}
}

func (l *Lease) look() (wire.Lease, time.Time, error) {
	k := read("/v1/scopes" + escapeScope(l.Scope()))
	k.once, k.limit = true, maxRenewLimit
	state, sentAt, err := timed[wire.Scope](l.ctx, l.client, k, nil)
	if err != nil {
		l.trustAtMost(duration(l.terms().TTLMs))
		return wire.Lease{}, sentAt, err
	}
	holder, err := findHolder(state, l.Grant())
	if err != nil {
		return wire.Lease{}, sentAt, err
	}
	return wire.Lease{RemainingMs: holder.RemainingMs}, sentAt, nil
}

// trustAtMost closes the trust window within d from now.
func (l *Lease) trustAtMost(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if until := time.Now().Add(d); until.Before(l.trustedUntil) {
		l.trustedUntil = until
		l.timer.Reset(d)
	}
}

// letGo ends an adopted lease and leaves its grant open. It returns the cause if the grant was lost.
func (l *Lease) letGo() error {
	// It sends no release, whose rejection would tell of a loss, so it looks once more.
	if _, _, err := l.look(); errors.Is(err, ErrFenced) {
		l.lose(err)
	}
	children := l.keptChildren()
	l.end(ErrReleased)
	for _, child := range children { // the server would end them only with their parent's grant
		_ = child.Release()
	}
	if cause := context.Cause(l.ctx); errors.Is(cause, ErrFenced) {
		return cause
	}
	return nil
}
