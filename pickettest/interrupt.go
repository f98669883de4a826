package pickettest

import (
	"sync"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/takeover"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const reason = "A test"

// Hold holds a scope as an operator would, and returns once every receiver has acknowledged.
func (s *Server) Hold(scope string) wire.Hold {
	s.t.Helper()
	hold, err := s.Admin().Hold(s.t.Context(), wire.HoldRequest{Scope: scope, Reason: reason, WaitMs: new(time.Minute.Milliseconds())})
	testserver.Check(s.t, err)
	if hold.Containment != wire.Full {
		s.t.Fatalf("pickettest: the hold on %s is partial: %+v", scope, hold.Targets)
	}
	return hold
}

// Resume lifts the hold on a scope.
func (s *Server) Resume(scope string) {
	s.t.Helper()
	admin := s.Admin()
	state, err := admin.Scope(s.t.Context(), scope)
	testserver.Check(s.t, err)
	_, err = admin.Resume(s.t.Context(), wire.ResumeRequest{Scope: scope, ExpectEpoch: &state.Epoch, Reason: reason})
	testserver.Check(s.t, err)
}

// Supersede takes a scope from its owner, and returns the lease of the worker "successor".
func (s *Server) Supersede(scope string) *picket.Lease {
	s.t.Helper()
	successor := s.Worker(takeover.Successor)
	granted, err := takeover.Supersede(s.t.Context(), s.Admin(), successor, scope)
	testserver.Check(s.t, err)
	lease, err := successor.Keep(s.t.Context(), scope, granted.Grant)
	testserver.Check(s.t, err)
	return lease
}

// Expire lets the lease of a scope's holder run out now, and returns once the
// targets have closed its grant. Unlike [Server.Advance] it leaves other leases alone.
func (s *Server) Expire(scope string) {
	s.t.Helper()
	if s.server.Daemon == nil {
		s.t.Fatal("pickettest: Expire needs a running server")
	}
	testserver.Check(s.t, s.server.Daemon.API().Server().Expire(s.t.Context(), scope))
}

// AtStep returns a function for the code under test to call before each of its steps.
// The nth call runs interrupt, such as a [Server.Hold]. The test fails if it ends before that.
func (s *Server) AtStep(n int, interrupt func()) (step func()) {
	s.t.Helper()
	if n < 1 {
		s.t.Fatalf("pickettest: AtStep(%d): steps count from 1", n)
	}
	var mu sync.Mutex
	taken := 0
	s.t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if taken < n {
			s.t.Errorf("pickettest: the test ended after %d steps, so it was never interrupted at step %d", taken, n)
		}
	})
	return func() {
		mu.Lock() // a later step waits until the interruption has taken effect
		defer mu.Unlock()
		if taken++; taken == n {
			interrupt()
		}
	}
}
