package git

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// A worker with an open grant builds its pushes by hand, and leaves out one part of the fence after another.
func TestTheHookWantsTheWholeFence(t *testing.T) {
	over(t, withHook, "file+hook", func(t *testing.T, w way) {
		d := newDriven(t, w)
		grant, entry := mint(7, "app/x")
		must(t, d.install(target.Batch{Open: []fence.Entry{entry}}))
		c := d.clone
		id, ref := c.commit(), branchRefs+"agent/x"
		honest := push{Epoch: 7, Executor: "agent", Time: time.Now().UTC(), After: tip(t, d.Repo, grantRef(7)), Moves: []move{{Ref: ref, Resource: branchRefs + "agent/*", Scope: "app/x", New: id}}}
		send := func(p push, flags, without string) error {
			commands, record := p.fence()
			must(t, (&scratch{dir: c.dir + "/.git"}).store(record))
			script := fmt.Sprintf("git push --force %s origin HEAD:%s", flags, ref)
			for _, added := range commands {
				if without == "" || !strings.HasPrefix(added.ref, without) {
					script += " " + idOrNone(added.new) + ":" + added.ref
				}
			}
			return c.try(script)
		}
		whole := "--atomic -o " + grantOption + string(grant)
		testserver.Is(t, c.try("git push origin HEAD:"+ref), fence.GrantRequired, "remote: rejected: grant_required")
		testserver.Is(t, send(honest, "--atomic", ""), fence.GrantRequired)
		testserver.Is(t, send(honest, "--atomic -o "+grantOption+"7.guess", ""), fence.InactiveGrant)
		testserver.Is(t, send(honest, strings.TrimPrefix(whole, "--atomic"), ""), fence.GrantRequired, "atomic")
		for _, part := range []string{grantRefs, pushRefs, noRef} {
			testserver.Is(t, send(honest, whole, part), fence.GrantRequired)
		}
		lying := honest
		lying.Executor = "another"
		testserver.Is(t, send(lying, whole, ""), fence.GrantRequired)
		lying = honest
		lying.Undoes = []moveID{{"earlier", ref}}
		testserver.Is(t, send(lying, whole, ""), fence.GrantRequired)
		for _, script := range []string{"origin +HEAD:" + stateRef, "origin HEAD:" + grantRef(8), "-o " + keyOption + "guess origin +HEAD:" + stateRef, "--mirror origin"} {
			testserver.Is(t, c.try("git push "+script), fence.Forbidden)
		}
		testserver.Equal(t, "the branches", tip(t, d.Repo, branchRefs), "")
		must(t, send(honest, whole, ""))
		c.sh("git push -q origin main")
	})
}

func TestExemptPushersAndBoundLogins(t *testing.T) {
	over(t, []way{"http+hook", "ssh+hook"}, "http+hook", func(t *testing.T, w way) {
		d := newDriven(t, w)
		d.Hook(t, "proc-receive", ok(hookScript([]string{"it's me", "bob"}))(t))
		d.clone.commit()
		testserver.Is(t, d.clone.try("git push origin HEAD:refs/heads/agent/x"), fence.GrantRequired)
		d.clone.sh("git push -q " + d.URL("bob") + " HEAD:refs/heads/agent/x")
		testserver.Is(t, d.clone.try("git push --mirror "+d.URL("bob")), fence.Forbidden)

		grant, entry := mint(7, "app/y")
		entry.Login = "git"
		must(t, d.install(target.Batch{Open: []fence.Entry{entry}}))
		testserver.Is(t, d.clone.under(grant).try("git push origin HEAD:refs/heads/agent/y"), fence.ExecutorMismatch)
		d.clone.under(grant).sh("git push -q " + d.URL("git") + " HEAD:refs/heads/agent/y")

		// With no server there is no key.
		testserver.Fails(t, ok(open("git+"+d.URL("alice")))(t).Seal(t.Context(), "by hand"), "alice is neither")
		must(t, ok(open("git+"+d.URL("bob")))(t).Seal(t.Context(), "by hand"))
		testserver.Equal(t, "the seal", d.observe().Seal, target.Closed)
	})
}

func TestAHoldAndTheAuditSayWhichIsInForce(t *testing.T) {
	t.Parallel()
	s := newStage(t, "file")
	check := func(inForce string, gaps ...string) {
		t.Helper()
		var found []string
		audit := ok(s.admin.Audit(t.Context(), "repo"))(t)
		for _, f := range audit.Findings {
			if f.Severity == wire.Gap {
				found = append(found, f.Check)
			}
		}
		slices.Sort(found)
		testserver.Equal(t, "the gaps", found, gaps)
		testserver.Contains(t, strings.ToLower(fmt.Sprint(audit.Findings)), inForce+" is in force")
		testserver.Contains(t, fmt.Sprint(s.hold("app").Coverage.Summary), "In force at repo: "+inForce)
		s.resume("app")
	}
	check("only the helper", "hook")
	s.clone.commit()
	s.clone.sh("git push -q origin HEAD:refs/heads/agent/x")
	s.Git(t, "symbolic-ref", branchRefs+"alias", branchRefs+"agent/x")
	s.Git(t, "symbolic-ref", branchRefs+"unborn", branchRefs+"agent/y")
	check("only the helper", "hook", "symbolic_ref")

	s.Enforce(t, ok(hookScript(nil))(t))
	check("the hook")
	s.clone.commit()
	for _, name := range []string{"alias", "unborn"} {
		testserver.Is(t, s.clone.try("git push origin HEAD:"+branchRefs+name), fence.Forbidden, "symbolic ref")
	}
	s.Git(t, "symbolic-ref", "--delete", branchRefs+"alias")

	s.Git(t, "config", "receive.procReceiveRefs", "refs/picket")
	check("only the helper", "hook")
	s.Git(t, "config", "--unset", "receive.procReceiveRefs")
	check("only the helper", "hook")
}
