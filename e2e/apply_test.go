//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

var applyTables = flag.Int("apply-tables", 35, "how many tables TestAnInstallationIsRebuiltFromItsExport protects")

func (s *site) writeFile(name, text string) string {
	path := filepath.Join(s.Dir, name)
	testserver.Check(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAnInstallationIsRebuiltFromItsExport(t *testing.T) {
	slow(t)
	db := testserver.SharedPostgres(t)
	owner, webapp, applier, agent := db.NewRole(t, "IN ROLE pg_signal_backend"), db.NewRole(t), db.NewRole(t), db.NewRole(t)
	schema := "SET ROLE " + owner + `; CREATE TABLE drafts (id int PRIMARY KEY, store text NOT NULL, updated_at timestamptz, UNIQUE (id, store));
		CREATE TABLE "Draft Lines" (id int PRIMARY KEY, draft_id int NOT NULL REFERENCES drafts);`
	for i := range *applyTables - 2 {
		schema += fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY);", i)
	}
	schema += "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO PUBLIC"
	// Both servers read the same files, as two would on machines of their own.
	first, second := newSite(t, ""), newSite(t, "")
	newShop := func() (database string) {
		database = db.NewDatabase(t, "OWNER "+owner)
		db.SQL(t, database, schema)
		first.writeFile("shop.url", db.URL(owner, database))
		first.writeFile("apply.url", db.URL(applier, database))
		return database
	}
	original, receiver := newShop(), testserver.NewReceiver(t)
	secret := first.writeFile("hook.secret", "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=\n")
	for _, args := range [][]string{
		{"target", "add", "shop", "--url-file", "shop.url", "--apply-url-file", "apply.url"},
		{"protect", "shop", "drafts", "--scope", "drafts/{store}/{id}", "--exempt", webapp, "--record", "--ignore", "updated_at"},
		{"protect", "shop", `"Draft Lines"`, "--scope", "drafts/{draft_id->store}/{draft_id}", "--exempt-marked", webapp, "--record"},
		{"protect", "shop", "t0", "--scope", "trial", "--mode", "observe"},
		{"protect", "shop", "public.*", "--scope", "shop", "--exempt", webapp},
		{"target", "retain", "shop", "90d", "--reason", "audits"},
		{"policy", "set", "/", "--max-rows", "5000"},
		{"policy", "set", "drafts", "--takeover", "review"},
		{"policy", "set", "drafts/trial", "--takeover", "auto", "--max-rows", "0"},
		{"notify", "add", "pager", receiver.URL, "--secret-file", secret, "--scope", "drafts"},
	} {
		first.Expect(t, 0, args...)
	}
	export, _ := first.Expect(t, 0, "export")
	file := first.writeFile("picket.yaml", export)
	first.Expect(t, 0, "apply", "-f", file, "--dry-run", "--prune")
	_, refusal := second.Expect(t, 1, "apply", "-f", file)
	testserver.Contains(t, refusal, "picket.yaml:3: shop: this database is already the target")
	first.Stop(t)

	rebuilt := newShop()
	fences := func() string {
		return strings.TrimSpace(db.SQL(t, rebuilt, "SELECT count(*) FROM pg_namespace WHERE nspname = 'picket'"))
	}
	wrong := strings.Replace(export, "{store}", "{shop}", 1)
	_, refusal = second.Expect(t, 1, "apply", "-f", second.writeFile("wrong.yaml", wrong))
	testserver.Contains(t, refusal, fmt.Sprintf("wrong.yaml:%d: public.drafts: ", 1+strings.Count(export[:strings.Index(export, "public.drafts:")], "\n")))
	second.Expect(t, 4, "apply", "-f", file, "--dry-run")
	testserver.Equal(t, "the fences after a mistake and a dry run", fences(), "0")

	second.Expect(t, 0, "apply", "-f", file)
	second.Expect(t, 0, "apply", "-f", file, "--dry-run", "--prune")
	again, _ := second.Expect(t, 0, "export")
	testserver.Equal(t, "the second export", again, export)
	const triggers = "SELECT string_agg(tgrelid::regclass || ' ' || tgname, ',' ORDER BY tgrelid::regclass::text, tgname) FROM pg_trigger WHERE NOT tgisinternal"
	testserver.Equal(t, "the triggers", db.SQL(t, rebuilt, triggers), db.SQL(t, original, triggers))
	testserver.Output(t, db.Command("psql", db.URL(webapp, rebuilt), "-c", "INSERT INTO t1 VALUES (1)"))
	out, _ := db.Command("psql", db.URL(agent, rebuilt), "-c", "INSERT INTO t1 VALUES (2)").CombinedOutput()
	testserver.Contains(t, string(out), "grant_required")

	// One line stands for the tables that are not named, and a new table shows as a difference.
	short := second.writeFile("short.yaml", export[:strings.Index(export, "      public.t1:")]+
		"      public.*: {scope: shop, exempt: ["+webapp+"]}\n"+export[strings.Index(export, "policies:"):])
	second.Expect(t, 0, "apply", "-f", short, "--dry-run", "--prune")
	db.SQL(t, rebuilt, "SET ROLE "+owner+"; CREATE TABLE refunds (id int PRIMARY KEY)")
	difference, _ := second.Expect(t, 4, "apply", "-f", short, "--dry-run", "--prune")
	testserver.Contains(t, difference, "+ protection public.refunds at shop\n    scope: shop/refunds\n", "1 to add, 0 to change, 0 to remove.")

	db.SQL(t, "postgres", "DROP DATABASE "+rebuilt+" WITH (FORCE)")
	_, refusal = second.Expect(t, 69, "apply", "-f", short, "--dry-run")
	testserver.Contains(t, refusal, "the target shop could not be asked")
}
