package mcpwrap

import "golang.org/x/sys/unix"

// KeepPrivate closes this process's environment and memory to other processes of the
// same user. A server that reads files could otherwise find its tokens under /proc.
func KeepPrivate() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
