package server_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func mergePatch(l wire.Lease, body string) wire.Write {
	return wire.Write{Method: "PATCH", Path: string(l.Scope), ContentType: wire.MergePatch, Body: body, Grant: l.Grant}
}

func zeros(n int) string { return "[" + strings.Repeat("0,", n-1) + "0]" }

func TestAWriteWithoutAGrantIsNotParsed(t *testing.T) {
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	want(t, r.write(r.a, put(a, "{}", "")), "")
	patch := mergePatch(a, zeros(500_000))
	patch.Grant = "1.abc"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 20 {
		if err := r.write(r.a, patch); !fence.CodeOf(err).Fenced() {
			t.Fatal(err)
		}
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 10<<20 {
		t.Errorf("20 rejected patches allocated %d MiB, and parsing one takes over 20", allocated>>20)
	}
	patch.Grant = a.Grant
	want(t, r.write(r.a, patch), "")
}

func TestConcurrentPatchesOfALargeDocumentLoseNothing(t *testing.T) {
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	want(t, r.write(r.a, put(a, "{}", "")), "")
	// The document is large after some of these and small after others, so both ways of writing meet.
	var writers sync.WaitGroup
	for i := range 24 {
		writers.Go(func() {
			writes := []wire.Write{mergePatch(a, `{"pad":`+zeros(20_000)+`}`), mergePatch(a, fmt.Sprintf(`{"k%d":1}`, i)), mergePatch(a, `{"pad":null}`)}
			writes[0].Key = fmt.Sprint(i)
			results, err := r.Batch(r.ctx, r.a, wire.BatchRequest{Writes: append(writes, writes[0])})
			if err != nil || results[1].Written.Revision <= results[0].Written.Revision || results[3].Written.Status != wire.AlreadyApplied {
				t.Errorf("%+v, %v", results, err)
			}
		})
	}
	writers.Wait()
	newest := must(r.Document(r.ctx, r.op, "drafts/17", 0))(t)
	var members map[string]int
	testserver.Check(t, json.Unmarshal(newest.Body, &members))
	if len(members) != 24 || newest.Revision != 1+3*24 {
		t.Errorf("revision %d is %s", newest.Revision, newest.Body)
	}
}

func TestAHoldPassesAPatchThatIsBeingPreparedAndStopsIt(t *testing.T) {
	r := newRig(t)
	began, proceed := make(chan struct{}), make(chan struct{})
	r.ledger.beforeRevision.Store(new(func() {
		began <- struct{}{}
		<-proceed
	}))
	a := r.own(r.a, "drafts/17")
	want(t, r.write(r.a, put(a, zeros(100_000), "")), "")
	patched := make(chan error)
	go func() { patched <- r.write(r.a, mergePatch(a, `{"a":1}`)) }()
	<-began
	hold := must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "drafts", Reason: "runaway", WaitMs: new(int64(60_000))}))(t)
	close(proceed)
	testserver.Equal(t, "containment", hold.Containment, wire.Full)
	want(t, <-patched, fence.ReceiverHeld)
}
