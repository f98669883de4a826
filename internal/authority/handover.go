// A scope passes from one owner to the next in a fixed order, so that no receiver
// ever accepts both:
//
//  1. The old grant ends in the ledger, and each target is told to close it.
//  2. The next request waits until every target in the scope has acknowledged that,
//     no effect there is unknown, and no earlier grant has a permit left (dispatch.go).
//  3. Its grant is recorded, and each target is told to open it. Nobody has its secret yet.
//  4. When the witness and those targets have it, the secret is handed out.
//
// If step 4 does not come in time, the grant is ended as if it had never been, and its
// request may try again. After a crash nobody knows whether the secret left, so the
// grant counts as handed out: a repeat of the request gets it, or its lease runs out.

package authority

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// openTimeout bounds the wait for the witness and the targets. With
// settleGrace it stays within wire.SettleTime.
const openTimeout = 6 * time.Second

// handover is the state of a grant whose secret has not left yet.
type handover struct {
	ticket Ticket
	lifted *hold // the hold that an activation lifted for it

	opening Opening
}

// open makes the grant for a request. It is handed out in a later step, once
// the witness and every receiver have it.
func (a *Authority) open(w *waiter, lifted *hold) {
	a.dequeue(w)
	if w.rows != nil {
		a.recordRowsApproval(w)
	}
	previous := a.epochsOf(w.scopes)
	epoch := a.draw(wire.EventGranted, w.executor+" "+string(w.scopes[0]))
	g := &grant{
		Entry:     fence.Entry{Epoch: epoch, Scope: w.scopes[0], Also: fence.ScopesOf(w.scopes[1:]...), Executor: w.executor},
		Seed:      a.head.Position.Hash,
		RequestID: w.req.RequestID,
		TTLMs:     cmp.Or(w.req.TTLMs, wire.DefaultTTL.Milliseconds()),
		GrantedAt: a.now.Wall,
		Job:       w.req.Job,
		Attempt:   w.req.Attempt,
		Logins:    w.logins,
		Work:      a.workKey(w),
		RetryOf:   a.retryOf(w),
		Supervise: w.req.Supervise,
		Undo:      w.undo != nil,
		scopes:    w.scopes,
		arrival:   w.arrival,
		handover:  &handover{ticket: w.ticket, lifted: lifted, opening: Opening{Began: a.now.Wall}},
	}
	g.SecretHash = a.text(g).SecretHash()
	if life := millis(w.req.LifetimeMs); life > 0 {
		g.NotAfter, g.lastMono = a.now.Wall.Add(life), a.now.Mono+life
	}
	if w.action != nil {
		a.bindAction(w.action, g)
	}
	if w.rows != nil {
		a.bindRows(w.rows.x, g)
	}
	if w.rehearsesAt != "" {
		a.bindRehearsal(w.rehearsesAt, g)
	}
	if w.parent != nil {
		w.parent.adopt(g)
	}
	a.giveBudget(g, w)
	if g.Supervise || len(g.scopes) > 1 {
		a.head.Version = max(a.head.Version, familiesFormat)
	}
	a.grants.add(g)
	a.put(kindGrant, epochKey(epoch), g)
	for _, scope := range g.scopes {
		a.markOpening(scope, epoch)
	}
	a.targets.openGrant(g)
	e := wire.Event{Kind: wire.EventGranted, Actor: w.call.id.Name, Epoch: epoch, Subject: g.Action, RetryOf: g.RetryOf}
	if g.Supervise {
		e.State = "supervising"
	}
	if g.rehearses() {
		e.State, e.Target = "rehearsing", w.rehearsesAt
	}
	if g.Undo {
		a.head.Version = max(a.head.Version, undoFormat)
		e.State, e.Subject, e.Reason = "undoing", w.undo.ID, w.undo.Reason
	}
	if g.Job != "" {
		e.Detail = fmt.Sprintf("attempt %d of job %q", g.Attempt, g.Job)
	}
	a.emitUnderEach(g, previous, e)
	a.grants.opening = append(a.grants.opening, g)
	a.timers.set(&g.timer, a.now.Mono+openTimeout, func() { a.closeAgain(g) })
}

// openness says whether a grant may be handed out, may be soon, or cannot be.
func (a *Authority) openness(g *grant) block {
	if a.Ready() != nil {
		return blockedByWitness
	}
	b, _ := a.targets.block(g.scopes, func(fence.Scope) fence.Epoch { return g.Epoch })
	if b == free && a.witness.epoch < g.Epoch {
		return settling
	}
	return b
}

func (a *Authority) handOut() {
	opening := a.grants.opening
	a.grants.opening = nil
	for _, g := range opening {
		if g.ending != nil {
			continue
		}
		a.timeOpening(g)
		switch a.openness(g) {
		case free:
			h := g.handover
			g.handover = nil
			a.markOwned(g)
			a.hand(g, h.ticket)
			a.addOpening(h)
		case settling:
			a.grants.opening = append(a.grants.opening, g)
		default:
			a.closeAgain(g)
		}
	}
}

func (a *Authority) hand(g *grant, ticket Ticket) {
	a.startTerm(g)
	lease := a.lease(g)
	lease.Grant = a.text(g)
	for e := range a.effects.overlapping(g.scopes...) {
		if e.State == wire.Unknown && g.Covers(e.Scope) && len(lease.Carried) < wire.MaxListed {
			lease.Carried = append(lease.Carried, e.Effect)
		}
	}
	a.reply(ticket, lease, nil)
}

// closeAgain ends a grant that could not be opened everywhere. The hold that was
// lifted for it returns, since it was lifted for that request alone.
func (a *Authority) closeAgain(g *grant) {
	a.end(g, causeNotOpened, self, "")
	if h := g.handover.lifted; h != nil {
		a.placeHold(&hold{Scope: h.Scope, By: h.By, Reason: h.Reason, Earlier: h.Earlier, Wider: h.Wider, Delegated: h.Delegated}, causeHeld)
	}
}

// Activate gives its scopes to one waiting request. It ends the grants in the way, or for a request
// with one scope lifts the hold on exactly that scope. If it fails, nothing changes.
func (a *Authority) Activate(id auth.Identity, req wire.ActivateRequest) (_ fence.Scope, err error) {
	c := a.call(id, "activate")
	defer c.done(&err)
	scope, err := c.parse("scope", req.Scope, wire.Operator)
	if err = cmp.Or(err, validReason(req.Reason), ValidKey("waiter", req.Waiter, maxName), a.Ready()); err != nil {
		return "", err
	}
	if err := a.expectEpoch(scope, req.ExpectEpoch); err != nil {
		return "", err
	}
	w := a.queue.byName[req.Waiter]
	if w == nil || !slices.ContainsFunc(w.scopes, scope.Overlaps) {
		return "", fence.Errorf(fence.NotFound, "No request %s is waiting for %s; its wait may have ended. See who waits: picket status %s", req.Waiter, scope, scope)
	}
	if !slices.Contains(w.scopes, scope) {
		return "", fence.Errorf(fence.Invalid, "waiter %s asks for %s, not %s. Activate it on its own scope.", w.name, fence.ScopesOf(w.scopes...), scope)
	}
	for _, other := range w.scopes {
		if !id.Covers(other) {
			return "", fence.Errorf(fence.Forbidden, "That request also asks for a scope beyond %v, the prefixes of %s. Use an identity with a wider prefix.", id.Scopes, id.Name)
		}
	}
	if err := a.mayActivate(w); err != nil {
		return "", err
	}
	w.activated = true
	a.clearWay(w, id.Name, req.Reason)
	return scope, nil
}

// clearWay carries out an activation that mayActivate has allowed.
func (a *Authority) clearWay(w *waiter, by, reason string) {
	for _, each := range w.scopes {
		a.emit(wire.Event{Kind: wire.EventActivated, Scope: each, Actor: by, Executor: w.executor, Subject: w.name, Reason: reason, PreviousEpoch: a.epochOf(each)})
	}
	a.queue.moveToFront(w)
	if h, held := a.holds.onScopes.get(w.scopes[0]); held {
		a.liftHold(h, by, reason)
		a.open(w, h)
		return
	}
	for _, g := range slices.Collect(a.rivals(w)) {
		if g.ending == nil { // it may be listed twice, or have ended with its parent
			a.end(g, causeActivated, by, reason)
		}
	}
}

func (a *Authority) mayActivate(w *waiter) error {
	if err := a.notDuringUndo(w); err != nil {
		return err
	}
	if err := a.refusal(w); err != nil {
		return fence.Errorf(fence.CodeOf(err), "That request can no longer be granted: %s", fence.DetailOf(err))
	}
	if err := a.noOtherHold(w); err != nil {
		return err
	}
	if b := a.handoverBlock(w); b != free {
		return a.blockError(w, b)
	}
	return nil
}

// noOtherHold returns an error if a hold stands against a request that its activation would not lift.
func (a *Authority) noOtherHold(w *waiter) error {
	other := a.holds.onExecutors[w.executor]
	for h := range a.holds.onScopes.overlapping(w.scopes...) {
		if h.Scope != w.scopes[0] || len(w.scopes) > 1 {
			other = h
		}
	}
	if other != nil {
		return fence.Errorf(fence.ScopeBusy, "Another hold is in the way: %s. Resume that one first.", other)
	}
	return nil
}

// Opening reports whether a request for the scope is between its activation and its grant's hand-out.
func (a *Authority) Opening(scope fence.Scope) bool {
	for l := range a.queue.lines.at(scope) {
		for _, w := range l.waiters {
			if w.place > 0 {
				break
			}
			if w.activated && a.blockOf(w).keepsPlace() {
				return true
			}
		}
	}
	g := a.grants.holderOf(scope)
	return g != nil && g.handover != nil
}
