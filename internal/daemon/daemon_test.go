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
	status, body, err := testserver.Fetch(nil, "GET", url+"/readyz", nil, nil)
	testserver.Check(t, err)
	testserver.Equal(t, "the status of "+body, status, map[bool]int{true: 200, false: 503}[body == isReady])
	return body
}

const isReady = `{"status":"ready"}` + "\n"

func awaitReadyz(t *testing.T, url, words string) {
	t.Helper()
	testserver.Eventually(t, "/readyz to say "+words, func() bool { return strings.Contains(readyz(t, url), words) })
}

func TestInitCreatesOnlyWhereNeitherLedgerNorWitnessExists(t *testing.T) {
	t.Chdir(t.TempDir())
	testserver.Is(t, startErr(t, daemon.Config{}), ledger.ErrMissing)
	absent(t, "picket-data", "picket-data.witness")
	made, err := daemon.Init(t.Context(), daemon.Store{})
	if err != nil || made.Token == "" || filepath.Base(made.Ledger) != "picket-data" || made.Witness != made.Ledger+".witness" {
		t.Fatalf("init: %+v, %v", made, err)
	}
	testserver.Is(t, initErr(t, daemon.Store{Data: "./picket-data/"}), daemon.ErrInitialised)
	testserver.Check(t, startErr(t, daemon.Config{}))

	testserver.Check(t, os.RemoveAll("picket-data"))
	testserver.Fails(t, initErr(t, daemon.Store{}), "Restore the ledger")
	testserver.Check(t, os.WriteFile(made.Witness, []byte("damaged"), 0o600))
	testserver.Fails(t, initErr(t, daemon.Store{}), "Restore the ledger")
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
		testserver.Fails(t, err, c.words)
		testserver.Omits(t, err.Error(), "hunter2")
	}
	testserver.Check(t, initErr(t, daemon.Store{Data: data, Witness: data + "-witness"}))
}

// wrapping returns backends in which the witness wrapped://w is the file at path, as wrap changes it.
func wrapping(path string, wrap func(witness.Witness) witness.Witness) daemon.Backends {
	return daemon.Backends{Witnesses: map[string]func(string) (witness.Witness, error){"wrapped": func(string) (witness.Witness, error) {
		w, err := file.Open(path)
		return wrap(w), err
	}}}
}

// unwritable is a real witness whose disk refuses writes.
type unwritable struct{ witness.Witness }

func (unwritable) Swap(context.Context, witness.Record) error { return errors.New("read-only") }

func TestAFailedInitLeavesNothingHalfMade(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	backends := wrapping(filepath.Join(dir, "w"), func(w witness.Witness) witness.Witness { return unwritable{w} })
	fresh, used := filepath.Join(dir, "fresh"), filepath.Join(dir, "used")
	testserver.Check(t, os.MkdirAll(filepath.Join(used, "ledger.notes"), 0o700))
	for _, data := range []string{fresh, used} {
		testserver.Fails(t, initErr(t, daemon.Store{Data: data, Witness: "wrapped://w", Backends: backends}), "read-only")
	}
	absent(t, fresh)
	if left, _ := os.ReadDir(used); len(left) != 1 {
		t.Errorf("the folder has %v, want only what it had", left)
	}
	testserver.Check(t, initErr(t, daemon.Store{Data: used}))
}

// filling is a real witness that always has a warning.
type filling struct{ witness.Witness }

func (filling) Warning() string { return "nearly full" }

func TestTheWarningOfAWitnessIsLoggedOnce(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "w")
	s := daemontest.Start(t, daemontest.Options{Configure: func(c *daemon.Config) {
		c.Witness, c.Backends = "wrapped://w", wrapping(path, func(w witness.Witness) witness.Witness { return filling{w} })
	}})
	// Each new token goes through the witness.
	s.Worker("a")
	s.Worker("b")
	testserver.Eventually(t, "the warning", func() bool { return strings.Contains(s.Log(), "nearly full") })
	testserver.Equal(t, "warnings logged", strings.Count(s.Log(), "nearly full"), 1)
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
	text, _ := os.ReadFile(location)
	testserver.Contains(t, string(text), "first")

	restartWith(filepath.Join(dir, "second"), "sealed")
	_, err := s.Client().Admit(t.Context(), wire.AdmitRequest{Reason: "moving the witness"})
	testserver.Check(t, err)
	awaitReadyz(t, s.URL, isReady)
	testserver.Check(t, os.Remove(filepath.Join(dir, "first")))
	restartWith("", isReady)

	s.Stop()
	testserver.Check(t, os.WriteFile(location, []byte(`{"version":2}`), 0o600))
	testserver.Fails(t, s.TryStart(), "upgrade")
}

func TestOneServerAtATimeAndOfflineTokens(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, daemontest.Options{})
	request := wire.TokenRequest{Name: "rescue", Roles: []wire.Role{wire.Recovery}}
	_, err := createOffline(t.Context(), s.Config.Store, request)
	testserver.Is(t, err, ledger.ErrLocked)
	testserver.Fails(t, startErr(t, s.Config), "--listen")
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
	testserver.Fails(t, startErr(t, daemon.Config{Store: daemon.Store{Data: clone, Witness: s.Witness}}), "another server holds the witness")
}

func TestShutdownSendsWaitersAwayFinishesUploadsAndKeepsLeases(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, daemontest.Options{})
	a := s.Worker("a")
	lease, err := a.AcquireGrant(t.Context(), wire.AcquireRequest{Scope: "d", RequestID: "r", TTLMs: 600_000})
	testserver.Check(t, err)
	b := daemontest.Connect(t, picket.Config{URLs: []string{s.URL}, Token: s.WorkerToken("b"), RetryFor: -1})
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
	testserver.Equal(t, "the waiter's status", <-waited, 503)
	awaitReadyz(t, s.URL, "shutting down")
	_, err = b.Whoami(t.Context())
	testserver.Is(t, err, fence.Unavailable)
	_, _ = upload.Write([]byte("2]"))
	_ = upload.Close()
	testserver.Equal(t, "the status of the write in flight", <-uploaded, 200)
	testserver.Check(t, <-closed)

	s.Restart()
	_, err = a.Write(t.Context(), wire.Write{Method: "PUT", Path: "d", Body: "3", Grant: lease.Grant, IfMatch: `"1"`})
	testserver.Check(t, err)
}

// send returns the status, or 0 if there was no answer.
func send(url, method, token string, grant fence.Grant, body io.Reader) int {
	header := http.Header{"Authorization": {"Bearer " + token}, wire.HeaderGrant: {string(grant)}, "Expect": {"100-continue"}}
	status, _, _ := testserver.Fetch(&http.Transport{ExpectContinueTimeout: testserver.Patience, DisableKeepAlives: true}, method, url, header, body)
	return status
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
		testserver.Fails(t, startErr(t, config), words)
	}
	_, err := daemon.NewLogger(io.Discard, "xml", "")
	testserver.Fails(t, err, "text or json")
	_, err = daemon.NewLogger(io.Discard, "json", "loud")
	testserver.Fails(t, err, "debug")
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
