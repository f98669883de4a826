package cli

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"picket": func() { os.Exit(Main()) }})
}

func needProcesses(t *testing.T) {
	if testing.Short() || runtime.GOOS == "windows" {
		t.Skip("runs many processes through a POSIX shell")
	}
	t.Parallel()
}

// TestScripts runs the stories in testdata/script, each against a server process of its own.
func TestScripts(t *testing.T) {
	needProcesses(t)
	// Under nohup the scripts' processes would inherit an ignored HUP, which a shell cannot trap.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	certificate := daemontest.NewCA(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", Deadline: time.Now().Add(8 * time.Minute),
		Setup: func(env *testscript.Env) error {
			address := fmt.Sprintf("127.0.0.1:%d", testserver.FreePort(t))
			env.Setenv("ADDR", address)
			env.Setenv("MUTANT", os.Getenv("MUTANT")) // internal/mutants chooses by it
			env.Setenv("OTHER", fmt.Sprintf("127.0.0.1:%d", testserver.FreePort(t)))
			env.Setenv("PICKET_URL", "http://"+address)
			env.Setenv(envConfigDir, filepath.Join(env.WorkDir, "config"))
			env.Setenv("CERT", certificate.CertFile)
			env.Setenv("KEY", certificate.KeyFile)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"code": scriptCode, "await": scriptAwait, "capture": scriptCapture, "sql": scriptSQL,
		},
	})
}

// code N COMMAND... runs a command that must exit with N.
func scriptCode(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}

// await PATTERN COMMAND... repeats a command until its output matches.
func scriptAwait(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(testserver.Patience); ; time.Sleep(40 * time.Millisecond) {
		if _ = ts.Exec(args[1], args[2:]...); pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", args[0])
		}
	}
}

// capture NAME PATTERN sets a variable to the first group that matches the last output.
func scriptCapture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// sql FILE STATEMENT runs a statement in a SQLite file, with no grant.
func scriptSQL(ts *testscript.TestScript, negated bool, args []string) {
	db, err := sql.Open("sqlite", ts.MkAbs(args[0])+"?_pragma=busy_timeout(60000)")
	ts.Check(err)
	defer db.Close()
	if _, err := db.Exec(args[1]); (err != nil) != negated {
		ts.Fatalf("the statement's error: %v", err)
	}
}
