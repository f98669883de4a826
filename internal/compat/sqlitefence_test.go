package compat

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

// sqliteFenceFile has a release's source of sqlitefence and of the project's packages that it imports.
const sqliteFenceFile = "sqlitefence.json.gz"

func goCommand(t *testing.T, dir string, args ...string) string {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	return string(must(cmd.Output())(t))
}

func recordSQLiteFence(t *testing.T, source, dir string) {
	files := map[string]string{}
	for folder := range strings.Lines(goCommand(t, source, "list", "-deps", "-f", "{{if .Module}}{{if .Module.Main}}{{.Dir}}{{end}}{{end}}", "./sqlitefence")) {
		for _, path := range must(filepath.Glob(filepath.Join(strings.TrimSpace(folder), "*.go")))(t) {
			if !strings.HasSuffix(path, "_test.go") {
				files[must(filepath.Rel(source, path))(t)] = string(read(t, path))
			}
		}
	}
	write(t, encode(t, files), dir, sqliteFenceFile)
}

// buildWorker builds a worker with a release's sqlitefence, and with today's versions of other modules.
func buildWorker(t *testing.T, recorded string) string {
	dir := t.TempDir()
	for name, text := range decode[map[string]string](t, read(t, recorded)) {
		write(t, []byte(text), dir, name)
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		write(t, read(t, "..", "..", name), dir, name)
	}
	write(t, read(t, "testdata", "sqliteworker.go"), dir, "worker", "main.go")
	goCommand(t, dir, "build", "-buildvcs=false", "-o", "bin"+string(os.PathSeparator), "./worker")
	return filepath.Join(dir, "bin", "worker")
}

func TestAReleasedWorkerWritesToAnUpgradedSQLiteFile(t *testing.T) {
	worker := buildWorker(t, filepath.Join(firstRelease, sqliteFenceFile))
	s := restored(t, "folder", filepath.Join(firstRelease, "folder"))
	s.serve()
	file := s.target.(sqliteTarget)
	wants := func(want string, grant wire.GrantRequest, key, statement string) {
		t.Helper()
		got := must(exec.Command(worker, file.path, string(grant.Grant), grant.Scope, key, statement).Output())(t)
		if !strings.HasPrefix(string(got), want) {
			t.Errorf("%s in %s: got %s, want %s", statement, grant.Scope, got, want)
		}
	}
	const update = "UPDATE drafts SET n = n + 1 WHERE id = "
	wants("true", s.Open, "before", update+"1")

	// Only the upgraded triggers let a row move from one scope to another.
	several := s.acquire("agent", wire.AcquireRequest{Scope: "drafts/6", Also: fence.ScopesOf("drafts/2")})
	db := file.open(t)
	defer db.Close()
	move := sqlitefence.Write{Grant: several.Grant, Scope: "drafts/2", Also: fence.ScopesOf("drafts/6")}
	testserver.Check(t, errOf(sqlitefence.Do(t.Context(), db, move, func(tx *sql.Tx) error { return errOf(tx.Exec("UPDATE drafts SET id = 6 WHERE id = 2")) })))

	wants("true", s.Open, "after", update+"1")
	wants("false", s.Open, "before", update+"1")
	wants("out_of_scope", s.Open, "", update+"6")
	wants("out_of_scope", s.Open, "", "UPDATE drafts SET id = 2 WHERE id = 1")
	wants("true", several, "", update+"6")
	wants("out_of_scope", several, "", update+"1")
	wants("out_of_scope", within(several, "drafts/2"), "", "INSERT INTO drafts VALUES (2, 0)")
	s.hold(wire.HoldRequest{Scope: "drafts/2"})
	wants("stale_or_unknown_epoch", several, "", update+"6")
}
