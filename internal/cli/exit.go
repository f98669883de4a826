package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
)

// The exit codes. The last three are those of sysexits.h.
const (
	exitError       = 1
	exitUsage       = 2
	exitPartial     = 3
	exitDifferent   = 4
	exitUnreachable = 69
	exitBusy        = 75
	exitFenced      = 77
)

type usageError struct{ error }

// usagef reports a command line that cannot be right.
func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

type exitStatus struct {
	code int
	err  error
}

func (e exitStatus) Error() string { return fmt.Sprint(cmp.Or[any](e.err, e.code)) }
func (e exitStatus) Unwrap() error { return e.err }

// withExit chooses the exit code. A nil err prints nothing, for a command that has had its say.
func withExit(code int, err error) error { return exitStatus{code, err} }

func exitCode(err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok {
		return status.code
	}
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	switch code := fence.CodeOf(err); {
	case code.Fenced():
		return exitFenced
	case code == fence.ScopeBusy || code == fence.RateLimited:
		return exitBusy
	case code == fence.Unavailable || code == fence.ReceiverSealed:
		return exitUnreachable
	default:
		return exitError
	}
}

// errorReport is an error under --json: the API's problem, and what the client adds.
type errorReport struct {
	Code           fence.Code `json:"code"`
	Status         int        `json:"status,omitempty"`
	Detail         string     `json:"detail"`
	Retryable      bool       `json:"retryable"`
	OutcomeUnknown bool       `json:"outcome_unknown,omitempty"`
	Key            string     `json:"key,omitempty"`
	Hints          []string   `json:"hints,omitempty"`
	ExitCode       int        `json:"exit_code"`
}

// fail prints an error and returns its exit code.
func (a *app) fail(cmd *cobra.Command, err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok && status.err == nil {
		return status.code
	}
	report := a.describe(cmd, err)
	if a.json && a.rawStdout {
		_ = writeJSON(a.stderr, report, false)
		return report.ExitCode
	}
	if a.json {
		_ = writeJSON(a.stdout, report, true)
	}
	p := &printer{w: a.stderr}
	lead := "error: "
	if report.Code.Fenced() {
		lead = "rejected: "
	}
	if report.Status != 0 {
		p.line("%s%s", lead, report.Code)
		lead = ""
	}
	// Further lines are indented, so that none can pass for a message of its own.
	for line := range strings.SplitSeq(strings.TrimSpace(report.Detail), "\n") {
		p.line("%s%s", lead, strings.TrimLeft(line, "\t"))
		lead = "  "
	}
	for _, hint := range report.Hints {
		p.line("%s", hint)
	}
	return report.ExitCode
}

func (a *app) describe(cmd *cobra.Command, err error) errorReport {
	r := errorReport{Code: fence.CodeOf(err), Detail: fence.DetailOf(err), ExitCode: exitCode(err)}
	switch {
	case r.ExitCode == exitUsage:
		r.Code, r.Hints = "usage", []string{"Usage: " + cmd.UseLine(), "For more: " + cmd.CommandPath() + " --help"}
		return r
	case r.Code == "":
		r.Code = "error"
		return r
	}
	r.Status, r.Retryable = r.Code.Status(), r.Code.Retryable()
	if e, ok := errors.AsType[*picket.Error](err); ok && e.OutcomeUnknown {
		r.OutcomeUnknown, r.Key = true, e.Key
		if e.Key != "" {
			r.Hints = append(r.Hints, fmt.Sprintf("An attempt may have been applied. To find out: picket doc receipt %s %s", terminal.Quote(e.Path), terminal.Quote(e.Key)))
		} else {
			r.Hints = append(r.Hints, "An attempt may have been applied. Look before you repeat it: picket status")
		}
	}
	if hint := a.advice.hint(err); hint != "" {
		r.Hints = append(r.Hints, hint)
	}
	return r
}
