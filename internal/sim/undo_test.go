package sim

import (
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// passes reports whether the grant is that of an undo which began after a hold on a scope.
func (g *grant) passes(h *hold) bool {
	return g.undo != nil && h.scope != "" && h.epoch <= g.undo.Began
}

// undo begins an undo, or goes on with a recent one. Like a worker, it never learns that it should stop.
func (w *world) undo(m move) {
	g, ok := recent(m.y, slices.DeleteFunc(slices.Clone(w.grants), func(g *grant) bool { return g.undo == nil }))
	switch {
	case !ok || m.x%6 < 2:
		w.openUndo(m)
	case m.x%6 == 2:
		w.send(m, request{text: fmt.Sprintf("the undo closes grant %d", g.Epoch), run: func(s *server) (func(), error) {
			s.a.CloseUndo(g.Epoch)
			return nil, nil
		}})
	case m.x%6 == 3:
		w.put(m, &worker{id: op}, g.Grant, fence.Request{Target: pick(m.z/3, "shop", "stock"), Method: "PUT", Path: "a/1"})
	default:
		w.restore(m, g)
	}
}

func (w *world) openUndo(m move) {
	// The request may be delayed, so that holds come between its beginning and its grant.
	u := authority.Undo{Reason: why, Began: w.serverFor(m).a.Epoch(), Scopes: pick(m.z, slices.Concat(severalScopes, [][]fence.Scope{{"a/1"}, {"b"}, {"/"}})...)}
	w.send(m, request{text: fmt.Sprintf("op undoes %v, begun at epoch %d", u.Scopes, u.Began), acquire: func(s *server, _ bool) {
		u := u
		u.ID = w.name("u")
		lease, err := s.OpenUndo(ctx, op, u)
		if w.logf("    %s is answered %s, grant %d", u.ID, outcome(err), lease.Epoch); err != nil {
			w.count("undo refused: " + outcome(err))
			return
		}
		request := requestFor(m, u.Scopes...)
		request.RequestID = u.ID
		g := w.handedOut(s, &grant{Lease: lease, executor: op.Name, request: request, undo: &u, opener: s.a})
		if w.count("undo"); slices.ContainsFunc(s.history.holds, func(h *hold) bool { return h.stops(g) }) {
			w.count("undo under a hold")
		}
	}})
}

// restore writes a document as an undo does, which names its grant by the epoch alone.
func (w *world) restore(m move, g *grant) {
	path := pathIn(m.z, g)
	w.send(m, request{text: fmt.Sprintf("the undo restores %s with grant %d", path, g.Epoch), run: func(s *server) (func(), error) {
		permit, err := s.a.CheckUndo(op, g.Epoch, path)
		if w.count("restored: " + outcome(err)); err != nil {
			return nil, err
		}
		if s.a != g.opener {
			w.broken(noResurrection, "the grant %d of an undo outlived the server's memory of it", g.Epoch)
		}
		w.accepted(g.Grant, op.Name, path, nil, s.wall(), w.ended|s.history.ended)
		s.a.Wrote(permit, 1, "", "")
		return func() { w.requireEvent(s, wire.EventWritten, g.Epoch) }, nil
	}})
}
