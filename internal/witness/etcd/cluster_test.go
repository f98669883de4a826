package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/internal/witness"
	wt "github.com/picket/picket/internal/witness/witnesstest"
)

// round does what a server does for each change, in the time that a server allows.
func round(t *testing.T, w witness.Witness) error {
	ctx, cancel := context.WithTimeout(t.Context(), witness.LeaseTerm)
	defer cancel()
	if _, err := w.Lock(ctx); err != nil {
		return err
	}
	current, err := w.Load(ctx)
	if err != nil && !errors.Is(err, witness.ErrMissing) {
		return err
	}
	return w.Swap(ctx, wt.Record(current.Serial+1))
}

func TestAPartitionedMemberIsLeftForAnother(t *testing.T) {
	t.Parallel()
	members := testserver.EtcdCluster(t, 3)
	i := slices.IndexFunc(members, func(m testserver.EtcdMember) bool {
		status, err := connect(t, m.EtcdServer).Status(t.Context(), m.Addr)
		testserver.Check(t, err)
		return status.Leader != status.Header.MemberId
	})
	follower := members[i]
	location := fmt.Sprintf("etcd://%s,%s,%s/w", follower.Addr, members[(i+1)%3].Addr, members[(i+2)%3].Addr)
	w := wt.Open(t, Open, location)
	keepsWorking := func() {
		t.Helper()
		// A busy machine can cause an election at any time, so start counting again after a failure.
		for failures, inARow := 0, 0; inARow < 10; inARow++ {
			if err := round(t, w); err != nil {
				if failures, inARow = failures+1, -1; failures == 5 {
					t.Fatal(err)
				}
			}
		}
	}
	keepsWorking()
	follower.Partition()
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := connect(t, follower.EtcdServer).Put(ctx, "probe", ""); err == nil {
		t.Fatal("the follower still reaches its leader")
	}
	keepsWorking()

	// A command such as picket evidence checkpoint makes one call only.
	_, err := wt.Open(t, Open, location).Load(t.Context())
	testserver.Check(t, err)
}

// swapLarge stores records of about 100 kB.
func swapLarge(t *testing.T, w witness.Witness, from, to int64) error {
	for serial := from; serial <= to; serial++ {
		record := wt.Record(serial)
		record.Checkpoint = strings.Repeat("x", 100_000)
		if err := cmp.Or(errOf(w.Lock(t.Context())), w.Swap(t.Context(), record)); err != nil {
			return err
		}
	}
	return nil
}

const smallQuota = "--quota-backend-bytes=8000000"

func TestAnEtcdOfItsOwnNeverFills(t *testing.T) {
	t.Parallel()
	w := wt.Open(t, Open, "etcd://"+testserver.Etcd(t, smallQuota, "--backend-batch-limit=1").Addr+"/w")
	testserver.Check(t, swapLarge(t, w, 1, 160))
}

func TestASharedEtcdKeepsItsHistoryAndTheSettingIsNamed(t *testing.T) {
	t.Parallel()
	s := testserver.Etcd(t, smallQuota, "--backend-batch-limit=1")
	client, ctx := connect(t, s), t.Context()
	theirs, err := client.Put(ctx, "/x", "another program's")
	testserver.Check(t, err)
	w := wt.Open(t, Open, "etcd://"+s.Addr+"/w").(*etcdWitness)
	w.warnAtBytes = 2_000_000
	wantWarning := func(from, to int64, want bool) {
		t.Helper()
		if testserver.Check(t, swapLarge(t, w, from, to)); strings.Contains(w.Warning(), "--auto-compaction-retention") != want {
			t.Fatalf("after %d swaps the warning is %q", to, w.Warning())
		}
	}
	wantWarning(1, 15, false)
	wantWarning(16, 25, true)
	old, err := client.Get(ctx, "/x", clientv3.WithRev(theirs.Header.Revision))
	testserver.Check(t, err)
	testserver.Check(t, errOf(client.Compact(ctx, old.Header.Revision)))
	wantWarning(26, 36, false)

	testserver.Is(t, swapLarge(t, w, 37, 300), rpctypes.ErrNoSpace, "alarm disarm")
}
