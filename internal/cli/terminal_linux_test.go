package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pickettest"
)

// session is an interactive shell on a pseudo-terminal.
type session struct {
	t        *testing.T
	keyboard *os.File

	mu     sync.Mutex
	screen string
	seen   int
}

func (s *session) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.screen += string(p)
	return len(p), nil
}

// enter types text, and waits for the terminal to show want.
func (s *session) enter(text, want string) {
	s.t.Helper()
	_, err := s.keyboard.WriteString(text)
	testserver.Check(s.t, err)
	testserver.Eventually(s.t, want, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		i := strings.Index(s.screen[s.seen:], want)
		if i >= 0 {
			s.seen += i + len(want)
		}
		return i >= 0
	})
}

func openSession(t *testing.T, env ...string) *session {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	testserver.Check(t, err)
	testserver.Check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	testserver.Check(t, err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	testserver.Check(t, err)
	defer tty.Close()

	shell := exec.Command(testserver.Program(t, "bash"), "--norc", "--noediting", "-i")
	shell.Env = append(env, "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir(), "PS1=prompt>")
	shell.Stdin, shell.Stdout, shell.Stderr = tty, tty, tty
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	testserver.Check(t, shell.Start())
	s := &session{t: t, keyboard: keyboard}
	go func() { _, _ = io.Copy(s, keyboard) }()
	t.Cleanup(func() {
		_ = shell.Process.Signal(syscall.SIGHUP) // which it passes to its jobs
		_ = shell.Wait()
		_ = keyboard.Close()
		if s.mu.Lock(); t.Failed() {
			t.Log(s.screen)
		}
		s.mu.Unlock()
	})
	s.enter("", "prompt>")
	return s
}

func TestRunOnATerminal(t *testing.T) {
	needProcesses(t)
	server := pickettest.Start(t, pickettest.FrozenClock())
	s := openSession(t, "PICKET_URL="+server.URL, "PICKET_TOKEN="+server.WorkerToken("a"))
	// The sums tell what a command printed from the echo of what was typed.
	const ask = `picket run job --ttl 1h -- sh -c 'echo ask$((1+1)); read x </dev/tty; echo got-$x'`

	// The command reads the terminal, and the script around it has it back afterwards.
	s.enter("("+ask+"; read y; echo then-$y)\n", "ask2")
	s.enter("one\n", "got-one")
	s.enter("two\n", "then-two")

	// In a pipeline it gets the terminal when it asks, as for a password.
	s.enter("true | "+ask+" | cat\n", "ask2")
	s.enter("three\n", "got-three")
	s.enter("", "prompt>")

	// Ctrl-Z and fg.
	s.enter(ask+"\n", "ask2")
	s.enter("\x1a", "Stopped")
	s.enter("fg\n", "picket run job")
	s.enter("four\n", "got-four")
	s.enter("", "prompt>")

	// Ctrl-C.
	s.enter(ask+"\n", "ask2")
	s.enter("\x03", "prompt>")
	s.enter("echo code=$?; picket status job\n", "code=130")
	s.enter("", "vacant")
}
