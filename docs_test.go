package picket_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/testserver"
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
	ExampleClient_Acquire_severalScopes()
	ExampleLease_Delegate()

	go func() {
		for ctx.Err() == nil {
			if x, err := server.Admin().Approval(ctx, "retention-45"); err == nil {
				_, _ = server.Admin().ApproveProposal(ctx, x.Action, wire.ProposalApproval{Digest: x.Digest, TTLMs: 60_000, Reason: "Agreed", Activate: true})
				return
			}
		}
	}()
	ExampleClient_ProposeAndApply()

	prices := ok(server.Worker("a").Acquire(ctx, "prices", picket.AcquireOptions{}))(t)
	ok(prices.Put(ctx, "prices/1", 0))(t)
	testserver.Check(t, prices.Release())
	t.Setenv(picket.EnvToken, server.AdminToken)
	ExampleClient_Undo()
	equal(t, len(ok(server.Admin().Documents(ctx, wire.ListQuery{Scope: "prices"}))(t).Documents), 0)

	for path, want := range map[string]string{"drafts/17": `{"quantity":18}`, "stock/pears": `{"count": 15}`, "reports/nightly": `"done"`,
		"stock/9": `"reserved"`, "fleet/1": `"routed"`, "settings/retention": `{"days": 45}`} {
		equal(t, string(ok(server.Admin().Document(ctx, path, 0))(t).Body), want)
	}
	equal(t, len(ok(server.Admin().Events(ctx, wire.EventQuery{Scope: "plans/3", Kind: wire.EventGranted}))(t).Events), 2)
}

// A link must reach a file, its heading, and the test that its title names.
func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`(?m)(?:\]\(|^\[\w+\]: )([^)#\s]*)(?:#([\w-]+))?(?: "(.*)")?`)
	for _, page := range append(ok(filepath.Glob("docs/*.md"))(t), "README.md") {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`]*`").ReplaceAllString(string(ok(os.ReadFile(page))(t)), "")
		for _, m := range link.FindAllStringSubmatch(prose, -1) {
			file, anchor, test := page, m[2], m[3]
			if m[1] != "" {
				file = filepath.Join(filepath.Dir(page), m[1])
			}
			if strings.Contains(m[1], "://") {
				continue
			}
			_, err := os.Stat(file)
			text, _ := os.ReadFile(file) // a folder has none
			if err != nil || anchor != "" && !slices.Contains(anchors(string(text)), anchor) || !strings.Contains(string(text), test) {
				t.Errorf("%s: %s leads nowhere", page, m[0])
			}
		}
	}
}

func anchors(page string) (found []string) {
	for _, m := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		found = append(found, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return found
}
