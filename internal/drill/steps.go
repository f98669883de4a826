package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	reason = "picket drill"
	// patiently is a wait for what should happen, and briefly for what should not.
	patiently = 30 * time.Second
	briefly   = 300 * time.Millisecond
)

func (d *drill) saw(format string, args ...any) {
	d.current.Observed = append(d.current.Observed, fmt.Sprintf(format, args...))
}

// acquire takes a lease that outlasts a case, so that it needs no heartbeat.
func (d *drill) acquire(ctx context.Context, w Worker, wait time.Duration) (Worker, error) {
	lease, err := w.Client.AcquireGrant(ctx, wire.AcquireRequest{Scope: string(d.Scope), TTLMs: stepLimit.Milliseconds(), WaitMs: wait.Milliseconds()})
	if err != nil {
		return w, err
	}
	w.Grant = lease.Grant
	d.grants = append(d.grants, w)
	issued, err := w.Client.Credentials(ctx, wire.GrantRequest{Scope: string(d.Scope), Grant: w.Grant})
	for _, credential := range issued.Credentials {
		if credential.Target == d.Target {
			w.Credential = &credential
		}
	}
	return w, err
}

// own acquires the scratch scope and writes there.
func (d *drill) own(ctx context.Context, w Worker) (Worker, error) {
	w, err := d.acquire(ctx, w, patiently)
	if err != nil {
		return w, fmt.Errorf("acquire the scratch scope: %w", err)
	}
	return w, d.accepted(ctx, w)
}

// handOver activates B, which ends A's grant.
func (d *drill) handOver(ctx context.Context) (b Worker, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		b, err = d.acquire(ctx, d.b, patiently)
		return err
	})
	group.Go(func() error {
		scope, err := d.await(ctx, func(s wire.Scope) bool { return d.waiter(s) != "" })
		if err == nil {
			err = d.ours(scope)
		}
		if err != nil {
			return err
		}
		return errOf(d.Admin.Activate(ctx, wire.ActivateRequest{Scope: string(d.Scope), ExpectEpoch: &scope.Epoch, Waiter: d.waiter(scope), Reason: reason}))
	})
	err = group.Wait()
	return b, err
}

// find returns the first item that matches, or the zero value.
func find[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		found = items[i]
	}
	return found
}

// waiter returns the id of B's waiting request, or "".
func (d *drill) waiter(scope wire.Scope) string {
	return find(scope.Waiters, func(w wire.Waiter) bool { return w.Executor == d.b.Name }).ID
}

// ours checks that the scope's holder is the drill, since a hold or an activation would
// also end a real worker's grant on /. The request names the epoch that was checked.
func (d *drill) ours(scope wire.Scope) error {
	if scope.Holder == nil || scope.Holder.Scope != d.Scope {
		return errors.New("the drill's grant has ended unexpectedly")
	}
	return nil
}

func (d *drill) await(ctx context.Context, done func(wire.Scope) bool) (wire.Scope, error) {
	for ; ; time.Sleep(20 * time.Millisecond) {
		if scope, err := d.Admin.Scope(ctx, string(d.Scope)); err != nil || done(scope) {
			return scope, err
		}
	}
}

func (d *drill) hold(ctx context.Context, wait time.Duration) (wire.Hold, error) {
	scope, err := d.Admin.Scope(ctx, string(d.Scope))
	if err == nil {
		err = d.ours(scope)
	}
	if err != nil {
		return wire.Hold{}, err
	}
	return d.Admin.Hold(ctx, wire.HoldRequest{Scope: string(d.Scope), ExpectEpoch: &scope.Epoch, Reason: reason, WaitMs: new(wait.Milliseconds())})
}

// contain holds the scope, and needs the drilled receiver's acknowledgement.
func (d *drill) contain(ctx context.Context) (wire.Hold, error) {
	hold, err := d.hold(ctx, patiently)
	if part := d.part(hold); err == nil && part.State != wire.Acknowledged && part.State != wire.Drained {
		err = fmt.Errorf("%s did not acknowledge the hold: it is %s. %s", d.Target, part.State, part.Detail)
	}
	return hold, err
}

// awaitVerdict returns the hold once the server has tried the target. Until then
// every hold is partial, which would prove nothing.
func (d *drill) awaitVerdict(ctx context.Context) (wire.Hold, error) {
	scope, err := d.await(ctx, func(s wire.Scope) bool { return d.part(d.ownHold(s)).State != wire.Pending })
	return d.ownHold(scope), err
}

func (d *drill) ownHold(scope wire.Scope) wire.Hold {
	return find(scope.Holds, func(h wire.Hold) bool { return h.Scope == d.Scope })
}

// part returns what a hold says about the drilled receiver.
func (d *drill) part(hold wire.Hold) wire.Receiver {
	part := find(hold.Targets, func(r wire.Receiver) bool { return r.Name == d.Target })
	part.State = cmp.Or(part.State, "not listed")
	return part
}

func (d *drill) resume(ctx context.Context) error {
	scope, err := d.Admin.Scope(ctx, string(d.Scope))
	if err != nil || d.ownHold(scope).Scope == "" {
		return err
	}
	return errOf(d.Admin.Resume(ctx, wire.ResumeRequest{Scope: string(d.Scope), ExpectEpoch: &scope.Epoch, Reason: reason}))
}

// vacate ends the drill's grants, resolves its effects and lifts its hold.
func (d *drill) vacate(ctx context.Context) error {
	var errs []error
	for _, w := range d.grants {
		// A release of an ended grant would be recorded as one more rejection.
		if scope, err := d.Admin.Scope(ctx, string(d.Scope)); err != nil || (scope.Holder != nil && scope.Holder.Epoch == w.Grant.Epoch()) {
			errs = append(errs, errOf(w.Client.Release(ctx, wire.GrantRequest{Scope: string(d.Scope), Grant: w.Grant})))
		}
	}
	d.grants = nil
	list, err := d.Admin.Effects(ctx, wire.ListQuery{Scope: string(d.Scope)})
	for _, effect := range list.Effects {
		if effect.Scope == d.Scope {
			errs = append(errs, errOf(d.Admin.ResolveEffect(ctx, effect.ID, wire.ResolveRequest{Outcome: wire.Failed, Reason: reason + ": no call was made"})))
		}
	}
	return errors.Join(append(errs, err, d.resume(ctx))...)
}

func (d *drill) value() string {
	d.writes++
	return fmt.Sprintf("write-%d", d.writes)
}

func (d *drill) accepted(ctx context.Context, w Worker) error {
	value := d.value()
	if err := d.probe.Write(ctx, w, value); err != nil {
		return fmt.Errorf("the owner's write failed: %w", err)
	}
	got, err := d.probe.Read(ctx)
	if err == nil && got != value {
		return fmt.Errorf("the owner wrote %q, but the receiver has %q", value, got)
	}
	return err
}

func (d *drill) rejected(ctx context.Context, at Store, w Worker, what string, right func(fence.Code) bool) error {
	return d.unchanged(ctx, at, what, func(ctx context.Context) error { return at.Write(ctx, w, d.value()) }, right)
}

// unchanged checks that try changes nothing and fails with the right code, since a timeout would not show a fence.
func (d *drill) unchanged(ctx context.Context, at Store, what string, try func(context.Context) error, right func(fence.Code) bool) error {
	before, err := at.Read(ctx)
	if err != nil {
		return err
	}
	refusal := try(ctx)
	after, err := at.Read(ctx)
	switch {
	case refusal == nil:
		return fmt.Errorf("%s was accepted", what)
	case err != nil:
		return err
	case after != before:
		return fmt.Errorf("%s changed %q to %q", what, before, after)
	case !right(fence.CodeOf(refusal)):
		return fmt.Errorf("%s failed, but not at the fence: %w", what, refusal)
	}
	d.saw("%s was rejected (%s) and changed nothing", what, fence.CodeOf(refusal))
	return nil
}

// refused wants B's acquire to fail with one of the codes.
func (d *drill) refused(ctx context.Context, codes ...fence.Code) error {
	_, err := d.acquire(ctx, d.b, briefly)
	if err == nil {
		return errors.New("B was granted the scope")
	}
	if !slices.Contains(codes, fence.CodeOf(err)) {
		return fmt.Errorf("B's acquire failed for another reason: %w", err)
	}
	d.saw("with the hold lifted, B's acquire was still refused (%s)", fence.CodeOf(err))
	return nil
}
