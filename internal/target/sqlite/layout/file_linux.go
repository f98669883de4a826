package layout

import (
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

// Identify describes the file at path. It must not open it: closing any
// descriptor drops the locks that SQLite holds in this process.
func Identify(path string) (File, error) {
	var x unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &x) == nil && x.Mask&unix.STATX_BTIME != 0 {
		return File{Number: strconv.FormatUint(x.Ino, 10), Born: x.Btime.Sec*1e9 + int64(x.Btime.Nsec)}, nil
	}
	var s unix.Stat_t
	if err := unix.Stat(path, &s); err != nil {
		return File{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return File{Number: strconv.FormatUint(s.Ino, 10)}, nil
}
