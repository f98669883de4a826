package cli

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pickettest"
)

func TestRunFencesAnUnchangedPsql(t *testing.T) {
	needProcesses(t)
	psql, database, server := testserver.Program(t, "psql"), testserver.Postgres(t).URL("postgres", "postgres"), pickettest.Start(t)
	run := func(want int, token string, args ...string) string {
		t.Helper()
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = append(os.Environ(), "PICKET_URL="+server.URL, "PICKET_TOKEN="+token, "PGOPTIONS=-c work_mem=5MB")
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != want {
			t.Fatalf("%q: exit code %d, want %d\n%s", args, cmd.ProcessState.ExitCode(), want, out)
		}
		return string(out)
	}
	has := func(out, want string) {
		t.Helper()
		if !strings.Contains(out, want) {
			t.Errorf("no %q in: %s", want, out)
		}
	}
	admin, worker := server.AdminToken, server.WorkerToken("a")
	run(0, "", psql, database, "-c", "CREATE TABLE drafts (id int PRIMARY KEY)")
	has(run(0, "", "picket", "target", "add", "shop", database, "--print-sql"), "CREATE SCHEMA")
	run(0, admin, "picket", "target", "add", "shop", database)
	run(0, admin, "picket", "protect", "shop", "public.drafts", "--scope", "drafts/{id}")

	const insert = "INSERT INTO drafts VALUES (17)"
	has(run(1, "", psql, database, "-c", insert), "grant_required")
	has(run(1, worker, "picket", "run", "drafts/18", "--", psql, database, "-c", insert), "out_of_scope")
	has(run(0, worker, "picket", "run", "drafts/18", "--", "picket", "run", "drafts/17", "--", psql, database, "-c", insert, "-c", "SHOW work_mem"), "5MB")

	const another = "INSERT INTO drafts VALUES (19) RETURNING 'child'"
	supervise := []string{"picket", "run", "drafts", "--supervise", "--"}
	has(run(1, worker, append(supervise, psql, database, "-c", another)...), "grant_required")
	has(run(1, worker, append(supervise, "picket", "run", "drafts/18", "--", psql, database, "-c", another)...), "out_of_scope")
	has(run(0, worker, append(supervise, "picket", "run", "drafts/19", "--", psql, database, "-c", another, "-c", "DELETE FROM drafts WHERE id = 19")...), "child")

	run(0, admin, "picket", "unprotect", "shop", "public.drafts")
	run(0, admin, "picket", "target", "remove", "shop")
	has(run(0, "", psql, database, "-c", "DELETE FROM drafts"), "DELETE 1")
}
