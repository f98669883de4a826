package file

import (
	"os"
	"syscall"
)

// syncData spares the journal: overwriting a slot changes no metadata that matters.
func syncData(f *os.File) error { return syscall.Fdatasync(int(f.Fd())) }
