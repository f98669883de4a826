package kubernetes

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// served is a real Picket server, in this process.
type served struct {
	*daemontest.Server
	t     *testing.T
	admin *picket.Client
}

func serve(t *testing.T, options daemontest.Options) *served {
	options.Drivers, options.Poll = []target.Driver{Driver}, 200*time.Millisecond
	p := &served{Server: daemontest.Start(t, options), t: t}
	p.admin = p.Client()
	return p
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T { t.Helper(); testserver.Check(t, err); return value }
}

func (p *served) add(name string, s *site, protections ...wire.ProtectRequest) {
	p.t.Helper()
	must(p.admin.AddTarget(p.t.Context(), wire.TargetRequest{Name: name, TargetSource: wire.TargetSource{URL: s.url(s.Kubeconfig)}}))(p.t)
	for _, protection := range protections {
		must(p.admin.Protect(p.t.Context(), name, protection))(p.t)
	}
}

// acquire returns a grant that needs no heartbeat, and its token at each cluster.
func (p *served) acquire(worker, scope string) (wire.GrantRequest, map[string]string) {
	p.t.Helper()
	client := p.Worker(worker)
	lease := must(client.AcquireGrant(p.t.Context(), wire.AcquireRequest{Scope: scope, TTLMs: time.Hour.Milliseconds(), WaitMs: testserver.Patience.Milliseconds()}))(p.t)
	grant, tokens := wire.GrantRequest{Scope: scope, Grant: lease.Grant}, map[string]string{}
	for _, c := range must(client.Credentials(p.t.Context(), grant))(p.t).Credentials {
		tokens[c.Target] = c.Token
	}
	return grant, tokens
}

func (p *served) hold(scope string) {
	p.t.Helper()
	must(p.admin.Hold(p.t.Context(), wire.HoldRequest{Scope: scope, Reason: "test", WaitMs: new(int64(0))}))(p.t)
}

// contain holds a scope, and returns as soon as the server calls that full.
func (p *served) contain(scope string) {
	p.t.Helper()
	hold := must(p.admin.Hold(p.t.Context(), wire.HoldRequest{Scope: scope, Reason: "test", WaitMs: new(time.Minute.Milliseconds())}))(p.t)
	if hold.Containment != wire.Full {
		p.t.Fatalf("the hold is %+v", hold)
	}
}

func (p *served) resume(scope string) {
	p.t.Helper()
	epoch := must(p.admin.Scope(p.t.Context(), scope))(p.t).Epoch
	must(p.admin.Resume(p.t.Context(), wire.ResumeRequest{Scope: scope, ExpectEpoch: &epoch, Reason: "test"}))(p.t)
}

// contained waits until the hold reads as want: its containment, then each object as TARGET/NAME=STATE.
func (p *served) contained(scope, want string) {
	p.t.Helper()
	var last string
	testserver.Eventually(p.t, want, func() bool {
		hold := must(p.admin.Scope(p.t.Context(), scope))(p.t).Holds[0]
		got := hold.Containment
		for _, receiver := range hold.Targets {
			for _, r := range receiver.Resources {
				got += fmt.Sprintf(" %s%s=%s", receiver.Name, r.Name[strings.LastIndex(r.Name, "/"):], r.State)
			}
		}
		if got != last {
			p.t.Log(got)
		}
		last = got
		return got == want
	})
}

func (p *served) event(what string, match func(wire.Event) bool) {
	p.t.Helper()
	testserver.Eventually(p.t, what, func() bool {
		return slices.ContainsFunc(must(p.admin.Events(p.t.Context(), wire.EventQuery{Limit: wire.MaxPage}))(p.t).Events, match)
	})
}

func TestOnlyTheHolderGetsTheCredential(t *testing.T) {
	t.Parallel()
	s, p := newSite(t), serve(t, daemontest.Options{})
	p.add("prod", s, wire.ProtectRequest{Resource: s.configMap("limits"), Scope: "infra/limits"})
	first, earlier := p.acquire("a", "infra")
	s.accepts(earlier["prod"], "limits")
	ask := func(client *picket.Client, grant wire.GrantRequest) error {
		_, err := client.Credentials(t.Context(), grant)
		return err
	}
	s.want(fence.ExecutorMismatch, ask(p.Worker("b"), first))
	s.want(fence.Forbidden, ask(p.admin, first))
	s.want(fence.InactiveGrant, ask(p.Worker("a"), wire.GrantRequest{Scope: "infra", Grant: fence.NewGrant(first.Grant.Epoch(), "guess")}))

	must(p.Worker("a").Release(t.Context(), first))(t)
	_, later := p.acquire("a", "infra")
	s.want(fence.StaleOrUnknownEpoch, ask(p.Worker("a"), first))
	s.rejects(earlier["prod"], "limits", fence.StaleOrUnknownEpoch)
	s.accepts(later["prod"], "limits")
	p.Stop()
	s.accepts(later["prod"], "limits") // writes do not pass through Picket
	if strings.Contains(p.Log(), later["prod"]) {
		t.Fatal("a token is in the server's log")
	}
}

func TestARestoredObjectWaitsForAnAdmission(t *testing.T) {
	t.Parallel()
	s, p := newSite(t), serve(t, daemontest.Options{})
	p.add("prod", s, wire.ProtectRequest{Resource: s.configMap("limits"), Scope: "infra/limits"},
		wire.ProtectRequest{Resource: s.configMap("other"), Scope: "infra/other"})
	_, tokens := p.acquire("a", "infra")
	copied := s.backUp(s.path("configmaps", "limits"))
	p.hold("infra")
	p.contained("infra", "full prod/limits=acknowledged prod/other=acknowledged")

	s.Admin(t, "PUT", s.path("configmaps", "limits")+"?fieldManager="+fenceManager, copied)
	p.contained("infra", "partial prod/limits=obstructed prod/other=acknowledged")
	s.rejects(tokens["prod"], "limits", fence.ReceiverSealed)
	p.event("the restore", func(e wire.Event) bool {
		return e.Kind == wire.EventTargetChanged && strings.Contains(e.Detail, "restore")
	})
	if !must(p.admin.Target(t.Context(), "prod"))(t).NeedsAdmission {
		t.Fatal("the target does not ask for an admission")
	}
	must(p.admin.Admit(t.Context(), wire.AdmitRequest{Target: "prod", Reason: "checked"}))(t)
	p.contained("infra", "full prod/limits=acknowledged prod/other=acknowledged")
	p.resume("infra")
	_, tokens = p.acquire("b", "infra")
	s.accepts(tokens["prod"], "limits")
}

func TestTwoClustersAndARestore(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a second cluster")
	}
	t.Parallel()
	east, west := newSite(t), siteIn(t, testserver.Kubernetes(t))
	p := serve(t, daemontest.Options{})
	p.add("east", east, wire.ProtectRequest{Resource: east.configMap("limits"), Scope: "infra/east"})
	p.add("west", west, wire.ProtectRequest{Resource: west.configMap("limits"), Scope: "infra/west"})
	_, tokens := p.acquire("a", "infra")
	east.accepts(tokens["east"], "limits")
	west.accepts(tokens["west"], "limits")
	restore := west.Backup(t)
	p.hold("infra")
	p.contained("infra", "full east/limits=acknowledged west/limits=acknowledged")
	west.rejects(tokens["west"], "limits", fence.ReceiverHeld)

	// The window: while Picket is not looking, the restored grant works.
	p.Stop()
	restore()
	west.accepts(tokens["west"], "limits")
	p.Start()
	p.contained("infra", "partial east/limits=acknowledged west/limits=sealed")
	testserver.Eventually(t, "the seal", func() bool { return errors.Is(west.set(tokens["west"], "limits", "1"), fence.ReceiverSealed) })
	p.event("the seal", func(e wire.Event) bool { return e.Kind == wire.EventSealed && e.Target == "west" })

	must(p.admin.Admit(t.Context(), wire.AdmitRequest{Target: "west", Reason: "checked"}))(t)
	p.contained("infra", "full east/limits=acknowledged west/limits=acknowledged")
	p.resume("infra")
	_, later := p.acquire("b", "infra")
	west.rejects(tokens["west"], "limits", fence.StaleOrUnknownEpoch)
	west.accepts(later["west"], "limits")

	p.Stop() // a poll that the outage cut in half would leave west obstructed instead
	west.Stop()
	p.Start()
	p.hold("infra")
	p.contained("infra", "partial east/limits=acknowledged west/limits=unreachable")
	east.rejects(later["east"], "limits", fence.ReceiverHeld)
}

func TestDenialsArriveByTheAuditWebhook(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a second cluster")
	}
	t.Parallel()
	ca := daemontest.NewCA(t)
	certificate := ca.IssueServer(t)
	p := serve(t, daemontest.Options{CAFile: ca.CertFile, Configure: func(c *daemon.Config) {
		c.TLSCert, c.TLSKey = certificate.CertFile, certificate.KeyFile
	}})
	auditor := must(p.admin.CreateToken(t.Context(), wire.TokenRequest{Name: "cluster", Roles: []wire.Role{wire.Auditor}}))(t)
	files := &site{t: t}
	webhook := strings.NewReplacer("https://picket.example.com:7411", p.URL, "/etc/kubernetes/picket-ca.pem", ca.CertFile,
		"/etc/kubernetes/picket.token", files.file("token", auditor.Token)).Replace(documented(t, "audit-log"))
	s := siteIn(t, testserver.Kubernetes(t, "--audit-webhook-batch-max-wait=100ms",
		"--audit-policy-file="+files.file("policy.yaml", documented(t, "kind: Policy")), "--audit-webhook-config-file="+files.file("webhook.yaml", webhook)))
	s.ns = "shop"
	resource := "configmap/shop/limits"
	p.add("prod", s) // before the first write in shop, whose event needs a target to go to
	s.Admin(t, "POST", "/api/v1/namespaces", "metadata: {name: shop}")
	p.add("prod", s, wire.ProtectRequest{Resource: s.configMap("limits"), Scope: "infra/limits"},
		wire.ProtectRequest{Resource: s.configMap("seen"), Scope: "other/seen", Mode: wire.Observe})

	grant, tokens := p.acquire("a", "infra")
	s.accepts(tokens["prod"], "limits")
	p.hold("infra")
	p.contained("infra", "full prod/limits=acknowledged")
	s.rejects(tokens["prod"], "limits", fence.ReceiverHeld)
	s.accepts(s.AdminToken, "seen")
	p.event("the denial", func(e wire.Event) bool {
		return e.Kind == wire.EventRejected && e.Code == fence.ReceiverHeld && !e.Reported && e.Target == "prod" && e.Subject == resource &&
			e.Scope == "infra/limits" && e.Executor == "a" && e.SubmittedEpoch == grant.Grant.Epoch()
	})
	p.event("the observed write", func(e wire.Event) bool {
		return e.Kind == wire.EventWouldReject && e.Code == fence.GrantRequired && e.Actor == "prod:admin"
	})
	if got := must(p.admin.Events(t.Context(), wire.EventQuery{Kind: wire.EventRejected, Scope: "infra"}))(t).Events; len(slices.DeleteFunc(got,
		func(e wire.Event) bool { return e.Target == "" })) != 1 {
		t.Fatalf("Picket's own probes count as rejections: %+v", got)
	}
	if hold := must(p.admin.Scope(t.Context(), "infra"))(t).Holds[0]; hold.LastRejection == nil || hold.LastRejection.Receiver != "prod" {
		t.Fatalf("the hold's last rejection is %+v", hold.LastRejection)
	}
}
