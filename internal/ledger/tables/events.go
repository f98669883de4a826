package tables

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
)

// Events returns matching events in order of seq.
func (r Reader) Events(ctx context.Context, f ledger.EventFilter) ([]ledger.Event, error) {
	// Fixing the end first makes several queries see one log: an event that
	// commits between them cannot be skipped in favour of a later one.
	first, last, err := r.Extent(ctx)
	if err != nil || f.After >= last {
		return nil, err
	}
	f.After, f.Before = max(f.After, first-1), min(orAll(f.Before), last+1)
	s := &search{Reader: r, filter: f}
	if s.skip, err = r.blocksOutside(ctx, f); err != nil || !s.narrow(&s.filter) {
		return nil, err
	}
	if err := s.run(ctx); err != nil {
		return nil, err
	}
	return s.found, nil
}

// search gathers events from several queries. Once it has Limit of them, it
// narrows its filter to where a better one could be.
type search struct {
	Reader
	filter ledger.EventFilter
	found  []ledger.Event
	skip   map[int64]bool // the blocks whose times cannot match
}

func (s *search) run(ctx context.Context) error {
	if len(s.filter.Scopes) == 0 {
		return s.walk(ctx, s.filter, "")
	}
	if slices.Contains(s.filter.Scopes, fence.Root) {
		return s.walk(ctx, s.filter, "length(scope) > 0")
	}
	seen := map[fence.Scope]bool{}
	for _, scope := range s.filter.Scopes {
		for _, above := range slices.Backward(slices.Collect(scope.Lineage())) {
			if above == "" || seen[above] {
				continue
			}
			seen[above] = true
			if err := s.collect(ctx, s.filter, false, "seq", "scope = ?", string(above)); err != nil {
				return err
			}
		}
		if scope != "" {
			if err := s.subtree(ctx, scope); err != nil {
				return err
			}
		}
	}
	return nil
}

// subtree collects the events strictly beneath a scope. The index is quick if
// they are few, and walking the log if they are many. It tries both with a
// growing allowance, and so costs a small multiple of the better way.
//
// `seq + 0` and `scope || ”` keep the planner from using that column's index.
func (s *search) subtree(ctx context.Context, scope fence.Scope) error {
	from, to := beneath(scope)
	rest := s.filter
	for allowance := int64(page); s.narrow(&rest); allowance *= 4 {
		rows, err := s.scan(ctx, allowance > page, "SELECT count(*) FROM (SELECT 1 FROM events WHERE scope > $1 AND scope < $2 ORDER BY scope LIMIT $3) few", from, to, allowance)
		if err != nil || rows[0].Int(0) == 0 {
			return err
		}
		if rows[0].Int(0) < allowance {
			return s.collect(ctx, rest, allowance > page, "seq + 0", "scope > ? AND scope < ?", from, to)
		}
		if err := s.walk(ctx, takeStretch(&rest, allowance), "scope || '' > ? AND scope || '' < ?", from, to); err != nil {
			return err
		}
	}
	return nil
}

// walk reads the log in order. It takes a stretch at a time, so that a search
// for something rare keeps neither other readers nor a checkpoint waiting.
func (s *search) walk(ctx context.Context, rest ledger.EventFilter, condition string, args ...any) error {
	for size := int64(page); s.narrow(&rest); size = min(2*size, BlockEvents) {
		if err := s.collect(ctx, takeStretch(&rest, size), size > page, "seq", condition, args...); err != nil {
			return err
		}
	}
	return nil
}

// narrow drops from f the seqs that cannot improve the result, and reports whether any are left.
func (s *search) narrow(f *ledger.EventFilter) bool {
	f.After, f.Before = max(f.After, s.filter.After), min(f.Before, s.filter.Before)
	for s.skip[f.After/BlockEvents] {
		f.After = (f.After/BlockEvents + 1) * BlockEvents
	}
	for f.Before > 1 && s.skip[(f.Before-2)/BlockEvents] {
		f.Before = (f.Before-2)/BlockEvents*BlockEvents + 1
	}
	return f.After+1 < f.Before
}

// takeStretch removes up to size seqs from rest, the newest or the oldest as the search wants, and returns them.
func takeStretch(rest *ledger.EventFilter, size int64) ledger.EventFilter {
	stretch := *rest
	if rest.Newest {
		stretch.After = max(rest.After, rest.Before-size-1)
		rest.Before = stretch.After + 1
	} else {
		stretch.Before = min(rest.Before, rest.After+size+1)
		rest.After = stretch.Before - 1
	}
	return stretch
}

// collect adds the events that match f, apart from its Scopes, and a condition.
func (s *search) collect(ctx context.Context, f ledger.EventFilter, long bool, seq, condition string, args ...any) error {
	sql, args := eventQuery(f, seq, condition, args)
	rows, err := s.scan(ctx, long, sql, args...)
	if err != nil {
		return err
	}
	for _, row := range rows {
		e, err := row.Event()
		if err != nil {
			return err
		}
		s.found = append(s.found, e)
	}
	slices.SortFunc(s.found, func(a, b ledger.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	s.found = slices.CompactFunc(s.found, func(a, b ledger.Event) bool { return a.Seq == b.Seq })
	switch extra := len(s.found) - f.Limit; {
	case f.Limit <= 0 || extra < 0:
	case f.Newest:
		s.found = s.found[extra:]
		s.filter.After = s.found[0].Seq
	default:
		s.found = s.found[:f.Limit]
		s.filter.Before = s.found[f.Limit-1].Seq
	}
	return nil
}

func eventQuery(f ledger.EventFilter, seq, condition string, args []any) (string, []any) {
	var conditions []string
	if condition != "" {
		conditions = append(conditions, condition)
	}
	where := func(applies bool, condition string, arg any) {
		if applies {
			conditions, args = append(conditions, condition), append(args, arg)
		}
	}
	where(true, seq+" > ?", f.After)
	where(true, seq+" < ?", f.Before)
	where(f.Actor != "", "actor = ?", f.Actor)
	where(f.Kind != "", "kind = ?", f.Kind)
	where(!f.Since.IsZero(), "time >= ?", Nanos(f.Since))
	where(!f.Until.IsZero(), "time < ?", Nanos(f.Until))
	if f.Newest {
		seq += " DESC"
	}
	// The inner query sorts seqs alone, which the index on scope has.
	sql := "SELECT " + EventColumns + " FROM events WHERE body IS NOT NULL AND seq IN (SELECT seq FROM events WHERE " +
		strings.Join(conditions, " AND ") + " ORDER BY " + seq + " LIMIT ?)"
	args = append(args, orAll(int64(f.Limit)))
	for i := range args {
		sql = strings.Replace(sql, "?", "$"+strconv.Itoa(i+1), 1)
	}
	return sql, args
}
