package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

type policies map[fence.Scope]wire.Policy

// inForce returns the policy of the longest prefix that covers a scope.
func (ps policies) inForce(scope fence.Scope) wire.Policy {
	if p, ok := ps[scope]; ok {
		return p
	}
	return ps.above(scope)
}

// above is inForce without the scope's own policy.
func (ps policies) above(scope fence.Scope) wire.Policy {
	if scope == fence.Root {
		return authority.DefaultPolicy
	}
	if i := strings.LastIndexByte(string(scope), '/'); i > 0 {
		return ps.inForce(scope[:i])
	}
	return ps.inForce(fence.Root)
}

// widerFirst orders prefixes so that each comes after those that cover it.
func widerFirst[V any](byPrefix map[fence.Scope]V) (prefixes []fence.Scope) {
	for _, prefix := range sortedKeys(byPrefix) {
		if prefix == fence.Root {
			prefixes = append([]fence.Scope{prefix}, prefixes...)
		} else {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

// policies plans the policies, and returns how many there will be before any is removed.
func (p *planner) policies(file map[string]wire.PolicyConfig) int {
	keys := map[fence.Scope]string{}
	for _, key := range sortedKeys(file) {
		prefix, err := fence.ParseScopeField("prefix", key)
		if other, twice := keys[prefix]; twice {
			err = invalid("%q and %q are the same prefix; keep one", other, key)
		}
		if !p.mistake(err, "policies", key) {
			keys[prefix] = key
		}
	}
	have, want, first := policies(p.have.Policies), policies{}, len(p.plan.Steps)
	for _, prefix := range widerFirst(keys) {
		c, path := file[keys[prefix]], []string{"policies", keys[prefix]}
		policy, err := authority.ChangedPolicy(want.above(prefix), prefix, wire.PolicyRequest{
			Takeover: c.Takeover, RequireApproval: c.RequireApproval, Effects: c.Effects, Rule: c.Rule, MaxRows: c.MaxRows, MaxRowsHourly: c.MaxRowsHourly,
		})
		if p.mistake(err, path...) {
			continue
		}
		want[prefix] = policy
		old := have.inForce(prefix)
		_, exists := have[prefix]
		p.step(exists, wire.ConfigStep{
			Kind: wire.ConfigPolicy, Name: string(prefix), Path: path, Weakens: policyWeakens(old, policy),
			Details: details(exists,
				setting{"takeover", old.Takeover, policy.Takeover}, setting{"require_approval", old.RequireApproval, policy.RequireApproval},
				setting{"effects", old.Effects, policy.Effects}, setting{"rule", old.Rule, policy.Rule},
				setting{"max_rows", fmt.Sprint(old.MaxRows), fmt.Sprint(policy.MaxRows)},
				setting{"max_rows_hourly", fmt.Sprint(old.MaxRowsHourly), fmt.Sprint(policy.MaxRowsHourly)}),
			Policy: &wire.PolicyRequest{
				Prefix: string(prefix), Takeover: policy.Takeover, RequireApproval: &policy.RequireApproval,
				Effects: policy.Effects, Rule: policy.Rule, MaxRows: &policy.MaxRows, MaxRowsHourly: &policy.MaxRowsHourly,
			},
		})
	}
	// Narrower policies are set first and wider ones are removed first. So a scope passes from its
	// old policy to its new one, and is never for a moment under a third that may be looser.
	slices.Reverse(p.plan.Steps[first:])
	for _, prefix := range widerFirst(have) {
		if _, wanted := keys[prefix]; !wanted {
			p.removals = append(p.removals, wire.ConfigStep{Op: wire.StepRemove, Kind: wire.ConfigPolicy, Name: string(prefix), Weakens: policyWeakens(have[prefix], want.inForce(prefix))})
		}
	}
	return union(have, keys)
}

func policyWeakens(old, want wire.Policy) (ways []string) {
	way := func(weaker bool, text string) {
		if weaker {
			ways = append(ways, text)
		}
	}
	raised := func(old, want int64) bool { return old != 0 && (want == 0 || want > old) }
	way(old.Takeover == wire.TakeoverReview && want.Takeover != old.Takeover, "requests are granted without an operator's review")
	way(old.RequireApproval && !want.RequireApproval, "workers can write without an approval")
	way(old.Effects == wire.EffectsBlock && want.Effects != old.Effects, "an unknown effect no longer keeps its scope closed")
	way(old.Rule == wire.RuleExact && want.Rule != old.Rule, "documents take another lock service's tokens, and need no grant")
	way(raised(old.MaxRows, want.MaxRows), fmt.Sprintf("a grant can change more than %d rows", old.MaxRows))
	way(raised(old.MaxRowsHourly, want.MaxRowsHourly), fmt.Sprintf("an executor can change more than %d rows in an hour", old.MaxRowsHourly))
	return ways
}
