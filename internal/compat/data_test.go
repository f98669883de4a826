package compat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestWhatAReleaseStoredOpensWhole(t *testing.T) {
	for kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			eachRelease(t, kind, func(t *testing.T, fixture string) {
				s := restored(t, kind, fixture)
				s.verify(filepath.Join(fixture, evidenceFile), s.witnessedCheckpoint())

				stop := s.serve()
				for path, released := range decode[map[string]any](t, read(t, fixture, repliesFile)) {
					for _, difference := range differences(path, withoutPassingFields(released, ""), decode[any](t, s.get(path))) {
						t.Error(difference)
					}
				}
				s.tokensWork()
				s.endedGrantsStayEnded()
				s.openGrantWorks()
				s.actionsWork()
				if s.RowsDigest != "" {
					s.rowsWork()
				}
				several := s.acquireSeveral()

				// What this build has made of the state, a migration included, must open too.
				stop()
				checkpoint := s.witnessedCheckpoint()
				s.serve()
				s.holdsWork()
				s.holdEndsBothScopes(several, "drafts/2")
				if s.Several.Grant != "" {
					s.holdEndsBothScopes(s.Several, "drafts/4")
					s.familyWorks()
				}
				if s.Capped.Grant != "" {
					s.budgetAndUndoWork()
				}
				if s.Gated.Grant != "" {
					s.permitsWork()
				}
				if s.WebhookSecret != "" {
					s.notificationWorks()
				}
				export := filepath.Join(t.TempDir(), evidenceFile)
				write(t, s.get("/v1/evidence"), export)
				s.verify(export, checkpoint)
			})
		})
	}
}

// restored returns a recorded installation, with no server yet.
func restored(t *testing.T, kind, fixture string) *session {
	s := &session{T: t, installation: kinds[kind](t), keepsakes: decode[keepsakes](t, read(t, fixture, keepsakesFile))}
	for _, store := range s.stores() {
		store.restore(t, fixture)
	}
	s.setVariables(t, kind)
	return s
}

// shiftedClock runs from the time of a recording, so that its tokens and approvals never expire.
type shiftedClock struct {
	clock.Clock
	by time.Duration
}

func (c shiftedClock) Now() (time.Time, time.Duration) {
	wall, mono := c.Clock.Now()
	return wall.Add(c.by), mono
}

// serve starts today's server. A data folder must find its witness by itself.
func (s *session) serve() (stop func()) {
	s.Time = s.Time.Add(10 * time.Minute)
	config := daemon.Config{Listen: "127.0.0.1:0", Poll: 100 * time.Millisecond, Clock: shiftedClock{clock.Real(), time.Until(s.Time)},
		Log: slog.New(slog.NewTextHandler(s.Output(), nil)), Store: daemon.Store{Data: s.ledger.location(), Backends: backends.All()}}
	if _, shared := s.ledger.(database); shared {
		config.Data, config.Ledger, config.Witness = "", s.ledger.location(), s.witness.location()
	}
	d := must(daemon.Start(s.Context(), config))(s)
	s.Cleanup(func() { _ = d.Close() })
	s.url = d.URL()
	s.awaitTarget()
	return func() { testserver.Check(s, d.Close()) }
}

// differences compares a released reply with today's, which may have more fields.
func differences(at string, released, today any) (found []string) {
	switch want := released.(type) {
	case map[string]any:
		got, _ := today.(map[string]any)
		for field := range want {
			found = append(found, differences(at+" "+field, want[field], got[field])...)
		}
		return found
	case []any:
		if got, _ := today.([]any); len(got) == len(want) {
			for i := range want {
				found = append(found, differences(fmt.Sprint(at, " ", i), want[i], got[i])...)
			}
			return found
		}
	default:
		if today == want {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s is %v, and was %v", at, today, released)}
}

// witnessedCheckpoint returns a file with the checkpoint that the witness has.
func (s *session) witnessedCheckpoint() string {
	path := filepath.Join(s.TempDir(), "checkpoint")
	out, _ := testserver.NewPicket(s, "").Expect(s, 0, "evidence", "checkpoint", "--witness", s.witness.location())
	write(s.T, []byte(out), path)
	return path
}

// verify checks that an export passes, and fails once it is edited.
func (s *session) verify(export, checkpoint string) {
	key, edited, command := filepath.Join(s.TempDir(), "key"), filepath.Join(s.TempDir(), "edited"), testserver.NewPicket(s, "")
	write(s.T, []byte(s.PublicKey), key)
	write(s.T, bytes.Replace(read(s.T, export), []byte("Orders look wrong"), []byte("Orders look right"), 1), edited)
	for path, exitCode := range map[string]int{must(filepath.Abs(export))(s): 0, edited: 1} {
		command.Expect(s, exitCode, "evidence", "verify", path, "--public-key", key, "--checkpoint", checkpoint)
	}
}

func (s *session) refused(what string, err error, codes ...fence.Code) {
	s.Helper()
	if !slices.ContainsFunc(codes, func(code fence.Code) bool { return errors.Is(err, code) }) {
		s.Errorf("%s: got %v, want %v", what, err, codes)
	}
}

// rejectedEverywhere checks that neither the documents nor the target take a write under the grant.
func (s *session) rejectedEverywhere(grant wire.GrantRequest, code fence.Code) {
	s.Helper()
	s.refused("a document in "+grant.Scope, errOf(s.put(grant, "late", "1")), code)
	s.refused("the target's "+grant.Scope, errOf(s.target.write(s.T, s.as("agent"), grant, "late")), code)
}

func (s *session) tokensWork() {
	ctx := s.Context()
	must(s.as("rotated").Scope(ctx, "drafts"))(s)
	s.refused("a read beyond the token's prefix", errOf(s.as("rotated").Document(ctx, "locked/1", 0)), fence.Forbidden)
	for _, name := range []string{"revoked", "before rotation"} {
		s.refused("the token "+name, errOf(s.as(name).Whoami(ctx)), fence.Unauthenticated)
	}
}

func (s *session) endedGrantsStayEnded() {
	ctx, agent := s.Context(), s.as("agent")
	s.rejectedEverywhere(s.Released, fence.StaleOrUnknownEpoch)
	s.rejectedEverywhere(s.Held, fence.ReceiverHeld)
	s.refused("a held executor's acquire", errOf(s.as("looping").AcquireGrant(ctx, wire.AcquireRequest{Scope: "other"})), fence.ScopeBusy)
	lower := wire.AcquireRequest{Scope: s.Released.Scope, Job: "restock", Attempt: 1}
	s.refused("a job's lower attempt", errOf(agent.AcquireGrant(ctx, lower)), fence.StaleOrUnknownEpoch)
	locked := func(token int64) error {
		return errOf(agent.Write(ctx, wire.Write{Method: "PUT", Path: "locked/1", Body: "0", FencingToken: &token}))
	}
	s.refused("a lower fencing token", locked(6), fence.StaleOrUnknownEpoch)
	testserver.Check(s, locked(8))
}

func (s *session) openGrantWorks() {
	ctx, agent := s.Context(), s.as("agent")
	must(agent.Renew(ctx, s.Open))(s)
	if s.acquire("agent", openRequest) != s.Open {
		s.Error("repeating the request returned another grant")
	}
	if again := must(s.put(s.Open, "second", `{"name": "Äpfel", "quantity": 18}`))(s); again.Status != wire.AlreadyApplied {
		s.Errorf("repeating a write: %+v", again)
	}
	if next := must(s.put(s.Open, "third", "3"))(s); next.Revision != 3 {
		s.Errorf("the next write: %+v", next)
	}
	if s.target.keepsReceipts() && must(s.target.write(s.T, agent, s.Open, "first"))(s) {
		s.Error("the target applied a write for the second time")
	}
	s.writeTarget(s.Open, "third")
	if done := s.begin(s.Open, "charge"); done.State != wire.Done || string(done.Result) != `"ch_1"` {
		s.Errorf("beginning a finished effect: %+v", done)
	}
	if s.Fingerprinted != "" {
		must(s.beginFingerprinted("12 crates"))(s)
		if _, err := s.beginFingerprinted("120 crates"); fence.CodeOf(err) != fence.KeyReused {
			s.Errorf("beginning a finished effect with another fingerprint: %v", err)
		}
	}
	must(agent.FinishEffect(ctx, s.OpenEffect, wire.FinishRequest{Grant: s.Open.Grant, Outcome: wire.Done}))(s)
}

func (s *session) actionsWork() {
	s.proposalsWork()
	s.apply("claimed", s.Claim)
	s.apply("approved", s.claim("approved"))
}

// holdsWork ends the release's open grant with a new hold, and lifts the release's hold.
func (s *session) holdsWork() {
	ctx, admin := s.Context(), s.as("admin")
	s.writeTarget(s.Open, "fourth")
	s.hold(wire.HoldRequest{Scope: s.Open.Scope})
	s.rejectedEverywhere(s.Open, fence.ReceiverHeld)

	held := must(admin.Scope(ctx, s.Held.Scope))(s)
	testserver.Check(s, cmp.Or(
		errOf(admin.ResolveEffect(ctx, s.Unknown, wire.ResolveRequest{Outcome: wire.Failed, Reason: "Never sent"})),
		errOf(admin.Resume(ctx, wire.ResumeRequest{Scope: s.Held.Scope, ExpectEpoch: &held.Epoch, Reason: "Fixed"}))))
	next := s.acquire("agent", wire.AcquireRequest{Scope: s.Held.Scope})
	must(s.put(next, "next", "1"))(s)
	s.writeTarget(next, "next")
	s.rejectedEverywhere(s.Held, fence.StaleOrUnknownEpoch)
}
