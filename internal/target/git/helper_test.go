package git

import (
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/git/gittest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// fencedThenRejected runs each script under an open grant, where it must move that grant's ref, and then under a closed one.
func fencedThenRejected(t *testing.T, d *driven, scripts map[string]string) {
	closed := d.open(6, "app")
	closed.commit()
	closed.sh("git branch -M agent/x && git push -qu origin agent/x")
	must(t, d.close(6))
	a := d.open(7, "app")
	for _, name := range slices.Sorted(maps.Keys(scripts)) { // they share one clone, so their order is fixed
		script := "git commit -q --allow-empty -m " + quote(name) + "; " + scripts[name]
		grant := tip(t, d.Repo, grantRef(7))
		out, err := a.command(script).CombinedOutput()
		if err != nil || tip(t, d.Repo, grantRef(7)) == grant {
			t.Fatalf("%s failed or was not fenced: %v\n%s", name, err, out)
		}
		testserver.Omits(t, string(out), ownRefs, absentRefWarning, "secret-")
		before := d.Git(t, "for-each-ref")
		testserver.Is(t, closed.try(script), fence.StaleOrUnknownEpoch, "rejected: stale_or_unknown_epoch\nNo grant with epoch 6 is open.")
		testserver.Equal(t, "the refs after "+name, d.Git(t, "for-each-ref"), before)
		a.sh("git fetch -q && git reset -q --hard origin/agent/x")
	}
}

func TestEveryFormOfPushIsFenced(t *testing.T) {
	over(t, allWays, "file", func(t *testing.T, w way) {
		const amend = "git reset -q --soft HEAD~; git commit -q --amend --allow-empty -m $$; "
		d, scripts := newDriven(t, w), map[string]string{
			"plain":               "git push",
			"force":               amend + "git push --force",
			"a lease":             amend + "git push --force-with-lease --force-if-includes",
			"an explicit lease":   amend + "git push --force-with-lease=agent/x:origin/agent/x origin HEAD",
			"several branches":    "git push --atomic origin HEAD HEAD:refs/heads/agent/a/$$ HEAD:refs/heads/free-$$",
			"a deletion":          "git push origin HEAD:refs/heads/agent/gone; git push origin --delete agent/gone",
			"tags":                "git tag -am tag v$$; git push --follow-tags",
			"all":                 "git push --all --no-verify --porcelain",
			"a mirror":            "git push --mirror",
			"a URL":               "git push $(git remote get-url origin) HEAD",
			"an alias":            "git -c alias.up=push up",
			"a worktree":          "git worktree add -q -b agent/w$$ .git/w$$; cd .git/w$$; git push -u origin HEAD",
			"a large pack":        "head -c 1500000 /dev/urandom >big; git add big; git commit -qm a; echo >>big; git commit -qam b; git push",
			"a shallow clone":     "git clone -q --depth=1 -b agent/x $(git remote get-url origin) .git/s$$; cd .git/s$$; git push origin HEAD:refs/heads/agent/s$$",
			"a hook's background": `mkdir -p .git/h; printf '#!/bin/sh\n(while kill -0 $PPID; do sleep 0.1; done) >/dev/null 2>&1 &\n' >.git/h/pre-push; chmod +x .git/h/pre-push; git -c core.hooksPath=.git/h push`,
		}
		if w.transport() == gittest.HTTP { // git sees Picket's refs there before the helper can hide them
			a := d.open(5, "app")
			a.commit()
			testserver.Is(t, a.try(scripts["a mirror"]), fence.Forbidden, "not with --mirror")
			testserver.Contains(t, d.Git(t, "for-each-ref"), grantRef(5), stateRef)
			testserver.Equal(t, "the branches", tip(t, d.Repo, branchRefs), "")
			delete(scripts, "a mirror")
		}
		fencedThenRejected(t, d, scripts)
	})
}

func TestNoSettingTakesAPushPastTheHelper(t *testing.T) {
	over(t, withoutHook, "file http ssh", func(t *testing.T, w way) {
		d := newDriven(t, w)
		url := d.URL("bob")
		scripts := map[string]string{
			"a pushurl":       "git -c remote.origin.pushurl=" + url + " push",
			"a pushInsteadOf": "git -c url." + url + ".pushInsteadOf=up: push up: HEAD",
			"an insteadOf":    "git -c url." + url + ".insteadOf=https://example.invalid/ push https://example.invalid/ HEAD",
			"another spelling": "git push " + map[string]string{
				gittest.File: d.Dir + "/../" + strings.TrimSuffix(filepath.Base(d.Dir), ".git"), gittest.HTTP: url + "/", gittest.SSH: "short:" + filepath.Base(d.Dir),
			}[w.transport()] + " HEAD",
		}
		switch w.transport() {
		case gittest.SSH:
			scripts["ssh by its path"] = `GIT_SSH_COMMAND="` + site.SSH + ` ${GIT_SSH_COMMAND#ssh}" git push`
		case gittest.File:
			scripts["receive-pack by its path"] = "git push --receive-pack=" + site.Git + "-receive-pack"
			scripts["plumbing"] = "git send-pack " + d.Dir + " agent/x"
			scripts["settings in the environment"] = "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=a.b GIT_CONFIG_VALUE_0=c git push"
		case gittest.HTTP:
			scripts["an insteadOf from another protocol"] = "git -c url." + url + ".insteadOf=short: push short: HEAD"
			scripts["a small buffer, and so a chunked request"] = "head -c 300000 /dev/urandom >big; git add big; git commit -qm big; git -c http.postBuffer=70000 push"
			// The helper needs this header for its own look at the fence too.
			scripts["credentials in the repository"] = `git config http.extraHeader "Authorization: Basic $(printf bob:secret-bob | base64)"
				git push ` + userInURL.ReplaceAllString(url, "://") + ` HEAD || status=$?; git config --unset http.extraHeader; exit ${status:-0}`
		}
		fencedThenRejected(t, d, scripts)
	})
}

func TestAPushThatNeitherWayReachesIsRefused(t *testing.T) {
	over(t, []way{"file", "ssh"}, "file", func(t *testing.T, w way) {
		d := newDriven(t, w)
		a := d.open(7, "app/x")
		a.commit()
		push := "git -c remote.origin.receivepack=" + site.Git + "-receive-pack"
		if w == "ssh" {
			push = `GIT_SSH_COMMAND="` + site.SSH + ` ${GIT_SSH_COMMAND#ssh}" git`
		}
		push += " -c remote.origin.pushurl="
		for _, variable := range []string{"", "GIT_CONFIG=/dev/null "} {
			testserver.Fails(t, a.try(variable+push+d.URL("bob")+" push origin HEAD:refs/heads/agent/x"), "remote.origin.pushurl cannot be fenced")
		}
		if runtime.GOOS == "linux" {
			withPushURL := "git -c remote.origin.pushurl=" + d.URL("bob") + " -c alias.send='push --exec " + site.Git + "-receive-pack' "
			for _, command := range []string{"push --receive-pack=" + site.Git + "-receive-pack", "push --recei " + site.Git + "-receive-pack", "send"} {
				testserver.Fails(t, a.try(withPushURL+command+" origin HEAD:refs/heads/agent/x"), "remote.origin.pushurl cannot be fenced")
			}
			a.sh(push + d.URL("bob") + " bundle create -q copy.bundle HEAD")
		}
		testserver.Equal(t, "the branches", tip(t, d.Repo, branchRefs), "")
		a.sh("git -c remote.origin.pushurl=" + d.URL("bob") + " push -q --recurse-submodules=no origin HEAD:refs/heads/agent/x")
		a.sh("git push -q origin main && git config remote.origin.pushurl " + d.URL("bob") + " && git config remote.origin.receivepack /opt/receive-pack && git clone -q file://$PWD copy")
		a.sh("git config --unset remote.origin.pushurl && git config --unset remote.origin.receivepack")
		other := newRepo(t, w)
		testserver.Contains(t, a.sh(push+other.URL("bob")+" push origin HEAD:refs/heads/agent/x"), "cannot be fenced", "[new branch]")
	})
}

func TestTheRestOfGitWorksAsBefore(t *testing.T) {
	over(t, withoutHook, "http", func(t *testing.T, w way) {
		d, other := newDriven(t, w), newRepo(t, w)
		a := d.open(7, "app/x")
		must(t, d.close(7))
		id := a.commit()
		a.sh(fmt.Sprintf(`git push -q origin main && git push -q origin main
			git push -q %[1]s HEAD:refs/heads/agent/x && git -c remote.o.url=none -c remote.o.pushurl=%[1]s push -q o HEAD:refs/heads/agent/y
			git -c url.%[2]s.insteadOf=short-name: clone -q short-name: copy && git fetch -q
			git push -q --dry-run origin HEAD:refs/heads/agent/x`, other.URL("bob"), d.URL("bob")))
		testserver.Equal(t, "a clone", a.sh("git -C copy rev-parse HEAD"), id)
		testserver.Equal(t, "the remote's URL", a.sh("git remote get-url origin"), d.URL("alice"))
		testserver.Equal(t, "the branches", tip(t, d.Repo, branchRefs), id)
		testserver.Equal(t, "the other remote's refs", other.Git(t, "for-each-ref", "--format=%(refname)"), "refs/heads/agent/x\nrefs/heads/agent/y")

		// The host's own refusals, and git's, read as they always do.
		a = d.open(8, "app/x")
		a.sh("git push -q origin HEAD:refs/heads/agent/x && git commit -q --amend --allow-empty -m other")
		testserver.Fails(t, a.try("git push origin HEAD:agent/x"), "(non-fast-forward)")
		testserver.Fails(t, a.try("git push --force-with-lease=agent/x:HEAD origin HEAD:agent/x"), "(stale info)")
		d.Hook(t, "pre-receive", "#!/bin/sh\necho not on Fridays; exit 1\n")
		testserver.Fails(t, a.try("git push -f origin HEAD:agent/x"), "remote: not on Fridays", "(pre-receive hook declined)")
		testserver.Fails(t, a.try("git push "+other.URL("bob")+"-absent HEAD"), "fatal: ")
		testserver.Fails(t, a.try("git push 'ext::sh -c true' HEAD"), "transport 'ext' not allowed")
		testserver.Equal(t, "the branch", tip(t, d.Repo, branchRefs+"agent/x"), id)
	})
}

func TestAFencedPushMakesNoMoreRequestsThanAPlainOne(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "http")
	a := d.open(7, "app/x")
	d.open(8, "app/y") // the state moves on, and the rules stay
	var requests atomic.Int32
	d.OnRequest(func() { requests.Add(1) })
	a.commit()
	a.sh("git push -q origin HEAD:refs/heads/agent/x")
	testserver.Equal(t, "the conversations", requests.Load(), 1)

	// A protection that is newer than the run counts too.
	must(t, d.Protect(t.Context(), ok(d.Plan(t.Context(), wire.Protection{Resource: "main", Scope: "trunk"}))(t)))
	testserver.Is(t, a.try("git push origin main"), fence.OutOfScope)
}

func TestBranchesAndTheirScopes(t *testing.T) {
	t.Parallel()
	d := newDriven(t, "file")
	a := d.open(7, "app/fix")
	a.commit()
	for branch, want := range map[string]fence.Code{
		"agent/fix/login": "", "agent/fix/100%/Ärger'$(x)": "", "agents/fixed": "",
		"agent/fixed": fence.OutOfScope, "agent/fix/" + strings.Repeat("a/", 15) + "b": fence.OutOfScope, "agent/fix/\xff": fence.OutOfScope,
	} {
		if err := a.try("git push origin HEAD:" + quote(branchRefs+branch)); fence.CodeOf(err) != want || want == "" && err != nil {
			t.Errorf("a push to %q: got %v, want %q", branch, err, want)
		}
	}
	testserver.Is(t, a.try("git push origin HEAD:refs/heads/agent/fix/2 HEAD:refs/heads/agent/other"), fence.OutOfScope)
	testserver.Equal(t, "the half of that push which was in scope", tip(t, d.Repo, branchRefs+"agent/fix/2"), "")
	testserver.Is(t, a.try("git push origin +HEAD:"+stateRef), fence.Forbidden)

	d.Git(t, "config", "receive.certNonceSeed", "seed")
	a.sh("ssh_keygen=" + site.SSH + "-keygen; $ssh_keygen -q -t ed25519 -N '' -f .git/key; git config gpg.format ssh; git config gpg.ssh.program $ssh_keygen; git config user.signingKey $PWD/.git/key")
	a.sh("git push -q --signed origin HEAD:refs/heads/signed")
	testserver.Is(t, a.try("git push --signed origin HEAD:refs/heads/agent/fix/signed"), fence.Invalid, "--no-signed")

	for resource, scope := range map[string]string{"refs/tags/*": "a", "a/*/b": "a", "a b": "a", "a..b": "a", "a/": "a", "main": "a/{branch}", "a/*": "a/{id}"} {
		_, err := d.Plan(t.Context(), wire.Protection{Resource: resource, Scope: scope})
		testserver.Is(t, err, fence.Invalid)
	}
	testserver.Is(t, d.Protect(t.Context(), ok(d.Plan(t.Context(), wire.Protection{Resource: "agent/fix*", Scope: "b"}))(t)), fence.Invalid, "overlaps refs/heads/agent/*")
	testserver.Equal(t, "the seal", d.observe().Seal, target.Unsealed)
}

func TestSpellingsOfOneRepository(t *testing.T) {
	want := locate("git+https://example.com/team/app.git").identity()
	for address, same := range map[string]bool{
		"https://user:word@Example.com/team/app/": true, "git@example.com:team/app.git": true, "ssh://git@example.com:2222/team/app": true,
		"[git@example.com:22]:/team/app": true, "https://example.com/team/app2": false, "example.org:team/app": false, "./example.com:team/app": false,
	} {
		testserver.Equal(t, address, locate(address).identity() == want, same)
	}
	testserver.Equal(t, "an IPv6 host", locate("ssh://git@[::1]:22/~/a%20b"), location{"ssh", "git@::1", "22", "~/a b"})
}
