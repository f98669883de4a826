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
	foldWindow    = 5 * time.Second
	foldAfter     = 3
	foldsPerActor = 200
	maxFolds      = 5000
)

type folds struct {
	byKey   map[foldKey]*fold
	order   []*fold
	byActor map[string]int
	timer   timer
}

type foldKey struct {
	kind, actor, operation, target, subject string
	scope                                   fence.Scope
	code                                    fence.Code
	submitted                               fence.Epoch
	reported                                bool
}

type fold struct {
	event  wire.Event
	seen   int
	folded int64
}

// reject records a refusal.
func (a *Authority) reject(e wire.Event) {
	f := a.foldFor(e)
	if f.seen++; f.seen > foldAfter {
		f.folded += max(e.Count, 1)
		a.noteRejection(e, false)
		return
	}
	a.emitRejection(e)
}

func (a *Authority) foldFor(e wire.Event) *fold {
	fs := &a.folds
	if fs.byKey == nil {
		fs.byKey, fs.byActor = map[foldKey]*fold{}, map[string]int{}
		a.timers.set(&fs.timer, a.now.Mono+foldWindow, a.FlushRejections)
	}
	key := foldKey{e.Kind, e.Actor, e.Operation, e.Target, e.Subject, e.Scope, e.Code, e.SubmittedEpoch, e.Reported}
	if f := fs.byKey[key]; f != nil {
		return f
	}
	f := &fold{event: e}
	if fs.byActor[e.Actor] >= foldsPerActor || len(fs.order) >= maxFolds {
		key = foldKey{kind: e.Kind, actor: e.Actor, code: e.Code, reported: e.Reported}
		if f := fs.byKey[key]; f != nil {
			return f
		}
		f = &fold{seen: foldAfter, event: wire.Event{Kind: e.Kind, Actor: e.Actor, Code: e.Code, Reported: e.Reported, Detail: "on many scopes or epochs"}}
	}
	fs.byKey[key], fs.order = f, append(fs.order, f)
	fs.byActor[e.Actor]++
	return f
}

// FlushRejections writes out the counts of the current window.
func (a *Authority) FlushRejections() {
	for _, f := range a.folds.order {
		if f.folded > 0 {
			f.event.Count = f.folded
			a.emit(f.event)
		}
	}
	a.timers.stop(&a.folds.timer)
	a.folds = folds{}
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
	if h := a.executorHolds[cmp.Or(e.Executor, e.Actor)]; h != nil {
		note(h)
	}
	if e.Scope != "" {
		// A worker chooses the scope, and must not be able to rewrite every hold with one request.
		for h := range atMost(maxNoted, a.holds.overlapping(e.Scope)) {
			note(h)
		}
	}
}

// operationWrite is the operation of a rejection at a target.
const operationWrite = "write"

func isWrite(operation string) bool {
	return operation == operationWrite || operation == "PUT" || operation == "PATCH" || operation == "DELETE"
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
	if _, err := a.target(r.Target); err != nil {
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
	if t, err := a.target(name); err == nil {
		a.targetRejected(t, r)
	}
}

func (a *Authority) targetRejected(t *receiver, r target.Rejection) {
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
	if g := a.byEpoch[r.Epoch]; g != nil {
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
