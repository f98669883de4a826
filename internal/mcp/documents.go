package mcp

import (
	"context"
	"errors"
	"net/http"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Bodies travel as strings in both directions: as JSON values, clients would
// round their numbers to 53 bits.

type readInput struct {
	Path     string `json:"path" jsonschema:"The document's path, such as drafts/17."`
	Revision int64  `json:"revision,omitempty" jsonschema:"An earlier revision; by default the latest."`
}

type listInput struct {
	Scope string `json:"scope" jsonschema:"Lists the documents at or beneath this path."`
	After string `json:"after,omitempty" jsonschema:"The next of the previous page."`
}

type changeInput struct {
	handleInput
	Path       string `json:"path" jsonschema:"The document's path: one of the handle's scopes, or beneath it."`
	Key        string `json:"key" jsonschema:"Names this one change, such as order-881-set-quantity. Repeating the call with the same key changes nothing twice. Use a new key for each different change."`
	IfRevision int64  `json:"if_revision,omitempty" jsonschema:"Only if the document is still at this revision."`
}

type writeInput struct {
	changeInput
	Body     string `json:"body" jsonschema:"JSON text, as a string, up to 1 MiB."`
	Mode     string `json:"mode,omitempty" jsonschema:"replace (the default): body is the whole document. merge: body is a merge patch (RFC 7396). patch: body is a JSON Patch (RFC 6902)."`
	IfAbsent bool   `json:"if_absent,omitempty" jsonschema:"Only if the document does not exist."`
}

type receiptInput struct {
	Path string `json:"path" jsonschema:"The document's path."`
	Key  string `json:"key" jsonschema:"The key of the write, or the name of the approved action."`
}

func (c *caller) readDocument(ctx context.Context, in readInput) (any, error) {
	d, err := c.client.Document(ctx, in.Path, in.Revision)
	return struct {
		Path     fence.Scope `json:"path"`
		Revision int64       `json:"revision"`
		Body     string      `json:"body"`
	}{d.Path, d.Revision, string(d.Body)}, err
}

func (c *caller) listDocuments(ctx context.Context, in listInput) (any, error) {
	return c.client.Documents(ctx, wire.ListQuery{Scope: in.Scope, After: in.After})
}

func writeFor(mode, body string) wire.Write {
	w := wire.Write{Method: http.MethodPut, ContentType: wire.JSON, Body: body}
	switch mode {
	case "merge":
		w.Method, w.ContentType = http.MethodPatch, wire.MergePatch
	case "patch":
		w.Method, w.ContentType = http.MethodPatch, wire.JSONPatch
	}
	return w
}

func (c *caller) writeDocument(ctx context.Context, in writeInput) (any, error) {
	w := writeFor(in.Mode, in.Body)
	if in.IfAbsent {
		picket.IfAbsent()(&w)
	}
	return c.change(ctx, in.changeInput, w)
}

func (c *caller) deleteDocument(ctx context.Context, in changeInput) (any, error) {
	return c.change(ctx, in, wire.Write{Method: http.MethodDelete})
}

func (c *caller) change(ctx context.Context, in changeInput, w wire.Write) (any, error) {
	_, lease, err := c.writer(in.Handle)
	if err != nil {
		return nil, err
	}
	w.Path, w.Key = in.Path, in.Key
	if in.IfRevision != 0 {
		picket.IfRevision(in.IfRevision)(&w)
	}
	return lease.Write(ctx, w)
}

func (c *caller) applyAction(ctx context.Context, in handleInput) (any, error) {
	h, lease, err := c.owned(in.Handle)
	if err != nil {
		return nil, err
	}
	if h.claim == nil {
		return nil, fence.Errorf(fence.Invalid, "handle is not for an approved action; apply_action needs one from claim_action")
	}
	if h.claim.Request.Target != "" {
		return wire.Written{Status: wire.Applied, Path: h.claim.Scope}, lease.Send(ctx, h.claim.Action)
	}
	written, err := lease.Apply(ctx, h.claim.Request)
	if e, ok := errors.AsType[*picket.Error](err); ok {
		e.Key = h.claim.Action // its receipt is kept under that name
	}
	return written, err
}

func (c *caller) getReceipt(ctx context.Context, in receiptInput) (any, error) {
	type reply struct {
		Applied bool          `json:"applied"`
		Receipt *wire.Receipt `json:"receipt,omitempty"`
		Next    string        `json:"next,omitempty"`
	}
	receipt, err := c.client.Receipt(ctx, "", in.Path, in.Key)
	if errors.Is(err, fence.NotFound) {
		return reply{Next: "There is no receipt now. A write that is still on its way can be applied while its grant lasts, so repeat it only with the same key."}, nil
	}
	return reply{Applied: true, Receipt: &receipt}, err
}
