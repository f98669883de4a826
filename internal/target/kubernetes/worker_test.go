package kubernetes

import (
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

func TestADenialIsFoundAcrossWritesAndPutDownToOneCluster(t *testing.T) {
	policy := denial.PolicyName("configmap/shop/limits")
	text := strings.Repeat("x", 3*maxDenialLine) + "\nError from server: ValidatingAdmissionPolicy '" + policy +
		"' with binding '" + policy + "' denied request: " + denial.Message(fence.ReceiverHeld, "Stop.") + "\npicket: receiver_held: not a cluster's\n"
	found := make(chan denial.Denial, 2)
	scanner := &denialScanner{found: found}
	for i := range text {
		_, _ = scanner.Write([]byte{text[i]})
	}
	if len(found) != 1 {
		t.Fatalf("found %d denials, want 1", len(found))
	}
	d := <-found
	east := wire.Credential{Target: "east", Resources: []string{"configmap/shop/other"}}
	west := wire.Credential{Target: "west", Resources: []string{"configmap/shop/limits"}}
	for want, credentials := range map[string][]wire.Credential{"east": {east}, "west": {east, west}, "": {west, west}} {
		if got := deniedAt(d, credentials); got != want || d.Code != fence.ReceiverHeld {
			t.Errorf("%s at %q, want %q", d.Code, got, want)
		}
	}
}
