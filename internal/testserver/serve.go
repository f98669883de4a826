package testserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// PicketServer is a real `picket serve` process, in a folder of its own.
type PicketServer struct {
	// Addr is host:port and URL the same with its scheme. Token is the first token.
	Addr, URL, Token string
	// Dir is where commands run, and their home. It holds the data folder, Data.
	Dir, Data string
	// Witness is a URL, or the path of the default file.
	Witness string
	// Process is the latest server, to signal or kill. Its Output is the log.
	Process *Process
	binary  string
}

// Picket runs `picket init` and `picket serve`, and waits until the server is
// ready. An empty witness is the default one; flags go to serve.
func Picket(t testing.TB, witness string, flags ...string) *PicketServer {
	t.Helper()
	s := NewPicket(t, witness)
	var first struct{ Token string }
	s.JSON(t, &first, "init", "--data", s.Data, "--witness", s.Witness)
	s.Token = first.Token
	s.Start(t, flags...)
	Eventually(t, "the server to be ready", s.Ready)
	return s
}

// NewPicket chooses a folder and a port, and runs nothing.
func NewPicket(t testing.TB, witness string) *PicketServer {
	t.Helper()
	s := &PicketServer{Addr: fmt.Sprintf("127.0.0.1:%d", FreePort(t)), Dir: t.TempDir(), Witness: witness, binary: PicketBinary(t)}
	s.URL, s.Data = "http://"+s.Addr, filepath.Join(s.Dir, "picket-data")
	if witness == "" {
		s.Witness = s.Data + ".witness"
	}
	return s
}

// Serve prepares `picket serve` on the server's port, data folder and witness.
func (s *PicketServer) Serve(flags ...string) *exec.Cmd {
	return s.Command(append([]string{"serve", "--data", s.Data, "--witness", s.Witness, "--listen", s.Addr}, flags...)...)
}

// Start runs Serve and waits until it answers, even if it is sealed.
func (s *PicketServer) Start(t testing.TB, flags ...string) {
	t.Helper()
	s.StartCommand(t, s.Serve(flags...))
}

// StartCommand is Start for any command that serves at Addr.
func (s *PicketServer) StartCommand(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	s.Process = Run(t, cmd)
	Check(t, s.Process.Await(func() bool { return s.answers("/healthz") }))
}

// Stop sends SIGTERM, and fails the test unless the server exits with 0.
func (s *PicketServer) Stop(t testing.TB) {
	t.Helper()
	if s.Process.Stop(syscall.SIGTERM); s.Process.ExitCode() != 0 {
		t.Fatalf("picket serve exited with %d", s.Process.ExitCode())
	}
}

// Kill is kill -9.
func (s *PicketServer) Kill() { s.Process.Kill() }

// Restart kills the server, starts it again, and waits until it is ready.
func (s *PicketServer) Restart(t testing.TB, flags ...string) {
	t.Helper()
	s.Kill()
	s.Start(t, flags...)
	Eventually(t, "the server to be ready again", s.Ready)
}

// Ready reports whether /readyz says so.
func (s *PicketServer) Ready() bool { return s.answers("/readyz") }

func (s *PicketServer) answers(path string) bool {
	status, _, err := Fetch(&http.Transport{DisableKeepAlives: true}, "GET", s.URL+path, nil, nil)
	return err == nil && status == http.StatusOK
}

// Env points picket at this server with the first token, puts it in PATH, and hides the user's own settings.
func (s *PicketServer) Env() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "PICKET_") || strings.HasPrefix(v, "XDG_")
	})
	return append(inherited, "HOME="+s.Dir, "PICKET_URL="+s.URL, "PICKET_TOKEN="+s.Token,
		"PATH="+filepath.Dir(s.binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// Command prepares a picket command, in Dir and with Env.
func (s *PicketServer) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, args...)
	cmd.Dir, cmd.Env = s.Dir, s.Env()
	return cmd
}

// Expect runs a picket command, fails the test unless it exits with code, and returns what it printed.
func (s *PicketServer) Expect(t testing.TB, code int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out strings.Builder
	cmd := s.Command(args...)
	cmd.Stdout = &out
	p, err := Spawn(cmd)
	Check(t, err)
	if got := p.ExitCode(); got != code {
		t.Fatalf("picket %s: exit code %d, want %d\n%s%s", strings.Join(args, " "), got, code, &out, p.Output())
	}
	return out.String(), p.Output()
}

// JSON runs a picket command with --json, which must succeed, and decodes its output.
func (s *PicketServer) JSON(t testing.TB, reply any, args ...string) {
	t.Helper()
	out, _ := s.Expect(t, 0, append(slices.Clip(args), "--json")...)
	Check(t, json.Unmarshal([]byte(out), reply))
}
