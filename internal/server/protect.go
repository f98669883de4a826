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

// protection is a change to one resource's protection.
type protection struct {
	view   wire.Target
	target target.Target
	wire.Protection
	remove bool
}

// Protect ties a table or object to scopes.
func (s *Server) Protect(ctx context.Context, id auth.Identity, name string, req wire.ProtectRequest) (wire.Protected, error) {
	view, t, err := s.reach(ctx, id, "protect", name, wire.Admin)
	if err != nil {
		return wire.Protected{}, err
	}
	p, err := authority.ValidProtection(req)
	if err != nil {
		return wire.Protected{}, err
	}
	planning, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	if p, err = t.Plan(planning, p); err != nil {
		return wire.Protected{}, targetError(name, err)
	}
	return s.applyProtection(planning, id, protection{view: view, target: t, Protection: p}, req.Print)
}

// Unprotect removes a protection.
func (s *Server) Unprotect(ctx context.Context, id auth.Identity, name string, req wire.ProtectRequest) (wire.Protected, error) {
	view, t, err := s.reach(ctx, id, "unprotect", name, wire.Admin)
	if err != nil {
		return wire.Protected{}, err
	}
	known, err := read(s, ctx, id, func(st *step) ([]wire.Protection, error) { return st.Protections(name), nil })
	if err != nil {
		return wire.Protected{}, err
	}
	planning, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	find := func(resource string) int {
		return slices.IndexFunc(known, func(p wire.Protection) bool { return p.Resource == resource })
	}
	// The exact name works even when the resource is gone; for another spelling, ask the target.
	i := find(req.Resource)
	if i < 0 && authority.ValidKey("resource", req.Resource, target.MaxURLBytes) == nil {
		planned, err := t.Plan(planning, wire.Protection{Resource: req.Resource, Scope: "any", Mode: wire.Enforce})
		if err = targetError(name, err); fence.CodeOf(err) == fence.Unavailable {
			return wire.Protected{}, err
		} else if err == nil {
			i = find(planned.Resource)
		}
	}
	if i < 0 {
		return wire.Protected{}, fence.Errorf(fence.NotFound, "%s does not protect %.200q. See what it protects: picket target show %s", name, req.Resource, name)
	}
	return s.applyProtection(planning, id, protection{view: view, target: t, Protection: known[i], remove: true}, req.Print)
}

// applyProtection changes the target between two changes to the ledger. After the
// first, the target has the open grants, so no healthy worker is rejected, and holds
// there are partial; only the second lets a hold rely on the protection.
func (s *Server) applyProtection(ctx context.Context, id auth.Identity, p protection, printOnly bool) (wire.Protected, error) {
	name := p.view.Name
	if printOnly {
		script, err := target.Script(ctx, p.target, p.Protection, p.remove)
		return wire.Protected{Target: p.view, Script: script}, targetError(name, err)
	}
	ctx, end, err := s.beginChange(ctx)
	if err != nil {
		return wire.Protected{}, err
	}
	defer end()
	view, err := s.changeTarget(ctx, name, func(st *step) error { return st.BeginProtection(id, name, p.Protection) })
	if err != nil {
		return wire.Protected{}, err
	}
	result, failure := authority.Protected, error(nil)
	switch {
	case p.remove:
		result, failure = authority.Unprotected, p.target.Unprotect(ctx, p.Protection)
	case view.State != wire.Ready && view.State != wire.Obstructed:
		failure = fence.Errorf(fence.Unavailable, "Nothing was protected, because the target %s is %s: %s.", name, view.State, view.Detail)
	default:
		failure = p.target.Protect(ctx, p.Protection)
	}
	if failure != nil {
		result = authority.Abandoned
	}
	view, err = s.changeTarget(ctx, name, func(st *step) error {
		st.EndProtection(id, name, result)
		return nil
	})
	if failure != nil {
		return wire.Protected{}, targetError(name, failure)
	}
	return wire.Protected{Target: view}, err
}
