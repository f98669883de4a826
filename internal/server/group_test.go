package server_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/documents"
	"github.com/picket/picket/internal/ledger/sqlite"
	"github.com/picket/picket/internal/server"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// watch restarts the server with no polling, and calls wrote for each revision that it stores.
func (r *rig) watch(wrote func(nth int)) {
	r.stop()
	r.ledger.Ledger = must(sqlite.Open(r.ctx, r.dir))(r.t)
	r.ledger.wrote.Store(&wrote)
	r.Server = must(server.Start(r.ctx, server.Config{Ledger: r.ledger, Witness: r.witness, Clock: r.clock, Poll: time.Hour}))(r.t)
}

func TestOneCommitTakesFewLargeDocuments(t *testing.T) {
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	var most atomic.Int64
	r.watch(func(nth int) { most.Store(max(most.Load(), int64(nth))) })
	large := put(a, `"`+strings.Repeat("x", 300<<10)+`"`, "")
	results := must(r.Batch(r.ctx, r.a, wire.BatchRequest{Writes: slices.Repeat([]wire.Write{large}, 8)}))(t)
	if last := results[7]; most.Load() > 2 || last.Written.Revision != 8 {
		t.Errorf("one commit took %d, and the last result is %+v", most.Load(), last)
	}
}

func TestAHoldDoesNotWaitForTheRestOfABatch(t *testing.T) {
	r := newRig(t)
	a := r.own(r.a, "drafts/17")
	reached, queued := make(chan struct{}), make(chan struct{})
	var writes int
	r.watch(func(nth int) {
		if writes++; writes == 3 {
			close(reached)
			<-queued
		} else if writes == 4 && nth > 1 {
			t.Error("the batch went on while a hold waited")
		}
	})
	for range 5 { // urgent work that kept nobody waiting earns the batch no turn of its own
		must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "orders", Reason: "test"}))(t)
	}
	done := make(chan []documents.Result)
	go func() {
		results, _ := r.Batch(r.ctx, r.a, wire.BatchRequest{Writes: slices.Repeat([]wire.Write{put(a, "1", "")}, 10)})
		done <- results
	}()
	<-reached
	held := make(chan error)
	go func() { held <- refused(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "drafts", Reason: "test"})) }()
	for !r.UrgentWaits() { // a slower wait would outlast the group anyway
		runtime.Gosched()
	}
	close(queued)
	want(t, errors.Join((<-done)[2].Err, <-held), "")
	want(t, r.write(r.a, put(a, "1", "")), fence.ReceiverHeld)
}

func TestAnIdleServerFilesItsJournal(t *testing.T) {
	r := newRig(t)
	want(t, r.write(r.a, put(r.own(r.a, "drafts/17"), "1", "k")), "")
	db := r.otherProgram()
	testserver.Eventually(t, "the receipt to reach its table", func() bool {
		var entries, receipts int
		testserver.Check(t, db.QueryRow("SELECT (SELECT count(*) FROM journal), count(*) FROM receipts").Scan(&entries, &receipts))
		return entries == 0 && receipts == 1
	})
}

func TestWritesThatKeepFailingKeepNoHoldOut(t *testing.T) {
	for _, unfiled := range []bool{false, true} {
		r := newRig(t)
		a := r.own(r.a, "drafts/17")
		db := r.otherProgram()
		// With unfiled, the tables break only for a write that the journal has already taken.
		must(db.Exec("CREATE TRIGGER broken BEFORE INSERT ON revisions WHEN NEW.body = x'32' BEGIN SELECT RAISE(ABORT, 'disk error'); END"))(t)
		if unfiled {
			want(t, errors.Join(r.write(r.a, put(a, "1", "")), r.write(r.a, put(a, "2", ""))), "")
			testserver.Eventually(t, "writes to stop", func() bool {
				return strings.Contains(fence.DetailOf(r.write(r.a, put(wire.Lease{Scope: a.Scope}, "3", ""))), "takes no documents")
			})
		}
		for i := range 3 {
			want(t, r.write(r.a, put(a, "2", "")), fence.Unavailable)
			want(t, refused(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: fmt.Sprint("orders/", i), Reason: "test"})), "")
		}
		if unfiled && r.body("drafts/17") != "2" {
			t.Error("an acknowledged write is gone")
		}
		must(db.Exec("DROP TRIGGER broken"))(t)
		testserver.Eventually(t, "a write", func() bool { return r.write(r.a, put(a, "2", "")) == nil })
	}
}

func TestAPageIsFullHoweverManyStepsItTakes(t *testing.T) {
	r := newRig(t)
	var holding sync.WaitGroup
	for i := range 250 {
		holding.Go(func() {
			_, _ = r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: fmt.Sprint("drafts/", 1000+i), Reason: "test"})
		})
	}
	holding.Wait()
	first := must(r.Holds(r.ctx, r.op, wire.ListQuery{Limit: 240}))(t)
	rest := must(r.Holds(r.ctx, r.op, wire.ListQuery{Limit: 10, After: first.Next}))(t)
	if len(first.Holds) != 240 || len(rest.Holds) != 10 || rest.Holds[0].Scope != "drafts/1240" || rest.Next != "" {
		t.Errorf("%d holds, then %+v", len(first.Holds), rest)
	}
}
