package authority

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// maxHolds bounds the holds on scopes, and those on executors. The root can always be held.
const maxHolds = 10_000

// hold is a hold on a scope or on an executor.
type hold struct {
	Scope    fence.Scope `json:"scope,omitempty"`
	Executor string      `json:"executor,omitempty"`
	Epoch    fence.Epoch `json:"epoch"`
	Reason   string      `json:"reason"`
	By       string      `json:"by"`
	At       time.Time   `json:"at"`
	Ended    int         `json:"ended"`
	// Unknown says that it ended no grant, and that nothing else named its scope or executor.
	Unknown bool `json:"unknown,omitempty"`
	// Wider replaces Scope as the place where it must be acknowledged, if it ended grants with
	// other scopes or a family. It covers all of those, and Scope.
	Wider []fence.Scope `json:"wider,omitempty"`
	// Delegated covers the scopes that a held executor supervised.
	Delegated []fence.Scope `json:"delegated,omitempty"`
	// Acks and Rejections are by receiver.
	Acks       map[string]time.Time      `json:"acks,omitempty"`
	Rejections map[string]wire.Rejection `json:"rejections,omitempty"`
	Earlier    []wire.EarlierHold        `json:"earlier,omitempty"`

	// calls are those that it waits for at gates, once they have been searched for; see [permitSet.under].
	calls    []*grantCalls
	searched bool
	// StayedPartial says that the evidence has an event for that, and none yet for its becoming full.
	StayedPartial bool `json:"stayed_partial,omitempty"`
	partialSince  *time.Duration
}

// maxEarlier bounds the holds that a later one lists. The first stays, and the evidence has them all.
const maxEarlier = 8

// join keeps what an operator must know before one resume lifts both holds.
func (h *hold) join(old *hold) {
	h.Rejections, h.Wider, h.Delegated = maps.Clone(old.Rejections), old.Wider, old.Delegated
	h.Earlier = append(slices.Clone(old.Earlier), wire.EarlierHold{Epoch: old.Epoch, Reason: old.Reason, By: old.By, RequestedAt: old.At, EndedGrants: old.Ended})
	if len(h.Earlier) > maxEarlier {
		h.Earlier = slices.Delete(h.Earlier, 1, 2)
	}
}

// HoldRef follows a hold's containment across steps, even after it is lifted.
type HoldRef struct{ h *hold }

func (h *hold) String() string {
	return fmt.Sprintf("%s has held %s since %s (%q)", h.By, h.subject(), timestamp(h.At), h.Reason)
}

// key names the record: no scope starts with a slash but the root.
func (h *hold) key() string { return cmp.Or(string(h.Scope), "/executor/"+h.Executor) }

func (h *hold) subject() string { return cmp.Or(string(h.Scope), "the executor "+h.Executor) }

// home is the scope under which the hold is listed. An executor may have had grants anywhere.
func (h *hold) home() fence.Scope { return cmp.Or(h.Scope, fence.Root) }

// reach returns the scopes in which the hold must be acknowledged. None overlaps another.
func (h *hold) reach() []fence.Scope {
	if h.Wider != nil {
		return h.Wider
	}
	return []fence.Scope{h.home()}
}

// widen makes a hold answer for the whole of each family and each grant with several scopes that it ends.
func (h *hold) widen(ended []*grant) {
	scopes, delegated := slices.Clone(h.reach()), slices.Clone(h.Delegated)
	for _, g := range ended {
		if g.Supervise && g.Executor == h.Executor {
			delegated = append(delegated, g.scopes...)
		}
		if g.parent == nil && (g.Supervise || len(g.scopes) > 1) {
			scopes = append(scopes, g.scopes...)
		}
	}
	h.Delegated = newScopeSet(delegated...).within(fence.MaxGrantScopes)
	if wider := newScopeSet(scopes...).within(fence.MaxGrantScopes); len(wider) > 1 || wider[0] != h.home() {
		h.Wider = wider
	}
}

// holdSubject allows an operator's request that names a scope or an executor.
func (c *call) holdSubject(scope, executor string) (h *hold, err error) {
	h = &hold{Executor: executor, By: c.id.Name}
	if (scope == "") == (executor == "") {
		return nil, fence.Errorf(fence.Invalid, "give either scope (/ for everything) or executor")
	}
	if executor == "" {
		h.Scope, err = c.parse("scope", scope, wire.Operator)
		return h, err
	}
	if err := ValidKey("executor", executor, maxExecutor); err != nil {
		return nil, err
	}
	c.subject = executor
	if t := c.a.tokens[executor]; t != nil && c.id.Has(wire.Operator) && t.within(c.id) {
		return h, c.role(wire.Operator)
	}
	return h, c.installation(wire.Operator)
}

// maxExecutor is longer than a token's name, for identities from certificates and OIDC.
const maxExecutor = 1000

// Hold ends every grant that overlaps a scope, or that an executor has, and
// admits no new one. It needs neither the witness nor any target to take effect.
func (a *Authority) Hold(id auth.Identity, req wire.HoldRequest) (_ HoldRef, err error) {
	c := a.call(id, "hold")
	defer c.done(&err)
	h, err := c.holdSubject(req.Scope, req.Executor)
	if err = cmp.Or(err, validHold(req), a.closable(), a.notAGate(req.Executor)); err != nil {
		return HoldRef{}, err
	}
	key := request{id.Name, req.RequestID}.key()
	var earlier string
	if req.RequestID != "" && a.lookup(kindHoldRequest, key, &earlier) {
		return a.repeatHold(h, earlier)
	}
	if req.ExpectEpoch != nil {
		if err := a.expectEpoch(h.Scope, req.ExpectEpoch); err != nil {
			return HoldRef{}, err
		}
	}
	if err := a.roomForHold(id, h); err != nil {
		return HoldRef{}, err
	}
	if req.RequestID != "" {
		a.archive(kindHoldRequest, key, h.key())
	}
	h.Reason = req.Reason
	a.placeHold(h, causeHeld)
	return HoldRef{h}, nil
}

func validHold(req wire.HoldRequest) error {
	if req.Executor != "" && req.ExpectEpoch != nil {
		return fence.Errorf(fence.Invalid, "expect_epoch goes with scope; an executor has no epoch")
	}
	if req.WaitMs != nil {
		if err := ValidMillis("wait_ms", *req.WaitMs, 0, wire.MaxWait); err != nil {
			return err
		}
	}
	return cmp.Or(validReason(req.Reason), optionalKey("request_id", req.RequestID))
}

func (a *Authority) repeatHold(like *hold, earlierKey string) (HoldRef, error) {
	if earlierKey != like.key() {
		return HoldRef{}, fence.Errorf(fence.KeyReused, "This request_id was used for another hold. Make a new random one for each request.")
	}
	if h := a.holds.like(like); h != nil {
		return HoldRef{h}, nil
	}
	return HoldRef{}, fence.Errorf(fence.EpochMoved, "This request's hold on %s was placed and has since been lifted. To hold it again, use a new request_id.", like.subject())
}

func (a *Authority) roomForHold(id auth.Identity, h *hold) error {
	if a.Epoch() >= fence.MaxEpoch {
		return fence.Errorf(fence.Unavailable, "Epochs are used up. Stop the server, and close each target with: picket target seal URL")
	}
	if h.Executor != "" && a.tokens[h.Executor] == nil && !outsideName.MatchString(h.Executor) && !a.mayRemain(h.Executor) {
		// A hold on a mistyped name would report full containment and stop nobody.
		hint := ""
		if name := a.nearestExecutor(id, h.Executor); name != "" {
			hint = " Did you mean " + name + "?"
		}
		return fence.Errorf(fence.NotFound, "No token is named %q, so nothing was held.%s Give one exact name. See the owners with: picket status", h.Executor, hint)
	}
	if count := a.holds.countLike(h); count >= maxHolds && h.Scope != fence.Root && a.holds.like(h) == nil {
		return fence.Errorf(fence.TooLarge, "There are %d holds, which is the limit. Hold / instead, or resume some.", count)
	}
	return nil
}

// outsideName is the form of an identity that no token stands for, and that may not have called yet.
var outsideName = regexp.MustCompile(`^(cert|oidc):[^:]+:.`)

// mayRemain reports whether an executor whose token is gone was one before.
func (a *Authority) mayRemain(executor string) bool {
	var at time.Time
	return a.lookup(kindRevoked, executor, &at)
}

func (a *Authority) placeHold(h *hold, cause string) {
	e := wire.Event{Kind: wire.EventHeld, Scope: h.Scope, Executor: h.Executor, Actor: h.By, Reason: h.Reason}
	if h.Scope != "" {
		e.PreviousEpoch = a.epochOf(h.Scope)
	}
	h.Epoch, h.At = a.draw(wire.EventHeld, h.key()), a.now.Wall
	wide := wideEnding{ending: ending{Epoch: h.Epoch, Cause: cause, At: h.At, By: h.By}, Scope: h.Scope, Executor: h.Executor}
	grants := a.grants.endedBy(wide)
	h.Ended, h.Unknown = len(grants), len(grants) == 0 && !a.knowsSubject(h)
	if old := a.holds.like(h); old != nil {
		h.join(old)
	}
	h.widen(grants)
	for _, g := range grants { // before they are closed, so that the hold's event lists their permits
		a.permits.grantEnded(g, h.Epoch)
	}
	a.holds.add(h)
	a.put(kindHold, h.key(), h)
	if h.Scope != "" {
		a.markTaken(h.Scope, h.Epoch)
	}
	a.targets.changed(h.reach(), h.Epoch)
	e.Epoch, e.Count = h.Epoch, int64(h.Ended)
	for _, o := range a.unfinishedUnder(h, auth.Local) {
		e.Outstanding = append(e.Outstanding, o.Kind+" "+o.ID)
	}
	a.emit(e)
	a.endAll(wide, grants)
	a.noteIdleGates(h)
	a.sendAllAway(h.home(), h.Executor, fence.Errorf(fence.ReceiverHeld, "%s, which ends this wait. Stop this work and do not retry.", h))
}

// Resume lifts the hold on exactly one scope or executor, and returns the scope to show.
func (a *Authority) Resume(id auth.Identity, req wire.ResumeRequest) (_ fence.Scope, err error) {
	c := a.call(id, "resume")
	defer c.done(&err)
	like, err := c.holdSubject(req.Scope, req.Executor)
	if err = cmp.Or(err, validReason(req.Reason), a.Ready()); err != nil {
		return "", err
	}
	if like.Scope != "" {
		if err := a.expectEpoch(like.Scope, req.ExpectEpoch); err != nil {
			return "", err
		}
	}
	h := a.holds.like(like)
	if h == nil {
		hint := "See the holds with: picket status"
		if other := first(a.holds.onScopes.overlapping(like.Scope)); other != nil && like.Scope != "" {
			hint = other.String() + "; resume that scope to lift it."
		}
		return "", fence.Errorf(fence.NotFound, "There is no hold on exactly %s. %s", like.subject(), hint)
	}
	if want := req.ExpectEpoch; h.Executor != "" && want != nil && *want != h.Epoch {
		return "", fence.Errorf(fence.EpochMoved, "%s, at epoch %d and not %d. Look at that hold, then decide again.", h, h.Epoch, *want)
	}
	a.liftHold(h, id.Name, req.Reason)
	return h.home(), nil
}

func (a *Authority) liftHold(h *hold, by, reason string) {
	e := wire.Event{Kind: wire.EventResumed, Scope: h.Scope, Executor: h.Executor, Actor: by, Reason: reason, GrantEpoch: h.Epoch}
	e.Epoch = a.draw(e.Kind, h.key())
	if a.holds.remove(h); h.Scope != "" {
		e.PreviousEpoch = a.epochOf(h.Scope)
		a.markChanged(h.Scope, e.Epoch)
		a.targets.changed(h.reach(), e.Epoch)
	}
	a.remove(kindHold, h.key())
	a.forgetRate(h.Executor)
	a.emit(e)
	a.queue.recheck(h.home())
}
