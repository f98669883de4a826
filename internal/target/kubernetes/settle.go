package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The annotations that make up the fence, and Picket's other marks.
const (
	prefix     = "picket.fence/"
	versionKey = prefix + "version"
	// uidKey ties the fence to one object, so that it is void on a copy.
	uidKey    = prefix + "uid"
	stateMark = prefix + "state"
	holderKey = prefix + "holder"
	// actionKey limits the holder to the change in the next three; without them, to nothing.
	actionKey = prefix + "action"
	pathKey   = prefix + "path"
	fromKey   = prefix + "from"
	toKey     = prefix + "to"

	ownerLabel    = prefix + "namespace"
	protectionKey = prefix + "protection"

	// The policy knows Picket's requests by their field manager.
	fenceManager = "picket-fence"
	probeManager = "picket-probe"
)

var fenceKeys = []string{versionKey, uidKey, stateMark, holderKey, actionKey, pathKey, fromKey, toKey}

const (
	parallelCalls = 16
	// objectTimeout keeps one stuck object from hiding the state of the others.
	objectTimeout = 5 * time.Second
)

// sighting is an object as it was read. Live is nil if it does not exist.
type sighting struct {
	*object
	live *unstructured.Unstructured
	err  error
}

func (v *sighting) annotation(key string) string { return v.live.GetAnnotations()[key] }

// current reports whether the object is as closed or open as the state says.
func (v *sighting) current() bool {
	return v.live == nil || v.annotation(uidKey) == string(v.live.GetUID()) &&
		v.Fence == mark{Version: v.annotation(versionKey), State: v.annotation(stateMark), Holder: v.annotation(holderKey)}
}

// settle brings objects to the fence that the state gives them, and returns the
// latest state. What fails for one object is left in troubles.
func (t *Target) settle(ctx context.Context, s *state, resources []string) (*state, error) {
	resources = slices.Compact(slices.Sorted(slices.Values(resources)))
	for attempt := 0; len(resources) > 0; attempt++ {
		if attempt == maxAttempts {
			t.setTrouble(errContended, resources...)
			break
		}
		var err error
		if s, resources, err = t.settleOnce(ctx, s, resources); err != nil {
			return nil, err
		}
	}
	return s, ctx.Err()
}

// settleOnce returns the resources that lost a race and must be read again.
func (t *Target) settleOnce(ctx context.Context, s *state, resources []string) (_ *state, again []string, err error) {
	behind := t.findBehind(ctx, s, resources)
	if len(behind) == 0 {
		return s, nil, nil
	}
	for _, v := range behind {
		again = append(again, v.Resource)
	}
	// The state must be known to have held after the objects were read. Then
	// whoever changes it next replaces the versions that these writes depend on.
	fresh, err := t.load(ctx)
	if err != nil || fresh.resourceVersion != s.resourceVersion {
		return fresh, again, err
	}
	if markRestored(behind) {
		if err = t.save(ctx, s); apierrors.IsConflict(err) {
			s, err = t.load(ctx)
		}
		return s, again, err
	}
	eachObject(ctx, behind, func(ctx context.Context, v *sighting) {
		if !v.current() {
			v.err = t.stamp(ctx, v, s.grant(v.Fence.Holder))
		}
	})
	return t.confirm(ctx, s, behind)
}

func (t *Target) findBehind(ctx context.Context, s *state, resources []string) []*sighting {
	var seen []*sighting
	for _, resource := range resources {
		if o := s.Objects[resource]; o != nil {
			seen = append(seen, &sighting{object: o})
		}
	}
	eachObject(ctx, seen, func(ctx context.Context, v *sighting) { v.live, v.err = t.read(ctx, v.protected) })
	return slices.DeleteFunc(seen, func(v *sighting) bool {
		done := v.err != nil || v.Confirmed && v.current()
		if done {
			t.setTrouble(v.err, v.Resource)
		}
		return done
	})
}

// markRestored finds fences that came from elsewhere. An object with none was
// only made anew, and has been closed to every grant since.
func markRestored(behind []*sighting) (found bool) {
	for _, v := range behind {
		if v.Confirmed && v.annotation(versionKey) != "" {
			v.Restored, v.Fence.Version, found = true, "", true
		}
	}
	return found
}

func (t *Target) confirm(ctx context.Context, s *state, stamped []*sighting) (_ *state, again []string, err error) {
	versions := map[string]string{}
	for _, v := range stamped {
		if failedTest(v.err) || apierrors.IsConflict(v.err) || absent(v.err, v.Name) {
			again = append(again, v.Resource)
			continue
		}
		if t.setTrouble(v.err, v.Resource); v.err == nil && !v.Confirmed {
			versions[v.Resource] = v.Fence.Version
		}
	}
	if len(versions) == 0 {
		return s, again, nil
	}
	edit := func(s *state) error {
		for resource, version := range versions {
			if o := s.Objects[resource]; o != nil && o.Fence.Version == version {
				o.Confirmed = true
			}
		}
		return nil
	}
	_ = edit(s)
	if err = t.save(ctx, s); apierrors.IsConflict(err) {
		s, err = t.update(ctx, edit)
	}
	return s, again, err
}

// failedTest tells a JSON Patch whose test failed from an object that is invalid, which the error names.
func failedTest(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsInvalid(err) && !deniedByPolicy(err) && (status.ErrStatus.Details == nil || status.ErrStatus.Details.Name == "")
}

func deniedByPolicy(err error) bool {
	return strings.Contains(err.Error(), "denied request") || strings.Contains(err.Error(), "denied the request")
}

func eachObject[T any](ctx context.Context, items []T, do func(context.Context, T)) {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for _, item := range items {
		group.Go(func() error {
			limit := objectTimeout
			if deadline, ok := ctx.Deadline(); ok {
				limit = min(limit, time.Until(deadline)/2)
			}
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			do(ctx, item)
			return nil
		})
	}
	_ = group.Wait()
}

func (t *Target) read(ctx context.Context, p protected) (*unstructured.Unstructured, error) {
	var live tree
	err := t.get(ctx, p.path(), &live)
	if absent(err, p.Name) || p.Namespace != "" && absent(err, p.Namespace) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &unstructured.Unstructured{Object: live}, nil
}

// stamp writes the fence over the one that was read. It tests that fence rather
// than the resourceVersion, so that a busy holder cannot starve a hold.
func (t *Target) stamp(ctx context.Context, v *sighting, holder *grant) error {
	want := map[string]string{versionKey: v.Fence.Version, uidKey: string(v.live.GetUID()), stateMark: v.Fence.State, holderKey: v.Fence.Holder}
	patch := []tree{testOp("/metadata/uid", v.live.GetUID()), testOp("/metadata/resourceVersion", v.live.GetResourceVersion())}
	if version := v.annotation(versionKey); version != "" {
		patch[1] = testOp(annotationPointer(versionKey), version)
	}
	patch = append(patch, t.disarm(ctx, v.live)...)
	if holder != nil && holder.Receipt != nil {
		annotations, tests, err := t.arm(ctx, v, holder)
		if err != nil {
			return err
		}
		maps.Copy(want, annotations)
		patch = append(patch, tests...)
	}
	return t.annotate(ctx, v.protected, v.live, patch, want)
}

// annotate replaces the fence's annotations, provided that the tests pass.
func (t *Target) annotate(ctx context.Context, p protected, live *unstructured.Unstructured, patch []tree, want map[string]string) error {
	have := live.GetAnnotations()
	if len(have) == 0 {
		patch = append(patch, tree{"op": "add", "path": "/metadata/annotations", "value": tree{}})
	}
	for _, key := range fenceKeys {
		if _, present := have[key]; want[key] != "" {
			patch = append(patch, tree{"op": "add", "path": annotationPointer(key), "value": want[key]})
		} else if present {
			patch = append(patch, tree{"op": "remove", "path": annotationPointer(key)})
		}
	}
	return t.do(ctx, call{method: http.MethodPatch, path: p.path(), contentType: jsonPatch, body: patch,
		query: url.Values{"fieldManager": {fenceManager}}})
}

func testOp(pointer string, value any) tree {
	return tree{"op": "test", "path": pointer, "value": value}
}

func annotationPointer(key string) string { return pointer([]string{"metadata", "annotations", key}) }

func (t *Target) setTrouble(err error, resources ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, resource := range resources {
		if delete(t.troubles, resource); err != nil {
			t.troubles[resource] = describe(err)
		}
	}
}

// describe gives the same failure the same words every time, as an obstacle needs.
func describe(err error) string {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case errors.Is(err, errContended):
		return err.Error()
	case !answered || apierrors.IsTimeout(err):
		return "the API server did not answer a request for it in time"
	case deniedByPolicy(err):
		return "an admission policy or webhook denies Picket's write of the fence; let the field manager " + fenceManager + " through"
	case apierrors.IsForbidden(err):
		return "Picket may not get and patch it; restore its RBAC, or protect it again"
	case apierrors.IsNotFound(err):
		return "the cluster no longer serves its kind in this version; protect it again, or unprotect it"
	}
	return fmt.Sprintf("the API server answers a request for it with status %d", status.ErrStatus.Code)
}
