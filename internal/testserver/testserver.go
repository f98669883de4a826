// Package testserver finds and starts the real programs that tests run against.
//
// Servers listen on loopback and stop when their test ends; on Linux also when
// the test process is killed. A missing program skips the test, or fails it if
// CI is set, so that CI never passes by leaving something out.
package testserver

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because machines under test are busy.
const Patience = 90 * time.Second

// ErrNotInstalled means that a program could not be found.
var ErrNotInstalled = errors.New("not installed")

// Find looks for a program in the folders listed in PICKET_TEST_TOOLS (by default
// those that `make tools` fills), then in PATH, then among Debian's PostgreSQL programs.
func Find(name string) (string, error) {
	var candidates []string
	for _, dir := range toolDirs() {
		candidates = append(candidates, filepath.Join(dir, name))
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	slices.Reverse(debian)
	for _, candidate := range slices.Concat(candidates, []string{name, "/usr/sbin/" + name}, debian) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is %w; run `make tools`, or put it in PATH or in a folder listed in PICKET_TEST_TOOLS", name, ErrNotInstalled)
}

func toolDirs() []string {
	if list := os.Getenv("PICKET_TEST_TOOLS"); list != "" {
		return filepath.SplitList(list)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil
	}
	var dirs []string
	for _, set := range []string{"servers", "python", "lint", "git"} {
		dirs = append(dirs, filepath.Join(cache, "picket", set, "bin"))
	}
	return dirs
}

// Program is [Find] for a test that cannot do without the program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := Find(name)
	Check(t, err)
	return path
}

// Check ends the test if err is not nil: with a skip if something is not
// installed and CI is not set, and otherwise with a failure.
func Check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") == "" {
		t.Skipf("skipped: %v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Slow skips the test under -short, saying why it is slow.
func Slow(t testing.TB, why string) {
	t.Helper()
	if testing.Short() {
		t.Skip(why)
	}
}

// FreePort returns a loopback port that was free a moment ago.
func FreePort(t testing.TB) int {
	t.Helper()
	port, err := PickPort()
	Check(t, err)
	return port
}

// Fetch sends one request, and returns the status and body. A nil transport is net/http's default.
func Fetch(transport http.RoundTripper, method, url string, header http.Header, body io.Reader) (int, string, error) {
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		return 0, "", err
	}
	maps.Copy(request.Header, header)
	response, err := (&http.Client{Transport: transport, Timeout: Patience}).Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return response.StatusCode, string(reply), err
}

// Eventually waits until done returns true, and fails the test after [Patience].
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("gave up after %v waiting for: %s", Patience, what)
	}
}

func poll(done func() bool) bool {
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// shared maps each shared server to the function that stops it. It is nil unless [Main] runs the tests.
var shared *sync.Map

// Main runs a package's tests, and then removes what they shared:
//
//	func TestMain(m *testing.M) { testserver.Main(m) }
func Main(m *testing.M) {
	shared = new(sync.Map)
	code := m.Run()
	for _, stop := range shared.Range {
		stop.(func())()
	}
	os.Exit(code)
}

// share returns a function that gives all of a package's tests the same server.
// Its first call starts the server, and [Main] stops it.
func share[S interface{ Close() }](start func() (S, error)) func(testing.TB) S {
	once := sync.OnceValues(start)
	return func(t testing.TB) S {
		t.Helper()
		if shared == nil {
			t.Fatal("a shared server needs: func TestMain(m *testing.M) { testserver.Main(m) }")
		}
		s, err := once()
		Check(t, err)
		shared.Store(s, s.Close)
		return s
	}
}

// PickPort is [FreePort] outside a test. It picks below the ephemeral range, where no outgoing connection takes
// the port while its server is starting or restarting.
func PickPort() (port int, err error) {
	for range 100 {
		port = 10000 + rand.IntN(22000)
		var l net.Listener
		if l, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("no free port: %w", err)
}
