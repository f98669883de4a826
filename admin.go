package picket

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/picket/picket/wire"
)

// longWork is allowed to requests that run DDL or walk the whole ledger.
const longWork = 5 * time.Minute

// Status describes the server.
func (c *Client) Status(ctx context.Context) (wire.Status, error) {
	return get[wire.Status](ctx, c, "/v1/status")
}

// Whoami returns the identity that the server takes the client for.
func (c *Client) Whoami(ctx context.Context) (wire.Identity, error) {
	return get[wire.Identity](ctx, c, "/v1/whoami")
}

// Live returns nil if one of the servers is running. It asks each once.
func (c *Client) Live(ctx context.Context) error { return c.probe(ctx, "/healthz") }

// Ready returns nil if one of the servers is ready. It asks each once.
func (c *Client) Ready(ctx context.Context) error { return c.probe(ctx, "/readyz") }

func (c *Client) probe(ctx context.Context, path string) error {
	k := read(path)
	k.once = true
	_, err := c.send(ctx, k)
	return err
}

// Metrics writes the server's Prometheus metrics to w.
func (c *Client) Metrics(ctx context.Context, w io.Writer) error {
	return c.download(ctx, w, "/metrics", 0)
}

// OpenAPI writes the API's description to w.
func (c *Client) OpenAPI(ctx context.Context, w io.Writer) error {
	return c.download(ctx, w, "/openapi.json", 0)
}

// Evidence streams an export to w as JSON Lines. After an error, what was written is incomplete.
func (c *Client) Evidence(ctx context.Context, w io.Writer, query wire.EventQuery) error {
	return c.download(ctx, w, "/v1/evidence"+eventQuery(query), longWork)
}

// Consistency returns the proof that the evidence has only grown between two of its sizes.
func (c *Client) Consistency(ctx context.Context, q wire.ConsistencyQuery) (wire.Consistency, error) {
	return get[wire.Consistency](ctx, c, "/v1/evidence/consistency"+query("from", number(q.From), "to", number(q.To)))
}

// Backup streams a copy of the ledger to w. After an error, what was written is incomplete.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	return c.download(ctx, w, "/v1/backup", longWork)
}

func (c *Client) download(ctx context.Context, w io.Writer, path string, extra time.Duration) error {
	k := read(path)
	k.sink, k.extra = w, extra
	_, err := c.send(ctx, k)
	return err
}

// CreateToken returns a new token; its secret cannot be had again.
func (c *Client) CreateToken(ctx context.Context, request wire.TokenRequest) (wire.Token, error) {
	return do[wire.Token](ctx, c, decide("/v1/tokens"), request)
}

// RotateToken gives a token a new secret and keeps its grants.
func (c *Client) RotateToken(ctx context.Context, name string, request wire.RotateRequest) (wire.Token, error) {
	return named[wire.Token](ctx, c, decide("/v1/tokens/{name}/rotate"), name, request)
}

// RevokeToken ends a token and its grants.
func (c *Client) RevokeToken(ctx context.Context, name string) (wire.Token, error) {
	return named[wire.Token](ctx, c, &call{method: http.MethodDelete, path: "/v1/tokens/{name}", extra: wire.SettleTime}, name, nil)
}

// Tokens lists the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) (wire.TokenList, error) {
	return get[wire.TokenList](ctx, c, "/v1/tokens")
}

// SetPolicy changes who decides beneath a prefix.
func (c *Client) SetPolicy(ctx context.Context, request wire.PolicyRequest) (wire.Policy, error) {
	return do[wire.Policy](ctx, c, decide("/v1/policies"), request)
}

// DeletePolicy removes the policy of a prefix.
func (c *Client) DeletePolicy(ctx context.Context, prefix string) (wire.Policy, error) {
	return do[wire.Policy](ctx, c, &call{method: http.MethodDelete, path: "/v1/policies" + query("prefix", prefix), extra: wire.SettleTime}, nil)
}

// Policies lists the policies.
func (c *Client) Policies(ctx context.Context) (wire.PolicyList, error) {
	return get[wire.PolicyList](ctx, c, "/v1/policies")
}

// Admit lifts the seal of the ledger, or of one target, and reports what was lost.
func (c *Client) Admit(ctx context.Context, request wire.AdmitRequest) (wire.Admission, error) {
	return do[wire.Admission](ctx, c, &call{path: "/v1/admit", extra: longWork}, request)
}

// Prune forgets old records and archived evidence.
func (c *Client) Prune(ctx context.Context, request wire.PruneRequest) (wire.Pruned, error) {
	return do[wire.Pruned](ctx, c, &call{path: "/v1/prune", extra: longWork}, request)
}

// AddTarget installs the fence in a target, or changes the URL of one that exists.
func (c *Client) AddTarget(ctx context.Context, request wire.TargetRequest) (wire.Target, error) {
	return do[wire.Target](ctx, c, &call{path: "/v1/targets", extra: longWork}, request)
}

// Target describes one target.
func (c *Client) Target(ctx context.Context, name string) (wire.Target, error) {
	return named[wire.Target](ctx, c, read("/v1/targets/{name}"), name, nil)
}

// Targets lists the targets.
func (c *Client) Targets(ctx context.Context) (wire.TargetList, error) {
	return get[wire.TargetList](ctx, c, "/v1/targets")
}

// RemoveTarget uninstalls the fence from a target that protects nothing.
func (c *Client) RemoveTarget(ctx context.Context, name string) (wire.Target, error) {
	return named[wire.Target](ctx, c, &call{method: http.MethodDelete, path: "/v1/targets/{name}", extra: longWork}, name, nil)
}

// RetireTarget records an operator's word that a target is gone for good.
func (c *Client) RetireTarget(ctx context.Context, name string, request wire.RetireRequest) (wire.Target, error) {
	return named[wire.Target](ctx, c, decide("/v1/targets/{name}/retire"), name, request)
}

// Protect ties a table or object of a target to scopes.
func (c *Client) Protect(ctx context.Context, name string, request wire.ProtectRequest) (wire.Protected, error) {
	return named[wire.Protected](ctx, c, &call{path: "/v1/targets/{name}/protect", extra: longWork}, name, request)
}

// Unprotect removes a protection.
func (c *Client) Unprotect(ctx context.Context, name string, request wire.ProtectRequest) (wire.Protected, error) {
	return named[wire.Protected](ctx, c, &call{path: "/v1/targets/{name}/unprotect", extra: longWork}, name, request)
}

// ChangeProtections makes or removes many protections, in far less time than a call for each.
// It goes in order and stops at the first that fails, which the error names. The earlier ones stay.
func (c *Client) ChangeProtections(ctx context.Context, name string, request wire.ProtectionChanges) (wire.Protected, error) {
	return named[wire.Protected](ctx, c, &call{path: "/v1/targets/{name}/protections", extra: longWork}, name, request)
}

// Audit looks for ways around the fence at a target.
func (c *Client) Audit(ctx context.Context, name string) (wire.Audit, error) {
	k := read("/v1/targets/{name}/audit")
	k.extra = longWork
	return named[wire.Audit](ctx, c, k, name, nil)
}

// Suggest proposes a scope for each table of a PostgreSQL target that has no protection.
func (c *Client) Suggest(ctx context.Context, name string) (wire.Suggestions, error) {
	k := read("/v1/targets/{name}/suggestions")
	k.extra = longWork
	return named[wire.Suggestions](ctx, c, k, name, nil)
}
