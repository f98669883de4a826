package bench

import (
	"context"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/picket/picket/internal/testserver"
)

var (
	rounds = flag.Int("rounds", 9, "turns for each contender")
	turn   = flag.Duration("turn", 2*time.Second, "the length of a turn")
	only   = flag.String("only", "", "run only the contenders whose names match this")
)

func TestMain(m *testing.M) { testserver.Main(m) }

// value is 256 bytes of JSON.
var value = `{"text":"` + strings.Repeat("x", 245) + `"}`

// orderedKey makes the keys of receipts as Picket's Go client does: they rise with time.
func orderedKey() string { return uuid.Must(uuid.NewV7()).String() }

// work is one request of one client.
type work func(context.Context) error

// contender is a system under load, with one work for each client.
type contender struct {
	name    string
	clients []work
	// each is how many operations one request counts for; 0 means 1.
	each int
}

// clients makes n clients.
func clients(n int, client func(i int) work) []work {
	all := make([]work, n)
	for i := range all {
		all[i] = client(i)
	}
	return all
}

// latencies are sorted.
type latencies []time.Duration

func (l latencies) at(quantile float64) time.Duration {
	return l[int(quantile*float64(len(l)-1))].Round(10 * time.Microsecond)
}

func sorted(parts ...[]time.Duration) latencies {
	all := slices.Concat(parts...)
	slices.Sort(all)
	return all
}

// drive has every client send its next request as soon as the last is answered, until stop says so.
func drive(b testing.TB, all []work, stop func() bool) latencies {
	took := make([][]time.Duration, len(all))
	var group sync.WaitGroup
	for i, do := range all {
		group.Go(func() {
			for len(took[i]) == 0 || !stop() {
				began := time.Now()
				if err := do(context.Background()); err != nil {
					b.Error(err)
					return
				}
				took[i] = append(took[i], time.Since(began))
			}
		})
	}
	if group.Wait(); b.Failed() {
		b.FailNow()
	}
	return sorted(took...)
}

func after(d time.Duration) func() bool {
	end := time.Now().Add(d)
	return func() bool { return time.Now().After(end) }
}

// compare gives the contenders turns, round after round, and prints each one's
// median rate and the median of the first one's rate over it in the same round.
func compare(b *testing.B, all ...contender) {
	all = slices.DeleteFunc(all, func(c contender) bool { return !regexp.MustCompile(*only).MatchString(c.name) })
	rates, ratios, took := make([][]float64, len(all)), make([][]float64, len(all)), make([]latencies, len(all))
	for _, c := range all {
		drive(b, c.clients, after(*turn/4)) // to warm up
	}
	for round := range *rounds {
		for i, c := range all {
			began := time.Now()
			l := drive(b, c.clients, after(*turn))
			rates[i] = append(rates[i], float64(len(l)*max(c.each, 1))/time.Since(began).Seconds())
			ratios[i] = append(ratios[i], rates[0][round]/rates[i][round])
			took[i] = sorted(took[i], l)
		}
	}
	fmt.Printf("\n%-34s %9s %19s %9s %9s %9s\n", b.Name(), "a second", "least to most", "p50", "p99", "first/it")
	for i, c := range all {
		fmt.Printf("  %-32s %9.0f %9.0f %9.0f %9v %9v %9.2f\n", c.name,
			median(rates[i]), slices.Min(rates[i]), slices.Max(rates[i]), took[i].at(.5), took[i].at(.99), median(ratios[i]))
	}
	b.ReportMetric(0, "ns/op")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// must returns value, or ends the run.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
