package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

func TestTheReadme(t *testing.T) {
	if testing.Short() {
		t.Skip("runs several processes")
	}
	scripts, outputs := testserver.Blocks(t, "README.md", "sh"), testserver.Blocks(t, "README.md", "text")
	database, server := testserver.Postgres(t), testserver.Picket(t, "")
	testserver.Program(t, "psql")
	shell := func(dir, script string, env ...string) *exec.Cmd {
		cmd := exec.Command("sh", "-ec", "exec 2>&1\n"+script)
		cmd.Dir, cmd.Env = dir, append(append(server.Env(), "PGHOST=127.0.0.1", "PGPORT="+strconv.Itoa(database.Port), "PGUSER=postgres"), env...)
		return cmd
	}
	goHome := "HOME=" + os.Getenv("HOME")

	// The first story runs twice, as a reader might.
	if out := testserver.Output(t, shell(".", scripts[0]+"go run .", goHome)); !strings.HasSuffix(strings.TrimSpace(out), strings.TrimSpace(outputs[0]+outputs[0])) {
		t.Fatal(out)
	}

	agent := testserver.Run(t, shell(".", scripts[1], goHome))
	testserver.Check(t, agent.AwaitOutput("proposes restock-coffee-1"))
	testserver.Contains(t, testserver.Output(t, shell(server.Dir, scripts[2])),
		"Action restock-oat-milk-1 is applied", "NO LONGER", "quantity: it was 12, and now it is 5", "It was refused.")
	testserver.Equal(t, "the agent's exit code", agent.ExitCode(), 0)
	testserver.Equal(t, "what the agent printed", agent.Output(), outputs[1])

	// The manual's page goes on with this database.
	page := filepath.Join("..", "..", "docs", "postgres-proposals.md")
	script := strings.Join(testserver.Blocks(t, page, "sh"), "")
	testserver.Contains(t, testserver.Output(t, shell(server.Dir, script))+"\n", testserver.Blocks(t, page, "text")...)
	testserver.Contains(t, string(must(os.ReadFile("propose.go"))), strings.Split(testserver.Blocks(t, page, "go")[0], "\n")...)
}
