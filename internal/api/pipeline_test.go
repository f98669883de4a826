package api_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/api"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func (c caller) pipeline(calls ...wire.Call) reply {
	body, _ := json.Marshal(wire.PipelineRequest{Calls: calls})
	return c.do("POST", "/v1/pipeline", string(body))
}

// answers returns a pipeline's lines in the order of its calls.
func (r reply) answers() []reply {
	all := make([]reply, strings.Count(r.ok().body, "\n"))
	for line := range strings.Lines(r.body) {
		var a wire.Answer
		testserver.Check(r.t, json.Unmarshal([]byte(line), &a))
		all[a.Call] = reply{t: r.t, what: fmt.Sprint("call ", a.Call), status: a.Status, header: a.Headers, body: string(a.Body)}
	}
	return all
}

func putCall(grant, path string) wire.Call {
	return wire.Call{Method: "PUT", Path: "/v1/documents/" + path, Body: "1", Headers: map[string]string{"picket-grant": grant}}
}

func renewCall(grant string) wire.Call {
	return wire.Call{Method: "POST", Path: "/v1/renew", Body: fmt.Sprintf(`{"scope":"d","grant":%q}`, grant)}
}

func TestEachCallOfAPipelineIsCheckedCountedAndRecorded(t *testing.T) {
	w := start(t)
	a, b := w.worker("a"), w.worker("b")
	grant := a.acquire("d")
	borrowed := putCall(b.acquire("e"), "e")
	borrowed.Headers["Authorization"] = "Bearer " + b.token
	got := a.pipeline(putCall(grant, "d/1"), renewCall(grant), borrowed, wire.Call{Method: "POST", Path: "/v1/acquire", Body: `{"scop":"f"}`}).answers()
	got[0].has("status", "applied", "path", "d/1")
	got[1].has("scope", "d")
	got[2].refused(403, fence.ExecutorMismatch)
	got[3].refused(400, fence.Invalid, "scop")
	w.admin.get("/v1/events?scope=e&kind=rejected").has("events.0.actor", "a", "events.0.code", "executor_mismatch")
	testserver.Contains(t, w.as("").get("/metrics").body,
		`{code="ok",operation="put-document"} 1`, `{code="executor_mismatch",operation="put-document"} 1`, `{code="ok",operation="renew"} 1`)

	for _, other := range []wire.Call{{Method: "POST", Path: "/v1/pipeline"}, {Method: "POST", Path: "/v1/hold"}, {Method: "GET", Path: "/v1/documents/d/1"}, {Method: "GET", Path: "/console"}, {}} {
		a.pipeline(putCall(grant, "d/2"), other).refused(400, fence.Invalid, "calls[1]")
	}
	a.pipeline(slices.Repeat([]wire.Call{putCall(grant, "d/2")}, wire.MaxPipelineCalls+1)...).refused(413, fence.TooLarge, "128")
	a.pipeline(putCall(grant, "d/2"), wire.Call{Body: strings.Repeat("x", 128<<10)}).refused(413, fence.TooLarge)
	a.get("/v1/documents/d/2").refused(404, fence.NotFound)
}

func TestEachCallOfAPipelineSpendsItsOwnRoutesAllowance(t *testing.T) {
	w := start(t, func(c *daemon.Config) { c.RateLimit, c.RateBurst = 0.5, 3 })
	a := w.worker("a")
	grant := a.acquire("d")
	for _, r := range a.pipeline(putCall(grant, "d/1"), putCall(grant, "d/2")).answers() {
		r.ok()
	}
	got := a.pipeline(putCall(grant, "d/3"), renewCall(grant)).answers()
	testserver.Equal(t, "Retry-After", got[0].refused(429, fence.RateLimited).header.Get("Retry-After"), "2")
	got[1].ok()
}

func TestAPipelineCountsAgainstTheMemoryAndNeverWaitsForIt(t *testing.T) {
	w := start(t)
	a := w.worker("a")
	grant := a.acquire("d")
	a.pipeline(renewCall(grant), putCall(grant, "d")).answers()[0].ok()
	testserver.Eventually(t, "the memory to be returned", func() bool { return w.api.WorkersHaveRoom(api.WorkerMemory) })
	for range api.WorkerMemory / wire.MaxBatchBytes {
		a.begin("POST /v1/batch HTTP/1.1", wire.MaxBatchBytes)
	}
	testserver.Eventually(t, "the memory to fill", func() bool { return !w.api.WorkersHaveRoom(1) })
	a.pipeline(renewCall(grant)).refused(429, fence.RateLimited, "own route")
}
