package picket_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

func TestTheCodeInTheDocsIsTheExamples(t *testing.T) {
	squeeze := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	examples := squeeze(ok(os.ReadFile("example_test.go"))(t))
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(ok(os.ReadFile("docs/go.md"))(t), -1)
	equal(t, len(blocks) > 0, true)
	for _, block := range blocks {
		if !strings.Contains(examples, squeeze(block[1])) {
			t.Errorf("docs/go.md has code that example_test.go lacks:\n%s", block[1])
		}
	}
}

func TestTheExamplesRun(t *testing.T) {
	server, ctx := pickettest.Start(t, pickettest.FrozenClock()), t.Context()
	parent := ok(server.Worker("a").AcquireGrant(ctx, wire.AcquireRequest{Scope: "reports/nightly"}))(t)
	t.Setenv(picket.EnvURL, server.URL)
	t.Setenv(picket.EnvToken, server.WorkerToken("a"))
	t.Setenv(picket.EnvScope, string(parent.Scope))
	t.Setenv(picket.EnvGrant, string(parent.Grant))

	Example()
	ExampleLease_Merge()
	ExampleLease_Batch()
	ExampleLease_Effect()
	ExampleClient_Acquire_afterEpoch()
	ExampleClient_AdoptFromEnv()

	for path, want := range map[string]string{"drafts/17": `{"quantity":18}`, "stock/pears": `{"count": 15}`, "reports/nightly": `"done"`} {
		equal(t, string(ok(server.Admin().Document(ctx, path, 0))(t).Body), want)
	}
	equal(t, len(ok(server.Admin().Events(ctx, wire.EventQuery{Scope: "plans/3", Kind: wire.EventGranted}))(t).Events), 2)
}
