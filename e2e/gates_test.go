//go:build unix

package e2e

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/gatetest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const (
	// envCaller holds a number and the URLs of the gate and of the log, and makes the test binary a caller.
	envCaller   = "E2E_CALLER"
	refundScope = "billing/17"
)

func init() {
	if fields := strings.Fields(os.Getenv(envCaller)); len(fields) == 3 {
		log.Fatal(callForEver(fields[0], fields[1], fields[2]))
	}
}

// callForEver is a worker that never notices a loss. It takes turns at the scope, and calls
// with its latest grant all the time: while it has it, as it releases it, and afterwards.
func callForEver(name, gateURL, logURL string) error {
	client, err := picket.FromEnv()
	if err != nil {
		return err
	}
	var latest atomic.Pointer[wire.Lease]
	for range 2 {
		go func() {
			for ; ; time.Sleep(20 * time.Millisecond) {
				if lease := latest.Load(); lease != nil {
					url := fmt.Sprintf("%s/%s?epoch=%d&caller=%s", gateURL, refundScope, lease.Epoch, name)
					_, _, _ = testserver.Fetch(nil, http.MethodPost, url, http.Header{wire.HeaderGrant: {string(lease.Grant)}}, nil)
				}
			}
		}()
	}
	for ; ; time.Sleep(20 * time.Millisecond) {
		lease, err := client.AcquireGrant(context.Background(), wire.AcquireRequest{Scope: refundScope, TTLMs: 1000, WaitMs: 5000})
		if err != nil {
			continue
		}
		_, _, _ = testserver.Fetch(nil, http.MethodPost, fmt.Sprint(logURL, "?epoch=", lease.Epoch), nil, nil)
		latest.Store(&lease)
		time.Sleep(150 * time.Millisecond)
		_, _ = client.Release(context.Background(), wire.GrantRequest{Scope: refundScope, Grant: lease.Grant})
	}
}

// callLog is the upstream's log, into which each full hold and each grant goes too, as soon as anyone knows of it.
type callLog struct {
	mu           sync.Mutex
	fencedBelow  fence.Epoch // no call under a lower epoch may begin or end any more
	calls, turns int
	late         []string
	// catch takes the next call, which then stays in the upstream until the test lets it go.
	catch chan caughtCall
}

type caughtCall struct {
	caller  int
	proceed chan struct{}
}

func (l *callLog) fence(epoch fence.Epoch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fencedBelow = max(l.fencedBelow, epoch)
	l.turns++
}

func (l *callLog) note(what string, epoch fence.Epoch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if epoch < l.fencedBelow {
		l.late = append(l.late, fmt.Sprintf("a call under epoch %d %s after epoch %d", epoch, what, l.fencedBelow))
	}
	if what == "ended" {
		l.calls++
	}
}

func (l *callLog) count() (calls, turns int, late []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls, l.turns, slices.Clone(l.late)
}

func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.FormValue(name))
	return n
}

// ServeHTTP is the upstream. Like most, it finishes its work even if its connection has broken.
func (l *callLog) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	epoch, call := fence.Epoch(number(r, "epoch")), caughtCall{number(r, "caller"), make(chan struct{})}
	l.note("began", epoch)
	select {
	case l.catch <- call:
		select {
		case <-call.proceed:
		case <-time.After(testserver.Patience):
		}
	default:
		time.Sleep(rand.N(30 * time.Millisecond))
	}
	l.note("ended", epoch)
}

// gatedSite is three callers, picket gate and its upstream.
type gatedSite struct {
	*site
	target          *gatetest.Target
	log             *callLog
	logURL, address string
	upstream        *httptest.Server
	gate            *testserver.Process
	callers         [3]*testserver.Process
}

// startGate gives each gate an upstream of its own, so that the test can tell when a dead gate's calls are over.
func (s *gatedSite) startGate() {
	s.upstream = httptest.NewServer(s.log)
	cmd := s.Command("gate", "billing", "--upstream", s.upstream.URL, "--listen", s.address, "--scope", "billing/{id}")
	cmd.Env = append(cmd.Env, "PICKET_TOKEN="+s.target.Token)
	s.gate = testserver.Run(s.t, cmd)
	testserver.Check(s.t, s.gate.AwaitOutput("is at"))
}

func (s *gatedSite) startCaller(i int) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(s.Env(), "PICKET_TOKEN="+s.workerToken, fmt.Sprintf("%s=%d http://%s %s", envCaller, i, s.address, s.logURL))
	s.callers[i] = testserver.Run(s.t, cmd)
}

// gateFaults each strike while a call is in the upstream. They return what remains to be done once that call has been let go.
var gateFaults = []struct {
	name   string
	strike func(s *gatedSite, caller int) (mend func())
}{
	{"pause the worker", func(s *gatedSite, caller int) func() { return s.pause(s.callers[caller]) }},
	{"kill the worker", func(s *gatedSite, caller int) func() {
		s.callers[caller].Kill()
		return func() { s.startCaller(caller) }
	}},
	{"pause the gate", func(s *gatedSite, _ int) func() { return s.pause(s.gate) }},
	{"kill the gate", func(s *gatedSite, _ int) func() {
		s.gate.Kill()
		old := s.upstream
		run, _, _ := strings.Cut(s.target.Permits(s.t, refundScope)[0].ID, ".")
		s.startGate()
		return func() {
			old.Close() // which waits for its calls, as an operator would check the service
			testserver.Eventually(s.t, "the dead gate's permits to be resolved", func() bool {
				left := slices.DeleteFunc(s.target.Permits(s.t, refundScope), func(p wire.Permit) bool { return !strings.HasPrefix(p.ID, run) })
				for _, permit := range left {
					_, err := s.admin.ResolvePermit(s.t.Context(), permit.ID, wire.PermitResolution{Outcome: wire.Done, Reason: "the service is idle"})
					testserver.Check(s.t, err)
				}
				return len(left) == 0
			})
		}
	}},
	{"pause the server", func(s *gatedSite, _ int) func() {
		resume := s.pause(s.Process)
		time.Sleep(1200 * time.Millisecond) // longer than a lease
		resume()
		return func() {}
	}},
	{"kill the server", func(s *gatedSite, _ int) func() {
		s.Restart(s.t)
		s.admin = s.client(s.Token)
		return func() {}
	}},
}

func (s *gatedSite) pause(process *testserver.Process) (resume func()) {
	testserver.Check(s.t, process.Signal(syscall.SIGSTOP))
	return func() { testserver.Check(s.t, process.Signal(syscall.SIGCONT)) }
}

// progress waits until the scope has changed hands twice more, with calls going through.
func (s *gatedSite) progress() {
	calls, turns, _ := s.log.count()
	testserver.Eventually(s.t, "the workers to go on", func() bool {
		nowCalls, nowTurns, _ := s.log.count()
		return nowCalls >= calls+5 && nowTurns >= turns+2
	})
}

// hold asks for a hold, logs it if it is full, and returns it.
func (s *gatedSite) hold(wait time.Duration) wire.Hold {
	hold, err := s.admin.Hold(s.t.Context(), wire.HoldRequest{Scope: refundScope, Reason: "test", WaitMs: new(wait.Milliseconds())})
	testserver.Check(s.t, err)
	if hold.Containment == wire.Full {
		s.log.fence(hold.Epoch)
	}
	return hold
}

func TestAStoppingGateReportsEachCallThatItAnswers(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	target := gatetest.Add(t, connect(t, picket.Config{URLs: []string{s.URL}, Token: s.Token}), "billing")
	grant := gatetest.Grant(t, connect(t, picket.Config{URLs: []string{s.URL}, Token: s.workerToken}), refundScope)
	address, stopping := fmt.Sprint("127.0.0.1:", testserver.FreePort(t)), make(chan *testserver.Process, 1)
	// The call ends only once --drain has run out, which closes the gate's port.
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		gate := <-stopping
		_ = gate.Signal(syscall.SIGTERM) // if it fails, so does the wait
		if err := gate.Await(func() bool {
			conn, err := net.Dial("tcp", address)
			return err != nil || conn.Close() != nil
		}); err != nil {
			t.Error(err)
		}
	}))
	defer upstream.Close()
	cmd := s.Command("gate", "billing", "--upstream", upstream.URL, "--listen", address, "--scope", refundScope, "--drain", "1ms")
	cmd.Env = append(cmd.Env, "PICKET_TOKEN="+target.Token)
	gate := testserver.Run(t, cmd)
	testserver.Check(t, gate.AwaitOutput("is at"))
	stopping <- gate

	status, _, _ := testserver.Fetch(nil, http.MethodPost, "http://"+address, http.Header{wire.HeaderGrant: {string(grant)}}, nil)
	testserver.Equal(t, "status", status, http.StatusOK)
	testserver.Equal(t, "exit code", gate.ExitCode(), 0)
	testserver.Equal(t, "permits left", len(target.Permits(t, refundScope)), 0)
}

func TestNoCallThroughAGateOutlivesItsGrant(t *testing.T) {
	slow(t)
	s := &gatedSite{site: newSite(t, ""), log: &callLog{catch: make(chan caughtCall)}, address: fmt.Sprint("127.0.0.1:", testserver.FreePort(t))}
	s.target = gatetest.Add(t, connect(t, picket.Config{URLs: []string{s.URL}, Token: s.Token}), "billing")
	grants := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { s.log.fence(fence.Epoch(number(r, "epoch"))) }))
	defer grants.Close()
	s.logURL = grants.URL
	s.startGate()
	for i := range s.callers {
		s.startCaller(i)
	}

	for range *rounds {
		for _, fault := range gateFaults {
			for _, held := range []bool{false, true} {
				s.progress()
				var call caughtCall
				select {
				case call = <-s.log.catch:
				case <-time.After(testserver.Patience):
					t.Fatal("no call reached the upstream")
				}
				mend := fault.strike(s, call.caller)
				// The caught call stays until its grant has ended, and then long enough for a wrong hold or handover.
				if held {
					s.hold(300 * time.Millisecond)
				} else {
					testserver.Eventually(t, "the caught call's grant to end", func() bool {
						_, _, late := s.log.count()
						permits := s.target.Permits(t, refundScope)
						return late != nil || len(permits) == 0 || slices.ContainsFunc(permits, func(p wire.Permit) bool { return p.Blocking })
					})
					time.Sleep(300 * time.Millisecond)
				}
				close(call.proceed)
				if mend(); held {
					hold := s.hold(time.Minute)
					testserver.Equal(t, "the hold after the calls have ended", hold.Containment, wire.Full)
					time.Sleep(100 * time.Millisecond) // the workers go on calling
					_, err := s.admin.Resume(t.Context(), wire.ResumeRequest{Scope: refundScope, Reason: "test", ExpectEpoch: &hold.Epoch})
					testserver.Check(t, err)
				}
				if _, _, late := s.log.count(); late != nil {
					t.Fatalf("%s, with a hold %v: %s", fault.name, held, strings.Join(late, "; "))
				}
			}
		}
	}
	s.progress()
	calls, turns, late := s.log.count()
	testserver.Equal(t, "late calls", late, nil)
	rejections, err := s.admin.Events(t.Context(), wire.EventQuery{Kind: wire.EventRejected, Limit: 1})
	testserver.Check(t, err)
	testserver.Equal(t, "stale calls were tried", len(rejections.Events), 1)
	t.Logf("%d faults, %d grants and full holds, %d calls", *rounds*len(gateFaults)*2, turns, calls)
}
