package picket

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// WriteOption adds a key or a precondition to a write.
type WriteOption func(*wire.Write)

// Key names a write, so that it is applied once even across restarts of the worker.
func Key(key string) WriteOption { return func(w *wire.Write) { w.Key = key } }

// IfRevision applies a write only if the document is at this revision.
func IfRevision(revision int64) WriteOption {
	return func(w *wire.Write) { w.IfMatch = `"` + strconv.FormatInt(revision, 10) + `"` }
}

// IfAbsent applies a write only if the document does not exist.
func IfAbsent() WriteOption { return func(w *wire.Write) { w.IfNoneMatch = "*" } }

// Get returns the latest revision of a document.
func (l *Lease) Get(ctx context.Context, path string) (Document, error) {
	return l.client.Document(ctx, path, 0)
}

// Put replaces a document. A []byte or [json.RawMessage] is sent as it is, here
// and in the patches; any other value is marshalled.
func (l *Lease) Put(ctx context.Context, path string, value any, options ...WriteOption) (wire.Written, error) {
	return l.writeValue(ctx, wire.Write{Method: http.MethodPut, Path: path, ContentType: wire.JSON}, value, options)
}

// Patch applies a JSON Patch (RFC 6902).
func (l *Lease) Patch(ctx context.Context, path string, patch any, options ...WriteOption) (wire.Written, error) {
	return l.writeValue(ctx, wire.Write{Method: http.MethodPatch, Path: path, ContentType: wire.JSONPatch}, patch, options)
}

// Merge applies a merge patch (RFC 7396).
func (l *Lease) Merge(ctx context.Context, path string, patch any, options ...WriteOption) (wire.Written, error) {
	return l.writeValue(ctx, wire.Write{Method: http.MethodPatch, Path: path, ContentType: wire.MergePatch}, patch, options)
}

// Delete removes a document.
func (l *Lease) Delete(ctx context.Context, path string, options ...WriteOption) (wire.Written, error) {
	return l.writeValue(ctx, wire.Write{Method: http.MethodDelete, Path: path}, []byte(nil), options)
}

// Apply sends the approved request of a [wire.Claim] to the built-in documents, byte for byte.
func (l *Lease) Apply(ctx context.Context, request fence.Request) (wire.Written, error) {
	if request.Target != "" {
		return wire.Written{}, fence.Errorf(fence.Invalid, "The request is for target %s. Send it there with that target's own client.", request.Target)
	}
	return l.Write(ctx, wire.Write{Method: request.Method, Path: request.Path, ContentType: request.ContentType, IfMatch: request.IfMatch, Body: request.Body})
}

// Write sends a write under the grant. Given a live ctx it does so even after
// the lease has ended, since the receiver decides; pass the lease as ctx to stop sooner.
func (l *Lease) Write(ctx context.Context, w wire.Write) (wire.Written, error) {
	w.Grant = l.Grant()
	written, err := l.client.Write(ctx, w)
	return written, l.notice(w.Path, err)
}

// Batch is [Client.Batch] under the grant.
func (l *Lease) Batch(ctx context.Context, writes []wire.Write) ([]BatchResult, error) {
	writes = slices.Clone(writes)
	for i := range writes {
		writes[i].Grant = l.Grant()
	}
	results, err := l.client.Batch(ctx, writes)
	for i, result := range results {
		_ = l.notice(writes[i].Path, result.Err)
	}
	return results, err
}

func (l *Lease) writeValue(ctx context.Context, w wire.Write, value any, options []WriteOption) (wire.Written, error) {
	body, err := rawJSON(value)
	if err != nil {
		return wire.Written{}, err
	}
	w.Body = string(body)
	for _, option := range options {
		option(&w)
	}
	return l.Write(ctx, w)
}

func rawJSON(value any) ([]byte, error) {
	switch raw := value.(type) {
	case []byte:
		return raw, nil
	case json.RawMessage:
		return raw, nil
	default:
		return marshal(value)
	}
}
