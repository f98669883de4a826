package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// replacement is a protection to install, and the one that its table has now, if any.
type replacement struct {
	wire.Protection
	old wire.Protection
	// current is old with the names that its table, columns and logins have now.
	current wire.Protection
	// repair says that it keeps old's settings.
	repair bool
	// namesMode says that its request gave a mode.
	namesMode bool
}

// choose works out the protections that a request asks for.
func (r *protecting) choose(ctx context.Context, req wire.ProtectRequest) ([]replacement, error) {
	// A repair takes its scope and its record from the ledger, and is checked again with those.
	checked := req
	if req.Scope == "" {
		checked.Scope, checked.Record = "any", true
	}
	catalog, whole := r.catalogFor(req.Resource)
	if whole && req.Scope == "/" {
		checked.Scope = "any"
	}
	p, err := authority.ValidProtection(checked)
	if err != nil {
		return nil, err
	}
	if r.current == nil {
		if r.current, err = target.Follow(ctx, r.target, r.known); err != nil {
			return nil, err
		}
	}
	switch {
	case req.Scope == "":
		return r.repairs(ctx, req)
	case whole:
		return r.unprotected(ctx, catalog, req)
	}
	if p, err = r.target.Plan(ctx, p); err != nil {
		return nil, err
	}
	chosen := replacement{Protection: p, namesMode: req.Mode != ""}
	if i := slices.IndexFunc(r.current, func(q wire.Protection) bool { return q.Resource == p.Resource }); i >= 0 {
		chosen.old, chosen.current = r.known[i], r.current[i]
	}
	return []replacement{chosen}, nil
}

// catalogFor returns the target's catalog if resource is a pattern for all the tables of a schema.
func (r *protecting) catalogFor(resource string) (_ target.Catalog, whole bool) {
	catalog, ok := r.target.(target.Catalog)
	return catalog, ok && strings.HasSuffix(resource, ".*")
}

// unprotected gives each of a schema's tables that has no protection a scope of its own, beneath the request's.
func (r *protecting) unprotected(ctx context.Context, catalog target.Catalog, req wire.ProtectRequest) (chosen []replacement, _ error) {
	_, tables, err := catalog.Tables(ctx, req.Resource)
	if err != nil {
		return nil, err
	}
	if len(tables) == 0 {
		return nil, fence.Errorf(fence.Invalid, "No table matches %.200q. Give a schema's name as in SQL, such as public.* or \"Sales\".*", req.Resource)
	}
	protected := map[string]bool{}
	for i, p := range r.known {
		protected[r.current[i].Resource] = slices.ContainsFunc(r.view.Protections, func(q wire.Protection) bool { return q.Resource == p.Resource })
	}
	prefix := strings.TrimSuffix(req.Scope, "/")
	for _, table := range tables {
		if protected[table.Resource] {
			continue
		}
		req.Resource, req.Scope = table.Resource, prefix+"/"+target.LiteralSegment(table.Name)
		p, err := authority.ValidProtection(req)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, replacement{Protection: p})
	}
	if total := len(chosen) + len(r.view.Protections); total > authority.MaxProtections {
		return nil, fence.Errorf(fence.TooLarge, "Nothing was changed: %s would have %d protections, and the limit is %d.", r.view.Name, total, authority.MaxProtections)
	}
	return chosen, nil
}

// repairs returns the protections that a request names, by their old or their present names, with its settings added.
func (r *protecting) repairs(ctx context.Context, req wire.ProtectRequest) (chosen []replacement, _ error) {
	named, err := r.matcher(ctx, req.Resource)
	if err != nil {
		return nil, err
	}
	for i, old := range r.known {
		if !named(old.Resource) && !named(r.current[i].Resource) {
			continue
		}
		p, err := authority.ValidProtection(added(r.current[i], req))
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, replacement{Protection: p, old: old, current: r.current[i], repair: true, namesMode: req.Mode != ""})
	}
	if len(chosen) == 0 {
		return nil, fence.Errorf(fence.Invalid, "scope is missing, and %s has no protection of %.200q to repair. Give one with --scope.", r.view.Name, req.Resource)
	}
	return chosen, nil
}

// added returns a request for a protection with another request's settings added. A name that it gives leaves the opposite list.
func added(p wire.Protection, req wire.ProtectRequest) wire.ProtectRequest {
	return wire.ProtectRequest{
		Resource: p.Resource, Scope: p.Scope, Mode: cmp.Or(req.Mode, p.Mode), Record: p.Record || req.Record,
		Exempt: append(without(p.Exempt, req.ExemptMarked), req.Exempt...), ExemptMarked: append(without(p.ExemptMarked, req.Exempt), req.ExemptMarked...),
		Ignore: append(without(p.Ignore, req.Omit), req.Ignore...), Omit: append(without(p.Omit, req.Ignore), req.Omit...),
	}
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

// matcher returns a test for the resources that a request names. An exact name works even when the resource is gone.
func (r *protecting) matcher(ctx context.Context, resource string) (func(string) bool, error) {
	if err := authority.ValidKey("resource", resource, target.MaxURLBytes); err != nil {
		return func(string) bool { return false }, nil //nolint:nilerr // nothing has such a name
	}
	if catalog, whole := r.catalogFor(resource); whole {
		prefix, _, err := catalog.Tables(ctx, resource)
		return func(other string) bool { return strings.HasPrefix(other, prefix) }, err
	}
	if !slices.ContainsFunc(r.known, func(p wire.Protection) bool { return p.Resource == resource }) {
		planned, err := r.target.Plan(ctx, wire.Protection{Resource: resource, Scope: "any", Mode: wire.Enforce})
		if err = targetError(r.view.Name, err); fence.CodeOf(err) == fence.Unavailable {
			return nil, err
		} else if err == nil {
			resource = planned.Resource
		}
	}
	return func(other string) bool { return other == resource }, nil
}

// removes says in sentences which of the old protection's settings end. An observe mode counts unless the request named a mode.
func (w replacement) removes() (sentences []string) {
	say := func(names []string, format string) {
		for _, name := range names {
			sentences = append(sentences, w.Resource+": "+fmt.Sprintf(format, name))
		}
	}
	logins := func(p wire.Protection) []string { return slices.Concat(p.Exempt, p.ExemptMarked) }
	if len(logins(w.current)) < len(logins(w.old)) {
		say(without(logins(w.old), logins(w.current)), "the exemption of %s, which is no longer a login.")
	}
	say(without(w.current.Exempt, logins(w.Protection)), "the exemption of %s, whose writes will then need a grant (--exempt).")
	say(without(w.current.ExemptMarked, logins(w.Protection)), "the exemption of %s when marked, whose writes will then need a grant (--exempt-marked).")
	if w.Record {
		say(without(w.current.Omit, w.Omit), "the omission of the column %s, whose values will then be recorded (--omit).")
		say(without(w.current.Ignore, slices.Concat(w.Ignore, w.Omit)), "ignoring the column %s, which can then make an undo conflict (--ignore).")
	} else if w.current.Record {
		sentences = append(sentences, w.Resource+": the record, so later changes cannot be undone (--record).")
	}
	if w.current.Mode == wire.Observe && w.Mode != wire.Observe && !w.namesMode {
		sentences = append(sentences, w.Resource+": observe mode, so writes without a grant will be rejected (--mode observe).")
	}
	return sentences
}
