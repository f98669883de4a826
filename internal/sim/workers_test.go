package sim

import (
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// worker never learns that it should stop: it goes on using every grant that it was ever given.
type worker struct {
	id       auth.Identity
	grants   []*grant
	requests []request
}

func (w *world) acquire(m move) {
	who := pick(m.x, w.workers...)
	req := wire.AcquireRequest{Scope: string(pick(m.y, scopes...)), TTLMs: pick[int64](m.z, 1000, 5000, 60_000), WaitMs: pick[int64](m.z/3, 0, 2000, 30_000)}
	switch m.x / 3 % 8 {
	case 0:
		req.LifetimeMs = 1500
	case 1, 2:
		req.Job, req.Attempt = "job", int64(m.z/9%3)
	case 3:
		if n := len(who.grants); n > 0 {
			req.Scope, req.AfterEpoch = string(who.grants[n-1].Scope), &who.grants[n-1].Epoch
		}
	}
	w.ask(m, who, req, nil)
}

func (w *world) ask(m move, who *worker, req wire.AcquireRequest, x *action) {
	w.askFor(m, who, who, grant{request: req, action: x})
}

// askFor sends the request for a grant that is to be the receiver's: an acquire, or with a parent a delegation.
func (w *world) askFor(m move, who, receiver *worker, want grant) {
	want.request.RequestID, want.executor = w.name("r"), receiver.id.Name
	req, x := want.request, want.action
	var r request
	if w.trace != nil {
		r.text = fmt.Sprintf("%s acquires %s as %s, ttl %d wait %d lifetime %d job %q attempt %d after_epoch %t claim %t",
			who.id.Name, fence.ScopesOf(req.Also.After(fence.Scope(req.Scope))...), req.RequestID, req.TTLMs, req.WaitMs, req.LifetimeMs, req.Job, req.Attempt, req.AfterEpoch != nil, x != nil)
		if r.text += fmt.Sprintf(" retry %t supervise %t", req.Retry, req.Supervise); want.parent != nil {
			r.text += fmt.Sprintf(" under grant %d for %s", want.parent.Epoch, want.executor)
		}
	}
	r.acquire = func(s *server, heard bool) {
		var lease wire.Lease
		var err error
		if want.parent == nil {
			lease, err = s.Acquire(ctx, who.id, req)
		} else {
			lease, err = s.Delegate(ctx, who.id, wire.DelegateRequest{
				Scope: req.Scope, Also: req.Also, Grant: want.parent.Grant, RequestID: req.RequestID, Executor: want.executor,
				TTLMs: req.TTLMs, WaitMs: req.WaitMs, LifetimeMs: req.LifetimeMs, Supervise: req.Supervise,
			})
		}
		if err != nil {
			w.logf("    %s is answered %s", req.RequestID, outcome(err))
			return
		}
		w.logf("    %s is answered with grant %d, heard %t", req.RequestID, lease.Epoch, heard)
		if len(w.grants) == maxGrants {
			panic("the schedule is too long for a grantSet")
		}
		got := want
		got.Lease = lease
		if g := w.handedOut(s, &got); heard && !slices.Contains(receiver.grants, g) {
			receiver.grants = append(receiver.grants, g)
		}
	}
	who.requests = append(who.requests, r)
	w.send(m, r)
}

// recent picks from a list, mostly its last item.
func recent[T any](n int, from []T) (item T, ok bool) {
	if len(from) == 0 {
		return item, false
	}
	if n%3 > 0 {
		return from[len(from)-1], true
	}
	return pick(n/3, from...), true
}

func (w *world) repeatAcquire(m move) {
	if r, ok := recent(m.y, pick(m.x, w.workers...).requests); ok {
		w.send(m, r)
	}
}

// owner picks a worker that has had a grant, and one of its grants.
func (w *world) owner(m move) (*worker, *grant) {
	for i := range w.workers {
		who := pick(m.x+i, w.workers...)
		if g, ok := recent(m.y, who.grants); ok {
			return who, g
		}
	}
	return nil, nil
}

// pathIn picks a path that a grant covers.
func pathIn(n int, g *grant) fence.Scope {
	return pick(n, slices.DeleteFunc(slices.Clone(paths), func(p fence.Scope) bool { return !g.covers(p) })...)
}

func (w *world) write(m move) {
	if who, g := w.owner(m); g != nil {
		w.put(m, who, g.Grant, fence.Request{Target: pick(m.z/3, "", "", "shop", "stock"), Method: "PUT", Path: string(pathIn(m.z, g))})
	}
}

// forge writes with another's grant, with a known epoch and another secret, or outside the scope.
func (w *world) forge(m move) {
	who, g := w.owner(m)
	if g == nil {
		return
	}
	text, path := g.Grant, pathIn(m.z, g)
	switch m.z / 3 % 3 {
	case 0:
		who = pick(slices.Index(w.workers, who)+1, w.workers...)
	case 1:
		text = fence.NewGrant(g.Epoch+fence.Epoch(m.z/9%2*100), pick(m.z/18, "guess", w.grants[0].Grant.Secret()))
	default:
		path = pick(m.z/9, paths...)
	}
	w.count("forgery")
	w.put(m, who, text, fence.Request{Target: pick(m.x/3, "", "shop"), Method: "PUT", Path: string(path)})
}

func (w *world) put(m move, who *worker, text fence.Grant, r fence.Request) {
	path, name := fence.Scope(r.Path), who.id.Name
	what := fmt.Sprintf("%s writes %q to %s with grant %d", name, r.Body, path, text.Epoch())
	judged := func(receiver string, err error) {
		w.count(receiver + " write: " + outcome(err))
		if g := w.find(text); err == nil && g.action != nil {
			w.count("approved write")
			g.action.applied = true
		}
	}
	for _, t := range w.sites {
		if t.name != r.Target || !t.prefix.Covers(path) {
			continue
		}
		now := dawn.Add(w.now)
		_, err := t.Write(fence.Attempt{Grant: text, Executor: name, Scope: path, Request: &r}, now)
		w.logf("%s: %s -> %s", t.name, what, outcome(err))
		if err == nil && !t.facts.blind {
			w.accepted(text, name, path, &r, now, t.facts.closed|t.facts.acknowledged)
		}
		judged("target", err)
		return
	}
	r.Target = ""
	w.send(m, request{text: what, run: func(s *server) (func(), error) {
		permit, err := s.a.CheckWrite(who.id, &wire.Write{Method: r.Method, Path: r.Path, Body: r.Body, Grant: text}, nil)
		if err != nil {
			return func() { judged("document", err) }, err
		}
		w.accepted(text, name, path, &r, s.wall(), w.ended|s.history.ended)
		if w.lock.holder != s && w.now < w.lock.until {
			w.broken(oneOwner, "%s accepts a write while another server has the witness", s.name)
		}
		s.a.Wrote(permit, 1, "", "")
		return func() {
			w.requireEvent(s, wire.EventWritten, text.Epoch())
			judged("document", nil)
		}, nil
	}})
}

func (w *world) renew(m move) {
	who, g := w.owner(m)
	if g == nil {
		return
	}
	w.send(m, request{text: fmt.Sprintf("%s renews grant %d", who.id.Name, g.Epoch), run: func(s *server) (func(), error) {
		_, err := s.a.Renew(who.id, wire.GrantRequest{Scope: string(g.Scope), Grant: g.Grant})
		if err == nil { // A renewal needs no witness, so only this copy's own word binds it.
			w.accepted(g.Grant, who.id.Name, g.Scope, nil, s.wall(), s.history.ended)
		}
		return nil, err
	}})
}

func (w *world) release(m move) {
	if who, g := w.owner(m); g != nil {
		w.giveUp(m, who, g)
	}
}

func (w *world) giveUp(m move, who *worker, g *grant) {
	w.send(m, request{text: fmt.Sprintf("%s releases grant %d", who.id.Name, g.Epoch), run: func(s *server) (func(), error) {
		_, err := s.a.Release(who.id, wire.GrantRequest{Scope: string(g.Scope), Grant: g.Grant})
		return ifDone(err, func() { s.history.ended |= w.end(noResurrection, func(other *grant) bool { return other == g }) })
	}})
}

func ifDone(err error, committed func()) (func(), error) {
	if err != nil {
		return nil, err
	}
	return committed, nil
}

// usurp has a worker try what only staff may do. Any answer but a refusal shows that its role was not checked.
func (w *world) usurp(m move) {
	id, scope, epoch := pick(m.x, w.workers...).id, string(pick(m.y, scopes...)), new(fence.Epoch)
	w.send(m, request{text: fmt.Sprintf("%s tries staff's request %d", id.Name, m.z%9), run: func(s *server) (_ func(), err error) {
		switch m.z % 9 {
		case 0:
			_, err = s.a.Hold(id, wire.HoldRequest{Scope: scope, Reason: why})
		case 1:
			_, err = s.a.Resume(id, wire.ResumeRequest{Executor: id.Name, Reason: why})
		case 2:
			_, err = s.a.Activate(id, wire.ActivateRequest{Scope: scope, ExpectEpoch: epoch, Waiter: "any", Reason: why})
		case 3:
			_, err = s.a.Approve(id, wire.ApprovalRequest{Scope: scope})
		case 4:
			_, err = s.a.ResolveAction(id, "any", wire.ResolveRequest{})
		case 5:
			_, err = s.a.ResolveEffect(id, "any", wire.ResolveRequest{})
		case 6:
			_, _, err = s.a.Admit(id, wire.AdmitRequest{Reason: why})
		case 7:
			_, err = s.a.FinishPermit(id, "any", wire.PermitFinish{Outcome: wire.Done}, nil)
		default:
			_, err = s.a.SetPolicy(id, wire.PolicyRequest{Prefix: scope})
		}
		if w.count("usurpation"); fence.CodeOf(err) != fence.Forbidden {
			w.broken(noSelfPromotion, "a worker's request as staff got %s", outcome(err))
		}
		return nil, err
	}})
}
