//go:build !linux

package testserver

import (
	"os"
	"os/exec"
)

func dieWithParent(*exec.Cmd) {}

// Unprivileged changes the account only on Linux.
func Unprivileged(cmd *exec.Cmd) *exec.Cmd { return cmd }

// Share changes the owner only on Linux.
func Share(string) error { return nil }

func ownedByRoot(os.FileInfo) bool { return false }
