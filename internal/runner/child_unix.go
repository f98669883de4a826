//go:build unix

package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

var forwarded = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGTSTP,
}

// child is a command in a process group of its own, so that all that it starts
// can be ended together. Only the terminal's foreground group may read it, so
// this process does for the command what a shell does for a job.
type child struct {
	group   int
	tty     *os.File // the controlling terminal, or nil
	eager   bool     // give the command the terminal before it asks
	guard   *guard
	exited  chan int
	stopped chan syscall.Signal

	gotTerm  bool // TERM was forwarded to the command
	signaled bool // a signal killed the command; set before exited is ready
}

func startChild(command Command) (*child, error) {
	c := &child{exited: make(chan int, 1), stopped: make(chan syscall.Signal, 1)}
	var err error
	if c.guard, err = startGuard(); err != nil {
		command.Warn(fmt.Errorf("the command's processes may outlive a kill of picket run, since its guard process did not start: %w", err))
	}
	c.tty, _ = os.OpenFile("/dev/tty", os.O_RDWR, 0)
	// In a pipeline the terminal may be a pager's, so there the command gets it only on demand.
	c.eager = term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if c.eager && c.foreground() == ownGroup() {
		attributes.Foreground, attributes.Ctty = true, int(c.tty.Fd())
	}
	dieWithParent(attributes)
	adoptOrphans()
	err = c.start(command, attributes)
	signal.Ignore(syscall.SIGTTOU) // to take the terminal back; not earlier, or the command would inherit it
	if err != nil {
		if attributes.Foreground {
			c.setForeground(ownGroup())
		}
		c.close()
		return nil, err
	}
	return c, nil
}

// start starts the command on a thread that outlives it, which dieWithParent needs.
func (c *child) start(command Command, attributes *syscall.SysProcAttr) error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		process, err := os.StartProcess(command.Path, command.Args, &os.ProcAttr{Env: command.Env, Files: []*os.File{os.Stdin, os.Stdout, command.Stderr}, Sys: attributes})
		if err != nil {
			started <- err
			return
		}
		c.group = process.Pid
		c.guard.watch(c.group)
		_ = process.Release()
		started <- nil
		c.reap()
	}()
	return <-started
}

// reap waits for the command and for orphans, whose zombies would keep the group alive.
func (c *child) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid != c.group:
		case status.Stopped():
			select {
			case c.stopped <- status.StopSignal():
			default:
			}
		case status.Signaled():
			c.signaled = true
			c.exited <- 128 + int(status.Signal())
		default:
			c.exited <- status.ExitStatus()
		}
	}
}

func (c *child) send(s syscall.Signal) error { return syscall.Kill(-c.group, s) }

// forward sends the signals of a terminal's keys and window to the whole group,
// as a terminal does. Any other is meant for one process, and goes to the command.
func (c *child) forward(s os.Signal) {
	number, _ := s.(syscall.Signal)
	switch number {
	case syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGWINCH:
		_ = c.send(number)
	default:
		_ = syscall.Kill(c.group, number) // the group has the command's number
	}
	c.gotTerm = c.gotTerm || number == syscall.SIGTERM
	if number == syscall.SIGTERM || number == syscall.SIGHUP || number == syscall.SIGINT {
		_ = c.send(syscall.SIGCONT) // a stopped command could not act on it
	}
}

// handleStop follows the command into the background, or hands it the terminal
// that it wants. It lets the command go on only while it still has its grant.
func (c *child) handleStop(s syscall.Signal, granted func() bool) {
	if s == syscall.SIGSTOP {
		return // somebody paused the command itself, and will continue it
	}
	wantsTerminal := s == syscall.SIGTTIN || s == syscall.SIGTTOU
	c.eager = c.eager || wantsTerminal
	if !wantsTerminal || c.foreground() != ownGroup() {
		c.suspend()
	}
	if !granted() {
		return
	}
	if c.eager && c.foreground() == ownGroup() {
		c.setForeground(c.group)
	}
	_ = c.send(syscall.SIGCONT)
}

// suspend stops this process's job until a shell continues it. Renewals stop too.
func (c *child) suspend() {
	if session, err := unix.Getsid(0); c.tty == nil || err != nil || session == ownGroup() {
		return // no shell is there to continue it
	}
	c.takeTerminal()
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if syscall.Kill(0, syscall.SIGSTOP) == nil {
		<-continued
	}
}

// awaitHelpers gives the rest of the group time to exit if the command handled a
// TERM. It may have passed that on without waiting, and end would send a second.
func (c *child) awaitHelpers(grant context.Context, limit time.Duration) {
	if c.gotTerm && !c.signaled {
		c.gone(grant, limit)
	}
}

// end sends what is left of the group TERM, and after grace KILL.
func (c *child) end(grace time.Duration) {
	if c.send(syscall.SIGTERM) != nil {
		return
	}
	_ = c.send(syscall.SIGCONT)
	if !c.gone(context.Background(), grace) {
		_ = c.send(syscall.SIGKILL)
		c.gone(context.Background(), 2*time.Second)
	}
}

// gone waits for the group to be empty, and reports whether it is.
func (c *child) gone(ctx context.Context, within time.Duration) bool {
	for deadline := time.Now().Add(within); c.send(0) == nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) || ctx.Err() != nil {
			return false
		}
	}
	return true
}

func (c *child) close() {
	c.guard.dismiss()
	if c.tty != nil {
		c.takeTerminal()
		_ = c.tty.Close()
	}
}

func (c *child) takeTerminal() {
	if c.foreground() == c.group {
		c.setForeground(ownGroup())
	}
}

// foreground returns the terminal's process group, or -1.
func (c *child) foreground() int {
	if c.tty == nil {
		return -1
	}
	group, err := unix.IoctlGetInt(int(c.tty.Fd()), unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return group
}

func (c *child) setForeground(group int) {
	_ = unix.IoctlSetPointerInt(int(c.tty.Fd()), unix.TIOCSPGRP, group)
}

func ownGroup() int {
	group, _ := unix.Getpgid(0)
	return group
}
