package compat

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/postgres"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

// fillRows proposes a change to a row of its own, if the target can rehearse.
func (s *session) fillRows() {
	if p, ok := s.target.(postgresTarget); ok {
		s.RowsDigest = s.proposeRows(p)
	}
}

func (s *session) proposeRows(p postgresTarget) (digest string) {
	p.server.SQL(s.T, p.name, "SET SESSION AUTHORIZATION "+exemptLogin+"; INSERT INTO drafts VALUES (7, 0)")
	agent := s.as("agent")
	rows := must(agent.Rehearse(s.Context(), wire.RehearsalRequest{Target: "shop", Scope: "drafts/7"}, func(ctx context.Context, grant fence.Grant) error {
		return postgres.Driver.Rehearse(ctx, p.server.URL(workerLogin, p.name), grant, "UPDATE drafts SET n = 70 WHERE id = 7")
	}))(s)
	return must(agent.Propose(s.Context(), rows.Proposal("rows", "Seventy is better")))(s).Digest
}

// rowsWork approves the proposed rows.
func (s *session) rowsWork() {
	p := s.target.(postgresTarget)
	must(s.as("admin").ApproveProposal(s.Context(), "rows", wire.ProposalApproval{Digest: s.RowsDigest, TTLMs: 600_000, Reason: "Agreed"}))(s)
	testserver.Eventually(s, "the rows to be applied", func() bool { return p.server.SQL(s.T, p.name, "SELECT n FROM drafts WHERE id = 7") == "70" })
}

func TestTheThirdFormatTakesNoRehearsalUntilItIsUpgraded(t *testing.T) {
	ctx, s := t.Context(), restored(t, "shared", filepath.Join("testdata", "7d99f44", "shared"))
	p := s.target.(postgresTarget)
	f := &oldFence{session: s, database: p.database}
	f.sql(forbidUpgrade)
	f.stop = s.serve()
	f.wantFormat("3")
	_, err := f.as("agent").Rehearse(ctx, wire.RehearsalRequest{Target: "shop", Scope: "drafts/7"}, nil)
	testserver.Is(t, err, fence.Invalid, "picket target upgrade-script shop")
	several := f.acquire("agent", wire.AcquireRequest{Scope: "drafts/8", Also: fence.ScopesOf("drafts/9"), MaxRows: 5})
	must(f.as("agent").Release(ctx, several))(t)
	f.stop()

	// Even if such a grant reaches it, it covers nothing there, nor for a transaction that began before the upgrade.
	driver, grant := f.driver(), fence.NewGrant(9000, "secret")
	report := must(driver.Observe(ctx, target.Watch{}))(t)
	entry := fence.Entry{Epoch: 9000, SecretHash: grant.SecretHash(), Scope: fence.Root, Executor: "agent", Request: &fence.Request{Target: "shop", Method: target.MethodRehearse}}
	must(driver.Install(ctx, target.Batch{From: report.Position, To: report.Position, Boot: report.Boot, Open: []fence.Entry{entry}}))(t)
	f.refused("a write in format 3", errOf(p.write(t, nil, wire.GrantRequest{Scope: "drafts/1", Grant: grant}, "")), fence.OutOfScope)
	early := must(f.connect(workerLogin).BeginTx(ctx, pgx.TxOptions{}))(t)
	write := func(grant wire.GrantRequest) error {
		return errors.Join(errOf(pgfence.Enter(ctx, early, grant.Grant, "")), errOf(early.Exec(ctx, updateDraft, grant.Scope)))
	}
	testserver.Check(t, write(f.Several))
	f.sql(postgres.Driver.UpgradeScript())
	if errors.Join(write(wire.GrantRequest{Scope: "drafts/4", Grant: grant}), early.Commit(ctx)) == nil {
		t.Error("a transaction from before the upgrade committed under a rehearsal's grant")
	}

	s.Time = time.Now() // the database ends a rehearsal by its own clock
	f.serve()
	f.wantFormat("4")
	f.wantSchemaOfANewFence()
	s.RowsDigest = s.proposeRows(p)
	s.rowsWork()
}
