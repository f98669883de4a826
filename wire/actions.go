package wire

import (
	"encoding/json"
	"time"

	"github.com/picket/picket/fence"
)

// The states of an action: Approved, Claimed, Active, then Applied; or Expired
// before it had a grant; or Unknown until an operator resolves it as Applied or
// NotApplied.
const (
	Approved   = "approved"
	Claimed    = "claimed"
	Active     = "active"
	Applied    = "applied"
	NotApplied = "not_applied"
	Expired    = "expired"
	Unknown    = "unknown"
)

// An effect is [Open], then Done, Failed or [Unknown].
const (
	Done   = "done"
	Failed = "failed"
)

// ApprovalRequest is POST /v1/approvals.
type ApprovalRequest struct {
	Action  string        `json:"action" doc:"A name that is used once"`
	Scope   string        `json:"scope"`
	Request fence.Request `json:"request"`
	TTLMs   int64         `json:"ttl_ms"`
	Reason  string        `json:"reason"`
	Follows string        `json:"follows,omitempty" doc:"The finished action that this one succeeds"`
}

// Approval is an action, approved or proposed. GET /v1/approvals/{action} returns one.
type Approval struct {
	Action     string        `json:"action"`
	Scope      fence.Scope   `json:"scope"`
	Request    fence.Request `json:"request"`
	State      string        `json:"state"`
	Reason     string        `json:"reason"`
	Follows    string        `json:"follows,omitempty"`
	ApprovedBy string        `json:"approved_by"`
	ApprovedAt time.Time     `json:"approved_at"`
	ExpiresAt  time.Time     `json:"expires_at"`
	ClaimedBy  string        `json:"claimed_by,omitempty"`
	Epoch      fence.Epoch   `json:"epoch,omitempty" doc:"The epoch of its grant"`
	ResolvedBy string        `json:"resolved_by,omitempty" doc:"Who resolved, declined or withdrew it"`

	ProposedBy  string    `json:"proposed_by,omitempty" doc:"Set for a proposal, whose reason is then the proposer's"`
	ProposedAt  time.Time `json:"proposed_at,omitzero"`
	Digest      string    `json:"digest,omitempty" doc:"Of a proposal: stands for all that was proposed, and is needed to approve it"`
	Decision    string    `json:"decision,omitempty" doc:"The reason given by whoever last approved the proposal, or declined, withdrew or resolved the action"`
	ActivatedBy string    `json:"activated_by,omitempty" doc:"Set while an activation in advance stands"`
	Detail      string    `json:"detail,omitempty" doc:"How it came to be applied, not applied, expired or unknown"`
	FinishedAt  time.Time `json:"finished_at,omitzero"`
	BodyOmitted bool      `json:"body_omitted,omitempty" doc:"In a list: the request's body is long, and was left out"`
}

// ApprovalList answers GET /v1/approvals: by default with the approved actions that are unfinished.
type ApprovalList struct {
	Approvals []Approval `json:"approvals"`
	Next      string     `json:"next,omitempty"`
}

// ClaimRequest is POST /v1/claims.
type ClaimRequest struct {
	Action    string `json:"action"`
	RequestID string `json:"request_id"`
}

// Claim lets one worker ask for the grant of an approved action.
type Claim struct {
	Claim     string        `json:"claim"`
	Action    string        `json:"action"`
	Scope     fence.Scope   `json:"scope"`
	Request   fence.Request `json:"request"`
	ExpiresAt time.Time     `json:"expires_at"`
}

// ResolveRequest is POST /v1/effects/{id}/resolve (outcome done or failed) and
// POST /v1/approvals/{action}/resolve (outcome applied or not_applied).
type ResolveRequest struct {
	Outcome string          `json:"outcome"`
	Result  json.RawMessage `json:"result,omitempty"`
	Reason  string          `json:"reason"`

	ExpectBeganAt time.Time `json:"expect_began_at,omitzero" doc:"For an effect: the began_at of the attempt that was looked at. A later attempt is then not settled"`
}

// EffectRequest is POST /v1/effects. Make the call only if the reply's state is
// open: done means that an earlier attempt made it. While the effect is open, a
// request with another RequestID is refused with scope_busy.
type EffectRequest struct {
	Scope       string      `json:"scope"`
	Grant       fence.Grant `json:"grant"`
	Key         string      `json:"key" doc:"Names the call, and is passed to the service as its idempotency key"`
	Description string      `json:"description,omitempty"`
	RequestID   string      `json:"request_id,omitempty" doc:"Random text that tells a retry from a second caller"`
	Fingerprint string      `json:"fingerprint,omitempty" doc:"Up to 16 KiB of text that stands for the call's request. The same key with another one is key_reused. Only its hash is kept"`
}

// FinishRequest is POST /v1/effects/{id}/finish.
type FinishRequest struct {
	Grant   fence.Grant     `json:"grant"`
	Outcome string          `json:"outcome" enum:"done,failed,unknown" doc:"For a carried effect, failed is recorded as unknown, since the earlier attempt may have made the call"`
	Result  json.RawMessage `json:"result,omitempty" doc:"Any JSON up to 16 KiB"`
}

// Effect is a call to something that cannot enforce a fence. GET
// /v1/effects/{id} returns one.
type Effect struct {
	ID          string          `json:"id" doc:"The same for every attempt at this scope and key"`
	Key         string          `json:"key"`
	Scope       fence.Scope     `json:"scope"`
	State       string          `json:"state" enum:"open,done,failed,unknown"`
	Description string          `json:"description,omitempty"`
	Executor    string          `json:"executor"`
	Epoch       fence.Epoch     `json:"epoch"`
	BeganAt     time.Time       `json:"began_at"`
	Carried     bool            `json:"carried,omitempty" doc:"An earlier attempt's outcome is unknown"`
	Result      json.RawMessage `json:"result,omitempty"`
	LateReport  string          `json:"late_report,omitempty" doc:"The outcome reported after the grant ended; it decides nothing"`
	ResolvedBy  string          `json:"resolved_by,omitempty"`
}

// EffectList answers GET /v1/effects with the open and unknown effects.
type EffectList struct {
	Effects []Effect `json:"effects"`
	Next    string   `json:"next,omitempty"`
}
