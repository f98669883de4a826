package mcp

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const exact = `{"id":9007199254740993,"price":1.10,"note":"<é>"}`

func TestAHeldModelIsToldToStopAndCannotTakeTheScopeAgain(t *testing.T) {
	for _, revision := range revisions {
		for name, connect := range map[string]func(*world, string) *model{"stdio": (*world).stdio, "http": (*world).http} {
			t.Run(name+"/"+revision, func(t *testing.T) {
				m := connect(newWorld(t, Config{}), revision)
				h := m.take("drafts/17")
				m.has(m.ok("write_document", put(h, "drafts/17", "k1", exact)), "status", "applied")
				m.has(m.ok("write_document", put(h, "drafts/17", "k1", exact)), "status", "already_applied")

				m.hold("drafts")
				m.stopped(fence.ReceiverHeld, "write_document", put(h, "drafts/17", "k2", "2"))
				m.has(m.ok("read_document", fields{"path": "drafts/17"}), "body", exact)
				m.has(m.ok("get_receipt", fields{"path": "drafts/17", "key": "k1"}), "applied", true)
				m.has(m.ok("get_receipt", fields{"path": "drafts/17", "key": "k2"}), "applied", false)

				m.resume("drafts")
				m.stopped(fence.ReceiverHeld, "release_scope", fields{"handle": h}) // which does not wipe the loss
				for _, scope := range []string{"drafts/17", "/drafts/17/", "drafts", "drafts/17/lines", "/"} {
					reply := m.try(scope)
					m.has(reply, "code", "epoch_moved")
					m.has(reply, "stop", true)
				}
				m.take("drafts/18")
				if len(m.link.secrets) != 2 {
					t.Errorf("the check for leaks knows %d grants, not 2", len(m.link.secrets))
				}
			})
		}
	}
}

func TestALossThatOnlyTheReleaseFindsIsALoss(t *testing.T) {
	m := start(t, Config{})
	m.ok("release_scope", fields{"handle": m.take("a")})
	m.must(m.other("a").Release())
	h := m.take("a") // giving up is no loss

	m.hold("a")
	m.resume("a")
	if reply := m.try("a"); reply["code"] != "scope_busy" && reply["code"] != "epoch_moved" {
		t.Fatalf("before the loss was noticed: %v", reply)
	}
	if reply, _, isError := m.call("release_scope", fields{"handle": h}); !isError || reply["stop"] != true {
		t.Fatal(reply)
	}
	m.has(m.try("a"), "code", "epoch_moved")
}

func TestRenewalEndsWithTheLifetime(t *testing.T) {
	m := start(t, Config{Lifetime: 3 * time.Second})
	untouched, moved := m.take("a"), m.take("b")
	m.must(m.other("b").Release()) // it waits out the lifetime
	m.stopped(fence.GrantExpired, "write_document", put(untouched, "a", "k", "1"))
	m.stopped(fence.GrantExpired, "wait_for_scope", fields{"handle": moved})
	m.has(m.try("b"), "code", "epoch_moved")
	m.ok("write_document", put(m.take("a"), "a", "k", "1"))
}

func TestTheServerRenewsAndReleasesOnExit(t *testing.T) {
	m := start(t, Config{})
	m.take("a")
	busy := m.other("b")
	m.has(m.ok("take_scope", fields{"scope": "b"}), "status", "waiting")
	testserver.Eventually(t, "a renewal", func() (renewed bool) {
		m.link.locked(func() { renewed = m.link.renewals > 0 })
		return renewed
	})
	m.must(m.session.Close())
	<-m.served
	if state := m.scope("a").State; state != wire.Vacant {
		t.Errorf("after the exit the scope is %s", state)
	}
	testserver.Eventually(t, "an empty queue", func() bool { return len(m.scope("b").Waiters) == 0 })
	m.must(busy.Release())
}

func TestAWaitKeepsItsPlaceAcrossCalls(t *testing.T) {
	m := start(t, Config{})
	_, err := m.picket.Client().SetPolicy(t.Context(), wire.PolicyRequest{Prefix: "a", Takeover: "review"})
	m.must(err)
	left := m.ok("take_scope", fields{"scope": "a"})["handle"]
	testserver.Eventually(t, "a waiter", func() bool { return len(m.scope("a").Waiters) == 1 })
	m.has(m.ok("release_scope", fields{"handle": left}), "status", "released")
	testserver.Eventually(t, "an empty queue", func() bool { return len(m.scope("a").Waiters) == 0 })

	h := m.ok("take_scope", fields{"scope": "a"})["handle"]
	m.has(m.ok("wait_for_scope", fields{"handle": h, "seconds": 1}), "status", "waiting")
	m.refused(fence.ScopeBusy, "write_document", put(h, "a", "k", "1"))
	m.activate("a")
	m.has(m.ok("wait_for_scope", fields{"handle": h, "seconds": 50}), "status", "owned")
	m.ok("write_document", put(h, "a", "k", "1"))
	m.ok("release_scope", fields{"handle": h})
	m.ok("release_scope", fields{"handle": h})
	m.stopped(fence.GrantRequired, "write_document", put(h, "a", "k2", "2"))
}

func TestAnApprovedActionIsAppliedByteForByteEvenAfterALoss(t *testing.T) {
	m := start(t, Config{})
	lost := m.take("a")
	m.refused(fence.Invalid, "apply_action", fields{"handle": lost})
	m.hold("a")
	m.stopped(fence.ReceiverHeld, "write_document", put(lost, "a", "k", "1"))
	body := " \n" + exact + "\t"
	request := fence.Request{Method: "PUT", Path: "a", ContentType: wire.JSON, Body: body}
	_, err := m.picket.Client().Approve(t.Context(), wire.ApprovalRequest{Action: "fix", Scope: "a", Request: request, TTLMs: 600_000, Reason: "test"})
	m.must(err)

	claimed := m.ok("claim_action", fields{"action": "fix"})
	h := claimed["handle"]
	m.has(claimed, "status", "waiting")
	m.has(claimed["request"].(fields), "body", body)
	m.has(m.ok("claim_action", fields{"action": "fix"}), "handle", h)
	m.http(revisions[1]).stopped(fence.AlreadyClaimed, "claim_action", fields{"action": "fix"})
	m.activate("a")
	m.has(m.ok("wait_for_scope", fields{"handle": h, "seconds": 50}), "status", "owned")
	m.stopped(fence.RequestMismatch, "write_document", put(h, "a", "k", exact))
	m.has(m.ok("apply_action", fields{"handle": h}), "status", "applied")
	m.has(m.ok("get_receipt", fields{"path": "a", "key": "fix"}), "applied", true)
	m.ok("release_scope", fields{"handle": h})
	m.has(m.try("a"), "code", "epoch_moved")
}

func TestDocuments(t *testing.T) {
	m := start(t, Config{})
	h := m.take("d")
	m.ok("write_document", with(put(h, "d/1", "create", `{"n":9007199254740993}`), "if_absent", true))
	m.refused(fence.PreconditionFailed, "write_document", with(put(h, "d/1", "again", `{}`), "if_absent", true))
	m.ok("write_document", with(put(h, "d/1", "merge", `{"o":1}`), "mode", "merge"))
	m.ok("write_document", with(put(h, "d/1", "patch", `[{"op":"replace","path":"/o","value":1e400}]`), "mode", "patch"))
	m.has(m.ok("read_document", fields{"path": "d/1"}), "body", `{"n":9007199254740993,"o":1e400}`)
	m.has(m.ok("read_document", fields{"path": "d/1", "revision": 1}), "body", `{"n":9007199254740993}`)
	m.has(m.ok("list_documents", fields{"scope": "d"})["documents"].([]any)[0].(fields), "path", "d/1")

	m.refused(fence.KeyReused, "write_document", put(h, "d/1", "create", "2"))
	m.refused(fence.Invalid, "write_document", put(h, "d/1", "bad", "{"))
	m.stopped(fence.OutOfScope, "write_document", put(h, "e", "out", "1"))
	m.refused(fence.PreconditionFailed, "delete_document", fields{"handle": h, "path": "d/1", "key": "delete", "if_revision": 2})
	m.ok("delete_document", fields{"handle": h, "path": "d/1", "key": "delete", "if_revision": 3})
	m.refused(fence.NotFound, "read_document", fields{"path": "d/1"})

	largest := `"` + strings.Repeat("<", wire.MaxDocumentBytes-2) + `"` // six bytes each on the wire
	m.ok("write_document", put(h, "d/2", "largest", largest))
	m.refused(fence.TooLarge, "write_document", put(h, "d/2", "larger", largest+" "))
}

func TestBadArgumentsAreNamed(t *testing.T) {
	m := start(t, Config{})
	h := m.take("a")
	for name, arguments := range map[string]fields{
		"key":         put(h, "a", "", "1"),
		"if_revision": with(put(h, "a", "k", "1"), "if_revision", 0),
		"mode":        with(put(h, "a", "k", "1"), "mode", "append"),
		"body":        with(put(h, "a", "k", ""), "body", fields{}),
		"grant":       with(put(h, "a", "k", "1"), "grant", "1.x"),
	} {
		if _, text, isError := m.call("write_document", arguments); !isError || !strings.Contains(text, name) {
			t.Errorf("%s: %s", name, text)
		}
	}
	if _, text, isError := m.call("take_scope", fields{"scope": "b", "after_epoch": 99}); !isError {
		t.Error(text)
	}
	m.refused(fence.Invalid, "take_scope", fields{"scope": "b/../a"})
	m.has(m.ok("write_document", put(h, "a", "k", "1")), "revision", 1.0)
}

func TestAnUnknownOutcomePointsAtTheReceipt(t *testing.T) {
	m := start(t, Config{})
	h := m.take("a")
	m.link.locked(func() { m.link.loseWrites = true })
	reply := m.refused(fence.Unavailable, "write_document", put(h, "a", "k", "1"))
	m.has(reply, "outcome_unknown", true)
	if !strings.Contains(reply["next"].(string), `get_receipt with path "a" and key "k"`) {
		t.Error(reply)
	}
	m.has(m.ok("get_receipt", fields{"path": "a", "key": "k"}), "applied", true)
}

func TestEffects(t *testing.T) {
	m := start(t, Config{})
	h := m.take("a")
	begin := func(key string) fields { return fields{"handle": h, "key": key, "description": "pay"} }
	first := m.ok("begin_effect", begin("pay-1"))
	m.has(first, "make_call", true)
	m.has(m.ok("begin_effect", begin("pay-1")), "make_call", false)
	m.ok("finish_effect", fields{"handle": h, "effect": first["effect"], "outcome": "failed"})
	m.has(m.ok("begin_effect", begin("pay-1")), "make_call", true)
	m.refused(fence.Invalid, "finish_effect", fields{"handle": h, "effect": first["effect"], "outcome": "done", "result": "plain"})
	m.ok("finish_effect", fields{"handle": h, "effect": first["effect"], "outcome": "done", "result": exact})
	done := m.ok("begin_effect", begin("pay-1"))
	m.has(done, "make_call", false)
	if !strings.Contains(done["result"].(string), "9007199254740993") {
		t.Error(done)
	}

	open := m.ok("begin_effect", begin("pay-2"))["effect"]
	m.hold("a")
	m.stopped(fence.ReceiverHeld, "begin_effect", begin("pay-3"))
	m.stopped(fence.ReceiverHeld, "finish_effect", fields{"handle": h, "effect": open, "outcome": "done"})
	e, err := m.picket.Client().Effect(t.Context(), open.(string))
	if err != nil || e.State != wire.Unknown || e.LateReport != wire.Done {
		t.Errorf("%+v, %v", e, err)
	}
}

func TestAnEffectThatAnotherProcessBeganIsNotToBeMade(t *testing.T) {
	m := start(t, Config{})
	h := m.take("a")
	other, err := picket.New(picket.Config{URLs: []string{m.picket.URL}, Token: m.token})
	m.must(err)
	defer other.Close()
	var grant fence.Grant
	m.link.locked(func() { grant = fence.Grant(fmt.Sprint(m.scope("a").Holder.Epoch, ".", m.link.secrets[0])) })
	_, err = other.BeginEffect(t.Context(), wire.EffectRequest{Scope: "a", Grant: grant, Key: "theirs"})
	m.must(err)
	m.refused(fence.ScopeBusy, "begin_effect", fields{"handle": h, "key": "theirs", "description": "pay"})
	m.has(m.ok("begin_effect", fields{"handle": h, "key": "ours", "description": "pay"}), "make_call", true)
}

func TestACarriedEffectIsNotToBeReportedAsFailed(t *testing.T) {
	m := start(t, Config{})
	_, err := m.picket.Client().SetPolicy(t.Context(), wire.PolicyRequest{Prefix: "a", Effects: wire.EffectsCarry})
	m.must(err)
	h := m.take("a")
	m.ok("begin_effect", fields{"handle": h, "key": "pay", "description": "pay"})
	m.ok("release_scope", fields{"handle": h})
	begin := fields{"handle": m.take("a"), "key": "pay", "description": "pay"}
	m.has(m.ok("begin_effect", begin), "make_call", true)
	again := m.ok("begin_effect", begin)
	if next := again["next"].(string); !strings.Contains(next, "unknown if you never made the call") {
		t.Error(next)
	}
	m.has(m.ok("finish_effect", fields{"handle": begin["handle"], "effect": again["effect"], "outcome": "failed"}), "state", "unknown")
}

func TestAnEffectsKeyIsRefusedWithAnotherFingerprint(t *testing.T) {
	m := start(t, Config{})
	begin := fields{"handle": m.take("a"), "key": "pay", "description": "pay", "fingerprint": "amount=40"}
	m.has(m.ok("begin_effect", begin), "make_call", true)
	begin["fingerprint"] = "amount=400"
	m.refused(fence.KeyReused, "begin_effect", begin)
}

func TestHandlesAreBounded(t *testing.T) {
	w := newWorld(t, Config{})
	c := w.server.newCaller("test")
	var h *handle
	var err error
	for i := range maxHandles {
		h, err = c.open(request{scopes: []fence.Scope{fence.Scope(fmt.Sprint("s/", i))}})
		w.must(err)
	}
	if _, err := c.open(request{scopes: []fence.Scope{"more"}}); !errors.Is(err, fence.TooLarge) {
		t.Fatal(err)
	}
	for i := range maxEnded + 5 {
		h.release()
		h, err = c.open(request{scopes: []fence.Scope{fence.Scope(fmt.Sprint("more/", i))}})
		w.must(err)
	}
	w.server.Close()
	if len(c.handles) != maxEnded {
		t.Errorf("%d handles are kept", len(c.handles))
	}
}

func TestWhichLossBearsOnAScope(t *testing.T) {
	l := newLosses()
	expect := func(scope fence.Scope, want fence.Epoch) {
		t.Helper()
		if got := l.after(scope); (got == nil) != (want == 0) || (got != nil && *got != want) {
			t.Errorf("%s does not come after epoch %d in %+v", scope, want, l)
		}
	}
	l.add("a", 5)
	l.add("a", 6)
	l.add("b/1", 3)
	expect("a/1", 5)
	expect("ab", 0)
	expect("b/2", 0)
	expect(fence.Root, 3)
	l.retake("a/1", 7)
	expect("a/1/x", 0)
	expect("a/2", 5)
	expect("a", 5)
	l.add("a/1", 7)
	expect("a/1", 7)
	l.retake("b", 9)
	expect("b/1", 0)
}

func TestOnlyAWorkerIsServed(t *testing.T) {
	w := newWorld(t, Config{})
	for code, client := range map[fence.Code]*picket.Client{fence.Forbidden: w.picket.Client(), fence.Unauthenticated: w.picket.ClientFor("wrong")} {
		if _, err := New(t.Context(), Config{Client: client}); !errors.Is(err, code) {
			t.Errorf("%v; want %s", err, code)
		}
	}
	if _, err := New(t.Context(), Config{Client: w.picket.Worker("agent"), Wait: 2 * time.Hour}); !errors.Is(err, fence.Invalid) {
		t.Error(err)
	}
}

func TestTheToolsAreThoseOfTheManual(t *testing.T) {
	m := start(t, Config{})
	page, err := os.ReadFile("../../docs/mcp.md")
	m.must(err)
	list, err := m.session.ListTools(t.Context(), nil)
	m.must(err)
	var readOnly []string
	for _, tool := range list.Tools {
		_, row, found := strings.Cut(string(page), "| `"+tool.Name+"` |")
		row, _, _ = strings.Cut(row, "|")
		for argument := range tool.InputSchema.(fields)["properties"].(fields) {
			if !found || !strings.Contains(row, argument) {
				t.Errorf("the manual lacks %s's %s", tool.Name, argument)
			}
		}
		if tool.Annotations.ReadOnlyHint {
			readOnly = append(readOnly, tool.Name)
		}
	}
	if got := strings.Join(readOnly, " "); got != "get_receipt list_documents read_document wait_for_decision wait_for_scope" || len(list.Tools) != 17 {
		t.Errorf("of %d tools these are read-only: %s", len(list.Tools), got)
	}
}
