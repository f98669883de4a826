package pgfence_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/postgres"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

func TestMain(m *testing.M) { testserver.Main(m) }

const grant fence.Grant = "1.secret"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// do runs a statement under a grant, and then fails with the given error.
type do func(grant fence.Grant, key, statement string, then error) (bool, error)

var clients = map[string]func(*testing.T, string) do{
	"pgx": func(t *testing.T, url string) do {
		pool := must(pgxpool.New(t.Context(), url))
		t.Cleanup(pool.Close)
		return func(grant fence.Grant, key, statement string, then error) (bool, error) {
			return pgfence.Do(t.Context(), pool, grant, key, func(tx pgx.Tx) error {
				_, err := tx.Exec(t.Context(), statement)
				return errors.Join(err, then)
			})
		}
	},
	"sql": func(t *testing.T, url string) do {
		db := must(sql.Open("pgx", url))
		t.Cleanup(func() { db.Close() })
		return func(grant fence.Grant, key, statement string, then error) (bool, error) {
			return pgfence.DoSQL(t.Context(), db, grant, key, func(tx *sql.Tx) error {
				_, err := tx.ExecContext(t.Context(), statement)
				return errors.Join(err, then)
			})
		}
	},
}

// fenced returns a database in which grant is open on drafts/17.
func fenced(t *testing.T, server *testserver.PostgresServer) (string, target.Target) {
	ctx, name := t.Context(), server.NewDatabase(t)
	server.SQL(t, name, "CREATE TABLE drafts (id int)")
	db := must(postgres.Driver.Open(server.URL("postgres", name)))
	t.Cleanup(func() { db.Close() })
	testserver.Check(t, db.Setup(ctx, target.Owner{Ledger: "ledger", Name: "shop"}))
	testserver.Check(t, db.Protect(ctx, wire.Protection{Resource: "drafts", Scope: "drafts/{id}"}))
	must(db.Install(ctx, target.Batch{Boot: must(db.Observe(ctx, target.Watch{})).Boot, Unseal: true, Reset: true,
		Open: []fence.Entry{{Epoch: 1, SecretHash: grant.SecretHash(), Scope: "drafts/17"}}}))
	return name, db
}

func TestDo(t *testing.T) {
	const insert = "INSERT INTO drafts VALUES (17)"
	server := testserver.SharedPostgres(t)
	for kind, connect := range clients {
		t.Run(kind, func(t *testing.T) {
			name, db := fenced(t, server)
			do := connect(t, server.URL("postgres", name))
			refused := func(grant fence.Grant, key, statement string, code fence.Code, ending string) {
				t.Helper()
				applied, err := do(grant, key, statement, nil)
				if e, ok := errors.AsType[*fence.Error](err); applied || !ok || e.Code != code || !strings.HasSuffix(e.Detail, ending) {
					t.Fatalf("got %v, %v; want %s", applied, err, code)
				}
			}
			refused("", "", insert, fence.GrantRequired, "COMMAND")
			refused("1.guess", "k", insert, fence.InactiveGrant, "do not retry.")
			refused(grant, "k", "INSERT INTO drafts VALUES (18)", fence.OutOfScope, "not drafts/18. Acquire a scope that covers the write.")
			refused(grant, strings.Repeat("k", 257), insert, fence.Invalid, "key is 257 bytes long; the limit is 256")
			if applied, err := do(grant, "k", insert, context.Canceled); applied || !errors.Is(err, context.Canceled) {
				t.Fatalf("a failing function gave %v, %v", applied, err)
			}

			// None of those left a receipt, and of racing attempts one applies.
			var applied atomic.Int64
			var group sync.WaitGroup
			for range 8 {
				group.Go(func() {
					if ok, err := do(grant, "k", insert, nil); err != nil {
						t.Error(err)
					} else if ok {
						applied.Add(1)
					}
				})
			}
			group.Wait()
			for range 2 {
				if !must(do(grant, "", insert, nil)) {
					t.Error("a write without a key was skipped")
				}
			}
			if rows := server.SQL(t, name, "SELECT count(*) FROM drafts"); applied.Load() != 1 || rows != "3" {
				t.Errorf("%d attempts applied, and there are %s rows", applied.Load(), rows)
			}
			testserver.Check(t, db.Seal(t.Context(), "test"))
			refused(grant, "k", insert, fence.ReceiverSealed, "until it is admitted.")
		})
	}
}

func TestWorkCannotEndItsTransaction(t *testing.T) {
	const insert = "INSERT INTO drafts VALUES (17)"
	ctx, server := t.Context(), testserver.SharedPostgres(t)
	name, _ := fenced(t, server)
	pool, db := must(pgxpool.New(ctx, server.URL("postgres", name))), must(sql.Open("pgx", server.URL("postgres", name)))
	defer pool.Close()
	defer db.Close()

	// An ending is a method of the transaction, or SQL.
	for _, ending := range []string{"Commit", "Rollback", "COMMIT", "/* done */ END", "COMMIT AND CHAIN", "ROLLBACK", "ROLLBACK AND CHAIN"} {
		for _, ignored := range []bool{false, true} {
			work := func(exec func(string) error, commit, rollback func() error) error {
				testserver.Check(t, exec(insert))
				end := map[string]func() error{"Commit": commit, "Rollback": rollback}[ending]
				if end == nil {
					end = func() error { return exec(ending) }
				}
				if err := end(); !ignored {
					return err
				}
				return nil
			}
			check := func(applied bool, err error) {
				t.Helper()
				if applied || !errors.Is(err, pgfence.ErrEndedEarly) {
					t.Errorf("%s, with its error ignored: %v, gave %v, %v", ending, ignored, applied, err)
				}
			}
			check(pgfence.Do(ctx, pool, grant, "k", func(tx pgx.Tx) error {
				exec := func(statement string) error { return errOf(tx.Exec(ctx, statement)) }
				return work(exec, func() error { return tx.Commit(ctx) }, func() error { return tx.Rollback(ctx) })
			}))
			check(pgfence.DoSQL(ctx, db, grant, "k", func(tx *sql.Tx) error {
				return work(func(statement string) error { return errOf(tx.ExecContext(ctx, statement)) }, tx.Commit, tx.Rollback)
			}))
		}
	}
	applied, err := pgfence.Do(ctx, pool, grant, "k", func(tx pgx.Tx) error {
		_, _ = tx.Exec(ctx, "SELECT 1/0")
		return nil
	})
	if applied || !errors.Is(err, pgx.ErrTxCommitRollback) {
		t.Errorf("an ignored error gave %v, %v", applied, err)
	}

	// None of those left a row or a receipt, and Do nests as a savepoint.
	applied = must(pgfence.Do(ctx, pool, grant, "k", func(tx pgx.Tx) error {
		return errOf(pgfence.Do(ctx, tx, grant, "inner", func(tx pgx.Tx) error { return errOf(tx.Exec(ctx, insert)) }))
	}))
	if rows := server.SQL(t, name, "SELECT count(*) FROM drafts"); !applied || rows != "1" {
		t.Errorf("applied is %v, and there are %s rows", applied, rows)
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestTranslateLeavesOtherErrorsAlone(t *testing.T) {
	for _, err := range []error{
		nil, context.Canceled, errors.New("picket: receiver_held: text"),
		fmt.Errorf("wrapped: %w", &pgconn.PgError{Code: "40001", Message: "could not serialize access"}),
		&pgconn.PgError{Code: "22023", Message: `bad value "picket: receiver_held: text"`},
	} {
		if got := pgfence.Translate(err); !errors.Is(got, err) || fence.CodeOf(got) != "" {
			t.Errorf("%v became %v", err, got)
		}
	}
}
