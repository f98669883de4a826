package postgres_test

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

// openWithBudget opens a grant with a pool of its own, which also draws on the given ones.
func (s *shop) openWithBudget(scope fence.Scope, rows int64, shared ...fence.Pool) fence.Grant {
	s.t.Helper()
	grant, entry := s.mint(scope)
	copy(entry.Budget[:], append(shared, fence.Pool{Epoch: entry.Epoch, Rows: rows}))
	s.install(target.Batch{Open: []fence.Entry{entry}})
	return grant
}

func insertRows(table string, n int) string {
	return fmt.Sprintf("INSERT INTO %s SELECT 1, i FROM generate_series(1, %d) i", table, n)
}

func (s *shop) protectCounted() {
	s.exec(s.owner, stockTable+"; CREATE TABLE plain (store int, n int); GRANT TRUNCATE ON stock, plain TO "+s.worker)
	s.protect(wire.Protection{Resource: "stock", Scope: "stock/{store}"})
	s.protect(wire.Protection{Resource: "plain", Scope: "stock/{store}"})
}

func TestABudgetRejectsTheStatementThatWouldPassIt(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.protectCounted()
		for _, table := range []string{"plain", "stock"} {
			grant := s.openWithBudget("stock", 100)
			s.rejects(grant, insertRows(table, 101), fence.OverBudget)
			s.accepts(grant, "BEGIN; "+insertRows(table, 100)+"; ROLLBACK")
			s.accepts(grant, "BEGIN; SAVEPOINT a; "+insertRows(table, 100)+"; ROLLBACK TO a; "+insertRows(table, 40)+"; COMMIT")
			s.rejects(grant, "TRUNCATE "+table, fence.OverBudget)
			s.accepts(grant, "SET picket.lane = 'é'; SELECT picket.enter(current_setting('picket.current_grant'), 'key'); UPDATE "+table+" SET n = n")
			wantError(s.t, s.try(s.worker, grant, "DELETE FROM "+table), fence.OverBudget, "may change 100 rows")
			s.accepts(grant, "DELETE FROM "+table+" WHERE n <= 20")
			s.accepts(grant, "DELETE FROM "+table+" WHERE false")
			s.rejects(grant, insertRows(table, 1), fence.OverBudget)
			s.wantValue("SELECT count(*) FROM "+table, "20")
			s.rejects(s.openWithBudget("stock/2", 100), insertRows(table, 1), fence.OutOfScope)
		}
		if got := s.observe().Rejections[0]; got.Code != fence.OverBudget || got.Resource != "public.plain" || got.Observed {
			s.t.Errorf("the first rejection is %+v", got)
		}
	})
}

func TestChildrenShareAPoolAndTheMeterReadsIt(t *testing.T) {
	s := newShop(t, testserver.SharedPostgres(t))
	s.protectCounted()
	meter, parent := s.target.(target.Meter), fence.Pool{Epoch: 1, Rows: 30_000}
	a, b := s.openWithBudget("stock", 25_000, parent), s.openWithBudget("stock", 25_000, parent)
	s.accepts(a, insertRows("stock", 20_000)) // by the row, so over several pages of each lane
	s.rejects(a, insertRows("plain", 5001), fence.OverBudget)
	s.rejects(b, insertRows("plain", 10_001), fence.OverBudget)
	s.accepts(b, insertRows("plain", 10_000))
	s.install(target.Batch{Close: []fence.Epoch{a.Epoch()}})
	want := map[fence.Epoch]target.PoolCount{1: {Spent: 30_000, InUse: true}, a.Epoch(): {Spent: 20_000}, b.Epoch(): {Spent: 10_000, InUse: true}}
	for range 2 {
		if got := must(meter.ReadMeter(s.ctx)); !maps.Equal(got.Pools, want) || got.At != s.last.Position.Epoch {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		s.must(meter.ForgetPools(s.ctx, []fence.Epoch{1, a.Epoch(), b.Epoch()}))
		delete(want, a.Epoch())
	}
	s.rejects(b, insertRows("plain", 1), fence.OverBudget)
	s.wantValue("SELECT count(*) FROM picket.budgets", "1")
}

func TestABudgetBlocksNeitherItsOwnTransactionsNorAHold(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.protectCounted()
		grant := s.openWithBudget("stock", 64)
		paused := s.begin(s.worker, pgx.ReadCommitted, grant, insertRows("plain", 60))
		s.accepts(grant, insertRows("plain", 3))
		if err := s.try(s.worker, grant, insertRows("plain", 2)); sqlState(err) != "40001" {
			s.t.Fatalf("got %v; the paused transaction may still roll back, so this is not final", err)
		}
		s.wantClear(s.hold("stock", grant))
		if paused.Commit(s.ctx) == nil {
			s.t.Error("the paused transaction committed")
		}
	})
}

func TestRacingTransactionsSpendABudgetExactly(t *testing.T) {
	eachShop(t, func(s *shop) {
		s.protectCounted()
		const budget = 150
		grant := s.openWithBudget("stock", budget)
		var commits atomic.Int64
		var writers sync.WaitGroup
		for i := range 6 {
			conn := s.connect(s.worker)
			writers.Go(func() {
				for {
					err := pgx.BeginTxFunc(s.ctx, conn, pgx.TxOptions{IsoLevel: levels[i%len(levels)]}, func(tx pgx.Tx) (err error) {
						if _, err = pgfence.Enter(s.ctx, tx, grant, ""); err == nil {
							_, err = tx.Exec(s.ctx, insertRows([]string{"plain", "stock"}[i%2], 1))
						}
						return err
					})
					if err == nil && commits.Add(1) > budget || fence.CodeOf(pgfence.Translate(err)) == fence.OverBudget {
						return
					} else if err != nil && sqlState(err) != "40001" {
						s.t.Error(err)
						return
					}
				}
			})
		}
		writers.Wait()
		s.wantValue("(SELECT count(*) FROM plain) + (SELECT count(*) FROM stock)", fmt.Sprint(budget))
	})
}

func TestAPolicyCapsAGrantAndHoldsABusyExecutor(t *testing.T) {
	site, d := newSite(t), newDatabase(t, testserver.SharedPostgres(t))
	site.add("shop", "drafts", d)
	d.exec(d.app, "INSERT INTO drafts SELECT generate_series(100, 6099)")
	site.picket("policy", "set", "drafts", "--max-rows", "100", "--max-rows-hourly", "150")
	const some = "UPDATE drafts SET body = 'x' WHERE id BETWEEN 100 AND 179"
	grant := site.acquire("drafts")
	d.rejects(grant, "UPDATE drafts SET body = 'x'", fence.OverBudget)
	d.wantValue("SELECT count(*) FROM drafts WHERE body = 'x'", "0")
	site.awaitEvent(wire.EventRejected, func(e wire.Event) bool { return e.Code == fence.OverBudget && e.Executor == "agent" })
	d.accepts(grant, some)
	testserver.Eventually(t, "the count", func() bool { return must(site.admin.Scope(d.ctx, "drafts")).Holder.Budget.Spent == 80 })
	must(site.agent.Release(d.ctx, wire.GrantRequest{Scope: "drafts", Grant: grant}))

	grant = site.acquire("drafts")
	d.accepts(grant, some)
	_, _ = site.agent.Release(d.ctx, wire.GrantRequest{Scope: "drafts", Grant: grant}) // the hold may come first
	site.awaitEvent(wire.EventHeld, func(e wire.Event) bool { return e.Executor == "agent" && e.Actor == "picket" })
	testserver.Eventually(t, "the counts to be forgotten", func() bool {
		return d.value("(SELECT count(*) FROM picket.spent) + (SELECT count(*) FROM picket.budgets)") == "0"
	})
}
