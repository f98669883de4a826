package server_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

// onSmallDisk returns a rig whose ledger has a disk of its own, and a function that takes all
// the room that is free on it and returns the file that has it.
func onSmallDisk(t *testing.T) (r *rig, fill func() string) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=48m"); err != nil {
		t.Skip("cannot mount a small file system:", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	return newRigIn(t, filepath.Join(disk, "data")), func() string {
		filler := must(os.OpenFile(filepath.Join(disk, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))(t)
		defer filler.Close()
		if _, err := filler.Write(make([]byte, 48<<20)); err == nil {
			t.Fatal("the disk did not fill")
		}
		return filler.Name()
	}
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
	if want(t, err, fence.Unavailable); !strings.Contains(err.Error(), "shop is sealed") {
		t.Error(err)
	}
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
		if hold := must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: fmt.Sprint("drafts/", i), Reason: "runaway"}))(t); hold.Containment != wire.Full {
			t.Fatalf("%+v", hold)
		}
	}

	testserver.Check(t, os.Remove(filler))
	testserver.Eventually(t, "a write", func() bool { return r.write(r.b, put(b, big, "")) == nil })
	want(t, r.write(r.a, put(a, "1", "")), fence.ReceiverHeld)
}
