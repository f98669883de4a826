package server_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/documents"
	"github.com/picket/picket/internal/ledger/postgres"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// edit writes pairs of path and body under a grant on scope, releases it and returns its epoch.
// An empty body deletes, and one that starts with + is a merge patch.
func (r *rig) edit(id auth.Identity, scope string, pairs ...string) fence.Epoch {
	r.t.Helper()
	lease := r.own(id, scope)
	r.writeAll(id, lease, pairs...)
	must(r.Release(r.ctx, id, wire.GrantRequest{Scope: scope, Grant: lease.Grant}))(r.t)
	return lease.Epoch
}

func (r *rig) writeAll(id auth.Identity, lease wire.Lease, pairs ...string) {
	r.t.Helper()
	for chunk := range slices.Chunk(pairs, 2*wire.MaxBatchWrites) {
		var batch wire.BatchRequest
		for pair := range slices.Chunk(chunk, 2) {
			w := wire.Write{Method: "PUT", Path: pair[0], Body: pair[1], Grant: lease.Grant}
			if patch, ok := strings.CutPrefix(w.Body, "+"); ok {
				w.Method, w.ContentType, w.Body = "PATCH", wire.MergePatch, patch
			} else if w.Body == "" {
				w.Method = "DELETE"
			}
			batch.Writes = append(batch.Writes, w)
		}
		for _, result := range must(r.Batch(r.ctx, id, batch))(r.t) {
			testserver.Check(r.t, result.Err)
		}
	}
}

// has checks pairs of path and body. An empty body is an absent document.
func (r *rig) has(pairs ...string) {
	r.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		document, err := r.Document(r.ctx, r.op, pair[0], 0)
		if string(document.Body) != pair[1] || err != nil && fence.CodeOf(err) != fence.NotFound {
			r.t.Fatalf("%s is %s (%v), want %s", pair[0], document.Body, err, pair[1])
		}
	}
}

// undo applies an undo, and checks its state and how many changes it takes back.
func (r *rig) undo(req wire.UndoRequest, state string, changes int64) wire.Undo {
	r.t.Helper()
	req.Apply, req.Reason, req.WaitMs = true, "it was wrong", new(int64(60_000))
	u := must(r.Undo(r.ctx, r.op, req))(r.t)
	if u.State != state || state == wire.UndoDone && u.Changes() != changes {
		r.t.Fatalf("got %+v, want %s with %d changes", u, state, changes)
	}
	return u
}

// changes lists every selected change as "op path", a page of two at a time.
func (r *rig) changes(id auth.Identity, q wire.ChangeQuery) string {
	r.t.Helper()
	var lines []string
	q.Limit = 2
	for more := true; more; {
		page := must(r.Changes(r.ctx, id, q))(r.t)
		for _, c := range page.Changes {
			if lines = append(lines, c.Op+" "+c.Resource); c.UndoneBy != 0 {
				lines[len(lines)-1] += " undone"
			}
		}
		q.After, more = page.Next, page.More
	}
	return strings.Join(lines, ", ")
}

func (r *rig) staff(name string, role wire.Role, scopes ...string) auth.Identity {
	token := must(r.CreateToken(r.ctx, r.op, wire.TokenRequest{Name: name, Roles: []wire.Role{role}, Scopes: scopes}))(r.t)
	return must(r.Authenticate(token.Token))(r.t)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestAnUndoRestoresDocumentsUnderTheHoldAndCanBeUndone(t *testing.T) {
	r := newRig(t)
	undoAndRedo(t, r, func() { r.restart(func() {}) })
}

func TestAnUndoRestoresDocumentsInAPostgreSQLLedger(t *testing.T) {
	testserver.Slow(t, "it starts PostgreSQL")
	undoAndRedo(t, newRigOn(t, "", must(postgres.Create(t.Context(), testserver.Postgres(t).URL("postgres", "postgres")))(t)), func() {})
}

func undoAndRedo(t *testing.T, r *rig, restart func()) {
	r.edit(r.b, "d", "d/1", `{ "price": 1.50, "tags": ["a"] }`, "d/2", `{"price":2,"note":{"x":1}}`, "d/3", `3`)
	lease := r.own(r.a, "d")
	r.writeAll(r.a, lease, "d/1", `+{"price":0}`, "d/1", `+{"tags":null}`, "d/2", `+{"price":0,"note":{"y":2}}`, "d/3", "", "d/4", `4`)
	equal(t, must(r.Undo(r.ctx, r.op, wire.UndoRequest{Executor: "a"}))(t).Blocked != "", true)
	equal(t, r.undo(wire.UndoRequest{Executor: "a"}, wire.UndoRefused, 0).Code, fence.ScopeBusy)
	must(r.Release(r.ctx, r.a, wire.GrantRequest{Scope: "d", Grant: lease.Grant}))(t)
	r.edit(r.b, "d", "d/2", `+{"note":{"x":"mine"}}`)
	must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "d", Reason: "zeroes"}))(t)

	plan := must(r.Undo(r.ctx, r.op, wire.UndoRequest{Executor: "a"}))(t)
	equal(t, plan.State, wire.UndoPlanned)
	equal(t, plan.Parts[0].Counts[0], wire.ChangeCount{Target: "documents", Resource: "documents", Inserts: 1, Updates: 3, Deletes: 1})
	r.has("d/3", "")
	first := r.undo(wire.UndoRequest{Executor: "a", Plan: plan.Plan}, wire.UndoDone, 5)
	restored := []string{"d/1", `{ "price": 1.50, "tags": ["a"] }`, "d/2", `{"price":2,"note":{"x":"mine"}}`, "d/3", `3`, "d/4", ""}
	r.has(restored...)
	equal(t, must(r.Scope(r.ctx, r.op, "d"))(t).State, wire.Held)
	equal(t, r.events(wire.EventUndone)[0].Count, 5)
	equal(t, r.changes(r.op, wire.ChangeQuery{Scope: "d/3"}), "insert d/3, delete d/3 undone, insert d/3")

	restart()
	equal(t, r.undo(wire.UndoRequest{Executor: "a"}, wire.UndoDone, 0).Parts[0].Already, 5)
	r.undo(wire.UndoRequest{Executor: r.op.Name}, wire.UndoDone, 0)
	r.has(restored...)

	r.undo(wire.UndoRequest{Epoch: first.Epoch}, wire.UndoDone, 4)
	r.has("d/1", `{"price":0}`, "d/2", `{"price":0,"note":{"x":"mine","y":2}}`, "d/3", "", "d/4", `4`)
	r.undo(wire.UndoRequest{Epoch: first.Epoch}, wire.UndoDone, 0)
	r.undo(wire.UndoRequest{Epoch: lease.Epoch}, wire.UndoDone, 5)
	r.has(restored...)
}

func TestOneConflictChangesNothingUnlessItIsSkipped(t *testing.T) {
	r := newRig(t)
	r.edit(r.b, "d", "d/1", `{"n":1}`, "d/2", `{"n":1}`, "d/3", `{"n":1}`)
	r.edit(r.a, "d", "d/1", `{"n":2}`, "d/2", `{"n":2}`, "d/3", `{"n":2}`)
	r.edit(r.b, "d", "d/1", `{"n":5}`, "d/3", `{"n":5}`)
	r.edit(r.a, "d", "d/3", `{"n":2}`) // the ends of this chain fit, and its middle does not

	u := r.undo(wire.UndoRequest{Executor: "a"}, wire.UndoRefused, 0)
	equal(t, u.Code, fence.PreconditionFailed)
	equal(t, u.Parts[0].ConflictCount, 2)
	conflict := u.Parts[0].Conflicts[0]
	equal(t, conflict.Resource+" "+*conflict.Left["/n"]+" "+*conflict.Now["/n"], "d/1 2 5")
	r.has("d/1", `{"n":5}`, "d/2", `{"n":2}`, "d/3", `{"n":2}`)

	u = r.undo(wire.UndoRequest{Executor: "a", SkipConflicts: true}, wire.UndoDone, 2)
	equal(t, len(u.Parts[0].Skipped), 2)
	r.has("d/1", `{"n":5}`, "d/2", `{"n":1}`, "d/3", `{"n":5}`)

	// An undo is one transaction, so it is skipped whole.
	r.edit(r.b, "d", "d/3", `{"n":6}`)
	equal(t, r.undo(wire.UndoRequest{Epoch: u.Epoch, SkipConflicts: true}, wire.UndoDone, 0).Parts[0].Skipped[0].Changes, 2)
	r.has("d/2", `{"n":1}`, "d/3", `{"n":6}`)
}

func TestAnUndoTakesBackNoMoreThanItsPlanShowed(t *testing.T) {
	r := newRig(t)
	r.edit(r.a, "d", "d/1", `1`)
	plan := must(r.Undo(r.ctx, r.op, wire.UndoRequest{Scope: "d"}))(t)
	r.edit(r.b, "d", "d/2", `2`)
	equal(t, r.undo(wire.UndoRequest{Scope: "d", Plan: plan.Plan}, wire.UndoRefused, 0).Code, fence.PreconditionFailed)
	r.has("d/1", `1`, "d/2", `2`)

	request := wire.UndoRequest{Scope: "d", RequestID: "once", Plan: must(r.Undo(r.ctx, r.op, wire.UndoRequest{Scope: "d"}))(t).Plan}
	u := r.undo(request, wire.UndoDone, 2)
	equal(t, r.undo(request, wire.UndoDone, 2).ID, u.ID)
	want(t, refused(r.Undo(r.ctx, r.op, wire.UndoRequest{Scope: "e", RequestID: "once"})), fence.KeyReused)
	want(t, refused(r.Undo(r.ctx, r.op, wire.UndoRequest{Target: "documents"})), fence.Invalid)
	want(t, refused(r.Undo(r.ctx, r.op, wire.UndoRequest{Scope: "d", Apply: true})), fence.Invalid)
	want(t, refused(r.Undo(r.ctx, r.op, wire.UndoRequest{Scope: "d", Target: "typo"})), fence.NotFound)
}

// whileUndoing runs fn once, when an undo has its grant and is reading a document.
func (r *rig) whileUndoing(fn func()) {
	r.ledger.beforeRevision.Store(new(func() {
		r.ledger.beforeRevision.Store(nil)
		fn()
	}))
}

func TestAHoldDuringAnUndoLeavesEveryDocumentAsItWas(t *testing.T) {
	r := newRig(t)
	r.edit(r.a, "d", "d/1", `1`, "d/2", `2`)
	held := must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "d", Reason: "first"}))(t)
	var running wire.Undo
	r.whileUndoing(func() {
		holds, _ := r.Holds(r.ctx, r.op, wire.ListQuery{})
		running, _ = r.UndoState(r.ctx, r.op, holds.Holds[0].Outstanding[0].ID, 0)
		held, _ = r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "d/2", Reason: "stop that too"})
	})
	u := must(r.Undo(r.ctx, r.op, wire.UndoRequest{Scope: "d", Apply: true, Reason: "wrong"}))(t)
	equal(t, u.Code, fence.ReceiverHeld)
	narrow := must(r.CreateToken(r.ctx, r.op, wire.TokenRequest{Name: "narrow", Roles: []wire.Role{wire.Operator}, Scopes: []string{"d"}}))(t)
	_, err := r.UndoState(r.ctx, must(r.Authenticate(narrow.Token))(t), u.ID, 0)
	equal(t, fence.CodeOf(err), fence.Forbidden) // the undo's conflicts may show rows from beyond d
	equal(t, held.EndedGrants, 1)
	equal(t, *running.Progress, wire.UndoProgress{Target: "documents", Stage: "comparing", Total: 2})
	r.has("d/1", `1`, "d/2", `2`)
	r.undo(wire.UndoRequest{Scope: "d"}, wire.UndoDone, 2)
}

func TestAWriteWithAnOutsideTokenWaitsForAnUndo(t *testing.T) {
	r := newRig(t)
	must(r.SetPolicy(r.ctx, r.op, wire.PolicyRequest{Prefix: "d", Rule: wire.RuleHighest}))(t)
	write := func(token int64) error {
		return r.write(r.a, wire.Write{Method: "PUT", Path: "d/1", Body: `1`, FencingToken: &token})
	}
	want(t, write(7), "")
	var during error
	r.whileUndoing(func() { during = write(8) })
	r.undo(wire.UndoRequest{Executor: "a"}, wire.UndoDone, 1)
	want(t, during, fence.ScopeBusy)
	want(t, write(6), fence.StaleOrUnknownEpoch)
	want(t, write(8), "")
}

func TestChangesAreSelectedByFamilyHoldTimeAndPrefix(t *testing.T) {
	r := newRig(t)
	r.edit(r.b, "d", "d/0", `0`)
	r.clock.Advance(time.Second)
	since, _ := r.clock.Now()
	request := r.request("d")
	request.Supervise = true
	parent := must(r.Acquire(r.ctx, r.a, request))(t)
	delegate := func(scope, executor string) wire.Lease {
		return must(r.Delegate(r.ctx, r.a, wire.DelegateRequest{Scope: scope, Grant: parent.Grant, Executor: executor, RequestID: scope}))(t)
	}
	early := delegate("d/1", "b")
	r.writeAll(r.b, early, "d/1", `1`)
	must(r.Release(r.ctx, r.b, wire.GrantRequest{Scope: "d/1", Grant: early.Grant}))(t)
	r.edit(r.a, "e", "e/1", `1`)

	page := must(r.Changes(r.ctx, r.op, wire.ChangeQuery{Epoch: int64(parent.Epoch)}))(t)
	followed := make(chan wire.ChangeList)
	go func() {
		next, _ := r.Changes(r.ctx, r.op, wire.ChangeQuery{Epoch: int64(parent.Epoch), After: page.Next, WaitMs: 60_000})
		followed <- next
	}()
	r.writeAll(r.a, delegate("d/2", "a"), "d/2", `2`)
	next := <-followed
	equal(t, len(next.Changes) == 1 && *next.Changes[0].New["body"] == "2" && next.Counts == nil, true)

	hold := must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "d/2", Reason: "r"}))(t)
	for expected, q := range map[string]wire.ChangeQuery{
		"insert d/1, insert d/2":             {Epoch: int64(parent.Epoch)},
		"insert d/1":                         {Epoch: int64(early.Epoch)},
		"insert d/2":                         {Epoch: int64(hold.Epoch), Executor: "a"},
		"insert d/0, insert d/1":             {Executor: "b"},
		"insert d/1, insert e/1, insert d/2": {Since: since},
		"insert e/1":                         {Scope: "e"},
	} {
		equal(t, r.changes(r.op, q), expected)
	}
	equal(t, r.changes(r.op, wire.ChangeQuery{Epoch: int64(hold.Epoch)}), "insert d/1, insert d/2")
	want(t, refused(r.Changes(r.ctx, r.op, wire.ChangeQuery{Epoch: 1 << 40})), fence.NotFound)
	want(t, refused(r.Changes(r.ctx, r.op, wire.ChangeQuery{After: "nonsense"})), fence.Invalid)

	narrow := r.staff("narrow", wire.Operator, "d/1", "e/1/deeper")
	equal(t, r.changes(narrow, wire.ChangeQuery{}), "insert d/1")
	equal(t, must(r.Undo(r.ctx, narrow, wire.UndoRequest{Scope: "/", Apply: true, Reason: "r"}))(t).Changes(), 1)
	r.has("d/0", `0`, "d/1", "", "d/2", `2`, "e/1", `1`)
}

func TestAnUndoListsWhatItCannotTakeBack(t *testing.T) {
	r := newRig(t)
	r.protectShop()
	lease := r.own(r.a, "drafts")
	for key, outcome := range map[string]string{"mail": wire.Done, "bounced": wire.Failed} {
		effect := must(r.BeginEffect(r.ctx, r.a, wire.EffectRequest{Scope: "drafts/1", Grant: lease.Grant, Key: key}))(t)
		must(r.FinishEffect(r.ctx, r.a, effect.ID, wire.FinishRequest{Grant: lease.Grant, Outcome: outcome}))(t)
	}
	other := r.edit(r.b, "e", "e", `1`)
	u := r.undo(wire.UndoRequest{Epoch: lease.Epoch}, wire.UndoDone, 0)
	equal(t, len(u.Effects) == 1 && u.Effects[0].Key == "mail", true)
	equal(t, len(u.Unrecorded) == 1 && u.Unrecorded[0].Resource == "drafts", true)
	u = r.undo(wire.UndoRequest{Epoch: other}, wire.UndoDone, 1)
	equal(t, len(u.Effects)+len(u.Unrecorded), 0)
}

func TestAPruneKeepsWhatARecentChangeReplaced(t *testing.T) {
	r := newRig(t)
	prune := func() {
		must(r.Prune(r.ctx, r.op, wire.PruneRequest{OlderThanMs: time.Hour.Milliseconds(), Reason: "r"}))(t)
	}
	r.edit(r.b, "d", "d/1", `1`, "d/2", `1`)
	old := r.edit(r.a, "d", "d/1", `2`)
	r.clock.Advance(2 * time.Hour)
	recent := r.edit(r.a, "d", "d/2", `2`)
	prune()
	r.undo(wire.UndoRequest{Epoch: recent}, wire.UndoDone, 1)
	equal(t, strings.Contains(r.undo(wire.UndoRequest{Epoch: old}, wire.UndoRefused, 0).Parts[0].Conflicts[0].Detail, "pruned"), true)
	equal(t, must(r.Changes(r.ctx, r.op, wire.ChangeQuery{Epoch: int64(old)}))(t).Changes[0].Omitted[0], "body")
	r.has("d/1", `2`, "d/2", `1`)
}

func TestTheLargestUndoOfDocumentsIsOneCommit(t *testing.T) {
	r := newRig(t)
	var pairs []string
	for i := range documents.MaxUndoDocuments {
		pairs = append(pairs, fmt.Sprint("d/", i), `0`)
	}
	r.edit(r.a, "d", pairs...)
	r.edit(r.b, "d", "d/one-more", `0`)
	equal(t, r.undo(wire.UndoRequest{Scope: "d"}, wire.UndoRefused, 0).Code, fence.TooLarge)
	most := 0
	r.ledger.wrote.Store(new(func(nth int) { most = nth }))
	r.undo(wire.UndoRequest{Executor: "a"}, wire.UndoDone, documents.MaxUndoDocuments)
	equal(t, most, documents.MaxUndoDocuments)
	equal(t, len(must(r.Documents(r.ctx, r.op, wire.ListQuery{}))(t).Documents), 1)
}

// An agent and a person take turns on the same documents, each with members of their own.
// Afterwards the documents must be as if only the person had worked.
func TestUndoingOneOfTwoWritersLeavesTheOthersWork(t *testing.T) {
	r := newRig(t)
	for seed := range uint64(12) {
		random, scope := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("s", seed)
		values := []string{`null`, `1`, `1.0`, `"é"`, `[1,{"a":2}]`, `{"x":1}`, `{"x":null,"y":{"z":[]}}`}
		const start = `{"a0":{"x":5},"b0":1,"in":{"a0":true}}`
		for i := range 3 {
			r.edit(r.b, scope, fmt.Sprint(scope, "/both/", i), start, fmt.Sprint(scope, "/alone/", i), start)
		}
		var agents int64
		for range 10 {
			who := []auth.Identity{r.a, r.b}[random.IntN(2)]
			var pairs []string
			for range 1 + random.IntN(4) {
				patch := fmt.Sprintf(`{"%s%d":%s}`, who.Name, random.IntN(2), values[random.IntN(len(values))])
				if random.IntN(2) == 0 {
					patch = `{"in":` + patch + `}`
				}
				i := random.IntN(3)
				if pairs = append(pairs, fmt.Sprint(scope, "/both/", i), "+"+patch); who.Name == "b" {
					pairs = append(pairs, fmt.Sprint(scope, "/alone/", i), "+"+patch)
				} else {
					agents++
				}
			}
			r.edit(who, scope, pairs...)
		}
		state := func(group string) map[int]string {
			bodies := map[int]string{}
			for i := range 3 {
				var members map[string]any
				decoder := json.NewDecoder(strings.NewReader(r.body(fmt.Sprint(scope, group, i))))
				decoder.UseNumber()
				testserver.Check(t, decoder.Decode(&members))
				bodies[i] = string(must(json.Marshal(members))(t))
			}
			return bodies
		}
		spoiled := state("/both/")
		u := r.undo(wire.UndoRequest{Scope: scope, Executor: "a"}, wire.UndoDone, agents)
		if got, alone := state("/both/"), state("/alone/"); !maps.Equal(got, alone) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, alone)
		}
		must(r.Undo(r.ctx, r.op, wire.UndoRequest{Epoch: u.Epoch, Apply: true, Reason: "it was right"}))(t)
		if got := state("/both/"); !maps.Equal(got, spoiled) {
			t.Fatalf("seed %d: after undoing the undo got %v, want %v", seed, got, spoiled)
		}
	}
}

func TestARejectedWriteHasItsPlaceBetweenRevisions(t *testing.T) {
	r := newRig(t)
	stale := r.own(r.a, "d")
	r.writeAll(r.a, stale, "d", `1`)
	must(r.Release(r.ctx, r.a, wire.GrantRequest{Scope: "d", Grant: stale.Grant}))(t)
	want(t, r.write(r.a, put(stale, `2`, "")), fence.StaleOrUnknownEpoch)
	r.edit(r.b, "d", "d", `3`)
	revisions := must(r.Revisions(r.ctx, r.op, "d", 0, 0))(t).Revisions
	between := must(r.Events(r.ctx, r.op, wire.EventQuery{Scope: "d", Kind: wire.EventRejected, After: revisions[1].Seq, Before: revisions[0].Seq}))(t).Events
	equal(t, len(between) == 1 && between[0].Operation == "PUT" && between[0].SubmittedEpoch == stale.Epoch, true)
}
