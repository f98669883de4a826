//go:build unix

package console

import (
	"os/exec"
	"strings"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// An agent pushes to two branches, and a person then to one of them.
func checkARepository(s *site, b *tab) {
	testserver.Program(s.t, "git")
	shell := func(script string) string {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = s.Dir, s.Env()
		return strings.TrimSpace(testserver.Output(s.t, cmd))
	}
	shell(`git config --global user.name Test; git config --global user.email test@example.com
		git init -q --bare app.git; git init -q work; cd work; git remote add origin "$HOME/app.git"
		git commit -q --allow-empty -m start; git push -q origin HEAD:refs/heads/agent/login
		picket target add repo "git+file://$HOME/app.git"
		picket protect repo 'refs/heads/agent/*' --scope 'app/{branch}'`)
	const tip = `git -C app.git rev-parse agent/login`
	before := shell(tip)
	shell(`cd work; git commit -q --allow-empty -m wrong
		PICKET_TOKEN=` + s.token("coder", wire.Worker) + ` picket run app -- sh -ec 'git push -q origin HEAD:agent/login; git push -q origin HEAD:refs/heads/agent/docs'
		git commit -q --allow-empty -m mine; git push -q origin HEAD:agent/docs`)

	b.click("Targets")
	b.see(`[data-target="repo"]`, "git", "refs/heads/agent/*", "app/{branch}")
	b.shoot("targets")
	b.visit("#/scope?scope=app")
	b.click("Hold app")
	b.decide("Hold this scope", "It pushed the wrong thing")
	b.see(`[data-hold="app"]`, "Full containment", "Fenced: the built-in documents; refs/heads/agent/* at repo", "In force at repo")
	b.until(`() => {
		const bar = document.querySelector(".timeline rect.grant").getBBox();
		const writes = [...document.querySelectorAll(".timeline g .write")].map((mark) => mark.transform.baseVal[0].matrix.e);
		return writes.length === 2 && writes.every((x) => bar.x < x && x < bar.x + bar.width);
	}`)
	b.shoot("git-hold")
	b.click("since an hour before it")
	b.see(".diff", "Push ", "moved refs/heads/agent/* branch=agent/login commit "+before+" → "+shell(tip), "created refs/heads/agent/* branch=agent/docs")
	b.see("thead", "Created Moved Deleted")
	b.shoot("git-changes")
	b.onAPhone(func() { b.isSound("git-changes") })
	b.click("Plan an undo")
	b.see(".callout", "leave each conflicting push as it is")
	b.see("table", "Branch Push Why", "branch=agent/docs", "someone else has pushed")
	b.shoot("git-undo")
	b.click("Plan with conflicts skipped")
	b.click("Undo 1 change")
	b.decide("Undo", "Back to the start")
	b.see(".callout", "Took back 1 change", "1 conflicting push stays")
	testserver.Equal(s.t, "the branch", shell(tip), before)
}
