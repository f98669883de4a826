//go:build unix

package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// acknowledged is what one goroutine was told before the server died.
type acknowledged struct {
	lease  wire.Lease
	writes map[int64]string // by revision
	held   []wire.Lease
	epochs []fence.Epoch
}

func TestKillUnderLoadLosesNothingAcknowledged(t *testing.T) {
	slow(t)
	for kind, rounds := range map[string]int{"file": 8, "etcd": 1, "postgres": 1} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, witnesses[kind](t).location)
			issued := map[fence.Epoch]bool{}
			for round := range rounds {
				told := s.loadUntilKilled(round)
				s.Restart(t)
				for _, a := range told {
					s.checkKept(a, issued)
				}
			}
			s.exportAndVerify()
		})
	}
}

// loadUntilKilled runs six writers, and two operators who hold what was just granted.
func (s *site) loadUntilKilled(round int) []*acknowledged {
	ctx, cancel := context.WithTimeout(s.t.Context(), testserver.Patience)
	defer cancel()
	var writes, holds atomic.Int64
	var killed atomic.Bool
	var load sync.WaitGroup
	told := make([]*acknowledged, 8)
	for i := range told {
		a := &acknowledged{lease: s.acquire(fmt.Sprintf("drafts/%d-%d", round, i)), writes: map[int64]string{}}
		a.epochs = append(a.epochs, a.lease.Epoch)
		told[i] = a
	}
	for i, a := range told {
		step, count := s.writeOnce, &writes
		if i < 2 {
			step, count = s.holdOnce, &holds
		}
		load.Go(func() {
			var err error
			for n := 0; err == nil; n++ { // only the server's death ends the load
				err = step(ctx, a, n)
				count.Add(1)
			}
			if !killed.Load() {
				s.t.Errorf("under load: %v", err)
				cancel()
			}
		})
	}
	defer load.Wait()
	defer s.Kill()
	defer killed.Store(true)
	testserver.Eventually(s.t, "load", func() bool {
		return ctx.Err() != nil || writes.Load() > int64(100+37*round) && holds.Load() > 5
	})
	return told
}

func (s *site) writeOnce(ctx context.Context, a *acknowledged, n int) error {
	body := fmt.Sprintf(`{"n":%d}`, n)
	written, err := s.put(ctx, a.lease, body)
	if err == nil {
		a.writes[written.Revision] = body
	}
	return err
}

func (s *site) holdOnce(ctx context.Context, a *acknowledged, n int) error {
	lease, err := s.tryAcquire(fmt.Sprintf("held/%s/%d", a.lease.Scope, n))
	if err != nil {
		return err
	}
	a.epochs = append(a.epochs, lease.Epoch)
	hold, err := s.admin.Hold(ctx, wire.HoldRequest{Scope: string(lease.Scope), Reason: "under load"})
	if err == nil {
		a.held, a.epochs = append(a.held, lease), append(a.epochs, hold.Epoch)
	}
	return err
}

func (s *site) checkKept(a *acknowledged, issued map[fence.Epoch]bool) {
	s.t.Helper()
	for revision, body := range a.writes {
		if d, err := s.worker.Document(s.t.Context(), string(a.lease.Scope), revision); err != nil || string(d.Body) != body {
			s.t.Fatalf("revision %d of %s is %s (%v), and %s was acknowledged", revision, a.lease.Scope, d.Body, err, body)
		}
	}
	for _, lease := range a.held {
		s.want("writing under an acknowledged hold", s.write(lease), fence.ReceiverHeld)
	}
	for _, epoch := range a.epochs {
		if issued[epoch] {
			s.t.Fatalf("epoch %d was issued twice", epoch)
		}
		issued[epoch] = true
	}
	s.want("writing with a grant from before the crash", s.write(a.lease), nil)
}
