package config

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// placed is a protection in its target's own spelling, with the file's key for it.
type placed struct {
	wire.Protection
	key string
}

func requestFor(resource string, c wire.ProtectionConfig) wire.ProtectRequest {
	return wire.ProtectRequest{Resource: resource, Scope: c.Scope, Mode: c.Mode, Exempt: c.Exempt, ExemptMarked: c.ExemptMarked, Record: c.Record, Ignore: c.Ignore, Omit: c.Omit}
}

func configOf(p wire.Protection) wire.ProtectionConfig {
	c := wire.ProtectionConfig{Scope: p.Scope, Exempt: p.Exempt, ExemptMarked: p.ExemptMarked, Record: p.Record, Ignore: p.Ignore, Omit: p.Omit}
	if p.Mode == wire.Observe {
		c.Mode = p.Mode
	}
	return c
}

func byResource(protections []wire.Protection) map[string]wire.Protection {
	found := map[string]wire.Protection{}
	for _, p := range protections {
		found[p.Resource] = p
	}
	return found
}

// resolve has a target check the file's protections. It does not ask about one that the ledger has just as it is written.
func (p *planner) resolve(ctx context.Context, t target.Target, name string, file map[string]wire.ProtectionConfig, old authority.TargetSetup) (wanted []placed, _ error) {
	have, keys := byResource(old.Protections), map[string]string{}
	var changed []wire.Protection
	add := func(key string, request wire.ProtectRequest) error {
		protection, err := authority.ValidProtection(request)
		if err == nil && !reflect.DeepEqual(protection, have[protection.Resource]) {
			if protection, err = t.Plan(ctx, protection); unknown(err) {
				return err
			}
		}
		if other, twice := keys[protection.Resource]; err == nil && twice {
			err = invalid("%q and %q are both %s; keep one", other, key, protection.Resource)
		}
		if p.mistake(err, "targets", name, "protections", key) {
			return nil
		}
		keys[protection.Resource], wanted = key, append(wanted, placed{protection, key})
		if protectionDetails(true, have[protection.Resource], protection) != nil {
			changed = append(changed, protection)
		}
		return nil
	}
	catalog, lists := t.(target.Catalog)
	var schemas []string
	for _, key := range sortedKeys(file) {
		if lists && strings.HasSuffix(key, ".*") {
			schemas = append(schemas, key)
		} else if err := add(key, requestFor(key, file[key])); err != nil {
			return nil, err
		}
	}
	for _, key := range schemas {
		_, tables, err := catalog.Tables(ctx, key)
		if err == nil && (len(tables) == 0 || file[key].Scope == "") {
			err = invalid(`%s needs a scope, and a schema that has tables, written as in SQL: public.* or "Sales".*`, key)
		}
		if unknown(err) {
			return nil, err
		} else if p.mistake(err, "targets", name, "protections", key) {
			continue
		}
		for _, table := range tables {
			if keys[table.Resource] != "" {
				continue
			}
			request := requestFor(table.Resource, file[key])
			request.Scope = strings.TrimSuffix(request.Scope, "/") + "/" + target.LiteralSegment(table.Name)
			if err := add(key, request); err != nil {
				return nil, err
			}
		}
	}
	if !lists || len(changed) == 0 || len(p.plan.Mistakes) > 0 {
		return wanted, nil
	}
	var all []wire.Protection
	for _, w := range wanted {
		all = append(all, w.Protection)
	}
	warnings, err := catalog.Warnings(ctx, changed, all)
	p.plan.Warnings = append(p.plan.Warnings, warnings...)
	return wanted, err
}

// protections adds the steps from a target's protections to the wanted ones.
func (p *planner) protections(old authority.TargetSetup, name string, wanted []placed) {
	have, interrupted := byResource(old.Protections), byResource(old.Interrupted)
	left := byResource(slices.Concat(old.Interrupted, old.Protections))
	for _, w := range wanted {
		delete(left, w.Resource)
	}
	// A target takes no other change until an interrupted one has been made again.
	var unfinished []string
	for _, resource := range sortedKeys(left) {
		step := wire.ConfigStep{Op: wire.StepRemove, Kind: wire.ConfigProtection, Target: name, Name: resource,
			Weakens: []string{"anyone can write it without a grant, and no hold covers it"}}
		if _, first := interrupted[resource]; first {
			p.plan.Steps, unfinished = append(p.plan.Steps, step), append(unfinished, resource)
		} else {
			p.removals = append(p.removals, step)
		}
	}
	p.warnOfUnfinished(name, unfinished)
	later := func(resource string) int { return map[bool]int{true: 1}[interrupted[resource].Resource == ""] }
	slices.SortStableFunc(wanted, func(a, b placed) int { return later(a.Resource) - later(b.Resource) })
	for _, w := range wanted {
		before, exists := have[w.Resource]
		step := wire.ConfigStep{
			Kind: wire.ConfigProtection, Target: name, Name: w.Resource, Path: []string{"targets", name, "protections", w.key},
			Details: protectionDetails(exists, before, w.Protection), Protect: new(requestFor(w.Resource, configOf(w.Protection))),
		}
		if exists {
			step.Weakens = protectionWeakens(before, w.Protection)
		}
		if later(w.Resource) == 0 {
			step.Details = append(step.Details, "its last change was interrupted, and is made again")
		}
		p.step(exists, step)
	}
	if count := len(wanted) + len(left); count > authority.MaxProtections {
		p.mistake(invalid("with those that the server has, that makes %d protections; the limit is %d", count, authority.MaxProtections), "targets", name)
	}
}

// warnOfUnfinished warns of interrupted changes to resources that the file does not name. Without --prune they would pass for kept.
func (p *planner) warnOfUnfinished(name string, resources []string) {
	if len(resources) == 0 {
		return
	}
	which := resources[0]
	if len(resources) > 1 {
		which += fmt.Sprintf(" and %d more", len(resources)-1)
	}
	p.plan.Warnings = append(p.plan.Warnings, wire.Finding{
		Severity: wire.Note, Check: "interrupted", Resource: name, Fix: "Apply the file with --prune, or name each in it.",
		Detail: "A change to " + which + ", which the file does not name, was interrupted. The fence may be missing there, and no other protection can change.",
	})
}

func protectionDetails(exists bool, old, want wire.Protection) []string {
	if old.Mode == "" {
		old.Mode = wire.Enforce
	}
	return details(exists, setting{"scope", old.Scope, want.Scope}, setting{"mode", old.Mode, want.Mode},
		setting{"exempt", old.Exempt, want.Exempt}, setting{"exempt_marked", old.ExemptMarked, want.ExemptMarked},
		setting{"record", old.Record, want.Record}, setting{"ignore", old.Ignore, want.Ignore}, setting{"omit", old.Omit, want.Omit})
}

func protectionWeakens(old, want wire.Protection) (ways []string) {
	each := func(names []string, format string) {
		for _, name := range names {
			ways = append(ways, fmt.Sprintf(format, name))
		}
	}
	if want.Mode == wire.Observe && old.Mode != wire.Observe {
		ways = append(ways, "observe mode rejects no write")
	}
	if want.Scope != old.Scope {
		ways = append(ways, "holds and policies on "+old.Scope+" may no longer cover it")
	}
	each(without(want.Exempt, old.Exempt), "%s writes without a grant, also under a hold")
	each(without(want.ExemptMarked, old.Exempt, old.ExemptMarked), "%s writes without a grant when it marks itself, also under a hold")
	switch {
	case old.Record && !want.Record:
		ways = append(ways, "later changes are not recorded, and cannot be undone")
	case old.Record:
		each(without(want.Omit, old.Omit), "changes to the column %s cannot be undone")
		each(without(want.Ignore, old.Ignore, old.Omit), "an undo can overwrite other people's changes to the column %s")
	}
	return ways
}
