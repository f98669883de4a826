package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

var errNotBiting = errors.New("the API server does not apply its admission policy")

// reloadTime covers the API server's reloading of policies, which it does once a
// second. A policy that was deleted and put back may stop biting that much later.
const reloadTime = 2500 * time.Millisecond

// guard is what is known of an object's policy and binding at some versions of them.
type guard struct {
	resource, versions string
	// problem is empty if both are as Picket wrote them and bite.
	problem string
	// final is false if the problem may pass without either of them changing.
	final bool
	since time.Time
}

// checkGuards returns the problem, if any, with each object's policy. It costs two
// lists of metadata, and more only for what has changed or is failing and due.
func (t *Target) checkGuards(ctx context.Context, s *state, due []string) (map[string]string, error) {
	if len(s.Objects) == 0 {
		return nil, nil
	}
	versions := map[string]string{}
	for _, plural := range []string{policies, bindings} {
		items, err := t.listOwn(ctx, admissionPath+plural)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", plural, err)
		}
		for _, item := range items {
			versions[item.Name] += fmt.Sprintf("%s@%s ", item.UID, item.ResourceVersion)
		}
	}
	t.mu.Lock()
	known := maps.Clone(t.guards)
	t.mu.Unlock()
	var all, stale []*guard
	for resource, o := range s.Objects {
		g, now := known[resource], versions[denial.PolicyName(resource)]+t.probeAnswer(o.protected)
		changed := g.versions != now
		if changed {
			g = guard{resource: resource, versions: now, since: t.now()}
		}
		if changed || !g.final && slices.Contains(due, resource) {
			stale = append(stale, &g)
		}
		all = append(all, &g)
	}
	eachObject(ctx, stale, func(ctx context.Context, g *guard) {
		g.problem, g.final = t.verify(ctx, s.Objects[g.resource].protected)
		g.final = g.final && (g.problem != "" || t.now().Sub(g.since) > reloadTime)
	})
	problems := map[string]string{}
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.guards)
	for _, g := range all {
		t.guards[g.resource], problems[g.resource] = *g, g.problem
	}
	return problems, ctx.Err()
}

func (t *Target) verify(ctx context.Context, p protected) (problem string, final bool) {
	for _, m := range t.guardManifests(p) {
		switch live, err := t.fetch(ctx, m); {
		case err != nil:
			return fmt.Sprintf("the %s cannot be read", m), false
		case live == nil:
			return fmt.Sprintf("the %s is missing; protect the object again", m), true
		case !m.matches(live):
			return fmt.Sprintf("the %s was altered; protect the object again", m), true
		}
	}
	switch err := t.probe(ctx, p); {
	case err == nil || absent(err, p.Name):
		return "", true
	case errors.Is(err, errNotBiting):
		return err.Error(), false
	default:
		return describe(err), false
	}
}

// asProbe returns the query of a dry run that the policy knows as a probe.
func asProbe() url.Values {
	return url.Values{"dryRun": {"All"}, "fieldManager": {probeManager}}
}

// probe makes a dry run that the policy answers whoever sends it.
func (t *Target) probe(ctx context.Context, p protected) error {
	var warnings []string
	err := t.do(ctx, call{method: http.MethodPatch, path: p.path(), contentType: mergePatch, body: tree{}, warnings: &warnings, query: asProbe()})
	answer := t.probeAnswer(p)
	switch {
	case p.Mode == wire.Observe && err == nil && strings.Contains(strings.Join(warnings, " "), answer):
		return nil
	case p.Mode != wire.Observe && err != nil && strings.Contains(err.Error(), answer):
		return nil
	case err == nil || strings.Contains(err.Error(), denial.PolicyName(p.Resource)):
		return errNotBiting
	}
	return err
}

// guarded returns the protections that this target's policies record.
func (t *Target) guarded(ctx context.Context) ([]protected, error) {
	items, err := t.listOwn(ctx, admissionPath+policies)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", policies, err)
	}
	var found []protected
	for _, item := range items {
		var p protected
		if json.Unmarshal([]byte(item.Annotations[protectionKey]), &p) == nil && denial.PolicyName(p.Resource) == item.Name {
			found = append(found, p)
		}
	}
	return found, nil
}
