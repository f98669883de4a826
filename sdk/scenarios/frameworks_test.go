package scenarios

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// frameworkProgram finds a program in the environment "frameworks" of scripts/tools, which has a newer
// Node.js than the SDK needs, and a Python with OpenAI Agents. PICKET_TEST_TOOLS replaces it.
func frameworkProgram(t *testing.T, name string) string {
	t.Helper()
	usual := sdkProgram(t, name)
	if os.Getenv("PICKET_TEST_TOOLS") != "" {
		return usual
	}
	cache, err := os.UserCacheDir()
	must(t, err)
	path, err := exec.LookPath(filepath.Join(cache, "picket", "frameworks", "bin", name))
	if err != nil {
		testserver.Check(t, fmt.Errorf("the frameworks' %s is %w; run `make tools`", name, testserver.ErrNotInstalled))
	}
	return path
}

// kitEnv names the server's program, and turns off tracing that the developer's own settings may turn on.
func kitEnv(t *testing.T) []string {
	return []string{
		"PICKET_TEST_BINARY=" + testserver.PicketBinary(t), "OPENAI_AGENTS_DISABLE_TRACING=1",
		"LANGSMITH_TRACING=false", "LANGSMITH_TRACING_V2=false", "LANGCHAIN_TRACING=false", "LANGCHAIN_TRACING_V2=false",
	}
}

// kitPythons says how to find the Python that has each framework.
var kitPythons = map[string]func(*testing.T, string) string{"langgraph": sdkProgram, "openai_agents": frameworkProgram}

func TestKitsInPython(t *testing.T) {
	t.Parallel()
	for kit, find := range kitPythons {
		t.Run(kit, func(t *testing.T) {
			t.Parallel()
			python := find(t, "python3")
			succeed(t, command(inRepository(t, "sdk/python"), kitEnv(t), python, "-m", "pytest", "-q", "tests_frameworks/test_"+kit+".py"))
		})
	}
}

func TestKitsInTypeScript(t *testing.T) {
	t.Parallel()
	for _, kit := range []string{"langgraph", "openai-agents", "ai"} {
		t.Run(kit, func(t *testing.T) {
			t.Parallel()
			node, env := frameworkProgram(t, "node"), kitEnv(t)
			if kit == "langgraph" {
				pg := testserver.SharedPostgres(t)
				database := pg.NewDatabase(t)
				env = append(env, "DATABASE_URL="+pg.URL(pg.NewRole(t), database), "PICKET_TEST_SUPERUSER_URL="+pg.URL("postgres", database))
			}
			succeed(t, command(inRepository(t, "sdk/typescript"), env, node, "test/frameworks/"+kit+".mjs"))
		})
	}
}

func TestKitExamplesRunWithTheWheel(t *testing.T) {
	t.Parallel()
	python, dir := sdkProgram(t, "python3"), copyOfKitExamples(t)
	succeed(t, command(dir, nil, python, "-m", "build", "--wheel", "--no-isolation", "--outdir", dir, inRepository(t, "sdk/python")))
	succeed(t, command(dir, nil, python, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile", "--target", "installed", only(t, dir, "*.whl")))
	env := append(kitEnv(t), "PYTHONPATH="+filepath.Join(dir, "installed"))
	for kit, find := range kitPythons {
		t.Run(kit, func(t *testing.T) {
			printsWhatItsPageShows(t, command(dir, env, find(t, "python3"), "with_"+kit+".py"))
		})
	}
	r := startRig(t)
	r.runLangGraphPage(t, command(dir, append(env, r.env()...), python, write(t, dir, "page.py", kitPage(t, "langgraph", "python"))))
}

func TestKitExamplesRunWithTheTarball(t *testing.T) {
	t.Parallel()
	npm, node, dir := sdkProgram(t, "npm"), frameworkProgram(t, "node"), copyOfKitExamples(t)
	source := inRepository(t, "sdk/typescript")
	modules := filepath.Join(source, "node_modules")
	succeed(t, command(source, nil, npm, "pack", "--ignore-scripts", "--pack-destination", dir))
	write(t, dir, "package.json", `{"private": true, "type": "module"}`)
	succeed(t, command(dir, nil, npm, "install", "--prefer-offline", "--no-audit", only(t, dir, "*.tgz")))
	// A link cannot replace a folder, so this also shows that the package brought no framework with it.
	for _, name := range []string{"@langchain", "@openai", "ai", "zod", "@types"} {
		must(t, os.Symlink(filepath.Join(modules, name), filepath.Join(dir, "node_modules", name)))
	}
	page := write(t, dir, "page.ts", kitPage(t, "langgraph", "ts"))
	write(t, dir, "tsconfig.json", `{"compilerOptions": {"strict": true, "target": "es2022", "module": "nodenext", "types": ["node"]}}`)
	succeed(t, command(dir, nil, filepath.Join(modules, ".bin", "tsc"), "--skipLibCheck", "--noEmit"))
	for _, kit := range []string{"langgraph", "openai-agents", "ai-sdk"} {
		t.Run(kit, func(t *testing.T) { printsWhatItsPageShows(t, command(dir, kitEnv(t), node, "with-"+kit+".ts")) })
	}
	r := startRig(t)
	r.runLangGraphPage(t, command(dir, append(slices.Concat(kitEnv(t), r.env()), r.protectCheckpoints(t, node, dir)), node, page))
}

func copyOfKitExamples(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(inRepository(t, "examples/frameworks"))))
	return dir
}

// The page shows parts of the examples, which the tests above run.
func TestKitPageQuotesTheExamples(t *testing.T) {
	names, err := filepath.Glob(inRepository(t, "examples/frameworks/*.[pt][ys]"))
	must(t, err)
	var examples string
	for _, name := range names {
		examples += read(t, name)
	}
	for line := range strings.Lines(kitPage(t, "frameworks", "(?:python|ts)")) {
		if !strings.Contains(examples, strings.TrimSpace(line)) {
			t.Errorf("no example has this line of docs/frameworks.md: %s", line)
		}
	}
}

// kitPage returns a page's blocks in one language as one program.
func kitPage(t *testing.T, name, language string) string {
	return strings.Join(blocks(t, inRepository(t, "docs/"+name+".md"), language), "\n")
}

// runLangGraphPage runs the program of docs/langgraph.md, and plays the person who approves its proposal.
func (r *rig) runLangGraphPage(t *testing.T, cmd *exec.Cmd) {
	process := testserver.Run(t, cmd)
	var proposal wire.Approval
	must(t, process.Await(func() bool {
		var err error
		proposal, err = r.admin.AwaitAction(t.Context(), "sale-17", wire.Proposed, 0)
		return err == nil
	}))
	approval := wire.ProposalApproval{Digest: proposal.Digest, TTLMs: 600_000, Reason: "Fine", Activate: true}
	_, err := r.admin.ApproveProposal(t.Context(), "sale-17", approval)
	must(t, err)
	if code := process.ExitCode(); code != 0 {
		t.Fatalf("%s ended with %d", cmd, code)
	}
	r.wantFirstExampleWritten(t)
	if price, err := getDocument(t.Context(), r.admin, "prices/17"); err != nil || price["body"] != "5" {
		t.Fatalf("the approved price is %v, %v", price, err)
	}
}

// protectCheckpoints prepares a database as docs/langgraph.md says, and returns a worker's address for it.
func (r *rig) protectCheckpoints(t *testing.T, node, dir string) string {
	pg := testserver.SharedPostgres(t)
	database, worker := pg.NewDatabase(t), pg.NewRole(t)
	owner := pg.URL("postgres", database)
	const setup = `import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
		const saver = PostgresSaver.fromConnString(process.argv[1]); await saver.setup(); await saver.end();`
	succeed(t, command(dir, nil, node, "--input-type=module", "-e", setup, owner))
	pg.SQL(t, database, "GRANT SELECT, INSERT, UPDATE ON checkpoints, checkpoint_blobs, checkpoint_writes TO "+worker)
	_, err := r.admin.AddTarget(t.Context(), wire.TargetRequest{Name: "shop", TargetSource: wire.TargetSource{URL: owner}})
	must(t, err)
	path := "PATH=" + filepath.Dir(r.binary) + string(filepath.ListSeparator) + os.Getenv("PATH")
	succeed(t, command(dir, []string{path, "PICKET_URL=" + r.url, "PICKET_TOKEN=" + r.tokens["admin"]}, "sh", "-ec", kitPage(t, "langgraph", "sh")))
	return "DATABASE_URL=" + pg.URL(worker, database)
}
