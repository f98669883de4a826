package evidence

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/internal/ledger"
	lt "github.com/picket/picket/internal/ledger/ledgertest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestTheLogAgreesWithTlogAcrossReopening(t *testing.T) {
	f := newFixture(t, nil)
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for n := range int64(70) {
		log := must(Open(t.Context(), f.ledger))
		if want := (tlog.Tree{N: n, Hash: must(tlog.TreeHash(n, reader))}); log.Tree() != want || log.Size() != n {
			t.Fatalf("tree %v, want %v", log.Tree(), want)
		}
		row := log.Append(event(int(n)))
		if want := must(tlog.StoredHashes(n, row.Body, reader)); !slices.Equal(row.Hashes, want) || row.Seq != n+1 {
			t.Fatalf("event %d has the wrong seq or hashes", n+1)
		}
		stored = append(stored, row.Hashes...)
		lt.Commit(t, f.ledger, func(tx ledger.Tx) { tx.Append(row) })
	}
}

func TestAnAbsurdClockStillGivesAnEvent(t *testing.T) {
	row := new(Log).Append(wire.Event{Time: time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC), Kind: "held"})
	if row.Seq != 1 || !strings.Contains(string(row.Body), `"held"`) {
		t.Errorf("%d: %s", row.Seq, row.Body)
	}
}

func TestContains(t *testing.T) {
	f := newFixture(t, events(20))
	f.prune(10, true)
	for size, tree := range f.trees {
		ok, err := Contains(t.Context(), f.ledger, tree)
		if size != 0 && size != 8 && size < 10 {
			if ok || !errors.Is(err, ErrPruned) {
				t.Errorf("pruned size %d: %v, %v", size, ok, err)
			}
			continue
		}
		tree.Hash[0]++
		if forked := must(Contains(t.Context(), f.ledger, tree)); !must(ok, err) || forked {
			t.Errorf("size %d: own %v, forked %v", size, ok, forked)
		}
	}
	f.log.Append(event(0))
	if must(Contains(t.Context(), f.ledger, f.log.Tree())) {
		t.Error("the log contains its future")
	}
}

func TestCheckpoints(t *testing.T) {
	f, other := newFixture(t, events(3)), newFixture(t, nil)
	good := f.checkpoint(3)
	testserver.Equal(t, "tree", must(OpenCheckpoint(good, f.public)), f.trees[3])
	resign := func(old, replacement string) string {
		text := strings.Replace(checkpointText("picket/test", f.trees[3]), old, replacement, 1)
		return string(must(note.Sign(&note.Note{Text: text}, must(note.NewSigner(f.signer)))))
	}
	for _, c := range []struct{ checkpoint, key, want string }{
		{good, other.public, "another key"},
		{good, f.signer, "public key is malformed"},
		{strings.Replace(good, "\n3\n", "\n2\n", 1), f.public, "changed after it was signed"},
		{resign("format 1", "format 2"), f.public, "upgrade"},
		{resign("\n3\n", "\n-3\n"), f.public, "not a checkpoint"},
		{resign("picket/test", "elsewhere"), f.public, "not a checkpoint"},
	} {
		if _, err := OpenCheckpoint(c.checkpoint, c.key); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "PRIVATE") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	b.ReportAllocs()
	log, e := new(Log), event(1)
	for b.Loop() {
		log.Append(e)
	}
}

func BenchmarkExportAndVerify(b *testing.B) {
	const size = 100_000
	f := newFixture(b, events(size))
	text := strings.Join(f.export(), "\n")
	for name, run := range map[string]func(){
		"export": func() {
			must(0, Export(b.Context(), io.Discard, f.ledger, f.checkpoint(size), f.public, ledger.EventFilter{}))
		},
		"verify": func() { must(Verify(strings.NewReader(text), Options{PublicKey: f.public})) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(size*b.N)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
