package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// The states of a scope.
const (
	Vacant = "vacant"
	Open   = "open"
	Held   = "held"
)

// Containment is Full only when the witness and every receiver have acknowledged.
const (
	Full    = "full"
	Partial = "partial"
)

// The states of a receiver under a hold. Only Acknowledged and Retired allow Full, and for a gate [Drained].
const (
	Acknowledged = "acknowledged"
	Pending      = "pending"
	Unreachable  = "unreachable"
	Obstructed   = "obstructed"
	Observing    = "observing"
	Sealed       = "sealed"
	Missing      = "missing"
	Retired      = "retired"
)

// DocumentsReceiver is the name of the built-in receiver.
const DocumentsReceiver = "documents"

// HoldRequest is POST /v1/hold. It names a scope or an executor.
type HoldRequest struct {
	Scope       string       `json:"scope,omitempty"`
	Executor    string       `json:"executor,omitempty"`
	Reason      string       `json:"reason"`
	RequestID   string       `json:"request_id,omitempty"`
	ExpectEpoch *fence.Epoch `json:"expect_epoch,omitempty"`
	WaitMs      *int64       `json:"wait_ms,omitempty" doc:"How long to wait for full containment; default 5000"`
}

// Hold is a hold and how far it reaches.
type Hold struct {
	Scope         fence.Scope   `json:"scope,omitempty"`
	Executor      string        `json:"executor,omitempty"`
	Epoch         fence.Epoch   `json:"epoch"`
	Reason        string        `json:"reason"`
	By            string        `json:"by"`
	RequestedAt   time.Time     `json:"requested_at"`
	EndedGrants   int           `json:"ended_grants"`
	Containment   string        `json:"containment" enum:"full,partial"`
	Witnessed     bool          `json:"witnessed"`
	Targets       []Receiver    `json:"targets" doc:"Every receiver in the hold's reach, the built-in documents first"`
	LastRejection *Rejection    `json:"last_rejection,omitempty"`
	Outstanding   []Outstanding `json:"outstanding"`
	Earlier       []EarlierHold `json:"earlier,omitempty" doc:"Holds that were in force here already, oldest first; one resume lifts them all"`
	Also          fence.Scopes  `json:"also,omitzero" doc:"Where else it ended grants that had several scopes or a family; its containment counts the receivers there too"`
	Coverage      Coverage      `json:"coverage,omitzero" doc:"What the containment covers, and what it does not"`
}

// EarlierHold is a hold that a later one on the same scope or executor has joined.
type EarlierHold struct {
	Epoch       fence.Epoch `json:"epoch"`
	Reason      string      `json:"reason"`
	By          string      `json:"by"`
	RequestedAt time.Time   `json:"requested_at"`
	EndedGrants int         `json:"ended_grants"`
}

// Receiver is one receiver's part in a hold.
type Receiver struct {
	Name           string     `json:"name"`
	Kind           string     `json:"kind"`
	State          string     `json:"state"`
	AcknowledgedAt time.Time  `json:"acknowledged_at,omitzero"`
	Detail         string     `json:"detail,omitempty"`
	Resources      []Resource `json:"resources,omitempty"`
	LastRejection  *Rejection `json:"last_rejection,omitempty"`
}

// Resource is one protected table or object under a hold.
type Resource struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
}

// Rejection is a write that a receiver refused.
type Rejection struct {
	Time     time.Time   `json:"time"`
	Receiver string      `json:"receiver"`
	Actor    string      `json:"actor,omitempty"`
	Epoch    fence.Epoch `json:"epoch,omitempty"`
	Code     fence.Code  `json:"code"`
}

// Outstanding is something that a hold does not settle.
type Outstanding struct {
	Kind   string      `json:"kind" enum:"effect,action,target,witness,undo,permit"`
	ID     string      `json:"id" doc:"The effect's, permit's or undo's id, or the action's or target's name"`
	Key    string      `json:"key,omitempty" doc:"The effect's key, or the permit's target"`
	Scope  fence.Scope `json:"scope,omitempty"`
	State  string      `json:"state"`
	Detail string      `json:"detail,omitempty"`
}

// ResumeRequest is POST /v1/resume. It names a scope with its epoch, or an executor.
type ResumeRequest struct {
	Scope       string       `json:"scope,omitempty"`
	ExpectEpoch *fence.Epoch `json:"expect_epoch,omitempty" doc:"The scope's epoch; or, optionally, that of the hold on the executor"`
	Executor    string       `json:"executor,omitempty"`
	Reason      string       `json:"reason"`
}

// ActivateRequest is POST /v1/activate. It names one of the waiter's scopes, and ends
// any grant that overlaps one of them, except those that the waiter descends from.
type ActivateRequest struct {
	Scope       string       `json:"scope"`
	ExpectEpoch *fence.Epoch `json:"expect_epoch"`
	Waiter      string       `json:"waiter"`
	Reason      string       `json:"reason"`
}

// Scope answers GET /v1/scopes/{scope}; GET /v1/scopes answers for the root.
// It is held if a hold covers it, and open if a grant does; the deepest such grant
// is its holder. Each list is cut at MaxListed.
type Scope struct {
	Scope       fence.Scope   `json:"scope"`
	State       string        `json:"state" enum:"vacant,open,held"`
	Epoch       fence.Epoch   `json:"epoch"`
	Holder      *Holder       `json:"holder"`
	Supervisors []Holder      `json:"supervisors,omitempty" doc:"The grants that the holder descends from, the eldest first"`
	Beneath     []Holder      `json:"beneath,omitempty" doc:"Grants on narrower scopes"`
	Waiters     []Waiter      `json:"waiters"`
	Holds       []Hold        `json:"holds,omitempty" doc:"Overlapping holds; at the root also those on executors"`
	Outstanding []Outstanding `json:"outstanding"`
	Policy      Policy        `json:"policy"`
	Truncated   bool          `json:"truncated,omitempty"`
	Seal        *Seal         `json:"seal,omitempty"`
}

// MaxListed bounds the lists inside a [Scope] or a [Hold].
const MaxListed = 200

// Holder is the owner of an open grant. One with several scopes is listed under each, as its Scope.
type Holder struct {
	Scope     fence.Scope `json:"scope"`
	Executor  string      `json:"executor"`
	Epoch     fence.Epoch `json:"epoch"`
	GrantedAt time.Time   `json:"granted_at"`
	ExpiresAt time.Time   `json:"expires_at"`
	NotAfter  time.Time   `json:"not_after,omitzero"`
	Job       string      `json:"job,omitempty"`
	Attempt   int64       `json:"attempt,omitempty"`
	Action    string      `json:"action,omitempty"`

	TTLMs       int64 `json:"ttl_ms,omitempty" doc:"The length of its lease"`
	RemainingMs int64 `json:"remaining_ms,omitempty" doc:"What is left of its lifetime"`

	Also      fence.Scopes `json:"also,omitzero" doc:"The grant's other scopes"`
	Supervise bool         `json:"supervise,omitempty" doc:"The grant delegates, and cannot write"`
	Parent    fence.Epoch  `json:"parent,omitempty" doc:"The grant that delegated this one"`
	Undo      bool         `json:"undo,omitempty" doc:"The grant is an undo's, and its executor the operator"`
	Rehearsal string       `json:"rehearsal,omitempty" doc:"The grant commits nothing: it is for a rehearsal at this target"`
	Opening   bool         `json:"opening,omitempty" doc:"A target or the witness has yet to acknowledge the grant, and its worker does not have it"`
	Budget    *Budget      `json:"budget,omitempty"`
}

// Waiter is a queued acquire.
type Waiter struct {
	ID              string      `json:"id"`
	Executor        string      `json:"executor"`
	Scope           fence.Scope `json:"scope"`
	Since           time.Time   `json:"since"`
	Job             string      `json:"job,omitempty"`
	Attempt         int64       `json:"attempt,omitempty"`
	Action          string      `json:"action,omitempty"`
	NeedsActivation bool        `json:"needs_activation"`

	Also      fence.Scopes `json:"also,omitzero" doc:"The request's other scopes; an activation grants them all"`
	Supervise bool         `json:"supervise,omitempty" doc:"It asks for a grant that delegates"`
	Parent    fence.Epoch  `json:"parent,omitempty" doc:"The grant that is delegating it"`
	BlockedBy string       `json:"blocked_by,omitempty" enum:"effect,action,witness,target,permit" doc:"What would keep it waiting even if its turn came: an unknown outcome, a call through a gate, or a part that does not answer"`
}

// ListQuery is the query string of GET /v1/scope-list, /v1/holds, /v1/effects,
// /v1/approvals and /v1/documents. Results are in the order of their scope.
type ListQuery struct {
	Scope  string `query:"scope" doc:"Only at or beneath this scope"`
	Search string `query:"search" doc:"Only those whose scope, executor, key or action name contains this text"`
	State  string `query:"state"`
	After  string `query:"after" doc:"The next of the previous page"`
	Limit  int    `query:"limit" doc:"1 to 1000, default 100"`
}

// Limits on a page of any list.
const (
	DefaultPage = 100
	MaxPage     = 1000
)

// ScopeSummary is one row of a [ScopeList].
type ScopeSummary struct {
	Scope       fence.Scope `json:"scope"`
	State       string      `json:"state" enum:"vacant,open,held"`
	Epoch       fence.Epoch `json:"epoch"`
	Holder      *Holder     `json:"holder"`
	Waiters     int         `json:"waiters"`
	Containment string      `json:"containment,omitempty"`
}

// ScopeList answers GET /v1/scope-list. Next is empty on the last page.
type ScopeList struct {
	Scopes []ScopeSummary `json:"scopes"`
	Next   string         `json:"next,omitempty"`
}

// HoldList answers GET /v1/holds; its state filter is full or partial.
type HoldList struct {
	Holds []Hold `json:"holds"`
	Next  string `json:"next,omitempty"`
}
