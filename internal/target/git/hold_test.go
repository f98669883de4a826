package git

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var holds = flag.Int("holds", 6, "how many holds meet a paused push, in each way to reach the repository")

// Each hold meets a push that has passed every check and is stopped at the host. The same pushes are then made with no fence.
func TestNoPushLandsAfterAHold(t *testing.T) {
	over(t, allWays, "file", func(t *testing.T, w way) {
		late := func(s *stage, fenced bool) (n int) {
			g := newGate(t, s.Repo)
			for i := range *holds {
				branch := fmt.Sprint("agent/", i)
				a := s.acquire("agent", "app")
				if !fenced {
					a.clone = s.clone
				}
				a.commit()
				if i%3 > 0 {
					a.sh("git push -q origin HEAD:refs/heads/" + branch + " && git commit -q --amend --allow-empty -m other")
				}
				before := s.tip(branch)
				push := []string{"origin HEAD:refs/heads/", "--force origin HEAD:", "origin :"}[i%3] + branch
				// A plain deletion is too short to be stopped halfway, and so is stopped in the hook.
				place := []string{inUpload, inHook}[i%2]
				if !fenced && i%3 == 2 {
					place = inHook
				}
				finish := g.pause(a.clone, place, push)
				s.hold("app")
				if err := finish(); s.tip(branch) != before {
					n++
				} else {
					testserver.Is(t, err, fence.ReceiverHeld, "rejected: receiver_held")
				}
				s.resume("app")
			}
			return n
		}
		with, without := late(newStage(t, w), true), late(newStage(t, way(w.transport())), false)
		t.Logf("of %d pushes that were paused at a hold, %d landed late with the fence and %d without", *holds, with, without)
		if with != 0 || without != *holds {
			t.Fatalf("%d pushes landed late with the fence, and %d of %d without", with, without, *holds)
		}
	})
}

func TestAHostStalledWithRefsLockedKeepsTheHoldPartial(t *testing.T) {
	over(t, allWays, "file", func(t *testing.T, w way) {
		s := newStage(t, w)
		s.add("500ms")
		a := s.acquire("agent", "app/x")
		pushed := a.commit()
		finish := newGate(t, s.Repo).pause(a.clone, refsLocked, "origin HEAD:refs/heads/agent/x")
		ok(s.admin.Hold(t.Context(), wire.HoldRequest{Scope: "app/x", Reason: "test", WaitMs: new(int64(0))}))(t)
		held := func() wire.Hold { return ok(s.admin.Scope(t.Context(), "app/x"))(t).Holds[0] }
		testserver.Eventually(t, "the close to be tried", func() bool { return held().Targets[1].State == wire.Unreachable })
		testserver.Equal(t, "the containment", held().Containment, wire.Partial)
		must(t, finish())
		testserver.Eventually(t, "a full hold", func() bool { return held().Containment == wire.Full })
		testserver.Equal(t, "the push that came before the acknowledgement", s.tip("agent/x"), pushed)
		a.commit()
		testserver.Is(t, a.try("git push origin HEAD:agent/x"), fence.ReceiverHeld)
	})
}

// The files back end commits a push by renaming one lock file after another. Here the host has renamed that of the grant's ref.
func TestAHostStalledBetweenTwoRenamesRefusesTheClose(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "file")
	a := d.open(7, "app/x")
	a.commit()
	finish := newGate(t, d.Repo).pause(a, refsLocked, "origin HEAD:refs/heads/agent/x")
	ref := filepath.Join(d.Dir, grantRef(7))
	must(t, os.Rename(ref+".lock", ref))
	testserver.Fails(t, d.close(7), "packed-refs.lock")
	testserver.Equal(t, "the branch, which is yet to land", tip(t, d.Repo, branchRefs), "")
	must(t, os.Link(ref, ref+".lock"))
	must(t, finish())
	must(t, os.Remove(ref+".lock")) // a rename onto another link to the same file leaves both
	d.observe()
	must(t, d.close(7))
	testserver.Equal(t, "the refs of a closed grant", tip(t, d.Repo, grantRefs)+tip(t, d.Repo, closingRefs), "")
}

// The worker gets a push in whenever the driver has seen its grant's ref and is about to delete it.
func TestABusyWorkerCannotStarveAClose(t *testing.T) {
	over(t, allWays, "file", func(t *testing.T, w way) {
		d := newDriven(t, w)
		a, g := d.open(7, "app/x"), newGate(t, d.Repo)
		g.arm(inHook, grantRef(7))
		closed := make(chan error, 1)
		go func() { closed <- d.close(7) }()
		var outcomes []fence.Code
		testserver.Eventually(t, "the close", func() bool {
			if g.arrived() {
				a.commit()
				outcomes = append(outcomes, fence.CodeOf(a.try("git push origin HEAD:refs/heads/agent/x")))
				g.arm(inHook, grantRef(7))
				g.open()
			}
			return len(closed) > 0
		})
		must(t, <-closed)
		testserver.Equal(t, "the worker's pushes", outcomes, []fence.Code{"", fence.StaleOrUnknownEpoch})
	})
}

func TestParallelPushesUnderOneGrantAllLand(t *testing.T) {
	over(t, allWays, "file http", func(t *testing.T, w way) {
		d := newDriven(t, w)
		a := d.open(7, "app")
		id := a.commit()
		overtaken := newGate(t, d.Repo).pause(a, inHook, "origin HEAD:refs/heads/agent/first")
		var group sync.WaitGroup
		errs := make([]error, 3)
		for i := range errs {
			group.Go(func() { errs[i] = a.try(fmt.Sprint("git push origin HEAD:refs/heads/agent/", i)) })
		}
		group.Wait()
		testserver.Equal(t, "the errors", append(errs, overtaken()), make([]error, 4))
		changes, _, err := d.Target.(target.Recorder).Changes(t.Context(), target.Selection{}, "", 10)
		must(t, err)
		testserver.Equal(t, "the recorded pushes", len(changes), 4)
		testserver.Equal(t, "the last to land", *changes[3].Key["branch"], "agent/first")
		testserver.Equal(t, "its branch", tip(t, d.Repo, branchRefs+"agent/first"), id)
	})
}

func TestAServerWhoseFolderIsGoneStillCloses(t *testing.T) {
	d, dir := newDriven(t, "file"), t.TempDir()
	d.open(7, "app/x")
	t.Chdir(dir)
	must(t, os.Remove(dir))
	must(t, d.close(7))
}

func TestManyGrantsOpenAndCloseInSteps(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "file")
	count := 2*refsAtOnce + 1
	if *everywhere {
		count = maxGrants + 1
	}
	var all []fence.Entry
	var first fence.Grant
	for i := range count {
		grant, entry := mint(fence.Epoch(i+1), fence.Scope(fmt.Sprint("app/", i)))
		if all = append(all, entry); i == 0 {
			first = grant
		}
	}
	must(t, d.install(target.Batch{Reset: true, Open: all}))
	testserver.Equal(t, "the grants beyond the limit", len(d.last.Obstacles), max(0, count-maxGrants))
	testserver.Equal(t, "the seal", d.observe().Seal, target.Unsealed)
	a := d.clone.under(first)
	a.commit()
	a.sh("git push -q origin HEAD:refs/heads/agent/0")
	must(t, d.install(target.Batch{Reset: true, Holds: []fence.Scope{"app"}}))
	testserver.Equal(t, "the grants' refs", tip(t, d.Repo, grantRefs), "")
	testserver.Is(t, a.try("git push origin :agent/0"), fence.ReceiverHeld)
}

func TestOtherKindsOfRepository(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"--object-format=sha256", "--ref-format=reftable"} {
		t.Run(option, func(t *testing.T) {
			if *oldest && option == "--ref-format=reftable" {
				t.Skip("the oldest git has no reftable")
			}
			s := newStage(t, "http+hook", option)
			a := s.acquire("agent", "app/x")
			first := a.commit()
			a.sh("git push -q origin HEAD:refs/heads/agent/x")
			a.commit()
			finish := newGate(t, s.Repo).pause(a.clone, inHook, "origin HEAD:agent/x")
			s.hold("app")
			testserver.Is(t, finish(), fence.ReceiverHeld)
			testserver.Equal(t, "the branch", s.tip("agent/x"), first)
			ok(s.undo(wire.UndoRequest{Scope: "app"}))(t)
			testserver.Equal(t, "the branch after an undo", s.tip("agent/x"), "")
		})
	}
}
