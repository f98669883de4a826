package targettest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	patience = time.Minute
	scopeA   = fence.Scope("drafts/17")
	// scopeB starts with the text of scopeA, which must not make it lie beneath.
	scopeB = fence.Scope("drafts/170")
)

// world stands in for the authority in one test.
type world struct {
	Harness
	t      *testing.T
	ctx    context.Context
	target target.Target
	owner  target.Owner
	watch  target.Watch
	last   target.Report
	epoch  fence.Epoch
	writes int
	// first, if set, goes before the scopes of every grant.
	first fence.Scope
}

type grant struct {
	fence.Entry
	text       fence.Grant
	credential *wire.Credential
}

func newWorld(t *testing.T, h Harness) *world {
	w := &world{Harness: h, t: t, ctx: t.Context(), owner: target.Owner{Ledger: "0123456789abcdef", Name: "shop"}}
	w.target = w.connect()
	return w
}

func (w *world) need(has bool, what string) {
	w.t.Helper()
	if !has {
		w.t.Skipf("the %s driver has no %s", w.Driver.Kind, what)
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) eventually(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s; last report: %+v", what, w.last)
		}
	}
}

func (w *world) connect() target.Target {
	w.t.Helper()
	opened, err := w.Driver.Open(w.URL)
	w.must(err)
	w.t.Cleanup(func() { _ = opened.Close() })
	return opened
}

// start sets up and unseals the target, and returns a protected resource at scopeA.
func (w *world) start() Resource {
	w.t.Helper()
	w.must(w.target.Setup(w.ctx, w.owner))
	w.observe()
	w.install(target.Batch{Unseal: true, Reset: true})
	return w.protect(w.create("first", scopeA))
}

func (w *world) create(name string, scope fence.Scope) Resource {
	w.t.Helper()
	planned, err := w.target.Plan(w.ctx, w.Create(w.t, name, scope))
	w.must(err)
	return Resource{Name: name, Scope: scope, Protection: planned}
}

// protect installs or replaces r's protection. No grant may be open.
func (w *world) protect(r Resource) Resource {
	w.t.Helper()
	w.must(w.target.Protect(w.ctx, r.Protection))
	w.forget(r)
	w.watch.Protections = append(w.watch.Protections, r.Protection)
	w.observe()
	w.install(target.Batch{Reset: true})
	return r
}

func (w *world) forget(r Resource) {
	w.watch.Protections = slices.DeleteFunc(w.watch.Protections, func(p wire.Protection) bool {
		return p.Resource == r.Protection.Resource
	})
}

// observe retries, since the first look after a restart may meet a dead connection.
func (w *world) observe() target.Report {
	w.t.Helper()
	w.eventually("a report", func() bool {
		report, err := w.target.Observe(w.ctx, w.watch)
		if err != nil {
			w.t.Logf("Observe: %v", err)
			return false
		}
		w.last = report
		return true
	})
	return w.last
}

// next addresses a batch from the last report to a new position.
func (w *world) next(b target.Batch) target.Batch {
	w.epoch++
	b.Watch, b.From, b.Boot = w.watch, w.last.Position, w.last.Boot
	b.To = fence.Position{Epoch: w.epoch, Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text())))}
	return b
}

func (w *world) install(b target.Batch) target.Batch {
	w.t.Helper()
	b = w.next(b)
	report, err := w.target.Install(w.ctx, b)
	w.must(err)
	if w.last = report; report.Position != b.To || report.Seal != target.Unsealed {
		w.t.Fatalf("after an install to %v the report is %+v", b.To, report)
	}
	return b
}

func (w *world) conflicts(what string, b target.Batch) {
	w.t.Helper()
	before := w.observe()
	if _, err := w.target.Install(w.ctx, b); !errors.Is(err, target.ErrConflict) {
		w.t.Fatalf("%s: got %v, want ErrConflict", what, err)
	}
	if after := w.observe(); after.Position != before.Position || after.Seal != before.Seal || after.Boot != before.Boot {
		w.t.Fatalf("%s changed the target from %+v to %+v", what, before, after)
	}
}

// mint makes a grant that is not yet open.
func (w *world) mint(scope fence.Scope, also ...fence.Scope) *grant {
	if w.first != "" {
		scope, also = w.first, append([]fence.Scope{scope}, also...)
	}
	w.epoch++
	text := fence.NewGrant(w.epoch, rand.Text())
	executor := fmt.Sprintf("agent-%d", w.epoch)
	return &grant{text: text, Entry: fence.Entry{Epoch: w.epoch, SecretHash: text.SecretHash(), Scope: scope, Also: fence.ScopesOf(also...), Executor: executor}}
}

func (w *world) issue(g *grant) *grant {
	w.t.Helper()
	if issuer, ok := w.target.(target.Issuer); ok {
		credential, err := issuer.Credential(w.ctx, g.Entry)
		w.must(err)
		g.credential = &credential
	}
	return g
}

func (w *world) open(g *grant) *grant {
	w.t.Helper()
	w.install(target.Batch{Open: []fence.Entry{g.Entry}})
	return w.issue(g)
}

func (w *world) close(g *grant, holds ...fence.Scope) {
	w.t.Helper()
	w.install(target.Batch{Close: []fence.Epoch{g.Epoch}, Holds: holds})
}

// write returns an attempt with a value never used before. A nil grant is none.
func (w *world) write(g *grant, r Resource) Write {
	w.writes++
	attempt := Write{Resource: r, Value: fmt.Sprintf("value-%d", w.writes)}
	if g != nil {
		attempt.Grant, attempt.Credential = g.text, g.credential
	}
	return attempt
}

func (w *world) accepts(attempt Write) {
	w.t.Helper()
	if applied, err := w.Write(w.t, attempt); err != nil || !applied {
		w.t.Fatalf("a permitted write to %s: applied %v, %v", attempt.Resource.Scope, applied, err)
	}
	if got := w.Read(w.t, attempt.Resource); got != attempt.Value {
		w.t.Fatalf("read %q after writing %q", got, attempt.Value)
	}
}

func (w *world) rejects(attempt Write, want fence.Code) {
	w.t.Helper()
	before := w.Read(w.t, attempt.Resource)
	_, err := w.Write(w.t, attempt)
	if got := fence.CodeOf(err); got != want && !slices.Contains(w.Codes[want], got) {
		w.t.Fatalf("a write to %s: got %v, want %s", attempt.Resource.Scope, err, want)
	}
	if after := w.Read(w.t, attempt.Resource); after != before {
		w.t.Fatalf("a rejected write changed %q to %q", before, after)
	}
}

func (w *world) obstructed(scope fence.Scope) bool {
	return slices.ContainsFunc(w.last.Obstacles, func(o target.Obstacle) bool { return o.Scope.Overlaps(scope) })
}
