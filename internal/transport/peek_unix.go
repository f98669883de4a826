//go:build unix

package transport

import (
	"errors"
	"net"
	"syscall"
)

const canPeek = true

// quiet reports whether a socket is open and has nothing to read.
func quiet(socket net.Conn) bool {
	c, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return false
	}
	var readErr error
	err = raw.Read(func(fd uintptr) bool {
		var b [1]byte
		_, readErr = syscall.Read(int(fd), b[:]) // Go's sockets never block
		return true
	})
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}
