package picket

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Document is one revision of a document, byte for byte as it is stored.
type Document struct {
	Path     fence.Scope     `json:"path"`
	Revision int64           `json:"revision"`
	Body     json.RawMessage `json:"body"`
}

// Decode unmarshals the body into v.
func (d Document) Decode(v any) error { return json.Unmarshal(d.Body, v) }

// Document returns a revision of a document; 0 is the latest. It needs no grant.
func (c *Client) Document(ctx context.Context, path string, revision int64) (Document, error) {
	scope, err := parsePath(path)
	if err != nil {
		return Document{}, err
	}
	r, err := c.send(ctx, read("/v1/documents"+escapeScope(scope)+query("revision", number(revision))))
	if err != nil {
		return Document{}, err
	}
	// A proxy that compresses makes the tag weak.
	revision, err = strconv.ParseInt(strings.Trim(r.header.Get("ETag"), `W/"`), 10, 64)
	if err != nil {
		return Document{}, &Error{Code: fence.Unavailable, Detail: "The reply has no revision in its ETag. Check the URL and any proxy."}
	}
	return Document{Path: scope, Revision: revision, Body: r.body}, nil
}

// Documents returns a page of documents, without their bodies.
func (c *Client) Documents(ctx context.Context, query wire.ListQuery) (wire.DocumentList, error) {
	return get[wire.DocumentList](ctx, c, "/v1/documents"+listQuery(query))
}

// Revisions returns a document's history, newest first. Before and limit may be 0.
func (c *Client) Revisions(ctx context.Context, path string, before int64, limit int) (wire.RevisionList, error) {
	return get[wire.RevisionList](ctx, c, "/v1/revisions"+query("path", path, "before", number(before), "limit", number(int64(limit))))
}

// Receipt tells whether the write with this key was applied: if not, the code
// is not_found. Target is empty for the built-in documents. It needs no grant.
func (c *Client) Receipt(ctx context.Context, target, path, key string) (wire.Receipt, error) {
	return get[wire.Receipt](ctx, c, "/v1/receipts"+query("target", target, "path", path, "key", key))
}

// Write sends one write with the grant or outside token that it carries. A
// missing key is made up, so that a retry applies nothing twice.
func (c *Client) Write(ctx context.Context, w wire.Write) (wire.Written, error) {
	scope, err := parsePath(w.Path)
	if err != nil {
		return wire.Written{}, err
	}
	if !slices.Contains([]string{http.MethodPut, http.MethodPatch, http.MethodDelete}, w.Method) {
		return wire.Written{}, fence.Errorf(fence.Invalid, "method %.40q is not PUT, PATCH or DELETE", w.Method)
	}
	w.Key = orNewKey(w.Key)
	header, err := writeHeader(w)
	if err != nil {
		return wire.Written{}, err
	}
	k := &call{method: w.Method, path: "/v1/documents" + escapeScope(scope), header: header, body: []byte(w.Body), lane: writeLane, repeatable: true, write: true}
	written, err := do[wire.Written](ctx, c, k, nil)
	if e, ok := errors.AsType[*Error](err); ok {
		e.Path, e.Key = string(scope), w.Key
	}
	return written, err
}

func writeHeader(w wire.Write) (http.Header, error) {
	header := make(http.Header, 4)
	for _, field := range [][2]string{
		{"Content-Type", w.ContentType}, {wire.HeaderGrant, string(w.Grant)}, {wire.HeaderKey, w.Key},
		{"If-Match", w.IfMatch}, {"If-None-Match", w.IfNoneMatch},
	} {
		name, value := field[0], field[1]
		if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }) || strings.Trim(value, " ") != value {
			return nil, fence.Errorf(fence.Invalid, "%s has a control character, or a space at one end, which a header cannot carry", name)
		}
		if value != "" {
			header.Set(name, value)
		}
	}
	if w.FencingToken != nil {
		header.Set(wire.HeaderFencingToken, strconv.FormatInt(*w.FencingToken, 10))
	}
	return header, nil
}

// BatchResult is the outcome of one write of a batch.
type BatchResult struct {
	Written wire.Written
	// Key is the write's key, given or made up.
	Key string
	Err error
}

// Batch sends several writes in one request. They are applied in order, and
// one's refusal does not undo another. If the request as a whole fails, the
// results still give each write's key.
func (c *Client) Batch(ctx context.Context, writes []wire.Write) ([]BatchResult, error) {
	writes = slices.Clone(writes)
	results := make([]BatchResult, len(writes))
	for i := range writes {
		w := &writes[i]
		if !utf8.ValidString(w.Body) || !utf8.ValidString(w.Path) || !utf8.ValidString(w.Key) {
			return nil, fence.Errorf(fence.Invalid, "writes[%d] is not valid UTF-8", i) // JSON would alter it silently
		}
		w.Key = orNewKey(w.Key)
		results[i].Key = w.Key
	}
	k := &call{path: "/v1/batch", repeatable: true, write: true, extra: wire.SettleTime}
	r, err := do[wire.BatchReply](ctx, c, k, wire.BatchRequest{Writes: writes})
	if err == nil && len(r.Results) != len(writes) {
		err = &Error{Code: fence.Unavailable, Detail: "The reply does not have one result for each write.", OutcomeUnknown: true}
	}
	for i, w := range writes {
		switch {
		case err != nil:
			results[i].Err = err
		case r.Results[i].Written != nil:
			results[i].Written = *r.Results[i].Written
		default:
			p := cmp.Or(r.Results[i].Problem, &wire.Problem{Code: fence.Unavailable, Detail: "The reply has no result for this write."})
			results[i].Err = &Error{Code: p.Code, Detail: p.Detail, OutcomeUnknown: k.unknown || p.Code == fence.Unavailable, Path: w.Path, Key: w.Key}
		}
	}
	return results, err
}

func parsePath(path string) (fence.Scope, error) {
	scope, err := fence.ParseScopeField("path", path)
	if scope == fence.Root {
		return "", fence.Errorf(fence.Invalid, "path / is not a document; give one such as drafts/17")
	}
	return scope, err
}
