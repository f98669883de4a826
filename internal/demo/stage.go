package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/wire"
)

// stage is one run's own installation. A step that cannot be carried out ends
// the run by a panic, which perform recovers, so that a run reads as its story.
type stage struct {
	ctx     context.Context
	config  Config
	dir     string
	summary *Summary
	report  Report
	wrong   int

	token    string
	server   *daemon.Daemon
	operator *picket.Client
	workers  []*worker
}

type stopped struct{ error }

func must(err error) {
	if err != nil {
		panic(stopped{err})
	}
}

func got[T any](value T, err error) T {
	must(err)
	return value
}

func (s *stage) perform(ctx context.Context, play func(*stage)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, runLimit)
	defer cancel()
	s.ctx = ctx
	defer func() {
		p := recover()
		for _, w := range s.workers {
			w.kill()
		}
		if why, ok := p.(stopped); ok {
			if err = why.error; ctx.Err() != nil {
				err = ctx.Err()
			}
		} else if p != nil {
			panic(p)
		}
		err = errors.Join(err, s.stop(), writeJSON(s.path("report.json"), s.report))
	}()
	must(os.Mkdir(s.dir, 0o700))
	s.token = got(daemon.Init(ctx, s.store())).Token
	s.start()
	play(s)
	s.export("events.jsonl")
	return nil
}

func (s *stage) path(name string) string { return filepath.Join(s.dir, name) }

func (s *stage) store() daemon.Store {
	return daemon.Store{Data: s.path("data"), Backends: daemon.Backends{Drivers: []target.Driver{sqlite.Driver}}}
}

func (s *stage) start() {
	s.server = got(daemon.Start(s.ctx, daemon.Config{Store: s.store(), Listen: "127.0.0.1:0", Poll: 50 * time.Millisecond, Version: s.config.Version}))
	s.operator = got(picket.New(picket.Config{URLs: []string{s.server.URL()}, Token: s.token, AttemptTimeout: runLimit}))
}

func (s *stage) stop() error {
	server := s.server
	if s.server = nil; server == nil {
		return nil
	}
	if s.operator != nil {
		s.operator.Close()
	}
	return server.Close()
}

func (s *stage) export(name string) {
	var events bytes.Buffer
	must(s.operator.Evidence(s.ctx, &events, wire.EventQuery{}))
	must(os.WriteFile(s.path(name), events.Bytes(), 0o600))
}

func (s *stage) say(format string, args ...any) {
	fmt.Fprintf(s.config.Out, "   "+format+"\n", args...)
}

// expect prints and records what was observed, whether or not it is right.
func (s *stage) expect(what, observed, expected string) {
	s.report.Steps = append(s.report.Steps, Step{What: what, Observed: observed, Expected: expected})
	if observed != expected {
		s.wrong++
		observed += "   WRONG: expected " + expected
	}
	s.say("%-58s %s", what, observed)
}

func (s *stage) await(done func() bool) {
	for !done() {
		must(s.ctx.Err())
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *stage) hold(scope string) wire.Hold {
	return got(s.operator.Hold(s.ctx, wire.HoldRequest{Scope: scope, Reason: "the worker is unresponsive", WaitMs: new(runLimit.Milliseconds())}))
}
