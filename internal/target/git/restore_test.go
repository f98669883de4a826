package git

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func (s *stage) await(state string) (found wire.Target) {
	s.t.Helper()
	testserver.Eventually(s.t, "the target to be "+state, func() bool {
		found = ok(s.admin.Target(s.t.Context(), "repo"))(s.t)
		return found.State == state
	})
	return found
}

func TestARestoredOrMirroredRepositoryIsSealed(t *testing.T) {
	t.Parallel()
	for name, restore := range map[string]string{
		"a backup":          `rm -r "$REPO" && cp -R backup "$REPO"`,
		"a stale mirror":    `git -C backup push -q --mirror "$REPO"`,
		"a mirror's grants": `git -C backup push -q "$REPO" 'refs/picket/grants/*:refs/picket/grants/*'`,
		"a plain clone":     `git push -q --mirror origin`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, "file")
			a := s.acquire("agent", "app/x")
			a.commit()
			a.sh("git branch -M agent/x && git push -qu origin agent/x")
			s.server.Stop() // so that nothing is copied halfway
			testserver.Output(t, exec.Command("cp", "-R", s.Dir, a.dir+"/backup"))
			s.server.Start()
			s.hold("app/x")
			s.resume("app/x")
			s.add("200ms")
			s.server.Stop()
			s.clone.sh("REPO=" + s.Dir + "; " + restore)
			s.server.Start()

			a.commit()
			if name == "a plain clone" {
				testserver.Contains(t, s.await(wire.Obstructed).Detail, "git push --mirror", "picket target add")
				testserver.Is(t, a.try("git push"), fence.ReceiverSealed, "lost its fence")
				s.add("200ms")
			}
			testserver.Contains(t, s.await(wire.Sealed).Detail, "it was restored")
			testserver.Eventually(t, "the seal to reach the repository", func() bool {
				return strings.Contains(s.Git(t, "show", stateRef+":"+fileName), `"seal":"closed"`)
			})
			testserver.Is(t, a.try("git push"), fence.ReceiverSealed)

			ok(s.admin.Admit(t.Context(), wire.AdmitRequest{Target: "repo", Reason: "checked"}))(t)
			s.await(wire.Ready)
			testserver.Is(t, a.try("git push"), fence.StaleOrUnknownEpoch)
			s.acquire("successor", "app/x").sh("git push -q")
		})
	}
}

func TestAddingATargetSaysWhatTheHostLacks(t *testing.T) {
	t.Parallel()
	owner := target.Owner{Ledger: "0123456789abcdef", Name: "repo"}
	refuse := func(condition string) string {
		return "#!/bin/sh\nwhile read -r old new ref; do case " + condition + ") echo no; exit 1 ;; esac; done\n"
	}
	for want, c := range map[string]struct{ setting, hook string }{
		"does not take atomic pushes":         {setting: "receive.advertiseAtomic false"},
		"hides the refs under refs/picket/":   {setting: "uploadpack.hideRefs refs/picket"},
		"create refs under refs/picket/":      {setting: "receive.hideRefs refs/picket"},
		"delete refs under refs/picket/":      {hook: refuse("$new in 0000000*")},
		"delete a ref that does not exist":    {hook: refuse("$old$new in 0000000*0000000")},
		"force a push to refs under refs/pic": {hook: refuse("$old-$new in 0000000* | *-0000000*) ;; *")},
	} {
		r := newRepo(t, "file")
		if c.hook != "" {
			r.Hook(t, "pre-receive", c.hook)
		} else {
			r.Git(t, append([]string{"config"}, strings.Fields(c.setting)...)...)
		}
		testserver.Is(t, ok(open(r.Target()))(t).Setup(t.Context(), owner), fence.Invalid, want)
		testserver.Equal(t, "the fence", tip(t, r, stateRef), "")
	}

	r := newRepo(t, "http")
	url := strings.Replace(r.Target(), "secret-git", "wrong-secret", 1)
	err := ok(open(url))(t).Setup(t.Context(), owner)
	testserver.Fails(t, err, "Authentication failed")
	testserver.Omits(t, err.Error()+redact(url), "wrong-secret")
	for _, url := range []string{"git+ssh://git@example.com:team/app.git", "git+https://example.com", "git+https:///app", "git+file://host/app", "git+https://example.com/a?poll=1ms", "git+https://example.com/a?depth=1"} {
		_, err := Driver.Open(url)
		testserver.Is(t, err, fence.Invalid)
	}
	testserver.Equal(t, "the usual pace", ok(open("git+https://example.com/app"))(t).Pace(), 5*time.Second)
}

// Only least times are checked, which a busy machine cannot shorten.
func TestPollsAreApartAndBackOff(t *testing.T) {
	t.Parallel()
	const pace = 200 * time.Millisecond
	s := newStage(t, "http")
	s.add(pace.String())
	must(t, os.Rename(s.Dir, s.Dir+".away"))
	var mu sync.Mutex
	var at []time.Time
	s.await(wire.Unreachable)
	s.OnRequest(func() {
		mu.Lock()
		defer mu.Unlock()
		at = append(at, time.Now())
	})
	testserver.Eventually(t, "a wait of several polls", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(at) > 1 && at[len(at)-1].Sub(at[len(at)-2]) > 6*pace || len(at) > 12
	})
	s.OnRequest(func() {})
	if len(at) > 12 {
		t.Fatalf("%d requests to a host that fails, with no long wait between them", len(at))
	}
	must(t, os.Rename(s.Dir+".away", s.Dir))
	s.hold("app")

	s.server.Stop()
	began, polls := time.Now(), make(chan struct{}, 1000)
	s.OnRequest(func() { polls <- struct{}{} })
	s.server.Start()
	const startUp, counted = 12, 6 // a start reads the state and the record, installs and audits
	for range startUp + counted {
		<-polls
	}
	if took := time.Since(began); took < counted*pace {
		t.Fatalf("%d requests took only %v", startUp+counted, took)
	}
}
