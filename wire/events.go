package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// The kinds of event.
const (
	EventInitialised       = "initialised"
	EventStarted           = "started"
	EventGranted           = "granted"
	EventReleased          = "released"
	EventExpired           = "expired"
	EventEnded             = "ended"
	EventHeld              = "held"
	EventAcknowledged      = "acknowledged"
	EventPartial           = "partial"
	EventContained         = "contained"
	EventResumed           = "resumed"
	EventWaiting           = "waiting"
	EventActivated         = "activated"
	EventWritten           = "written"
	EventRecorded          = "recorded"
	EventUndone            = "undone"
	EventRejected          = "rejected"
	EventWouldReject       = "would_reject"
	EventProposed          = "proposed"
	EventApproved          = "approved"
	EventClaimed           = "claimed"
	EventActionChanged     = "action_changed"
	EventEffectBegan       = "effect_began"
	EventEffectChanged     = "effect_changed"
	EventPermitBegan       = "permit_began"
	EventPermitChanged     = "permit_changed"
	EventLateReport        = "late_report"
	EventTokenCreated      = "token_created"
	EventTokenRotating     = "token_rotating"
	EventTokenRotated      = "token_rotated"
	EventTokenRevoked      = "token_revoked"
	EventPolicyChanged     = "policy_changed"
	EventTargetChanged     = "target_changed"
	EventProtectionChanged = "protection_changed"
	EventNotifyChanged     = "notification_changed"
	EventSealed            = "sealed"
	EventAdmitted          = "admitted"
	EventPruned            = "pruned"
	EventBackedUp          = "backed_up"
)

// Event is one entry of the evidence log. It never holds a secret. Seq counts
// from 1 without gaps. An event about the whole installation has no scope. A grant
// with several scopes has an event under each, for its start and for its end.
type Event struct {
	Seq   int64       `json:"seq"`
	Time  time.Time   `json:"time"`
	Kind  string      `json:"kind"`
	Scope fence.Scope `json:"scope,omitempty"`
	Actor string      `json:"actor" doc:"The authenticated identity, or picket for the authority's own decisions"`
	Code  fence.Code  `json:"code,omitempty"`

	Epoch          fence.Epoch `json:"epoch,omitempty" doc:"The epoch that the change drew, or that a write used"`
	PreviousEpoch  fence.Epoch `json:"previous_epoch,omitempty" doc:"The scope's epoch before the change"`
	GrantEpoch     fence.Epoch `json:"grant_epoch,omitempty" doc:"The grant or hold that the event is about"`
	SubmittedEpoch fence.Epoch `json:"submitted_epoch,omitempty"`
	Parent         fence.Epoch `json:"parent,omitempty" doc:"The grant that delegated the one which the event is about"`
	RetryOf        fence.Epoch `json:"retry_of,omitempty" doc:"The grant of the job's last attempt"`

	Executor    string   `json:"executor,omitempty"`
	Operation   string   `json:"operation,omitempty"`
	Subject     string   `json:"subject,omitempty" doc:"The token, action, effect, permit, resource, transaction or undo concerned"`
	State       string   `json:"state,omitempty"`
	Reason      string   `json:"reason,omitempty"`
	Detail      string   `json:"detail,omitempty"`
	Target      string   `json:"target,omitempty"`
	Key         string   `json:"key,omitempty"`
	Revision    int64    `json:"revision,omitempty"`
	Digest      string   `json:"digest,omitempty" doc:"SHA-256 of the request, or the salted digest of a transaction"`
	Count       int64    `json:"count,omitempty" doc:"How many like rejections this event stands for, or how many changes"`
	Reported    bool     `json:"reported,omitempty" doc:"A client's word, not the receiver's record"`
	Outstanding []string `json:"outstanding,omitempty"`

	WrittenAt time.Time `json:"written_at,omitzero" doc:"On a recorded event: the transaction's time, by the target's clock"`

	// EventsThrough is what lets an export of a pruned log verify: without a
	// pruned event that says so, the missing events count as dropped.
	EventsThrough int64 `json:"events_through,omitempty" doc:"On a pruned event: the events up to this seq were removed"`
}

// EventQuery is the query string of GET /v1/events and GET /v1/evidence; the
// latter uses Scope, Actor, Kind, Since and Until alone.
type EventQuery struct {
	Scope  string    `query:"scope" doc:"Only events whose scope overlaps this one"`
	Actor  string    `query:"actor"`
	Kind   string    `query:"kind"`
	Since  time.Time `query:"since"`
	Until  time.Time `query:"until"`
	After  int64     `query:"after"`
	Before int64     `query:"before"`
	Newest bool      `query:"newest" doc:"Return the last matches instead of the first"`
	Limit  int       `query:"limit" doc:"1 to 1000, default 100"`
	WaitMs int64     `query:"wait_ms" doc:"How long to wait for a first match, up to 60000"`
}

// EventList is in order of seq. Next is the after with which to go on.
type EventList struct {
	Events []Event `json:"events"`
	Next   int64   `json:"next"`
}

// ConsistencyQuery is the query string of GET /v1/evidence/consistency.
type ConsistencyQuery struct {
	From int64 `query:"from" doc:"The number of events in the older checkpoint"`
	To   int64 `query:"to" doc:"The number in the newer one"`
}

// Consistency shows that one checkpoint's log is the start of another's.
type Consistency struct {
	Proof []string `json:"proof" doc:"The hashes of an RFC 6962 consistency proof, in base64"`
}
