package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	// protectStep is how many protections one change to the ledger carries.
	protectStep = 100
	// protectStepTime is how long a step begins new protections. The rest of [setupTimeout] is for the last that it began.
	protectStepTime = setupTimeout / 2
	// protectTimeout bounds the time in which a request begins new steps. Clients wait five minutes.
	protectTimeout = 3 * time.Minute
	// maxFailuresNamed bounds the resources that one error names.
	maxFailuresNamed = 5
)

// protecting is one request to change what a target protects.
type protecting struct {
	s      *Server
	id     auth.Identity
	view   wire.Target
	target target.Target
	// known are the ledger's protections, with those first whose change was interrupted.
	known []wire.Protection
	// current has the same with the names that they have at the target now, once that has been asked.
	current []wire.Protection
	// failures are of single resources, which stop the others only with stopAtFailure.
	failures      []failure
	stopAtFailure bool
	reply         wire.Protected
}

// errNotTried is the result of the protections that a step did not reach.
var errNotTried = errors.New("not tried")

type failure struct {
	resource string
	err      error
}

func (s *Server) beginProtecting(ctx context.Context, id auth.Identity, operation, name string) (*protecting, error) {
	view, t, err := s.reach(ctx, id, operation, name, wire.Admin)
	if err != nil {
		return nil, err
	}
	if err := s.checkOwner(ctx, t, name); err != nil {
		return nil, err
	}
	known, err := read(s, ctx, id, func(st *step) ([]wire.Protection, error) { return st.Protections(name), nil })
	return &protecting{s: s, id: id, view: view, target: t, known: known}, err
}

// Protect ties a table or object to scopes, or each table of a schema. Without a scope it repairs their protections.
func (s *Server) Protect(ctx context.Context, id auth.Identity, name string, req wire.ProtectRequest) (wire.Protected, error) {
	ctx, cancel := context.WithTimeout(ctx, protectTimeout)
	defer cancel()
	r, err := s.beginProtecting(ctx, id, "protect", name)
	if err != nil {
		return wire.Protected{}, err
	}
	wanted, err := r.choose(ctx, req)
	if err != nil {
		return wire.Protected{}, targetError(name, err)
	}
	return r.install(ctx, wanted, req)
}

// install plans the wanted protections and installs them, and then removes those under their tables' old names.
func (r *protecting) install(ctx context.Context, wanted []replacement, req wire.ProtectRequest) (wire.Protected, error) {
	asked := len(wanted) + len(r.failures)
	var planned []wire.Protection
	renamed := map[string]wire.Protection{}
	for _, w := range wanted {
		p, err := r.target.Plan(ctx, w.Protection)
		if err != nil {
			r.failures = append(r.failures, failure{w.Resource, err})
			continue
		}
		planned = append(planned, p)
		r.reply.Removed = append(r.reply.Removed, w.removes()...)
		if w.repair && w.old.Resource != p.Resource {
			renamed[p.Resource] = w.old
		} else if w.old.Resource != "" && w.old.Resource != p.Resource {
			r.warn("renamed", p.Resource, "It was protected as "+w.old.Resource+", and holds there are partial while Picket looks for that name.", "Unprotect "+w.old.Resource+".")
		}
	}
	if catalog, ok := r.target.(target.Catalog); ok && len(planned) > 0 {
		warnings, err := catalog.Warnings(ctx, planned, r.known)
		if err != nil {
			return wire.Protected{}, targetError(r.view.Name, err)
		}
		r.reply.Warnings = append(r.reply.Warnings, warnings...)
	}
	done, err := r.apply(ctx, planned, false, req)
	var oldNames []wire.Protection
	for _, resource := range done {
		if old, ok := renamed[resource]; ok {
			oldNames = append(oldNames, old)
		}
	}
	if err == nil {
		_, err = r.apply(ctx, oldNames, true, req)
	}
	return r.finish(done, asked, err)
}

func (r *protecting) warn(check, resource, detail, fix string) {
	r.reply.Warnings = append(r.reply.Warnings, wire.Finding{Severity: wire.Note, Check: check, Resource: resource, Detail: detail, Fix: fix})
}

// Unprotect removes a protection, or those of a schema.
func (s *Server) Unprotect(ctx context.Context, id auth.Identity, name string, req wire.ProtectRequest) (wire.Protected, error) {
	ctx, cancel := context.WithTimeout(ctx, protectTimeout)
	defer cancel()
	r, err := s.beginProtecting(ctx, id, "unprotect", name)
	if err != nil {
		return wire.Protected{}, err
	}
	chosen, err := r.existing(ctx, req.Resource)
	if err != nil {
		return wire.Protected{}, err
	}
	done, err := r.apply(ctx, chosen, true, req)
	return r.finish(done, len(chosen), err)
}

// existing returns the protections that a resource or a pattern names, of which there must be one.
func (r *protecting) existing(ctx context.Context, resource string) ([]wire.Protection, error) {
	named, err := r.matcher(ctx, resource)
	if err != nil {
		return nil, targetError(r.view.Name, err)
	}
	chosen := slices.DeleteFunc(slices.Clone(r.known), func(p wire.Protection) bool { return !named(p.Resource) })
	if len(chosen) == 0 {
		return nil, fence.Errorf(fence.NotFound, "%s does not protect %.200q. See what it protects: picket target show %[1]s", r.view.Name, resource)
	}
	return chosen, nil
}

// finish returns the reply, or an error that names the resources that failed.
func (r *protecting) finish(done []string, asked int, err error) (wire.Protected, error) {
	switch {
	case err != nil && len(done) > 0:
		return wire.Protected{}, fence.Errorf(cmp.Or(fence.CodeOf(err), fence.Unavailable), "%d of %d resources are done; run the command again for the rest. %s", len(done), asked, fence.DetailOf(err))
	case err != nil:
		return wire.Protected{}, err
	case len(r.failures) == 0:
		r.reply.Target, r.reply.Resources = r.view, done
		return r.reply, nil
	}
	first := targetError(r.view.Name, r.failures[0].err)
	if asked == 1 {
		return wire.Protected{}, first
	}
	if r.stopAtFailure {
		return wire.Protected{}, fence.Errorf(fence.CodeOf(first), "%d of %d resources are done, and then %s failed: %s", len(done), asked, r.failures[0].resource, fence.DetailOf(first))
	}
	var named []string
	for _, f := range r.failures[:min(len(r.failures), maxFailuresNamed)] {
		named = append(named, fmt.Sprintf("%s: %s", f.resource, strings.TrimSuffix(fence.DetailOf(f.err), ".")))
	}
	return wire.Protected{}, fence.Errorf(fence.CodeOf(first), "%d of %d resources failed, and the others did not. %s.", len(r.failures), asked, strings.Join(named, ". "))
}

// apply installs or removes protections, or only pretends to if the request says so. It returns those for which that worked.
func (r *protecting) apply(ctx context.Context, protections []wire.Protection, remove bool, req wire.ProtectRequest) (done []string, _ error) {
	for len(protections) > 0 && (!r.stopAtFailure || len(r.failures) == 0) {
		if ctx.Err() != nil {
			return done, fence.Errorf(fence.Unavailable, "The request ran out of time before %s. Long transactions may be using the earlier ones.", protections[0].Resource)
		}
		step := protections[:min(len(protections), protectStep)]
		failures := make([]error, len(step))
		var err error
		if req.Print {
			for i, p := range step {
				var script string
				script, failures[i] = target.Script(ctx, r.target, p, remove)
				r.reply.Script += script
			}
		} else if !req.DryRun {
			if failures, err = r.change(ctx, step, remove); err != nil {
				return done, err
			}
		}
		for i, p := range step {
			if errors.Is(failures[i], errNotTried) {
				break
			}
			if protections = protections[1:]; failures[i] != nil {
				r.failures = append(r.failures, failure{p.Resource, failures[i]})
			} else {
				done = append(done, p.Resource)
			}
		}
	}
	return done, nil
}

// change changes the target between two changes to the ledger. After the first, the
// target has the open grants, so no healthy worker is rejected, and holds there are
// partial; only the second lets a hold rely on the protections.
func (r *protecting) change(ctx context.Context, protections []wire.Protection, remove bool) (failures []error, err error) {
	name := r.view.Name
	ctx, end, err := r.s.beginChange(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	var interrupted []string
	view, err := r.s.changeTarget(ctx, name, func(st *step) error {
		interrupted = st.Interrupted(name)
		return st.BeginProtection(r.id, name, protections...)
	})
	if err != nil {
		return nil, err
	}
	result := authority.Protected
	var refusal error
	switch {
	case remove:
		result = authority.Unprotected
		failures = r.each(ctx, protections, r.target.Unprotect)
	case view.State != wire.Ready && view.State != wire.Obstructed:
		refusal = fence.Errorf(fence.Unavailable, "Nothing was protected, because the target %s is %s: %s.", name, view.State, view.Detail)
		failures = slices.Repeat([]error{refusal}, len(protections))
	default:
		failures = r.each(ctx, protections, r.target.Protect)
	}
	byResult := map[string][]wire.Protection{}
	for i, p := range protections {
		switch {
		case failures[i] == nil:
			byResult[result] = append(byResult[result], p)
		case errors.Is(failures[i], errNotTried) && slices.Contains(interrupted, p.Resource):
			// It stays interrupted, since the target may still have half of the earlier change.
		default:
			byResult[authority.Abandoned] = append(byResult[authority.Abandoned], p)
		}
	}
	r.view, err = r.s.changeTarget(ctx, name, func(st *step) error {
		st.EndProtection(r.id, name, authority.Abandoned, byResult[authority.Abandoned]...)
		st.EndProtection(r.id, name, result, byResult[result]...)
		return nil
	})
	if len(byResult[result]) == 0 { // their own errors say more
		return failures, refusal
	}
	return failures, err
}

// each changes the protections at the target in order, and returns the result for each. It always tries the first.
func (r *protecting) each(ctx context.Context, protections []wire.Protection, change func(context.Context, wire.Protection) error) []error {
	results := slices.Repeat([]error{errNotTried}, len(protections))
	_, began := r.s.cfg.Clock.Now()
	for i, p := range protections {
		results[i] = change(ctx, p)
		if _, now := r.s.cfg.Clock.Now(); now-began > protectStepTime || results[i] != nil && r.stopAtFailure {
			break
		}
	}
	return results
}

// Suggest proposes a scope for each table of a target that has no protection.
func (s *Server) Suggest(ctx context.Context, id auth.Identity, name string) (wire.Suggestions, error) {
	view, t, err := s.reach(ctx, id, "target suggest", name, authority.Staff...)
	if err != nil {
		return wire.Suggestions{}, err
	}
	catalog, ok := t.(target.Catalog)
	if !ok {
		return wire.Suggestions{}, fence.Errorf(fence.Invalid, "Picket suggests scopes only for a PostgreSQL target, and %s is a %s one.", name, view.Kind)
	}
	ctx, cancel := context.WithTimeout(ctx, protectTimeout)
	defer cancel()
	suggestions, err := catalog.Suggest(ctx, view.Protections)
	return wire.Suggestions{Target: name, Suggestions: append([]wire.Suggestion{}, suggestions...)}, targetError(name, err)
}
