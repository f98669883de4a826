package daemon_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/internal/witness/file"
	"github.com/picket/picket/wire"
)

func refused(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func initErr(t *testing.T, store daemon.Store) error {
	_, err := daemon.Init(t.Context(), store)
	return err
}

func startErr(t *testing.T, config daemon.Config) error {
	if config.Listen == "" {
		config.Listen = "127.0.0.1:0"
	}
	d, err := daemon.Start(t.Context(), config)
	if err == nil {
		return d.Close()
	}
	return err
}

func absent(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			t.Errorf("%s exists", path)
		}
	}
}

// readyz returns the body of /readyz, whose status must agree with it.
func readyz(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url + "/readyz")
	testserver.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testserver.Check(t, err)
	if ready := string(body) == isReady; response.StatusCode != map[bool]int{true: 200, false: 503}[ready] {
		t.Errorf("/readyz: %d %s", response.StatusCode, body)
	}
	return string(body)
}

const isReady = `{"status":"ready"}` + "\n"

func awaitReadyz(t *testing.T, url, words string) {
	t.Helper()
	testserver.Eventually(t, "/readyz to say "+words, func() bool { return strings.Contains(readyz(t, url), words) })
}

func TestInitCreatesOnlyWhereNeitherLedgerNorWitnessExists(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := startErr(t, daemon.Config{}); !errors.Is(err, ledger.ErrMissing) {
		t.Errorf("serve before init: %v", err)
	}
	absent(t, "picket-data", "picket-data.witness")
	made, err := daemon.Init(t.Context(), daemon.Store{})
	if err != nil || made.Token == "" || filepath.Base(made.Ledger) != "picket-data" || made.Witness != made.Ledger+".witness" {
		t.Fatalf("init: %+v, %v", made, err)
	}
	if err := initErr(t, daemon.Store{Data: "./picket-data/"}); !errors.Is(err, daemon.ErrInitialised) {
		t.Errorf("a second init: %v", err)
	}
	testserver.Check(t, startErr(t, daemon.Config{}))

	testserver.Check(t, os.RemoveAll("picket-data"))
	refused(t, initErr(t, daemon.Store{}), "Restore the ledger")
	testserver.Check(t, os.WriteFile(made.Witness, []byte("damaged"), 0o600))
	refused(t, initErr(t, daemon.Store{}), "Restore the ledger")
	absent(t, "picket-data")
}

func TestWrongLocationsAreRefusedWithoutTheirSecrets(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	data, link := filepath.Join(dir, "data"), filepath.Join(dir, "link")
	testserver.Check(t, os.Mkdir(data, 0o700))
	testserver.Check(t, os.Symlink(data, link))
	for _, c := range []struct {
		store daemon.Store
		words string
	}{
		{daemon.Store{Data: data, Witness: filepath.Join(data, "w")}, "inside the data folder"},
		{daemon.Store{Data: data, Witness: filepath.Join(link, "new", "w")}, "inside the data folder"},
		{daemon.Store{Data: data, Witness: "redis://u:hunter2@127.0.0.1/w"}, "not redis://"},
		{daemon.Store{Data: data, Witness: "host=127.0.0.1 password=hunter2"}, "neither"},
		{daemon.Store{Data: "postgres://u:hunter2@127.0.0.1/db"}, "--ledger"},
		{daemon.Store{Ledger: "host=127.0.0.1 password=hunter2"}, "--ledger must be a URL"},
	} {
		err := initErr(t, c.store)
		if refused(t, err, c.words); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a secret in: %v", err)
		}
	}
	testserver.Check(t, initErr(t, daemon.Store{Data: data, Witness: data + "-witness"}))
}

// unwritable is a real witness whose disk refuses writes.
type unwritable struct{ witness.Witness }

func (unwritable) Swap(context.Context, witness.Record) error { return errors.New("read-only") }

func TestAFailedInitLeavesNothingHalfMade(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	backends := daemon.Backends{Witnesses: map[string]func(string) (witness.Witness, error){
		"unwritable": func(string) (witness.Witness, error) {
			w, err := file.Open(filepath.Join(dir, "w"))
			return unwritable{w}, err
		},
	}}
	fresh, used := filepath.Join(dir, "fresh"), filepath.Join(dir, "used")
	testserver.Check(t, os.MkdirAll(filepath.Join(used, "ledger.notes"), 0o700))
	for _, data := range []string{fresh, used} {
		refused(t, initErr(t, daemon.Store{Data: data, Witness: "unwritable://w", Backends: backends}), "read-only")
	}
	absent(t, fresh)
	if left, _ := os.ReadDir(used); len(left) != 1 {
		t.Errorf("the folder has %v, want only what it had", left)
	}
	testserver.Check(t, initErr(t, daemon.Store{Data: used}))
}

func TestTheDataFolderRemembersItsWitness(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := daemontest.Start(t, daemontest.Options{Configure: func(c *daemon.Config) { c.Witness = filepath.Join(dir, "first") }})
	restartWith := func(witness, readiness string) {
		t.Helper()
		s.Config.Witness = witness
		s.Restart()
		awaitReadyz(t, s.URL, readiness)
	}
	restartWith("", isReady)
	restartWith(filepath.Join(dir, "mistyped"), "sealed")
	s.Stop()
	location := filepath.Join(s.Data, "witness-location.json")
	if text, _ := os.ReadFile(location); !strings.Contains(string(text), "first") {
		t.Errorf("a witness that never vouched for the ledger is remembered: %s", text)
	}

	restartWith(filepath.Join(dir, "second"), "sealed")
	_, err := s.Client().Admit(t.Context(), wire.AdmitRequest{Reason: "moving the witness"})
	testserver.Check(t, err)
	awaitReadyz(t, s.URL, isReady)
	testserver.Check(t, os.Remove(filepath.Join(dir, "first")))
	restartWith("", isReady)

	s.Stop()
	testserver.Check(t, os.WriteFile(location, []byte(`{"version":2}`), 0o600))
	refused(t, s.TryStart(), "upgrade")
}

func TestOneServerAtATimeAndOfflineTokens(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, daemontest.Options{})
	request := wire.TokenRequest{Name: "rescue", Roles: []wire.Role{wire.Recovery}}
	if _, err := createOffline(t.Context(), s.Config.Store, request); !errors.Is(err, ledger.ErrLocked) {
		t.Errorf("offline access beside a server: %v", err)
	}
	refused(t, startErr(t, s.Config), "--listen")
	s.Stop()
	clone := filepath.Join(t.TempDir(), "clone")
	testserver.Check(t, os.CopyFS(clone, os.DirFS(s.Data)))
	token, err := createOffline(t.Context(), s.Config.Store, request)
	testserver.Check(t, err)
	s.Start()
	awaitReadyz(t, s.URL, isReady)
	if id, err := s.ClientFor(token.Token).Whoami(t.Context()); err != nil || id.Name != "rescue" {
		t.Errorf("the offline token: %+v, %v", id, err)
	}
	refused(t, startErr(t, daemon.Config{Store: daemon.Store{Data: clone, Witness: s.Witness}}), "another server holds the witness")
}

func TestShutdownSendsWaitersAwayFinishesUploadsAndKeepsLeases(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, daemontest.Options{})
	a := s.Worker("a")
	lease, err := a.AcquireGrant(t.Context(), wire.AcquireRequest{Scope: "d", RequestID: "r", TTLMs: 600_000})
	testserver.Check(t, err)
	b, err := picket.New(picket.Config{URLs: []string{s.URL}, Token: s.WorkerToken("b"), RetryFor: -1})
	testserver.Check(t, err)
	waited := make(chan int, 1)
	go func() {
		waited <- send(s.URL+"/v1/acquire", "POST", s.WorkerToken("b"), "", strings.NewReader(`{"scope":"d","request_id":"r","wait_ms":600000}`))
	}()
	testserver.Eventually(t, "a waiter", func() bool { scope, _ := a.Scope(t.Context(), "d"); return len(scope.Waiters) == 1 })
	body, upload := io.Pipe()
	uploaded := make(chan int, 1)
	go func() { uploaded <- send(s.URL+"/v1/documents/d", "PUT", s.WorkerToken("a"), lease.Grant, body) }()
	_, _ = upload.Write([]byte("[1,")) // returns once the handler has asked for the body

	closed := make(chan error, 1)
	go func() { closed <- s.Daemon.Close() }()
	if status := <-waited; status != 503 {
		t.Errorf("the waiter got %d, want 503", status)
	}
	awaitReadyz(t, s.URL, "shutting down")
	if _, err := b.Whoami(t.Context()); !errors.Is(err, fence.Unavailable) {
		t.Errorf("a new request while draining: %v", err)
	}
	_, _ = upload.Write([]byte("2]"))
	_ = upload.Close()
	if status := <-uploaded; status != 200 {
		t.Errorf("the write in flight got %d, want 200", status)
	}
	testserver.Check(t, <-closed)

	s.Restart()
	_, err = a.Write(t.Context(), wire.Write{Method: "PUT", Path: "d", Body: "3", Grant: lease.Grant, IfMatch: `"1"`})
	testserver.Check(t, err)
}

func send(url, method, token string, grant fence.Grant, body io.Reader) int {
	request, _ := http.NewRequest(method, url, body)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, wire.HeaderGrant: {string(grant)}, "Expect": {"100-continue"}}
	response, err := (&http.Transport{ExpectContinueTimeout: testserver.Patience, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestWrongFlagsAreRefusedBeforeAnythingListens(t *testing.T) {
	t.Parallel()
	store := daemon.Store{Data: filepath.Join(t.TempDir(), "data")}
	for words, config := range map[string]daemon.Config{
		"--insecure-http": {Listen: ":0"},
		"host:port":       {Listen: "7411"},
		"together":        {TLSCert: "cert.pem"},
		"absent.pem":      {TLSCert: "absent.pem", TLSKey: "key.pem"},
		"absent.yml":      {Identities: "absent.yml"},
		"rate limit":      {RateLimit: -1},
		"at least 16":     {MaxConnections: -1},
		"ulimit -n":       {MaxConnections: 1<<31 - 1},
	} {
		config.Store = store
		refused(t, startErr(t, config), words)
	}
	_, err := daemon.NewLogger(io.Discard, "xml", "")
	refused(t, err, "text or json")
	_, err = daemon.NewLogger(io.Discard, "json", "loud")
	refused(t, err, "debug")
}

func TestTheCertificateIsReloadedAndABrokenOneIgnored(t *testing.T) {
	t.Parallel()
	ca := daemontest.NewCA(t)
	first, second := ca.IssueServer(t), ca.IssueServer(t)
	s := daemontest.Start(t, daemontest.Options{CAFile: ca.CertFile, Configure: func(c *daemon.Config) { c.TLSCert, c.TLSKey = first.CertFile, first.KeyFile }})
	serves := func(want *daemontest.Certificate) {
		t.Helper()
		conn, err := tls.Dial("tcp", s.Config.Listen, &tls.Config{RootCAs: ca.Pool()})
		testserver.Check(t, err)
		defer conn.Close()
		if !conn.ConnectionState().PeerCertificates[0].Equal(want.Leaf) {
			t.Error("the server shows the wrong certificate")
		}
	}
	serves(first)
	testserver.Check(t, os.Rename(second.CertFile, first.CertFile))
	serves(first)
	testserver.Check(t, os.Rename(second.KeyFile, first.KeyFile))
	serves(second)
	_, err := s.Client().Whoami(t.Context())
	testserver.Check(t, err)
	if status := send("http://"+s.Config.Listen+"/v1/whoami", "GET", s.Token, "", nil); status == 200 {
		t.Error("plain HTTP was served on the TLS port")
	}
}
