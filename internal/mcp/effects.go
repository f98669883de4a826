package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

type beginInput struct {
	handleInput
	Key         string `json:"key" jsonschema:"Names this one call, the same for every attempt at it, such as refund-order-881."`
	Description string `json:"description" jsonschema:"What the call does, for an operator who may have to find out whether it happened."`
	Scope       string `json:"scope,omitempty" jsonschema:"Which of the handle's scopes the call belongs to, the same for every attempt at it. Needed only if the handle has several."`
	Fingerprint string `json:"fingerprint,omitempty" jsonschema:"The call's arguments, written the same way in every attempt, such as amount=40 currency=EUR. The same key with other arguments is then refused."`
}

type finishInput struct {
	handleInput
	Effect  string `json:"effect" jsonschema:"From begin_effect."`
	Outcome string `json:"outcome" jsonschema:"done: it took place. failed: it certainly changed nothing. unknown: anything else, such as a timeout."`
	Result  string `json:"result,omitempty" jsonschema:"What the call returned: JSON text, as a string, up to 16 KiB."`
}

type effect struct {
	Effect      string      `json:"effect"`
	Scope       fence.Scope `json:"scope"`
	Key         string      `json:"key"`
	State       string      `json:"state"`
	Description string      `json:"description,omitempty"`
	Result      string      `json:"result,omitempty"`
	MakeCall    bool        `json:"make_call"`
	Next        string      `json:"next,omitempty"`
}

func showEffect(e wire.Effect, next string) effect {
	return effect{Effect: e.ID, Scope: e.Scope, Key: e.Key, State: e.State, Description: e.Description, Result: string(e.Result), Next: next}
}

func (c *caller) beginEffect(ctx context.Context, in beginInput) (any, error) {
	h, lease, err := c.writer(in.Handle)
	if err != nil {
		return nil, err
	}
	// Keys are compared within a scope. A default of the first would let an attempt
	// that lists the scopes in another order make the call again.
	scope := h.scopes[0]
	if in.Scope != "" || len(h.scopes) > 1 {
		if scope, _ = fence.ParseScope(in.Scope); !slices.Contains(h.scopes, scope) {
			return nil, fence.Errorf(fence.Invalid, "scope must be the one that the call belongs to among: %s", h.named())
		}
	}
	e, err := c.client.BeginEffect(ctx, wire.EffectRequest{Scope: string(scope), Grant: lease.Grant(), Key: in.Key, Description: in.Description, Fingerprint: in.Fingerprint})
	if err != nil {
		return nil, h.notice(err)
	}
	if e.State != wire.Open {
		return showEffect(e, "An earlier attempt made this call. Do not make it again."), nil
	}
	// The client sends one request id for all its begins, so the authority takes a
	// second one for a retry. That lets the model go on after a lost reply, and
	// leaves it to this check to tell the model to make the call only once.
	c.mu.Lock()
	again := h.effects[e.ID]
	h.effects[e.ID] = true
	c.mu.Unlock()
	if again && e.Carried {
		return showEffect(e, "You began this effect before. Do not make the call now. Call finish_effect with its outcome: unknown if you never made the call, because an earlier attempt may have."), nil
	}
	if again {
		return showEffect(e, "You began this effect before. Do not make the call now. Call finish_effect with its outcome: failed if you never made the call, and then begin again."), nil
	}
	reply := showEffect(e, "Make the call once, with key as its idempotency key if the service takes one. Then call finish_effect.")
	reply.MakeCall = true
	return reply, nil
}

func (c *caller) finishEffect(ctx context.Context, in finishInput) (any, error) {
	if in.Result != "" && !json.Valid([]byte(in.Result)) {
		return nil, fence.Errorf(fence.Invalid, "result is not JSON text; put plain text in double quotes")
	}
	// However the grant ended, a late report is evidence, and is sent.
	h, lease, err := c.owned(in.Handle)
	if lease == nil {
		return nil, err
	}
	e, err := c.client.FinishEffect(ctx, in.Effect, wire.FinishRequest{Grant: lease.Grant(), Outcome: in.Outcome, Result: json.RawMessage(in.Result)})
	if err != nil {
		return nil, h.notice(err)
	}
	if e.State == wire.Unknown && in.Outcome == wire.Failed {
		return showEffect(e, "Your call changed nothing, but an earlier attempt may have made it. Do not treat it as not made. Tell the user that an operator must find out."), nil
	}
	if e.State == wire.Unknown {
		return showEffect(e, "Do not make the call again. Tell the user that an operator must find out whether it happened."), nil
	}
	c.mu.Lock()
	delete(h.effects, e.ID)
	c.mu.Unlock()
	return showEffect(e, ""), nil
}

// notice ends the handle if err shows that its grant has ended, and returns err.
func (h *handle) notice(err error) error {
	if errors.Is(err, picket.ErrSuperseded) || errors.Is(err, picket.ErrHeld) || errors.Is(err, picket.ErrLifetime) {
		h.release()
	}
	return err
}
