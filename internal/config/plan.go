// Package config compares an installation with a configuration file, and writes one from it.
//
// A plan checks everything that it can before anything changes, also at the targets. It changes
// nothing itself: its steps are ordinary requests, so a file can do only what the commands can.
package config

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// maxMistakes bounds a reply about a file that is wrong throughout.
const maxMistakes = 50

// Host is what a plan needs of the server.
type Host interface {
	// Resolve reads a target's URL and finds its driver.
	Resolve(source wire.TargetSource) (target.Driver, string, error)
	// Look calls look with the target that a request would add, or with the known one if request has only a name.
	Look(ctx context.Context, request wire.TargetRequest, look func(context.Context, target.Target) error) error
	// Notification returns the settings that a request leads to.
	Notification(request wire.NotificationRequest, old authority.Notification) (authority.Notification, error)
}

type planner struct {
	host     Host
	have     authority.Setup
	plan     wire.ConfigPlan
	removals []wire.ConfigStep
	targetAt map[string]string // the file's targets by URL
}

// Plan returns the steps from what an installation has to what a configuration wants, or the configuration's
// mistakes. A target that cannot be asked is an error, since its part of the plan is then unknown.
func Plan(ctx context.Context, host Host, have authority.Setup, want wire.Config) (wire.ConfigPlan, error) {
	p := &planner{host: host, have: have, targetAt: map[string]string{}}
	if want.Version != wire.ConfigVersion {
		p.mistake(invalid("this Picket reads files that begin with version: %d", wire.ConfigVersion), "version")
		return p.finish(), nil
	}
	// Policies and notifications come first, so that a table is under its policy from the moment that it is protected.
	policies := p.policies(want.Policies)
	p.notifications(want.Notifications)
	p.mistake(authority.SetupFits(union(have.Targets, want.Targets), policies, union(have.Notifications, want.Notifications)))
	for _, name := range sortedKeys(want.Targets) {
		if err := p.target(ctx, name, want.Targets[name]); err != nil {
			return wire.ConfigPlan{}, err
		}
	}
	for _, name := range sortedKeys(have.Targets) {
		if _, wanted := want.Targets[name]; !wanted && have.Targets[name].State != wire.Retired {
			p.protections(have.Targets[name], name, nil)
			p.removals = append(p.removals, wire.ConfigStep{Op: wire.StepRemove, Kind: wire.ConfigTarget, Name: name,
				Weakens: []string{"the fence is uninstalled there, with its receipts and its record of changes"}})
		}
	}
	return p.finish(), nil
}

func (p *planner) finish() wire.ConfigPlan {
	if len(p.plan.Mistakes) > 0 {
		return wire.ConfigPlan{Mistakes: p.plan.Mistakes, Steps: []wire.ConfigStep{}}
	}
	p.plan.Steps = append(append([]wire.ConfigStep{}, p.plan.Steps...), p.removals...)
	return p.plan
}

// mistake notes an error at a place in the file, and reports whether there was one.
func (p *planner) mistake(err error, path ...string) bool {
	if err != nil && len(p.plan.Mistakes) < maxMistakes {
		p.plan.Mistakes = append(p.plan.Mistakes, wire.ConfigRemark{Path: append([]string{}, path...), Detail: fence.DetailOf(err)})
	}
	return err != nil
}

// step adds a step, unless it is a change with nothing to change.
func (p *planner) step(exists bool, s wire.ConfigStep) {
	if s.Op = wire.StepAdd; exists {
		s.Op = wire.StepChange
	}
	if !exists || len(s.Details) > 0 {
		p.plan.Steps = append(p.plan.Steps, s)
	}
}

// setting is one line of a step's details.
type setting struct {
	name      string
	old, want any
}

// details describes the settings that differ. For something new it leaves out the old values.
func details(exists bool, settings ...setting) (lines []string) {
	for _, s := range settings {
		// Lists are compared with their items quoted, since an item may have a comma.
		if fmt.Sprintf("%q", s.old) == fmt.Sprintf("%q", s.want) {
			continue
		}
		if exists {
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", s.name, shown(s.old), shown(s.want)))
		} else {
			lines = append(lines, s.name+": "+shown(s.want))
		}
	}
	return lines
}

func shown(value any) string {
	if list, ok := value.([]string); ok {
		return "[" + strings.Join(list, ", ") + "]"
	}
	return cmp.Or(fmt.Sprint(value), "none")
}

func invalid(format string, args ...any) error { return fence.Errorf(fence.Invalid, format, args...) }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// union counts the keys that either map has.
func union[K comparable, A, B any](a map[K]A, b map[K]B) int {
	count := len(a)
	for key := range b {
		if _, both := a[key]; !both {
			count++
		}
	}
	return count
}

func without(names []string, others ...[]string) []string {
	all := slices.Concat(others...)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(all, name) })
}
