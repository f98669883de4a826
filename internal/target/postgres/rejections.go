package postgres

import (
	"encoding/json"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// codes is in the order of picket.note. A rejection's kind is its code's index,
// plus len(codes) if observe mode let the write through. Over_budget is never observed, and comes last.
var codes = [...]fence.Code{
	fence.ReceiverSealed, fence.ReceiverHeld, fence.GrantRequired, fence.StaleOrUnknownEpoch,
	fence.InactiveGrant, fence.ExecutorMismatch, fence.OutOfScope, fence.GrantExpired,
}

const kindOverBudget = 2 * len(codes)

// cursor is how far the rejections have been reported.
type cursor struct {
	// Generation changes when a crash resets the sequences.
	Generation int64                     `json:"generation"`
	Head       int64                     `json:"head"`
	Counts     [kindOverBudget + 1]int64 `json:"counts"`
}

// ring is the database's own cursor, and the details that it still has.
type ring struct {
	cursor
	Entries []struct {
		Kind     int
		Epoch    fence.Epoch
		Resource int
		Login    string
		Scope    fence.Scope // of a write that was out of scope
	}
}

// parseCursor starts from the beginning if text is not a cursor.
func parseCursor(text string) (c cursor) {
	if json.Unmarshal([]byte(text), &c) != nil {
		return cursor{}
	}
	return c
}

// since returns the rejections after seen, folded, and the next cursor. Those
// that fell off the ring are still counted under their code.
func (r ring) since(seen cursor, protections []wire.Protection) (rejections []target.Rejection, next string) {
	switch {
	case seen.Generation != r.Generation:
		seen = cursor{Generation: r.Generation}
	case seen.Head > r.Head: // restored from a dump
		seen = r.cursor
	}
	add := func(kind int, rejection target.Rejection, count int64) {
		seen.Counts[kind] += count
		rejection.Code, rejection.Observed = codes[kind%len(codes)], kind >= len(codes)
		if kind == kindOverBudget {
			rejection.Code, rejection.Observed = fence.OverBudget, false
		}
		i := slices.IndexFunc(rejections, func(other target.Rejection) bool { other.Count = 0; return other == rejection })
		if i < 0 {
			i, rejections = len(rejections), append(rejections, rejection)
		}
		rejections[i].Count += count
	}
	for _, entry := range r.Entries {
		rejection := target.Rejection{Epoch: entry.Epoch, Scope: entry.Scope, Login: entry.Login}
		if i := slices.IndexFunc(protections, func(p wire.Protection) bool { return resourceID(p.Resource) == entry.Resource }); i >= 0 {
			rejection.Resource = protections[i].Resource
			if entry.Epoch == 0 {
				rejection.Scope = prefix(protections[i])
			}
		}
		add(entry.Kind, rejection, 1)
	}
	for kind, count := range r.Counts {
		if count > seen.Counts[kind] {
			add(kind, target.Rejection{}, count-seen.Counts[kind])
		}
	}
	seen.Head = r.Head
	text, _ := json.Marshal(seen) // numbers always encode
	return rejections, string(text)
}
