package authority

import (
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	// auditAge is how old a target's audit may grow while nothing happens.
	auditAge = 30 * time.Second
	// maxGapsKept bounds the gaps whose text is kept for one target. The others count in every hold there.
	maxGapsKept = 2 * maxProtections
	// checkUnprotected is the finding that a worker can write resources which have no protection.
	checkUnprotected = "unprotected"
)

// AuditTask is an audit that the server makes by itself, so that a hold can name the gaps without waiting for one.
type AuditTask struct {
	Target      string
	Protections []wire.Protection

	began Now
	// changed and newestHold are the target's last change and the last hold, when it began.
	changed, newestHold fence.Epoch
}

// audit is what this run of the server has learnt from auditing a target.
type audit struct {
	// tried is the last audit that ended, and found the last one that succeeded.
	tried, found AuditTask
	failed       bool
	gaps         []gap
	unkept       int
}

// gap is a way around the fence, and the scope in which it is one.
type gap struct {
	scope fence.Scope
	wire.Finding
}

// AuditsDue returns an audit for each target that answers, and whose last one is old or came before a change or a hold.
func (a *Authority) AuditsDue() (due []AuditTask) {
	for _, t := range a.targets.all {
		if state, _ := t.connection(); state != wire.Ready || t.Retired || t.Missing || t.isGate() || len(t.Protections) == 0 {
			continue
		}
		last := t.audit.tried
		current := last.changed == t.Changed && last.newestHold == a.holds.newest && a.now.Mono-last.began.Mono < auditAge
		// A change or a hold goes first, and has the target to itself.
		if !current && t.Changing == nil && (t.acknowledged(a.holds.newest) || t.acknowledged(t.link.wanted)) {
			due = append(due, AuditTask{Target: t.Name, Protections: t.Protections, began: a.now, changed: t.Changed, newestHold: a.holds.newest})
		}
	}
	return due
}

// BeginAudit returns the task for an audit that a person has asked for.
func (a *Authority) BeginAudit(name string) AuditTask {
	t, err := a.targets.get(name)
	if err != nil {
		return AuditTask{Target: name}
	}
	return AuditTask{Target: name, Protections: t.Protections, began: a.now, changed: t.Changed, newestHold: a.holds.newest}
}

// AuditDone takes the outcome of an audit. After a failure the gaps of the one before it stand.
func (a *Authority) AuditDone(task AuditTask, findings []wire.Finding, failure error) {
	t, err := a.targets.get(task.Target)
	if err != nil || task.changed < t.Added || task.began.Mono < t.audit.tried.began.Mono {
		return
	}
	if t.audit.tried, t.audit.failed = task, failure != nil; failure != nil {
		return
	}
	t.audit = audit{tried: task, found: task}
	scopes := map[string]fence.Scope{}
	for _, p := range task.Protections {
		scopes[p.Resource] = prefixOf(p)
	}
	for _, f := range findings {
		switch scope, protected := scopes[f.Resource]; {
		case f.Severity != wire.Gap:
		case len(t.audit.gaps) == maxGapsKept:
			t.audit.unkept++
		case protected:
			t.audit.gaps = append(t.audit.gaps, gap{scope, f})
		default:
			t.audit.gaps = append(t.audit.gaps, gap{fence.Root, f})
		}
	}
}

func (t *targetState) audited() bool { return !t.audit.failed && t.audit.found.changed == t.Changed }

// addGaps adds the target's gaps in some scopes to a hold's coverage, and lists them until that has limit.
func (t *targetState) addGaps(c *wire.Coverage, scopes []fence.Scope, limit int) {
	c.Gaps += t.audit.unkept
	for _, g := range t.audit.gaps {
		if !slices.ContainsFunc(scopes, g.scope.Overlaps) {
			continue
		}
		if c.Gaps++; len(c.Findings) < limit {
			c.Findings = append(c.Findings, wire.TargetGap{Target: t.Name, AuditedAt: t.audit.found.began.Wall, Finding: g.Finding})
		}
	}
}
