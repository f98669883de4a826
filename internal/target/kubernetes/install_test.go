package kubernetes

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/internal/testserver"
)

func linkedRig(t *testing.T) (*rig, *link) {
	t.Parallel()
	s := newSite(t)
	l := s.link()
	return s.rig(l.url), l
}

// The object never saw the open, so it looks closed already when the hold comes.
func TestADelayedOpenNeverReopensAHeldObject(t *testing.T) {
	r, link := linkedRig(t)
	resource := r.protect(r.configMap("limits"), "infra/limits").Resource
	delayOpen := func() (token string, deliver func() error) {
		var uri, patch string
		link.filter(func(req *http.Request, body string) bool {
			if req.Method == "PATCH" && req.URL.Query().Get("fieldManager") == fenceManager {
				uri, patch = req.RequestURI, body
				return false
			}
			return true
		})
		e := r.entry("infra/limits")
		r.install(target.Batch{Reset: true, Open: []fence.Entry{e}})
		r.obstructed(resource)
		link.filter(nil)
		return r.token(e), func() error { return r.try(r.AdminToken, "PATCH", uri, jsonPatch, patch) }
	}
	r.hold("infra")
	token, deliver := delayOpen()
	r.hold("infra")
	r.wantText("status 422", deliver())
	r.rejects(token, "limits", fence.ReceiverHeld)

	token, deliver = delayOpen()
	r.must(deliver())
	r.accepts(token, "limits")
}

// One server reads the state, another holds, and only then the first reads the object.
func TestAStalledServerDoesNotOpenOverALaterHold(t *testing.T) {
	r, link := linkedRig(t)
	r.protect(r.configMap("limits"), "infra/limits")
	other := r.connect(r.url(r.Kubeconfig))
	e := r.entry("infra/limits")
	var token string
	link.filter(func(req *http.Request, _ string) bool {
		if token == "" && strings.HasSuffix(req.URL.Path, "/limits") {
			credential, err := other.Credential(req.Context(), e)
			if token = credential.Token; err != nil || other.Seal(req.Context(), "test") != nil {
				t.Errorf("the other server: %v", err)
			}
		}
		return true
	})
	if report := r.install(target.Batch{Open: []fence.Entry{e}}); report.Seal != target.Closed {
		t.Fatalf("the report misses the seal: %+v", report)
	}
	link.filter(nil)
	r.rejects(token, "limits", fence.ReceiverSealed)
	r.install(target.Batch{Unseal: true, Reset: true})
	r.accepts(r.open("infra/limits"), "limits")
}

func TestAHandoverCutAtEveryCallIsWholeOrNothing(t *testing.T) {
	r, link := linkedRig(t)
	r.protect(r.configMap("one"), "infra/one")
	r.protect(r.configMap("two"), "infra/two")
	for cut, calls := 0, 1; cut <= calls; cut++ {
		earlier, e := r.open("infra"), r.entry("infra")
		calls = 0
		link.filter(func(*http.Request, string) bool { calls++; return calls <= cut })
		batch := r.next(target.Batch{Reset: true, Open: []fence.Entry{e}})
		report, err := r.target.Install(t.Context(), batch)
		link.filter(nil)
		if err == nil && len(report.Obstacles) == 0 {
			r.rejects(earlier, "one", fence.StaleOrUnknownEpoch)
			r.rejects(earlier, "two", fence.StaleOrUnknownEpoch)
		}

		r.target = r.connect(link.url) // a new process remembers nothing
		r.observe()
		r.obstructed()
		for _, name := range []string{"one", "two"} {
			if r.last.Position == batch.From {
				r.accepts(earlier, name)
				continue
			}
			r.rejects(earlier, name, fence.StaleOrUnknownEpoch)
			r.accepts(r.token(e), name)
		}
	}
}

func TestAnObjectThatCannotBeFencedObstructsOnlyItself(t *testing.T) {
	r := newRig(t)
	r.protect(r.configMap("one"), "infra/one")
	stuck := r.protect(r.configMap("two"), "infra/two").Resource
	var deny, hang atomic.Bool
	r.webhook(func(request review) bool {
		if request.Name != "two" || request.Options.FieldManager != fenceManager {
			return true
		}
		for hang.Load() && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		return !deny.Load()
	})
	for fault, words := range map[*atomic.Bool]string{&deny: "webhook denies", &hang: "did not answer"} {
		token := r.open("infra")
		fault.Store(true)
		r.install(target.Batch{Reset: true, Holds: []fence.Scope{"infra"}})
		r.obstructed(stuck)
		if got := r.last.Obstacles[0]; got.Scope != "infra/two" || !strings.Contains(got.Detail, words) {
			t.Fatalf("the obstacle is %+v", got)
		}
		r.rejects(token, "one", fence.ReceiverHeld)
		r.accepts(token, "two")
		if fault == &deny {
			r.wantText(stuck, r.target.Seal(t.Context(), "test"))
			r.observe()
			r.install(target.Batch{Unseal: true, Reset: true, Holds: []fence.Scope{"infra"}})
		}
		fault.Store(false)
		r.observe()
		r.obstructed()
		r.rejects(token, "two", fence.ReceiverHeld)
	}
}

func TestAnAlteredPolicyIsAnObstacleUntilItBitesAgain(t *testing.T) {
	r := newRig(t)
	p := r.protect(r.configMap("limits"), "infra/limits")
	name := denial.PolicyName(p.Resource)
	for path, patch := range map[string]string{
		policies + "/" + name: `{"spec": {"matchConditions": [{"name": "never", "expression": "false"}]}}`,
		bindings + "/" + name: `{"spec": {"validationActions": ["Audit"]}}`,
	} {
		r.Admin(t, "PATCH", admissionPath+path, patch)
		r.observe()
		r.obstructed(p.Resource)
		testserver.Eventually(t, "the change to apply", func() bool { return r.set(r.AdminToken, "limits", "1") == nil })

		// A GitOps tool puts it back. Picket vouches for it only once the API server has loaded it.
		script, err := r.target.Script(t.Context(), p, false)
		r.must(err)
		r.kubectl(script, "apply", "--server-side", "--force-conflicts", "-f", "-")
		if strings.HasPrefix(path, policies) {
			r.protect(p.Resource, p.Scope) // apply keeps the added condition
		}
		testserver.Eventually(t, "the obstacle to clear", func() bool { return len(r.observe().Obstacles) == 0 })
		r.rejects(r.AdminToken, "limits", fence.GrantRequired)
	}
}

func TestAPollMakesABoundedNumberOfCalls(t *testing.T) {
	r, link := linkedRig(t)
	r.protect(r.configMap("limits"), "infra/limits")
	count := func() (calls int, paths map[string]bool) {
		paths = map[string]bool{}
		link.filter(func(req *http.Request, _ string) bool { calls++; paths[req.URL.Path] = true; return true })
		r.observe()
		link.filter(nil)
		return calls, paths
	}
	r.observe()
	r.target.now = func() time.Time { return time.Now().Add(2 * reloadTime) }
	r.observe()
	if calls, _ := count(); calls != 4 {
		t.Fatalf("a poll of one object made %d calls, want 4", calls)
	}

	// Objects without policies fail their check, which must not be repeated either.
	_, err := r.target.update(t.Context(), func(s *state) error {
		for i := range 3*objectsPerPoll - 1 {
			p := s.Objects[r.watch.Protections[0].Resource].protected
			p.Name = fmt.Sprint("more-", i)
			p.Resource = r.configMap(p.Name)
			s.protect(p)
		}
		return nil
	})
	r.must(err)
	r.install(target.Batch{})
	read := map[string]bool{}
	for range 3 {
		calls, paths := count()
		if calls != 3+objectsPerPoll {
			t.Fatalf("a poll of %d objects made %d calls", 3*objectsPerPoll, calls)
		}
		for path := range paths {
			read[path] = true
		}
	}
	if len(read) != 3+3*objectsPerPoll {
		t.Fatalf("three polls read %d paths", len(read))
	}
}

func TestAnEndedGrantsAccountOutlivesItsTokens(t *testing.T) {
	r := newRig(t)
	r.protect(r.configMap("limits"), "infra/limits")
	ended, open := r.entry("infra/limits"), r.entry("infra/limits")
	stale, holder := r.openEntry(ended), r.openEntry(open)
	exists := func(e fence.Entry) bool {
		return r.try(r.AdminToken, "GET", r.target.own("serviceaccounts")+"/"+accountName(e), "", "") == nil
	}
	now := time.Now()
	r.target = r.connect(r.url(r.Kubeconfig)) // a restart must not lose track of them
	r.target.now = func() time.Time { return now }
	r.observe()
	now = now.Add(tokenLifetime + time.Minute)
	r.observe()
	r.rejects(stale, "limits", fence.StaleOrUnknownEpoch)
	now = now.Add(accountGrace)
	r.observe()
	if exists(ended) || !exists(open) {
		t.Fatalf("the ended grant's account exists: %v; the open one's: %v", exists(ended), exists(open))
	}
	r.accepts(holder, "limits")
}

func TestAFailedProtectLeavesTheObjectAsItWas(t *testing.T) {
	r, link := linkedRig(t)
	p := r.protect(r.configMap("limits"), "infra/limits")
	r.must(r.target.Unprotect(t.Context(), p))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	link.filter(func(req *http.Request, _ string) bool {
		if req.Method == "POST" && strings.HasSuffix(req.URL.Path, "/rolebindings") {
			cancel()
			return false
		}
		return true
	})
	r.wantText("RoleBinding", r.target.Protect(ctx, p))
	testserver.Eventually(t, "the object to be free", func() bool { return r.set(r.AdminToken, "limits", "1") == nil })
}

func TestASecondPicketCannotTakeAnObject(t *testing.T) {
	r := newRig(t)
	p := r.protect(r.configMap("limits"), "infra/limits")
	token := r.open("infra/limits")
	second := newSite(t)
	rival := second.rig(second.url(second.Kubeconfig))
	r.wantText("already protected by the Picket in the namespace "+r.own, rival.target.Protect(t.Context(), p))
	r.must(rival.target.Unprotect(t.Context(), p))
	r.observe()
	r.obstructed()
	r.accepts(token, "limits")
}
