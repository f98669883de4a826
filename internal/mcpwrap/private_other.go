//go:build !linux

package mcpwrap

// KeepPrivate does nothing here. On Linux it hides this process's tokens from /proc.
func KeepPrivate() error { return nil }
