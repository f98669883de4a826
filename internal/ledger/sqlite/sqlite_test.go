package sqlite

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/picket/picket/internal/ledger"
	lt "github.com/picket/picket/internal/ledger/ledgertest"
	"github.com/picket/picket/internal/testserver"
)

var backend = lt.Backend{
	Location: func(t testing.TB) string { return filepath.Join(t.TempDir(), "data #1 100% é") },
	Create:   Create, Open: Open, OpenForMove: OpenForMove, Exists: Exists,
	SQL: func(t testing.TB, dir, statement string) {
		c := outsider(t, dir)
		lt.OK(t, errors.Join(c.exec(statement), c.close()))
	},
}

func outsider(t testing.TB, dir string) *conn {
	c, err := dial(filepath.Join(dir, fileName))
	lt.OK(t, err)
	t.Cleanup(func() { _ = c.close() })
	return c
}

func TestSuite(t *testing.T) { lt.Run(t, backend) }

func TestCommitsAreSyncedAndFilesPrivate(t *testing.T) {
	l, dir := backend.New(t)
	lt.Fill(t, l, 1, 1)
	rows, err := l.(*store).writer.query(t.Context(), "SELECT * FROM pragma_journal_mode, pragma_synchronous")
	lt.OK(t, err)
	testserver.Equal(t, "journal and sync modes", []any(rows[0]), []any{"wal", int64(2)})
	if runtime.GOOS == "windows" {
		return
	}
	for name, want := range map[string]os.FileMode{".": 0o700, fileName: 0o600, fileName + walSuffix: 0o600, fileName + "-shm": 0o600, lockName: 0o600, reserveName: 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		lt.OK(t, err)
		testserver.Equal(t, "mode of "+name, info.Mode().Perm(), want)
	}
}

func TestAnotherProgramsLockIsAnError(t *testing.T) {
	t.Parallel()
	l, dir := backend.New(t)
	c := outsider(t, dir)
	lt.OK(t, c.exec("BEGIN IMMEDIATE"))
	lt.Is(t, lt.Try(l, func(tx ledger.Tx) { lt.Write(tx, "a", 1) }), ledger.ErrLocked, "another program")
	lt.Commit(t, l, func(ledger.Tx) {}) // needs no lock, since it does no I/O
	lt.OK(t, l.Close())
	backend.Refuses(t, dir, ledger.ErrLocked, "another program")
	lt.OK(t, c.exec("ROLLBACK"))
	lt.Fill(t, backend.Reopen(t, dir), 1, 1)
}

func TestBackupWhileWriting(t *testing.T) {
	l, _ := backend.New(t)
	lt.Fill(t, l, 2000, 1)
	var backup bytes.Buffer
	done := make(chan error, 1)
	go func() { done <- l.Backup(t.Context(), &backup) }()
	for len(done) == 0 {
		lt.Fill(t, l, 3, 1)
	}
	lt.OK(t, <-done)

	dir := t.TempDir()
	write(t, dir, fileName, backup.Bytes())
	restored := backend.Reopen(t, dir)
	latest, err := restored.Revision(t.Context(), "drafts/0", 0)
	lt.OK(t, err)
	if last := lt.Last(t, restored); last < 2000 || (last-2000)%3 != 0 || latest.Revision != last {
		t.Fatalf("the backup is no snapshot: %d events, %d revisions", last, latest.Revision)
	}
	lt.Fill(t, restored, 1, 1)
}

func TestReplacingTheFileStopsTheServer(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let an open file be replaced")
	}
	l, dir := backend.New(t)
	lt.Fill(t, l, 1, 1)
	write(t, dir, "copy", read(t, dir, fileName))
	lt.OK(t, os.Rename(filepath.Join(dir, "copy"), filepath.Join(dir, fileName)))
	lt.Is(t, lt.Try(l, func(tx ledger.Tx) { lt.Write(tx, "a", 2) }), ledger.ErrDeposed, "replaced")
}

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	lt.OK(t, err)
	return data
}

func write(t *testing.T, dir, name string, data []byte) {
	t.Helper()
	lt.OK(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
}
