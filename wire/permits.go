package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// Gate is the kind of target that stands for a service behind a gate. Its URL is gate://.
const Gate = "gate"

// GateRole is the role of a gate, which takes and finishes permits. Its identity has no other.
const GateRole Role = "gate"

// The states of a gate under a hold, in place of Pending and Acknowledged. A gate
// cannot stop a call under way, so it is Drained only once each of those has ended.
const (
	Draining = "draining"
	Drained  = "drained"
)

// MaxPermitText bounds a permit's description and its detail, in bytes.
const MaxPermitText = 512

// PermitRequest is POST /v1/permits. A gate makes the call only after this has succeeded.
type PermitRequest struct {
	ID          string      `json:"id" doc:"Random text that the gate picks for this one call: letters, digits and . _ @ -"`
	Target      string      `json:"target"`
	Grant       fence.Grant `json:"grant" doc:"The worker's"`
	Scope       string      `json:"scope"`
	Instance    string      `json:"instance" doc:"Names this copy of the gate, and stays the same when it restarts, so that it can find the permits that a crash left open"`
	Executor    string      `json:"executor,omitempty" doc:"Who the caller proved to be, if the gate knows. The grant must then be theirs"`
	Description string      `json:"description,omitempty" doc:"What the call is, in up to 512 bytes. It enters the evidence, so it holds no secret"`
}

// PermitFinish is POST /v1/permits/{id}/finish.
type PermitFinish struct {
	Outcome string `json:"outcome" enum:"done,failed,unknown" doc:"done and failed both say that the call can do nothing more"`
	Detail  string `json:"detail,omitempty" doc:"How it ended, in up to 512 bytes"`
}

// PermitResolution is POST /v1/permits/{id}/resolve: an operator's word that the call is over.
type PermitResolution struct {
	Outcome string `json:"outcome" enum:"done,failed"`
	Reason  string `json:"reason"`
}

// Permit is one call that a gate has let through. GET /v1/permits/{id} returns one.
// One that was finished before it had begun has no target, scope or grant.
type Permit struct {
	ID          string      `json:"id"`
	State       string      `json:"state" enum:"open,done,failed,unknown"`
	Target      string      `json:"target,omitempty"`
	Scope       fence.Scope `json:"scope,omitempty"`
	Gate        string      `json:"gate" doc:"The gate's identity"`
	Instance    string      `json:"instance,omitempty"`
	Executor    string      `json:"executor,omitempty"`
	Epoch       fence.Epoch `json:"epoch,omitempty" doc:"The worker's grant"`
	Description string      `json:"description,omitempty"`
	BeganAt     time.Time   `json:"began_at,omitzero"`
	FinishedAt  time.Time   `json:"finished_at,omitzero" doc:"When its state last changed"`
	Detail      string      `json:"detail,omitempty" doc:"The gate's word on how it ended"`
	Blocking    bool        `json:"blocking,omitempty" doc:"It is open or unknown and its grant has ended, so that grant's scopes stay closed"`
	ResolvedBy  string      `json:"resolved_by,omitempty"`
	LateReport  string      `json:"late_report,omitempty" doc:"What the gate reported after an operator had resolved it"`
}

// PermitQuery is the query string of GET /v1/permits. Results are in the order of their scope.
type PermitQuery struct {
	Scope    string `query:"scope" doc:"Only at or beneath this scope"`
	Search   string `query:"search" doc:"Only those whose scope, executor, target, id or description contains this text"`
	State    string `query:"state" doc:"open or unknown"`
	Target   string `query:"target"`
	Instance string `query:"instance"`
	After    string `query:"after" doc:"The next of the previous page"`
	Limit    int    `query:"limit" doc:"1 to 1000, default 100"`
}

// PermitList answers GET /v1/permits with the open and unknown permits. A gate sees its own alone.
type PermitList struct {
	Permits []Permit `json:"permits"`
	Next    string   `json:"next,omitempty"`
}
