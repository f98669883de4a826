package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAuditFindsTheWaysAround(t *testing.T) {
	s := newSite(t) // not in parallel: an audit reads the whole cluster's RBAC
	r := s.rig(s.url(s.Kubeconfig))
	resource, _ := r.deployment("web")
	const controller = "system:serviceaccount:kube-system:deployment-controller"
	p := r.protect(resource, "infra/web", controller)
	found := func(severity, check, text string) bool {
		findings, err := r.target.Audit(t.Context(), r.watch.Protections)
		r.must(err)
		for _, f := range findings {
			if f.Severity == severity && (check == "" || f.Check == check) && strings.Contains(f.Detail, text) {
				t.Logf("%+v", f)
				return true
			}
		}
		return false
	}
	if found(wire.Gap, "", "") || !found(wire.Note, "exemption", controller) {
		t.Fatal("a sound set-up has a gap, or its exemption is not listed")
	}
	agent, grants := tree{"kind": "ServiceAccount", "namespace": r.ns, "name": "agent"}, tree{"kind": "Group", "name": r.target.grantGroup()}
	for _, c := range []struct {
		severity, check, namespace string
		rule, subject              tree
	}{
		{wire.Gap, "dependents", r.ns, rule("apps", "replicasets", "delete"), agent},
		{wire.Note, "dependents", r.ns, rule("", "pods", "*"), tree{"kind": "User", "name": "someone"}},
		{wire.Gap, "policy_access", "", rule(admissionGroup, bindings, "delete", denial.PolicyName(p.Resource)), agent},
		{wire.Gap, "state_access", r.own, rule("*", "configmaps", "patch"), agent},
		{wire.Gap, "credential_access", r.own, rule("", "*/token", "create"), agent},
		{wire.Gap, "credential_access", r.own, rule("batch", "jobs", "create"), agent},
		{wire.Gap, "impersonation", r.own, rule("", "serviceaccounts", "impersonate"), agent},
		{wire.Gap, "grant_access", r.ns, rule("", "secrets", "create"), grants},
	} {
		name := r.ns + "-" + strings.ReplaceAll(c.check, "_", "-")
		manifests := r.target.role(c.namespace, name, []tree{c.rule}, c.subject)
		for _, m := range manifests {
			_, err := r.target.apply(t.Context(), m)
			r.must(err)
		}
		if !found(c.severity, c.check, name) {
			t.Errorf("no %s %s for %v", c.check, c.severity, c.rule)
		}
		for _, m := range manifests {
			r.must(r.target.remove(t.Context(), m))
		}
	}
	r.protect(resource, "infra/web", "group:system:authenticated")
	if !found(wire.Gap, "exemption", "system:authenticated") {
		t.Error("exempting everyone is no gap")
	}
}

// finding returns the first finding of a check whose detail contains text.
func (r *rig) finding(check, text string) *wire.Finding {
	r.t.Helper()
	findings, err := r.target.Audit(r.t.Context(), r.watch.Protections)
	r.must(err)
	for _, f := range findings {
		if f.Check == check && strings.Contains(f.Detail, text) {
			return &f
		}
	}
	return nil
}

func (r *rig) wantFinding(severity, check, text string) {
	r.t.Helper()
	if f := r.finding(check, text); f == nil || f.Severity != severity {
		r.t.Errorf("got %+v, want a %s of %s with %q", f, severity, check, text)
	}
}

func (r *rig) wantNoFinding(check, text string) {
	r.t.Helper()
	if f := r.finding(check, text); f != nil {
		r.t.Errorf("audit reports %+v", f)
	}
}

// permit binds a new role with one rule to an account in the site's namespace, and returns a function that removes it.
func (r *rig) permit(account, namespace string, allowed tree) (revoke func()) {
	r.t.Helper()
	manifests := r.target.role(namespace, fmt.Sprint("permit-", sites.Add(1)), []tree{allowed}, tree{"kind": "ServiceAccount", "namespace": r.ns, "name": account})
	for _, m := range manifests {
		_, err := r.target.apply(r.t.Context(), m)
		r.must(err)
	}
	return func() {
		for _, m := range manifests {
			r.must(r.target.remove(r.t.Context(), m))
		}
	}
}

func TestAuditNamesWhoCanActAsAnotherIdentity(t *testing.T) {
	s := newSite(t) // not in parallel: some of these roles would show in the others' audits
	r := s.rig(s.url(s.Kubeconfig))
	tools, team, elsewhere := newSite(t).ns, newSite(t).ns, newSite(t).ns
	deployer, _ := r.editor("deployer")
	r.protect(r.configMap("limits"), "infra/limits", deployer, "system:serviceaccount:"+tools+":sync", "group:system:serviceaccounts:"+team, "alice", "group:release")
	agent := "system:serviceaccount:" + r.ns + ":agent"
	r.wantNoFinding("impersonation", r.ns) // an exempt account may act as itself

	// The fence lets this through, so only the audit can tell the operator.
	revoke := r.permit("agent", r.ns, rule("", "serviceaccounts", "impersonate", "deployer"))
	r.hold("infra")
	token := r.Token(t, r.ns, "agent")
	testserver.Eventually(t, "a write as the exempt account", func() bool {
		return r.Kubectl(t, "--token", token, "--as", deployer, "-n", r.ns, "patch", "configmap", "limits", "-p", `{"data": {"retention": "1"}}`).Run() == nil
	})
	r.wantFinding(wire.Gap, "impersonation", agent+" (through")
	revoke()

	for _, c := range []struct {
		check, namespace string // no check: the right leads nowhere
		rule             tree
	}{
		{"impersonation", tools, rule("", "serviceaccounts", "impersonate", "sync")},
		{"impersonation", tools, rule("authentication.k8s.io", "serviceaccounts", "impersonate:serviceaccount")},
		{"impersonation", tools, rule("", "serviceaccounts/token", "create", "sync")},
		{"impersonation", tools, rule("", "secrets", "create")},
		{"impersonation", tools, rule("", "pods", "create")},
		{"impersonation", tools, rule("", "pods/exec", "create")},
		{"impersonation", tools, rule("apps", "deployments", "patch", "sync")},
		{"impersonation", tools, rule(rbacGroup, "roles", "escalate")},
		{"impersonation", tools, rule(rbacGroup, "clusterroles", "bind")},
		{"impersonation", team, rule("", "serviceaccounts", "impersonate", "any")},
		{"impersonation", "", rule("", "users", "impersonate", "alice")},
		{"impersonation", "", rule("", "groups", "impersonate", "release")},
		{"impersonation", "", rule("", "groups", "impersonate", "system:masters")},
		{"impersonation", "", rule("certificates.k8s.io", "signers", "approve", "kubernetes.io/kube-apiserver-client")},
		{"impersonation", r.own, rule("", "serviceaccounts", "impersonate", accountName(r.entry("infra")))},
		{"impersonation", "kube-system", rule("", "serviceaccounts/token", "create", "generic-garbage-collector")}, // it may delete the policy
		{"credential_access", r.own, rule("", "pods/exec", "create")},
		{"credential_access", r.own, rule(rbacGroup, "roles", "bind")},
		{"", tools, rule("", "serviceaccounts", "impersonate", "other")},
		{"", tools, rule("", "serviceaccounts/token", "create", "other")},
		{"", tools, rule("", "pods serviceaccounts", "get list")},
		{"", tools, rule("", "users groups", "impersonate")}, // these have no namespace
		{"", elsewhere, rule("*", "*", "*")},
		{"", "", rule("certificates.k8s.io", "signers", "approve", "example.com/mesh")},
	} {
		revoke := r.permit("agent", c.namespace, c.rule)
		if f := r.finding(cmp.Or(c.check, "impersonation"), agent+" (through"); (f != nil) != (c.check != "") || f != nil && f.Severity != wire.Gap {
			t.Errorf("%v in %q: got %+v", c.rule, c.namespace, f)
		}
		revoke()
	}

	defer r.permit("agent", r.ns, rule("", "serviceaccounts", "impersonate", "middle"))()
	r.wantNoFinding("impersonation", agent+" (through")
	defer r.permit("middle", tools, rule("", "serviceaccounts/token", "create"))()
	r.wantFinding(wire.Gap, "impersonation", agent+" (through")
}

func TestAuditChecksTheDefinitionOfACustomResourceInAKubernetesGroup(t *testing.T) {
	s := newSite(t) // not in parallel: it compares the cluster's groups with the built-in ones
	r := s.rig(s.url(s.Kubeconfig))
	var services struct {
		Items []struct {
			Metadata struct{ Labels map[string]string }
			Spec     struct{ Group string }
		}
	}
	r.must(json.Unmarshal([]byte(r.Admin(t, "GET", "/apis/apiregistration.k8s.io/v1/apiservices", "")), &services))
	for _, service := range services.Items {
		if service.Metadata.Labels["kube-aggregator.kubernetes.io/automanaged"] == "onstart" && mayBeCustom(service.Spec.Group) {
			t.Errorf("the API server's own group %s is taken for a custom one", service.Spec.Group)
		}
	}

	group, definitions := r.ns+".networking.k8s.io", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	r.Admin(t, "POST", definitions, fmt.Sprintf(`{metadata: {name: routes.%[1]s, annotations: {api-approved.kubernetes.io: unapproved}},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: Route, plural: routes},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, group))
	route := "route." + group + "/" + r.ns + "/web"
	testserver.Eventually(t, "the kind to be served", func() bool {
		_ = r.try(r.AdminToken, "POST", "/apis/"+group+"/v1/namespaces/"+r.ns+"/routes", "application/yaml", "{apiVersion: "+group+"/v1, kind: Route, metadata: {name: web}}")
		_, err := r.target.Plan(t.Context(), wire.Protection{Resource: route, Scope: "infra/web"})
		return err == nil
	})
	r.Admin(t, "POST", "/apis/networking.k8s.io/v1/namespaces/"+r.ns+"/networkpolicies", "{metadata: {name: web}, spec: {podSelector: {}}}")
	r.protect("networkpolicy/"+r.ns+"/web", "infra/web")
	defer r.permit("agent", "", rule("apiextensions.k8s.io", "customresourcedefinitions", "delete"))()
	r.wantNoFinding("definition", "")
	r.protect(route, "infra/web")
	r.wantFinding(wire.Gap, "definition", r.ns+":agent")
}
