package ledgertest

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func seqs(events []ledger.Event) (list []int64) {
	for _, e := range events {
		list = append(list, e.Seq)
	}
	return list
}

// filter is what EventFilter means.
func filter(events []ledger.Event, f ledger.EventFilter) (found []ledger.Event) {
	for _, e := range events {
		if (len(f.Scopes) == 0 || slices.ContainsFunc(f.Scopes, e.Scope.Overlaps)) &&
			(f.Actor == "" || f.Actor == e.Actor) && (f.Kind == "" || f.Kind == e.Kind) &&
			!e.Time.Before(f.Since) && (f.Until.IsZero() || e.Time.Before(f.Until)) &&
			e.Seq > f.After && (f.Before == 0 || e.Seq < f.Before) {
			found = append(found, e)
		}
	}
	switch {
	case f.Limit == 0 || len(found) <= f.Limit:
		return found
	case f.Newest:
		return found[len(found)-f.Limit:]
	}
	return found[:f.Limit]
}

// The log has rare and busy subtrees, one of them busy only in the middle, so
// that both ways of searching run, and take over from each other.
func testEventFilters(t *testing.T, b Backend) {
	const size = 7000
	l, _ := b.New(t)
	r := rand.New(rand.NewPCG(1, 2))
	rare := []fence.Scope{"", "/", "a", "a/b", "a/b/c", "a/bc", "a.", "a0", "A", "é/%", "busy", "middle"}
	var events []ledger.Event
	Commit(t, l, func(tx ledger.Tx) {
		for seq := int64(1); seq <= size; seq++ {
			e := event(seq, fence.Scope(fmt.Sprint("busy/", r.IntN(40))))
			if r.IntN(20) == 0 {
				e.Scope = pick(r, rare...)
			} else if seq > 2500 && seq < 4000 {
				e.Scope = fence.Scope(fmt.Sprint("middle/", r.IntN(5)))
			}
			e.Actor, e.Kind = pick(r, "agent-a", awkward), pick(r, "write", "write", "hold")
			tx.Append(e)
			events = append(events, e)
		}
	})
	queried := slices.Concat(rare[1:], []fence.Scope{"busy", "busy/1", "middle", "middle", "nowhere", "a/b/c/d"})
	for range 250 {
		f := ledger.EventFilter{
			Actor: pick(r, "", "", "", awkward, "nobody"), Kind: pick(r, "", "", "hold"),
			Since: pick(r, time.Time{}, time.Time{}, at(r.Int64N(size)), time.Date(900, 1, 1, 0, 0, 0, 0, time.UTC)),
			Until: pick(r, time.Time{}, time.Time{}, at(r.Int64N(size)), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)),
			After: pick(r, 0, 0, 0, 0, r.Int64N(size), r.Int64N(size), math.MaxInt64), Before: pick(r, 0, 0, r.Int64N(size)),
			Newest: pick(r, true, false), Limit: pick(r, 1, 7, 100, 100, 1200, 0),
		}
		for range pick(r, 0, 1, 1, 1, 3) {
			f.Scopes = append(f.Scopes, pick(r, queried...))
		}
		got, err := l.Events(t.Context(), f)
		OK(t, err)
		if want := filter(events, f); !slices.Equal(seqs(got), seqs(want)) {
			testserver.Equal(t, fmt.Sprintf("events for %+v", f), seqs(got), seqs(want))
		} else if len(got) > 0 {
			testserver.Equal(t, "event", got[0], want[0])
		}
	}
}

func testFollower(t *testing.T, b Backend) {
	const size = 300
	l, _ := b.New(t)
	written := make(chan error, 1)
	go func() {
		var err error
		for seq := int64(1); seq <= size && err == nil; seq++ {
			err = Try(l, func(tx ledger.Tx) { tx.Append(event(seq, []fence.Scope{"/", "a", "a/b"}[seq%3])) })
			err = errors.Join(err, l.Tidy(seq%40 == 0, Never))
		}
		written <- err
	}()
	var after int64
	for done := false; !done; {
		done = len(written) > 0
		events, err := l.Events(t.Context(), ledger.EventFilter{Scopes: []fence.Scope{"a"}, After: after})
		OK(t, err)
		for _, e := range events {
			after++
			testserver.Equal(t, "next seq", e.Seq, after)
		}
	}
	OK(t, <-written)
	testserver.Equal(t, "last seq", after, size)
}

// prune calls Prune until it finds nothing.
func prune(t *testing.T, l ledger.Ledger, p ledger.Prune, limit int) (total wire.Pruned) {
	t.Helper()
	for {
		var step wire.Pruned
		Commit(t, l, func(tx ledger.Tx) { step = tx.Prune(p, limit) })
		if n := step.Records + step.Receipts + step.Revisions + step.Events; n == 0 {
			return total
		} else if n > int64(limit) {
			t.Fatalf("one step pruned %+v; the limit was %d", step, limit)
		}
		total.Records, total.Receipts = total.Records+step.Records, total.Receipts+step.Receipts
		total.Revisions, total.Events = total.Revisions+step.Revisions, total.Events+step.Events
	}
}

func testPruneByAge(t *testing.T, b Backend) {
	l, _ := b.New(t)
	Commit(t, l, func(tx ledger.Tx) {
		for n := int64(1); n <= 9; n++ {
			tx.Put(ledger.Record{Kind: "grant", Key: fmt.Sprint(n), Value: []byte("ended"), Ended: at(n)})
			tx.PutRevision(revision("busy", n))
			tx.PutRevision(revision(draft(n), 1))
			r := receipt("busy", fmt.Sprint(n), n)
			r.Epoch, r.Time = fence.Epoch(n), at(n/8*9) // several at one instant
			tx.PutReceipt(r)
		}
		tx.Put(ledger.Record{Kind: "grant", Key: "1", Value: []byte("open again")})
		tx.PutRevision(revision("deleted", 1))
		tx.PutRevision(wire.Revision{Path: "deleted", Revision: 2, Time: at(2), Deleted: true})
	})
	testserver.Equal(t, "pruned with no age", prune(t, l, ledger.Prune{KeepReceiptsFrom: 99}, 2), wire.Pruned{})

	p := ledger.Prune{Before: at(7), KeepReceiptsFrom: 6}
	tx, err := l.Begin(t.Context())
	OK(t, err)
	tx.Prune(p, 100)
	tx.Rollback()
	testserver.Equal(t, "pruned", prune(t, l, p, 2), wire.Pruned{Records: 5, Receipts: 5, Revisions: 6})
	testserver.Equal(t, "records", records(t, l, "grant"), map[string]string{"1": "open again", "7": "ended", "8": "ended", "9": "ended"})
	// Revision 6 of busy is old, and stays because the one that replaced it is not.
	for path, want := range map[fence.Scope]int{"busy": 4, "deleted": 1, "drafts/1": 1} {
		revisions, err := l.Revisions(t.Context(), path, 0, 100)
		OK(t, err)
		testserver.Equal(t, "revisions of "+string(path), len(revisions), want)
	}
	for key, want := range map[string]bool{"5": false, "6": true} {
		found, err := l.FindReceipt(t.Context(), "busy", key)
		OK(t, err)
		testserver.Equal(t, "receipt "+key, found != nil, want)
	}
	p.KeepReceiptsFrom = 99
	testserver.Equal(t, "pruned once the grants have ended", prune(t, l, p, 2), wire.Pruned{Receipts: 2})
}

// merkle is a whole log in memory.
type merkle struct {
	size   int64
	hashes []tlog.Hash
}

func (m *merkle) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, m.hashes[i])
	}
	return hashes, nil
}

func (m *merkle) grow(t *testing.T, l ledger.Ledger, n int) {
	Commit(t, l, func(tx ledger.Tx) {
		for range n {
			e, err := event(m.size+1, draft(m.size%3)), error(nil)
			e.Body = fmt.Append(nil, e.Seq)
			e.Hashes, err = tlog.StoredHashes(m.size, e.Body, m)
			OK(t, err)
			m.size, m.hashes = e.Seq, append(m.hashes, e.Hashes...)
			tx.Append(e)
		}
	})
}

func testPruneEvents(t *testing.T, b Backend) {
	l, _ := b.New(t)
	stored := tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) { return l.Hashes(t.Context(), indexes) })
	var log merkle
	log.grow(t, l, 45)
	var before int64
	for _, through := range []int64{0, 1, 13, 32, 43, 60} {
		testserver.Equal(t, "pruned", prune(t, l, ledger.Prune{EventsThrough: through}, 5).Events, min(through, log.size)-before)
		before = min(through, log.size)
		testserver.Equal(t, "extent", extent(t, l), [2]int64{before + 1, log.size})
		log.grow(t, l, 1)
		root, err := tlog.TreeHash(log.size, &log)
		OK(t, err)
		events, err := l.Events(t.Context(), ledger.EventFilter{Scopes: []fence.Scope{"drafts"}})
		OK(t, err)
		testserver.Equal(t, "events left", int64(len(events)), log.size-before)
		for _, e := range events {
			proof, err := tlog.ProveRecord(log.size, e.Seq-1, stored)
			OK(t, err)
			OK(t, tlog.CheckRecord(proof, log.size, root, e.Seq-1, tlog.RecordHash(e.Body)))
		}
	}
	for _, index := range []int64{-1, 0, int64(len(log.hashes))} {
		_, err := stored([]int64{index})
		testserver.Fails(t, err, "no hash")
	}
}

// The clock jumps a year ahead for one event of the second block, and back for one of the fourth.
func testEventTimes(t *testing.T, b Backend) {
	const block, size = tables.BlockEvents, 4*tables.BlockEvents + 10
	l, location := b.New(t)
	var events []ledger.Event
	Commit(t, l, func(tx ledger.Tx) {
		for seq := int64(1); seq <= size; seq++ {
			e := event(seq, fence.Scope(fmt.Sprint("busy/", seq%3)))
			if jump, ok := map[int64]time.Time{2 * block: at(0).AddDate(1, 0, 0), 3*block + 1: at(5)}[seq]; ok {
				e.Time = jump
			}
			tx.Append(e)
			events = append(events, e)
		}
	})
	for _, want := range []int{4, 0} {
		for range size / 256 {
			OK(t, l.Tidy(true, Never))
		}
		records, err := l.TimeRecords(t.Context())
		OK(t, err)
		testserver.Equal(t, "blocks without a record", len(records), want)
		Commit(t, l, func(tx ledger.Tx) {
			for _, r := range records {
				tx.Put(r)
			}
		})
	}
	check := func(f ledger.EventFilter) {
		t.Helper()
		got, err := l.Events(t.Context(), f)
		OK(t, err)
		testserver.Equal(t, fmt.Sprintf("events for %+v", f), seqs(got), seqs(filter(events, f)))
	}
	r := rand.New(rand.NewPCG(3, 4))
	edge := func() time.Time {
		return pick(r, time.Time{}, at(6), at(r.Int64N(5)*block+r.Int64N(3)), at(r.Int64N(5)*block+r.Int64N(3)))
	}
	for range 60 {
		check(ledger.EventFilter{Since: edge(), Until: edge(), Newest: pick(r, true, false), Limit: pick(r, 1, 20), Scopes: pick(r, nil, []fence.Scope{"busy"}, []fence.Scope{"busy/1"})})
	}
	check(ledger.EventFilter{Since: at(block), Limit: 1})

	// If the first or the third block were read, these rows would now match.
	b.SQL(t, location, fmt.Sprintf("UPDATE events SET time = %d WHERE seq IN (7, %d)", at(size).UnixNano(), 3*block-7))
	check(ledger.EventFilter{Since: at(size - 5)})
	check(ledger.EventFilter{Since: at(size - 5), Newest: true, Limit: 100})
}
