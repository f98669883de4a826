package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// MethodRows is the method of a request that stands for rehearsed rows. Its path is the epoch
// of the rehearsal, and its body a [RowSummary]. The rows themselves stay at the target.
const MethodRows = "ROWS"

// Limits on rehearsals and on the rows that they propose.
const (
	DefaultRehearsalLifetime = time.Minute
	MaxRehearsalLifetime     = 10 * time.Minute
	// MaxOpenRehearsals is for one executor.
	MaxOpenRehearsals = 16
	// MaxRehearsedChanges and MaxRehearsedBytes are for one rehearsal.
	MaxRehearsedChanges = 10_000
	MaxRehearsedBytes   = 16 << 20
	// MaxProposedBytes is for the undecided proposals of one executor at one target.
	MaxProposedBytes = 64 << 20
)

// RehearsalRequest is POST /v1/rehearsals. It asks for a grant that is open only at one target, and under
// which nothing commits. It is answered and repeated as an [AcquireRequest] is, and the grant needs no renewal.
type RehearsalRequest struct {
	Target     string       `json:"target"`
	Scope      string       `json:"scope"`
	Also       fence.Scopes `json:"also,omitzero" doc:"Up to 31 more scopes, none overlapping another"`
	RequestID  string       `json:"request_id" doc:"Random text that names this request"`
	WaitMs     int64        `json:"wait_ms,omitempty" doc:"How long to queue for a busy scope"`
	LifetimeMs int64        `json:"lifetime_ms,omitempty" doc:"How long the rehearsal may take: 500 to 600000, default 60000"`
}

// RowQuery is the query string of GET /v1/approvals/{action}/rows.
type RowQuery struct {
	After string `query:"after" doc:"The next of the previous page"`
	Limit int    `query:"limit" doc:"1 to 1000, default 100"`
}

// RehearsalQuery is the query string of GET /v1/rehearsals/{epoch}.
type RehearsalQuery struct {
	Target string `query:"target"`
	After  string `query:"after" doc:"The next of the previous page"`
	Limit  int    `query:"limit" doc:"1 to 1000, default 100"`
}

// RowSummary describes rehearsed rows, and holds none of their values.
type RowSummary struct {
	Scopes []fence.Scope `json:"scopes" doc:"Every row lies in one of these"`
	Login  string        `json:"login" doc:"As which the worker rehearsed"`
	Counts []ChangeCount `json:"counts" doc:"Of rows: one that was changed several times counts once"`
	// Unshown and Sequences are what a rehearsal cannot show or take back.
	Unshown   []string `json:"unshown" doc:"Tables that the rehearsal may have written and that keep no record. Those writes were rolled back, and are not proposed; a trigger may write there when the rows are applied"`
	Sequences []string `json:"sequences" doc:"Sequences that the rehearsal used. The numbers that it drew stay drawn"`
	Digest    string   `json:"digest" doc:"Of the rows, salted"`
}

// Total returns the number of rows.
func (s RowSummary) Total() int64 { return UndoPart{Counts: s.Counts}.Changes() }

// Rows is a page of rehearsed rows. It answers GET /v1/rehearsals/{epoch} and GET /v1/approvals/{action}/rows.
type Rows struct {
	RowSummary
	Request fence.Request `json:"request" doc:"What to propose, with the first of the scopes"`
	Changes []RowChange   `json:"changes" doc:"A page may be shorter than limit if its rows are large"`
	Next    string        `json:"next,omitempty" doc:"The after of the next page, if there is one"`
	// Checked is false where the fields below are not known.
	Checked       bool       `json:"checked" doc:"The rows were compared with the tables: for staff, until the action is applied"`
	Conflicts     []Conflict `json:"conflicts" doc:"Why the rows can no longer be applied; the first 200. Left has the values that the rehearsal found"`
	ConflictCount int64      `json:"conflict_count"`
	Blocked       string     `json:"blocked,omitempty" doc:"The hold or grant that keeps them from being applied for now"`
	Detail        string     `json:"detail,omitempty" doc:"What the comparison cannot know, or why it could not be made"`
}

// Proposal returns the request that proposes the rows.
func (r Rows) Proposal(action, reason string) ProposalRequest {
	return ProposalRequest{Action: action, Scope: string(r.Scopes[0]), Request: r.Request, Reason: reason}
}

// RowChange is what a rehearsal did to one row, on the whole. A change of key is a delete and an insert.
type RowChange struct {
	Resource string      `json:"resource"`
	Scope    fence.Scope `json:"scope"`
	Op       string      `json:"op" enum:"insert,update,delete"`
	Key      Row         `json:"key"`
	Old      Row         `json:"old" doc:"As the rehearsal found it; it is still so unless the row has a conflict"`
	New      Row         `json:"new"`
	Columns  []string    `json:"columns" doc:"The columns of old and new, in the table's order"`
	Conflict *Conflict   `json:"conflict,omitempty"`
}
