// Package denial reads the refusals of Picket's admission policies, from a
// client's error or from the API server's audit log. It links no Kubernetes
// library. Text that it does not recognise is no denial.
package denial

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/picket/picket/fence"
)

// AccountPrefix starts the name of a grant's service account; its epoch follows.
const AccountPrefix = "grant-"

var (
	codePattern    = regexp.MustCompile(`^picket: ([a-z_]+): `)
	errorPattern   = regexp.MustCompile(`ValidatingAdmissionPolicy '(picket-[0-9a-f]+)' with binding '[^']*' denied request: picket: ([a-z_]+): (.*)`)
	accountPattern = regexp.MustCompile(`^system:serviceaccount:[^:]+:` + AccountPrefix + `([1-9][0-9]{0,15})-`)
)

// PolicyName names the policy, binding and role of a resource in canonical form.
func PolicyName(resource string) string {
	sum := sha256.Sum256([]byte(resource))
	return fmt.Sprintf("picket-%x", sum[:12])
}

// Message is what a policy says when it denies a request.
func Message(code fence.Code, detail string) string { return "picket: " + string(code) + ": " + detail }

// Denial is one refused request. From a client's error, User and Epoch are not known.
type Denial struct {
	Policy string
	Code   fence.Code
	Detail string
	User   string
	// Epoch is that of the user's grant, or 0 for any other user.
	Epoch fence.Epoch
	// Observed is true if observe mode let the request through.
	Observed bool
}

// Find looks for a denial in the text of an error from kubectl or client-go.
func Find(text string) (Denial, bool) {
	match := errorPattern.FindStringSubmatch(text)
	if match == nil {
		return Denial{}, false
	}
	return Denial{Policy: match[1], Code: fence.Code(match[2]), Detail: match[3]}, true
}

// AuditEvent is what matters here of an audit.k8s.io/v1 Event.
type AuditEvent struct {
	Stage            string            `json:"stage"`
	User             user              `json:"user"`
	ImpersonatedUser *user             `json:"impersonatedUser"`
	Annotations      map[string]string `json:"annotations"`
	ResponseStatus   struct {
		Code int `json:"code"`
	} `json:"responseStatus"`
}

type user struct {
	Username string `json:"username"`
}

// Denials returns what Picket's policies refused, or would have, in a finished request.
func (e AuditEvent) Denials() []Denial {
	var failures []struct {
		Message, Policy   string
		ValidationActions []string
	}
	text := e.Annotations["validation.policy.admission.k8s.io/validation_failure"]
	if e.Stage != "ResponseComplete" || json.Unmarshal([]byte(text), &failures) != nil {
		return nil
	}
	name := cmp.Or(e.ImpersonatedUser, &e.User).Username
	var epoch int64
	if match := accountPattern.FindStringSubmatch(name); match != nil {
		epoch, _ = strconv.ParseInt(match[1], 10, 64)
	}
	var denials []Denial
	for _, f := range failures {
		match, observed := codePattern.FindStringSubmatch(f.Message), !slices.Contains(f.ValidationActions, "Deny")
		// A request that fails on a cached object is tried again on the stored one, and may pass.
		if match != nil && (observed || e.ResponseStatus.Code == 403) {
			denials = append(denials, Denial{Policy: f.Policy, Code: fence.Code(match[1]), Detail: f.Message[len(match[0]):],
				User: name, Epoch: fence.Epoch(epoch), Observed: observed})
		}
	}
	return denials
}
