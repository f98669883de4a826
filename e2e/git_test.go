//go:build unix

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/picket/picket/internal/target/git/gittest"
	"github.com/picket/picket/internal/testserver"
)

// The commands of docs/git.md, with a repository on loopback in place of the example's.
func TestGitFromItsPage(t *testing.T) {
	t.Parallel()
	git, err := gittest.NewSite(testserver.Program(t, "git"))
	testserver.Check(t, err)
	t.Cleanup(git.Close)
	repo, server := git.Repo(t, gittest.HTTP), testserver.NewPicket(t, "")
	env := func() []string {
		return append(server.Env(), append(git.Env, "PATH="+git.Home+"/bin:"+valueOf(server.Env(), "PATH"))...)
	}
	var first struct{ Token string }
	server.JSON(t, &first, "init", "--data", server.Data, "--witness", server.Witness)
	serve := server.Serve()
	server.Token, serve.Env = first.Token, env()
	server.StartCommand(t, serve)
	testserver.Eventually(t, "the server to be ready", server.Ready)
	sh := func(script string) string {
		t.Helper()
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = server.Dir, append(env(), "WORKER="+server.Dir+"/worker", "REPO="+repo.Dir)
		return testserver.Output(t, cmd)
	}
	gittest.WriteScript(t, git.Home+"/bin/any-agent", "#!/bin/sh\ngit checkout -q -B agent/fix-login && git commit -q --allow-empty -m fix && git push -u origin HEAD\n")
	sh("git init -q . && git remote add origin " + repo.URL("alice") + `
		picket token create agent-a --role worker | awk '$1 == "Token:" {print $2}' >$WORKER`)
	// On a busy machine, closing a grant at the repository can take longer than a run or a hold waits by default.
	page := strings.NewReplacer("git+https://example.com/team/app.git", repo.Target(), "/srv/git/app.git", "$REPO",
		"picket run", "PICKET_TOKEN=$(cat $WORKER) picket run --wait 1m", "picket hold", "picket hold --wait 1m")
	blocks := testserver.Blocks(t, "../docs/git.md", "sh")

	testserver.Contains(t, sh(page.Replace(blocks[0])), "[new branch]")
	// A run whose grant has nothing to do with the repository is fenced too, and so is one inside another.
	out := sh(page.Replace(`! picket run ap/fix-login -- any-agent
		! picket run app --supervise -- any-agent
		! picket run app/other -- any-agent
		picket run app --supervise -- picket --url $PICKET_URL run app/fix-login -- picket --url $PICKET_URL run app/fix-login -- git push
		picket events --kind rejected`))
	testserver.Contains(t, out, "rejected: out_of_scope\nThe grant covers app/other, not app/fix-login.", "The grant covers ap/fix-login, not", "A supervising grant cannot write", "agent/fix-login -> agent/fix-login")
	testserver.Equal(t, "the rejected pushes", strings.Count(out, "[remote rejected]"), 3)
	testserver.Contains(t, out[strings.LastIndex(out, "agent/fix-login -> "):], "out_of_scope", "repo")
	testserver.Omits(t, out, "secret-")

	testserver.Contains(t, sh(page.Replace(blocks[1])), "full, but with 1 gap", "In force at repo: only the helper", "+ refs/heads/agent/* branch=agent/fix-login", "took back 2 changes")
	testserver.Equal(t, "the branches", repo.Git(t, "for-each-ref", "refs/heads"), "")

	testserver.Contains(t, sh("mkdir -p $REPO/hooks\n"+page.Replace(blocks[2])), "The hook is in force", "release-bot", "0 gaps")
	testserver.Contains(t, sh("! any-agent"), "remote: rejected: grant_required")
	sh(page.Replace("picket run app/fix-login -- any-agent"))
}

func valueOf(env []string, name string) (value string) {
	for _, entry := range env {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}
