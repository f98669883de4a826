package ledger

import (
	"context"
	"encoding/json"
	"iter"
	"slices"

	"github.com/picket/picket/wire"
)

// Walk yields every event that a filter selects, oldest first or with Newest newest first, and
// ends after an error. It reads a page at a time, and starts with a short one, since callers often stop early.
func Walk(ctx context.Context, r Reader, f EventFilter) iter.Seq2[wire.Event, error] {
	return func(yield func(wire.Event, error) bool) {
		for f.Limit = wire.DefaultPage; ; f.Limit = wire.MaxPage {
			page, err := r.Events(ctx, f)
			if err != nil {
				yield(wire.Event{}, ReadError(err))
				return
			}
			if f.Newest {
				slices.Reverse(page)
			}
			for _, stored := range page {
				var e wire.Event
				if err := json.Unmarshal(stored.Body, &e); err != nil {
					yield(e, ReadError(err))
					return
				}
				if f.Newest {
					f.Before = e.Seq
				} else {
					f.After = e.Seq
				}
				if !yield(e, nil) {
					return
				}
			}
			if len(page) < f.Limit {
				return
			}
		}
	}
}
