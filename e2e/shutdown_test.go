//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// Unlike a crash, a shutdown leaves nothing in doubt: each write that was applied was also answered.
func TestShutdownUnderLoadAnswersAllThatItApplied(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	leases := make([]wire.Lease, 16)
	for i := range leases {
		leases[i] = s.acquire(fmt.Sprint("drafts/", i))
	}
	for range 3 {
		var load sync.WaitGroup
		var writes atomic.Int64
		told := make([]int64, len(leases))
		for i, lease := range leases {
			written, err := s.put(t.Context(), lease, "0")
			s.want("writing with a lease from before the shutdown", err, nil)
			load.Go(func() {
				for ; err == nil; writes.Add(1) {
					told[i] = written.Revision
					written, err = s.put(t.Context(), lease, "1")
				}
				if !errors.Is(err, fence.Unavailable) {
					t.Errorf("the shutdown ended a writer with: %v", err)
				}
			})
		}
		testserver.Eventually(t, "load", func() bool { return writes.Load() > 300 })
		s.Stop(t)
		load.Wait()
		s.Restart(t)
		for i, lease := range leases {
			if d, err := s.worker.Document(t.Context(), string(lease.Scope), 0); err != nil || d.Revision != told[i] {
				t.Errorf("%s is at revision %d (%v), and its writer was last told %d", lease.Scope, d.Revision, err, told[i])
			}
		}
	}
	s.exportAndVerify()
}
