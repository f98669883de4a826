package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/wire"
)

// bareTrigger is the least that any fence must do for a row. It checks nothing.
const bareTrigger = `CREATE FUNCTION bare() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	DECLARE
		claimed bigint := split_part(current_setting('picket.current_grant'), '.', 1);
		scratch text := pg_advisory_xact_lock_shared(claimed);
	BEGIN
		SELECT scope INTO scratch FROM picket.grants WHERE epoch = claimed;
		RETURN NULL;
	END $$;
	CREATE TRIGGER bare AFTER UPDATE ON bare FOR EACH ROW EXECUTE FUNCTION bare()`

// shop is a database that is a target of a site.
type shop struct {
	*site
	server                       *postgres
	database, owner, worker, app string
}

func newShop(b *testing.B) shop {
	p := newPostgres(b)
	s := shop{site: newSite(b), server: p, owner: p.NewRole(b, "IN ROLE pg_signal_backend"), worker: p.NewRole(b), app: p.NewRole(b)}
	s.database = p.NewDatabase(b, "OWNER "+s.owner)
	s.Expect(b, 0, "target", "add", "shop", p.URL(s.owner, s.database))
	return s
}

func (s shop) sql(statements string) {
	s.server.SQL(s.t, s.database, "SET ROLE "+s.owner+"; "+statements)
}

// BenchmarkProtectedTable updates one row a transaction, in a table with Picket's fence and in one without.
func BenchmarkProtectedTable(b *testing.B) { updateTables(b, 16, 1000, 1) }

// BenchmarkProtectedBulk updates 5,000 rows a transaction.
func BenchmarkProtectedBulk(b *testing.B) { updateTables(b, 2, 5000, 5000) }

func updateTables(b *testing.B, connections, rowsEach, atOnce int) {
	s := newShop(b)
	for _, table := range []string{"plain", "fenced", "exempt", "counted", "bare"} {
		s.sql(fmt.Sprintf(`CREATE TABLE %s (store int, id int, body text, PRIMARY KEY (store, id));
			INSERT INTO %[1]s SELECT store, id FROM generate_series(0, %d) store, generate_series(0, %d) id;
			GRANT SELECT, UPDATE ON %[1]s TO %[4]s, %[5]s`, table, connections-1, rowsEach-1, s.worker, s.app))
		if table != "plain" && table != "bare" {
			s.Expect(b, 0, "protect", "shop", table, "--scope", table+"/{store}/{id}", "--exempt", s.app)
		}
	}
	s.sql(bareTrigger)
	s.Expect(b, 0, "policy", "set", "counted", "--max-rows", "1000000000")
	c := s.client(s.workerToken)
	updater := func(table, login string) []work {
		return clients(connections, func(store int) work {
			settings := map[string]string{}
			if login == s.worker {
				settings["picket.current_grant"] = string(must(c.AcquireGrant(b.Context(), wire.AcquireRequest{Scope: fmt.Sprint(table, "/", store), TTLMs: hourMs})).Grant)
			}
			conn, sql := s.server.connect(s.server.URL(login, s.database), settings), "UPDATE "+table+" SET body = $2 WHERE store = $1"
			if atOnce == 1 {
				return func(ctx context.Context) error {
					return exec(ctx, conn, sql+" AND id = $3", store, value, rand.IntN(rowsEach))
				}
			}
			return func(ctx context.Context) error {
				_, err := conn.Exec(ctx, sql, store, value)
				return err
			}
		})
	}
	compare(b,
		contender{name: "protected", clients: updater("fenced", s.worker), each: atOnce},
		contender{name: "unfenced", clients: updater("plain", s.worker), each: atOnce},
		contender{name: "a bare lock and look-up", clients: updater("bare", s.worker), each: atOnce},
		contender{name: "protected, exempt login", clients: updater("exempt", s.app), each: atOnce},
		contender{name: "protected, with a budget", clients: updater("counted", s.worker), each: atOnce})
}

// processorTime is what the database's processes have used, those that have ended included. It needs Linux.
func (p *postgres) processorTime() (total time.Duration) {
	pid := strconv.Itoa(p.Process.Pid())
	for _, process := range append(strings.Fields(string(must(os.ReadFile("/proc/"+pid+"/task/"+pid+"/children")))), pid) {
		stat, _ := os.ReadFile("/proc/" + process + "/stat") // it may just have ended
		if _, fields, ok := strings.Cut(string(stat), ") "); ok {
			for _, ticks := range strings.Fields(fields)[11:15] {
				total += time.Duration(must(strconv.Atoi(ticks))) * 10 * time.Millisecond
			}
		}
	}
	return total
}

// BenchmarkTargetGrowth reports what polls and handovers cost a database with one protected table, and with 300.
func BenchmarkTargetGrowth(b *testing.B) {
	s := newShop(b)
	passers := clients(64, func(int) work { return s.passer() })
	fmt.Printf("\n%-18s %9s %9s %28s\n", b.Name(), "a second", "p50", "the database's processor")
	for table := 1; table <= 300; table++ {
		s.sql(fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY)", table))
		s.Expect(b, 0, "protect", "shop", fmt.Sprint("t", table), "--scope", "drafts/{id}", "--exempt", s.app)
		if table != 1 && table != 300 {
			continue
		}
		s.server.SQL(b, s.database, "VACUUM ANALYZE") // or the database would do that during the measurement
		period, before := time.Duration(*rounds)**turn, s.server.processorTime()
		time.Sleep(time.Minute) // the server audits a target twice in that time
		fmt.Printf("  %3d tables, idle %36.1f%% of a core\n", table, 100*float64(s.server.processorTime()-before)/float64(time.Minute))
		for _, workers := range []int{1, 64} {
			before := s.server.processorTime()
			l := drive(b, passers[:workers], after(period))
			each := (s.server.processorTime() - before) / time.Duration(len(l))
			fmt.Printf("  %3d tables, %2d workers %9.0f %9v %12v a handover\n", table, workers, float64(len(l))/period.Seconds(), l.at(.5), each.Round(time.Microsecond))
		}
		began := time.Now()
		s.Expect(b, 0, "hold", "drafts/held", "--reason", "benchmark")
		fmt.Printf("  %3d tables, picket hold until full %v\n", table, time.Since(began).Round(time.Millisecond))
	}
	b.ReportMetric(0, "ns/op")
}
