// Package witnesstest is the suite that every kind of witness must pass, on its real server.
package witnesstest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/internal/witness"
)

// Kind is what the suite needs to know about one kind of witness.
type Kind struct {
	Open func(location string) (witness.Witness, error)
	// Place returns somewhere that no witness has used.
	Place func(t *testing.T) Place
	// Lapses means that a lock that is not renewed ends by itself.
	Lapses bool
}

// Place is one witness, and what can befall it.
type Place struct {
	Location string
	// Store puts bytes where the encoded record belongs.
	Store func(record string)
	// Erase removes the record and the lock.
	Erase func()
}

// Record returns a record that differs for each serial.
func Record(serial int64) witness.Record {
	return witness.Record{Version: witness.FormatVersion, Serial: serial, Ledger: "ledger",
		Position: fence.Position{Epoch: fence.Epoch(serial * 10)}, Checkpoint: fmt.Sprintf("%d\n\n— ';\x00", serial),
		Targets: []witness.Target{{Name: "shop", Kind: "postgres", Prefixes: []fence.Scope{"drafts/é"}}}}
}

// Want fails the test unless err is, or wraps, want.
func Want(t testing.TB, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("%s: got %v, want %v", what, err, want)
	}
}

// Unanswered fails the test unless err is a failure to reach the witness that does not show the word "secret".
func Unanswered(t testing.TB, err error) {
	t.Helper()
	if err == nil || witness.Answered(err) || strings.Contains(err.Error(), "secret") {
		t.Fatalf("got %v, want a witness that is out of reach", err)
	}
}

// Lock takes or renews the lock.
func Lock(t testing.TB, w witness.Witness) {
	t.Helper()
	Want(t, "Lock", lock(t, w), nil)
}

func lock(t testing.TB, w witness.Witness) error {
	term, err := w.Lock(t.Context())
	if err == nil && term < time.Second {
		t.Errorf("the term is only %v", term)
	}
	return err
}

// Swap renews the lock, as a server would, and swaps.
func Swap(t testing.TB, w witness.Witness, r witness.Record) error {
	t.Helper()
	Lock(t, w)
	return w.Swap(t.Context(), r)
}

// Holds fails the test unless the witness loads as want.
func Holds(t testing.TB, w witness.Witness, want witness.Record) {
	t.Helper()
	if got, err := w.Load(t.Context()); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("Load = serial %d, %v; want serial %d and equal fields", got.Serial, err, want.Serial)
	}
}

// Open opens a witness until the test ends.
func Open(t testing.TB, open func(string) (witness.Witness, error), location string) witness.Witness {
	t.Helper()
	w, err := open(location)
	Want(t, "Open", err, nil)
	t.Cleanup(func() { Want(t, "Close", w.Close(), nil) })
	return w
}

// Outage shows that a witness out of reach never looks missing or locked, and
// that its record and its user outlast the outage.
func Outage(t *testing.T, w witness.Witness, stop, start func()) {
	Want(t, "Swap", Swap(t, w, Record(1)), nil)
	stop()
	for _, call := range []func(context.Context) error{
		func(ctx context.Context) error { _, err := w.Lock(ctx); return err },
		func(ctx context.Context) error { _, err := w.Load(ctx); return err },
		func(ctx context.Context) error { return w.Swap(ctx, Record(2)) },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		Unanswered(t, call(ctx))
		cancel()
	}
	start()
	testserver.Eventually(t, "the lock", func() bool { return lock(t, w) == nil })
	Holds(t, w, Record(1))
	Want(t, "Swap", Swap(t, w, Record(2)), nil)
}

// scene is two servers, a and b, at one witness.
type scene struct {
	*testing.T
	Kind
	place Place
	a, b  witness.Witness
}

// Run runs the suite.
func Run(t *testing.T, kind Kind) {
	for name, story := range map[string]func(scene){
		"swaps follow the serial":        swapsFollowTheSerial,
		"one server at a time":           oneServerAtATime,
		"one of many racers wins":        oneRacerWins,
		"a paused server loses the lock": pausedServerLosesTheLock,
		"a lost witness is made again":   lostWitness,
		"a damaged record is missing":    damagedRecord,
		"a newer format is left alone":   newerFormat,
		"records grow and shrink":        recordSizes,
		"witnesses are apart":            witnessesAreApart,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place := kind.Place(t)
			story(scene{t, kind, place, Open(t, kind.Open, place.Location), Open(t, kind.Open, place.Location)})
		})
	}
}

func (s scene) wantLoad(want error) {
	s.Helper()
	_, err := s.b.Load(s.Context())
	Want(s, "Load", err, want)
}

func swapsFollowTheSerial(s scene) {
	s.wantLoad(witness.ErrMissing)
	Want(s, "skipping the first", Swap(s, s.a, Record(2)), witness.ErrConflict)
	s.wantLoad(witness.ErrMissing)
	for serial := int64(1); serial <= 4; serial++ {
		Want(s, "Swap", Swap(s, s.a, Record(serial)), nil)
		for _, wrong := range []int64{0, serial - 1, serial, serial + 2} {
			Want(s, "a wrong serial", Swap(s, s.a, Record(wrong)), witness.ErrConflict)
		}
		Holds(s, s.b, Record(serial))
	}
}

func oneServerAtATime(s scene) {
	Want(s, "Swap before any Lock", s.a.Swap(s.Context(), Record(1)), witness.ErrLocked)
	Want(s, "Swap", Swap(s, s.a, Record(1)), nil)
	Want(s, "the clone's Lock", lock(s, s.b), witness.ErrLocked)
	Want(s, "the clone's Swap", s.b.Swap(s.Context(), Record(2)), witness.ErrLocked)
	Want(s, "the clone's Close", s.b.Close(), nil)
	Lock(s, s.a)
	c := Open(s, s.Open, s.place.Location)
	Want(s, "Lock after the clone left", lock(s, c), witness.ErrLocked)
	Want(s, "Close", s.a.Close(), nil)
	Holds(s, c, Record(1))
	Want(s, "Swap at once after Close", Swap(s, c, Record(2)), nil)
}

func oneRacerWins(s scene) {
	var winners atomic.Int64
	var racers sync.WaitGroup
	start := time.Now()
	for range 6 {
		w := Open(s, s.Open, s.place.Location)
		racers.Go(func() {
			if err := lock(s, w); err == nil {
				winners.Add(1)
			} else if !errors.Is(err, witness.ErrLocked) {
				s.Errorf("Lock: %v", err)
			}
		})
	}
	racers.Wait()
	if n, terms := winners.Load(), int64(time.Since(start)/witness.LeaseTerm); n < 1 || n > 1+terms {
		s.Errorf("%d servers took the lock", n)
	}
}

func pausedServerLosesTheLock(s scene) {
	if !s.Lapses {
		s.Skip("this lock lasts as long as its process")
	}
	Want(s, "Swap", Swap(s, s.a, Record(1)), nil)
	first := time.Now()
	testserver.Eventually(s, "a part of the term to pass", func() bool { return time.Since(first) > witness.LeaseTerm/3 })
	renewed := time.Now()
	Lock(s, s.a)
	testserver.Eventually(s, "the other server to take over", func() bool { return lock(s, s.b) == nil })
	if kept := time.Since(renewed); kept < witness.LeaseTerm {
		s.Errorf("the lock was taken %v after its renewal", kept)
	}
	Want(s, "the resumed server's Swap", s.a.Swap(s.Context(), Record(2)), witness.ErrLocked)
	Want(s, "the resumed server's Lock", lock(s, s.a), witness.ErrLocked)
	Want(s, "the successor's Swap", Swap(s, s.b, Record(2)), nil)
}

func lostWitness(s scene) {
	Want(s, "Swap", Swap(s, s.a, Record(1)), nil)
	s.place.Erase()
	s.wantLoad(witness.ErrMissing)
	Want(s, "Swap with the lock gone", s.a.Swap(s.Context(), Record(1)), witness.ErrLocked)
	Want(s, "going on as before", Swap(s, s.a, Record(2)), witness.ErrConflict)
	Want(s, "starting again", Swap(s, s.a, Record(1)), nil)

	s.place.Erase()
	Lock(s, s.b)
	Want(s, "Lock once another has the new one", lock(s, s.a), witness.ErrLocked)
}

func damagedRecord(s scene) {
	Lock(s, s.a)
	for _, text := range []string{"", "garbage", "null", "{}", `{"version":1,"serial":"x"}`, `{"version":1,"serial":7`} {
		s.place.Store(text)
		s.wantLoad(witness.ErrMissing)
		Want(s, "Swap over "+text, Swap(s, s.a, Record(1)), nil)
		Holds(s, s.b, Record(1))
	}
}

func newerFormat(s scene) {
	Lock(s, s.a)
	for _, text := range []string{`{"version":2,"serial":1}`, `{"serial":"one","position":7,"version":2}`} {
		s.place.Store(text)
		for _, serial := range []int64{1, 2} {
			Want(s, "Swap", Swap(s, s.a, Record(serial)), witness.ErrNewerFormat)
		}
		s.wantLoad(witness.ErrNewerFormat)
	}
}

func recordSizes(s scene) {
	var r witness.Record
	for i, size := range []int{0, 3400, 3700, 9000, 10, 500_000, 10} {
		r = Record(int64(i + 1))
		r.Ledger = strings.Repeat("x", size)
		Want(s, "Swap", Swap(s, s.a, r), nil)
		Holds(s, s.b, r)
	}
	huge := Record(r.Serial + 1)
	huge.Ledger = strings.Repeat("x", witness.MaxRecordBytes)
	testserver.Fails(s, Swap(s, s.a, huge), "limit")
	Holds(s, s.b, r)
}

func witnessesAreApart(s scene) {
	Want(s, "Swap", Swap(s, s.a, Record(1)), nil)
	other := Open(s, s.Open, s.Place(s.T).Location)
	Want(s, "Swap elsewhere", Swap(s, other, Record(1)), nil)
}
