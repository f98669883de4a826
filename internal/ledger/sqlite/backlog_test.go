package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	lt "github.com/picket/picket/internal/ledger/ledgertest"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

var (
	somePaths  = []fence.Scope{"a", "a/b", "a/b/c", "a/c", "a.", "ab", "b", "é"}
	someScopes = append([]fence.Scope{"/", "nowhere"}, somePaths...)
	dayOne     = time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
)

func second(n int64) time.Time { return dayOne.Add(time.Duration(n) * time.Second) }

// someKey mostly rises with seq, and sometimes repeats.
func someKey(r *rand.Rand, seq int64) string {
	return pick(r, fmt.Sprintf("%05d", seq/2), fmt.Sprintf("%05d", seq/2), fmt.Sprintf("%05d", r.Int64N(seq+20)), fmt.Sprint("k\x00", r.IntN(9)))
}

// work does what a server might in one transaction, and returns all that it read.
func work(tx ledger.Tx, seed uint64, seq int64) (read []any) {
	r := rand.New(rand.NewPCG(seed, 0))
	for range 1 + r.IntN(20) {
		seq++
		record := ledger.Record{Kind: pick(r, "grant", "hold"), Key: fmt.Sprint(r.IntN(12)), Ended: pick(r, time.Time{}, second(seq))}
		value, found := tx.Get(record.Kind, record.Key)
		if record.Value = pick(r, nil, []byte{}, fmt.Append(nil, seq)); r.IntN(2) == 0 {
			tx.Put(record)
		}
		path, key := pick(r, somePaths...), someKey(r, seq)
		receipt, repeated := tx.Receipt(path, key)
		withBody := r.IntN(2) == 0
		latest, exists := tx.Latest(path, withBody)
		if !withBody {
			latest.Body = nil
		}
		read = append(read, value, found, receipt, repeated, latest, exists)
		if !repeated {
			body := pick(r, nil, fmt.Append(nil, seq), fmt.Append(nil, -seq))
			tx.PutRevision(wire.Revision{Path: path, Revision: latest.Revision + 1, Time: second(seq), Seq: seq, Body: body, Deleted: body == nil})
			tx.PutReceipt(wire.Receipt{Path: path, Key: key, Revision: latest.Revision + 1, Time: second(seq)})
		}
		tx.Append(ledger.Event{Seq: seq, Time: second(seq), Kind: pick(r, "written", "held"), Actor: pick(r, "a", "b"),
			Scope: pick(r, path, path, "", "/"), Body: fmt.Append(nil, seq), Hashes: []tlog.Hash{{byte(seq), byte(seq >> 8)}}})
	}
	return read
}

// look reads in every way that a ledger can be read.
func look(t *testing.T, l ledger.Reader, seed uint64) map[string]any {
	r, ctx, seen := rand.New(rand.NewPCG(seed, 1)), t.Context(), map[string]any{}
	note := func(what ...any) func(any, error) {
		return func(value any, err error) {
			lt.OK(t, err)
			seen[fmt.Sprintf("%+v", what)] = value
		}
	}
	var records []string
	err := l.Records(ctx, "grant", func(key string, value []byte) error {
		records = append(records, key+"="+string(value))
		return nil
	})
	note("records")(records, err)
	first, last, err := l.Extent(ctx)
	note("extent")([]int64{first, last}, err)
	for range 3 {
		near := max(first, last-r.Int64N(60))
		f := ledger.EventFilter{
			Scopes: pick(r, nil, []fence.Scope{pick(r, someScopes...), pick(r, someScopes...)}), Actor: pick(r, "", "", "a"), Kind: pick(r, "", "", "held"),
			After: pick(r, 0, near-30), Before: pick(r, 0, 0, near), Since: pick(r, time.Time{}, second(near-20)), Until: pick(r, time.Time{}, second(near+5)),
			Newest: r.IntN(2) == 0, Limit: pick(r, 1, 5, 40),
		}
		note(f)(l.Events(ctx, f))
		if near <= last {
			note("hash", near)(l.Hashes(ctx, []int64{tlog.StoredHashIndex(0, near-1), tlog.StoredHashIndex(0, first-1)}))
		}
		path, limit := pick(r, somePaths...), pick(r, 0, 1, 2, 5)
		newest, err := l.Revision(ctx, path, 0)
		if note("newest", path)(newest, err); newest != nil {
			n := newest.Revision + 1 - r.Int64N(8)
			note("revision", path, n)(l.Revision(ctx, path, n))
			note("revisions", path, n, limit)(l.Revisions(ctx, path, pick(r, 0, n), limit))
		}
		under, after, key := pick(r, "/", "/", "a", "a/b"), pick(r, "", "", "a", "a/b"), someKey(r, near)
		note("documents", under, after, limit)(l.Documents(ctx, fence.Scope(under), after, limit))
		note("receipt", path, key)(l.FindReceipt(ctx, path, key))
	}
	return seen
}

// One ledger sends each commit straight to its tables. The other uses its journal,
// and is filed in pieces, crashed and restored. Nothing may tell them apart.
func TestTheJournalChangesNoAnswer(t *testing.T) {
	t.Parallel()
	plain, _ := backend.New(t)
	l, dir := backend.New(t)
	r := rand.New(rand.NewPCG(3, 4))
	var unfiled, halfFiled, crashedHalfFiled int
	for step := range 600 {
		seed, seq, b := r.Uint64(), lt.Last(t, plain), &l.(*store).backlog
		both := func(fn func(ledger.Tx) any) {
			var got, want any
			lt.Commit(t, l, func(x ledger.Tx) { got = fn(x) })
			lt.Commit(t, plain, func(x ledger.Tx) { x.(*tx).direct, want = true, fn(x) })
			testserver.Equal(t, fmt.Sprint("what step ", step, " read"), got, want)
		}
		isHalfFiled := b.olderID != 0 && len(b.left[tables.Events]) < len(b.older.Rows[tables.Events])
		switch n := r.IntN(100); {
		case n < 50:
			both(func(x ledger.Tx) any { return work(x, seed, seq) })
		case n < 86:
			patience := r.IntN(12)
			lt.OK(t, l.Tidy(true, func() bool { patience--; return patience < 0 }))
		case n < 90:
			x, err := l.Begin(t.Context())
			lt.OK(t, err)
			if work(x, seed, seq); n%2 == 0 {
				x.Prune(ledger.Prune{Before: second(seq)}, 5)
			}
			x.Rollback()
		case n < 92:
			both(func(x ledger.Tx) any {
				return []any{x.Prune(ledger.Prune{Before: second(seq - 10), KeepReceiptsFrom: 1, EventsThrough: seq - 25}, 1e6), work(x, seed, seq)}
			})
		case n < 98:
			if isHalfFiled {
				crashedHalfFiled++
			}
			dir = crashed(t, read(t, dir, fileName), read(t, dir, fileName+walSuffix))
			lt.OK(t, l.Close())
			l = backend.Reopen(t, dir)
		default:
			var backup bytes.Buffer
			lt.OK(t, l.Backup(t.Context(), &backup))
			lt.OK(t, l.Close())
			dir = crashed(t, backup.Bytes(), nil)
			l = backend.Reopen(t, dir)
		}
		got := look(t, l, seed)
		for what, want := range look(t, plain, seed) {
			testserver.Equal(t, fmt.Sprint("after step ", step, ", ", what), got[what], want)
		}
		if entries(t, l) > 0 {
			unfiled++
		}
		if isHalfFiled {
			halfFiled++
		}
	}
	if unfiled < 300 || halfFiled < 50 || crashedHalfFiled < 3 || entries(t, plain) != 0 {
		t.Errorf("the steps miss their point: %d had a backlog, %d a half-filed one, and %d crashed with that", unfiled, halfFiled, crashedHalfFiled)
	}
}

func TestAReaderBesideTheFilingMissesNothing(t *testing.T) {
	l, _ := backend.New(t)
	const path, commits = "a/1", 400
	var committed atomic.Int64
	written := make(chan error, 1)
	go func() {
		var err error
		for n := int64(1); n <= commits && err == nil; n++ {
			err = lt.Try(l, func(x ledger.Tx) {
				x.(*tx).direct = n%17 == 0
				latest, _ := x.Latest(path, false)
				x.Receipt(path, fmt.Sprint(n))
				x.PutRevision(wire.Revision{Path: path, Revision: latest.Revision + 1})
				x.PutReceipt(wire.Receipt{Path: path, Key: fmt.Sprint(n)})
			})
			committed.Store(n)
			err = errors.Join(err, l.Tidy(n%3 == 0, lt.Never))
		}
		written <- err
	}()
	for seen := int64(0); len(written) == 0; {
		if seen = max(seen, committed.Load()); seen == 0 {
			continue
		}
		newest, err1 := l.Revision(t.Context(), path, 0)
		receipt, err2 := l.FindReceipt(t.Context(), path, fmt.Sprint(seen))
		listed, err3 := l.Documents(t.Context(), "a", "", 5)
		lt.OK(t, errors.Join(err1, err2, err3))
		if newest == nil || newest.Revision < seen || receipt == nil || len(listed) != 1 || listed[0].Revision < newest.Revision {
			t.Errorf("after revision %d: %+v, %+v, %+v", seen, newest, receipt, listed)
			break
		}
		seen = listed[0].Revision
	}
	lt.OK(t, <-written)
}
