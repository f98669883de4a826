package compat

import (
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

func proposed(action string) wire.ProposalRequest {
	return wire.ProposalRequest{Action: action, Request: approvedRequest(action), Reason: "Longer retention"}
}

// fillProposals stores a proposal that waits, one that is activated in advance, and one that was declined.
func (s *session) fillProposals() {
	for _, action := range []string{"proposed", "activated", "declined"} {
		must(s.as("agent").Propose(s.Context(), proposed(action)))(s)
	}
	s.approveProposal("activated")
	must(s.as("admin").Decline(s.Context(), "declined", "Too long"))(s)
	s.HasProposals = true
}

func (s *session) approveProposal(action string) {
	shown := must(s.as("admin").Preview(s.Context(), action))(s)
	must(s.as("admin").ApproveProposal(s.Context(), action, wire.ProposalApproval{
		Digest: shown.Approval.Digest, TTLMs: 24 * time.Hour.Milliseconds(), Reason: "Agreed", Activate: true, ExpectRevision: shown.Revision,
	}))(s)
}

// proposalsWork applies the recorded proposals, one with no further decision.
func (s *session) proposalsWork() {
	if !s.HasProposals {
		return
	}
	s.approveProposal("proposed")
	for _, action := range []string{"proposed", "activated"} {
		must(s.as("agent").ProposeAndApply(s.Context(), proposed(action), picket.ProposeOptions{Wait: time.Minute}))(s)
	}
}
