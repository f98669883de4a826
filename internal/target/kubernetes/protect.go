package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	maxObjects = 256
	// biteTimeout is how long the API server may take to load a policy or a role. It is usually under a second.
	biteTimeout = 20 * time.Second
)

// Protect installs the policy, then the grants' access, then the fence, so that
// no grant ever has access without the policy. Writing the fence last also sends
// any request that was admitted before the policy through admission again.
func (t *Target) Protect(ctx context.Context, protection wire.Protection) (err error) {
	p, err := t.resolve(ctx, protection)
	if err != nil {
		return err
	}
	s, err := t.load(ctx)
	if err != nil {
		return err
	}
	known := s.Objects[p.Resource]
	if known == nil && len(s.Objects) >= maxObjects {
		return fence.Errorf(fence.TooLarge, "This target protects %d objects, which is the limit. Add the cluster again with another namespace.", maxObjects)
	}
	if err := t.refuseStalls(ctx, s, p); err != nil {
		return err
	}
	w := &work{Target: t, p: p, isNew: known == nil}
	defer func() {
		if err != nil && w.isNew {
			err = errors.Join(err, w.undo(ctx))
		}
	}()
	if err := w.install(ctx); err != nil {
		return err
	}
	if w.isNew { // Picket may have been unable to read the object until now
		if err := t.refuseStalls(ctx, s, p); err != nil {
			return err
		}
	}
	if w.changed || known == nil || known.Stray || !reflect.DeepEqual(known.protected, p) {
		if s, err = t.update(ctx, func(s *state) error { s.protect(p); return nil }); err != nil {
			return err
		}
	}
	if s, err = t.settle(ctx, s, []string{p.Resource}); err != nil {
		return err
	}
	if o := s.Objects[p.Resource]; o != nil && !o.Confirmed {
		return fmt.Errorf("%s has no fence: %s", p.Resource, t.trouble(o))
	}
	return nil
}

func (s *state) protect(p protected) {
	known := s.Objects[p.Resource]
	s.Objects[p.Resource] = &object{protected: p, Restored: known != nil && known.Restored}
}

// work is one call of Protect.
type work struct {
	*Target
	p              protected
	isNew, changed bool
	created        []*manifest
}

func (w *work) install(ctx context.Context) error {
	if err := w.applyAll(ctx, w.guardManifests(w.p)); err != nil {
		return err
	}
	if err := w.awaitPolicy(ctx); err != nil {
		return err
	}
	if err := w.applyAll(ctx, w.accessManifests(w.p)); err != nil {
		return err
	}
	return await(ctx, biteTimeout, func() error {
		allowed, err := w.allowed(ctx, w.grantUsers(), w.p.patchPower())
		if err == nil && !allowed {
			err = fmt.Errorf("the cluster does not let grants patch %s, although their role is in place", w.p.Resource)
		}
		return err
	})
}

func (w *work) applyAll(ctx context.Context, manifests []*manifest) error {
	for _, m := range manifests {
		result, err := w.apply(ctx, m)
		if err != nil {
			return err
		}
		if w.changed = w.changed || result != unchanged; result == created {
			w.created = append(w.created, m)
		}
	}
	return nil
}

func (w *work) awaitPolicy(ctx context.Context) error {
	var last error
	// If the policy was just rewritten and the first probe already passes, the API server may
	// still be using a deleted copy. Then wait until it has had time to reload its policies.
	doubted, start := w.changed, time.Now()
	err := await(ctx, biteTimeout, func() error {
		last = w.probe(ctx, w.p)
		switch {
		case errors.Is(last, errNotBiting), apierrors.IsForbidden(last) && len(w.created) == 0: // not loaded yet
			doubted = false
			return last
		case last == nil && doubted && time.Since(start) < reloadTime:
			return errNotBiting
		}
		return nil
	})
	switch err = cmp.Or(err, last); {
	case absent(err, w.p.Name) && w.isNew:
		return errNoObject(w.p)
	case err == nil || absent(err, w.p.Name):
		return nil
	case apierrors.IsForbidden(err):
		return fence.Errorf(fence.Forbidden, "Picket may not patch %s, where it keeps the fence. The cluster said: %v", w.p.Resource, err)
	}
	return fmt.Errorf("%s is not protected: %w", w.p.Resource, err)
}

// undo keeps a failed first protection from leaving the object locked with no record in the ledger.
func (w *work) undo(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	for _, m := range slices.Backward(w.created) {
		if err := w.remove(ctx, m); err != nil {
			return fmt.Errorf("the %s is left behind: %w", m, err)
		}
	}
	return w.forget(ctx, w.p.Resource)
}

// Unprotect needs no discovery, so it works after the object's kind has gone.
func (t *Target) Unprotect(ctx context.Context, protection wire.Protection) error {
	p, err := t.locate(ctx, protection)
	if err != nil {
		return err
	}
	if err := t.withdraw(ctx, p); err != nil {
		return err
	}
	if err := t.forget(ctx, p.Resource); err != nil || p.Plural == "" {
		return err
	}
	return t.strip(ctx, p)
}

// withdraw deletes the grants' access first: without the policy it would let any of them write.
func (t *Target) withdraw(ctx context.Context, p protected) error {
	for _, m := range slices.Backward(append(t.serverManifests(p, ""), t.manifests(p)...)) {
		if err := t.remove(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func (a address) manifests(p protected) []*manifest {
	return append(a.guardManifests(p), a.accessManifests(p)...)
}

// locate returns a protection as the cluster records it, or else as much as its name tells.
func (t *Target) locate(ctx context.Context, protection wire.Protection) (protected, error) {
	all, err := t.everyProtection(ctx)
	if i := slices.IndexFunc(all, func(p protected) bool { return p.Resource == protection.Resource }); i >= 0 {
		return all[i], nil
	}
	_, namespace, name, malformed := splitResource(protection.Resource)
	return protected{Protection: protection, Namespace: namespace, Name: name}, cmp.Or(malformed, err)
}

func (t *Target) everyProtection(ctx context.Context) ([]protected, error) {
	guarded, err := t.guarded(ctx)
	if err != nil {
		return nil, err
	}
	s, err := t.load(ctx)
	if errors.Is(err, target.ErrNotInstalled) {
		return guarded, nil
	}
	if err != nil {
		return nil, err
	}
	s.adopt(guarded)
	var all []protected
	for _, resource := range s.resources() {
		all = append(all, s.Objects[resource].protected)
	}
	return all, nil
}

func (t *Target) forget(ctx context.Context, resource string) error {
	t.setTrouble(nil, resource)
	_, err := t.update(ctx, func(s *state) error { delete(s.Objects, resource); return nil })
	if errors.Is(err, target.ErrNotInstalled) {
		return nil
	}
	return err
}

// strip removes the annotations. They mean nothing without the policy, so it is
// no error if Picket's access went with the role.
func (t *Target) strip(ctx context.Context, p protected) error {
	live, err := t.read(ctx, p)
	if live != nil && live.GetAnnotations()[versionKey] != "" {
		t.disarm(ctx, live)
		err = t.annotate(ctx, p, live, nil, nil)
	}
	if err == nil || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("removing the fence's annotations from %s: %w", p.Resource, err)
}
