// A rehearsal has a grant under which nothing commits. It owns its scopes like any other, with these differences:
//
//   - It carries a request for one target, so it is closed at every other receiver, and it begins no effect or permit.
//   - It needs neither an approval nor an activation, since it changes nothing. It passes no hold.
//   - It is short, and approved rows that need its scopes may end it (rows.go).

package authority

import (
	"cmp"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

func (g *grant) rehearses() bool {
	return g.Request != nil && g.Request.Method == target.MethodRehearse
}

// rehearsesAt returns the target of a rehearsal's grant, and nothing for any other.
func (g *grant) rehearsesAt() string {
	if g.rehearses() {
		return g.Request.Target
	}
	return ""
}

// Rehearse asks for a rehearsal's grant, at a target that the caller knows to be a [target.Rehearser].
// It is answered as [Authority.Acquire] is.
func (a *Authority) Rehearse(id auth.Identity, req wire.RehearsalRequest, ticket Ticket) {
	c := a.call(id, "rehearse")
	if err := a.rehearse(c, req, ticket); err != nil {
		c.done(&err)
		a.reply(ticket, wire.Lease{}, err)
	}
}

func (a *Authority) rehearse(c *call, req wire.RehearsalRequest, ticket Ticket) error {
	lifetime := cmp.Or(req.LifetimeMs, wire.DefaultRehearsalLifetime.Milliseconds())
	asked := wire.AcquireRequest{RequestID: req.RequestID, WaitMs: req.WaitMs, TTLMs: lifetime, LifetimeMs: lifetime}
	scopes, err := c.scopes(req.Scope, req.Also)
	err = cmp.Or(err, ValidName("target", req.Target), ValidMillis("lifetime_ms", lifetime, wire.MinTTL, wire.MaxRehearsalLifetime), validAcquire(asked), a.confirmed())
	if err != nil {
		return err
	}
	return a.ask(&waiter{call: c, req: asked, scopes: scopes, executor: c.id.Name, logins: c.id.Logins, rehearsesAt: req.Target, activated: true}, ticket)
}

// rehearsalRefusal returns the reason why a rehearsal cannot have its grant, or nil.
func (a *Authority) rehearsalRefusal(w *waiter) error {
	t, err := a.targets.get(w.rehearsesAt)
	switch {
	case err != nil:
		return err
	case t.link.upgrade != "":
		return fence.Errorf(fence.Invalid, "The target %s takes no rehearsal until its fence is upgraded: %s", t.Name, t.link.upgrade)
	case a.grants.rehearsals[w.executor] >= wire.MaxOpenRehearsals:
		return fence.Errorf(fence.RateLimited, "%s has %d rehearsals under way, which is the limit. Try again when one has ended.", w.executor, wire.MaxOpenRehearsals)
	}
	for _, scope := range w.scopes {
		if t.Retired || !t.enforces(scope) {
			return fence.Errorf(fence.Invalid, "The target %s fences nothing in %s, so there is nothing to rehearse. See its tables and their scopes: picket target show %[1]s", t.Name, scope)
		}
	}
	return nil
}

// bindRehearsal keeps a new grant from committing anywhere.
func (a *Authority) bindRehearsal(at string, g *grant) {
	g.Request = &fence.Request{Target: at, Method: target.MethodRehearse}
	a.head.Version = max(a.head.Version, proposalsFormat)
}

// MayRehearseAt authorises a worker to use a target's rehearsals.
func (a *Authority) MayRehearseAt(id auth.Identity, name string) (err error) {
	c := a.call(id, "rehearse")
	defer c.done(&err)
	if err := cmp.Or(c.role(wire.Worker), ValidName("target", name)); err != nil {
		return err
	}
	t, err := a.targets.get(name)
	if err == nil && !t.coversAny(id.Scopes) {
		return fence.Errorf(fence.Forbidden, "The target %s protects nothing in %v, the prefixes of %s.", name, id.Scopes, id.Name)
	}
	return err
}
