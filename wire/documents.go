package wire

import (
	"encoding/json"
	"time"

	"github.com/picket/picket/fence"
)

// Content types of a document write.
const (
	JSON       = "application/json"
	JSONPatch  = "application/json-patch+json"
	MergePatch = "application/merge-patch+json"
)

// Headers of a document write.
const (
	HeaderGrant        = "Picket-Grant"
	HeaderFencingToken = "Picket-Fencing-Token"
	HeaderKey          = "Idempotency-Key"
)

// HeaderStandby marks a 503 from a server that did not look at the request, so
// that a client knows that nothing was applied.
const HeaderStandby = "Picket-Standby"

// AlreadyApplied is the status of a write whose receipt exists; otherwise it is [Applied].
const AlreadyApplied = "already_applied"

// Limits on documents.
const (
	MaxDocumentBytes = 1 << 20
	MaxDocumentDepth = 100
	MaxPatchOps      = 1000
	MaxBatchWrites   = 1000
	MaxBatchBytes    = 8 << 20
)

// Write is PUT, PATCH or DELETE /v1/documents/{path} with its headers, or one
// item of a batch. A document's ETag is its revision in quotes.
type Write struct {
	Method       string      `json:"method" enum:"PUT,PATCH,DELETE"`
	Path         string      `json:"path"`
	ContentType  string      `json:"content_type,omitempty"`
	Body         string      `json:"body,omitempty"`
	Grant        fence.Grant `json:"grant,omitempty"`
	FencingToken *int64      `json:"fencing_token,omitempty"`
	Key          string      `json:"key,omitempty"`
	IfMatch      string      `json:"if_match,omitempty"`
	IfNoneMatch  string      `json:"if_none_match,omitempty" doc:"* to create only"`
}

// Written answers a [Write].
type Written struct {
	Status   string      `json:"status" enum:"applied,already_applied"`
	Path     fence.Scope `json:"path"`
	Revision int64       `json:"revision"`
}

// BatchRequest is POST /v1/batch. Its writes are checked and applied one by
// one, in order; one's refusal does not undo another.
type BatchRequest struct {
	Writes []Write `json:"writes"`
}

// BatchReply has one result for each write.
type BatchReply struct {
	Results []BatchResult `json:"results"`
}

// BatchResult has either Written or Problem.
type BatchResult struct {
	Written *Written `json:"written,omitempty"`
	Problem *Problem `json:"problem,omitempty"`
}

// Revision is one version of a document. GET /v1/documents/{path}?revision=N
// returns an old body; lists leave Body out.
type Revision struct {
	Path         fence.Scope     `json:"path"`
	Revision     int64           `json:"revision"`
	Time         time.Time       `json:"time"`
	Epoch        fence.Epoch     `json:"epoch,omitempty"`
	FencingToken int64           `json:"fencing_token,omitempty" doc:"The highest outside token accepted so far"`
	Executor     string          `json:"executor"`
	Deleted      bool            `json:"deleted,omitempty"`
	Seq          int64           `json:"seq" doc:"The event that records it"`
	Body         json.RawMessage `json:"body,omitempty"`
}

// RevisionList answers GET /v1/revisions?path=&before=&limit=, newest first.
type RevisionList struct {
	Revisions []Revision `json:"revisions"`
	Next      int64      `json:"next,omitempty" doc:"The before of the next page"`
}

// DocumentList answers GET /v1/documents with each document's latest revision.
type DocumentList struct {
	Documents []Revision `json:"documents"`
	Next      string     `json:"next,omitempty"`
}

// Receipt answers GET /v1/receipts?path=&key=&target=. At a target, path is
// the scope of the grant that wrote it.
type Receipt struct {
	Path          fence.Scope `json:"path"`
	Key           string      `json:"key"`
	Target        string      `json:"target,omitempty"`
	Revision      int64       `json:"revision,omitempty"`
	Epoch         fence.Epoch `json:"epoch,omitempty"`
	Executor      string      `json:"executor"`
	Time          time.Time   `json:"time"`
	Action        string      `json:"action,omitempty"`
	RequestDigest string      `json:"request_digest,omitempty"`
}
