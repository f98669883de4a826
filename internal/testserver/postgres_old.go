package testserver

import (
	"sync"
	"testing"
)

var sharedOldPostgres = sync.OnceValues(func() (*PostgresServer, error) {
	s, err := StartPostgres(PostgresOptions{Bin: DebianPostgres})
	if err == nil {
		atExit(s.Close)
	}
	return s, err
})

// SharedOldPostgres is [SharedPostgres] for the oldest supported version.
func SharedOldPostgres(t testing.TB) *PostgresServer {
	t.Helper()
	SharedPostgres(t) // for its check of TestMain
	s, err := sharedOldPostgres()
	Check(t, err)
	return s
}
