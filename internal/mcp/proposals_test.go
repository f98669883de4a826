package mcp

import (
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

func TestAModelProposesAndOnlyAPersonDecides(t *testing.T) {
	m := start(t, Config{})
	person := m.picket.Client()
	change := fields{"action": "to-45", "reason": "The auditors asked", "path": "retention", "body": `{"days":45}`}
	m.has(m.ok("propose_change", change), "state", wire.Proposed)
	m.has(m.ok("wait_for_decision", fields{"action": "to-45", "seconds": 1}), "state", wire.Proposed)
	m.stopped(fence.NotApproved, "claim_action", fields{"action": "to-45"})

	x, err := person.Approval(t.Context(), "to-45")
	m.must(err)
	_, err = person.ApproveProposal(t.Context(), "to-45", wire.ProposalApproval{Digest: x.Digest, TTLMs: 600_000, Reason: "Agreed", Activate: true})
	m.must(err)
	m.has(m.ok("wait_for_decision", fields{"action": "to-45"}), "decision", "Agreed")
	h := m.ok("claim_action", fields{"action": "to-45"})["handle"]
	m.has(m.ok("wait_for_scope", fields{"handle": h, "seconds": 50}), "status", "owned")
	m.has(m.ok("apply_action", fields{"handle": h}), "status", wire.Applied)
	m.ok("release_scope", fields{"handle": h})
	m.has(m.ok("propose_change", change), "state", wire.Applied)
	m.has(m.ok("read_document", fields{"path": "retention"}), "body", `{"days":45}`)

	m.ok("propose_change", fields{"action": "drop", "reason": "Unused", "path": "retention", "delete": true, "if_revision": 1})
	_, err = person.Decline(t.Context(), "drop", "Legal needs it")
	m.must(err)
	if reply, text, isError := m.call("wait_for_decision", fields{"action": "drop"}); !isError || reply["stop"] != true || !strings.Contains(text, "Legal needs it") {
		t.Errorf("a declined proposal gives %s", text)
	}
	m.ok("propose_change", fields{"action": "more", "reason": "A guess", "path": "retention", "mode": "merge", "body": `{"days":60}`})
	m.has(m.ok("withdraw_proposal", fields{"action": "more", "reason": "A bad guess"}), "state", wire.NotApplied)
}
