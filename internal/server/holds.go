package server

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/picket/picket/fence"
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
	var enforcing []string
	hold, err := callThen(s, ctx, laneFor(id, urgent), wait, func(st *step) (then[wire.Hold], error) {
		ref, err := st.Hold(id, req)
		if enforcing = nil; err == nil {
			enforcing = st.YetToEnforce(ref)
		}
		return func(a *authority.Authority, overdue bool) (wire.Hold, bool, error) {
			if !overdue && !a.HoldSettled(ref) {
				return wire.Hold{}, false, nil
			}
			return a.HoldReply(id, ref), true, nil
		}, err
	})
	if _, full := errors.AsType[noRoom](err); full && len(enforcing) > 0 {
		err = s.sealInstead(ctx, id, enforcing)
	}
	return hold, err
}

// sealInstead closes the targets of a hold that the ledger has no room to record. A seal
// is kept in the target itself, so it needs no ledger and outlasts this server.
func (s *Server) sealInstead(ctx context.Context, id auth.Identity, names []string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), taskTimeout)
	defer cancel()
	results := make([]string, len(names))
	var sealing sync.WaitGroup
	for i, name := range names {
		sealing.Go(func() {
			t, err := s.runners.target(name)
			if err == nil {
				err = t.Seal(ctx, "the ledger's disk had no room for a hold by "+id.Name)
			}
			if results[i] = name + " is sealed"; err != nil {
				results[i] = fmt.Sprintf("%s is STILL OPEN (%v)", name, err)
			}
		})
	}
	sealing.Wait()
	s.cfg.Log.Error("the ledger's disk had no room for a hold, so its targets were sealed", "actor", id.Name, "targets", results)
	return fence.Errorf(fence.Unavailable, "The ledger's disk is full, and the hold is not recorded. Its targets were to be closed instead: %s. "+
		"Free some space, place the hold again, and then run for each target: picket admit --target NAME --reason TEXT", strings.Join(results, "; "))
}

// Resume lifts one hold.
func (s *Server) Resume(ctx context.Context, id auth.Identity, req wire.ResumeRequest) (wire.Scope, error) {
	return callThen(s, ctx, laneFor(id, prompt), witnessWait, func(st *step) (then[wire.Scope], error) {
		scope, err := st.Resume(id, req)
		settled := closed(struct{}{}, st.Epoch(), scope)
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
