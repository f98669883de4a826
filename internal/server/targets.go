package server

import (
	"context"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// setupTimeout bounds a change to a target's set-up, or an audit.
const setupTimeout = time.Minute

// targetError gives a driver's error a code, unless it has one.
func targetError(name string, err error) error {
	if err == nil || fence.CodeOf(err) != "" {
		return err
	}
	return fence.Errorf(fence.Unavailable, "The target %s: %v", name, err)
}

// beginChange waits for the turn to change a target. From then on the change runs
// to its end even if the caller goes, so that it is not left half done.
func (s *Server) beginChange(ctx context.Context) (_ context.Context, end func(), _ error) {
	select {
	case s.changing <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, errBusy
	case <-time.After(setupTimeout):
		return nil, nil, fence.Errorf(fence.Unavailable, "Another change to a target is still under way. Try again.")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), setupTimeout)
	return ctx, func() {
		cancel()
		<-s.changing
	}, nil
}

// changeTarget records a change, and returns the target once it and the witness have acknowledged, or cannot.
func (s *Server) changeTarget(ctx context.Context, name string, change func(*step) error) (wire.Target, error) {
	return callThen(s, context.WithoutCancel(ctx), prompt, wire.SettleTime, func(st *step) (then[wire.Target], error) {
		err := change(st)
		epoch := st.Epoch()
		return func(a *authority.Authority, overdue bool) (wire.Target, bool, error) {
			t, settling := a.Target(name, epoch)
			switch has, soon := a.Witnessing(epoch); {
			case !has && (overdue || !soon):
				return wire.Target{}, true, errUnwitnessed
			default:
				return t, has && (overdue || !settling), nil
			}
		}, err
	})
}

// AddTarget installs the fence in a user's system and records it, or changes a known target's URL.
func (s *Server) AddTarget(ctx context.Context, id auth.Identity, req wire.TargetRequest) (wire.Target, error) {
	view, err := s.connectTarget(ctx, id, req)
	if err != nil || !req.TakeOver {
		return view, err
	}
	return s.adopt(ctx, id, req.Name)
}

func (s *Server) connectTarget(ctx context.Context, id auth.Identity, req wire.TargetRequest) (wire.Target, error) {
	key, err := call(s, ctx, laneFor(id, prompt), func(st *step) (string, error) { return st.TargetKey(req.Name), st.MayAddTarget(id, req.Name) })
	if err != nil {
		return wire.Target{}, err
	}
	driver, t, address, err := s.openSource(req.TargetSource, key)
	if err != nil {
		return wire.Target{}, err
	}
	defer t.Close()
	ctx, end, err := s.beginChange(ctx)
	if err != nil {
		return wire.Target{}, err
	}
	defer end()
	applyAddress, err := checkApply(ctx, driver, t, req.Apply)
	if err != nil {
		return wire.Target{}, targetError(req.Name, err)
	}
	taken, err := s.takeOver(ctx, t, req)
	if err != nil {
		return wire.Target{}, targetError(req.Name, err)
	}
	if err := t.Setup(ctx, target.Owner{Ledger: s.ledgerID, Name: req.Name}); err != nil {
		return wire.Target{}, targetError(req.Name, err)
	}
	conn := authority.Connection{Name: req.Name, Kind: driver.Kind, Address: address, Source: req.TargetSource, Apply: req.Apply, ApplyAddress: applyAddress}
	conn.Cooperative = driver.Cooperative
	return s.changeTarget(ctx, req.Name, func(st *step) error {
		if taken {
			return st.TakeOverTarget(id, conn)
		}
		return st.AddTarget(id, conn)
	})
}

// checkApply has a target judge an apply URL, if there is one, and returns that without its secrets.
func checkApply(ctx context.Context, driver target.Driver, t target.Target, source wire.TargetSource) (address string, _ error) {
	if source == (wire.TargetSource{}) {
		return "", nil
	}
	applier, ok := t.(target.Applier)
	if !ok {
		return "", fence.Errorf(fence.Invalid, "A %s target has no use for an apply URL. Leave it out.", driver.Kind)
	}
	url, err := readSource(source)
	if err != nil {
		return "", fence.Errorf(fence.Invalid, "apply: %s", fence.DetailOf(err))
	}
	return driver.Redact(url), applier.CheckApply(ctx, url)
}

// RemoveTarget uninstalls the fence from a target that protects nothing, and forgets it.
func (s *Server) RemoveTarget(ctx context.Context, id auth.Identity, name string) (wire.Target, error) {
	mayRemove := func(st *step) (wire.Target, error) { return st.MayRemoveTarget(id, name) }
	if _, err := read(s, ctx, id, mayRemove); err != nil {
		return wire.Target{}, err
	}
	ctx, end, err := s.beginChange(ctx)
	if err != nil {
		return wire.Target{}, err
	}
	defer end()
	view, err := read(s, ctx, id, mayRemove) // again: a protect may have had the turn
	if err != nil {
		return wire.Target{}, err
	}
	if view.State != wire.Retired {
		t, err := s.runners.target(name)
		if err == nil {
			err = s.checkOwner(ctx, t, name)
		}
		if err == nil {
			err = t.Uninstall(ctx)
		}
		if err != nil {
			return wire.Target{}, targetError(name, err)
		}
	}
	_, err = s.changeTarget(ctx, name, func(st *step) error { return st.RemoveTarget(id, name) })
	return view, err
}

// RetireTarget records an operator's word that a target is gone for good.
func (s *Server) RetireTarget(ctx context.Context, id auth.Identity, name string, req wire.RetireRequest) (wire.Target, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Target, error) { return st.RetireTarget(id, name, req.Reason) })
}

// Target returns one target.
func (s *Server) Target(ctx context.Context, id auth.Identity, name string) (wire.Target, error) {
	view, err := read(s, ctx, id, func(st *step) (wire.Target, error) { return st.TargetFor(id, "read", name, authority.Staff...) })
	s.measureRecord(ctx, view)
	return view, err
}

// Targets lists the targets.
func (s *Server) Targets(ctx context.Context, id auth.Identity) (wire.TargetList, error) {
	return read(s, ctx, id, func(st *step) (wire.TargetList, error) { return st.Targets(id) })
}

// reach authorises work on a target and returns its connection.
func (s *Server) reach(ctx context.Context, id auth.Identity, operation, name string, roles ...wire.Role) (wire.Target, target.Target, error) {
	view, err := read(s, ctx, id, func(st *step) (wire.Target, error) { return st.TargetFor(id, operation, name, roles...) })
	if err != nil {
		return view, nil, err
	}
	t, err := s.runners.target(name)
	return view, t, targetError(name, err)
}
