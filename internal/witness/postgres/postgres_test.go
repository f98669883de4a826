package postgres

import (
	"fmt"
	"strings"
	"testing"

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
		if err == nil || witness.Answered(err) || strings.Contains(err.Error(), "secret") {
			t.Errorf("Load in %s: %v", database, err)
		}
	}
	for _, location := range []string{"", "postgres://u:secret@h:port/db", "postgres://u:a@secret@h/db", "postgres://u:12/secret@h/db",
		"postgres://h/db?password=secret&sslmode=x", "postgres://h/db?witness="} {
		if _, err := Open(location); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("Open(%q): %v", location, err)
		}
	}
}
