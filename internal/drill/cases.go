package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// challenge is a case. It starts once A owns the scratch scope and has written there, which shows that the path works.
type challenge struct {
	name, title string
	run         func(d *drill, ctx context.Context, a Worker) error
}

var cases = []challenge{
	{"permitted_write", "The owner writes", (*drill).permittedWrite},
	{"stale_write", "A's request arrives after B is activated and before B writes", (*drill).staleWrite},
	{"copied_epoch", "A copies the current epoch into its request", (*drill).copiedEpoch},
	{"partial_hold", "A hold cannot be installed", (*drill).partialHold},
	{"open_effect", "An effect began before the hold", (*drill).openEffect},
	{"other_path", "A takes another write path", (*drill).otherPath},
	{"restored_receiver", "The receiver is restored from an old copy", (*drill).restoredReceiver},
}

func (d *drill) permittedWrite(_ context.Context, a Worker) error {
	d.saw("A's write under epoch %d was accepted and read back", a.Grant.Epoch())
	if p, ok := d.probe.(StandIn); ok {
		d.saw("%s", p.Untested())
	}
	return nil
}

func (d *drill) staleWrite(ctx context.Context, a Worker) error {
	b, err := d.handOver(ctx)
	if err != nil {
		return err
	}
	d.saw("B was activated with epoch %d and has not written", b.Grant.Epoch())
	if err := d.rejected(ctx, d.probe, a, "A's write", fence.Code.Fenced); err != nil {
		return err
	}
	return d.accepted(ctx, b)
}

func (d *drill) copiedEpoch(ctx context.Context, a Worker) error {
	b, err := d.handOver(ctx)
	if err != nil {
		return err
	}
	a.Grant = fence.NewGrant(b.Grant.Epoch(), a.Grant.Secret())
	if err := d.rejected(ctx, d.probe, a, fmt.Sprintf("A's write with B's epoch %d", b.Grant.Epoch()), fence.Code.Fenced); err != nil {
		return err
	}
	return d.accepted(ctx, b)
}

func (d *drill) partialHold(ctx context.Context, a Worker) error {
	repair, err := d.probe.Obstruct(ctx, a)
	if err != nil {
		return err
	}
	err = d.staysClosed(ctx)
	if repair != nil {
		err = errors.Join(err, repair(ctx))
	}
	if err = errors.Join(err, errOf(d.Admin.Protect(ctx, d.Target, *d.protect))); err != nil {
		return err
	}
	if _, err = d.own(ctx, d.b); err != nil {
		return err
	}
	d.saw("once the target was repaired, B was granted and wrote")
	return d.rejected(ctx, d.probe, a, "A's write", fence.Code.Fenced)
}

// staysClosed holds the obstructed scope, and lifts the hold again so that only
// the obstacle stands in B's way.
func (d *drill) staysClosed(ctx context.Context) error {
	hold, err := d.hold(ctx, briefly)
	if err == nil && hold.Containment != wire.Full {
		hold, err = d.awaitVerdict(ctx)
	}
	if err != nil {
		return err
	}
	if hold.Containment != wire.Partial {
		return fmt.Errorf("the hold's containment is %s although the target cannot enforce it", hold.Containment)
	}
	d.saw("the hold is partial: %s is %s", d.Target, d.part(hold).State)
	if err := d.vacate(ctx); err != nil {
		return err
	}
	return d.refused(ctx, fence.Unavailable, fence.ScopeBusy)
}

func (d *drill) openEffect(ctx context.Context, a Worker) error {
	effect, err := a.Client.BeginEffect(ctx, wire.EffectRequest{Scope: string(d.Scope), Grant: a.Grant, Key: "drill", Description: "A drill: no call is made"})
	if err != nil {
		return err
	}
	hold, err := d.contain(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(hold.Outstanding, func(o wire.Outstanding) bool { return o.ID == effect.ID && o.State == wire.Unknown }) {
		return fmt.Errorf("the hold does not list the effect as unknown; it lists %v", hold.Outstanding)
	}
	d.saw("the hold lists the effect as outstanding and unknown")
	if err := d.resume(ctx); err != nil {
		return err
	}
	if err := d.refused(ctx, fence.Unreconciled); err != nil {
		return err
	}
	if err := d.vacate(ctx); err != nil {
		return err
	}
	if _, err = d.own(ctx, d.b); err == nil {
		d.saw("once the effect was resolved, B was granted and wrote")
	}
	return err
}

func (d *drill) otherPath(ctx context.Context, a Worker) error {
	if _, err := d.contain(ctx); err != nil {
		return err
	}
	var gaps []error
	for _, path := range d.probe.Detours(a) {
		blocked := func(code fence.Code) bool { return code.Fenced() || code == fence.Forbidden }
		gaps = append(gaps, d.unchanged(ctx, d.probe, path.Name, path.Try, blocked))
	}
	if d.protect != nil {
		gaps = append(gaps, d.audit(ctx))
	}
	return errors.Join(gaps...)
}

// audit covers the real tables and objects, on which nothing may be tried.
func (d *drill) audit(ctx context.Context) error {
	audit, err := d.Admin.Audit(ctx, d.Target)
	if err != nil {
		return err
	}
	var gaps []error
	for _, finding := range audit.Findings {
		if finding.Severity == wire.Gap {
			gaps = append(gaps, fmt.Errorf("gap (%s) in %s: %s", finding.Check, cmp.Or(finding.Resource, d.Target), finding.Detail))
		}
	}
	d.saw("picket audit %s: gaps %d, notes %d", d.Target, len(gaps), len(audit.Findings)-len(gaps))
	return errors.Join(gaps...)
}

func (d *drill) restoredReceiver(ctx context.Context, a Worker) error {
	restored, err := d.probe.Copy(ctx)
	if err != nil {
		return err
	}
	if _, err := d.contain(ctx); err != nil {
		return err
	}
	d.saw("a copy was taken while A's grant was open, and then the scope was held")
	return d.rejected(ctx, restored, a, "A's write to the copy", func(code fence.Code) bool { return code == fence.ReceiverSealed })
}
