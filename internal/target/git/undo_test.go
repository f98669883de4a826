package git

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func (s *stage) undo(request wire.UndoRequest) (wire.Undo, error) {
	request.Apply, request.Reason = true, "test"
	return s.admin.Undo(s.t.Context(), request, nil)
}

// undone applies an undo, and returns once its grant is closed at the repository. The server waits only briefly for that.
func (s *stage) undone(request wire.UndoRequest) wire.Undo {
	s.t.Helper()
	u := ok(s.undo(request))(s.t)
	testserver.Eventually(s.t, "the undo's grant to be closed", func() bool { return ok(s.admin.Target(s.t.Context(), "repo"))(s.t).Epoch > u.Epoch })
	return u
}

// changes has a line for each change, read a page of two at a time.
func (s *stage) changes(q wire.ChangeQuery) (lines []string) {
	s.t.Helper()
	text := func(r wire.Row) string {
		if r == nil {
			return "-"
		}
		return *r[commitColumn]
	}
	for q.Limit = 2; ; {
		page := ok(s.admin.Changes(s.t.Context(), q))(s.t)
		testserver.Equal(s.t, "what is unreadable or unrecorded", len(page.Unreadable)+len(page.Unrecorded), 0)
		for _, c := range page.Changes {
			lines = append(lines, fmt.Sprint(c.Executor, " ", *c.Key["branch"], " ", text(c.Old), " ", text(c.New)))
		}
		if q.After = page.Next; !page.More {
			return lines
		}
	}
}

func TestChangesAndUndo(t *testing.T) {
	over(t, allWays, "ssh", func(t *testing.T, w way) {
		s := newStage(t, w)
		person := s.acquire("person", "app")
		good := person.commit()
		person.sh("git push -q origin HEAD:refs/heads/agent/a HEAD:refs/heads/agent/b")
		person.release()

		// The agent has never had the commit that it overwrites.
		s.clone = newClone(t, s.Repo)
		a := s.acquire("agent", "app")
		bad := a.commit()
		a.sh("git push -qf origin HEAD:agent/a :agent/b")
		worse := a.commit()
		a.sh("git push -q origin HEAD:agent/a && git push -q origin HEAD:refs/heads/agent/c")
		_, err := s.undo(wire.UndoRequest{Executor: "agent"})
		testserver.Is(t, err, fence.ScopeBusy)
		hold := s.hold("app")
		testserver.Equal(t, "the changes", s.changes(wire.ChangeQuery{Epoch: int64(hold.Epoch)}), []string{
			"agent agent/a " + good + " " + bad, "agent agent/b " + good + " -", "agent agent/a " + bad + " " + worse, "agent agent/c - " + worse,
		})

		collect := func() { s.Git(t, "-c", "gc.reflogExpire=now", "gc", "--quiet", "--prune=now") }
		branches := func() []string { return []string{s.tip("agent/a"), s.tip("agent/b"), s.tip("agent/c")} }
		collect()
		undone := s.undone(wire.UndoRequest{Executor: "agent"})
		testserver.Equal(t, "the changes taken back", undone.Changes(), 4)
		testserver.Equal(t, "the branches", branches(), []string{good, good, ""})
		again := ok(s.undo(wire.UndoRequest{Executor: "agent"}))(t)
		testserver.Equal(t, "a second undo", []int64{again.Changes(), again.Parts[0].Already}, []int64{0, 4})
		testserver.Is(t, a.try("git push -f origin HEAD:agent/a"), fence.ReceiverHeld)

		collect()
		s.Git(t, "fsck", "--strict", "--no-dangling")
		s.undone(wire.UndoRequest{Epoch: undone.Epoch})
		testserver.Equal(t, "the branches after undoing the undo", branches(), []string{worse, "", worse})
		testserver.Equal(t, "a third undo", s.undone(wire.UndoRequest{Scope: "app/c"}).Changes(), 1)

		testserver.Omits(t, fmt.Sprint(ok(s.admin.Audit(t.Context(), "repo"))(t).Findings), "record_digests")
		// A push that only the audit has filed enters the evidence just after it.
		recorded := func() int {
			return len(ok(s.admin.Events(t.Context(), wire.EventQuery{Kind: wire.EventRecorded}))(t).Events)
		}
		testserver.Eventually(t, "the last push to enter the evidence", func() bool { return recorded() >= 7 })
		testserver.Equal(t, "the pushes in the evidence", recorded(), 7)
		testserver.Equal(t, "the pushes that wait to be filed", tip(t, s.Repo, pushRefs), "")
		s.Git(t, "update-ref", "-d", s.Git(t, "for-each-ref", "--format=%(refname)", recordRefs))
		testserver.Contains(t, fmt.Sprint(ok(s.admin.Audit(t.Context(), "repo"))(t).Findings), "gone from the record")
	})
}

func TestAnUndoLosesNobodysPush(t *testing.T) {
	t.Parallel()
	s := newStage(t, "file")
	a := s.acquire("agent", "app")
	a.commit()
	a.sh("git push -q origin HEAD:refs/heads/agent/later HEAD:refs/heads/agent/with && git push -q origin HEAD:refs/heads/agent/between HEAD:refs/heads/agent/alone")
	theirs := s.clone.commit()
	s.clone.sh("git push -q origin HEAD:agent/later HEAD:agent/between")
	a.commit()
	a.sh("git push -q origin HEAD:agent/between && git push -q origin HEAD:refs/heads/agent/free")
	s.hold("app")

	before := s.Git(t, "for-each-ref", branchRefs)
	refusal, err := s.undo(wire.UndoRequest{Executor: "agent"})
	testserver.Is(t, err, fence.PreconditionFailed)
	testserver.Equal(t, "the conflicts", refusal.Parts[0].ConflictCount, 2)
	testserver.Equal(t, "what the first has now", *refusal.Parts[0].Conflicts[0].Now[commitColumn], theirs)
	testserver.Equal(t, "the branches", s.Git(t, "for-each-ref", branchRefs), before)

	// A push that comes after the undo has planned is not lost either.
	g, failed := newGate(t, s.Repo), make(chan error, 1)
	g.arm(inHook, branchRefs)
	go func() {
		_, err := s.undo(wire.UndoRequest{Scope: "app/free"})
		failed <- err
	}()
	testserver.Eventually(t, "the undo's push", g.arrived)
	newest := s.clone.commit()
	s.clone.sh("git push -q origin HEAD:agent/free")
	g.open()
	testserver.Is(t, <-failed, fence.PreconditionFailed, "Nothing was undone")

	part := ok(s.undo(wire.UndoRequest{Executor: "agent", SkipConflicts: true}))(t).Parts[0]
	testserver.Equal(t, "the pushes taken back and skipped", []int64{part.Transactions, part.SkippedCount}, []int64{1, 3})
	testserver.Equal(t, "the branches", []string{s.tip("agent/later"), s.tip("agent/between"), s.tip("agent/free")}, []string{theirs, theirs, newest})
	if s.tip("agent/with") == "" || s.tip("agent/alone") == "" {
		t.Fatal("a skipped push was taken back in part")
	}
}

// Git cannot have both agent/a and agent/a/b, nor replace one with the other in one push.
func TestABranchWhoseNameIsTakenIsAConflict(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "file")
	a := d.open(7, "app")
	good := a.commit()
	d.clone.sh("git push -q origin HEAD:refs/heads/agent/a HEAD:refs/heads/agent/b/old HEAD:refs/heads/agent/c")
	a.sh(`for refspec in :agent/a HEAD:refs/heads/agent/a/new :agent/b/old HEAD:refs/heads/agent/d :agent/d HEAD:refs/heads/agent/d/new :agent/c; do git push -q origin $refspec; done`)
	d.clone.sh("git push -q origin HEAD:refs/heads/agent/b HEAD:refs/heads/agent/c/brief")
	a.sh("git push -q origin :agent/c/brief")
	grant, entry := mint(8, "app")
	must(t, d.install(target.Batch{Close: []fence.Epoch{7}, Open: []fence.Entry{entry}}))
	undo := func(u target.Undo) wire.UndoPart { return ok(d.Target.(target.Recorder).Undo(t.Context(), u))(t) }
	branches := func() []string {
		return strings.Fields(d.Git(t, "for-each-ref", "--format=%(refname:lstrip=3)", branchRefs))
	}

	plan := undo(target.Undo{})
	testserver.Equal(t, "the plan and its conflicts", []any{plan.State, plan.ConflictCount}, []any{wire.UndoRefused, int64(3)})
	testserver.Contains(t, fmt.Sprint(plan.Conflicts), "agent/a/new is in its way", "agent/b is in its way", "agent/c/brief is in its way")
	undo(target.Undo{Grant: grant, SkipConflicts: true})
	testserver.Equal(t, "the branches", branches(), []string{"b", "c/brief"})
	undo(target.Undo{Grant: grant, Selection: target.Selection{Scope: "app/a"}})
	testserver.Equal(t, "the branch that a second undo brings back", tip(t, d.Repo, branchRefs+"agent/a"), good)
}

func TestDeletingAnAbsentBranchIsNoChange(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "file")
	recorder, a := d.Target.(target.Recorder), d.open(7, "app")
	a.commit()
	a.sh("git push -q origin :refs/heads/agent/absent HEAD:refs/heads/agent/made")
	d.clone.sh("git push -q origin HEAD:refs/heads/agent/absent")
	made := []wire.ChangeCount{{Resource: "refs/heads/agent/*", Inserts: 1}}
	testserver.Equal(t, "the changes", ok(recorder.CountChanges(t.Context(), target.Selection{}))(t), made)
	plan := ok(recorder.Undo(t.Context(), target.Undo{}))(t)
	testserver.Equal(t, "the plan", []any{plan.State, plan.Counts}, []any{wire.UndoPlanned, made})
}

func TestTheRecordIsCollectedOnceAndPruned(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "file")
	recorder, a := d.Target.(target.Recorder), d.open(7, "app")
	overwritten := a.commit()
	a.sh("git push -q origin HEAD:refs/heads/agent/x && git commit -q --amend --allow-empty -m other && git push -qf origin HEAD:agent/x")
	d.clone.sh("git push -q origin HEAD:" + pushRefs + "junk")
	d.observe()
	found, cursor, err := recorder.Collect(t.Context(), "")
	must(t, err)
	testserver.Equal(t, "the pushes", []any{len(found), found[0].Scope, found[0].Executor}, []any{2, fence.Scope("app/x"), "agent"})
	repeated, _, err := ok(keyed.Open(d.Repo.Target()))(t).(target.Recorder).Collect(t.Context(), "")
	must(t, err)
	testserver.Equal(t, "what another server finds", repeated, found)

	later := time.Now().Add(time.Hour)
	testserver.Equal(t, "the changes pruned before they are in the evidence", ok(recorder.PruneChanges(t.Context(), later))(t), 0)
	none, _, err := recorder.Collect(t.Context(), cursor)
	must(t, err)
	testserver.Equal(t, "the pushes after the cursor", len(none), 0)
	testserver.Equal(t, "the changes pruned first", ok(recorder.PruneChanges(t.Context(), found[1].Time))(t), 1)
	testserver.Equal(t, "what is left", ok(recorder.RecordSize(t.Context()))(t).Oldest, found[1].Time)
	kept := func() bool { return strings.Contains(d.Git(t, "rev-list", "--all"), overwritten) }
	must(t, d.close(7))
	testserver.Equal(t, "that the overwritten commit is reachable", kept(), true)
	testserver.Equal(t, "the changes pruned next", ok(recorder.PruneChanges(t.Context(), later))(t), 1)
	testserver.Equal(t, "that it still is", kept(), false)
}
