package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/picket/picket/wire"
)

// anyName, in a power, asks about a right to at least one object.
const anyName = "*"

// everyone lists the groups that include every service account.
var everyone = []string{"system:authenticated", "system:serviceaccounts"}

type policyRule struct {
	Verbs         []string `json:"verbs"`
	APIGroups     []string `json:"apiGroups"`
	Resources     []string `json:"resources"`
	ResourceNames []string `json:"resourceNames"`
}

type subject struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// access is a role binding with the rules of its role.
type access struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	RoleRef  subject           `json:"roleRef"`
	Subjects []subject         `json:"subjects"`
	rules    []policyRule
}

func (t *Target) readRBAC(ctx context.Context) ([]access, error) {
	type role struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Rules    []policyRule      `json:"rules"`
	}
	rules := map[string][]policyRule{}
	var all []access
	for _, kind := range []string{"clusterrole", "role"} {
		roles, err := list[role](ctx, t, rbacPath+kind+"s", "", "")
		if err != nil {
			return nil, fmt.Errorf("listing %ss: %w", kind, err)
		}
		for _, r := range roles {
			rules[r.Metadata.Namespace+"/"+r.Metadata.Name] = r.Rules
		}
		bound, err := list[access](ctx, t, rbacPath+kind+"bindings", "", "")
		if err != nil {
			return nil, fmt.Errorf("listing %sbindings: %w", kind, err)
		}
		all = append(all, bound...)
	}
	for i, x := range all {
		if all[i].rules = rules["/"+x.RoleRef.Name]; x.RoleRef.Kind == "Role" {
			all[i].rules = rules[x.Metadata.Namespace+"/"+x.RoleRef.Name]
		}
		for j, s := range x.Subjects {
			x.Subjects[j].Namespace = cmp.Or(s.Namespace, x.Metadata.Namespace)
		}
	}
	return all, nil
}

func (x access) String() string {
	if x.Metadata.Namespace == "" {
		return "clusterrolebinding/" + x.Metadata.Name
	}
	return path.Join("rolebinding", x.Metadata.Namespace, x.Metadata.Name)
}

func (x access) allows(p power) bool {
	if x.Metadata.Namespace != "" && x.Metadata.Namespace != p.namespace {
		return false
	}
	resources := []string{p.resource}
	if _, sub, ok := strings.Cut(p.resource, "/"); ok {
		resources = append(resources, "*/"+sub)
	}
	return slices.ContainsFunc(x.rules, func(r policyRule) bool {
		return lists(r.APIGroups, p.group) && lists(r.Resources, resources...) && lists(r.Verbs, strings.Fields(p.verbs)...) &&
			(len(r.ResourceNames) == 0 || p.name == anyName || slices.Contains(r.ResourceNames, p.name))
	})
}

// lists reports whether one of a rule's lists has any of the words, or the wildcard.
func lists(have []string, words ...string) bool {
	return slices.ContainsFunc(have, func(word string) bool { return word == "*" || slices.Contains(words, word) })
}

// writes ignores the reviews that anyone may ask for, which store nothing.
func (r policyRule) writes() bool {
	return lists(r.Verbs, strings.Fields("create "+changeVerbs)...) &&
		slices.ContainsFunc(r.Resources, func(resource string) bool { return !strings.HasPrefix(resource, "selfsubject") })
}

func (r policyRule) onlyProtected(s *state, namespace string) bool {
	if len(r.APIGroups) != 1 || len(r.Resources) != 1 || len(r.ResourceNames) != 1 {
		return false
	}
	plural, _, _ := strings.Cut(r.Resources[0], "/")
	for _, o := range s.Objects {
		if o.Group == r.APIGroups[0] && o.Plural == plural && o.Namespace == namespace && o.Name == r.ResourceNames[0] {
			return true
		}
	}
	return false
}

// name is the subject as --exempt would name it.
func (s subject) name() string {
	switch s.Kind {
	case "Group":
		return groupPrefix + s.Name
	case "ServiceAccount":
		return "system:serviceaccount:" + s.Namespace + ":" + s.Name
	}
	return s.Name
}

func (s subject) controlPlane() bool {
	name := s.name()
	return strings.HasPrefix(name, kubeSystem) ||
		slices.Contains([]string{"group:system:masters", kubelets, "system:kube-controller-manager", "system:kube-scheduler"}, name)
}

func (s subject) severity() string {
	name := strings.TrimPrefix(s.name(), groupPrefix)
	if strings.HasPrefix(name, "system:serviceaccount") || slices.Contains([]string{"system:authenticated", "system:unauthenticated", "system:anonymous"}, name) {
		return wire.Gap
	}
	return wire.Note
}
