package layout

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Identify describes the file at path. Its index includes a count of reuses.
func Identify(path string) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer f.Close()
	var info syscall.ByHandleFileInformation
	if err := syscall.GetFileInformationByHandle(syscall.Handle(f.Fd()), &info); err != nil {
		return File{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return File{Number: fmt.Sprint(uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow))}, nil
}
