package picket

import (
	"context"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// rowsTime is how long the server may take to read and compare rows.
const rowsTime = time.Minute

// Rehearse gives run a grant under which nothing commits, and returns the first page of the rows that
// run would have changed. Run must pass the grant to pgfence.Rehearse. Its context ends with the
// rehearsal's lifetime. To propose the rows, give [wire.Rows.Proposal] to [Client.ProposeAndApply].
func (c *Client) Rehearse(ctx context.Context, request wire.RehearsalRequest, run func(context.Context, fence.Grant) error) (wire.Rows, error) {
	request.RequestID = orNewKey(request.RequestID)
	lease, _, err := c.askForGrant(ctx, "/v1/rehearsals", request.Also.After(fence.Scope(request.Scope)), &request, &request.WaitMs)
	if err != nil {
		return wire.Rows{}, err
	}
	if err := c.underRehearsal(ctx, lease, run); err != nil {
		return wire.Rows{}, err
	}
	return c.Rehearsal(ctx, lease.Epoch, wire.RehearsalQuery{Target: request.Target})
}

func (c *Client) underRehearsal(ctx context.Context, lease wire.Lease, run func(context.Context, fence.Grant) error) (err error) {
	lifetime, cancel := context.WithTimeout(ctx, duration(lease.RemainingMs))
	defer cancel()
	defer func() {
		_, released := c.Release(context.WithoutCancel(ctx), wire.GrantRequest{Scope: string(lease.Scope), Grant: lease.Grant})
		switch {
		case err == nil || fence.CodeOf(err) != "":
		case fence.CodeOf(released).Fenced(): // the end of a grant shows in the database as a broken connection
			err = released
		case lifetime.Err() != nil && ctx.Err() == nil:
			err = &Error{Code: fence.GrantExpired, Detail: "The rehearsal took longer than its lifetime, and nothing was kept. Give it a longer one.", cause: err}
		}
	}()
	return run(lifetime, lease.Grant)
}

// Rehearsal returns a page of the rows that the caller rehearsed under the grant with an epoch.
func (c *Client) Rehearsal(ctx context.Context, epoch fence.Epoch, q wire.RehearsalQuery) (wire.Rows, error) {
	k := read("/v1/rehearsals/" + number(int64(epoch)) + query("target", q.Target, "after", q.After, "limit", number(int64(q.Limit))))
	k.extra = rowsTime
	return do[wire.Rows](ctx, c, k, nil)
}

// ActionRows returns a page of the rows that an action proposes. For staff it says whether they can still be applied.
func (c *Client) ActionRows(ctx context.Context, action string, q wire.RowQuery) (wire.Rows, error) {
	k := read("/v1/approvals/{action}/rows" + query("after", q.After, "limit", number(int64(q.Limit))))
	k.extra = rowsTime
	return named[wire.Rows](ctx, c, k, action, nil)
}
