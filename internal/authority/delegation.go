// A supervising grant reserves its scopes and cannot write. Its owner delegates parts of
// them as children, which are grants like any other with these differences:
//
//   - A child waits only for its siblings and their descendants, and only behind requests
//     with the same parent. To everyone outside, the scopes stay owned by the parent.
//   - Whatever ends a grant ends its descendants in the same step.
//
// So each scope has at most one grant that can write, and no target needs to know of
// families: supervising grants are never opened there.

package authority

import (
	"cmp"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// parentOf returns the last of a grant's ancestors, or 0.
func parentOf(ancestors []fence.Epoch) fence.Epoch {
	if len(ancestors) == 0 {
		return 0
	}
	return ancestors[len(ancestors)-1]
}

// isOrDescendsFrom is false for a nil grant.
func (g *grant) isOrDescendsFrom(epoch fence.Epoch) bool {
	return g != nil && (g.Epoch == epoch || slices.Contains(g.Ancestors, epoch))
}

// eldest returns the first grant of the family.
func (g *grant) eldest() *grant {
	for g.parent != nil {
		g = g.parent
	}
	return g
}

// outside returns the first of some scopes that the grant does not cover, or "".
func (g *grant) outside(scopes []fence.Scope) fence.Scope {
	for _, scope := range scopes {
		if !g.Covers(scope) {
			return scope
		}
	}
	return ""
}

// mayWrite refuses a write or an effect under a supervising grant, or a rehearsal's.
func (g *grant) mayWrite() error {
	if g.rehearses() {
		return fence.Errorf(fence.OutOfScope, "The grant with epoch %d is for a rehearsal at %s, and nothing may be done under it that lasts.", g.Epoch, g.Request.Target)
	}
	if g.Supervise {
		return fence.Errorf(fence.OutOfScope, "The grant with epoch %d supervises %s and cannot write. Delegate the scope, "+
			"to yourself if need be, and write with the child's grant.", g.Epoch, fence.ScopesOf(g.scopes...))
	}
	return nil
}

// Delegate asks for a child of the caller's supervising grant. It is answered as [Authority.Acquire] is.
func (a *Authority) Delegate(id auth.Identity, req wire.DelegateRequest, ticket Ticket) {
	c := a.call(id, "delegate")
	if err := a.delegate(c, req, ticket); err != nil {
		c.done(&err)
		a.reply(ticket, wire.Lease{}, err)
	}
}

func (a *Authority) delegate(c *call, req wire.DelegateRequest, ticket Ticket) (err error) {
	w := &waiter{call: c, executor: cmp.Or(req.Executor, c.id.Name), logins: c.id.Logins, req: wire.AcquireRequest{
		RequestID: req.RequestID, TTLMs: req.TTLMs, WaitMs: req.WaitMs, LifetimeMs: req.LifetimeMs, Supervise: req.Supervise, MaxRows: req.MaxRows,
	}}
	w.scopes, err = c.scopes(req.Scope, req.Also)
	if err = cmp.Or(err, validAcquire(w.req), ValidKey("executor", w.executor, maxExecutor)); err != nil {
		return err
	}
	if g := a.grants.byEpoch[req.Grant.Epoch()]; g != nil && g.SecretHash == req.Grant.SecretHash() && g.outside(w.scopes) != "" {
		return fence.Errorf(fence.OutOfScope, "A child must lie within its parent, and %s is outside %s. Nothing was delegated; the parent still stands.",
			g.outside(w.scopes), fence.ScopesOf(g.scopes...))
	}
	if w.parent, err = c.owner(req.Scope, req.Grant); err != nil {
		return err
	}
	if !w.parent.Supervise {
		return fence.Errorf(fence.Invalid, "The grant on %s can write, so it cannot delegate. Acquire the scope with supervise.", w.parent.Scope)
	}
	if len(w.parent.Ancestors) >= wire.MaxDepth {
		return fence.Errorf(fence.Invalid, "The grant on %s lies %d delegations deep, which is the limit. Delegate from one above it.", w.parent.Scope, wire.MaxDepth)
	}
	return a.ask(w, ticket)
}

// mayDelegate returns the reason why a child can never be granted, or nil.
func (a *Authority) mayDelegate(w *waiter) error {
	if a.live(w.parent.Epoch) == nil {
		return a.endedError(w.parent.Epoch, w.parent.ended())
	}
	if eldest := w.parent.eldest(); len(eldest.descendants) >= wire.MaxDescendants {
		return fence.Errorf(fence.TooLarge, "The grant on %s has %d descendants, which is the limit. Release or recall some first.", eldest.Scope, wire.MaxDescendants)
	}
	if w.executor == w.call.id.Name {
		return nil
	}
	t := a.tokens[w.executor]
	if t == nil || !slices.Contains(t.Roles, wire.Worker) || !slices.ContainsFunc(t.allSecrets(), func(s secret) bool { return s.good(a.now.Wall) }) {
		return fence.Errorf(fence.Invalid, "executor %q is not a worker's token that works. Name one, or leave executor out to delegate to yourself.", w.executor)
	}
	for _, scope := range w.scopes {
		if !(auth.Identity{Identity: t.Identity}).Covers(scope) {
			return fence.Errorf(fence.Forbidden, "The prefixes of %s do not cover %s, so it cannot be given that scope.", w.executor, scope)
		}
	}
	w.logins = t.Logins
	return nil
}

// adopt makes a new grant a child, whose lifetime ends no later than its parent's.
func (g *grant) adopt(child *grant) {
	child.parent, child.Ancestors, child.Delegator = g, append(slices.Clip(g.Ancestors), g.Epoch), g.Executor
	if !g.NotAfter.IsZero() && (child.NotAfter.IsZero() || g.NotAfter.Before(child.NotAfter)) {
		child.NotAfter, child.lastMono = g.NotAfter, g.lastMono
	}
}

// Recall ends a grant that descends from the caller's. Recalling one that has ended succeeds and changes nothing.
func (a *Authority) Recall(id auth.Identity, req wire.RecallRequest) (_ wire.Released, err error) {
	c := a.call(id, "recall")
	defer c.done(&err)
	g, err := c.owner(req.Scope, req.Grant)
	if err != nil {
		return wire.Released{}, err
	}
	if child := g.descendants[req.Child]; child != nil {
		a.end(child, causeRecalled, id.Name, "")
	}
	if e := a.endedAt(req.Child); e != nil && slices.Contains(e.Ancestors, g.Epoch) {
		return e.released(), nil
	}
	return wire.Released{}, fence.Errorf(fence.NotFound, "No grant with epoch %d descends from yours on %s. See its children: picket status %s", req.Child, g.Scope, g.Scope)
}
