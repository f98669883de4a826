//go:build unix

package e2e

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAnAcquireShowsItsTimeUnderTheCallersTrace(t *testing.T) {
	slow(t)
	const traceID, callerID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	var mu sync.Mutex
	var exported []byte
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		exported = append(exported, body...) // protocol buffers that are joined read as one
	}))
	defer endpoint.Close()
	s := newSite(t, "")
	s.protectTable("drafts", "drafts/{id}", "CREATE TABLE drafts (id text PRIMARY KEY)")
	s.Stop(t)
	serve := s.Serve()
	serve.Env = append(serve.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+endpoint.URL, "OTEL_SERVICE_NAME=fences")
	s.StartCommand(t, serve)
	var first wire.Lease
	testserver.Eventually(t, "the target to take a grant", func() bool {
		var err error
		first, err = s.tryAcquire("drafts/17")
		return err == nil
	})

	answered := make(chan int)
	go func() {
		header := http.Header{"Authorization": {"Bearer " + s.workerToken}, "Content-Type": {wire.JSON}, "Traceparent": {"00-" + traceID + "-" + callerID + "-01"}}
		status, _, _ := testserver.Fetch(http.DefaultTransport, "POST", s.URL+"/v1/acquire", header, strings.NewReader(`{"scope":"drafts/17","request_id":"traced","wait_ms":60000}`))
		answered <- status
	}()
	testserver.Eventually(t, "the request to wait", func() bool { return s.status().Waiters == 1 })
	released := time.Now()
	_, err := s.worker.Release(t.Context(), wire.GrantRequest{Scope: "drafts/17", Grant: first.Grant})
	testserver.Check(t, err)
	testserver.Equal(t, "the answer", <-answered, http.StatusOK)
	s.Stop(t)

	mu.Lock()
	defer mu.Unlock()
	testserver.Contains(t, string(exported), "fences")
	testserver.Omits(t, string(exported), s.workerToken, string(first.Grant), "healthz")
	var all collector.ExportTraceServiceRequest
	testserver.Check(t, proto.Unmarshal(exported, &all))
	spans := map[string]*traces.Span{}
	for _, resource := range all.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				if hex.EncodeToString(span.TraceId) == traceID {
					spans[span.Name] = span
				}
			}
		}
	}
	acquire, queue := spans["acquire"], spans["queue"]
	testserver.Equal(t, "the acquire's parent", hex.EncodeToString(acquire.GetParentSpanId()), callerID)
	if at := uint64(released.UnixNano()); queue.GetStartTimeUnixNano() > at || queue.GetEndTimeUnixNano() < at {
		t.Errorf("the time in the queue does not span the release: %v", queue)
	}
	for _, name := range []string{"witness", "target shop"} {
		span := spans[name]
		if string(span.GetParentSpanId()) != string(acquire.SpanId) || span.StartTimeUnixNano != queue.EndTimeUnixNano ||
			span.EndTimeUnixNano <= span.StartTimeUnixNano || span.EndTimeUnixNano > acquire.EndTimeUnixNano || span.Status.GetMessage() != "" {
			t.Errorf("the span %s is not the rest of the acquire: %v", name, span)
		}
	}
}
