package server

import (
	"cmp"
	"context"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// ChangeProtections makes or removes many protections as one change. Each change has the target
// inspect all its tables, so hundreds of single requests would take minutes.
//
// It stops at the first that fails. Holds on all of them are partial until the change ends, and
// waiting for one busy table after another would keep them so for a minute.
func (s *Server) ChangeProtections(ctx context.Context, id auth.Identity, name string, req wire.ProtectionChanges) (wire.Protected, error) {
	ctx, cancel := context.WithTimeout(ctx, protectTimeout)
	defer cancel()
	r, err := s.beginProtecting(ctx, id, "protect", name)
	if err != nil {
		return wire.Protected{}, err
	}
	r.stopAtFailure = true
	switch count := len(req.Protect) + len(req.Unprotect); {
	case (len(req.Protect) == 0) == (len(req.Unprotect) == 0):
		return wire.Protected{}, fence.Errorf(fence.Invalid, "Give either protect or unprotect, with at least one item.")
	case count > wire.MaxProtectionChanges:
		return wire.Protected{}, fence.Errorf(fence.TooLarge, "The request has %d items; the limit is %d.", count, wire.MaxProtectionChanges)
	case len(req.Protect) > 0:
		return r.protectEach(ctx, req.Protect)
	}
	return r.unprotectEach(ctx, req.Unprotect)
}

func (r *protecting) protectEach(ctx context.Context, requests []wire.ProtectRequest) (wire.Protected, error) {
	var wanted []replacement
	for _, req := range requests {
		if req.Print || req.DryRun {
			return wire.Protected{}, fence.Errorf(fence.Invalid, "print and dry_run work only in a request for one resource. Nothing was changed.")
		}
		chosen, err := r.choose(ctx, req)
		if err = targetError(r.view.Name, err); err != nil {
			return wire.Protected{}, fence.Errorf(cmp.Or(fence.CodeOf(err), fence.Unavailable), "Nothing was changed, because of %.200q: %s", req.Resource, fence.DetailOf(err))
		}
		for _, w := range chosen {
			if slices.ContainsFunc(wanted, func(other replacement) bool { return other.Resource == w.Resource }) {
				return wire.Protected{}, fence.Errorf(fence.Invalid, "%s is named twice. Nothing was changed.", w.Resource)
			}
			wanted = append(wanted, w)
		}
	}
	return r.install(ctx, wanted, wire.ProtectRequest{})
}

func (r *protecting) unprotectEach(ctx context.Context, resources []string) (wire.Protected, error) {
	var chosen []wire.Protection
	seen := map[string]bool{}
	for _, resource := range resources {
		named, err := r.existing(ctx, resource)
		if err != nil {
			return wire.Protected{}, err
		}
		for _, p := range named {
			if !seen[p.Resource] {
				seen[p.Resource], chosen = true, append(chosen, p)
			}
		}
	}
	done, err := r.apply(ctx, chosen, true, wire.ProtectRequest{})
	return r.finish(done, len(chosen), err)
}
