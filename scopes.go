package picket

import (
	"context"
	"net/http"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Hold ends every grant that overlaps a scope, or that one executor has. A
// partial hold is no error: look at its Containment. A missing request id is made up.
func (c *Client) Hold(ctx context.Context, request wire.HoldRequest) (wire.Hold, error) {
	request.RequestID = orNewKey(request.RequestID)
	wait := 5 * time.Second
	if request.WaitMs != nil {
		wait = duration(*request.WaitMs)
	}
	return do[wire.Hold](ctx, c, &call{path: "/v1/hold", repeatable: true, extra: wait}, request)
}

// Resume lifts a hold.
func (c *Client) Resume(ctx context.Context, request wire.ResumeRequest) (wire.Scope, error) {
	return do[wire.Scope](ctx, c, decide("/v1/resume"), request)
}

// Activate gives a scope to one waiting request.
func (c *Client) Activate(ctx context.Context, request wire.ActivateRequest) (wire.Scope, error) {
	return do[wire.Scope](ctx, c, decide("/v1/activate"), request)
}

// Scope returns a scope's state; "/" is the root.
func (c *Client) Scope(ctx context.Context, scope string) (wire.Scope, error) {
	parsed, err := fence.ParseScope(scope)
	if err != nil {
		return wire.Scope{}, err
	}
	return get[wire.Scope](ctx, c, "/v1/scopes"+escapeScope(parsed))
}

// Scopes returns a page of scopes.
func (c *Client) Scopes(ctx context.Context, query wire.ListQuery) (wire.ScopeList, error) {
	return get[wire.ScopeList](ctx, c, "/v1/scope-list"+listQuery(query))
}

// Holds returns a page of holds.
func (c *Client) Holds(ctx context.Context, query wire.ListQuery) (wire.HoldList, error) {
	return get[wire.HoldList](ctx, c, "/v1/holds"+listQuery(query))
}

// Events returns a page of evidence, waiting up to query.WaitMs for a first match.
func (c *Client) Events(ctx context.Context, query wire.EventQuery) (wire.EventList, error) {
	k := &call{method: http.MethodGet, path: "/v1/events" + eventQuery(query), repeatable: true, extra: duration(query.WaitMs)}
	return do[wire.EventList](ctx, c, k, nil)
}
