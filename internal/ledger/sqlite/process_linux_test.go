package sqlite

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/picket/picket/internal/ledger"
	lt "github.com/picket/picket/internal/ledger/ledgertest"
	"github.com/picket/picket/internal/testserver"
)

const childDir = "PICKET_TEST_LEDGER_DIR"

// child prepares this test to run again in another process.
func child(t *testing.T, dir string) *exec.Cmd {
	testserver.Slow(t, "starts a process")
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), childDir+"="+dir)
	return cmd
}

func TestKillLosesNoCommit(t *testing.T) {
	if dir := os.Getenv(childDir); dir != "" {
		for l := backend.Reopen(t, dir); ; {
			lt.Fill(t, l, 50, 1)
			fmt.Println("committed", lt.Last(t, l))
			lt.OK(t, l.Tidy(false, lt.Never))
		}
	}
	l, dir := backend.New(t)
	lt.OK(t, l.Close())
	for _, commits := range []int{1, 7, 30, 300} { // the last two have begun to file, and the last passes a checkpoint
		p := testserver.Run(t, child(t, dir))
		lt.OK(t, p.Await(func() bool { return strings.Count(p.Output(), "committed") >= commits }))
		backend.Refuses(t, dir, ledger.ErrLocked, "Stop that server")
		p.Kill()
		words := strings.Fields(p.Output())
		acknowledged, err := strconv.ParseInt(words[len(words)-1], 10, 64)
		lt.OK(t, err)
		l = backend.Reopen(t, dir)
		latest, err := l.Revision(t.Context(), "drafts/0", 0)
		lt.OK(t, err)
		if last := lt.Last(t, l); last < acknowledged || last%50 != 0 || latest.Revision != last {
			t.Fatalf("%d writes were acknowledged; found %d events and %d revisions", acknowledged, last, latest.Revision)
		}
		lt.OK(t, l.Close())
	}
}

// The disk is a tmpfs in a mount namespace that ends with the child.
func TestAHoldFitsOnAFullDisk(t *testing.T) {
	dir := os.Getenv(childDir)
	if dir == "" {
		cmd := child(t, t.TempDir())
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		out, err := cmd.CombinedOutput()
		if cmd.Process == nil || strings.Contains(string(out), "--- SKIP") {
			t.Skipf("cannot mount a tmpfs here, so only a size limit is tested: %v %s", err, out)
		} else if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=48m"); err != nil {
		t.Skip(err)
	}
	fillDisk := func(name string) {
		lt.Is(t, os.WriteFile(filepath.Join(dir, name), make([]byte, 48<<20), 0o600), syscall.ENOSPC)
	}
	l, err := Create(t.Context(), dir)
	lt.OK(t, err)
	lt.OK(t, l.Close())
	fillDisk("junk")
	l = backend.Reopen(t, dir) // a server starts on a full disk
	lt.Commit(t, l, hold)
	lt.OK(t, os.Remove(filepath.Join(dir, "junk")))
	testserver.Eventually(t, "the reserve", func() bool { return l.Reserve() == nil })

	fillDisk("junk")
	overflow(t, l)
	l.(*store).reserve.retryAt = time.Time{}
	lt.Is(t, l.Reserve(), ledger.ErrFull, "32 MiB")
	lt.Commit(t, l, hold)
	lt.OK(t, os.Remove(filepath.Join(dir, "junk")))
	testserver.Eventually(t, "the reserve", func() bool { return l.Reserve() == nil })
	lt.Fill(t, l, 100, 1)
}

func TestASizeLimitFreesTheReserve(t *testing.T) {
	l, dir := backend.New(t)
	lt.OK(t, l.(*store).writer.exec("PRAGMA max_page_count = 100"))
	overflow(t, l)
	_, err := os.Stat(filepath.Join(dir, reserveName))
	lt.Is(t, err, os.ErrNotExist)
	lt.Commit(t, l, hold)
	testserver.Eventually(t, "the reserve", func() bool { return l.Reserve() == nil })
	testserver.Equal(t, "size of the reserve", len(read(t, dir, reserveName)), reserveBytes)
}

func TestFilingLeavesTheReserveForAHold(t *testing.T) {
	l, dir := backend.New(t)
	lt.Fill(t, l, 200, 1)
	lt.OK(t, l.(*store).writer.exec("PRAGMA max_page_count = 1")) // no more than it has
	lt.OK(t, l.Tidy(true, lt.Never))
	testserver.Equal(t, "events filed, and the size of the reserve", []int64{count(t, l, "events"), int64(len(read(t, dir, reserveName)))}, []int64{0, reserveBytes})
	lt.OK(t, errors.Join(l.(*store).writer.exec("PRAGMA max_page_count = 1000"), l.Tidy(true, lt.Never)))
	testserver.Equal(t, "events filed once there is room", count(t, l, "events"), 200)
}

// overflow writes more than fits, none of which may stay.
func overflow(t *testing.T, l ledger.Ledger) {
	t.Helper()
	lt.Is(t, lt.Try(l, func(tx ledger.Tx) {
		for seq := range int64(2000) {
			lt.Write(tx, "a", seq+1)
		}
	}), ledger.ErrFull)
	testserver.Equal(t, "events", lt.Last(t, l), 0)
}
