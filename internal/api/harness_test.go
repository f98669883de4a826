package api_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/api"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/gate"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// world is a real server with a stopped clock, spoken to in raw HTTP.
type world struct {
	*daemontest.Server
	t     *testing.T
	admin caller
	api   *api.API
}

func start(t *testing.T, configure ...func(*daemon.Config)) *world {
	t.Helper()
	t.Parallel()
	w := &world{t: t}
	w.Server = daemontest.Start(t, daemontest.Options{Clock: clock.NewFake(), Drivers: []target.Driver{sqlite.Driver, gate.Driver},
		Configure: func(c *daemon.Config) {
			for _, f := range configure {
				f(c)
			}
		}})
	w.api, w.admin = w.Daemon.API(), w.as(w.Token)
	return w
}

type caller struct {
	*world
	token string
}

func (w *world) as(token string) caller { return caller{w, token} }

func (w *world) worker(name string, scopes ...string) caller {
	return w.as(w.WorkerToken(name, scopes...))
}

var client = &http.Client{
	Timeout:       testserver.Patience,
	Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type reply struct {
	t      *testing.T
	what   string
	status int
	header http.Header
	body   string
}

// do sends the path exactly as written. Headers come in pairs.
func (c caller) do(method, path, body string, headers ...string) reply {
	c.t.Helper()
	return c.send(method, path, strings.NewReader(body), headers...)
}

func (c caller) send(method, path string, body io.Reader, headers ...string) reply {
	c.t.Helper()
	r := reply{t: c.t, what: fmt.Sprintf("%s %.80s", method, path)}
	request, err := http.NewRequest(method, c.URL, body)
	testserver.Check(c.t, err)
	request.URL.Opaque, request.URL.RawQuery, _ = strings.Cut(path, "?")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		r.body = err.Error()
		return r
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Errorf("%s: %v", r.what, err)
	}
	r.status, r.header, r.body = response.StatusCode, response.Header, string(text)
	return r
}

func (c caller) get(path string) reply { c.t.Helper(); return c.do("GET", path, "") }

func (c caller) post(path, format string, args ...any) reply {
	c.t.Helper()
	return c.do("POST", path, fmt.Sprintf(format, args...))
}

// acquire returns the grant with its secret.
func (c caller) acquire(scope string) string {
	c.t.Helper()
	return c.post("/v1/acquire", `{"scope":%q,"request_id":%q}`, scope, rand.Text()).ok().field("grant")
}

func (c caller) put(grant, path, body string, headers ...string) reply {
	c.t.Helper()
	return c.write("PUT", wire.JSON, grant, path, body, headers...)
}

func (c caller) write(method, contentType, grant, path, body string, headers ...string) reply {
	c.t.Helper()
	if grant != "" {
		headers = append(headers, wire.HeaderGrant, grant)
	}
	if contentType != "" {
		headers = append(headers, "Content-Type", contentType)
	}
	return c.do(method, "/v1/documents/"+path, body, headers...)
}

// queue sends an acquire that waits, and returns its waiter's id once it is listed.
func (c caller) queue(scope, moreFields string) (waiter string, granted <-chan reply) {
	c.t.Helper()
	done := make(chan reply, 1)
	go func() {
		done <- c.post("/v1/acquire", `{"scope":%q,"request_id":%q,"wait_ms":600000%s}`, scope, rand.Text(), moreFields)
	}()
	testserver.Eventually(c.t, "a waiter on "+scope, func() bool {
		if len(done) > 0 {
			c.t.Fatalf("the acquire did not wait: %s", (<-done).body)
		}
		waiter = c.admin.get("/v1/scopes/" + scope).ok().field("waiters.0.id")
		return waiter != ""
	})
	return waiter, done
}

func (w *world) activate(scope, waiter string) {
	w.t.Helper()
	w.admin.post("/v1/activate", `{"scope":%q,"expect_epoch":%s,"waiter":%q,"reason":"checked"}`, scope, w.epoch(scope), waiter).ok()
}

func (w *world) epoch(scope string) string {
	w.t.Helper()
	return w.admin.get("/v1/scopes/" + scope).ok().field("epoch")
}

func (r reply) ok() reply {
	r.t.Helper()
	if r.status != http.StatusOK {
		r.t.Fatalf("%s: got %d %.400s, want 200", r.what, r.status, r.body)
	}
	return r
}

// refused checks for a whole problem with this status and code, whose detail has each of the words.
func (r reply) refused(status int, code fence.Code, words ...string) reply {
	r.t.Helper()
	var p wire.Problem
	err := json.Unmarshal([]byte(r.body), &p)
	if err != nil || r.status != status || p.Status != status || p.Code != code || p.Retryable != code.Retryable() ||
		p.Type == "" || p.Title == "" || p.Detail == "" || r.header.Get("Content-Type") != "application/problem+json" {
		r.t.Errorf("%s: got %d %.400s, want a problem %d %s", r.what, r.status, r.body, status, code)
		return r
	}
	testserver.Contains(r.t, p.Detail, words...)
	return r
}

// field returns the value at a path such as waiters.0.id as text, or "".
func (r reply) field(path string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(r.body))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		value = object[key]
		for i, item := range list {
			if fmt.Sprint(i) == key {
				value = item
			}
		}
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// has checks for success and for pairs of a field and its value; "*" is any value.
func (r reply) has(pairs ...string) reply {
	r.t.Helper()
	r.ok()
	for i := 0; i < len(pairs); i += 2 {
		if got, want := r.field(pairs[i]), pairs[i+1]; got != want && (want != "*" || got == "") {
			r.t.Errorf("%s: %s is %q, want %q, in %.400s", r.what, pairs[i], got, want, r.body)
		}
	}
	return r
}

func (r reply) is(body string) reply {
	r.t.Helper()
	if r.ok().body != body {
		r.t.Errorf("%s: got %.200q, want %.200q", r.what, r.body, body)
	}
	return r
}
