package api

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/picket/picket/wire"
)

const (
	// The bytes of bodies in flight, for workers and for everyone else.
	workerMemory = 128 << 20
	staffMemory  = 64 << 20
	// freeBytes is less than a connection's own buffers. Such a body is not
	// counted, so renewals and releases never queue behind documents.
	freeBytes  = 4 << 10
	memoryWait = 5 * time.Second
	// batchedWriteBytes is about what a write of a batch and its result take in memory, however short it is.
	batchedWriteBytes = 1 << 10
)

type memory struct {
	workers, staff *semaphore.Weighted
	decoding       *semaphore.Weighted // counts batches
}

func newMemory() memory {
	return memory{
		workers: semaphore.NewWeighted(workerMemory), staff: semaphore.NewWeighted(staffMemory),
		decoding: semaphore.NewWeighted(int64(min(max(runtime.GOMAXPROCS(0)/2, 1), 4))),
	}
}

// cost returns the memory to reserve for a body. A batch may be all writes of three bytes.
func (c *call) cost(bytes int64) int64 {
	if c.route.id != "batch" {
		return bytes
	}
	return max(bytes, min(bytes/int64(len("{},")), wire.MaxBatchWrites)*batchedWriteBytes)
}

func (c *call) pool() *semaphore.Weighted {
	if !c.id.IsStaff() {
		return c.api.memory.workers
	}
	return c.api.memory.staff
}

// isHold reports whether this is an operator's hold, which no budget may delay. The
// role matters, or a worker could send large bodies to that route without limit.
func (c *call) isHold() bool { return c.route.id == "hold" && c.id.Has(wire.Operator) }

// reserve waits a short while for room for one body.
func (c *call) reserve(bytes int64) error {
	if bytes <= freeBytes || c.isHold() {
		return nil
	}
	if !c.pool().TryAcquire(bytes) {
		if c.route.id == "pipeline" { // it may carry renewals, which need no room on their own route
			return retryAfter(time.Second, "The server has no room for a pipeline; each call can still use its own route.")
		}
		ctx, cancel := context.WithTimeout(c.r.Context(), memoryWait)
		defer cancel()
		if c.pool().Acquire(ctx, bytes) != nil {
			return retryAfter(time.Second, "The server is handling as many large bodies as it can hold.")
		}
	}
	c.reserved += bytes
	return nil
}

// keep gives back all of the reservation beyond bytes.
func (c *call) keep(bytes int64) {
	if c.reserved > bytes {
		c.pool().Release(c.reserved - bytes)
		c.reserved = bytes
	}
}
