package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var revisions = []string{"2025-11-25", "2026-07-28"}

type fields = map[string]any

// world is a Picket server, and an MCP server for its worker "agent".
type world struct {
	t      *testing.T
	picket *daemontest.Server
	server *Server
	token  string     // the agent's
	seen   transcript // everything that a model or a log was shown
	link   link
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

// link is the network between the two. It notes each grant and claim, and can lose replies.
type link struct {
	mu         sync.Mutex
	secrets    []string
	loseWrites bool
	loseGrants bool
	renewals   int
}

var secretField = regexp.MustCompile(`"(?:grant|claim)":"[^"]*\.([^".]+)"`)

func (l *link) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || (l.loseWrites && r.Method == http.MethodPut) || (l.loseGrants && r.URL.Path == "/v1/acquire") {
		return nil, io.ErrUnexpectedEOF
	}
	if r.URL.Path == "/v1/renew" && response.StatusCode == http.StatusOK {
		l.renewals++
	}
	if match := secretField.FindSubmatch(body); match != nil {
		l.secrets = append(l.secrets, string(match[1]))
	}
	response.Body = io.NopCloser(strings.NewReader(string(body)))
	return response, nil
}

func (l *link) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func newWorld(t *testing.T, config Config) *world {
	t.Parallel()
	w := &world{t: t, picket: daemontest.Start(t, daemontest.Options{})}
	w.token = w.picket.WorkerToken("agent")
	var err error
	config.Client, err = picket.New(picket.Config{URLs: []string{w.picket.URL}, Token: w.token, Transport: &w.link, RetryFor: -1, AttemptTimeout: testserver.Patience})
	w.must(err)
	config.TTL, config.Log = cmp.Or(config.TTL, time.Hour), slog.New(slog.NewTextHandler(&w.seen, nil))
	w.server, err = New(t.Context(), config)
	w.must(err)
	t.Cleanup(func() {
		w.server.Close()
		for _, secret := range append(w.link.secrets, w.token) {
			if strings.Contains(w.seen.text.String(), secret) {
				t.Error("a grant, claim or token is in a result or the log")
			}
		}
	})
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) scope(scope string) wire.Scope {
	w.t.Helper()
	state, err := w.picket.Client().Scope(context.Background(), scope)
	w.must(err)
	return state
}

func (w *world) hold(scope string) {
	w.t.Helper()
	_, err := w.picket.Client().Hold(w.t.Context(), wire.HoldRequest{Scope: scope, Reason: "test"})
	w.must(err)
}

func (w *world) resume(scope string) {
	w.t.Helper()
	_, err := w.picket.Client().Resume(w.t.Context(), wire.ResumeRequest{Scope: scope, ExpectEpoch: new(w.scope(scope).Epoch), Reason: "test"})
	w.must(err)
}

func (w *world) activate(scope string) {
	w.t.Helper()
	testserver.Eventually(w.t, "a waiter", func() bool { return len(w.scope(scope).Waiters) == 1 })
	state := w.scope(scope)
	_, err := w.picket.Client().Activate(w.t.Context(), wire.ActivateRequest{Scope: scope, ExpectEpoch: &state.Epoch, Waiter: state.Waiters[0].ID, Reason: "test"})
	w.must(err)
}

// other has another worker take a scope.
func (w *world) other(scope string) *picket.Lease {
	w.t.Helper()
	lease, err := w.picket.Worker("other").Acquire(w.t.Context(), scope, picket.AcquireOptions{TTL: time.Hour, Wait: testserver.Patience})
	w.must(err)
	return lease
}

// model is the official Go client.
type model struct {
	*world
	session *sdk.ClientSession
	served  chan error // over stdio
}

func (w *world) connect(transport sdk.Transport, revision string) *model {
	w.t.Helper()
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil)
	session, err := client.Connect(context.Background(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	w.must(err)
	w.t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		w.t.Fatalf("the revision is %s, not %s", got, revision)
	}
	return &model{world: w, session: session}
}

func (w *world) stdio(revision string) *model {
	fromServer, out := io.Pipe()
	in, toServer := io.Pipe()
	served := make(chan error, 1)
	go func() {
		served <- w.server.ServeStdio(context.Background(), in, out)
		_ = out.Close()
	}()
	m := w.connect(&sdk.IOTransport{Reader: fromServer, Writer: toServer}, revision)
	m.served = served
	return m
}

func start(t *testing.T, config Config) *model { return newWorld(t, config).stdio(revisions[1]) }

func (m *model) call(tool string, arguments fields) (reply fields, text string, isError bool) {
	m.t.Helper()
	r, err := m.session.CallTool(m.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	m.must(err)
	m.must(json.NewEncoder(&m.seen).Encode(r))
	reply, _ = r.StructuredContent.(fields)
	return reply, r.Content[0].(*sdk.TextContent).Text, r.IsError
}

func (m *model) ok(tool string, arguments fields) fields {
	m.t.Helper()
	reply, text, isError := m.call(tool, arguments)
	if isError {
		m.t.Fatalf("%s: %s", tool, text)
	}
	return reply
}

func (m *model) refused(code fence.Code, tool string, arguments fields) fields {
	m.t.Helper()
	reply, text, isError := m.call(tool, arguments)
	if !isError || reply["code"] != string(code) {
		m.t.Fatalf("%s: %s; want %s", tool, text, code)
	}
	return reply
}

func (m *model) stopped(code fence.Code, tool string, arguments fields) {
	m.t.Helper()
	reply := m.refused(code, tool, arguments)
	if reply["stop"] != true || reply["retryable"] != false || !strings.HasPrefix(reply["next"].(string), "STOP") {
		m.t.Fatalf("%s does not say to stop: %v", tool, reply)
	}
}

// try takes a scope, and waits for the verdict.
func (m *model) try(scope string) fields {
	m.t.Helper()
	return m.verdict("take_scope", fields{"scope": scope})
}

// verdict calls a tool that opens a handle, and waits until that is granted or refused.
func (m *model) verdict(tool string, arguments fields) fields {
	m.t.Helper()
	reply, _, _ := m.call(tool, arguments)
	for deadline := time.Now().Add(testserver.Patience); reply["status"] == "waiting" && time.Now().Before(deadline); {
		reply, _, _ = m.call("wait_for_scope", fields{"handle": reply["handle"]})
	}
	return reply
}

func (m *model) take(scope string) any {
	m.t.Helper()
	reply := m.try(scope)
	m.has(reply, "status", "owned")
	return reply["handle"]
}

func (m *model) has(reply fields, name string, want any) {
	m.t.Helper()
	if reply[name] != want {
		m.t.Fatalf("%s is not %v in %v", name, want, reply)
	}
}

func put(handle any, path, key, body string) fields {
	return fields{"handle": handle, "path": path, "key": key, "body": body}
}

func with(arguments fields, name string, value any) fields {
	arguments[name] = value
	return arguments
}
