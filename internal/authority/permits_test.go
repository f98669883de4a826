package authority_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func gatedWorld(t testing.TB) *world {
	w := newWorld(t)
	testserver.Check(t, w.addGate(w.actors["op"], "billing", "refunds"))
	w.settle()
	return w
}

func permitFor(l wire.Lease, id string) wire.PermitRequest {
	return wire.PermitRequest{ID: id, Target: "billing", Grant: l.Grant, Scope: string(l.Scope), Instance: "one", Description: "POST /refunds"}
}

// permit takes n permits under a grant, with the ids EPOCH-0 and so on, and returns the first refusal.
func (w *world) permit(l wire.Lease, n int) (err error) {
	w.step(func() {
		for i := 0; i < n && err == nil; i++ {
			_, err = w.a.BeginPermit(w.actors["billing"].id, permitFor(l, fmt.Sprint(l.Epoch, "-", i)))
		}
	})
	return err
}

func (w *world) finishPermit(id string, noRoom error) (err error) {
	w.step(func() {
		_, err = w.a.FinishPermit(w.actors["billing"].id, id, wire.PermitFinish{Outcome: wire.Done}, noRoom)
	})
	return err
}

func (w *world) holdOn(scope string) (v wire.Hold) {
	op := w.actors["op"].id
	w.step(func() { w.hold, _ = w.a.Hold(op, wire.HoldRequest{Scope: scope, Reason: "a secret reason"}) })
	w.settle()
	return w.a.HoldView(op, w.hold)
}

func TestOneGrantOrExecutorCannotUseUpThePermits(t *testing.T) {
	w := gatedWorld(t)
	leases := w.grantMany(numbered("refunds", 11)...)
	testserver.Check(t, w.permit(leases[0], 1000))
	testserver.Is(t, w.permit(leases[0], 1001), fence.TooLarge, "1000 calls are open or unknown under this grant")
	for _, l := range leases[1:10] {
		testserver.Check(t, w.permit(l, 1000))
	}
	testserver.Is(t, w.permit(leases[10], 1), fence.TooLarge, "10000 of A")
	testserver.Check(t, w.run(parseLine(t, strings.Fields("B acquires refunds/b"))))
	testserver.Check(t, w.permit(w.actors["B"].lease, 1))
	testserver.Check(t, w.finishPermit(fmt.Sprint(leases[0].Epoch, "-0"), nil))
	testserver.Check(t, w.permit(leases[10], 1))

	hold := w.holdOn("refunds")
	testserver.Contains(t, hold.Targets[1].Detail, "10001 open, 0 unknown")
	testserver.Equal(t, "outstanding items", len(hold.Outstanding), 1+wire.MaxListed)
}

func TestPermitsOutlastACrashBeforeAWideHoldsEndingsAreRecorded(t *testing.T) {
	w := gatedWorld(t)
	leases := w.grantMany(numbered("refunds", 1000)...)
	last := leases[len(leases)-1]
	testserver.Check(t, w.permit(last, 1))
	op := w.actors["op"].id
	w.step(func() { _, _ = w.a.Hold(op, wire.HoldRequest{Scope: "refunds", Reason: "incident"}) })
	if !w.a.Due(w.now) {
		t.Fatal("the hold was recorded whole in one step, so this test proves nothing")
	}
	for range 2 { // the second start finds the endings recorded
		w.restart()
		testserver.Equal(t, "partial holds", w.a.Status().PartialHolds, 1)
	}
	testserver.Check(t, w.finishPermit(fmt.Sprint(last.Epoch, "-0"), nil))
	testserver.Equal(t, "partial holds", w.a.Status().PartialHolds, 0)
}

func TestAPruneForgetsFinishedPermitsAndNoOthers(t *testing.T) {
	w := gatedWorld(t)
	l := w.grantMany("refunds/1")[0]
	testserver.Check(t, w.permit(l, 2))
	finished, open := fmt.Sprint(l.Epoch, "-0"), fmt.Sprint(l.Epoch, "-1")
	testserver.Check(t, w.finishPermit(finished, nil))
	testserver.Check(t, w.finishPermit("never-begun", nil))
	stored := func(kind, key string) bool { _, ok := w.ledger.Get(kind, key); return ok }
	for _, text := range []string{"time passes 2h", "time passes 2h", "op prunes older=1h"} {
		testserver.Check(t, w.run(parseLine(t, strings.Fields(text))))
		w.settle()
	}
	if stored("permit", finished) || stored("ended_permit", finished) || stored("ended_permit", "never-begun") {
		t.Error("a finished permit outlasts a prune")
	}
	w.restart()
	status := w.a.Status()
	testserver.Equal(t, "blocking permits", status.BlockingPermits, 1)
	testserver.Equal(t, "the age of the oldest", w.now.Wall.Sub(status.OldestPermitAt), 4*time.Hour)
	calls := fmt.Sprintf("%014x", int64(l.Epoch))
	before := stored("grant_calls", calls)
	if testserver.Check(t, w.finishPermit(open, nil)); !before || stored("grant_calls", calls) {
		t.Error("the ended grant's record does not go with its last permit")
	}
}

func TestTheDisksLastRoomIsForPermitsThatAHoldWaitsOn(t *testing.T) {
	w, full := gatedWorld(t), fence.Errorf(fence.Unavailable, "full")
	l := w.grantMany("refunds/1")[0]
	testserver.Check(t, w.permit(l, 1))
	id := fmt.Sprint(l.Epoch, "-0")
	testserver.Is(t, w.finishPermit("never-begun", full), fence.Unavailable)
	testserver.Is(t, w.finishPermit(id, full), fence.Unavailable)
	w.holdOn("refunds")
	testserver.Check(t, w.finishPermit(id, full))
}

func TestAHoldSaysThatAGateIsDrainedAndNeverFenced(t *testing.T) {
	w := gatedWorld(t)
	l := w.grantMany("refunds/1")[0]
	testserver.Check(t, w.permit(l, 1))
	hold := w.holdOn("refunds")
	if w.a.HoldSettled(w.hold) || len(hold.Coverage.Drained) > 0 || !hold.Targets[1].AcknowledgedAt.IsZero() {
		t.Errorf("with a call under way the hold is settled, or says %+v", hold)
	}
	testserver.Contains(t, strings.Join(hold.Coverage.Summary, "\n"), "Still draining: refunds at billing. No new call in refunds gets a permit there")

	testserver.Check(t, w.finishPermit(fmt.Sprint(l.Epoch, "-0"), nil))
	hold = w.a.HoldView(w.actors["op"].id, w.hold)
	c, r := hold.Coverage, hold.Targets[1]
	if !w.a.HoldSettled(w.hold) || r.State != wire.Drained || r.AcknowledgedAt.IsZero() || len(c.Unaudited) > 0 ||
		!slices.Equal(c.Drained, []string{"billing"}) || !slices.Equal(c.Fenced, []string{"documents"}) {
		t.Errorf("once the call has ended the hold says %+v", hold)
	}
	testserver.Contains(t, c.Summary[0], "Fenced: the built-in documents.")
	testserver.Contains(t, c.Summary[1], "Drained: refunds at billing. No call in refunds gets a permit there")

	// Other calls still pass the same gate, so a narrower hold names its own reach.
	testserver.Contains(t, strings.Join(w.holdOn("refunds/1").Coverage.Summary, "\n"), "No call in refunds/1 gets a permit there")
}

func TestAGateTellsAStrangerNothingOfAHold(t *testing.T) {
	w := gatedWorld(t)
	l := w.grantMany("refunds/1")[0]
	w.holdOn("refunds")
	testserver.Is(t, w.permit(l, 1), fence.ReceiverHeld, "a secret reason")
	for _, l.Grant = range []fence.Grant{"", fence.NewGrant(l.Epoch, "guess")} {
		err := w.permit(l, 1)
		testserver.Is(t, err, fence.ReceiverHeld)
		testserver.Omits(t, err.Error(), "a secret reason")
	}
}

func TestAGrantThatIsBoundToALoginAtAGateNeedsThatCaller(t *testing.T) {
	w := gatedWorld(t)
	bound := wire.TokenRequest{Name: "D", Roles: []wire.Role{wire.Worker}, Logins: map[string]string{"billing": "alice"}}
	testserver.Check(t, w.createToken(w.actors["op"].id, bound))
	testserver.Check(t, w.run(parseLine(t, strings.Fields("D acquires refunds/1"))))
	for caller, want := range map[string]string{"": "executor_mismatch", "for=D": "executor_mismatch", "for=alice": "ok"} {
		testserver.Equal(t, caller, outcome(w.run(parseLine(t, strings.Fields("billing permits p1 with=D "+caller)))), want)
	}
}

func TestAMalformedPermitNamesItsField(t *testing.T) {
	w := gatedWorld(t)
	l := w.grantMany("refunds/1")[0]
	for field, spoil := range map[string]func(*wire.PermitRequest){
		"id":          func(r *wire.PermitRequest) { r.ID = "a/b" },
		"target":      func(r *wire.PermitRequest) { r.Target = "" },
		"scope":       func(r *wire.PermitRequest) { r.Scope = "refunds/../x" },
		"instance":    func(r *wire.PermitRequest) { r.Instance = "" },
		"executor":    func(r *wire.PermitRequest) { r.Executor = "a\nb" },
		"description": func(r *wire.PermitRequest) { r.Description = strings.Repeat("x", wire.MaxPermitText+1) },
	} {
		req := permitFor(l, "p1")
		spoil(&req)
		w.step(func() {
			_, err := w.a.BeginPermit(w.actors["billing"].id, req)
			testserver.Is(t, err, fence.Invalid, field)
		})
	}
	testserver.Equal(t, "permits", w.a.Status().Permits, 0)
}

// BenchmarkHoldOnEveryPermit holds 100,000 grants that each have a call under way, and reports on the hold.
func BenchmarkHoldOnEveryPermit(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		w := gatedWorld(b)
		op := w.actors["op"].id
		for i := range 10 {
			name := fmt.Sprint("worker-", i, "x")
			testserver.Check(b, w.createToken(op, wire.TokenRequest{Name: name, Roles: []wire.Role{wire.Worker}}))
			w.actors["A"] = w.actors[name]
			for chunk := range slices.Chunk(numbered("refunds/"+name, 10_000), 2000) {
				for _, l := range w.grantMany(chunk...) {
					testserver.Check(b, w.permit(l, 1))
				}
			}
		}
		var ref authority.HoldRef
		b.StartTimer()
		w.step(func() { ref, _ = w.a.Hold(op, wire.HoldRequest{Scope: "/", Reason: "incident"}) })
		testserver.Contains(b, w.a.HoldView(op, ref).Targets[1].Detail, "100000 open")
	}
}
