//go:build unix && !linux

package cli

// adoptOrphans leaves them to init.
func adoptOrphans() {}
