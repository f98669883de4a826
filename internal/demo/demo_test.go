//go:build unix

package demo

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
)

func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] != "worker" {
		os.Exit(m.Run())
	}
	if Work(context.Background(), os.Stdin, os.Stdout) != nil {
		os.Exit(1)
	}
}

func config(t *testing.T, out io.Writer) Config {
	testserver.Slow(t, "starts processes")
	self, err := os.Executable()
	testserver.Check(t, err)
	return Config{Worker: []string{self, "worker"}, Output: filepath.Join(t.TempDir(), "results"), Out: out}
}

func TestDemo(t *testing.T) {
	c := config(t, t.Output())
	_, err := Run(t.Context(), c)
	testserver.Check(t, err)
	read := func(name string) []byte {
		text, err := os.ReadFile(filepath.Join(c.Output, name))
		if err != nil || len(text) == 0 {
			t.Fatalf("%s has %d bytes, %v", name, len(text), err)
		}
		return text
	}
	var summary map[string]any
	testserver.Check(t, json.Unmarshal(read("summary.json"), &summary))
	for field, want := range map[string]any{
		"passed":                                    true,
		"stale_worker_accepted":                     false,
		"mutations_before_current_worker":           0.0,
		"current_worker_accepted":                   true,
		"defective_receiver_accepted_stale_worker":  true,
		"restored_ledger_accepted_claim":            true,
		"held_receiver_accepted_restored_work":      false,
		"restored_receiver_copy_accepted_old_grant": true,
		"witnessed_restore_accepted_old_grant":      false,
	} {
		testserver.Equal(t, field, summary[field], want)
	}
	read("manifest.json")
	read("restored-ledger/target/settings.db")
	for _, r := range runs {
		for _, name := range []string{"report.json", "events.jsonl", "data/ledger.db"} {
			read(r.name + "/" + name)
		}
	}
	_, err = Run(t.Context(), c)
	testserver.Is(t, err, fence.Invalid)
	read("summary.json")
}

// The witnessed run is played with its witness rolled back, so that the old
// grant really gets through.
func TestWrongOutcomeFailsTheDemo(t *testing.T) {
	var out strings.Builder
	summary, err := play(t.Context(), config(t, &out), []run{{"broken", "Broken", func(s *stage) {
		s.expect(afterRestore, s.reviveGrant(true).String(), rejected(fence.ReceiverSealed))
	}}})
	if !errors.Is(err, ErrUnexpected) || summary.Passed || !strings.Contains(out.String(), "accepted   WRONG") {
		t.Fatalf("%v, %+v\n%s", err, summary, &out)
	}
}

func TestInterruptLeavesNothingBehind(t *testing.T) {
	c, temporary := config(t, io.Discard), t.TempDir()
	c.Output = ""
	t.Setenv("TMPDIR", temporary)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var paused *worker
	_, err := play(ctx, c, []run{{"interrupted", "Interrupted", func(s *stage) {
		paused = s.worker("agent-a")
		paused.pause()
		interrupt()
		paused.do(acquire(draft, ""))
	}}})
	if left, _ := os.ReadDir(temporary); !errors.Is(err, context.Canceled) || len(left) > 0 || paused.cmd.ProcessState == nil {
		t.Fatalf("%v; left %v; the worker: %v", err, left, paused.cmd.ProcessState)
	}
}
