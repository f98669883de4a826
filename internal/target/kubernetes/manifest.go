package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

const (
	admissionGroup = "admissionregistration.k8s.io"
	rbacGroup      = "rbac.authorization.k8s.io"
	policies       = "validatingadmissionpolicies"
	bindings       = "validatingadmissionpolicybindings"
	admissionPath  = "/apis/" + admissionGroup + "/v1/"
	rbacPath       = "/apis/" + rbacGroup + "/v1/"
)

// manifest is an object that Picket needs in the cluster.
type manifest struct {
	unstructured.Unstructured
	collection string
}

func (m *manifest) path() string { return m.collection + "/" + m.GetName() }

func (m *manifest) String() string { return m.GetKind() + " " + m.GetName() }

func (a address) manifest(group, kind, plural, namespace, name string, content tree) *manifest {
	where := protected{Group: group, Version: "v1", Plural: plural, Namespace: namespace}
	whole := tree{"apiVersion": strings.TrimPrefix(group+"/v1", "/"), "kind": kind, "metadata": a.metadata(name)}
	maps.Copy(whole, content)
	m := &manifest{collection: where.path()}
	data, _ := json.Marshal(whole) // a round trip through JSON, so that it compares equal to the cluster's copy
	_ = json.Unmarshal(data, &m.Object)
	m.SetNamespace(namespace)
	return m
}

// guardManifests are the policy and its binding. The policy records the
// protection, so that the object can be closed without the state.
func (a address) guardManifests(p protected) []*manifest {
	name := denial.PolicyName(p.Resource)
	actions := []string{"Deny", "Audit"}
	if p.Mode == wire.Observe {
		actions[0] = "Warn"
	}
	policy := a.manifest(admissionGroup, "ValidatingAdmissionPolicy", policies, "", name, tree{"spec": a.policySpec(p)})
	record, _ := json.Marshal(p)
	policy.SetAnnotations(map[string]string{protectionKey: string(record)})
	return []*manifest{policy, a.manifest(admissionGroup, "ValidatingAdmissionPolicyBinding", bindings, "", name,
		tree{"spec": tree{"policyName": name, "validationActions": actions}})}
}

// accessManifests let every grant's account ask for this one object. RBAC does
// not say which grant is current, because its caches lag; the policy does.
func (a address) accessManifests(p protected) []*manifest {
	return a.role(p.Namespace, denial.PolicyName(p.Resource), objectRules(p), tree{"apiGroup": rbacGroup, "kind": "Group", "name": a.grantGroup()})
}

// serverManifests let Picket, as user, write the fence and add the grants to their
// binding. RBAC lets it pass on only rights that it has, so it gets all of theirs.
func (a address) serverManifests(p protected, user string) []*manifest {
	binding := a.accessManifests(p)[1]
	rules := append(objectRules(p), rule(rbacGroup, path.Base(binding.collection), "update", binding.GetName()))
	return a.role(p.Namespace, binding.GetName()+"-server", rules, tree{"apiGroup": rbacGroup, "kind": "User", "name": user})
}

func objectRules(p protected) []tree {
	rules := []tree{rule(p.Group, p.Plural, "get list watch update patch delete", p.Name)}
	for _, sub := range p.Subresources {
		rules = append(rules, rule(p.Group, p.Plural+"/"+sub, "get update patch", p.Name))
	}
	return rules
}

func rule(group, resources, verbs string, names ...string) tree {
	r := tree{"apiGroups": []string{group}, "resources": strings.Fields(resources), "verbs": strings.Fields(verbs)}
	if len(names) > 0 {
		r["resourceNames"] = names
	}
	return r
}

// role returns a role and its binding, for the whole cluster if there is no namespace.
func (a address) role(namespace, name string, rules []tree, subject tree) []*manifest {
	kind := "Role"
	if namespace == "" {
		kind = "ClusterRole"
	}
	return []*manifest{
		a.manifest(rbacGroup, kind, strings.ToLower(kind)+"s", namespace, name, tree{"rules": rules}),
		a.manifest(rbacGroup, kind+"Binding", strings.ToLower(kind)+"bindings", namespace, name,
			tree{"roleRef": tree{"apiGroup": rbacGroup, "kind": kind, "name": name}, "subjects": []tree{subject}}),
	}
}

func render(comment string, manifests []*manifest) (string, error) {
	text := ""
	for line := range strings.SplitSeq(comment, "\n") {
		text += strings.TrimSpace("# "+line) + "\n"
	}
	for _, m := range manifests {
		data, err := yaml.Marshal(m.Object)
		if err != nil {
			return "", err
		}
		text += "---\n" + string(data)
	}
	return text, nil
}

// fetch returns the cluster's copy of a manifest, or nil.
func (t *Target) fetch(ctx context.Context, m *manifest) (*unstructured.Unstructured, error) {
	var live tree
	err := t.get(ctx, m.path(), &live)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", m, err)
	}
	return &unstructured.Unstructured{Object: live}, nil
}

// matches ignores the labels and annotations that other tools add.
func (m *manifest) matches(live *unstructured.Unstructured) bool {
	if live == nil || live.GetDeletionTimestamp() != nil || live.GetLabels()[ownerLabel] != m.GetLabels()[ownerLabel] ||
		live.GetAnnotations()[protectionKey] != m.GetAnnotations()[protectionKey] {
		return false
	}
	for field, want := range m.Object {
		if field != "metadata" && !reflect.DeepEqual(want, live.Object[field]) {
			return false
		}
	}
	return true
}

func (t *Target) foreign(live *unstructured.Unstructured) bool {
	return live != nil && live.GetLabels()[ownerLabel] != "" && live.GetLabels()[ownerLabel] != t.namespace
}

type outcome int

const (
	unchanged outcome = iota
	replaced
	created
)

// apply writes a manifest only if the cluster's copy differs. So Picket needs no
// right to write what a team has applied by itself.
func (t *Target) apply(ctx context.Context, m *manifest) (outcome, error) {
	live, err := t.fetch(ctx, m)
	switch {
	case err != nil || m.matches(live):
		return unchanged, err
	case t.foreign(live):
		return unchanged, invalid("the object is already protected by the Picket in the namespace %s; unprotect it there first", live.GetLabels()[ownerLabel])
	}
	result, body := created, m.DeepCopy()
	c := call{method: http.MethodPost, path: m.collection, body: body.Object}
	if live != nil {
		body.SetResourceVersion(live.GetResourceVersion())
		// A GitOps tool knows its objects by the labels and annotations that it adds.
		body.SetLabels(labels.Merge(live.GetLabels(), m.GetLabels()))
		body.SetAnnotations(labels.Merge(live.GetAnnotations(), m.GetAnnotations()))
		result, c.method, c.path = replaced, http.MethodPut, m.path()
	}
	if err = t.do(ctx, c); apierrors.IsForbidden(err) {
		return unchanged, fence.Errorf(fence.Forbidden, "Picket may not write the %s. Apply the output of this command with "+
			"--print-yaml yourself, then repeat it. The cluster said: %v", m, err)
	}
	if err != nil {
		return unchanged, fmt.Errorf("writing the %s: %w", m, err)
	}
	return result, nil
}

func (t *Target) remove(ctx context.Context, m *manifest) error {
	live, err := t.fetch(ctx, m)
	if err != nil || live == nil || t.foreign(live) {
		return err
	}
	if err = t.delete(ctx, m.path(), nil); apierrors.IsForbidden(err) {
		return fence.Errorf(fence.Forbidden, "Picket may not delete the %s. Give the output of unprotect --print-yaml to "+
			"kubectl delete -f -, then repeat this command.", m)
	}
	return err
}
