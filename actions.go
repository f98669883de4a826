package picket

import (
	"context"

	"github.com/picket/picket/wire"
)

// Approve records an action that one worker may claim.
func (c *Client) Approve(ctx context.Context, request wire.ApprovalRequest) (wire.Approval, error) {
	return do[wire.Approval](ctx, c, decide("/v1/approvals"), request)
}

// Approval returns an approved action.
func (c *Client) Approval(ctx context.Context, action string) (wire.Approval, error) {
	return named[wire.Approval](ctx, c, read("/v1/approvals/{action}"), action, nil)
}

// Approvals returns a page of unfinished actions.
func (c *Client) Approvals(ctx context.Context, query wire.ListQuery) (wire.ApprovalList, error) {
	return get[wire.ApprovalList](ctx, c, "/v1/approvals"+listQuery(query))
}

// Claim takes an approved action, once; pass the claim in [AcquireOptions]. A
// missing request id is made up: give one to get the claim back after a crash.
func (c *Client) Claim(ctx context.Context, request wire.ClaimRequest) (wire.Claim, error) {
	request.RequestID = orNewKey(request.RequestID)
	return do[wire.Claim](ctx, c, &call{path: "/v1/claims", repeatable: true, extra: wire.SettleTime}, request)
}

// ResolveAction records an operator's word on an unknown action.
func (c *Client) ResolveAction(ctx context.Context, action string, request wire.ResolveRequest) (wire.Approval, error) {
	return named[wire.Approval](ctx, c, decide("/v1/approvals/{action}/resolve"), action, request)
}
