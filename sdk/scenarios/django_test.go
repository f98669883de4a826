package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

// The example's page is run as it is written, and then the project changes as projects do.
func TestDjangoExample(t *testing.T) {
	t.Parallel()
	python, r, pg, dir := sdkProgram(t, "python3"), startRig(t), testserver.SharedPostgres(t), t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(inRepository(t, "examples/django"))))
	port, page := strconv.Itoa(pg.Port), filepath.Join(dir, "README.md")
	path := strings.Join([]string{filepath.Dir(r.binary), filepath.Dir(python), os.Getenv("PATH")}, string(filepath.ListSeparator))
	env := []string{
		"PATH=" + path, pythonPath(t), "HOME=" + dir, "XDG_CONFIG_HOME=" + dir, "PGHOST=127.0.0.1", "PGPORT=" + port,
		"PICKET_URL=" + r.url, "PICKET_TOKEN=" + r.tokens["admin"], "AGENT_TOKEN=" + r.tokens["a"],
	}
	shell := func(script string) string {
		t.Helper()
		return succeed(t, command(dir, env, "bash", "-ec", "exec 2>&1\n"+strings.ReplaceAll(script, "localhost:5432", "127.0.0.1:"+port)))
	}
	want := func(output string, lines ...string) {
		t.Helper()
		rest := output
		for _, line := range lines {
			var found bool
			if _, rest, found = strings.Cut(rest, line); !found {
				t.Fatalf("%q is missing, or out of order, in:\n%s", line, output)
			}
		}
	}
	protections := func() map[string]string {
		t.Helper()
		shop, err := r.admin.Target(t.Context(), "shop")
		must(t, err)
		scopes := map[string]string{}
		for _, p := range shop.Protections {
			scopes[strings.TrimPrefix(p.Resource, "public.")] = p.Scope
		}
		tables := strings.Fields(pg.SQL(t, "shop", "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"))
		if len(scopes) != len(tables) || slices.ContainsFunc(tables, func(name string) bool { return scopes[name] == "" }) {
			t.Fatalf("the tables are %v, and the protections %v", tables, scopes)
		}
		return scopes
	}

	setUp := pg.Command("psql", "-Xq", "-v", "ON_ERROR_STOP=1")
	setUp.Stdin = strings.NewReader(blocks(t, page, "sql")[0])
	succeed(t, setUp)
	want(shell(strings.Join(blocks(t, page, "sh"), "")), strings.Split(strings.Join(blocks(t, page, "text"), ""), "\n")...)
	if got := protections(); got["auth_user"] != "app/auth_user" || got["orders_line"] != "stores/{draft_id->store}/{draft_id}" {
		t.Fatalf("the protections are %v", got)
	}
	if lines := pg.SQL(t, "shop", "SELECT string_agg(quantity::text, ' ' ORDER BY id) FROM orders_line"); lines != "12 2" {
		t.Fatalf("the lines of north and south are %s", lines)
	}

	// The manual shows the example's own code.
	var sources string
	for _, name := range []string{"shop/settings.py", "orders/migrations/0002_protect.py", "orders/agent.py", "orders/tests.py"} {
		sources += read(t, filepath.Join(dir, name))
	}
	for _, code := range blocks(t, inRepository(t, "docs/django.md"), "python") {
		want(sources, strings.Split(code, "\n")...)
	}

	// One login for everything, marked in each transaction, with a Picket for each process.
	write(t, dir, "shop/alone.py", "from .settings import *\nDATABASES['default']['PICKET'] = {'TARGET': 'shop', 'MARK': 'transaction'}\n")
	env = append(env, "PGUSER=migrator")
	want(shell("python manage.py test --settings shop.alone --parallel 2"), "Ran 6 tests", "OK\n")

	// Renames, a new table, a replaced one and a data migration, first without an admin's token.
	write(t, dir, "orders/migrations/0003_later.py", read(t, "testdata/later_migration.py"))
	want(shell(`! PICKET_TOKEN=$AGENT_TOKEN python manage.py migrate`), "0003_later... OK", "but not their protections")
	shell("python manage.py migrate")
	if got := protections(); got["orders_order"] != "stores/{shop}/{id}" || got["orders_note"] != "app/orders_note" || got["groups"] != "app/auth_group" {
		t.Fatalf("after the migration the protections are %v", got)
	}
	want(shell(`PICKET_TOKEN=$AGENT_TOKEN picket run stores/south -- psql -U webapp shop -c "UPDATE orders_line SET quantity = 3 WHERE quantity = 4"
		picket audit shop; picket hold / --reason Test --wait 1m; picket resume / --reason Test`), "UPDATE 1", "0 gaps", "Containment: full")
	shell("python manage.py migrate orders 0002")
	if got := protections(); got["orders_draft"] != "stores/{store}/{id}" {
		t.Fatalf("after going back the protections are %v", got)
	}
}
