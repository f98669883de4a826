package ledgertest

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/testserver"
)

// BenchmarkWrites measures durable fenced writes by the size of their group,
// on 64 documents in turn.
func BenchmarkWrites(b *testing.B, backend Backend) {
	for _, group := range []int64{1, 16, 64, 512} {
		for name, key := range map[string]func(int64) string{"ordered": orderedKey, "scattered": scatteredKey} {
			b.Run(fmt.Sprintf("group=%d/keys=%s", group, name), func(b *testing.B) {
				l, _ := backend.New(b)
				writes(b, l, group, key)
			})
		}
	}
}

func writes(b *testing.B, l ledger.Ledger, group int64, key func(int64) string) {
	seq := Last(b, l)
	for b.Loop() {
		Commit(b, l, func(tx ledger.Tx) {
			for range group {
				seq++
				write(tx, draft(seq%64), seq, key(seq))
			}
		})
		OK(b, l.Tidy(false, Never))
	}
	b.ReportMetric(float64(group)*float64(b.N)/b.Elapsed().Seconds(), "writes/s")
}

// BenchmarkLongLog measures a ledger with PICKET_BENCH_EVENTS events (by default
// 200,000) on 1,000 documents, after a few beneath the scope "old".
func BenchmarkLongLog(b *testing.B, backend Backend) {
	size, err := strconv.ParseInt(cmp.Or(os.Getenv("PICKET_BENCH_EVENTS"), "200000"), 10, 64)
	OK(b, err)
	l, location := backend.New(b)
	for seq := int64(0); seq < size; {
		Commit(b, l, func(tx ledger.Tx) {
			for range 50_000 {
				if seq++; seq <= 200 {
					tx.Append(event(seq, "old/"+draft(seq)))
				} else {
					tx.Append(event(seq, draft(seq%1000)))
				}
			}
		})
	}
	for name, scope := range map[string]fence.Scope{"narrow": "drafts/17", "wide": "drafts", "old": "old"} {
		for _, newest := range []bool{false, true} {
			b.Run(fmt.Sprintf("history/%s/newest=%t", name, newest), func(b *testing.B) {
				for b.Loop() {
					events, err := l.Events(b.Context(), ledger.EventFilter{Scopes: []fence.Scope{scope}, Newest: newest, Limit: 100})
					OK(b, err)
					testserver.Equal(b, "events", len(events), 100)
				}
			})
		}
	}
	b.Run("writes", func(b *testing.B) { writes(b, l, 64, scatteredKey) })
	OK(b, l.Close())
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			OK(b, backend.Reopen(b, location).Close())
		}
	})
}
