package authority

import (
	"cmp"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Within one window, the first few of a rejection get an event each and the rest
// are counted in one more. The other bounds keep a looping or hostile client
// from filling the disk; past them only the actor and the code are kept.
const (
	repeatWindow    = 5 * time.Second
	eventsPerTally  = 3
	talliesPerActor = 200
	maxTallies      = 5000
)

// repeats counts the rejections of the current window, with a tally for each set of like ones.
type repeats struct {
	byKey   map[tallyKey]*tally
	order   []*tally
	byActor map[string]int
	timer   timer
}

type tallyKey struct {
	kind, actor, operation, target, subject string
	scope                                   fence.Scope
	code                                    fence.Code
	submitted                               fence.Epoch
	reported                                bool
}

type tally struct {
	event wire.Event
	seen  int
	// unrecorded counts those that got no event of their own.
	unrecorded int64
}

func (r *repeats) tallyFor(e wire.Event) *tally {
	key := tallyKey{e.Kind, e.Actor, e.Operation, e.Target, e.Subject, e.Scope, e.Code, e.SubmittedEpoch, e.Reported}
	if t := r.byKey[key]; t != nil {
		return t
	}
	t := &tally{event: e}
	if r.byActor[e.Actor] >= talliesPerActor || len(r.order) >= maxTallies {
		key = tallyKey{kind: e.Kind, actor: e.Actor, code: e.Code, reported: e.Reported}
		if t := r.byKey[key]; t != nil {
			return t
		}
		t = &tally{seen: eventsPerTally, event: wire.Event{Kind: e.Kind, Actor: e.Actor, Code: e.Code, Reported: e.Reported, Detail: "on many scopes or epochs"}}
	}
	r.byKey[key], r.order = t, append(r.order, t)
	r.byActor[e.Actor]++
	return t
}

// reject records a refusal.
func (a *Authority) reject(e wire.Event) {
	if r := &a.repeats; r.byKey == nil {
		r.byKey, r.byActor = map[tallyKey]*tally{}, map[string]int{}
		a.timers.set(&r.timer, a.now.Mono+repeatWindow, a.FlushRejections)
	}
	t := a.repeats.tallyFor(e)
	if t.seen++; t.seen > eventsPerTally {
		t.unrecorded += max(e.Count, 1)
		a.noteRejection(e, false)
		return
	}
	a.emitRejection(e)
}

// FlushRejections writes out the counts of the current window.
func (a *Authority) FlushRejections() {
	for _, t := range a.repeats.order {
		if t.unrecorded > 0 {
			t.event.Count = t.unrecorded
			a.emit(t.event)
		}
	}
	a.timers.stop(&a.repeats.timer)
	a.repeats = repeats{}
}

func (a *Authority) emitRejection(e wire.Event) {
	if e.Scope != "" {
		e.Epoch = a.epochOf(e.Scope)
	}
	a.emit(e)
	a.noteRejection(e, true)
}

// maxNoted bounds the holds that show one rejection. Those that cover its scope come first, and all fit.
const maxNoted = 32

// noteRejection keeps, on each hold in reach, the last stale write that a receiver refused.
func (a *Authority) noteRejection(e wire.Event, store bool) {
	if e.Kind != wire.EventRejected || e.Reported || !e.Code.Fenced() || !isWrite(e.Operation) {
		return
	}
	note := func(h *hold) {
		if h.Rejections == nil {
			h.Rejections = map[string]wire.Rejection{}
		}
		name := cmp.Or(e.Target, wire.DocumentsReceiver)
		h.Rejections[name] = wire.Rejection{Time: a.now.Wall, Receiver: name, Actor: e.Actor, Epoch: e.SubmittedEpoch, Code: e.Code}
		if store {
			a.put(kindHold, h.key(), h)
		}
	}
	if h := a.holds.onExecutors[cmp.Or(e.Executor, e.Actor)]; h != nil {
		note(h)
	}
	if e.Scope != "" {
		// A worker chooses the scope, and must not be able to rewrite every hold with one request.
		for h := range atMost(maxNoted, a.holds.onScopes.overlapping(e.Scope)) {
			note(h)
		}
	}
}

// operationWrite is the operation of a rejection at a target.
const operationWrite = "write"

func isWrite(operation string) bool {
	return operation == operationWrite || operation == operationPermit || operation == "PUT" || operation == "PATCH" || operation == "DELETE"
}

// Unauthenticated records requests that proved no identity.
func (a *Authority) Unauthenticated(count int64) {
	e := wire.Event{Kind: wire.EventRejected, Actor: anonymous, Operation: "sign in", Code: fence.Unauthenticated}
	if count > 1 {
		e.Count = count
	}
	a.reject(e)
}

// ReportRejection records a worker's word that a target refused it.
func (a *Authority) ReportRejection(id auth.Identity, r wire.RejectionReport) (err error) {
	c := a.call(id, "report")
	defer c.done(&err)
	scope, err := c.parse("scope", r.Scope, wire.Worker)
	if err != nil {
		return err
	}
	if !r.Code.Fenced() && r.Code != fence.ReceiverSealed {
		return fence.Errorf(fence.Invalid, "code %.40q is not a rejection by a receiver", string(r.Code))
	}
	if _, err := a.targets.get(r.Target); err != nil {
		return err
	}
	a.reject(wire.Event{
		Kind: wire.EventRejected, Actor: id.Name, Operation: operationWrite, Target: r.Target,
		Scope: scope, Code: r.Code, SubmittedEpoch: r.Epoch, Reported: true,
	})
	return nil
}

// TargetRejected records a refusal that reached the server outside a report, as a cluster's audit log does.
func (a *Authority) TargetRejected(name string, r target.Rejection) {
	if t, err := a.targets.get(name); err == nil {
		a.targetRejected(t, r)
	}
}

func (a *Authority) targetRejected(t *targetState, r target.Rejection) {
	e := wire.Event{
		Kind: wire.EventRejected, Target: t.Name, Operation: operationWrite, Code: fence.Code(clip(string(r.Code), maxName)),
		Actor: t.Name + ":" + clip(cmp.Or(r.Login, anonymous), maxKey), SubmittedEpoch: r.Epoch, Subject: clip(r.Resource, maxKey),
	}
	if r.Observed {
		e.Kind = wire.EventWouldReject
	}
	if r.Count > 1 {
		e.Count = r.Count
	}
	// The executor is that of the epoch which the writer claimed, not a proven identity.
	var claimed fence.Scope
	if g := a.grants.byEpoch[r.Epoch]; g != nil {
		claimed, e.Executor = g.Scope, g.Executor
	} else if ended := a.endedAt(r.Epoch); ended != nil {
		claimed, e.Executor = ended.Scope, ended.Executor
	}
	scope, _ := fence.ParseScope(string(r.Scope))
	e.Scope = cmp.Or(scope, claimed)
	if e.Scope == "" && len(t.prefixes) == 1 {
		e.Scope = t.prefixes[0]
	}
	a.reject(e)
}
