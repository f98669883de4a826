package api

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/server"
	"github.com/picket/picket/wire"
)

// The query strings that wire does not define.
type (
	noQuery     struct{}
	prefixQuery struct {
		Prefix string `query:"prefix"`
	}
	receiptQuery struct {
		Path   string `query:"path" doc:"The document, or at a target the scope of the grant"`
		Key    string `query:"key"`
		Target string `query:"target"`
	}
	revisionsQuery struct {
		Path   string `query:"path"`
		Before int64  `query:"before" doc:"Only revisions below this one"`
		Limit  int    `query:"limit" doc:"1 to 1000, default 100"`
	}
	undoQuery struct {
		WaitMs int64 `query:"wait_ms" doc:"How long to wait for its end, up to 60000"`
	}
	evidenceQuery struct {
		Scope string    `query:"scope" doc:"Only events whose scope overlaps this one"`
		Actor string    `query:"actor"`
		Kind  string    `query:"kind"`
		Since time.Time `query:"since"`
		Until time.Time `query:"until"`
	}
)

type srv = *server.Server

func serverRoutes() []*route {
	return []*route{
		post("acquire", "/v1/acquire", "Ask for a grant on a scope", srv.Acquire),
		post("renew", "/v1/renew", "Renew a grant's lease", srv.Renew),
		post("release", "/v1/release", "End a grant", srv.Release),
		post("delegate", "/v1/delegate", "Ask for a child of a supervising grant", srv.Delegate),
		post("recall", "/v1/recall", "End a grant that descends from one's own", srv.Recall),
		pipelineRoute(),
		post("credentials", "/v1/credentials", "Get a grant's credentials for its targets", srv.Credentials),
		post("report-rejection", "/v1/rejections", "Report that a target refused a write", srv.ReportRejection),

		post("hold", "/v1/hold", "End the grants of a scope or executor, and admit no new one", srv.Hold),
		post("resume", "/v1/resume", "Lift a hold", srv.Resume),
		post("activate", "/v1/activate", "Grant a scope to one waiting request", srv.Activate),
		plain("root-scope", "/v1/scopes", "Describe the root scope", rootScope),
		named("scope", "GET", "/v1/scopes/{scope}", "Describe a scope", srv.Scope),
		query("scopes", "GET", "/v1/scope-list", "List scopes", srv.Scopes),
		query("holds", "GET", "/v1/holds", "List holds", srv.Holds),

		documentRoute(),
		writeRoute("put-document", "PUT", "Create or replace a document"),
		writeRoute("patch-document", "PATCH", "Change a document with a JSON Patch or a merge patch"),
		writeRoute("delete-document", "DELETE", "Delete a document"),
		batchRoute(),
		query("documents", "GET", "/v1/documents", "List documents", srv.Documents),
		query("revisions", "GET", "/v1/revisions", "List a document's revisions", revisions),
		query("receipt", "GET", "/v1/receipts", "Look up whether a write was applied", receipt),

		withMaxBody(wire.MaxBatchBytes, post("approve", "/v1/approvals", "Approve one exact request", srv.Approve)),
		query("approvals", "GET", "/v1/approvals", "List actions", srv.Approvals),
		namedQuery("approval", "/v1/approvals/{action}", "Describe an action, or wait for a decision", srv.AwaitAction),
		withMaxBody(wire.MaxBatchBytes, post("propose", "/v1/proposals", "Ask for one exact request to be approved", srv.Propose)),
		named("preview", "GET", "/v1/approvals/{action}/preview", "Show what an action would change", srv.Preview),
		postNamed("approve-proposal", "/v1/approvals/{action}/approve", "Approve a proposal", srv.ApproveProposal),
		postNamed("decline", "/v1/approvals/{action}/decline", "Decline a proposal", srv.Decline),
		postNamed("withdraw", "/v1/approvals/{action}/withdraw", "Take back an action that has had no grant", srv.Withdraw),
		postNamed("resolve-action", "/v1/approvals/{action}/resolve", "Settle an unknown action", srv.ResolveAction),
		namedQuery("action-rows", "/v1/approvals/{action}/rows", "Read the rows that an action proposes", srv.ActionRows),
		post("rehearse", "/v1/rehearsals", "Ask for a grant under which nothing commits", srv.Rehearse),
		namedQuery("rehearsal", "/v1/rehearsals/{epoch}", "Read the rows that a rehearsal would have changed", srv.Rehearsal),
		postNamed("send-action", "/v1/approvals/{action}/send", "Send an approved request to its cluster", srv.SendAction),
		post("claim", "/v1/claims", "Claim an approved action", srv.Claim),

		post("begin-effect", "/v1/effects", "Record an effect before making the call", srv.BeginEffect),
		query("effects", "GET", "/v1/effects", "List open and unknown effects", srv.Effects),
		named("effect", "GET", "/v1/effects/{id}", "Describe an effect", srv.Effect),
		postNamed("finish-effect", "/v1/effects/{id}/finish", "Report an effect's outcome", srv.FinishEffect),
		postNamed("resolve-effect", "/v1/effects/{id}/resolve", "Settle an unknown effect", srv.ResolveEffect),

		post("begin-permit", "/v1/permits", "Check a grant for a gate, and record a call before it is made", srv.BeginPermit),
		query("permits", "GET", "/v1/permits", "List open and unknown permits", srv.Permits),
		named("permit", "GET", "/v1/permits/{id}", "Describe a permit", srv.Permit),
		postNamed("finish-permit", "/v1/permits/{id}/finish", "Report how a call through a gate ended", srv.FinishPermit),
		postNamed("resolve-permit", "/v1/permits/{id}/resolve", "Settle an open or unknown permit", srv.ResolvePermit),

		query("changes", "GET", "/v1/changes", "Read or follow what grants have changed", srv.Changes),
		post("undo", "/v1/undo", "Plan an undo, or take changes back", srv.Undo),
		namedQuery("undo-state", "/v1/undo/{id}", "Read an undo's progress or result", undoState),

		query("events", "GET", "/v1/events", "Read or follow the evidence", srv.Events),
		stream("evidence", "/v1/evidence", "Export the evidence with its signed checkpoint", "application/jsonl", evidence),
		query("consistency", "GET", "/v1/evidence/consistency", "Prove that the log has only grown between two checkpoints", srv.Consistency),
		stream("backup", "/v1/backup", "Download a consistent copy of the ledger", "application/octet-stream", backup),

		plain("whoami", "/v1/whoami", "Describe the caller", whoami),
		plain("status", "/v1/status", "Describe the installation", srv.Status),
		post("create-token", "/v1/tokens", "Create a token", srv.CreateToken),
		plain("tokens", "/v1/tokens", "List tokens", srv.Tokens),
		postNamed("rotate-token", "/v1/tokens/{name}/rotate", "Give a token a new secret", srv.RotateToken),
		named("revoke-token", "DELETE", "/v1/tokens/{name}", "Revoke a token and end its grants", srv.RevokeToken),
		post("set-policy", "/v1/policies", "Set a prefix's policy", srv.SetPolicy),
		plain("policies", "/v1/policies", "List policies", srv.Policies),
		query("delete-policy", "DELETE", "/v1/policies", "Remove a prefix's policy", deletePolicy),
		post("set-notification", "/v1/notifications", "Add a notification or replace its settings", srv.SetNotification),
		plain("notifications", "/v1/notifications", "List notifications", srv.Notifications),
		postNamed("test-notification", "/v1/notifications/{name}/test", "Send a test message", srv.TestNotification),
		named("remove-notification", "DELETE", "/v1/notifications/{name}", "Remove a notification", srv.RemoveNotification),
		plain("config", "/v1/config", "Export the targets, protections, policies and notifications", srv.Config),
		withMaxBody(wire.MaxBatchBytes, post("plan-config", "/v1/config/plan", "Compare a configuration with the installation", srv.PlanConfig)),
		post("admit", "/v1/admit", "Admit a sealed ledger or target", srv.Admit),
		post("prune", "/v1/prune", "Forget old records and archived events", srv.Prune),

		post("add-target", "/v1/targets", "Add a target or change its URL", srv.AddTarget),
		plain("targets", "/v1/targets", "List targets", srv.Targets),
		named("target", "GET", "/v1/targets/{name}", "Describe a target", srv.Target),
		named("remove-target", "DELETE", "/v1/targets/{name}", "Uninstall the fence from a target", srv.RemoveTarget),
		postNamed("retire-target", "/v1/targets/{name}/retire", "Declare a target gone for good", srv.RetireTarget),
		postNamed("retain-record", "/v1/targets/{name}/retain", "Set how long a target keeps its changes", srv.RetainRecord),
		postNamed("protect", "/v1/targets/{name}/protect", "Protect a table or object", srv.Protect),
		postNamed("unprotect", "/v1/targets/{name}/unprotect", "Remove a protection", srv.Unprotect),
		withMaxBody(wire.MaxBatchBytes, postNamed("protections", "/v1/targets/{name}/protections", "Make or remove many protections", srv.ChangeProtections)),
		named("audit", "GET", "/v1/targets/{name}/audit", "Look for ways around a target's fence", srv.Audit),
		named("suggest", "GET", "/v1/targets/{name}/suggestions", "Propose scopes for a target's tables", srv.Suggest),
		auditLogRoute(),
	}
}

func rootScope(s srv, ctx context.Context, id auth.Identity) (wire.Scope, error) {
	return s.Scope(ctx, id, "/")
}

func whoami(s srv, ctx context.Context, id auth.Identity) (wire.Identity, error) {
	return id.Identity, s.Confirm(ctx, id)
}

func revisions(s srv, ctx context.Context, id auth.Identity, q revisionsQuery) (wire.RevisionList, error) {
	return s.Revisions(ctx, id, q.Path, q.Before, q.Limit)
}

func receipt(s srv, ctx context.Context, id auth.Identity, q receiptQuery) (wire.Receipt, error) {
	return s.Receipt(ctx, id, q.Target, q.Path, q.Key)
}

func undoState(s srv, ctx context.Context, id auth.Identity, name string, q undoQuery) (wire.Undo, error) {
	return s.UndoState(ctx, id, name, q.WaitMs)
}

func deletePolicy(s srv, ctx context.Context, id auth.Identity, q prefixQuery) (wire.Policy, error) {
	return s.DeletePolicy(ctx, id, q.Prefix)
}

func evidence(s srv, ctx context.Context, id auth.Identity, q evidenceQuery) (func(io.Writer) error, error) {
	return s.Export(ctx, id, wire.EventQuery{Scope: q.Scope, Actor: q.Actor, Kind: q.Kind, Since: q.Since, Until: q.Until})
}

func backup(s srv, ctx context.Context, id auth.Identity, _ noQuery) (func(io.Writer) error, error) {
	return s.Backup(ctx, id)
}

// action is a method of the server with one argument of its own.
type action[In, Out any] = func(srv, context.Context, auth.Identity, In) (Out, error)

// plain is a GET that takes nothing.
func plain[Out any](id, path, summary string, do func(srv, context.Context, auth.Identity) (Out, error)) *route {
	return named(id, http.MethodGet, path, summary, func(s srv, ctx context.Context, who auth.Identity, _ string) (Out, error) {
		return do(s, ctx, who)
	})
}

// named takes the path's parameter.
func named[Out any](id, method, path, summary string, do action[string, Out]) *route {
	return &route{id: id, method: method, path: path, summary: summary, reply: reflect.TypeFor[Out](),
		serve: func(c *call) error { return c.reply(do(c.server, c.r.Context(), c.id, c.name)) }}
}

// query takes the query string.
func query[In, Out any](id, method, path, summary string, do action[In, Out]) *route {
	return &route{id: id, method: method, path: path, summary: summary, query: reflect.TypeFor[In](), reply: reflect.TypeFor[Out](),
		serve: func(c *call) error {
			var in In
			if err := c.parseQuery(&in); err != nil {
				return err
			}
			return c.reply(do(c.server, c.r.Context(), c.id, in))
		}}
}

// namedQuery is a GET that takes the path's parameter and the query string.
func namedQuery[In, Out any](id, path, summary string, do func(srv, context.Context, auth.Identity, string, In) (Out, error)) *route {
	return &route{id: id, method: http.MethodGet, path: path, summary: summary, query: reflect.TypeFor[In](), reply: reflect.TypeFor[Out](),
		serve: func(c *call) error {
			var in In
			if err := c.parseQuery(&in); err != nil {
				return err
			}
			return c.reply(do(c.server, c.r.Context(), c.id, c.name, in))
		}}
}

// post takes a JSON body.
func post[In, Out any](id, path, summary string, do action[In, Out]) *route {
	return postNamed(id, path, summary, func(s srv, ctx context.Context, who auth.Identity, _ string, in In) (Out, error) {
		return do(s, ctx, who, in)
	})
}

// postNamed takes the path's parameter and a JSON body.
func postNamed[In, Out any](id, path, summary string, do func(srv, context.Context, auth.Identity, string, In) (Out, error)) *route {
	return &route{id: id, method: http.MethodPost, path: path, summary: summary, maxBody: maxRequestBytes,
		request: reflect.TypeFor[In](), reply: reflect.TypeFor[Out](),
		serve: func(c *call) error {
			var in In
			if err := c.parseBody(&in); err != nil {
				return err
			}
			if c.route.maxBody == maxRequestBytes {
				c.keep(0) // it may now wait for an hour, in a queue that the server bounds
			}
			return c.reply(do(c.server, c.r.Context(), c.id, c.name, in))
		}}
}

func withMaxBody(bytes int64, r *route) *route {
	r.maxBody = bytes
	return r
}

// stream is a GET whose reply is written as it is made. A failure before its first byte is answered as any other error is.
func stream[In any](id, path, summary, contentType string, do action[In, func(io.Writer) error]) *route {
	return &route{id: id, method: http.MethodGet, path: path, summary: summary, query: reflect.TypeFor[In](), replyType: contentType,
		serve: func(c *call) error {
			var in In
			if err := c.parseQuery(&in); err != nil {
				return err
			}
			write, err := do(c.server, c.r.Context(), c.id, in)
			if err != nil {
				return err
			}
			if !c.r.ProtoAtLeast(1, 1) {
				return fence.Errorf(fence.Invalid, "This download needs HTTP/1.1: under HTTP/1.0 a cut-off one would look complete. Check any proxy on the way.")
			}
			c.w.Header().Set("Content-Type", contentType)
			return write(c)
		}}
}
