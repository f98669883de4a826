package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// A proposal is an action that a worker asks for. It is Proposed until it is
// [Approved], Declined, withdrawn as [NotApplied], or [Expired].
const (
	Proposed = "proposed"
	Declined = "declined"
	// Finished is no state of its own. As a list's state it selects every finished action.
	Finished = "finished"
)

// Limits on proposals that wait for a decision. Approved actions have limits of their own.
const (
	ProposalLifetime         = 30 * 24 * time.Hour
	MaxProposals             = 10_000
	MaxProposalBytes         = 64 << 20
	MaxProposalsOfWorker     = 1000
	MaxProposalBytesOfWorker = 8 << 20
	// MaxActionWait bounds the wait of one request for an action's state.
	MaxActionWait = time.Minute
)

// ProposalRequest is POST /v1/proposals. Repeating it returns the action as it is now.
type ProposalRequest struct {
	Action  string        `json:"action" doc:"A name that is used once"`
	Scope   string        `json:"scope"`
	Request fence.Request `json:"request"`
	Reason  string        `json:"reason" doc:"Why, for the approver"`
	Follows string        `json:"follows,omitempty" doc:"The finished action that this one succeeds"`
}

// ProposalApproval is POST /v1/approvals/{action}/approve.
type ProposalApproval struct {
	Digest         string       `json:"digest" doc:"The digest of the proposal that was shown"`
	TTLMs          int64        `json:"ttl_ms"`
	Reason         string       `json:"reason"`
	Activate       bool         `json:"activate,omitempty" doc:"Also activates the proposer's request in advance, which needs the role operator. A later grant or hold on the scope cancels that"`
	ExpectEpoch    *fence.Epoch `json:"expect_epoch,omitempty" doc:"The scope's epoch that was shown. An activation needs it to lift a hold or end a grant, or to be made after the approval"`
	ExpectRevision *int64       `json:"expect_revision,omitempty" doc:"The document's revision that was shown. The request then applies to that revision or not at all"`
}

// ActionRefusal is POST /v1/approvals/{action}/decline and POST /v1/approvals/{action}/withdraw.
type ActionRefusal struct {
	Reason string `json:"reason" doc:"The proposer sees it"`
}

// ActionQuery is the query string of GET /v1/approvals/{action}.
type ActionQuery struct {
	WaitMs int64  `query:"wait_ms" doc:"How long to wait for a decision, up to 60000"`
	While  string `query:"while" doc:"Wait while the action has this state, instead of proposed"`
}

// Preview answers GET /v1/approvals/{action}/preview: what an action would change now.
type Preview struct {
	Approval Approval `json:"approval"`
	// Applicable is false for an action that is finished or under way, too.
	Applicable bool   `json:"applicable" doc:"Nothing that was looked at keeps it from applying; compared says whether its receiver was"`
	Obstacle   string `json:"obstacle,omitempty" doc:"Why it is not applicable"`

	Compared bool    `json:"compared" doc:"Current and proposed were read. If false, their absence means nothing"`
	Field    string  `json:"field,omitempty" doc:"Of a Kubernetes object: the JSON Pointer of the one field that changes"`
	Current  *string `json:"current,omitempty" doc:"The document or field now, as JSON text; absent if there is none"`
	Proposed *string `json:"proposed,omitempty" doc:"The same after the request; absent if it would be deleted, or cannot be worked out"`
	Revision *int64  `json:"revision,omitempty" doc:"Of a document: its revision, or 0 if it was never written. Pass it as expect_revision"`

	Epoch     fence.Epoch `json:"epoch" doc:"The scope's epoch. Pass it as expect_epoch"`
	Displaces string      `json:"displaces,omitempty" doc:"The hold that an activation would lift, or the grant that it would end"`
	Blocked   string      `json:"blocked,omitempty" doc:"Why it cannot be activated now"`
}

// Finished reports whether the action's state is final.
func (x Approval) Finished() bool {
	return x.State == Applied || x.State == NotApplied || x.State == Expired || x.State == Declined
}

// OfRows reports whether the action stands for rehearsed rows. The server applies those, and nobody claims them.
func (x Approval) OfRows() bool { return x.Request.Method == "ROWS" }

// ProposerClaim is the request_id with which the clients claim their own proposals, so that any of them can take up another's work.
const ProposerClaim = "proposer"
