package scenarios

import (
	"bytes"
	"cmp"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/gate"
	"github.com/picket/picket/internal/gatetest"
	"github.com/picket/picket/internal/testserver"
)

// gateForms are the ways to put a gate before a service. Each has the same service behind it, which its query steers:
//
//	began   a file to create on arrival
//	crash   fail without a reply
//	until   a file to wait for before the reply, stream one for the middle of it, and after one for afterwards
//	status  the reply's status
var gateForms = []string{"go", "proxy", "asgi", "wsgi", "node", "express", "fetch"}

func refundService(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	waitFor := func(name string) {
		for limit := time.Now().Add(testserver.Patience); query.Has(name) && !exists(query.Get(name)) && time.Now().Before(limit); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	if os.WriteFile(query.Get("began"), nil, 0o600) != nil || query.Has("crash") {
		panic(http.ErrAbortHandler)
	}
	waitFor("until")
	status, _ := strconv.Atoi(cmp.Or(query.Get("status"), "200"))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "first\n")
	w.(http.Flusher).Flush()
	waitFor("stream")
	_, _ = io.WriteString(w, "last\n")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// gatedService is the service behind one form of a gate.
type gatedService struct {
	*gatetest.Target
	address string
	// restart kills the gate and starts it again. It is nil for the one in this process.
	restart func(*testing.T)
}

func startGated(t *testing.T, r *rig, form string) *gatedService {
	var program []string
	switch form {
	case "asgi", "wsgi":
		program = []string{sdkProgram(t, "python3"), "service.py"}
	case "node", "express", "fetch":
		program = []string{sdkProgram(t, "node"), "service.mjs"}
	}
	port, authority := strconv.Itoa(testserver.FreePort(t)), losingReplies(t, r.url)
	s := &gatedService{Target: gatetest.Add(t, r.admin, form), address: "127.0.0.1:" + port}
	if form == "go" {
		client, err := picket.New(picket.Config{URLs: []string{authority}, Token: s.Token, RetryFor: -1})
		must(t, err)
		g, err := gate.New(gate.Config{Client: client, Target: form, Scope: form + "/{id}", Path: "/v1/refunds/{id}", PassReads: true, Settled: []int{503}, Log: slog.New(slog.DiscardHandler)})
		must(t, err)
		server := httptest.NewServer(g.Wrap(http.HandlerFunc(refundService)))
		t.Cleanup(server.Close)
		s.address = server.Listener.Addr().String()
		return s
	}
	if program = append(program, form, form, port); form == "proxy" {
		upstream := httptest.NewServer(http.HandlerFunc(refundService))
		t.Cleanup(upstream.Close)
		program = []string{r.binary, "gate", form, "--upstream", upstream.URL, "--listen", s.address, "--retry-for", "1ms",
			"--scope", form + "/{id}", "--path", "/v1/refunds/{id}", "--pass-reads", "--settled", "503"}
	}
	var process *testserver.Process
	s.restart = func(during *testing.T) {
		if process != nil {
			process.Kill()
		}
		env := []string{"PICKET_URL=" + authority, "PICKET_TOKEN=" + s.Token, pythonPath(t)}
		process = testserver.Run(t, command(inRepository(t, "sdk/scenarios/gates"), env, program[0], program[1:]...))
		must(during, process.Await(func() bool {
			connection, err := net.Dial("tcp", s.address)
			return err == nil && connection.Close() == nil
		}))
	}
	s.restart(t)
	return s
}

// losingReplies stands before the authority, and loses the reply to each request that names the refund "lost".
func losingReplies(t *testing.T, authority string) string {
	address, err := url.Parse(authority)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("refunds/lost")) {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}
