package demo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	draft     = "drafts/17"
	retention = "settings/retention"
)

func put(path, body string) order {
	return order{Write: &wire.Write{Method: "PUT", Path: path, ContentType: wire.JSON, Body: body}}
}

// acquire asks for a grant that outlasts the run without a heartbeat.
func acquire(scope, claim string) order {
	return order{Acquire: &wire.AcquireRequest{Scope: scope, Claim: claim, TTLMs: wire.MaxTTL.Milliseconds(), WaitMs: runLimit.Milliseconds()}}
}

func (s *stage) document(path string) picket.Document {
	return got(s.operator.Document(s.ctx, path, 0))
}

func replenishment(s *stage) {
	const first, stale, current = `{"quantity":40}`, `{"quantity":400}`, `{"quantity":55}`
	a, b := s.worker("agent-a"), s.worker("agent-b")
	ttl := time.Second
	for ; ; ttl *= 2 { // a busy machine may cost A its lease before the story has begun
		reply := a.try(order{Lease: &wire.AcquireRequest{Scope: draft, TTLMs: ttl.Milliseconds()}})
		if reply.accepted() {
			reply = a.try(put(draft, first))
		}
		if reply.Code != fence.StaleOrUnknownEpoch {
			s.expect(fmt.Sprintf("A (pid %d) owns %s at epoch %d and orders 40", a.cmd.Process.Pid, draft, reply.Epoch), reply.String(), accepted)
			break
		}
	}

	a.pause()
	s.say("A is stopped with SIGSTOP, and its lease of %v runs out.", ttl)
	s.say("B (pid %d) is granted the draft at epoch %d.", b.cmd.Process.Pid, b.do(acquire(draft, "")).Epoch)
	a.resume()
	s.expect("A resumes and orders 400, before B has written", a.try(put(draft, stale)).String(), rejected(fence.StaleOrUnknownEpoch))
	s.expect("The draft is unchanged", string(s.document(draft).Body), first)
	s.expect("B orders 55", b.try(put(draft, current)).String(), accepted)
	s.expect("A tries again", a.try(put(draft, stale)).String(), rejected(fence.StaleOrUnknownEpoch))
	s.expect("The draft is B's", string(s.document(draft).Body), current)
	s.showEvidence(draft)
}

func (s *stage) showEvidence(scope string) {
	var events []wire.Event
	s.await(func() bool { // a rejection may be answered before it is recorded
		events = got(s.operator.Events(s.ctx, wire.EventQuery{Scope: scope})).Events
		events = slices.DeleteFunc(events, func(e wire.Event) bool { return string(e.Scope) != scope })
		return s.wrong > 0 || slices.ContainsFunc(events, func(e wire.Event) bool { return e.Kind == wire.EventRejected })
	})
	fmt.Fprintln(s.config.Out)
	s.say("The evidence:")
	for _, e := range events {
		who, epoch := cmp.Or(e.Executor, e.Actor), e.Epoch
		switch e.Kind {
		case wire.EventRejected:
			epoch = e.SubmittedEpoch
		case wire.EventExpired:
			epoch = e.GrantEpoch
		}
		line := fmt.Sprintf("  %s  %-8s  %s  epoch %-2d  %s %s", e.Time.Local().Format("15:04:05.000"), e.Kind, who, epoch, e.Operation, e.Code)
		s.say("%s", strings.TrimRight(line, " "))
	}
}

// raiseRetention is the approved request of the next two runs.
var raiseRetention = fence.Request{Method: "PATCH", Path: retention, ContentType: wire.JSONPatch,
	Body: `[{"op":"test","path":"/days","value":30},{"op":"replace","path":"/days","value":45}]`}

const (
	thirtyDays    = `{"days":30}`
	fortyFiveDays = `{"days":45}`
)

func sendApproved(url string) order {
	r := raiseRetention
	return order{URL: url, Write: &wire.Write{Method: r.Method, Path: r.Path, ContentType: r.ContentType, Body: r.Body}}
}

func (s *stage) approve(action, follows string, request fence.Request) {
	got(s.operator.Approve(s.ctx, wire.ApprovalRequest{Action: action, Follows: follows, Scope: retention, Request: request,
		TTLMs: time.Hour.Milliseconds(), Reason: "keep records for 45 days"}))
}

// activate has the worker claim an action and wait, and the operator let it in.
func (s *stage) activate(w *worker, action string) {
	w.send(acquire(retention, w.do(order{Claim: action}).Claim.Claim))
	var scope wire.Scope
	s.await(func() bool {
		scope = got(s.operator.Scope(s.ctx, retention))
		return len(scope.Waiters) > 0
	})
	got(s.operator.Activate(s.ctx, wire.ActivateRequest{Scope: retention, ExpectEpoch: &scope.Epoch, Waiter: scope.Waiters[0].ID, Reason: "approved"}))
	w.receive().succeeded()
}

// supersede pauses A with the approved change in hand, gives the same change to
// B under a new approval, and lets A go on.
func (s *stage) supersede() (a, b *worker) {
	a, b = s.worker("agent-a"), s.worker("agent-b")
	b.do(acquire(retention, ""))
	b.do(put(retention, thirtyDays))

	s.approve("retention-45", "", raiseRetention)
	s.activate(a, "retention-45")
	a.pause()
	s.hold(retention)
	got(s.operator.ResolveAction(s.ctx, "retention-45", wire.ResolveRequest{Outcome: wire.NotApplied, Reason: "it has no receipt"}))
	s.approve("retention-45-again", "retention-45", raiseRetention)
	s.activate(b, "retention-45-again")
	a.resume()
	return a, b
}

func approvedChange(s *stage) {
	a, b := s.supersede()
	before := s.document(retention).Revision
	stale := a.try(sendApproved(""))
	s.summary.StaleWorkerAccepted = stale.accepted()
	s.expect("A sends it after a hold and B's activation", stale.String(), rejected(fence.StaleOrUnknownEpoch))
	s.summary.MutationsBeforeCurrentWorker = s.document(retention).Revision - before
	s.expect("Changes before B writes", fmt.Sprint(s.summary.MutationsBeforeCurrentWorker), "0")
	current := b.try(sendApproved(""))
	s.summary.CurrentWorkerAccepted = current.accepted()
	s.expect("B sends it", current.String()+", "+string(s.document(retention).Body), accepted+", "+fortyFiveDays)
}
