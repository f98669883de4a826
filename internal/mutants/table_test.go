package mutants

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

// root is the module's folder, from this package's.
const root = "../.."

type mutant struct {
	group, name    string
	file, function string
	edits          []edit
	tests          []test
}

type edit struct{ old, new string }

type test struct{ pkg, name, says string }

func (m *mutant) id() string { return m.group + "/" + m.name }

// slow says that its tests need real servers, or that much more than the authority must be compiled again for them.
func (m *mutant) slow() bool {
	return m.group == "slow" || slices.ContainsFunc(m.tests, func(t test) bool { return t.pkg != "internal/authority" && t.pkg != "fence" && t.pkg != "internal/sim" })
}

func readTable(t *testing.T) (table []*mutant) {
	files, _ := filepath.Glob("testdata/*.mutants")
	seen := map[string]bool{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		testserver.Check(t, err)
		for _, entry := range strings.Split("\n"+string(text), "\n= ")[1:] {
			m := parseMutant(t, strings.TrimSuffix(filepath.Base(file), ".mutants"), entry)
			if seen[m.id()] {
				t.Fatalf("two mutants are named %s", m.id())
			}
			seen[m.id()], table = true, append(table, m)
		}
	}
	if len(table) == 0 {
		t.Fatal("no mutants")
	}
	return table
}

func parseMutant(t *testing.T, group, entry string) *mutant {
	lines := strings.Split(entry, "\n")
	m := &mutant{group: group, name: lines[0]}
	previous := ""
	for _, line := range lines[1:] {
		word, rest, _ := strings.Cut(line, " ")
		switch {
		case line == "" || word == "#":
		case word == "in":
			m.file, m.function, _ = strings.Cut(rest, " ")
		case word == "never":
			m.edits = append(m.edits, edit{rest, "(false && (" + rest + "))"})
		case word == "always":
			m.edits = append(m.edits, edit{rest, "(true || (" + rest + "))"})
		case word == "skip":
			m.edits = append(m.edits, edit{rest, "if false { " + rest + " }"})
		case word == "-" && previous == "-":
			m.edits[len(m.edits)-1].old += "\n" + rest
		case word == "-":
			m.edits = append(m.edits, edit{old: rest})
		case word == "+" && previous == "-":
			m.edits[len(m.edits)-1].new = rest
		case word == "+" && previous == "+":
			m.edits[len(m.edits)-1].new += "\n" + rest
		case word == "test":
			pkg, name, _ := strings.Cut(rest, " ")
			m.tests = append(m.tests, test{pkg: pkg, name: strings.ReplaceAll(name, " ", "_")})
		case word == "says" && previous == "test":
			m.tests[len(m.tests)-1].says = rest
		default:
			t.Fatalf("%s: cannot read the line %q", m.id(), line)
		}
		previous = word
	}
	if m.file == "" || len(m.edits) == 0 || len(m.tests) == 0 {
		t.Fatalf("%s needs a file, an edit and a test", m.id())
	}
	return m
}
