package testserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// The account that servers run as when the tests run as root: nobody.
const unprivilegedID = 65534

func attributes(cmd *exec.Cmd) *syscall.SysProcAttr {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	return cmd.SysProcAttr
}

func dieWithParent(cmd *exec.Cmd) { attributes(cmd).Pdeathsig = syscall.SIGKILL }

// Unprivileged makes cmd run as nobody if the tests run as root.
func Unprivileged(cmd *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		attributes(cmd).Credential = &syscall.Credential{Uid: unprivilegedID, Gid: unprivilegedID}
	}
	return cmd
}

// Share gives a file or folder to the account that [Unprivileged] uses.
func Share(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, unprivilegedID, unprivilegedID)
}

func ownedByRoot(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Uid == 0
}

// SmallDisk mounts a file system of 48 MiB until the test ends, or skips the test.
// fill takes all the room that is free on it, and returns the file that has that room.
func SmallDisk(t testing.TB) (dir string, fill func() string) {
	dir = t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=48m"); err != nil {
		t.Skip("cannot mount a small file system:", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir, func() string {
		filler, err := os.OpenFile(filepath.Join(dir, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		Check(t, err)
		defer filler.Close()
		_, err = filler.Write(make([]byte, 48<<20))
		Is(t, err, syscall.ENOSPC)
		return filler.Name()
	}
}
