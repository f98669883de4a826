//go:build unix

package demo

import (
	"errors"
	"fmt"
	"os/exec"
	"syscall"
)

func canPause() error { return nil }

// isolate gives a worker its own process group. If the demo is killed, the
// kernel then hangs up on a stopped worker instead of leaving it behind.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// pause returns once the kernel says that the process has stopped.
func (w *worker) pause() {
	must(w.cmd.Process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	err := error(syscall.EINTR)
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(w.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	}
	must(err)
	// Not Stopped, which on macOS is false for SIGSTOP itself.
	if status.Exited() || status.Signaled() {
		must(fmt.Errorf("the process of %s ended instead of stopping", w.name))
	}
}

func (w *worker) resume() { must(w.cmd.Process.Signal(syscall.SIGCONT)) }
