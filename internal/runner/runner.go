// Package runner runs the command of "picket run" for as long as its grant lasts.
//
// On Unix the command has a process group of its own, and the group ends in
// each of three ways:
//
//   - The command exits, or the grant ends. What is left of the group gets TERM,
//     and KILL after a grace period.
//   - This process gets TERM. Only the command gets it, since a supervisor passes
//     it on by itself and many programs take a second TERM for "exit at once".
//   - This process is killed. A guard process notices, and kills the group.
//
// On Windows a job object takes the place of both the group and the guard.
//
// The package waits for every child of this process and takes over its signals,
// so it needs a process of its own.
package runner

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/picket/picket"
)

// ExitFenced is the exit code of a command that was ended because its grant had ended.
const ExitFenced = 77

// Command is what to run. It inherits this process's standard input and output.
type Command struct {
	Path   string
	Args   []string // with the command's name first
	Env    []string
	Stderr *os.File
	// KillAfter is the time between TERM and KILL.
	KillAfter time.Duration
	// Lease is the grant that the command runs under, and Client the worker that has it.
	Lease  *picket.Lease
	Client *picket.Client
	// Warn reports a fault that does not keep the command from running.
	Warn func(error)
}

// Extra adds what one kind of target needs to a command's environment, and may
// replace its standard error. cleanUp, which may be nil, undoes that.
type Extra func(*Command) (cleanUp func(), err error)

// PrintCredential names a hidden command of this program, which prints a file. An
// Extra can give it to a client as a credential plugin, since a worker's image may lack cat.
const PrintCredential = "print-credential"

// Runner is a command that is ready to run.
type Runner struct {
	command  Command
	signals  chan os.Signal
	cleanUps []func()
}

// Prepare applies the extras in order. Signals that arrive from here on are
// kept for the command. The caller must call [Runner.Close] unless it fails.
func Prepare(command Command, extras ...Extra) (*Runner, error) {
	r := &Runner{command: command, signals: make(chan os.Signal, 16)}
	for _, s := range forwarded {
		if !signal.Ignored(s) { // what the parent ignored stays so, as under nohup
			signal.Notify(r.signals, s)
		}
	}
	for _, extra := range extras {
		cleanUp, err := extra(&r.command)
		if err != nil {
			r.Close()
			return nil, err
		}
		if cleanUp != nil {
			r.cleanUps = append(r.cleanUps, cleanUp)
		}
	}
	return r, nil
}

// Run starts the command, and ends it if grant ends. It returns the exit code
// once nothing of the command's group is left. An error means that the command
// did not start.
func (r *Runner) Run(grant context.Context) (code int, err error) {
	process, err := startChild(r.command)
	if err != nil {
		return 0, err
	}
	defer process.close()
	defer process.end(r.command.KillAfter)
	for {
		select {
		case s := <-r.signals:
			process.forward(s)
		case s := <-process.stopped:
			process.handleStop(s, func() bool { return grant.Err() == nil })
		case code := <-process.exited:
			process.awaitHelpers(grant, r.command.KillAfter)
			return code, nil
		case <-grant.Done():
			return ExitFenced, nil
		}
	}
}

// Close undoes the extras, last first, and stops catching signals.
func (r *Runner) Close() {
	for _, cleanUp := range slices.Backward(r.cleanUps) {
		cleanUp()
	}
	signal.Stop(r.signals)
}
