package outside_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

type claims = map[string]any

// issuer is a small OIDC provider whose keys need a bearer token.
type issuer struct {
	*httptest.Server
	t       *testing.T
	clock   clock.Clock
	key     atomic.Pointer[ecdsa.PrivateKey]
	down    atomic.Bool
	fetches atomic.Int64
	// answer, if set, is sent in place of the keys, with the status 200.
	answer atomic.Pointer[string]
}

func newIssuer(t *testing.T, clock clock.Clock) *issuer {
	i := &issuer{t: t, clock: clock}
	i.rotate()
	i.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case i.down.Load() || r.Header.Get("Authorization") != "Bearer reader":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/keys" && i.answer.Load() != nil:
			_, _ = w.Write([]byte(*i.answer.Load()))
		case r.URL.Path == "/keys":
			i.fetches.Add(1)
			_ = json.NewEncoder(w).Encode(claims{"keys": []any{claims{"kty": "future"}, jose.JSONWebKey{Key: i.key.Load().Public()}}})
		default:
			_ = json.NewEncoder(w).Encode(claims{"issuer": i.URL, "jwks_uri": i.URL + "/keys"})
		}
	}))
	t.Cleanup(i.Close)
	return i
}

func (i *issuer) rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testserver.Check(i.t, err)
	i.key.Store(key)
}

func (i *issuer) config(name string) string {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate().Raw})
	return fmt.Sprintf(`
  - name: %s
    issuer: %s
    audience: picket
    ca_file: %s
    token_file: %s
    rules:
      - {match: {groups: oncall, email: "*@a.test"}, roles: [operator], scopes: [/]}
      - {match: {sub: "job-*"}, roles: [worker], scopes: [jobs]}
`, name, i.URL, writeFile(i.t, string(ca)), writeFile(i.t, "reader\r\n"))
}

// token is a new token for job-1 that lasts an hour, but for the changes.
func (i *issuer) token(changes claims) string {
	now, _ := i.clock.Now()
	all := claims{"iss": i.URL, "aud": "picket", "sub": "job-1", "exp": now.Add(time.Hour).Unix(), "jti": rand.Text()}
	maps.Copy(all, changes)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, nil)
	testserver.Check(i.t, err)
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	testserver.Check(i.t, err)
	return token
}

const job = "oidc:one:job-1 [worker] [jobs]"

func TestOnlyAnIssuersOwnTokensForThisAudienceCount(t *testing.T) {
	t.Parallel()
	now := clock.NewFake()
	one, two := newIssuer(t, now), newIssuer(t, now)
	w := serve(t, now, "version: 1\noidc:"+one.config("one")+two.config("two"))
	wall, _ := now.Now()
	parts := strings.Split(one.token(nil), ".")
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + "."
	edited := parts[0] + "." + strings.Split(one.token(claims{"sub": "job-2"}), ".")[1] + "." + parts[2]
	person := func(verified bool) string {
		return one.token(claims{"sub": "p", "groups": []string{"staff", "oncall"}, "email": "p@a.test", "email_verified": verified})
	}
	for token, want := range map[string]any{
		one.token(nil): job,
		two.token(nil): "oidc:two:job-1 [worker] [jobs]",
		one.token(claims{"aud": []string{"other", "picket"}}): job,
		person(true):                                         "oidc:one:p [operator] [/]",
		person(false):                                        fence.Forbidden,
		one.token(claims{"sub": "cron"}):                     fence.Forbidden,
		one.token(claims{"sub": nil}):                        fence.Unauthenticated,
		one.token(claims{"aud": "other"}):                    fence.Unauthenticated,
		one.token(claims{"aud": nil}):                        fence.Unauthenticated,
		one.token(claims{"exp": nil}):                        fence.Unauthenticated,
		two.token(claims{"iss": one.URL}):                    fence.Unauthenticated,
		one.token(claims{"iss": "unknown"}):                  fence.Unauthenticated,
		one.token(claims{"nbf": wall.Add(time.Hour).Unix()}): fence.Unauthenticated,
		unsigned: fence.Unauthenticated,
		edited:   fence.Unauthenticated,
		"a.b.c":  fence.Unauthenticated,
	} {
		w.is(w.bearer(token), want)
	}
	testserver.Equal(t, "fetches of the keys", one.fetches.Load(), 1)
	w.is(w.Worker("own"), "own [worker] [/]")
}

func TestKeysRotateAndSurviveAnOutage(t *testing.T) {
	t.Parallel()
	now := clock.NewFake()
	one := newIssuer(t, now)
	one.down.Store(true)
	w := serve(t, now, "version: 1\noidc:"+one.config("one"))
	used, unused := w.bearer(one.token(nil)), w.bearer(one.token(nil))
	w.is(used, fence.Unavailable)
	one.down.Store(false)
	w.Advance(10 * time.Second)
	w.is(used, job)

	one.rotate()
	w.Advance(10 * time.Minute)
	w.is(unused, fence.Unauthenticated)
	w.is(used, job) // verified already, until it expires
	one.rotate()
	w.Advance(10 * time.Second)
	w.is(w.bearer(one.token(nil)), job)

	one.down.Store(true)
	w.Advance(time.Hour)
	w.is(used, fence.Unauthenticated)
	w.is(w.bearer(one.token(nil)), job)
	w.Advance(24 * time.Hour)
	w.is(w.bearer(one.token(nil)), fence.Unavailable)
}

func TestAnAnswerWithoutAUsableKeyErasesNone(t *testing.T) {
	t.Parallel()
	now := clock.NewFake()
	one := newIssuer(t, now)
	w := serve(t, now, "version: 1\noidc:"+one.config("one"))
	w.is(w.bearer(one.token(nil)), job)
	forEncryption, err := json.Marshal(jose.JSONWebKey{Key: one.key.Load().Public(), Use: "enc"})
	testserver.Check(t, err)
	for _, answer := range []string{"", "<html>", "null", "[]", `{"keys": null}`, `{"keys": []}`, `{"keys": [{"kty": "future"}]}`,
		`{"keys": [{"kty": "oct", "k": "AAAA"}]}`, `{"keys": [` + string(forEncryption) + `]}`, `{"error": "rate_limited"}`} {
		one.answer.Store(&answer)
		w.Advance(10 * time.Minute)
		w.is(w.bearer(one.token(nil)), job)
	}
	testserver.Contains(t, w.Log(), "without a public signing key")
	w.Advance(24 * time.Hour)
	w.is(w.bearer(one.token(nil)), fence.Unavailable)
}

func TestKubernetesServiceAccounts(t *testing.T) {
	testserver.Slow(t, "starts an API server")
	t.Parallel()
	cluster := testserver.Kubernetes(t)
	// As in a default cluster, only service accounts may read the keys.
	cluster.Admin(t, "DELETE", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/public-oidc-discovery", "")
	testserver.Eventually(t, "discovery to need a token", func() bool {
		status, _, _ := cluster.Request("", "GET", "/openid/v1/jwks", "", "")
		return status == http.StatusForbidden
	})
	identities := fmt.Sprintf(`version: 1
oidc:
  - name: cluster
    issuer: %s
    audience: picket
    ca_file: %s
    rules:
      - {match: {/kubernetes.io/namespace: default, sub: "*:agent-*"}, roles: [worker], scopes: [drafts]}
`, cluster.URL, cluster.CAFile)
	token := cluster.Token(t, "default", "agent-a", "picket")
	anonymous := serve(t, nil, identities)
	anonymous.is(anonymous.bearer(token), fence.Unavailable)

	w := serve(t, nil, identities+"    token_file: "+writeFile(t, cluster.Token(t, "default", "picket")))
	const name = "oidc:cluster:system:serviceaccount:default:agent-a"
	agent := w.bearer(token)
	w.is(agent, name+" [worker] [drafts]")
	direct := serve(t, nil, identities+"    jwks_url: "+cluster.URL+"/openid/v1/jwks\n    token_file: "+writeFile(t, cluster.Token(t, "default", "picket")))
	direct.is(direct.bearer(token), name+" [worker] [drafts]")
	w.is(w.bearer(cluster.Token(t, "default", "agent-a")), fence.Unauthenticated)
	w.is(w.bearer(cluster.Token(t, "kube-system", "agent-a", "picket")), fence.Forbidden)

	lease, err := agent.AcquireGrant(t.Context(), wire.AcquireRequest{Scope: "drafts/1", RequestID: "r", TTLMs: 600_000})
	testserver.Check(t, err)
	write := wire.Write{Method: "PUT", Path: "drafts/1", Body: "1", Grant: lease.Grant}
	_, err = w.bearer(cluster.Token(t, "default", "agent-a", "picket")).Write(t.Context(), write)
	testserver.Check(t, err)
	_, err = w.Client().Hold(t.Context(), wire.HoldRequest{Executor: name, Reason: "looping"})
	testserver.Check(t, err)
	_, err = agent.Write(t.Context(), write)
	testserver.Is(t, err, fence.ReceiverHeld)
	testserver.Omits(t, w.Log()+anonymous.Log(), "eyJ")
}
