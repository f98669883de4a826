package backends_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestMain(m *testing.M) { testserver.Main(m) }

const password = "hunter2"

// database returns a new database's name, and its URL with a password.
func database(t *testing.T) (name, url string) {
	pg := testserver.SharedPostgres(t)
	name = pg.NewDatabase(t)
	return name, strings.Replace(pg.URL("postgres", name), "@", ":"+password+"@", 1) + "&sslpassword=" + password
}

func client(t *testing.T, url, token string) *picket.Client {
	return daemontest.Connect(t, picket.Config{URLs: []string{url}, Token: token, RetryFor: -1})
}

func awaitReady(t *testing.T, c *picket.Client) {
	t.Helper()
	testserver.Eventually(t, "the server to be ready", func() bool { return c.Ready(t.Context()) == nil })
}

func standsBy(t *testing.T, c *picket.Client) {
	t.Helper()
	testserver.Eventually(t, "a standby", func() bool { return strings.Contains(fmt.Sprint(c.Ready(t.Context())), "standby") })
	var metrics strings.Builder
	testserver.Check(t, errors.Join(c.Live(t.Context()), c.Metrics(t.Context(), &metrics)))
	testserver.Contains(t, metrics.String(), "\npicket_active 0\n")
	testserver.Omits(t, metrics.String(), "picket_partial_holds")
	_, err := c.Scope(t.Context(), "d")
	testserver.Is(t, err, fence.Unavailable)
}

func TestAStandbyTakesOverAndADeposedServerStandsBy(t *testing.T) {
	t.Parallel()
	name, ledgerURL := database(t)
	_, witnessURL := database(t)
	first := daemontest.Start(t, daemontest.Options{Configure: func(c *daemon.Config) {
		c.Store = daemon.Store{Ledger: ledgerURL, Witness: witnessURL, Backends: backends.All()}
	}})
	config := first.Config
	config.Listen = "127.0.0.1:0"
	_, err := daemon.Init(t.Context(), config.Store)
	testserver.Is(t, err, daemon.ErrInitialised)
	second, err := daemon.Start(t.Context(), config)
	testserver.Check(t, err)
	t.Cleanup(func() { testserver.Check(t, second.Close()) })
	one, two := client(t, first.URL, first.WorkerToken("a")), client(t, second.URL(), first.WorkerToken("a"))
	lease, err := one.AcquireGrant(t.Context(), wire.AcquireRequest{Scope: "d", RequestID: "r", TTLMs: 600_000})
	testserver.Check(t, err)
	write := func(c *picket.Client, revision int64) {
		t.Helper()
		awaitReady(t, c)
		if w, err := c.Write(t.Context(), wire.Write{Method: "PUT", Path: "d", Body: "1", Grant: lease.Grant}); err != nil || w.Revision != revision {
			t.Fatalf("write: %+v, %v; want revision %d", w, err, revision)
		}
	}
	write(one, 1)
	standsBy(t, two)

	first.Stop()
	write(two, 2)
	first.Start()
	standsBy(t, one)
	first.Stop()

	// What a takeover by a third server does to the ledger.
	pg := testserver.SharedPostgres(t)
	pg.SQL(t, name, "UPDATE picket_ledger.lease SET term = term + 1, holder = 1, expires = now() + interval '1 hour'")
	standsBy(t, two)
	pg.SQL(t, name, "UPDATE picket_ledger.lease SET expires = now()")
	write(two, 3)
	testserver.Contains(t, first.Log(), name)
	testserver.Omits(t, first.Log(), password)
}

func TestInitOnPostgreSQLNeedsAWitnessAndUndoesItself(t *testing.T) {
	t.Parallel()
	_, ledgerURL := database(t)
	store := daemon.Store{Ledger: ledgerURL, Backends: backends.All()}
	_, err := daemon.Init(t.Context(), store)
	testserver.Fails(t, err, "--witness")

	// The witness can be locked, but refuses its first record.
	name, witnessURL := database(t)
	store.Witness = witnessURL
	w, err := store.OpenWitness()
	testserver.Check(t, err)
	_, err = w.Lock(t.Context())
	testserver.Check(t, errors.Join(err, w.Close()))
	pg := testserver.SharedPostgres(t)
	pg.SQL(t, name, "ALTER TABLE picket_witness ADD CONSTRAINT refuse CHECK (record = '')")
	if _, err := daemon.Init(t.Context(), store); err == nil || !strings.Contains(err.Error(), "refuse") || strings.Contains(err.Error(), password) {
		t.Errorf("with a witness that refuses: %v", err)
	}
	pg.SQL(t, name, "ALTER TABLE picket_witness DROP CONSTRAINT refuse")
	made, err := daemon.Init(t.Context(), store)
	if err != nil || strings.Contains(made.Ledger+made.Witness, password) {
		t.Errorf("the next init: %+v, %v", made, err)
	}
}

func TestAStartOutwaitsACrashedServersLeaseButNotALiveOne(t *testing.T) {
	testserver.Slow(t, "waits for leases on etcd")
	t.Parallel()
	etcd := testserver.Etcd(t)
	s := daemontest.Start(t, daemontest.Options{Configure: func(c *daemon.Config) {
		c.Witness, c.Backends = "etcd://"+etcd.Addr+"/picket", backends.All()
	}})
	s.Stop()
	clone := daemon.Config{Store: daemon.Store{Data: filepath.Join(t.TempDir(), "clone"), Backends: backends.All()}, Listen: "127.0.0.1:0"}
	testserver.Check(t, os.CopyFS(clone.Data, os.DirFS(s.Data)))

	crashed, err := s.Config.OpenWitness()
	testserver.Check(t, err)
	defer crashed.Close()
	_, err = crashed.Lock(t.Context())
	testserver.Check(t, err)
	s.Start()
	admin := client(t, s.URL, s.Token)
	awaitReady(t, admin)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = daemon.Start(ctx, clone)
	testserver.Fails(t, err, "another server holds the witness etcd://")
	etcd.Stop()
	testserver.Eventually(t, "/readyz to blame the witness", func() bool { return strings.Contains(fmt.Sprint(admin.Ready(ctx)), "witness") })
}
