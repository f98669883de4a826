//go:build unix

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestTwoWorkersTakeTwoScopesInOppositeOrders(t *testing.T) {
	slow(t)
	const times = 10_000
	s := newSite(t, "")
	other := createToken(t, s.PicketServer, "agent-b", "worker")
	var owners, taken, lastEpoch, lastOwner, handovers atomic.Int64
	work := func(id int64, c *picket.Client, first, second string) error {
		for taken.Add(1) <= times {
			// A deadlock would end this wait with scope_busy.
			lease, err := c.AcquireGrant(t.Context(), wire.AcquireRequest{
				Scope: first, Also: fence.ScopesOf(second), RequestID: rand.Text(), TTLMs: 3_600_000, WaitMs: testserver.Patience.Milliseconds(),
			})
			if err != nil {
				return err
			}
			if owners.Add(1) != 1 || lastEpoch.Swap(int64(lease.Epoch)) >= int64(lease.Epoch) {
				return fmt.Errorf("the grant with epoch %d overlaps another", lease.Epoch)
			}
			if lastOwner.Swap(id) != id {
				handovers.Add(1)
			}
			runtime.Gosched()
			owners.Add(-1)
			if _, err := c.Release(t.Context(), wire.GrantRequest{Scope: first, Grant: lease.Grant}); err != nil {
				return err
			}
		}
		return nil
	}
	done, b := make(chan error), s.client(other.Token)
	go func() { done <- work(1, s.worker, "orders/7", "stock/9") }()
	go func() { done <- work(2, b, "stock/9", "orders/7") }()
	testserver.Check(t, errors.Join(<-done, <-done))
	if handovers.Load() < times/10 {
		t.Errorf("the scopes changed hands only %d times, so the workers hardly met", handovers.Load())
	}
}
