// Package demo is picket demo: a real server and real worker processes, on
// scratch files, put through the schedules that Picket exists for.
//
// Everything that it prints was observed. An outcome other than the expected
// one is reported as it happened, and makes [Run] fail.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/picket/picket/fence"
)

// Version is that of summary.json, manifest.json and each report.json.
const Version = 1

// runLimit bounds one run, and every wait within it.
const runLimit = 2 * time.Minute

// ErrUnexpected means that the demo ran, and an outcome was not the right one.
var ErrUnexpected = errors.New("an outcome was not the expected one")

// Config says how to run the demo.
type Config struct {
	// Worker is the command line of a process that calls [Work].
	Worker []string
	// Output, if set, is a folder to create and keep. It must not exist.
	Output string
	// Out receives the story as it happens.
	Out     io.Writer
	Version string
}

// Summary is summary.json, and what picket demo --json prints.
type Summary struct {
	Version int  `json:"version"`
	Passed  bool `json:"passed"`

	StaleWorkerAccepted                  bool  `json:"stale_worker_accepted"`
	MutationsBeforeCurrentWorker         int64 `json:"mutations_before_current_worker"`
	CurrentWorkerAccepted                bool  `json:"current_worker_accepted"`
	DefectiveReceiverAcceptedStaleWorker bool  `json:"defective_receiver_accepted_stale_worker"`
	RestoredLedgerAcceptedClaim          bool  `json:"restored_ledger_accepted_claim"`
	HeldReceiverAcceptedRestoredWork     bool  `json:"held_receiver_accepted_restored_work"`
	RestoredReceiverCopyAcceptedOldGrant bool  `json:"restored_receiver_copy_accepted_old_grant"`
	WitnessedRestoreAcceptedOldGrant     bool  `json:"witnessed_restore_accepted_old_grant"`

	Runs []Report `json:"runs"`
}

// Report is one run: its report.json, in the folder of that name.
type Report struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Title   string `json:"title"`
	Steps   []Step `json:"steps"`
}

// Step is one thing that was checked.
type Step struct {
	What     string `json:"what"`
	Observed string `json:"observed"`
	Expected string `json:"expected"`
}

type run struct {
	name, title string
	play        func(*stage)
}

var runs = []run{
	{"replenishment", "A paused worker loses its lease", replenishment},
	{"approved-change", "A worker is paused with an approved change: retention from 30 to 45 days", approvedChange},
	{"defective-receiver", "The same, on a receiver that skips the checks (it exists only in this demo)", defectiveReceiver},
	{"restored-ledger", "An old ledger is restored with its witness; its SQLite target is held", restoredLedger},
	{"restored-with-witness", "The known limit: the receiver is restored together with its witness", restoredWithWitness},
	{"witnessed-restore", "The same restore, with the witness intact", witnessedRestore},
	{"runaway", "An agent spoils a price list: stop, see, undo, resume", runaway},
}

// Run plays every run. With [ErrUnexpected] the summary is complete.
func Run(ctx context.Context, config Config) (Summary, error) { return play(ctx, config, runs) }

func play(ctx context.Context, config Config, runs []run) (Summary, error) {
	summary := Summary{Version: Version}
	if err := canPause(); err != nil {
		return summary, err
	}
	dir, err := folder(config.Output)
	if err != nil {
		return summary, err
	}
	if config.Output == "" {
		defer os.RemoveAll(dir)
	}
	if err := writeJSON(filepath.Join(dir, "manifest.json"), manifest(config.Version)); err != nil {
		return summary, err
	}
	wrong := 0
	for i, r := range runs {
		fmt.Fprintf(config.Out, "%d. %s\n", i+1, r.title)
		s := &stage{config: config, dir: filepath.Join(dir, r.name), summary: &summary, report: Report{Version: Version, Name: r.name, Title: r.title}}
		if err := s.perform(ctx, r.play); err != nil {
			return summary, fmt.Errorf("the demo's run %s stopped: %w", r.name, err)
		}
		dropReserves(s.dir)
		fmt.Fprintln(config.Out)
		summary.Runs, wrong = append(summary.Runs, s.report), wrong+s.wrong
	}
	summary.Passed = wrong == 0
	if err := writeJSON(filepath.Join(dir, "summary.json"), summary); err != nil || summary.Passed {
		return summary, err
	}
	return summary, fmt.Errorf("%w (%d in all)", ErrUnexpected, wrong)
}

// dropReserves removes the space that each ledger set aside for holds, which would be most of the output.
func dropReserves(dir string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == "ledger.reserve" {
			_ = os.Remove(path)
		}
		return nil
	})
}

func folder(output string) (string, error) {
	if output == "" {
		return os.MkdirTemp("", "picket-demo-")
	}
	dir, err := filepath.Abs(output)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(dir), 0o777)
	}
	if err == nil {
		err = os.Mkdir(dir, 0o700)
	}
	if errors.Is(err, fs.ErrExist) {
		return "", fence.Errorf(fence.Invalid, "--output %s already exists; name a new folder, so that no earlier results are mixed in", output)
	}
	return dir, err
}

// manifest says what was run and where. It leaves out the environment's
// variables and the host's name, so that the folder can be passed on.
func manifest(version string) map[string]any {
	settings, modules := map[string]string{}, map[string]string{}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			settings[setting.Key] = setting.Value
		}
		for _, module := range info.Deps {
			modules[module.Path] = module.Version
		}
	}
	return map[string]any{
		"version": Version, "started_at": time.Now().UTC(),
		"build":       map[string]any{"picket": version, "go": runtime.Version(), "settings": settings, "modules": modules},
		"environment": map[string]any{"os": runtime.GOOS, "arch": runtime.GOARCH, "cpus": runtime.NumCPU()},
	}
}

func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o600)
}
