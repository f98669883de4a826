package backends_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// mayName lists the packages, besides backends and a kind's own, that are about that one kind.
var mayName = map[string][]string{
	wire.SQLite:     {"sqlitefence", "pickettest", "internal/demo"},
	wire.Gate:       {"internal/authority", "pickettest"}, // the first makes a gate's check
	wire.Postgres:   {"pickettest"},
	wire.Kubernetes: {"internal/api", "internal/server", ".", "examples/kubernetes"}, // the first two receive its audit log, and the client recognises its denials
}

// A package names a kind if it imports the kind's folder, or uses its constant in wire.
func TestOnlyBackendsNamesTheKinds(t *testing.T) {
	root, found := os.DirFS("../.."), map[string]bool{}
	testserver.Check(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("../..", name), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, d := range backends.Drivers() {
			switch dir, own := path.Dir(name), "internal/target/"+d.Kind; {
			case !namesKind(file, d.Kind):
			case dir == "internal/backends":
				found[d.Kind] = true
			case !strings.HasPrefix(name, own+"/") && !slices.Contains(mayName[d.Kind], dir):
				t.Errorf("%s names the kind %s; move that code to %s", name, d.Kind, own)
			}
		}
		return nil
	}))
	for _, d := range backends.Drivers() {
		if !found[d.Kind] || backends.Probes()[d.Kind] == nil {
			t.Errorf("the kind %s needs the folder internal/target/%[1]s, with a probe for the drill", d.Kind)
		}
	}
}

func namesKind(file *ast.File, kind string) bool {
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.ImportSpec:
			if strings.Contains(strings.Trim(node.Path.Value, `"`)+"/", "/internal/target/"+kind+"/") {
				return true
			}
		case *ast.SelectorExpr:
			if pkg, ok := node.X.(*ast.Ident); ok && pkg.Name == "wire" && strings.EqualFold(node.Sel.Name, kind) {
				return true
			}
		}
	}
	return false
}

func TestAKindWithoutTheOptionalInterfacesIsFencedAndRefusesTheRest(t *testing.T) {
	t.Parallel()
	bare := sqlite.Driver
	bare.Open = func(url string) (target.Target, error) {
		opened, err := sqlite.Driver.Open(url)
		return struct{ target.Target }{opened}, err
	}
	c, ctx := daemontest.Start(t, daemontest.Options{Drivers: []target.Driver{bare}}).Client(), t.Context()
	db, file := daemontest.SQLite(t, `CREATE TABLE drafts (id INTEGER PRIMARY KEY)`)
	errOf := func(_ any, err error) error { return err }
	testserver.Check(t, errOf(c.AddTarget(ctx, wire.TargetRequest{Name: "shop", TargetSource: wire.TargetSource{URL: "sqlite:" + file}})))
	testserver.Check(t, errOf(c.Protect(ctx, "shop", wire.ProtectRequest{Resource: "drafts", Scope: "drafts/{id}"})))

	request := fence.Request{Target: "shop", Method: "SQL", Path: "drafts/17", Body: "DELETE FROM drafts"}
	for want, err := range map[string]error{
		"no script":           errOf(c.Unprotect(ctx, "shop", wire.ProtectRequest{Resource: "drafts", Print: true})),
		"no receipts":         errOf(c.Receipt(ctx, "shop", "drafts/17", "key")),
		"no approved actions": errOf(c.Approve(ctx, wire.ApprovalRequest{Action: "clear", Scope: "drafts/17", Request: request, Reason: "test", TTLMs: 60_000})),
	} {
		testserver.Is(t, err, fence.Invalid, want)
	}
	testserver.Fails(t, errOf(db.Exec(`INSERT INTO drafts VALUES (17)`)), string(fence.GrantRequired))
}
