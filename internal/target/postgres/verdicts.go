package postgres

import (
	"fmt"
	"sync"

	"github.com/picket/picket/wire"
)

// tablesPerPoll is how many intact tables one poll inspects again.
const tablesPerPoll = 16

// verdict is what an inspection found of one protection. It is zero if none is installed.
type verdict struct {
	Digest, Fault string
	// Child is a table that inherits from the protected one and has no protection.
	Child string
	// Outdated says that an older format's triggers are installed.
	Outdated bool
}

// fault says what is wrong with the protection's own triggers, or nothing.
func (v verdict) fault(p wire.Protection) string {
	switch {
	case v.Digest == "":
		return "the fence's triggers are not installed"
	case v.Digest != digest(p):
		return "the installed protection has another scope, mode or list of exempt logins"
	default:
		return v.Fault
	}
}

// trouble says why the fence cannot vouch for a table and what to do, or nothing.
func (v verdict) trouble(p wire.Protection) string {
	if fault := v.fault(p); fault != "" {
		return fault + "; " + remedy(fault)
	}
	if v.Child != "" {
		return fmt.Sprintf("its rows in the child table %[1]s can be written without a grant; protect %[1]s too", v.Child)
	}
	return ""
}

// remedy says what clears a fault. A protection is kept by name, so protecting
// a renamed table leaves the old name's fault standing.
func remedy(fault string) string {
	if fault == "the table was dropped or renamed" { // from picket.fault
		return "protect its new name, if it has one, then unprotect the old"
	}
	return "run picket protect again"
}

// verdicts keeps the last inspection of each table, so that a poll costs the database about the same
// however many there are. Polls take the intact ones in turn. A hold has all of them inspected.
type verdicts struct {
	mu    sync.Mutex
	known map[string]verdict
	// changed has the tables that were protected or unprotected since they were last due.
	changed map[string]bool
	turn    int
}

// due picks the tables to inspect: all of them, or those that are new, changed or in trouble and the next few in turn.
func (v *verdicts) due(protections []wire.Protection, all bool) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	resources := []string{}
	for i, p := range protections {
		inTurn := (i+len(protections)-v.turn%len(protections))%len(protections) < tablesPerPoll
		if all || inTurn || v.changed[p.Resource] || v.known[p.Resource].trouble(p) != "" {
			resources = append(resources, p.Resource)
			delete(v.changed, p.Resource)
		}
	}
	v.turn += tablesPerPoll
	return resources
}

func (v *verdicts) learn(due []string, found map[string]verdict) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.known == nil {
		v.known = map[string]verdict{}
	}
	for _, resource := range due {
		v.known[resource] = found[resource]
	}
}

// forget makes a table due at the next look.
func (v *verdicts) forget(resource string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = map[string]bool{}
	}
	v.changed[resource] = true
}

func (v *verdicts) trouble(p wire.Protection) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.known[p.Resource].trouble(p)
}

// outdated reports whether a table has an older format's triggers, intact.
func (v *verdicts) outdated(p wire.Protection) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.known[p.Resource].Outdated && v.known[p.Resource].fault(p) == ""
}
