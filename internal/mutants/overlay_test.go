package mutants

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

// selector names the mutant that an overlaid test binary runs.
const selector = "MUTANT"

// overlay is the replaced files, by path from the root.
type overlay map[string]string

// mutate applies a mutant's edits to the one of texts that has them.
func (m *mutant) mutate(texts ...string) (index int, mutated string, _ error) {
	for i, text := range texts {
		if strings.Contains(text, m.edits[0].old) {
			index, mutated = i, text
		}
	}
	for _, e := range m.edits {
		if n := strings.Count(strings.Join(texts, "\x00"), e.old); n != 1 || strings.Count(mutated, e.old) != 1 {
			return 0, "", fmt.Errorf("%s: %q occurs %d times in %s %s, and must occur once", m.id(), e.old, n, m.file, m.function)
		}
		mutated = strings.Replace(mutated, e.old, e.new, 1)
	}
	return index, mutated, nil
}

// alone returns the overlay of a mutant that lies outside any function, as in SQL.
func alone(m *mutant) (overlay, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return nil, err
	}
	_, mutated, err := m.mutate(string(source))
	return overlay{m.file: mutated}, err
}

// weave adds the mutants of one file to an overlay that many share, since a
// compilation costs far more than a test. Each becomes a second body of its
// function, which runs instead of the first if the environment selects it.
func (o overlay) weave(t *testing.T, file string, mutants []*mutant) {
	data, err := os.ReadFile(filepath.Join(root, file))
	testserver.Check(t, err)
	source, positions := string(data), token.NewFileSet()
	parsed, err := parser.ParseFile(positions, file, source, parser.SkipObjectResolution)
	testserver.Check(t, err)
	offset := func(p token.Pos) int { return positions.Position(p).Offset }
	text := func(n ast.Node) string { return source[offset(n.Pos()):offset(n.End())] }

	inserts := map[int]string{}
	for _, m := range mutants {
		var functions []*ast.FuncDecl
		var bodies []string
		for _, d := range parsed.Decls {
			if f, ok := d.(*ast.FuncDecl); ok && f.Name.Name == m.function {
				functions, bodies = append(functions, f), append(bodies, text(f.Body))
			}
		}
		i, body, err := m.mutate(bodies...)
		if err != nil {
			t.Error(err)
			continue
		}
		call := "func() " + body + "(); return"
		if results := functions[i].Type.Results; results != nil {
			call = "return func() " + text(results) + " " + body + "()"
		}
		inserts[offset(functions[i].Body.Lbrace)] += fmt.Sprintf("\nif selectedMutant == %q { %s };", m.id(), call)
	}

	var woven strings.Builder
	for i := range len(source) {
		woven.WriteByte(source[i])
		woven.WriteString(inserts[i])
	}
	o[file] = woven.String()
	o[filepath.Join(filepath.Dir(file), "selected_mutant.go")] = fmt.Sprintf(
		"package %s\n\nimport \"os\"\n\nvar selectedMutant = os.Getenv(%q)\n", parsed.Name.Name, selector)
}

// write stores the overlay in a folder, and returns the file that -overlay takes.
func (o overlay) write(t *testing.T, dir string) string {
	base, err := filepath.Abs(root)
	testserver.Check(t, err)
	replace := map[string]string{}
	for file, text := range o {
		path := filepath.Join(dir, strings.ReplaceAll(filepath.ToSlash(file), "/", "-"))
		testserver.Check(t, os.WriteFile(path, []byte(text), 0o600))
		replace[filepath.Join(base, file)] = path
	}
	data, err := json.Marshal(map[string]any{"Replace": replace})
	testserver.Check(t, err)
	path := filepath.Join(dir, "overlay.json")
	testserver.Check(t, os.WriteFile(path, data, 0o600))
	return path
}
