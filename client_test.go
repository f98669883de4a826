package picket_test

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/api"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAWriteWhoseReplyIsLostIsAppliedOnce(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	lease := acquire(t, link.client(t, server.WorkerToken("a")), "list", long)
	ok(lease.Put(ctx, "list", []int{}))(t)
	const add = `[{"op":"add","path":"/-","value":1}]`

	link.inject("/v1/documents", 2, loseReply(func() {}))
	equal(t, ok(lease.Patch(ctx, "list", []byte(add)))(t).Status, wire.AlreadyApplied)
	link.inject("/v1/batch", 1, loseReply(func() {}))
	results := ok(lease.Batch(ctx, []wire.Write{{Method: "PATCH", Path: "list", ContentType: wire.JSONPatch, Body: add}}))(t)
	equal(t, results[0].Written.Status, wire.AlreadyApplied)
	equal(t, string(ok(lease.Get(ctx, "list"))(t).Body), "[1,1]")
}

func TestARejectionDoesNotHideAnEarlierAttempt(t *testing.T) {
	server, ctx := start(t)
	admin := server.Admin()
	// On a kept connection it is net/http that repeats the request, and on a new one the client.
	for _, scope := range []string{"kept", "new", "batch"} {
		link := newNetwork(t, server.URL)
		worker := link.client(t, server.WorkerToken("a"))
		lease := acquire(t, worker, scope, long)
		link.inject("/v1/", 1, loseReply(func() { _, _ = admin.Hold(ctx, wire.HoldRequest{Scope: scope, Reason: "test"}) }))
		if scope == "new" {
			worker.Close()
		}
		var err error
		if scope == "batch" {
			err = ok(lease.Batch(ctx, []wire.Write{{Method: "PUT", Path: scope, ContentType: wire.JSON, Body: "1"}}))(t)[0].Err
		} else {
			_, err = lease.Put(ctx, scope, 1)
		}
		is(t, err, picket.ErrHeld, picket.ErrOutcomeUnknown)
		e, _ := errors.AsType[*picket.Error](err)
		equal(t, ok(worker.Receipt(ctx, "", e.Path, e.Key))(t).Revision, 1)
		isNot(t, failure(lease.Put(ctx, scope, 2)), picket.ErrOutcomeUnknown)
	}
}

func TestWhatCannotBeRepeatedIsSentOnce(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	link.inject("/v1/tokens", 1, loseReply(func() {}))
	_, err := link.client(t, server.AdminToken).CreateToken(ctx, wire.TokenRequest{Name: "x", Roles: []wire.Role{wire.Auditor}})
	is(t, err, picket.ErrUnreachable, picket.ErrOutcomeUnknown)
	equal(t, link.count("/v1/tokens"), 1)

	server.Stop()
	_, err = newClient(t, picket.Config{URLs: []string{server.URL}, RetryFor: -1}).RevokeToken(ctx, "x")
	is(t, err, picket.ErrUnreachable)
	isNot(t, err, picket.ErrOutcomeUnknown)
}

func TestFailover(t *testing.T) {
	server, ctx := start(t)
	paused, standby := newNetwork(t, server.URL), newNetwork(t, server.URL)
	paused.inject("/", always, swallow)
	idle, err := api.New(api.Config{Log: slog.New(slog.DiscardHandler), Clock: clock.Real()})
	must(t, err)
	standby.inject("/", always, func(w http.ResponseWriter, r *http.Request, _ http.Handler) { idle.ServeHTTP(w, r) })
	down := fmt.Sprintf("http://127.0.0.1:%d", testserver.FreePort(t))
	client := func(token string, urls ...string) *picket.Client {
		return newClient(t, picket.Config{URLs: urls, Token: token, RetryFor: testserver.Patience})
	}

	// A long wait is not spent on the paused server, nor is a request that may be sent only once.
	lease := acquire(t, client(server.WorkerToken("a"), down, paused.URL, standby.URL, server.URL), "s", picket.AcquireOptions{TTL: time.Hour, Wait: time.Hour})
	ok(lease.Put(ctx, "s", 1))(t)
	equal(t, standby.count("/v1/documents/s"), 0)
	ok(client(server.AdminToken, paused.URL, standby.URL, server.URL).SetPolicy(ctx, wire.PolicyRequest{Prefix: "p", Takeover: wire.TakeoverReview}))(t)
	equal(t, paused.count("/v1/policies"), 0)

	_, err = client(server.WorkerToken("a"), standby.URL, server.URL).Write(ctx, wire.Write{Method: "DELETE", Path: "s"})
	is(t, err, fence.GrantRequired)
	isNot(t, err, picket.ErrOutcomeUnknown)
}

func TestSealed(t *testing.T) {
	t.Parallel()
	server := daemontest.Start(t, daemontest.Options{})
	worker := server.Worker("a")
	lease := acquire(t, worker, "s", long)
	server.Config.AdmitManual = true
	server.Restart()
	err := failure(worker.Acquire(t.Context(), "other", long))
	is(t, err, picket.ErrSealed)
	isNot(t, err, picket.ErrUnreachable, picket.ErrFenced)
	is(t, causeOf(t, lease), picket.ErrSealed)
	must(t, worker.Live(t.Context()))
	equal(t, worker.Ready(t.Context()) != nil, true)
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	server, ctx := start(t)
	link, elsewhere := newNetwork(t, server.URL), newNetwork(t, server.URL)
	link.inject("/", always, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
	})
	err := failure(link.client(t, server.AdminToken).Status(ctx))
	equal(t, strings.Contains(err.Error(), "redirect"), true)
	equal(t, elsewhere.count("/v1/status"), 0)
}

func TestStreams(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	admin := link.client(t, server.AdminToken)
	for want, download := range map[string]func(io.Writer) error{
		"SQLite format 3": func(w io.Writer) error { return admin.Backup(ctx, w) },
		`"end":true`:      func(w io.Writer) error { return admin.Evidence(ctx, w, wire.EventQuery{}) },
		"picket_":         func(w io.Writer) error { return admin.Metrics(ctx, w) },
		"/v1/acquire":     func(w io.Writer) error { return admin.OpenAPI(ctx, w) },
	} {
		var b bytes.Buffer
		if must(t, download(&b)); !strings.Contains(b.String(), want) {
			t.Errorf("no %s in %.100q", want, &b)
		}
	}

	link.inject("/v1/backup", 1, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, "half")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	var b bytes.Buffer
	is(t, admin.Backup(ctx, &b), picket.ErrUnreachable)
	equal(t, b.String(), "half")
}

func TestTheTokenFileIsReadAgain(t *testing.T) {
	server, ctx := start(t)
	path := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(path, []byte("\ufeff"+server.WorkerToken("a")+"\r\n"), 0o600))
	c := newClient(t, picket.Config{URLs: []string{server.URL}, TokenFile: path})
	equal(t, ok(c.Whoami(ctx))(t).Name, "a")
	utf16 := "\xff\xfe" + strings.Join(strings.Split(server.WorkerToken("b")+"\r\n", ""), "\x00") + "\x00"
	must(t, os.WriteFile(path, []byte(utf16), 0o600))
	equal(t, ok(c.Whoami(ctx))(t).Name, "b")
	must(t, os.WriteFile(path, nil, 0o600))
	equal(t, ok(c.Whoami(ctx))(t).Name, "b")
}

func TestTLSWithACustomCAAndAClientCertificate(t *testing.T) {
	t.Parallel()
	ca := daemontest.NewCA(t)
	serverCert, clientCert := ca.IssueServer(t), ca.Issue(t, x509.Certificate{
		Subject: pkix.Name{CommonName: "agent-a"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	identities := filepath.Join(t.TempDir(), "identities.yaml")
	must(t, os.WriteFile(identities, fmt.Appendf(nil, identitiesFile, ca.CertFile), 0o600))
	server := daemontest.Start(t, daemontest.Options{Configure: func(c *daemon.Config) {
		c.TLSCert, c.TLSKey, c.Identities = serverCert.CertFile, serverCert.KeyFile, identities
	}})
	config := picket.Config{URLs: []string{server.URL}, CertFile: clientCert.CertFile, KeyFile: clientCert.KeyFile, RetryFor: time.Hour}
	is(t, failure(newClient(t, config).Whoami(t.Context())), picket.ErrUnreachable) // at once: no retry mends it
	config.CAFile = ca.CertFile
	equal(t, strings.HasSuffix(ok(newClient(t, config).Whoami(t.Context()))(t).Name, "agent-a"), true)
}

func TestBadConfigurations(t *testing.T) {
	for want, config := range map[string]picket.Config{
		"not of the form": {URLs: []string{"127.0.0.1:7411"}},
		"has a user":      {URLs: []string{"https://me:hunter2@host"}},
		"line break":      {Token: "hunter2\nx"},
		"token file":      {TokenFile: filepath.Join(t.TempDir(), "absent")},
		"no PEM":          {CAFile: "go.mod"},
		"both":            {CertFile: "go.mod"},
	} {
		_, err := picket.New(config)
		if is(t, err, fence.Invalid); !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func TestSecretsNeverPrint(t *testing.T) {
	server, _ := start(t)
	config := picket.Config{URLs: []string{server.URL}, Token: server.WorkerToken("a")}
	c := newClient(t, config)
	lease := acquire(t, c, "s", long)
	var out bytes.Buffer
	hidden := struct {
		c *picket.Client
		l *picket.Lease
	}{c, lease}
	for _, value := range []any{config, &config, c, lease, lease.Grant(), hidden} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
			fmt.Fprintf(&out, verb, value)
		}
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
	}
	if text := out.String(); strings.Contains(text, config.Token) || strings.Contains(text, lease.Grant().Secret()) {
		t.Fatal(text)
	}
}

func TestManyGoroutinesKeepTheirConnections(t *testing.T) {
	server, ctx := start(t)
	link := newNetwork(t, server.URL)
	lease := acquire(t, link.client(t, server.WorkerToken("a")), "d", long)
	for round := range 5 {
		var writers sync.WaitGroup
		for i := range 64 {
			writers.Go(func() {
				if written, err := lease.Put(ctx, fmt.Sprint("d/", i), i); err != nil || written.Revision != int64(round+1) {
					t.Error(written, err)
				}
			})
		}
		writers.Wait()
	}
	link.mu.Lock()
	defer link.mu.Unlock()
	if len(link.peers) > 128 {
		t.Errorf("%d connections for 64 goroutines", len(link.peers))
	}
}

const identitiesFile = `version: 1
certificates:
  - name: test
    ca_file: %q
    rules: [{match: {cn: "agent-*"}, roles: [worker], scopes: [/]}]
`
