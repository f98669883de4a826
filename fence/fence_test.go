package fence_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/picket/picket/fence"
)

func TestParseScope(t *testing.T) {
	for text, want := range map[string]fence.Scope{
		"/": "/", "a": "a", "/a/b/": "a/b", "A/é %2F": "A/é %2F", strings.Repeat("a/", 16): fence.Scope(strings.Repeat("a/", 15) + "a"),
		"": "", "//": "", "a//b": "", "a/../b": "", ".": "", "a\nb": "", "\xff": "", strings.Repeat("a/", 17): "", strings.Repeat("a", 513): "",
	} {
		got, err := fence.ParseScope(text)
		if got != want || errors.Is(err, fence.Invalid) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestCoversAgreesWithSegments(t *testing.T) {
	path := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", "a-", "b"}), 0, 3)
	scope := func(segments []string) fence.Scope {
		s, _ := fence.ParseScope("/" + strings.Join(segments, "/"))
		return s
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := path.Draw(t, "a"), path.Draw(t, "b")
		want := len(a) <= len(b) && slices.Equal(a, b[:len(a)])
		if scope(a).Covers(scope(b)) != want || slices.Contains(slices.Collect(scope(b).Lineage()), scope(a)) != want {
			t.Fatalf("%s covers %s should be %t", scope(a), scope(b), want)
		}
	})
}

func TestEachValueIsASegmentOfItsOwn(t *testing.T) {
	value := rapid.StringOfN(rapid.RuneFrom([]rune("/%.2EF\x00\n'é")), 0, 4, -1)
	rapid.Check(t, func(t *rapid.T) {
		a, b := value.Draw(t, "a"), value.Draw(t, "b")
		segment := fence.Segment(a)
		if s, err := fence.ParseScope(segment); err != nil || string(s) != segment || strings.Contains(segment, "/") {
			t.Fatalf("%q became %q: %v", a, segment, err)
		}
		if a != b && segment == fence.Segment(b) {
			t.Fatalf("%q and %q share %q", a, b, segment)
		}
	})
}

func TestTemplate(t *testing.T) {
	template, err := fence.ParseTemplate("/drafts/{store}/{odd/na}me}/x")
	if err != nil || template.Prefix() != "drafts" || template.String() != "drafts/{store}/{odd/na}me}/x" {
		t.Fatal(template, err)
	}
	if got, _ := template.Scope(map[string]string{"store": "a/b", "odd/na}me": ""}); got != "drafts/a%2Fb/%/x" {
		t.Error(got)
	}
	if _, err := template.Scope(map[string]string{"store": "a"}); !errors.Is(err, fence.Invalid) {
		t.Error("a missing column:", err)
	}
	for _, bad := range []string{"", "/", "a//b", "a/{}", "a/{id", "a/x{id}", "a/{id}x", "a/../{id}"} {
		if _, err := fence.ParseTemplate(bad); !errors.Is(err, fence.Invalid) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

// Each step repairs the first fault, which shows the order of the checks and that the last write passes.
func TestCheckOrder(t *testing.T) {
	now := time.Unix(1000, 0)
	grant, approved := fence.NewGrant(41, "secret"), fence.Request{Method: "PUT", Path: "a/b", Body: "45"}
	state := fence.State{Sealed: true, Held: true, Open: &fence.Entry{
		Epoch: 41, SecretHash: grant.SecretHash(), Scope: "a", Executor: "A", NotAfter: now, Request: &approved,
	}}
	attempt := fence.Attempt{Executor: "B", Scope: "ab"}
	for _, step := range []struct {
		want   fence.Code
		repair func()
	}{
		{fence.ReceiverSealed, func() { state.Sealed = false }},
		{fence.ReceiverHeld, func() { state.Held = false }},
		{fence.GrantRequired, func() { attempt.Grant = "041.secret" }},
		{fence.StaleOrUnknownEpoch, func() { attempt.Grant = "40.secret" }},
		{fence.StaleOrUnknownEpoch, func() { attempt.Grant = "42.secret" }},
		{fence.StaleOrUnknownEpoch, func() { attempt.Grant = "41" }},
		{fence.InactiveGrant, func() { attempt.Grant = grant }},
		{fence.ExecutorMismatch, func() { attempt.Executor = "A" }},
		{fence.OutOfScope, func() { attempt.Scope = fence.Root }},
		{fence.OutOfScope, func() { attempt.Scope = "a/b" }},
		{fence.GrantExpired, func() { now = now.Add(-time.Nanosecond) }},
		{fence.RequestMismatch, func() { attempt.Request = &fence.Request{Method: "PUT", Path: "a/b", Body: "45 "} }},
		{fence.RequestMismatch, func() { attempt.Request.Body = "45" }},
		{"", func() {}},
	} {
		if err := fence.Check(state, attempt, now); fence.CodeOf(err) != step.want {
			t.Fatalf("got %v, want %q", err, step.want)
		}
		step.repair()
	}
	if state.Open = nil; !errors.Is(fence.Check(state, attempt, now), fence.StaleOrUnknownEpoch) {
		t.Error("a grant that is not open passed")
	}
}

func TestAGrantPrintsWithoutItsSecret(t *testing.T) {
	grant := fence.NewGrant(41, "hunter2")
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %s %q %#v %+v", grant, grant, grant, grant, fence.Attempt{Grant: grant})
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "grant", grant)
	if strings.Contains(out.String(), "hunter2") || !strings.Contains(out.String(), "41.") {
		t.Error(out.String())
	}
}

func FuzzScopesAndGrants(f *testing.F) {
	for _, seed := range []string{"drafts/17", "a/{b}/", "41.x", "/", "{a}/{b}}", ".9007199254740992"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if scope, err := fence.ParseScope(text); err == nil {
			if again, _ := fence.ParseScope(string(scope)); again != scope {
				t.Errorf("%q is not canonical", scope)
			}
		}
		if template, err := fence.ParseTemplate(text); err == nil {
			if again, _ := fence.ParseTemplate(template.String()); !slices.Equal(again, template) {
				t.Errorf("%q does not survive printing", text)
			}
		}
		if epoch := fence.Grant(text).Epoch(); epoch < 0 || epoch > fence.MaxEpoch {
			t.Errorf("%q has the epoch %d", text, epoch)
		}
	})
}

// The seed replays a failure, so no file need be left behind, least of all by a mutant.
func init() { _, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true") }
