package api

import (
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const documentPath = "/v1/documents/{path}"

type documentQuery struct {
	Revision int64 `query:"revision" doc:"An earlier revision; default the newest"`
}

func documentRoute() *route {
	return &route{id: "document", method: http.MethodGet, path: documentPath, summary: "Read a document, byte for byte",
		query: reflect.TypeFor[documentQuery](), reply: reflect.TypeFor[any](), serve: serveDocument}
}

func serveDocument(c *call) error {
	var q documentQuery
	if err := c.parseQuery(&q); err != nil {
		return err
	}
	if err := c.reserve(wire.MaxDocumentBytes); err != nil {
		return err
	}
	revision, err := c.server.Document(c.r.Context(), c.id, c.name, q.Revision)
	if err != nil {
		return err
	}
	c.keep(int64(len(revision.Body)))
	c.setETag(revision.Revision)
	switch conditionalStatus(c.r, c.w.Header().Get("Etag")) {
	case http.StatusPreconditionFailed:
		return fence.Errorf(fence.PreconditionFailed, "%s is at revision %d, which If-Match does not name.", revision.Path, revision.Revision)
	case http.StatusNotModified:
		c.w.WriteHeader(http.StatusNotModified)
	default:
		c.send(http.StatusOK, wire.JSON, revision.Body)
	}
	return nil
}

// bareRevision is a revision without its quotes, which If-Match takes on a read as it does on a write.
var bareRevision = regexp.MustCompile(`(^|[\s,])(\d+)\b`)

// conditionalStatus has net/http judge a read's If-Match and If-None-Match. It does not
// let it answer, since its 412 is not a problem document and it would serve ranges.
func conditionalStatus(r *http.Request, etag string) int {
	conditions := http.Header{}
	for _, name := range []string{"If-Match", "If-None-Match"} {
		conditions.Set(name, bareRevision.ReplaceAllString(strings.Join(r.Header[name], ","), `$1"$2"`))
	}
	judged := &recorder{wire.Answer{Headers: http.Header{"Etag": {etag}, "Content-Type": nil}}}
	http.ServeContent(judged, &http.Request{Method: http.MethodGet, Header: conditions}, "", time.Time{}, strings.NewReader(""))
	return judged.Status
}

func (c *call) setETag(revision int64) {
	c.w.Header()["Etag"] = []string{`"` + strconv.FormatInt(revision, 10) + `"`}
}

func writeRoute(id, method, summary string) *route {
	return &route{id: id, method: method, path: documentPath, summary: summary, maxBody: wire.MaxDocumentBytes,
		reply: reflect.TypeFor[wire.Written](), serve: serveWrite}
}

func serveWrite(c *call) error {
	write, err := writeFromHeaders(c.r.Header)
	if err != nil {
		return err
	}
	body, err := c.readBody()
	if err != nil {
		return err
	}
	// A copy would double the memory that the body was allowed, and nothing else has these bytes.
	write.Method, write.Path, write.Body = c.r.Method, c.name, unsafe.String(unsafe.SliceData(body), len(body))
	written, err := c.server.Write(c.r.Context(), c.id, write)
	if err == nil && write.Method != http.MethodDelete {
		c.setETag(written.Revision)
	}
	return c.reply(written, err)
}

func writeFromHeaders(h http.Header) (wire.Write, error) {
	for _, name := range []string{wire.HeaderGrant, wire.HeaderFencingToken, wire.HeaderKey, "Content-Type"} {
		if len(h[name]) > 1 {
			return wire.Write{}, fence.Errorf(fence.Invalid, "The header %s is given more than once.", name)
		}
	}
	// An unset variable must not turn a conditional write into a plain one.
	for _, name := range []string{wire.HeaderKey, wire.HeaderFencingToken, "If-Match", "If-None-Match"} {
		if values := h[name]; len(values) > 0 && values[0] == "" {
			return wire.Write{}, fence.Errorf(fence.Invalid, "The header %s is empty; give it a value or leave it out.", name)
		}
	}
	write := wire.Write{
		ContentType: h.Get("Content-Type"),
		Grant:       fence.Grant(h.Get(wire.HeaderGrant)),
		Key:         h.Get(wire.HeaderKey),
		IfMatch:     strings.Join(h["If-Match"], ", "),
		IfNoneMatch: strings.Join(h["If-None-Match"], ", "),
	}
	if text := h.Get(wire.HeaderFencingToken); text != "" {
		token, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return write, fence.Errorf(fence.Invalid, "The header %s must be a whole number below 2^63.", wire.HeaderFencingToken)
		}
		write.FencingToken = &token
	}
	return write, nil
}

func batchRoute() *route {
	return &route{id: "batch", method: http.MethodPost, path: "/v1/batch", summary: "Make many document writes, each by itself",
		maxBody: wire.MaxBatchBytes, request: reflect.TypeFor[wire.BatchRequest](), reply: reflect.TypeFor[wire.BatchReply](), serve: serveBatch}
}

// readBatch lets only a few batches be decoded at once, since each then takes several times its size.
func (c *call) readBatch() (batch wire.BatchRequest, err error) {
	body, err := c.readBody()
	if err != nil {
		return batch, err
	}
	if err := c.api.memory.decoding.Acquire(c.r.Context(), 1); err != nil {
		return batch, err
	}
	defer c.api.memory.decoding.Release(1)
	size := int64(len(body))
	err = decodeJSON(body, &batch)
	c.keep(max(size, int64(len(batch.Writes))*batchedWriteBytes))
	return batch, err
}

func serveBatch(c *call) error {
	batch, err := c.readBatch()
	if err != nil {
		return err
	}
	results, err := c.server.Batch(c.r.Context(), c.id, batch)
	c.charge(len(results) - 1)
	reply := wire.BatchReply{Results: make([]wire.BatchResult, len(results))}
	for i := range results {
		if results[i].Err != nil {
			reply.Results[i].Problem = c.problem(results[i].Err)
		} else {
			reply.Results[i].Written = &results[i].Written
		}
	}
	return c.reply(reply, err)
}
