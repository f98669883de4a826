// Package takeover supersedes a scope's owner for users' tests, through the API and as an operator would.
package takeover

import (
	"context"
	"slices"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Successor is the name of the worker that takes over.
const Successor = "successor"

const patience = time.Minute

// Supersede queues the successor for a scope that has an owner, activates it, and returns its grant.
func Supersede(ctx context.Context, operator, successor *picket.Client, scope string) (wire.Lease, error) {
	state, err := operator.Scope(ctx, scope)
	if err != nil {
		return wire.Lease{}, err
	}
	if state.Holder == nil && len(state.Beneath) == 0 {
		return wire.Lease{}, fence.Errorf(fence.NotFound, "No grant overlaps %s, so there is nobody to supersede.", state.Scope)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() {
		if err := activate(ctx, operator, scope); err != nil {
			giveUp(err)
		}
	}()
	granted, err := successor.AcquireGrant(ctx, picket.AcquireOptions{TTL: wire.MaxTTL, Wait: patience}.Request(scope))
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return granted, err
}

// activate waits for the successor's request to be queued, and gives it the scope.
func activate(ctx context.Context, operator *picket.Client, scope string) error {
	for ; ; time.Sleep(5 * time.Millisecond) {
		state, err := operator.Scope(ctx, scope)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(state.Waiters, func(w wire.Waiter) bool { return w.Executor == Successor }); i >= 0 {
			_, err = operator.Activate(ctx, wire.ActivateRequest{Scope: scope, ExpectEpoch: &state.Epoch, Waiter: state.Waiters[i].ID, Reason: "A test"})
			return err
		}
	}
}
