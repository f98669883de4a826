//go:build unix && !linux

package layout

import (
	"fmt"
	"io/fs"
	"syscall"
)

// Identify describes the file at path. It must not open it: closing any
// descriptor drops the locks that SQLite holds in this process.
func Identify(path string) (File, error) {
	var s syscall.Stat_t
	if err := syscall.Stat(path, &s); err != nil {
		return File{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return File{Number: fmt.Sprint(s.Ino)}, nil
}
