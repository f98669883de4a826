package scenarios

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// TestRehearsals runs each SDK's tests of rehearsals, and then its part of their page.
func TestRehearsals(t *testing.T) {
	t.Parallel()
	python, node, r, pg := sdkProgram(t, "python3"), sdkProgram(t, "node"), startRig(t), testserver.SharedPostgres(t)
	database, worker, applier := pg.NewDatabase(t), pg.NewRole(t), pg.NewRole(t)
	pg.SQL(t, database, `CREATE TABLE drafts (id serial PRIMARY KEY, store text NOT NULL, quantity integer NOT NULL); CREATE TABLE log (line text);
		INSERT INTO drafts (store, quantity) VALUES ('bremen', 12); GRANT USAGE ON drafts_id_seq TO PUBLIC;
		GRANT SELECT, INSERT, UPDATE, DELETE ON drafts, log TO `+worker+", "+applier)
	_, err := r.admin.AddTarget(t.Context(), wire.TargetRequest{Name: "shop", TargetSource: wire.TargetSource{URL: pg.URL("postgres", database)}, Apply: wire.TargetSource{URL: pg.URL(applier, database)}})
	must(t, err)
	_, err = r.admin.Protect(t.Context(), "shop", wire.ProtectRequest{Resource: "drafts", Scope: "drafts/{store}", Record: true})
	must(t, err)
	defer r.decideProposals(t)()

	// Every statement goes through a pooler, which gives each transaction any session.
	env := append(r.env(), pythonPath(t), "DATABASE_URL="+testserver.PgBouncer(t, pg, 4, worker).URL(worker, database))
	page, typescript := inRepository(t, "docs/postgres-proposals.md"), inRepository(t, "sdk/typescript")
	succeed(t, command(inRepository(t, "sdk/python"), env, python, "-m", "pytest", "-q", "tests_rehearsals"))
	succeed(t, command(typescript, env, node, vitest("--config", filepath.Join("test", "rehearsals", "vitest.config.mjs"))...))
	succeed(t, command(t.TempDir(), env, python, "-c", blocks(t, page, "python")[0]))
	testserver.Equal(t, "the quantity from Python", pg.SQL(t, database, "SELECT quantity FROM drafts WHERE store = 'bremen'"), "30")
	succeed(t, command(typescript, env, node, "--input-type=module", "-e", blocks(t, page, "ts")[0]))
	testserver.Equal(t, "the quantity from TypeScript", pg.SQL(t, database, "SELECT quantity FROM drafts WHERE store = 'bremen'"), "36")
}

// decideProposals plays a merchant who declines the proposals whose names begin with "no", and approves the others.
func (r *rig) decideProposals(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var deciding sync.WaitGroup
	deciding.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			inbox, _ := r.admin.Approvals(ctx, wire.ListQuery{State: wire.Proposed})
			for _, x := range inbox.Approvals {
				var err error
				if strings.HasPrefix(x.Action, "no") {
					_, err = r.admin.Decline(ctx, x.Action, "too many")
				} else {
					_, err = r.admin.ApproveProposal(ctx, x.Action, wire.ProposalApproval{Digest: x.Digest, TTLMs: 600_000, Reason: "fine"})
				}
				if err != nil && ctx.Err() == nil {
					t.Errorf("deciding on %s: %v", x.Action, err)
				}
			}
		}
	})
	return func() {
		cancel()
		deciding.Wait()
	}
}
