package postgres_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// BenchmarkThroughput runs pgbench on one-row updates, with and without the
// fence in turn, and reports the median ratios. Run it with -benchtime 5x.
func BenchmarkThroughput(b *testing.B) {
	for _, fsync := range []string{"on", "off"} {
		s := newShop(b, testserver.Postgres(b, testserver.PostgresOptions{Settings: []string{"fsync=" + fsync}}))
		for _, table := range []string{"plain", "fenced"} {
			s.exec(s.owner, fmt.Sprintf("CREATE TABLE %[1]s (id int PRIMARY KEY, n int); INSERT INTO %[1]s SELECT generate_series(1, 10000), 0", table))
			s.must(os.WriteFile(s.scratch(table), fmt.Appendf(nil, "\\set id random(1, 10000)\nUPDATE %s SET n = n + 1 WHERE id = :id;\n", table), 0o644))
		}
		s.protect(wire.Protection{Resource: "fenced", Scope: "fenced/{id}", Exempt: []string{s.app}})
		grant := "PGOPTIONS=-c picket.current_grant=" + string(s.open("fenced"))
		tps := func(b *testing.B, table, login, mode string, env ...string) float64 {
			cmd := s.server.Command("pgbench", "-n", "-c", "16", "-T", "2", "-M", mode, "-U", login, "-f", s.scratch(table), s.name)
			cmd.Env = append(cmd.Env, env...)
			out, err := cmd.CombinedOutput()
			match := regexp.MustCompile(`tps = ([0-9.]+)`).FindSubmatch(out)
			if err != nil || match == nil {
				b.Fatalf("%v: %s", err, out)
			}
			n, _ := strconv.ParseFloat(string(match[1]), 64)
			return n
		}
		for _, mode := range []string{"simple", "prepared"} {
			b.Run("fsync="+fsync+"/"+mode, func(b *testing.B) {
				samples := map[string][]float64{}
				for b.Loop() {
					plain := tps(b, "plain", s.worker, mode)
					samples["unfenced-tps"] = append(samples["unfenced-tps"], plain)
					samples["fenced-ratio"] = append(samples["fenced-ratio"], tps(b, "fenced", s.worker, mode, grant)/plain)
					samples["exempt-ratio"] = append(samples["exempt-ratio"], tps(b, "fenced", s.app, mode)/plain)
				}
				for unit, values := range samples {
					b.ReportMetric(slices.Sorted(slices.Values(values))[len(values)/2], unit)
				}
			})
		}
	}
}

// BenchmarkBulk reports the time to insert one row of many.
func BenchmarkBulk(b *testing.B) {
	s := newShop(b, testserver.SharedPostgres(b))
	grant := s.open("drafts")
	statement := func(b *testing.B) string {
		return fmt.Sprintf("BEGIN; INSERT INTO drafts SELECT generate_series(100, 99 + %d); ROLLBACK", b.N)
	}
	b.Run("exempt", func(b *testing.B) { s.exec(s.app, statement(b)) })
	b.Run("fenced", func(b *testing.B) { s.accepts(grant, statement(b)) })
}

func BenchmarkObserve(b *testing.B) {
	s := newShop(b, testserver.SharedPostgres(b))
	for b.Loop() {
		s.observe()
	}
}

func BenchmarkOpenAndHold(b *testing.B) {
	s := newShop(b, testserver.SharedPostgres(b))
	for b.Loop() {
		s.wantClear(s.hold("drafts/17", s.open("drafts/17")))
	}
}
