// Package wire defines the JSON of Picket's HTTP API, which is also what the
// CLI prints under --json. Fields are only ever added.
//
// Each request type names its route. Durations are in milliseconds and times
// in RFC 3339. In a request, a scope need not be in canonical form.
package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// Limits on leases and waits.
const (
	MinTTL      = 500 * time.Millisecond
	DefaultTTL  = 15 * time.Second
	MaxTTL      = time.Hour
	MaxWait     = time.Hour
	MaxLifetime = 366 * 24 * time.Hour
	// SettleTime is how long a request may take beyond its wait_ms while the
	// witness and the targets acknowledge it.
	SettleTime = 10 * time.Second
)

// Problem is an RFC 9457 error body.
type Problem struct {
	Type      string     `json:"type"`
	Title     string     `json:"title"`
	Status    int        `json:"status"`
	Detail    string     `json:"detail"`
	Code      fence.Code `json:"code"`
	Retryable bool       `json:"retryable"`
}

// AcquireRequest is POST /v1/acquire. Sending it again with the same RequestID
// keeps its place in the queue, or returns the same grant while that lasts.
type AcquireRequest struct {
	Scope      string       `json:"scope"`
	RequestID  string       `json:"request_id" doc:"Random text that names this request"`
	TTLMs      int64        `json:"ttl_ms,omitempty" doc:"The lease: 500 to 3600000, default 15000"`
	WaitMs     int64        `json:"wait_ms,omitempty" doc:"How long to queue for a busy scope"`
	LifetimeMs int64        `json:"lifetime_ms,omitempty" doc:"A deadline that no renewal extends"`
	AfterEpoch *fence.Epoch `json:"after_epoch,omitempty" doc:"Fail if anyone has owned or held the scope since this epoch"`
	Job        string       `json:"job,omitempty"`
	Attempt    int64        `json:"attempt,omitempty" doc:"Supersedes the same executor's job at this attempt or lower"`
	Claim      string       `json:"claim,omitempty" doc:"The claim on an approved action"`
	// Also is granted with Scope, all or nothing, under one epoch.
	Also      fence.Scopes `json:"also,omitzero" doc:"Up to 31 more scopes, none overlapping another"`
	Supervise bool         `json:"supervise,omitempty" doc:"Reserve the scopes to delegate them; the grant cannot write"`
	Retry     bool         `json:"retry,omitempty" doc:"Let after_epoch ignore lower attempts of this job that had the same scopes and after_epoch"`
	MaxRows   int64        `json:"max_rows,omitempty" doc:"How many rows and documents the grant may change; a policy's lower limit still applies"`
}

// DelegateRequest is POST /v1/delegate. It asks for a child of a supervising
// grant, and is answered and repeated as an [AcquireRequest] is.
type DelegateRequest struct {
	Scope      string       `json:"scope" doc:"The child's, within the parent's"`
	Grant      fence.Grant  `json:"grant" doc:"The parent's"`
	RequestID  string       `json:"request_id" doc:"Random text that names this request"`
	Executor   string       `json:"executor,omitempty" doc:"The worker's token that will use the child; by default the caller"`
	Also       fence.Scopes `json:"also,omitzero" doc:"Up to 31 more scopes, none overlapping another"`
	TTLMs      int64        `json:"ttl_ms,omitempty" doc:"The lease: 500 to 3600000, default 15000"`
	WaitMs     int64        `json:"wait_ms,omitempty" doc:"How long to queue for a scope that another child has"`
	LifetimeMs int64        `json:"lifetime_ms,omitempty" doc:"A deadline that no renewal extends; never later than the parent's"`
	Supervise  bool         `json:"supervise,omitempty" doc:"Let the child delegate in turn; it cannot write"`
	MaxRows    int64        `json:"max_rows,omitempty" doc:"How much of the parent's budget the child may spend"`
}

// Limits on a family: a supervising grant, and all that descends from it.
const (
	// MaxDepth is how many generations may lie beneath the first grant.
	MaxDepth = 4
	// MaxDescendants is how many of them may be open at once.
	MaxDescendants = 1000
)

// RecallRequest is POST /v1/recall. It ends a grant that descends from the
// caller's, and is answered as a release is.
type RecallRequest struct {
	Scope string      `json:"scope" doc:"The parent's"`
	Grant fence.Grant `json:"grant" doc:"The parent's"`
	Child fence.Epoch `json:"child"`
}

// Lease answers an acquire or a renewal; only an acquire returns the grant.
// Its term starts afresh whenever it is returned.
type Lease struct {
	Scope     fence.Scope `json:"scope"`
	Epoch     fence.Epoch `json:"epoch"`
	Grant     fence.Grant `json:"grant,omitempty"`
	ExpiresAt time.Time   `json:"expires_at"`
	TTLMs     int64       `json:"ttl_ms"`
	NotAfter  time.Time   `json:"not_after,omitzero" doc:"The end of the lifetime"`
	// RemainingMs lets a client time the lifetime without trusting its own clock.
	RemainingMs int64 `json:"remaining_ms,omitempty" doc:"What is left of the lifetime"`
	// TargetKinds tells a client which credentials or settings it will need.
	TargetKinds []string `json:"target_kinds,omitempty" doc:"The kinds of target at which the grant is open, and those whose workers check their own writes"`
	Carried     []Effect `json:"carried,omitempty" doc:"Unknown effects that pass to this grant"`

	Also      fence.Scopes `json:"also,omitzero" doc:"The grant's other scopes"`
	Supervise bool         `json:"supervise,omitempty" doc:"The grant delegates, and cannot write"`
	Parent    fence.Epoch  `json:"parent,omitempty" doc:"The grant that delegated this one"`
	RetryOf   fence.Epoch  `json:"retry_of,omitempty" doc:"The grant of the job's last attempt, whose receipts may exist"`
	Budget    *Budget      `json:"budget,omitempty"`
}

// GrantRequest is POST /v1/renew, /v1/release and /v1/credentials.
type GrantRequest struct {
	Scope string      `json:"scope"`
	Grant fence.Grant `json:"grant"`
}

// Released answers a release with the scope's new epoch.
type Released struct {
	Scope fence.Scope  `json:"scope"`
	Epoch fence.Epoch  `json:"epoch"`
	Also  fence.Scopes `json:"also,omitzero" doc:"The grant's other scopes"`
}

// Credential stands for a grant at a target that takes no grant text. That of a Git target is for
// picket run: it says where the repository is and what it protects, and holds no secret.
type Credential struct {
	Target     string    `json:"target"`
	Kind       string    `json:"kind"`
	Server     string    `json:"server"`
	CAData     []byte    `json:"ca_data,omitempty"`
	ServerName string    `json:"server_name,omitempty" doc:"The name in the server's certificate, if not its host"`
	Namespace  string    `json:"namespace,omitempty"`
	Resources  []string  `json:"resources,omitempty" doc:"The protected objects that the grant covers"`
	Token      string    `json:"token"`
	ExpiresAt  time.Time `json:"expires_at"`
}

// Credentials answers POST /v1/credentials.
type Credentials struct {
	Credentials []Credential `json:"credentials"`
}

// RejectionReport is POST /v1/rejections: a worker's word that a target which
// keeps no record of its own refused it. The event is labelled as reported.
type RejectionReport struct {
	Target string      `json:"target"`
	Scope  string      `json:"scope"`
	Epoch  fence.Epoch `json:"epoch"`
	Code   fence.Code  `json:"code"`
}
