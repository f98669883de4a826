package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// ChangeQuery is the query string of GET /v1/changes. A change must match every field that is set.
type ChangeQuery struct {
	Scope    string    `query:"scope" doc:"Only rows and documents at or beneath this scope"`
	Epoch    int64     `query:"epoch" doc:"Only this grant and its descendants; or, for a hold's epoch, the grants that it ended"`
	Executor string    `query:"executor"`
	Since    time.Time `query:"since"`
	Target   string    `query:"target" doc:"Only this receiver: a target's name, or documents"`
	After    string    `query:"after" doc:"The next of the previous page"`
	Limit    int       `query:"limit" doc:"1 to 1000, default 100"`
	WaitMs   int64     `query:"wait_ms" doc:"How long to wait for a first change, up to 60000"`
}

// DocumentBody is the one column of a document's [Change], and DocumentPath the one column of its key.
const (
	DocumentBody = "body"
	DocumentPath = "path"
)

// ChangeList answers GET /v1/changes. It has one receiver's changes after another's, each oldest first.
type ChangeList struct {
	Changes []Change      `json:"changes"`
	Next    string        `json:"next" doc:"The after with which to go on, or to wait for later changes"`
	More    bool          `json:"more" doc:"There are further changes already"`
	Counts  []ChangeCount `json:"counts,omitempty" doc:"Of all the selected changes; only on the first page"`
	// Unreadable and Unrecorded say where the list is incomplete.
	Unreadable []Unreadable `json:"unreadable" doc:"Receivers whose record could not be read, and whose changes are missing here"`
	Unrecorded []Unrecorded `json:"unrecorded" doc:"What is in reach and has no record"`
}

// Unreadable is a receiver whose record could not be read.
type Unreadable struct {
	Target string `json:"target"`
	Detail string `json:"detail"`
}

// Unrecorded is a resource that keeps no record, or with no Resource the part of a receiver's record that is gone.
type Unrecorded struct {
	Target   string `json:"target"`
	Resource string `json:"resource,omitempty"`
	Scope    string `json:"scope,omitempty" doc:"The protection's scope or template"`
	Detail   string `json:"detail"`
}

// UndoRequest is POST /v1/undo. It selects changes as a [ChangeQuery] does, and needs a scope, an epoch or an executor.
type UndoRequest struct {
	Scope    string      `json:"scope,omitempty"`
	Epoch    fence.Epoch `json:"epoch,omitempty"`
	Executor string      `json:"executor,omitempty"`
	Since    time.Time   `json:"since,omitzero"`
	Target   string      `json:"target,omitempty"`

	Apply         bool   `json:"apply,omitempty" doc:"Take the changes back; without it the reply is a plan, and nothing is changed"`
	Reason        string `json:"reason,omitempty" doc:"Needed with apply"`
	Plan          string `json:"plan,omitempty" doc:"With apply: the plan that was shown. If there is now anything else to take back, nothing is changed"`
	SkipConflicts bool   `json:"skip_conflicts,omitempty"`
	RequestID     string `json:"request_id,omitempty" doc:"Repeating it returns the same undo, while the server remembers that"`
	WaitMs        *int64 `json:"wait_ms,omitempty" doc:"How long to wait for its end, up to 60000; default 20000. The undo goes on after that"`
}

// The states of a whole undo, besides those of a part. A part is failed if it is unknown whether it was applied.
const (
	UndoRunning = "running"
	UndoFailed  = "failed"
)

// Undo is a plan or a result. POST /v1/undo returns one, and GET /v1/undo/{id}?wait_ms= follows it while it is running.
type Undo struct {
	ID       string        `json:"id"`
	State    string        `json:"state" enum:"running,planned,done,refused,failed"`
	Progress *UndoProgress `json:"progress,omitempty"`
	Plan     string        `json:"plan,omitempty" doc:"Names what this plan takes back, for the request that applies it"`
	Scopes   []fence.Scope `json:"scopes" doc:"The scopes that it needs free of workers"`
	Blocked  string        `json:"blocked,omitempty" doc:"On a plan: the grant that must end before it can be applied"`
	Epoch    fence.Epoch   `json:"epoch,omitempty" doc:"Its own grant. Undoing that epoch brings the changes back"`
	Parts    []UndoPart    `json:"parts" doc:"One for each receiver that has selected changes"`
	// Effects, Permits and Unrecorded are what it cannot take back.
	Effects    []Effect     `json:"effects" doc:"Calls that the selected grants made or may have made, which stay; the newest 200"`
	Permits    []Permit     `json:"permits,omitempty" doc:"The same for calls through gates"`
	Unrecorded []Unrecorded `json:"unrecorded"`
	// Code and Detail say why it was refused or failed.
	Code   fence.Code `json:"code,omitempty"`
	Detail string     `json:"detail,omitempty"`
}

// UndoProgress is how far a running undo has come at one receiver.
type UndoProgress struct {
	Target string `json:"target,omitempty"`
	Stage  string `json:"stage"`
	Done   int64  `json:"done"`
	Total  int64  `json:"total" doc:"0 if it is not known"`
}

// DefaultRecordRetention is how long a target keeps each change unless an admin has said otherwise.
const DefaultRecordRetention = 30 * 24 * time.Hour

// Record describes a target's record of changes.
type Record struct {
	RetainMs     int64       `json:"retain_ms" doc:"How long each change is kept"`
	PrunedBefore time.Time   `json:"pruned_before,omitzero"`
	Size         *RecordSize `json:"size,omitempty" doc:"Only from GET /v1/targets/{name}, and only if the target answers"`
}

// RetainRequest is POST /v1/targets/{name}/retain.
type RetainRequest struct {
	RetainMs int64  `json:"retain_ms" doc:"How long the target keeps each change; at least an hour"`
	Reason   string `json:"reason"`
}

// Changes returns how many changes the part takes back.
func (p UndoPart) Changes() (n int64) {
	for _, c := range p.Counts {
		n += c.Inserts + c.Updates + c.Deletes
	}
	return n
}

// Changes returns how many changes the undo takes back, at all receivers.
func (u Undo) Changes() (n int64) {
	for _, p := range u.Parts {
		n += p.Changes()
	}
	return n
}
