//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

// shelves is a shop whose stock only approved rows may change.
type shelves struct {
	*site
	db                      *testserver.PostgresServer
	database, person, login string
}

func newShelves(t *testing.T) *shelves {
	slow(t)
	db := testserver.SharedPostgres(t)
	owner, applier := db.NewRole(t, "IN ROLE pg_signal_backend"), db.NewRole(t)
	s := &shelves{site: newSite(t, ""), db: db, database: db.NewDatabase(t, "OWNER "+owner), person: db.NewRole(t), login: db.NewRole(t)}
	s.sql(fmt.Sprintf(`SET ROLE %s; CREATE TABLE stock (id int PRIMARY KEY, n int, note text); CREATE TABLE log (id serial);
		INSERT INTO stock SELECT i, 10, 'classified' FROM generate_series(1, 300) i;
		CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(%d); RETURN NEW; END';
		CREATE TRIGGER pause BEFORE UPDATE ON stock FOR EACH ROW EXECUTE FUNCTION pause();
		GRANT SELECT, INSERT, UPDATE, DELETE ON stock, log TO %[3]s; GRANT USAGE ON log_id_seq TO %[3]s`, owner, pauseKey, strings.Join([]string{s.person, s.login, applier}, ", ")))
	s.Expect(t, 0, "target", "add", "db", db.URL(owner, s.database), "--apply-url", db.URL(applier, s.database))
	s.Expect(t, 0, "protect", "db", "public.stock", "--scope", "stock/{id}", "--exempt", s.person, "--record")
	s.Expect(t, 0, "policy", "set", "stock", "--require-approval")
	return s
}

func (s *shelves) sql(statements string) string { return s.db.SQL(s.t, s.database, statements) }

// rehearse runs picket rehearse as the worker, and returns all that it printed.
func (s *shelves) rehearse(exitCode int, script string, args ...string) string {
	s.t.Helper()
	cmd := s.Command(append([]string{"rehearse", "--target", "db", "--target-url", s.db.URL(s.login, s.database)}, args...)...)
	cmd.Env, cmd.Stdin = append(cmd.Env, "PICKET_TOKEN="+s.workerToken), strings.NewReader(script)
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != exitCode {
		s.t.Fatalf("picket rehearse %v ended with %d:\n%s", args, cmd.ProcessState.ExitCode(), out)
	}
	return squeeze(string(out))
}

func (s *shelves) rows(scope, statement string) wire.Rows {
	s.t.Helper()
	rows, err := s.worker.Rehearse(s.t.Context(), wire.RehearsalRequest{Target: "db", Scope: scope, WaitMs: 60_000}, func(ctx context.Context, grant fence.Grant) error {
		conn, err := pgx.Connect(ctx, s.db.URL(s.login, s.database))
		testserver.Check(s.t, err)
		defer conn.Close(ctx)
		return pgfence.Rehearse(ctx, conn, grant, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, statement)
			return err
		})
	})
	testserver.Check(s.t, err)
	return rows
}

func (s *shelves) propose(action, scope, statement string) wire.Approval {
	s.t.Helper()
	x, err := s.worker.Propose(s.t.Context(), s.rows(scope, statement).Proposal(action, "it is better"))
	testserver.Check(s.t, err)
	return x
}

func (s *shelves) approve(x wire.Approval) error {
	_, err := s.admin.ApproveProposal(s.t.Context(), x.Action, wire.ProposalApproval{Digest: x.Digest, TTLMs: 600_000, Reason: "it is right"})
	return err
}

func (s *shelves) wantState(x wire.Approval, state string) {
	s.t.Helper()
	now, err := s.admin.AwaitAction(s.t.Context(), x.Action, wire.Active, wire.MaxActionWait)
	testserver.Check(s.t, err)
	testserver.Equal(s.t, x.Action, now.State, state)
}

func TestProposedRows(t *testing.T) {
	s := newShelves(t)
	rowsOnTheCommandLine(t, s)
	rowsOfALiar(t, s)
	rowsThatChanged(t, s)
	evidence, _ := s.Expect(t, 0, "events", "--json", "--limit", "1000")
	finished, _ := s.Expect(t, 0, "action", "list", "--state", "finished", "--json")
	testserver.Contains(t, evidence+finished, "rehearsing", "public.stock")
	testserver.Omits(t, evidence+finished+s.Process.Output(), "classified")
	rowsBrokenOff(t, s)
}

func rowsOnTheCommandLine(t *testing.T, s *shelves) {
	const script = "\ufeffUPDATE stock SET n = 11, note = E'\\x1b[2J' WHERE id <= 150;\r\nINSERT INTO log DEFAULT VALUES;\r\n"
	shown := s.rehearse(0, script, "stock")
	testserver.Contains(t, shown, "150 rows in stock", "db public.stock 0 150 0", "may also have written public.log", "A trigger may write there",
		"It used public.log_id_seq",
		"~ public.stock id=1", "- n: 10", "+ n: 11", `+ note: "\x1b[2J"`, "and 50 more", "Nothing was committed")
	var all wire.Rows
	testserver.Check(t, json.Unmarshal([]byte(s.rehearse(0, script, "stock", "--json")), &all))
	testserver.Equal(t, "the rows under --json", len(all.Changes), 150)
	testserver.Contains(t, s.rehearse(77, script, "stock/1", "stock/2"), "out_of_scope")
	refusal := s.rehearse(1, script+"COMMIT", "stock")
	testserver.Contains(t, refusal, "cannot commit")
	testserver.Omits(t, refusal, "worker's token")
	testserver.Contains(t, s.rehearse(77, "SELECT pg_sleep(60)", "stock", "--lifetime", "3s"), "lifetime")
	testserver.Contains(t, s.rehearse(1, "SELECT 1", "stock", "--propose", "nothing", "--reason", "r"), "nothing to propose")
	testserver.Contains(t, s.rehearse(0, script, "stock", "--propose", "cli", "--reason", "r"), "picket action approve cli")
	testserver.Contains(t, s.rehearse(1, script, "stock", "--propose", "undecided", "--reason", "r", "--wait", "1ms"), "still proposed", "Do not rehearse it again")
	testserver.Equal(t, "the stock", s.sql(`SELECT sum(n) || ' ' || (SELECT count(*) FROM log) FROM stock`), "3000 0")

	page, _ := s.Expect(t, 0, "action", "rows", "cli", "--after", "149")
	testserver.Contains(t, page, "id=150")
	testserver.Omits(t, page, "id=149")
	s.Expect(t, 0, "action", "approve", "cli", "--reason", "it is right")
	testserver.Equal(t, "the stock", s.sql(`SELECT sum(n) FROM stock`), "3150")
	s.Expect(t, 0, "undo", "--executor", "agent-a", "--reason", "it was wrong", "--yes", "--skip-conflicts")
	s.Expect(t, 0, "action", "approve", "cli", "--reason", "it is right")
	testserver.Equal(t, "the stock after an undo and a second approval", s.sql(`SELECT sum(n) FROM stock`), "3000")
}

func rowsOfALiar(t *testing.T, s *shelves) {
	ctx := t.Context()
	honest := s.rows("stock", `DELETE FROM stock WHERE id > 1`).Proposal("lie", "it is one row")
	for _, lie := range []func(*wire.ProposalRequest){
		func(p *wire.ProposalRequest) { p.Scope = "stock/2" },
		func(p *wire.ProposalRequest) { p.Request.Body = strings.Replace(p.Request.Body, "299", "1", 1) },
		func(p *wire.ProposalRequest) {
			p.Request.Body = strings.Replace(p.Request.Body, `["stock"]`, `["stock","other"]`, 1)
		},
	} {
		request := honest
		lie(&request)
		_, err := s.worker.Propose(ctx, request)
		testserver.Is(t, err, fence.RequestMismatch)
	}
	other := s.client(createToken(t, s.PicketServer, "agent-b", "worker").Token)
	_, err := other.Propose(ctx, honest)
	testserver.Is(t, err, fence.ExecutorMismatch)
	_, err = s.admin.Approve(ctx, wire.ApprovalRequest{Action: "direct", Scope: "stock", Request: honest.Request, TTLMs: 60_000, Reason: "r"})
	testserver.Is(t, err, fence.Invalid, "picket rehearse")

	x, err := s.worker.Propose(ctx, honest)
	testserver.Check(t, err)
	honest.Action = "twice"
	_, err = s.worker.Propose(ctx, honest)
	testserver.Is(t, err, fence.KeyReused)
	s.sql(`UPDATE picket.rehearsals SET rows = replace(rows, '(2,10,', '(1,10,') WHERE action = 'lie'`)
	testserver.Is(t, s.approve(x), fence.PreconditionFailed, "not those that were proposed")
	testserver.Equal(t, "the stock", s.sql(`SELECT count(*) FROM stock`), "300")
}

func rowsThatChanged(t *testing.T, s *shelves) {
	ctx := t.Context()
	x := s.propose("stale", "stock", `UPDATE stock SET n = 0`)
	// The rows are listed in the order in which PostgreSQL came upon them, which a vacuum changes.
	first, err := s.worker.ActionRows(ctx, x.Action, wire.RowQuery{Limit: 50})
	testserver.Check(t, err)
	var spared []string
	for _, c := range first.Changes {
		spared = append(spared, *c.Key["id"])
	}
	s.db.Run(t, "psql", "-X", "-U", s.person, "-d", s.database, "-c", `UPDATE stock SET note = 'classified too' WHERE id NOT IN (`+strings.Join(spared, ", ")+`)`)
	page, err := s.admin.ActionRows(ctx, x.Action, wire.RowQuery{After: "290"})
	testserver.Check(t, err)
	testserver.Equal(t, "the page", fmt.Sprint(page.Checked, page.ConflictCount, len(page.Conflicts), len(page.Changes), page.Next == ""), "true 250 200 10 true")
	testserver.Equal(t, "the last row", *page.Changes[9].Conflict.Now["note"], "classified too")
	own, err := s.worker.ActionRows(ctx, x.Action, wire.RowQuery{After: "290"})
	if err != nil || own.Checked || own.Changes[9].Conflict != nil {
		t.Errorf("the worker is shown %+v, %v", own, err)
	}

	testserver.Is(t, s.approve(x), fence.PreconditionFailed, "someone has changed this row", "249 more")
	_, err = s.worker.ApplyProposal(ctx, x, picket.ProposeOptions{})
	testserver.Is(t, err, fence.PreconditionFailed, "a row has changed")
	testserver.Equal(t, "the stock", s.sql(`SELECT sum(n) FROM stock`), "3000")
}

func rowsBrokenOff(t *testing.T, s *shelves) {
	held, killed := s.propose("held", "stock/1", `UPDATE stock SET n = 0 WHERE id = 1`), s.propose("killed", "stock/2", `UPDATE stock SET n = 0 WHERE id = 2`)
	conn, err := pgx.Connect(t.Context(), s.db.URL(s.person, s.database))
	testserver.Check(t, err)
	_, err = conn.Exec(t.Context(), "SELECT pg_advisory_lock($1)", pauseKey)
	testserver.Check(t, err)
	applying := func(x wire.Approval) <-chan error {
		answer := make(chan error, 1)
		go func() { answer <- s.approve(x) }()
		testserver.Eventually(t, "the rows to be half written", func() bool {
			return s.sql(fmt.Sprint(`SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database WHERE datname = current_database() AND NOT granted AND objid = `, pauseKey)) == "1"
		})
		return answer
	}

	answer := applying(held)
	s.Expect(t, 0, "hold", "stock/1", "--reason", "wait", "--wait", "1m")
	testserver.Is(t, <-answer, fence.PreconditionFailed, "No row of held was applied")
	s.Expect(t, 0, "resume", "stock/1", "--reason", "go on")

	answer = applying(killed)
	s.Kill()
	<-answer
	s.Start(t)
	s.wantState(killed, wire.NotApplied)
	testserver.Check(t, conn.Close(t.Context()))
	testserver.Is(t, s.approve(killed), fence.PreconditionFailed)
	testserver.Equal(t, "the stock", s.sql(`SELECT sum(n) FROM stock`), "3000")
}
