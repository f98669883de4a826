package picket

import (
	"context"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// AcquireGrant asks for a grant that the caller renews and releases itself.
// Most want [Client.Acquire]. A missing request id is made up.
func (c *Client) AcquireGrant(ctx context.Context, request wire.AcquireRequest) (wire.Lease, error) {
	lease, _, err := c.acquire(ctx, request)
	return lease, err
}

func (c *Client) acquire(ctx context.Context, request wire.AcquireRequest) (wire.Lease, time.Time, error) {
	if _, err := fence.ParseScope(request.Scope); err != nil {
		return wire.Lease{}, time.Time{}, err
	}
	request.RequestID = orNewKey(request.RequestID)
	k := &call{path: "/v1/acquire", repeatable: true, extra: wire.SettleTime, waitUntil: time.Now().Add(duration(request.WaitMs))}
	if request.WaitMs == 0 {
		k.lane = handoverLane
	}
	k.rebuild = func() ([]byte, error) {
		if k.body != nil && request.WaitMs > 0 { // a retry waits for what is left
			request.WaitMs = max(time.Until(k.waitUntil).Milliseconds(), 1)
		}
		return marshal(request)
	}
	return timed[wire.Lease](ctx, c, k, nil)
}

// Renew starts a fresh term of a grant's lease.
func (c *Client) Renew(ctx context.Context, request wire.GrantRequest) (wire.Lease, error) {
	return do[wire.Lease](ctx, c, &call{path: "/v1/renew", lane: renewLane, repeatable: true}, request)
}

// Release ends a grant.
func (c *Client) Release(ctx context.Context, request wire.GrantRequest) (wire.Released, error) {
	return do[wire.Released](ctx, c, &call{path: "/v1/release", lane: handoverLane, repeatable: true, extra: wire.SettleTime}, request)
}

// Credentials returns what stands for a grant at targets such as Kubernetes.
func (c *Client) Credentials(ctx context.Context, request wire.GrantRequest) (wire.Credentials, error) {
	return do[wire.Credentials](ctx, c, &call{path: "/v1/credentials", repeatable: true, extra: wire.SettleTime}, request)
}

// ReportRejection records that a target which keeps no record of its own refused a write.
func (c *Client) ReportRejection(ctx context.Context, report wire.RejectionReport) error {
	_, err := do[struct{}](ctx, c, &call{path: "/v1/rejections"}, report)
	return err
}
