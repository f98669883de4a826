package server

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/picket/picket/internal/authority"
)

// traceAcquire adds spans to a traced request, for its time in the queue, at each target and at the witness.
// They are made afterwards from the authority's times, since one call to a target or the witness serves many requests.
func (s *Server) traceAcquire(ctx context.Context, asked time.Time, reply authority.Reply) {
	request := trace.SpanFromContext(ctx)
	if !request.IsRecording() {
		return
	}
	tracer, now := request.TracerProvider().Tracer("picket"), s.now().Wall
	span := func(name string, from, to time.Time, attributes ...attribute.KeyValue) {
		if from.Before(asked) { // a repeated request joins one that began earlier
			from = asked
		}
		_, span := tracer.Start(ctx, name, trace.WithTimestamp(from), trace.WithAttributes(attributes...))
		if to.IsZero() {
			span.SetStatus(codes.Error, "it did not acknowledge the grant")
			to = now
		} else if to.Before(from) {
			to = from
		}
		span.End(trace.WithTimestamp(to))
	}
	if reply.Lease.Epoch != 0 {
		request.SetAttributes(attribute.String("picket.scope", string(reply.Lease.Scope)), attribute.Int64("picket.epoch", int64(reply.Lease.Epoch)))
	}
	o := reply.Opening
	if o == nil {
		span("queue", asked, now)
		return
	}
	span("queue", asked, o.Began)
	span("witness", o.Began, o.Witnessed)
	for name, acknowledged := range o.Targets {
		span("target "+name, o.Began, acknowledged, attribute.String("picket.target", name))
	}
}
