package postgres_test

import (
	"fmt"
	"testing"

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
