package testserver

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// PgBouncerServer pools transactions in front of every database of one server.
type PgBouncerServer struct {
	Port int
}

// PgBouncer starts a pooler for one test. It trusts the given logins, and keeps
// poolSize server connections for each. The database "forced" leads to the one
// called postgres, always as the first login.
func PgBouncer(t testing.TB, server *PostgresServer, poolSize int, logins ...string) *PgBouncerServer {
	t.Helper()
	b := &PgBouncerServer{Port: FreePort(t)}
	base := filepath.Join(server.Dir, fmt.Sprintf("pgbouncer-%d", b.Port))
	var users strings.Builder
	for _, login := range logins {
		fmt.Fprintf(&users, "%q \"\"\n", login)
	}
	config := fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%[1]d
forced = host=127.0.0.1 port=%[1]d dbname=postgres user=%[5]s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %[2]d
unix_socket_dir =
auth_type = trust
auth_file = %[3]s.users
pool_mode = transaction
default_pool_size = %[4]d
`, server.Port, b.Port, base, poolSize, logins[0])
	Check(t, os.WriteFile(base+".users", []byte(users.String()), 0o644))
	Check(t, os.WriteFile(base+".ini", []byte(config), 0o644))
	Check(t, Run(t, server.Command(Program(t, "pgbouncer"), base+".ini")).Await(func() bool {
		conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", b.Port))
		return err == nil && conn.Close() == nil
	}))
	return b
}

// URL returns the pooled address of a database for a login.
func (b *PgBouncerServer) URL(login, database string) string {
	return postgresURL(b.Port, login, database)
}
