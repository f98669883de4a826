package server

import (
	"context"
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

// maxPermitsSearched bounds the events that an undo reads to find its grants' calls among those of others.
const maxPermitsSearched = 100_000

// permits returns the newest calls that the selected grants made through gates. One that failed
// is listed too, since a service may fail half-way. If it stops searching early, it says so in unsearched.
func (u *undo) permits(ctx context.Context) (list []wire.Permit, unsearched []wire.Unrecorded, _ error) {
	sel, searched := u.sel, 0
	if len(sel.reach) == 0 {
		return nil, nil, nil
	}
	filter := ledger.EventFilter{Kind: wire.EventPermitBegan, Scopes: sel.reach, Since: sel.Since, After: sel.after, Newest: true}
	for e, err := range ledger.Walk(ctx, u.s.cfg.Ledger, filter) {
		if err != nil {
			return nil, nil, err
		}
		selected := sel.has(e.GrantEpoch) && (sel.Executor == "" || sel.Executor == e.Executor) &&
			slices.ContainsFunc(sel.reach, func(scope fence.Scope) bool { return scope.Covers(e.Scope) })
		if searched++; searched > maxPermitsSearched || selected && len(list) == wire.MaxListed {
			detail := fmt.Sprintf("earlier calls through gates are not listed; see them with: picket events --kind %s --before %d", e.Kind, e.Seq+1)
			return list, []wire.Unrecorded{{Target: e.Target, Detail: detail}}, nil
		}
		if !selected {
			continue
		}
		permit, err := u.s.Permit(ctx, sel.id, e.Subject)
		if fence.CodeOf(err) == fence.NotFound {
			permit = wire.Permit{
				ID: e.Subject, State: wire.Unknown, Target: e.Target, Scope: e.Scope, Gate: e.Actor, Executor: e.Executor, Epoch: e.GrantEpoch,
				Description: e.Detail, BeganAt: e.Time, Detail: "it ended, and a prune has forgotten how",
			}
		} else if err != nil {
			return nil, nil, err
		}
		list = append(list, permit)
	}
	return list, nil, nil
}
