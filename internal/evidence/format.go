package evidence

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// FormatVersion is the version of the export that this build reads and writes.
//
// An export is JSON Lines: a header, the events in order of seq, and an end.
//
//	{"picket_evidence":1,"checkpoint":"…","first":1,"filter":{…}}
//	{"seq":1,"event":{…},"hash":"…","proof":["…","…"]}
//	{"end":true,"events":1}
//
// Only the checkpoint is signed. first is the first seq that is not pruned; if it
// is above 1, an event of kind pruned must cover the rest with its events_through.
// filter is absent from a complete export.
//
// event is the exact bytes of leaf seq-1, and hash is that leaf's RFC 6962 hash.
// The tree is walked from the top down. A reader trusts the root at first, and
// later each hash that a proof has led to the root. proof is the siblings, top
// first, on the way to the leaf from the smallest trusted node above it. So each
// line is checked as it is read, in memory that grows with the tree's height,
// and a complete export has one proof hash a line on average.
//
// Lines are written in exactly one way, with no spaces and no further fields, so
// that no other JSON parser can find in them anything but what was verified.
//
// If the ledger lacks a hash that a proof needs, the export stops with
// {"end":true,"events":N,"damage":{"fault":"dropped","seq":S}}, which never verifies.
const FormatVersion = 1

// maxLineBytes is far above any event that the server writes.
const maxLineBytes = 16 << 20

type header struct {
	Version    int     `json:"picket_evidence"`
	Checkpoint string  `json:"checkpoint"`
	First      int64   `json:"first"`
	Filter     *Filter `json:"filter,omitempty"`
}

// Filter is what a filtered export says that it selected. See [ledger.EventFilter].
type Filter struct {
	Scopes []fence.Scope `json:"scopes,omitempty"`
	Actor  string        `json:"actor,omitempty"`
	Kind   string        `json:"kind,omitempty"`
	Since  time.Time     `json:"since,omitzero"`
	Until  time.Time     `json:"until,omitzero"`
	After  int64         `json:"after,omitempty"`
	Before int64         `json:"before,omitempty"`
}

func (f *Filter) selects(e wire.Event) bool {
	return (len(f.Scopes) == 0 || slices.ContainsFunc(f.Scopes, e.Scope.Overlaps)) &&
		(f.Actor == "" || f.Actor == e.Actor) && (f.Kind == "" || f.Kind == e.Kind) &&
		// A ledger may keep times less finely than events do.
		!e.Time.Before(f.Since.Add(-time.Millisecond)) && (f.Until.IsZero() || e.Time.Before(f.Until.Add(time.Millisecond))) &&
		e.Seq > f.After && (f.Before == 0 || e.Seq < f.Before)
}

type eventLine struct {
	Seq   int64           `json:"seq"`
	Event json.RawMessage `json:"event"`
	Hash  tlog.Hash       `json:"hash"`
	Proof []tlog.Hash     `json:"proof"`
}

// appendTo is by hand because encoding/json would rewrite the event's bytes.
func (l eventLine) appendTo(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"seq":`...), l.Seq, 10)
	b = append(append(b, `,"event":`...), l.Event...)
	b = append(appendHash(append(b, `,"hash":`...), l.Hash), `,"proof":[`...)
	for i, hash := range l.Proof {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendHash(b, hash)
	}
	return append(b, "]}"...)
}

func appendHash(b []byte, hash tlog.Hash) []byte {
	return append(base64.StdEncoding.AppendEncode(append(b, '"'), hash[:]), '"')
}

type endLine struct {
	End    bool    `json:"end"`
	Events int64   `json:"events"`
	Damage *damage `json:"damage,omitempty"`
}

type damage struct {
	Fault Fault `json:"fault"`
	Seq   int64 `json:"seq"`
}

// decodeExactly reports whether line is the one way to write a value of v's type.
func decodeExactly(line []byte, v any) bool {
	if json.Unmarshal(line, v) != nil {
		return false
	}
	again, err := json.Marshal(v)
	return err == nil && bytes.Equal(again, line)
}
