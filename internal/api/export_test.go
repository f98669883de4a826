package api

import (
	"context"
	"io"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/picket/picket/internal/auth"
)

// Document returns what /openapi.json encodes.
func (a *API) Document() *huma.OpenAPI { return describeRoutes(a.routes, "") }

// AddStream serves write at a path, as an export is served.
func (a *API) AddStream(path string, write func(io.Writer) error) {
	a.router.literal[path] = []*route{stream("test", path, "", "text/plain",
		func(srv, context.Context, auth.Identity, noQuery) (func(io.Writer) error, error) { return write, nil })}
}

// WorkerMemory is the bound on workers' bodies in flight.
const WorkerMemory = workerMemory

// WorkersHaveRoom reports whether that many more bytes would be let in at once.
func (a *API) WorkersHaveRoom(bytes int64) bool {
	room := a.memory.workers.TryAcquire(bytes)
	if room {
		a.memory.workers.Release(bytes)
	}
	return room
}

// BucketsAfter returns how many buckets are kept after one request from each identity.
func BucketsAfter(identities []string) (kept, limit int) {
	r, _ := newRates(1, 1)
	for _, name := range identities {
		r.take(bucket{identity: name}, time.Unix(0, 0))
	}
	return len(r.buckets), maxBuckets
}
