package sqlite_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var (
	owner  = target.Owner{Ledger: "ledger", Name: "shop"}
	drafts = wire.Protection{Resource: "drafts", Scope: "drafts/{id}", Mode: wire.Enforce}
)

func newShop(t *testing.T) file {
	f := newFile(t, "wal")
	f.exec(t, `CREATE TABLE drafts (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO drafts VALUES (17, 30)`)
	return f
}

func fenced(t *testing.T) (file, target.Target) {
	f := newShop(t)
	d, err := sqlite.Driver.Open(f.url())
	must(t, err)
	must(t, d.Setup(t.Context(), owner))
	must(t, d.Protect(t.Context(), drafts))
	return f, d
}

func TestPath(t *testing.T) {
	here, err := os.Getwd()
	must(t, err)
	for address, want := range map[string]string{
		"sqlite:shop.db":          filepath.Join(here, "shop.db"),
		"sqlite:/a%20b?.db":       "/a%20b?.db",
		"sqlite:///a%20b.db":      "/a b.db",
		"sqlite:":                 "",
		"sqlite://":               "",
		"sqlite::memory:":         "",
		"sqlite://shop.db":        "",
		"sqlite:///a.db?mode=rwc": "",
		"file:///a.db":            "",
	} {
		if got, err := sqlite.Path(address); got != want || errors.Is(err, fence.Invalid) != (want == "") {
			t.Errorf("Path(%q) = %q, %v; want %q", address, got, err, want)
		}
	}
}

func TestNeverCreatesOrDamagesAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.db")
	d, err := sqlite.Driver.Open("sqlite:" + path)
	must(t, err)
	for _, err := range []error{d.Setup(t.Context(), owner), d.Seal(t.Context(), "x"), d.Uninstall(t.Context()), d.Unprotect(t.Context(), drafts)} {
		if _, absent := os.Stat(path); !errors.Is(err, os.ErrNotExist) || absent == nil {
			t.Fatalf("on an absent file: %v; stat: %v", err, absent)
		}
	}
	text := strings.Repeat("not a database\n", 100)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	err = d.Setup(t.Context(), owner)
	if got, _ := os.ReadFile(path); err == nil || string(got) != text {
		t.Fatalf("on a text file: %v", err)
	}
}

func TestNewerTablesAreRefused(t *testing.T) {
	f, d := fenced(t)
	f.exec(t, `UPDATE picket_state SET version = version + 1`)
	_, err := d.Observe(t.Context(), target.Watch{})
	for _, err := range []error{err, d.Setup(t.Context(), owner), d.Uninstall(t.Context())} {
		if !errors.Is(err, layout.ErrNewer) {
			t.Errorf("got %v", err)
		}
	}
}

func TestUninstallLeavesTheUsersSchema(t *testing.T) {
	f, d := fenced(t)
	must(t, d.Uninstall(t.Context()))
	if got := f.text(t, `SELECT group_concat(name) FROM sqlite_master`); got != "drafts" {
		t.Fatalf("left %s", got)
	}
}

func TestPlan(t *testing.T) {
	f, d := fenced(t)
	f.exec(t, `CREATE VIEW recent AS SELECT * FROM drafts; CREATE VIRTUAL TABLE words USING fts5(id)`)
	got, err := d.Plan(t.Context(), wire.Protection{Resource: "main.DRAFTS", Scope: "/drafts/{ID}"})
	if err != nil || fmt.Sprint(got) != fmt.Sprint(drafts) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for want, p := range map[string]wire.Protection{
		"no table":  {Resource: "drafts; DROP TABLE drafts", Scope: "x"},
		"view":      {Resource: "recent", Scope: "x"},
		"virtual":   {Resource: "words", Scope: "x"},
		"the fence": {Resource: "picket_grants", Scope: "x"},
		"no column": {Resource: "drafts", Scope: "drafts/{sku}"},
		"no logins": {Resource: "drafts", Scope: "x", Exempt: []string{"webapp"}},
		"mode":      {Resource: "drafts", Scope: "x", Mode: "off"},
	} {
		if _, err := d.Plan(t.Context(), p); !errors.Is(err, fence.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", p, err, want)
		}
	}
}

func TestApprovable(t *testing.T) {
	f, d := fenced(t)
	for body, want := range map[string]string{
		`{"sql": "UPDATE drafts SET n = ? WHERE id = 17;", "args": [45], "rows": 1}`: "",
		`{"sql": "UPDATE drafts SET n = 1; COMMIT"}`:                                 "one INSERT",
		`{"sql": "DROP TABLE drafts"}`:                                               "one INSERT",
		`{"sql": "UPDATE absent SET n = 1"}`:                                         "no such table",
		`{"sql": "UPDATE drafts SET n = ?"}`:                                         "missing",
		`{"sql": "UPDATE drafts SET n = ?", "args": [[1]]}`:                          "args[0]",
		`{"sql": "UPDATE drafts SET n = ?", "args": [99999999999999999999]}`:         "args[0]",
		`{"sql": "UPDATE drafts SET n = 1", "SQL": "DELETE FROM drafts"}`:            "twice",
		`{"sql": "UPDATE drafts SET n = 1", "row": 1}`:                               "unknown field",
		`{"sql": "UPDATE drafts SET n = 1", "rows": -1}`:                             "negative",
		`{"sql": "UPDATE drafts SET n = 1"} {}`:                                      "after",
	} {
		err := target.Approvable(t.Context(), d, "drafts", fence.Request{Method: layout.Method, Path: "drafts/17", Body: body}, []wire.Protection{drafts})
		if (err == nil) != (want == "") || (err != nil && (!errors.Is(err, fence.Invalid) || !strings.Contains(err.Error(), want))) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
	if got := f.text(t, `SELECT n FROM drafts`); got != "30" {
		t.Fatalf("checking a request ran it: %s", got)
	}
}

func TestAudit(t *testing.T) {
	for check, spoil := range map[string]string{
		"":         `CREATE UNIQUE INDEX fine ON drafts (n, id)`,
		"replace":  `CREATE UNIQUE INDEX across ON drafts (n)`,
		"triggers": `ALTER TABLE drafts RENAME TO old; CREATE TABLE drafts (id INTEGER PRIMARY KEY)`,
	} {
		f, d := fenced(t)
		f.exec(t, spoil)
		findings, err := d.Audit(t.Context(), []wire.Protection{drafts})
		must(t, err)
		if !slices.ContainsFunc(findings, func(f wire.Finding) bool { return f.Check == "file_access" }) {
			t.Error("the audit does not say who can bypass the fence")
		}
		gaps := ""
		for _, finding := range findings {
			if finding.Severity == wire.Gap {
				gaps += finding.Check
			}
		}
		if gaps != check {
			t.Errorf("after %s: gaps %q, want %q", spoil, gaps, check)
		}
	}
}

// The shell is fenced, and can also take the fence down: the docs say both.
func TestShell(t *testing.T) {
	program := testserver.Program(t, "sqlite3")
	f, d := fenced(t)
	shell := func(sql string) (string, error) {
		out, err := exec.Command(program, string(f), sql).CombinedOutput()
		return string(out), err
	}
	if out, err := shell(`UPDATE drafts SET n = 1`); err == nil || !strings.Contains(out, "grant_required") {
		t.Fatalf("%s, %v", out, err)
	}
	if out, err := shell(`DROP TRIGGER picket_fence_update_drafts; UPDATE drafts SET n = 1; SELECT n FROM drafts`); err != nil || out != "1\n" {
		t.Fatalf("%s, %v", out, err)
	}
	for _, want := range []int{1, 0} {
		report, err := d.Observe(t.Context(), target.Watch{Protections: []wire.Protection{drafts}})
		if err != nil || len(report.Obstacles) != want {
			t.Fatalf("%+v, %v; want %d obstacles", report, err, want)
		}
		script, err := target.Script(t.Context(), d, drafts, false)
		must(t, err)
		if out, err := shell(script); err != nil {
			t.Fatalf("%s, %v", out, err)
		}
	}
}

func TestRejectionsAreBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("writes thousands of rows")
	}
	f, d := fenced(t)
	must(t, d.Protect(t.Context(), wire.Protection{Resource: "drafts", Scope: "drafts/{id}", Mode: wire.Observe}))
	f.exec(t, `WITH n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 5100) INSERT INTO drafts SELECT i, 0 FROM n`)
	f.exec(t, `UPDATE picket_rejections SET epoch = seq / 10`)
	var total int64
	for watch := (target.Watch{}); ; {
		report, err := d.Observe(t.Context(), watch)
		if err != nil || len(report.Rejections) > target.MaxRejections {
			t.Fatalf("%d rejections, %v", len(report.Rejections), err)
		}
		if watch.Cursor = report.Cursor; len(report.Rejections) == 0 {
			break
		}
		for _, r := range report.Rejections {
			total += r.Count
		}
	}
	if total != layout.KeptRejections {
		t.Fatalf("reported %d rejections", total)
	}
}
