package scenarios

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/gate"
	"github.com/picket/picket/internal/gatetest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// refund is a worker that owns one refund, and calls a gated service.
type refund struct {
	*gatedService
	t           *testing.T
	scope, path string
	grant       fence.Grant
	dir         string
}

// gatedCall is a request that has been sent.
type gatedCall struct {
	t     *testing.T
	conn  net.Conn
	began string
}

// open sends the path exactly as it is written.
func (r refund) open(method, path, query string, headers ...string) gatedCall {
	conn, err := net.Dial("tcp", r.address)
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	must(r.t, conn.SetDeadline(time.Now().Add(testserver.Patience)))
	if r.grant != "" {
		headers = append(headers, wire.HeaderGrant+": "+string(r.grant))
	}
	began := filepath.Join(r.dir, rand.Text())
	_, err = fmt.Fprintf(conn, "%s %s?began=%s&%s HTTP/1.1\r\n%s\r\n\r\n", method, path, url.QueryEscape(began), query,
		strings.Join(append(headers, "Host: "+r.address, "Content-Length: 0"), "\r\n"))
	must(r.t, err)
	return gatedCall{r.t, conn, began}
}

// stall starts a call that waits at one of its points until proceed is called.
func (r refund) stall(point string) (call gatedCall, proceed func()) {
	file := filepath.Join(r.dir, "proceed")
	call = r.open("POST", r.path, point+"="+url.QueryEscape(file))
	testserver.Eventually(r.t, "the call to begin", func() bool { return exists(call.began) })
	return call, func() { must(r.t, os.WriteFile(file, nil, 0o600)) }
}

func (c gatedCall) reply() (status int, refusal, body string) {
	c.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(c.conn), nil)
	must(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(c.t, err)
	return response.StatusCode, response.Header.Get(gate.HeaderRefusal), string(text)
}

func (c gatedCall) passes() {
	c.t.Helper()
	status, _, body := c.reply()
	testserver.Equal(c.t, "the reply", []any{status, body}, []any{http.StatusOK, "first\nlast\n"})
}

// isRefused requires one of the codes, as Picket's API would give it, and that the service saw nothing.
func (c gatedCall) isRefused(what string, codes ...fence.Code) {
	c.t.Helper()
	status, refusal, body := c.reply()
	if status == http.StatusBadRequest && body == "" && slices.Contains(codes, fence.Invalid) && !exists(c.began) {
		return // the HTTP server refused it before the gate could
	}
	var problem wire.Problem
	_ = json.Unmarshal([]byte(body), &problem) // its fields are checked below
	if code := fence.Code(refusal); !slices.Contains(codes, code) || problem.Code != code || status != code.Status() || problem.Retryable != code.Retryable() || exists(c.began) {
		c.t.Errorf("%s: want %v, got %d %s; the service saw it: %v", what, codes, status, body, exists(c.began))
	}
}

var gateCases = map[string]func(t *testing.T, r refund){
	"grants": func(t *testing.T, r refund) {
		r.open("POST", r.path, "key=secret").passes()
		permit := r.Await(t, r.scope, wire.Done)
		testserver.Equal(t, "the permit", []any{permit.Description, permit.Executor}, []any{"POST " + r.path, "a"})
		r.open("DELETE", "/v1/refunds/18", "").isRefused("another refund", fence.OutOfScope)
		r.open("POST", "/v1/refunds", "").isRefused("all refunds", fence.OutOfScope)
		good := r.grant
		for grant, code := range map[fence.Grant]fence.Code{"": fence.GrantRequired, "7": fence.GrantRequired, good + "é": fence.GrantRequired, good + "x": fence.InactiveGrant} {
			r.grant = grant
			r.open("POST", r.path, "").isRefused("a bad grant", code)
		}
		r.grant = good
		r.HoldFull(t, r.scope)
		r.open("POST", r.path, "").isRefused("under a hold", fence.ReceiverHeld)
	},
	"reads": func(t *testing.T, r refund) {
		r.HoldFull(t, r.scope)
		r.open("GET", r.path, "", "X-HTTP-Method-Override: DELETE").isRefused("a write in disguise", fence.ReceiverHeld)
		r.grant = ""
		r.open("GET", r.path, "").passes()
	},
	"paths": func(t *testing.T, r refund) {
		for _, path := range []string{"/v1/refunds/paths/", "/v1/refunds/%70aths/items/%C3%A9", "/v1/refunds/paths/a%20b.json", "/v1/refunds/paths/" + strings.Repeat("x", 900)} {
			r.open("POST", path, "").passes()
		}
		// Some servers tidy a path before their application sees it. Either way it gets no further than the gate.
		for _, rest := range []string{
			"/../18", "/%2e%2E/18", "/.%2e/18", "%2F..%2F18", "/..%2f18", "/%252e%252e/18", "/..;/18", `\..\18`, "%5C..%5C18", "/..%20/18", "/%EF%BC%8E%EF%BC%8E/18",
			"%EF%BC%8F..%EF%BC%8F18", "/%C0%AE%C0%AE/18", "//../../18", ";x", "%00", "%3F", "%23", "%20", "%0A", "x", "/../../../admin",
		} {
			r.open("POST", r.path+rest, "").isRefused(rest, fence.Invalid, fence.OutOfScope)
		}
		for _, path := range []string{"/", "/V1/refunds/paths", "/v1//refunds/paths", "/v2/refunds/paths", "/v1/refunds/PATHS"} {
			r.open("POST", path, "").isRefused(path, fence.Invalid, fence.OutOfScope)
		}
	},
	"statuses": func(t *testing.T, r refund) {
		for status, want := range map[int]string{201: wire.Done, 404: wire.Failed, 500: wire.Failed, 202: wire.Unknown, 408: wire.Unknown, 502: wire.Unknown, 504: wire.Unknown, 503: wire.Failed} {
			got, _, _ := r.open("POST", r.path, fmt.Sprint("status=", status)).reply()
			testserver.Equal(t, "status", got, status)
			testserver.Equal(t, "detail", r.Await(t, r.scope, want).Detail, fmt.Sprint("HTTP ", status))
		}
		r.HoldPartial(t, r.scope)
	},
	"crash": func(t *testing.T, r refund) {
		if r.open("POST", r.path, "crash=1"); r.Name == "express" { // which answers 500 for its handler
			r.Await(t, r.scope, wire.Failed)
		} else {
			r.Await(t, r.scope, wire.Unknown)
		}
	},
	"hang-up": func(t *testing.T, r refund) {
		call, proceed := r.stall("until")
		must(t, call.conn.Close())
		r.HoldPartial(t, r.scope)
		testserver.Equal(t, "the permit", r.Permits(t, r.scope)[0].State, wire.Open)
		proceed()
		r.HoldFull(t, r.scope)
	},
	"stream": func(t *testing.T, r refund) {
		call, proceed := r.stall("stream")
		response, err := http.ReadResponse(bufio.NewReader(call.conn), nil)
		must(t, err)
		defer response.Body.Close()
		_, err = io.ReadFull(response.Body, make([]byte, len("first\n")))
		must(t, err)
		r.HoldPartial(t, r.scope)
		proceed()
		rest, err := io.ReadAll(response.Body)
		must(t, err)
		testserver.Equal(t, "the rest", string(rest), "last\n")
		r.HoldFull(t, r.scope)
	},
	"work-after-the-reply": func(t *testing.T, r refund) {
		if r.Name != "asgi" && r.Name != "node" {
			return // in the other forms a handler has ended when its reply has
		}
		call, proceed := r.stall("after")
		call.passes()
		r.HoldPartial(t, r.scope)
		proceed()
		r.HoldFull(t, r.scope)
	},
	"lost": func(t *testing.T, r refund) {
		r.open("POST", r.path, "").isRefused("with no answer from the authority", fence.Unavailable)
		r.Await(t, r.scope, wire.Failed)
	},
	"successor": func(t *testing.T, r refund) {
		if r.restart == nil {
			return // the tests of package gate have this
		}
		_, proceed := r.stall("until")
		defer proceed()
		r.restart(t)
		testserver.Contains(t, r.Await(t, r.scope, wire.Unknown).Detail, "started again")
		r.open("POST", r.path, "").passes()
		r.HoldPartial(t, r.scope)
	},
}

func TestEveryFormOfAGate(t *testing.T) {
	t.Parallel()
	r := startRig(t)
	worker, err := picket.New(picket.Config{URLs: []string{r.url}, Token: r.tokens["a"]})
	must(t, err)
	for _, form := range gateForms {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			// The folder outlasts the service, whose last call may still be looking for a file in it.
			dir := t.TempDir()
			service := startGated(t, r, form)
			for name, run := range gateCases {
				t.Run(name, func(t *testing.T) {
					scope, dir := form+"/"+name, filepath.Join(dir, name)
					must(t, os.Mkdir(dir, 0o700))
					run(t, refund{service, t, scope, "/v1/refunds/" + name, gatetest.Grant(t, worker, scope), dir})
				})
			}
		})
	}
}

func TestWorkersSendTheirGrantToNamedServicesAlone(t *testing.T) {
	t.Parallel()
	python, node, r := sdkProgram(t, "python3"), sdkProgram(t, "node"), startRig(t)
	var urls []string
	for range 3 {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if to := r.URL.Query().Get("to"); to != "" {
				http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			} else if r.URL.Path == "/held" {
				gate.Refuse(w, fence.Errorf(fence.ReceiverHeld, "An operator said stop."))
			} else {
				_, _ = io.WriteString(w, string(gate.GrantOf(r)))
			}
		}))
		defer server.Close()
		urls = append(urls, server.URL)
	}
	for program, script := range map[string]string{python: "send.py", node: "send.mjs"} {
		succeed(t, command(inRepository(t, "sdk/scenarios/gates"), append(r.env(), pythonPath(t)), program, append([]string{script}, urls...)...))
	}
}
