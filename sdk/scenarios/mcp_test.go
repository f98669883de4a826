package scenarios

import (
	"crypto/rand"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestMCPWithTheTypeScriptClient(t *testing.T) {
	t.Parallel()
	node, r, dir, secret := sdkProgram(t, "node"), startRig(t), t.TempDir(), rand.Text()+rand.Text()
	write(t, dir, "secrets", secret+"\n")
	server := testserver.Run(t, command(dir, r.env(), r.binary, "mcp", "--http", "--secrets", filepath.Join(dir, "secrets"), "--listen", "127.0.0.1:0", "--ttl", "1h"))
	endpoint := regexp.MustCompile(`http://\S+/mcp`)
	must(t, server.Await(func() bool { return endpoint.MatchString(server.Output()) }))
	expect := func(scope, want string) {
		t.Helper()
		if state, err := r.admin.Scope(t.Context(), scope); err != nil || state.State != want {
			t.Errorf("%s is %s, not %s: %v", scope, state.State, want, err)
		}
	}

	env := append(r.env(), "PICKET_TEST_SECRET="+secret)
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		succeed(t, command(inRepository(t, "sdk/scenarios/mcp"), env, node, "story.mjs", revision))
		expect("stdio/"+revision+"/kept", wire.Vacant)
		succeed(t, command(inRepository(t, "sdk/scenarios/mcp"), env, node, "story.mjs", revision, endpoint.FindString(server.Output())))
		expect("http/"+revision+"/kept", wire.Open)
	}
	must(t, server.Signal(syscall.SIGTERM))
	if code := server.ExitCode(); code != 0 || strings.Contains(server.Output(), secret) {
		t.Errorf("it ended with %d:\n%s", code, server.Output())
	}
	expect("http/2026-07-28/kept", wire.Vacant)
}

func TestMCPCommand(t *testing.T) {
	t.Parallel()
	r, dir := startRig(t), t.TempDir()
	write(t, dir, "secrets", rand.Text()+rand.Text())
	for want, line := range map[string]string{
		"only as a worker": "--token-file admin",
		"needs --secrets":  "--http",
		"needs --http":     "--secrets secrets",
		"--insecure-http":  "--http --secrets secrets --listen :0",
		"ttl is 1ms":       "--ttl 1ms",
	} {
		write(t, dir, "admin", r.tokens["admin"])
		process := testserver.Run(t, command(dir, r.env(), r.binary, strings.Fields("mcp "+line)...))
		if process.ExitCode() == 0 || !strings.Contains(process.Output(), want) {
			t.Errorf("%s: %s", line, process.Output())
		}
	}

	// The client's end of stdio stays open, so only the signal can end the server.
	cmd := command(dir, r.env(), r.binary, "mcp", "--ttl", "1h")
	in, err := cmd.StdinPipe()
	must(t, err)
	process := testserver.Run(t, cmd)
	_, err = in.Write([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"take_scope","arguments":{"scope":"a"},` +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}` + "\n"))
	must(t, err)
	must(t, process.Await(func() bool { return strings.Contains(process.Output(), "took") }))
	process.Stop(syscall.SIGTERM)
	if state, err := r.admin.Scope(t.Context(), "a"); err != nil || state.State != wire.Vacant || process.ExitCode() != 0 {
		t.Errorf("after SIGTERM the scope is %s: %v", state.State, err)
	}
}
