package picket

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	// A hold is noticed within this, however long the lease.
	maxRenewEvery = 5 * time.Second
	maxRenewLimit = 3 * time.Second
)

// AcquireOptions are the terms of a grant. The zero value asks for a lease of
// 15 s and does not wait.
type AcquireOptions struct {
	// TTL is the lease: how long the grant outlasts its last renewal.
	TTL time.Duration
	// Wait is how long to queue for a busy scope, or for an operator's activation.
	Wait time.Duration
	// Lifetime is a deadline that no renewal extends.
	Lifetime time.Duration
	// AfterEpoch fails the acquire with epoch_moved if anyone has owned or held
	// the scope since the grant with that epoch.
	AfterEpoch *fence.Epoch
	// Job and Attempt supersede this executor's grant for the same job, at once,
	// unless that one's attempt is higher.
	Job     string
	Attempt int64
	// Claim is the claim on an approved action, from [Client.Claim].
	Claim string
	// RequestID names the request; it is random by default.
	RequestID string
	// Also are up to 31 more scopes, which are granted with the first or not at
	// all: fence.ScopesOf("stock/9").
	Also fence.Scopes
	// Supervise asks for a grant that cannot write, but can [Lease.Delegate].
	Supervise bool
	// Retry lets AfterEpoch ignore this Job's lower attempts; see [Lease.RetryOf].
	Retry bool
	// MaxRows is how many rows and documents the grant may change. It can only lower a policy's limit.
	MaxRows int64
}

// Request returns the options as the API takes them.
func (o AcquireOptions) Request(scope string) wire.AcquireRequest {
	return wire.AcquireRequest{
		Scope: scope, RequestID: o.RequestID, TTLMs: millis(o.TTL), WaitMs: millis(o.Wait), LifetimeMs: millis(o.Lifetime),
		AfterEpoch: o.AfterEpoch, Job: o.Job, Attempt: o.Attempt, Claim: o.Claim, Also: o.Also, Supervise: o.Supervise, Retry: o.Retry,
		MaxRows: o.MaxRows,
	}
}

// Lease is a grant that renews itself, and a [context.Context] that ends when
// the grant can no longer be trusted; [context.Cause] says why. It never
// acquires again.
//
// Trust lasts for one term, less a twentieth for clock drift, from when the last
// confirmed renewal was sent, by the monotonic clock. The authority starts the
// same term later, so the context ends first. Until then failed renewals are
// retried, which rides out a restart or a failover.
type Lease struct {
	client  *Client
	terms   func() wire.Lease // a closure, where no formatting verb finds the grant
	ttl     time.Duration
	adopted bool
	ctx     context.Context
	end     context.CancelCauseFunc
	parent  *Lease    // set if it came from [Lease.Delegate]
	family  *sync.Map // by epoch, the family's children that this process keeps

	mu           sync.Mutex
	trustedUntil time.Time
	notAfter     time.Time // zero without a lifetime
	lastFailure  error
	timer        *time.Timer

	effects    sync.Map // the names of those that are running
	unanswered sync.Map // by an effect's name, the request id of a begin that has not succeeded
	release    sync.Once
	releaseErr error
}

// Acquire takes a scope and keeps its lease until [Lease.Release], the grant's
// loss or the end of ctx. To bound the wait use options.Wait, not ctx.
func (c *Client) Acquire(ctx context.Context, scope string, options AcquireOptions) (*Lease, error) {
	granted, sentAt, err := c.acquire(ctx, options.Request(scope))
	if err != nil {
		return nil, err
	}
	return c.startLease(ctx, nil, granted, sentAt)
}

// startLease begins to renew a grant whose request was sent at sentAt.
func (c *Client) startLease(ctx context.Context, parent *Lease, granted wire.Lease, sentAt time.Time) (_ *Lease, err error) {
	ttl, term := duration(granted.TTLMs), granted
	// After a wait, the time of sending says little about when the term began.
	if waited := time.Since(sentAt); waited > ttl/4 || (granted.RemainingMs > 0 && waited > duration(granted.RemainingMs)/20) {
		term, sentAt, err = c.renew(ctx, wire.GrantRequest{Scope: string(granted.Scope), Grant: granted.Grant})
		if err != nil {
			return nil, err
		}
	}
	l := c.newLease(ctx, parent, granted, ttl)
	l.confirm(term, sentAt)
	go l.keep(sentAt, min(ttl/3, maxRenewEvery), l.renew)
	return l, nil
}

func (c *Client) newLease(ctx context.Context, parent *Lease, granted wire.Lease, ttl time.Duration) *Lease {
	l := &Lease{client: c, terms: func() wire.Lease { return granted }, ttl: ttl}
	l.ctx, l.end = context.WithCancelCause(ctx)
	if parent != nil {
		l.follow(parent)
	} else {
		l.family = new(sync.Map)
	}
	return l
}

// keep confirms the grant at intervals until the lease ends.
func (l *Lease) keep(last time.Time, every time.Duration, ask func() (wire.Lease, time.Time, error)) {
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.timer.Stop()
	}()
	for next := last.Add(every); sleep(l.ctx, time.Until(next)) && l.Err() == nil; {
		term, sentAt, err := ask()
		switch {
		case err == nil:
			l.confirm(term, sentAt)
			next = sentAt.Add(every)
		case !fence.CodeOf(err).Retryable():
			l.lose(err)
		default:
			l.mu.Lock()
			l.lastFailure = err
			l.mu.Unlock()
			next = time.Now().Add(l.retryPause(err))
		}
	}
}

// retryPause honours Retry-After as far as that leaves time for another renewal.
func (l *Lease) retryPause(err error) time.Duration {
	pause := min(l.ttl/20, 250*time.Millisecond)
	if e, ok := errors.AsType[*Error](err); ok {
		pause = max(pause, min(e.retryAfter, time.Until(l.TrustedUntil())/2))
	}
	return pause
}

func (l *Lease) renew() (wire.Lease, time.Time, error) {
	k := &call{path: "/v1/renew", lane: renewLane, repeatable: true, once: true, limit: min(l.ttl/4, maxRenewLimit)}
	term, sentAt, err := timed[wire.Lease](l.ctx, l.client, k, l.grantRequest())
	if err == nil && term.Epoch != l.Epoch() { // any JSON decodes, also a stranger's
		err = &Error{Code: fence.Unavailable, Detail: "The reply to a renewal is not Picket's."}
	}
	return term, sentAt, err
}

// confirm extends the trust window by a reply to a request that was sent at sentAt.
func (l *Lease) confirm(term wire.Lease, sentAt time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trustedUntil, l.lastFailure = sentAt.Add(l.ttl-l.ttl/20), nil
	if term.RemainingMs > 0 || !term.NotAfter.IsZero() {
		l.notAfter = later(l.notAfter, sentAt.Add(duration(term.RemainingMs)))
	}
	if !l.notAfter.IsZero() && l.notAfter.Before(l.trustedUntil) {
		l.trustedUntil = l.notAfter
	}
	if l.timer == nil {
		l.timer = time.AfterFunc(time.Until(l.trustedUntil), l.checkTime)
	} else {
		l.timer.Reset(time.Until(l.trustedUntil))
	}
}

// checkTime ends the lease if its parent has ended or its trust window has closed. Err
// and Done call it too, so that a process that wakes from a pause does not race the timer.
func (l *Lease) checkTime() {
	if l.parent != nil && l.parent.Err() != nil {
		l.endWithParent()
	}
	l.mu.Lock()
	until, lifetime, failure := l.trustedUntil, l.trustedUntil.Equal(l.notAfter), l.lastFailure
	l.mu.Unlock()
	if time.Now().Before(until) || l.ctx.Err() != nil {
		return
	}
	if lifetime {
		l.end(&Error{Code: fence.GrantExpired, Detail: fmt.Sprintf("The lifetime of your grant on %s (epoch %d) is over. Stop this work.", l.Scope(), l.Epoch())})
		return
	}
	detail := fmt.Sprintf("No renewal of your grant on %s (epoch %d) was confirmed within its lease of %s, so another worker may own it now. Stop this work.", l.Scope(), l.Epoch(), duration(l.terms().TTLMs))
	if failure != nil {
		detail += " The last attempt: " + fence.DetailOf(failure)
	}
	l.end(&Error{Code: fence.GrantExpired, Detail: detail, cause: ErrDeadline})
}

// lose ends the lease with a refusal, less what concerned only the refused call.
func (l *Lease) lose(err error) {
	l.end(&Error{Code: fence.CodeOf(err), Detail: fence.DetailOf(err)})
}

// Release ends the context and then the grant, so that the next worker need not
// wait for the lease to run out. It returns an error if the grant had already
// been lost or the server could not be told; a second call returns the same.
func (l *Lease) Release() error {
	l.release.Do(func() {
		if l.checkTime(); l.adopted {
			l.releaseErr = l.letGo()
			return
		}
		l.end(ErrReleased)
		cause := context.Cause(l.ctx)
		// The lease runs out by itself, so there is no point in trying for longer.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(l.ctx), min(max(l.ttl, 2*time.Second), wire.SettleTime))
		defer cancel()
		if errors.Is(cause, ErrFenced) {
			l.releaseErr = cause
			if errors.Is(cause, ErrDeadline) || errors.Is(cause, errParentReleased) { // the authority may still count it open
				k := &call{path: "/v1/release", lane: handoverLane, repeatable: true, once: true, limit: min(l.ttl, time.Second)}
				_, _ = do[wire.Released](ctx, l.client, k, l.grantRequest())
			}
			return
		}
		_, l.releaseErr = l.client.Release(ctx, l.grantRequest())
	})
	return l.releaseErr
}

// Done is closed when the lease ends.
func (l *Lease) Done() <-chan struct{} {
	l.checkTime()
	return l.ctx.Done()
}

// Err is nil while the grant can be trusted. [context.Cause] gives the reason afterwards.
func (l *Lease) Err() error {
	l.checkTime()
	return l.ctx.Err()
}

// Deadline is that of the context given to Acquire; see also [Lease.TrustedUntil].
func (l *Lease) Deadline() (time.Time, bool) { return l.ctx.Deadline() }

// Value is that of the context given to Acquire.
func (l *Lease) Value(key any) any { return l.ctx.Value(key) }

// TrustedUntil is when the lease ends unless a renewal is confirmed first. A child may end sooner, with its parent.
func (l *Lease) TrustedUntil() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.trustedUntil
}

// Scope is the first of the grant's scopes.
func (l *Lease) Scope() fence.Scope { return l.terms().Scope }

// Scopes is all that the grant covers: [Lease.Scope], and then the others.
func (l *Lease) Scopes() []fence.Scope { return l.terms().Also.After(l.Scope()) }

// Supervises reports whether the grant delegates, and so cannot write.
func (l *Lease) Supervises() bool { return l.terms().Supervise }

// Parent is the epoch of the grant that delegated this one, or 0.
func (l *Lease) Parent() fence.Epoch { return l.terms().Parent }

// RetryOf is the epoch of the job's last attempt, or 0. Look up that attempt's
// receipts before you repeat its work. An adopted lease does not know.
func (l *Lease) RetryOf() fence.Epoch { return l.terms().RetryOf }

// Epoch is the grant's fencing token.
func (l *Lease) Epoch() fence.Epoch { return l.terms().Epoch }

// Grant is what a target checks. Printing it hides the secret; string(grant) does not.
func (l *Lease) Grant() fence.Grant { return l.terms().Grant }

// TargetKinds lists the kinds of target at which the grant is open, and those, such as Git,
// whose workers check their own writes. An adopted lease does not know.
func (l *Lease) TargetKinds() []string { return slices.Clone(l.terms().TargetKinds) }

// Carried lists the unknown effects that passed to this grant. An adopted lease does not know.
func (l *Lease) Carried() []wire.Effect { return slices.Clone(l.terms().Carried) }

// Credentials returns fresh credentials for targets such as Kubernetes.
func (l *Lease) Credentials(ctx context.Context) ([]wire.Credential, error) {
	reply, err := l.client.Credentials(ctx, l.grantRequest())
	return reply.Credentials, l.notice(string(l.Scope()), err)
}

// Format prints the lease without its grant, whatever the verb.
func (l *Lease) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "picket.Lease(%s, epoch %d)", l.Scope(), l.Epoch())
}

// LogValue logs the lease without its grant.
func (l *Lease) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(l)) }

func (l *Lease) grantRequest() wire.GrantRequest {
	return wire.GrantRequest{Scope: string(l.Scope()), Grant: l.Grant()}
}

// notice ends the lease if err shows that the grant has ended, and returns err.
// A refusal for a path outside the scopes shows nothing.
func (l *Lease) notice(path string, err error) error {
	if errors.Is(err, ErrSuperseded) || errors.Is(err, ErrHeld) || errors.Is(err, ErrLifetime) {
		// A call cut short by its context may carry the cause of another lease.
		scope, _ := fence.ParseScope(path)
		if slices.ContainsFunc(l.Scopes(), func(s fence.Scope) bool { return s.Covers(scope) }) && !errors.Is(err, context.Canceled) {
			l.lose(err)
		}
	}
	return err
}
