//go:build !linux

package sqlite

import "os"

func allocate(f *os.File, size int64) error { return writeNoise(f, size) }

func keepRoom(*os.File, int64) {}
