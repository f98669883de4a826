package console_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const holdBody = `{"scope":"drafts","reason":"why"}`

// visitor is a browser's side of a session.
type visitor struct {
	t      *testing.T
	url    string
	client *http.Client
	cookie *http.Cookie
	key    string
}

type reply struct {
	header http.Header
	body   string
}

// do fails the test unless the reply has the status. Headers come in pairs.
func (v visitor) do(status int, method, path, body string, headers ...string) reply {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.url+path, strings.NewReader(body))
	testserver.Check(v.t, err)
	request.Header.Set("Content-Type", wire.JSON)
	request.Header.Set("Picket-Session-Key", v.key)
	if v.cookie != nil {
		request.AddCookie(v.cookie)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := v.client.Do(request)
	testserver.Check(v.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testserver.Check(v.t, err)
	if response.StatusCode != status {
		v.t.Fatalf("%s %s %q: got %d, want %d\n%s", method, path, headers, response.StatusCode, status, text)
	}
	return reply{response.Header, string(text)}
}

func (v visitor) signIn(headers ...string) visitor {
	v.t.Helper()
	r := v.do(200, "POST", "/console/session", "", headers...)
	var session struct{ Key string }
	testserver.Check(v.t, json.Unmarshal([]byte(r.body), &session))
	cookie, err := http.ParseSetCookie(r.header.Get("Set-Cookie"))
	testserver.Check(v.t, err)
	v.cookie, v.key = cookie, session.Key
	return v
}

func (v visitor) as(token string) visitor { return v.signIn("Authorization", "Bearer "+token) }

func (v visitor) whoami(status int) {
	v.t.Helper()
	v.do(status, "GET", "/console/v1/whoami", "")
}

func start(t *testing.T) (*daemontest.Server, visitor) {
	t.Parallel()
	s := daemontest.Start(t, daemontest.Options{Clock: clock.NewFake()})
	return s, visitor{t: t, url: s.URL, client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
}

func operator(s *daemontest.Server, name string, ttl time.Duration) string {
	return s.CreateToken(wire.TokenRequest{Name: name, Roles: []wire.Role{wire.Operator}, TTLMs: ttl.Milliseconds()})
}

func TestFilesAreServedUnderAStrictPolicy(t *testing.T) {
	_, v := start(t)
	page := v.do(200, "GET", "/", "")
	policy := page.header.Get("Content-Security-Policy")
	for _, want := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
		if !strings.Contains(policy, want) || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy %q should have %q and nothing unsafe", policy, want)
		}
	}
	script := v.do(200, "GET", "/console/views/scope.js", "")
	if got := script.header.Get("Content-Type"); !strings.HasPrefix(got, "text/javascript") {
		t.Errorf("a module is served as %q", got)
	}
	v.do(304, "GET", "/console/views/scope.js", "", "If-None-Match", script.header.Get("ETag"))
	for _, path := range []string{"views", "views/", "../console.go", "%2e%2e/console.go", "session"} {
		v.do(404, "GET", "/console/"+path, "")
	}
}

func TestOnlyStaffSignIn(t *testing.T) {
	s, v := start(t)
	v.do(401, "POST", "/console/session", "")
	v.do(401, "POST", "/console/session", "", "Authorization", "Bearer pkt_wrong")
	v.do(403, "POST", "/console/session", "", "Authorization", "Bearer "+s.WorkerToken("agent-a"))
	in := v.as(s.Token)
	in.whoami(200)
	if c := in.cookie; !c.HttpOnly || c.SameSite != http.SameSiteStrictMode || c.Path != "/console/" || c.Secure || strings.Contains(c.Value, s.Token) {
		t.Errorf("the cookie is %+v", c)
	}
	proxied := v.signIn("Authorization", "Bearer "+s.Token, "Origin", "https://picket.example", "Sec-Fetch-Site", "same-origin")
	if !proxied.cookie.Secure {
		t.Error("behind a proxy that ends TLS, the cookie is not Secure")
	}
}

func TestARequestNeedsTheCookieTheKeyAndThisOrigin(t *testing.T) {
	s, v := start(t)
	in, other := v.as(s.Token), v.as(operator(s, "other", 0))
	noKey, noCookie, mixed := in, in, in
	noKey.key, noCookie.cookie, mixed.key = "", nil, other.key
	for _, forged := range []visitor{v, noKey, noCookie, mixed} {
		forged.whoami(401)
		forged.do(401, "POST", "/console/v1/hold", holdBody)
		forged.do(401, "DELETE", "/console/session", "")
	}
	for _, from := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://elsewhere.example"}} {
		in.do(403, "POST", "/console/v1/hold", holdBody, from...)
		v.do(403, "POST", "/console/session", "", append(from, "Authorization", "Bearer "+s.Token)...)
	}
	in.do(401, "POST", "/v1/hold", holdBody)
	if got := in.do(200, "GET", "/console/v1/holds", "").body; strings.Contains(got, "drafts") {
		t.Fatalf("a refused request placed a hold: %s", got)
	}
	got := other.do(200, "POST", "/console/v1/hold", holdBody, "Sec-Fetch-Site", "same-origin", "Authorization", "Bearer "+s.Token).body
	if !strings.Contains(got, `"by":"other"`) {
		t.Errorf("the hold is not the session's own: %s", got)
	}
}

func TestASessionHasNoMorePowerThanItsPagesNeed(t *testing.T) {
	s, v := start(t)
	in := v.as(s.Token)
	in.do(403, "POST", "/console/v1/tokens", `{"name":"lasting","roles":["admin"]}`)
	in.do(403, "GET", "/console/v1/backup", "")
	in.do(400, "GET", "/console/v1/scopes/../backup", "")
	in.do(400, "GET", "/console/v1/scopes/a%2Fb", "")
	if got := in.do(200, "GET", "/console/v1/scopes/a%252Fb", "").body; !strings.Contains(got, `"scope":"a%2Fb"`) {
		t.Errorf("the path was decoded twice: %s", got)
	}
	auditor := v.as(s.CreateToken(wire.TokenRequest{Name: "auditor", Roles: []wire.Role{wire.Auditor}}))
	auditor.do(403, "POST", "/console/v1/hold", holdBody)
	auditor.do(200, "GET", "/console/v1/evidence", "")
}

func TestASessionEnds(t *testing.T) {
	s, v := start(t)
	for why, end := range map[string]func(in visitor, name string){
		"signed-out": func(in visitor, _ string) { in.do(200, "DELETE", "/console/session", "") },
		"replaced":   func(in visitor, _ string) { in.as(s.Token) },
		"restarted":  func(visitor, string) { s.Restart() },
		"idle":       func(visitor, string) { s.Advance(30 * time.Minute) },
		"revoked": func(_ visitor, name string) {
			_, err := s.Client().RevokeToken(t.Context(), name)
			testserver.Check(t, err)
			operator(s, name, 0) // a new token of the same name does not revive it
		},
		"rotated": func(_ visitor, name string) {
			_, err := s.Client().RotateToken(t.Context(), name, wire.RotateRequest{})
			testserver.Check(t, err)
		},
		"old": func(in visitor, _ string) {
			for range 35 {
				s.Advance(20 * time.Minute)
				in.whoami(200)
			}
			s.Advance(20 * time.Minute)
		},
	} {
		t.Log(why)
		in := v.as(operator(s, why, 0))
		in.whoami(200)
		end(in, why)
		in.whoami(401)
	}
	in := v.as(operator(s, "expiring", time.Minute))
	in.whoami(200)
	s.Advance(time.Minute)
	in.whoami(401)
}

func TestOneIdentityCannotCrowdOutAnother(t *testing.T) {
	s, v := start(t)
	other := v.as(operator(s, "other", 0))
	var own []visitor
	for range 11 {
		s.Advance(time.Second)
		own = append(own, v.as(s.Token))
	}
	own[0].whoami(401)
	own[1].whoami(200)
	other.whoami(200)
}

func TestASessionIsBoundToItsCertificate(t *testing.T) {
	t.Parallel()
	ca := daemontest.NewCA(t)
	identities := filepath.Join(t.TempDir(), "identities.yaml")
	testserver.Check(t, os.WriteFile(identities, fmt.Appendf(nil, `version: 1
certificates:
  - name: corp
    ca_file: %q
    rules:
      - {match: {cn: "oncall-*"}, roles: [operator], scopes: [/]}
      - {match: {cn: agent}, roles: [worker], scopes: [/]}
`, ca.CertFile), 0o600))
	s := daemontest.Start(t, daemontest.Options{CAFile: ca.CertFile, Configure: func(c *daemon.Config) {
		own := ca.IssueServer(t)
		c.TLSCert, c.TLSKey, c.Identities = own.CertFile, own.KeyFile, identities
	}})
	showing := func(name string) *http.Client {
		certificate := ca.Issue(t, x509.Certificate{Subject: pkix.Name{CommonName: name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		return &http.Client{Transport: &http.Transport{DisableKeepAlives: true,
			TLSClientConfig: &tls.Config{RootCAs: ca.Pool(), Certificates: []tls.Certificate{certificate.Certificate}}}}
	}
	visitor{t: t, url: s.URL, client: showing("agent")}.do(403, "POST", "/console/session", "")
	in := visitor{t: t, url: s.URL, client: showing("oncall-1")}.signIn()
	if got := in.do(200, "POST", "/console/v1/hold", holdBody).body; !in.cookie.Secure || !strings.Contains(got, "cert:corp:oncall-1") {
		t.Errorf("the cookie is %+v and the hold %s", in.cookie, got)
	}
	in.client = showing("oncall-2")
	in.whoami(401)
}
