package mcp

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

type proposeInput struct {
	Action     string `json:"action" jsonschema:"Names this one change, such as retention-45: letters, digits and . _ @ -. A name is used once; repeating the same call proposes nothing twice."`
	Reason     string `json:"reason" jsonschema:"Why, for the person who decides."`
	Path       string `json:"path" jsonschema:"The document's path, or with target the object, such as configmap/shop/limits."`
	Body       string `json:"body,omitempty" jsonschema:"JSON text, as a string. Leave it out only with delete."`
	Mode       string `json:"mode,omitempty" jsonschema:"replace (the default), merge or patch, as in write_document."`
	Delete     bool   `json:"delete,omitempty" jsonschema:"Proposes to delete the document."`
	IfRevision int64  `json:"if_revision,omitempty" jsonschema:"The revision that you read. The proposal cannot apply once the document has another."`
	Target     string `json:"target,omitempty" jsonschema:"A Kubernetes target. It needs scope, and the mode patch with one test and one replace of the same field."`
	Scope      string `json:"scope,omitempty" jsonschema:"The scope that covers path; by default path itself."`
}

type proposalInput struct {
	Action string `json:"action" jsonschema:"The name that you gave propose_change."`
}

type awaitInput struct {
	proposalInput
	Seconds int `json:"seconds,omitempty" jsonschema:"The longest that this call waits; default 5. Keep it below your tool timeout."`
}

type withdrawInput struct {
	proposalInput
	Reason string `json:"reason" jsonschema:"Why it is no longer wanted."`
}

type proposal struct {
	Action   string      `json:"action"`
	Scope    fence.Scope `json:"scope"`
	State    string      `json:"state"`
	Decision string      `json:"decision,omitempty"`
	Next     string      `json:"next,omitempty"`
}

func (c *caller) proposeChange(ctx context.Context, in proposeInput) (any, error) {
	w := writeFor(in.Mode, in.Body)
	if in.Delete {
		w = wire.Write{Method: http.MethodDelete, Body: in.Body}
	}
	if in.IfRevision != 0 {
		picket.IfRevision(in.IfRevision)(&w)
	}
	request := fence.Request{Target: in.Target, Method: w.Method, Path: in.Path, ContentType: w.ContentType, IfMatch: w.IfMatch, Body: w.Body}
	return showProposal(c.client.Propose(ctx, wire.ProposalRequest{Action: in.Action, Scope: in.Scope, Request: request, Reason: in.Reason}))
}

func (c *caller) waitForDecision(ctx context.Context, in awaitInput) (any, error) {
	return showProposal(c.client.AwaitAction(ctx, in.Action, wire.Proposed, time.Duration(cmp.Or(in.Seconds, defaultWaitSeconds))*time.Second))
}

func (c *caller) withdrawProposal(ctx context.Context, in withdrawInput) (any, error) {
	x, err := c.client.Withdraw(ctx, in.Action, in.Reason)
	return proposal{Action: x.Action, Scope: x.Scope, State: x.State}, err
}

// showProposal makes a refusal of a proposal that has come to nothing, so that its result says stop.
func showProposal(x wire.Approval, err error) (any, error) {
	reply := proposal{Action: x.Action, Scope: x.Scope, State: x.State, Decision: x.Decision}
	switch {
	case err != nil:
		return nil, err
	case x.State == wire.Applied:
		reply.Next = "The change has been made. Do not make it again."
	case x.Finished() || x.State == wire.Unknown:
		err = &picket.ProposalError{Action: x}
		return nil, &fence.Error{Code: fence.CodeOf(err), Detail: fence.DetailOf(err)}
	case x.State == wire.Proposed:
		reply.Next = "Nothing has changed yet: a person must decide, which may take days. Call wait_for_decision, or tell the user that it waits for approval. Do not make the change another way."
	case x.State == wire.Active || x.OfRows():
		reply.Next = "It is being applied. If you have its handle, call apply_action and then release_scope."
	default:
		reply.Next = "It is approved. Call claim_action, then apply_action once the status is owned, then release_scope."
	}
	return reply, nil
}
