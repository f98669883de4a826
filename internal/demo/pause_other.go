//go:build !unix

package demo

import (
	"errors"
	"os/exec"
)

func canPause() error {
	return errors.New("picket demo pauses real processes with SIGSTOP, which this system lacks. " +
		"Run it under WSL; or start picket serve --init and run picket drill documents, which needs no signals")
}

func isolate(*exec.Cmd) {}

func (*worker) pause()  { must(canPause()) }
func (*worker) resume() { must(canPause()) }
