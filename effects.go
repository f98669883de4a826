package picket

import (
	"context"

	"github.com/picket/picket/wire"
)

// BeginEffect records a call before it is made. Most want [Lease.Effect].
func (c *Client) BeginEffect(ctx context.Context, request wire.EffectRequest) (wire.Effect, error) {
	return do[wire.Effect](ctx, c, &call{path: "/v1/effects", repeatable: true, extra: wire.SettleTime}, request)
}

// FinishEffect reports how a call ended.
func (c *Client) FinishEffect(ctx context.Context, id string, request wire.FinishRequest) (wire.Effect, error) {
	return named[wire.Effect](ctx, c, &call{path: "/v1/effects/{id}/finish", repeatable: true, extra: wire.SettleTime}, id, request)
}

// ResolveEffect records an operator's word on an unknown effect.
func (c *Client) ResolveEffect(ctx context.Context, id string, request wire.ResolveRequest) (wire.Effect, error) {
	return named[wire.Effect](ctx, c, decide("/v1/effects/{id}/resolve"), id, request)
}

// Effect returns one effect.
func (c *Client) Effect(ctx context.Context, id string) (wire.Effect, error) {
	return named[wire.Effect](ctx, c, read("/v1/effects/{id}"), id, nil)
}

// Effects returns a page of open and unknown effects.
func (c *Client) Effects(ctx context.Context, query wire.ListQuery) (wire.EffectList, error) {
	return get[wire.EffectList](ctx, c, "/v1/effects"+listQuery(query))
}
