package cli

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

const (
	maxDenialLine = 8 << 10
	reportTimeout = 3 * time.Second
	// After the command, its pipe is read until it is idle, or this many times: a
	// process that left the group may hold it for ever.
	lastReads = 64
	idleAfter = 200 * time.Millisecond
)

// watchDenials returns the command's standard error. A cluster keeps no record of
// its denials, so those that pass by are reported as the worker's word. A
// terminal is left alone, since the command would behave differently on a pipe.
func watchDenials(client *picket.Client, lease *picket.Lease, credentials []wire.Credential) (stderr *os.File, stop func(), err error) {
	if isTerminal(os.Stderr) {
		return os.Stderr, func() {}, nil
	}
	from, stderr, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	// A reader that goes away must end the command, not the process that cleans up after it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var ended atomic.Bool
	found, done := make(chan denial.Denial, 64), make(chan struct{})
	go func() {
		defer close(found)
		defer from.Close()
		relay(from, io.MultiWriter(&denialScanner{found: found}, os.Stderr), &ended)
	}()
	ctx, cancel := context.WithCancel(context.WithoutCancel(lease))
	go func() {
		defer close(done)
		for d := range found {
			if name := deniedAt(d, credentials); name != "" && (d.Code.Fenced() || d.Code == fence.ReceiverSealed) {
				// The command has shown the denial; losing the report is not worth more noise.
				_ = client.ReportRejection(ctx, wire.RejectionReport{Target: name, Scope: string(lease.Scope()), Epoch: lease.Epoch(), Code: d.Code})
			}
		}
	}()
	return stderr, func() {
		defer cancel()
		ended.Store(true)
		_ = stderr.Close()
		_ = from.SetReadDeadline(time.Now().Add(idleAfter))
		defer time.AfterFunc(reportTimeout, cancel).Stop()
		<-done
	}, nil
}

func relay(from *os.File, to io.Writer, ended *atomic.Bool) {
	buffer := make([]byte, 32<<10)
	for left := lastReads; left > 0; {
		if ended.Load() {
			left--
			_ = from.SetReadDeadline(time.Now().Add(idleAfter))
		}
		n, err := from.Read(buffer)
		if os.IsTimeout(err) && left == lastReads {
			continue // that deadline only woke this read
		}
		if _, failed := to.Write(buffer[:n]); failed != nil || err != nil {
			return
		}
	}
}

// denialScanner looks at the start of each line. It drops a denial rather than block.
type denialScanner struct {
	line  []byte
	found chan<- denial.Denial
}

func (s *denialScanner) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		s.line = append(s.line, part[:min(len(part), maxDenialLine-len(s.line))]...)
		if part[len(part)-1] != '\n' {
			break
		}
		if d, ok := denial.Find(string(s.line)); ok {
			select {
			case s.found <- d:
			default:
			}
		}
		s.line = s.line[:0]
	}
	return len(data), nil
}

// deniedAt returns the one target that a denial can have come from, or nothing.
func deniedAt(d denial.Denial, credentials []wire.Credential) string {
	if len(credentials) > 1 {
		credentials = slices.DeleteFunc(slices.Clone(credentials), func(c wire.Credential) bool {
			return !slices.ContainsFunc(c.Resources, func(resource string) bool { return denial.PolicyName(resource) == d.Policy })
		})
	}
	if len(credentials) != 1 {
		return ""
	}
	return credentials[0].Target
}
