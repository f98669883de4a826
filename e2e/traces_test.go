//go:build unix

package e2e

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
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

// spanNames is a gRPC collector that keeps the name of each span.
type spanNames struct {
	collector.UnimplementedTraceServiceServer
	seen sync.Map
}

func (c *spanNames) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				c.seen.Store(span.Name, true)
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestTracesReachACollectorOverGRPC(t *testing.T) {
	slow(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testserver.Check(t, err)
	endpoint, names := grpc.NewServer(), &spanNames{}
	collector.RegisterTraceServiceServer(endpoint, names)
	go func() { _ = endpoint.Serve(listener) }()
	defer endpoint.Stop()
	s := newSite(t, "")
	s.Stop(t)
	serve := s.Serve()
	serve.Env = append(serve.Env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_BSP_SCHEDULE_DELAY=50")
	s.StartCommand(t, serve)
	testserver.Eventually(t, "a grant", func() bool {
		_, err := s.tryAcquire("drafts/17")
		return err == nil
	})
	for _, name := range []string{"acquire", "queue", "witness"} {
		testserver.Eventually(t, "the span "+name, func() bool {
			_, seen := names.seen.Load(name)
			return seen
		})
	}
}
