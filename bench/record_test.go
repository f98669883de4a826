package bench

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var undoRows = flag.Int("undo-rows", 6000, "how many rows BenchmarkUndo changes")

// recordSite has a target with the tables fenced and recorded, which differ only in that.
type recordSite struct {
	*site
	database  *postgres
	workerURL string
}

func newRecordSite(b *testing.B, stores, rowsEach int) *recordSite {
	s, p := newSite(b), newPostgres(b)
	owner, worker, apply := p.NewRole(b, "IN ROLE pg_signal_backend"), p.NewRole(b), p.NewRole(b)
	database := p.NewDatabase(b, "OWNER "+owner)
	for _, table := range []string{"fenced", "recorded"} {
		p.SQL(b, database, fmt.Sprintf(`SET ROLE %s; CREATE TABLE %s (store int, id int, qty int, body text, PRIMARY KEY (store, id));
			INSERT INTO %[2]s SELECT store, id, id FROM generate_series(0, %d) store, generate_series(1, %d) id; ANALYZE %[2]s;
			GRANT SELECT, UPDATE ON %[2]s TO %[5]s, %[6]s`, owner, table, stores-1, rowsEach, worker, apply))
	}
	s.Expect(b, 0, "target", "add", "shop", p.URL(owner, database), "--apply-url", p.URL(apply, database))
	s.Expect(b, 0, "protect", "shop", "public.fenced", "--scope", "stores/{store}/{id}")
	s.Expect(b, 0, "protect", "shop", "public.recorded", "--scope", "stores/{store}/{id}", "--record")
	return &recordSite{s, p, p.URL(worker, database)}
}

// granted returns the settings of a connection that carries a new grant.
func (s *recordSite) granted(scope string) map[string]string {
	lease := must(s.client(s.workerToken).AcquireGrant(s.t.Context(), wire.AcquireRequest{Scope: scope, TTLMs: hourMs}))
	return map[string]string{"picket.current_grant": string(lease.Grant)}
}

// BenchmarkRecordedTable updates one row a transaction. The server puts each recorded one into the evidence meanwhile.
func BenchmarkRecordedTable(b *testing.B) {
	const connections, rowsEach = 16, 1000
	s := newRecordSite(b, connections, rowsEach)
	var fenced, recorded []work
	for store := range connections {
		conn := s.database.connect(s.workerURL, s.granted(fmt.Sprint("stores/", store)))
		update := func(table string) work {
			sql := "UPDATE " + table + " SET body = $3 WHERE store = $1 AND id = $2"
			return func(ctx context.Context) error { return exec(ctx, conn, sql, store, 1+rand.IntN(rowsEach), value) }
		}
		fenced, recorded = append(fenced, update("fenced")), append(recorded, update("recorded"))
	}
	compare(b, contender{name: "recorded", clients: recorded}, contender{name: "protected, no record", clients: fenced})
}

// BenchmarkUndo zeroes a column of every row, holds the work and undoes it. The undo's time includes its plan.
func BenchmarkUndo(b *testing.B) {
	s := newRecordSite(b, 1, *undoRows)
	timed := func(do func()) time.Duration {
		began := time.Now()
		do()
		return time.Since(began).Round(time.Millisecond)
	}
	command := func(args ...string) func() {
		return func() { testserver.Output(b, s.Command(append(args, "--reason", "benchmark")...)) }
	}
	for b.Loop() {
		conn := s.database.connect(s.workerURL, s.granted("stores"))
		update := timed(func() { must(conn.Exec(b.Context(), "UPDATE recorded SET qty = 0")) })
		hold := timed(command("hold", "stores"))
		undo := timed(command("undo", "stores", "--yes"))
		command("resume", "stores")()
		var wrong int
		if err := conn.QueryRow(b.Context(), "SELECT count(*) FROM recorded WHERE qty <> id").Scan(&wrong); err != nil || wrong > 0 {
			b.Fatalf("%d rows are not restored: %v", wrong, err)
		}
		fmt.Printf("%d rows: the update took %v, the hold %v and the undo %v, %.1f times the update\n", *undoRows, update, hold, undo, float64(undo)/float64(update))
	}
}
