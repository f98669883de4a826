package authority_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// grantMany gives A each scope, and returns the leases.
func (w *world) grantMany(scopes ...string) []wire.Lease {
	owners := w.ask(len(scopes), func(i int) wire.AcquireRequest { return wire.AcquireRequest{Scope: scopes[i]} })
	w.settle()
	leases := make([]wire.Lease, len(scopes))
	for i, owner := range owners {
		if leases[i] = owner.lease; owner.lease.Grant == "" {
			w.t.Fatalf("%s: %v", scopes[i], owner.answer)
		}
	}
	return leases
}

func numbered(prefix string, n int) (scopes []string) {
	for i := range n {
		scopes = append(scopes, fmt.Sprintf("%s/%d", prefix, i))
	}
	return scopes
}

func TestWideHoldSurvivesACrashBeforeItsEndingsAreRecorded(t *testing.T) {
	w := newWorld(t)
	leases := w.grantMany(append(numbered("drafts", 1000), "orders")...)
	op, a := w.actors["op"].id, w.actors["A"].id
	w.step(func() { _, _ = w.a.Hold(op, wire.HoldRequest{Scope: "drafts", Reason: "incident"}) })
	if !w.a.Due(w.now) {
		t.Fatal("the hold was recorded whole in one step, so this test proves nothing")
	}
	w.restart()
	w.step(func() {
		if _, err := w.a.Resume(op, wire.ResumeRequest{Scope: "drafts", Reason: "over", ExpectEpoch: new(w.a.Epoch())}); err != nil {
			t.Fatal(err)
		}
		for _, l := range leases {
			_, err := w.a.Renew(a, wire.GrantRequest{Scope: string(l.Scope), Grant: l.Grant})
			if l.Scope == "orders" && err != nil || l.Scope != "orders" && !errors.Is(err, fence.StaleOrUnknownEpoch) {
				t.Fatalf("%s: %v", l.Scope, err)
			}
		}
	})
	if ended := len(slices.DeleteFunc(slices.Clone(w.ledger.Events), func(e wire.Event) bool { return e.Kind != wire.EventEnded })); ended != 1000 {
		t.Errorf("%d grants have an event for their end, want 1000", ended)
	}
}

func TestAHandoverCostsTheSameHoweverManyWait(t *testing.T) {
	looksAt := func(waiters int) int {
		w := newWorld(t)
		a, owner := w.actors["A"].id, w.grantMany("s")[0]
		next := w.ask(waiters, func(int) wire.AcquireRequest { return wire.AcquireRequest{Scope: "s", WaitMs: 60_000} })
		before := w.a.Looks()
		for i := range 5 {
			w.step(func() { _, _ = w.a.Release(a, wire.GrantRequest{Scope: "s", Grant: owner.Grant}) })
			if w.settle(); next[i].lease.Grant == "" {
				t.Fatalf("waiter %d of %d was not next: %v", i, waiters, next[i].answer)
			}
			owner = next[i].lease
		}
		return w.a.Looks() - before
	}
	if few, many := looksAt(10), looksAt(5000); many != few {
		t.Errorf("five handovers looked at %d waiters of 5,000, and at %d of 10", many, few)
	}
}

// ask sends requests of A in one step, and returns those who wait for the answers.
func (w *world) ask(n int, request func(i int) wire.AcquireRequest) []actor {
	askers := make([]actor, n)
	w.step(func() {
		for i := range askers {
			askers[i].ticket = authority.Ticket(len(w.tickets) + 1)
			w.tickets[askers[i].ticket] = &askers[i]
			req := request(i)
			req.RequestID = fmt.Sprint(askers[i].ticket)
			w.a.Acquire(w.actors["A"].id, req, askers[i].ticket)
		}
	})
	return askers
}

func TestStuckWaitersAreLookedAtOnceForAllWhoPassThem(t *testing.T) {
	w := newWorld(t)
	w.step(func() { _, _ = w.a.Hold(w.actors["op"].id, wire.HoldRequest{Scope: "y", Reason: "incident"}) })
	w.ask(2000, func(int) wire.AcquireRequest {
		return wire.AcquireRequest{Scope: "x", Also: fence.ScopesOf("y"), WaitMs: 60_000}
	})
	before := w.a.Looks()
	passers := w.ask(100, func(i int) wire.AcquireRequest { return wire.AcquireRequest{Scope: fmt.Sprint("x/", i)} })
	if w.settle(); passers[99].lease.Grant == "" || w.a.Looks()-before > 10_000 {
		t.Errorf("passing 2,000 waiters 100 times took %d looks, and the last got %v", w.a.Looks()-before, passers[99].answer)
	}
}

func TestOneStepMakesFewGrantsAndTheRestFollow(t *testing.T) {
	w := newWorld(t)
	askers := w.ask(2000, func(i int) wire.AcquireRequest { return wire.AcquireRequest{Scope: fmt.Sprint("x/", i)} })
	if made := w.a.Status().Grants; made > 500 {
		t.Fatalf("one step made %d grants", made)
	}
	if w.settle(); askers[1999].lease.Grant == "" {
		t.Errorf("the last request, which may not wait, got %v", askers[1999].answer)
	}
}

func TestAHoldOnManyEffectsRecordsThemLaterEvenAfterACrash(t *testing.T) {
	w := newWorld(t)
	op, a := w.actors["op"].id, w.actors["A"].id
	leases := w.grantMany(numbered("x", 4)...)
	w.step(func() {
		for i := range 2000 {
			l := leases[i%4]
			_, _ = w.a.BeginEffect(a, wire.EffectRequest{Scope: string(l.Scope), Grant: l.Grant, Key: fmt.Sprint(i)})
		}
	})
	before := len(w.ledger.Events)
	if w.step(func() { _, _ = w.a.Hold(op, wire.HoldRequest{Scope: "x", Reason: "incident"}) }); len(w.ledger.Events)-before > 1000 || w.a.Status().Unknown != 2000 {
		t.Fatalf("the hold's step has %d events, and %d effects are unknown", len(w.ledger.Events)-before, w.a.Status().Unknown)
	}
	w.restart()
	w.restart()
	changed := slices.DeleteFunc(slices.Clone(w.ledger.Events), func(e wire.Event) bool { return e.Kind != wire.EventEffectChanged })
	if w.a.Status().Unknown != 2000 || len(changed) != 2000 {
		t.Errorf("%d effects are unknown, with %d events", w.a.Status().Unknown, len(changed))
	}
}

func TestALateRecordOfAnEndingDoesNotHideTheNextOwner(t *testing.T) {
	w := newWorld(t)
	w.grantMany(append(numbered("x", 300), "s")...)
	op, b := w.actors["op"].id, w.actors["B"]
	var held fence.Epoch
	w.step(func() {
		_, _ = w.a.Hold(op, wire.HoldRequest{Executor: "A", Reason: "incident"})
		held, b.ticket, w.tickets[1000] = w.a.Epoch(), 1000, b
		w.a.Acquire(b.id, wire.AcquireRequest{Scope: "s", RequestID: "r"}, b.ticket)
	})
	w.step(func() {}) // the ending on s is recorded while B's grant is opening
	w.settle()
	w.restart()
	w.step(func() {
		_, _ = w.a.Release(b.id, wire.GrantRequest{Scope: "s", Grant: b.lease.Grant})
		b.ticket, w.tickets[1001] = 1001, b
		w.a.Acquire(b.id, wire.AcquireRequest{Scope: "s", RequestID: "again", AfterEpoch: &held}, b.ticket)
	})
	if !errors.Is(b.answer, fence.EpochMoved) {
		t.Errorf("after_epoch from before B's grant got %v", b.answer)
	}
}

func TestPagesCoverASubtreeExactlyOnce(t *testing.T) {
	w := newWorld(t)
	inside := append(numbered("a", 25), "a/é", "a/b/c")
	w.grantMany(append([]string{"a-b", "a.b", "a0", "!", "b"}, inside...)...)
	slices.Sort(inside)
	for _, limit := range []int{1, 7, 27, 100} {
		var got []string
		for q := (wire.ListQuery{Scope: "a", Limit: limit}); ; {
			var page wire.ScopeList
			w.step(func() { page.Scopes, page.Next, _ = w.a.Scopes(w.actors["op"].id, q) })
			for _, s := range page.Scopes {
				got = append(got, string(s.Scope))
			}
			if q.After = page.Next; page.Next == "" {
				break
			}
		}
		if !slices.Equal(got, inside) {
			t.Errorf("limit %d: got %v", limit, got)
		}
	}
}

func TestASearchOfALongListTakesSeveralSteps(t *testing.T) {
	w := newWorld(t)
	w.grantMany(append(numbered("a", 2500), "z/needle")...)
	var rows []wire.ScopeSummary
	q := wire.ListQuery{Search: "needle"}
	if w.step(func() { rows, q.After, _ = w.a.Scopes(w.actors["op"].id, q) }); len(rows) > 0 || q.After == "" {
		t.Fatalf("one step looked at the whole list, and found %v", rows)
	}
	if w.step(func() { rows, q.After, _ = w.a.Scopes(w.actors["op"].id, q) }); len(rows) != 1 || q.After != "" {
		t.Fatalf("the second step found %v, and stopped at %q", rows, q.After)
	}
}

func TestAFloodOfDistinctRejectionsIsBoundedAndCounted(t *testing.T) {
	w := newWorld(t)
	const flood = 5000
	w.step(func() {
		for _, path := range numbered("drafts", flood) {
			_, _ = w.a.CheckWrite(w.actors["A"].id, &wire.Write{Method: "PUT", Path: path}, nil)
		}
		w.a.FlushRejections()
	})
	events, counted := w.ledger.Events[w.seen:], int64(0)
	for _, e := range events {
		counted += max(e.Count, 1)
	}
	if len(events) > 201 || counted != flood {
		t.Errorf("%d events stand for %d rejections, want at most 201 for %d", len(events), counted, flood)
	}
}

func TestAGrantThatEndsInTheStepOfItsRepeatDoesNotLeave(t *testing.T) {
	w := newWorld(t)
	id, first := w.actors["A"].id, wire.AcquireRequest{Scope: "s", RequestID: "first", Job: "job"}
	step := func(requests ...wire.AcquireRequest) error {
		w.a.Begin(w.now, w.ledger)
		for i, req := range requests {
			w.a.Acquire(id, req, authority.Ticket(100+i))
		}
		return w.a.End().Replies[0].Err
	}
	w.step(func() { w.a.Acquire(id, first, 0) })
	w.settle()
	if err := step(first); err != nil {
		t.Fatalf("a repeat by itself: %v", err)
	}
	if err := step(first, wire.AcquireRequest{Scope: "s", RequestID: "second", Job: "job"}); !errors.Is(err, fence.StaleOrUnknownEpoch) {
		t.Errorf("a repeat beside the attempt that supersedes it: %v", err)
	}
}

func TestBadInputNamesTheFieldAndChangesNothing(t *testing.T) {
	w := newWorld(t)
	for want, req := range map[string]wire.AcquireRequest{
		"scope is empty":                      {RequestID: "r"},
		"the limit is 512":                    {RequestID: "r", Scope: strings.Repeat("x", 513)},
		"request_id is missing":               {Scope: "s"},
		"request_id contains a control":       {Scope: "s", RequestID: "a\x00"},
		"ttl_ms is 499; it must be from 500":  {Scope: "s", RequestID: "r", TTLMs: 499},
		"ttl_ms is 3600001":                   {Scope: "s", RequestID: "r", TTLMs: 3_600_001},
		"wait_ms is -1":                       {Scope: "s", RequestID: "r", WaitMs: -1},
		"lifetime_ms is 9223372036854775807":  {Scope: "s", RequestID: "r", LifetimeMs: 1<<63 - 1},
		"attempt needs job":                   {Scope: "s", RequestID: "r", Attempt: 2},
		"has 33 scopes":                       {Scope: "s", RequestID: "r", Also: fence.ScopesOf(numbered("t", 32)...)},
		"t and t/1 overlap":                   {Scope: "s", RequestID: "r", Also: fence.ScopesOf("t", "/t/1")},
		"s and s overlap":                     {Scope: "s", RequestID: "r", Also: fence.ScopesOf("s/")},
		"also is empty":                       {Scope: "s", RequestID: "r", Also: fence.ScopesOf("")},
		"neither also nor supervise":          {Scope: "s", RequestID: "r", Claim: "c", Supervise: true},
		"retry needs job and after_epoch":     {Scope: "s", RequestID: "r", Job: "j", Retry: true},
		"after_epoch is -1":                   {Scope: "s", RequestID: "r", AfterEpoch: new(fence.Epoch(-1))},
		"job is 257 bytes long; the limit is": {Scope: "s", RequestID: "r", Job: strings.Repeat("j", 257)},
	} {
		w.a.Begin(w.now, w.ledger)
		w.a.Acquire(w.actors["A"].id, req, 1)
		out := w.a.End()
		if err := out.Replies[0].Err; !errors.Is(err, fence.Invalid) || !strings.Contains(err.Error(), want) || len(out.Records)+len(out.Events) > 0 {
			t.Errorf("want %q and no change, got %v with %d records", want, err, len(out.Records))
		}
	}
	w.grantMany("s")
}
