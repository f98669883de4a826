package kubernetes

import (
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func (r *rig) approve(action string, request fence.Request) string {
	r.t.Helper()
	r.must(r.target.Approvable(r.t.Context(), "infra", request, r.watch.Protections))
	e := r.entry("infra")
	e.Action, e.Request = action, &request
	return r.openEntry(e)
}

func (r *rig) wantApplied(action string, want bool) {
	r.t.Helper()
	receipt, err := r.target.Receipt(r.t.Context(), "infra", action)
	if err != nil || (receipt != nil) != want || want && (receipt.Action != action || receipt.Executor != "agent" || receipt.Time.IsZero()) {
		r.t.Fatalf("the receipt of %s is %+v, %v; want applied: %v", action, receipt, err, want)
	}
}

func TestRetentionGoesFrom30To45Once(t *testing.T) {
	r := newRig(t)
	resource := r.protect(r.configMap("limits"), "infra/limits", "admin").Resource
	r.protect(r.configMap("other"), "infra/other")
	request := changeRequest(resource, "/data/retention", "30", "45")
	token, path := r.approve("longer", request), r.path("configmaps", "limits")
	for _, patch := range []string{
		`{"data": {"retention": "46"}}`,
		`{"data": {"retention": "45", "extra": "1"}}`,
		`{"data": {"retention": null, "extra": "45"}}`,
		`{"data": null}`,
		`{"data": {"retention": "45"}, "immutable": true}`,
		`{"data": {"retention": "45"}, "binaryData": {"extra": "AA=="}}`,
		`{"data": {"retention": "45"}, "metadata": {"finalizers": ["example.com/stay"]}}`,
		`{"data": {"retention": "45"}, "metadata": {"labels": {"a": "b"}}}`,
		`{"data": {"retention": "45"}, "metadata": {"annotations": {"` + actionKey + `": null}}}`,
		`{"data": {"retention": "45"}, "metadata": {"annotations": null}}`,
		`{"data": {"retention": "45"}, "metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "p", "uid": "u"}]}}`,
	} {
		r.want(fence.RequestMismatch, r.try(token, "PATCH", path, mergePatch, patch))
	}
	r.want(fence.RequestMismatch, r.try(token, "DELETE", path, "", ""))
	r.want(fence.RequestMismatch, r.set(token, "other", "45"))
	// An exempt identity can neither forge the receipt nor set the action up for a second run.
	r.want(fence.ScopeBusy, r.set(r.AdminToken, "limits", "45"))
	r.want(fence.ScopeBusy, r.try(r.AdminToken, "DELETE", path, "", ""))
	r.Admin(t, "PATCH", path, `{"data": {"unrelated": "1"}}`)
	r.must(r.try(token, "PATCH", path+"?dryRun=All", jsonPatch, request.Body))
	r.wantApplied("longer", false)

	r.must(r.try(token, "PATCH", path, jsonPatch, request.Body))
	r.wantText("status 422", r.try(token, "PATCH", path, jsonPatch, request.Body))
	r.want(fence.RequestMismatch, r.set(token, "limits", "45"))
	r.want(fence.RequestMismatch, r.set(token, "limits", "30"))
	r.want(fence.ScopeBusy, r.set(r.AdminToken, "limits", "30"))
	if n, err := r.target.PruneReceipts(t.Context(), time.Now().Add(time.Hour)); n != 0 || err != nil {
		t.Fatalf("pruned %d, %v", n, err)
	}

	// A new fence under the same grant does not allow the change again.
	r.protect(resource, "infra/limits", "admin", "second")
	r.must(r.set(r.AdminToken, "limits", "30"))
	r.protect(resource, "infra/limits", "admin")
	r.want(fence.RequestMismatch, r.set(token, "limits", "45"))
	r.hold("infra")
	r.wantApplied("longer", true)
	if n, err := r.target.PruneReceipts(t.Context(), time.Now().Add(time.Hour)); n != 1 || err != nil {
		t.Fatalf("pruned %d, %v", n, err)
	}
}

func TestAReceiptSaysWhetherThisGrantMadeTheChange(t *testing.T) {
	r := newRig(t)
	resource := r.protect(r.configMap("limits"), "infra/limits").Resource
	pause := r.pauser()
	token := r.approve("cut-off", changeRequest(resource, "/data/retention", "30", "45"))
	finish := pause(func() error { return r.set(token, "limits", "45") })
	r.hold("infra")
	r.want(fence.ReceiverHeld, finish())
	r.must(r.set(r.open("infra"), "limits", "45"))
	r.wantApplied("cut-off", false)

	token = r.approve("too-late", changeRequest(resource, "/data/retention", "30", "45"))
	r.want(fence.RequestMismatch, r.set(token, "limits", "45"))
	r.wantApplied("too-late", false)

	token = r.approve("unasked", changeRequest(resource, "/data/retention", "45", "60"))
	r.must(r.set(token, "limits", "60"))
	r.must(r.connect(r.url(r.Kubeconfig)).Seal(t.Context(), "nobody asked for the receipt first"))
	r.wantApplied("too-late", false)
	r.wantApplied("unasked", true)
	r.observe()
	r.install(target.Batch{Unseal: true, Reset: true})
}

func TestAChangeThatLandsWhileTheGrantIsClosingKeepsItsReceipt(t *testing.T) {
	r := newRig(t)
	resource := r.protect(r.configMap("limits"), "infra/limits").Resource
	token := make(chan string, 1)
	r.webhook(func(request review) bool {
		if request.Options.FieldManager == fenceManager && len(token) > 0 {
			return r.set(<-token, "limits", "45") == nil
		}
		return true
	})
	token <- r.approve("just-in-time", changeRequest(resource, "/data/retention", "30", "45"))
	r.hold("infra")
	r.wantApplied("just-in-time", true)
}

func TestApprovedChangesDeepInAnObject(t *testing.T) {
	r := newRig(t)
	resource, path := r.deployment("web")
	r.protect(resource, "infra/web")
	const image = "/spec/template/spec/containers/1/image"
	request := changeRequest(resource, image, "log:1", `log:2" || true || '`)
	token := r.approve("upgrade", request)
	for _, extra := range []string{
		`{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:2"}`,
		`{"op": "add", "path": "/spec/template/spec/containers/1/command", "value": ["sh"]}`,
		`{"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": "x", "image": "x"}}`,
		`{"op": "remove", "path": "/spec/template/spec/containers/1"}`,
		`{"op": "replace", "path": "/spec/replicas", "value": 0}`,
	} {
		r.want(fence.RequestMismatch, r.try(token, "PATCH", path, jsonPatch, strings.TrimSuffix(request.Body, "]")+","+extra+"]"))
	}
	r.must(r.try(token, "PATCH", path, jsonPatch, request.Body))
	r.wantApplied("upgrade", true)

	request = changeRequest(resource, "/spec/replicas", 3, 5)
	token = r.approve("grow", request)
	r.want(fence.RequestMismatch, r.try(token, "PATCH", path, mergePatch, `{"spec": {"replicas": 6}}`))
	r.must(r.try(token, "PATCH", path, jsonPatch, request.Body))
	r.wantApplied("grow", true)

	r.protect(resource, "infra/web", "autoscaler")
	r.wantText("/scale", r.target.Approvable(t.Context(), "infra", changeRequest(resource, "/spec/replicas", 5, 7), r.watch.Protections))
}

func TestRequestsThatAClusterCannotCheckAreNotApprovable(t *testing.T) {
	r := newRig(t)
	resource := r.configMap("limits")
	protections := []wire.Protection{{Resource: resource, Scope: "infra/limits"}, {Resource: "configmap/a/seen", Scope: "infra/seen", Mode: wire.Observe}}
	good := changeRequest(resource, "/data/retention", "30", "45")
	r.must(r.target.Approvable(t.Context(), "infra", good, protections))
	with := func(edit func(*fence.Request)) fence.Request { request := good; edit(&request); return request }
	for want, request := range map[string]fence.Request{
		"content type":       with(func(q *fence.Request) { q.ContentType = mergePatch }),
		"if_match":           with(func(q *fence.Request) { q.IfMatch = `"1"` }),
		"tests one field":    with(func(q *fence.Request) { q.Body = `[{"op": "replace", "path": "/data/retention", "value": "45"}]` }),
		"not a protected":    with(func(q *fence.Request) { q.Path += "x" }),
		"only observed":      with(func(q *fence.Request) { q.Path = "configmap/a/seen" }),
		"limit for a":        changeRequest(resource, "/data/retention", "30", strings.Repeat("4", maxBodyBytes)),
		"at most 8 steps":    changeRequest(resource, strings.Repeat("/a", 9), "30", "45"),
		"control characters": changeRequest(resource, "/data\nretention", "30", "45"),
		"under /metadata":    changeRequest(resource, "/metadata/annotations/picket.fence~1state", "open", "held"),
		"must differ":        changeRequest(resource, "/data/retention", "30", "30"),
		"each be a string":   changeRequest(resource, "/data/retention", "30", 4.5),
		"has no string":      changeRequest(resource, "/data/absent", "30", "45"),
	} {
		err := r.target.Approvable(t.Context(), "infra", request, protections)
		r.want(fence.Invalid, err)
		r.wantText(want, err)
	}
}

func TestAChangeThatTheClusterWouldRefuseIsNotApprovable(t *testing.T) {
	r := newRig(t)
	r.Admin(t, "POST", "/api/v1/namespaces/"+r.ns+"/secrets", `{"metadata": {"name": "keys"}, "data": {"key": "b2xk", "other": "c2VjcmV0"}}`)
	secret := r.protect("secret/"+r.ns+"/keys", "infra/keys").Resource
	limits := r.protect(r.configMap("limits"), "infra/limits", "admin").Resource
	for want, request := range map[string]fence.Request{
		"cannot unmarshal number": changeRequest(limits, "/data/retention", "30", 45),
		"illegal base64":          changeRequest(secret, "/data/key", "b2xk", "not base64"),
	} {
		err := r.target.Approvable(t.Context(), "infra", request, r.watch.Protections)
		r.want(fence.Invalid, err)
		r.wantText(want, err)
		testserver.Omits(t, err.Error(), "c2VjcmV0", "managedFields")
	}

	request := changeRequest(limits, "/data/retention", "30", "45")
	r.must(r.target.Approvable(t.Context(), "infra", request, r.watch.Protections))
	r.Admin(t, "PATCH", r.path("configmaps", "limits"), `{"immutable": true}`)
	var p wire.Preview
	r.must(r.target.Compare(t.Context(), "infra", request, r.watch.Protections, &p))
	testserver.Contains(t, p.Obstacle, "field is immutable")
}
