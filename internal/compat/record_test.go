package compat

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var (
	recordName   = flag.String("record", "", "write testdata/`NAME` from the release in -source")
	recordSource = flag.String("source", "", "the absolute path of a `FOLDER` with that release's source")
)

// TestRecord writes a release's folder in testdata. docs/compatibility.md has the commands.
func TestRecord(t *testing.T) {
	if *recordName == "" {
		return
	}
	if !filepath.IsAbs(*recordSource) {
		t.Fatal("-record needs -source, the absolute path of the release's source")
	}
	dir, binary := filepath.Join("testdata", *recordName), filepath.Join(*recordSource, "bin", "picket")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "./cmd/picket")
	build.Dir, build.Stderr = *recordSource, os.Stderr
	testserver.Check(t, build.Run())
	t.Setenv("PICKET_TEST_BINARY", binary)
	if testserver.PicketBinary(t) != binary {
		t.Fatal("another test has chosen the binary; give -run TestRecord")
	}
	t.Run("interfaces", func(t *testing.T) {
		recordPackages(t, *recordSource, filepath.Join(dir, "api"))
		client := must(picket.New(picket.Config{URLs: []string{testserver.Picket(t, "").URL}}))(t)
		defer client.Close()
		write(t, []byte(strings.Join(routes(t, client), "\n")+"\n"), dir, "routes.txt")
		write(t, []byte(strings.Join(commands(t, binary), "\n")+"\n"), dir, "commands.txt")
	})
	t.Run("sqlitefence", func(t *testing.T) { recordSQLiteFence(t, *recordSource, dir) })
	for kind, prepare := range kinds {
		t.Run(kind, func(t *testing.T) { record(t, kind, prepare(t), filepath.Join(dir, kind)) })
	}
}

func record(t *testing.T, kind string, in installation, fixture string) {
	if _, err := os.Stat(fixture); err == nil {
		t.Fatalf("%s exists, and a release is recorded only once", fixture)
	}
	in.setVariables(t, kind)
	server := testserver.NewPicket(t, in.witness.location())
	where := []string{"--data", in.ledger.location(), "--witness", in.witness.location()}
	if _, shared := in.ledger.(database); shared {
		where[0] = "--ledger"
	}
	var first struct{ Token string }
	server.JSON(t, &first, append([]string{"init", "--no-save"}, where...)...)
	serve := func() {
		server.StartCommand(t, server.Command(append([]string{"serve", "--no-save", "--listen", server.Addr}, where...)...))
		testserver.Eventually(t, "the server to be ready", server.Ready)
	}
	s := &session{T: t, installation: in, url: server.URL, keepsakes: keepsakes{Tokens: map[string]string{"admin": first.Token}}}
	serve()
	s.fill(targetVariable(kind))

	// A restart empties the write-ahead log, which keeps the fixture small.
	server.Stop(t)
	serve()
	s.awaitTarget()
	s.hold(wire.HoldRequest{Scope: s.Held.Scope})
	must(s.put(s.Open, "second", `{"name": "Äpfel", "quantity": 18}`))(s)
	var export bytes.Buffer
	testserver.Check(t, s.as("admin").Evidence(t.Context(), &export, wire.EventQuery{}))
	status := must(s.as("admin").Status(t.Context()))(t)
	s.Time, s.PublicKey = time.Now().UTC(), status.PublicKey
	if kind == "folder" {
		// The kill leaves this write in the ledger's journal only.
		must(s.put(wire.GrantRequest{Scope: s.Open.Scope + "/note", Grant: s.Open.Grant}, "last", `"Ask about pears"`))(s)
		server.Kill()
	} else {
		server.Stop(t) // a killed server would leave a lease that runs by the clock of this recording
	}
	for _, store := range in.stores() {
		store.save(t, fixture)
	}
	write(t, export.Bytes(), fixture, evidenceFile)
	write(t, encode(t, s.keepsakes), fixture, keepsakesFile)
	if kind == "folder" {
		wantUnfiledJournal(t, fixture)
	}

	// What the release itself answers when it opens this state is what later ones must answer.
	serve()
	s.awaitTarget()
	var replies []string
	for _, path := range append(s.reads(), fmt.Sprint("/v1/events?limit=1000&before=", status.Events+1)) {
		reply := withoutPassingFields(decode[any](t, s.get(path)), "")
		replies = append(replies, fmt.Sprintf("%q: %s", path, must(json.Marshal(reply))(t)))
	}
	write(t, []byte("{\n"+strings.Join(replies, ",\n")+"\n}\n"), fixture, repliesFile)
}

// wantUnfiledJournal makes sure that the kill came before the server had filed its journal, if it has one.
func wantUnfiledJournal(t *testing.T, fixture string) {
	copied := dataFolder{path: t.TempDir()}
	copied.restore(t, fixture)
	db := must(sql.Open("sqlite", filepath.Join(copied.path, "ledger.db")))(t)
	defer db.Close()
	var entries int
	if err := db.QueryRow("SELECT count(*) FROM journal").Scan(&entries); err == nil && entries == 0 {
		t.Fatalf("the journal was filed before the kill; remove %s and record it again", fixture)
	} else {
		t.Logf("unfiled entries in the journal: %d (%v)", entries, err)
	}
}

// fill gives a new installation some of everything that it can store.
func (s *session) fill(targetVariable string) {
	ctx, admin, day := s.Context(), s.as("admin"), 24*time.Hour
	protections := s.target.create(s.T)
	must(admin.AddTarget(ctx, wire.TargetRequest{Name: "shop", TargetSource: wire.TargetSource{URLEnv: targetVariable}, Apply: s.applyLogin()}))(s)
	for _, protection := range protections {
		must(admin.Protect(ctx, "shop", protection))(s)
	}
	if repository, ok := s.target.(gitTarget); ok {
		repository.enforce(s)
	}
	worker := []wire.Role{wire.Worker}
	agent := wire.TokenRequest{Name: "agent", Roles: worker}
	if _, hasLogins := s.target.(postgresTarget); hasLogins {
		agent.Logins = map[string]string{"shop": workerLogin}
	}
	for _, request := range []wire.TokenRequest{agent, {Name: "looping", Roles: worker}, {Name: "revoked", Roles: worker},
		{Name: "rotated", Roles: []wire.Role{wire.Auditor}, Scopes: []string{"drafts"}}} {
		s.Tokens[request.Name] = must(admin.CreateToken(ctx, request))(s).Token
	}
	must(admin.RevokeToken(ctx, "revoked"))(s)
	s.Tokens["before rotation"] = s.Tokens["rotated"]
	s.Tokens["rotated"] = must(admin.RotateToken(ctx, "rotated", wire.RotateRequest{TTLMs: 90 * day.Milliseconds()}))(s).Token
	for _, policy := range []wire.PolicyRequest{{Prefix: "settings", RequireApproval: new(true)},
		{Prefix: "reports", Takeover: wire.TakeoverReview, Effects: wire.EffectsCarry}, {Prefix: "locked", Rule: wire.RuleHighest}} {
		must(admin.SetPolicy(ctx, policy))(s)
	}
	must(s.as("agent").Write(ctx, wire.Write{Method: "PUT", Path: "locked/1", Body: "7", FencingToken: new(int64(7))}))(s)

	s.Open = s.acquire("agent", openRequest)
	s.Released = s.acquire("agent", wire.AcquireRequest{Scope: "drafts/2", Job: "restock", Attempt: 2})
	s.Held = s.acquire("agent", wire.AcquireRequest{Scope: "drafts/3"})
	for _, grant := range []wire.GrantRequest{s.Open, s.Released, s.Held} {
		must(s.put(grant, "first", `{"name": "Äpfel", "quantity": 12}`))(s)
		s.writeTarget(grant, "first")
	}
	must(s.as("agent").Write(ctx, wire.Write{Method: "DELETE", Path: s.Released.Scope, Grant: s.Released.Grant}))(s)
	must(s.as("agent").Release(ctx, s.Released))(s)

	s.Several = s.acquire("agent", wire.AcquireRequest{Scope: "stock/4", Also: fence.ScopesOf("drafts/4")})
	s.Supervisor = s.acquire("agent", wire.AcquireRequest{Scope: "drafts/5", Supervise: true})
	s.Child = s.delegate(s.Supervisor)
	s.writeTarget(within(s.Several, "drafts/4"), "first")
	s.writeTarget(s.Child, "first")

	s.fillUndoAndBudget()
	s.fillPermits()
	s.fillNotification()

	s.Fingerprinted = "ship"
	must(s.as("agent").FinishEffect(ctx, must(s.beginFingerprinted("12 crates"))(s).ID, wire.FinishRequest{Grant: s.Open.Grant, Outcome: wire.Done}))(s)
	s.OpenEffect, s.Unknown = s.begin(s.Open, "mail").ID, s.begin(s.Held, "refund").ID
	must(s.as("agent").FinishEffect(ctx, s.begin(s.Open, "charge").ID, wire.FinishRequest{Grant: s.Open.Grant, Outcome: wire.Done, Result: []byte(`"ch_1"`)}))(s)
	for _, action := range []string{"applied", "claimed", "approved"} {
		r := approvedRequest(action)
		must(admin.Approve(ctx, wire.ApprovalRequest{Action: action, Scope: r.Path, Request: r, TTLMs: day.Milliseconds(), Reason: "Longer retention"}))(s)
	}
	s.apply("applied", s.claim("applied"))
	s.Claim = s.claim("claimed")
	s.fillProposals()
	s.fillRows()
	s.hold(wire.HoldRequest{Executor: "looping"})
}

var openRequest = wire.AcquireRequest{Scope: "drafts/1", RequestID: "open"}

func (s *session) begin(grant wire.GrantRequest, key string) wire.Effect {
	s.Helper()
	return must(s.as("agent").BeginEffect(s.Context(), wire.EffectRequest{Scope: grant.Scope, Grant: grant.Grant, Key: key}))(s)
}

func (s *session) beginFingerprinted(fingerprint string) (wire.Effect, error) {
	return s.as("agent").BeginEffect(s.Context(), wire.EffectRequest{Scope: s.Open.Scope, Grant: s.Open.Grant, Key: s.Fingerprinted, Fingerprint: fingerprint})
}

func (s *session) claim(action string) string {
	s.Helper()
	return must(s.as("agent").Claim(s.Context(), wire.ClaimRequest{Action: action, RequestID: action}))(s).Claim
}

// reads are the routes that show what fill stored.
func (s *session) reads() []string {
	paths := []string{"tokens", "policies", "targets", "holds", "scope-list", "scopes/drafts/1", "scopes/drafts/2", "scopes/drafts/4", "scopes/drafts/5", "changes?scope=drafts/6", "effects", "approvals",
		"approvals/applied", "documents", "documents/drafts/1", "documents/drafts/1?revision=1", "revisions?path=drafts/1",
		"revisions?path=drafts/2", "receipts?path=drafts/1&key=first", "receipts?path=drafts/1&key=second"}
	if s.RowsDigest != "" {
		paths = append(paths, "approvals/rows/rows")
	}
	if s.HasProposals {
		paths = append(paths, "approvals?state=proposed", "approvals?state=finished", "approvals/declined")
	}
	if _, killed := s.target.(sqliteTarget); killed {
		paths = append(paths, "documents/drafts/1/note", "receipts?path=drafts/1/note&key=last")
	}
	if s.target.keepsReceipts() {
		paths = append(paths, "receipts?path=drafts/1&key=first&target=shop", "receipts?path=stock/4&key=first&target=shop")
	}
	if s.Gated.Grant != "" {
		paths = append(paths, "permits", "permits/finished")
	}
	for i := range paths {
		paths[i] = "/v1/" + paths[i]
	}
	return paths
}

// withoutPassingFields drops what a start makes anew: a lease's term, a cursor, the latest audit in a hold's coverage, and where and when a target was seen.
func withoutPassingFields(value any, name string) any {
	switch v := value.(type) {
	case map[string]any:
		delete(v, "address")
		delete(v, "seen_at")
		delete(v, "next")
		delete(v, "coverage")
		if name == "holder" || name == "supervisors" {
			delete(v, "expires_at")
			delete(v, "remaining_ms")
		}
		for field := range v {
			withoutPassingFields(v[field], field)
		}
	case []any:
		for _, item := range v {
			withoutPassingFields(item, name)
		}
	}
	return value
}
