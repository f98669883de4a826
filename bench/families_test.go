package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// BenchmarkFamilyHold times a hold on 1,000 children of one supervisor, and on 1,000 plain
// grants, in turns, until each is full at a PostgreSQL and a SQLite target.
func BenchmarkFamilyHold(b *testing.B) {
	s := newSite(b)
	s.protectTables(b, 1)
	worker := s.client(s.workerToken)
	var plain, family []time.Duration
	for round := range *rounds {
		scope := fmt.Sprint("t0/plain-", round)
		inParallel(b, wire.MaxDescendants, func(ctx context.Context, i int) error {
			_, err := worker.AcquireGrant(ctx, wire.AcquireRequest{Scope: fmt.Sprint(scope, "/", i), TTLMs: hourMs, WaitMs: 60_000})
			return err
		})
		plain = append(plain, s.untilFull(b, scope))

		scope = fmt.Sprint("t0/family-", round)
		parent := must(worker.AcquireGrant(b.Context(), wire.AcquireRequest{Scope: scope, Supervise: true, TTLMs: hourMs, WaitMs: 60_000}))
		inParallel(b, wire.MaxDescendants, func(ctx context.Context, i int) error {
			_, err := worker.DelegateGrant(ctx, wire.DelegateRequest{Scope: fmt.Sprint(scope, "/", i), Grant: parent.Grant, TTLMs: hourMs, WaitMs: 60_000})
			return err
		})
		family = append(family, s.untilFull(b, scope))
	}
	p, f := sorted(plain).at(.5), sorted(family).at(.5)
	fmt.Printf("\n%s: plain grants %v, children %v, %.2f times as long\n", b.Name(), p, f, float64(f)/float64(p))
	b.ReportMetric(0, "ns/op")
}

// BenchmarkSeveralScopes compares acquiring and releasing a grant of one scope with one of eight.
func BenchmarkSeveralScopes(b *testing.B) {
	s := newSite(b)
	passers := func(workers, scopes int) contender {
		return contender{name: fmt.Sprint(scopes, " scopes"), clients: clients(workers, func(int) work {
			s.scopes++
			var all []string
			for i := range scopes {
				all = append(all, fmt.Sprintf("table%d/%d", i, s.scopes))
			}
			c := s.client(s.workerToken)
			return func(ctx context.Context) error {
				lease, err := c.AcquireGrant(ctx, wire.AcquireRequest{Scope: all[0], Also: fence.ScopesOf(all[1:]...), TTLMs: hourMs})
				if err == nil {
					_, err = c.Release(ctx, wire.GrantRequest{Scope: all[0], Grant: lease.Grant})
				}
				return err
			}
		})}
	}
	for _, workers := range []int{1, 64} {
		b.Run(fmt.Sprint(workers, " workers"), func(b *testing.B) { compare(b, passers(workers, 1), passers(workers, 8)) })
	}
}
