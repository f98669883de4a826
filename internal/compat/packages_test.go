package compat

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/format"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
)

const module = "github.com/picket/picket"

var publicPackages = []string{module, module + "/fence", module + "/wire", module + "/pgfence", module + "/sqlitefence", module + "/pickettest", module + "/gate"}

func TestNoGoPackageHasAnIncompatibleChange(t *testing.T) {
	t.Parallel()
	today := compile(t, "../..")
	eachRelease(t, "api", func(t *testing.T, dir string) {
		for _, pkg := range publicPackages {
			if _, err := os.Stat(path.Join(dir, apiFile(pkg))); pkg == module+"/gate" && os.IsNotExist(err) {
				continue // the first releases did not have it
			}
			for _, change := range incompatible(t, today, pkg, string(read(t, dir, apiFile(pkg)))) {
				t.Errorf("%s: %s", pkg, change)
			}
		}
	})
	t.Run("a break is found", func(t *testing.T) {
		const released = "package wire\nconst Gone = 1\ntype Released struct{ Epoch string }"
		found := strings.Join(incompatible(t, today, module+"/wire", released), "\n")
		if !strings.Contains(found, "Gone: removed") || !strings.Contains(found, "Released.Epoch: changed") {
			t.Errorf("found only:\n%s", found)
		}
	})
}

func apiFile(pkg string) string { return path.Base(pkg) + ".txt" }

// compile builds the public packages of a source tree, mostly from Go's cache, and returns their types.
func compile(t *testing.T, source string) types.Importer {
	list := exec.Command("go", append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, publicPackages...)...)
	list.Dir, list.Stderr = source, os.Stderr
	compiled := map[string]string{}
	for line := range strings.Lines(string(must(list.Output())(t))) {
		pkg, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[pkg] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(pkg string) (io.ReadCloser, error) { return os.Open(compiled[pkg]) })
}

// incompatible compares a package's released declarations with the package of today.
func incompatible(t *testing.T, today types.Importer, pkg, declarations string) (found []string) {
	files := token.NewFileSet()
	file := must(parser.ParseFile(files, apiFile(pkg), declarations, 0))(t)
	released := must((&types.Config{Importer: today}).Check(pkg, files, []*ast.File{file}, nil))(t)
	for _, change := range apidiff.Changes(released, must(today.Import(pkg))(t)).Changes {
		if !change.Compatible {
			found = append(found, change.Message)
		}
	}
	return found
}

// declarations prints what a package exports as Go source without bodies. A person
// can read that, and unlike the compiler's export data, every later Go can too.
func declarations(t *testing.T, pkg *types.Package) []byte {
	imports := map[string]bool{}
	qualify := func(other *types.Package) string {
		if other == pkg {
			return ""
		}
		imports[fmt.Sprintf("import %q\n", other.Path())] = true
		return other.Name()
	}
	var lines []string
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			lines = append(lines, constDeclaration(object, qualify))
		case *types.TypeName:
			lines = append(lines, typeDeclaration(object, qualify)...)
		default:
			lines = append(lines, types.ObjectString(object, qualify))
		}
	}
	// An exported declaration can name a private type.
	exported := strings.Join(lines, "\n")
	for _, name := range pkg.Scope().Names() {
		private, isType := pkg.Scope().Lookup(name).(*types.TypeName)
		if isType && !private.Exported() && regexp.MustCompile(`[ *\]]`+name+`(?m:[,)]|$)`).MatchString(exported) {
			lines = append(lines, typeDeclaration(private, qualify)...)
		}
	}
	head := "package " + pkg.Name() + "\n" + strings.Join(slices.Sorted(maps.Keys(imports)), "")
	// The compiler gives some unnamed results a name such as #rv1.
	source := regexp.MustCompile(`#rv\d+ `).ReplaceAllString(head+strings.Join(lines, "\n"), "")
	return must(format.Source([]byte(source)))(t)
}

func constDeclaration(c *types.Const, qualify types.Qualifier) string {
	kind, value := types.TypeString(c.Type(), qualify), c.Val().ExactString()
	if c.Val().Kind() == constant.Float {
		value += ".0" // so that a fraction is no division of integers
	}
	if strings.HasPrefix(kind, "untyped ") {
		kind = ""
	}
	return fmt.Sprintf("const %s %s = %s", c.Name(), kind, value)
}

// typeDeclaration leaves out a struct's private fields, but keeps whether it can be compared.
func typeDeclaration(name *types.TypeName, qualify types.Qualifier) []string {
	named, ok := name.Type().(*types.Named)
	if !ok {
		return []string{types.ObjectString(name, qualify)}
	}
	var shape string
	if s, ok := named.Underlying().(*types.Struct); ok {
		shape = "struct {\n"
		for field := range s.Fields() {
			if field.Exported() && field.Embedded() {
				shape += types.TypeString(field.Type(), qualify) + "\n"
			} else if field.Exported() {
				shape += field.Name() + " " + types.TypeString(field.Type(), qualify) + "\n"
			}
		}
		if !types.Comparable(s) {
			shape += "_ [0]func()\n"
		}
		shape += "}"
	} else {
		shape = types.TypeString(named.Underlying(), qualify)
	}
	lines := []string{"type " + name.Name() + " " + shape}
	for method := range named.Methods() {
		if method.Exported() {
			signature := method.Signature()
			lines = append(lines, fmt.Sprintf("func (%s) %s%s", types.TypeString(signature.Recv().Type(), qualify),
				method.Name(), strings.TrimPrefix(types.TypeString(signature, qualify), "func")))
		}
	}
	return lines
}

func recordPackages(t *testing.T, source, dir string) {
	released := compile(t, source)
	for _, pkg := range publicPackages {
		write(t, declarations(t, must(released.Import(pkg))(t)), filepath.Join(dir, apiFile(pkg)))
	}
}
