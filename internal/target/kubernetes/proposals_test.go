//go:build unix

package kubernetes

import (
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAWorkerProposes30To45AndOneApprovalLetsItThroughOnce(t *testing.T) {
	sh := newShell(t)
	sh.configMap("limits")
	sh.run(strings.Replace(protectLimits, "infra/retention", "infra/retention --exempt admin", 1) + "picket policy set infra --require-approval")
	blocks := testserver.Blocks(t, "../../../docs/proposals.md", "sh")
	propose := "unset KUBECONFIG; export PICKET_TOKEN=$AGENT\n" + blocks[len(blocks)-1]

	worker, _ := sh.start(propose)
	sh.await(worker, "Waiting for a person")
	sh.run(strings.NewReplacer("longer-retention", "rival", `"45"`, `"60"`, " --apply", "").Replace(propose))
	if got := sh.retention("limits"); got != "30" {
		t.Fatalf("before the approval the retention is %s", got)
	}
	shown := sh.run("picket action approve longer-retention --reason 'The auditors asked'")
	testserver.Contains(t, shown, "- /data/retention: \"30\"\n    + /data/retention: \"45\"")
	if worker.ExitCode() != 0 || sh.retention("limits") != "45" {
		t.Fatalf("the retention is %s after: %s", sh.retention("limits"), worker.Output())
	}
	testserver.Contains(t, sh.run("! picket action approve rival --reason Yes"), `IT CANNOT APPLY. /data/retention of configmap/`+sh.ns+`/limits is no longer "30"`)

	// Even with the old value back, neither the worker nor a second approval sends it again.
	sh.must(sh.set(sh.AdminToken, "limits", "30"))
	sh.run("picket action approve longer-retention --reason Again --activate\n" + propose + "\n! picket claim longer-retention --request-id " + wire.ProposerClaim)
	var action wire.Approval
	if sh.picket.JSON(t, &action, "action", "show", "longer-retention"); action.State != wire.Applied || sh.retention("limits") != "30" {
		t.Fatalf("the action is %s, and the retention %s", action.State, sh.retention("limits"))
	}
}

func TestAnApproverIsNotShownASecret(t *testing.T) {
	r := newRig(t)
	r.Admin(t, "POST", "/api/v1/namespaces/"+r.ns+"/secrets", `{"metadata": {"name": "keys"}, "data": {"key": "c2VjcmV0"}}`)
	resource := r.protect("secret/"+r.ns+"/keys", "infra/keys").Resource
	var p wire.Preview
	r.must(r.target.Compare(t.Context(), "infra", changeRequest(resource, "/data/key", "Z3Vlc3M=", "bmV3"), r.watch.Protections, &p))
	if !p.Compared || p.Obstacle == "" || strings.Contains(*p.Current+p.Obstacle, "c2VjcmV0") {
		t.Errorf("the preview has %s, and the obstacle %q", *p.Current, p.Obstacle)
	}
}
