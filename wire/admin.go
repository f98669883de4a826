package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// Role is a set of powers. No role implies another.
type Role string

// The roles. A worker's identity has no other.
const (
	Admin    Role = "admin"
	Operator Role = "operator"
	Approver Role = "approver"
	Recovery Role = "recovery"
	Auditor  Role = "auditor"
	Worker   Role = "worker"
)

// Identity answers GET /v1/whoami.
type Identity struct {
	Name   string            `json:"name"`
	Roles  []Role            `json:"roles"`
	Scopes []fence.Scope     `json:"scopes"`
	Logins map[string]string `json:"logins,omitempty" doc:"By target, the only login that may use this identity's grants"`
}

// TokenRequest is POST /v1/tokens.
type TokenRequest struct {
	Name   string            `json:"name"`
	Roles  []Role            `json:"roles"`
	Scopes []string          `json:"scopes,omitempty" doc:"Default /"`
	Logins map[string]string `json:"logins,omitempty"`
	TTLMs  int64             `json:"ttl_ms,omitempty" doc:"Default: no expiry"`
}

// RotateRequest is POST /v1/tokens/{name}/rotate. Grants are kept.
type RotateRequest struct {
	GraceMs int64 `json:"grace_ms,omitempty" doc:"How long the old secret keeps working"`
	TTLMs   int64 `json:"ttl_ms,omitempty" doc:"Default: as long as the token was first given"`
}

// Token describes a token. Token, the secret, is returned once, on creation or
// rotation. DELETE /v1/tokens/{name} revokes it and ends its grants.
type Token struct {
	Identity
	Token     string    `json:"token,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	CreatedBy string    `json:"created_by"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Outstanding is set only by a revocation or a rotation.
	Outstanding []Outstanding `json:"outstanding,omitempty" doc:"After a revocation, the targets where its grants may still work. After a rotation, why the old secret may still work"`
}

// TokenList answers GET /v1/tokens.
type TokenList struct {
	Tokens []Token `json:"tokens"`
}

// The values of a policy's fields; the first of each pair is the default.
const (
	TakeoverAuto   = "auto"
	TakeoverReview = "review"
	EffectsBlock   = "block"
	EffectsCarry   = "carry"
	RuleExact      = "exact"
	RuleHighest    = "highest"
)

// Policy says who decides beneath a prefix. DELETE /v1/policies?prefix= removes one.
type Policy struct {
	Prefix          fence.Scope `json:"prefix"`
	Takeover        string      `json:"takeover" enum:"auto,review"`
	RequireApproval bool        `json:"require_approval"`
	Effects         string      `json:"effects" enum:"block,carry"`
	Rule            string      `json:"rule" enum:"exact,highest"`
	MaxRows         int64       `json:"max_rows,omitempty" doc:"How many rows and documents one grant may change"`
	MaxRowsHourly   int64       `json:"max_rows_hourly,omitempty" doc:"An executor that changes more than this in an hour is held"`
}

// PolicyRequest is POST /v1/policies. A field left out keeps the value now in force at the prefix.
type PolicyRequest struct {
	Prefix          string `json:"prefix"`
	Takeover        string `json:"takeover,omitempty"`
	RequireApproval *bool  `json:"require_approval,omitempty"`
	Effects         string `json:"effects,omitempty"`
	Rule            string `json:"rule,omitempty"`
	MaxRows         *int64 `json:"max_rows,omitempty" doc:"0 removes the limit"`
	MaxRowsHourly   *int64 `json:"max_rows_hourly,omitempty" doc:"0 removes the limit"`
}

// PolicyList answers GET /v1/policies.
type PolicyList struct {
	Policies []Policy `json:"policies"`
}

// Why a ledger or a target is sealed.
const (
	SealWitnessAhead   = "witness_ahead"
	SealWitnessForked  = "witness_forked"
	SealWitnessMissing = "witness_missing"
	SealTargetAhead    = "target_ahead"
	SealGrantAhead     = "grant_ahead"
	SealTargetBehind   = "target_behind"
	// SealLedgerAdmitted is the seal of every gate after the ledger has been admitted.
	SealLedgerAdmitted = "ledger_admitted"
	SealManual         = "manual"
)

// Seal says why the ledger accepts no fenced write.
type Seal struct {
	Cause  string    `json:"cause"`
	Detail string    `json:"detail"`
	At     time.Time `json:"at"`
}

// Status answers GET /v1/status, for any identity.
type Status struct {
	Version       string      `json:"version"`
	Ledger        string      `json:"ledger" doc:"The installation's id"`
	PublicKey     string      `json:"public_key" doc:"Verifies evidence checkpoints"`
	Ready         bool        `json:"ready"`
	Detail        string      `json:"detail,omitempty" doc:"Why it is not ready"`
	Seal          *Seal       `json:"seal,omitempty"`
	Epoch         fence.Epoch `json:"epoch"`
	WitnessEpoch  fence.Epoch `json:"witness_epoch"`
	WitnessError  string      `json:"witness_error,omitempty"`
	Events        int64       `json:"events"`
	Grants        int         `json:"grants"`
	Waiters       int         `json:"waiters"`
	Holds         int         `json:"holds"`
	PartialHolds  int         `json:"partial_holds"`
	BlockedScopes int         `json:"blocked_scopes" doc:"Scopes that an unknown effect, a permit or a target keeps closed"`
	Unknown       int         `json:"unknown" doc:"Effects and actions that wait for an operator"`
	Proposals     int         `json:"proposals,omitempty" doc:"Proposals that wait for a decision"`
	Targets       int         `json:"targets"`
	TargetsDown   int         `json:"targets_down" doc:"Unreachable, obstructed, sealed or missing"`
	TargetsSealed int         `json:"targets_sealed"`

	Permits              int       `json:"permits,omitempty" doc:"Permits that are open or unknown"`
	UnknownPermits       int       `json:"unknown_permits,omitempty"`
	BlockingPermits      int       `json:"blocking_permits,omitempty" doc:"Those whose grant has ended, and that keep its scopes closed"`
	OldestPermitAt       time.Time `json:"oldest_permit_at,omitzero" doc:"When the oldest of them all began"`
	NotificationsFailing int       `json:"notifications_failing,omitempty" doc:"Notifications whose last message did not arrive"`
}

// AdmitRequest is POST /v1/admit: of the sealed ledger, or of one target.
type AdmitRequest struct {
	Target string `json:"target,omitempty"`
	Reason string `json:"reason"`
}

// Admission reports what an admit did and what was lost.
type Admission struct {
	Target         string      `json:"target,omitempty"`
	Seal           Seal        `json:"seal"`
	PreviousEpoch  fence.Epoch `json:"previous_epoch" doc:"How far the restored copy had come"`
	KnownEpoch     fence.Epoch `json:"known_epoch" doc:"The highest epoch known elsewhere"`
	Epoch          fence.Epoch `json:"epoch"`
	Lost           []string    `json:"lost" doc:"What the restore lost, as far as can be told"`
	EndedGrants    int         `json:"ended_grants"`
	UnknownActions []string    `json:"unknown_actions"`
	UnknownEffects []string    `json:"unknown_effects"`
	MissingTargets []string    `json:"missing_targets"`
	ReviewTokens   []string    `json:"review_tokens" doc:"Any of these may have been revoked in the lost history"`
	Hold           *Hold       `json:"hold,omitempty" doc:"The hold on / that admitting the ledger places"`

	SealedGates       []string `json:"sealed_gates,omitempty" doc:"Each must be admitted too, once the calls that it had under way have ended"`
	UnfinishedPermits int      `json:"unfinished_permits,omitempty" doc:"Permits that are still open or unknown"`
}

// PruneRequest is POST /v1/prune.
type PruneRequest struct {
	OlderThanMs int64 `json:"older_than_ms,omitempty" doc:"Forget idle scopes, ended grants, receipts and old revisions of this age; at least an hour"`
	// ArchivedThrough and Checkpoint come from an export that the caller keeps.
	ArchivedThrough int64  `json:"archived_through,omitempty" doc:"Drop the events up to this seq"`
	Checkpoint      string `json:"checkpoint,omitempty" doc:"The signed checkpoint of the export that holds those events"`
	Reason          string `json:"reason"`
}

// Pruned counts what a prune removed.
type Pruned struct {
	Scopes    int64 `json:"scopes"`
	Records   int64 `json:"records"`
	Receipts  int64 `json:"receipts"`
	Revisions int64 `json:"revisions"`
	Events    int64 `json:"events"`
}
