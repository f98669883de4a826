//go:build unix

package daemon_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/postgres"
	"github.com/picket/picket/internal/server"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/wire"
)

const killedInit = "killed-init"

func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == killedInit {
		steps, _ := strconv.Atoi(os.Args[4])
		_, err := daemon.Init(context.Background(), mortalStore(os.Args[2], os.Args[3], steps))
		log.Fatal("the init was not killed: ", err)
	}
	testserver.Main(m)
}

// mortal is a file witness that kills its own process at a given step. An init calls its
// witness between any two of its changes, so the steps cover every state that it can leave.
type mortal struct {
	witness.Witness
	steps int
}

func (m *mortal) step() {
	if m.steps--; m.steps == 0 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

func (m *mortal) Load(ctx context.Context) (witness.Record, error) {
	m.step()
	return m.Witness.Load(ctx)
}

func (m *mortal) Swap(ctx context.Context, next witness.Record) error {
	m.step()
	defer m.step()
	return m.Witness.Swap(ctx, next)
}

// mortalStore returns a store whose witness kills the process at a step, or for 0 never.
func mortalStore(dir, url string, steps int) daemon.Store {
	backends := wrapping(dir+"/witness", func(w witness.Witness) witness.Witness { return &mortal{w, steps} })
	backends.Ledgers = map[string]daemon.LedgerBackend{"postgres": {Create: postgres.Create, Open: postgres.Open, Exists: postgres.Exists}}
	return daemon.Store{Data: dir + "/data", Ledger: url, Witness: "wrapped://w", Backends: backends}
}

func TestAKilledInitIsFinishedOrExplained(t *testing.T) {
	testserver.Slow(t, "it runs several processes")
	t.Parallel()
	var cases sync.WaitGroup // side by side, since they mostly wait for a lease to end
	defer cases.Wait()
	for _, kind := range []string{"folder", "postgres"} {
		for i, left := range []string{"nothing", "a lock", "an empty ledger", "no witness", "no token"} {
			cases.Go(func() {
				t.Run(kind+"/"+left, func(t *testing.T) {
					dir, url := t.TempDir(), ""
					if kind == "postgres" {
						db := testserver.SharedPostgres(t)
						url = db.URL("postgres", db.NewDatabase(t))
					}
					if p := testserver.Run(t, exec.Command(os.Args[0], killedInit, dir, url, fmt.Sprint(i+1))); p.ExitCode() != -1 {
						t.FailNow()
					}
					recoverInit(t, mortalStore(dir, url, 0), left)
				})
			})
		}
	}
}

func recoverInit(t *testing.T, store daemon.Store, left string) {
	if left == "an empty ledger" && store.Ledger == "" {
		testserver.Fails(t, startErr(t, daemon.Config{Store: store}), "run picket init again")
	}
	made, err := daemon.Init(t.Context(), store)
	token := wire.Token{Token: made.Token}
	if left == "no witness" || left == "no token" {
		testserver.Is(t, err, daemon.ErrNeverServed, "picket token create rescue --role admin --role operator --role recovery")
		testserver.Eventually(t, "the ledger to be free", func() bool {
			token, err = createOffline(t.Context(), store, wire.TokenRequest{Name: "rescue", Roles: []wire.Role{wire.Admin, wire.Operator, wire.Recovery}})
			return !errors.Is(err, ledger.ErrLocked)
		})
	}
	testserver.Check(t, err)

	d, err := daemon.Start(t.Context(), daemon.Config{Store: store, Listen: "127.0.0.1:0"})
	testserver.Check(t, err)
	defer d.Close()
	client := daemontest.Connect(t, picket.Config{URLs: []string{d.URL()}, Token: token.Token})
	if left == "no witness" {
		_, err = client.Admit(t.Context(), wire.AdmitRequest{Reason: "its init was killed"})
		testserver.Check(t, err)
	}
	awaitReadyz(t, d.URL(), isReady)
	_, err = client.CreateToken(t.Context(), wire.TokenRequest{Name: "a", Roles: []wire.Role{wire.Worker}})
	testserver.Check(t, err)
	if err := initErr(t, store); !errors.Is(err, daemon.ErrInitialised) || errors.Is(err, daemon.ErrNeverServed) {
		t.Errorf("an init once it has served: %v", err)
	}
}

func createOffline(ctx context.Context, store daemon.Store, request wire.TokenRequest) (token wire.Token, err error) {
	err = daemon.Offline(ctx, store, func(s *server.Server) error {
		token, err = s.CreateToken(ctx, auth.Local, request)
		return err
	})
	return token, err
}
