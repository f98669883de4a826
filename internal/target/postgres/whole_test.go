package postgres_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// protections returns what a target protects, by resource.
func (s *site) protections(name string) map[string]wire.Protection {
	found := map[string]wire.Protection{}
	for _, p := range must(s.admin.Target(s.t.Context(), name)).Protections {
		found[p.Resource] = p
	}
	return found
}

func TestAWholeSchemaIsProtectedInOneCommand(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	s.add("shop", "drafts", d)
	const many = 101 // more than one step of the ledger
	d.exec(d.owner, fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP EXECUTE format('CREATE TABLE t%%s (id int)', i); END LOOP; END $$;
		CREATE TABLE "odd/{name}" (id int); CREATE VIEW recent AS TABLE drafts; CREATE SCHEMA other; CREATE TABLE other.kept ();`, many)+stockTable)
	d.exec(superuser, "CREATE TABLE not_ours ()")
	out, _ := s.Expect(t, 1, "audit", "shop")
	wantText(t, out, "GAP unprotected", "The login "+d.worker+" can write", "public.t1,", "'public.*'")
	s.awaitCoverage("drafts", "full, but with 1 gap")

	wantText(t, s.picket("protect", "shop", "public.*", "--scope", "shop", "--dry-run"), "Nothing was changed", "104 resources")
	_, refusal := s.Expect(t, 1, "protect", "shop", "public.*", "--scope", "shop", "--exempt", d.app)
	wantText(t, refusal, "1 of 104 resources failed", "only the owner of public.not_ours")
	d.exec(superuser, "DROP TABLE not_ours")
	s.picket("protect", "shop", "PUBLIC.*", "--scope", "elsewhere")
	got := s.protections("shop")
	testserver.Equal(t, "protections", len(got), many+3)
	for resource, scope := range map[string]string{"public.drafts": "drafts/{id}", "public.t7": "shop/t7", "public.stock": "shop/stock", `public."odd/{name}"`: "shop/odd%2F%7Bname%7D"} {
		testserver.Equal(t, resource, got[resource].Scope+" "+strings.Join(got[resource].Exempt, ""), scope+" "+d.app)
	}
	grant := s.acquire("shop/t7")
	d.accepts(grant, "INSERT INTO t7 VALUES (1)")
	d.rejects(grant, "INSERT INTO t8 VALUES (1)", fence.OutOfScope)
	d.exec(d.app, "INSERT INTO t8 VALUES (1)")
	s.picket("audit", "shop")
	s.awaitCoverage("shop", "Containment: full\n")
	d.rejects(grant, "INSERT INTO t7 VALUES (1)", fence.ReceiverHeld)

	for _, pattern := range []string{"nowhere.*", "a.b.*", ".*", `"open.*`} {
		_, refusal := s.Expect(t, 1, "protect", "shop", pattern, "--scope", "x")
		wantText(t, refusal, "as in SQL")
	}
	s.picket("unprotect", "shop", "public.*")
	d.accepts("", "INSERT INTO t7 VALUES (1);"+update17)
}

// awaitCoverage holds a scope, and waits until its status says something.
func (s *site) awaitCoverage(scope, text string) {
	s.t.Helper()
	s.hold(scope)
	testserver.Eventually(s.t, text, func() bool { return strings.Contains(s.picket("status", scope), text) })
}

func TestSuggestedScopesFollowTheKeysAndWork(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	d.exec(d.owner, `CREATE TABLE currencies (code text PRIMARY KEY); CREATE TABLE stores (id int PRIMARY KEY);
		CREATE TABLE drafts (id int PRIMARY KEY, currency text NOT NULL REFERENCES currencies, store int NOT NULL REFERENCES stores ON DELETE CASCADE);
		CREATE TABLE lines (id int PRIMARY KEY, draft_id int NOT NULL REFERENCES drafts, replaces int REFERENCES lines);
		CREATE TABLE notes (line_id int NOT NULL REFERENCES lines, body text);
		CREATE TABLE log (store int REFERENCES stores);
		CREATE SCHEMA "Ware house"; CREATE TABLE "Ware house".bins (aisle int, n int, PRIMARY KEY (aisle, n));
		CREATE TABLE "it's picked" (aisle int NOT NULL, bin int NOT NULL, FOREIGN KEY (aisle, bin) REFERENCES "Ware house".bins);
		CREATE TABLE hens (id int PRIMARY KEY, egg int NOT NULL); CREATE TABLE eggs (id int PRIMARY KEY, hen int NOT NULL REFERENCES hens);
		ALTER TABLE hens ADD FOREIGN KEY (egg) REFERENCES eggs;
		INSERT INTO currencies VALUES ('EUR'); INSERT INTO stores VALUES (1); INSERT INTO drafts VALUES (17, 'EUR', 1), (18, 'EUR', 1); INSERT INTO lines VALUES (5, 17), (6, 18)`)
	s.picket("target", "add", "shop", d.url(d.owner))
	script := exec.Command("sh", "-es", "--", "--exempt", d.app)
	script.Stdin, script.Dir = strings.NewReader(s.picket("target", "suggest", "shop")), s.Dir
	script.Env = append(s.Env(), "PATH="+filepath.Dir(testserver.PicketBinary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	wantText(t, testserver.Output(t, script), "CREATE UNIQUE INDEX CONCURRENTLY ON public.drafts (id, store);")

	got := map[string]string{}
	for resource, p := range s.protections("shop") {
		got[resource] = p.Scope
	}
	testserver.Equal(t, "the scopes", got, map[string]string{
		"public.currencies":    "currencies/{code}",
		"public.stores":        "stores/{id}",
		"public.drafts":        "stores/{store}/drafts/{id}",
		"public.lines":         "stores/{draft_id->store}/drafts/{draft_id}/lines/{id}",
		"public.notes":         "stores/{line_id->draft_id->store}/drafts/{line_id->draft_id}/lines/{line_id}",
		"public.log":           "log",
		`"Ware house".bins`:    "Ware house.bins/{aisle}/{n}",
		`public."it's picked"`: "Ware house.bins/{aisle}/{bin}",
		"public.hens":          "hens/{id}",
		"public.eggs":          "hens/{hen}",
	})
	grant := s.acquire("stores/1/drafts/17")
	d.accepts(grant, "INSERT INTO notes VALUES (5, '')")
	d.rejects(grant, "INSERT INTO notes VALUES (6, '')", fence.OutOfScope)
	d.exec(d.app, "INSERT INTO notes VALUES (6, '')")
	wantText(t, s.picket("target", "suggest", "shop"), "Every table")
}

func TestProtectWarnsOfACascadeThatNoUndoCouldFollow(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	d.exec(d.owner, `CREATE TABLE drafts (id int PRIMARY KEY); CREATE TABLE lines (id int PRIMARY KEY REFERENCES drafts ON DELETE CASCADE)`)
	s.picket("target", "add", "shop", d.url(d.owner))
	protect := func(table string) string {
		return checksOf(must(s.admin.Protect(d.ctx, "shop", wire.ProtectRequest{Resource: table, Scope: "drafts", Record: true})).Warnings)
	}
	testserver.Equal(t, "the parent's warnings", protect("drafts"), "cascade_unrecorded")
	s.acquire("drafts")
	testserver.Equal(t, "the gaps, one for each login, while the child has no protection", must(s.admin.Audit(d.ctx, "shop")).Gaps, 2)
	testserver.Equal(t, "the warnings once it has a record", protect("lines")+protect("drafts"), "")
	hold := must(s.admin.Hold(d.ctx, wire.HoldRequest{Scope: "drafts", Reason: "test"}))
	testserver.Equal(t, "the gaps that a hold names at once", hold.Coverage.Gaps, 0)
}

func TestAuditSaysWhatAnUndoWouldLack(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	s.add("shop", "drafts", d)
	s.picket("protect", "shop", "drafts", "--record")
	lacks := func() []wire.Finding {
		return slices.DeleteFunc(must(s.admin.Audit(d.ctx, "shop")).Findings, func(f wire.Finding) bool { return f.Check != "apply_login" })
	}
	wantText(t, lacks()[0].Fix, "--apply-url")
	s.picket("target", "add", "shop", d.url(d.owner), "--apply-url", d.url(d.app))
	d.exec(d.owner, fmt.Sprintf(`CREATE TABLE lines (draft int REFERENCES drafts); REVOKE ALL ON lines FROM %[1]s; REVOKE DELETE ON drafts FROM %[1]s;
		REVOKE TEMP ON DATABASE %s FROM PUBLIC; ALTER TABLE drafts ENABLE ROW LEVEL SECURITY`, d.app, d.name))
	findings := lacks()
	testserver.Equal(t, "what it lacks", len(findings), 4)
	for _, f := range findings {
		d.exec(superuser, f.Fix)
	}
	testserver.Equal(t, "what it lacks after the fixes", len(lacks()), 0)
}

func TestProtectWarnsUntilItsAdviceIsTaken(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	d.exec(d.owner, `CREATE TABLE drafts (id int PRIMARY KEY, store int NOT NULL); CREATE TABLE lines (draft_id int REFERENCES drafts)`)
	s.picket("target", "add", "shop", d.url(d.owner))
	request := wire.ProtectRequest{Resource: "lines", Scope: "stores/{draft_id->store}", ExemptMarked: []string{d.app}}
	warnings := must(s.admin.Protect(d.ctx, "shop", request)).Warnings
	testserver.Equal(t, "the warnings", checksOf(warnings), "nullable parent_index parent_unprotected")
	wantText(t, warnings[0].Detail, "draft_id")
	out, _ := s.Expect(t, 1, "audit", "shop")
	wantText(t, out, warnings[0].Fix, warnings[1].Fix, "guards against accidents only")

	d.exec(d.owner, warnings[0].Fix)
	d.exec(d.owner, warnings[1].Fix)
	s.picket("protect", "shop", "drafts", "--scope", "stores/{store}")
	testserver.Equal(t, "the warnings", checksOf(must(s.admin.Protect(d.ctx, "shop", request)).Warnings), "")
	s.awaitCoverage("stores", "full, but not for marked sessions")
}

func checksOf(findings []wire.Finding) string {
	var checks []string
	for _, f := range findings {
		checks = append(checks, f.Check)
	}
	return strings.Join(checks, " ")
}

func TestProtectKeepsOrNamesEverySetting(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	s.add("shop", "drafts", d)
	s.picket("protect", "shop", "drafts", "--mode", "observe", "--exempt-marked", d.worker)
	d.exec(d.owner, "ALTER TABLE drafts RENAME id TO number; ALTER TABLE drafts RENAME TO sketches")
	s.picket("protect", "shop", "sketches")
	testserver.Equal(t, "after the repair", s.protections("shop"), map[string]wire.Protection{
		"public.sketches": {Resource: "public.sketches", Scope: "drafts/{number}", Mode: wire.Observe, Exempt: []string{d.app}, ExemptMarked: []string{d.worker}},
	})

	// A script that was written for the first release protects the new name, and then unprotects the old.
	d.exec(d.owner, "ALTER TABLE sketches RENAME TO plans")
	_, notes := s.Expect(t, 0, "protect", "shop", "plans", "--scope", "drafts/{number}")
	wantText(t, notes, "This removed:", "the exemption of "+d.app+",", "the exemption of "+d.worker+" when marked", "observe mode", "Unprotect public.sketches")
	s.picket("unprotect", "shop", "public.sketches")
	wantError(t, d.try(d.app, "", "DELETE FROM plans"), fence.GrantRequired)

	// A column that only takes the place of a dropped one is not that column.
	d.exec(d.owner, "ALTER TABLE plans DROP number, ADD other int")
	_, refusal := s.Expect(t, 1, "protect", "shop", "plans")
	wantText(t, refusal, `no stored column "number"`)
	_, refusal = s.Expect(t, 1, "protect", "shop", "unknown")
	wantText(t, refusal, "--scope")
}
