package testserver

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// PostgresOptions configures a server. The zero value is the usual one.
type PostgresOptions struct {
	// Settings are "name=value". They override the defaults, which include fsync=off and autovacuum=off.
	Settings []string
	// Bin is the folder with the server's programs, such as [DebianPostgres].
	// The default is PICKET_TEST_POSTGRES, and then wherever [Find] finds initdb.
	Bin string
	// Data, if set, is an existing data folder to start on, such as a base backup.
	Data string
}

// DebianPostgres is where Debian 12 installs PostgreSQL 15.
const DebianPostgres = "/usr/lib/postgresql/15/bin"

// PostgresServer trusts every loopback connection. Its superuser is postgres.
type PostgresServer struct {
	Port int
	// Dir is a scratch folder that the server's account can write to, and Data its data folder.
	Dir, Data string
	// Settings apply from the next Start.
	Settings []string
	// Process is the current postmaster; its Output is the server's log.
	Process *Process
	bin     string
	names   atomic.Int64
}

// Postgres starts a server for one test. It takes one PostgresOptions at most.
func Postgres(t testing.TB, options ...PostgresOptions) *PostgresServer {
	t.Helper()
	s, err := startPostgres(append(options, PostgresOptions{})[0])
	Check(t, err)
	t.Cleanup(s.Close)
	return s
}

// SharedPostgres returns the package's one server, which the first call starts
// and [Main] stops. Take a NewDatabase on it, and do not stop it.
var SharedPostgres = share(func() (*PostgresServer, error) { return startPostgres(PostgresOptions{}) })

// SharedOldPostgres is [SharedPostgres] for the oldest supported version.
var SharedOldPostgres = share(func() (*PostgresServer, error) { return startPostgres(PostgresOptions{Bin: DebianPostgres}) })

func startPostgres(o PostgresOptions) (s *PostgresServer, err error) {
	s = &PostgresServer{Data: o.Data, Settings: o.Settings}
	if s.bin, err = postgresBin(o.Bin); err != nil {
		return nil, err
	}
	if s.Port, err = PickPort(); err != nil {
		return nil, err
	}
	if s.Dir, err = os.MkdirTemp("", "picket-postgres"); err != nil {
		return nil, err
	}
	if err = Share(s.Dir); err == nil && s.Data == "" {
		s.Data = filepath.Join(s.Dir, "data")
		_, err = s.run("initdb", "-D", s.Data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	}
	if err == nil {
		err = s.start()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func postgresBin(bin string) (string, error) {
	bin = cmp.Or(bin, os.Getenv("PICKET_TEST_POSTGRES"))
	initdb := filepath.Join(bin, "initdb")
	if bin == "" {
		var err error
		if initdb, err = Find("initdb"); err != nil {
			return "", err
		}
	}
	resolved, err := filepath.EvalSymlinks(initdb)
	if err != nil {
		return "", fmt.Errorf("%s is %w", initdb, ErrNotInstalled)
	}
	return reachable(filepath.Dir(resolved))
}

func (s *PostgresServer) start() (err error) {
	args := []string{"-D", s.Data, "-p", strconv.Itoa(s.Port)}
	defaults := []string{"listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "jit=off", "autovacuum=off",
		"shared_buffers=32MB", "max_connections=200", "max_prepared_transactions=10"}
	for _, setting := range append(defaults, s.Settings...) {
		args = append(args, "-c", setting)
	}
	if s.Process, err = Spawn(s.Command("postgres", args...)); err != nil {
		return err
	}
	return s.Process.Await(func() bool {
		// This is what pg_ctl waits for, and it costs no connection.
		state, _ := os.ReadFile(filepath.Join(s.Data, "postmaster.pid"))
		text := string(state)
		return strings.HasPrefix(text, strconv.Itoa(s.Process.Pid())+"\n") &&
			(strings.Contains(text, "\nready") || strings.Contains(text, "\nstandby"))
	})
}

// Start starts a stopped server again, on the same port and data folder.
func (s *PostgresServer) Start(t testing.TB) {
	t.Helper()
	Check(t, s.start())
}

// Stop shuts the server down cleanly, ending its sessions.
func (s *PostgresServer) Stop() { s.Process.Stop(os.Interrupt) }

// Crash ends the server without a checkpoint, so that the next Start runs crash recovery.
func (s *PostgresServer) Crash() { s.Process.Stop(syscall.SIGQUIT) }

// Restart is Stop and Start.
func (s *PostgresServer) Restart(t testing.TB) {
	t.Helper()
	s.Stop()
	s.Start(t)
}

// Close ends the server and removes Dir.
func (s *PostgresServer) Close() {
	if s.Process != nil {
		s.Crash()
	}
	_ = os.RemoveAll(s.Dir)
}

// URL returns the address of a database for a role.
func (s *PostgresServer) URL(role, database string) string {
	return postgresURL(s.Port, role, database)
}

func postgresURL(port int, role, database string) string {
	u := url.URL{Scheme: "postgres", User: url.User(role), Host: fmt.Sprintf("127.0.0.1:%d", port),
		Path: "/" + database, RawQuery: "sslmode=disable"}
	return u.String()
}

// Command prepares a program (pg_dump, pg_basebackup, or any other, such as cp) to
// run in Dir as the server's account, with PGHOST, PGPORT and PGUSER set.
func (s *PostgresServer) Command(name string, args ...string) *exec.Cmd {
	if path, err := exec.LookPath(filepath.Join(s.bin, name)); err == nil {
		name = path
	}
	cmd := exec.Command(name, args...)
	cmd.Dir = s.Dir
	cmd.Env = []string{"PATH=" + s.bin + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + s.Dir,
		"LC_ALL=C", "TZ=UTC", "PGCLIENTENCODING=UTF8", "PGHOST=127.0.0.1", "PGPORT=" + strconv.Itoa(s.Port), "PGUSER=postgres"}
	return Unprivileged(cmd)
}

// Run runs a Command, which must succeed, and returns its trimmed standard output.
func (s *PostgresServer) Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	out, err := s.run(name, args...)
	Check(t, err)
	return out
}

func (s *PostgresServer) run(name string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := s.Command(name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %q: %w\n%s", name, args, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// SQL runs statements as the superuser and returns their rows, with | between columns.
func (s *PostgresServer) SQL(t testing.TB, database, statements string) string {
	t.Helper()
	return s.Run(t, "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", database, "-c", statements)
}

// NewDatabase creates an empty database and returns its name. Options follow
// CREATE DATABASE name, for example "OWNER "+role.
func (s *PostgresServer) NewDatabase(t testing.TB, options ...string) string {
	t.Helper()
	name := fmt.Sprintf("db_%d_%d", s.Port, s.names.Add(1))
	s.SQL(t, "postgres", "CREATE DATABASE "+name+" "+strings.Join(options, " "))
	return name
}

// NewRole creates a login and returns its name. Options follow CREATE ROLE name LOGIN.
func (s *PostgresServer) NewRole(t testing.TB, options ...string) string {
	t.Helper()
	name := fmt.Sprintf("role_%d_%d", s.Port, s.names.Add(1))
	s.SQL(t, "postgres", "CREATE ROLE "+name+" LOGIN "+strings.Join(options, " "))
	return name
}
