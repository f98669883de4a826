package sqlitefence_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

// shop is a fenced file, driven as the authority would drive it.
type shop struct {
	testing.TB
	path   string
	db     *sql.DB
	target target.Target
	epoch  fence.Epoch
}

func newShop(t testing.TB) *shop {
	s := &shop{TB: t, path: filepath.Join(t.TempDir(), "shop.db")}
	var err error
	s.db, err = sql.Open("sqlite", "file:"+s.path+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)")
	s.must(err)
	t.Cleanup(func() { s.db.Close() })
	s.exec(`CREATE TABLE drafts (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO drafts VALUES (17, 0), (18, 0); CREATE TABLE notes (text)`)
	s.target, err = sqlite.Driver.Open("sqlite:" + s.path)
	s.must(err)
	s.must(s.target.Setup(t.Context(), target.Owner{Ledger: "ledger", Name: "shop"}))
	s.install(target.Batch{Unseal: true, Reset: true})
	s.protect("drafts", "drafts/{id}")
	return s
}

func (s *shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shop) exec(query string, args ...any) {
	s.Helper()
	_, err := s.db.Exec(query, args...)
	s.must(err)
}

func (s *shop) number(query string) (n int) {
	s.Helper()
	s.must(s.db.QueryRow(query).Scan(&n))
	return n
}

func (s *shop) want(query string, want int) {
	s.Helper()
	if got := s.number(query); got != want {
		s.Fatalf("%s: got %d, want %d", query, got, want)
	}
}

func (s *shop) protect(table, scope string) {
	s.Helper()
	s.must(s.target.Protect(s.Context(), wire.Protection{Resource: table, Scope: scope}))
}

func (s *shop) install(b target.Batch) {
	s.Helper()
	testserver.Eventually(s, "the install", func() bool {
		report, err := s.target.Observe(s.Context(), target.Watch{})
		if err == nil {
			b.From, b.Boot, b.To = report.Position, report.Boot, fence.Position{Epoch: report.Position.Epoch + 1}
			_, err = s.target.Install(s.Context(), b)
		}
		if !errors.Is(err, fence.Unavailable) {
			s.must(err)
		}
		return err == nil
	})
}

// grant replaces every open grant with a new one.
func (s *shop) grant(entry fence.Entry) sqlitefence.Write {
	s.Helper()
	s.epoch++
	grant := fence.NewGrant(s.epoch, rand.Text())
	entry.Epoch, entry.SecretHash, entry.Executor = s.epoch, grant.SecretHash(), "agent"
	s.install(target.Batch{Reset: true, Open: []fence.Entry{entry}})
	return sqlitefence.Write{Grant: grant, Scope: entry.Scope}
}

func (s *shop) hold() { s.install(target.Batch{Reset: true, Holds: []fence.Scope{"drafts"}}) }

func (s *shop) begin() *sql.Tx {
	tx, err := s.db.Begin()
	s.must(err)
	s.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

const (
	increment = `UPDATE drafts SET n = n + 1 WHERE id = 17`
	count     = `SELECT n FROM drafts WHERE id = 17`
)

func run(query string, args ...any) func(*sql.Tx) error {
	return func(tx *sql.Tx) error {
		_, err := tx.Exec(query, args...)
		return err
	}
}

// do wants the code, or with none an applied write.
func (s *shop) do(w sqlitefence.Write, want fence.Code, query string, args ...any) {
	s.Helper()
	applied, err := sqlitefence.Do(s.Context(), s.db, w, run(query, args...))
	if fence.CodeOf(err) != want || applied != (want == "") {
		s.Fatalf("%s %q in %q: applied %v, %v; want %q", query, args, w.Scope, applied, err, want)
	}
}

func (s *shop) closedToOthers() {
	s.Helper()
	if _, err := s.db.Exec(increment); err == nil || !strings.Contains(err.Error(), "grant_required") {
		s.Fatalf("a write with no grant: %v", err)
	}
}

func TestSnapshotFromBeforeAHoldCannotWrite(t *testing.T) {
	s := newShop(t)
	w := s.grant(fence.Entry{Scope: "drafts/17"})
	s.do(w, "", increment)
	tx := s.begin()
	s.must(tx.QueryRow(count).Scan(new(int)))
	s.hold()
	if _, err := sqlitefence.DoTx(t.Context(), tx, w, run(increment)); !errors.Is(err, fence.Unavailable) {
		t.Fatalf("got %v, want unavailable", err)
	}
	s.must(tx.Commit())
	s.do(w, fence.ReceiverHeld, increment)
	s.want(count, 1)
}

// Even a change that writes nothing keeps the lock, so its check holds until the commit.
func TestCheckTakesTheWriteLock(t *testing.T) {
	s := newShop(t)
	w := s.grant(fence.Entry{Scope: "drafts/17"})
	impatient, err := sql.Open("sqlite", s.path)
	s.must(err)
	defer impatient.Close()
	tx := s.begin()
	_, err = sqlitefence.DoTx(t.Context(), tx, w, func(*sql.Tx) error { return nil })
	s.must(err)
	if applied, err := sqlitefence.Do(t.Context(), impatient, w, run(increment)); applied || !errors.Is(err, fence.Unavailable) {
		t.Fatalf("on a busy database: applied %v, %v", applied, err)
	}
	s.must(tx.Commit())
	s.do(w, "", increment)
}

func TestRowsOutsideTheScopeAreRejected(t *testing.T) {
	s := newShop(t)
	w := s.grant(fence.Entry{Scope: "drafts/17"})
	for _, query := range []string{
		`UPDATE drafts SET n = 1`,
		`UPDATE OR IGNORE drafts SET n = 1`,
		`UPDATE drafts SET id = 19 WHERE id = 17`,
		`UPDATE OR REPLACE drafts SET id = 17 WHERE id = 18`,
		`INSERT INTO drafts (n) VALUES (1)`,
		`REPLACE INTO drafts VALUES (18, 1)`,
		`INSERT INTO drafts VALUES (18, 1) ON CONFLICT DO UPDATE SET n = 1`,
		`DELETE FROM drafts`,
	} {
		s.do(w, fence.OutOfScope, `INSERT INTO notes VALUES ('lost'); `+query)
	}
	s.want(`SELECT sum(id + n) + (SELECT count(*) FROM notes) FROM drafts`, 35)
	s.do(w, "", `DELETE FROM drafts WHERE id = 17; INSERT INTO drafts VALUES (17, 5)`)

	w = s.grant(fence.Entry{Scope: "drafts"})
	s.do(w, "", `INSERT INTO drafts (n) VALUES (1)`)
	w.Scope = "drafts/18"
	s.do(w, fence.OutOfScope, increment)
}

func TestAnyValueIsOneSegmentAndAnyNameStaysAName(t *testing.T) {
	s := newShop(t)
	const table = `"it's ""odd""; --"`
	s.exec(`CREATE TABLE ` + table + ` ("a""b" TEXT COLLATE NOCASE, sku)`)
	s.protect(`it's "odd"; --`, `50%'s/{a"b}/{sku}`)
	values := []string{"", ".", "..", "%", "%25", "a/b", "a%2Fb", "a", "A", "'", "é", "e\u0301", "\x00", "a\x00b", "\n", "+", " "}
	w := s.grant(fence.Entry{Scope: fence.Root})
	for _, owned := range values {
		w.Scope = fence.Scope("50%'s/" + fence.Segment(owned))
		for _, value := range values {
			want := fence.OutOfScope
			if value == owned {
				want = ""
			}
			s.do(w, want, `INSERT INTO `+table+` VALUES (?, 1)`, value)
		}
	}
	for _, w.Scope = range []fence.Scope{"50%'s/%61", "50%25's/a", "50%'s/a/1/more"} {
		s.do(w, fence.OutOfScope, `INSERT INTO `+table+` VALUES ('a', 1)`)
	}
	w.Scope = fence.Root
	s.do(w, fence.OutOfScope, `INSERT INTO `+table+` VALUES ('a', NULL)`)
	s.do(w, "", `INSERT INTO `+table+` VALUES ('a', 1)`)
}

func TestFailedChangeLeavesNothingBehind(t *testing.T) {
	s := newShop(t)
	w := s.grant(fence.Entry{Scope: "drafts/17"})
	w.Key = "once"
	failure := errors.New("the application's own")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, fail := range []func() error{
		func() error { return failure },
		func() error { panic(failure) },
		func() error { cancel(); return failure },
	} {
		tx := s.begin()
		s.must(run(`INSERT INTO notes VALUES ('kept')`)(tx))
		err := func() (err error) {
			defer func() {
				if p := recover(); p != nil {
					err = p.(error)
				}
			}()
			_, err = sqlitefence.DoTx(ctx, tx, w, func(tx *sql.Tx) error { s.must(run(increment)(tx)); return fail() })
			return err
		}()
		if !errors.Is(err, failure) {
			t.Fatalf("got %v", err)
		}
		s.must(tx.Commit())
		s.closedToOthers()
	}
	s.want(`SELECT count(*) FROM notes`, 3)
	s.do(w, "", increment)
	s.want(count, 1)
}

func TestTablesCloseAgainAfterTheChange(t *testing.T) {
	s := newShop(t)
	w := s.grant(fence.Entry{Scope: "drafts/17"})
	tx := s.begin()
	_, err := sqlitefence.DoTx(t.Context(), tx, w, run(increment))
	s.must(err)
	if run(increment)(tx) == nil {
		t.Fatal("a later statement rode on the check")
	}
	s.must(tx.Commit())
	s.closedToOthers()

	if _, err := sqlitefence.Do(t.Context(), s.db, w, (*sql.Tx).Commit); err == nil {
		t.Fatal("a change that commits is no error")
	}
	s.closedToOthers()
	if _, err := sqlitefence.DoTx(t.Context(), s.begin(), w, (*sql.Tx).Commit); err == nil {
		t.Fatal("a change that commits is no error")
	}
	_, err = s.target.Observe(t.Context(), target.Watch{})
	s.must(err)
	s.closedToOthers()
}

func TestKeys(t *testing.T) {
	s := newShop(t)
	w := s.grant(fence.Entry{Scope: "drafts/17"})
	w.Key, w.Payload = "restock", "+1"
	s.do(w, "", increment)

	w.Grant = s.grant(fence.Entry{Scope: "drafts"}).Grant
	if applied, err := sqlitefence.Do(t.Context(), s.db, w, run(increment)); applied || err != nil {
		t.Fatalf("a repeat under a wider grant: applied %v, %v", applied, err)
	}
	w.Payload = "+2"
	s.do(w, fence.KeyReused, increment)
	w.Key = strings.Repeat("k", sqlitefence.MaxKeyBytes+1)
	s.do(w, fence.Invalid, increment)

	w.Key = "no room"
	s.exec(`CREATE TRIGGER full BEFORE INSERT ON picket_receipts BEGIN SELECT RAISE(FAIL, 'disk full'); END`)
	s.do(w, fence.Unavailable, increment)
	s.want(count, 1)
}

func TestLifetimeEndsDuringTheChange(t *testing.T) {
	s := newShop(t)
	end := time.Now().Add(300 * time.Millisecond)
	w := s.grant(fence.Entry{Scope: "drafts/17", NotAfter: end})
	_, err := sqlitefence.Do(t.Context(), s.db, w, func(tx *sql.Tx) error {
		time.Sleep(time.Until(end) + time.Millisecond)
		return run(increment)(tx)
	})
	if !errors.Is(err, fence.GrantExpired) {
		t.Fatalf("got %v", err)
	}
	s.do(s.grant(fence.Entry{Scope: "drafts/17", NotAfter: end.Add(time.Hour)}), "", increment)
	s.want(count, 1)
}

func TestApprovedStatement(t *testing.T) {
	s := newShop(t)
	const big = 1<<62 + 1
	request, err := sqlitefence.Statement{SQL: `UPDATE drafts SET n = ? WHERE id = 17 AND n = 30;`, Args: []any{int64(big)}, Rows: 1}.Request("shop", "drafts/17")
	s.must(err)
	apply := func(w sqlitefence.Write, want fence.Code) {
		t.Helper()
		if applied, err := sqlitefence.Apply(t.Context(), s.db, w.Grant, request); fence.CodeOf(err) != want || applied != (want == "") {
			t.Fatalf("applied %v, %v; want %q", applied, err, want)
		}
	}
	approved := fence.Entry{Scope: "drafts/17", Action: "raise", Request: &request}
	apply(s.grant(approved), fence.PreconditionFailed)
	s.want(`SELECT count(*) FROM picket_receipts`, 0)

	ordinary := s.grant(fence.Entry{Scope: "drafts/17"})
	ordinary.Key = approved.Action // must not pass for the action's receipt
	s.do(ordinary, "", `UPDATE drafts SET n = 30 WHERE id = 17`)
	apply(ordinary, fence.RequestMismatch)

	apply(s.grant(approved), "")
	s.want(fmt.Sprintf(`SELECT n = %d FROM drafts WHERE id = 17`, int64(big)), 1)
}

func TestApprovedStatementInTheCallersTransaction(t *testing.T) {
	s := newShop(t)
	request, err := sqlitefence.Statement{SQL: `UPDATE drafts SET n = 99 WHERE id = 17`}.Request("shop", "drafts/17")
	s.must(err)
	other, err := sqlitefence.Statement{SQL: `UPDATE drafts SET n = 100 WHERE id = 17`}.Request("shop", "drafts/17")
	s.must(err)
	grant := s.grant(fence.Entry{Scope: "drafts/17", Action: "raise", Request: &request}).Grant
	for kept, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		tx, err := s.db.BeginTx(t.Context(), nil)
		s.must(err)
		_, refusal := sqlitefence.ApplyTx(t.Context(), tx, grant, other)
		applied, err := sqlitefence.ApplyTx(t.Context(), tx, grant, request)
		if s.must(errors.Join(err, end(tx))); !applied || fence.CodeOf(refusal) != fence.RequestMismatch {
			t.Fatalf("applied %v; the other request got %v", applied, refusal)
		}
		s.want(`SELECT n = 99 FROM drafts WHERE id = 17`, kept)
		s.want(`SELECT count(*) FROM picket_receipts`, kept)
	}
}

func TestFenceThatCannotBeReadIsNoPermission(t *testing.T) {
	for damage, want := range map[string]string{
		`UPDATE picket_state SET version = 2`:      "upgrade",
		`DELETE FROM picket_state`:                 "picket_state",
		`DROP TABLE picket_session`:                "picket target add",
		`DROP TABLE picket_holds`:                  "picket_holds",
		`UPDATE picket_grants SET entry = 'rot}{'`: "read the fence",
	} {
		s := newShop(t)
		w := s.grant(fence.Entry{Scope: "drafts/17"})
		s.do(w, "", increment)
		s.exec(damage)
		if _, err := sqlitefence.Do(t.Context(), s.db, w, run(increment)); !errors.Is(err, fence.Unavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("after %s: %v", damage, err)
		}
		s.want(count, 1)
	}
}

func TestOldHandleOnAReplacedFileIsSealed(t *testing.T) {
	s := newShop(t)
	w := s.grant(fence.Entry{Scope: "drafts/17"})
	s.do(w, "", increment)
	s.exec(`VACUUM`) // keeps the file, and must not seal it
	s.do(w, "", increment)
	s.exec(`VACUUM INTO ?`, s.path+".new")
	s.must(os.Rename(s.path+".new", s.path))
	s.do(w, fence.ReceiverSealed, increment)
}

func TestNoWriteCommitsAfterAHold(t *testing.T) {
	if testing.Short() {
		t.Skip("stress test")
	}
	s := newShop(t)
	var current atomic.Pointer[sqlitefence.Write]
	var applied, rejected atomic.Int64
	current.Store(new(s.grant(fence.Entry{Scope: "drafts/17"})))
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for range 4 {
		writers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				if ok, err := sqlitefence.Do(t.Context(), s.db, *current.Load(), run(increment)); ok {
					applied.Add(1)
				} else if errors.Is(err, fence.ReceiverHeld) {
					rejected.Add(1)
				}
			}
		})
	}
	more := func(n *atomic.Int64) {
		from := n.Load()
		testserver.Eventually(t, "the writers", func() bool { return n.Load() > from+4 })
	}
	for range 40 {
		more(&applied)
		s.hold()
		held := s.number(count)
		more(&rejected)
		s.want(count, held)
		current.Store(new(s.grant(fence.Entry{Scope: "drafts/17"})))
	}
	stop()
	writers.Wait()
	s.want(count, int(applied.Load()))
	t.Logf("%d commits and %d rejections over 40 holds", applied.Load(), rejected.Load())
}

func BenchmarkUpdate(b *testing.B) {
	s := newShop(b)
	w := s.grant(fence.Entry{Scope: "drafts/17"})
	s.exec(`CREATE TABLE plain (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO plain VALUES (17, 0)`)
	s.db.SetMaxOpenConns(1)
	s.exec(`PRAGMA synchronous = FULL`)
	b.Run("unfenced", func(b *testing.B) {
		for b.Loop() {
			s.exec(`UPDATE plain SET n = n + 1 WHERE id = 17`)
		}
	})
	b.Run("fenced", func(b *testing.B) {
		for b.Loop() {
			s.do(w, "", increment)
		}
	})
}
