package bench

import (
	"crypto/rand"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

// store makes clients that each own a scope. A write stores value and a receipt, if the token is still good.
type store interface {
	writer() (write, supersede work)
}

func writers(s store, n int) []work {
	return clients(n, func(int) work {
		write, _ := s.writer()
		return write
	})
}

// A comparison means nothing unless every contender does the check.
func TestEveryContenderRejectsAStaleWriter(t *testing.T) {
	testserver.Slow(t, "it starts four servers")
	for name, start := range map[string]func(testing.TB) store{
		"Picket":     func(t testing.TB) store { return newSite(t) },
		"etcd":       func(t testing.TB) store { return newEtcd(t) },
		"PostgreSQL": func(t testing.TB) store { return newPostgres(t) },
		"Redis":      func(t testing.TB) store { return newRedis(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			write, supersede := start(t).writer()
			for _, step := range []work{write, write, supersede} {
				testserver.Check(t, step(t.Context()))
			}
			if write(t.Context()) == nil {
				t.Fatal("the stale write was accepted")
			}
		})
	}
}

// inShapes runs measure on fresh servers for each shape of load: "shared" is 64 workers
// with one client, "each" is 64 workers with a client each, and "one" is one worker.
func inShapes(b *testing.B, shapes []string, measure func(b *testing.B, s *site, e *etcd, workers int)) {
	for _, shape := range shapes {
		b.Run(shape, func(b *testing.B) {
			s, e := newSite(b), newEtcd(b)
			if shape == "shared" {
				s.share()
				e.share()
			}
			measure(b, s, e, map[string]int{"shared": 64, "each": 64, "one": 1}[shape])
		})
	}
}

// BenchmarkWrites gives each of PostgreSQL's and Redis's workers a connection, in every shape.
func BenchmarkWrites(b *testing.B) {
	inShapes(b, []string{"shared", "each", "one"}, func(b *testing.B, s *site, e *etcd, n int) {
		all := []contender{
			{name: "Picket", clients: writers(s, n)},
			{name: "etcd", clients: writers(e, n)},
			{name: "PostgreSQL", clients: writers(newPostgres(b), n)},
			{name: "Redis", clients: writers(newRedis(b), n)},
		}
		if s.shared != nil {
			all = append(all, contender{name: "Picket, random keys", clients: clients(n, func(int) work {
				write, _ := s.keyedWriter(rand.Text)
				return write
			})})
		}
		compare(b, all...)
	})
}

func BenchmarkBatches(b *testing.B) {
	const n, size = 64, 100
	s, r := newSite(b), newRedis(b)
	compare(b,
		contender{name: "Picket, 100 a request", each: size, clients: clients(n, func(int) work { return s.batcher(size) })},
		contender{name: "Redis", clients: writers(r, n)},
		contender{name: "Redis, 100 a pipeline", each: size, clients: clients(n, func(int) work { return r.batcher(size) })})
}

// BenchmarkHandover counts pairs of a release and an acquire.
func BenchmarkHandover(b *testing.B) {
	inShapes(b, []string{"shared", "each"}, func(b *testing.B, s *site, e *etcd, n int) {
		compare(b,
			contender{name: "Picket", clients: clients(n, func(int) work { return s.passer() })},
			contender{name: "etcd", clients: clients(n, func(int) work { return e.passer() })})
	})
}
