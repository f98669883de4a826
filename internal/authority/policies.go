package authority

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

const maxPolicies = 10_000

// DefaultPolicy is in force where no other is.
var DefaultPolicy = wire.Policy{Prefix: fence.Root, Takeover: wire.TakeoverAuto, Effects: wire.EffectsBlock, Rule: wire.RuleExact}

// policySet holds the policies by prefix.
type policySet struct{ index[wire.Policy] }

// inForce returns the policy of the longest prefix that covers a scope.
func (s policySet) inForce(scope fence.Scope) wire.Policy {
	policy := DefaultPolicy
	for longer := range s.covering(scope) {
		policy = longer
	}
	return policy
}

// strictest returns who decides on a grant. A grant reaches everything beneath its
// scopes, so asking for a wider one must not avoid a stricter policy there. A child
// need not satisfy the policies that cover its parent, which has done so. Limits on rows bind it all the same.
func (s policySet) strictest(scopes []fence.Scope, parent *grant) (policy wire.Policy) {
	apply := func(p wire.Policy) {
		policy.MaxRows, policy.MaxRowsHourly = lowerLimit(policy.MaxRows, p.MaxRows), lowerLimit(policy.MaxRowsHourly, p.MaxRowsHourly)
		if parent != nil && slices.ContainsFunc(parent.scopes, p.Prefix.Covers) {
			return
		}
		if p.Takeover == wire.TakeoverReview {
			policy.Takeover = p.Takeover
		}
		if p.RequireApproval {
			policy.RequireApproval, policy.Prefix = true, p.Prefix
		}
	}
	for _, scope := range scopes {
		apply(s.inForce(scope))
		for p := range s.overlapping(scope) {
			if scope.Covers(p.Prefix) {
				apply(p)
			}
		}
	}
	return policy
}

// SetPolicy changes who decides beneath a prefix. Grants that are open stay open.
func (a *Authority) SetPolicy(id auth.Identity, req wire.PolicyRequest) (_ wire.Policy, err error) {
	c := a.call(id, "policy set")
	defer c.done(&err)
	prefix, err := c.parse("prefix", req.Prefix, wire.Admin)
	if err != nil {
		return wire.Policy{}, err
	}
	old := a.policies.inForce(prefix)
	p, err := ChangedPolicy(old, prefix, req)
	if err = cmp.Or(err, a.Ready()); err != nil {
		return wire.Policy{}, err
	}
	if old.Prefix != prefix && a.policies.len() >= maxPolicies {
		return wire.Policy{}, fence.Errorf(fence.TooLarge, "There are %d policies, which is the limit. Delete some first.", maxPolicies)
	}
	if p.MaxRows+p.MaxRowsHourly > 0 {
		a.head.Version = max(a.head.Version, undoFormat)
	}
	a.policies.set(prefix, "", p)
	a.put(kindPolicy, string(prefix), p)
	a.policyChanged(prefix, id.Name, "set")
	return p, nil
}

// ChangedPolicy returns the policy that a request gives a prefix, where old was in force.
func ChangedPolicy(old wire.Policy, prefix fence.Scope, req wire.PolicyRequest) (wire.Policy, error) {
	p := wire.Policy{
		Prefix: prefix, Takeover: cmp.Or(req.Takeover, old.Takeover), Effects: cmp.Or(req.Effects, old.Effects),
		Rule: cmp.Or(req.Rule, old.Rule), RequireApproval: *cmp.Or(req.RequireApproval, &old.RequireApproval),
		MaxRows: *cmp.Or(req.MaxRows, &old.MaxRows), MaxRowsHourly: *cmp.Or(req.MaxRowsHourly, &old.MaxRowsHourly),
	}
	return p, validPolicy(p)
}

func validPolicy(p wire.Policy) error {
	if p.Rule == wire.RuleHighest && (p.RequireApproval || p.Takeover == wire.TakeoverReview) {
		return fence.Errorf(fence.Invalid, "rule highest takes no grants, so takeover review and require_approval would stop nobody; set takeover auto and require_approval false with it")
	}
	if p.Rule == wire.RuleHighest && (p.MaxRows != 0 || p.MaxRowsHourly != 0) {
		return fence.Errorf(fence.Invalid, "rule highest takes no grants, so max_rows and max_rows_hourly would count nothing; set both to 0 with it")
	}
	return cmp.Or(
		validRows("max_rows", p.MaxRows),
		validRows("max_rows_hourly", p.MaxRowsHourly),
		oneOf("takeover", p.Takeover, wire.TakeoverAuto, wire.TakeoverReview),
		oneOf("effects", p.Effects, wire.EffectsBlock, wire.EffectsCarry),
		oneOf("rule", p.Rule, wire.RuleExact, wire.RuleHighest),
	)
}

// DeletePolicy removes a prefix's own policy, and returns the one now in force there.
func (a *Authority) DeletePolicy(id auth.Identity, text string) (_ wire.Policy, err error) {
	c := a.call(id, "policy delete")
	defer c.done(&err)
	prefix, err := c.parse("prefix", text, wire.Admin)
	if err = cmp.Or(err, a.Ready()); err != nil {
		return wire.Policy{}, err
	}
	if _, ok := a.policies.get(prefix); !ok {
		return wire.Policy{}, fence.Errorf(fence.NotFound, "%s has no policy of its own. See them all: picket policy list", prefix)
	}
	a.policies.delete(prefix, "")
	a.remove(kindPolicy, string(prefix))
	a.policyChanged(prefix, id.Name, "deleted")
	return a.policies.inForce(prefix), nil
}

func (a *Authority) policyChanged(prefix fence.Scope, by, state string) {
	p := a.policies.inForce(prefix)
	detail := fmt.Sprintf("takeover %s, require_approval %t, effects %s, rule %s", p.Takeover, p.RequireApproval, p.Effects, p.Rule)
	if p.MaxRows+p.MaxRowsHourly > 0 {
		detail += fmt.Sprintf(", max_rows %d, max_rows_hourly %d", p.MaxRows, p.MaxRowsHourly)
	}
	a.change(wire.Event{Kind: wire.EventPolicyChanged, Scope: prefix, Actor: by, State: state, Detail: detail})
	a.queue.recheckAll(prefix)
}

// Policies lists the policies that bear on the caller's prefixes.
func (a *Authority) Policies(id auth.Identity) (_ wire.PolicyList, err error) {
	c := a.call(id, "policy list")
	defer c.done(&err)
	list := wire.PolicyList{Policies: []wire.Policy{}}
	if err := c.role(Anyone...); err != nil {
		return list, err
	}
	for p := range a.policies.overlapping(fence.Root) {
		if id.Overlaps(p.Prefix) {
			list.Policies = append(list.Policies, p)
		}
	}
	return list, nil
}
