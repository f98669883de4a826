package git

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/internal/target/git/gittest"
	"github.com/picket/picket/internal/target/targettest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestSuite(t *testing.T) {
	over(t, allWays, "file", func(t *testing.T, w way) {
		targettest.Run(t, func(t *testing.T) targettest.Harness { return harness(t, w) })
	})
}

// harness keeps each value as the message of a branch's one commit.
func harness(t *testing.T, w way) targettest.Harness {
	r := newRepo(t, w)
	client := ok((&remote{}).scratch(sha1Format))(t)
	t.Cleanup(client.remove)
	ref := func(r targettest.Resource) string { return branchRefs + r.Name + "/" + path.Base(string(r.Scope)) }
	prepare := func(t *testing.T, write targettest.Write) (c clone, args string) {
		made := sha1Format.commit(write.Value, nil, time.Now())
		must(t, client.store(made))
		// Without the hook, only the helper can reject a write that has no grant.
		if c = (clone{t, client.dir, os.Environ()}); write.Grant != "" || !w.hooked() {
			c = c.under(write.Grant, *cmp.Or(write.Credential, &wire.Credential{}))
		}
		return c, quote(r.URL(cmp.Or(write.Login, "alice"))) + " +" + made.id + ":" + ref(write.Resource)
	}
	h := targettest.Harness{
		Driver: keyed, URL: r.Target(), Secrets: true, Clock: true, Observe: true,
		// The suite expects a target that issues credentials not to know a grant's other scopes.
		Codes: map[fence.Code][]fence.Code{fence.StaleOrUnknownEpoch: {fence.OutOfScope}},
		Create: func(t *testing.T, name string, scope fence.Scope) wire.Protection {
			initial := sha1Format.commit(targettest.Initial, nil, time.Now())
			must(t, (&scratch{dir: r.Dir}).store(initial))
			r.Git(t, "update-ref", ref(targettest.Resource{Name: name, Scope: scope}), initial.id)
			return wire.Protection{Resource: branchRefs + name + "/*", Scope: "drafts/{branch}"}
		},
		Read: func(t *testing.T, resource targettest.Resource) string {
			return r.Git(t, "log", "--format=%s", ref(resource))
		},
		Write: func(t *testing.T, write targettest.Write) (bool, error) {
			c, args := prepare(t, write)
			err := c.try("git push " + args)
			return err == nil, err
		},
		Pause: func(t *testing.T, write targettest.Write) func() error {
			c, args := prepare(t, write)
			return newGate(t, r).pause(c, inHook, args)
		},
		Break: func(t *testing.T, resource targettest.Resource) {
			must(t, ok(keyed.Open(r.Target()))(t).Unprotect(t.Context(), resource.Protection))
		},
	}
	if w.hooked() && w.transport() != gittest.File {
		h.Logins = [2]string{"alice", "bob"}
	}
	return h
}

func TestTheDrill(t *testing.T) {
	over(t, allWays, "http+hook", func(t *testing.T, w way) {
		s := newStage(t, w)
		report := ok(drill.Run(t.Context(), drill.Config{
			Client: picket.Config{URLs: []string{s.server.URL}, Token: s.server.Token}, Target: "repo", URL: s.Target(), Probes: map[string]drill.Opener{kind: OpenProbe},
		}))(t)
		// Only the hook stops a push that avoids the helper, and only without it can the drill break a protection.
		want := map[string]string{"restored_receiver": drill.NotRun, "other_path": drill.Failed}
		if w.hooked() {
			want = map[string]string{"restored_receiver": drill.NotRun, "partial_hold": drill.NotRun}
		}
		for _, c := range report.Cases {
			if c.Outcome != cmp.Or(want[c.Name], drill.Passed) {
				t.Errorf("%+v", c)
			}
			if c.Outcome == drill.Failed {
				testserver.Contains(t, c.Reason, "a push that avoids the helper was accepted", "gap (hook)")
				testserver.Equal(t, "the paths that were blocked", len(slices.DeleteFunc(c.Observed, func(s string) bool { return !strings.Contains(s, "was rejected") })), 3)
			}
		}
		testserver.Equal(t, "the leftovers", report.Leftovers, []string{})
		testserver.Equal(t, "the branches", tip(t, s.Repo, branchRefs), "")
	})
}
