package testserver

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

// Standby starts a copy of the server that follows it by streaming replication.
func (s *PostgresServer) Standby(t testing.TB) *PostgresServer {
	t.Helper()
	data := filepath.Join(s.Dir, fmt.Sprint("standby", s.names.Add(1)))
	s.Run(t, "pg_basebackup", "-D", data, "--checkpoint=fast", "--no-sync", "--no-manifest", "--write-recovery-conf")
	return Postgres(t, PostgresOptions{Bin: s.bin, Data: data})
}

// WithHostsFirst returns a [PostgresServer.URL] that lists these loopback ports before its own.
func WithHostsFirst(url string, ports ...int) string {
	hosts := "@"
	for _, port := range ports {
		hosts += fmt.Sprintf("127.0.0.1:%d,", port)
	}
	return strings.Replace(url, "@", hosts, 1)
}

// SilentPort returns a loopback port that takes connections and never answers, as a hung machine does.
func SilentPort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}
