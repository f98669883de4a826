package compat

import (
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// within addresses a write under the grant to another scope.
func within(grant wire.GrantRequest, scope string) wire.GrantRequest {
	return wire.GrantRequest{Scope: scope, Grant: grant.Grant}
}

var severalRequest = wire.AcquireRequest{Scope: "stock/2", Also: fence.ScopesOf("drafts/2")}

// acquireSeveral returns a new grant that has written to the target in its second scope.
func (s *session) acquireSeveral() wire.GrantRequest {
	s.Helper()
	grant := s.acquire("agent", severalRequest)
	s.writeTarget(within(grant, "drafts/2"), "several")
	return grant
}

// holdEndsBothScopes holds a grant's first scope, which the target does not have, and writes in its second.
func (s *session) holdEndsBothScopes(grant wire.GrantRequest, second string) {
	s.Helper()
	s.writeTarget(within(grant, second), "before the hold")
	s.hold(wire.HoldRequest{Scope: grant.Scope})
	s.refused("a write in the second scope", errOf(s.target.write(s.T, s.as("agent"), within(grant, second), "late")),
		fence.StaleOrUnknownEpoch, fence.ReceiverHeld)
}

// delegate gives a supervisor's whole scope to a child.
func (s *session) delegate(parent wire.GrantRequest) wire.GrantRequest {
	s.Helper()
	request := wire.DelegateRequest{Scope: parent.Scope, Grant: parent.Grant, RequestID: "child", TTLMs: wire.MaxTTL.Milliseconds(), WaitMs: testserver.Patience.Milliseconds()}
	return wire.GrantRequest{Scope: parent.Scope, Grant: must(s.as("agent").DelegateGrant(s.Context(), request))(s).Grant}
}

func (s *session) familyWorks() {
	if s.delegate(s.Supervisor) != s.Child {
		s.Error("repeating the delegation returned another grant")
	}
	s.refused("a supervisor's write", errOf(s.put(s.Supervisor, "own", "1")), fence.OutOfScope)
	s.writeTarget(s.Child, "second")
	must(s.as("agent").Release(s.Context(), s.Supervisor))(s)
	s.rejectedEverywhere(s.Child, fence.StaleOrUnknownEpoch)
}
