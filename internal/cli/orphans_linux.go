package cli

import "golang.org/x/sys/unix"

// adoptOrphans makes this process reap what the command leaves, as a container's init may not.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
