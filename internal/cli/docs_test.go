package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/picket/picket/internal/testserver"
)

var updateDocs = flag.Bool("update-docs", false, "rewrite the table of commands in docs/cli.md")

const docsPage = "../../docs/cli.md"

func leaves(cmd *cobra.Command) (found []*cobra.Command) {
	if cmd.Hidden || cmd.Name() == "completion" {
		return nil
	}
	// A command with flags of its own, as mcp has, does more than hold others.
	if !cmd.HasAvailableSubCommands() || cmd.HasParent() && cmd.HasAvailableLocalFlags() {
		found = append(found, cmd)
	}
	for _, sub := range cmd.Commands() {
		found = append(found, leaves(sub)...)
	}
	return found
}

func TestTheDocsListEveryCommandAndFlag(t *testing.T) {
	const header = "| Command | What it does | Flags |\n|---|---|---|\n"
	table := header
	for _, cmd := range leaves((&app{}).root()) {
		var flags []string
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				flags = append(flags, "`--"+f.Name+"`")
			}
		})
		use := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+strings.Replace(cmd.Use, " [flags]", "", 1), "picket ")
		table += fmt.Sprintf("| `%s` | %s | %s |\n", strings.ReplaceAll(use, "|", `\|`), cmd.Short, strings.Join(flags, " "))
	}
	page, err := os.ReadFile(docsPage)
	testserver.Check(t, err)
	before, _, _ := strings.Cut(string(page), header)
	if *updateDocs {
		testserver.Check(t, os.WriteFile(docsPage, []byte(before+table), 0o644))
	} else if string(page) != before+table {
		t.Error("docs/cli.md is out of step with the commands; run: go test ./internal/cli -run TestTheDocsList -update-docs")
	}
	(&app{}).root().PersistentFlags().VisitAll(func(f *pflag.Flag) {
		if !strings.Contains(before, "`--"+f.Name) {
			t.Errorf("docs/cli.md lacks --%s", f.Name)
		}
	})
}

func TestTheExamplesInTheHelpParse(t *testing.T) {
	word := regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	for _, leaf := range leaves((&app{}).root()) {
		for line := range strings.Lines(leaf.Example) {
			words := word.FindAllString(line, -1)
			if len(words) == 0 || words[0] != "picket" || strings.ContainsAny(line, "|>#\\") || strings.Contains(line, "$(") {
				continue
			}
			cmd, args, err := (&app{}).root().Find(words[1:])
			if err == nil {
				err = cmd.ParseFlags(args)
			}
			if err == nil {
				err = cmp.Or(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			}
			if err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

func TestTheCommandsInTheDocsRun(t *testing.T) { runPage(t, docsPage, "applied: drafts/17") }

func TestTheCommandsOnUndoRun(t *testing.T) {
	runPage(t, "../../docs/undo.md", "~ drafts/1 revision 2\n    - /price: 12\n    + /price: 0\n", `{"title":"Ripe pears","price":12}`, `{"title": "Plums", "price": 30}`)
}

func TestTheCommandsOnBudgetsRun(t *testing.T) {
	runPage(t, "../../docs/budgets.md", "applied: drafts/2", "over_budget", "stopped", "changed 3 rows and documents within an hour")
}

// runPage runs every sh block of a page in order, in one shell, beside a new server. Their output must have each of want.
func runPage(t *testing.T, path string, want ...string) {
	needProcesses(t)
	page, err := os.ReadFile(path)
	testserver.Check(t, err)
	script := ""
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script += string(block[1])
	}
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", testserver.FreePort(t))
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "PICKET_URL=http://" + address}
		return cmd
	}
	server := testserver.Run(t, command("picket", "serve", "--init", "--listen", address))
	testserver.Check(t, server.Await(func() bool { return strings.Contains(server.Output(), "is serving") }))

	out, err := command(testserver.Program(t, "bash"), "-euxo", "pipefail", "-c", script).CombinedOutput()
	if err != nil || slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(string(out), text) }) {
		t.Fatalf("%v\n%s", err, out)
	}
}
