package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
)

// crowd makes grants on drafts/17 and onwards, with every field that a row stores.
func (s *shop) crowd(n int) (grants []fence.Grant, entries []fence.Entry) {
	for i := range n {
		grant, entry := s.mint(fence.Scope(fmt.Sprint("drafts/", 17+i)))
		if i%2 == 1 {
			entry.Login, entry.NotAfter = s.worker, time.Now().Add(time.Hour)
		}
		grants, entries = append(grants, grant), append(entries, entry)
	}
	return grants, entries
}

func TestAHoldOnEverythingLandsAmongManyHoldsAndGrants(t *testing.T) {
	eachShop(t, func(s *shop) {
		var holds []fence.Scope
		for i := range 10_000 {
			holds = append(holds, fence.Scope(fmt.Sprint("drafts/held-", i)))
		}
		grants, entries := s.crowd(10_000)
		s.install(target.Batch{Reset: true, Open: entries, Holds: holds})
		s.accepts(grants[0], update17)

		// Sending the same state again writes no row.
		const versions = `SELECT md5(string_agg(v, ',' ORDER BY v)) FROM (SELECT xmin::text v FROM picket.grants UNION ALL SELECT xmin::text FROM picket.holds) rows`
		before := s.value(versions)
		s.install(target.Batch{Reset: true, Open: entries, Holds: holds})
		s.wantValue(versions, before)

		// Comparing each grant with each hold would pass the statement's time limit on any machine.
		s.wantClear(s.install(target.Batch{Reset: true, Holds: append(holds, fence.Root)}).Obstacles)
		s.rejects(grants[0], update17, fence.ReceiverHeld)
		s.wantValue(`SELECT count(*) FROM picket.grants`, "0")
		s.wantValue(`SELECT count(*) FROM picket.held_grants`, "10000")

		s.install(target.Batch{Holds: append(holds, "drafts/18/body")})
		s.rejects(grants[0], fmt.Sprintf(`SELECT picket.enter('%s')`, string(grants[0])), fence.StaleOrUnknownEpoch)
		s.rejects(grants[1], fmt.Sprintf(`SELECT picket.enter('%s')`, string(grants[1])), fence.ReceiverHeld)
		s.accepts(s.open("drafts/17"), update17)
	})
}

func TestALargeInstallThatFailsKeepsItsClosingsAndItsProgress(t *testing.T) {
	t.Parallel()
	s := newShop(t, testserver.SharedPostgres(t))
	old := s.open("drafts")
	grants, entries := s.crowd(target.StepSize + 1)
	s.exec(s.owner, fmt.Sprintf(`ALTER TABLE picket.grants ADD CONSTRAINT fault CHECK (epoch <> %d)`, entries[target.StepSize].Epoch))
	from := s.last.Position
	if _, err := s.target.Install(s.ctx, s.next(target.Batch{Reset: true, Open: entries})); err == nil {
		t.Fatal("the last grant was opened")
	}
	s.rejects(old, update17, fence.StaleOrUnknownEpoch)
	if at := s.observe().Position; at != from {
		t.Fatalf("an unfinished install moved the position to %v", at)
	}
	version := fmt.Sprintf(`SELECT xmin FROM picket.grants WHERE epoch = %d`, entries[0].Epoch)
	before := s.value(version)
	s.exec(s.owner, `ALTER TABLE picket.grants DROP CONSTRAINT fault`)
	s.install(target.Batch{Reset: true, Open: entries})
	s.wantValue(version, before)
	s.accepts(grants[0], update17)

	s.must(s.target.Seal(s.ctx, "emergency"))
	s.wantValue(`SELECT count(*) FROM picket.grants`, "0")
	s.observe()
	if _, err := s.target.Install(s.ctx, s.next(target.Batch{Reset: true, Open: entries})); !errors.Is(err, target.ErrConflict) {
		t.Fatalf("a large batch that does not unseal: %v", err)
	}
	s.rejects(grants[0], update17, fence.ReceiverSealed)
	s.install(target.Batch{Unseal: true, Reset: true, Open: entries})
	s.accepts(grants[0], update17)
}

func TestASealWinsAgainstAnInstallThatDoesNotEnd(t *testing.T) {
	t.Parallel()
	s := newShop(t, testserver.SharedPostgres(t))
	grant := s.open("drafts/17")
	s.accepts(grant, update17)
	install := s.begin(s.owner, pgx.ReadCommitted, "", `UPDATE picket.state SET epoch = epoch + 1; UPDATE picket.grants SET executor = executor`)
	s.must(s.driver(s.url(s.owner)).Seal(s.ctx, "emergency"))
	if install.Commit(context.Background()) == nil {
		t.Fatal("the install committed after the seal")
	}
	s.rejects(grant, update17, fence.ReceiverSealed)
}
