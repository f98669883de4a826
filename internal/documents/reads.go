package documents

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

// allowRead authorises a read of one path, and returns the path in its canonical form.
func (r *Receiver) allowRead(ctx context.Context, id auth.Identity, path string) (fence.Scope, error) {
	allowed, err := r.host.Authorise(ctx, id, func(a *authority.Authority) ([]fence.Scope, error) {
		scope, err := a.Allow(id, "read", path, authority.Anyone...)
		return []fence.Scope{scope}, err
	})
	if err != nil {
		return "", err
	}
	return allowed[0], nil
}

// Document returns one revision of a document, or for 0 the newest.
func (r *Receiver) Document(ctx context.Context, id auth.Identity, path string, revision int64) (wire.Revision, error) {
	scope, err := r.allowRead(ctx, id, path)
	if err = cmp.Or(err, authority.NotNegative("revision", revision)); err != nil {
		return wire.Revision{}, err
	}
	found, err := r.ledger.Revision(ctx, scope, revision)
	switch {
	case err != nil:
		return wire.Revision{}, ledger.ReadError(err)
	case found == nil && revision == 0:
		return wire.Revision{}, fence.Errorf(fence.NotFound, "There is no document %s.", scope)
	case found == nil:
		return wire.Revision{}, fence.Errorf(fence.NotFound, "%s has no revision %d; it was never written, or has been pruned.", scope, revision)
	case found.Deleted:
		return wire.Revision{}, fence.Errorf(fence.NotFound, "%s was deleted by %s in revision %d.", scope, found.Executor, found.Revision)
	}
	return *found, nil
}

// Revisions lists a document's history, newest first.
func (r *Receiver) Revisions(ctx context.Context, id auth.Identity, path string, before int64, limit int) (wire.RevisionList, error) {
	scope, err := r.allowRead(ctx, id, path)
	limit, badLimit := authority.PageSize(limit)
	if err = cmp.Or(err, badLimit, authority.NotNegative("before", before)); err != nil {
		return wire.RevisionList{}, err
	}
	found, err := r.ledger.Revisions(ctx, scope, before, limit+1)
	if err != nil {
		return wire.RevisionList{}, ledger.ReadError(err)
	}
	list := wire.RevisionList{Revisions: append([]wire.Revision{}, found[:min(len(found), limit)]...)}
	if len(found) > limit {
		list.Next = found[limit-1].Revision
	}
	return list, nil
}

const (
	// searchWindow bounds the documents that one page of a search looks at. The page may then be short and still have a next.
	searchWindow = 10_000
	// searchStep is how many documents a search reads at a time.
	searchStep = 500
)

// Documents lists the newest revision of each document.
func (r *Receiver) Documents(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.DocumentList, error) {
	parts, err := r.host.Authorise(ctx, id, func(a *authority.Authority) ([]fence.Scope, error) {
		return a.Visible(id, "read", q.Scope, authority.Anyone...)
	})
	limit, badLimit := authority.PageSize(q.Limit)
	if err = cmp.Or(err, badLimit); err != nil {
		return wire.DocumentList{}, err
	}
	list := wire.DocumentList{Documents: []wire.Revision{}}
	// The first read is enough unless a search passes over some of it.
	for after, size, seen := q.After, limit+1, 0; ; size = searchStep {
		found, err := r.newest(ctx, parts, after, size)
		if err != nil {
			return wire.DocumentList{}, err
		}
		for _, document := range found {
			if seen == searchWindow || len(list.Documents) == limit {
				list.Next = after
				return list, nil
			}
			if strings.Contains(string(document.Path), q.Search) || strings.Contains(document.Executor, q.Search) {
				list.Documents = append(list.Documents, document)
			}
			after, seen = string(document.Path), seen+1
		}
		if len(found) < size {
			return list, nil
		}
	}
}

// newest returns the first size documents after a path, in any of the parts.
func (r *Receiver) newest(ctx context.Context, parts []fence.Scope, after string, size int) (found []wire.Revision, _ error) {
	for _, part := range parts {
		page, err := r.ledger.Documents(ctx, part, after, size)
		if err != nil {
			return nil, ledger.ReadError(err)
		}
		found = append(found, page...)
		slices.SortFunc(found, func(a, b wire.Revision) int { return cmp.Compare(a.Path, b.Path) })
		found = slices.CompactFunc(found, func(a, b wire.Revision) bool { return a.Path == b.Path })
		found = found[:min(len(found), size)]
	}
	return found, nil
}
