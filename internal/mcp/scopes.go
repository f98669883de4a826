package mcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	// A handle is returned within this, so that no client's timeout swallows it.
	firstWait          = time.Second
	defaultWaitSeconds = 5
	maxWaitSeconds     = 50
)

type takeInput struct {
	Scope     string   `json:"scope" jsonschema:"A path such as drafts/17. It covers everything beneath it, so take the narrowest that will do."`
	Also      []string `json:"also,omitempty" jsonschema:"More scopes, none overlapping another. You get all of them at once, or none."`
	Supervise bool     `json:"supervise,omitempty" jsonschema:"Reserve the scopes to hand out parts with delegate_scope. Such a handle cannot write."`
}

type claimInput struct {
	Action string `json:"action" jsonschema:"The name under which the action was approved."`
}

type handleInput struct {
	Handle string `json:"handle" jsonschema:"From take_scope, delegate_scope or claim_action."`
}

type waitInput struct {
	handleInput
	Seconds int `json:"seconds,omitempty" jsonschema:"The longest that this call waits; default 5. Keep it below your tool timeout."`
}

type ownership struct {
	Status    string         `json:"status"` // waiting, owned, released or recalled
	Handle    string         `json:"handle,omitempty"`
	Scope     fence.Scope    `json:"scope"`
	Also      []fence.Scope  `json:"also,omitempty"`
	Supervise bool           `json:"supervise,omitempty"`
	Epoch     fence.Epoch    `json:"epoch,omitempty"`
	Action    string         `json:"action,omitempty"`
	Request   *fence.Request `json:"request,omitempty"`
	Carried   []effect       `json:"carried_effects,omitempty"`
	Next      string         `json:"next,omitempty"`
}

func (c *caller) takeScope(ctx context.Context, in takeInput) (any, error) {
	return c.ask(ctx, in, nil)
}

// ask opens a handle, which is a child if parent is not nil, and waits briefly for its grant.
func (c *caller) ask(ctx context.Context, in takeInput, parent *handle) (any, error) {
	r := request{supervise: in.Supervise, parent: parent}
	for _, text := range append([]string{in.Scope}, in.Also...) {
		scope, err := fence.ParseScope(text)
		if err != nil {
			return nil, err
		}
		r.scopes = append(r.scopes, scope)
	}
	h, err := c.open(r)
	if err != nil {
		return nil, err
	}
	if h.await(ctx, firstWait); ctx.Err() != nil {
		h.release() // nobody will learn the handle
	}
	return c.ownership(h)
}

func (c *caller) claimAction(ctx context.Context, in claimInput) (any, error) {
	// A claim is made once, so it is not spent on an action that cannot be applied here.
	approval, err := c.client.Approval(ctx, in.Action)
	if err != nil {
		return nil, err
	}
	if target := approval.Request.Target; target != "" && approval.Request.Method != http.MethodPatch {
		return nil, fence.Errorf(fence.Forbidden, "Action %s is for target %s, and these tools write only to documents and Kubernetes objects. It was not claimed.", approval.Action, target)
	}
	asked := wire.ClaimRequest{Action: in.Action, RequestID: c.id}
	if approval.ProposedBy != "" { // so that a proposal outlasts a restart of this server
		asked.RequestID = wire.ProposerClaim
	}
	claim, err := c.client.Claim(ctx, asked)
	if err != nil {
		return nil, err
	}
	h, err := c.open(request{scopes: []fence.Scope{claim.Scope}, claim: &claim})
	if err != nil {
		return nil, err
	}
	if approval.ActivatedBy != "" {
		h.await(ctx, firstWait)
	}
	reply, err := c.ownership(h)
	reply.Request = &claim.Request
	return reply, err
}

func (c *caller) waitForScope(ctx context.Context, in waitInput) (any, error) {
	h, err := c.find(in.Handle)
	if err != nil {
		return nil, err
	}
	h.await(ctx, time.Duration(cmp.Or(in.Seconds, defaultWaitSeconds))*time.Second)
	return c.ownership(h)
}

func (c *caller) releaseScope(_ context.Context, in handleInput) (any, error) {
	h, err := c.find(in.Handle)
	if err != nil {
		return nil, err
	}
	h.release()
	if lease, err := c.state(h); lease != nil && !errors.Is(err, errReleased) {
		return nil, err
	}
	return h.report("released"), nil
}

func (h *handle) report(status string) ownership {
	return ownership{Status: status, Scope: h.scopes[0], Also: h.scopes[1:], Supervise: h.supervise}
}

func (c *caller) ownership(h *handle) (ownership, error) {
	lease, err := c.state(h)
	if err != nil {
		return ownership{}, err
	}
	reply := h.report("waiting")
	reply.Handle = h.name
	if h.claim != nil {
		reply.Action = h.claim.Action
	}
	if lease == nil {
		reply.Next = "You do not own the scope yet: it is busy or held, or an operator must activate your request. Call wait_for_scope, or release_scope to leave the queue."
		return reply, nil
	}
	reply.Status, reply.Epoch = "owned", lease.Epoch()
	reply.Next = "Read what you need now, write with this handle, then call release_scope."
	if h.claim != nil {
		reply.Next = "Call apply_action, then release_scope."
	}
	if h.supervise {
		reply.Next = "Call delegate_scope for each part of the work. When all are done, call release_scope, which also ends any child that is left."
	}
	for _, carried := range lease.Carried() {
		reply.Carried = append(reply.Carried, showEffect(carried, "An earlier owner may have made this call. Call begin_effect with its scope and key before you repeat it."))
	}
	return reply, nil
}
