package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var (
	leaseCount = flag.Int("leases", 100_000, "live leases")
	leaseTerm  = flag.Duration("ttl", time.Minute, "their term; each is renewed three times a term")
	eventCount = flag.Int64("events", 10_000_000, "events in the long log; the short one has a tenth")
)

// hold returns how long a hold took to be full.
func (s *site) hold(scope string) (time.Duration, wire.Hold) {
	began := time.Now()
	hold := must(s.admin.Hold(s.t.Context(), wire.HoldRequest{Scope: scope, Reason: "measuring"}))
	if hold.Containment != wire.Full {
		s.t.Errorf("the hold on %s is %s", scope, hold.Containment)
	}
	return time.Since(began), hold
}

// BenchmarkHold holds a scope that has an owner, 50 times a second, while 64 clients write to others.
func BenchmarkHold(b *testing.B) {
	s := newSite(b)
	var scopes []string
	for range int(time.Duration(*rounds) * *turn / (20 * time.Millisecond)) {
		_, lease := s.owner()
		scopes = append(scopes, string(lease.Scope))
	}
	load := writers(s, 64)
	var took []time.Duration
	var done atomic.Bool
	go func() {
		defer done.Store(true)
		for tick := time.Tick(20 * time.Millisecond); len(took) < len(scopes); {
			<-tick
			d, _ := s.hold(scopes[len(took)])
			took = append(took, d)
		}
	}()
	writes := drive(b, load, done.Load)
	holds := sorted(took)
	fmt.Printf("\n%s\n  writes p50 %v, p99 %v; holds p50 %v, p99 %v; the holds' p99 is %.2f times the writes' p50\n", b.Name(),
		writes.at(.5), writes.at(.99), holds.at(.5), holds.at(.99), float64(holds.at(.99))/float64(writes.at(.5)))
	b.ReportMetric(0, "ns/op")
}

// BenchmarkLeases keeps many leases alive for two terms, and then holds everything.
// A lost lease fails its renewal, and so the run.
func BenchmarkLeases(b *testing.B) {
	s := newSite(b)
	const connections = 64
	each := *leaseCount / connections
	kept := make([][]wire.GrantRequest, connections)
	c := s.client(s.workerToken)
	once := func() bool { return true }
	began := time.Now()
	drive(b, clients(connections, func(i int) work {
		return func(ctx context.Context) error {
			for n := i; n < *leaseCount; n += connections {
				scope := fmt.Sprintf("stores/%d/drafts/%d", n%1000, n)
				lease, err := c.AcquireGrant(ctx, wire.AcquireRequest{Scope: scope, TTLMs: leaseTerm.Milliseconds()})
				if err != nil {
					return err
				}
				kept[i] = append(kept[i], wire.GrantRequest{Scope: scope, Grant: lease.Grant})
			}
			return nil
		}
	}), once)
	acquiring := time.Since(began)
	drive(b, clients(connections, func(i int) work {
		next, began := 0, time.Now()
		return func(ctx context.Context) error {
			time.Sleep(time.Until(began.Add(time.Duration(next) * (*leaseTerm / 3) / time.Duration(each))))
			next++
			_, err := c.Renew(ctx, kept[i][(next-1)%len(kept[i])])
			return err
		}
	}), after(2**leaseTerm))
	live, peak := must(s.admin.Status(b.Context())).Grants, s.peakMegabytes()
	took, _ := s.hold("/")
	testserver.Eventually(b, "every grant's end to be recorded", func() bool {
		events := must(s.admin.Events(b.Context(), wire.EventQuery{Newest: true, Limit: 1})).Events
		return events[0].Seq >= 2*int64(*leaseCount)
	})
	fmt.Printf("\n%s\n  acquired in %v; %d of %d live after two terms; peak %d MB; a hold on / in %v; peak after it %d MB\n", b.Name(),
		acquiring.Round(time.Millisecond), live, *leaseCount, peak, took.Round(time.Millisecond/10), s.peakMegabytes())
	b.ReportMetric(0, "ns/op")
}

// peakMegabytes is the most memory that the server has had resident, on Linux.
func (s *site) peakMegabytes() int {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid())))
	return must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))) * 1024 / 1e6
}

// BenchmarkLongLog compares two servers that differ in how many writes they have behind them.
func BenchmarkLongLog(b *testing.B) {
	long, short := newSite(b), newSite(b)
	for s, events := range map[*site]int64{long: *eventCount, short: *eventCount / 10} {
		const size = 100
		var written atomic.Int64
		drive(b, clients(64, func(int) work { return s.batcher(size) }), func() bool { return written.Add(size) >= events })
	}
	both := func(name string, load func(*site) []work) {
		b.Run(name, func(b *testing.B) {
			compare(b, contender{name: "long", clients: load(long)}, contender{name: "short", clients: load(short)})
		})
	}
	both("history", func(s *site) []work {
		return []work{func(ctx context.Context) error {
			_, err := s.admin.Events(ctx, wire.EventQuery{Scope: "drafts/17", Newest: true, Limit: 100})
			return err
		}}
	})
	both("start", func(s *site) []work {
		return []work{func(context.Context) error {
			s.Stop(b)
			s.Start(b)
			testserver.Eventually(b, "the server to be ready", s.Ready)
			return nil
		}}
	})
	both("writes", func(s *site) []work { return writers(s, 64) })
}
