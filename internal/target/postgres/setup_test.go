package postgres_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/postgres"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

func TestNoErrorOrAddressShowsAPassword(t *testing.T) {
	const secret = "hunter2"
	port := testserver.FreePort(t)
	for _, form := range []string{
		"postgres://u:hunter2@HOST/db", "postgresql://u@HOST/db?password=hunter2", "postgres://u@HOST/db?sslpassword=hunter2&sslmode=odd",
		"postgres://u:12/hunter2@HOST/db", "postgres://u:12?hunter2@HOST/db", "postgres://u:12#hunter2@HOST/db",
		"postgres://u:%zzhunter2@HOST/db", "postgres://u:a@hunter2@HOST/db?connect_timeout=x", "postgres://u:a@hunter2@HOST/db",
		"postgres:u:hunter2@HOST", "password=hunter2",
	} {
		url := strings.Replace(form, "HOST", fmt.Sprint("127.0.0.1:", port), 1)
		opened, err := postgres.Driver.Open(url)
		if err == nil {
			err = opened.Setup(t.Context(), owner)
			_ = opened.Close()
		}
		if shown := fmt.Sprint(err, postgres.Driver.Redact(url)); err == nil || strings.Contains(shown, secret) {
			t.Errorf("%s: %s", form, shown)
		}
	}
	if got := postgres.Driver.Redact("postgres://u:p@db1:5432,db2:5432/shop?sslmode=require"); got != "postgres://u@db1:5432,db2:5432/shop?sslmode=require" {
		t.Errorf("got %s", got)
	}
}

func TestSetupSaysWhatIsMissing(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		d := newDatabase(t, v.shared(t))
		opened := d.driver(d.url(d.app))
		create, signal := fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s;", d.name, d.app), fmt.Sprintf("GRANT pg_signal_backend TO %s;", d.app)
		wantError(t, opened.Setup(d.ctx, owner), fence.Invalid, create, signal)
		d.exec(superuser, create+signal)

		d.exec(d.app, "CREATE SCHEMA picket; CREATE TABLE picket.mine ()")
		wantError(t, opened.Setup(d.ctx, owner), fence.Invalid, "not Picket's fence")
		d.must(opened.Uninstall(d.ctx))
		d.exec(d.app, "DROP TABLE picket.mine")
		d.must(opened.Setup(d.ctx, owner))
		wantError(t, opened.Setup(d.ctx, target.Owner{Ledger: owner.Ledger, Name: "twice"}), fence.Invalid, `already the target "shop"`)

		latin := d.server.NewDatabase(t, "TEMPLATE template0 ENCODING LATIN1")
		wantError(t, d.driver(d.server.URL(superuser, latin)).Setup(d.ctx, owner), fence.Invalid, "UTF8")
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	s.exec(s.owner, "UPDATE picket.state SET version = 5")
	_, observing := s.target.Observe(s.ctx, s.watch)
	_, installing := s.target.Install(s.ctx, s.next(target.Batch{}))
	for _, err := range []error{observing, installing, s.target.Setup(s.ctx, owner), s.target.Uninstall(s.ctx)} {
		wantError(t, err, "", "format version 5", "newer Picket")
	}
}

func TestPlanNamesWhatIsWrong(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.exec(s.owner, "CREATE VIEW recent AS SELECT * FROM drafts")
		for text, p := range map[string]wire.Protection{
			"no table":            {Resource: "Drafts2", Scope: "d"},
			"a.b.c.d":             {Resource: "a.b.c.d", Scope: "d"},
			"drafts; DROP":        {Resource: "drafts; DROP TABLE drafts", Scope: "d"},
			"NUL":                 {Resource: "a\x00", Scope: "d"},
			"for a view":          {Resource: "recent", Scope: "d"},
			"picket.grants":       {Resource: "picket.grants", Scope: "d"},
			`column "ID"`:         {Resource: "drafts", Scope: "d/{ID}"},
			`column "xmin"`:       {Resource: "drafts", Scope: "d/{xmin}"},
			"fill its segment":    {Resource: "drafts", Scope: "d-{id}"},
			"enforce or observe":  {Resource: "drafts", Scope: "d", Mode: "watch"},
			`"pg_monitor" is not`: {Resource: "drafts", Scope: "d", Exempt: []string{"pg_monitor"}},
		} {
			_, err := s.target.Plan(s.ctx, p)
			wantError(s.t, err, fence.Invalid, text)
		}
	})
}

// Picket's login owns no table here, and an administrator applies the SQL.
func TestScriptsDoWhatTheDriverWould(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		s := &shop{database: newDatabase(t, v.shared(t))}
		s.exec(superuser, "GRANT pg_signal_backend TO "+s.app)
		s.exec(s.owner, draftsTable)
		apply := func(script string, err error) {
			t.Helper()
			s.must(err)
			psql := s.server.Command("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-d", s.name)
			psql.Stdin = strings.NewReader(script)
			if out, err := psql.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
		}
		s.target = s.driver(s.url(s.app))
		apply(postgres.Driver.SetupScript(s.url(s.app)))
		s.must(s.target.Setup(s.ctx, owner))
		s.observe()
		s.install(target.Batch{Unseal: true, Reset: true})

		p := wire.Protection{Resource: "public.drafts", Scope: "drafts/{id}", Exempt: []string{s.owner}}
		wantError(t, s.target.Protect(s.ctx, p), fence.Invalid, "member of "+s.owner, "--print-sql")
		apply(target.Script(s.ctx, s.target, p, false))
		s.protect(p)
		s.wantGaps()
		s.rejects("", update17, fence.GrantRequired)
		s.accepts(s.open("drafts/17"), update17)
		apply(target.Script(s.ctx, s.target, p, true))
		s.accepts("", update17)
	})
}

func TestProtectStepsAsideForALongTransaction(t *testing.T) {
	eachShop(t, func(s *shop) {
		long := s.begin(s.app, pgx.ReadCommitted, "", update17)
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		done := make(chan error, 1)
		go func() {
			done <- s.target.Protect(ctx, wire.Protection{Resource: "public.drafts", Scope: "sketches/{id}"})
		}()
		testserver.Eventually(s.t, "the DDL to queue", func() bool {
			return s.value("SELECT count(*) FROM pg_locks WHERE relation = 'drafts'::regclass AND NOT granted") != "0"
		})
		s.exec(s.app, "SET lock_timeout = '60s'; "+update18) // queues behind the DDL, and must not wait for long
		s.must(long.Commit(s.ctx))
		s.must(<-done)
		s.accepts(s.open("sketches/17"), update17)
	})
}

func TestUninstallLosesNothingOfTheUsers(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	s.exec(s.owner, "CREATE VIEW scopes AS SELECT picket.segment(body) FROM drafts")
	wantError(t, s.target.Uninstall(s.ctx), fence.Invalid, "nothing was removed", "view public.scopes")
	s.rejects("", update17, fence.GrantRequired)
	s.exec(s.owner, "DROP VIEW scopes")
	s.must(s.target.Uninstall(s.ctx))
	s.wantValue("SELECT to_regnamespace('picket')", "")
	s.accepts("", update17)
}

func TestTheDatabasesDefaultsDoNotDisturbTheDriver(t *testing.T) {
	eachShop(t, func(s *shop) {
		for _, setting := range []string{"default_transaction_isolation = serializable", "DateStyle = German", "TimeZone = 'Asia/Kathmandu'",
			"quote_all_identifiers = on", "standard_conforming_strings = off", "search_path = picket, public", "client_encoding = LATIN1"} {
			s.exec(superuser, fmt.Sprintf("ALTER ROLE %s SET %s", s.owner, setting))
		}
		before := s.observe()
		s.target = s.driver(s.url(s.owner))
		s.must(s.target.Setup(s.ctx, owner))
		s.protect(wire.Protection{Resource: "drafts", Scope: "é/{id}"})
		if got := s.observe(); got.Boot != before.Boot || len(got.Obstacles) > 0 {
			s.t.Fatalf("the report changed from %+v to %+v", before, got)
		}
		grant := s.open("é/17")
		s.accepts(grant, "SELECT picket.enter(current_setting('picket.current_grant'), 'k'); "+update17)
		if receipt, err := target.Receipt(s.ctx, s.target, "é/17", "k"); err != nil || receipt == nil || receipt.Time.IsZero() {
			s.t.Fatalf("the receipt is %+v, %v", receipt, err)
		}
		s.begin(s.worker, pgx.RepeatableRead, grant, update17)
		s.wantClear(s.hold("é", grant))
		s.wantGaps()
	})
}

func TestAGrantDoesNotLeakThroughPgBouncer(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	pooler := testserver.PgBouncer(t, s.server, 1, s.owner, s.worker)
	s.target = s.driver(pooler.URL(s.owner, s.name))
	grant := s.open("drafts/17")
	url := pooler.URL(s.worker, s.name) + "&default_query_exec_mode=simple_protocol"
	first, second := s.dial(url), s.dial(url)
	err := pgx.BeginFunc(s.ctx, first, func(tx pgx.Tx) error {
		_, err := pgfence.Enter(s.ctx, tx, grant, "")
		s.must(err)
		s.wantValue(fmt.Sprintf("SELECT query FROM pg_stat_activity WHERE usename = '%s'", s.worker), "SELECT picket.enter($1, $2)")
		_, err = tx.Exec(s.ctx, update17)
		return err
	})
	s.must(err)
	_, err = second.Exec(s.ctx, update17)
	wantError(t, pgfence.Translate(err), fence.GrantRequired)

	// The manual warns against a session-level SET, because the next client inherits it.
	_, err = first.Exec(s.ctx, "SELECT set_config('picket.current_grant', $1, false)", string(grant))
	s.must(err)
	_, err = second.Exec(s.ctx, update17)
	s.must(err)
	s.wantClear(s.hold("drafts/17", grant))
	_, err = second.Exec(s.ctx, update17)
	wantError(t, pgfence.Translate(err), fence.ReceiverHeld)

	// It also warns against a forced user, because the fence then sees one login.
	var login string
	s.must(s.dial(pooler.URL(s.worker, "forced")).QueryRow(s.ctx, "SELECT session_user", pgx.QueryExecModeExec).Scan(&login))
	if login != s.owner {
		t.Errorf("the worker arrives as %s", login)
	}
}

func TestAMemberOfTheTablesOwnerCanProtectIt(t *testing.T) {
	eachShop(t, func(s *shop) {
		role := s.owner + "_tables"
		s.exec(superuser, fmt.Sprintf(`CREATE ROLE %[1]s ROLE %[2]s; CREATE SCHEMA sales AUTHORIZATION %[1]s; SET ROLE %[1]s; SET search_path = sales;
			%[3]s; GRANT USAGE ON SCHEMA sales TO PUBLIC; GRANT INSERT ON stock TO %[4]s`, role, s.owner, stockTable, s.worker))
		s.protect(wire.Protection{Resource: "sales.stock", Scope: "stock/{store}"})
		s.exec(superuser, "SET ROLE "+role+"; CREATE TABLE sales.stock_2 PARTITION OF sales.stock FOR VALUES IN (2)")
		s.wantGaps()
		s.rejects("", "INSERT INTO sales.stock VALUES (2)", fence.GrantRequired)
		s.accepts(s.open("stock/2"), "INSERT INTO sales.stock VALUES (2)")
	})
}

func TestProtectGivesUpWithoutAChange(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for every attempt")
	}
	t.Parallel()
	s := newShop(t, testserver.SharedPostgres(t))
	long := s.begin(s.app, pgx.ReadCommitted, "", update18)
	wantError(t, s.target.Protect(s.ctx, wire.Protection{Resource: "drafts", Scope: "sketches/{id}"}), fence.Unavailable, "long transaction", "public.drafts")
	s.must(long.Commit(s.ctx))
	s.wantClear(s.observe().Obstacles)
	s.accepts(s.open("drafts/17"), update17)
}

func TestLogicalReplicationNeedsAnExemption(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a server")
	}
	t.Parallel()
	s := newShop(t, versions[0].private(t, "wal_level=logical", "wal_retrieve_retry_interval=100ms"))
	s.server.SQL(t, "postgres", "CREATE TABLE drafts (id int PRIMARY KEY, body text); CREATE PUBLICATION feed FOR ALL TABLES")
	s.server.SQL(t, "postgres", "SELECT pg_create_logical_replication_slot('feed', 'pgoutput')")
	s.exec(superuser, fmt.Sprintf("CREATE SUBSCRIPTION feed CONNECTION '%s' PUBLICATION feed WITH (create_slot = false, copy_data = false)", s.server.URL(superuser, "postgres")))
	s.server.SQL(t, "postgres", "INSERT INTO drafts VALUES (1)")
	testserver.Eventually(t, "the rejection", func() bool { return len(s.observe().Rejections) > 0 })
	s.wantValue("SELECT count(*) FROM drafts", "2")
	s.protect(wire.Protection{Resource: "drafts", Scope: "drafts/{id}", Exempt: []string{superuser}})
	testserver.Eventually(t, "the row", func() bool { return s.value("SELECT count(*) FROM drafts") == "3" })
}
