package sqlite

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/picket/picket/internal/ledger"
	lt "github.com/picket/picket/internal/ledger/ledgertest"
	"github.com/picket/picket/internal/testserver"
)

func TestDamagedFilesAreRefusedAndLeftAlone(t *testing.T) {
	l, dir := backend.New(t)
	lt.Fill(t, l, 200, 4)
	lt.OK(t, l.Close())
	good := read(t, dir, fileName)
	foreign := t.TempDir()
	write(t, foreign, fileName, nil)
	backend.SQL(t, foreign, "CREATE TABLE photos (name)")

	for _, c := range []struct {
		says string
		file []byte
	}{
		{"empty", []byte{}},
		{"cut short", good[:50]},
		{"cut short", good[:len(good)/2]},
		{"cut short", good[:len(good)-1]},
		{"not a SQLite database", bytes.Repeat([]byte("text "), 100)},
		{"not a Picket ledger", read(t, foreign, fileName)},
		{"malformed", slices.Concat(good[:100], bytes.Repeat([]byte{0xff}, len(good)-100))},
		{"malformed", slices.Concat(good[:len(good)/2], make([]byte, len(good)-len(good)/2))},
	} {
		write(t, dir, fileName, c.file)
		backend.Refuses(t, dir, ledger.ErrDamaged, c.says, "backup", fileName)
		_, err := Create(t.Context(), dir)
		lt.Is(t, err, ledger.ErrExists)
		testserver.Equal(t, "the file is unchanged", bytes.Equal(read(t, dir, fileName), c.file), true)
	}
	write(t, dir, fileName, good)
	testserver.Equal(t, "events", lt.Last(t, backend.Reopen(t, dir)), 200)
}

// crashed returns a folder as a crash would leave it.
func crashed(t *testing.T, file, log []byte) string {
	dir := t.TempDir()
	write(t, dir, fileName, file)
	write(t, dir, fileName+walSuffix, log)
	return dir
}

func TestAnotherCopysLogIsNotReplayed(t *testing.T) {
	l, dir := backend.New(t)
	lt.Fill(t, l, 1, 4)
	lt.OK(t, l.Close())
	earlierRun := read(t, dir, fileName)
	l = backend.Reopen(t, dir)
	lt.Fill(t, l, 1, 4)
	var backup bytes.Buffer
	lt.OK(t, l.Backup(t.Context(), &backup))
	sameRun, shortLog := read(t, dir, fileName), read(t, dir, fileName+walSuffix)
	lt.Fill(t, l, 200, 4)
	_, err := l.(*store).writer.query(t.Context(), "PRAGMA wal_checkpoint(RESTART)")
	lt.OK(t, err)
	lt.Fill(t, l, 1, 4)
	file, log := read(t, dir, fileName), read(t, dir, fileName+walSuffix)

	for name, pair := range map[string][2][]byte{
		"a backup":                       {backup.Bytes(), shortLog},
		"a copy from an earlier run":     {earlierRun, shortLog},
		"an earlier copy from this run":  {sameRun, log},
		"the right file, but cut short":  {file[:len(file)/2], log},
		"the right log, its start wrong": {file, slices.Concat([]byte("text"), log[4:])},
	} {
		t.Run(name, func(t *testing.T) {
			dir := crashed(t, pair[0], pair[1])
			backend.Refuses(t, dir, ledger.ErrDamaged, "ledger.db-wal")
			testserver.Equal(t, "both are unchanged", [2][]byte{read(t, dir, fileName), read(t, dir, fileName+walSuffix)}, pair)
		})
	}
	testserver.Equal(t, "events with the right log", lt.Last(t, backend.Reopen(t, crashed(t, file, log))), 203)
	testserver.Equal(t, "events with a torn last commit", lt.Last(t, backend.Reopen(t, crashed(t, sameRun, shortLog[:len(shortLog)-9]))), 1)
	testserver.Equal(t, "events with the log moved away", lt.Last(t, backend.Reopen(t, crashed(t, backup.Bytes(), nil))), 2)

	orphan := crashed(t, nil, log)
	lt.OK(t, os.Remove(filepath.Join(orphan, fileName)))
	backend.Refuses(t, orphan, ledger.ErrMissing)
	_, err = Create(t.Context(), orphan)
	lt.Is(t, err, ledger.ErrExists, "ledger.db-wal")
}

func TestACrashWhileOpeningIsHarmless(t *testing.T) {
	l, dir := backend.New(t)
	lt.Fill(t, l, 1, 1)
	lt.OK(t, l.Close())
	file := read(t, dir, fileName)
	lt.OK(t, outsider(t, dir).exec(fmt.Sprint("PRAGMA user_version = ", (*header)(file).run()+1)))
	testserver.Equal(t, "events", lt.Last(t, backend.Reopen(t, crashed(t, file, read(t, dir, fileName+walSuffix)))), 1)
}
