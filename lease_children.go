package picket

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

var errParentReleased = errors.New("its parent was released")

// DelegateOptions are the terms of a child. Each means what it does in [AcquireOptions].
type DelegateOptions struct {
	TTL time.Duration
	// Wait is how long to queue for a scope that another child has.
	Wait time.Duration
	// Lifetime never ends later than the parent's.
	Lifetime  time.Duration
	RequestID string
	Also      fence.Scopes
	Supervise bool
	// MaxRows is how much of the parent's budget the child may spend.
	MaxRows int64
}

// Delegate takes part of a supervising lease's scopes as a child, which this
// process renews. The child ends with ctx, and at once with its parent. A refusal
// leaves the parent as it was.
func (l *Lease) Delegate(ctx context.Context, scope string, options DelegateOptions) (*Lease, error) {
	granted, sentAt, err := l.delegate(ctx, scope, "", options)
	if err != nil {
		return nil, err
	}
	return l.client.startLease(ctx, l, granted, sentAt)
}

// Child is a grant for another process, from [Lease.HandOut]. Printing it hides the secret.
type Child struct {
	Scope fence.Scope
	Epoch fence.Epoch
	Grant fence.Grant `json:"-"`
}

// Env returns the variables with which [Client.AdoptFromEnv] takes the child, as
// NAME=VALUE. They hold its secret. Add the executor's own token if it is another worker.
func (c Child) Env() []string {
	epoch := fmt.Sprint(c.Epoch)
	return []string{EnvScope + "=" + string(c.Scope), EnvEpoch + "=" + epoch, EnvGrant + "=" + string(c.Grant), EnvKeep + "=" + epoch}
}

// HandOut delegates a child for another process. executor names the worker's
// token that will use it; "" is the caller.
//
// This process neither renews nor releases the child, so it runs out when the other
// one is paused. That process must take it within options.TTL, with
// [Client.AdoptFromEnv] or [Client.Keep].
func (l *Lease) HandOut(ctx context.Context, scope, executor string, options DelegateOptions) (Child, error) {
	granted, _, err := l.delegate(ctx, scope, executor, options)
	return Child{Scope: granted.Scope, Epoch: granted.Epoch, Grant: granted.Grant}, err
}

// delegate learns nothing about the parent from a rejection, which may be about
// the child: its executor is held, or its request id has had a grant before.
func (l *Lease) delegate(ctx context.Context, scope, executor string, o DelegateOptions) (wire.Lease, time.Time, error) {
	if l.Err() != nil {
		return wire.Lease{}, time.Time{}, context.Cause(l.ctx)
	}
	return l.client.delegate(ctx, wire.DelegateRequest{
		Scope: scope, Grant: l.Grant(), RequestID: o.RequestID, Executor: executor, Also: o.Also, Supervise: o.Supervise,
		TTLMs: millis(o.TTL), WaitMs: millis(o.Wait), LifetimeMs: millis(o.Lifetime), MaxRows: o.MaxRows,
	})
}

// Recall ends the descendant with that epoch, and its own descendants. Recalling
// one that has ended succeeds. A target may close the child a moment later; the
// next delegation of its scope waits for that.
func (l *Lease) Recall(ctx context.Context, child fence.Epoch) error {
	if _, err := l.client.Recall(ctx, wire.RecallRequest{Scope: string(l.Scope()), Grant: l.Grant(), Child: child}); err != nil {
		return l.notice(string(l.Scope()), err)
	}
	found, _ := l.family.Load(child)
	if kept, ok := found.(*Lease); ok {
		kept.end(&Error{Code: fence.StaleOrUnknownEpoch, Detail: fmt.Sprintf("Your grant (epoch %d) was recalled. Stop this work and do not retry.", child)})
	}
	return nil
}

// follow makes a new lease end with its parent, or when an ancestor recalls it.
func (l *Lease) follow(parent *Lease) {
	l.parent, l.family = parent, parent.family
	l.family.Store(l.Epoch(), l)
	stop := context.AfterFunc(parent.ctx, l.endWithParent)
	context.AfterFunc(l.ctx, func() {
		stop()
		l.family.CompareAndDelete(l.Epoch(), l)
	})
}

// keptChildren returns the children that this process renews.
func (l *Lease) keptChildren() (children []*Lease) {
	for _, found := range l.family.Range {
		if kept, ok := found.(*Lease); ok && kept.parent == l {
			children = append(children, kept)
		}
	}
	return children
}

// endWithParent passes on the parent's cause. A release is a loss to the child, which did not ask for it.
func (l *Lease) endWithParent() {
	cause := context.Cause(l.parent.ctx)
	if errors.Is(cause, ErrReleased) {
		cause = &Error{Code: fence.StaleOrUnknownEpoch, cause: errParentReleased,
			Detail: fmt.Sprintf("Your grant on %s (epoch %d) ended when its parent was released. Stop this work and do not retry.", l.Scope(), l.Epoch())}
	}
	l.end(cause)
}
