package scenarios

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

type story struct {
	Name       string   `json:"name"`
	Servers    []string `json:"servers"`
	RetryForMs int64    `json:"retry_for_ms"`
	TimeoutMs  int64    `json:"timeout_ms"`
	Steps      []step   `json:"steps"`
}

// step is one line of a story, and also the request that a runner reads.
type step struct {
	Do         string `json:"do"`
	As         string `json:"as,omitempty"`
	By         string `json:"by,omitempty"`
	Background bool   `json:"background,omitempty"`
	Want       result `json:"want,omitempty"`

	Scope      string `json:"scope,omitempty"`
	TTLMs      int64  `json:"ttl_ms,omitempty"`
	WaitMs     int64  `json:"wait_ms,omitempty"`
	LifetimeMs int64  `json:"lifetime_ms,omitempty"`
	After      string `json:"after,omitempty"`
	Job        string `json:"job,omitempty"`
	Attempt    int64  `json:"attempt,omitempty"`
	Action     string `json:"action,omitempty"`
	Path       string `json:"path,omitempty"`
	Body       string `json:"body"`
	Key        string `json:"key,omitempty"`
	IfRevision int64  `json:"if_revision,omitempty"`
	IfAbsent   bool   `json:"if_absent,omitempty"`
	Token      string `json:"token,omitempty"`
	Outcome    string `json:"outcome,omitempty"`

	Fingerprint string `json:"fingerprint,omitempty"`
	// Writes are the steps of a batch: put, patch, merge or delete.
	Writes []step `json:"writes,omitempty"`
	// Ms is how long an outage lasts.
	Ms int64 `json:"ms,omitempty"`

	Also      []string `json:"also,omitempty"`
	Supervise bool     `json:"supervise,omitempty"`
	Retry     bool     `json:"retry,omitempty"`
	MaxRows   int64    `json:"max_rows,omitempty"`
	Child     string   `json:"child,omitempty"`
	Executor  string   `json:"executor,omitempty"`

	Server  string `json:"server,omitempty"`
	Route   string `json:"route,omitempty"`
	Mode    string `json:"mode,omitempty"`
	Times   int    `json:"times,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Effects string `json:"effects,omitempty"`

	// The driver adds these.
	ID         int64  `json:"id"`
	URL        string `json:"url,omitempty"`
	RetryForMs int64  `json:"retry_for_ms,omitempty"`
	TimeoutMs  int64  `json:"timeout_ms,omitempty"`
}

type result map[string]any

// runner makes one call with a language's client. It may be called concurrently.
type runner func(ctx context.Context, s step) result

func TestStories(t *testing.T) {
	t.Parallel()
	r := startRig(t)
	files, err := filepath.Glob("*.yaml")
	must(t, err)
	var stories []story
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		var some []story
		must(t, yaml.UnmarshalStrict(text, &some))
		stories = append(stories, some...)
	}
	for language, start := range runners {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			run := start(t)
			for i, s := range stories {
				t.Run(s.Name, func(t *testing.T) {
					t.Parallel()
					(&play{t: t, rig: r, run: run, scope: fmt.Sprintf("%s-%d", language, i)}).all(s)
				})
			}
		})
	}
}

// play is one story in one language.
type play struct {
	t       *testing.T
	rig     *rig
	run     runner
	scope   string
	proxies map[string]*proxy
	pending []func()
	epochs  map[string]any // of the leases, by name
}

func (p *play) all(s story) {
	p.proxies, p.epochs = map[string]*proxy{}, map[string]any{}
	var urls []string
	if s.Servers == nil {
		s.Servers = []string{"one"}
	}
	for _, name := range s.Servers {
		if name == "closed" {
			urls = append(urls, fmt.Sprintf("http://127.0.0.1:%d", testserver.FreePort(p.t)))
			continue
		}
		p.proxies[name] = startProxy(p.t, p.rig.url)
		urls = append(urls, p.proxies[name].url)
	}
	for _, worker := range []string{"a", "b"} {
		p.step(step{
			Do: "connect", By: worker, URL: strings.Join(urls, ","), Token: p.rig.tokens[worker],
			RetryForMs: cmp.Or(s.RetryForMs, 60000), TimeoutMs: cmp.Or(s.TimeoutMs, 20000),
		})
	}
	for _, line := range s.Steps {
		p.step(line)
	}
	if len(p.pending) > 0 {
		p.t.Fatal("a background step was never joined")
	}
	p.step(step{Do: "heal"})
	p.step(step{Do: "close", By: "a"})
	p.step(step{Do: "close", By: "b"})
}

func (p *play) step(written step) {
	// Names are made the story's own, since its runner plays others at the same time.
	written.By = "$S:" + cmp.Or(written.By, "a")
	for _, name := range []*string{&written.As, &written.After, &written.Child} {
		if *name != "" {
			*name = "$S:" + *name
		}
	}
	var s step
	must(p.t, json.Unmarshal([]byte(strings.ReplaceAll(toJSON(written), "$S", p.scope)), &s))
	if strings.HasPrefix(s.Do, "operator_") { // the runner makes an operator's client for this step
		s.URL, s.Token = p.proxies["one"].url, p.rig.tokens["admin"]
	}
	judge := func(got result) {
		p.noteEpochs(s, got)
		if !s.Want.matches(got) {
			p.t.Fatalf("%s %s%s%s:\n got %s\nwant %s", s.Do, s.Scope, s.Path, s.Route, toJSON(got), toJSON(s.Want))
		}
	}
	if got, ok := p.drive(s); ok {
		judge(got)
		return
	}
	done := make(chan result, 1)
	go func() {
		ctx, cancel := context.WithTimeout(p.t.Context(), testserver.Patience)
		defer cancel()
		done <- p.run(ctx, s)
	}()
	if s.Background {
		p.pending = append(p.pending, func() { judge(<-done) })
	} else {
		judge(<-done)
	}
}

// noteEpochs remembers a new lease's epoch, and puts epochs in place of the leases that a step's "want" names.
func (p *play) noteEpochs(s step, got result) {
	if epoch, name := got["epoch"], s.As; epoch != nil {
		if s.Do == "delegate" {
			name = s.Child
		}
		p.epochs[name] = epoch
	}
	for _, field := range []string{"parent", "retry_of"} {
		if name, ok := s.Want[field].(string); ok {
			s.Want[field] = cmp.Or(p.epochs[p.scope+":"+name], any("no lease is called "+name))
		}
	}
}

func (want result) matches(got result) bool {
	for name, value := range want {
		if part, _ := value.(string); name == "detail" {
			if !strings.Contains(toJSON(got[name]), part) {
				return false
			}
		} else if name != "error" && toJSON(got[name]) != toJSON(value) {
			return false
		}
	}
	// The clients differ in the kind of error that they give for an unanswered begin of an effect.
	return got["error"] == want["error"] || (want["error"] == "any" && got["error"] != nil)
}

// drive plays the steps that are the driver's, and reports false for the others.
func (p *play) drive(s step) (got result, ok bool) {
	proxy := p.proxies[cmp.Or(s.Server, "one")]
	switch s.Do {
	case "fault":
		proxy.fail(s.Route, s.Mode, s.Times)
	case "heal":
		for _, proxy := range p.proxies {
			proxy.heal()
		}
	case "sent":
		attempts, _, requests := proxy.count(s.Route)
		got = result{"requests": requests, "repeated": attempts > requests}
	case "await_answers":
		testserver.Eventually(p.t, "answers on "+s.Route, func() bool {
			_, answered, _ := proxy.count(s.Route)
			return answered >= s.Times
		})
	case "await_outage": // until the client has been failing on a route for that long
		testserver.Eventually(p.t, "a long outage of "+s.Route, func() bool { return proxy.outage() >= ms(s.Ms) })
	case "await_scope":
		testserver.Eventually(p.t, "the scope to be "+toJSON(s.Want), func() bool {
			state, outstanding := p.state(s.Scope), []string{}
			for _, item := range state.Outstanding {
				outstanding = append(outstanding, item.State)
			}
			got = result{"state": state.State, "waiters": len(state.Waiters), "outstanding": outstanding}
			return s.Want.matches(got)
		})
	case "other_process_begins": // under the grant of the runner's last effect
		client, err := picket.New(picket.Config{URLs: []string{p.rig.url}, Token: p.rig.tokens["a"]})
		must(p.t, err)
		defer client.Close()
		last := proxy.lastEffect()
		if _, err := client.BeginEffect(p.t.Context(), wire.EffectRequest{Scope: last.Scope, Grant: last.Grant, Key: s.Key}); err != nil {
			got = result{"error": "refused", "code": fence.CodeOf(err)}
		}
	case "join":
		for _, wait := range p.pending {
			wait()
		}
		p.pending = nil
	default:
		return p.operate(s)
	}
	return got, true
}

func (p *play) operate(s step) (got result, ok bool) {
	ctx, admin := p.t.Context(), p.rig.admin
	var err error
	switch s.Do {
	case "hold":
		_, err = admin.Hold(ctx, wire.HoldRequest{Scope: s.Scope, Reason: "story"})
	case "resume":
		_, err = admin.Resume(ctx, wire.ResumeRequest{Scope: s.Scope, ExpectEpoch: new(p.state(s.Scope).Epoch), Reason: "story"})
	case "activate":
		state := p.state(s.Scope)
		_, err = admin.Activate(ctx, wire.ActivateRequest{Scope: s.Scope, ExpectEpoch: &state.Epoch, Waiter: state.Waiters[0].ID, Reason: "story"})
	case "policy":
		_, err = admin.SetPolicy(ctx, wire.PolicyRequest{Prefix: s.Scope, Rule: s.Rule, Effects: s.Effects})
	case "approve":
		request := fence.Request{Method: http.MethodPut, Path: s.Scope, ContentType: wire.JSON, Body: s.Body}
		_, err = admin.Approve(ctx, wire.ApprovalRequest{Action: s.Action, Scope: s.Scope, Request: request, TTLMs: 600000, Reason: "story"})
	case "await_action":
		testserver.Eventually(p.t, "the action to be "+toJSON(s.Want), func() bool {
			x, _ := admin.Approval(ctx, s.Action)
			got = result{"state": x.State}
			return s.Want.matches(got)
		})
	case "approve_proposal":
		var shown wire.Preview
		shown, err = admin.Preview(ctx, s.Action)
		must(p.t, err)
		_, err = admin.ApproveProposal(ctx, s.Action, wire.ProposalApproval{
			Digest: shown.Approval.Digest, TTLMs: 600000, Reason: "story", Activate: s.Mode == "activate", ExpectRevision: shown.Revision,
		})
	case "decline":
		_, err = admin.Decline(ctx, s.Action, s.Body)
	case "withdraw":
		_, err = admin.Withdraw(ctx, s.Action, s.Body)
	case "stored":
		got, err = getDocument(ctx, admin, s.Path)
	default:
		return nil, false
	}
	must(p.t, err)
	return got, true
}

func (p *play) state(scope string) wire.Scope {
	state, err := p.rig.admin.Scope(p.t.Context(), scope)
	must(p.t, err)
	return state
}

func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func compact(text []byte) string {
	var b bytes.Buffer
	_ = json.Compact(&b, text)
	return b.String()
}
