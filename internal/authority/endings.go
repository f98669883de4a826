package authority

import (
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Why a grant ended.
const (
	causeReleased   = "released"
	causeLease      = "lease"
	causeLifetime   = "lifetime"
	causeHeld       = "held"
	causeSuperseded = "superseded"
	causeActivated  = "activated"
	causeRevoked    = "revoked"
	causeAdmitted   = "admitted"
	causeNotOpened  = "not_opened"
)

var causeText = map[string]string{
	causeReleased:   "it was released",
	causeLease:      "its lease ran out",
	causeLifetime:   "its lifetime ran out",
	causeHeld:       "an operator placed a hold",
	causeSuperseded: "another attempt of its job took over",
	causeActivated:  "an operator activated another request",
	causeRevoked:    "its token was revoked",
	causeAdmitted:   "a restored copy was admitted",
	causeNotOpened:  "it could not be opened at every receiver",
}

// endingsPerStep bounds the ended grants that one step records.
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
	Scope      fence.Scope `json:"scope"`
	Executor   string      `json:"executor"`
	SecretHash string      `json:"secret_hash"`
}

// wideEnding ends every earlier grant that overlaps a scope or belongs to an executor.
// It is one small record however many grants there are, so a wide hold commits
// at once, and their own records and events follow in later steps.
type wideEnding struct {
	ending
	Scope    fence.Scope `json:"scope,omitempty"`
	Executor string      `json:"executor,omitempty"`
}

func (e wideEnding) ends(g *grant) bool {
	return g.Epoch < e.Epoch && (e.Scope.Overlaps(g.Scope) || e.Executor == g.Executor)
}

// loadGrants takes the stored grants, some of which a wide ending may have ended just before a crash.
func (a *Authority) loadGrants(stored []*grant) {
	var ended []*grant
	for _, g := range stored {
		if i := slices.IndexFunc(a.head.WideEndings, func(e wideEnding) bool { return e.ends(g) }); i >= 0 {
			g.ending, ended = new(a.head.WideEndings[i].ending), append(ended, g)
			continue
		}
		a.grants.add(g)
		a.markOwned(g)
	}
	a.grants.recordLater(ended...)
}

// end closes one grant under an epoch of its own.
func (a *Authority) end(g *grant, cause, by, reason string) {
	previous := a.epochOf(g.Scope)
	e := &ending{Epoch: a.draw(cause, string(g.Scope)), Cause: cause, At: a.now.Wall, By: by}
	a.markChanged(g.Scope, e.Epoch)
	g.ending = e
	a.writeEnding(g, previous, reason)
	a.close(g)
	a.queue.recheck(g.Scope)
}

// endAll closes grants under the epoch of a change that the caller has drawn.
func (a *Authority) endAll(e wideEnding, grants []*grant) {
	if len(grants) == 0 {
		return
	}
	for _, g := range grants {
		g.ending = &e.ending
		if !e.Scope.Covers(g.Scope) {
			// The change reaches beyond its own scope, and after_epoch must see it there.
			a.markTaken(g.Scope, e.Epoch)
			a.queue.recheck(g.Scope)
		}
		a.close(g)
	}
	a.head.WideEndings = append(a.head.WideEndings, e)
	a.grants.recordLater(grants...)
}

// close takes an ended grant out of every receiver, and marks what it leaves unfinished.
func (a *Authority) close(g *grant) {
	a.grants.remove(g)
	a.timers.stop(&g.timer)
	a.targets.closeGrant(g)
	a.orphanEffects(g)
	a.orphanAction(g)
	if h := g.handover; h != nil {
		a.reply(h.ticket, wire.Lease{}, a.endedError(g.Epoch, g.ended()))
		h.ticket = 0
	}
}

func (g *grant) ended() *endedGrant {
	return &endedGrant{ending: *g.ending, Scope: g.Scope, Executor: g.Executor, SecretHash: g.SecretHash}
}

// recordEndings writes the records and events of some grants that a wide ending has ended.
func (a *Authority) recordEndings() {
	for _, g := range a.grants.takeUnrecorded(endingsPerStep) {
		a.writeEnding(g, 0, "")
	}
	if len(a.head.WideEndings) > 0 && len(a.grants.unrecorded) == 0 {
		a.head.WideEndings, a.moved = nil, true
	}
}

func (a *Authority) writeEnding(g *grant, previous fence.Epoch, reason string) {
	r := g.request()
	delete(a.grants.byRequest, r)
	a.remove(kindGrant, epochKey(g.Epoch))
	a.archive(kindEndedGrant, epochKey(g.Epoch), g.ended())
	if g.ending.Cause != causeNotOpened { // nobody saw that grant, so its request may try again
		a.archive(kindRequest, r.key(), g.Epoch)
	}
	kind := wire.EventEnded
	switch g.ending.Cause {
	case causeReleased:
		kind = wire.EventReleased
	case causeLease, causeLifetime:
		kind = wire.EventExpired
	}
	a.emit(wire.Event{
		Kind: kind, Scope: g.Scope, Actor: g.ending.By, Executor: g.Executor, State: g.ending.Cause,
		Epoch: g.ending.Epoch, PreviousEpoch: previous, GrantEpoch: g.Epoch, Reason: reason,
	})
}

// endedAt returns the ended grant with an epoch, or nil.
func (a *Authority) endedAt(epoch fence.Epoch) *endedGrant {
	if g := a.grants.findUnrecorded(epoch); g != nil {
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
	if owner := first(a.grants.covering(e.Scope)); owner != nil {
		since = "; " + owner.Executor + " owns it now"
	}
	return fence.Errorf(code, "Your grant on %s (epoch %d) ended at %s when %s%s. Stop this work and do not retry. "+
		"To see whether an earlier attempt was applied: picket doc receipt PATH KEY", e.Scope, epoch, timestamp(e.At), causeText[e.Cause], since)
}
