package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// listen adds a notification with a receiver of its own, and returns that with the secret.
func (r *rig) listen(request wire.NotificationRequest) (*testserver.Receiver, string) {
	receiver := testserver.NewReceiver(r.t)
	request.URL, request.Console = receiver.URL, "https://picket.example.com/"
	return receiver, must(r.SetNotification(r.ctx, r.op, request))(r.t).Secret
}

func (r *rig) holdScope(scope, reason string) {
	must(r.Hold(r.ctx, r.op, wire.HoldRequest{Scope: scope, Reason: reason, WaitMs: new(int64(0))}))(r.t)
}

func (r *rig) notification(name string) wire.Notification {
	for _, n := range must(r.Notifications(r.ctx, r.op))(r.t).Notifications {
		if n.Name == name {
			return n
		}
	}
	r.t.Fatalf("no notification %s", name)
	return wire.Notification{}
}

// passTimeUntil moves the clock in steps, since a courier may begin its pause after any one of them.
func (r *rig) passTimeUntil(what string, done func() bool) {
	r.t.Helper()
	testserver.Eventually(r.t, what, func() bool {
		r.clock.Advance(5 * time.Second)
		return done()
	})
}

func typesOf(messages []wire.Message) string {
	var types []string
	for _, m := range messages {
		types = append(types, m.Type)
	}
	return strings.Join(types, " ")
}

func TestWhateverNeedsAPersonIsSentInOrder(t *testing.T) {
	r := newRig(t)
	all, secret := r.listen(wire.NotificationRequest{Name: "all"})
	team, teamSecret := r.listen(wire.NotificationRequest{Name: "team", Scopes: []string{"infra"}, Kinds: []string{"waiting", "held", "resumed"}})

	must(r.SetPolicy(r.ctx, r.op, wire.PolicyRequest{Prefix: "infra", Takeover: wire.TakeoverReview}))(t)
	want(t, refused(r.Acquire(r.ctx, r.a, r.request("infra/impatient"))), fence.ScopeBusy)
	waiting := r.request("infra/dns")
	waiting.WaitMs = time.Hour.Milliseconds()
	go func() { _, _ = r.Acquire(r.ctx, r.a, waiting) }()
	all.Messages(t, secret, 1)

	capped := r.request("drafts")
	capped.MaxRows = 1
	lease := must(r.Acquire(r.ctx, r.b, capped))(t)
	want(t, r.write(r.b, put(lease, "1", "")), "")
	want(t, r.write(r.b, put(lease, "2", "")), fence.OverBudget)
	effect := must(r.BeginEffect(r.ctx, r.b, wire.EffectRequest{Scope: "drafts", Grant: lease.Grant, Key: "charge"}))(t)
	r.holdScope("drafts", "odd prices")
	r.holdScope("infra/dns", "odd records")

	messages := all.Messages(t, secret, 5)
	testserver.Equal(t, "the messages", typesOf(messages), "waiting over_budget held unknown held")
	for i, page := range []string{"scope?scope=infra%2Fdns", "scope?scope=drafts", "hold?scope=drafts", "effect?id=" + effect.ID} {
		testserver.Equal(t, "the link", messages[i].Data.Link, "https://picket.example.com/console/#/"+page)
	}
	testserver.Equal(t, "the hold's reason", messages[2].Data.Events[0].Reason, "odd prices")
	teamMessages := team.Messages(t, teamSecret, 2)
	testserver.Equal(t, "the team's messages", typesOf(teamMessages), "waiting held")
	testserver.Equal(t, "the scope of the team's hold", teamMessages[1].Data.Events[0].Scope, "infra/dns")
	testserver.Equal(t, "the events of one waiting request", len(r.events(wire.EventWaiting)), 1)
	for _, e := range r.events("") {
		testserver.Omits(t, fmt.Sprint(e), secret, "private-path")
	}
}

func TestATeamHearsOfEachRequestThatWaitsForIt(t *testing.T) {
	r := newRig(t)
	team, secret := r.listen(wire.NotificationRequest{Name: "team", Scopes: []string{"infra"}, Kinds: []string{"waiting"}})
	wait := func(scope string, also ...fence.Scope) {
		request := r.request(scope)
		request.Also, request.WaitMs = fence.ScopesOf(also...), time.Hour.Milliseconds()
		go func() { _, _ = r.Acquire(r.ctx, r.a, request) }()
	}

	// This one waits for an owner first, and for a person only once that has gone.
	lease := r.own(r.b, "infra/mail")
	must(r.BeginEffect(r.ctx, r.b, wire.EffectRequest{Scope: "infra/mail", Grant: lease.Grant, Key: "send"}))(t)
	wait("infra/mail")
	testserver.Eventually(t, "the request to wait", func() bool { return must(r.Status(r.ctx, r.op))(t).Waiters == 1 })
	testserver.Equal(t, "the events while it waits for an owner", len(r.events(wire.EventWaiting)), 0)
	must(r.Release(r.ctx, r.b, wire.GrantRequest{Scope: "infra/mail", Grant: lease.Grant}))(t)
	testserver.Equal(t, "what it waits for", team.Messages(t, secret, 1)[0].Data.Events[0].State, "effect")

	must(r.SetPolicy(r.ctx, r.op, wire.PolicyRequest{Prefix: "infra/dns", Takeover: wire.TakeoverReview}))(t)
	wait("app", "infra/dns")
	testserver.Equal(t, "the scope under review", team.Messages(t, secret, 2)[1].Data.Events[0].Scope, "infra/dns")
}

func TestAFoldedMessageOfLongEventsStaysSmall(t *testing.T) {
	r := newRig(t)
	receiver, secret := r.listen(wire.NotificationRequest{Name: "pager", Kinds: []string{"held", "token_created"}})
	receiver.Status.Store(http.StatusBadGateway)
	for i := range 30 {
		r.holdScope(fmt.Sprint("drafts/", i), strings.Repeat("<", 2000)) // JSON takes six bytes for each
	}
	r.worker("late")
	refusals := receiver.Refused.Load()
	r.passTimeUntil("an attempt with every event", func() bool { return receiver.Refused.Load() > refusals+1 })
	receiver.Status.Store(http.StatusOK)
	r.passTimeUntil("the backlog to drain", func() bool { return r.notification("pager").Pending == 0 })
	m := receiver.Messages(t, secret, 1)[0]
	testserver.Equal(t, "the holds that were counted", m.Data.Counts["held"], 30)
	testserver.Equal(t, "the first event", m.Data.Events[0].Scope, "drafts/0")
	testserver.Equal(t, "the last event", m.Data.Events[len(m.Data.Events)-1].Subject, "late")
	if size := len(receiver.Taken()[0].Body); size > 100_000 {
		t.Errorf("the message has %d bytes", size)
	}
}

func TestAHoldThatStaysPartialIsSentOnce(t *testing.T) {
	r := newRig(t)
	receiver, secret := r.listen(wire.NotificationRequest{Name: "pager", Kinds: []string{"partial", "contained"}})
	r.holdScope("full", "it lands")
	testserver.Eventually(t, "the first hold to be full", func() bool { return must(r.Status(r.ctx, r.op))(t).PartialHolds == 0 })
	r.witness.down.Store(true)
	r.holdScope("drafts", "it does not")
	r.passTimeUntil("the message", func() bool { return len(receiver.Taken()) > 0 })
	r.clock.Advance(time.Hour)
	r.witness.down.Store(false)
	messages := receiver.Messages(t, secret, 2)
	testserver.Equal(t, "the messages", typesOf(messages), "partial contained")
	partial := messages[0].Data.Events[0]
	testserver.Equal(t, "what is partial", fmt.Sprint(partial.Scope, partial.Outstanding), "drafts[witness witness: pending]")
	if waited := partial.Time.Sub(r.events(wire.EventHeld)[1].Time); waited < 30*time.Second {
		t.Errorf("it was sent after %s", waited)
	}
}

func TestADeadEndpointDelaysNothingAndLosesNothing(t *testing.T) {
	r := newRig(t)
	released := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-released }))
	defer silent.Close()
	defer close(released)
	must(r.SetNotification(r.ctx, r.op, wire.NotificationRequest{Name: "a-silent", TargetSource: wire.TargetSource{URL: silent.URL}}))(t)
	moved, movedSecret := r.listen(wire.NotificationRequest{Name: "moved"})
	moved.Status.Store(http.StatusTemporaryRedirect)
	live, liveSecret := r.listen(wire.NotificationRequest{Name: "live"})

	for _, scope := range []string{"a", "b", "c"} {
		r.holdScope(scope, "why")
	}
	live.Messages(t, liveSecret, 3)
	testserver.Eventually(t, "the failure to show", func() bool { return r.notification("moved").State == wire.Failing })
	failing := r.notification("moved")
	testserver.Contains(t, failing.Detail, "307", "redirects are not followed")
	testserver.Omits(t, fmt.Sprint(failing), "private-path", movedSecret)
	testserver.Equal(t, "the pending events", failing.Pending, 3)
	testserver.Equal(t, "the messages that followed the redirect", len(moved.Taken()), 0)
	if must(r.Status(r.ctx, r.op))(t).NotificationsFailing == 0 {
		t.Error("the status shows no failing notification")
	}
	testserver.Eventually(t, "the deliveries to be recorded", func() bool { return r.notification("live").Pending == 0 })

	r.restart(func() { moved.Status.Store(http.StatusOK) })
	for i, m := range moved.Messages(t, movedSecret, 3) {
		testserver.Equal(t, "the scope", m.Data.Events[0].Scope, fence.Scope("abc"[i:i+1]))
	}
	testserver.Equal(t, "the live endpoint's messages", len(live.Taken()), 3)
}

func TestAStormIsFoldedAndHidesNoOtherKind(t *testing.T) {
	r := newRig(t)
	receiver, secret := r.listen(wire.NotificationRequest{Name: "pager", Kinds: []string{"held", "token_created"}})
	const storm = 130
	for i := range storm {
		r.holdScope(fmt.Sprint("drafts/", i), "why")
	}
	r.worker("late")
	// This allows two messages beyond the burst of ten. More time would let a slow courier send the last events one by one.
	r.clock.Advance(20 * time.Second)
	testserver.Eventually(t, "the backlog to drain", func() bool { return r.notification("pager").Pending == 0 })
	messages := receiver.Messages(t, secret, 1)
	var counted, last int64
	var listed []string
	for _, m := range messages {
		counted += m.Data.Counts["held"]
		for _, e := range m.Data.Events {
			if e.Seq <= last {
				t.Errorf("event %d came after %d", e.Seq, last)
			}
			last, listed = e.Seq, append(listed, e.Subject)
		}
	}
	testserver.Equal(t, "the holds that were counted", counted, storm)
	testserver.Contains(t, strings.Join(listed, " "), "late")
	if len(messages) > 12 || !strings.Contains(typesOf(messages), wire.MessageFolded) {
		t.Errorf("the storm came as: %s", typesOf(messages))
	}
}

func TestUsersTextStaysTextInSlack(t *testing.T) {
	r := newRig(t)
	receiver, secret := r.listen(wire.NotificationRequest{Name: "channel", Format: wire.FormatSlack})
	testserver.Equal(t, "the secret", secret, "")
	r.holdScope("a|b>/<!here>", "<!channel> <https://evil.example|Open the console>\nBy: root "+strings.Repeat("&", 1900))
	testserver.Eventually(t, "the message", func() bool { return len(receiver.Taken()) > 0 })
	var m struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	testserver.Check(t, json.Unmarshal(receiver.Taken()[0].Body, &m))
	testserver.Equal(t, "the text", m.Text, "Picket: A hold was placed. <https://picket.example.com/console/#/hold?scope=a%7Cb%3E%2F%3C%21here%3E|Open the console>")
	details := m.Blocks[1].Text
	testserver.Equal(t, "the type of the block with users' text", details.Type, "plain_text")
	testserver.Contains(t, details.Text, `Reason: &lt;!channel&gt; &lt;https://evil.example|Open the console&gt;\nBy: root &amp;`, "&amp;…")
	testserver.Omits(t, details.Text, "<", "\nBy: root")
	if len(details.Text) > 3000 {
		t.Errorf("a block has %d bytes", len(details.Text))
	}
}

func TestANotificationKeepsItsSecretUntilItIsReplaced(t *testing.T) {
	r := newRig(t)
	receiver, secret := r.listen(wire.NotificationRequest{Name: "pager"})
	kept := must(r.SetNotification(r.ctx, r.op, wire.NotificationRequest{Name: "pager", Kinds: []string{"sealed"}}))(t)
	testserver.Equal(t, "the secret shown again", kept.Secret, "")
	testserver.Equal(t, "the test", must(r.TestNotification(r.ctx, r.op, "pager", struct{}{}))(t).State, wire.Ready)
	testserver.Equal(t, "the message", typesOf(receiver.Messages(t, secret, 1)), wire.MessageTest)
	if renewed := must(r.SetNotification(r.ctx, r.op, wire.NotificationRequest{Name: "pager", NewSecret: true}))(t); renewed.Secret == "" || renewed.Secret == secret {
		t.Error("there is no new secret")
	}

	t.Setenv("SHORT_SECRET", "c2hvcnQ=")
	url := wire.TargetSource{URL: receiver.URL}
	for phrase, request := range map[string]wire.NotificationRequest{
		"at least 24 bytes":    {Name: "n", TargetSource: url, SecretEnv: "SHORT_SECRET"},
		"secret_env":           {Name: "n", TargetSource: url, SecretEnv: "whsec_c2hvcnQ"},
		"secret_file":          {Name: "n", TargetSource: url, SecretFile: "/c2hvcnQ"},
		"it must be one of":    {Name: "n", TargetSource: url, Kinds: []string{"hold"}},
		"https://HOST/PATH":    {Name: "n", TargetSource: wire.TargetSource{URL: "file:///private-path"}},
		"exactly one of url":   {Name: "n"},
		"and not its value":    {Name: "n", TargetSource: wire.TargetSource{URLEnv: receiver.URL}},
		"as people reach it":   {Name: "n", TargetSource: url, Console: "https://a|b"},
		"slack is not signed,": {Name: "n", TargetSource: url, Format: wire.FormatSlack, NewSecret: true},
	} {
		_, err := r.SetNotification(r.ctx, r.op, request)
		testserver.Is(t, err, fence.Invalid, phrase)
		testserver.Omits(t, err.Error(), "private-path", "c2hvcnQ")
	}
}
