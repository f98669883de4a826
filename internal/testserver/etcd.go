package testserver

import (
	"fmt"
	"path/filepath"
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
	s.args = append(etcdArgs(s.Data, s.URL, peer), flags...)
	t.Cleanup(s.Stop)
	return s
}

// etcdArgs returns the flags for a cluster of one.
func etcdArgs(data, url, peer string) []string {
	return []string{"--data-dir", data, "--listen-client-urls", url, "--advertise-client-urls", url,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
		"--heartbeat-interval=20", "--election-timeout=200"}
}

// etcdReady is what etcd prints once it has a leader.
const etcdReady = "ready to serve client requests"

// Start starts a stopped server again, on the same port and data folder.
func (s *EtcdServer) Start(t testing.TB) {
	t.Helper()
	s.spawn(t)
	Check(t, s.Process.AwaitOutput(etcdReady))
}

func (s *EtcdServer) spawn(t testing.TB) {
	t.Helper()
	p, err := spawnAlone("etcd", s.args)
	Check(t, err)
	s.Process = p
}

// Stop kills the server. What it acknowledged is on disk.
func (s *EtcdServer) Stop() {
	if s.Process != nil {
		s.Process.Kill()
	}
}
