package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestOnAFullDiskWritesFailAndHoldsWork(t *testing.T) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=48m"); err != nil {
		t.Skip("cannot mount a small file system:", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	r := newRigIn(t, filepath.Join(disk, "data"))
	a, b := r.own(r.a, "drafts/17"), r.own(r.b, "orders/1")
	filler := filepath.Join(disk, "filler")
	if os.WriteFile(filler, make([]byte, 48<<20), 0o600) == nil {
		t.Fatal("the disk did not fill")
	}
	big := `"` + strings.Repeat("x", 1<<19) + `"`
	want(t, r.write(r.a, put(a, big, "")), fence.Unavailable)
	r.awaitReady(true)
	want(t, r.write(r.a, put(a, "1", "")), fence.Unavailable)
	if hold := must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: "drafts", Reason: "runaway"}))(t); hold.Containment != wire.Full {
		t.Fatalf("%+v", hold)
	}

	testserver.Check(t, os.Remove(filler))
	testserver.Eventually(t, "a write", func() bool { return r.write(r.b, put(b, big, "")) == nil })
	want(t, r.write(r.a, put(a, "1", "")), fence.ReceiverHeld)
}
