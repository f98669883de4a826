package server

import (
	"context"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// takeOver makes a copy of another installation's target this one's, if the request asks for that.
func (s *Server) takeOver(ctx context.Context, t target.Target, req wire.TargetRequest) (taken bool, err error) {
	var original string
	copyable, ok := t.(target.Copyable)
	switch hasOriginal := req.Original != (wire.TargetSource{}); {
	case !req.TakeOver && hasOriginal:
		return false, fence.Errorf(fence.Invalid, "original is only read to take over a copy of it, so it needs take_over (--take-over-copy) too")
	case !req.TakeOver:
		return false, nil
	case !ok:
		return false, fence.Errorf(fence.Invalid, "Only a copy of a PostgreSQL target can be taken over. Run picket target uninstall on this one, and add it again.")
	case hasOriginal:
		if original, err = readSource(req.Original); err != nil {
			return false, fence.Errorf(fence.Invalid, "original: %s", fence.DetailOf(err))
		}
	}
	return copyable.TakeOver(ctx, target.Owner{Ledger: s.ledgerID, Name: req.Name}, original)
}

// adopt gives a copy that was taken over the protections that it came with. Where this ledger has
// its own for a table, from an earlier copy, that one is installed instead.
func (s *Server) adopt(ctx context.Context, id auth.Identity, name string) (wire.Target, error) {
	ctx, cancel := context.WithTimeout(ctx, protectTimeout)
	defer cancel()
	r, err := s.beginProtecting(ctx, id, "protect", name)
	if err != nil {
		return wire.Target{}, err
	}
	copyable, ok := r.target.(target.Copyable)
	if !ok {
		return r.view, nil
	}
	installed, err := copyable.Installed(ctx)
	if err != nil {
		return wire.Target{}, targetError(name, err)
	}
	installed = slices.DeleteFunc(installed, func(p wire.Protection) bool {
		return slices.ContainsFunc(r.known, func(own wire.Protection) bool { return own.Resource == p.Resource })
	})
	all := slices.Concat(r.known, installed)
	current, err := target.Follow(ctx, r.target, all)
	if err != nil {
		return wire.Target{}, targetError(name, err)
	}
	var wanted []replacement
	for i, old := range all {
		if old.Scope == "" {
			r.failures = append(r.failures, failure{old.Resource, fence.Errorf(fence.Invalid,
				"%s has the fence's triggers, but their settings did not come with the copy. Protect it with --scope.", old.Resource)})
		} else if p, err := authority.ValidProtection(added(current[i], wire.ProtectRequest{})); err != nil {
			r.failures = append(r.failures, failure{old.Resource, err})
		} else {
			wanted = append(wanted, replacement{Protection: p, old: old, current: current[i], repair: true})
		}
	}
	reply, err := r.install(ctx, wanted, wire.ProtectRequest{})
	if err != nil {
		return wire.Target{}, fence.Errorf(fence.CodeOf(err), "The copy is now the target %s, but not every protection came with it. %s", name, fence.DetailOf(err))
	}
	return reply.Target, nil
}

// checkOwner keeps a change from reaching another installation's fence, as it would if a staging target's URL came to name production.
func (s *Server) checkOwner(ctx context.Context, t target.Target, name string) error {
	copyable, ok := t.(target.Copyable)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	return targetError(name, copyable.CheckOwner(ctx, target.Owner{Ledger: s.ledgerID, Name: name}))
}
