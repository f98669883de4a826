package kubernetes

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestMain(m *testing.M) {
	// Most of the time goes in waiting for the API server to load policies, once a second.
	_ = flag.Set("test.parallel", "4")
	// Nothing may fall back to a cluster that the tests themselves run in.
	for _, name := range []string{"KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBECONFIG"} {
		_ = os.Unsetenv(name)
	}
	testserver.Main(m)
}

var sites atomic.Int64

// site is one test's part of a cluster: a namespace for its objects, and one for Picket.
type site struct {
	*testserver.KubernetesServer
	t       *testing.T
	ns, own string
}

func newSite(t *testing.T) *site { return siteIn(t, testserver.SharedKubernetes(t)) }

func siteIn(t *testing.T, cluster *testserver.KubernetesServer) *site {
	n := sites.Add(1)
	s := &site{KubernetesServer: cluster, t: t, ns: fmt.Sprint("app-", n), own: fmt.Sprint("picket-", n)}
	s.Admin(t, "POST", "/api/v1/namespaces", "metadata: {name: "+s.ns+"}")
	t.Cleanup(func() { // every policy that stays slows the others' requests
		for _, plural := range []string{bindings, policies} {
			_, _, _ = s.Request(s.AdminToken, "DELETE", admissionPath+plural+"?labelSelector="+ownerLabel+"%3D"+s.own, "", "")
		}
	})
	return s
}

func (s *site) url(kubeconfig string) string {
	return "kubernetes://?" + url.Values{"kubeconfig": {kubeconfig}, "namespace": {s.own}}.Encode()
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) path(plural, name string) string {
	return strings.TrimSuffix("/api/v1/namespaces/"+s.ns+"/"+plural+"/"+name, "/")
}

// configMap creates one whose retention is 30, and returns its resource.
func (s *site) configMap(name string) string {
	s.Admin(s.t, "POST", s.path("configmaps", ""), fmt.Sprintf(`{metadata: {name: %s}, data: {retention: "30"}}`, name))
	return "configmap/" + s.ns + "/" + name
}

func (s *site) deployment(name string) (resource, path string) {
	collection := "/apis/apps/v1/namespaces/" + s.ns + "/deployments"
	s.Admin(s.t, "POST", collection, `{metadata: {name: `+name+`}, spec: {replicas: 3, selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: "app:1"}, {name: log, image: "log:1"}]}}}}`)
	return "deployment.apps/" + s.ns + "/" + name, collection + "/" + name
}

func (s *site) retention(name string) string {
	s.t.Helper()
	var stored configMap
	s.must(json.Unmarshal([]byte(s.Admin(s.t, "GET", s.path("configmaps", name), "")), &stored))
	return stored.Data["retention"]
}

// try sends a request. A denial by Picket's policy comes back with its code.
func (s *site) try(token, method, path, contentType, body string) error {
	status, reply, err := s.Request(token, method, path, contentType, body)
	if err != nil || status < 300 {
		return err
	}
	if d, ok := denial.Find(reply); ok && status == http.StatusForbidden {
		return fence.Errorf(d.Code, "%s", d.Detail)
	}
	return fmt.Errorf("status %d: %s", status, reply)
}

func (s *site) set(token, name, retention string) error {
	return s.try(token, "PATCH", s.path("configmaps", name), mergePatch, fmt.Sprintf(`{"data": {"retention": %q}}`, retention))
}

func (s *site) accepts(token, name string) {
	s.t.Helper()
	value := rand.Text()
	if err := s.set(token, name, value); err != nil || s.retention(name) != value {
		s.t.Fatalf("a permitted write to %s: %v", name, err)
	}
}

func (s *site) rejects(token, name string, want fence.Code) {
	s.t.Helper()
	value := rand.Text()
	s.want(want, s.set(token, name, value))
	if s.retention(name) == value {
		s.t.Fatalf("a rejected write changed %s", name)
	}
}

func (s *site) want(code fence.Code, err error) {
	s.t.Helper()
	if !errors.Is(err, code) {
		s.t.Fatalf("got %v, want %s", err, code)
	}
}

func (s *site) wantText(text string, err error) {
	s.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		s.t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// editor returns the name and token of an account that RBAC lets do anything in the site's namespace.
func (s *site) editor(name string) (user, token string) {
	token = s.Token(s.t, s.ns, name)
	s.Admin(s.t, "POST", rbacPath+"namespaces/"+s.ns+"/rolebindings", fmt.Sprintf(
		`{metadata: {name: %[1]s}, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: %[1]s}]}`, name))
	testserver.Eventually(s.t, "the role to apply", func() bool { return s.try(token, "GET", s.path("configmaps", ""), "", "") == nil })
	return "system:serviceaccount:" + s.ns + ":" + name, token
}

func (s *site) kubectl(stdin string, args ...string) string {
	s.t.Helper()
	cmd := s.Kubectl(s.t, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("kubectl %q: %v\n%s", args, err, out)
	}
	return string(out)
}

// rig drives a target as the authority would.
type rig struct {
	*site
	target *Target
	watch  target.Watch
	last   target.Report
	epoch  fence.Epoch
}

var owner = target.Owner{Ledger: "0123456789abcdef", Name: "prod"}

func newRig(t *testing.T) *rig {
	t.Parallel()
	s := newSite(t)
	return s.rig(s.url(s.Kubeconfig))
}

func (s *site) rig(url string) *rig {
	s.t.Helper()
	r := &rig{site: s, target: s.connect(url)}
	r.must(r.target.Setup(s.t.Context(), owner))
	r.observe()
	r.install(target.Batch{Unseal: true, Reset: true})
	return r
}

func (s *site) connect(url string) *Target {
	opened, err := Driver.Open(url)
	s.must(err)
	s.t.Cleanup(func() { _ = opened.Close() })
	return opened.(*Target)
}

func (r *rig) protect(resource, scope string, exempt ...string) wire.Protection {
	r.t.Helper()
	p, err := r.target.Plan(r.t.Context(), wire.Protection{Resource: resource, Scope: scope, Exempt: exempt})
	r.must(err)
	r.must(r.target.Protect(r.t.Context(), p))
	r.watch.Protections = append(slices.DeleteFunc(r.watch.Protections, func(q wire.Protection) bool { return q.Resource == p.Resource }), p)
	return p
}

func (r *rig) observe() target.Report {
	r.t.Helper()
	var err error
	r.last, err = r.target.Observe(r.t.Context(), r.watch)
	r.must(err)
	return r.last
}

func (r *rig) next(b target.Batch) target.Batch {
	r.epoch++
	b.Watch, b.From, b.Boot, b.To = r.watch, r.last.Position, r.last.Boot, fence.Position{Epoch: r.epoch, Hash: rand.Text()}
	return b
}

func (r *rig) install(b target.Batch) target.Report {
	r.t.Helper()
	var err error
	r.last, err = r.target.Install(r.t.Context(), r.next(b))
	r.must(err)
	return r.last
}

// obstructed checks that exactly these resources are obstacles in the last report.
func (r *rig) obstructed(resources ...string) {
	r.t.Helper()
	if !slices.EqualFunc(r.last.Obstacles, resources, func(o target.Obstacle, resource string) bool { return o.Resource == resource }) {
		r.t.Fatalf("the obstacles are %+v, want %q", r.last.Obstacles, resources)
	}
}

func (r *rig) entry(scope fence.Scope) fence.Entry {
	r.epoch++
	return fence.Entry{Epoch: r.epoch, SecretHash: fence.NewGrant(r.epoch, rand.Text()).SecretHash(), Scope: scope, Executor: "agent"}
}

func (r *rig) token(e fence.Entry) string {
	r.t.Helper()
	credential, err := r.target.Credential(r.t.Context(), e)
	r.must(err)
	return credential.Token
}

// open makes a new grant on scope the only one, and returns its token.
func (r *rig) open(scope fence.Scope) string { r.t.Helper(); return r.openEntry(r.entry(scope)) }

func (r *rig) openEntry(e fence.Entry) string {
	r.t.Helper()
	r.install(target.Batch{Reset: true, Open: []fence.Entry{e}})
	r.obstructed()
	return r.token(e)
}

func (r *rig) hold(scope fence.Scope) {
	r.t.Helper()
	r.install(target.Batch{Reset: true, Holds: []fence.Scope{scope}})
	r.obstructed()
}

// review is a request as a webhook sees it.
type review struct {
	UID, Name string
	DryRun    bool
	UserInfo  struct{ Username string }
	Options   struct{ FieldManager string }
}

// webhook has decide answer for every write in the site's namespace. The API
// server asks it after the policies and before the commit.
func (s *site) webhook(decide func(review) bool) {
	var live atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct{ Request review }
		_ = json.NewDecoder(r.Body).Decode(&in)
		live.Store(true)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": %t}}`,
			in.Request.UID, in.Request.DryRun || decide(in.Request))
	}))
	s.t.Cleanup(server.Close)
	ca, _ := json.Marshal(certificate(server))
	s.Admin(s.t, "POST", admissionPath+"validatingwebhookconfigurations", fmt.Sprintf(`{metadata: {name: %[1]s}, webhooks: [{
		name: test.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30,
		clientConfig: {url: %[2]q, caBundle: %[3]s}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
		rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], scope: Namespaced}]}]}`, s.ns, server.URL, ca))
	testserver.Eventually(s.t, "the webhook to be called", func() bool {
		return s.try(s.AdminToken, "POST", s.path("configmaps", "")+"?dryRun=All", "application/yaml", "metadata: {name: probe}") == nil && live.Load()
	})
}

func certificate(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// pauser returns a function that starts a grant's write and stops it between admission and commit.
func (s *site) pauser() (pause func(write func() error) (finish func() error)) {
	var armed atomic.Bool
	arrived, release := make(chan struct{}), make(chan struct{})
	s.webhook(func(r review) bool {
		if strings.Contains(r.UserInfo.Username, ":"+denial.AccountPrefix) && armed.CompareAndSwap(true, false) {
			arrived <- struct{}{}
			select {
			case <-release:
			case <-s.t.Context().Done():
			}
		}
		return true
	})
	return func(write func() error) func() error {
		s.t.Helper()
		armed.Store(true)
		done := make(chan error, 1)
		go func() { done <- write() }()
		select {
		case <-arrived:
		case err := <-done:
			s.t.Fatalf("the write ended before it was admitted: %v", err)
		}
		return func() error { release <- struct{}{}; return <-done }
	}
}

// link is the network between Picket and the cluster. A test can watch it and cut it.
type link struct {
	url string
	mu  sync.Mutex
	// pass, if set, says whether a request reaches the cluster.
	pass func(r *http.Request, body string) bool
}

func (l *link) filter(pass func(r *http.Request, body string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pass = pass
}

func (s *site) link() *link {
	l := &link{}
	upstream, _ := url.Parse(s.URL)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport = s.Client.Transport
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		l.mu.Lock()
		passes := l.pass == nil || l.pass(r, string(body))
		l.mu.Unlock()
		if !passes {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	admin, err := os.ReadFile(s.Kubeconfig)
	s.must(err)
	path := s.file("kubeconfig", strings.NewReplacer(s.URL, server.URL, s.CAFile, s.file("ca.pem", string(certificate(server))+string(s.CA))).Replace(string(admin)))
	l.url = s.url(path) + "&server=" + url.QueryEscape(s.URL)
	return l
}

func (s *site) file(name, content string) string {
	path := filepath.Join(s.t.TempDir(), name)
	s.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func changeRequest(resource, path string, from, to any) fence.Request {
	body, _ := json.Marshal([]tree{testOp(path, from), {"op": "replace", "path": path, "value": to}})
	return fence.Request{Target: owner.Name, Method: "PATCH", Path: resource, ContentType: jsonPatch, Body: string(body)}
}
