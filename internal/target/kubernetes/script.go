package kubernetes

import (
	"context"
	"slices"

	"github.com/picket/picket/wire"
)

const applyAdvice = `Apply with kubectl apply -f -, then run picket protect without --print-yaml.

One binding has no subjects. Picket adds the grants' accounts to it once the API server
applies the policy, which takes about a second. Until then no grant can write the object.`

// Script returns YAML for kubectl apply, or with remove for kubectl delete.
func (t *Target) Script(ctx context.Context, protection wire.Protection, remove bool) (string, error) {
	if remove {
		return t.removalScript(ctx, protection)
	}
	p, err := t.resolve(ctx, protection)
	if err != nil {
		return "", err
	}
	s, err := t.load(ctx)
	if err != nil {
		return "", err
	}
	if err := t.refuseStalls(ctx, s, p); err != nil {
		return "", err
	}
	self, err := t.whoAmI(ctx)
	if err != nil {
		return "", err
	}
	access := t.accessManifests(p)
	delete(access[1].Object, "subjects") // kubectl apply leaves alone a field that the YAML lacks
	return render(applyAdvice, slices.Concat(t.guardManifests(p), access, t.serverManifests(p, self)))
}

func (t *Target) removalScript(ctx context.Context, protection wire.Protection) (string, error) {
	p, err := t.locate(ctx, protection)
	if err != nil {
		return "", err
	}
	manifests := t.manifests(p)
	slices.Reverse(manifests)
	// Picket has a role of its own only where YAML was applied, and kubectl delete fails on what is absent.
	for _, m := range t.serverManifests(p, "") {
		live, err := t.fetch(ctx, m)
		if err != nil {
			return "", err
		}
		if live != nil {
			manifests = append(manifests, m)
		}
	}
	for _, m := range manifests {
		m.SetAnnotations(nil)
		m.Object = tree{"apiVersion": m.GetAPIVersion(), "kind": m.GetKind(), "metadata": m.Object["metadata"]}
	}
	return render("Delete with kubectl delete -f -, then run picket unprotect without --print-yaml.", manifests)
}
