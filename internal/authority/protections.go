package authority

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// Bounds on protections.
const (
	maxProtections = 1000
	// MaxProtections is how many one target can have.
	MaxProtections = maxProtections
	// maxNames bounds each of a protection's lists of logins or columns.
	maxNames = 64
)

// ValidProtection checks what every kind of target asks of a protection, and returns it in canonical form.
func ValidProtection(req wire.ProtectRequest) (wire.Protection, error) {
	p := wire.Protection{
		Resource: req.Resource, Mode: cmp.Or(req.Mode, wire.Enforce), Record: req.Record,
		Exempt: sortedSet(req.Exempt), ExemptMarked: sortedSet(req.ExemptMarked), Ignore: sortedSet(req.Ignore), Omit: sortedSet(req.Omit),
	}
	err := cmp.Or(
		validNames("exempt", p.Exempt), validNames("exempt_marked", p.ExemptMarked), validNames("ignore", p.Ignore), validNames("omit", p.Omit),
		inOneOnly("exempt", p.Exempt, "exempt_marked", p.ExemptMarked), inOneOnly("ignore", p.Ignore, "omit", p.Omit),
		ValidKey("resource", p.Resource, maxReason), ValidKey("scope", req.Scope, maxReason), oneOf("mode", p.Mode, wire.Enforce, wire.Observe),
	)
	if err != nil {
		return p, err
	}
	if !p.Record && len(p.Ignore)+len(p.Omit) > 0 {
		return p, fence.Errorf(fence.Invalid, "ignore and omit say how a record is kept, so they need record (--record) too")
	}
	template, err := fence.ParseTemplate(req.Scope)
	p.Scope = template.String()
	return p, err
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func validNames(field string, names []string) error {
	if len(names) > maxNames {
		return fence.Errorf(fence.Invalid, "%s has %d names; the limit is %d", field, len(names), maxNames)
	}
	for _, name := range names {
		if err := ValidKey(field, name, maxKey); err != nil {
			return err
		}
	}
	return nil
}

// inOneOnly refuses a name that is in both of two lists which contradict each other.
func inOneOnly(field string, names []string, otherField string, others []string) error {
	for _, name := range names {
		if slices.Contains(others, name) {
			return fence.Errorf(fence.Invalid, "%.128q is in both %s and %s; give it in one", name, field, otherField)
		}
	}
	return nil
}

// Protections returns one protection for each resource of a target. Those whose change did not finish come first.
func (a *Authority) Protections(name string) []wire.Protection {
	t, err := a.targets.get(name)
	if err != nil {
		return nil
	}
	return append(t.changing(), slices.DeleteFunc(slices.Clone(t.Protections), func(p wire.Protection) bool { return t.isChanging(p.Resource) })...)
}

// Interrupted returns the resources of a target whose change did not finish.
func (a *Authority) Interrupted(name string) (resources []string) {
	if t, err := a.targets.get(name); err == nil {
		for _, p := range t.changing() {
			resources = append(resources, p.Resource)
		}
	}
	return resources
}

// BeginProtection announces that protections, each of another resource, are about to be installed or removed.
func (a *Authority) BeginProtection(id auth.Identity, name string, protections ...wire.Protection) (err error) {
	c := a.call(id, "protect")
	defer c.done(&err)
	t, err := c.target(name, wire.Admin)
	if err = cmp.Or(err, a.Ready()); err != nil {
		return err
	}
	others := withoutResources(t.changing(), protections)
	if len(others) > 0 && len(others) == len(t.changing()) {
		return fence.Errorf(fence.Unreconciled, "A change to %s at %s was interrupted. First run protect or unprotect for it again.", t.changeName(), name)
	}
	if added := len(withoutResources(protections, t.Protections)); added > 0 && len(t.Protections)+added > maxProtections {
		return fence.Errorf(fence.TooLarge, "%s has %d protections, and the limit is %d.", name, len(t.Protections), maxProtections)
	}
	t.setChanging(slices.Concat(protections, others))
	if len(t.AlsoChanging) > 0 || slices.ContainsFunc(protections, func(p wire.Protection) bool { return p.Record || len(p.ExemptMarked) > 0 }) {
		a.head.Version = max(a.head.Version, undoFormat)
	}
	a.beginRecord(t, protections)
	a.protectionsChanged(t, id.Name, protections, "changing")
	return nil
}

// withoutResources returns the protections whose resources the others do not have.
func withoutResources(protections, others []wire.Protection) []wire.Protection {
	return slices.DeleteFunc(slices.Clone(protections), func(p wire.Protection) bool { return hasResource(others, p.Resource) })
}

// The ways in which a change to a protection ends.
const (
	Protected   = "protected"
	Unprotected = "unprotected"
	Abandoned   = "abandoned"
)

// EndProtection records how the announced change ended for some of its protections.
func (a *Authority) EndProtection(id auth.Identity, name, result string, protections ...wire.Protection) {
	t, err := a.targets.get(name)
	if err != nil {
		return
	}
	ended := slices.DeleteFunc(t.changing(), func(p wire.Protection) bool { return !hasResource(protections, p.Resource) })
	t.setChanging(withoutResources(t.changing(), ended))
	if result == Protected {
		a.noteLateRecords(t, ended)
	}
	if result != Abandoned {
		t.Protections = withoutResources(t.Protections, ended)
		t.Unlisted = slices.DeleteFunc(t.Unlisted, func(prefix fence.Scope) bool {
			return slices.ContainsFunc(ended, func(p wire.Protection) bool { return prefix == prefixOf(p) })
		})
	}
	if result == Protected {
		t.Protections = append(t.Protections, ended...)
		// Protecting may have mended these. Until the next audit a hold says that there has been none.
		t.audit.gaps = slices.DeleteFunc(t.audit.gaps, func(g gap) bool { return hasResource(ended, g.Resource) || g.Check == checkUnprotected })
	}
	a.protectionsChanged(t, id.Name, ended, result)
}

// protectionsChanged leaves an event for each protection, and stores the target once, with the last.
func (a *Authority) protectionsChanged(t *targetState, by string, protections []wire.Protection, state string) {
	for i, p := range protections {
		e := wire.Event{Kind: wire.EventProtectionChanged, Target: t.Name, Scope: prefixOf(p), Actor: by, Subject: p.Resource, State: state, Detail: settingsOf(p)}
		if i < len(protections)-1 {
			a.change(e)
		} else {
			a.targetChanged(t, e)
		}
	}
}

func settingsOf(p wire.Protection) string {
	detail := fmt.Sprintf("scope %s, mode %s, exempt %v", p.Scope, p.Mode, p.Exempt)
	if len(p.ExemptMarked) > 0 {
		detail += fmt.Sprintf(", exempt when marked %v", p.ExemptMarked)
	}
	if p.Record {
		detail += fmt.Sprintf(", record, ignore %v, omit %v", p.Ignore, p.Omit)
	}
	return detail
}
