package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// What a change did to its row or document.
const (
	Insert = "insert"
	Update = "update"
	Delete = "delete"
)

// Row maps columns to their text, or to nil for NULL.
type Row map[string]*string

// Change is one row, branch or document that a grant changed.
type Change struct {
	Target      string      `json:"target" doc:"The receiver: a target's name, or documents"`
	Resource    string      `json:"resource" doc:"The table, the pattern of branches, or the document's path"`
	Scope       fence.Scope `json:"scope" doc:"The scope after the change, or for a delete before it"`
	Epoch       fence.Epoch `json:"epoch"`
	Executor    string      `json:"executor"`
	Time        time.Time   `json:"time"`
	Transaction string      `json:"transaction" doc:"The same for changes that committed together at this receiver"`
	Op          string      `json:"op" enum:"insert,update,delete"`
	Key         Row         `json:"key"`
	Old         Row         `json:"old"`
	New         Row         `json:"new"`
	Columns     []string    `json:"columns,omitempty" doc:"The columns of old and new, in the table's order"`
	Omitted     []string    `json:"omitted,omitempty" doc:"Columns that changed, and whose values are never stored"`
	Revision    int64       `json:"revision,omitempty" doc:"Of a document: the revision that the change made"`
	UndoneBy    fence.Epoch `json:"undone_by,omitempty" doc:"The grant of the undo that took it back"`
}

// ChangeCount is how many of the selected changes one table has, or the documents have.
type ChangeCount struct {
	Target   string `json:"target"`
	Resource string `json:"resource"`
	Inserts  int64  `json:"inserts"`
	Updates  int64  `json:"updates"`
	Deletes  int64  `json:"deletes"`
}

// The states of an undo at one receiver.
const (
	UndoPlanned = "planned" // it could be applied, and nothing was changed
	UndoDone    = "done"
	UndoRefused = "refused" // nothing was changed, because of the conflicts
)

// UndoPart is an undo's plan or result at one receiver, where it is atomic.
type UndoPart struct {
	Target string `json:"target"`
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
	// Counts are of the worker's changes that are taken back.
	Counts       []ChangeCount `json:"counts"`
	Transactions int64         `json:"transactions"`
	Already      int64         `json:"already_undone,omitempty" doc:"Selected changes that an earlier undo took back"`
	// Conflicts and Skipped list the first [MaxListed]; the counts are of all.
	Conflicts     []Conflict `json:"conflicts"`
	ConflictCount int64      `json:"conflict_count"`
	Skipped       []Skipped  `json:"skipped,omitempty"`
	SkippedCount  int64      `json:"skipped_count,omitempty"`
}

// Conflict is a reason why a change cannot be taken back exactly.
type Conflict struct {
	Resource    string `json:"resource"`
	Transaction string `json:"transaction,omitempty"`
	Key         Row    `json:"key,omitempty"`
	Left        Row    `json:"left,omitempty" doc:"The conflicting columns as the worker left them"`
	Now         Row    `json:"now,omitempty" doc:"The same columns as they are now"`
	Detail      string `json:"detail"`
}

// Skipped is a transaction that an undo leaves as it is.
type Skipped struct {
	Transaction string      `json:"transaction"`
	Epoch       fence.Epoch `json:"epoch"`
	Changes     int64       `json:"changes"`
	Detail      string      `json:"detail" doc:"That it conflicts, or which skipped transaction needs it to stay"`
}

// RecordSize is how much a target's record of changes holds.
type RecordSize struct {
	Changes int64     `json:"changes" doc:"An estimate"`
	Bytes   int64     `json:"bytes"`
	Oldest  time.Time `json:"oldest,omitzero"`
}
