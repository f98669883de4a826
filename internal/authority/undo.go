// An undo writes under a grant of its own, which belongs to the operator who asked for it.
// It is a grant like any other, with these differences:
//
//   - It goes ahead of the queue, and passes policies, unknown effects, permits and the holds that
//     stood when the undo began. It lifts none of them, and waits for no owner.
//   - Its secret stays in the server. So after a load nobody has it, and it is ended.
//
// A newer hold ends it as it ends every grant, and the order of a handover is kept.

package authority

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

const (
	// undoRequest starts the request id of an undo's grant. No worker can send it, since it has
	// a control character, so none can get the grant by repeating its request.
	undoRequest = "undo\t"
	undoTTL     = time.Minute
)

// Undo is an operator's request for the grant of an undo.
type Undo struct {
	ID     string
	Reason string
	// Scopes cover everything that it may write. [UndoScopes] makes them.
	Scopes []fence.Scope
	// Began is the last epoch when the operator asked. Only holds up to it are passed.
	Began fence.Epoch
}

// UndoScopes returns the scopes of one grant that covers all of these. Where there are
// too many it takes wider ones, but none wider than the operator's prefixes.
func UndoScopes(id auth.Identity, scopes []fence.Scope) ([]fence.Scope, error) {
	allowed := slices.DeleteFunc(Common(Covering(scopes), id.Scopes), func(scope fence.Scope) bool { return !slices.ContainsFunc(scopes, scope.Overlaps) })
	if len(allowed) > fence.MaxGrantScopes {
		return nil, fence.Errorf(fence.TooLarge, "These changes lie under %d of the prefixes of %s, and one undo can have %d. Undo one scope at a time.", len(allowed), id.Name, fence.MaxGrantScopes)
	}
	return allowed, nil
}

// MayUndo authorises an undo or its plan, and returns the parts of a scope in which it may work.
func (a *Authority) MayUndo(id auth.Identity, req wire.UndoRequest) ([]fence.Scope, error) {
	parts, err := a.Visible(id, "undo", req.Scope, wire.Operator)
	if err == nil && req.Apply {
		err = cmp.Or(validReason(req.Reason), a.Ready())
	}
	if err == nil && req.Scope == "" && req.Epoch == 0 && req.Executor == "" {
		err = fence.Errorf(fence.Invalid, "Say whose changes to take back: give a scope (/ for everything), an epoch or an executor.")
	}
	return parts, cmp.Or(err, optionalKey("request_id", req.RequestID), optionalKey("plan", req.Plan))
}

// OpenUndo asks for an undo's grant. It is answered as [Authority.Acquire] is.
func (a *Authority) OpenUndo(id auth.Identity, u Undo, ticket Ticket) {
	c := a.call(id, "undo")
	if err := a.openUndo(c, u, ticket); err != nil {
		c.done(&err)
		a.reply(ticket, wire.Lease{}, err)
	}
}

func (a *Authority) openUndo(c *call, u Undo, ticket Ticket) error {
	if len(u.Scopes) == 0 {
		return fence.Errorf(fence.Forbidden, "Taking these changes back would write beyond %v, the prefixes of %s. Use an identity with a wider prefix.", c.id.Scopes, c.id.Name)
	}
	for _, scope := range slices.Backward(u.Scopes) {
		if err := c.allow(scope, wire.Operator); err != nil {
			return err
		}
	}
	w := &waiter{
		call: c, undo: &u, scopes: u.Scopes, executor: c.id.Name, activated: true, name: a.mac("undo", u.ID)[:16], since: a.now.Wall,
		req: wire.AcquireRequest{RequestID: undoRequest + u.ID, TTLMs: undoTTL.Milliseconds()},
	}
	if err := cmp.Or(validReason(u.Reason), a.Ready(), a.refusal(w)); err != nil {
		return err
	}
	a.queue.number(w)
	w.place = 0
	a.wait(w, ticket, 0)
	return nil
}

// undoRefusal returns the reason why an undo cannot have its grant, or nil.
func (a *Authority) undoRefusal(w *waiter) error {
	if h := a.holds.onExecutors[w.executor]; h != nil {
		return fence.Errorf(fence.ReceiverHeld, "%s, so that identity cannot undo. Nothing was changed.", h)
	}
	for h := range a.holds.onScopes.overlapping(w.scopes...) {
		if h.Epoch > w.undo.Began {
			return fence.Errorf(fence.ReceiverHeld, "%s, which is after this undo began. Nothing was changed. To pass that hold too, run the undo again.", h)
		}
	}
	return a.InTheWayOfUndo(w.scopes)
}

// InTheWayOfUndo returns an error if a grant keeps an undo from having some scopes.
func (a *Authority) InTheWayOfUndo(scopes []fence.Scope) error {
	g := first(a.grants.overlapping(scopes...))
	switch {
	case g == nil:
		return nil
	case g.Undo:
		return g.undoUnderWay()
	}
	scope := scopes[slices.IndexFunc(scopes, func(scope fence.Scope) bool { return slices.ContainsFunc(g.scopes, scope.Overlaps) })]
	return fence.Errorf(fence.ScopeBusy, "An undo needs %s free of workers, and %s has a grant there (epoch %d). Stop the work first: picket hold %s --reason TEXT",
		scope, g.Executor, g.Epoch, scope)
}

func (g *grant) undoUnderWay() error {
	return fence.Errorf(fence.ScopeBusy, "%s is undoing changes in %s (epoch %d). Wait until that ends, or end it with a new hold there.",
		g.Executor, fence.ScopesOf(g.scopes...), g.Epoch)
}

// notDuringUndo keeps an activation from opening a second grant beside an undo's. It would,
// because lifting a hold otherwise finds its scope free of grants.
func (a *Authority) notDuringUndo(w *waiter) error {
	if w.undo != nil {
		return fence.Errorf(fence.Invalid, "That request is an undo's, which needs no activation.")
	}
	for _, g := range a.grants.undos {
		if anyOverlap(g.scopes, w.scopes) {
			return g.undoUnderWay()
		}
	}
	return nil
}

// undoAt returns an error if an undo has a document's path. Under the rule highest a write
// needs no grant, so the undo's own would not keep it out.
func (a *Authority) undoAt(path fence.Scope) error {
	for _, g := range a.grants.undos {
		if g.Covers(path) {
			return g.busy()
		}
	}
	return nil
}

// undosUnder lists the undos that are writing in spite of a hold on a scope.
func (a *Authority) undosUnder(h *hold, id auth.Identity) (list []wire.Outstanding) {
	for _, g := range a.grants.undos {
		if i := slices.IndexFunc(g.scopes, func(scope fence.Scope) bool { return h.Scope.Overlaps(scope) && id.Overlaps(scope) }); i >= 0 {
			list = append(list, wire.Outstanding{
				Kind: "undo", ID: strings.TrimPrefix(g.RequestID, undoRequest), Scope: g.scopes[i], State: wire.UndoRunning,
				Detail: g.Executor + " is taking changes back; a new hold ends that",
			})
		}
	}
	return list
}

// undoGrant returns an undo's open grant, or why it has ended.
func (a *Authority) undoGrant(epoch fence.Epoch) (*grant, error) {
	if g := a.live(epoch); g != nil && g.Undo {
		return g, nil
	}
	code, why := fence.StaleOrUnknownEpoch, "is not open"
	if e := a.endedAt(epoch); e != nil {
		if why = "ended at " + timestamp(e.At) + " when " + causeText[e.Cause]; e.Cause == causeHeld {
			code = fence.ReceiverHeld
		}
	}
	return nil, fence.Errorf(code, "The undo's grant (epoch %d) %s.", epoch, why)
}

// RenewUndo starts a new term of an undo's grant.
func (a *Authority) RenewUndo(epoch fence.Epoch) error {
	g, err := a.undoGrant(epoch)
	if err == nil {
		a.startTerm(g)
	}
	return err
}

// CloseUndo ends an undo's grant, unless it has ended.
func (a *Authority) CloseUndo(epoch fence.Epoch) {
	if g, err := a.undoGrant(epoch); err == nil && a.trusted() {
		a.end(g, causeReleased, g.Executor, "")
	}
}

// CheckUndo is [Authority.CheckWrite] for a document that an undo restores.
func (a *Authority) CheckUndo(id auth.Identity, epoch fence.Epoch, path fence.Scope) (Clearance, error) {
	g, err := a.undoGrant(epoch)
	if err = cmp.Or(a.Ready(), err); err != nil {
		return Clearance{}, err
	}
	if !g.Covers(path) {
		return Clearance{}, fence.Errorf(fence.OutOfScope, "The undo's grant covers %s, not %s. Run the undo again.", fence.ScopesOf(g.scopes...), path)
	}
	return Clearance{Path: path, Epoch: epoch, call: a.call(id, "undo")}, nil
}

// Undid records what an undo has taken back at one receiver. What says which changes were selected.
func (a *Authority) Undid(id auth.Identity, u Undo, epoch fence.Epoch, what string, part wire.UndoPart) {
	if part.SkippedCount > 0 {
		what += "; conflicting transactions were skipped"
	}
	a.emit(wire.Event{
		Kind: wire.EventUndone, Scope: newScopeSet(slices.Clone(u.Scopes)...).within(1)[0], Actor: id.Name, Reason: u.Reason,
		Epoch: epoch, Subject: u.ID, Target: part.Target, Count: part.Changes(), Detail: what,
	})
}

// UndoRefused records that an undo with a grant has changed nothing because of its plan.
func (a *Authority) UndoRefused(id auth.Identity, u Undo, err error) {
	c := a.call(id, "undo")
	c.scope, c.subject = u.Scopes[0], u.ID
	c.done(&err)
}
