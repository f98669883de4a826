package evidence

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	lt "github.com/picket/picket/internal/ledger/ledgertest"
	"github.com/picket/picket/internal/ledger/sqlite"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// fixture is a log in a real ledger.
type fixture struct {
	testing.TB
	dir            string
	ledger         ledger.Ledger
	log            *Log
	signer, public string
	trees          []tlog.Tree // by size
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func event(seq int) wire.Event {
	return wire.Event{Time: start.Add(time.Duration(seq) * time.Second), Kind: "written", Actor: fmt.Sprint("agent-", seq%3),
		Scope: fence.Scope(fmt.Sprint("drafts/", seq%7)), Reason: fmt.Sprintf("reason-%d. <é\n\u2028\xff", seq)}
}

func events(count int) (list []wire.Event) {
	for i := range count {
		list = append(list, event(i+1))
	}
	return list
}

func newFixture(t testing.TB, list []wire.Event) *fixture {
	f := &fixture{TB: t, dir: t.TempDir()}
	f.ledger = must(sqlite.Create(t.Context(), f.dir))
	t.Cleanup(func() { _ = f.ledger.Close() })
	var err error
	f.signer, f.public, err = NewKey("test")
	f.log = must(Open(t.Context(), must(f.ledger, err)))
	f.trees = []tlog.Tree{f.log.Tree()}
	f.append(list...)
	return f
}

func (f *fixture) append(list ...wire.Event) {
	lt.Commit(f, f.ledger, func(tx ledger.Tx) {
		for _, e := range list {
			tx.Append(f.log.Append(e))
			f.trees = append(f.trees, f.log.Tree())
		}
	})
}

// prune removes rows, with or without the event that owns up to it.
func (f *fixture) prune(through int64, recorded bool) {
	if recorded {
		f.append(wire.Event{Time: start, Kind: wire.EventPruned, EventsThrough: through})
	}
	lt.Commit(f, f.ledger, func(tx ledger.Tx) {
		for tx.Prune(ledger.Prune{EventsThrough: through}, 1000).Events > 0 {
			continue
		}
	})
}

// tamper runs SQL on the ledger's file, once its tables have every event.
func (f *fixture) tamper(statement string) {
	lt.OK(f, f.ledger.Tidy(true, lt.Never))
	db := must(sql.Open("sqlite", filepath.Join(f.dir, "ledger.db")))
	defer db.Close()
	must(db.Exec(statement))
}

func (f *fixture) checkpoint(size int) string {
	return must(must(NewSigner(f.signer)).Sign(f.trees[size]))
}

// exportAt returns the lines of an export, so that line i of a complete one is event i.
func (f *fixture) exportAt(size int, filter ledger.EventFilter) []string {
	f.Helper()
	var out bytes.Buffer
	testserver.Check(f, Export(f.Context(), &out, f.ledger, f.checkpoint(size), f.public, filter))
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

func (f *fixture) export() []string { return f.exportAt(len(f.trees)-1, ledger.EventFilter{}) }

func (f *fixture) verify(lines []string, o Options) (Report, error) {
	o.PublicKey = f.public
	return Verify(strings.NewReader(strings.Join(lines, "\n")+"\n"), o)
}

func (f *fixture) passes(lines []string, o Options) Report {
	f.Helper()
	report, err := f.verify(lines, o)
	testserver.Check(f, err)
	return report
}

// fails checks the fault, and the seq unless that is negative.
func (f *fixture) fails(lines []string, o Options, fault Fault, seq int) Failure {
	f.Helper()
	_, err := f.verify(lines, o)
	failure, ok := errors.AsType[*Failure](err)
	if !ok || failure.Fault != fault || seq >= 0 && failure.Seq != int64(seq) {
		f.Fatalf("got %#v, want %s at event %d", err, fault, seq)
	}
	return *failure
}
