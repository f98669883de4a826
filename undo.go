package picket

import (
	"context"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// progressEvery is how often [Client.Undo] asks how far an undo has come.
const progressEvery = 250 * time.Millisecond

// Changes returns a page of the rows and documents that grants have changed, waiting up to query.WaitMs
// for a first one. The list is whole only if its Unreadable and Unrecorded are empty.
func (c *Client) Changes(ctx context.Context, q wire.ChangeQuery) (wire.ChangeList, error) {
	k := read("/v1/changes" + query("scope", q.Scope, "epoch", number(q.Epoch), "executor", q.Executor, "since", instant(q.Since),
		"target", q.Target, "after", q.After, "limit", number(int64(q.Limit)), "wait_ms", number(q.WaitMs)))
	k.extra = longWork + duration(q.WaitMs)
	return do[wire.ChangeList](ctx, c, k, nil)
}

// Undo plans an undo, or with request.Apply takes the changes back, and waits for the end.
// Progress, if not nil, is given the undo several times a second while it runs.
//
// An undo that was refused or failed is returned together with an [*Error], so that its
// conflicts and the receivers that are done can be read. If ctx ends, the undo goes on
// in the server; a new hold ends it. Running the same undo again changes nothing twice.
func (c *Client) Undo(ctx context.Context, request wire.UndoRequest, progress func(wire.Undo)) (wire.Undo, error) {
	request.RequestID, request.WaitMs = orNewKey(request.RequestID), new(millis(progressEvery))
	u, err := do[wire.Undo](ctx, c, &call{path: "/v1/undo", repeatable: true, extra: longWork}, request)
	if err != nil {
		return u, err
	}
	for u.State == wire.UndoRunning {
		if progress != nil {
			progress(u)
		}
		next, err := c.UndoState(ctx, u.ID, progressEvery)
		if err != nil {
			code, detail := fence.CodeOf(err), fence.DetailOf(err)
			if code == fence.NotFound { // the server has restarted
				code = fence.Unavailable
			} else if request.Apply {
				detail += " Each receiver ends wholly undone or untouched. Run the same undo again: it changes nothing twice."
			}
			return u, &Error{Code: code, Detail: detail, OutcomeUnknown: request.Apply, cause: err}
		}
		u = next
	}
	if u.Code != "" {
		return u, &Error{Code: u.Code, Detail: u.Detail, OutcomeUnknown: u.State == wire.UndoFailed}
	}
	return u, nil
}

// UndoState returns an undo's progress or result, after waiting up to wait for its end.
func (c *Client) UndoState(ctx context.Context, id string, wait time.Duration) (wire.Undo, error) {
	k := read("/v1/undo/{id}" + query("wait_ms", number(millis(wait))))
	k.extra = wait
	return named[wire.Undo](ctx, c, k, id, nil)
}

// RetainRecord sets how long a target keeps each change.
func (c *Client) RetainRecord(ctx context.Context, name string, request wire.RetainRequest) (wire.Target, error) {
	return named[wire.Target](ctx, c, decide("/v1/targets/{name}/retain"), name, request)
}
