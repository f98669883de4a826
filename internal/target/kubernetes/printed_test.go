package kubernetes

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestPrintedYAMLGivesGrantsNothingUntilThePolicyIsInForce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.leastAccount()
	r := s.rig(s.url(s.KubeconfigFor(t, server)))
	token := r.open("other")
	r.Admin(t, "POST", rbacPath+"clusterroles", "metadata: {name: "+r.ns+"}")
	for resource, path := range map[string]string{
		r.configMap("limits"): r.path("configmaps", "limits"), "clusterrole/" + r.ns: rbacPath + "clusterroles/" + r.ns,
	} {
		label := func(token string) error {
			return r.try(token, "PATCH", path, mergePatch, `{"metadata": {"labels": {"a": "b"}}}`)
		}
		p, err := r.target.Plan(t.Context(), wire.Protection{Resource: resource, Scope: "infra/limits"})
		r.must(err)
		script, err := r.target.Script(t.Context(), p, false)
		r.must(err)

		// The worst that one apply can do: the roles are in force, and the policy is not.
		var roles string
		for document := range strings.SplitSeq(script, "---\n") {
			if strings.HasPrefix(document, "apiVersion: "+rbacGroup) {
				roles += "---\n" + document
			}
		}
		r.kubectl(roles, "apply", "-f", "-")
		testserver.Eventually(t, "the roles to apply", func() bool { return r.try(server, "GET", path, "", "") == nil })
		r.wantText("status 403", label(token))
		r.wantText("--print-yaml", r.target.Protect(t.Context(), p))
		r.wantText("status 403", label(token))

		r.kubectl(script, "apply", "-f", "-")
		r.protect(p.Resource, p.Scope)
		r.want(fence.OutOfScope, label(token))
		if !strings.Contains(r.Admin(t, "GET", r.target.accessManifests(r.resolved(p))[1].path(), ""), "last-applied-configuration") {
			t.Error("adding the grants to the binding dropped kubectl's annotation")
		}
		r.kubectl(script, "apply", "-f", "-") // as a GitOps tool does again and again
		holder := r.open("infra")
		r.must(label(holder))
		r.wantNoFinding("grant_access", "picket-")
		r.wantNoFinding("access", "")

		// A refused unprotect takes nothing away.
		r.wantText("--print-yaml", r.target.Unprotect(t.Context(), p))
		r.wantNoFinding("access", "")

		// Replacing the binding from the YAML shuts the grants out, until the object is protected again.
		r.kubectl(roles, "replace", "-f", "-")
		r.wantFinding(wire.Note, "access", "No grant can write it")
		r.protect(p.Resource, p.Scope)
		r.must(label(holder))
		token = r.open("other")
	}
	// Picket may change that one binding and no other.
	r.editor("other")
	other := r.target.role(r.ns, "other", nil, tree{"kind": "User", "name": "someone"})[1]
	_, err := r.target.apply(t.Context(), other)
	r.wantText("cannot update resource", err)
}

// The first release printed the grants' binding too, and no role for Picket.
func TestYAMLThatTheFirstReleasePrintedStillProtects(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.rig(s.url(s.KubeconfigFor(t, s.leastAccount())))
	p := r.resolved(wire.Protection{Resource: r.configMap("limits"), Scope: "infra/limits"})
	script, err := render("", append(r.target.guardManifests(p), r.target.accessManifests(p)...))
	r.must(err)
	r.kubectl(script, "apply", "-f", "-")
	r.protect(p.Resource, p.Scope)
	r.accepts(r.open("infra"), "limits")

	script, err = r.target.Script(t.Context(), p.Protection, true)
	r.must(err)
	r.kubectl(script, "delete", "-f", "-")
	r.must(r.target.Unprotect(t.Context(), p.Protection))
}

func (r *rig) resolved(protection wire.Protection) protected {
	r.t.Helper()
	p, err := r.target.resolve(r.t.Context(), protection)
	r.must(err)
	return p
}

// Picket takes a policy or role that differs from the one it would write for an
// altered one, and closes the object. The digest is that of what the first release wrote.
func TestTheManifestsOfARecordedProtectionNeverChange(t *testing.T) {
	var all []*manifest
	for _, record := range []string{
		`{"resource":"deployment.apps/shop/web","scope":"infra/web","exempt":["alice","group:ops"],"mode":"enforce","group":"apps","version":"v1","plural":"deployments","namespace":"shop","name":"web","subresources":["scale","status"]}`,
		`{"resource":"serviceaccount/shop/app","scope":"infra","mode":"enforce","version":"v1","plural":"serviceaccounts","namespace":"shop","name":"app"}`,
		`{"resource":"namespace/shop","scope":"/","mode":"observe","version":"v1","plural":"namespaces","name":"shop","subresources":["status"]}`,
	} {
		var p protected
		testserver.Check(t, json.Unmarshal([]byte(record), &p))
		all = append(all, address{namespace: defaultNamespace}.manifests(p)...)
	}
	text, err := render("", all)
	if got := digest(32, text); err != nil || got != "2457c86457f79884a68aa2f3bfc797e1" {
		t.Errorf("the manifests have the digest %s, %v", got, err)
	}
}
