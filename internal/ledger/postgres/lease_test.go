//go:build unix

package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/picket/picket/internal/ledger"
	lt "github.com/picket/picket/internal/ledger/ledgertest"
	"github.com/picket/picket/internal/testserver"
)

func standBy(t *testing.T, url string) (l ledger.Ledger) {
	testserver.Eventually(t, "the takeover", func() bool {
		var err error
		if l, err = Open(t.Context(), url); err != nil {
			lt.Is(t, err, ledger.ErrLocked)
		}
		return err == nil
	})
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestTheLeaseIsRenewed(t *testing.T) {
	t.Parallel()
	l, url := backend.New(t)
	run(t, url, "UPDATE lease SET expires = '2000-01-01'")
	testserver.Eventually(t, "a renewal", func() bool {
		rows, err := l.(*store).read(t.Context(), "SELECT 1 FROM lease WHERE NOT "+expired)
		return err == nil && len(rows) == 1
	})
	backend.Refuses(t, url, ledger.ErrLocked)
	lt.Fill(t, l, 1, 1)
}

func TestAReplacedServerCommitsNothing(t *testing.T) {
	t.Parallel()
	url := backend.Location(t)
	old, err := Create(t.Context(), url)
	lt.OK(t, err)
	for name, work := range map[string]func(ledger.Tx){
		"a write": func(tx ledger.Tx) { tx.Put(ledger.Record{Kind: "grant", Key: "stale", Value: []byte("x")}) },
		"nothing": func(ledger.Tx) {},
		"a prune": func(tx ledger.Tx) { tx.Prune(ledger.Prune{EventsThrough: 99}, 99) },
	} {
		lt.Fill(t, old, 1, 1)
		var next ledger.Ledger
		testserver.Eventually(t, "a takeover between two renewals", func() bool {
			run(t, url, "UPDATE lease SET expires = '-infinity'")
			next, err = Open(t.Context(), url)
			return err == nil
		})
		testserver.Equal(t, "term", next.(*store).lease.term, old.(*store).lease.term+1)
		for range 2 {
			lt.Is(t, lt.Try(old, work), ledger.ErrDeposed)
		}
		lt.OK(t, old.Close())
		lt.Commit(t, next, func(tx ledger.Tx) { // closing the old one left its lease alone
			_, found := tx.Get("grant", "stale")
			testserver.Equal(t, "the stale record after "+name, found, false)
		})
		first, _, err := next.Extent(t.Context())
		lt.OK(t, err)
		testserver.Equal(t, "first event after "+name, first, 1)
		old = next
	}
	lt.OK(t, old.Close())
}

// A commit that timed out may still be on its way to the database.
func TestACommitInDoubtCannotLandLater(t *testing.T) {
	t.Parallel()
	l, _ := backend.New(t)
	s := l.(*store)
	lt.Fill(t, l, 1, 1)
	for _, begun := range []bool{true, false} {
		late, abandoned := s.writer, &tx{store: &store{lease: s.lease, session: s.session}}
		abandoned.Append(ledger.Event{Seq: 2, Body: []byte("late")})
		if begun {
			lt.OK(t, abandoned.send(t.Context(), late, false))
		}
		s.writer = nil
		s.inDoubt.Store(true)
		testserver.Equal(t, "events", lt.Last(t, l), 1)
		if abandoned.send(t.Context(), late, true) == nil {
			t.Fatal("it committed after the ledger was read")
		}
		hangUp(late)
	}
	lt.Fill(t, l, 1, 1)
}

func TestAPausedServerIsReplaced(t *testing.T) {
	const childURL = "PICKET_TEST_LEDGER_URL"
	if url := os.Getenv(childURL); url != "" {
		pauseInTransaction(t, url)
		return
	}
	testserver.Slow(t, "starts a process")
	t.Parallel()
	l, url := backend.New(t)
	lt.OK(t, l.Close())
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childURL+"="+url)
	wake, err := cmd.StdinPipe()
	lt.OK(t, err)
	p := testserver.Run(t, cmd)
	lt.OK(t, p.Await(func() bool { return strings.Contains(p.Output(), "in a transaction") }))
	lt.OK(t, p.Signal(syscall.SIGSTOP))
	paused := time.Now()

	l = standBy(t, url)
	lt.Fill(t, l, 1, 1) // the seq that the paused server has inserted
	t.Log("replaced after", time.Since(paused))
	lt.OK(t, errors.Join(p.Signal(syscall.SIGCONT), wake.Close()))
	testserver.Equal(t, "the paused server's exit code", p.ExitCode(), 0)
	testserver.Equal(t, "events", lt.Last(t, l), 2)
}

func pauseInTransaction(t *testing.T, url string) {
	l := backend.Reopen(t, url)
	lt.Fill(t, l, 1, 1)
	// Without this timeout, the session is like one paused while it sends.
	_, err := l.(*store).writer.Exec(t.Context(), "SET idle_in_transaction_session_timeout = 0")
	lt.OK(t, err)
	lt.Is(t, lt.Try(l, func(tx ledger.Tx) {
		lt.Write(tx, "stale", 2)
		lt.Write(tx, "stale", 3)
		tx.Prune(ledger.Prune{}, 1) // sends them, and keeps the locks
		fmt.Println("in a transaction")
		_, _ = os.Stdin.Read(make([]byte, 1))
	}), ledger.ErrDeposed)
}
