package authority

import (
	"fmt"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// How many gaps a hold lists, and how many names one of its sentences does.
const (
	maxGapsListed  = 10
	maxNamesListed = 3
)

// coverage says what the containment of a hold's view rests on. It asks no target.
func (a *Authority) coverage(id auth.Identity, h *hold, v wire.Hold) wire.Coverage {
	c := wire.Coverage{Unknown: h.Unknown}
	listed := 0 // a gap's text tells a worker how to get around the fence
	if id.Has(Staff...) && id.Covers(fence.Root) {
		listed = maxGapsListed
	}
	fenced := []string{"the built-in documents"}
	c.Fenced = []string{wire.DocumentsReceiver}
	var drained, draining, waiting, audits, inForce []string
	for _, r := range v.Targets[1:] {
		t, _ := a.targets.get(r.Name)
		switch r.State {
		case wire.Retired:
		case wire.Acknowledged:
			fenced, c.Fenced = append(fenced, resourcesOf(r)), append(c.Fenced, r.Name)
		case wire.Drained:
			drained, c.Drained = append(drained, resourcesOf(r)), append(c.Drained, r.Name)
		case wire.Draining:
			draining = append(draining, resourcesOf(r))
		default:
			waiting = append(waiting, fmt.Sprintf("%s (%s)", r.Name, r.State))
		}
		if t.Retired || t.isGate() {
			continue
		}
		if t.link.inForce != "" {
			inForce = append(inForce, "In force at "+t.Name+": "+t.link.inForce)
		}
		c.Marked = c.Marked || slices.ContainsFunc(t.Protections, func(p wire.Protection) bool {
			return len(p.ExemptMarked) > 0 && slices.ContainsFunc(h.reach(), prefixOf(p).Overlaps)
		})
		if t.addGaps(&c, h.reach(), listed); t.audited() {
			audits = append(audits, r.Name+" at "+timestamp(t.audit.found.began.Wall))
		} else {
			c.Unaudited = append(c.Unaudited, r.Name)
		}
	}
	say := func(when bool, format string, args ...any) {
		if when {
			c.Summary = append(c.Summary, fmt.Sprintf(format, args...))
		}
	}
	say(h.Unknown && h.Scope != "", "This hold may have stopped nothing: no grant was open in %s, and no target, policy or earlier grant names it.", h.Scope)
	say(h.Unknown && h.Scope == "", "This hold may have stopped nobody: %s had no grant, and Picket cannot check that name.", h.Executor)
	say(h.Ended == 0, "Fenced: %s.", strings.Join(fenced, "; "))
	say(h.Ended > 0, "Fenced: %s. No write under a grant that it ended is still in flight there.", strings.Join(fenced, "; "))
	// A gate goes on serving other scopes and workers, so the sentences say which calls are held.
	held := "in " + string(h.Scope)
	if h.Scope == "" {
		held = "by " + h.Executor
	}
	say(len(drained) > 0, "Drained: %s. No call %s gets a permit there, and each earlier one has ended. "+
		"A call that goes around the gate, or that it passes as a read, is not stopped.", strings.Join(drained, "; "), held)
	say(len(draining) > 0, "Still draining: %s. No new call %s gets a permit there, but an earlier one may yet take effect. See them: picket permit list",
		strings.Join(draining, "; "), held)
	c.Summary = append(c.Summary, inForce...)
	say(len(waiting) > 0, "Not confirmed: %s.", someOf(waiting))
	say(c.Gaps > 0, "Gaps: a worker can get around the fence, in ways that this hold does not close. The latest audits found %d in its reach.", c.Gaps)
	say(c.Marked, "Marked sessions: a login that is exempt when marked still writes then, and a worker that shares it can mark itself.")
	say(len(audits) > 0, "Last audited: %s.", someOf(audits))
	say(len(c.Unaudited) > 0, "Not audited, so there may be gaps: %s.", someOf(c.Unaudited))
	say(true, "Nothing else is covered: not what is unprotected, not exempt logins or administrators, and not calls to services that have no gate.")
	return c
}

func resourcesOf(r wire.Receiver) string {
	if len(r.Resources) == 0 {
		return r.Name
	}
	names := make([]string, len(r.Resources))
	for i, resource := range r.Resources {
		names[i] = resource.Name
	}
	if len(names) == wire.MaxListed { // the list was cut, so its length is no count
		return strings.Join(names[:maxNamesListed], ", ") + " and many more at " + r.Name
	}
	return someOf(names) + " at " + r.Name
}

func someOf(names []string) string {
	if more := len(names) - maxNamesListed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamesListed], ", "), more)
	}
	return strings.Join(names, ", ")
}

// HoldReply is [Authority.HoldView] for the operator who placed the hold. If its name may be mistyped, it suggests another.
func (a *Authority) HoldReply(id auth.Identity, ref HoldRef) wire.Hold {
	v := a.HoldView(id, ref)
	switch c := &v.Coverage; {
	case !c.Unknown:
	case v.Executor != "":
		c.Nearest = a.nearestExecutor(id, v.Executor)
	default:
		c.Nearest = string(a.nearestScope(id, v.Scope))
	}
	if c := &v.Coverage; c.Nearest != "" {
		c.Summary[0] += " Did you mean " + c.Nearest + "?"
	}
	return v
}
