package runner

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes this process reap what the command leaves, as a container's init may not.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// dieWithParent has the kernel kill the command when the thread that started it
// ends. That covers the instant before the guard knows of the command.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// ownProgram names the running program, even if an upgrade has replaced its file.
func ownProgram() (string, error) { return "/proc/self/exe", nil }
