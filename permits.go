package picket

import (
	"context"

	"github.com/picket/picket/wire"
)

// NewPermitID returns an id for one call. It is random, and also rises with time, which
// makes permits cheaper for the server to store.
func NewPermitID() string { return orNewKey("") }

// BeginPermit is for a gate: it checks a worker's grant, and records a call before the
// gate makes it. The call may be made only if this succeeds.
//
// If the error matches [ErrOutcomeUnknown], whatever its code, the permit may be open,
// and the gate must finish it as failed.
func (c *Client) BeginPermit(ctx context.Context, request wire.PermitRequest) (wire.Permit, error) {
	return do[wire.Permit](ctx, c, &call{path: "/v1/permits", lane: permitLane, repeatable: true, write: true, extra: wire.SettleTime}, request)
}

// FinishPermit reports how a call ended. Until it has succeeded with done or failed, the
// permit keeps a hold partial. It works under a hold, and for a permit that never began.
func (c *Client) FinishPermit(ctx context.Context, id string, request wire.PermitFinish) (wire.Permit, error) {
	return named[wire.Permit](ctx, c, &call{path: "/v1/permits/{id}/finish", lane: permitLane, repeatable: true, write: true}, id, request)
}

// ResolvePermit records an operator's word that the call of an open or unknown permit is over.
func (c *Client) ResolvePermit(ctx context.Context, id string, request wire.PermitResolution) (wire.Permit, error) {
	return named[wire.Permit](ctx, c, decide("/v1/permits/{id}/resolve"), id, request)
}

// Permit returns one permit, finished or not.
func (c *Client) Permit(ctx context.Context, id string) (wire.Permit, error) {
	return named[wire.Permit](ctx, c, read("/v1/permits/{id}"), id, nil)
}

// Permits returns a page of open and unknown permits. A gate sees its own alone.
func (c *Client) Permits(ctx context.Context, q wire.PermitQuery) (wire.PermitList, error) {
	return get[wire.PermitList](ctx, c, "/v1/permits"+query("scope", q.Scope, "search", q.Search, "state", q.State,
		"target", q.Target, "instance", q.Instance, "after", q.After, "limit", number(int64(q.Limit))))
}
