//go:build unix && !linux

package runner

import (
	"os"
	"syscall"
)

// adoptOrphans leaves them to init.
func adoptOrphans() {}

// dieWithParent leaves the command to the guard.
func dieWithParent(*syscall.SysProcAttr) {}

func ownProgram() (string, error) { return os.Executable() }
