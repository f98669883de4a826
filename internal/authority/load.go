package authority

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// FirstToken is the name of the token that [Create] makes.
const FirstToken = "admin"

// Genesis is everything random about a new installation.
type Genesis struct {
	Ledger               string
	GrantKey             []byte
	SignerKey, PublicKey string
	TokenHash            string
}

// Create returns a new installation and its first records and events.
func Create(g Genesis, now Now) (*Authority, Output) {
	a := empty(g.Ledger, 0)
	a.head = head{Version: firstFormat, Ledger: g.Ledger, GrantKey: g.GrantKey, SignerKey: g.SignerKey, PublicKey: g.PublicKey}
	a.Begin(now, nil)
	a.change(wire.Event{Kind: wire.EventInitialised, Subject: g.Ledger, Detail: g.PublicKey})
	a.addToken(auth.Local.Name, wire.Identity{
		Name:   FirstToken,
		Roles:  []wire.Role{wire.Admin, wire.Operator, wire.Approver, wire.Recovery, wire.Auditor},
		Scopes: []fence.Scope{fence.Root},
	}, g.TokenHash, 0)
	return a, a.End()
}

// Source lists the stored records of a kind.
type Source func(kind string, fn func(key string, value []byte) error) error

// Load reads an installation whose evidence log ends at seq. Boot must be random.
// The result opens nothing until the witness has confirmed it.
func Load(source Source, seq int64, boot string) (*Authority, error) {
	a := empty(boot, seq)
	if err := each(source, kindHead, func(_ string, h *head) { a.head = *h }); err != nil {
		return nil, err
	}
	if a.head.Version == 0 {
		return nil, errors.New("the ledger has no head record: it is damaged, or its init did not finish; restore a backup")
	}
	if a.head.Version > newestFormat {
		return nil, fmt.Errorf("the ledger's records have format %d and this build reads up to %d; run a newer picket", a.head.Version, newestFormat)
	}
	var grants []*grant
	err := errors.Join(
		each(source, kindMark, func(key string, m *mark) { a.marks.raise(fence.Scope(key), m.epochs).At = m.At }),
		each(source, kindPolicy, func(_ string, p *wire.Policy) { a.policies.set(p.Prefix, "", *p) }),
		each(source, kindNotification, func(_ string, n *Notification) { a.outboxes.set(n) }),
		each(source, kindBacklog, a.outboxes.loadBacklog),
		each(source, kindToken, func(_ string, t *token) { a.tokens[t.Name] = t }),
		each(source, kindHold, func(_ string, h *hold) { a.holds.add(h) }),
		each(source, kindEffect, func(_ string, e *effect) { a.effects.add(e) }),
		each(source, kindAction, func(_ string, x *action) { a.actions.add(x) }),
		each(source, kindProposal, func(_ string, x *action) { a.proposals.add(x) }),
		each(source, kindTarget, func(_ string, t *targetState) { a.targets.put(t, a.Epoch()) }),
		each(source, kindPool, func(_ string, p *pool) { a.budgets.pools[p.Epoch] = p }),
		each(source, kindRate, func(executor string, r *rate) { a.budgets.rates[executor] = *r }),
		each(source, kindPermit, func(_ string, p *permit) { a.permits.add(p) }),
		each(source, kindGrantCalls, func(_ string, c *grantCalls) { a.permits.block(c) }),
		each(source, kindGrant, func(_ string, g *grant) { grants = append(grants, g) }),
	)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(a.loadGrants(grants), a.checkPermits()); err != nil {
		return nil, err
	}
	return a, nil
}

func each[T any](source Source, kind string, fn func(key string, value *T)) error {
	return source(kind, func(key string, data []byte) error {
		value := new(T)
		if err := json.Unmarshal(data, value); err != nil {
			return fmt.Errorf("the %s record %q is damaged; restore a backup: %w", kind, key, err)
		}
		fn(key, value)
		return nil
	})
}

func empty(boot string, seq int64) *Authority {
	return &Authority{
		boot: boot, seq: seq,
		grants: newGrantSet(), queue: newQueue(), holds: newHoldSet(), marks: markSet{newIndex[*mark]()}, policies: policySet{newIndex[wire.Policy]()},
		effects: effectSet{newOwnedIndex[*effect](), map[string]*effect{}},
		actions: actionSet{newIndex[*action](), map[string]*action{}},
		budgets: budgetSet{map[fence.Epoch]*pool{}, map[string]rate{}},
		permits: newPermitSet(),
		tokens:  map[string]*token{}, written: map[recordID]int{}, timers: newTimers(),
		proposals: newProposalSet(),
		witness:   witnessState{trouble: "the witness has not confirmed this ledger yet"},
	}
}
