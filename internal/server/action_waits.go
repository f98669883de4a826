package server

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// AwaitAction returns an action once it has left a state, by default proposed, or when the wait ends.
func (s *Server) AwaitAction(ctx context.Context, id auth.Identity, action string, q wire.ActionQuery) (wire.Approval, error) {
	state := cmp.Or(q.While, wire.Proposed)
	if err := cmp.Or(authority.ValidMillis("wait_ms", q.WaitMs, 0, wire.MaxActionWait), authority.ValidUnfinished("while", state)); err != nil {
		return wire.Approval{}, err
	}
	wait, cancel := context.WithTimeout(ctx, time.Duration(q.WaitMs)*time.Millisecond)
	defer cancel()
	changed, stop := s.actionWaits.watch(action)
	defer stop()
	for {
		if x, err := s.Approval(ctx, id, action); err != nil || x.State != state || wait.Err() != nil || s.isDraining() {
			return x, err
		}
		select {
		case <-changed:
		case <-wait.Done():
		case <-s.draining:
		}
	}
}

// actionWaits wakes the requests that wait for an action to change. They are not parked
// in the writer, which would look at each of them after every commit.
type actionWaits struct {
	mu       sync.Mutex
	byAction map[string]map[chan struct{}]bool
}

func (w *actionWaits) watch(action string) (changed chan struct{}, stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byAction == nil {
		w.byAction = map[string]map[chan struct{}]bool{}
	}
	if w.byAction[action] == nil {
		w.byAction[action] = map[chan struct{}]bool{}
	}
	changed = make(chan struct{}, 1)
	w.byAction[action][changed] = true
	return changed, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.byAction[action], changed); len(w.byAction[action]) == 0 {
			delete(w.byAction, action)
		}
	}
}

// committed wakes those who wait for an action that these events are about.
func (w *actionWaits) committed(events []wire.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range events {
		switch e := &events[i]; e.Kind {
		case wire.EventApproved, wire.EventClaimed, wire.EventGranted, wire.EventActionChanged:
			for changed := range w.byAction[e.Subject] {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
		}
	}
}
