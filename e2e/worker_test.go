//go:build unix

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

const (
	// envWorker holds a setup, and makes the test binary a worker.
	envWorker = "E2E_WORKER"
	leaseTerm = 2 * time.Second
	listScope = "lists/1"
)

func TestMain(m *testing.M) {
	if text := os.Getenv(envWorker); text != "" {
		log.Fatal(work(text))
	}
	testserver.Main(m)
}

// setup names the lock, Picket or Etcd, and where the list is: in Database, or else in Picket's documents.
type setup struct{ Name, Picket, Token, Etcd, Database string }

// The outcomes of a write.
const (
	applied    = "acknowledged"
	refused    = "rejected"
	unanswered = "unanswered"
)

// report is a line from a worker: one when it has read the list, and one with the write's outcome.
type report struct {
	ID string // what it appends
	// After is the list's last id, which stands for the whole list, since no id is written twice.
	After   string
	Turn    int64 // rises with each holder of the lock
	Outcome string
}

// work appends to the list for ever. Between its read and its write it waits for
// a line of input, so that the test can place a fault exactly there.
func work(text string) error {
	var s setup
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return err
	}
	c, err := s.connect()
	if err != nil {
		return err
	}
	in, out := bufio.NewScanner(os.Stdin), json.NewEncoder(os.Stdout)
	update := func(id string) error {
		ctx, cancel := context.WithTimeout(context.Background(), testserver.Patience)
		defer cancel()
		held, err := c.lock(ctx)
		if err != nil {
			return err
		}
		defer held.release()
		list, err := c.read(ctx)
		if err != nil {
			return err
		}
		if held.lost() { // all that a careful worker can do
			return errors.New("the lock was lost")
		}
		r := report{ID: id, After: list[len(list)-1], Turn: held.turn}
		if out.Encode(r) != nil || !in.Scan() {
			os.Exit(0)
		}
		r.Outcome = c.write(ctx, held.grant, append(list, id))
		return out.Encode(r)
	}
	for n := 0; ; n++ {
		if err := update(fmt.Sprint(s.Name, ".", n)); err != nil {
			log.Print(err)
			time.Sleep(50 * time.Millisecond)
		}
	}
}

type connections struct {
	picket *picket.Client
	etcd   *clientv3.Client
	db     *pgxpool.Pool
}

func (s setup) connect() (c connections, err error) {
	if s.Etcd != "" {
		c.etcd, err = clientv3.New(clientv3.Config{Endpoints: []string{s.Etcd}})
	} else {
		c.picket, err = picket.New(picket.Config{URLs: []string{s.Picket}, Token: s.Token})
	}
	if err == nil && s.Database != "" {
		c.db, err = pgxpool.New(context.Background(), s.Database)
	}
	return c, err
}

func (c connections) close() {
	if c.etcd != nil {
		_ = c.etcd.Close()
	} else {
		c.picket.Close()
	}
	if c.db != nil {
		c.db.Close()
	}
}

type heldLock struct {
	turn    int64
	grant   fence.Grant // none under etcd
	lost    func() bool
	release func()
}

func (c connections) lock(ctx context.Context) (heldLock, error) {
	if c.etcd == nil {
		lease, err := c.picket.Acquire(ctx, listScope, picket.AcquireOptions{TTL: leaseTerm, Wait: time.Minute})
		if err != nil {
			return heldLock{}, err
		}
		return heldLock{int64(lease.Epoch()), lease.Grant(), func() bool { return lease.Err() != nil }, func() { _ = lease.Release() }}, nil
	}
	session, err := concurrency.NewSession(c.etcd, concurrency.WithTTL(int(leaseTerm.Seconds())), concurrency.WithContext(ctx))
	if err != nil {
		return heldLock{}, err
	}
	release := func() { _ = session.Close() }
	mutex := concurrency.NewMutex(session, listScope)
	if err := mutex.Lock(ctx); err != nil {
		release()
		return heldLock{}, err
	}
	return heldLock{mutex.Header().Revision, "", func() bool { return session.Ctx().Err() != nil }, release}, nil
}

func (c connections) read(ctx context.Context) (list []string, err error) {
	if c.db != nil {
		err = c.db.QueryRow(ctx, "SELECT items FROM lists WHERE id = 1").Scan(&list)
		return list, err
	}
	d, err := c.picket.Document(ctx, listScope, 0)
	if err == nil {
		err = d.Decode(&list)
	}
	return list, err
}

// write replaces the list with no precondition: only a fence can stop it.
func (c connections) write(ctx context.Context, grant fence.Grant, list []string) (outcome string) {
	const update = "UPDATE lists SET items = $1 WHERE id = 1"
	var err error
	switch {
	case c.db == nil:
		_, err = c.picket.Write(ctx, putList(grant, list))
	case grant == "":
		_, err = c.db.Exec(ctx, update, list)
	default:
		_, err = pgfence.Do(ctx, c.db, grant, "", func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, update, list)
			return err
		})
	}
	switch {
	case err == nil:
		return applied
	case fence.CodeOf(err) == "" || errors.Is(err, picket.ErrOutcomeUnknown):
		return unanswered
	}
	return refused
}

func putList(grant fence.Grant, list []string) wire.Write {
	body, _ := json.Marshal(list)
	return wire.Write{Method: "PUT", Path: listScope, Body: string(body), Grant: grant}
}
