package demo

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// worker is a child process that runs [Work].
type worker struct {
	stage   *stage
	name    string
	token   string
	cmd     *exec.Cmd
	orders  *json.Encoder
	answers *json.Decoder
}

func (s *stage) worker(name string) *worker {
	w := &worker{stage: s, name: name, cmd: exec.CommandContext(s.ctx, s.config.Worker[0], s.config.Worker[1:]...)}
	w.token = got(s.operator.CreateToken(s.ctx, wire.TokenRequest{Name: name, Roles: []wire.Role{wire.Worker}})).Token
	w.orders, w.answers = json.NewEncoder(got(w.cmd.StdinPipe())), json.NewDecoder(got(w.cmd.StdoutPipe()))
	w.cmd.Stderr = os.Stderr
	isolate(w.cmd)
	must(w.cmd.Start())
	s.workers = append(s.workers, w)
	return w
}

func (w *worker) kill() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
}

func (w *worker) send(o order) {
	if o.Token = w.token; o.URL == "" {
		o.URL = w.stage.server.URL()
	}
	must(w.orders.Encode(o))
}

func (w *worker) receive() (a answer) {
	if err := w.answers.Decode(&a); err != nil {
		must(fmt.Errorf("the process of %s gave no answer: %w", w.name, err))
	}
	return a
}

func (w *worker) try(o order) answer {
	w.send(o)
	return w.receive()
}

// do is try for a step that only sets the scene.
func (w *worker) do(o order) answer { return w.try(o).succeeded() }

func (a answer) succeeded() answer {
	if !a.accepted() {
		must(errors.New(a.Error))
	}
	return a
}

func (a answer) accepted() bool { return a.Error == "" }

const accepted = "accepted"

func rejected(code fence.Code) string { return "rejected: " + string(code) }

func (a answer) String() string {
	switch {
	case a.accepted():
		return accepted
	case a.Code.Fenced() || a.Code == fence.ReceiverSealed || a.Code == fence.OverBudget:
		return rejected(a.Code)
	default:
		return "failed: " + a.Error
	}
}
