package bench

import (
	"context"
	"errors"
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/picket/picket/internal/testserver"
)

var errStale = errors.New("the token is stale")

// etcd is a cluster of one.
type etcd struct {
	t     testing.TB
	url   string
	locks int
	// shared, if set, is the client of every worker. Otherwise each has its own.
	shared *clientv3.Client
}

func newEtcd(t testing.TB) *etcd {
	server := testserver.Etcd(t, "--log-level=info", "--heartbeat-interval=100", "--election-timeout=1000", "--quota-backend-bytes=8000000000")
	return &etcd{t: t, url: server.URL}
}

func (e *etcd) client() *clientv3.Client {
	if e.shared != nil {
		return e.shared
	}
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{e.url}, Logger: zap.NewNop()}))
	e.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (e *etcd) share() { e.shared = e.client() }

func (e *etcd) owner() (*clientv3.Client, *concurrency.Mutex, string) {
	e.locks++
	client, path := e.client(), fmt.Sprint("drafts/", e.locks)
	lock := concurrency.NewMutex(must(concurrency.NewSession(client, concurrency.WithTTL(3600))), "locks/"+path)
	testserver.Check(e.t, lock.Lock(e.t.Context()))
	return client, lock, path
}

func (e *etcd) writer() (write, supersede work) {
	client, lock, path := e.owner()
	owner := lock.IsOwner()
	return func(ctx context.Context) error {
		receipt := "receipts/" + orderedKey()
		reply, err := client.Txn(ctx).If(owner, clientv3.Compare(clientv3.CreateRevision(receipt), "=", 0)).
			Then(clientv3.OpPut(path, value), clientv3.OpPut(receipt, path)).Commit()
		if err == nil && !reply.Succeeded {
			return errStale
		}
		return err
	}, lock.Unlock
}

func (e *etcd) passer() work {
	_, lock, _ := e.owner()
	return func(ctx context.Context) error {
		if err := lock.Unlock(ctx); err != nil {
			return err
		}
		return lock.Lock(ctx)
	}
}
