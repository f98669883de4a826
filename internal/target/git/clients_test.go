package git

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/git/gittest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// Git LFS applies pushInsteadOf by itself, and would take picket+http for the name of an SSH host.
func TestLargeFilesGoToTheirOwnServer(t *testing.T) {
	t.Parallel()
	testserver.Program(t, "git-lfs")
	d := newDriven(t, "http")
	var uploads atomic.Int32
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/info/lfs/objects/batch") {
			site.ServeHTTP(w, r)
			return
		}
		uploads.Add(1)
		w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
		_, _ = io.Copy(w, r.Body) // objects with no actions are those that the server has
	}))
	defer host.Close()
	a := d.open(7, "app/x")
	a.env = runner.Setenv(a.env, "GIT_SSH_COMMAND", "false")
	a.sh("git remote set-url origin " + strings.Replace(host.URL, "://", "://alice:secret-alice@", 1) + "/" + filepath.Base(d.Dir) + `
		git config lfs.locksVerify false; git lfs install --local; git lfs track '*.bin'
		echo a >a.bin; git add .; git commit -qm a; git push origin HEAD:refs/heads/agent/x`)
	testserver.Equal(t, "the uploads", uploads.Load(), 1)
	a.sh("git lfs push --all origin HEAD")
	testserver.Equal(t, "the uploads with git lfs push", uploads.Load(), 2)
	must(t, d.close(7))
	a.commit()
	testserver.Is(t, a.try("git push origin HEAD:agent/x"), fence.StaleOrUnknownEpoch)
}

func TestAPushByACommandOfTheUsersIsFenced(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "file")
	address := quote("ext::" + filepath.Dir(site.Git) + "/%S " + d.Dir)
	fencedThenRejected(t, d, map[string]string{"ext": "git -c protocol.ext.allow=user push " + address + " HEAD"})
	a := d.open(8, "app/y")
	testserver.Contains(t, a.sh("git -c protocol.ext.allow=user -c remote.origin.pushurl="+address+" push origin HEAD:refs/heads/free"), "remote.origin.pushurl cannot be fenced")
}

func TestThePasswordIsOnNoCommandLine(t *testing.T) {
	t.Parallel()
	repo := newRepo(t, gittest.HTTP)
	r, trace := ok(open(repo.Target()))(t), filepath.Join(t.TempDir(), "trace")
	r.env = append(r.env, "GIT_TRACE="+trace) // it has the arguments of each program that git runs
	must(t, r.Setup(t.Context(), target.Owner{Ledger: "0123456789abcdef", Name: "repo"}))
	commands := string(ok(os.ReadFile(trace))(t))
	testserver.Contains(t, commands, "remote-http")
	testserver.Omits(t, commands, "secret-")

	_, err := ok(open(strings.Replace(repo.Target(), "secret-", "wrong-", 1)))(t).Observe(t.Context(), target.Watch{})
	testserver.Fails(t, err, "Authentication failed")
	testserver.Omits(t, err.Error(), "wrong-")
}

// That check starts picket a second time, which makes a push to a path half as slow again.
func TestOnlyAPushURLCallsForTheSecondCheck(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "file")
	a := d.open(7, "app/x")
	traced := func(options string) string {
		a.commit()
		return a.sh(`rm -f trace; GIT_TRACE="$PWD/trace" git ` + options + ` push -q origin HEAD:refs/heads/agent/x; cat trace`)
	}
	const inTheCheck = "receivepack" // it asks git config for that setting
	testserver.Omits(t, traced(""), inTheCheck)
	testserver.Contains(t, traced("-c remote.origin.pushurl="+d.URL("bob")), inTheCheck)
}

// JSON can read these times, and cannot write them again.
func TestARecordWithAnImpossibleTimeHidesNoOther(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "file")
	a := d.open(7, "app/x")
	a.commit()
	a.sh("git push -q origin HEAD:refs/heads/agent/x")
	for _, at := range []string{"2031-01-01T00:00:00+24:00", "0000-01-01T00:00:00+01:00"} {
		c := sha1Format.commit(fmt.Sprintf(`{"epoch":7,"executor":"","time":%q,"after":"","nonce":"","moves":null}`, at), nil, time.Time{})
		must(t, d.Target.(*repository).push(t.Context(), sha1Format, []commit{c}, update{ref: pushRefs + c.id, to: c.id}))
	}
	changes, _, err := ok(keyed.Open(d.Repo.Target()))(t).(target.Recorder).Changes(t.Context(), target.Selection{}, "", 10)
	must(t, err)
	testserver.Equal(t, "the changes", len(changes), 1)
	testserver.Equal(t, "the pushes that wait to be filed", tip(t, d.Repo, pushRefs), "")
}

func TestARunFromBeforeTheFirstProtectionIsFenced(t *testing.T) {
	t.Parallel()
	s := newStage(t, "file")
	ok(s.admin.Unprotect(t.Context(), "repo", wire.ProtectRequest{Resource: "refs/heads/agent/*"}))(t)
	a := s.acquire("agent", "app/x")
	testserver.Equal(t, "the kinds that picket run prepares for", a.TargetKinds, []string{kind})
	ok(s.admin.Protect(t.Context(), "repo", wire.ProtectRequest{Resource: "refs/heads/agent/*", Scope: "app/{branch}"}))(t)
	a.commit()
	a.sh("git push -q origin HEAD:refs/heads/agent/x")
	s.hold("app")
	a.commit()
	testserver.Is(t, a.try("git push origin HEAD:agent/x"), fence.ReceiverHeld)
}

func TestAGrantForAnotherRepositoryIsOutOfScope(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "file")
	other := state{Format: stateFormat, Ledger: "0123456789abcdef", Name: "other"}
	under := func(s state, scope string) clone {
		grant, _ := mint(7, fence.Scope(scope))
		c := d.clone.under(grant)
		known := readSetting(c.env)
		known.Report, known.Targets = true, []knownTarget{{Address: "git+file:///elsewhere.git", State: &s}}
		c.env = runner.Setenv(runner.Setenv(c.env, envSetting, string(encode(known))), runner.EnvScopes, scope)
		c.env = runner.Setenv(c.env, picket.EnvURL, "none:") // no server is to hear of the rejection
		return c
	}
	d.clone.commit()
	const push = "git push origin HEAD:refs/heads/agent/x"
	testserver.Is(t, under(other, "other/x").try(push), fence.OutOfScope, "The grant covers other/x, not app/x.")
	other.Name = "repo" // the grant was open here, and so has ended
	testserver.Is(t, under(other, "app/y").try(push), fence.StaleOrUnknownEpoch)
}

// With push.negotiate git first fetches from the push's URL, which works only in version 2 of its protocol.
func TestAPushCanNegotiate(t *testing.T) {
	over(t, []way{"file", "ssh"}, "ssh", func(t *testing.T, w way) {
		d := newDriven(t, w)
		a := d.open(7, "app/x")
		a.commit()
		d.clone.sh("git push -q origin main") // git cannot negotiate with an empty repository
		a.commit()
		testserver.Equal(t, "what git says", a.sh("git -c push.negotiate=true push -q origin HEAD:refs/heads/agent/x 2>&1"), "")
		testserver.Contains(t, d.Git(t, "for-each-ref"), pushRefs)
	})
}

// Git takes most of its variables out of the environment of a submodule's push.
func TestASubmodulesPushIsFenced(t *testing.T) {
	t.Parallel()
	d, outer := newDriven(t, "file"), newRepo(t, "file")
	a := d.open(7, "app/x")
	a.commit()
	a.sh(`git branch -M agent/x; git push -qu origin agent/x; git remote set-url origin ` + outer.URL("alice") + `
		git -c protocol.file.allow=always submodule add -q -b agent/x ` + d.URL("alice") + ` inner`)
	const push = "git -C inner commit -q --allow-empty -m $$; git commit -qam $$; git push --recurse-submodules=on-demand origin agent/x"
	a.sh(push)
	pushed := a.sh("git -C inner rev-parse HEAD")
	must(t, d.close(7))
	testserver.Is(t, a.try(push), fence.StaleOrUnknownEpoch)
	testserver.Equal(t, "the submodule's branch", tip(t, d.Repo, branchRefs+"agent/x"), pushed)
}
