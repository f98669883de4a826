package mutants

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/internal/testserver"
)

var all = flag.Bool("all", false, "also run the mutants whose tests need real servers")

// build is the test binaries of one overlay.
type build struct {
	dir      string
	overlay  overlay
	binaries map[string]string // by package
	passed   map[test]bool     // with no mutant selected
}

func newBuild(t *testing.T, o overlay) *build {
	return &build{dir: t.TempDir(), overlay: o, binaries: map[string]string{}, passed: map[test]bool{}}
}

// plan checks the anchors of every mutant, slow ones too, and returns the
// overlay that those in functions share.
func plan(t *testing.T, table []*mutant) overlay {
	byFile := map[string][]*mutant{}
	for _, m := range table {
		if m.function != "" {
			byFile[m.file] = append(byFile[m.file], m)
		} else if _, err := alone(m); err != nil {
			t.Error(err)
		}
	}
	shared := overlay{}
	for file, mutants := range byFile {
		shared.weave(t, file, mutants)
	}
	if t.Failed() {
		t.FailNow()
	}
	return shared
}

func TestEveryMutantIsCaught(t *testing.T) {
	table := readTable(t)
	shared := newBuild(t, plan(t, table))
	testserver.Slow(t, "the anchors match; compiling the mutants is not short")
	for _, m := range table {
		if m.slow() && !*all {
			continue
		}
		t.Run(m.id(), func(t *testing.T) {
			b := shared
			if m.function == "" {
				o, _ := alone(m)
				b = newBuild(t, o)
			}
			for _, test := range m.tests {
				shared.requirePass(t, test)
				output := b.run(t, test, m.id())
				if err := caught(test, output); err != nil {
					t.Errorf("%s in %s %v:\n%s", test.name, test.pkg, err, tail(output))
				}
			}
		})
	}
}

// caught says why a test's output does not show that it noticed a mutant.
func caught(test test, output string) error {
	switch {
	case strings.Contains(output, "\npanic: "):
		return fmt.Errorf("panicked, which shows nothing about the check")
	case !strings.Contains(output, "--- FAIL: "+test.name+" ("):
		return fmt.Errorf("let the mutant survive")
	case !strings.Contains(output, test.says):
		return fmt.Errorf("failed without saying %q", test.says)
	}
	return nil
}

// requirePass keeps a test that is missing, or fails anyway, from counting as a catch.
func (b *build) requirePass(t *testing.T, test test) {
	if test.says = ""; b.passed[test] {
		return
	}
	// The simulation's own package runs all its schedules, so a few are enough here.
	output := b.run(t, test, "", fmt.Sprint("-test.short=", test.pkg == "internal/sim"))
	if strings.Contains(output, "--- SKIP: "+test.name+" (") && os.Getenv("CI") == "" {
		t.Skipf("%s is skipped here:\n%s", test.name, tail(output))
	}
	if !strings.Contains(output, "--- PASS: "+test.name+" (") {
		t.Fatalf("%s in %s does not pass without a mutant:\n%s", test.name, test.pkg, tail(output))
	}
	b.passed[test] = true
}

func (b *build) run(t *testing.T, test test, selected string, flags ...string) string {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(test.name), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), b.binary(t, test.pkg), append(flags, "-test.v", "-test.run="+pattern)...)
	// The only limit is this test's own. The child's ends a little sooner, so that a hang is reported with its output.
	if deadline, ok := t.Deadline(); ok {
		cmd.Args = append(cmd.Args, fmt.Sprint("-test.timeout=", time.Until(deadline)*9/10))
	}
	cmd.Dir, cmd.Env = filepath.Join(root, test.pkg), append(os.Environ(), selector+"="+selected)
	output, err := cmd.CombinedOutput()
	if len(output) == 0 {
		t.Fatal(err)
	}
	return string(output)
}

func (b *build) binary(t *testing.T, pkg string) string {
	if path, tried := b.binaries[pkg]; tried {
		if path == "" {
			t.Fatalf("the tests of %s did not compile; see the first failure", pkg)
		}
		return path
	}
	b.binaries[pkg] = ""
	overlay := b.overlay.write(t, b.dir)
	path := filepath.Join(b.dir, strings.ReplaceAll(pkg, "/", "-")+".test.exe")
	cmd := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", overlay, "-o", path, "./"+pkg)
	cmd.Dir = root
	testserver.Output(t, cmd)
	b.binaries[pkg] = path
	return path
}

func tail(output string) string { return output[max(0, len(output)-2000):] }
