package cli

import (
	"testing"

	"github.com/picket/picket/pickettest"
)

func TestUndoAsksAtATerminal(t *testing.T) {
	needProcesses(t)
	server := pickettest.Start(t, pickettest.FrozenClock())
	s := openSession(t, "PICKET_URL="+server.URL, "PICKET_TOKEN="+server.AdminToken, "WORKER="+server.WorkerToken("a"))
	s.enter("echo 1 | PICKET_TOKEN=$WORKER picket run d -- picket doc put d\n", "applied")
	const undo, question = "picket undo d --reason wrong; echo code=$?\n", "Take back 1 change? [y/N]"
	s.enter(undo, question)
	s.enter("\n", "code=1")
	s.enter(undo, question)
	s.enter("\x03", "prompt>")
	s.enter(undo, question)
	s.enter("y\n", "took back 1 change")
	s.enter("", "code=0")
}
