package authority

import (
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// targetState is a target as the ledger knows it.
type targetState struct {
	Name    string            `json:"name"`
	Kind    string            `json:"kind"`
	Address string            `json:"address"`
	Source  wire.TargetSource `json:"source"`
	// Apply, ApplyAddress and Cooperative are as in a [Connection].
	Apply        wire.TargetSource `json:"apply,omitzero"`
	ApplyAddress string            `json:"apply_address,omitempty"`
	Cooperative  bool              `json:"cooperative,omitempty"`
	// Added is the epoch of the last change to Source, Changed that of the last change to what it protects.
	Added   fence.Epoch `json:"added"`
	Changed fence.Epoch `json:"changed"`

	Protections []wire.Protection `json:"protections,omitempty"`
	// Changing is a protection that is being installed or removed. The target has the open
	// grants before it starts to reject writes, and until it is done no hold there is full.
	Changing *wire.Protection `json:"changing,omitempty"`
	// AlsoChanging are the others of a change to several protections.
	AlsoChanging []wire.Protection `json:"also_changing,omitempty"`
	// Unlisted are prefixes that the witness says it protects, and that a restored ledger had forgotten.
	Unlisted []fence.Scope `json:"unlisted,omitempty"`

	// Acked is the last position that it acknowledged. Finding it behind that proves a restore.
	Acked     fence.Position    `json:"acked"`
	Obstacles []target.Obstacle `json:"obstacles,omitempty"`
	Cursor    string            `json:"cursor,omitempty"`
	Record    RecordState       `json:"record,omitzero"`

	// Restored is set while it waits for an operator's admit, and Readmit from then until it has caught up.
	Restored *wire.Seal  `json:"restored,omitempty"`
	FoundAt  fence.Epoch `json:"found_at,omitempty"`
	Readmit  bool        `json:"readmit,omitempty"`
	// Missing is a target that only the witness remembered.
	Missing bool `json:"missing,omitempty"`
	Retired bool `json:"retired,omitempty"`

	// prefixes are the scopes that it protects: enforced those where it rejects
	// writes, and observed those where a protection only watches.
	prefixes, enforced, observed scopeSet
	// changingIn has the scopes of the protections that are changing.
	changingIn scopeSet
	key        string // its [Authority.TargetKey], once that has been asked for
	link       link
	audit      audit
}

// prefixOf returns the scope that a validated protection lies in.
func prefixOf(p wire.Protection) fence.Scope {
	template, _ := fence.ParseTemplate(p.Scope)
	return template.Prefix()
}

// notePrefixes works out again what the target protects.
func (t *targetState) notePrefixes() {
	enforced, observed := slices.Clone(t.Unlisted), []fence.Scope{}
	for _, p := range t.allProtections() {
		if p.Mode == wire.Observe {
			observed = append(observed, prefixOf(p))
		} else {
			enforced = append(enforced, prefixOf(p))
		}
	}
	t.prefixes = newScopeSet(slices.Concat(enforced, observed)...)
	t.enforced, t.observed = newScopeSet(enforced...), newScopeSet(observed...)
	var changing []fence.Scope
	for _, p := range t.changing() {
		changing = append(changing, prefixOf(p))
	}
	t.changingIn = newScopeSet(changing...)
}

// allProtections includes those whose change has not finished.
func (t *targetState) allProtections() []wire.Protection {
	return slices.Concat(t.Protections, t.changing())
}

// changing returns the protections that are being installed or removed.
func (t *targetState) changing() []wire.Protection {
	if t.Changing == nil {
		return nil
	}
	return append([]wire.Protection{*t.Changing}, t.AlsoChanging...)
}

func (t *targetState) setChanging(protections []wire.Protection) {
	if t.Changing, t.AlsoChanging = nil, nil; len(protections) > 0 {
		t.Changing, t.AlsoChanging = &protections[0], protections[1:]
	}
}

func (t *targetState) isChanging(resource string) bool {
	return t.Changing != nil && (t.Changing.Resource == resource || hasResource(t.AlsoChanging, resource))
}

func (t *targetState) unfinishedChange() string {
	return "a change to the protection of " + t.changeName() + " has not finished; if it was interrupted, run it again"
}

// changeName names the resources that are changing.
func (t *targetState) changeName() string {
	if more := len(t.AlsoChanging); more > 0 {
		return fmt.Sprintf("%s and %d more", t.Changing.Resource, more)
	}
	return t.Changing.Resource
}

func hasResource(protections []wire.Protection, resource string) bool {
	return slices.ContainsFunc(protections, func(p wire.Protection) bool { return p.Resource == resource })
}

func (a *Authority) storeTarget(t *targetState) { a.put(kindTarget, t.Name, t) }

// covers reports whether the target protects anything that overlaps a scope.
func (t *targetState) covers(scope fence.Scope) bool { return t.prefixes.overlaps(scope) }

func (t *targetState) coversAny(scopes []fence.Scope) bool {
	return slices.ContainsFunc(scopes, t.covers)
}

// opens reports whether a grant is open at the target. An approved one opens only where
// its action says, and a supervising one nowhere.
func (t *targetState) opens(g *grant) bool {
	return !t.Retired && !g.Supervise && t.coversAny(g.scopes) && (g.Request == nil || g.Request.Target == t.Name)
}

func (t *targetState) entry(g *grant) fence.Entry {
	e := g.Entry
	e.Login = g.Logins[t.Name]
	return e
}

// enforces is false where the target only observes, so that trying Picket out blocks nobody.
func (t *targetState) enforces(scope fence.Scope) bool { return t.enforced.overlaps(scope) }

func (t *targetState) acknowledged(epoch fence.Epoch) bool {
	return t.isGate() || !t.Readmit && t.Acked.Epoch >= epoch
}

// broken returns the recorded reason why the target cannot vouch for some scopes, if there is one.
func (t *targetState) broken(scopes ...fence.Scope) (state, detail string) {
	switch {
	case t.Retired:
		return wire.Retired, "an operator declared it gone; it has acknowledged nothing"
	case t.Missing:
		return wire.Missing, "the witness lists it and the restored ledger does not; run picket target add with its name, or picket target retire"
	case t.Restored != nil:
		return wire.Sealed, t.Restored.Detail + "; after checking it, run: picket admit --target " + t.Name + " --reason TEXT"
	}
	for _, o := range t.Obstacles {
		if slices.ContainsFunc(scopes, o.Scope.Overlaps) {
			return wire.Obstructed, o.Detail
		}
	}
	return "", ""
}

// state returns the target's condition as it bears on a scope.
func (t *targetState) state(scope fence.Scope) (state, detail string) {
	if state, detail = t.broken(scope); state != "" {
		return state, detail
	}
	return t.connection()
}

// connection says whether the target answers and has caught up.
func (t *targetState) connection() (state, detail string) {
	switch l := &t.link; {
	case t.isGate():
	case l.trouble != "":
		return wire.Unreachable, l.trouble
	case l.seen == nil:
		return wire.Pending, "it has not answered yet"
	case l.seen.Seal != target.Unsealed || t.Readmit:
		return wire.Pending, "it is sealed until it has caught up"
	}
	return wire.Ready, ""
}

// shownState is the state that people see. A target whose call is overdue, or that withholds a
// receipt, is shown as unreachable, but requests go on using it until a read or a write has failed.
func (t *targetState) shownState(scope fence.Scope) (state, detail string) {
	switch state, detail = t.state(scope); {
	case state != wire.Ready && state != wire.Pending:
	case t.link.noReceipt != "":
		return wire.Unreachable, "the receipt of an action cannot be read: " + t.link.noReceipt
	case t.link.overdue:
		return wire.Unreachable, "it is slow to answer, or has stopped answering"
	}
	return state, detail
}

func (t *targetState) settling(epoch fence.Epoch) bool {
	return !t.Retired && !t.Missing && t.Restored == nil && t.link.trouble == "" && !t.acknowledged(min(epoch, t.link.wanted))
}

func (t *targetState) unavailable(scope fence.Scope) error {
	state, detail := t.shownState(scope)
	if state == wire.Ready {
		state, detail = wire.Pending, "it has not acknowledged the last change yet"
	}
	return fence.Errorf(fence.Unavailable, "Nothing opens in %s while the target %s is %s: %s.", scope, t.Name, state, detail)
}

func (t *targetState) view() wire.Target {
	v := wire.Target{
		Name: t.Name, Kind: t.Kind, Address: t.Address, NeedsAdmission: t.Restored != nil || t.restoredResource() != nil, Epoch: t.Acked.Epoch, SeenAt: t.link.seenAt,
		Prefixes: append([]fence.Scope{}, t.prefixes...), Protections: append([]wire.Protection{}, t.Protections...),
	}
	v.Upgrade, v.ApplyAddress = t.link.upgrade, t.ApplyAddress
	v.Record = t.Record.view()
	if v.State, v.Detail = t.shownState(fence.Root); v.State == wire.Ready && t.Changing != nil {
		v.Detail = t.unfinishedChange()
	}
	return v
}
