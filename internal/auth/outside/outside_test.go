package outside_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth/outside"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	testserver.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// world is a real server, with TLS and an identities file.
type world struct {
	*daemontest.Server
	t  *testing.T
	ca *daemontest.Certificate
}

func serve(t *testing.T, clock clock.Clock, identities string) world {
	t.Helper()
	ca := daemontest.NewCA(t)
	pair := ca.IssueServer(t)
	return world{t: t, ca: ca, Server: daemontest.Start(t, daemontest.Options{Clock: clock, CAFile: ca.CertFile, Configure: func(c *daemon.Config) {
		c.TLSCert, c.TLSKey, c.Identities = pair.CertFile, pair.KeyFile, writeFile(t, identities)
	}})}
}

func (w world) client(config picket.Config) *picket.Client {
	config.URLs, config.CAFile, config.RetryFor = []string{w.URL}, w.ca.CertFile, -1
	return daemontest.Connect(w.t, config)
}

func (w world) bearer(token string) *picket.Client { return w.client(picket.Config{Token: token}) }

// showing presents the chain whether or not the server lists its CA.
func (w world) showing(leaf *daemontest.Certificate, more ...*daemontest.Certificate) *picket.Client {
	chain := leaf.Certificate
	for _, c := range more {
		chain.Certificate = append(chain.Certificate, c.Leaf.Raw)
	}
	return w.client(picket.Config{TLS: &tls.Config{
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &chain, nil },
	}})
}

// is checks who the server takes the client for: its identity, or the refusal's code.
func (w world) is(c *picket.Client, want any) {
	w.t.Helper()
	id, err := c.Whoami(w.t.Context())
	got := fmt.Sprint(id.Name, " ", id.Roles, id.Scopes)
	if err != nil {
		got = string(fence.CodeOf(err))
	}
	if got != fmt.Sprint(want) {
		w.t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func named(cn string, units ...string) x509.Certificate {
	return x509.Certificate{Subject: pkix.Name{CommonName: cn, OrganizationalUnit: units}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	corp, partner, mesh, stranger := daemontest.NewCA(t), daemontest.NewCA(t), daemontest.NewCA(t), daemontest.NewCA(t)
	now := clock.NewFake()
	w := serve(t, now, "\ufeff"+strings.ReplaceAll(fmt.Sprintf(`version: 1
certificates:
  - name: corp
    ca_file: %s
    rules:
      - {match: {ou: oncall}, roles: [operator, auditor], scopes: [/]}
      - {match: {cn: "agent-*"}, roles: [worker], scopes: [drafts], logins: {shop: no}}
  - {name: partner, ca_file: %s, rules: [{match: {cn: "*"}, roles: [worker], scopes: [drafts]}]}
  - {name: mesh, ca_file: %s, subject: uri, rules: [{match: {uri: "spiffe://a.test/*"}, roles: [worker], scopes: [jobs]}]}
`, corp.CertFile, partner.CertFile, mesh.CertFile), "\n", "\r\n"))

	agent, namesake := w.showing(corp.Issue(t, named("agent-1"))), w.showing(partner.Issue(t, named("agent-1", "oncall")))
	oncall := corp.Issue(t, named("agent-7", "staff", "oncall"))
	w.is(agent, "cert:corp:agent-1 [worker] [drafts]")
	w.is(namesake, "cert:partner:agent-1 [worker] [drafts]")
	w.is(w.showing(oncall), "cert:corp:agent-7 [operator auditor] [/]")
	w.is(w.showing(corp.Issue(t, named("no-agent-1"))), fence.Forbidden)
	w.is(w.showing(corp.Issue(t, named("agent-\x1b[2J"))), fence.Unauthenticated)
	w.is(w.showing(stranger.Issue(t, named("agent-1")), stranger), fence.Unauthenticated)
	w.is(w.showing(partner.IssueServer(t)), fence.Unauthenticated)
	w.is(w.bearer(""), fence.Unauthenticated)
	w.is(w.client(picket.Config{Token: "pkt_wrong", CertFile: oncall.CertFile, KeyFile: oncall.KeyFile}), fence.Unauthenticated)
	branch := corp.Issue(t, x509.Certificate{Subject: pkix.Name{CommonName: "branch"}, IsCA: true})
	w.is(w.showing(branch.Issue(t, named("agent-2")), branch), "cert:corp:agent-2 [worker] [drafts]")
	w.is(w.showing(mesh.Issue(t, x509.Certificate{URIs: []*url.URL{{Scheme: "spiffe", Host: "a.test", Path: "/job"}}})), "cert:mesh:spiffe://a.test/job [worker] [jobs]")
	w.is(w.showing(mesh.Issue(t, x509.Certificate{URIs: []*url.URL{{Scheme: "spiffe", Host: "aXtest", Path: "/job"}}})), fence.Forbidden)
	if id, err := agent.Whoami(t.Context()); err != nil || id.Logins["shop"] != "no" {
		t.Errorf("logins: %v, %v", id.Logins, err)
	}

	lease, err := agent.AcquireGrant(t.Context(), wire.AcquireRequest{Scope: "drafts/1", RequestID: "r"})
	testserver.Check(t, err)
	write := func(c *picket.Client, want error) {
		t.Helper()
		_, err := c.Write(t.Context(), wire.Write{Method: "PUT", Path: "drafts/1", Body: "1", Grant: lease.Grant})
		testserver.Is(t, err, want)
	}
	write(agent, nil)
	write(namesake, fence.ExecutorMismatch)
	for site, want := range map[string]int{"cross-site": 403, "same-origin": 200} {
		testserver.Equal(t, "a hold from a "+site+" page", holdFromPage(t, w, oncall, site), want)
	}
	write(agent, fence.ReceiverHeld)

	brief := named("agent-3")
	brief.NotBefore, _ = now.Now()
	brief.NotAfter = brief.NotBefore.Add(time.Minute)
	connected := w.showing(corp.Issue(t, brief))
	w.is(connected, "cert:corp:agent-3 [worker] [drafts]")
	w.Advance(2 * time.Minute)
	w.is(connected, fence.Unauthenticated)
}

func holdFromPage(t *testing.T, w world, operator *daemontest.Certificate, site string) int {
	browser := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: w.ca.Pool(), Certificates: []tls.Certificate{operator.Certificate}}}
	status, _, err := testserver.Fetch(browser, "POST", w.URL+"/v1/hold", http.Header{"Sec-Fetch-Site": {site}},
		strings.NewReader(`{"executor":"cert:corp:agent-1","reason":"r"}`))
	testserver.Check(t, err)
	return status
}

func load(path string) error {
	_, err := outside.Load(path, clock.Real(), slog.New(slog.DiscardHandler))
	return err
}

func TestAWrongFileIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	ca := daemontest.NewCA(t)
	good := `version: 1
certificates:
  - {name: corp, ca_file: ` + ca.CertFile + `, rules: [{match: {cn: a}, roles: [auditor], scopes: [/]}]}
oidc:
  - name: sso
    issuer: https://sso.test
    audience: picket
    rules: [{match: {sub: a}, roles: [worker], scopes: [d]}]
`
	testserver.Check(t, load(writeFile(t, good)))
	for _, c := range [][3]string{
		{good, "", "version: 1"},
		{"version: 1", "version: 2\nnew: x", "upgrade"},
		{"oidc:", "---\noidc:", "more than one"},
		{"scopes: [d]", "scope: [d]", "line 8: field scope"},
		{"audience: picket", "audience: a\n    audience: b", "audience"},
		{"audience: picket", "", "oidc[0]: audience is required"},
		{"https://", "http://", "https"},
		{"name: sso", "name: 'a:b'", "name must"},
		{"[worker]", "[worker, operator]", "rules[0]: roles"},
		{"[worker]", "[root]", "root"},
		{"[d]", "[]", "scopes is empty"},
		{"[d]", "[a/../b]", "scopes"},
		{"{sub: a}", "{}", "match is empty"},
		{"{sub: a}", "{sub: }", "pattern"},
		{"{cn: a}", "{name: a}", "fields"},
		{ca.CertFile, ca.KeyFile, "no PEM certificate"},
		{"audience: picket", "audience: picket\n    token_file: absent", "token_file"},
		{"oidc:", "oidc:\n  - {name: sso, issuer: 'https://b.test', audience: a, rules: [{match: {sub: a}, roles: [worker], scopes: [d]}]}", "used twice"},
		{"oidc:", "oidc:\n  - {name: b, issuer: 'https://sso.test', audience: a, rules: [{match: {sub: a}, roles: [worker], scopes: [d]}]}", "listed twice"},
	} {
		testserver.Fails(t, load(writeFile(t, strings.Replace(good, c[0], c[1], 1))), c[2])
	}
}

func TestTheManualsFilesLoad(t *testing.T) {
	t.Parallel()
	ca := daemontest.NewCA(t)
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	local := strings.NewReplacer("workers-ca.pem", "cert.pem", account+"ca.crt", ca.CertFile, account+"token", writeFile(t, "token"))
	for _, example := range testserver.Matches(t, "../../../docs/identity.md", "(?s)```yaml\n(version:.*?)```") {
		path := filepath.Join(filepath.Dir(ca.CertFile), "identities.yml")
		testserver.Check(t, os.WriteFile(path, []byte(local.Replace(example)), 0o600))
		testserver.Check(t, load(path))
	}
}
