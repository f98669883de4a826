package sim

import (
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

var severalScopes = [][]fence.Scope{{"a/1", "b"}, {"b", "a/1"}, {"a/2", "a/1"}, {"b", "a"}, {"a/2", "b"}, {"b", "a/1", "a/2"}}

func requestFor(m move, scopes ...fence.Scope) wire.AcquireRequest {
	return wire.AcquireRequest{
		Scope: string(scopes[0]), Also: fence.ScopesOf(scopes[1:]...),
		TTLMs: pick[int64](m.z, 1000, 5000, 60_000), WaitMs: pick[int64](m.z/3, 0, 2000, 30_000),
	}
}

func (w *world) acquireSeveral(m move) {
	req := requestFor(m, pick(m.y, severalScopes...)...)
	if m.x/3%4 == 0 {
		req.Job, req.Attempt = "job", int64(m.z/9%3)
	}
	w.ask(m, pick(m.x, w.workers...), req, nil)
}

// supervise asks for a supervising grant, or uses a recent one to delegate or to recall.
func (w *world) supervise(m move) {
	// Mostly it uses one that is not known to have ended.
	ended := w.serverFor(m).history.ended
	parent, ok := recent(m.y, slices.DeleteFunc(slices.Clone(w.grants), func(g *grant) bool { return !g.Supervise || g.bit&ended != 0 && m.y%5 > 0 }))
	if !ok || m.x%8 == 0 {
		req := requestFor(m, pick(m.y, []fence.Scope{"a"}, []fence.Scope{"a"}, []fence.Scope{"/"}, []fence.Scope{"b", "a"}, []fence.Scope{"a/1"})...)
		req.Supervise, req.TTLMs, req.LifetimeMs = true, pick[int64](m.z, 5000, 60_000), pick[int64](m.z/9, 0, 0, 0, 4000)
		w.ask(m, pick(m.x/8, w.workers...), req, nil)
		return
	}
	who := w.workers[slices.IndexFunc(w.workers, func(who *worker) bool { return who.id.Name == parent.executor })]
	if m.x%8 > 2 {
		req := requestFor(m, pathIn(m.y/5, parent))
		if m.z/9%4 == 0 { // these may lie outside the parent
			req = requestFor(m, pick(m.y/5, slices.Concat(severalScopes, [][]fence.Scope{{"a"}})...)...)
		}
		req.Supervise = m.z/36%4 == 0
		w.askFor(m, who, pick(m.x/8, w.workers...), grant{request: req, parent: parent})
		return
	}
	child, _ := recent(m.z, w.grants) // not always a descendant
	w.send(m, request{text: fmt.Sprintf("%s recalls grant %d with grant %d", who.id.Name, child.Epoch, parent.Epoch), run: func(s *server) (func(), error) {
		_, err := s.a.Recall(who.id, wire.RecallRequest{Scope: string(parent.Scope), Grant: parent.Grant, Child: child.Epoch})
		if err == nil && !child.parent.inLine(func(g *grant) bool { return g == parent }) {
			w.broken(noSelfPromotion, "grant %d recalled %d, which does not descend from it", parent.Epoch, child.Epoch)
		}
		return ifDone(err, func() { s.history.ended |= w.end(noResurrection, func(g *grant) bool { return g == child }) })
	}})
}

// retry begins a job from where a worker's grant left off, or makes that job's next attempt.
func (w *world) retry(m move) {
	who, g := w.owner(m)
	if g == nil {
		return
	}
	req := requestFor(m, scopesOf(g.Lease)...)
	req.Job, req.Retry, req.AfterEpoch = "retried", true, &g.Epoch
	if g.request.Retry {
		req.AfterEpoch, req.Attempt = g.request.AfterEpoch, g.request.Attempt+int64(min(m.z/9%4, 1))
	} else {
		w.giveUp(m, who, g)
	}
	w.ask(m, who, req, nil)
}
