package server_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestPausedWorkerChangesNothing(t *testing.T) {
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	want(t, r.write(r.a, put(a, `"first"`, "")), "")
	r.clock.Advance(wire.DefaultTTL)
	b := r.own(r.b, "drafts/17")

	err := r.write(r.a, put(a, `"stale"`, ""))
	testserver.Is(t, err, fence.StaleOrUnknownEpoch, "its lease ran out; b owns it now")
	testserver.Equal(t, "the document", r.body("drafts/17"), `"first"`)
	want(t, r.write(r.b, put(b, `"second"`, "")), "")
	want(t, r.write(r.a, put(a, `not even JSON`, "")), fence.StaleOrUnknownEpoch)

	history := must(r.Revisions(r.ctx, r.op, "drafts/17", 0, 0))(t).Revisions
	if len(history) != 2 || history[0].Executor != "b" || history[0].Epoch != b.Epoch || history[1].Epoch != a.Epoch {
		t.Fatalf("%+v", history)
	}
	testserver.Equal(t, "the event that the revision names", history[0].Seq, r.events(wire.EventWritten)[1].Seq)
	if e := r.events(wire.EventRejected)[0]; e.Actor != "a" || e.SubmittedEpoch != a.Epoch || e.Epoch != b.Epoch {
		t.Errorf("%+v", e)
	}
}

func TestAuthorityIsCheckedBeforeTheReceipt(t *testing.T) {
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	for _, status := range []string{wire.Applied, wire.AlreadyApplied} {
		if got := must(r.Write(r.ctx, r.a, put(a, "1", "k")))(t); got.Status != status || got.Revision != 1 {
			t.Fatalf("%+v, want %s", got, status)
		}
	}
	want(t, r.write(r.a, put(a, "2", "k")), fence.KeyReused)
	conditional := put(a, "1", "c")
	conditional.Path, conditional.IfNoneMatch = "drafts/17/new", "*"
	want(t, r.write(r.a, conditional), "")
	conditional.IfMatch, conditional.IfNoneMatch = "*", ""
	want(t, r.write(r.a, conditional), fence.KeyReused)
	must(r.Release(r.ctx, r.a, wire.GrantRequest{Scope: "drafts/17", Grant: a.Grant}))(t)

	want(t, r.write(r.a, put(a, "1", "k")), fence.StaleOrUnknownEpoch)
	if receipt := must(r.Receipt(r.ctx, r.a, "", "drafts/17", "k"))(t); receipt.Revision != 1 || receipt.Epoch != a.Epoch {
		t.Errorf("%+v", receipt)
	}
	want(t, refused(r.Receipt(r.ctx, r.a, "", "drafts/17", "other")), fence.NotFound)
	if got := must(r.Write(r.ctx, r.b, put(r.own(r.b, "drafts/17"), "1", "k")))(t); got.Status != wire.AlreadyApplied {
		t.Errorf("the successor applied it again: %+v", got)
	}
}

func TestApprovedPatchAppliesOnceWhateverTheKey(t *testing.T) {
	r := newRig(t)
	seed := r.own(r.b, "retention")
	want(t, r.write(r.b, put(seed, `{"days":30}`, "")), "")
	patch := `[{"op":"test","path":"/days","value":30},{"op":"replace","path":"/days","value":45}]`
	approval := wire.ApprovalRequest{Action: "to-45", Scope: "retention", TTLMs: 60_000, Reason: "policy",
		Request: fence.Request{Method: "PATCH", Path: "/retention", ContentType: wire.JSONPatch, Body: "["}}
	want(t, refused(r.Approve(r.ctx, r.op, approval)), fence.Invalid)
	approval.Request.Body = patch
	must(r.Approve(r.ctx, r.op, approval))(t)
	req := r.request("retention")
	req.Claim, req.WaitMs = must(r.Claim(r.ctx, r.a, wire.ClaimRequest{Action: "to-45", RequestID: "c"}))(t).Claim, 60_000
	granted := make(chan wire.Lease, 1)
	go func() {
		lease, _ := r.Acquire(r.ctx, r.a, req)
		granted <- lease
	}()
	var scope wire.Scope
	testserver.Eventually(t, "the request to wait", func() bool {
		scope = must(r.Scope(r.ctx, r.op, "retention"))(t)
		return len(scope.Waiters) == 1
	})
	scope = must(r.Activate(r.ctx, r.op, wire.ActivateRequest{Scope: "retention", ExpectEpoch: &scope.Epoch, Waiter: scope.Waiters[0].ID, Reason: "go"}))(t)
	if scope.Holder == nil || scope.Holder.Action != "to-45" {
		t.Fatalf("%+v", scope)
	}
	write := wire.Write{Method: "PATCH", Path: "retention", ContentType: wire.JSONPatch, Body: patch, Grant: (<-granted).Grant}
	for _, change := range []func(*wire.Write){
		func(w *wire.Write) { w.Body = strings.Replace(patch, "45", "46", 1) },
		func(w *wire.Write) { w.Body += " " },
		func(w *wire.Write) { w.Body = patch[1:] },
		func(w *wire.Write) { w.Method = "PUT" },
		func(w *wire.Write) { w.ContentType = wire.MergePatch },
		func(w *wire.Write) { w.IfMatch = "*" },
		func(w *wire.Write) { w.IfNoneMatch = "*" },
	} {
		changed := write
		change(&changed)
		want(t, r.write(r.a, changed), fence.RequestMismatch)
	}
	for i, key := range []string{"one", "two", ""} {
		write.Key = key
		if got := must(r.Write(r.ctx, r.a, write))(t); got.Revision != 2 || (got.Status == wire.Applied) != (i == 0) {
			t.Fatalf("key %q: %+v", key, got)
		}
	}
	if r.body("retention") != `{"days":45}` || must(r.Receipt(r.ctx, r.op, "", "retention", "to-45"))(t).Action != "to-45" {
		t.Error(r.body("retention"))
	}
}

func TestTheHighestTokenOutlivesADeletion(t *testing.T) {
	r := newRig(t)
	must(r.SetPolicy(r.ctx, r.op, wire.PolicyRequest{Prefix: "legacy", Rule: wire.RuleHighest}))(t)
	with := func(method, body string, token int64) wire.Write {
		return wire.Write{Method: method, Path: "legacy/1", Body: body, FencingToken: &token}
	}
	want(t, r.write(r.a, with("PUT", "1", 41)), "")
	want(t, r.write(r.b, with("DELETE", "", 42)), "")
	want(t, r.write(r.a, with("PUT", "2", 41)), fence.StaleOrUnknownEpoch)
	want(t, r.write(r.b, with("PUT", "3", 42)), "")
}

func TestABatchKeepsItsOrderAndEachWriteItsOwnResult(t *testing.T) {
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	var batch wire.BatchRequest
	for i := range wire.MaxBatchWrites {
		batch.Writes = append(batch.Writes, put(a, fmt.Sprint(i), fmt.Sprint(i)))
	}
	batch.Writes[500].Path = "drafts/18"
	results := must(r.Batch(r.ctx, r.a, batch))(t)
	want(t, results[500].Err, fence.OutOfScope)
	if last := results[999]; last.Err != nil || last.Written.Revision != 999 || r.body("drafts/17") != "999" {
		t.Errorf("%+v", last)
	}
	batch.Writes = append(batch.Writes, batch.Writes[0])
	want(t, refused(r.Batch(r.ctx, r.a, batch)), fence.TooLarge)
}

func TestNoWriteCommitsAfterAHoldIsAnswered(t *testing.T) {
	r := newRig(t)
	for round := range 10 {
		scope := fmt.Sprint("drafts/", round)
		a := r.own(r.a, scope)
		var writers sync.WaitGroup
		var acknowledged atomic.Int64
		for range 16 {
			writers.Go(func() {
				for r.write(r.a, put(a, "1", "")) == nil {
					acknowledged.Add(1)
				}
			})
		}
		testserver.Eventually(t, "writes", func() bool { return acknowledged.Load() > 16 })
		hold := must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: scope, Reason: "race", WaitMs: new(time.Minute.Milliseconds())}))(t)
		atHold := must(r.Document(r.ctx, r.op, scope, 0))(t).Revision
		writers.Wait()
		if final := must(r.Document(r.ctx, r.op, scope, 0))(t).Revision; hold.Containment != wire.Full || final != atHold || final != acknowledged.Load() {
			t.Fatalf("%s: revision %d at the hold, %d in the end, %d acknowledged", hold.Containment, atHold, final, acknowledged.Load())
		}
	}
}
