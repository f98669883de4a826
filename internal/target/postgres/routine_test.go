package postgres_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// A chore is something that a database's administrator does. In its texts $target, $owner, $worker, $app and
// $db stand for names, and $url for the URL of Picket's login.
type chore struct {
	// name begins its row in the manual.
	name string
	// do has SQL for a superuser, one item for each transaction. With act there is more to it.
	do  []string
	act func(*office)
	// says is what the target's state or its audit must then say, and mend what sets it right: picket's commands, or SQL.
	says string
	mend []string
	// renamed has old and new text for the worker's statements.
	renamed []string
	// old starts it on a server of its own, of the oldest version.
	old bool
}

const (
	repairAll = "picket protect $target public.*"
	addAgain  = "picket target add $target $url"
	admit     = "picket admit --target $target --reason test"
	// closeDatabase is for what PostgreSQL refuses while Picket is connected.
	closeDatabase = `\postgres ALTER DATABASE $db ALLOW_CONNECTIONS false`
	endSessions   = `\postgres SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '$db'`
	newTablespace = `\postgres CREATE TABLESPACE $target LOCATION ''`
)

var chores = []chore{
	{name: "`VACUUM`", do: []string{"VACUUM (FULL, FREEZE, ANALYZE)", "CLUSTER drafts USING drafts_pkey", "CLUSTER picket.grants USING grants_pkey", "REINDEX DATABASE CONCURRENTLY $db"}},
	{name: "`SET TABLESPACE`", do: []string{newTablespace, "ALTER TABLE ALL IN TABLESPACE pg_default SET TABLESPACE $target"}},
	{name: "`SET TABLESPACE`", do: []string{newTablespace, closeDatabase, endSessions, `\postgres ALTER DATABASE $db SET TABLESPACE $target`, `\postgres ALTER DATABASE $db ALLOW_CONNECTIONS true`}},
	{name: "`SET LOGGED`", do: []string{"ALTER TABLE lines SET UNLOGGED", "ALTER TABLE lines SET LOGGED", "ALTER TABLE picket.grants SET UNLOGGED; ALTER TABLE picket.grants SET LOGGED"}},
	{name: "Resetting every sequence", do: []string{"SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'"}},
	{name: "Adding or dropping other columns", do: []string{"ALTER TABLE drafts ADD price int DEFAULT random() * 9, DROP spare, ALTER body TYPE varchar(99)"}},
	{name: "Changing a scope column's type", do: []string{"ALTER TABLE drafts ALTER id TYPE bigint; ALTER TABLE lines ALTER draft_id TYPE bigint"}},
	{name: "Changing a scope column's type", do: []string{"ALTER TABLE drafts ALTER store TYPE text"}, says: "another type", mend: []string{repairAll}},
	{name: "Renaming a table", do: []string{"ALTER TABLE drafts RENAME TO sketches"}, says: "renamed", mend: []string{repairAll}, renamed: []string{"drafts", "sketches"}},
	{name: "Renaming a table", do: []string{"ALTER TABLE drafts RENAME store TO shop; ALTER TABLE lines RENAME draft_id TO draft"}, says: "renamed", mend: []string{repairAll}},
	{name: "Renaming a table", do: []string{"ALTER SCHEMA public RENAME TO sales"}, says: "renamed", mend: []string{"picket protect $target sales.*"}, renamed: []string{"public.", "sales."}},
	{
		name: "Replacing a table", says: "missing", mend: []string{repairAll, "DROP TABLE old_lines"},
		do: []string{"SET ROLE $owner; ALTER TABLE lines RENAME TO old_lines; CREATE TABLE lines AS TABLE old_lines; ALTER TABLE lines ADD FOREIGN KEY (draft_id) REFERENCES drafts"},
	},
	{name: "Dropping a table", do: []string{"DROP TABLE lines"}, says: "unprotect", mend: []string{"picket unprotect $target public.lines"}, renamed: []string{"public.lines", "public.stock"}},
	{
		name: "Dropping a foreign key", do: []string{"ALTER TABLE lines DROP CONSTRAINT lines_draft_id_fkey; ALTER TABLE lines ADD CONSTRAINT again FOREIGN KEY (draft_id) REFERENCES drafts NOT VALID"},
		says: "not validated", mend: []string{"ALTER TABLE lines VALIDATE CONSTRAINT again"},
	},
	{name: "Row security", do: []string{"ALTER TABLE drafts ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY open ON drafts TO $worker, $app USING (true)"}, says: "BYPASSRLS", mend: []string{"ALTER ROLE $owner BYPASSRLS"}},
	{name: "Creating, attaching or detaching", do: []string{"SET ROLE $owner; ALTER TABLE stock DETACH PARTITION stock_1; ALTER TABLE stock ATTACH PARTITION stock_1 FOR VALUES IN (1); CREATE TABLE stock_2 PARTITION OF stock FOR VALUES IN (2)"}},
	{name: "Creating, attaching or detaching", do: []string{"SET ROLE $owner; CREATE TABLE stock_2 PARTITION OF stock FOR VALUES IN (2)", "ALTER TABLE stock DETACH PARTITION stock_2 CONCURRENTLY"}, says: "no protection, and no hold stops that: public.stock_2", mend: []string{"DROP TABLE stock_2"}},
	{name: "`DISABLE TRIGGER`", do: []string{"ALTER TABLE drafts DISABLE TRIGGER ALL; ALTER TABLE drafts ENABLE TRIGGER ALL"}, says: "not ENABLE ALWAYS", mend: []string{repairAll}},
	{name: "Renaming an exempt login", do: []string{"ALTER ROLE $app RENAME TO $app_new"}, act: func(o *office) { o.app += "_new" }, says: "does not exist", mend: []string{repairAll + " --exempt $app"}},
	{name: "Renaming the database", do: []string{closeDatabase, endSessions, `\postgres ALTER DATABASE $db RENAME TO $db_new`, `\postgres ALTER DATABASE $db_new ALLOW_CONNECTIONS true`}, act: func(o *office) { o.name += "_new" }, says: "picket target add", mend: []string{addAgain}},
	{name: "Renaming the database", do: []string{"ALTER ROLE $owner RENAME TO $owner_new", endSessions}, act: func(o *office) { o.owner += "_new" }, says: "picket target add", mend: []string{addAgain}},
	{name: "Giving tables to another owner", do: []string{"CREATE ROLE $target ROLE $owner; GRANT CREATE ON SCHEMA public TO $target; ALTER TABLE stock OWNER TO $target"}, says: "cannot add a partition", mend: []string{repairAll, "SET ROLE $target; CREATE TABLE stock_2 PARTITION OF stock FOR VALUES IN (2)"}},
	{name: "`REASSIGN OWNED`", do: []string{"CREATE ROLE $target; REASSIGN OWNED BY $owner TO $target"}, says: "GRANT $target TO $owner;", mend: []string{"GRANT $target TO $owner"}},
	{
		name: "`DROP OWNED`", do: []string{"CREATE ROLE $target ROLE $owner; ALTER TABLE drafts OWNER TO $target; ALTER TABLE lines OWNER TO $target; ALTER TABLE stock OWNER TO $target; ALTER TABLE stock_1 OWNER TO $target",
			"DROP OWNED BY $owner CASCADE; GRANT ALL ON DATABASE $db TO $owner"},
		says: "picket target add", mend: []string{addAgain, admit, repairAll},
	},
	{name: "`REVOKE`", do: []string{"REVOKE ALL ON SCHEMA picket FROM PUBLIC"}, says: "GRANT USAGE ON SCHEMA picket TO $worker;", mend: []string{"GRANT USAGE ON SCHEMA picket TO $worker"}},
	{name: "`REVOKE`", do: []string{"REVOKE ALL ON ALL FUNCTIONS IN SCHEMA picket FROM PUBLIC"}, says: "GRANT EXECUTE ON FUNCTION picket.lock_grant TO $app;", mend: []string{"GRANT EXECUTE ON FUNCTION picket.lock_grant, picket.enter TO $app, $worker"}},
	{name: "`GRANT ALL`", do: []string{"GRANT ALL ON drafts TO $worker"}, says: "REVOKE TRIGGER ON public.drafts FROM $worker;", mend: []string{"REVOKE TRIGGER ON drafts FROM $worker"}},
	{name: "Settings of a role", do: []string{"ALTER DATABASE $db SET default_transaction_read_only = on", endSessions}, mend: []string{addAgain, repairAll}},
	{name: "Settings of a role", do: []string{`ALTER ROLE $owner SET default_transaction_read_only = on; ALTER ROLE $owner SET idle_session_timeout = '100ms'; ALTER ROLE $owner SET lock_timeout = '1ms';
		ALTER ROLE $owner SET transaction_timeout = '1min'; ALTER ROLE $owner SET array_nulls = off; ALTER ROLE $owner SET bytea_output = escape; ALTER ROLE $owner SET check_function_bodies = off;
		ALTER DATABASE $db SET session_replication_role = replica; ALTER DATABASE $db SET default_transaction_isolation = serializable; ALTER DATABASE $db SET search_path = ''`, endSessions}, mend: []string{addAgain, repairAll}},
	{name: "An event trigger", do: []string{"CREATE FUNCTION frozen() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'frozen'; END $$; CREATE EVENT TRIGGER frozen ON ddl_command_start EXECUTE FUNCTION frozen()"}, mend: []string{addAgain, repairAll}},
	{name: "A publication", do: []string{"CREATE PUBLICATION feed FOR ALL TABLES"}, says: "FOR TABLES IN SCHEMA"},
	{name: "Moving to a new server", do: []string{repairAll + " --exempt postgres"}, act: (*office).replicate, mend: []string{addAgain}},
	{name: "A subscription", act: (*office).subscribe, says: "--exempt postgres", mend: []string{repairAll + " --exempt postgres", "DROP SUBSCRIPTION feed"}},
	{name: "Dump and restore", act: func(o *office) { o.replaceByDump() }},
	{name: "Dump and restore", act: func(o *office) { o.replaceByDump("--no-acl") }, mend: []string{"GRANT SELECT, UPDATE ON drafts, lines, stock TO $worker, $app"}},
	{name: "A restore with `--no-owner`", act: func(o *office) { o.replaceByDump("--no-owner") }, says: "--role $owner", mend: []string{"restore --no-owner --role $owner"}},
	{name: "A restore with `--schema-only`", act: func(o *office) { o.replaceByDump("--schema-only") }, says: "picket target add", mend: []string{addAgain, admit, repairAll, "SET SESSION AUTHORIZATION $app; " + officeRows}},
	{name: "`pg_upgrade`", old: true, act: (*office).upgrade},
}

const (
	officeTables = `CREATE TABLE drafts (id int PRIMARY KEY, spare int, store int NOT NULL, body text, UNIQUE (id, store));
		CREATE TABLE lines (id int PRIMARY KEY, draft_id int NOT NULL REFERENCES drafts, body text);
		CREATE TABLE stock (store int PRIMARY KEY, body text) PARTITION BY LIST (store); CREATE TABLE stock_1 PARTITION OF stock FOR VALUES IN (1);`
	officeRows = `INSERT INTO drafts (id, store) VALUES (17, 1); INSERT INTO lines VALUES (1, 17); INSERT INTO stock VALUES (1)`
)

// office is a protected database on which one chore is done.
type office struct {
	*database
	site   *site
	target string
}

// After each chore a grant that was open before it writes again, and a hold stops it. Where that takes
// a person, Picket must first have said so.
func TestRoutineAdministration(t *testing.T) {
	t.Parallel()
	s, shared := newSite(t), versions[0].private(t, "wal_level=logical", "wal_retrieve_retry_interval=50ms", "allow_in_place_tablespaces=on")
	manual := string(must(os.ReadFile("../../../docs/postgres-admin.md")))
	for i, c := range chores {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if !strings.Contains(manual, "\n| "+c.name) {
				t.Error("the manual has no row for it")
			}
			server := shared
			if c.old {
				server = versions[1].private(t)
			}
			own := *s
			own.t = t
			o := &office{database: newDatabase(t, server), site: &own, target: fmt.Sprint("office", i)}
			o.open()
			grant := own.acquire(o.target + "/1")
			o.must(o.write(o.worker, grant, nil))
			o.wantNoGaps()

			o.run(c.do...)
			if c.act != nil {
				c.act(o)
			}
			if c.says != "" {
				o.awaitWords(c.says)
			}
			o.run(c.mend...)
			o.await("the grant to write", func() error { return o.write(o.worker, grant, c.renamed) })
			o.must(o.write(o.app, "", c.renamed))
			testserver.Equal(t, "containment", must(own.admin.Hold(o.ctx, wire.HoldRequest{Scope: o.target, Reason: "test", WaitMs: new(testserver.Patience.Milliseconds())})).Containment, wire.Full)
			wantError(t, o.write(o.worker, grant, c.renamed), fence.ReceiverHeld)
			o.wantNoGaps()
			o.close()
		})
	}
}

func (o *office) open() {
	o.exec(o.owner, officeTables+officeRows)
	must(o.site.admin.AddTarget(o.ctx, wire.TargetRequest{Name: o.target, TargetSource: wire.TargetSource{URL: o.url(o.owner)}}))
	for _, p := range [][2]string{{"drafts", "/{store}/{id}"}, {"lines", "/{draft_id->store}/{draft_id}"}, {"stock", "/{store}"}} {
		must(o.site.admin.Protect(o.ctx, o.target, wire.ProtectRequest{Resource: p[0], Scope: o.target + p[1], Exempt: []string{o.app}, Record: p[0] == "drafts"}))
	}
}

func (o *office) wantNoGaps() {
	o.t.Helper()
	if audit := must(o.site.admin.Audit(o.ctx, o.target)); audit.Gaps > 0 {
		o.t.Errorf("the audit finds gaps: %+v", audit.Findings)
	}
}

// close stops the server's polls of this target, and drops its database.
func (o *office) close() {
	o.run(`\postgres DROP DATABASE $db (FORCE)`)
	o.await("the target to be retired", func() error {
		_, err := o.site.admin.RetireTarget(o.ctx, o.target, wire.RetireRequest{Reason: "test"})
		return err
	})
}

func (o *office) named(text string) string {
	return strings.NewReplacer("$db", o.name, "$target", o.target, "$owner", o.owner, "$worker", o.worker, "$app", o.app, "$url", o.url(o.owner)).Replace(text)
}

// run runs picket's commands, a restore of the last dump, and SQL as a superuser: in this database, or after \postgres in that one.
func (o *office) run(steps ...string) {
	o.t.Helper()
	for _, step := range steps {
		step = o.named(step)
		if statements, ok := strings.CutPrefix(step, `\postgres `); ok {
			elsewhere := *o.database
			elsewhere.name = "postgres"
			elsewhere.exec(superuser, statements)
		} else if command, ok := strings.CutPrefix(step, "picket "); ok {
			o.site.picket(strings.Fields(command)...)
		} else if flags, ok := strings.CutPrefix(step, "restore "); ok {
			o.restoreInPlace(strings.Fields(flags)...)
		} else {
			o.exec(superuser, step)
		}
	}
}

// write changes a row of each table in one transaction, and fails unless they are all there.
func (o *office) write(login string, grant fence.Grant, renamed []string) error {
	statements := "BEGIN READ WRITE;"
	if grant != "" {
		statements += "SELECT picket.enter(current_setting('picket.current_grant'), gen_random_uuid()::text);"
	}
	for _, table := range []string{"drafts", "lines", "stock"} {
		statements += fmt.Sprintf("WITH changed AS (UPDATE public.%s SET body = 'x' RETURNING 1) SELECT 1 / count(*) FROM changed;", table)
	}
	return o.try(login, grant, strings.NewReplacer(renamed...).Replace(statements)+"COMMIT")
}

// await waits for an attempt to succeed, and shows the last failure if none does.
func (o *office) await(what string, attempt func() error) {
	o.t.Helper()
	var err error
	defer func() {
		if err != nil {
			o.t.Log(err)
		}
	}()
	testserver.Eventually(o.t, what, func() bool {
		err = attempt()
		return err == nil
	})
}

func (o *office) awaitWords(text string) {
	o.t.Helper()
	text = o.named(text)
	// The site's own client would keep trying the audit of a target that does not answer.
	once := must(picket.New(picket.Config{URLs: []string{o.site.URL}, Token: o.site.Token, RetryFor: -1}))
	defer once.Close()
	o.await("Picket to say "+text, func() error {
		said := must(o.site.admin.Target(o.ctx, o.target)).Detail
		if !strings.Contains(said, text) {
			audit, _ := once.Audit(o.ctx, o.target)
			said += fmt.Sprint(audit.Findings)
		}
		if !strings.Contains(said, text) {
			return fmt.Errorf("it says: %s", cmp.Or(said, "nothing"))
		}
		return nil
	})
}

// replaceByDump puts a restored dump in the database's place. Picket changes nothing in between, so it needs no admit.
func (o *office) replaceByDump(flags ...string) {
	o.server.Run(o.t, "pg_dump", "-Fc", "--no-sync", "-f", o.scratch("dump"), o.name)
	o.restoreInPlace(flags...)
}

func (o *office) restoreInPlace(flags ...string) {
	o.run(`\postgres CREATE DATABASE $db_restored OWNER $owner`, `\postgres REVOKE CONNECT ON DATABASE $db_restored FROM PUBLIC; GRANT CONNECT ON DATABASE $db_restored TO $worker, $app`)
	o.server.Run(o.t, "pg_restore", append(flags, "--single-transaction", "-d", o.name+"_restored", o.scratch("dump"))...)
	o.run(`\postgres DROP DATABASE $db (FORCE)`, `\postgres ALTER DATABASE $db_restored RENAME TO $db`)
}

func (o *office) subscribe() {
	source := o.server.NewDatabase(o.t)
	o.server.SQL(o.t, source, "CREATE TABLE drafts (id int PRIMARY KEY, store int); CREATE PUBLICATION feed FOR TABLE drafts")
	o.exec(superuser, fmt.Sprintf("CREATE SUBSCRIPTION feed CONNECTION '%s' PUBLICATION feed WITH (create_slot = false, enabled = false, slot_name = NONE)", o.server.URL(superuser, source)))
}

// replicate copies the database by logical replication, and then switches to the copy.
func (o *office) replicate() {
	moved := o.dumpInto("_moved", "--schema-only")
	o.run("CREATE PUBLICATION move FOR ALL TABLES", "SELECT pg_create_logical_replication_slot('move', 'pgoutput')")
	moved.exec(superuser, fmt.Sprintf("CREATE SUBSCRIPTION move CONNECTION '%s' PUBLICATION move WITH (create_slot = false)", o.url(superuser)))
	testserver.Eventually(o.t, "every table", func() bool {
		return moved.value("SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel") == "true"
	})
	moved.exec(superuser, "DROP SUBSCRIPTION move")
	o.run(`\postgres DROP DATABASE $db (FORCE)`)
	o.name = moved.name
}

// upgrade replaces the oldest server by the newest, at the same port.
func (o *office) upgrade() {
	newest := versions[0].private(o.t)
	newest.Stop()
	o.server.Stop()
	newest.Run(o.t, "pg_checksums", "--disable", "--no-sync", "-D", newest.Data)
	newest.Run(o.t, "pg_upgrade", "--link", "--no-sync", "-b", testserver.DebianPostgres, "-d", o.server.Data, "-D", newest.Data,
		"-p", fmt.Sprint(testserver.FreePort(o.t)), "-P", fmt.Sprint(testserver.FreePort(o.t)))
	newest.Port, o.server = o.server.Port, newest
	newest.Start(o.t)
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}
