package scenarios

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// rig is a running picket serve with workers a and b.
type rig struct {
	binary, url string
	admin       *picket.Client
	tokens      map[string]string
}

func startRig(t *testing.T) *rig {
	t.Helper()
	if testing.Short() {
		t.Skip("starts other processes")
	}
	dir, address := t.TempDir(), fmt.Sprintf("127.0.0.1:%d", testserver.FreePort(t))
	r := &rig{binary: testserver.PicketBinary(t), url: "http://" + address}
	store := []string{"--data", filepath.Join(dir, "data"), "--witness", filepath.Join(dir, "witness")}
	out, err := command(dir, nil, r.binary, append([]string{"init", "--json"}, store...)...).Output()
	must(t, err)
	var first wire.Token
	must(t, json.Unmarshal(out, &first))

	server := testserver.Run(t, command(dir, nil, r.binary, append([]string{"serve", "--listen", address}, store...)...))
	r.admin, err = picket.New(picket.Config{URLs: []string{r.url}, Token: first.Token})
	must(t, err)
	must(t, server.Await(func() bool { return r.admin.Ready(t.Context()) == nil }))
	r.tokens = map[string]string{"admin": first.Token}
	for _, name := range []string{"a", "b"} {
		token, err := r.admin.CreateToken(t.Context(), wire.TokenRequest{Name: name, Roles: []wire.Role{wire.Worker}})
		must(t, err)
		r.tokens[name] = token.Token
	}
	return r
}

// env is what a suite is told: it is worker a, and can act as b and as the admin.
func (r *rig) env() []string {
	return []string{
		"PICKET_URL=" + r.url, "PICKET_TOKEN=" + r.tokens["a"], "PICKET_TEST_BINARY=" + r.binary,
		"PICKET_TEST_OTHER_TOKEN=" + r.tokens["b"], "PICKET_TEST_ADMIN_TOKEN=" + r.tokens["admin"],
	}
}

// protectDrafts fences the new tables drafts and notes, and returns the addresses of a worker's login and the superuser's.
func (r *rig) protectDrafts(t *testing.T, schema string) []string {
	t.Helper()
	pg := testserver.SharedPostgres(t)
	database, worker := pg.NewDatabase(t), pg.NewRole(t)
	pg.SQL(t, database, schema+"; CREATE TABLE notes (id bigserial PRIMARY KEY, text text); CREATE TABLE unprotected (id text)"+
		"; GRANT SELECT, INSERT, UPDATE ON drafts, notes, unprotected TO "+worker+"; GRANT USAGE ON notes_id_seq TO "+worker)
	owner := pg.URL("postgres", database)
	_, err := r.admin.AddTarget(t.Context(), wire.TargetRequest{Name: "shop", TargetSource: wire.TargetSource{URL: owner}})
	must(t, err)
	for _, table := range []string{"drafts", "notes"} {
		_, err = r.admin.Protect(t.Context(), "shop", wire.ProtectRequest{Resource: "public." + table, Scope: table + "/{id}"})
		must(t, err)
	}
	return []string{"DATABASE_URL=" + pg.URL(worker, database), "PICKET_TEST_SUPERUSER_URL=" + owner}
}

// shareLogin adds the table shared, which the worker's login from protectDrafts writes without a grant while
// it is marked. It returns that login's address through a PgBouncer with one server connection.
func (r *rig) shareLogin(t *testing.T, drafts []string) []string {
	t.Helper()
	address, err := url.Parse(strings.TrimPrefix(drafts[0], "DATABASE_URL="))
	must(t, err)
	pg, login, database := testserver.SharedPostgres(t), address.User.Username(), address.Path[1:]
	pg.SQL(t, database, "CREATE TABLE shared (id text PRIMARY KEY, title text); GRANT SELECT, INSERT, UPDATE ON shared TO "+login)
	_, err = r.admin.Protect(t.Context(), "shop", wire.ProtectRequest{Resource: "shared", Scope: "shared/{id}", ExemptMarked: []string{login}})
	must(t, err)
	return []string{"PICKET_TEST_POOLER_URL=" + testserver.PgBouncer(t, pg, 1, login).URL(login, database)}
}

// command leaves out the caller's own PICKET_ settings, which could name a real installation.
func command(dir string, env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "PICKET_") {
			cmd.Env = append(cmd.Env, entry)
		}
	}
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// sdkProgram finds a program for a test that needs what the Makefile installs and builds first.
func sdkProgram(t *testing.T, name string) string {
	t.Helper()
	if os.Getenv("PICKET_TEST_SDKS") == "" {
		t.Skip("run by make -C sdk test")
	}
	return testserver.Program(t, name)
}

func inRepository(t *testing.T, path string) string {
	t.Helper()
	absolute, err := filepath.Abs(filepath.Join("..", "..", path))
	must(t, err)
	return absolute
}

func pythonPath(t *testing.T) string { return "PYTHONPATH=" + inRepository(t, "sdk/python/src") }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
