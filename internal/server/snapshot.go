package server

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// statusEvery bounds how often the status is counted again, unless readiness has changed.
const statusEvery = 100 * time.Millisecond

// snapshot is the committed state that other goroutines may read. It never changes.
type snapshot struct {
	generation int // of the loaded authority
	status     wire.Status
	progress   authority.Progress
	outboxes   []authority.Outbox
	tree       tlog.Tree
	// grown is closed when the evidence log is longer than tree.
	grown chan struct{}
}

// publish tells the other goroutines of a commit.
func (w *writer) publish(out authority.Output) {
	s := w.s
	if out.TokensChanged {
		s.keyring.Store(new(w.a.Keyring()))
	}
	old := s.published.Load()
	if old == nil {
		old = &snapshot{grown: make(chan struct{})}
	}
	next := *old
	next.generation, next.progress = w.generation, w.a.Progress()
	if w.log.Size() != old.tree.N || w.generation != old.generation {
		next.tree, next.grown = w.log.Tree(), make(chan struct{})
		defer close(old.grown)
	}
	if out.OutboxesChanged {
		next.outboxes = w.a.Outboxes()
	}
	w.statusStale = true
	notReady := ""
	if err := w.a.Ready(); err != nil {
		notReady = fence.DetailOf(err)
	}
	if notReady != old.status.Detail || s.realNow().Sub(w.statusAt) > statusEvery {
		next.status = w.status()
	}
	s.published.Store(&next)

	if next.progress.Position != old.progress.Position || next.progress.Round != old.progress.Round {
		s.witness.kick()
	}
	if len(out.Wake) > 0 {
		s.runners.update(w.a.Connections(), out.Wake)
	}
	s.actionWaits.committed(out.Events)
	for i := range out.Events {
		logEvent(s.cfg.Log, &out.Events[i])
	}
}

func (w *writer) status() wire.Status {
	w.statusAt, w.statusStale = w.s.realNow(), false
	return w.a.Status()
}

func (w *writer) refreshStatus() {
	if w.statusStale {
		next := *w.s.published.Load()
		next.status = w.status()
		w.s.published.Store(&next)
	}
}

func (w *writer) publishTrouble() {
	next := *w.s.published.Load()
	next.status.Ready, next.status.Detail = false, "The ledger cannot be used: "+w.trouble.Error()
	w.s.published.Store(&next)
}

// logEvent repeats in the log what an operator would look for there. The evidence has the rest.
func logEvent(log *slog.Logger, e *wire.Event) {
	level := slog.LevelInfo
	switch e.Kind {
	case wire.EventSealed:
		level = slog.LevelError
	case wire.EventHeld, wire.EventResumed, wire.EventActivated, wire.EventAdmitted, wire.EventTargetChanged, wire.EventPruned:
	default:
		return
	}
	attrs := []slog.Attr{slog.Int64("seq", e.Seq), slog.String("actor", e.Actor)}
	for _, pair := range [][2]string{
		{"scope", string(e.Scope)}, {"executor", e.Executor}, {"target", e.Target},
		{"state", e.State}, {"reason", e.Reason}, {"detail", e.Detail},
	} {
		if pair[1] != "" {
			attrs = append(attrs, slog.String(pair[0], pair[1]))
		}
	}
	log.LogAttrs(context.Background(), level, e.Kind, attrs...)
}
