package server

import (
	"context"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

// effects returns the newest calls that the selected grants began, apart from those that are known to have failed.
func (u *undo) effects(ctx context.Context) (list []wire.Effect, _ error) {
	sel, seen := u.sel, map[string]bool{}
	if len(sel.reach) == 0 {
		return nil, nil
	}
	filter := ledger.EventFilter{Kind: wire.EventEffectBegan, Scopes: sel.reach, Actor: sel.Executor, Since: sel.Since, After: sel.after, Newest: true}
	for e, err := range ledger.Walk(ctx, u.s.cfg.Ledger, filter) {
		if err != nil || len(list) == wire.MaxListed {
			return list, err
		}
		if seen[e.Subject] || !sel.has(e.GrantEpoch) || !slices.ContainsFunc(sel.reach, func(scope fence.Scope) bool { return scope.Covers(e.Scope) }) {
			continue
		}
		effect, err := u.s.Effect(ctx, sel.id, e.Subject)
		if fence.CodeOf(err) == fence.NotFound { // a prune has forgotten how it ended
			effect = wire.Effect{ID: e.Subject, Key: e.Key, Scope: e.Scope, State: wire.Unknown, Description: e.Detail, Executor: e.Executor, Epoch: e.GrantEpoch, BeganAt: e.Time}
		} else if err != nil {
			return nil, err
		}
		if seen[e.Subject], effect.Result = true, nil; effect.State != wire.Failed {
			list = append(list, effect)
		}
	}
	return list, nil
}
