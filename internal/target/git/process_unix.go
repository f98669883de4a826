//go:build unix

package git

import (
	"os/exec"
	"syscall"
)

// detach takes the terminal from a command, so that ssh cannot wait there for a password. At the end of its
// context the command's children end too, by a signal on which Git removes its lock files.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
}
