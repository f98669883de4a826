package kubernetes

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAProtectedServiceAccountStillGetsTokens(t *testing.T) {
	r := newRig(t)
	_, kubelet := r.editor("kubelet")
	r.Token(t, r.ns, "app")
	path := r.path("serviceaccounts", "app")
	issue := func() error { return r.try(kubelet, "POST", path+"/token", "application/json", "{}") }
	label := func(token string) error {
		return r.try(token, "PATCH", path, mergePatch, `{"metadata": {"labels": {"a": "b"}}}`)
	}

	// The first release recorded no unfenced subresource. Its protection stays in force as it is.
	earlier, err := r.target.resolve(t.Context(), wire.Protection{Resource: "sa/" + r.ns + "/app", Scope: "infra/app"})
	r.must(err)
	earlier.Unfenced = nil
	r.protectUnchecked(earlier)
	r.must(label(r.open("infra")))
	r.want(fence.GrantRequired, issue())
	r.wantFinding(wire.Note, "controller", "no token")

	r.protect(earlier.Resource, earlier.Scope)
	r.must(issue())
	r.want(fence.GrantRequired, label(kubelet))
	token := r.open("infra")
	r.must(label(token))
	r.wantText("status 403", r.try(token, "POST", path+"/token", "application/json", "{}"))
	r.hold("infra")
	r.must(issue())
	r.want(fence.ReceiverHeld, label(token))
	r.want(fence.ReceiverHeld, r.try(kubelet, "DELETE", path, "", ""))
	r.wantNoFinding("controller", "")
}

// protectUnchecked installs a protection that Protect would refuse or change.
func (r *rig) protectUnchecked(p protected) {
	r.t.Helper()
	r.must((&work{Target: r.target, p: p}).install(r.t.Context()))
	_, err := r.target.update(r.t.Context(), func(s *state) error { s.protect(p); return nil })
	r.must(err)
	r.watch.Protections = append(r.watch.Protections, p.Protection)
	r.observe()
	r.obstructed()
}

func TestWithTheRealControllers(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a cluster of its own")
	}
	t.Parallel()
	s := siteIn(t, testserver.Kubernetes(t))
	s.Controllers(t, "deployment-controller", "replicaset-controller", "endpointslice-mirroring-controller")
	r := s.rig(s.url(s.Kubeconfig))
	const deployer, replicator = kubeSystem + "deployment-controller", kubeSystem + "replicaset-controller"
	refused := func(cause, resource string, exempt ...string) {
		t.Helper()
		p, err := r.target.Plan(t.Context(), wire.Protection{Resource: resource, Scope: "infra/web", Exempt: exempt})
		r.must(err)
		before := r.Admin(t, "GET", admissionPath+bindings, "")
		_, printing := r.target.Script(t.Context(), p, false)
		for _, err := range []error{printing, r.target.Protect(t.Context(), p)} {
			r.want(fence.Invalid, err)
			r.wantText(cause, err)
		}
		if name := denial.PolicyName(p.Resource); strings.Contains(r.Admin(t, "GET", admissionPath+bindings, ""), name) != strings.Contains(before, name) {
			t.Fatalf("refusing %s changed its policy", resource)
		}
	}
	// only waits for a collection to have one object whose JSON contains text, and returns its name.
	only := func(collection, text string) string {
		var list struct{ Items []configMap }
		testserver.Eventually(t, "an object in "+collection, func() bool {
			reply := r.Admin(t, "GET", collection, "")
			r.must(json.Unmarshal([]byte(reply), &list))
			return len(list.Items) == 1 && strings.Contains(reply, text)
		})
		return list.Items[0].Metadata.Name
	}
	deployment, path := r.deployment("web")
	replicaSets := "/apis/apps/v1/namespaces/" + r.ns + "/replicasets"
	replicaSet := "replicaset.apps/" + r.ns + "/" + only(replicaSets, `"fullyLabeledReplicas":3`)
	only(strings.TrimSuffix(path, "/web"), `"updatedReplicas":3`)
	scale := func(n string) {
		t.Helper()
		r.must(r.try(r.open("infra"), "PATCH", path, mergePatch, `{"spec": {"replicas": `+n+`}}`))
		only(strings.TrimSuffix(path, "/web"), `"updatedReplicas":`+n)
	}

	refused("--exempt "+deployer, deployment)
	refused("--exempt "+replicator, replicaSet, deployer)
	refused("--exempt "+deployer, replicaSet, replicator)
	alone := r.protect(replicaSet, "infra/web", deployer, replicator)
	refused("copies the annotations", deployment, deployer)
	r.must(r.target.Unprotect(t.Context(), alone))
	r.watch.Protections = nil

	r.protect(deployment, "infra/web", deployer)
	refused("copies the annotations", replicaSet, deployer, replicator)
	refused("--exempt "+deployer, deployment)
	scale("4")
	r.wantNoFinding("controller", "")
	r.protect(deployment, "infra/web", "group:system:serviceaccounts:kube-system")
	scale("5")

	r.Admin(t, "POST", r.path("endpoints", ""), `{metadata: {name: db}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 5432}]}]}`)
	r.Admin(t, "POST", r.path("services", ""), `{metadata: {name: db}, spec: {ports: [{port: 5432}]}}`)
	slices := "/apis/discovery.k8s.io/v1/namespaces/" + r.ns + "/endpointslices"
	r.protect("endpoints/"+r.ns+"/db", "infra/db")
	refused("copies the annotations", "endpointslice/"+r.ns+"/"+only(slices, versionKey), "group:system:serviceaccounts:kube-system")

	// What the first release let through can be protected again as it is, and audit says what is wrong with it.
	stalled, err := r.target.resolve(t.Context(), wire.Protection{Resource: replicaSet, Scope: "infra/web"})
	r.must(err)
	r.protectUnchecked(stalled)
	r.protect(replicaSet, "infra/web")
	r.wantFinding(wire.Note, "controller", "copies the annotations")
	r.wantFinding(wire.Note, "controller", replicator)
}

func TestAuditNamesAControllerThatIsNotExempt(t *testing.T) {
	r := newRig(t)
	deployment, _ := r.deployment("web") // no controller has written it, so Protect has no cause to refuse
	r.protect(deployment, "infra/web")
	r.wantFinding(wire.Note, "controller", kubeSystem+"deployment-controller")

	r.Admin(t, "POST", r.path("services", ""), `{metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`)
	r.Admin(t, "PATCH", r.path("services", "web")+"/status?fieldManager=balancer", `{"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}`)
	r.protect("service/"+r.ns+"/web", "infra/web")
	r.wantFinding(wire.Note, "controller", "balancer")

	r.Admin(t, "POST", r.path("pods", ""), `{metadata: {name: db}, spec: {containers: [{name: db, image: db}]}}`)
	r.Admin(t, "PATCH", r.path("pods", "db")+"/status?fieldManager=kubelet", `{"status": {"phase": "Running"}}`)
	pod := wire.Protection{Resource: "pod/" + r.ns + "/db", Scope: "infra/db"}
	r.wantText("--exempt group:system:nodes", r.target.Protect(t.Context(), pod))
	r.protect(pod.Resource, pod.Scope, "system:node:worker-1")
}
