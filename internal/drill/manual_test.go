//go:build unix

package drill_test

import (
	"bufio"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/internal/testserver"
)

func serve(t *testing.T) *testserver.PicketServer {
	testserver.Slow(t, "starts processes")
	t.Parallel()
	testserver.Program(t, "sqlite3")
	return testserver.Picket(t, "")
}

func shell(t *testing.T, s *testserver.PicketServer, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = s.Dir, s.Env()
	return testserver.Output(t, cmd)
}

func TestCommandsInTheManual(t *testing.T) {
	for page, want := range map[string][]string{
		"sqlite.md": {"0 gaps", "7 passed, 0 failed, 0 not run", "Sealed"},
		"drill.md":  {"5 passed, 0 failed, 2 not run", `"not_run": 2`, "rejected: stale_or_unknown_epoch", "Every outcome was the expected one"},
	} {
		t.Run(page, func(t *testing.T) {
			s, out := serve(t), ""
			for _, block := range testserver.Blocks(t, "../../docs/"+page, "sh") {
				out += shell(t, s, block)
			}
			testserver.Contains(t, out, want...)
		})
	}
}

func TestCommandExitCodes(t *testing.T) {
	s := serve(t)
	shell(t, s, `sqlite3 shop.db 'CREATE TABLE drafts (id INTEGER PRIMARY KEY)'
		picket target add shop sqlite:shop.db
		picket protect shop drafts --scope 'drafts/{id}' --mode observe`)
	out, _ := s.Expect(t, 1, "drill", "shop")
	testserver.Contains(t, out, "FAILED", "observe_mode")

	cmd := s.Command("drill", "shop")
	progress := bufio.NewReader(must(cmd.StdoutPipe()))
	process := testserver.Run(t, cmd)
	if line := must(progress.ReadString('\n')); !strings.HasPrefix(line, drill.Passed) {
		t.Fatal(line)
	}
	if process.Stop(syscall.SIGTERM); process.ExitCode() == 0 {
		t.Error("a drill that was stopped exits with 0")
	}
	left := shell(t, s, `sqlite3 -cmd '.timeout 60000' shop.db .tables; picket token list; picket policy list; picket target list`)
	testserver.Omits(t, left, "drill")
}
