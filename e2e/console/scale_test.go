//go:build unix

package console

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// BenchmarkPages reports the median time, in the browser, from following a link
// to having drawn its page, with 100,000 open scopes.
func BenchmarkPages(bench *testing.B) {
	const scopes, clients = 100_000, 250
	s, b := start(bench)
	worker := s.agent("agent-a")
	var group sync.WaitGroup
	for client := range clients {
		group.Go(func() {
			for i := client; i < scopes && !bench.Failed(); i += clients {
				scope := fmt.Sprintf("jobs/%06d", i)
				if _, err := worker.AcquireGrant(bench.Context(), wire.AcquireRequest{Scope: scope, RequestID: scope, TTLMs: hour}); err != nil {
					bench.Error(err)
				}
			}
		})
	}
	group.Wait()
	b.signIn(s.Token)
	b.see(".totals", "100,000 open grants")

	pages := []struct{ name, hash, text string }{
		{"first-page", "#/scopes", "jobs/000049"},
		{"search-last", "#/scopes?search=099999", "jobs/099999"},
		{"next-page", "", "jobs/000099"},
		{"search-none", "#/scopes?search=absent", "No scope matches"},
		{"scope", "#/scope?scope=jobs/050000", "Timeline"},
		{"overview", "#/", "open grants"},
	}
	b.visit("#/scopes")
	b.until(find, "Next page")
	var err error
	pages[2].hash, err = evaluate[string](b, `() => (`+find+`)("Next page").hash`)
	testserver.Check(bench, err)
	b.visit("#/")
	b.see(".totals")
	times := map[string][]float64{}
	for bench.Loop() {
		for _, page := range pages {
			ms, err := evaluate[float64](b, `async (hash, text) => {
				const began = performance.now();
				location.hash = hash;
				do await new Promise(requestAnimationFrame); while (!page.textContent.includes(text));
				return performance.now() - began;
			}`, page.hash, page.text)
			testserver.Check(bench, err)
			times[page.name] = append(times[page.name], ms)
		}
	}
	for name, all := range times {
		slices.Sort(all)
		bench.ReportMetric(all[len(all)/2], "ms/"+name)
	}
}
