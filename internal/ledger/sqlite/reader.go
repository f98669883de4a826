package sqlite

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
	"github.com/picket/picket/wire"
)

// Each read looks at the backlog, then asks the tables, and joins the two.

// unfiled returns the backlog's rows of a table that keep accepts, oldest first.
func (s *store) unfiled(ctx context.Context, table tables.Table, keep func(tables.Row) bool) (rows []tables.Row, err error) {
	err = s.view(ctx, func(b *backlog) {
		for _, part := range [][]tables.Row{b.older.Rows[table], b.recent.Rows[table]} {
			for _, row := range part {
				if keep(row) {
					rows = append(rows, row)
				}
			}
		}
	})
	return rows, err
}

func (s *store) findUnfiled(ctx context.Context, look func(*tables.Changes) tables.Row) (row tables.Row, err error) {
	err = s.view(ctx, func(b *backlog) { row = b.find(look) })
	return row, err
}

func (s *store) Records(ctx context.Context, kind string, fn func(key string, value []byte) error) error {
	return s.RecordsAfter(ctx, kind, "", fn)
}

func (s *store) RecordsAfter(ctx context.Context, kind, after string, fn func(key string, value []byte) error) error {
	rows, err := s.unfiled(ctx, tables.Records, func(row tables.Row) bool { return row.Text(0) == kind && (after == "" || row.Text(1) > after) })
	if err != nil {
		return err
	}
	values := map[string][]byte{}
	for _, row := range rows {
		values[row.Text(1)] = row.Bytes(2)
	}
	keys := slices.Sorted(maps.Keys(values))
	giveBefore := func(end string) error {
		for ; len(keys) > 0 && keys[0] < end; keys = keys[1:] {
			if value := values[keys[0]]; value != nil {
				if err := fn(keys[0], value); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err = s.Reader.RecordsAfter(ctx, kind, after, func(key string, value []byte) error {
		if _, changed := values[key]; changed {
			return nil
		}
		if err := giveBefore(key); err != nil {
			return err
		}
		return fn(key, value)
	})
	if err != nil {
		return err
	}
	return giveBefore(afterAllKeys)
}

func (s *store) Extent(ctx context.Context) (first, last int64, err error) {
	newest, err := s.findUnfiled(ctx, func(c *tables.Changes) tables.Row {
		if events := c.Rows[tables.Events]; len(events) > 0 {
			return events[len(events)-1]
		}
		return nil
	})
	if err != nil {
		return 0, 0, err
	}
	if first, last, err = s.Reader.Extent(ctx); err == nil && newest != nil {
		last = max(last, newest.Int(0))
	}
	return first, last, err
}

func (s *store) Events(ctx context.Context, f ledger.EventFilter) ([]ledger.Event, error) {
	rows, err := s.unfiled(ctx, tables.Events, func(row tables.Row) bool { return row.Int(0) > f.After && f.Matches(row.Heading()) })
	if err != nil {
		return nil, err
	}
	filed, err := s.Reader.Events(ctx, f)
	if err != nil {
		return nil, err
	}
	for _, row := range page(rows, f.Limit, f.Newest) {
		e, err := row.Event()
		if err != nil {
			return nil, err
		}
		filed = append(filed, e)
	}
	slices.SortFunc(filed, func(a, b ledger.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	return page(slices.CompactFunc(filed, func(a, b ledger.Event) bool { return a.Seq == b.Seq }), f.Limit, f.Newest), nil
}

// page returns the first or the last limit items, or for 0 all.
func page[T any](items []T, limit int, last bool) []T {
	switch {
	case limit <= 0 || len(items) <= limit:
		return items
	case last:
		return items[len(items)-limit:]
	}
	return items[:limit]
}

func (s *store) Hashes(ctx context.Context, indexes []int64) ([]tlog.Hash, error) {
	found := map[int64]tables.Row{}
	err := s.view(ctx, func(b *backlog) {
		for _, index := range indexes {
			seq := tables.SeqOfHash(index)
			found[seq] = b.find(func(c *tables.Changes) tables.Row { return c.EventAt(seq) })
		}
	})
	if err != nil {
		return nil, err
	}
	return s.HashesWith(ctx, indexes, found)
}

func (s *store) Revision(ctx context.Context, path fence.Scope, revision int64) (*wire.Revision, error) {
	row, err := s.findUnfiled(ctx, func(c *tables.Changes) tables.Row {
		if newest := c.Newest(path); newest == nil || revision == 0 {
			return newest
		}
		for _, row := range c.Rows[tables.Revisions] {
			if row.Int(1) == revision && row.Text(0) == string(path) {
				return row
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if row == nil {
		return s.Reader.Revision(ctx, path, revision)
	}
	return new(row.Revision()), nil
}

func (s *store) Revisions(ctx context.Context, path fence.Scope, before int64, limit int) ([]wire.Revision, error) {
	rows, err := s.unfiled(ctx, tables.Revisions, func(row tables.Row) bool {
		return row.Text(0) == string(path) && (before <= 0 || row.Int(1) < before)
	})
	if err != nil {
		return nil, err
	}
	filed, err := s.Reader.Revisions(ctx, path, before, limit)
	if err != nil {
		return nil, err
	}
	return page(joinRevisions(filed, rows, func(a, b wire.Revision) bool { return a.Revision == b.Revision }), limit, false), nil
}

func (s *store) Documents(ctx context.Context, under fence.Scope, after string, limit int) ([]wire.Revision, error) {
	room := limit
	rows, err := s.unfiled(ctx, tables.Revisions, func(row tables.Row) bool {
		return row.Text(0) > after && cmp.Or(under, fence.Root).Covers(fence.Scope(row.Text(0)))
	})
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if limit > 0 && row.Revision().Deleted { // this deletion may remove a filed document from the page, so ask for one more
			room++
		}
	}
	filed, err := s.Reader.Documents(ctx, under, after, room)
	if err != nil {
		return nil, err
	}
	newest := joinRevisions(filed, rows, func(a, b wire.Revision) bool { return a.Path == b.Path })
	if newest = slices.DeleteFunc(newest, func(r wire.Revision) bool { return r.Deleted }); len(newest) == 0 {
		return nil, nil
	}
	return page(newest, limit, false), nil
}

// joinRevisions sorts by path and then newest first, without bodies, and keeps the first of those that are the same.
func joinRevisions(all []wire.Revision, rows []tables.Row, same func(a, b wire.Revision) bool) []wire.Revision {
	for _, row := range rows {
		r := row.Revision()
		r.Body = nil
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b wire.Revision) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(b.Revision, a.Revision))
	})
	return slices.CompactFunc(all, same)
}

func (s *store) FindReceipt(ctx context.Context, path fence.Scope, key string) (*wire.Receipt, error) {
	row, err := s.findUnfiled(ctx, func(c *tables.Changes) tables.Row { return c.ReceiptOf(path, key) })
	if err != nil {
		return nil, err
	}
	if row == nil {
		return s.Reader.FindReceipt(ctx, path, key)
	}
	return new(row.Receipt()), nil
}

// Dump reads only the tables, so it files the backlog first.
func (s *store) Dump(ctx context.Context, fn func(row any) error) error {
	if err := s.transact(ctx, func(tables.Query) error { return nil }); err != nil {
		return err
	}
	return s.Reader.Dump(ctx, fn)
}
