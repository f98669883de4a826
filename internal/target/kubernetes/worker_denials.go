package kubernetes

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

	"golang.org/x/term"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

const (
	maxDenialLine = 8 << 10
	reportTimeout = 3 * time.Second
	// Once the command has ended, its pipe is read until it has been quiet for idleAfter,
	// and at most lastReads times. A process that left the group may keep it open for ever.
	lastReads = 64
	idleAfter = 200 * time.Millisecond
)

// watchDenials returns a pipe to use as the command's standard error, and reports
// each denial that passes through it to Picket, since a cluster keeps no record of
// them. A terminal is left alone, because the command would behave differently on a pipe.
func watchDenials(client *picket.Client, lease *picket.Lease, credentials []wire.Credential) (stderr *os.File, stop func(), err error) {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return os.Stderr, func() {}, nil
	}
	from, stderr, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	// If whatever reads our standard error goes away, SIGPIPE must not kill this process before it has cleaned up.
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
				// The user has already seen the denial, so a report that fails gets no message of its own.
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
			continue // the deadline was set to wake this read when the command ended, so the pipe may not be empty
		}
		if _, failed := to.Write(buffer[:n]); failed != nil || err != nil {
			return
		}
	}
}

// denialScanner looks for a denial in the first maxDenialLine bytes of each line.
// If reports fall behind it drops denials, so that the command never waits for Picket.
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
