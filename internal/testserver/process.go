package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// Process is a child whose output is kept.
type Process struct {
	cmd    *exec.Cmd
	output Log
	done   chan struct{}
}

// Run starts cmd and kills it when the test ends. If the test failed, it logs the output.
func Run(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p, err := Spawn(cmd)
	Check(t, err)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("%s printed:\n%s", p.name(), p.output.End())
		}
	})
	return p
}

// Output runs cmd, which must succeed, and returns all that it printed.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// Spawn starts cmd for a caller that will stop it. Streams that cmd leaves unset go to Output.
func Spawn(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	cmd.WaitDelay = 5 * time.Second
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		// The kernel signals the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ExitCode has the outcome
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal, and does not wait.
func (p *Process) Signal(s os.Signal) error { return p.cmd.Process.Signal(s) }

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() { p.Stop(os.Kill) }

// Stop sends a signal and waits for the process to end, killing it after [Patience].
func (p *Process) Stop(s os.Signal) {
	if p.Signal(s) != nil {
		_ = p.cmd.Process.Kill() // it is gone, or the system lacks that signal
	}
	p.ExitCode()
}

// ExitCode waits for the process to end, killing it after [Patience]. It is -1 after a fatal signal.
func (p *Process) ExitCode() int {
	select {
	case <-p.done:
	case <-time.After(Patience):
		_ = p.cmd.Process.Kill()
		<-p.done
	}
	return p.cmd.ProcessState.ExitCode()
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Output returns what the process has printed, or at least the last megabyte of it.
func (p *Process) Output() string { return p.output.String() }

// Await waits until ready returns true. If the process ends first or takes too
// long, the error has its output and the process is gone.
func (p *Process) Await(ready func() bool) error {
	if poll(func() bool { return p.Exited() || ready() }) && !p.Exited() {
		return nil
	}
	p.Kill()
	return fmt.Errorf("%s did not become ready:\n%s", p.name(), p.output.End())
}

// AwaitOutput is [Process.Await] for the process to print text.
func (p *Process) AwaitOutput(text string) error {
	return p.Await(func() bool { return strings.Contains(p.Output(), text) })
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

// Log keeps at least the last megabyte that was written to it. It is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	text []byte
}

func (b *Log) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.text)
}

// End returns as much of the log as is worth showing with a failure.
func (b *Log) End() string {
	text := b.String()
	return text[max(0, len(text)-4000):]
}

func (b *Log) Write(data []byte) (int, error) {
	const keepBytes = 1 << 20
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.text = append(b.text, data...); len(b.text) > 2*keepBytes {
		b.text = append([]byte(nil), b.text[len(b.text)-keepBytes:]...)
	}
	return len(data), nil
}
