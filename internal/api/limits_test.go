package api_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v2"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/api"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// begin sends a request's head, and leaves the connection open.
func (c caller) begin(requestLine string, length int) net.Conn {
	c.t.Helper()
	conn, err := net.Dial("tcp", c.Config.Listen)
	testserver.Check(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	testserver.Check(c.t, conn.SetDeadline(time.Now().Add(testserver.Patience)))
	_, err = fmt.Fprintf(conn, "%s\r\nHost: picket\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", requestLine, c.token, length)
	testserver.Check(c.t, err)
	return conn
}

func statusOn(t *testing.T, conn net.Conn) int {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testserver.Check(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestAStrangerIsRefusedBeforeItsBodyIsRead(t *testing.T) {
	w := start(t)
	testserver.Equal(t, "status", statusOn(t, w.as("pkt_unknown").begin("POST /v1/batch HTTP/1.1", wire.MaxBatchBytes)), 401)
}

func TestAHoldAndRenewalsPassWhileWorkersFillTheMemory(t *testing.T) {
	w := start(t)
	a := w.worker("a")
	grant := a.acquire("d")
	large := `"` + strings.Repeat("x", 100_000) + `"`
	var stalled []net.Conn
	for range api.WorkerMemory / wire.MaxBatchBytes {
		stalled = append(stalled, a.begin("POST /v1/batch HTTP/1.1", wire.MaxBatchBytes))
	}
	testserver.Eventually(t, "the memory to fill", func() bool { return !w.api.WorkersHaveRoom(1) })

	a.post("/v1/renew", `{"scope":"d","grant":%q}`, grant).ok()
	a.put(grant, "d", `"small"`).ok()
	w.admin.post("/v1/hold", `{"scope":"e","reason":"saturated"}%s`, strings.Repeat(" ", 10_000)).ok()
	w.admin.get("/v1/documents/d").is(`"small"`)
	if !testing.Short() { // it first waits five seconds for room
		a.put(grant, "d", large).refused(429, fence.RateLimited)
	}

	for _, conn := range stalled {
		_ = conn.Close()
	}
	a.put(grant, "d", large).ok()
	a.get("/v1/documents/d").is(large)
	testserver.Eventually(t, "all of the memory to be returned", func() bool { return w.api.WorkersHaveRoom(api.WorkerMemory) })
}

func TestRateLimitsAreForEachIdentityAndSpareHoldsAndLeases(t *testing.T) {
	w := start(t, func(c *daemon.Config) { c.RateLimit, c.RateBurst = 0.5, 4 })
	a, b := w.worker("a"), w.worker("b")
	grant := a.acquire("d")
	for range 3 {
		a.put(grant, "d", `1`).ok()
	}
	testserver.Equal(t, "Retry-After", a.put(grant, "d", `2`).refused(429, fence.RateLimited).header.Get("Retry-After"), "2")
	a.post("/v1/hold", `{"scope":"d","reason":"r"}`).refused(429, fence.RateLimited)
	b.get("/v1/documents/d").is(`1`)
	a.post("/v1/renew", `{"scope":"d","grant":%q}`, grant).ok()

	w.Advance(2 * time.Second)
	write := fmt.Sprintf(`{"method":"PUT","path":"d","body":"3","grant":%q}`, grant)
	a.post("/v1/batch", `{"writes":[%s%s]}`, strings.Repeat(write+",", 9), write).has("results.9.written.status", "applied")
	testserver.Equal(t, "Retry-After after a batch of ten", a.put(grant, "d", `4`).refused(429, fence.RateLimited).header.Get("Retry-After"), "20")
	a.post("/v1/release", `{"scope":"d","grant":%q}`, grant).ok()

	w.Advance(time.Minute)
	for range 40 {
		w.admin.get("/v1/whoami").ok()
	}
	w.admin.get("/v1/whoami").refused(429, fence.RateLimited)
	for range 4 {
		w.admin.post("/v1/policies", `{"prefix":"p"}`).ok()
	}
	w.admin.post("/v1/policies", `{"prefix":"p"}`).refused(429, fence.RateLimited)
	for i := range 6 {
		w.admin.post("/v1/hold", `{"scope":"d/%d","reason":"r"}`, i).ok()
	}
}

func TestRateLimitsKeepBoundedMemory(t *testing.T) {
	var names []string
	for i := range 50_000 {
		names = append(names, fmt.Sprint("oidc:x:", i))
	}
	if kept, limit := api.BucketsAfter(names); kept == 0 || kept > limit {
		t.Errorf("%d buckets are kept; the limit is %d", kept, limit)
	}
}

func TestAFailedStreamNeverLooksComplete(t *testing.T) {
	w := start(t)
	broken := errors.New("the disk at /private failed")
	after := func(bytes int, end func() error) func(io.Writer) error {
		return func(out io.Writer) error {
			if bytes > 0 {
				_, _ = out.Write(make([]byte, bytes))
			}
			return end()
		}
	}
	fail, crash := func() error { return broken }, func() error { panic(broken) }
	w.api.AddStream("/whole", after(100_000, func() error { return nil }))
	w.api.AddStream("/fails-at-once", after(0, fail))
	w.api.AddStream("/panics-at-once", after(0, crash))
	w.api.AddStream("/fails-early", after(10, fail))
	w.api.AddStream("/fails-late", after(100_000, fail))
	w.api.AddStream("/panics-late", after(100_000, crash))

	w.admin.get("/whole").is(string(make([]byte, 100_000)))
	for path, status := range map[string]int{"/fails-at-once": 503, "/panics-at-once": 500} {
		testserver.Omits(t, w.admin.get(path).refused(status, fence.Unavailable).body, "/private")
	}
	for _, path := range []string{"/fails-early", "/fails-late", "/panics-late"} {
		response, err := http.ReadResponse(bufio.NewReader(w.admin.begin("GET "+path+" HTTP/1.1", 0)), nil)
		if err == nil {
			_, err = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		if !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s ended with %v, want a cut connection", path, err)
		}
	}
	testserver.Equal(t, "status under HTTP/1.0, which cannot show a cut", statusOn(t, w.admin.begin("GET /whole HTTP/1.0", 0)), 400)
	testserver.Contains(t, w.Log(), broken.Error())
}

func TestMetricsFollowTheServerAndNameWhatTheAlertsNeed(t *testing.T) {
	w := start(t)
	a := w.worker("users-text")
	a.acquire("users-text")
	a.put("", "users-text", `1`).refused(403, fence.GrantRequired)
	a.do("USERS-TEXT", "/users-text", "")
	w.admin.post("/v1/hold", `{"scope":"other","reason":"users-text"}`).ok()
	var metrics string
	for _, line := range []string{
		"picket_active 1", "picket_ready 1", "picket_sealed 0", "picket_disk_full 0", "picket_witness_up 1", "picket_grants 1", "picket_holds 1",
		`picket_requests_total{code="ok",operation="acquire"} 1`,
		`picket_requests_total{code="grant_required",operation="put-document"} 1`,
		`picket_requests_total{code="not_found",operation="unknown"} 1`,
		`picket_request_duration_seconds_count{operation="hold"} 1`,
	} {
		testserver.Eventually(t, line, func() bool {
			metrics = w.as("").get("/metrics").ok().body
			return strings.Contains(metrics, "\n"+line+"\n")
		})
	}
	testserver.Omits(t, strings.ToLower(metrics), "users-text")

	text, err := os.ReadFile("../../deploy/alerts.yml")
	testserver.Check(t, err)
	var alerts struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	if err := yaml.Unmarshal(text, &alerts); err != nil || len(alerts.Groups) != 1 || len(alerts.Groups[0].Rules) < 5 {
		t.Fatalf("alerts: %+v, %v", alerts, err)
	}
	for _, rule := range alerts.Groups[0].Rules {
		names := regexp.MustCompile(`picket_\w+`).FindAllString(rule.Expr, -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", rule.Alert)
		}
		for _, name := range names {
			testserver.Contains(t, metrics, "# TYPE "+name+" ")
		}
	}
}
