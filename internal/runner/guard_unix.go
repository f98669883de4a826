//go:build unix

package runner

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
)

// guardName is the name under which this program is a guard, and what ps shows for it.
const guardName = "picket-run-guard"

// The guard takes over before main, so that it works in any program that links this package.
func init() {
	if len(os.Args) == 1 && os.Args[0] == guardName {
		runGuard()
		os.Exit(0)
	}
}

// runGuard reads the number of a process group, and kills the group when its input closes.
// It gives no grace period: nothing renews the lease, so a successor may start soon.
func runGuard() {
	signal.Ignore(forwarded...) // a service manager signals every process of a service
	text, _ := io.ReadAll(io.LimitReader(os.Stdin, 64))
	if group, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && group > 1 {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}

// guard is a second process that ends the command's group if this one is killed.
// It reads a pipe that only this process can write to, and the system closes
// that pipe however this process ends. A nil guard does nothing.
type guard struct {
	process *os.Process
	pipe    *os.File
}

func startGuard() (*guard, error) {
	path, err := ownProgram()
	if err != nil {
		return nil, err
	}
	input, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	// A session of its own keeps it out of reach of a KILL sent to this process's group.
	process, err := os.StartProcess(path, []string{guardName}, &os.ProcAttr{Files: []*os.File{input, nil, nil}, Sys: &syscall.SysProcAttr{Setsid: true}})
	if err != nil {
		_ = pipe.Close()
		return nil, err
	}
	return &guard{process: process, pipe: pipe}, nil
}

func (g *guard) watch(group int) {
	if g != nil {
		_, _ = fmt.Fprint(g.pipe, group)
	}
}

// dismiss ends the guard before it closes the pipe, since the group's number may be reused.
func (g *guard) dismiss() {
	if g == nil {
		return
	}
	// The write fails if the guard is gone, in which case its number may be reused too.
	if _, err := fmt.Fprintln(g.pipe); err == nil && g.process.Kill() == nil {
		_, _ = g.process.Wait()
	}
	_ = g.pipe.Close()
}
