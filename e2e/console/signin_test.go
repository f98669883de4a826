//go:build unix

package console

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// provider is an OIDC issuer. Its one key and certificate also serve as Picket's, as a person's and as their CA.
type provider struct {
	*httptest.Server
	key         ed25519.PrivateKey
	certificate tls.Certificate
}

var base64URL = base64.RawURLEncoding.EncodeToString

// newProvider writes cert.pem, key.pem and identities.yaml to a folder.
func newProvider(t *testing.T, dir string) *provider {
	public, key, err := ed25519.GenerateKey(nil)
	testserver.Check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "oncall-1"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	testserver.Check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	testserver.Check(t, err)

	p := &provider{key: key, certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","x":%q}]}`, base64URL(public))
	}))
	p.TLS = &tls.Config{Certificates: []tls.Certificate{p.certificate}}
	p.StartTLS()
	t.Cleanup(p.Close)
	for name, content := range map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
		"identities.yaml": fmt.Appendf(nil, `version: 1
certificates:
  - {name: corp, ca_file: cert.pem, rules: [{match: {cn: "oncall-*"}, roles: [operator], scopes: [/]}]}
oidc:
  - {name: sso, issuer: %q, jwks_url: %[1]q, audience: picket, ca_file: cert.pem, rules: [{match: {groups: oncall}, roles: [operator], scopes: [drafts]}]}
`, p.URL),
	} {
		testserver.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return p
}

func (p *provider) token(group string, lasts time.Duration) string {
	claims := fmt.Appendf(nil, `{"iss":%q,"aud":"picket","sub":"pager","groups":[%q],"exp":%d}`, p.URL, group, time.Now().Add(lasts).Unix())
	signed := base64URL([]byte(`{"alg":"EdDSA"}`)) + "." + base64URL(claims)
	return signed + "." + base64URL(ed25519.Sign(p.key, []byte(signed)))
}

// Chromium takes client certificates only from a store of the system's, so a proxy shows this one for it.
func TestCertificatesOIDCAndARateLimit(t *testing.T) {
	needsABrowser(t)
	server := testserver.NewPicket(t, "")
	sso := newProvider(t, server.Dir)
	var showing atomic.Pointer[tls.Certificate]
	showing.Store(&tls.Certificate{})
	transport := sso.Client().Transport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true
	transport.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return showing.Load(), nil }
	proxy := forward(func() string { return "https://" + server.Addr })
	proxy.Transport = transport
	plain, secure := httptest.NewServer(proxy), httptest.NewUnstartedServer(proxy)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0) // Chromium breaks off a handshake before it accepts the certificate
	secure.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	var root wire.Token
	server.JSON(t, &root, "init", "--data", server.Data, "--witness", server.Witness)
	server.URL, server.Token = plain.URL, root.Token
	server.Start(t, "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--identities", "identities.yaml", "--rate-limit", "0.3", "--rate-burst", "3")
	testserver.Eventually(t, "the server to be ready", server.Ready)
	s, b := browse(t, server)
	worker := s.agent("agent-a")
	draft := worker.acquire("drafts/17")
	_, err := chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	testserver.Check(t, err)
	b.do(chromedp.Navigate(secure.URL + "/console/#/scope?scope=drafts/17"))
	b.expectLog("status of 401", "status of 403", "status of 429")

	t.Log("an OIDC token")
	for token, refusal := range map[string]string{sso.token("sales", time.Hour): "forbidden", sso.token("oncall", -time.Hour): "expired"} {
		b.fill("Token", token)
		b.click("Sign in")
		b.see("#sign-in .problem", refusal)
	}
	b.signIn(sso.token("oncall", time.Hour))
	b.click("Hold drafts/17") // the address has outlasted the sign-in
	b.decide("Hold this scope", "Orders look wrong")
	b.see(`[data-fact="Asked for"]`, "oidc:sso:pager")
	worker.put(draft, `1`, fence.ReceiverHeld)
	testserver.Equal(t, "an operator of drafts may hold everything", b.offers("Hold everything"), false)

	t.Log("a certificate")
	b.click("Sign out")
	b.click("Use my client certificate")
	b.see("#sign-in .problem", "showed no certificate")
	showing.Store(&sso.certificate)
	b.click("Use my client certificate")
	b.see("#bar", "cert:corp:oncall-1", "● Live")

	t.Log("with the allowance for reads used up, a decision that needs a read still works")
	b.click("Holds")
	b.see("main h1", "Holds")
	b.until(`async (label) => {
		const { session } = await import("./api.js");
		const control = (`+find+`)(label);
		const headers = { "Picket-Session-Key": session.key };
		const replies = await Promise.all(Array.from({ length: 10 }, () => fetch("v1/whoami", { headers })));
		return control && replies.some((reply) => reply.status === 429) && !control.click();
	}`, "Resume drafts/17")
	b.see("dialog", "Lift this hold")
	b.decide("Resume", "Checked")
	b.see("#page", "No hold matches")
	worker.put(draft, `1`, fence.StaleOrUnknownEpoch)

	t.Log("the session ends with the certificate")
	showing.Store(&tls.Certificate{})
	b.see("#sign-in", "Sign in again")
}
