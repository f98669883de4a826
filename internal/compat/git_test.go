package compat

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/git/gittest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// gitTarget is a repository with the hook, and a branch for each draft. It is kept as a bundle of its refs, and the hook's text.
type gitTarget struct {
	*gittest.Repo
	// clone is where pushes come from.
	clone *gittest.Repo
}

const (
	bundleFile = "target.bundle"
	hookFile   = "proc-receive"
	// programMark stands for the path of picket in the hook, which differs from run to run.
	programMark = "PICKET"
)

func newGitTarget(t *testing.T) gitTarget {
	site := must(gittest.NewSite(testserver.Program(t, "git")))(t)
	t.Cleanup(site.Close)
	// The server's git must not read this machine's settings either.
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(site.Home, ".gitconfig"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return gitTarget{site.Repo(t, gittest.File), site.Repo(t, gittest.File)}
}

func (g gitTarget) location() string { return g.Target() }

func (gitTarget) keepsReceipts() bool { return false }

func (gitTarget) create(*testing.T) []wire.ProtectRequest {
	return []wire.ProtectRequest{{Resource: "refs/heads/drafts/*", Scope: "drafts/{branch}"}}
}

// enforce installs the hook that a server prints.
func (g gitTarget) enforce(s *session) {
	command := testserver.NewPicket(s, "")
	command.URL, command.Token = s.url, s.Tokens["admin"]
	script, _ := command.Expect(s, 0, "target", "hook", "shop", "--exempt", exemptLogin)
	g.Enforce(s, script)
}

func (g gitTarget) save(t *testing.T, fixture string) {
	write(t, bytes.ReplaceAll(read(t, g.Dir, "hooks", hookFile), []byte(testserver.PicketBinary(t)), []byte(programMark)), fixture, hookFile)
	g.Git(t, "bundle", "create", must(filepath.Abs(filepath.Join(fixture, bundleFile)))(t), "--all")
}

func (g gitTarget) restore(t *testing.T, fixture string) {
	g.Git(t, "fetch", "--quiet", must(filepath.Abs(filepath.Join(fixture, bundleFile)))(t), "refs/*:refs/*")
	g.Enforce(t, strings.ReplaceAll(string(read(t, fixture, hookFile)), programMark, testserver.PicketBinary(t)))
}

var gitRejection = regexp.MustCompile(`\[remote rejected\] .* \((\w+)\)`)

// write calls the helper as a release's scripts do. They stay in use while a command that it started goes on running.
func (g gitTarget) write(t *testing.T, _ *picket.Client, grant wire.GrantRequest, _ string) (bool, error) {
	commit := g.clone.Git(t, "commit-tree", "-m", rand.Text(), g.clone.Git(t, "mktree"))
	push := g.Site.Command(g.clone.Dir, "git", "push", "--force", "--receive-pack", `"$HELPER" git-local-push`, g.Dir, commit+":refs/heads/"+grant.Scope)
	push.Env = append(push.Env, "HELPER="+testserver.PicketBinary(t), picket.EnvGrant+"="+string(grant.Grant))
	out, err := push.CombinedOutput()
	if code := gitRejection.FindSubmatch(out); code != nil {
		return false, fence.Errorf(fence.Code(code[1]), "%s", out)
	} else if err != nil {
		return false, fmt.Errorf("%w: %s", err, out)
	}
	return true, nil
}
