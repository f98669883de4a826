package authority

import (
	"cmp"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// Setup is what a configuration file describes, as the ledger has it. It holds secrets.
type Setup struct {
	Targets       map[string]TargetSetup
	Policies      map[fence.Scope]wire.Policy
	Notifications map[string]Notification
}

// TargetSetup is one target's part of a [Setup].
type TargetSetup struct {
	wire.Target
	Source, Apply wire.TargetSource
	// Interrupted are the protections whose change did not finish.
	Interrupted []wire.Protection
}

// Setup returns the whole set-up to an admin.
func (a *Authority) Setup(id auth.Identity, operation string) (_ Setup, err error) {
	c := a.call(id, operation)
	defer c.done(&err)
	// A sealed ledger may be an old copy, whose set-up must not pass for the current one.
	if err := cmp.Or(c.installation(wire.Admin), a.confirmed()); err != nil {
		return Setup{}, err
	}
	s := Setup{map[string]TargetSetup{}, map[fence.Scope]wire.Policy{}, map[string]Notification{}}
	for _, t := range a.targets.all {
		s.Targets[t.Name] = TargetSetup{t.view(), t.Source, t.Apply, slices.Clone(t.changing())}
	}
	for p := range a.policies.overlapping(fence.Root) {
		s.Policies[p.Prefix] = p
	}
	for _, o := range a.outboxes.all {
		s.Notifications[o.Name] = o.Notification
	}
	return s, nil
}

// ValidTargetName checks the name of a new target.
func ValidTargetName(name string) error {
	if name == wire.DocumentsReceiver {
		return fence.Errorf(fence.Invalid, "name %s is that of the built-in receiver; choose another", name)
	}
	return ValidName("name", name)
}

// ValidRetention checks how long a target is to keep each change.
func ValidRetention(retain time.Duration) error {
	if retain < MinRetention || retain > maxTokenTTL {
		return fence.Errorf(fence.Invalid, "retain must be from 1h to %dd", maxTokenTTL/(24*time.Hour))
	}
	return nil
}

// SetupFits checks the numbers of targets, policies and notifications that an installation is to have.
func SetupFits(targets, policies, notifications int) error {
	if targets > maxTargets || policies > maxPolicies || notifications > maxNotifications {
		return fence.Errorf(fence.TooLarge, "with those that the server has, that makes %d targets, %d policies and %d notifications; the limits are %d, %d and %d",
			targets, policies, notifications, maxTargets, maxPolicies, maxNotifications)
	}
	return nil
}
