package etcd

import (
	"context"
	"errors"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	checkEveryBytes  = 1 << 20
	compactionAdvice = "start etcd with --auto-compaction-mode=revision --auto-compaction-retention=10000"
)

// history is about the old records that etcd keeps. It keeps every one until it
// is compacted, and takes no more writes once they fill its quota.
type history struct {
	// warnAtBytes of old records in an etcd that Picket cannot compact cause a warning.
	warnAtBytes int
	// untilCheck is how many more bytes may be written before the next check.
	untilCheck int
	warning    string
}

// Warning implements [witness.Warner].
func (h *history) Warning() string { return h.warning }

// limitHistory follows each swap, and acts on the first and then once for each
// checkEveryBytes. A failure here leaves the swap's result alone.
func (w *etcdWitness) limitHistory(ctx context.Context, recordBytes int, revision int64) {
	if w.untilCheck -= recordBytes; w.untilCheck > 0 {
		return
	}
	w.untilCheck = checkEveryBytes
	if w.alone(ctx) {
		if _, err := w.client.Compact(ctx, revision); err == nil {
			w.warning = ""
			return
		}
	}
	// No request shows etcd's settings, so see whether it still has an old revision.
	kept := int64(w.warnAtBytes / recordBytes)
	if revision <= kept {
		return
	}
	switch _, err := w.client.Get(ctx, w.key, clientv3.WithRev(revision-kept), clientv3.WithCountOnly()); {
	case err == nil:
		w.warning = "etcd keeps a long history, and will refuse writes when that fills its quota. " +
			"Picket compacts only an etcd that it has to itself, so " + compactionAdvice
	case errors.Is(err, rpctypes.ErrCompacted):
		w.warning = ""
	}
}

// alone reports whether etcd is known to have no keys but the witness's. Compaction
// drops the history of every key, which another program's watches may need.
func (w *etcdWitness) alone(ctx context.Context) bool {
	all, err := w.client.Get(ctx, "", clientv3.WithFromKey(), clientv3.WithKeysOnly(), clientv3.WithLimit(3))
	return err == nil && !slices.ContainsFunc(all.Kvs, func(kv *mvccpb.KeyValue) bool {
		return string(kv.Key) != w.key && string(kv.Key) != w.lockKey()
	})
}
