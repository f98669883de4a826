//go:build unix

package scenarios

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/picket/picket/internal/gatetest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// fileTools is a model's session with the reference filesystem server, behind picket mcp wrap.
type fileTools struct {
	*sdk.ClientSession
	wrapper *exec.Cmd
	dir     string
}

// call returns the text of a tool's result, with "error: " before it if it is one.
func (f fileTools) call(ctx context.Context, tool, file string, arguments map[string]any) string {
	arguments["path"] = filepath.Join(f.dir, file)
	result, err := f.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	switch {
	case err != nil:
		return "error: " + err.Error()
	case result.IsError:
		return "error: " + result.Content[0].(*sdk.TextContent).Text
	}
	return result.Content[0].(*sdk.TextContent).Text
}

func (f fileTools) write(ctx context.Context, file string) string {
	return f.call(ctx, "write_file", file, map[string]any{"content": "written"})
}

// stall edits a named pipe. The server reads it and then replaces it with a file, so the call lasts until proceed.
func (f fileTools) stall(t *testing.T, ctx context.Context) (result <-chan string, proceed func()) {
	pipe, done := filepath.Join(f.dir, "slow"), make(chan string, 1)
	must(t, syscall.Mkfifo(pipe, 0o600))
	go func() {
		done <- f.call(ctx, "edit_file", "slow", map[string]any{"edits": []any{map[string]string{"oldText": "old", "newText": "new"}}})
	}()
	var writer *os.File
	testserver.Eventually(t, "the server to open the pipe", func() bool {
		writer, _ = os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return writer != nil
	})
	proceed = sync.OnceFunc(func() {
		_, _ = writer.WriteString("old")
		_ = writer.Close()
	})
	t.Cleanup(proceed)
	return done, proceed
}

func TestMCPWrapAroundTheFilesystemServer(t *testing.T) {
	t.Parallel()
	node, r, home := sdkProgram(t, "node"), startRig(t), t.TempDir()
	target := gatetest.Add(t, r.admin, "files")
	write(t, home, "gate.token", target.Token)
	server := inRepository(t, "sdk/scenarios/gates/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js")
	// The wrapper's arguments are the manual's, with this test's scope, token and server.
	var manual struct {
		MCPServers map[string]struct{ Args []string }
	}
	must(t, json.Unmarshal([]byte(blocks(t, inRepository(t, "docs/gates.md"), "json")[0]), &manual))
	args := manual.MCPServers["files"].Args
	args = args[:slices.Index(args, "--")]
	connect := func(t *testing.T, scope string, before ...string) fileTools {
		f := fileTools{dir: t.TempDir()}
		f.wrapper = command(home, r.env(), r.binary, slices.Concat(before, args, []string{"--scope", scope, "--gate-token-file", "gate.token", "--ttl", "1h", "--", node, server, f.dir})...)
		var err error
		f.ClientSession, err = sdk.NewClient(&sdk.Implementation{Name: "model"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: f.wrapper, TerminateDuration: testserver.Patience}, nil)
		must(t, err)
		t.Cleanup(func() { _ = f.Close() })
		return f
	}

	t.Run("no file is written after a hold is full", func(t *testing.T) {
		f := connect(t, "files/hold")
		var writers sync.WaitGroup
		var written, refused atomic.Int32
		busy, rest := context.WithCancel(t.Context())
		defer writers.Wait()
		defer rest()
		for writer := range 4 { // models that take no notice of a refusal
			writers.Go(func() {
				for i := 0; busy.Err() == nil; i++ {
					if result := f.write(t.Context(), fmt.Sprint(writer, "-", i)); strings.Contains(result, `"stop":true`) {
						refused.Add(1)
					} else if strings.HasPrefix(result, "error") {
						t.Error(result)
					} else {
						written.Add(1)
					}
				}
			})
		}
		testserver.Eventually(t, "some files", func() bool { return written.Load() >= 20 })
		edited, proceed := f.stall(t, t.Context())
		target.HoldPartial(t, "files/hold")
		testserver.Eventually(t, "the slow call to be the only one", func() bool { return len(target.Permits(t, "files/hold")) == 1 })
		testserver.Contains(t, target.Permits(t, "files/hold")[0].Description, "edit_file", "/slow")
		target.HoldPartial(t, "files/hold")
		proceed()
		target.HoldFull(t, "files/hold")

		list := func() []string {
			names, err := filepath.Glob(filepath.Join(f.dir, "*"))
			must(t, err)
			return names
		}
		atFull, refusedAtFull := list(), refused.Load()
		testserver.Equal(t, "the slow call's file", read(t, filepath.Join(f.dir, "slow")), "new")
		testserver.Contains(t, <-edited, "+new")
		testserver.Eventually(t, "more refusals", func() bool { return refused.Load() >= refusedAtFull+40 })
		rest()
		writers.Wait()
		testserver.Equal(t, "a tool that is listed as read-only", f.call(t.Context(), "read_text_file", "slow", map[string]any{}), "new")
		testserver.Contains(t, f.call(t.Context(), "get_file_info", "slow", map[string]any{}), "receiver_held") // which only the server calls read-only

		_, err := r.admin.Resume(t.Context(), wire.ResumeRequest{Scope: "files/hold", Reason: "test", ExpectEpoch: new(target.HoldFull(t, "files/hold").Epoch)})
		must(t, err)
		testserver.Contains(t, f.write(t.Context(), "resumed"), "stale_or_unknown_epoch", "STOP")
		must(t, f.Close())
		testserver.Equal(t, "the files", list(), atFull)
	})

	t.Run("a cancelled call is unknown, and the scope is released at the end", func(t *testing.T) {
		f := connect(t, "files/cancel")
		ctx, cancel := context.WithCancel(t.Context())
		_, proceed := f.stall(t, ctx)
		cancel()
		target.Await(t, "files/cancel", wire.Unknown)
		proceed()
		must(t, f.Close())
		state, err := r.admin.Scope(t.Context(), "files/cancel")
		must(t, err)
		testserver.Equal(t, "the holder", state.Holder, nil)
	})

	t.Run("it uses the grant of an enclosing run", func(t *testing.T) {
		f := connect(t, "files/run/1", "run", "files/run", "--ttl", "1h", "--", r.binary)
		testserver.Contains(t, f.write(t.Context(), "a"), "Successfully")
		state, err := r.admin.Scope(t.Context(), "files/run")
		must(t, err)
		testserver.Equal(t, "the permit's epoch", target.Await(t, "files/run/1", wire.Done).Epoch, state.Holder.Epoch)
	})
}

func TestMCPWrapCommand(t *testing.T) {
	t.Parallel()
	r, dir := startRig(t), t.TempDir()
	target := gatetest.Add(t, r.admin, "files")
	write(t, dir, "gate.token", target.Token)
	write(t, dir, "worker.token", r.tokens["a"])
	narrow, err := r.admin.CreateToken(t.Context(), wire.TokenRequest{Name: "narrow", Roles: []wire.Role{wire.GateRole}, Scopes: []string{"notes"}})
	must(t, err)
	write(t, dir, "narrow.token", narrow.Token)
	const wrap = "mcp wrap files --gate-token-file gate.token --scope "
	for want, line := range map[string]string{
		"needs the role gate":     "mcp wrap files --gate-token-file worker.token --scope files -- true",
		`no target named "flies"`: "mcp wrap flies --gate-token-file gate.token --scope files -- true",
		`no target named "file"`:  "gate file --upstream http://127.0.0.1:1 --scope files --token-file gate.token",
		"cannot work as narrow":   "mcp wrap files --gate-token-file narrow.token --scope files -- true",
		"then --":                 wrap + "files true",
		"not a template":          wrap + "files/{id} -- true",
		"not found":               wrap + "files -- no-such-server",
		"does not cover files/2":  "run files/1 -- " + r.binary + " " + wrap + "files/2 -- true",
		"is not the protocol's":   wrap + "files/3 -- echo hello",
		"gate needs the role":     "gate files --upstream http://127.0.0.1:1 --scope files",
		"with no user":            "gate files --upstream http://me:pw@127.0.0.1:1 --scope files --token-file gate.token",
		"reachable from other ma": "gate files --upstream http://127.0.0.1:1 --scope files --token-file gate.token --listen :0",
	} {
		cmd := command(dir, r.env(), r.binary, strings.Fields(line)...)
		_, err := cmd.StdinPipe() // the client stays
		must(t, err)
		if process := testserver.Run(t, cmd); process.ExitCode() == 0 || !strings.Contains(process.Output(), want) {
			t.Errorf("%s: %s", line, process.Output())
		}
	}

	// The server shows its environment, takes one call, and stays in it until its input ends or it is told to die.
	start := func(scope string) *testserver.Process {
		cmd := command(dir, r.env(), r.binary, append(strings.Fields(wrap+scope+" --ttl 1h --wait 1m --"), "sh", "-c", `env >&2; read call; read die; kill -9 $$`)...)
		in, err := cmd.StdinPipe()
		must(t, err)
		process := testserver.Run(t, cmd)
		_, err = fmt.Fprintln(in, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write"}}`)
		must(t, err)
		if scope == "files/dies" {
			_, err = fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"die"}`)
			must(t, err)
		}
		return process
	}
	dies := start("files/dies")
	testserver.Equal(t, "the exit code", dies.ExitCode(), 1)
	testserver.Contains(t, dies.Output(), "PATH=", "may have been applied", "killed")
	testserver.Omits(t, dies.Output(), "PICKET_", target.Token, r.tokens["a"])
	target.Await(t, "files/dies", wire.Unknown)

	killed := start("files/killed")
	target.Await(t, "files/killed", wire.Open)
	killed.Kill()
	start("files/killed")
	testserver.Contains(t, target.Await(t, "files/killed", wire.Unknown).Detail, "started again")
}
