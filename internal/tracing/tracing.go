// Package tracing sends a server's traces to an OpenTelemetry collector, as the standard variables say.
// Only the command imports it, so that other programs do not link the exporters.
package tracing

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/picket/picket/internal/api"
)

// flushTimeout keeps a dead collector from delaying a shutdown.
const flushTimeout = 3 * time.Second

// Tracer exports spans until it is closed.
type Tracer struct{ provider *sdk.TracerProvider }

// FromEnv returns nil unless a variable names a collector or asks for the exporter otlp.
func FromEnv(ctx context.Context, version string, log *slog.Logger) (*Tracer, error) {
	kind := os.Getenv("OTEL_TRACES_EXPORTER")
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || kind == "none" || kind == "" && setting("ENDPOINT") == "" {
		return nil, nil
	}
	var exporter sdk.SpanExporter
	var err error
	switch protocol := setting("PROTOCOL"); {
	case kind != "" && kind != "otlp":
		err = fmt.Errorf("OTEL_TRACES_EXPORTER is %q; Picket has otlp and none", kind)
	case protocol == "" || protocol == "http/protobuf":
		exporter, err = otlptracehttp.New(ctx)
	case protocol == "grpc":
		exporter, err = otlptracegrpc.New(ctx)
	default:
		err = fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; Picket has http/protobuf and grpc", protocol)
	}
	if err != nil {
		return nil, err
	}
	// The variables come last, so that they can name the service.
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "picket"), attribute.String("service.version", version)), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("traces were not exported", "error", err) }))
	return &Tracer{sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))}, nil
}

func setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// Handler serves the API with a span for each request, under the caller's trace. It leaves out the probes, the metrics and the console.
func (t *Tracer) Handler(a *api.API) http.Handler {
	return otelhttp.NewHandler(a, "", otelhttp.WithTracerProvider(t.provider), otelhttp.WithPropagators(propagation.TraceContext{}),
		otelhttp.WithFilter(func(r *http.Request) bool {
			_, traced := a.Operation(r)
			return traced
		}),
		otelhttp.WithSpanNameFormatter(func(_ string, r *http.Request) string {
			name, _ := a.Operation(r)
			return name
		}))
}

// Close sends the spans that wait.
func (t *Tracer) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	_ = t.provider.Shutdown(ctx)
}
