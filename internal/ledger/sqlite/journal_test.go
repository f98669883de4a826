package sqlite

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/pressly/goose/v3"

	"github.com/picket/picket/internal/ledger"
	lt "github.com/picket/picket/internal/ledger/ledgertest"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func count(t *testing.T, l ledger.Ledger, table string) int64 {
	t.Helper()
	rows, err := l.(*store).Query(t.Context(), "SELECT count(*) FROM "+table)
	lt.OK(t, err)
	return rows[0].Int(0)
}

func entries(t *testing.T, l ledger.Ledger) int64 { return count(t, l, "journal") }

func hold(tx ledger.Tx) {
	tx.Put(ledger.Record{Kind: "hold", Key: rand.Text(), Value: []byte("stop")})
}

// breakInserts does it on the writer's own connection, as a bad page would: no other program is seen.
func breakInserts(t *testing.T, l ledger.Ledger, table string) (mend func()) {
	c := l.(*store).writer
	lt.OK(t, c.exec("CREATE TEMP TRIGGER broken BEFORE INSERT ON "+table+" BEGIN SELECT RAISE(ABORT, 'disk error'); END"))
	return func() { lt.OK(t, c.exec("DROP TRIGGER broken")) }
}

func refusedWrite(t *testing.T, l ledger.Ledger, says string) {
	t.Helper()
	last := lt.Last(t, l)
	testserver.Fails(t, lt.Try(l, func(tx ledger.Tx) { lt.Write(tx, "a", last+1) }), says)
	written, err := l.Revision(t.Context(), "a", 0)
	lt.OK(t, err)
	testserver.Equal(t, "the refused write's revision, and the last event", []any{written, lt.Last(t, l)}, []any{(*wire.Revision)(nil), last})
}

func TestSmallCommitsAreFiledLaterAndLargeOnesAtOnce(t *testing.T) {
	l, dir := backend.New(t)
	state := func() [2]int64 { return [2]int64{entries(t, l), count(t, l, "receipts")} }
	lt.Fill(t, l, 1, 1)
	lt.Fill(t, l, 1, 1)
	lt.OK(t, l.Tidy(false, lt.Never))
	testserver.Equal(t, "entries and receipts while busy", state(), [2]int64{2, 0})
	lt.OK(t, l.Tidy(true, func() bool { return true }))
	testserver.Equal(t, "while a hold waits", state(), [2]int64{2, 0})
	lt.OK(t, l.Tidy(true, lt.Never))
	testserver.Equal(t, "when idle", state(), [2]int64{0, 2})
	lt.Fill(t, l, 1, 1)
	lt.Fill(t, l, 300, 1)
	testserver.Equal(t, "after a large commit", state(), [2]int64{0, 303})

	largeDocument := func(tx ledger.Tx) {
		latest, _ := tx.Latest("large", false)
		tx.PutRevision(wire.Revision{Path: "large", Revision: latest.Revision + 1, Body: make([]byte, largeCommit.bytes)})
	}
	lt.Fill(t, l, 200, 1)
	lt.Commit(t, l, largeDocument)
	testserver.Equal(t, "after a large document", state(), [2]int64{0, 503})
	lt.Fill(t, l, 200, 1)
	lt.Fill(t, l, 200, 1)
	lt.Commit(t, l, largeDocument)
	testserver.Equal(t, "after one behind a long backlog", state(), [2]int64{3, 503})

	for i := range 200 {
		lt.Fill(t, l, 64, 64)
		lt.OK(t, l.Tidy(false, func() bool { return i >= 100 })) // even if it is always wanted
		if n := entries(t, l); n > 40+int64(i/100)*60 {
			t.Fatalf("filing does not keep up: the journal has %d entries", n)
		}
	}
	lt.OK(t, l.Close())
	l = backend.Reopen(t, dir)
	testserver.Equal(t, "after closing", state(), [2]int64{0, 903 + 200*64})
}

func TestAJournalThatIsNeverTidiedIsBounded(t *testing.T) {
	l, _ := backend.New(t)
	most := int64(0)
	for range 200 {
		lt.Commit(t, l, func(tx ledger.Tx) { tx.Put(ledger.Record{Kind: "hold", Value: make([]byte, 200<<10)}) })
		most = max(most, entries(t, l))
	}
	testserver.Equal(t, "the most entries, in MiB", most*200>>10, int64(fullBacklog.bytes>>20))
}

func TestAWriteThatTheJournalRefusesLeavesNothing(t *testing.T) {
	l, _ := backend.New(t)
	lt.Fill(t, l, 1, 1)
	mend := breakInserts(t, l, "journal")
	refusedWrite(t, l, "disk error")
	mend()
	lt.Commit(t, l, func(tx ledger.Tx) { lt.Write(tx, "a", 2) })
	testserver.Equal(t, "entries", entries(t, l), 2)
}

func TestATableThatTakesNothingStopsWritesButNotHolds(t *testing.T) {
	for _, table := range []string{"events", "revisions", "receipts"} {
		t.Run(table, func(t *testing.T) {
			l, _ := backend.New(t)
			lt.Fill(t, l, 3, 1)
			mend := breakInserts(t, l, table)
			testserver.Fails(t, l.Tidy(true, lt.Never), "disk error")
			refusedWrite(t, l, "disk error")
			refusedWrite(t, l, "disk error")
			lt.Commit(t, l, func(tx ledger.Tx) {
				for range largeCommit.rows {
					hold(tx)
				}
			})
			mend()
			lt.Fill(t, l, 1, 1)
			testserver.Equal(t, "entries, rows and records", []int64{entries(t, l), count(t, l, table), count(t, l, "records")}, []int64{0, 4, int64(largeCommit.rows)})
			lt.OK(t, l.Tidy(true, lt.Never))
		})
	}
}

func TestWhatAnotherProgramBrokeFailsTheNextWriteButNoHold(t *testing.T) {
	l, dir := backend.New(t)
	lt.Fill(t, l, 1, 1)
	backend.SQL(t, dir, "CREATE TRIGGER broken BEFORE INSERT ON receipts BEGIN SELECT RAISE(ABORT, 'disk error'); END")
	lt.Commit(t, l, hold)
	refusedWrite(t, l, "disk error")
	backend.SQL(t, dir, "DROP TRIGGER broken")
	lt.Fill(t, l, 1, 1)
	lt.Fill(t, l, 1, 1)
	testserver.Equal(t, "entries once a write has reached the tables", entries(t, l), 1)
}

func TestFilingDoesNotWaitForALockAndCommitsStillDo(t *testing.T) {
	l, dir := backend.New(t)
	lt.Fill(t, l, 1, 1)
	other := outsider(t, dir)
	lt.OK(t, other.exec("BEGIN IMMEDIATE"))
	c := l.(*store).writer
	lt.OK(t, c.exec("PRAGMA busy_timeout(3600000)")) // a wait would outlast the test
	lt.OK(t, l.Tidy(true, lt.Never))
	testserver.Equal(t, "events filed under the lock", count(t, l, "events"), 0)
	rows, err := c.query(t.Context(), "PRAGMA busy_timeout")
	lt.OK(t, errors.Join(err, other.exec("ROLLBACK"), l.Tidy(true, lt.Never)))
	testserver.Equal(t, "a commit's wait in ms, and the events filed", []int64{rows[0].Int(0), count(t, l, "events")}, []int64{2000, 1})
}

func TestADamagedJournalIsRefused(t *testing.T) {
	l, dir := backend.New(t)
	for range 3 {
		lt.Fill(t, l, 1, 1)
	}
	file, log := read(t, dir, fileName), read(t, dir, fileName+walSuffix)
	for says, statement := range map[string]string{
		"entry 2 of its journal has a wrong checksum": "UPDATE journal SET changes = substr(changes, 2) WHERE id = 2",
		"entry 2 of its journal is missing":           "DELETE FROM journal WHERE id = 2",
		"lack the events before 2":                    "DELETE FROM journal WHERE id = 1",
	} {
		dir := crashed(t, file, log)
		backend.SQL(t, dir, statement)
		backend.Refuses(t, dir, ledger.ErrDamaged, says, "backup")
	}
	testserver.Equal(t, "events", lt.Last(t, backend.Reopen(t, crashed(t, file, log))), 3)
}

func TestAFailedSyncKeepsTheLogForTheNextStart(t *testing.T) {
	l, dir := backend.New(t)
	ahead := l.(*store).ahead
	lt.OK(t, ahead.file.Close())
	lt.Fill(t, l, 3000, 1)
	testserver.Eventually(t, "the checkpoint to fail", func() bool { return ahead.err() != nil })
	refusedWrite(t, l, "failed to sync")
	lt.Is(t, l.Close(), os.ErrClosed)
	if len(read(t, dir, fileName+walSuffix)) < aheadPages*pageBytes {
		t.Fatal("the log is gone")
	}
	l = backend.Reopen(t, crashed(t, read(t, dir, fileName), read(t, dir, fileName+walSuffix)))
	lt.Fill(t, l, 1, 1)
	testserver.Equal(t, "events", lt.Last(t, l), 3001)
}

func TestALedgerOfFormat1OpensWhole(t *testing.T) {
	const name = "migrations/001_ledger.sql"
	first, err := migrations.ReadFile(name)
	lt.OK(t, err)
	dir := crashed(t, nil, nil)
	db, err := sql.Open("sqlite", dataSource(filepath.Join(dir, fileName), []string{"page_size(1024)", "application_id(0x50636b74)"}))
	lt.OK(t, err)
	lt.OK(t, tables.Migrate(t.Context(), goose.DialectSQLite3, db, fstest.MapFS{name: {Data: first}}))
	_, err = db.Exec(`PRAGMA journal_mode = WAL;
		INSERT INTO records VALUES ('hold', 'drafts', x'31', NULL);
		INSERT INTO events VALUES (1, 5, 'written', 'drafts/0', 'a', zeroblob(32), x'32');
		INSERT INTO revisions VALUES ('drafts/0', 1, 5, 7, 0, 'a', 1, 0, x'33');
		INSERT INTO receipts VALUES ('drafts/0', 'k', 5, 7, 1, 'a', '', '', 'digest')`)
	lt.OK(t, errors.Join(err, db.Close()))

	l := backend.Reopen(t, dir)
	lt.Fill(t, l, 1, 1)
	lt.Commit(t, l, func(tx ledger.Tx) {
		record, _ := tx.Get("hold", "drafts")
		receipt, _ := tx.Receipt("drafts/0", "k")
		latest, _ := tx.Latest("drafts/0", false)
		old, err := l.Revision(t.Context(), "drafts/0", 1)
		events, err2 := l.Events(t.Context(), ledger.EventFilter{})
		lt.OK(t, errors.Join(err, err2))
		testserver.Equal(t, "what it had, and one write more",
			[]any{string(record), string(events[0].Body), string(old.Body), receipt.RequestDigest, latest.Revision, len(events), entries(t, l)},
			[]any{"1", "2", "3", "digest", int64(2), 2, int64(1)})
	})
}

func TestAnEntrysFormatIsFixed(t *testing.T) {
	var c tables.Changes
	c.Put(ledger.Record{Kind: "k", Key: "é"})
	c.PutRevision(wire.Revision{Path: "p", Revision: 1, Time: dayOne, Epoch: 300, FencingToken: -1, Executor: "x", Seq: 2, Body: []byte("{}")})
	testserver.Equal(t, "entry", hex.EncodeToString(appendEntry(nil, &c)),
		"00"+"74016b"+"7402c3a9"+"6e"+"6e"+
			"02"+"740170"+"6902"+"698080a0f2f8b19bc734"+"69d804"+"6901"+"740178"+"6904"+"6900"+"62027b7d"+
			"a30496fe")
}

func FuzzEntry(f *testing.F) {
	var c tables.Changes
	c.Put(ledger.Record{Kind: "hold", Key: "a", Value: []byte{}, Ended: dayOne})
	c.Append(ledger.Event{Seq: 1, Scope: "a", Body: []byte("{}")})
	c.PutRevision(wire.Revision{Path: "a", Deleted: true})
	c.PutReceipt(wire.Receipt{Path: "a", Key: "\x00"})
	entry := appendEntry(nil, &c)
	f.Add(entry[:len(entry)-crc32.Size])
	f.Add([]byte("\x00t\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, rows []byte) {
		var first, second tables.Changes
		if readEntry(binary.BigEndian.AppendUint32(bytes.Clone(rows), crc32.Checksum(rows, castagnoli)), &first) == nil {
			lt.OK(t, readEntry(appendEntry(nil, &first), &second))
			testserver.Equal(t, "rows", second.Rows, first.Rows)
		}
	})
}
