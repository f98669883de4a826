// Package etcd keeps the witness at a key in etcd, and its lock at KEY.lock under a lease.
//
// It catches a restored or cloned machine, as long as etcd is not restored with
// it. A server that is paused or cut off loses the lock after [witness.LeaseTerm],
// and its swaps then fail inside etcd. A swap that got no answer may have been stored.
//
// It talks to one member at a time, and moves to the next after a failure. The
// client's own way is to take turns among all members that it can connect to,
// and those include a member that is cut off from the others.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/picket/picket/internal/witness"
)

type etcdWitness struct {
	location
	client *clientv3.Client // nil until needed, and after a failure
	lease  clientv3.LeaseID
	// first is the index in hosts of the member to try first.
	first int
	history
}

// Open returns the witness at etcd://[USER[:PASSWORD]@]HOST:PORT[,HOST:PORT…]/KEY.
// The options are tls=true, ca=FILE, cert=FILE, key=FILE and password_file=FILE.
// It connects at first use.
func Open(text string) (witness.Witness, error) {
	l, err := parse(text)
	if err != nil {
		return nil, err
	}
	return &etcdWitness{location: l, history: history{warnAtBytes: 64 << 20}}, nil
}

func (w *etcdWitness) lockKey() string { return w.key + ".lock" }

func (w *etcdWitness) holdsLock() clientv3.Cmp {
	return clientv3.Compare(clientv3.LeaseValue(w.lockKey()), "=", w.lease)
}

func (w *etcdWitness) Lock(ctx context.Context) (time.Duration, error) {
	err := w.call(ctx, len(w.hosts), func(ctx context.Context) error {
		if err := w.renewLease(ctx); err != nil {
			return err
		}
		// A read goes through a quorum, which a renewal does not.
		lock, err := w.client.Get(ctx, w.lockKey())
		if err != nil {
			return err
		}
		if len(lock.Kvs) > 0 {
			return lockedUnless(lock.Kvs[0].Lease == int64(w.lease))
		}
		taken, err := w.client.Txn(ctx).
			If(clientv3.Compare(clientv3.CreateRevision(w.lockKey()), "=", 0)).
			Then(clientv3.OpPut(w.lockKey(), "picket", clientv3.WithLease(w.lease))).Commit()
		if err != nil {
			return err
		}
		return lockedUnless(taken.Succeeded)
	})
	if err != nil {
		return 0, err
	}
	return witness.LeaseTerm, nil
}

func lockedUnless(ours bool) error {
	if ours {
		return nil
	}
	return witness.ErrLocked
}

func (w *etcdWitness) renewLease(ctx context.Context) error {
	if w.lease != clientv3.NoLease {
		if _, err := w.client.KeepAliveOnce(ctx, w.lease); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	granted, err := w.client.Grant(ctx, int64(witness.LeaseTerm/time.Second))
	if err == nil {
		w.lease = granted.ID
	}
	return err
}

func (w *etcdWitness) Load(ctx context.Context) (record witness.Record, err error) {
	err = w.call(ctx, len(w.hosts), func(ctx context.Context) error {
		record, _, err = w.load(ctx)
		return err
	})
	return record, err
}

func (w *etcdWitness) load(ctx context.Context) (record witness.Record, revision int64, err error) {
	found, err := w.client.Get(ctx, w.key)
	if err != nil {
		return record, 0, err
	}
	if len(found.Kvs) == 0 {
		return record, 0, fmt.Errorf("%w: the key does not exist", witness.ErrMissing)
	}
	record, err = witness.Decode(found.Kvs[0].Value)
	return record, found.Kvs[0].ModRevision, err
}

func (w *etcdWitness) Swap(ctx context.Context, next witness.Record) error {
	if w.lease == clientv3.NoLease { // which would equal the lease of an absent lock
		return witness.ErrNotHeld
	}
	data, err := witness.Encode(next)
	if err != nil {
		return err
	}
	// A second try could not tell its own first swap from another server's.
	return w.call(ctx, 1, func(ctx context.Context) error {
		current, revision, err := w.load(ctx)
		if err := next.Follows(current, err); err != nil {
			return err
		}
		swap := clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(w.key), "=", revision)},
			[]clientv3.Op{clientv3.OpPut(w.key, string(data))}, nil)
		done, err := w.client.Txn(ctx).If(w.holdsLock()).Then(swap).Commit()
		switch {
		case err != nil:
			return err
		case !done.Succeeded:
			return witness.ErrNotHeld
		case !done.Responses[0].GetResponseTxn().Succeeded:
			return witness.ErrConflict
		}
		w.limitHistory(ctx, len(data), done.Header.Revision)
		return nil
	})
}

func (w *etcdWitness) Close() error {
	if w.client != nil && w.lease != clientv3.NoLease {
		ctx, cancel := context.WithTimeout(context.Background(), witness.LeaseTerm)
		defer cancel()
		_, _ = w.client.Revoke(ctx, w.lease) // or else it lapses
	}
	w.lease = clientv3.NoLease
	w.disconnect()
	return nil
}

// call runs fn within [witness.CallTimeout], at up to this many members in turn.
func (w *etcdWitness) call(ctx context.Context, tries int, fn func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, witness.CallTimeout)
	defer cancel()
	for try := 1; try <= tries; try++ {
		deadline, _ := ctx.Deadline()
		wait := time.Until(deadline)
		if try < len(w.hosts) {
			wait /= 2 // so that the next member can be reached before the lock lapses
		}
		if err = w.try(ctx, wait, fn); err == nil {
			return nil
		} else if witness.Answered(err) || ctx.Err() != nil {
			break
		}
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("no answer; check the address, the TLS options and the cluster's quorum: %w", err)
	case errors.Is(err, rpctypes.ErrNoSpace):
		err = fmt.Errorf("%w. Run etcdctl compact, defrag and alarm disarm, and %s", err, compactionAdvice)
	}
	return fmt.Errorf("etcd://%s%s: %w", strings.Join(w.hosts, ","), w.key, err)
}

// try runs fn at one member. After a failure it drops the client, whose own
// reconnection backs off for minutes and keeps an expired sign-in.
func (w *etcdWitness) try(ctx context.Context, wait time.Duration, fn func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	err := w.connect(ctx)
	if err == nil {
		err = fn(ctx)
	}
	if err != nil && !witness.Answered(err) {
		w.disconnect()
		w.first = (w.first + 1) % len(w.hosts)
	}
	return err
}

func (w *etcdWitness) connect(ctx context.Context) (err error) {
	if w.client != nil || ctx.Err() != nil {
		return ctx.Err()
	}
	deadline, _ := ctx.Deadline()
	config := clientv3.Config{
		Endpoints: slices.Concat(w.hosts[w.first:], w.hosts[:w.first]), Username: w.user.Username(), Logger: zap.NewNop(),
		DialTimeout: max(time.Until(deadline), time.Millisecond),
		// Without etcd's service config, gRPC stays with the first endpoint that takes a connection.
		DialOptions: []grpc.DialOption{grpc.WithDisableServiceConfig()},
	}
	if config.Password, err = w.password(); err != nil {
		return err
	}
	if config.TLS, err = w.tls(); err != nil {
		return err
	}
	w.client, err = clientv3.New(config)
	return err
}

func (w *etcdWitness) disconnect() {
	if w.client != nil {
		_ = w.client.Close()
		w.client = nil
	}
}
