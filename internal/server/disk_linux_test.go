package server_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

// onSmallDisk returns a rig whose ledger is on a [testserver.SmallDisk], and the function that fills it.
func onSmallDisk(t *testing.T) (r *rig, fill func() string) {
	disk, fill := testserver.SmallDisk(t)
	return newRigIn(t, filepath.Join(disk, "data")), fill
}

func TestAHoldThatNoLongerFitsSealsItsTargets(t *testing.T) {
	r, fill := onSmallDisk(t)
	shop := r.protectShop()
	a := r.own(r.a, "drafts/17")
	insert := func() error {
		_, err := sqlitefence.Do(r.ctx, shop, sqlitefence.Write{Grant: a.Grant, Scope: a.Scope}, func(tx *sql.Tx) error {
			_, err := tx.Exec("INSERT OR REPLACE INTO drafts VALUES (17)")
			return err
		})
		return err
	}
	// Another program takes the reserve's room before the ledger can.
	testserver.Check(t, os.Remove(filepath.Join(r.dir, "ledger.reserve")))
	fill()
	long := strings.Repeat("x", 2000)
	for i := 0; refused(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: fmt.Sprint("orders/", i), Reason: long})) == nil; i++ {
	}
	want(t, insert(), "")
	err := refused(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "drafts", Reason: long}))
	testserver.Is(t, err, fence.Unavailable, "shop is sealed")
	want(t, insert(), fence.ReceiverSealed)
}

func TestOnAFullDiskWritesFailAndHoldsWork(t *testing.T) {
	r, fill := onSmallDisk(t)
	a, b := r.own(r.a, "drafts/17"), r.own(r.b, "orders/1")
	filler := fill()
	big := `"` + strings.Repeat("x", 1<<19) + `"`
	want(t, r.write(r.a, put(a, big, "")), fence.Unavailable)
	testserver.Eventually(t, "only the disk to keep the server from being ready", func() bool {
		status := r.Health()
		return !status.Ready && strings.Contains(status.Detail, "kept for holds")
	})
	want(t, r.write(r.a, put(a, "1", "")), fence.Unavailable)
	fill() // whatever filled the disk goes on, and takes what the reserve gave back
	for i := range 200 {
		hold := must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: fmt.Sprint("drafts/", i), Reason: "runaway"}))(t)
		testserver.Equal(t, "containment", hold.Containment, wire.Full)
	}

	testserver.Check(t, os.Remove(filler))
	testserver.Eventually(t, "a write", func() bool { return r.write(r.b, put(b, big, "")) == nil })
	want(t, r.write(r.a, put(a, "1", "")), fence.ReceiverHeld)
}
