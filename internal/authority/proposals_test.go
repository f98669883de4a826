package authority_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// shown is what the approvers of a world remember of a proposal.
type shown struct {
	digest, earlier string
	expected        *fence.Epoch
}

// decide runs the lines about proposals. "op accepts x" approves the proposal x.
func (w *world) decide(who *actor, l line) (known bool, err error) {
	const why = "the story says so"
	name := l.arg(0)
	switch l.verb {
	case "proposes":
		var x wire.Approval
		x, err = w.a.Propose(who.id, wire.ProposalRequest{Action: name, Scope: l.arg(1), Request: request(l, l.arg(1)), Reason: why, Follows: l.named["follows"]})
		if seen := w.shown[name]; err == nil && seen.digest != x.Digest {
			w.shown[name] = shown{digest: x.Digest, earlier: seen.digest}
		}
	case "floods":
		r := fence.Request{Target: l.named["at"], Method: "PUT", Path: name, Body: strings.Repeat("1", int(l.number("bytes")))}
		for count := 0; err == nil; count++ {
			action := fmt.Sprint("flood-", len(r.Body)+count)
			var x wire.Approval
			if x, err = w.a.Propose(who.id, wire.ProposalRequest{Action: action, Scope: name, Request: r, Reason: why}); err != nil {
				err = said(strconv.Itoa(count), outcome(err))
			}
			w.shown[action] = shown{digest: x.Digest}
		}
	case "accepts":
		seen := w.shown[name]
		x, _ := w.a.Approval(w.actors["op"].id, name)
		now := w.a.ScopeView(w.actors["op"].id, x.Scope).Epoch
		req := wire.ProposalApproval{
			Digest: map[string]string{"": seen.digest, "earlier": seen.earlier, "another": strings.Repeat("0", 64)}[l.named["digest"]],
			TTLMs:  cmp.Or(l.millis("ttl"), 600_000), Reason: why, Activate: l.named["activate"] != "",
			ExpectEpoch: map[string]*fence.Epoch{"now": &now, "stale": new(now - 1), "again": seen.expected}[l.named["expect"]],
		}
		if l.named["revision"] != "" {
			req.ExpectRevision = new(l.number("revision"))
		}
		seen.expected = req.ExpectEpoch
		w.shown[name] = seen
		_, err = w.a.ApproveProposal(who.id, name, req)
	case "declines":
		_, err = w.a.Decline(who.id, name, why)
	case "withdraws":
		_, err = w.a.Withdraw(who.id, name, why)
	default:
		return false, nil
	}
	return true, err
}

func TestProposalsOfManyWorkersAreBoundedAndExpireAFewAtATime(t *testing.T) {
	w := newWorld(t)
	op, body := w.actors["op"].id, strings.Repeat("1", wire.MaxDocumentBytes)
	var refusal error
	count := 0
	for ; refusal == nil; count++ {
		worker := fmt.Sprint("worker", count)
		if err := w.createToken(op, wire.TokenRequest{Name: worker, Roles: []wire.Role{wire.Worker}}); err != nil {
			t.Fatal(err)
		}
		w.step(func() {
			_, refusal = w.a.Propose(w.actors[worker].id, wire.ProposalRequest{Action: worker, Scope: "a", Request: fence.Request{Method: "PUT", Path: "a", Body: body}, Reason: "r"})
		})
	}
	if want := wire.MaxProposalBytes / len(body); count-1 != want || fence.CodeOf(refusal) != fence.TooLarge {
		t.Fatalf("%d proposals were taken, and then: %v; want %d", count-1, refusal, want)
	}
	w.step(func() {
		if _, err := w.a.Approve(op, wire.ApprovalRequest{Action: "x", Scope: "a", Request: fence.Request{Method: "PUT", Path: "a", Body: body}, TTLMs: 1000, Reason: "r"}); err != nil {
			t.Errorf("the proposals crowd out an approval: %v", err)
		}
	})

	w.now = authority.Now{Wall: w.now.Wall.Add(wire.ProposalLifetime), Mono: w.now.Mono + wire.ProposalLifetime}
	w.a.Begin(w.now, w.ledger)
	if _, err := w.a.Hold(op, wire.HoldRequest{Scope: "a", Reason: "r"}); err != nil {
		t.Fatal(err)
	}
	stored := 0
	for _, r := range w.a.End().Records {
		stored += len(r.Value)
	}
	if stored > 2*len(body) || !w.a.Due(w.now) {
		t.Errorf("a hold's step stored %d bytes of expired actions", stored)
	}
}
