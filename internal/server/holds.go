package server

import (
	"context"
	"time"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// defaultHoldWait is how long a hold waits for full containment unless told.
const defaultHoldWait = 5 * time.Second

// Hold places a hold, and reports its containment when that is full or the wait ends.
func (s *Server) Hold(ctx context.Context, id auth.Identity, req wire.HoldRequest) (wire.Hold, error) {
	wait := defaultHoldWait
	if req.WaitMs != nil {
		wait = time.Duration(*req.WaitMs) * time.Millisecond
	}
	return callThen(s, ctx, laneFor(id, urgent), wait, func(st *step) (then[wire.Hold], error) {
		ref, err := st.Hold(id, req)
		return func(a *authority.Authority, overdue bool) (wire.Hold, bool, error) {
			if !overdue && !a.HoldSettled(ref) {
				return wire.Hold{}, false, nil
			}
			return a.HoldView(id, ref), true, nil
		}, err
	})
}

// Resume lifts one hold.
func (s *Server) Resume(ctx context.Context, id auth.Identity, req wire.ResumeRequest) (wire.Scope, error) {
	return callThen(s, ctx, laneFor(id, prompt), witnessWait, func(st *step) (then[wire.Scope], error) {
		scope, err := st.Resume(id, req)
		settled := closed(struct{}{}, scope, st.Epoch())
		return func(a *authority.Authority, overdue bool) (wire.Scope, bool, error) {
			if _, finished, _ := settled(a, overdue); !finished {
				return wire.Scope{}, false, nil
			}
			return a.ScopeView(id, scope), true, nil
		}, err
	})
}

// Activate gives a scope to one waiting request, and reports the scope once its grant is handed out or has failed.
func (s *Server) Activate(ctx context.Context, id auth.Identity, req wire.ActivateRequest) (wire.Scope, error) {
	return callThen(s, ctx, laneFor(id, prompt), wire.SettleTime, func(st *step) (then[wire.Scope], error) {
		scope, err := st.Activate(id, req)
		return func(a *authority.Authority, overdue bool) (wire.Scope, bool, error) {
			if !overdue && a.Opening(scope) {
				return wire.Scope{}, false, nil
			}
			return a.ScopeView(id, scope), true, nil
		}, err
	})
}
