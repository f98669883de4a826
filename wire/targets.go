package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// The kinds of target, which are also the schemes of their URLs.
const (
	SQLite     = "sqlite"
	Postgres   = "postgres"
	Kubernetes = "kubernetes"
)

// The modes of a protection. Observe rejects nothing and is never containment.
const (
	Enforce = "enforce"
	Observe = "observe"
)

// Ready is the state of a target that is in step with the ledger. The others
// are Pending, Unreachable, Obstructed, Sealed, Missing and Retired.
const Ready = "ready"

// TargetSource says where a target's URL comes from; exactly one field is set.
// The server reads a file or variable itself, so the secret stays out of the ledger.
type TargetSource struct {
	URL     string `json:"url,omitempty"`
	URLFile string `json:"url_file,omitempty"`
	URLEnv  string `json:"url_env,omitempty"`
}

// TargetRequest is POST /v1/targets. For a name that exists it changes the URL.
type TargetRequest struct {
	Name string `json:"name"`
	TargetSource
	Apply    TargetSource `json:"apply,omitzero" doc:"An ordinary login to the same database, as which an undo or an approval of rows writes. Left out, a known target keeps the one that it has"`
	TakeOver bool         `json:"take_over,omitempty" doc:"The database is a copy of another installation's target: make it this one's, with its protections"`
	Original TargetSource `json:"original,omitzero" doc:"With take_over, the database that was copied. It is only read, to show that a copy of its files is not the original"`
}

// Target describes a target. GET /v1/targets/{name} returns one, and DELETE
// uninstalls the fence from one that protects nothing.
type Target struct {
	Name           string        `json:"name"`
	Kind           string        `json:"kind"`
	Address        string        `json:"address" doc:"Its URL without secrets"`
	State          string        `json:"state"`
	Detail         string        `json:"detail,omitempty"`
	NeedsAdmission bool          `json:"needs_admission,omitempty"`
	Epoch          fence.Epoch   `json:"epoch" doc:"The last position that it acknowledged"`
	SeenAt         time.Time     `json:"seen_at,omitzero"`
	Prefixes       []fence.Scope `json:"prefixes"`
	Protections    []Protection  `json:"protections"`
	Upgrade        string        `json:"upgrade,omitempty" doc:"What to do so that its fence can take grants with several scopes or a budget"`
	ApplyAddress   string        `json:"apply_address,omitempty" doc:"The URL as which an undo writes, without secrets"`
	Record         *Record       `json:"record,omitempty" doc:"Its record of changes, if it keeps one"`
}

// TargetList answers GET /v1/targets.
type TargetList struct {
	Targets []Target `json:"targets"`
}

// Protection ties a table or object to scopes.
type Protection struct {
	Resource string   `json:"resource"`
	Scope    string   `json:"scope" doc:"A scope, or a template such as drafts/{id}"`
	Exempt   []string `json:"exempt,omitempty" doc:"Identities at the target that write without a grant"`
	Mode     string   `json:"mode,omitempty" doc:"enforce (default) or observe"`
	// ExemptMarked are exempt only in a session or transaction that has set picket.unfenced to on.
	ExemptMarked []string `json:"exempt_marked,omitempty"`
	Record       bool     `json:"record,omitempty" doc:"Keep the rows that grants change, so that they can be read and undone"`
	Ignore       []string `json:"ignore,omitempty" doc:"Recorded columns that never make an undo conflict"`
	Omit         []string `json:"omit,omitempty" doc:"Columns whose values are never recorded"`
}

// ProtectRequest is POST /v1/targets/{name}/protect, and /unprotect, which
// reads Resource, Print and DryRun alone.
type ProtectRequest struct {
	Resource string   `json:"resource" doc:"At a PostgreSQL target, SCHEMA.* names the tables of a schema"`
	Scope    string   `json:"scope,omitempty" doc:"Left out, the protection is repaired: it keeps its settings, and gains those that are given"`
	Exempt   []string `json:"exempt,omitempty"`
	Mode     string   `json:"mode,omitempty"`
	Print    bool     `json:"print,omitempty" doc:"Change nothing and return the SQL or YAML"`
	DryRun   bool     `json:"dry_run,omitempty" doc:"Change nothing and say what would change"`
	// These are as in a [Protection].
	ExemptMarked []string `json:"exempt_marked,omitempty"`
	Record       bool     `json:"record,omitempty"`
	Ignore       []string `json:"ignore,omitempty"`
	Omit         []string `json:"omit,omitempty"`
}

// MaxProtectionChanges is the most items that one [ProtectionChanges] may have.
const MaxProtectionChanges = 100

// ProtectionChanges is the body of POST /v1/targets/{name}/protections. It has one of its two lists.
type ProtectionChanges struct {
	Protect   []ProtectRequest `json:"protect,omitempty" doc:"Up to 100, without print or dry_run"`
	Unprotect []string         `json:"unprotect,omitempty" doc:"Up to 100 resources"`
}

// Protected answers a [ProtectRequest] or a [ProtectionChanges].
type Protected struct {
	Target    Target    `json:"target"`
	Script    string    `json:"script,omitempty"`
	Resources []string  `json:"resources,omitempty" doc:"Those that the request was applied to"`
	Removed   []string  `json:"removed,omitempty" doc:"A sentence for each setting of an earlier protection that the new one lacks"`
	Warnings  []Finding `json:"warnings,omitempty"`
}

// Suggestion is a scope that a table's keys propose.
type Suggestion struct {
	Resource string `json:"resource"`
	Scope    string `json:"scope"`
	Reason   string `json:"reason"`
}

// Suggestions answers GET /v1/targets/{name}/suggestions.
type Suggestions struct {
	Target      string       `json:"target"`
	Suggestions []Suggestion `json:"suggestions" doc:"One for each table that has no protection, parents before their children"`
}

// RetireRequest is POST /v1/targets/{name}/retire: an operator's word that a target is gone for good.
type RetireRequest struct {
	Reason string `json:"reason"`
}

// The severities of a finding. A Gap is a way around the fence.
const (
	Gap  = "gap"
	Note = "note"
)

// Finding is one result of an audit.
type Finding struct {
	Severity string `json:"severity" enum:"gap,note"`
	Check    string `json:"check"`
	Resource string `json:"resource,omitempty"`
	Detail   string `json:"detail"`
	Fix      string `json:"fix,omitempty"`
}

// Audit answers GET /v1/targets/{name}/audit.
type Audit struct {
	Target   string    `json:"target"`
	Gaps     int       `json:"gaps"`
	Findings []Finding `json:"findings"`
}
