package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/internal/witness"
	wt "github.com/picket/picket/internal/witness/witnesstest"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func TestSuite(t *testing.T) {
	t.Parallel()
	s := testserver.SharedPostgres(t)
	role := s.NewRole(t)
	wt.Run(t, wt.Kind{Open: Open, Lapses: true, Place: func(t *testing.T) wt.Place {
		db := s.NewDatabase(t, "OWNER "+role)
		return wt.Place{
			Location: s.URL(role, db),
			Store:    func(record string) { s.SQL(t, db, "UPDATE picket_witness SET record = $$"+record+"$$") },
			Erase:    func() { s.SQL(t, db, "DROP TABLE picket_witness") },
		}
	}})
}

func TestACrashLosesNoSwapEvenWithAsynchronousCommit(t *testing.T) {
	t.Parallel()
	s := testserver.Postgres(t, testserver.PostgresOptions{Settings: []string{"synchronous_commit=off", "wal_writer_delay=10s"}})
	wt.Outage(t, wt.Open(t, Open, s.URL("postgres", "postgres")), s.Crash, func() { s.Start(t) })
}

func TestOnlyThePrimaryIsUsedAndAFailoverIsFollowed(t *testing.T) {
	t.Parallel()
	primary := testserver.Postgres(t)
	standby := primary.Standby(t)
	w := wt.Open(t, Open, testserver.WithHostsFirst(primary.URL("postgres", "postgres"), testserver.SilentPort(t), standby.Port))
	swaps := func(serial int64) func() bool {
		return func() bool {
			_, err := w.Lock(t.Context())
			return err == nil && w.Swap(t.Context(), wt.Record(serial)) == nil
		}
	}
	// On a busy machine the primary too can miss its turn to answer.
	testserver.Eventually(t, "a swap at the primary", swaps(1))
	primary.Stop() // which first sends the standby everything
	testserver.Eventually(t, "the standby to be refused", func() bool {
		_, err := w.Load(t.Context())
		wt.Unanswered(t, err)
		return errors.Is(err, pgconnect.ErrStandby)
	})
	standby.SQL(t, "postgres", "SELECT pg_promote()")
	testserver.Eventually(t, "a swap at the new primary", swaps(2))
}

func TestCommitsWaitForASynchronousStandbyWhateverTheDefault(t *testing.T) {
	t.Parallel()
	primary := testserver.Postgres(t, testserver.PostgresOptions{Settings: []string{"synchronous_commit=local", "synchronous_standby_names=*"}})
	standby := primary.Standby(t)
	open := func(name string) witness.Witness {
		setting, _, _ := strings.Cut(name, "-")
		return wt.Open(t, Open, primary.URL("postgres", "postgres")+"&synchronous_commit="+setting+"&witness="+name+"&application_name="+name)
	}
	calls := map[string]func(context.Context) error{}
	for _, setting := range []string{"off", "local", "on"} {
		locker, swapper := open(setting+"-lock"), open(setting+"-swap")
		testserver.Check(t, wt.Swap(t, swapper, wt.Record(1)))
		calls[setting+"-lock"] = func(ctx context.Context) error { _, err := locker.Lock(ctx); return err }
		calls[setting+"-swap"] = func(ctx context.Context) error { return swapper.Swap(ctx, wt.Record(2)) }
	}
	primary.SQL(t, "postgres", "UPDATE picket_witness SET expires = 'infinity'")
	standby.Stop()
	for name, call := range calls {
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error, 1)
		go func() { done <- call(ctx) }()
		testserver.Eventually(t, name+" to wait for the standby", func() bool {
			return len(done) > 0 || primary.SQL(t, "postgres", "SELECT wait_event FROM pg_stat_activity WHERE application_name = '"+name+"'") == "SyncRep"
		})
		cancel()
		wt.Unanswered(t, <-done)
	}
}

func TestNamesShareADatabase(t *testing.T) {
	s := testserver.SharedPostgres(t)
	url := s.URL("postgres", s.NewDatabase(t))
	for _, name := range []string{"", "&witness=a", "&witness=%27%3B--"} {
		testserver.Check(t, wt.Swap(t, wt.Open(t, Open, url+name), wt.Record(1)))
	}
	wt.Holds(t, wt.Open(t, Open, url+"&witness=default"), wt.Record(1))
}

func TestARefusalIsNotAMissingRecordAndTellsNoSecret(t *testing.T) {
	s := testserver.SharedPostgres(t)
	db, stranger := s.NewDatabase(t), s.NewRole(t)
	testserver.Check(t, wt.Swap(t, wt.Open(t, Open, s.URL("postgres", db)), wt.Record(1)))
	for _, database := range []string{db, "absent"} {
		location := fmt.Sprintf("postgres://%s:secret@127.0.0.1:%d/%s", stranger, s.Port, database)
		_, err := wt.Open(t, Open, location).Load(t.Context())
		wt.Unanswered(t, err)
	}
	for _, location := range []string{"", "postgres://u:secret@h:port/db", "postgres://u:a@secret@h/db", "postgres://u:12/secret@h/db",
		"postgres://h/db?password=secret&sslmode=x", "postgres://h/db?witness="} {
		if _, err := Open(location); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("Open(%q): %v", location, err)
		}
	}
}
