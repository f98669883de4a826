package git_test

import (
	"os/exec"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

func TestTheReadme(t *testing.T) {
	testserver.Slow(t, "runs several processes")
	testserver.Program(t, "git")
	cmd := exec.Command("sh", "-ec", testserver.Blocks(t, "README.md", "sh")[0])
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	cmd.Env = testserver.Picket(t, "").Env()
	testserver.Equal(t, "the output", testserver.Output(t, cmd), testserver.Blocks(t, "README.md", "text")[0])
}
