package authority

import (
	"cmp"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

const maxTargets = 256

// Connection says how to reach a target. Added changes whenever the rest does.
type Connection struct {
	Name, Kind, Address string
	Source              wire.TargetSource
	Added               fence.Epoch
	// Apply is the URL of the ordinary login as which an undo writes, if one was given.
	Apply        wire.TargetSource
	ApplyAddress string
	// Cooperative is as in the kind's driver, and Key is the [Authority.TargetKey].
	Cooperative bool
	Key         string
}

// TargetKey returns the secret by which a target knows this installation's servers.
func (a *Authority) TargetKey(name string) string { return a.mac("target", name) }

// Connections lists the targets to keep in step.
func (a *Authority) Connections() (list []Connection) {
	for _, t := range a.targets.all {
		if !t.Retired && !t.Missing {
			if t.key == "" {
				t.key = a.TargetKey(t.Name)
			}
			list = append(list, Connection{
				Name: t.Name, Kind: t.Kind, Address: t.Address, Source: t.Source, Added: t.Added,
				Apply: t.Apply, ApplyAddress: t.ApplyAddress, Cooperative: t.Cooperative, Key: t.key,
			})
		}
	}
	return list
}

// MayAddTarget authorises a new target, before anything is installed in it.
func (a *Authority) MayAddTarget(id auth.Identity, name string) (err error) {
	c := a.call(id, "target add")
	defer c.done(&err)
	if err := cmp.Or(c.installation(wire.Admin), ValidTargetName(name), a.Ready()); err != nil {
		return err
	}
	if _, exists := a.targets.search(name); !exists && len(a.targets.all) >= maxTargets {
		return fence.Errorf(fence.TooLarge, "There are %d targets, which is the limit. Remove one first.", maxTargets)
	}
	return nil
}

// AddTarget records a target in which the fence is installed. For a known name it
// changes the connection alone: what the target has acknowledged still binds it.
// Its apply URL stays unless conn has another.
func (a *Authority) AddTarget(id auth.Identity, conn Connection) error {
	if err := a.MayAddTarget(id, conn.Name); err != nil {
		return err
	}
	t, err := a.targets.get(conn.Name)
	if err != nil {
		t = &targetState{Name: conn.Name, Kind: conn.Kind}
	}
	if t.Kind != conn.Kind {
		return fence.Errorf(fence.KeyReused, "%s is a %s target. Choose another name for a %s one.", t.Name, t.Kind, conn.Kind)
	}
	t.Address, t.Source, t.Missing, t.Retired = conn.Address, conn.Source, false, false
	if t.isGate() {
		a.usesGates()
	}
	if t.Cooperative = conn.Cooperative; t.Cooperative {
		a.head.Version = max(a.head.Version, proposalsFormat)
	}
	detail := t.Address
	if conn.Apply != (wire.TargetSource{}) {
		t.Apply, t.ApplyAddress = conn.Apply, conn.ApplyAddress
		detail += ", applying as " + t.ApplyAddress
	}
	t.Added = a.targetChanged(t, wire.Event{Kind: wire.EventTargetChanged, Actor: id.Name, State: "added", Detail: detail})
	t.link = link{reset: true, wanted: t.Added}
	a.storeTarget(t)
	return nil
}

func (a *Authority) targetChanged(t *targetState, e wire.Event) fence.Epoch {
	e.Target = t.Name
	t.Changed = a.change(e)
	a.targets.put(t, a.Epoch())
	a.storeTarget(t)
	a.targets.resend(t, a.Epoch())
	a.noteAcks(t)
	a.queue.recheck(fence.Root)
	return t.Changed
}

// target finds a target and allows the caller on the whole installation.
func (c *call) target(name string, roles ...wire.Role) (*targetState, error) {
	if err := c.installation(roles...); err != nil {
		return nil, err
	}
	t, err := c.a.targets.get(name)
	if err == nil {
		c.subject = name
	}
	return t, err
}

// TargetFor authorises work on a target that the server does outside a step.
func (a *Authority) TargetFor(id auth.Identity, operation, name string, roles ...wire.Role) (_ wire.Target, err error) {
	c := a.call(id, operation)
	defer c.done(&err)
	t, err := c.target(name, roles...)
	if err != nil {
		return wire.Target{}, err
	}
	return t.view(), nil
}

// Target returns a target's state, and whether it is about to acknowledge the changes up to an epoch.
func (a *Authority) Target(name string, epoch fence.Epoch) (_ wire.Target, settling bool) {
	t, err := a.targets.get(name)
	if err != nil {
		return wire.Target{}, false
	}
	return t.view(), a.trusted() && t.settling(epoch)
}

// Targets lists the targets that bear on the caller's prefixes.
func (a *Authority) Targets(id auth.Identity) (_ wire.TargetList, err error) {
	c := a.call(id, "target list")
	defer c.done(&err)
	list := wire.TargetList{Targets: []wire.Target{}}
	if err := c.role(Staff...); err != nil {
		return list, err
	}
	for _, t := range a.targets.all {
		if id.Covers(fence.Root) {
			list.Targets = append(list.Targets, t.view())
		} else if slices.ContainsFunc(id.Scopes, t.covers) {
			list.Targets = append(list.Targets, t.viewWithin(id))
		}
	}
	return list, nil
}

// viewWithin leaves out a target's addresses, and what it protects beyond an identity's prefixes.
func (t *targetState) viewWithin(id auth.Identity) wire.Target {
	v := t.view()
	v.Address, v.ApplyAddress = "", ""
	for _, prefix := range id.Scopes { // an obstacle elsewhere is another team's, and names its table
		if v.State, v.Detail = t.shownState(prefix); v.State == wire.Obstructed {
			break
		}
	}
	v.Prefixes = slices.DeleteFunc(v.Prefixes, func(prefix fence.Scope) bool { return !id.Overlaps(prefix) })
	v.Protections = slices.DeleteFunc(v.Protections, func(p wire.Protection) bool { return !id.Overlaps(prefixOf(p)) })
	return v
}

// RetireTarget records an operator's word that a target is gone for good.
func (a *Authority) RetireTarget(id auth.Identity, name, reason string) (_ wire.Target, err error) {
	c := a.call(id, "target retire")
	defer c.done(&err)
	t, err := c.target(name, wire.Operator, wire.Recovery)
	if err = cmp.Or(err, validReason(reason), a.Ready()); err != nil {
		return wire.Target{}, err
	}
	if state, _ := t.state(fence.Root); state == wire.Ready {
		if t.isGate() {
			return wire.Target{}, fence.Errorf(fence.Invalid, "The gate %s needs no retiring, since holds wait only for its permits. Resolve those (picket permit list --target %[1]s), then unprotect and remove it.", name)
		}
		return wire.Target{}, fence.Errorf(fence.Invalid, "The target %s answers, and its open grants would stay open. Unprotect and remove it, or first close it: picket target seal URL", name)
	}
	if !t.Retired {
		t.Retired, t.Restored = true, nil
		a.targetChanged(t, wire.Event{Kind: wire.EventTargetChanged, Actor: id.Name, State: wire.Retired, Reason: reason})
		for _, x := range slices.Collect(a.actions.overlapping(fence.Root)) {
			if x.Request.Target == name && x.State == wire.Active {
				a.moveAction(x, wire.Unknown, id.Name, reason, "its target was retired")
			}
		}
	}
	return t.view(), nil
}

// MayRemoveTarget authorises a removal, before the fence is uninstalled.
func (a *Authority) MayRemoveTarget(id auth.Identity, name string) (_ wire.Target, err error) {
	c := a.call(id, "target remove")
	defer c.done(&err)
	t, err := c.target(name, wire.Admin)
	if err = cmp.Or(err, a.Ready()); err != nil {
		return wire.Target{}, err
	}
	if !t.Retired && (len(t.Protections) > 0 || t.Changing != nil || t.Missing) {
		return wire.Target{}, fence.Errorf(fence.Invalid, "The target %s still protects %v. Unprotect each resource first; if the target is gone, retire it.", name, t.prefixes)
	}
	if count := a.permitsAt(t); count > 0 {
		return wire.Target{}, fence.Errorf(fence.Unreconciled, "The gate %s has %d permits that are open or unknown. Settle them first: picket permit list --target %[1]s", name, count)
	}
	return t.view(), nil
}

// RemoveTarget forgets a target that protects nothing, or is retired.
func (a *Authority) RemoveTarget(id auth.Identity, name string) error {
	if _, err := a.MayRemoveTarget(id, name); err != nil {
		return err
	}
	a.targets.remove(name)
	a.remove(kindTarget, name)
	a.change(wire.Event{Kind: wire.EventTargetChanged, Actor: id.Name, Target: name, State: "removed"})
	a.queue.recheck(fence.Root)
	return nil
}

// TakeOverTarget is [Authority.AddTarget] for a copy that has just been taken from another installation. If
// the name stood for an earlier copy, what that one acknowledged no longer counts, and it needs no admit.
func (a *Authority) TakeOverTarget(id auth.Identity, conn Connection) error {
	if err := a.AddTarget(id, conn); err != nil {
		return err
	}
	t, _ := a.targets.get(conn.Name)
	a.targetChanged(t, wire.Event{Kind: wire.EventAdmitted, Actor: id.Name, Detail: "taken over as a copy of another installation's target"})
	a.readmit(t)
	a.noteAcks(t)
	return nil
}
