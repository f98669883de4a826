package postgres_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

// psql runs a statement with picket run, and returns what psql said on its standard error.
func (s *site) psql(code int, token, scope, url, statement string) string {
	s.t.Helper()
	_, stderr := s.Expect(s.t, code, "run", scope, "--token-file", token, "--wait", "1m", "--", testserver.Program(s.t, "psql"), "-X", url, "-c", statement)
	return stderr
}

func wantText(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Fatalf("want %q in: %s", text, got)
		}
	}
}

func TestAnUnchangedScriptIsFenced(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	s.add("shop", "drafts", d)
	s.token("bound", "--as", "shop="+d.worker)
	s.psql(0, "bound", "drafts/17", d.url(d.worker), update17)
	wantText(t, s.psql(1, "bound", "drafts/17", d.url(d.worker), update18), "picket: out_of_scope: ")
	wantText(t, s.psql(1, "bound", "drafts/17", d.url(d.app), update17), "picket: executor_mismatch: ")
	d.wantValue("SELECT string_agg(id || body, ' ' ORDER BY id) FROM drafts", "17x 18")
	s.awaitEvent(wire.EventRejected, func(e wire.Event) bool {
		return e.Code == fence.ExecutorMismatch && e.Target == "shop" && e.Scope == "drafts/17" && e.Subject == "public.drafts" &&
			e.Actor == "shop:"+d.app && e.Executor == "bound"
	})

	// The script pauses inside a transaction. With so long a lease, only the database stops it.
	input, typing := must2(os.Pipe())
	defer typing.Close()
	cmd := s.Command("run", "drafts/17", "--token-file", "bound", "--ttl", "1h", "--", testserver.Program(t, "psql"), "-X", "-v", "ON_ERROR_STOP=1", d.url(d.worker))
	cmd.Stdin = input
	script := testserver.Run(t, cmd)
	must(fmt.Fprintf(typing, "BEGIN;\n%s;\n", update17))
	testserver.Eventually(t, "the script's write", func() bool { return strings.Contains(script.Output(), "UPDATE 1") })
	s.hold("drafts")
	_, _ = fmt.Fprintln(typing, "COMMIT;")
	if script.ExitCode() == 0 {
		t.Errorf("the script succeeded: %s", script.Output())
	}
	d.wantValue("SELECT body FROM drafts WHERE id = 17", "x")

	d.rejects("", update17, fence.ReceiverHeld)
	s.awaitHold("drafts", func(h wire.Hold) bool { return h.LastRejection != nil && h.LastRejection.Code == fence.ReceiverHeld })
	s.resume("drafts")

	s.psql(0, "bound", "drafts/17", d.url(d.worker), "SELECT picket.enter(current_setting('picket.current_grant'), 'order 1'); "+update17)
	if got := must(s.admin.Receipt(d.ctx, "shop", "drafts/17", "order 1")); got.Executor != "bound" {
		t.Errorf("the receipt is %+v", got)
	}
	_, err := s.admin.Approve(d.ctx, wire.ApprovalRequest{Action: "a", Scope: "drafts/17", Reason: "test", TTLMs: 60000,
		Request: fence.Request{Target: "shop", Method: "PUT", Path: "drafts/17", Body: "{}"}})
	wantError(t, err, fence.Invalid, "exact request")
}

func must2[A, B any](a A, b B, err error) (A, B) { return a, must(b, err) }

func TestAPasswordFromAFileIsNeverShown(t *testing.T) {
	t.Parallel()
	const password = "hunter2hunter2"
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	withPassword := func(login string) string { return strings.Replace(d.url(login), "@", ":"+password+"@", 1) }
	_, refusal := s.Expect(t, 1, "target", "add", "shop", withPassword(d.app))
	wantText(t, refusal, "GRANT CREATE ON DATABASE", "GRANT pg_signal_backend")
	d.must(os.WriteFile(filepath.Join(s.Dir, "shop.url"), []byte(withPassword(d.owner)+"\n"), 0o600))
	shown := refusal + s.picket("target", "add", "shop", "--url-file", "shop.url") + s.picket("target", "list", "--json") +
		s.picket("events", "--json") + s.picket("target", "add", "shop", "--url-file", "shop.url", "--print-sql") + s.Process.Output()
	for _, file := range must(filepath.Glob(filepath.Join(s.Data, "*"))) {
		stored, _ := os.ReadFile(file)
		shown += string(stored)
	}
	if wantText(t, shown, d.owner+"@"); strings.Contains(shown, password) {
		t.Error("the password was shown or stored")
	}
}

func TestAMissingTriggerFailsTheAuditAndTheHold(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	s.add("shop", "drafts", d)
	s.picket("audit", "shop")
	d.exec(d.owner, "DROP TRIGGER picket_fence ON drafts")
	out, _ := s.Expect(t, 1, "audit", "shop")
	wantText(t, out, "missing", "picket protect")
	s.partialHold("drafts/17")
	s.awaitTarget("shop", func(target wire.Target) bool { return target.State == wire.Obstructed })
	s.picket("protect", "shop", "drafts", "--scope", "drafts/{id}")
	s.awaitHold("drafts/17", full)
	s.picket("audit", "shop")

	s.picket("protect", "shop", "drafts", "--scope", "drafts/{id}", "--mode", "observe")
	s.partialHold("drafts/18")
	d.accepts("", update18)
	s.awaitEvent(wire.EventWouldReject, func(e wire.Event) bool { return e.Code == fence.ReceiverHeld && e.Subject == "public.drafts" })
}

func TestAHoldWithOneOfThreeTargetsDown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	names := []string{"east", "north", "west"}
	servers := []*testserver.PostgresServer{testserver.SharedPostgres(t), testserver.SharedOldPostgres(t), testserver.Postgres(t)}
	var databases []*database
	var grants []fence.Grant
	for i, name := range names {
		databases = append(databases, newDatabase(t, servers[i]))
		s.add(name, "drafts/"+name, databases[i])
		grants = append(grants, s.acquire("drafts/"+name+"/17"))
		databases[i].accepts(grants[i], update17)
	}
	east, west := databases[0], databases[2]
	west.server.Stop()

	s.partialHold("drafts")
	s.awaitHold("drafts", func(h wire.Hold) bool {
		states := map[string]string{}
		for _, part := range h.Targets {
			states[part.Name] = part.State
		}
		return !full(h) && states["east"] == wire.Acknowledged && states["north"] == wire.Acknowledged && states["west"] == wire.Unreachable
	})
	east.rejects(grants[0], update17, fence.ReceiverHeld)
	databases[1].rejects(grants[1], update17, fence.ReceiverHeld)

	// With the hold lifted, only the scopes of the missing target stay closed.
	s.resume("drafts")
	east.accepts(s.acquire("drafts/east/17"), update17)
	_, refusal := s.Expect(t, exitUnreachable, "acquire", "drafts/west/17", "--token-file", "agent")
	wantText(t, refusal, "west")
	s.hold("drafts/north")
	s.partialHold("drafts")

	west.server.Start(t)
	if code := fence.CodeOf(west.try(west.worker, grants[2], update17)); code != fence.ReceiverSealed && code != fence.ReceiverHeld {
		t.Fatalf("the old grant at the returning target: %q", code)
	}
	s.awaitHold("drafts", full)
	s.Expect(t, exitBusy, "acquire", "drafts/west/17", "--token-file", "agent")
	s.resume("drafts")
	west.accepts(s.acquire("drafts/west/17"), update17)
	west.rejects(grants[2], update17, fence.StaleOrUnknownEpoch)
}

func TestARolloutBehindPgBouncerNeverFailsTheApplication(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	d.exec(d.owner, "CREATE TABLE drafts (id int PRIMARY KEY, n int); INSERT INTO drafts VALUES (17, 0), (18, 0)")
	pooler := testserver.PgBouncer(t, d.server, 2, d.owner, d.worker, d.app)
	dial := func(login string) *pgx.Conn {
		return d.dial(pooler.URL(login, d.name) + "&default_query_exec_mode=exec")
	}

	var writes atomic.Int64
	var stop atomic.Bool
	var application sync.WaitGroup
	defer func() { stop.Store(true); application.Wait() }()
	for i := range 4 {
		conn := dial(d.app)
		application.Go(func() {
			for ; !stop.Load(); time.Sleep(2 * time.Millisecond) {
				if _, err := conn.Exec(d.ctx, "UPDATE drafts SET n = n + 1 WHERE id = $1", 17+i%2); err != nil {
					t.Errorf("the application's write failed: %v", err)
					return
				}
				writes.Add(1)
			}
		})
	}
	step := func(do func()) {
		do()
		before := writes.Load()
		testserver.Eventually(t, "the application to write", func() bool { return writes.Load() > before+8 || t.Failed() })
	}
	write := func(grant fence.Grant) error {
		_, err := pgfence.Do(d.ctx, dial(d.worker), grant, "", func(tx pgx.Tx) error {
			_, err := tx.Exec(d.ctx, "UPDATE drafts SET n = n WHERE id = 17")
			return err
		})
		return err
	}
	var grant fence.Grant
	step(func() { s.picket("target", "add", "shop", pooler.URL(d.owner, d.name)) })
	for _, mode := range []string{wire.Observe, wire.Enforce} {
		step(func() {
			s.picket("protect", "shop", "drafts", "--scope", "drafts/{id}", "--exempt", d.app, "--mode", mode)
		})
	}
	step(func() {
		wantText(t, s.psql(2, "agent", "drafts/17", pooler.URL(d.worker, d.name), "SELECT 1"), "unsupported startup parameter")
		grant = s.acquire("drafts/17")
		d.must(write(grant))
	})
	step(func() { s.Kill(); d.must(write(grant)); s.Restart(t) })
	step(func() {
		paused := must(dial(d.worker).Begin(d.ctx))
		must(pgfence.Enter(d.ctx, paused, grant, ""))
		must(paused.Exec(d.ctx, "UPDATE drafts SET n = -1000000 WHERE id = 17"))
		if s.hold("drafts"); paused.Commit(d.ctx) == nil {
			t.Error("the paused worker committed")
		}
	})
	step(s.Kill)
	step(func() { s.Restart(t); s.awaitHold("drafts", full); wantError(t, write(grant), fence.ReceiverHeld) })
	step(func() { s.resume("drafts"); d.must(write(s.acquire("drafts/17"))) })
	step(func() { s.picket("unprotect", "shop", "drafts") })
	step(func() { s.picket("target", "remove", "shop") })
	stop.Store(true)
	application.Wait()
	d.wantValue("SELECT sum(n) FROM drafts", fmt.Sprint(writes.Load()))
	d.wantValue("SELECT to_regnamespace('picket')", "")
	t.Logf("the application made %d writes", writes.Load())
}

func TestARestoredTargetWaitsForAnOperator(t *testing.T) {
	t.Parallel()
	eachRestore(t, versions[0], func(t *testing.T, server *testserver.PostgresServer, kind restore) {
		s, d := newSite(t), newDatabase(t, server)
		s.add("shop", "drafts", d)
		grant := s.acquire("drafts/17")
		d.accepts(grant, update17)
		putBack := kind.copy(d)
		s.hold("drafts/17")
		putBack()

		d.rejects(grant, update17, fence.ReceiverSealed)
		s.awaitTarget("shop", func(target wire.Target) bool { return target.NeedsAdmission })
		s.awaitHold("drafts/17", func(h wire.Hold) bool { return !full(h) })
		s.Expect(t, exitUnreachable, "acquire", "drafts/18", "--token-file", "agent")
		d.rejects(grant, update17, fence.ReceiverSealed)

		s.picket("admit", "--target", "shop", "--reason", "test")
		s.awaitHold("drafts/17", full)
		s.resume("drafts/17")
		d.accepts(s.acquire("drafts/17"), update17)
		d.rejects(grant, update17, fence.StaleOrUnknownEpoch)
	})
}

func TestARestartOrACleanFailoverNeedsNoOperator(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	d := newDatabase(t, testserver.Postgres(t))
	s.add("shop", "drafts", d)
	ended := s.acquire("drafts/18")
	must(s.agent.Release(d.ctx, wire.GrantRequest{Scope: "drafts/18", Grant: ended}))
	grant := s.acquire("drafts/17")
	for _, outage := range []func(){
		func() { d.server.Restart(t) },
		func() { d.server.Crash(); d.server.Start(t) },
		func() {
			standby := d.baseBackup()
			d.server.Run(t, "touch", filepath.Join(standby, "standby.signal"))
			d.startOn(standby)
			d.wantValue("SELECT pg_promote()", "true")
		},
		func() {
			s.Kill()
			d.server.Restart(t)
			d.rejects(grant, update17, fence.ReceiverSealed)
			s.Start(t)
		},
	} {
		outage()
		testserver.Eventually(t, "the same grant to work again", func() bool { return d.try(d.worker, grant, update17) == nil })
		d.rejects(ended, update18, fence.StaleOrUnknownEpoch)
	}
}

func TestDrill(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		s, d := newSite(t), newDatabase(t, v.shared(t))
		s.add("shop", "drafts", d)
		working := d.begin(d.worker, pgx.RepeatableRead, s.acquire("drafts/17"), update17)
		run := func(code int, exceptions ...string) {
			t.Helper()
			out, _ := s.Expect(t, code, "drill", "shop", "--json")
			var report drill.Report
			d.must(json.Unmarshal([]byte(out), &report))
			var got []string
			for _, c := range report.Cases {
				if c.Outcome != drill.Passed {
					got = append(got, c.Name+" "+c.Outcome)
				}
			}
			if len(report.Cases) != 7 || !slices.Equal(got, exceptions) || len(report.Leftovers) > 0 {
				t.Fatalf("want all passed but %q: %s", exceptions, out)
			}
			d.wantValue(fmt.Sprintf(`SELECT count(*) FROM (SELECT datname FROM pg_database WHERE datdba = '%s'::regrole UNION ALL
				SELECT nspname FROM pg_namespace UNION ALL SELECT relname FROM pg_class) o (name) WHERE name LIKE 'picket_drill%%'`, d.owner), "0")
		}
		d.exec(d.owner, "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO "+d.worker)
		d.exec(superuser, "ALTER ROLE "+d.owner+" CREATEDB")
		run(0)
		d.must(working.Commit(d.ctx))

		d.exec(superuser, fmt.Sprintf("ALTER ROLE %[1]s NOCREATEDB; REVOKE CREATE ON DATABASE %s FROM %[1]s; GRANT ALL ON drafts TO %[3]s", d.owner, d.name, d.worker))
		run(1, "other_path failed", "restored_receiver not_run")
	})
}

func TestTheManual(t *testing.T) {
	t.Parallel()
	s, server := newSite(t), testserver.Postgres(t)
	s.picket("token", "revoke", "agent")
	s.picket("token", "create", "reader", "--role", "admin,operator,recovery", "--save")
	env := slices.DeleteFunc(s.Env(), func(v string) bool { return strings.HasPrefix(v, "PICKET_TOKEN=") })
	manual := string(must(os.ReadFile("../../../docs/postgres.md"))) + string(must(os.ReadFile("../../../docs/postgres-admin.md")))
	path := "PATH=" + strings.Join([]string{filepath.Dir(testserver.PicketBinary(t)), filepath.Dir(testserver.Program(t, "psql")), os.Getenv("PATH")}, string(os.PathListSeparator))
	for _, block := range regexp.MustCompile("(?s)```(sql|sh)\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		var out []byte
		var err error
		testserver.Eventually(t, block[2], func() bool {
			cmd := exec.Command("sh", "-e")
			if block[1] == "sql" {
				cmd = exec.Command(testserver.Program(t, "psql"), "-X", "-v", "ON_ERROR_STOP=1", "-U", superuser)
			}
			cmd.Stdin = strings.NewReader(strings.ReplaceAll(block[2], "localhost:5432", fmt.Sprint("127.0.0.1:", server.Port)))
			cmd.Dir, cmd.Env = s.Dir, append(env, path, "PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", server.Port))
			out, err = cmd.CombinedOutput()
			return err == nil || !strings.HasPrefix(block[2], "picket admit") // which needs a poll to have seen the seal
		})
		if err != nil {
			t.Fatalf("%s%v\n%s", block[2], err, out)
		}
	}
	if got := server.SQL(t, "shop", "SELECT count(*), min(quantity), to_regnamespace('picket') FROM drafts"); got != "2|13|" {
		t.Errorf("the manual left %q", got)
	}

	var tests string
	for _, file := range must(filepath.Glob("*_test.go")) {
		tests += string(must(os.ReadFile(file)))
	}
	for _, name := range regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(manual, -1) {
		if !strings.Contains(tests, "func "+name[1]+"(") {
			t.Errorf("the manual cites %s, which does not exist", name[1])
		}
	}
}
