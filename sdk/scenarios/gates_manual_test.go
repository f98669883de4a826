package scenarios

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

func TestTheManualOfGatesRuns(t *testing.T) {
	t.Parallel()
	python, node, r, dir := sdkProgram(t, "python3"), sdkProgram(t, "node"), startRig(t), t.TempDir()
	page := func(language string) string {
		return strings.Join(blocks(t, inRepository(t, "docs/gates.md"), language), "")
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "refunded "+r.URL.Path) }))
	defer upstream.Close()

	// The operator runs the page's commands, but for the worker's run. At the end the gate must stop cleanly.
	script := strings.NewReplacer("http://127.0.0.1:8080", upstream.URL, "7413", fmt.Sprint(testserver.FreePort(t)),
		"picket run", "until [ -s out ]; do kill -0 $!; sleep 0.05; done; PICKET_TOKEN=$WORKER picket run", " &\n", " > out &\n").Replace(page("sh"))
	env := append(r.env(), "PICKET_TOKEN="+r.tokens["admin"], "WORKER="+r.tokens["a"], "PATH="+filepath.Dir(r.binary)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	out := succeed(t, command(dir, env, testserver.Program(t, "bash"), "-ec", "trap 'kill $! && wait $!' EXIT\n"+script))
	testserver.Contains(t, out, "refunded /v1/refunds/17")

	env = []string{"PICKET_URL=" + r.url, "PICKET_TOKEN_FILE=billing-gate.token", pythonPath(t)}
	succeed(t, command(dir, env, python, "-c", "import httpx\napp = lease = None\n"+page("python")))
	must(t, os.Mkdir(filepath.Join(dir, "node_modules"), 0o700))
	must(t, os.Symlink(inRepository(t, "sdk/typescript"), filepath.Join(dir, "node_modules", "picket-client")))
	script = "import { createServer } from 'node:http'; let handler, lease;\n" + page("ts") + "await gate.close();"
	succeed(t, command(dir, env, node, write(t, dir, "manual.mjs", script)))
}
