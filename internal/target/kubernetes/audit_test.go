package kubernetes

import (
	"strings"
	"testing"

	"github.com/picket/picket/internal/target/kubernetes/denial"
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
