package authority

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// grant is an open grant.
type grant struct {
	fence.Entry
	Seed      string            `json:"seed"` // the history's hash when it was made
	RequestID string            `json:"request_id"`
	TTLMs     int64             `json:"ttl_ms"`
	GrantedAt time.Time         `json:"granted_at"`
	Job       string            `json:"job,omitempty"`
	Attempt   int64             `json:"attempt,omitempty"`
	Logins    map[string]string `json:"logins,omitempty"`
	// Work and RetryOf are set for a job with after_epoch; see workKey.
	Work    string      `json:"work,omitempty"`
	RetryOf fence.Epoch `json:"retry_of,omitempty"`

	// Undo marks the grant of an undo, which no budget binds; see undo.go.
	Undo bool `json:"undo,omitempty"`

	Supervise bool `json:"supervise,omitempty"`
	// Ancestors are the grants that it descends from, the eldest first. Delegator asked for it.
	Ancestors []fence.Epoch `json:"ancestors,omitempty"`
	Delegator string        `json:"delegator,omitempty"`

	scopes      []fence.Scope // Scope, then Also
	parent      *grant
	descendants map[fence.Epoch]*grant // the open ones
	timer       timer
	lastMono    time.Duration // the end of its lifetime, so that setting the clock back does not extend it
	handover    *handover     // nil once its secret may have left
	ending      *ending       // set when it ends
	marked      []fence.Scope // see markBeyond
	orphans     []*effect     // see orphanEffects
	arrival     int64         // of its request; 0 after a load
}

// request identifies an acquire.
type request struct{ executor, id string }

func (r request) key() string { return r.executor + "\n" + r.id }

func (a *Authority) mac(parts ...string) string {
	if a.hmac == nil {
		a.hmac = hmac.New(sha256.New, a.head.GrantKey)
	}
	text := make([]byte, 0, 128)
	for _, part := range parts {
		text = append(append(text, part...), 0)
	}
	a.hmac.Reset()
	a.hmac.Write(text)
	return hex.EncodeToString(a.hmac.Sum(text[:0])[:macBytes])
}

const macBytes = 16

// text returns a grant's text. The secret's first half is bound to the history;
// its second half lets a ledger that has lost that history still know its own work.
func (a *Authority) text(g *grant) fence.Grant {
	bound := a.mac("grant", g.Seed)
	return fence.NewGrant(g.Epoch, bound+a.mac("issued", epochKey(g.Epoch), bound))
}

func (a *Authority) authentic(text fence.Grant) bool {
	secret := text.Secret()
	if len(secret) != 4*macBytes {
		return false
	}
	bound, tag := secret[:2*macBytes], secret[2*macBytes:]
	return hmac.Equal([]byte(tag), []byte(a.mac("issued", epochKey(text.Epoch()), bound)))
}

// startTerm gives a grant a full lease from now, within its lifetime.
func (a *Authority) startTerm(g *grant) {
	at, cause := a.now.Mono+millis(g.TTLMs), causeLease
	if !g.NotAfter.IsZero() {
		if last := a.now.Mono + g.NotAfter.Sub(a.now.Wall); g.lastMono == 0 || last < g.lastMono {
			g.lastMono = last
		}
		if g.lastMono <= at {
			at, cause = g.lastMono, causeLifetime
		}
	}
	if (g.Undo || g.appliesRows()) && g.arrival == 0 {
		at, cause = a.now.Mono, causeInterrupted
	}
	a.timers.set(&g.timer, at, func() {
		// A ledger that may be old must not draw epochs by itself. Terms start again when it is confirmed.
		if a.trusted() {
			a.end(g, cause, self, "")
		}
	})
}

// live returns the open grant with an epoch, after ending it if it is overdue.
func (a *Authority) live(epoch fence.Epoch) *grant {
	if g := a.grants.byEpoch[epoch]; g != nil && g.parent != nil {
		a.live(g.parent.Epoch) // an overdue parent takes it along
	}
	g := a.grants.byEpoch[epoch]
	if g == nil || g.handover != nil || !a.trusted() {
		return g
	}
	if !g.NotAfter.IsZero() && !a.now.Wall.Before(g.NotAfter) {
		a.end(g, causeLifetime, self, "")
	} else if g.timer.at <= a.now.Mono {
		g.timer.run()
	}
	return a.grants.byEpoch[epoch]
}

func (a *Authority) lease(g *grant) wire.Lease {
	l := wire.Lease{Scope: g.Scope, Epoch: g.Epoch, ExpiresAt: a.expiry(g), TTLMs: g.TTLMs, NotAfter: g.NotAfter}
	l.Also, l.Supervise, l.Parent, l.RetryOf = g.Also, g.Supervise, parentOf(g.Ancestors), g.RetryOf
	l.RemainingMs, l.TargetKinds, l.Budget = a.lifetimeLeft(g), a.targets.kindsFor(g), a.budgetView(g)
	return l
}

// lifetimeLeft is in milliseconds. It is 0 for a grant that has no lifetime, or whose first term has not begun.
func (a *Authority) lifetimeLeft(g *grant) int64 {
	if g.lastMono == 0 {
		return 0
	}
	return max(1, (g.lastMono - a.now.Mono).Milliseconds())
}

func (a *Authority) expiry(g *grant) time.Time {
	if g.timer.id == 0 || g.handover != nil {
		return a.now.Wall.Add(millis(g.TTLMs))
	}
	return a.now.Wall.Add(g.timer.at - a.now.Mono)
}

// Renew starts a new term. It records nothing, and works while the witness is out of reach.
func (a *Authority) Renew(id auth.Identity, req wire.GrantRequest) (_ wire.Lease, err error) {
	c := a.call(id, "renew")
	defer c.done(&err)
	g, err := c.owner(req.Scope, req.Grant)
	if err != nil {
		return wire.Lease{}, err
	}
	a.startTerm(g)
	return a.lease(g), nil
}

// Release ends the caller's grant. Releasing it again succeeds and changes nothing.
func (a *Authority) Release(id auth.Identity, req wire.GrantRequest) (_ wire.Released, err error) {
	c := a.call(id, "release")
	defer c.done(&err)
	g, err := c.owner(req.Scope, req.Grant)
	if fence.CodeOf(err).Fenced() {
		if e := a.endedAs(req.Grant); e != nil && e.Cause == causeReleased && e.Executor == id.Name {
			return e.released(), nil
		}
	}
	if err != nil {
		return wire.Released{}, err
	}
	a.end(g, causeReleased, id.Name, "")
	return wire.Released{Scope: g.Scope, Also: g.Also, Epoch: a.Epoch()}, nil
}

// Entries returns the caller's grant as each target at which it is open stores it.
func (a *Authority) Entries(id auth.Identity, req wire.GrantRequest) (_ map[string]fence.Entry, err error) {
	c := a.call(id, "credentials")
	defer c.done(&err)
	g, err := c.owner(req.Scope, req.Grant)
	if err != nil {
		return nil, err
	}
	entries := map[string]fence.Entry{}
	for _, t := range a.targets.all {
		if t.opens(g) {
			e := t.entry(g)
			e.Budget = fence.Budget{} // no target that issues credentials counts
			entries[t.Name] = e
		}
	}
	return entries, nil
}
