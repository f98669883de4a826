package postgres_test

import (
	"flag"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var undoRows = flag.Int("undo-rows", 6000, "how many rows BenchmarkUndo changes")

// BenchmarkUndo reports an undo's time as a multiple of the work's, and the most memory that the driver used for it.
func BenchmarkUndo(b *testing.B) {
	s := newBooks(b, testserver.SharedPostgres(b))
	for _, c := range []struct{ name, work, person string }{
		{"update", `UPDATE items SET qty = 0`, ""},
		{"cascade", `DELETE FROM shelves`, ""},
		{"insert", `INSERT INTO items SELECT -id, shelf, -place, qty FROM items`, ""},
		{"swap", `UPDATE items SET place = -place; UPDATE items SET place = (SELECT count(*) + 1 FROM items) + place`, ""},
		{"swaps in pairs", `DO $$ BEGIN FOR i IN 1..(SELECT count(*) FROM items) BY 20 LOOP
			UPDATE items SET place = 0 WHERE id = i; UPDATE items SET place = i WHERE id = i + 1; UPDATE items SET place = i + 1 WHERE id = i; END LOOP; END $$`, ""},
		{"new keys", `UPDATE items SET id = -id`, ""},
		{"shift", `UPDATE items SET place = place - 1`, ""},
		{"a transaction a row, one left out", `DO $$ BEGIN FOR i IN 1..(SELECT count(*) FROM items) LOOP UPDATE items SET qty = 0 WHERE id = i; COMMIT; END LOOP; END $$`, `UPDATE items SET qty = 1 WHERE id = 1`},
	} {
		b.Run(c.name, func(b *testing.B) {
			var working, undoing time.Duration
			var memory runtime.MemStats
			var peak uint64
			for b.Loop() {
				s.t = b
				s.reset()
				s.create(fmt.Sprintf(`CREATE TABLE shelves (id int PRIMARY KEY); INSERT INTO shelves SELECT generate_series(0, 99);
					CREATE TABLE items (id int PRIMARY KEY, shelf int REFERENCES shelves ON DELETE CASCADE, place int UNIQUE, qty int, name text, made timestamptz DEFAULT now());
					INSERT INTO items SELECT i, i %% 100, i, i, md5(i::text) FROM generate_series(1, %d) i; CREATE INDEX ON items (shelf); ANALYZE items, shelves`, *undoRows), "shelves", "items")
				began := time.Now()
				s.work(c.work)
				working += time.Since(began)
				s.person(c.person)
				began = time.Now()
				part, _ := s.apply(target.Undo{Selection: s.worked(), SkipConflicts: true, Progress: func(string, int64, int64) {
					runtime.ReadMemStats(&memory)
					peak = max(peak, memory.HeapAlloc)
				}})
				if undoing += time.Since(began); part.State != wire.UndoDone {
					b.Fatal(asJSON(part))
				}
			}
			b.ReportMetric(float64(undoing.Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(float64(undoing)/float64(working), "x-the-work")
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
		})
	}
}
