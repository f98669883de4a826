package authority

import (
	"cmp"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// Bounds on what workers can make the authority keep.
const (
	maxGrants  = 1_000_000
	maxWaiters = 20_000
)

// lastGrantEpoch leaves room to end every grant and to go on holding.
const lastGrantEpoch = fence.MaxEpoch - 1<<32

// Ticket lets the caller of [Authority.Acquire] recognise its [Reply]. It is never 0.
type Ticket uint64

// Reply answers an acquire.
type Reply struct {
	Ticket Ticket
	Lease  wire.Lease
	Err    error
	// Opening is set if a grant was recorded for the request, even if it could not be handed out.
	Opening *Opening
}

func (a *Authority) reply(ticket Ticket, lease wire.Lease, err error) {
	if ticket != 0 {
		a.out.Replies = append(a.out.Replies, Reply{Ticket: ticket, Lease: lease, Err: err})
	}
}

// Acquire asks for a scope. Exactly one [Reply] with the ticket follows, in this
// step or a later one, unless the ticket is cancelled.
func (a *Authority) Acquire(id auth.Identity, req wire.AcquireRequest, ticket Ticket) {
	c := a.call(id, "acquire")
	if err := a.acquire(c, req, ticket); err != nil {
		c.done(&err)
		a.reply(ticket, wire.Lease{}, err)
	}
}

func (a *Authority) acquire(c *call, req wire.AcquireRequest, ticket Ticket) error {
	scopes, err := c.scopes(req.Scope, req.Also)
	if err = cmp.Or(err, validAcquire(req), a.confirmed()); err != nil {
		return err
	}
	return a.ask(&waiter{call: c, req: req, scopes: scopes, executor: c.id.Name, logins: c.id.Logins}, ticket)
}

// ask answers a valid request that is a repeat, and queues a new one unless it is refused.
func (a *Authority) ask(w *waiter, ticket Ticket) (err error) {
	r := request{w.call.id.Name, w.req.RequestID}
	if repeated, err := a.repeatAcquire(r, w, ticket); repeated {
		return err
	}
	w.name, w.since = a.mac("waiter", r.key())[:16], a.now.Wall
	if waiting := a.queue.byName[w.name]; waiting != nil {
		return a.rejoin(waiting, w, ticket)
	}
	// A request counts once for each of its scopes, since each takes memory and a hold's time.
	if a.queue.places+len(w.scopes) > maxWaiters || a.grants.len()+len(w.scopes) > maxGrants {
		return fence.Errorf(fence.RateLimited, "Waiters have %d scopes and grants %d; the limits are %d and %d. Try again later.",
			a.queue.places, a.grants.len(), maxWaiters, maxGrants)
	}
	a.queue.number(w)
	if w.req.Claim != "" {
		if w.action, err = a.claimedAction(w.call, w.req.Claim, w.scopes[0]); err != nil {
			return err
		}
	}
	if err := a.refusal(w); err != nil {
		return err
	}
	a.avoidDeadlock(w)
	// This comes last because it ends earlier attempts, which a refused request must not do.
	if err := a.supersede(w); err != nil {
		return err
	}
	a.wait(w, ticket, w.req.WaitMs)
	return nil
}

// scopes validates the scopes that a request asks for, and allows the calling worker on each.
func (c *call) scopes(text string, also fence.Scopes) ([]fence.Scope, error) {
	if count := 1 + also.Len(); count > fence.MaxGrantScopes {
		return nil, fence.Errorf(fence.Invalid, "the request has %d scopes; a grant has at most %d. Ask for a scope above some of them", count, fence.MaxGrantScopes)
	}
	scopes := also.After(fence.Scope(text))
	for i, field := 0, "scope"; i < len(scopes); i, field = i+1, "also" {
		scope, err := c.parse(field, string(scopes[i]), wire.Worker)
		if err != nil {
			return nil, err
		}
		if j := slices.IndexFunc(scopes[:i], scope.Overlaps); j >= 0 {
			return nil, fence.Errorf(fence.Invalid, "the scopes %s and %s overlap; name only the wider one, and that once", scopes[j], scope)
		}
		scopes[i] = scope
	}
	c.scope = scopes[0]
	return scopes, nil
}

// asksFor reports whether a repeated request asks for the same grant as the first did.
func (w *waiter) asksFor(scopes []fence.Scope, executor string, parent *grant, supervise bool) bool {
	return slices.Equal(w.scopes, scopes) && w.executor == executor && w.parent == parent && w.req.Supervise == supervise
}

func validAcquire(req wire.AcquireRequest) error {
	switch {
	case req.Attempt < 0:
		return fence.Errorf(fence.Invalid, "attempt is %d; it must not be negative", req.Attempt)
	case req.Attempt != 0 && req.Job == "":
		return fence.Errorf(fence.Invalid, "attempt needs job, the name that all attempts share")
	case req.Retry && (req.Job == "" || req.AfterEpoch == nil):
		return fence.Errorf(fence.Invalid, "retry needs job and after_epoch: it lets after_epoch ignore that job's lower attempts")
	case req.Claim != "" && (req.Supervise || req.Also.Len() > 0):
		return fence.Errorf(fence.Invalid, "a claim is for one request on one scope, so it goes with neither also nor supervise")
	case req.AfterEpoch != nil && (*req.AfterEpoch < 0 || *req.AfterEpoch > fence.MaxEpoch):
		return fence.Errorf(fence.Invalid, "after_epoch is %d; it must be from 0 to %d", *req.AfterEpoch, fence.MaxEpoch)
	}
	return cmp.Or(
		ValidKey("request_id", req.RequestID, maxKey),
		ValidMillis("ttl_ms", req.TTLMs, wire.MinTTL, wire.MaxTTL),
		ValidMillis("wait_ms", req.WaitMs, 0, wire.MaxWait),
		ValidMillis("lifetime_ms", req.LifetimeMs, time.Millisecond, wire.MaxLifetime),
		validRows("max_rows", req.MaxRows),
		optionalKey("job", req.Job),
		optionalKey("claim", req.Claim),
	)
}

// repeatAcquire answers a request that already got a grant: with that grant
// while it lasts, and with a rejection after.
func (a *Authority) repeatAcquire(r request, w *waiter, ticket Ticket) (repeated bool, _ error) {
	var epoch fence.Epoch
	if g := a.grants.byRequest[r]; g != nil {
		epoch = g.Epoch
	} else if !a.lookup(kindRequest, r.key(), &epoch) {
		return false, nil
	}
	g := a.live(epoch)
	switch {
	case g == nil:
		return true, a.requestEnded(epoch)
	case !w.asksFor(g.scopes, g.Executor, g.parent, g.Supervise) || w.rehearsesAt != g.rehearsesAt():
		return true, errRequestReused(g.scopes)
	case g.handover != nil:
		a.reply(g.handover.ticket, wire.Lease{}, errRepeated)
		g.handover.ticket = ticket
	case a.openness(g) == free:
		a.hand(g, ticket)
	default:
		return true, fence.Errorf(fence.Unavailable, "The grant on %s is not yet confirmed by the witness and every target. Send the same request again.", g.Scope)
	}
	return true, nil
}

func (a *Authority) requestEnded(epoch fence.Epoch) error {
	if e := a.endedAt(epoch); e != nil {
		return a.endedError(epoch, e)
	}
	return fence.Errorf(fence.StaleOrUnknownEpoch, "This request's grant (epoch %d) has ended. Stop this work and do not retry.", epoch)
}

// withdrawEnded keeps back a grant that a later request of the same step has ended.
func (a *Authority) withdrawEnded() {
	for i, r := range a.out.Replies {
		if r.Err == nil && a.live(r.Lease.Epoch) == nil {
			a.out.Replies[i] = Reply{Ticket: r.Ticket, Err: a.requestEnded(r.Lease.Epoch)}
		}
	}
}

var errRepeated = fence.Errorf(fence.Unavailable, "The same request arrived again, and is answered there.")

func errRequestReused(scopes []fence.Scope) error {
	return fence.Errorf(fence.KeyReused, "This request_id was used for another request, on %s. Make a new random one for each request.", fence.ScopesOf(scopes...))
}

// refusal returns the reason why a request can never be granted, or nil.
// It is asked on arrival and again before the grant.
func (a *Authority) refusal(w *waiter) error {
	if !a.current(w.call.id) {
		return errUnauthenticated
	}
	if a.Epoch() >= lastGrantEpoch {
		return fence.Errorf(fence.Unavailable, "Epochs are nearly used up (%d of %d), so no more grants are made. Holds still work. Move to a new installation.", a.Epoch(), fence.MaxEpoch)
	}
	if w.parent != nil {
		if err := a.mayDelegate(w); err != nil {
			return err
		}
	}
	if err := cmp.Or(a.epochMoved(w), a.targets.tooOldFor(w, a.budgeted(w))); err != nil {
		return err
	}
	if w.undo != nil {
		return a.undoRefusal(w)
	}
	if w.rehearsesAt != "" {
		return a.rehearsalRefusal(w)
	}
	if w.rows != nil {
		return a.rowsRefusal(w)
	}
	if w.action != nil {
		return a.spent(w.action)
	}
	if p := a.policies.strictest(w.scopes, w.parent); p.RequireApproval {
		return fence.Errorf(fence.Forbidden, "The policy on %s grants only requests that carry the claim on an approved action. Propose the change (picket propose), or claim an approved action (picket claim).", p.Prefix)
	}
	return nil
}
