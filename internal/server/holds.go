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

// Admit lets a sealed ledger or target serve again, and reports what was lost.
func (s *Server) Admit(ctx context.Context, id auth.Identity, req wire.AdmitRequest) (wire.Admission, error) {
	return callThen(s, ctx, laneFor(id, urgent), defaultHoldWait, func(st *step) (then[wire.Admission], error) {
		report, root, err := st.Admit(id, req)
		return func(a *authority.Authority, overdue bool) (wire.Admission, bool, error) {
			has, _ := a.Witnessing(report.Epoch)
			_, settling := a.Target(req.Target, report.Epoch)
			if !overdue && (!has || settling || root != nil && !a.HoldSettled(*root)) {
				return report, false, nil
			}
			if root != nil {
				report.Hold = new(a.HoldView(id, *root))
			}
			return report, true, nil
		}, err
	})
}

// Scope reports on a scope.
func (s *Server) Scope(ctx context.Context, id auth.Identity, scope string) (wire.Scope, error) {
	return read(s, ctx, id, func(st *step) (wire.Scope, error) { return st.Scope(id, scope) })
}

// Scopes lists scopes.
func (s *Server) Scopes(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.ScopeList, error) {
	return read(s, ctx, id, func(st *step) (wire.ScopeList, error) { return st.Scopes(id, q) })
}

// Holds lists holds.
func (s *Server) Holds(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.HoldList, error) {
	return read(s, ctx, id, func(st *step) (wire.HoldList, error) { return st.Holds(id, q) })
}

// Status reports on the installation.
func (s *Server) Status(ctx context.Context, id auth.Identity) (wire.Status, error) {
	status, err := read(s, ctx, id, func(st *step) (wire.Status, error) {
		_, err := st.Visible(id, "read", "", authority.Anyone...)
		return st.Status(), err
	})
	if err != nil {
		return wire.Status{}, err
	}
	return s.finishStatus(status), nil
}
