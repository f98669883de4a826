package testserver

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// EtcdServer is one etcd process.
type EtcdServer struct {
	// Addr is the clients' host:port, and URL the same with its scheme.
	Addr, URL string
	Data      string
	Process   *Process
	args      []string
}

// Etcd starts a cluster of one for one test, with any further flags. With --cert-file=… it serves TLS.
func Etcd(t testing.TB, flags ...string) *EtcdServer {
	t.Helper()
	s := newEtcd(t, flags...)
	s.Start(t)
	return s
}

func newEtcd(t testing.TB, flags ...string) *EtcdServer {
	t.Helper()
	s := &EtcdServer{Addr: fmt.Sprintf("127.0.0.1:%d", FreePort(t)), Data: filepath.Join(t.TempDir(), "etcd")}
	s.URL = "http://" + s.Addr
	if strings.Contains(strings.Join(flags, " "), "--cert-file") {
		s.URL = "https://" + s.Addr
	}
	peer := fmt.Sprintf("http://127.0.0.1:%d", FreePort(t))
	s.args = append([]string{"--data-dir", s.Data, "--listen-client-urls", s.URL, "--advertise-client-urls", s.URL,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
		"--heartbeat-interval=20", "--election-timeout=200"}, flags...)
	t.Cleanup(s.Stop)
	return s
}

// Start starts a stopped server again, on the same port and data folder.
func (s *EtcdServer) Start(t testing.TB) {
	t.Helper()
	s.spawn(t)
	s.await(t)
}

func (s *EtcdServer) spawn(t testing.TB) {
	t.Helper()
	cmd := exec.Command(Program(t, "etcd"), s.args...)
	cmd.Env = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}
	p, err := Spawn(cmd)
	Check(t, err)
	s.Process = p
}

func (s *EtcdServer) await(t testing.TB) {
	t.Helper()
	Check(t, s.Process.Await(func() bool { return strings.Contains(s.Process.Output(), "ready to serve client requests") }))
}

// Stop kills the server. What it acknowledged is on disk.
func (s *EtcdServer) Stop() {
	if s.Process != nil {
		s.Process.Kill()
	}
}
