package postgres_test

import (
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// BenchmarkProposedRows reports how long it takes to rehearse an update, to compare its rows with the table, and to apply them.
func BenchmarkProposedRows(b *testing.B) {
	s := newBooks(b, testserver.SharedPostgres(b))
	for _, rows := range []int{1, wire.MaxRehearsedChanges} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			s.t = b
			s.reset()
			s.create(fmt.Sprintf(`CREATE TABLE items (id int PRIMARY KEY, qty int, name text, made timestamptz DEFAULT now());
				INSERT INTO items SELECT i, i, md5(i::text) FROM generate_series(1, %d) i; ANALYZE items`, rows), "items")
			spent := map[string]time.Duration{}
			timed := func(stage string, work func()) {
				began := time.Now()
				work()
				spent[stage] += time.Since(began)
			}
			for b.Loop() {
				epoch, err := s.epoch, error(nil)
				timed("rehearse", func() { epoch, err = s.tryRehearsal(`UPDATE items SET qty = qty + 1`) })
				s.must(err)
				for stage, state := range [...]string{wire.UndoPlanned, wire.UndoDone} {
					timed([]string{"compare", "apply"}[stage], func() {
						if part := s.applyRows(s.rehearsal(epoch), rand.Text(), state == wire.UndoDone); part.State != state {
							b.Fatal(asJSON(part))
						}
					})
				}
			}
			for stage, total := range spent {
				b.ReportMetric(total.Seconds()*1000/float64(b.N), stage+"-ms")
			}
		})
	}
}
