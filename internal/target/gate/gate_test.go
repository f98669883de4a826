package gate_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/gate"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// site is a server with the gate billing, which protects refunds.
type site struct {
	*daemontest.Server
	t           testing.TB
	admin, gate *picket.Client
	gateToken   string
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		testserver.Check(t, err)
		return value
	}
}

func errOf[T any](_ T, err error) error { return err }

func start(t testing.TB, c clock.Clock) *site {
	s := &site{t: t, Server: daemontest.Start(t, daemontest.Options{Clock: c, Drivers: []target.Driver{gate.Driver}})}
	s.admin = s.Client()
	must(s.admin.AddTarget(t.Context(), wire.TargetRequest{Name: "billing", TargetSource: wire.TargetSource{URL: "gate://"}}))(t)
	must(s.admin.Protect(t.Context(), "billing", wire.ProtectRequest{Resource: "refunds", Scope: "refunds/{id}"}))(t)
	s.gateToken = s.CreateToken(wire.TokenRequest{Name: "billing-gate", Roles: []wire.Role{wire.GateRole}, Scopes: []string{"refunds"}})
	s.gate = s.ClientFor(s.gateToken)
	return s
}

func (s *site) own(worker, scope string) wire.Lease {
	s.t.Helper()
	request := wire.AcquireRequest{Scope: scope, TTLMs: wire.MaxTTL.Milliseconds(), WaitMs: testserver.Patience.Milliseconds()}
	return must(s.Worker(worker).AcquireGrant(s.t.Context(), request))(s.t)
}

func (s *site) begin(l wire.Lease, instance, call string) (wire.Permit, error) {
	return s.gate.BeginPermit(s.t.Context(), wire.PermitRequest{ID: picket.NewPermitID(), Target: "billing", Grant: l.Grant, Scope: string(l.Scope), Instance: instance, Description: call})
}

func (s *site) finish(p wire.Permit, outcome string) error {
	return errOf(s.gate.FinishPermit(s.t.Context(), p.ID, wire.PermitFinish{Outcome: outcome}))
}

func (s *site) hold(scope string, wait time.Duration) wire.Hold {
	s.t.Helper()
	return must(s.admin.Hold(s.t.Context(), wire.HoldRequest{Scope: scope, Reason: "test", WaitMs: new(wait.Milliseconds())}))(s.t)
}

func TestNoCallIsUnderWayOnceAHoldIsFull(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	for round := range 5 {
		l := s.own("a", fmt.Sprint("refunds/", round))
		var calls, late atomic.Int64
		var full atomic.Bool
		var callers sync.WaitGroup
		for range 32 {
			callers.Go(func() {
				p, err := s.begin(l, "one", "")
				for ; err == nil; p, err = s.begin(l, "one", "") {
					time.Sleep(time.Duration(calls.Add(1)%20) * time.Millisecond) // the service at work
					if full.Load() {
						late.Add(1)
					}
					err = s.finish(p, wire.Done)
					if err != nil {
						break
					}
				}
				if !errors.Is(err, fence.ReceiverHeld) {
					t.Errorf("a caller stopped with %v", err)
				}
			})
		}
		testserver.Eventually(t, "some calls", func() bool { return calls.Load() > 100 })
		hold := s.hold(string(l.Scope), testserver.Patience)
		full.Store(true)
		callers.Wait()
		testserver.Equal(t, "containment", hold.Containment, wire.Full)
		testserver.Equal(t, "calls under way after the hold", late.Load(), 0)
	}
}

func TestASuccessorSettlesThePermitsOfItsOwnInstance(t *testing.T) {
	t.Parallel()
	s := start(t, clock.NewFake())
	l, ctx := s.own("a", "refunds/1"), t.Context()
	for range 5 {
		must(s.begin(l, "crashed", ""))(t)
	}
	other := must(s.begin(l, "healthy", ""))(t)
	s.Restart()
	found := 0
	for q, more := (wire.PermitQuery{Target: "billing", Instance: "crashed", State: wire.Open, Limit: 2}), true; more; more = q.After != "" {
		page := must(s.gate.Permits(ctx, q))(t)
		for _, p := range page.Permits {
			testserver.Check(t, s.finish(p, wire.Unknown))
			found++
		}
		q.After = page.Next
	}
	testserver.Equal(t, "permits found", found, 5)
	testserver.Equal(t, "the other instance's", must(s.admin.Permit(ctx, other.ID))(t).State, wire.Open)

	s.Advance(2 * time.Hour)
	testserver.Eventually(t, "the metrics", func() bool {
		reply, err := http.Get(s.URL + "/metrics")
		testserver.Check(t, err)
		defer reply.Body.Close()
		text := string(must(io.ReadAll(reply.Body))(t))
		return strings.Contains(text, "\npicket_permits 6\n") &&
			strings.Contains(text, "\npicket_unknown_permits 5\n") && strings.Contains(text, "\npicket_blocking_permits 6\n") &&
			strings.Contains(text, "\npicket_oldest_permit_age_seconds 7200\n")
	})
}

func TestAnUndoListsTheCallsOfItsGrants(t *testing.T) {
	t.Parallel()
	s := start(t, nil)
	a, b := s.own("a", "refunds/1"), s.own("b", "refunds/2")
	testserver.Check(t, s.finish(must(s.begin(a, "one", "POST /refunds/1"))(t), wire.Done))
	testserver.Check(t, s.finish(must(s.begin(a, "one", "DELETE /refunds/1"))(t), wire.Unknown))
	for range wire.MaxListed + 1 {
		must(s.begin(b, "one", "of b"))(t)
	}
	for _, request := range []wire.UndoRequest{{Scope: "refunds/1"}, {Epoch: a.Epoch}, {Executor: "a"}} {
		var calls []string
		for _, p := range must(s.admin.Undo(t.Context(), request, nil))(t).Permits {
			calls = append(calls, p.Description+" "+p.State)
		}
		testserver.Equal(t, "calls", strings.Join(calls, ", "), "DELETE /refunds/1 unknown, POST /refunds/1 done")
	}
	many := must(s.admin.Undo(t.Context(), wire.UndoRequest{Executor: "b"}, nil))(t)
	testserver.Equal(t, "calls", len(many.Permits), wire.MaxListed)
	testserver.Contains(t, fmt.Sprint(many.Unrecorded), "earlier calls through gates are not listed", "cannot be taken back")
}

func TestWhatAGateCannotDoIsRefused(t *testing.T) {
	t.Parallel()
	s, ctx := start(t, nil), t.Context()
	protect := func(request wire.ProtectRequest) error {
		request.Resource, request.Scope = "mail", "mail"
		return errOf(s.admin.Protect(ctx, "billing", request))
	}
	approval := wire.ApprovalRequest{Action: "x", Scope: "refunds/1", TTLMs: 60_000, Reason: "test", Request: fence.Request{Target: "billing", Method: "POST", Path: "refunds/1"}}
	for want, err := range map[string]error{
		"just gate://":           errOf(s.admin.AddTarget(ctx, wire.TargetRequest{Name: "other", TargetSource: wire.TargetSource{URL: "gate://billing.internal"}})),
		"observe cannot be used": protect(wire.ProtectRequest{Mode: wire.Observe}),
		"exempt cannot be used":  protect(wire.ProtectRequest{Exempt: []string{"app"}}),
		"record cannot be used":  protect(wire.ProtectRequest{Record: true}),
		"no approved actions":    errOf(s.admin.Approve(ctx, approval)),
	} {
		testserver.Is(t, err, fence.Invalid, want)
	}
	testserver.Check(t, protect(wire.ProtectRequest{}))
}

func TestTheDrill(t *testing.T) {
	t.Parallel()
	s, ctx := start(t, nil), t.Context()
	bystander := must(s.begin(s.own("a", "refunds/1"), "one", ""))(t)
	report := must(drill.Run(ctx, drill.Config{
		Client: picket.Config{URLs: []string{s.URL}, Token: s.Token}, Target: "billing", Probes: map[string]drill.Opener{wire.Gate: gate.OpenProbe},
	}))(t)
	if report.Passed != 6 || report.NotRun != 1 || len(report.Leftovers) > 0 {
		t.Errorf("the drill reports %+v", report)
	}
	testserver.Contains(t, fmt.Sprint(report.Cases), "your own gate, and ways around it, are not tested", "the hold is partial: billing is draining", "a permit that A takes for itself was rejected (forbidden)")
	testserver.Omits(t, fmt.Sprint(must(s.admin.Tokens(ctx))(t), must(s.admin.Targets(ctx))(t)), "drill")
	if left := must(s.admin.Permits(ctx, wire.PermitQuery{}))(t).Permits; len(left) != 1 || left[0] != bystander {
		t.Errorf("after the drill the permits are %+v", left)
	}
}

func TestTheManualsGateInAShell(t *testing.T) {
	t.Parallel()
	testserver.Program(t, "curl")
	s := start(t, nil)
	blocks := testserver.Blocks(t, "../../../docs/permits.md", "sh")
	shell := exec.Command("sh", "-ec", blocks[len(blocks)-1])
	shell.Env = append(os.Environ(), "PICKET_URL="+s.URL, "GATE_TOKEN="+s.gateToken, "GRANT="+string(s.own("a", "refunds/81").Grant), "no_proxy=*")
	testserver.Contains(t, testserver.Output(t, shell), `"state":"open"`, `"state":"done"`)
}

// BenchmarkPermits begins and finishes permits, 64 at once, with no proxy and no service.
func BenchmarkPermits(b *testing.B) {
	s := start(b, nil)
	var left atomic.Int64
	var callers sync.WaitGroup
	leases := make([]wire.Lease, 64)
	for i := range leases {
		leases[i] = s.own("a", fmt.Sprint("refunds/", i))
	}
	left.Store(int64(b.N))
	b.ResetTimer()
	for _, l := range leases {
		callers.Go(func() {
			for left.Add(-1) >= 0 {
				p, err := s.begin(l, "one", "POST /refunds")
				if err == nil {
					err = s.finish(p, wire.Done)
				}
				if err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
}
