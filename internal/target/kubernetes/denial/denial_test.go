package denial

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/picket/picket/fence"
)

func TestDenialsAreThoseOfFinishedRequestsThatFailed(t *testing.T) {
	const account = "system:serviceaccount:picket:grant-41-0123456789abcdef-01234567"
	event := func(stage, action, message string, status int, more string) string {
		failure := fmt.Sprintf(`[{"message": %q, "policy": "picket-0a", "validationActions": [%q, "Audit"]}]`, message, action)
		return fmt.Sprintf(`{"stage": %q, "user": {"username": %q}, "responseStatus": {"code": %d}, %s
			"annotations": {"validation.policy.admission.k8s.io/validation_failure": %q}}`, stage, account, status, more, failure)
	}
	held := Message(fence.ReceiverHeld, "Stop.")
	denied := Denial{Policy: "picket-0a", Code: fence.ReceiverHeld, Detail: "Stop.", User: account, Epoch: 41}
	observed, impersonated := denied, denied
	observed.Observed, impersonated.User, impersonated.Epoch = true, "someone", 0
	for text, want := range map[string][]Denial{
		event("ResponseComplete", "Deny", held, 403, ""):                                             {denied},
		event("ResponseComplete", "Warn", held, 200, ""):                                             {observed},
		event("ResponseComplete", "Deny", held, 403, `"impersonatedUser": {"username": "someone"},`): {impersonated},
		event("ResponseComplete", "Deny", held, 200, ""):                                             nil,
		event("ResponseStarted", "Deny", held, 403, ""):                                              nil,
		event("ResponseComplete", "Deny", "picket probe 0a", 403, ""):                                nil,
		`{"stage": "ResponseComplete"}`:                                                              nil,
	} {
		var e AuditEvent
		if err := json.Unmarshal([]byte(text), &e); err != nil || !slices.Equal(e.Denials(), want) {
			t.Errorf("%s: got %+v, %v; want %+v", text, e.Denials(), err, want)
		}
	}
}
