package scenarios

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/internal/testserver"
)

const draftsTable = "CREATE TABLE drafts (id text PRIMARY KEY, title text NOT NULL)"

func TestPython(t *testing.T) {
	t.Parallel()
	python, r := sdkProgram(t, "python3"), startRig(t)
	drafts := r.protectDrafts(t, draftsTable)
	env := slices.Concat(r.env(), drafts, r.shareLogin(t, drafts), startTLS(t, r), []string{pythonPath(t)})
	succeed(t, command(inRepository(t, "sdk/python"), env, python, "-m", "pytest", "-q"))
}

func TestTypeScript(t *testing.T) {
	t.Parallel()
	node, r := sdkProgram(t, "node"), startRig(t)
	env := slices.Concat(r.env(), r.protectDrafts(t, draftsTable), startTLS(t, r))
	succeed(t, command(inRepository(t, "sdk/typescript"), env, node, vitest()...))
}

// vitest returns Node's arguments for a run. Hooks get as long as tests do, because they too wait for servers.
func vitest(more ...string) []string {
	return append([]string{"node_modules/vitest/vitest.mjs", "run", "--testTimeout=90000", "--hookTimeout=90000"}, more...)
}

// startTLS puts TLS before the server, and admits only clients that show a certificate.
func startTLS(t *testing.T, r *rig) []string {
	front := httptest.NewUnstartedServer(startProxy(t, r.url))
	front.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	t.Cleanup(front.Close)
	key, err := x509.MarshalPKCS8PrivateKey(front.TLS.Certificates[0].PrivateKey)
	must(t, err)
	dir := t.TempDir()
	write(t, dir, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	write(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return []string{"PICKET_TEST_TLS_URL=" + front.URL, "PICKET_TEST_TLS_DIR=" + dir}
}

func TestLangGraphExample(t *testing.T) {
	t.Parallel()
	python, r, dir := sdkProgram(t, "python3"), startRig(t), inRepository(t, "examples/langgraph")
	env := append(r.env(), r.protectDrafts(t, read(t, filepath.Join(dir, "schema.sql")))...)
	printsWhatItsPageShows(t, command(dir, append(env, pythonPath(t)), python, "demo.py"))
}

func TestSupervisorExample(t *testing.T) {
	t.Parallel()
	python, r, dir := sdkProgram(t, "python3"), startRig(t), inRepository(t, "examples/supervisor")
	env := append(r.env(), r.protectDrafts(t, read(t, filepath.Join(dir, "schema.sql")))...)
	path := "PATH=" + filepath.Dir(r.binary) + string(filepath.ListSeparator) + os.Getenv("PATH")
	printsWhatItsPageShows(t, command(dir, append(env, pythonPath(t), path, "OPERATOR_TOKEN="+r.tokens["admin"]), python, "demo.py"))
}

func TestCeleryExample(t *testing.T) {
	t.Parallel()
	python, r, port := sdkProgram(t, "python3"), startRig(t), strconv.Itoa(testserver.FreePort(t))
	redis := testserver.Run(t, command(t.TempDir(), nil, sdkProgram(t, "redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""))
	must(t, redis.Await(func() bool {
		connection, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && connection.Close() == nil
	}))
	env := append(r.env(), pythonPath(t), "REDIS_URL=redis://127.0.0.1:"+port)
	printsWhatItsPageShows(t, command(inRepository(t, "examples/celery"), env, python, "demo.py"))
}

func printsWhatItsPageShows(t *testing.T, cmd *exec.Cmd) {
	want := blocks(t, filepath.Join(cmd.Dir, "README.md"), "text")[0]
	if got := succeed(t, cmd); got != want {
		t.Fatalf("it printed\n%s\nand its page shows\n%s", got, want)
	}
}

func TestWheelRunsTheManual(t *testing.T) {
	t.Parallel()
	python, r, dir := sdkProgram(t, "python3"), startRig(t), t.TempDir()
	succeed(t, command(dir, nil, python, "-m", "build", "--no-isolation", "--outdir", dir, inRepository(t, "sdk/python")))
	succeed(t, command(dir, nil, python, "-m", "venv", "--system-site-packages", "--without-pip", "venv"))
	installed := filepath.Join(dir, "venv", "bin", "python")
	succeed(t, command(dir, nil, installed, "-m", "pip", "install", "--no-index", only(t, dir, "*.whl")))
	only(t, dir, "venv/lib/*/site-packages/picket/py.typed")

	env := append(r.env(), r.protectDrafts(t, draftsTable)...)
	for i, code := range manual(t, "python", "python.md", "python-postgres.md") {
		succeed(t, command(dir, env, installed, write(t, dir, fmt.Sprintf("example%d.py", i), code)))
		if i == 0 {
			r.wantFirstExampleWritten(t)
		}
	}
	r.runOperatorExample(t, command(dir, env, installed, write(t, dir, "incident.py", manual(t, "python", "operator-clients.md")[0])))
	r.runSQLiteExample(t, command(dir, env, installed, write(t, dir, "restock.py", manual(t, "python", "sqlite.md")[0])))
	succeed(t, command(dir, env, installed, "-m", "pytest", "-q", write(t, dir, "test_agent.py", manual(t, "python", "testing-agents.md")[0])))
}

func TestTarballRunsTheManual(t *testing.T) {
	t.Parallel()
	npm, node, r, dir := sdkProgram(t, "npm"), sdkProgram(t, "node"), startRig(t), t.TempDir()
	source := inRepository(t, "sdk/typescript")
	modules := filepath.Join(source, "node_modules")
	// Without scripts: the Makefile has built it, and other tests are reading that build.
	succeed(t, command(source, nil, npm, "pack", "--ignore-scripts", "--pack-destination", dir))
	write(t, dir, "package.json", `{"private": true, "type": "module"}`)
	succeed(t, command(dir, nil, npm, "install", "--prefer-offline", "--no-audit", only(t, dir, "*.tgz")))
	for _, name := range []string{"pg", "@types", "drizzle-orm", "knex", "kysely"} { // the user's own packages
		must(t, os.Symlink(filepath.Join(modules, name), filepath.Join(dir, "node_modules", name)))
	}

	examples := manual(t, "ts", "typescript.md", "typescript-postgres.md", "testing-agents.md")
	write(t, dir, "incident.ts", manual(t, "ts", "operator-clients.md")[0])
	for i, code := range examples {
		write(t, dir, fmt.Sprintf("example%d.ts", i), code)
	}
	write(t, dir, "tsconfig.json", `{"compilerOptions": {"strict": true, "target": "es2022", "module": "nodenext", "types": ["node"]}}`)
	// Drizzle's declarations do not pass the check of libraries, so only Picket's own get it.
	tsc := filepath.Join(modules, ".bin", "tsc")
	succeed(t, command(dir, nil, tsc, "--skipLibCheck"))
	write(t, dir, "own.ts", `import "picket-client"; import "picket-client/pg"; import "picket-client/testing";`)
	write(t, dir, "own.json", `{"extends": "./tsconfig.json", "files": ["own.ts"]}`)
	succeed(t, command(dir, nil, tsc, "--project", "own.json"))
	env := append(r.env(), r.protectDrafts(t, draftsTable)...)
	for i := range examples {
		succeed(t, command(dir, env, node, fmt.Sprintf("example%d.js", i)))
		if i == 0 {
			r.wantFirstExampleWritten(t)
		}
	}
	r.runOperatorExample(t, command(dir, env, node, "incident.js"))
}

func (r *rig) wantFirstExampleWritten(t *testing.T) {
	got, err := getDocument(t.Context(), r.admin, "drafts/17")
	must(t, err)
	state, err := r.admin.Scope(t.Context(), "drafts/17")
	must(t, err)
	if got["body"] != `{"title":"Spring order"}` || state.Holder != nil {
		t.Fatalf("the first example left %v, owned by %v", got, state.Holder)
	}
}

// succeed runs a program to its end, and returns its standard output.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var out strings.Builder
	cmd.Stdout = &out
	process := testserver.Run(t, cmd)
	for limit := time.Now().Add(3 * testserver.Patience); !process.Exited() && time.Now().Before(limit); {
		time.Sleep(20 * time.Millisecond)
	}
	if code := process.ExitCode(); code != 0 {
		t.Fatalf("%s ended with %d:\n%s", cmd, code, &out)
	}
	return out.String()
}

// blocks returns a page's fenced blocks in one language.
func blocks(t *testing.T, page, language string) (code []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(read(t, page), -1) {
		code = append(code, match[1])
	}
	if code == nil {
		t.Fatalf("%s has no %s block", page, language)
	}
	return code
}

func only(t *testing.T, dir, pattern string) string {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(dir, pattern))
	if len(names) != 1 {
		t.Fatalf("%s matches %v, not one file", pattern, names)
	}
	return names[0]
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t *testing.T, dir, name, text string) string {
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	return name
}
