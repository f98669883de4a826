package picket

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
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
	if _, err := fence.ParseScope(request.Scope); err != nil {
		return wire.Lease{}, time.Time{}, err
	}
	request.RequestID = orNewKey(request.RequestID)
	k := &call{path: "/v1/acquire", repeatable: true, extra: wire.SettleTime, waitUntil: time.Now().Add(duration(request.WaitMs))}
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
	return do[wire.Lease](ctx, c, &call{path: "/v1/renew", repeatable: true}, request)
}

// Release ends a grant.
func (c *Client) Release(ctx context.Context, request wire.GrantRequest) (wire.Released, error) {
	return do[wire.Released](ctx, c, &call{path: "/v1/release", repeatable: true, extra: wire.SettleTime}, request)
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

// decide is a change that is never sent again once it may have arrived.
func decide(path string) *call { return &call{path: path, extra: wire.SettleTime} }

func read(path string) *call { return &call{method: http.MethodGet, path: path, repeatable: true} }

// named fills in the path's one {field}, and sends the call.
func named[T any](ctx context.Context, c *Client, k *call, name string, request any) (T, error) {
	before, rest, _ := strings.Cut(k.path, "{")
	field, after, _ := strings.Cut(rest, "}")
	if name == "" || name == "." || name == ".." { // would name another route
		var none T
		return none, fence.Errorf(fence.Invalid, "%s cannot be %q", field, name)
	}
	k.path = before + url.PathEscape(name) + after
	return do[T](ctx, c, k, request)
}

// escapeScope returns the scope as the tail of a URL's path, which is empty for the root.
func escapeScope(scope fence.Scope) string {
	if scope == fence.Root {
		return ""
	}
	return "/" + strings.ReplaceAll(url.PathEscape(string(scope)), "%2F", "/")
}

func listQuery(q wire.ListQuery) string {
	return query("scope", q.Scope, "search", q.Search, "state", q.State, "after", q.After, "limit", number(int64(q.Limit)))
}

func eventQuery(q wire.EventQuery) string {
	newest := ""
	if q.Newest {
		newest = "true"
	}
	return query("scope", q.Scope, "actor", q.Actor, "kind", q.Kind, "since", instant(q.Since), "until", instant(q.Until),
		"after", number(q.After), "before", number(q.Before), "newest", newest, "limit", number(int64(q.Limit)), "wait_ms", number(q.WaitMs))
}

// query encodes pairs of name and value, leaving out empty values.
func query(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	if len(values) == 0 {
		return ""
	}
	return "?" + values.Encode()
}

func number(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}
