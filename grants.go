package picket

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	request.RequestID = orNewKey(request.RequestID)
	return c.askForGrant(ctx, "/v1/acquire", request.Also.After(fence.Scope(request.Scope)), &request, &request.WaitMs)
}

// DelegateGrant asks for a child of a supervising grant, which nobody renews yet.
// Most want [Lease.Delegate] or [Lease.HandOut]. A missing request id is made up.
func (c *Client) DelegateGrant(ctx context.Context, request wire.DelegateRequest) (wire.Lease, error) {
	lease, _, err := c.delegate(ctx, request)
	return lease, err
}

func (c *Client) delegate(ctx context.Context, request wire.DelegateRequest) (wire.Lease, time.Time, error) {
	request.RequestID = orNewKey(request.RequestID)
	return c.askForGrant(ctx, "/v1/delegate", request.Also.After(fence.Scope(request.Scope)), &request, &request.WaitMs)
}

// askForGrant sends an acquire or a delegation. waitMs points into the request.
func (c *Client) askForGrant(ctx context.Context, path string, scopes []fence.Scope, request any, waitMs *int64) (_ wire.Lease, _ time.Time, err error) {
	for i, field := 0, "scope"; i < len(scopes); i, field = i+1, "also" {
		if scopes[i], err = fence.ParseScopeField(field, string(scopes[i])); err != nil {
			return wire.Lease{}, time.Time{}, err
		}
	}
	k := &call{path: path, repeatable: true, extra: wire.SettleTime, waitUntil: time.Now().Add(duration(*waitMs))}
	if *waitMs == 0 {
		k.lane = handoverLane
	}
	k.rebuild = func() ([]byte, error) {
		if k.body != nil && *waitMs > 0 { // a retry waits for what is left
			*waitMs = max(time.Until(k.waitUntil).Milliseconds(), 1)
		}
		return marshal(request)
	}
	granted, sentAt, err := timed[wire.Lease](ctx, c, k, nil)
	if err == nil && !slices.Equal(granted.Also.All(), scopes[1:]) {
		// If the release fails, the lease runs out by itself.
		_, _ = c.Release(ctx, wire.GrantRequest{Scope: string(granted.Scope), Grant: granted.Grant})
		return wire.Lease{}, sentAt, &Error{Code: fence.Invalid, Detail: fmt.Sprintf(
			"The server did not grant all of %s, so its grant is not used. It may be too old for several scopes; upgrade it.", fence.ScopesOf(scopes...))}
	}
	return granted, sentAt, explainOldServer(err)
}

// explainOldServer rewords the refusal of a server that lacks a field or a route.
func explainOldServer(err error) error {
	if err == nil {
		return nil
	}
	detail := fence.DetailOf(err)
	if errors.Is(err, fence.Invalid) && strings.HasPrefix(detail, "The body has this unknown field") ||
		errors.Is(err, fence.NotFound) && strings.HasPrefix(detail, "There is no such route") {
		return &Error{Code: fence.Invalid, Detail: "The server is too old for this request; upgrade it. It said: " + detail}
	}
	return err
}

// Recall ends a grant that descends from the caller's.
func (c *Client) Recall(ctx context.Context, request wire.RecallRequest) (wire.Released, error) {
	released, err := do[wire.Released](ctx, c, &call{path: "/v1/recall", lane: handoverLane, repeatable: true, extra: wire.SettleTime}, request)
	return released, explainOldServer(err)
}

// Renew starts a fresh term of a grant's lease.
func (c *Client) Renew(ctx context.Context, request wire.GrantRequest) (wire.Lease, error) {
	term, _, err := c.renew(ctx, request)
	return term, err
}

func (c *Client) renew(ctx context.Context, request wire.GrantRequest) (wire.Lease, time.Time, error) {
	return timed[wire.Lease](ctx, c, &call{path: "/v1/renew", lane: renewLane, repeatable: true}, request)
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
