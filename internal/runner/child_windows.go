package runner

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// The console gives Ctrl-C to the command by itself; this process only has to outlive it.
var forwarded = []os.Signal{os.Interrupt, syscall.SIGTERM}

// child is a command in a job object. Windows has no TERM, so the job is ended
// at once, as it is if this process dies. A process that the command starts in
// the instant before it joins the job is missed.
type child struct {
	job     windows.Handle
	exited  chan int
	stopped chan syscall.Signal // never ready
}

func startChild(command Command) (*child, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("create a job object: %w", err)
	}
	c := &child{job: job, exited: make(chan int, 1)}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	var process *os.Process
	if err == nil {
		process, err = os.StartProcess(command.Path, command.Args, &os.ProcAttr{Env: command.Env, Files: []*os.File{os.Stdin, os.Stdout, command.Stderr}})
	}
	if err == nil {
		err = c.join(process)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	go func() {
		state, err := process.Wait()
		if err != nil {
			c.exited <- 1
			return
		}
		c.exited <- state.ExitCode()
	}()
	return c, nil
}

// join ends a command that cannot be put in the job, unless it has ended by itself.
func (c *child) join(process *os.Process) error {
	var joinErr error
	err := process.WithHandle(func(handle uintptr) {
		joinErr = windows.AssignProcessToJobObject(c.job, windows.Handle(handle))
		if event, _ := windows.WaitForSingleObject(windows.Handle(handle), 0); event == windows.WAIT_OBJECT_0 {
			joinErr = nil
		}
	})
	if err == nil && joinErr == nil {
		return nil
	}
	_ = process.Kill()
	if err == nil {
		err = joinErr
	}
	return fmt.Errorf("put the command in a job object: %w", err)
}

func (c *child) forward(os.Signal) {}

func (c *child) handleStop(syscall.Signal, func() bool) {}

func (c *child) awaitHelpers(context.Context, time.Duration) {}

func (c *child) end(time.Duration) { _ = windows.TerminateJobObject(c.job, ExitFenced) }

func (c *child) close() { _ = windows.CloseHandle(c.job) }
