//go:build !unix

package transport

import "net"

const canPeek = false

func quiet(net.Conn) bool { return false }
