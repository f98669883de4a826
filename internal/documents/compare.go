package documents

import (
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

func writeOf(r fence.Request) wire.Write {
	return wire.Write{Method: r.Method, Path: r.Path, ContentType: r.ContentType, IfMatch: r.IfMatch, Body: r.Body}
}

// inTurn parses away from the writer. Large texts wait for each other, as large writes do.
func (r *Receiver) inTurn(ctx context.Context, bytes int, work func() error) error {
	if bytes > QuickBytes {
		ctx, cancel := context.WithTimeout(ctx, prepareWait)
		defer cancel()
		if err := take(ctx, r.preparer.turn); err != nil {
			return err
		}
		defer func() { <-r.preparer.turn }()
	}
	return work()
}

// Approvable returns an error unless an action's request is a valid write, and fills in the type of a PUT.
func (r *Receiver) Approvable(ctx context.Context, request *fence.Request) error {
	if request.Method == "PUT" && request.ContentType == "" {
		request.ContentType = wire.JSON // what every client sends
	}
	return r.inTurn(ctx, len(request.Body), func() error {
		if _, err := Parse(writeOf(*request)); err != nil {
			return fence.Errorf(fence.CodeOf(err), "request: %s", fence.DetailOf(err))
		}
		return nil
	})
}

// Compare fills in a preview with a document, and with what an action's request would make of it.
// Shown, if set, is the only revision that it may change. The caller has authorised the read.
func (r *Receiver) Compare(ctx context.Context, request fence.Request, shown *int64, p *wire.Preview) error {
	current, err := r.ledger.Revision(ctx, fence.Scope(request.Path), 0)
	if err != nil {
		return ledger.ReadError(err)
	}
	size := len(request.Body)
	if p.Revision = new(revisionOf(current)); current != nil && !current.Deleted {
		p.Current, size = new(string(current.Body)), size+len(current.Body)
	}
	return r.inTurn(ctx, size, func() error {
		change, err := Parse(writeOf(request))
		if err != nil {
			return err
		}
		// An approver wants to see the result even if the request's If-Match no longer holds.
		stale := change.condition.check(unlessDeleted(current))
		change.condition = condition{}
		body, failed := change.Apply(current)
		if p.Compared = true; body != nil && failed == nil {
			p.Proposed = new(string(body))
		}
		for _, err := range []error{failed, stale, authority.CheckRevision(shown, *p.Revision)} {
			if err != nil {
				p.Obstacle = fence.DetailOf(err)
			}
		}
		return nil
	})
}

func unlessDeleted(r *wire.Revision) *wire.Revision {
	if r != nil && r.Deleted {
		return nil
	}
	return r
}
