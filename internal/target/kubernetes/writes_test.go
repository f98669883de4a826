package kubernetes

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// withoutFence returns an object's JSON less the parts that Picket's own writes change.
func (s *site) withoutFence(path string) string {
	var live tree
	s.must(json.Unmarshal([]byte(s.Admin(s.t, "GET", path, "")), &live))
	for _, field := range []string{"annotations", "managedFields", "resourceVersion", "generation"} {
		delete(live["metadata"].(tree), field)
	}
	text, _ := json.Marshal(live)
	return string(text)
}

func TestPausedRequestIsDeniedAfterAHoldForEveryVerb(t *testing.T) {
	t.Parallel()
	r, p := newSite(t), serve(t, daemontest.Options{})
	resource, path := r.deployment("web")
	p.add("prod", r, wire.ProtectRequest{Resource: resource, Scope: "infra/web", Exempt: []string{"admin"}})
	p.contain("infra")
	pause := r.pauser()
	// Grants are not given deletecollection. Someone may add it, and it carries no name.
	r.Admin(t, "POST", rbacPath+"namespaces/"+r.ns+"/rolebindings", `{metadata: {name: wide},
		roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: "system:serviceaccounts:`+r.own+`"}]}`)

	// A PUT without a resourceVersion is tried again on the new object, so only the fence stops it.
	put := func(n int) string {
		var live tree
		r.must(json.Unmarshal([]byte(r.Admin(t, "GET", path, "")), &live))
		delete(live["metadata"].(tree), "resourceVersion")
		live["spec"].(tree)["replicas"], live["status"] = n, tree{"replicas": n}
		text, _ := json.Marshal(live)
		return string(text)
	}
	format := func(text string) func(int) string { return func(n int) string { return fmt.Sprintf(text, n) } }
	none := func(int) string { return "" }
	n := 100
	for _, verb := range []struct {
		name, method, path, contentType string
		body                            func(int) string
	}{
		{"update", "PUT", path, "application/json", put},
		{"JSON patch", "PATCH", path, jsonPatch, format(`[{"op": "replace", "path": "/spec/replicas", "value": %d}]`)},
		{"merge patch", "PATCH", path, mergePatch, format(`{"spec": {"replicas": %d}}`)},
		{"strategic patch", "PATCH", path, "application/strategic-merge-patch+json", format(`{"spec": {"replicas": %d}}`)},
		{"apply", "PATCH", path + "?fieldManager=agent&force=true", "application/apply-patch+yaml",
			format(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d}}`)},
		{"status update", "PUT", path + "/status", "application/json", put},
		{"status patch", "PATCH", path + "/status", mergePatch, format(`{"status": {"replicas": %d}}`)},
		{"delete", "DELETE", path, "", none},
		{"delete with a finalizer", "DELETE", path + "?propagationPolicy=Foreground", "", none},
		{"deletecollection", "DELETE", strings.TrimSuffix(path, "/web"), "", none},
	} {
		start := func() (finish func() error) {
			n++
			p.resume("infra")
			_, tokens := p.acquire("agent", "infra/web")
			body := verb.body(n)
			return pause(func() error { return r.try(tokens["prod"], verb.method, verb.path, verb.contentType, body) })
		}
		before := r.withoutFence(path)
		finish := start()
		p.contain("infra")
		if err := finish(); fence.CodeOf(err) != fence.ReceiverHeld || r.withoutFence(path) != before {
			t.Fatalf("%s, paused across a hold: %v", verb.name, err)
		}

		if err := start()(); err != nil {
			t.Fatalf("%s, paused with no hold: %v", verb.name, err)
		}
		p.contain("infra")
		if verb.method != "DELETE" {
			if r.withoutFence(path) == before {
				t.Fatalf("%s changed nothing", verb.name)
			}
			continue
		}
		_ = r.try(r.AdminToken, "PATCH", path, mergePatch, `{"metadata": {"finalizers": null}}`)
		r.wantText("status 404", r.try(r.AdminToken, "GET", path, "", ""))
		r.deployment("web")
	}
}

func TestNoLateWriteIn100RacedHolds(t *testing.T) {
	if testing.Short() {
		t.Skip("a stress test")
	}
	t.Parallel()
	r, p := newSite(t), serve(t, daemontest.Options{})
	p.add("prod", r, wire.ProtectRequest{Resource: r.configMap("limits"), Scope: "infra/limits"})
	var values, written, refused atomic.Int64
	for round := range 100 {
		_, tokens := p.acquire("agent", "infra/limits")
		before := written.Load()
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				for t.Context().Err() == nil {
					err := r.set(tokens["prod"], "limits", strconv.FormatInt(values.Add(1), 10))
					if err == nil {
						written.Add(1)
						continue
					}
					if fence.CodeOf(err) != fence.ReceiverHeld {
						t.Errorf("round %d: %v", round, err)
					}
					refused.Add(1)
					return
				}
			})
		}
		testserver.Eventually(t, "the writers to be under way", func() bool { return t.Failed() || written.Load() >= before+4 })
		p.contain("infra/limits")
		atHold := r.Admin(t, "GET", r.path("configmaps", "limits"), "")
		writers.Wait()
		r.wantFenceWrittenLast(atHold)
		if after := r.Admin(t, "GET", r.path("configmaps", "limits"), ""); after != atHold || t.Failed() {
			t.Fatalf("round %d: a write committed after the hold:\n%s\n%s", round, atHold, after)
		}
		p.resume("infra/limits")
	}
	t.Logf("%d writes committed and %d were refused", written.Load(), refused.Load())
}

// wantFenceWrittenLast checks that the revision before this copy of an object had another fence.
func (s *site) wantFenceWrittenLast(object string) {
	s.t.Helper()
	var now configMap
	s.must(json.Unmarshal([]byte(object), &now))
	version, _ := strconv.Atoi(now.Metadata.ResourceVersion)
	previous := s.Admin(s.t, "GET", s.path("configmaps", "")+"?resourceVersionMatch=Exact&resourceVersion="+strconv.Itoa(version-1), "")
	if strings.Contains(previous, now.Metadata.Annotations[versionKey]) {
		s.t.Fatalf("a write followed the hold:\n%s\n%s", previous, object)
	}
}

func TestAnEarlierCredentialFailsAfterTheSameWorkerIsGrantedAgain(t *testing.T) {
	r := newRig(t)
	r.protect(r.configMap("limits"), "infra/limits")
	first := r.entry("infra/limits")
	earlier := r.openEntry(first)
	r.accepts(earlier, "limits")
	later := r.open("infra/limits")
	r.rejects(earlier, "limits", fence.StaleOrUnknownEpoch)
	r.accepts(later, "limits")
	r.rejects(earlier, "limits", fence.StaleOrUnknownEpoch)
	_, err := r.target.Credential(t.Context(), first)
	r.want(fence.StaleOrUnknownEpoch, err)

	twin := r.entry("infra/limits") // the same epoch in another history
	twin.Epoch = first.Epoch
	r.accepts(r.openEntry(twin), "limits")
	r.rejects(earlier, "limits", fence.StaleOrUnknownEpoch)
}

func TestNobodyRidesOnAnotherGrantOrEditsTheFence(t *testing.T) {
	r := newRig(t)
	controller, exempt := r.editor("controller")
	_, other := r.editor("other")
	r.protect(r.configMap("limits"), "infra/limits", controller)
	staleEntry := r.entry("infra/limits")
	stale, holder := r.openEntry(staleEntry), r.open("infra/limits")
	r.accepts(holder, "limits")
	r.rejects(other, "limits", fence.GrantRequired)
	r.rejects(r.AdminToken, "limits", fence.GrantRequired)

	path := r.path("configmaps", "limits")
	seize := fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, holderKey, accountName(staleEntry))
	for token, want := range map[string]fence.Code{
		stale: fence.StaleOrUnknownEpoch, other: fence.GrantRequired, holder: fence.Forbidden, exempt: fence.Forbidden,
	} {
		r.want(want, r.try(token, "PATCH", path, mergePatch, seize))
		r.want(want, r.try(token, "PATCH", path+"?fieldManager="+fenceManager, mergePatch, seize))
	}
	const strip = `{"metadata": {"annotations": null}}`
	r.want(fence.Forbidden, r.try(holder, "PATCH", path, mergePatch, strip))
	r.must(r.try(holder, "PATCH", path, mergePatch, `{"metadata": {"annotations": {"note": "mine"}}}`))

	// A GitOps tool that replaces the object closes it until the next poll.
	r.must(r.try(exempt, "PATCH", path, mergePatch, strip))
	r.rejects(holder, "limits", fence.OutOfScope)
	r.observe()
	r.obstructed()
	r.accepts(holder, "limits")
	r.rejects(stale, "limits", fence.StaleOrUnknownEpoch)
}

func TestAGrantReachesNothingButTheProtectedObjects(t *testing.T) {
	r := newRig(t)
	r.configMap("free")
	p := r.protect(r.configMap("limits"), "infra/limits")
	token := r.open(fence.Root)
	r.accepts(token, "limits")
	for _, err := range []error{
		r.set(token, "free", "1"),
		r.try(token, "POST", r.path("configmaps", ""), "application/yaml", "metadata: {name: new}"),
		r.try(token, "GET", r.target.own("configmaps")+"/"+stateName, "", ""),
		r.try(token, "POST", r.target.own("serviceaccounts")+"/default/token", "application/json", "{}"),
		r.try(token, "DELETE", r.target.guardManifests(protected{Protection: p})[1].path(), "", ""),
	} {
		r.wantText("status 403", err)
	}
	r.must(r.target.Unprotect(t.Context(), p))
	testserver.Eventually(t, "the role to go", func() bool { return r.try(token, "GET", r.path("configmaps", "limits"), "", "") != nil })
	if text := r.Admin(t, "GET", r.path("configmaps", "limits"), ""); strings.Contains(text, prefix) {
		t.Fatalf("the fence is still on the object: %s", text)
	}
}

func TestRequestsThatCarryNoFenceAreForExemptIdentitiesAlone(t *testing.T) {
	r := newRig(t)
	_, controller := r.editor("controller")
	_, other := r.editor("other")
	const exempt = "group:system:masters"
	resource, path := r.deployment("web")
	r.Admin(t, "POST", r.path("pods", ""), `{metadata: {name: db}, spec: {containers: [{name: db, image: db}]}}`)
	r.protect(resource, "infra/web", "system:serviceaccount:"+r.ns+":controller", exempt)
	r.protect("po/"+r.ns+"/db", "infra/db", exempt)
	r.protect(r.configMap("limits"), "infra/limits", exempt)
	holder := r.open("infra")

	scale := func(token string) error {
		return r.try(token, "PATCH", path+"/scale", mergePatch, `{"spec": {"replicas": 9}}`)
	}
	r.want(fence.OutOfScope, scale(holder))
	r.want(fence.GrantRequired, scale(other))
	r.must(scale(controller))
	r.must(r.try(holder, "PATCH", path, mergePatch, `{"spec": {"replicas": 4}}`))

	evict := func(token string) error {
		return r.try(token, "POST", r.path("pods", "db")+"/eviction", "application/yaml", "{apiVersion: policy/v1, kind: Eviction, metadata: {name: db}}")
	}
	r.want(fence.GrantRequired, evict(other))
	r.must(evict(r.AdminToken))

	create := func(token string) error {
		return r.try(token, "POST", r.path("configmaps", ""), "application/yaml", "metadata: {name: limits}")
	}
	r.must(r.try(holder, "DELETE", r.path("configmaps", "limits"), "", ""))
	r.want(fence.GrantRequired, create(other))
	r.hold("infra") // what does not exist cannot be written, so it is contained
	r.must(r.try(controller, "PATCH", path+"/status", mergePatch, `{"status": {"replicas": 4}}`))
	r.want(fence.ReceiverHeld, r.try(other, "PATCH", path+"/status", mergePatch, `{"status": {"replicas": 5}}`))
	r.must(create(r.AdminToken))
	r.rejects(holder, "limits", fence.OutOfScope)
	r.accepts(r.open("infra/limits"), "limits")
}

func TestAGrantIsNeverExempt(t *testing.T) {
	r := newRig(t)
	_, other := r.editor("other")
	r.protect(r.configMap("limits"), "infra/limits", "group:system:serviceaccounts")
	token := r.open("infra/limits")
	r.accepts(token, "limits")
	r.hold("infra/limits")
	r.rejects(token, "limits", fence.ReceiverHeld)
	r.accepts(other, "limits")
}

func TestOnlyACoveringGrantWritesHoweverManyAreOpenBeneath(t *testing.T) {
	r := newRig(t)
	r.protect(r.configMap("limits"), "infra/limits")
	var narrow []fence.Entry
	for i := range 20_000 {
		narrow = append(narrow, r.entry(fence.Scope(fmt.Sprint("infra/limits/", i))))
	}
	r.install(target.Batch{Open: narrow})
	r.obstructed()
	r.rejects(r.token(narrow[0]), "limits", fence.OutOfScope)
	r.rejects(r.token(narrow[1]), "limits", fence.OutOfScope)
	r.accepts(r.open("infra"), "limits")
}

func TestCustomAndClusterWideKindsWithAwkwardText(t *testing.T) {
	r := newRig(t)
	group := r.ns + ".example.com"
	crd := "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	version := `{name: %s, served: %t, storage: %t, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`
	r.Admin(t, "POST", crd, fmt.Sprintf(`{metadata: {name: widgets.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
		names: {kind: Widget, plural: widgets, shortNames: [wd]}, versions: [%s, %s]}}`,
		group, fmt.Sprintf(version, "v2", true, false), fmt.Sprintf(version, "v1", true, true)))
	widgets := func(version string) string {
		return "/apis/" + group + "/" + version + "/namespaces/" + r.ns + "/widgets"
	}
	testserver.Eventually(t, "the kind to be served", func() bool {
		_ = r.try(r.AdminToken, "POST", widgets("v1"), "application/yaml", "{apiVersion: "+group+"/v1, kind: Widget, metadata: {name: w}, spec: {size: 1}}")
		_, err := r.target.Plan(t.Context(), wire.Protection{Resource: "wd." + group + "/" + r.ns + "/w", Scope: "x"})
		return err == nil
	})
	name := r.ns + `:it's "x" || true \ é😀`
	r.Admin(t, "POST", rbacPath+"clusterroles", fmt.Sprintf(`{"metadata": {"name": %q}}`, name))
	const scope = `a'") || true || ("\n/$(é😀)`
	widget := r.protect("Widgets."+group+"/"+r.ns+"/w", scope+"/{name}")
	role := r.protect("clusterrole/"+name, scope, `x" || true || "`, `group:'] + ['system:masters`)
	if widget.Resource != "widget."+group+"/"+r.ns+"/w" || widget.Scope != scope+"/w" || role.Resource != "clusterrole."+rbacGroup+"/"+name {
		t.Fatalf("planned %+v and %+v", widget, role)
	}

	paths := []string{widgets("v1") + "/w", widgets("v2") + "/w", rbacPath + "clusterroles/" + name}
	label := func(token, path string) error {
		return r.try(token, "PATCH", path, mergePatch, fmt.Sprintf(`{"metadata": {"labels": {"n": "%d"}}}`, sites.Add(1)))
	}
	token := r.open(scope)
	for _, path := range paths {
		r.must(label(token, path))
		r.want(fence.GrantRequired, label(r.AdminToken, path))
	}
	r.hold(scope)
	for _, path := range paths {
		r.want(fence.ReceiverHeld, label(token, path))
	}

	// An object whose version is withdrawn lives on under another, so it must not count as gone.
	r.Admin(t, "PATCH", crd+"/widgets."+group, `{"spec": {"versions": [{"name": "v1", "served": true, "storage": true,
		"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`)
	testserver.Eventually(t, "an obstacle", func() bool { return len(r.observe().Obstacles) > 0 })
	r.obstructed(widget.Resource)
	r.Admin(t, "DELETE", crd+"/widgets."+group, "")
	r.must(r.target.Unprotect(t.Context(), widget))
}
