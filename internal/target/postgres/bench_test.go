package postgres_test

import (
	"fmt"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
)

// BenchmarkBulk reports the time to insert one row of many.
func BenchmarkBulk(b *testing.B) {
	s := newShop(b, testserver.SharedPostgres(b))
	grant := s.open("drafts")
	statement := func(b *testing.B) string {
		return fmt.Sprintf("BEGIN; INSERT INTO drafts SELECT generate_series(100, 99 + %d); ROLLBACK", b.N)
	}
	b.Run("exempt", func(b *testing.B) { s.exec(s.app, statement(b)) })
	b.Run("fenced", func(b *testing.B) { s.accepts(grant, statement(b)) })
	several := s.openSeveral("a", "b", "c", "d", "e", "f", "g", "drafts")
	b.Run("eight scopes", func(b *testing.B) { s.accepts(several, statement(b)) })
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

// BenchmarkAmongHolds reports what 10,000 holds on other rows add to a write, to a rejection and to a batch.
func BenchmarkAmongHolds(b *testing.B) {
	s := newShop(b, testserver.SharedPostgres(b))
	conn := s.connect(s.worker)
	_, err := conn.Exec(s.ctx, `SELECT set_config('picket.current_grant', $1, false), set_config('synchronous_commit', 'off', false)`, string(s.open("drafts/17")))
	s.must(err)
	for _, n := range []int{0, 10_000} {
		var holds []fence.Scope
		for i := range n {
			holds = append(holds, fence.Scope(fmt.Sprint("drafts/held-", i)))
		}
		b.Run(fmt.Sprint(n, "/install"), func(b *testing.B) {
			for b.Loop() {
				s.install(target.Batch{Holds: holds})
			}
		})
		for name, id := range map[string]int{"write": 17, "rejection": 18} {
			b.Run(fmt.Sprint(n, "/", name), func(b *testing.B) {
				for b.Loop() {
					if _, err := conn.Exec(s.ctx, `UPDATE drafts SET body = 'x' WHERE id = $1`, id); (err == nil) != (id == 17) {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
