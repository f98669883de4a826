package bench

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var (
	capMiB     = flag.Int("cap", 512, "the most MiB that the server may have resident at a limit")
	slowCases  = flag.Bool("slow", false, "also run the limits that take many minutes to reach")
	maxWaiters = flag.Int("waiters", 14_000, "the most waiters; 20,000 need a limit of 28,000 open files")
)

// probes is how many single scopes a case holds before it holds everything. Their grants and holds count towards the limits.
const probes = 9

// state is how much a server has when the holds arrive.
type state struct {
	grants, holds, waiters, tables int
	// large says that docs/performance.md names this state as needing more than the cap.
	large bool
	flood flood
}

// flood is a worker that sends the same costly request on many connections, each as soon as the last is answered.
type flood struct {
	connections int
	// document is stored first, at each connection's path.
	document string
	// writes go as one request, with a connection's path and, unless they have a grant, with its own.
	writes []wire.Write
}

func zeros(n int) string { return "[" + strings.Repeat("0,", n-1) + "0]" }

func repeated(n int, w wire.Write) (all []wire.Write) {
	for range n {
		all = append(all, w)
	}
	return all
}

// BenchmarkLimits times holds, until they are full at a PostgreSQL and a SQLite target, on a server at its limits.
func BenchmarkLimits(b *testing.B) {
	huge := zeros(wire.MaxDocumentBytes/2 - 1)
	replace := func(body string) wire.Write {
		return wire.Write{Method: http.MethodPut, ContentType: wire.JSON, Body: body}
	}
	merge := wire.Write{Method: http.MethodPatch, ContentType: wire.MergePatch, Body: huge}
	stale := merge
	stale.Grant = "1.abc"
	shifts := wire.Write{Method: http.MethodPatch, ContentType: wire.JSONPatch,
		Body: "[" + strings.Repeat(`{"op":"move","from":"/0","path":"/-"},`, wire.MaxPatchOps-1) + `{"op":"test","path":"/0","value":0}]`}
	patches := flood{200, "{}", repeated(1, merge)}
	for _, c := range []struct {
		name string
		state
	}{
		{"idle", state{}},
		{"grants-100k", state{grants: 100_000}},
		{"grants", state{grants: 1_000_000, large: true}},
		{"holds", state{holds: 10_000}},
		{"waiters-5k", state{waiters: 5000}},
		{"waiters", state{waiters: 20_000, large: true}},
		{"tables-100", state{tables: 100}},
		{"tables", state{tables: 1000}},
		{"stale-patches", state{flood: flood{200, "{}", repeated(1, stale)}}},
		{"large-patches", state{flood: patches}},
		{"large-puts", state{flood: flood{200, "{}", repeated(1, replace(huge))}}},
		{"long-patches", state{flood: flood{200, zeros(15_000), repeated(1, shifts)}}},
		{"long-batches", state{flood: flood{200, "{}", repeated(wire.MaxBatchWrites, replace("0"))}}},
		{"large-batches", state{flood: flood{32, "{}", repeated(7, replace(huge))}}},
		{"mixed", state{grants: 10_000, holds: 10_000, waiters: 1000, tables: 100, flood: patches}},
		{"together", state{grants: 1_000_000, holds: 10_000, waiters: 20_000, tables: 1000, flood: patches, large: true}},
	} {
		b.Run(c.name, c.measure)
	}
}

func (at state) measure(b *testing.B) {
	if !*slowCases && (at.grants > 100_000 || at.tables > 100) {
		b.Skip("needs -slow")
	}
	if !at.large { // as an operator would, since Go does not read a cap and lets garbage grow past it
		b.Setenv("GOMEMLIMIT", fmt.Sprint(*capMiB*7/8, "MiB"))
	}
	s := newSite(b)
	s.protectTables(b, max(at.tables, 1))
	worker := s.client(s.workerToken)
	acquire := func(ctx context.Context, scope string) (wire.Lease, error) {
		return worker.AcquireGrant(ctx, wire.AcquireRequest{Scope: scope, TTLMs: hourMs, WaitMs: 60_000})
	}
	for i := range probes {
		must(acquire(b.Context(), fmt.Sprint("t0/probe-", i)))
	}
	must(acquire(b.Context(), "t0/wanted"))
	flooded := must(acquire(b.Context(), "flooded"))
	at.waiters = min(at.waiters, *maxWaiters)
	// Nobody may start to wait once the grants are at their limit.
	inParallel(b, at.grants-probes-3, func(ctx context.Context, i int) error {
		_, err := acquire(ctx, fmt.Sprint("t0/", i))
		return err
	})
	inParallel(b, at.holds-probes, func(ctx context.Context, i int) error {
		_, err := s.admin.Hold(ctx, wire.HoldRequest{Scope: fmt.Sprint("t0/held-", i), Reason: "measuring", WaitMs: new(int64(0))})
		return err
	})
	s.queue(b, at.waiters, "t0/wanted")
	testserver.Eventually(b, "the state to settle", func() bool {
		status := must(s.admin.Status(b.Context()))
		return status.Waiters == at.waiters && status.PartialHolds == 0
	})
	stop := s.startFlood(b, at.flood, flooded)
	defer stop()

	var took []time.Duration
	for i := range probes {
		time.Sleep(100 * time.Millisecond) // so that the holds meet the flood at different moments
		took = append(took, s.untilFull(b, fmt.Sprint("t0/probe-", i)))
	}
	all, one, peak := s.untilFull(b, "/"), sorted(took), s.peakMegabytes()*1e6>>20
	fmt.Printf("\n%-32s one scope: median %v, worst %v; everything: %v; peak %d MiB\n", b.Name(), one.at(.5), one.at(1), all.Round(time.Millisecond), peak)
	if peak > *capMiB && !at.large {
		b.Errorf("a cap of %d MiB would have ended the server", *capMiB)
	}
	b.ReportMetric(0, "ns/op")
}

// inParallel calls do with each number below n, on 256 goroutines.
func inParallel(b *testing.B, n int, do func(context.Context, int) error) {
	const goroutines = 256
	drive(b, clients(goroutines, func(i int) work {
		return func(ctx context.Context) (err error) {
			for ; i < n && err == nil; i += goroutines {
				err = do(ctx, i)
			}
			return err
		}
	}), func() bool { return true })
}

// protectTables adds a PostgreSQL and a SQLite target, each with the tables t0, t1 and so on under scopes of those names.
func (s *site) protectTables(b *testing.B, n int) {
	var schema strings.Builder
	for i := range n {
		fmt.Fprintf(&schema, "CREATE TABLE t%d (id text PRIMARY KEY);", i)
	}
	p := newPostgres(b)
	owner := p.NewRole(b, "IN ROLE pg_signal_backend")
	database := p.NewDatabase(b, "OWNER "+owner)
	p.SQL(b, database, "SET ROLE "+owner+";"+schema.String())
	path := filepath.Join(s.Dir, "app.db")
	file := must(sql.Open("sqlite", path))
	must(file.Exec("PRAGMA journal_mode = wal; BEGIN;" + schema.String() + "COMMIT"))
	testserver.Check(b, file.Close())
	for name, url := range map[string]string{"postgres": p.URL(owner, database), "sqlite": "sqlite:" + path} {
		s.Expect(b, 0, "target", "add", name, url)
		for i := range n {
			must(s.admin.Protect(b.Context(), name, wire.ProtectRequest{Resource: fmt.Sprint("t", i), Scope: fmt.Sprintf("t%d/{id}", i)}))
		}
	}
}

// queue sends n acquires that wait, each on a bare connection, which costs this process far less than a client would.
func (s *site) queue(b *testing.B, n int, scope string) {
	for i := range n {
		body := must(json.Marshal(wire.AcquireRequest{Scope: scope, RequestID: fmt.Sprint("waiter-number-", i), WaitMs: hourMs}))
		request := must(http.NewRequest(http.MethodPost, s.URL+"/v1/acquire", strings.NewReader(string(body))))
		request.Header = http.Header{"Authorization": {"Bearer " + s.workerToken}, "Content-Type": {wire.JSON}}
		conn := must(net.Dial("tcp", s.Addr))
		b.Cleanup(func() { _ = conn.Close() })
		testserver.Check(b, request.Write(conn))
	}
}

// startFlood returns once the flood has had as many answers as it has connections.
func (s *site) startFlood(b *testing.B, f flood, lease wire.Lease) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	var senders sync.WaitGroup
	var answers atomic.Int64
	requests := clients(f.connections, func(i int) work {
		c, first := s.client(s.workerToken), put(lease)
		first.Path, first.Body = fmt.Sprint(lease.Scope, "/", i), f.document
		must(c.Write(ctx, first))
		writes := append([]wire.Write{}, f.writes...)
		for i := range writes {
			if writes[i].Path = first.Path; writes[i].Grant == "" {
				writes[i].Grant = lease.Grant
			}
		}
		return func(ctx context.Context) (err error) {
			if len(writes) == 1 {
				_, err = c.Write(ctx, writes[0])
			} else {
				_, err = c.Batch(ctx, writes)
			}
			return err
		}
	})
	for _, send := range requests {
		senders.Go(func() {
			for ; ctx.Err() == nil; answers.Add(1) {
				if err := send(ctx); errors.Is(err, fence.Invalid) {
					b.Error("the flood is malformed, and so costs nothing:", err)
					cancel()
				}
			}
		})
	}
	testserver.Eventually(b, "the flood to be under way", func() bool { return answers.Load() >= int64(f.connections) })
	return func() {
		cancel()
		senders.Wait()
	}
}

// untilFull places a hold and returns how long it took to be full.
func (s *site) untilFull(b *testing.B, scope string) time.Duration {
	for began := time.Now(); ; {
		hold := must(s.admin.Hold(b.Context(), wire.HoldRequest{Scope: scope, Reason: "measuring", RequestID: "the-hold-on-" + scope, WaitMs: new(int64(30_000))}))
		if hold.Containment == wire.Full {
			return time.Since(began)
		}
		if time.Since(began) > 10*time.Minute {
			b.Fatalf("the hold on %s stays partial: %+v", scope, hold.Outstanding)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
