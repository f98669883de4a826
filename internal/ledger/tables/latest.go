package tables

import (
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const maxLatest = 50_000

// Latest remembers the newest revision of documents that the one writer has
// written, which saves it a query a write. Clear it after a rollback.
type Latest map[fence.Scope]wire.Revision

// Put remembers a revision without its body.
func (l Latest) Put(r wire.Revision) {
	if len(l) >= maxLatest {
		clear(l)
	}
	r.Body, r.Time = nil, r.Time.UTC()
	l[r.Path] = r
}
