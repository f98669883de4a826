package tables

import (
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const maxLatest = 50_000

// Latest remembers the newest revision of documents that the one writer has
// written, which saves it a query a write. Clear it after a rollback.
type Latest map[fence.Scope]wire.Revision

// Learn remembers revisions, without their bodies. Those of one document must be in order.
func (l Latest) Learn(revisions []Row) {
	if len(l) >= maxLatest {
		clear(l)
	}
	for i, row := range revisions {
		if i+1 == len(revisions) || revisions[i+1].Text(0) != row.Text(0) {
			l[row.scope(0)] = row[:len(row)-1].Revision()
		}
	}
}
