package authority

import (
	"cmp"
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
}

func (a *Authority) reply(ticket Ticket, lease wire.Lease, err error) {
	if ticket != 0 {
		a.out.Replies = append(a.out.Replies, Reply{ticket, lease, err})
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
	scope, err := c.parse("scope", req.Scope, wire.Worker)
	if err = cmp.Or(err, validAcquire(req), a.confirmed()); err != nil {
		return err
	}
	r := request{c.id.Name, req.RequestID}
	if repeated, err := a.repeatAcquire(r, scope, ticket); repeated {
		return err
	}
	name := a.mac("waiter", r.key())[:16]
	if w := a.queue.byName[name]; w != nil {
		return a.rejoin(w, scope, req.WaitMs, ticket)
	}
	if a.queue.len() >= maxWaiters || len(a.grants.byEpoch) >= maxGrants {
		return fence.Errorf(fence.RateLimited, "There are %d waiters and %d grants; the limits are %d and %d. Try again later.",
			a.queue.len(), len(a.grants.byEpoch), maxWaiters, maxGrants)
	}
	w := &waiter{call: c, req: req, name: name, scope: scope, since: a.now.Wall}
	a.queue.number(w)
	if req.Claim != "" {
		if w.action, err = a.claimedAction(c, req.Claim, scope); err != nil {
			return err
		}
	}
	if err := a.refusal(w); err != nil {
		return err
	}
	if err := a.avoidDeadlock(w); err != nil {
		return err
	}
	// This comes last because it ends earlier attempts, which a refused request must not do.
	if err := a.supersede(w); err != nil {
		return err
	}
	a.wait(w, ticket, req.WaitMs)
	return nil
}

func validAcquire(req wire.AcquireRequest) error {
	switch {
	case req.Attempt < 0:
		return fence.Errorf(fence.Invalid, "attempt is %d; it must not be negative", req.Attempt)
	case req.Attempt != 0 && req.Job == "":
		return fence.Errorf(fence.Invalid, "attempt needs job, the name that all attempts share")
	case req.AfterEpoch != nil && (*req.AfterEpoch < 0 || *req.AfterEpoch > fence.MaxEpoch):
		return fence.Errorf(fence.Invalid, "after_epoch is %d; it must be from 0 to %d", *req.AfterEpoch, fence.MaxEpoch)
	}
	return cmp.Or(
		ValidKey("request_id", req.RequestID, maxKey),
		ValidMillis("ttl_ms", req.TTLMs, wire.MinTTL, wire.MaxTTL),
		ValidMillis("wait_ms", req.WaitMs, 0, wire.MaxWait),
		ValidMillis("lifetime_ms", req.LifetimeMs, time.Millisecond, wire.MaxLifetime),
		optionalKey("job", req.Job),
		optionalKey("claim", req.Claim),
	)
}

// repeatAcquire answers a request that already got a grant: with that grant
// while it lasts, and with a rejection after.
func (a *Authority) repeatAcquire(r request, scope fence.Scope, ticket Ticket) (repeated bool, _ error) {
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
	case g.Scope != scope:
		return true, errRequestReused(g.Scope)
	case g.handover != nil:
		a.reply(g.handover.ticket, wire.Lease{}, errRepeated)
		g.handover.ticket = ticket
	case a.openness(g) == free:
		a.hand(g, ticket)
	default:
		return true, fence.Errorf(fence.Unavailable, "The grant on %s is not yet confirmed by the witness and every target. Send the same request again.", scope)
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

func errRequestReused(scope fence.Scope) error {
	return fence.Errorf(fence.KeyReused, "This request_id was used for %s. Make a new random one for each request.", scope)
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
	if after := w.req.AfterEpoch; after != nil {
		if taken := a.marks.latest(w.scope, a.head.Floor).Taken; taken > *after || *after > a.Epoch() {
			return fence.Errorf(fence.EpochMoved, "%s was last owned or held at epoch %d, not %d. What you concluded under your "+
				"earlier grant may no longer be true: stop, or start the work again from the beginning.", w.scope, taken, *after)
		}
	}
	if w.action != nil {
		return a.spent(w.action)
	}
	if p := a.policies.strictest(w.scope); p.RequireApproval {
		return fence.Errorf(fence.Forbidden, "The policy on %s grants only requests that carry the claim on an approved action. Claim one first: picket claim ACTION", p.Prefix)
	}
	return nil
}
