package compat

import (
	"bytes"
	"crypto/rand"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/picket/picket/internal/testserver"
)

// store is an empty place for a ledger, a witness or a target, which can be
// saved to a fixture's folder and filled from one.
type store interface {
	location() string
	save(t *testing.T, fixture string)
	restore(t *testing.T, fixture string)
}

// file is kept byte for byte, because a dump would lose how its pages are laid out.
type file struct{ path string }

func (f file) location() string { return f.path }

func (f file) save(t *testing.T, fixture string) {
	write(t, read(t, f.path), fixture, filepath.Base(f.path)+".gz")
}

func (f file) restore(t *testing.T, fixture string) {
	write(t, read(t, fixture, filepath.Base(f.path)+".gz"), f.path)
}

// dataFolder holds a SQLite ledger, and remembers where the witness is.
type dataFolder struct{ path, witness string }

const (
	settingsFile = "witness-location.json"
	// witnessMark stands for the witness's location, which differs from run to run.
	witnessMark = "WITNESS"
)

func (d dataFolder) location() string { return d.path }

func (d dataFolder) save(t *testing.T, fixture string) {
	for _, path := range must(filepath.Glob(filepath.Join(d.path, "ledger.db*")))(t) {
		file{path}.save(t, fixture)
	}
	write(t, bytes.ReplaceAll(read(t, d.path, settingsFile), []byte(d.witness), []byte(witnessMark)), fixture, settingsFile)
}

func (d dataFolder) restore(t *testing.T, fixture string) {
	for _, path := range must(filepath.Glob(filepath.Join(fixture, "ledger.db*.gz")))(t) {
		name := filepath.Base(path)
		file{filepath.Join(d.path, name[:len(name)-len(".gz")])}.restore(t, fixture)
	}
	write(t, bytes.ReplaceAll(read(t, fixture, settingsFile), []byte(witnessMark), []byte(d.witness)), d.path, settingsFile)
}

// database is kept as pg_dump's text.
type database struct {
	server     *testserver.PostgresServer
	name, dump string
}

// The logins that a dump names. The first owns the databases and is no superuser.
const fenceLogin, workerLogin, exemptLogin = "fence", "agent", "webapp"

// oldestPostgres starts the oldest supported version, whose dumps every later one reads.
func oldestPostgres(t *testing.T) *testserver.PostgresServer {
	s := testserver.Postgres(t, testserver.PostgresOptions{Bin: testserver.DebianPostgres})
	s.SQL(t, "postgres", "CREATE ROLE "+fenceLogin+" LOGIN IN ROLE pg_signal_backend; CREATE ROLE "+workerLogin+" LOGIN; CREATE ROLE "+exemptLogin+" LOGIN")
	return s
}

func newDatabase(t *testing.T, s *testserver.PostgresServer, name string) database {
	s.SQL(t, "postgres", "CREATE DATABASE "+name+" OWNER "+fenceLogin)
	return database{s, name, name + ".sql"}
}

func (d database) location() string { return d.server.URL(fenceLogin, d.name) }

func (d database) save(t *testing.T, fixture string) {
	write(t, []byte(d.server.Run(t, "pg_dump", d.name)+"\n"), fixture, d.dump)
}

func (d database) restore(t *testing.T, fixture string) {
	psql := d.server.Command("psql", "-Xq", "-v", "ON_ERROR_STOP=1", d.name)
	psql.Stdin = bytes.NewReader(read(t, fixture, d.dump))
	if out, err := psql.CombinedOutput(); err != nil {
		t.Fatalf("restoring %s: %v\n%s", d.dump, err, out)
	}
}

// etcdKey is kept as its value.
type etcdKey struct {
	client *clientv3.Client
	key    string
}

func newEtcdKey(t *testing.T) etcdKey {
	return etcdKey{etcdClient(t, testserver.Etcd(t).Addr), "/picket/" + rand.Text()}
}

func etcdClient(t *testing.T, endpoint string) *clientv3.Client {
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{endpoint}}))(t)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (e etcdKey) location() string { return "etcd://" + e.client.Endpoints()[0] + e.key }

func (e etcdKey) save(t *testing.T, fixture string) {
	write(t, must(e.client.Get(t.Context(), e.key))(t).Kvs[0].Value, fixture, "witness.json")
}

func (e etcdKey) restore(t *testing.T, fixture string) {
	must(e.client.Put(t.Context(), e.key, string(read(t, fixture, "witness.json"))))(t)
}
