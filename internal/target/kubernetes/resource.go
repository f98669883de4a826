package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	maxExempt    = 32
	maxNameBytes = 253
	groupPrefix  = "group:"
)

// protected is a protection and where its object lives.
type protected struct {
	wire.Protection
	Group        string   `json:"group,omitempty"`
	Version      string   `json:"version"`
	Plural       string   `json:"plural"`
	Namespace    string   `json:"namespace,omitempty"`
	Name         string   `json:"name"`
	Subresources []string `json:"subresources,omitempty"`
	// Unfenced lists the subresources that the policy leaves alone. It is recorded,
	// so that a policy which was installed without it still counts as unaltered.
	Unfenced []string `json:"unfenced,omitempty"`
}

// unfenced gives, for a kind, the subresources whose requests pass through admission but change nothing.
var unfenced = map[string][]string{"serviceaccount": {"token"}}

func (p protected) patchPower() power { return power{p.Group, p.Plural, p.Namespace, p.Name, "patch"} }

func (p protected) scope() fence.Scope { return fence.Scope(p.Scope) }

func (p protected) path() string {
	base := groupPath(p.Group, p.Version)
	if p.Namespace != "" {
		base = path.Join(base, "namespaces", p.Namespace)
	}
	return path.Join(base, p.Plural, p.Name)
}

func groupPath(group, version string) string {
	if group == "" {
		return "/api/" + version
	}
	return "/apis/" + group + "/" + version
}

func sameProtection(a, b wire.Protection) bool {
	return a.Resource == b.Resource && a.Scope == b.Scope && slices.Equal(a.Exempt, b.Exempt) &&
		cmp.Or(a.Mode, wire.Enforce) == cmp.Or(b.Mode, wire.Enforce)
}

// Plan accepts a kind by any name that kubectl knows, and returns it as
// KIND[.GROUP]/[NAMESPACE/]NAME with the kind in lower case.
func (t *Target) Plan(ctx context.Context, p wire.Protection) (wire.Protection, error) {
	if err := target.RefuseRowSettings(p, "Kubernetes"); err != nil {
		return wire.Protection{}, err
	}
	planned, err := t.resolve(ctx, p)
	if err != nil {
		return wire.Protection{}, err
	}
	// Picket's right to read the object may come only with the YAML that this plan leads to.
	switch err := t.get(ctx, planned.path(), nil); {
	case apierrors.IsNotFound(err):
		return wire.Protection{}, errNoObject(planned)
	case err != nil && !apierrors.IsForbidden(err):
		return wire.Protection{}, fmt.Errorf("reading %s: %w", planned.Resource, err)
	}
	return planned.Protection, nil
}

func errNoObject(p protected) error {
	return fence.Errorf(fence.NotFound, "%s does not exist. The fence is kept on the object, so create it first.", p.Resource)
}

func (t *Target) resolve(ctx context.Context, p wire.Protection) (protected, error) {
	kind, namespace, name, err := splitResource(p.Resource)
	if err != nil {
		return protected{}, err
	}
	if p, err = t.normalise(p, namespace, name); err != nil {
		return protected{}, err
	}
	found, subresources, err := t.discover(ctx, kind)
	if err != nil {
		return protected{}, err
	}
	kind = strings.TrimSuffix(strings.ToLower(found.Kind)+"."+found.Group, ".")
	switch {
	case found.Namespaced && namespace == "":
		return protected{}, invalid("resource: a %s lives in a namespace; write %s/NAMESPACE/%s", found.Kind, kind, name)
	case !found.Namespaced && namespace != "":
		return protected{}, invalid("resource: a %s has no namespace; write %s/%s", found.Kind, kind, name)
	case !slices.Contains(found.Verbs, "get") || !slices.Contains(found.Verbs, "patch"):
		return protected{}, invalid("resource: a %s cannot be read and patched, so it cannot carry a fence", found.Kind)
	case found.Group == admissionGroup:
		return protected{}, invalid("resource: Kubernetes applies no admission policy to a %s; guard it with RBAC", found.Kind)
	case namespace == t.namespace:
		return protected{}, invalid("resource: %s is Picket's own namespace, and nothing in it can be protected", namespace)
	}
	p.Resource = path.Join(kind, namespace, name)
	return protected{Protection: p, Group: found.Group, Version: found.Version, Plural: found.Name,
		Namespace: namespace, Name: name, Subresources: subresources, Unfenced: unfenced[kind]}, nil
}

func splitResource(text string) (kind, namespace, name string, err error) {
	parts := strings.Split(text, "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return "", "", "", invalid("resource %.80q is not KIND/NAMESPACE/NAME, or KIND/NAME for a kind without namespaces", text)
	}
	kind, name = strings.ToLower(parts[0]), parts[len(parts)-1]
	if len(parts) == 3 {
		namespace = parts[1]
	}
	switch {
	case len(validation.IsDNS1123Subdomain(kind)) > 0:
		err = invalid("resource: %.80q is not a kind, such as configmap or deployment.apps", parts[0])
	case namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0:
		err = invalid("resource: %.80q is not a namespace's name", namespace)
	case !plainText(name) || name == "." || name == ".." || strings.ContainsAny(name, "%*"):
		err = invalid("resource: %.80q is not the name of one object: at most %d bytes, without %%, * or control characters", name, maxNameBytes)
	}
	return kind, namespace, name, err
}

func plainText(text string) bool {
	return text != "" && len(text) <= maxNameBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (a address) normalise(p wire.Protection, namespace, name string) (_ wire.Protection, err error) {
	if p.Mode = cmp.Or(p.Mode, wire.Enforce); p.Mode != wire.Enforce && p.Mode != wire.Observe {
		return p, invalid("mode %.40q is neither enforce nor observe", p.Mode)
	}
	if p.Scope, err = expandScope(p.Scope, namespace, name); err != nil {
		return p, err
	}
	if p.Exempt = slices.Compact(slices.Sorted(slices.Values(p.Exempt))); len(p.Exempt) > maxExempt {
		return p, invalid("exempt lists %d identities; the limit is %d, and a group counts as one", len(p.Exempt), maxExempt)
	}
	for _, who := range p.Exempt {
		if !plainText(who) || who == groupPrefix {
			return p, invalid("exempt: %.80q is not a user name or group:NAME of at most %d bytes without control characters", who, maxNameBytes)
		}
		if strings.HasPrefix(who, a.grantUsers()) || who == groupPrefix+a.grantGroup() {
			return p, invalid("exempt: %s stands for grants, which are never exempt", who)
		}
	}
	return p, nil
}

func expandScope(text, namespace, name string) (string, error) {
	template, err := fence.ParseTemplate(text)
	if err != nil {
		return "", err
	}
	values := map[string]string{"name": name}
	if namespace != "" {
		values["namespace"] = namespace
	}
	for _, part := range template {
		if part.IsColumn && values[part.Text] == "" {
			return "", invalid("scope: the object has no {%.40s}; a template may use {name} and, where there is one, {namespace}", part.Text)
		}
	}
	scope, err := template.Scope(values)
	if err == nil && strings.ContainsAny(string(scope), "{}") {
		err = invalid("scope: %s would contain a brace; write the scope out", scope)
	}
	return string(scope), err
}

// discover finds a kind. As in kubectl the core group comes first, but two other
// groups with the same name are an error, not a guess.
func (t *Target) discover(ctx context.Context, kind string) (metav1.APIResource, []string, error) {
	name, group, qualified := strings.Cut(kind, ".")
	if !qualified {
		if found, subresources, err := t.lookIn(ctx, "", "v1", name); err != nil || found.Name != "" {
			return found, subresources, err
		}
	}
	var groups metav1.APIGroupList
	if err := t.get(ctx, "/apis", &groups); err != nil {
		return metav1.APIResource{}, nil, fmt.Errorf("listing the cluster's API groups: %w", err)
	}
	var match metav1.APIResource
	var matchSubresources []string
	var failure error
	for _, g := range groups.Groups {
		if qualified && g.Name != group {
			continue
		}
		found, subresources, err := t.lookInGroup(ctx, g, name)
		if failure = cmp.Or(failure, err); found.Name == "" {
			continue // one broken extension must not hide the other groups
		}
		if match.Name != "" {
			return match, nil, invalid("resource: write %s.%s or %s.%s; the cluster has both", name, match.Group, name, found.Group)
		}
		match, matchSubresources = found, subresources
	}
	if match.Name == "" {
		return match, nil, cmp.Or(failure, invalid("resource: the cluster has no kind %s; kubectl api-resources lists them", kind))
	}
	return match, matchSubresources, nil
}

func (t *Target) lookInGroup(ctx context.Context, g metav1.APIGroup, name string) (found metav1.APIResource, subresources []string, err error) {
	for _, v := range g.Versions { // the preferred one is first
		if found, subresources, err = t.lookIn(ctx, g.Name, v.Version, name); err != nil || found.Name != "" {
			break
		}
	}
	return found, subresources, err
}

func (t *Target) lookIn(ctx context.Context, group, version, name string) (metav1.APIResource, []string, error) {
	var served metav1.APIResourceList
	if err := t.get(ctx, groupPath(group, version), &served); err != nil {
		return metav1.APIResource{}, nil, fmt.Errorf("listing the kinds in %s: %w", groupPath(group, version), err)
	}
	for _, r := range served.APIResources {
		if strings.Contains(r.Name, "/") || !slices.Contains(append(r.ShortNames, r.Name, r.SingularName, strings.ToLower(r.Kind)), name) {
			continue
		}
		var subresources []string
		for _, sub := range []string{"scale", "status"} {
			if slices.ContainsFunc(served.APIResources, func(other metav1.APIResource) bool { return other.Name == r.Name+"/"+sub }) {
				subresources = append(subresources, sub)
			}
		}
		r.Group, r.Version = group, version
		return r, subresources, nil
	}
	return metav1.APIResource{}, nil, nil
}
