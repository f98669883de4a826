package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// allowRead authorises a read that then goes to the ledger, beside the writer.
func (s *Server) allowRead(ctx context.Context, id auth.Identity, path string) (fence.Scope, error) {
	return read(s, ctx, id, func(st *step) (fence.Scope, error) { return st.Allow(id, "read", path, authority.Anyone...) })
}

func readError(err error) error {
	return fence.Errorf(fence.Unavailable, "The ledger could not be read: %v. Try again.", err)
}

// Document returns one revision of a document, or for 0 the newest.
func (s *Server) Document(ctx context.Context, id auth.Identity, path string, revision int64) (wire.Revision, error) {
	scope, err := s.allowRead(ctx, id, path)
	if err = cmp.Or(err, notNegative("revision", revision)); err != nil {
		return wire.Revision{}, err
	}
	r, err := s.cfg.Ledger.Revision(ctx, scope, revision)
	switch {
	case err != nil:
		return wire.Revision{}, readError(err)
	case r == nil && revision == 0:
		return wire.Revision{}, fence.Errorf(fence.NotFound, "There is no document %s.", scope)
	case r == nil:
		return wire.Revision{}, fence.Errorf(fence.NotFound, "%s has no revision %d; it was never written, or has been pruned.", scope, revision)
	case r.Deleted:
		return wire.Revision{}, fence.Errorf(fence.NotFound, "%s was deleted by %s in revision %d.", scope, r.Executor, r.Revision)
	}
	return *r, nil
}

func notNegative(field string, n int64) error {
	if n < 0 {
		return fence.Errorf(fence.Invalid, "%s is %d; it must not be negative", field, n)
	}
	return nil
}

// Revisions lists a document's history, newest first.
func (s *Server) Revisions(ctx context.Context, id auth.Identity, path string, before int64, limit int) (wire.RevisionList, error) {
	scope, err := s.allowRead(ctx, id, path)
	limit, badLimit := authority.PageSize(limit)
	if err = cmp.Or(err, badLimit, notNegative("before", before)); err != nil {
		return wire.RevisionList{}, err
	}
	found, err := s.cfg.Ledger.Revisions(ctx, scope, before, limit+1)
	if err != nil {
		return wire.RevisionList{}, readError(err)
	}
	list := wire.RevisionList{Revisions: append([]wire.Revision{}, found[:min(len(found), limit)]...)}
	if len(found) > limit {
		list.Next = found[limit-1].Revision
	}
	return list, nil
}

// searchWindow bounds the documents that one page of a search looks at; the page may then be short and still have a next.
const searchWindow = 10_000

// Documents lists the newest revision of each document.
func (s *Server) Documents(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.DocumentList, error) {
	parts, err := read(s, ctx, id, func(st *step) ([]fence.Scope, error) { return st.Visible(id, "read", q.Scope, authority.Anyone...) })
	limit, badLimit := authority.PageSize(q.Limit)
	if err = cmp.Or(err, badLimit); err != nil {
		return wire.DocumentList{}, err
	}
	window := limit
	if q.Search != "" {
		window = searchWindow
	}
	var found []wire.Revision
	for _, part := range parts {
		page, err := s.cfg.Ledger.Documents(ctx, part, q.After, window+1)
		if err != nil {
			return wire.DocumentList{}, readError(err)
		}
		found = append(found, page...)
		slices.SortFunc(found, func(a, b wire.Revision) int { return cmp.Compare(a.Path, b.Path) })
		found = slices.CompactFunc(found, func(a, b wire.Revision) bool { return a.Path == b.Path })
		found = found[:min(len(found), window+1)]
	}
	list := wire.DocumentList{Documents: []wire.Revision{}}
	for i, r := range found {
		if i == window || len(list.Documents) == limit {
			list.Next = string(found[i-1].Path)
			break
		}
		if strings.Contains(string(r.Path), q.Search) || strings.Contains(r.Executor, q.Search) {
			list.Documents = append(list.Documents, r)
		}
	}
	return list, nil
}

// Receipt says whether a write was applied, in the documents or at a target. It needs no grant.
func (s *Server) Receipt(ctx context.Context, id auth.Identity, targetName, path, key string) (wire.Receipt, error) {
	scope, err := s.allowRead(ctx, id, path)
	if err = cmp.Or(err, authority.ValidKey("key", key, fence.MaxScopeBytes)); err != nil {
		return wire.Receipt{}, err
	}
	var receipt *wire.Receipt
	if targetName == "" || targetName == wire.DocumentsReceiver {
		if receipt, err = s.cfg.Ledger.FindReceipt(ctx, scope, key); err != nil {
			return wire.Receipt{}, readError(err)
		}
	} else if receipt, err = s.targetReceipt(ctx, targetName, scope, key); err != nil {
		return wire.Receipt{}, err
	}
	if receipt != nil {
		return *receipt, nil
	}
	return wire.Receipt{}, fence.Errorf(fence.NotFound, "There is no receipt for the key %q on %s: no such write was applied, unless a prune or a restore has lost its receipt.", key, scope)
}

func (s *Server) targetReceipt(ctx context.Context, name string, scope fence.Scope, key string) (*wire.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	t, err := s.runners.target(name)
	if fence.CodeOf(err) == fence.NotFound { // not_found would read as "not applied"
		err = fence.Errorf(fence.Invalid, "%s", fence.DetailOf(err))
	}
	if err != nil {
		return nil, targetError(name, err)
	}
	receipt, err := t.Receipt(ctx, scope, key)
	if receipt != nil {
		receipt.Target = name
	}
	return receipt, targetError(name, err)
}
