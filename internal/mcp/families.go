package mcp

import (
	"context"
	"errors"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
)

type delegateInput struct {
	Handle string `json:"handle" jsonschema:"The parent: a handle that supervises."`
	takeInput
}

type recallInput struct {
	Handle string `json:"handle" jsonschema:"A handle that supervises."`
	Child  string `json:"child" jsonschema:"The handle to end, from delegate_scope."`
}

func (c *caller) delegateScope(ctx context.Context, in delegateInput) (any, error) {
	parent, _, err := c.owned(in.Handle)
	if err != nil {
		return nil, err
	}
	if !parent.supervise {
		return nil, fence.Errorf(fence.Invalid, "This handle can write, so it cannot delegate. Release it, and take the scope with supervise.")
	}
	return c.ask(ctx, in.takeInput, parent)
}

// delegate asks for the grant of a handle that has a parent.
func (c *caller) delegate(ctx context.Context, h *handle, o picket.AcquireOptions) (*picket.Lease, error) {
	parent, _ := c.state(h.parent)
	child, err := parent.Delegate(ctx, string(h.scopes[0]), picket.DelegateOptions{TTL: o.TTL, Wait: o.Wait, Also: o.Also, Supervise: o.Supervise})
	if errors.Is(err, fence.OutOfScope) { // the parent stands, so the model need not stop
		err = &fence.Error{Code: fence.Invalid, Detail: fence.DetailOf(err)}
	}
	return child, err
}

func (c *caller) recallScope(ctx context.Context, in recallInput) (any, error) {
	parent, lease, err := c.owned(in.Handle)
	if err != nil {
		return nil, err
	}
	child, err := c.find(in.Child)
	if err != nil || !child.descendsFrom(parent) {
		return nil, fence.Errorf(fence.Invalid, "child is not a handle that was delegated from this one, or it ended long ago.")
	}
	if granted, _ := c.state(child); granted != nil {
		if err := lease.Recall(ctx, granted.Epoch()); err != nil {
			return nil, err
		}
	}
	child.release() // which takes one that still waits out of the queue
	return child.report("recalled"), nil
}

func (h *handle) descendsFrom(ancestor *handle) bool {
	return h.parent != nil && (h.parent == ancestor || h.parent.descendsFrom(ancestor))
}

// eldest returns the handle that its family began with.
func (h *handle) eldest() *handle {
	if h.parent == nil {
		return h
	}
	return h.parent.eldest()
}

// writer is [caller.owned] for a write or an effect. The fence would tell a supervisor
// to stop, when all that it has to do is delegate.
func (c *caller) writer(name string) (*handle, *picket.Lease, error) {
	h, lease, err := c.owned(name)
	if err == nil && h.supervise && lease.Err() == nil {
		err = fence.Errorf(fence.Invalid, "This handle supervises, and cannot write. Call delegate_scope, and use the handle that it returns.")
	}
	return h, lease, err
}
