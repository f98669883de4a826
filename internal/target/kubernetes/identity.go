package kubernetes

import (
	"maps"
	"slices"
	"strings"
)

const authenticationGroup = "authentication.k8s.io"

// splitAccount takes apart the user name of a service account.
func splitAccount(who string) (namespace, name string, ok bool) {
	rest, ok := strings.CutPrefix(who, "system:serviceaccount:")
	namespace, name, _ = strings.Cut(rest, ":")
	return namespace, name, ok
}

// tokenPowers are the rights that yield a service account's token: asking for
// one, running code in a pod of its namespace, or giving oneself those rights.
func tokenPowers(namespace, name string) []power {
	powers := []power{
		{"", "serviceaccounts/token", namespace, name, "create"},
		{"", "secrets", namespace, "", "create"}, // a controller fills a Secret of the right type with a token
		{"", "pods/exec", namespace, anyName, "get create"},
		{"", "pods/attach", namespace, anyName, "get create"},
		{rbacGroup, "roles", namespace, anyName, "escalate bind"},
		{rbacGroup, "clusterroles", namespace, anyName, "bind"},
	}
	for _, kind := range append(slices.Collect(maps.Keys(dependents)), "/pods", "/pods/ephemeralcontainers", "/replicationcontrollers") {
		group, resource, _ := strings.Cut(kind, "/")
		powers = append(powers, power{group, resource, namespace, anyName, "create update patch"})
	}
	return powers
}

func impersonateAccount(namespace, name string) []power {
	return []power{{"", "serviceaccounts", namespace, name, "impersonate"},
		{authenticationGroup, "serviceaccounts", namespace, name, "impersonate:serviceaccount"}}
}

// powersToActAs are the rights by which someone can act as an identity, named as for --exempt.
func powersToActAs(who string) []power {
	// A client certificate can name any user and any group.
	powers := []power{{"certificates.k8s.io", "signers", "", "kubernetes.io/kube-apiserver-client", "approve"},
		{"certificates.k8s.io", "signers", "", "kubernetes.io/*", "approve"}}
	namespace, name, isAccount := splitAccount(who)
	if all, ok := strings.CutPrefix(who, groupPrefix+"system:serviceaccounts:"); ok {
		namespace, name, isAccount = all, anyName, true
	}
	if isAccount {
		powers = slices.Concat(powers, impersonateAccount(namespace, name), tokenPowers(namespace, name))
	}
	resource := "users"
	if group, ok := strings.CutPrefix(who, groupPrefix); ok {
		resource, who = "groups", group
	}
	return append(powers, power{"", resource, "", who, "impersonate"}, power{authenticationGroup, resource, "", who, "impersonate:user-info"})
}

// actors reports who can act as any of the identities, directly or through
// others. It skips the identities in seen, and adds those that it finds.
func (a *auditor) actors(resource, what string, identities []string, seen map[string]bool, trusted func(string) bool) {
	for _, who := range identities {
		seen[who] = true
	}
	named := suspects{}
	for queue := slices.Clone(identities); len(queue) > 0; queue = queue[1:] {
		for s, x := range a.holders(powersToActAs(queue[0])) {
			if seen[s.name()] {
				continue
			}
			seen[s.name()], queue = true, append(queue, s.name())
			if a.suspect(s) && !trusted(s.name()) {
				named.add(s, x.String()+", as "+queue[0])
			}
		}
	}
	a.report("impersonation", resource, what, named)
}
