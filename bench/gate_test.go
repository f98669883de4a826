package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/picket/picket/internal/gatetest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// BenchmarkGate sends the same request through two copies of picket gate to an upstream that answers at
// once. One takes and finishes a permit for each. The other has --pass-reads, and so takes none.
// With one client, the difference between their p50s is what a permit adds.
func BenchmarkGate(b *testing.B) {
	s := newSite(b)
	target, worker := gatetest.Add(b, s.admin, "billing"), s.client(s.workerToken)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, value) }))
	defer upstream.Close()
	start := func(flags ...string) string {
		address := fmt.Sprint("127.0.0.1:", testserver.FreePort(b))
		cmd := s.Command(append([]string{"gate", "billing", "--upstream", upstream.URL, "--listen", address, "--scope", "billing/{id}"}, flags...)...)
		cmd.Env = append(cmd.Env, "PICKET_TOKEN="+target.Token)
		testserver.Check(b, testserver.Run(b, cmd).AwaitOutput("is at"))
		return "http://" + address
	}
	gated, plain := start(), start("--pass-reads")
	callers := func(name, url string, n int) contender {
		return contender{name: name, clients: clients(n, func(int) work {
			s.scopes++
			scope, transport := fmt.Sprint("billing/", s.scopes), &http.Transport{}
			header := http.Header{wire.HeaderGrant: {string(gatetest.Grant(b, worker, scope))}}
			return func(ctx context.Context) error {
				request := must(http.NewRequestWithContext(ctx, http.MethodGet, url+"/"+scope, nil))
				request.Header = header
				response, err := transport.RoundTrip(request)
				if err != nil {
					return err
				}
				defer response.Body.Close()
				if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
					return fmt.Errorf("the gate answered %s", response.Status)
				}
				return err
			}
		})}
	}
	for _, n := range []int{1, 64} {
		b.Run(fmt.Sprint(n, " clients"), func(b *testing.B) {
			compare(b, callers("with permits", gated, n), callers("with no permits", plain, n))
		})
	}
	testserver.Eventually(b, "every permit to be finished", func() bool { return len(target.Permits(b, "billing")) == 0 })
}
