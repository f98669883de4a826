package kubernetes

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/picket/picket/wire"
)

const (
	kubeSystem = "system:serviceaccount:kube-system:"
	kubelets   = groupPrefix + "system:nodes"
)

// controllers gives, for a built-in kind, the identity that writes its status
// and the objects that it owns. The policy denies that identity too, unless it is exempt.
var controllers = map[string]string{
	"deployment.apps":                     kubeSystem + "deployment-controller",
	"replicaset.apps":                     kubeSystem + "replicaset-controller",
	"statefulset.apps":                    kubeSystem + "statefulset-controller",
	"daemonset.apps":                      kubeSystem + "daemon-set-controller",
	"job.batch":                           kubeSystem + "job-controller",
	"cronjob.batch":                       kubeSystem + "cronjob-controller",
	"replicationcontroller":               kubeSystem + "replication-controller",
	"resourcequota":                       kubeSystem + "resourcequota-controller",
	"horizontalpodautoscaler.autoscaling": kubeSystem + "horizontal-pod-autoscaler",
	"poddisruptionbudget.policy":          kubeSystem + "disruption-controller",
	"pod":                                 kubelets,
	"node":                                kubelets,
}

// annotationsFrom gives, for a kind, the kind of owner whose annotations a controller copies to it.
var annotationsFrom = map[string]protected{
	"replicaset.apps":                {Group: "apps", Version: "v1", Plural: "deployments", Protection: wire.Protection{Resource: "deployment.apps"}},
	"endpointslice.discovery.k8s.io": {Version: "v1", Plural: "endpoints", Protection: wire.Protection{Resource: "endpoints"}},
}

// kind is the first part of the resource, such as deployment.apps.
func (p protected) kind() string {
	kind, _, _ := strings.Cut(p.Resource, "/")
	return kind
}

// exempts reports whether an identity is exempt, by its name or by a group that its name implies.
func (p protected) exempts(who string) bool {
	names := []string{who, groupPrefix + "system:authenticated"}
	if namespace, _, ok := splitAccount(who); ok {
		names = append(names, groupPrefix+"system:serviceaccounts", groupPrefix+"system:serviceaccounts:"+namespace)
	}
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(p.Exempt, name) })
}

// exemptsController also accepts one node for all, and the one user that the
// controllers share in a cluster that gives them no accounts of their own.
func (p protected) exemptsController(who string) bool {
	if who == kubelets {
		return p.exempts(who) || slices.ContainsFunc(p.Exempt, func(name string) bool { return strings.HasPrefix(name, "system:node:") })
	}
	return p.exempts(who) || p.exempts("system:kube-controller-manager")
}

// controllingOwner returns the kind and name of the object that controls live, or nothing.
func controllingOwner(live *unstructured.Unstructured) (kind, name string) {
	if live == nil {
		return "", ""
	}
	owner := metav1.GetControllerOfNoCopy(live)
	if owner == nil {
		return "", ""
	}
	return strings.ToLower(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String()), owner.Name
}

// statusWriters returns the field managers that have written an object's status.
func statusWriters(live *unstructured.Unstructured) (managers []string) {
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource == "status" {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// stall is a way in which a protection keeps a controller from working.
type stall struct {
	cause, fix string
	// certain is false if the controller may not run in this cluster, or Picket does not know its identity.
	certain bool
}

// refuseStalls returns an error if a protection would stop a controller. One
// that is already in place passes, so that it can always be repaired.
func (t *Target) refuseStalls(ctx context.Context, s *state, p protected) error {
	if known := s.Objects[p.Resource]; known != nil && sameProtection(known.Protection, p.Protection) {
		return nil
	}
	live, err := t.read(ctx, p)
	if apierrors.IsForbidden(err) {
		return nil // the right to read it comes with the printed YAML, and Protect asks again then
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", p.Resource, err)
	}
	stalls, err := t.stalls(ctx, s, p, live)
	var reasons []string
	for _, found := range stalls {
		if found.certain {
			reasons = append(reasons, found.cause+" "+found.fix)
		}
	}
	if len(reasons) > 0 {
		return invalid("Protecting %s would stop a controller. %s", p.Resource, strings.Join(reasons, " "))
	}
	return err
}

func (t *Target) stalls(ctx context.Context, s *state, p protected, live *unstructured.Unstructured) ([]stall, error) {
	if live == nil {
		return nil, nil
	}
	stalls, err := t.copiedFences(ctx, s, p, live)
	if p.Mode == wire.Observe {
		return stalls, err
	}
	needs := func(who string, certain bool) {
		if who != "" && !p.exemptsController(who) {
			stalls = append(stalls, stall{who + " must write it, and is not exempt.", "Add --exempt " + who + ".", certain})
		}
	}
	writers := statusWriters(live)
	ownerKind, _ := controllingOwner(live)
	needs(controllers[p.kind()], len(writers) > 0)
	if controllers[ownerKind] != controllers[p.kind()] {
		needs(controllers[ownerKind], true)
	}
	if controllers[p.kind()] == "" && len(writers) > 0 && len(p.Exempt) == 0 {
		stalls = append(stalls, stall{cause: "Its status was written by " + someOf(writers) + ", and no identity is exempt.",
			fix: "Add --exempt with the account of that controller."})
	}
	if !slices.Equal(p.Unfenced, unfenced[p.kind()]) {
		stalls = append(stalls, stall{cause: "Its policy denies requests for tokens, so a pod that runs as it gets no token.", fix: "Protect it again."})
	}
	return stalls, err
}

// copiedFences finds an owner whose fence a controller would copy over p's, and
// the reverse. The policy denies that write even to an exempt controller, which
// then retries for ever. In observe mode it passes, and overwrites the fence.
func (t *Target) copiedFences(ctx context.Context, s *state, p protected, live *unstructured.Unstructured) (stalls []stall, err error) {
	copies := func(from, to string) {
		stalls = append(stalls, stall{"A controller copies the annotations of " + from + " to " + to + ", so only one of them can carry a fence.",
			"Protect only " + from + ", or unprotect it and remove its " + prefix + " annotations.", true})
	}
	if source, ok := annotationSource(p, live); ok {
		owner, err := t.read(ctx, source)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, fmt.Errorf("reading %s: %w", source.Resource, err)
		}
		if s.Objects[source.Resource] != nil || owner != nil && owner.GetAnnotations()[versionKey] != "" {
			copies(source.Resource, p.Resource)
		}
	}
	for _, resource := range s.resources() {
		other := s.Objects[resource].protected
		if other.Namespace != p.Namespace || annotationsFrom[other.kind()].Resource != p.kind() {
			continue
		}
		owned, err := t.read(ctx, other)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", resource, err)
		}
		if source, ok := annotationSource(other, owned); ok && source.Resource == p.Resource {
			copies(p.Resource, resource)
		}
	}
	return stalls, nil
}

// annotationSource returns the owner whose annotations are copied to an object, if it has one.
func annotationSource(p protected, live *unstructured.Unstructured) (protected, bool) {
	source, copied := annotationsFrom[p.kind()]
	kind, name := controllingOwner(live)
	copied = copied && kind == source.Resource
	source.Resource, source.Namespace, source.Name = path.Join(kind, p.Namespace, name), p.Namespace, name
	return source, copied
}
