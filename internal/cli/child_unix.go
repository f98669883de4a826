//go:build unix

package cli

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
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
	exited  chan int
	stopped chan syscall.Signal
}

func startChild(path string, argv, env []string, stderr *os.File) (*child, error) {
	c := &child{exited: make(chan int, 1), stopped: make(chan syscall.Signal, 1)}
	c.tty, _ = os.OpenFile("/dev/tty", os.O_RDWR, 0)
	// In a pipeline the terminal may be a pager's, so there the command gets it only on demand.
	c.eager = isTerminal(os.Stdin) && isTerminal(os.Stdout)
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if c.eager && c.foreground() == ownGroup() {
		attributes.Foreground, attributes.Ctty = true, int(c.tty.Fd())
	}
	adoptOrphans()
	process, err := os.StartProcess(path, argv, &os.ProcAttr{Env: env, Files: []*os.File{os.Stdin, os.Stdout, stderr}, Sys: attributes})
	signal.Ignore(syscall.SIGTTOU) // to take the terminal back; only now, or the command would inherit it
	if err != nil {
		if attributes.Foreground {
			c.setForeground(ownGroup())
		}
		c.close()
		return nil, err
	}
	c.group = process.Pid
	_ = process.Release()
	go c.reap()
	return c, nil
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
			c.exited <- 128 + int(status.Signal())
		default:
			c.exited <- status.ExitStatus()
		}
	}
}

func (c *child) send(s syscall.Signal) error { return syscall.Kill(-c.group, s) }

func (c *child) forward(s os.Signal) {
	number, _ := s.(syscall.Signal)
	_ = c.send(number)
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

// end sends what is left of the group TERM, and after grace KILL.
func (c *child) end(grace time.Duration) {
	if c.send(syscall.SIGTERM) != nil {
		return
	}
	_ = c.send(syscall.SIGCONT)
	if !c.gone(grace) {
		_ = c.send(syscall.SIGKILL)
		c.gone(2 * time.Second)
	}
}

func (c *child) gone(within time.Duration) bool {
	for deadline := time.Now().Add(within); c.send(0) == nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (c *child) close() {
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
