package mcp

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/picket/picket/fence"
)

var first, second = strings.Repeat("1", minSecretBytes), strings.Repeat("2", minSecretBytes)

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func (w *world) listen() string {
	handler, err := w.server.Handler("# callers\r\n"+first+"\r\n\n"+second, []string{"mcp.example"})
	w.must(err)
	server := httptest.NewServer(handler)
	w.t.Cleanup(server.Close)
	return server.URL + Path
}

func (w *world) dial(url, secret, revision string) *model {
	return w.connect(&sdk.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(secret)}}, revision)
}

func (w *world) http(revision string) *model { return w.dial(w.listen(), first, revision) }

func TestHandlesAndLossesBelongToTheCallerNotTheConnection(t *testing.T) {
	w := newWorld(t, Config{})
	url := w.listen()
	gone, other := w.dial(url, first, revisions[0]), w.dial(url, second, revisions[1])
	h := gone.take("a")
	w.must(gone.session.Close())

	other.stopped(fence.InactiveGrant, "write_document", put(h, "a", "k", "1"))
	other.stopped(fence.InactiveGrant, "release_scope", fields{"handle": h})
	back := w.dial(url, first, revisions[1])
	back.has(back.ok("write_document", put(h, "a", "k", "1")), "status", "applied")

	w.hold("a")
	back.stopped(fence.ReceiverHeld, "write_document", put(h, "a", "k2", "2"))
	w.resume("a")
	back.has(w.dial(url, first, revisions[0]).try("a"), "code", "epoch_moved")
	other.take("a")
}

func TestTheGate(t *testing.T) {
	w := newWorld(t, Config{})
	handler, err := w.server.Handler(first, []string{"mcp.example", ""})
	w.must(err)
	for _, c := range []struct {
		host, origin, authorization string
		padding, status             int
	}{
		{"127.0.0.1:7412", "", "Bearer " + first, 0, 200},
		{"[::1]:7412", "", "bearer " + first, 0, 200},
		{"localhost:7412", "http://localhost:7412", "Bearer " + first, 0, 200},
		{"MCP.example", "", "Bearer " + first, 0, 200},
		{"rebound.example:7412", "http://rebound.example:7412", "Bearer " + first, 0, 403},
		{"localhost.example", "", "Bearer " + first, 0, 403},
		{"", "", "Bearer " + first, 0, 403},
		{"localhost:7412", "http://localhost:3000", "Bearer " + first, 0, 403},
		{"localhost:7412", "null", "Bearer " + first, 0, 403},
		{"localhost", "", "", 0, 401},
		{"localhost", "", "Bearer " + second, 0, 401},
		{"localhost", "", "Basic " + first, 0, 401},
		{"localhost", "", "Bearer " + w.picket.WorkerToken("agent"), 0, 401},
		{"localhost", "", "Bearer " + first, maxMessageBytes, 413},
	} {
		r := httptest.NewRequest(http.MethodPost, Path, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`+strings.Repeat(" ", c.padding)))
		r.Host = c.host
		r.Header = http.Header{"Authorization": {c.authorization}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if c.origin != "" {
			r.Header.Set("Origin", c.origin)
		}
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, r)
		if reply.Code != c.status || strings.Contains(reply.Body.String(), "take_scope") != (c.status == 200) {
			t.Errorf("%+v: %d %.200s", c, reply.Code, reply.Body)
		}
	}
	for _, secrets := range []string{"", "# none", first[1:], first + " " + second, first + "\n" + first} {
		if _, err := w.server.Handler(secrets, nil); err == nil || strings.Contains(err.Error(), first[1:]) {
			t.Errorf("%q: %v", secrets, err)
		}
	}
}
