package bench

import (
	"crypto/rand"
	"fmt"
	"testing"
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
	if testing.Short() {
		t.Skip("it starts four servers")
	}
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
				if err := step(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			if write(t.Context()) == nil {
				t.Fatal("the stale write was accepted")
			}
		})
	}
}

func BenchmarkWrites(b *testing.B) {
	for _, n := range []int{1, 64} {
		b.Run(fmt.Sprint("clients=", n), func(b *testing.B) {
			s := newSite(b)
			compare(b,
				contender{name: "Picket", clients: writers(s, n)},
				contender{name: "Picket, random keys", clients: clients(n, func(int) work {
					write, _ := s.keyedWriter(rand.Text)
					return write
				})},
				contender{name: "etcd", clients: writers(newEtcd(b), n)},
				contender{name: "PostgreSQL", clients: writers(newPostgres(b), n)},
				contender{name: "Redis", clients: writers(newRedis(b), n)})
		})
	}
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
	s, e := newSite(b), newEtcd(b)
	compare(b,
		contender{name: "Picket", clients: clients(64, func(int) work { return s.passer() })},
		contender{name: "etcd", clients: clients(64, func(int) work { return e.passer() })})
}
