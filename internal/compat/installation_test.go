package compat

import (
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// installation is where one Picket keeps its state.
type installation struct {
	ledger, witness store
	target          receiver
}

// kinds are four installations that between them have every kind of ledger, witness and target.
var kinds = map[string]func(t *testing.T) installation{
	"folder": func(t *testing.T) installation {
		witness := file{filepath.Join(t.TempDir(), "witness")}
		return installation{dataFolder{t.TempDir(), witness.location()}, witness, newSQLiteTarget(t)}
	},
	"repository": func(t *testing.T) installation {
		witness := file{filepath.Join(t.TempDir(), "witness")}
		return installation{dataFolder{t.TempDir(), witness.location()}, witness, newGitTarget(t)}
	},
	"shared": func(t *testing.T) installation {
		s := oldestPostgres(t)
		return installation{newDatabase(t, s, "ledger"), newEtcdKey(t), postgresTarget{newDatabase(t, s, "target")}}
	},
	"cluster": func(t *testing.T) installation {
		if testing.Short() {
			t.Skip("starts an API server")
		}
		witness := newDatabase(t, oldestPostgres(t), "witness")
		return installation{dataFolder{t.TempDir(), witness.location()}, witness, newClusterTarget(t)}
	},
}

func (in installation) stores() []store { return []store{in.ledger, in.witness, in.target} }

// targetVariable is where the ledger looks for the target's URL, which differs from run to run.
func targetVariable(kind string) string { return "COMPAT_TARGET_" + kind }

// keepsakes are what the installation's users were given, and its clock when it was recorded.
type keepsakes struct {
	Time       time.Time
	PublicKey  string
	Tokens     map[string]string
	Open       wire.GrantRequest
	Released   wire.GrantRequest
	Held       wire.GrantRequest
	OpenEffect string
	Unknown    string
	Claim      string
	// The first releases had none of these.
	Several, Supervisor, Child wire.GrantRequest
	// Capped has a budget of three and has spent two, after an earlier grant's changes were undone.
	Capped wire.GrantRequest
	// Gated has an open permit and a finished one.
	Gated wire.GrantRequest
	// WebhookSecret is that of a notification for which one event waits.
	WebhookSecret string
	// Fingerprinted is the key of a finished effect under Open that has a fingerprint.
	Fingerprinted string
	// HasProposals is set if fillProposals ran.
	HasProposals bool
	// RowsDigest is that of a proposal of rows.
	RowsDigest string
}

const (
	keepsakesFile = "keepsakes.json"
	repliesFile   = "replies.json"
	evidenceFile  = "evidence.jsonl"
)

// session is a test's dealings with a running installation.
type session struct {
	*testing.T
	installation
	keepsakes
	url string
}

// as returns a client with the token of this name.
func (s *session) as(name string) *picket.Client {
	c := must(picket.New(picket.Config{URLs: []string{s.url}, Token: s.Tokens[name], AttemptTimeout: testserver.Patience}))(s)
	s.Cleanup(c.Close)
	return c
}

func (s *session) get(path string) []byte {
	s.Helper()
	request := must(http.NewRequestWithContext(s.Context(), "GET", s.url+path, nil))(s)
	request.Header.Set("Authorization", "Bearer "+s.Tokens["admin"])
	response, err := http.DefaultClient.Do(request)
	testserver.Check(s, err)
	defer response.Body.Close()
	reply := must(io.ReadAll(response.Body))(s)
	if response.StatusCode != http.StatusOK {
		s.Fatalf("GET %s: %s", path, reply)
	}
	return reply
}

// awaitTarget waits until the witness and the target have confirmed a server that has just started.
func (s *session) awaitTarget() {
	s.Helper()
	admin := s.as("admin")
	testserver.Eventually(s, "the witness and the target to be ready", func() bool {
		status, err := admin.Status(s.Context())
		target, _ := admin.Target(s.Context(), "shop")
		if status.Seal != nil || target.NeedsAdmission {
			s.Fatalf("sealed: %+v, %+v", status.Seal, target)
		}
		return err == nil && status.Ready && status.PartialHolds == 0 && target.State == wire.Ready
	})
}

func (s *session) acquire(worker string, request wire.AcquireRequest) wire.GrantRequest {
	s.Helper()
	request.TTLMs, request.WaitMs = wire.MaxTTL.Milliseconds(), testserver.Patience.Milliseconds()
	return wire.GrantRequest{Scope: request.Scope, Grant: must(s.as(worker).AcquireGrant(s.Context(), request))(s).Grant}
}

func (s *session) hold(request wire.HoldRequest) {
	s.Helper()
	request.Reason, request.WaitMs = "Orders look wrong", new(time.Minute.Milliseconds())
	if hold := must(s.as("admin").Hold(s.Context(), request))(s); hold.Containment != wire.Full {
		s.Fatalf("the hold is not full: %+v", hold)
	}
}

func (s *session) put(grant wire.GrantRequest, key, body string) (wire.Written, error) {
	return s.as("agent").Write(s.Context(), wire.Write{Method: "PUT", Path: grant.Scope, Body: body, Grant: grant.Grant, Key: key})
}

// writeTarget fails the test unless the target applies the write.
func (s *session) writeTarget(grant wire.GrantRequest, key string) {
	s.Helper()
	if !must(s.target.write(s.T, s.as("agent"), grant, key))(s) {
		s.Fatalf("the target skipped the write %q", key)
	}
}

func approvedRequest(action string) fence.Request {
	return fence.Request{Method: "PUT", Path: "settings/" + action, ContentType: wire.JSON, Body: `{"days": 45}`}
}

// apply takes a claimed action through its activation to its write.
func (s *session) apply(action, claim string) {
	s.Helper()
	ctx, admin, agent, r := s.Context(), s.as("admin"), s.as("agent"), approvedRequest(action)
	var lease wire.Lease
	granted := make(chan error, 1)
	go func() {
		var err error
		lease, err = agent.AcquireGrant(ctx, wire.AcquireRequest{Scope: r.Path, Claim: claim, WaitMs: testserver.Patience.Milliseconds()})
		granted <- err
	}()
	var scope wire.Scope
	testserver.Eventually(s, "the claim's request to wait", func() bool {
		scope = must(admin.Scope(ctx, r.Path))(s)
		return len(granted) > 0 || slices.ContainsFunc(scope.Waiters, func(w wire.Waiter) bool { return w.NeedsActivation })
	})
	if len(granted) > 0 {
		s.Fatalf("the claim's request did not wait for an operator: %v", <-granted)
	}
	must(admin.Activate(ctx, wire.ActivateRequest{Scope: r.Path, ExpectEpoch: &scope.Epoch, Waiter: scope.Waiters[0].ID, Reason: "In the window"}))(s)
	testserver.Check(s, <-granted)
	must(agent.Write(ctx, wire.Write{Method: r.Method, Path: r.Path, ContentType: r.ContentType, Body: r.Body, Grant: lease.Grant}))(s)
	must(agent.Release(ctx, wire.GrantRequest{Scope: r.Path, Grant: lease.Grant}))(s)
}
