package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/internal/ledger"
	lt "github.com/picket/picket/internal/ledger/ledgertest"
	"github.com/picket/picket/internal/ledger/sqlite"
	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// on uses a login that owns its database and has no other privilege.
func on(server func(testing.TB) *testserver.PostgresServer) lt.Backend {
	return lt.Backend{
		Location: func(t testing.TB) string {
			s := server(t)
			role := s.NewRole(t)
			return s.URL(role, s.NewDatabase(t, "OWNER "+role))
		},
		Create: Create, Open: Open, OpenForMove: OpenForMove, Exists: Exists, SQL: run,
	}
}

func onOwnServer(t testing.TB) (lt.Backend, *testserver.PostgresServer) {
	s := testserver.Postgres(t)
	return on(func(testing.TB) *testserver.PostgresServer { return s }), s
}

var backend = on(testserver.SharedPostgres)

func run(t testing.TB, url, statement string) {
	t.Helper()
	lt.OK(t, withConnection(t.Context(), url, func(ctx context.Context, _ database, c *pgx.Conn) error {
		_, err := c.Exec(ctx, statement)
		return err
	}))
}

func TestSuite(t *testing.T) { t.Parallel(); lt.Run(t, backend) }

func TestMoveFromAndToSQLite(t *testing.T) {
	t.Parallel()
	files := lt.Backend{Location: testing.TB.TempDir, Create: sqlite.Create, Open: sqlite.Open, OpenForMove: sqlite.OpenForMove}
	lt.RunMove(t, files, backend)
	if !testing.Short() {
		lt.RunMove(t, backend, files)
	}
}

func TestOneOfSeveralServersCreatesAndOneOpens(t *testing.T) {
	url := backend.Location(t)
	for _, start := range []func(context.Context, string) (ledger.Ledger, error){Create, Open} {
		var group sync.WaitGroup
		opened := make(chan ledger.Ledger, 4)
		for range cap(opened) {
			group.Go(func() {
				if l, err := start(t.Context(), url); err == nil {
					opened <- l
				} else if !errors.Is(err, ledger.ErrExists) && !errors.Is(err, ledger.ErrLocked) {
					t.Error(err)
				}
			})
		}
		group.Wait()
		testserver.Equal(t, "servers with the ledger", len(opened), 1)
		lt.OK(t, (<-opened).Close())
	}
}

func TestCommitsAreSynchronousWhateverTheDefault(t *testing.T) {
	url := backend.Location(t)
	run(t, url, "ALTER ROLE CURRENT_USER SET synchronous_commit = off")
	l, err := Create(t.Context(), url)
	lt.OK(t, err)
	defer l.Close()
	lt.Commit(t, l, func(open ledger.Tx) {
		testserver.Equal(t, "synchronous_commit", open.(*tx).first("SHOW synchronous_commit").Text(0), "on")
	})
	lt.Is(t, l.Backup(t.Context(), io.Discard), ledger.ErrUnsupported, "pg_dump")
}

func TestErrorsKeepSecrets(t *testing.T) {
	host := fmt.Sprint("127.0.0.1:", testserver.SharedPostgres(t).Port)
	for _, url := range []string{
		"postgres://nobody:hunter2@HOST/db",
		"postgres://postgres:hunter2@HOST/postgres",
		"postgres://HOST/nowhere?user=postgres&password=hunter2",
		"postgres://postgres:hunter2@HOST/db?sslmode=hunter2",
		"postgres://postgres:hunter2%zz@HOST/db",
		"postgres://HOST/hunter2@HOST/db",
		"postgres://postgres:x@hunter2@HOST/db",
		"host=127.0.0.1 password=hunter2 port=x",
	} {
		_, err := Open(t.Context(), strings.ReplaceAll(url, "HOST", host))
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got error %v", url, err)
		}
	}
}

func TestReconnectsAfterARestart(t *testing.T) {
	t.Parallel()
	own, server := onOwnServer(t)
	l, _ := own.New(t)
	lt.Fill(t, l, 2, 1)
	write := func(tx ledger.Tx) { lt.Write(tx, "a", 3) }

	server.Stop()
	if err := lt.Try(l, write); err == nil || errors.Is(err, ledger.ErrDeposed) {
		t.Fatalf("a commit with the database down: %v", err)
	}
	if _, _, err := l.Extent(t.Context()); err == nil {
		t.Fatal("a read with the database down succeeded")
	}
	server.Start(t)
	testserver.Equal(t, "events", lt.Last(t, l), 2)
	lt.Commit(t, l, write)

	// The database may have lost commits, so the server must hear of even a restart that it slept through.
	server.Crash()
	server.Start(t)
	testserver.Equal(t, "events", lt.Last(t, l), 3)
	testserver.Fails(t, lt.Try(l, func(ledger.Tx) {}))
	lt.Fill(t, l, 1, 1)
}

func TestOnlyThePrimaryIsUsed(t *testing.T) {
	t.Parallel()
	own, primary := onOwnServer(t)
	l, url := own.New(t)
	lt.Fill(t, l, 1, 1)
	lt.OK(t, l.Close())
	standby := primary.Standby(t)
	standby.SQL(t, "postgres", "SELECT pg_wal_replay_pause()")

	l = own.Reopen(t, testserver.WithHostsFirst(url+"&connect_timeout=60", standby.Port))
	lt.Fill(t, l, 1, 1)
	testserver.Equal(t, "events", lt.Last(t, l), 2)
	primary.Stop()
	_, _, err := l.Extent(t.Context())
	lt.Is(t, err, pgconnect.ErrStandby)
	primary.Start(t)
	testserver.Equal(t, "events", lt.Last(t, l), 2)
}
