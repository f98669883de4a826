package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	problemJSON = "application/problem+json"
	// writeTimeout frees what a reply holds when its reader has paused.
	writeTimeout = 30 * time.Second
	// maxDiscard is how much of a refused body is read, so that a client which
	// sends it all before listening gets the refusal and not a reset.
	maxDiscard = 4 * wire.MaxBatchBytes
)

var errInternal = fence.Errorf(fence.Unavailable,
	"The server could not finish the request, and its log says why. The request may have been applied; repeat it with the same request_id or key.")

// httpError is a refusal with what HTTP adds to its code.
type httpError struct {
	error
	status int // if it is not the code's own
	header http.Header
}

func (e *httpError) Unwrap() error { return e.error }

// problem is the one place where an error becomes a reply. The text of an error
// without a code was not written for the caller, and goes to the log alone.
func (c *call) problem(err error) *wire.Problem {
	if fence.CodeOf(err) == "" {
		c.logFailure(err)
		err = errInternal
	}
	code := fence.CodeOf(err)
	status := code.Status()
	if extra, ok := errors.AsType[*httpError](err); ok {
		status = cmp.Or(extra.status, status)
	}
	return &wire.Problem{
		Type: "urn:picket:" + string(code), Title: http.StatusText(status), Status: status,
		Detail: fence.DetailOf(err), Code: code, Retryable: code.Retryable(),
	}
}

func (c *call) logFailure(err error) {
	if c.r.Context().Err() == nil { // a caller that hung up is no failure of ours
		c.api.config.Log.Error("a request failed", "operation", c.operation(), "error", err)
	}
}

func (c *call) fail(err error) {
	if c.started {
		c.code = fence.Unavailable
		c.logFailure(err)
		panic(http.ErrAbortHandler) // the only way to end a reply so that it does not look complete
	}
	problem := c.problem(err)
	c.code = problem.Code
	header := c.w.Header()
	if extra, ok := errors.AsType[*httpError](err); ok {
		maps.Copy(header, extra.header)
	}
	if c.code == fence.RateLimited && header.Get("Retry-After") == "" {
		header.Set("Retry-After", "1")
	}
	if c.code == fence.Unauthenticated {
		header.Set("WWW-Authenticate", `Bearer realm="picket"`)
	}
	c.keep(0)
	if c.id.Name != "" && c.r.ContentLength <= maxDiscard && c.r.Header.Get("Expect") == "" {
		_, _ = io.CopyN(io.Discard, c.r.Body, maxDiscard)
	}
	body, _ := encode(problem) // it holds only text and numbers
	c.send(problem.Status, problemJSON, body)
}

// reply sends value unless there is an error, which it returns.
func (c *call) reply(value any, err error) error {
	if err != nil {
		return err
	}
	body, err := encode(value)
	if err == nil {
		c.send(http.StatusOK, wire.JSON, body)
	}
	return err
}

func encode(value any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return buffer.Bytes(), err
}

func (c *call) send(status int, contentType string, body []byte) {
	header := c.w.Header()
	header["Content-Type"] = []string{contentType}
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	c.w.WriteHeader(status)
	_, _ = c.Write(body) // it fails only if the caller has gone
}

// Write sends the next part of the reply.
func (c *call) Write(p []byte) (int, error) {
	c.started = true
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(writeTimeout))
	return c.w.Write(p)
}
