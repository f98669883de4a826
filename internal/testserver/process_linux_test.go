package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAChildDiesWithAKilledTestProcess(t *testing.T) {
	if os.Getenv("PICKET_TEST_AS_PARENT") != "" {
		child := Run(t, Unprivileged(exec.Command("sleep", "300")))
		fmt.Println(child.Pid())
		child.ExitCode()
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "PICKET_TEST_AS_PARENT=1")
	parent := Run(t, cmd)
	Check(t, parent.Await(func() bool { return strings.HasSuffix(parent.Output(), "\n") }))
	alive := func() bool {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(parent.Output()) + "/stat")
		return err == nil && !strings.Contains(string(stat), ") Z ")
	}
	if !alive() {
		t.Fatalf("no child: %s", parent.Output())
	}
	parent.Kill()
	Eventually(t, "the child to die", func() bool { return !alive() })
}
