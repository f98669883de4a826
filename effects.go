package picket

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// BeginEffect records a call before it is made. Most want [Lease.Effect].
//
// While the effect is open, a request with another RequestID fails with
// [ErrBusy]. The default id is the same for all of one Client's requests, so
// calling BeginEffect again is a retry, and another process is a second caller.
func (c *Client) BeginEffect(ctx context.Context, request wire.EffectRequest) (wire.Effect, error) {
	if !utf8.ValidString(request.Fingerprint) { // JSON would alter it, and make different ones equal
		return wire.Effect{}, fence.Errorf(fence.Invalid, "fingerprint is not valid UTF-8; write a binary one in hex")
	}
	request.RequestID = cmp.Or(request.RequestID, c.id)
	k := &call{path: "/v1/effects", repeatable: true, extra: wire.SettleTime}
	effect, err := do[wire.Effect](ctx, c, k, request)
	// An older server refuses the field, and takes every caller for the first.
	if errors.Is(err, fence.Invalid) && strings.Contains(fence.DetailOf(err), `unknown field "request_id"`) {
		request.RequestID = ""
		effect, err = do[wire.Effect](ctx, c, k, request)
	}
	return effect, explainOldServer(err)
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
