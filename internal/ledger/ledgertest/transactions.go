package ledgertest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// awkward is text that SQL, an escape or an encoding could mangle.
const awkward = `'); DROP TABLE records; -- \x41 $1 ? % é😀`

func testLifecycle(t *testing.T, b Backend) {
	location := b.Location(t)
	exists := func() bool {
		found, err := b.Exists(t.Context(), location)
		OK(t, err)
		return found
	}
	b.Refuses(t, location, ledger.ErrMissing, "picket init")
	testserver.Equal(t, "exists after a refused Open", exists(), false)

	l, err := b.Create(t.Context(), location)
	OK(t, err)
	testserver.Equal(t, "exists", exists(), true)
	testserver.Equal(t, "extent of an empty log", extent(t, l), [2]int64{1, 0})
	OK(t, l.Reserve())
	Fill(t, l, 3, 1)
	b.Refuses(t, location, ledger.ErrLocked)
	_, err = b.Create(t.Context(), location)
	Is(t, err, ledger.ErrExists)

	tx, err := l.Begin(t.Context())
	OK(t, err)
	_, err = l.Begin(t.Context())
	testserver.Fails(t, err, "already has an open transaction")
	Write(tx, "a", 4)
	OK(t, errors.Join(l.Close(), l.Close()))
	if _, _, err := l.Extent(t.Context()); err == nil || tx.Commit() == nil || Try(l, func(ledger.Tx) {}) == nil {
		t.Fatal("a closed ledger still works")
	}
	testserver.Equal(t, "extent", extent(t, b.Reopen(t, location)), [2]int64{1, 3})
}

func extent(t testing.TB, l ledger.Reader) [2]int64 {
	t.Helper()
	first, last, err := l.Extent(t.Context())
	OK(t, err)
	return [2]int64{first, last}
}

func testRefusals(t *testing.T, b Backend) {
	l, location := b.New(t)
	OK(t, l.Close())
	b.SQL(t, location, "INSERT INTO migrations (version_id, is_applied) VALUES (99, true)")
	b.Refuses(t, location, ledger.ErrNewer, "format 99", "Upgrade")
	b.SQL(t, location, "DELETE FROM migrations WHERE version_id = 99")
	OK(t, b.Reopen(t, location).Close())
	b.SQL(t, location, "DROP TABLE receipts")
	b.Refuses(t, location, ledger.ErrDamaged, "backup")
}

func records(t *testing.T, l ledger.Reader, kind string) map[string]string {
	t.Helper()
	found := map[string]string{}
	OK(t, l.Records(t.Context(), kind, func(key string, value []byte) error {
		if _, twice := found[key]; twice {
			return fmt.Errorf("%q came twice", key)
		}
		found[key] = string(value)
		return nil
	}))
	return found
}

func testRecords(t *testing.T, b Backend) {
	l, location := b.New(t)
	want := map[string]string{"": "no key", "empty": "", awkward: "\x00\xff", strings.Repeat("k", 2000): "long"}
	for i := range 2100 {
		want[fmt.Sprint(i)] = fmt.Sprint("value ", i)
	}
	Commit(t, l, func(tx ledger.Tx) {
		for key, value := range want {
			tx.Put(ledger.Record{Kind: "grant", Key: key, Value: []byte("replaced")})
			tx.Put(ledger.Record{Kind: "grant", Key: key, Value: append([]byte{}, value...)})
		}
		tx.Put(ledger.Record{Kind: "grant", Key: "gone", Value: []byte("x")})
		tx.Put(ledger.Record{Kind: "hold", Key: "1", Value: []byte("old")})
	})
	Commit(t, l, func(tx ledger.Tx) {
		get := func(kind, key string) string {
			value, ok := tx.Get(kind, key)
			return fmt.Sprintf("%s %t", value, ok)
		}
		testserver.Equal(t, "a committed record", get("grant", "gone"), "x true")
		testserver.Equal(t, "an empty record", get("grant", "empty"), " true")
		tx.Put(ledger.Record{Kind: "grant", Key: "gone"})
		tx.Put(ledger.Record{Kind: "hold", Key: "1", Value: []byte("new")})
		testserver.Equal(t, "its own deletion", get("grant", "gone"), " false")
		testserver.Equal(t, "its own write", get("hold", "1"), "new true")
		testserver.Equal(t, "another kind", get("hold", "2"), " false")
	})
	OK(t, l.Close())
	l = b.Reopen(t, location)
	testserver.Equal(t, "grants", records(t, l, "grant"), want)
	testserver.Equal(t, "holds", records(t, l, "hold"), map[string]string{"1": "new"})
	stop := errors.New("stop")
	Is(t, l.Records(t.Context(), "grant", func(string, []byte) error { return stop }), stop)
}

func testDocuments(t *testing.T, b Backend) {
	l, location := b.New(t)
	const path = fence.Scope(awkward)
	first, large, deleted := revision(path, 1), revision(path, 2), revision(path, 3)
	first.Body, first.Epoch = []byte(" {\"n\": 1.0, \"s\": \"\\u0000<\"}\n"), fence.MaxEpoch
	large.Body = bytes.Repeat([]byte("1"), wire.MaxDocumentBytes)
	deleted.Body, deleted.Deleted = nil, true
	r := receipt(path, "\x00"+awkward, 1)
	r.Target, r.Action = "shop", "ship"
	for _, want := range []wire.Revision{first, large, deleted} {
		read := func(tx ledger.Tx) {
			got, _ := tx.Latest(path, true)
			testserver.Equal(t, "latest", got, want)
			got, ok := tx.Latest(path, false)
			got.Body = want.Body
			testserver.Equal(t, "latest without its body", []any{got, ok}, []any{want, true})
			found, _ := tx.Receipt(path, r.Key)
			testserver.Equal(t, "receipt", found, r)
		}
		Commit(t, l, func(tx ledger.Tx) {
			if tx.PutRevision(want); want.Revision == 1 {
				tx.PutReceipt(r)
			}
			read(tx)
		})
		Commit(t, l, read)
	}
	OK(t, l.Close())
	l = b.Reopen(t, location)
	for n, want := range map[int64]*wire.Revision{0: &deleted, 1: &first, 2: &large, 4: nil, -1: nil} {
		got, err := l.Revision(t.Context(), path, n)
		OK(t, err)
		testserver.Equal(t, fmt.Sprint("revision ", n), got, want)
	}
	first.Body, large.Body = nil, nil
	for page, want := range map[[2]int][]wire.Revision{{0, 10}: {deleted, large, first}, {3, 1}: {large}, {1, 10}: nil} {
		got, err := l.Revisions(t.Context(), path, int64(page[0]), page[1])
		OK(t, err)
		testserver.Equal(t, fmt.Sprint("revisions ", page), got, want)
	}
	for key, want := range map[string]*wire.Receipt{r.Key: &r, "\x00": nil, "\xff": nil} {
		got, err := l.FindReceipt(t.Context(), path, key)
		OK(t, err)
		testserver.Equal(t, "receipt", got, want)
	}
}

func testListing(t *testing.T, b Backend) {
	l, _ := b.New(t)
	Commit(t, l, func(tx ledger.Tx) {
		for _, path := range strings.Fields("B a a-b a.b a/b a/b/c a/z a/é a0 ab é") {
			tx.PutRevision(revision(fence.Scope(path), 1))
			tx.PutRevision(revision(fence.Scope(path), 2))
		}
		for i := range 250 { // more deletions than one query passes
			path := fence.Scope(fmt.Sprint("a/gone/", i))
			tx.PutRevision(revision(path, 1))
			tx.PutRevision(wire.Revision{Path: path, Revision: 2, Deleted: true})
		}
	})
	for _, c := range []struct {
		under fence.Scope
		after string
		limit int
		want  string
	}{
		{"/", "", 100, "B a a-b a.b a/b a/b/c a/z a/é a0 ab é"},
		{"/", "a/b/c", 2, "a/z a/é"},
		{"a", "", 100, "a a/b a/b/c a/z a/é"},
		{"a", "", 1, "a"},
		{"a", "a", 3, "a/b a/b/c a/z"},
		{"a", "b", 100, ""},
		{"a/gone", "", 100, ""},
		{"a/gone/1", "", 100, ""},
		{"%", "", 100, ""},
	} {
		documents, err := l.Documents(t.Context(), c.under, c.after, c.limit)
		OK(t, err)
		var paths []string
		for _, got := range documents {
			want := revision(got.Path, 2)
			want.Body = nil
			testserver.Equal(t, "document", got, want)
			paths = append(paths, string(got.Path))
		}
		testserver.Equal(t, fmt.Sprint(c), strings.Join(paths, " "), c.want)
	}
}

// changeAll writes to every table, after the one write of Fill(1, 1).
func changeAll(tx ledger.Tx) {
	tx.Put(ledger.Record{Kind: "hold", Key: "1", Value: []byte("x")})
	tx.PutRevision(revision("drafts/0", 2))
	tx.PutReceipt(receipt("drafts/0", "key", 2))
	tx.Append(event(2, "drafts/0"))
}

// changed checks that a reader sees all of changeAll, or none of it.
func changed(t *testing.T, l ledger.Reader, want bool) {
	t.Helper()
	latest, err := l.Revision(t.Context(), "drafts/0", 0)
	OK(t, err)
	found, err := l.FindReceipt(t.Context(), "drafts/0", "key")
	OK(t, err)
	testserver.Equal(t, "record, revision, receipt and event",
		[]bool{len(records(t, l, "hold")) == 1, latest.Revision == 2, found != nil, Last(t, l) == 2}, []bool{want, want, want, want})
}

// unchanged checks that neither readers nor the writer see changeAll.
func unchanged(t *testing.T, l ledger.Ledger) {
	t.Helper()
	changed(t, l, false)
	Commit(t, l, func(tx ledger.Tx) {
		latest, _ := tx.Latest("drafts/0", false)
		_, found := tx.Receipt("drafts/0", "key")
		testserver.Equal(t, "what the writer sees", []any{latest.Revision, found}, []any{int64(1), false})
	})
}

func testIsolation(t *testing.T, b Backend) {
	l, _ := b.New(t)
	Fill(t, l, 1, 1)
	for _, prune := range []bool{false, true} {
		tx, err := l.Begin(t.Context())
		OK(t, err)
		if changeAll(tx); prune {
			testserver.Equal(t, "pruned", tx.Prune(ledger.Prune{Before: at(9)}, 10), wire.Pruned{Revisions: 1})
		}
		changed(t, l, false)
		tx.Rollback()
		changeAll(tx)
		testserver.Fails(t, tx.Commit(), "has ended")
		unchanged(t, l)
	}
	tx, err := l.Begin(t.Context())
	OK(t, err)
	changeAll(tx)
	OK(t, tx.Commit())
	tx.Rollback()
	changed(t, l, true)
}

func testFailedInsert(t *testing.T, b Backend) {
	l, _ := b.New(t)
	Fill(t, l, 1, 1)
	Commit(t, l, func(tx ledger.Tx) { tx.PutReceipt(receipt("drafts/0", "taken", 1)) })
	for name, repeat := range map[string]func(ledger.Tx){
		"event":    func(tx ledger.Tx) { tx.Append(event(1, "a")) },
		"revision": func(tx ledger.Tx) { tx.PutRevision(revision("drafts/0", 1)) },
		"receipt":  func(tx ledger.Tx) { tx.PutReceipt(receipt("drafts/0", "taken", 1)) },
	} {
		for _, steps := range [][2]func(ledger.Tx){{changeAll, repeat}, {repeat, changeAll}} {
			if Try(l, func(tx ledger.Tx) { steps[0](tx); steps[1](tx) }) == nil {
				t.Fatalf("a repeated %s committed", name)
			}
			unchanged(t, l)
		}
	}
	Commit(t, l, changeAll)
	changed(t, l, true)
}
