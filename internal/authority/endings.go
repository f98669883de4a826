package authority

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Why a grant ended.
const (
	causeReleased    = "released"
	causeLease       = "lease"
	causeLifetime    = "lifetime"
	causeHeld        = "held"
	causeSuperseded  = "superseded"
	causeActivated   = "activated"
	causeRevoked     = "revoked"
	causeAdmitted    = "admitted"
	causeNotOpened   = "not_opened"
	causeRecalled    = "recalled"
	causeParent      = "parent_ended"
	causeInterrupted = "interrupted"
	causeDisplaced   = "displaced"
)

var causeText = map[string]string{
	causeReleased:    "it was released",
	causeLease:       "its lease ran out",
	causeLifetime:    "its lifetime ran out",
	causeHeld:        "an operator placed a hold",
	causeSuperseded:  "another attempt of its job took over",
	causeActivated:   "an operator activated another request",
	causeRevoked:     "its token was revoked",
	causeAdmitted:    "a restored copy was admitted",
	causeNotOpened:   "it could not be opened at every receiver",
	causeRecalled:    "its supervisor recalled it",
	causeParent:      "a grant that it descends from ended",
	causeInterrupted: "the server lost the undo or the approved rows that used it",
	causeDisplaced:   "approved rows needed the scope of its rehearsal",
}

// endingsPerStep bounds the ended grants that one step records, with each counted once for every scope and open effect.
const endingsPerStep = 256

// ending is the change that ended one or more grants.
type ending struct {
	Epoch fence.Epoch `json:"epoch"`
	Cause string      `json:"cause"`
	At    time.Time   `json:"at"`
	By    string      `json:"by"`
}

// endedGrant is what is remembered of a grant, to explain its rejection.
type endedGrant struct {
	ending
	Scope      fence.Scope   `json:"scope"`
	Executor   string        `json:"executor"`
	SecretHash string        `json:"secret_hash"`
	Also       fence.Scopes  `json:"also,omitzero"`
	Ancestors  []fence.Epoch `json:"ancestors,omitempty"`
	Supervise  bool          `json:"supervise,omitempty"`
	Undo       bool          `json:"undo,omitempty"`
}

func (e *endedGrant) covers(scope fence.Scope) bool {
	return fence.Entry{Scope: e.Scope, Also: e.Also}.Covers(scope)
}

func (e *endedGrant) released() wire.Released {
	return wire.Released{Scope: e.Scope, Also: e.Also, Epoch: e.Epoch}
}

// wideEnding ends every earlier grant that overlaps a scope, belongs to an executor or
// descends from a parent, and all that descend from those. It is one small record however
// many grants there are, so a wide hold commits at once, and their own records and
// events follow in later steps.
type wideEnding struct {
	ending
	Scope    fence.Scope `json:"scope,omitempty"`
	Executor string      `json:"executor,omitempty"`
	Parent   fence.Epoch `json:"parent,omitempty"`
}

func (e wideEnding) ends(g *grant) bool {
	return g.Epoch < e.Epoch && (slices.ContainsFunc(g.scopes, e.Scope.Overlaps) || e.Executor == g.Executor || slices.Contains(g.Ancestors, e.Parent))
}

// loadGrants takes the stored grants, some of which a wide ending may have ended just before a crash.
func (a *Authority) loadGrants(stored []*grant) error {
	slices.SortFunc(stored, byGrantEpoch) // parents first
	supervisors := map[fence.Epoch]*grant{}
	var ended []*grant
	for _, g := range stored {
		if g.scopes, g.parent = g.Scopes(), supervisors[parentOf(g.Ancestors)]; g.Supervise {
			supervisors[g.Epoch] = g
		}
		if i := slices.IndexFunc(a.head.WideEndings, func(e wideEnding) bool { return e.ends(g) }); i >= 0 {
			g.ending = new(a.head.WideEndings[i].ending)
			a.markBeyond(a.head.WideEndings[i], g)
		} else if g.parent != nil {
			g.ending = g.parent.ending
		} else if len(g.Ancestors) > 0 {
			return fmt.Errorf("the grant with epoch %d has lost its parent, so the ledger is damaged; restore a backup", g.Epoch)
		}
		if g.ending != nil {
			a.orphanEffects(g)
			a.permits.grantEnded(g, g.ending.Epoch)
			ended = append(ended, g)
		} else {
			a.grants.add(g)
		}
	}
	a.grants.recordLater(ended)
	return nil
}

// end closes one grant, and its descendants, under an epoch of its own.
func (a *Authority) end(g *grant, cause, by, reason string) {
	previous := a.epochsOf(g.scopes)
	g.ending = &ending{Epoch: a.draw(cause, string(g.Scope)), Cause: cause, At: a.now.Wall, By: by}
	for _, scope := range g.scopes {
		a.marks.raise(scope, epochs{}).opening = 0
		a.markChanged(scope, g.ending.Epoch)
		a.queue.recheck(scope)
	}
	a.writeEnding(g, previous, reason)
	if len(g.descendants) > 0 {
		family := wideEnding{ending: *g.ending, Parent: g.Epoch}
		family.Cause = causeParent
		a.endAll(family, slices.SortedFunc(maps.Values(g.descendants), byGrantEpoch))
	}
	a.close(g)
	a.recordOrphans(g)
}

// endAll closes grants, which are in order of epoch, under the epoch of a change that the caller has drawn.
func (a *Authority) endAll(e wideEnding, grants []*grant) {
	if len(grants) == 0 {
		return
	}
	for _, g := range grants {
		g.ending = &e.ending
		a.markBeyond(e, g)
		a.close(g)
	}
	a.head.WideEndings = append(a.head.WideEndings, e)
	a.grants.recordLater(grants)
}

// markBeyond makes after_epoch count a hold or revocation on those scopes of an ended grant that
// the hold itself does not cover. A child needs no marks if its parent ends too, since the
// parent's scopes cover its own. They are stored later, with the grant's end, to keep this step small.
func (a *Authority) markBeyond(e wideEnding, g *grant) {
	if e.Parent != 0 || g.parent != nil && g.parent.ending != nil {
		return
	}
	for _, scope := range g.scopes {
		if !e.Scope.Covers(scope) {
			a.marks.raise(scope, epochs{e.Epoch, e.Epoch})
			a.queue.taken(scope)
			a.queue.recheck(scope)
			g.marked = append(g.marked, scope)
		}
	}
}

// close takes an ended grant out of every receiver, and marks what it leaves unfinished.
func (a *Authority) close(g *grant) {
	a.grants.remove(g)
	a.timers.stop(&g.timer)
	a.targets.closeGrant(g)
	if g.Supervise {
		a.queue.parentEnded(g)
	}
	a.orphanEffects(g)
	a.orphanAction(g)
	a.permits.grantEnded(g, g.ending.Epoch)
	if h := g.handover; h != nil {
		a.reply(h.ticket, wire.Lease{}, a.endedError(g.Epoch, g.ended()))
		a.addOpening(h)
		h.ticket = 0
	}
}

func (g *grant) ended() *endedGrant {
	return &endedGrant{
		ending: *g.ending, Scope: g.Scope, Executor: g.Executor, SecretHash: g.SecretHash, Also: g.Also,
		Ancestors: g.Ancestors, Supervise: g.Supervise, Undo: g.Undo,
	}
}

// recordEndings writes the records and events of some grants that a wide ending has ended.
func (a *Authority) recordEndings() {
	for _, g := range a.grants.takeUnrecorded(endingsPerStep) {
		for _, scope := range g.marked {
			a.markTaken(scope, g.ending.Epoch)
		}
		a.recordOrphans(g)
		a.writeEnding(g, nil, "")
	}
	a.head.WideEndings = slices.DeleteFunc(a.head.WideEndings, func(e wideEnding) bool {
		done := a.grants.unrecordedCount[e.Epoch] == 0
		a.moved = a.moved || done
		return done
	})
}

func (a *Authority) writeEnding(g *grant, previous []fence.Epoch, reason string) {
	r := g.request()
	delete(a.grants.byRequest, r)
	a.remove(kindGrant, epochKey(g.Epoch))
	a.endPool(g)
	if calls := a.permits.grantEnded(g, g.ending.Epoch); calls != nil {
		a.put(kindGrantCalls, epochKey(g.Epoch), calls)
	}
	a.archive(kindEndedGrant, epochKey(g.Epoch), g.ended())
	if g.ending.Cause != causeNotOpened { // nobody saw that grant, so its request may try again
		a.archive(kindRequest, r.key(), g.Epoch)
	}
	if g.Work != "" && g.handover == nil {
		a.archive(kindLastAttempt, g.Work, lastAttempt{g.Attempt, g.Epoch})
	}
	kind := wire.EventEnded
	switch g.ending.Cause {
	case causeReleased:
		kind = wire.EventReleased
	case causeLease, causeLifetime:
		kind = wire.EventExpired
	}
	a.emitUnderEach(g, previous, wire.Event{Kind: kind, Actor: g.ending.By, State: g.ending.Cause, Epoch: g.ending.Epoch, GrantEpoch: g.Epoch, Reason: reason})
}

// emitUnderEach records an event about a grant under each of its scopes, so that a search
// by any of them finds it. Previous has their earlier epochs, if those are known.
func (a *Authority) emitUnderEach(g *grant, previous []fence.Epoch, e wire.Event) {
	e.Executor, e.Parent = g.Executor, parentOf(g.Ancestors)
	for i, scope := range g.scopes {
		if e.Scope = scope; previous != nil {
			e.PreviousEpoch = previous[i]
		}
		a.emit(e)
	}
}

// endedAt returns the ended grant with an epoch, or nil.
func (a *Authority) endedAt(epoch fence.Epoch) *endedGrant {
	if g := a.grants.unrecordedAt[epoch]; g != nil {
		return g.ended()
	}
	if e := new(endedGrant); a.lookup(kindEndedGrant, epochKey(epoch), e) {
		return e
	}
	return nil
}

// endedAs returns the ended grant that had exactly this text, or nil.
func (a *Authority) endedAs(text fence.Grant) *endedGrant {
	if e := a.endedAt(text.Epoch()); e != nil && e.SecretHash == text.SecretHash() {
		return e
	}
	return nil
}

// endedError tells the owner of an ended grant what happened.
func (a *Authority) endedError(epoch fence.Epoch, e *endedGrant) error {
	if e.Cause == causeNotOpened {
		return fence.Errorf(fence.Unavailable, "The grant on %s was closed again because %s. Try again; picket status shows what is down.", e.Scope, causeText[e.Cause])
	}
	code, since := fence.StaleOrUnknownEpoch, ""
	if e.Cause == causeLifetime {
		code = fence.GrantExpired
	}
	if owner := a.grants.holderOf(e.Scope); owner != nil {
		since = "; " + owner.Executor + " owns it now"
	}
	return fence.Errorf(code, "Your grant on %s (epoch %d) ended at %s when %s%s. Stop this work and do not retry. "+
		"To see whether an earlier attempt was applied: picket doc receipt PATH KEY", fence.ScopesOf(e.Also.After(e.Scope)...), epoch, timestamp(e.At), causeText[e.Cause], since)
}
