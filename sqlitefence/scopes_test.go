package sqlitefence_test

import (
	"database/sql"
	"slices"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

// run wants a statement to be applied, or else to be refused with the code.
func (s *shop) run(w sqlitefence.Write, statement string, wantApplied bool, want fence.Code) {
	s.Helper()
	applied, err := sqlitefence.Do(s.Context(), s.db, w, func(tx *sql.Tx) error {
		_, err := tx.Exec(statement)
		return err
	})
	if applied != wantApplied || fence.CodeOf(err) != want || (err == nil) != (want == "") {
		s.Fatalf("%s: applied %v, %v; want %v, %q", statement, applied, err, wantApplied, want)
	}
}

func TestAWriteSpansTheScopesThatItNames(t *testing.T) {
	s := newShop(t)
	w := s.grant(fence.Entry{Scope: "drafts/17", Also: fence.ScopesOf("drafts/18", "drafts/19")})
	s.run(w, `UPDATE drafts SET n = 1`, false, fence.OutOfScope)
	w.Also = fence.ScopesOf("drafts/18", "drafts/17")
	s.run(w, `UPDATE drafts SET n = 1`, true, "")
	s.want(`SELECT sum(n) FROM drafts`, 2)

	w.Also = fence.ScopesOf("drafts/19")
	s.run(w, `UPDATE drafts SET id = 19 WHERE id = 18`, false, fence.OutOfScope)
	s.run(w, `UPDATE drafts SET id = 20 WHERE id = 17`, false, fence.OutOfScope)
	s.run(w, `UPDATE drafts SET id = 19 WHERE id = 17`, true, "")
	s.want(`SELECT count(*) FROM picket_session`, 0)

	for also, want := range map[fence.Scopes]fence.Code{
		fence.ScopesOf("drafts/20"): fence.OutOfScope,
		fence.ScopesOf("a/../b"):    fence.Invalid,
		fence.ScopesOf(slices.Repeat([]string{"drafts/18"}, fence.MaxGrantScopes)...): fence.Invalid,
	} {
		w.Also = also
		s.run(w, `INSERT INTO drafts VALUES (20, 0)`, false, want)
	}
	w.Also = fence.ScopesOf("drafts/18")
	s.install(target.Batch{Reset: true, Holds: []fence.Scope{"drafts/18"}})
	s.run(w, `UPDATE drafts SET n = 2`, false, fence.ReceiverHeld)
}

func TestAKeyHoldsInEitherOrderOfTheScopes(t *testing.T) {
	s := newShop(t)
	write := func(grant fence.Entry, scope fence.Scope, also ...fence.Scope) sqlitefence.Write {
		return sqlitefence.Write{Grant: s.grant(grant).Grant, Scope: scope, Also: fence.ScopesOf(also...), Key: "move"}
	}
	const add = `UPDATE drafts SET n = n + 1`
	both := fence.Entry{Scope: "drafts/18", Also: fence.ScopesOf("drafts/17")}
	s.run(write(fence.Entry{Scope: "drafts"}, "drafts/17", "drafts/18"), add, true, "")
	s.run(write(both, "drafts/18", "drafts/17"), add, false, "")
	s.run(write(fence.Entry{Scope: fence.Root}, "drafts/18", "drafts/17"), add, false, "")
	s.run(write(fence.Entry{Scope: "drafts/18"}, "drafts/18"), add, false, fence.KeyReused)
	s.run(write(fence.Entry{Scope: fence.Root}, "drafts/18"), add, false, fence.KeyReused)
	s.want(`SELECT sum(n) FROM drafts`, 2)
}

func TestAnObservedScopeDoesNotExcuseAnEnforcedOne(t *testing.T) {
	s := newShop(t)
	s.must(s.target.Protect(s.Context(), wire.Protection{Resource: "notes", Scope: "notes", Mode: wire.Observe}))
	w := sqlitefence.Write{Grant: fence.NewGrant(7, "ended"), Scope: "notes"}
	s.run(w, `INSERT INTO notes VALUES ('')`, true, "")
	w.Also = fence.ScopesOf("drafts/17")
	s.run(w, `INSERT INTO notes VALUES ('')`, false, fence.StaleOrUnknownEpoch)
}
