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

// etcd is a cluster of one. Its clients share a connection, which is its faster way.
type etcd struct {
	t      testing.TB
	client *clientv3.Client
	locks  int
}

func newEtcd(t testing.TB) *etcd {
	server := testserver.Etcd(t, "--log-level=info", "--heartbeat-interval=100", "--election-timeout=1000", "--quota-backend-bytes=8000000000")
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{server.URL}, Logger: zap.NewNop()}))
	t.Cleanup(func() { _ = client.Close() })
	return &etcd{t: t, client: client}
}

func (e *etcd) owner() (*concurrency.Mutex, string) {
	e.locks++
	path := fmt.Sprint("drafts/", e.locks)
	lock := concurrency.NewMutex(must(concurrency.NewSession(e.client, concurrency.WithTTL(3600))), "locks/"+path)
	testserver.Check(e.t, lock.Lock(e.t.Context()))
	return lock, path
}

func (e *etcd) writer() (write, supersede work) {
	lock, path := e.owner()
	owner := lock.IsOwner()
	return func(ctx context.Context) error {
		receipt := "receipts/" + orderedKey()
		reply, err := e.client.Txn(ctx).If(owner, clientv3.Compare(clientv3.CreateRevision(receipt), "=", 0)).
			Then(clientv3.OpPut(path, value), clientv3.OpPut(receipt, path)).Commit()
		if err == nil && !reply.Succeeded {
			return errStale
		}
		return err
	}, lock.Unlock
}

func (e *etcd) passer() work {
	lock, _ := e.owner()
	return func(ctx context.Context) error {
		if err := lock.Unlock(ctx); err != nil {
			return err
		}
		return lock.Lock(ctx)
	}
}
