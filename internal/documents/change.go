package documents

import (
	"bytes"
	"mime"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

type kind int

const (
	put kind = iota
	remove
	jsonPatch
	mergePatch
)

// formType is what curl sends when it is not told a content type.
const formType = "application/x-www-form-urlencoded"

// Change is a valid write. It may be applied any number of times.
type Change struct {
	kind       kind
	condition  condition
	body       []byte      // for put
	operations []operation // for jsonPatch
	merge      value       // for mergePatch

	// quick makes Apply return ErrNotPrepared rather than take long. Size is then the length of the write's body.
	quick bool
	size  int
	// prepared, if set, is the result of a patch that was worked out away from the writer.
	prepared *outcome
}

// Parse checks all of a write that does not depend on the document: method,
// content type, body and the syntax of its preconditions.
func Parse(w wire.Write) (*Change, error) {
	if len(w.Body) > wire.MaxDocumentBytes {
		return nil, fence.Errorf(fence.TooLarge, "body is %d bytes long; the limit is %d", len(w.Body), wire.MaxDocumentBytes)
	}
	condition, err := parseCondition(w.IfMatch, w.IfNoneMatch)
	if err != nil {
		return nil, err
	}
	c := &Change{condition: condition}
	switch w.Method {
	case "PUT":
		err = c.parsePut(w)
	case "PATCH":
		err = c.parsePatch(w)
	case "DELETE":
		c.kind = remove
		if w.Body != "" {
			err = invalid("DELETE takes no body; to remove part of a document, use PATCH")
		}
	default:
		err = invalid("method %s is not PUT, PATCH or DELETE", quote(w.Method))
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Change) parsePut(w wire.Write) error {
	media, err := mediaType(w.ContentType)
	if err != nil {
		return err
	}
	switch {
	case media == wire.JSONPatch || media == wire.MergePatch:
		return invalid("PUT would replace the document with this patch; use PATCH, or send Content-Type: %s", wire.JSON)
	case untyped(media), media == "text/plain", strings.HasSuffix(media, "+json"):
		c.kind, c.body = put, []byte(w.Body)
		return validate("body", w.Body)
	default:
		return invalid("a document is JSON, not %s; send Content-Type: %s", quote(media), wire.JSON)
	}
}

func (c *Change) parsePatch(w wire.Write) error {
	const advice = "send Content-Type: " + wire.JSONPatch + " with an array of operations, or " + wire.MergePatch + " with the members to change"
	media, err := mediaType(w.ContentType)
	if err != nil {
		return err
	}
	if media != wire.JSONPatch && media != wire.MergePatch && !untyped(media) {
		return invalid("%s is not a kind of patch; %s", quote(media), advice)
	}
	isList := media == wire.JSONPatch || untyped(media) && strings.HasPrefix(strings.TrimLeft(w.Body, whitespace), "[")
	envelope := 0
	if isList {
		envelope = 2 // the array and the operation around each value
	}
	patch, err := parse("body", w.Body, envelope)
	if err != nil {
		return err
	}
	if isList {
		c.kind = jsonPatch
		c.operations, err = parseOperations(patch)
		return err
	}
	if untyped(media) && (!patch.isObject() || patch.find("op") >= 0 && patch.find("path") >= 0) {
		return invalid("the body does not show which kind of patch it is; %s", advice)
	}
	c.kind, c.merge = mergePatch, patch
	return nil
}

func untyped(media string) bool { return media == "" || media == wire.JSON || media == formType }

func mediaType(contentType string) (string, error) {
	if untyped(contentType) {
		return contentType, nil
	}
	media, params, err := mime.ParseMediaType(contentType)
	if err != nil {
		return "", invalid("Content-Type %s is malformed; send one such as %s", quote(contentType), wire.JSON)
	}
	switch charset := strings.ToLower(params["charset"]); charset {
	case "", "utf-8", "utf8", "us-ascii":
		return media, nil
	default:
		return "", invalid("Content-Type has the charset %s; send UTF-8", quote(charset))
	}
}

// NeedsBody reports whether Apply reads the current revision's Body.
func (c *Change) NeedsBody() bool { return c.kind == jsonPatch || c.kind == mergePatch }

// Apply checks the preconditions and returns the next body, which is nil for a
// deletion. The document is absent if current is nil or a deletion.
func (c *Change) Apply(current *wire.Revision) ([]byte, error) {
	if c.prepared != nil {
		if c.prepared.revision != revisionOf(current) {
			return nil, ErrNotPrepared
		}
		return c.prepared.body, c.prepared.err
	}
	current = unlessDeleted(current)
	if err := c.condition.check(current); err != nil {
		return nil, err
	}
	switch {
	case c.kind == put:
		return c.body, nil
	case current == nil:
		return nil, fence.Errorf(fence.NotFound, "The document does not exist. Create it with PUT.")
	case c.kind == remove:
		return nil, nil
	case c.quick && c.size+len(current.Body) > QuickBytes:
		return nil, ErrNotPrepared
	}
	doc, err := parse("the stored document", string(current.Body), 0)
	if err != nil {
		return nil, err
	}
	if c.kind == mergePatch {
		doc = merge(doc, c.merge)
	} else if doc, err = patch(doc, c.operations, c.quick); err != nil {
		return nil, err
	}
	body := doc.appendTo(make([]byte, 0, len(current.Body)+64))
	if len(body) > wire.MaxDocumentBytes {
		return nil, tooLarge(len(body))
	}
	if cap(body) > 2*len(body) { // the ledger keeps the body in memory for a while, and would not count its spare capacity
		body = bytes.Clone(body)
	}
	return body, nil
}

// merge is RFC 7396. It changes target in place, and never patch.
func merge(target, patch value) value {
	if !patch.isObject() {
		return patch
	}
	if !target.isObject() {
		target = value{container: &container{object: true}}
	}
	for i, key := range patch.keys {
		change, at := patch.items[i], target.find(key.name)
		switch {
		case change.text == "null" && at >= 0:
			target.removeMember(at)
		case change.text == "null":
		case at >= 0:
			target.items[at] = merge(target.items[at], change)
		default:
			target.addMember(key, merge(value{}, change))
		}
	}
	return target
}

func invalid(format string, args ...any) error { return fence.Errorf(fence.Invalid, format, args...) }

func tooLarge(size int) error {
	return fence.Errorf(fence.TooLarge, "the document would be %d bytes long; the limit is %d", size, wire.MaxDocumentBytes)
}
