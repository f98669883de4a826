package server

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	// rowTurnWait bounds the wait for a turn, and rowReadTime the reading and comparing of one rehearsal's rows.
	rowTurnWait = 10 * time.Second
	rowReadTime = 45 * time.Second
	// namesPerStep bounds the actions that a sweep asks the writer about at a time.
	namesPerStep = 2000
)

// rowTurns bound the requests that have a rehearsal's rows in memory. Workers, readers and
// approvals each have turns of their own, so that a flood of one kind leaves room for the others.
type rowTurns struct{ workers, readers, approvals *semaphore.Weighted }

func newRowTurns() rowTurns {
	return rowTurns{semaphore.NewWeighted(2), semaphore.NewWeighted(2), semaphore.NewWeighted(4)}
}

func takeTurn(ctx context.Context, turns *semaphore.Weighted) (release func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, rowTurnWait)
	defer cancel()
	if turns.Acquire(ctx, 1) != nil {
		return nil, fence.Errorf(fence.RateLimited, "The server is busy with other rehearsals' rows, and did not take this request. Try again.")
	}
	return func() { turns.Release(1) }, nil
}

// readingRows runs fn in the caller's turn.
func (s *Server) readingRows(ctx context.Context, id auth.Identity, fn func(context.Context) error) error {
	turns := s.rowTurns.readers
	if id.Has(wire.Worker) {
		turns = s.rowTurns.workers
	}
	release, err := takeTurn(ctx, turns)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, rowReadTime)
	defer cancel()
	return fn(ctx)
}

func (s *Server) rehearser(name string) (target.Rehearser, error) {
	t, err := s.runners.target(name)
	rehearser, ok := t.(target.Rehearser)
	if err == nil && !ok {
		err = fence.Errorf(fence.Invalid, "The target %s is of a kind that cannot rehearse. Propose one exact request instead: picket propose --help", name)
	}
	return rehearser, targetError(name, err)
}

// Rehearse returns a grant under which nothing commits, as Acquire returns one.
func (s *Server) Rehearse(ctx context.Context, id auth.Identity, req wire.RehearsalRequest) (wire.Lease, error) {
	err := s.do(ctx, ordinary, func(st *step) error { return st.MayRehearseAt(id, req.Target) })
	if err == nil {
		_, err = s.rehearser(req.Target)
	}
	if err != nil {
		return wire.Lease{}, err
	}
	return s.awaitGrant(ctx, func(st *step, ticket authority.Ticket) { st.Rehearse(id, req, ticket) })
}

// Rehearsal returns a page of the rows that the caller rehearsed under the grant with an epoch.
func (s *Server) Rehearsal(ctx context.Context, id auth.Identity, epoch string, q wire.RehearsalQuery) (page wire.Rows, err error) {
	err = s.do(ctx, ordinary, func(st *step) error { return st.MayRehearseAt(id, q.Target) })
	offset, limit, badPage := rowPage(wire.RowQuery{After: q.After, Limit: q.Limit})
	if err = cmp.Or(err, badPage); err != nil {
		return page, err
	}
	err = s.readingRows(ctx, id, func(ctx context.Context) error {
		r, err := s.loadRows(ctx, q.Target, epoch, id.Name)
		if err == nil {
			page = r.page(offset, limit)
		}
		return err
	})
	return page, err
}

func rowPage(q wire.RowQuery) (offset, limit int, err error) {
	if offset, err = strconv.Atoi(cmp.Or(q.After, "0")); err != nil || offset < 0 {
		return 0, 0, fence.Errorf(fence.Invalid, "after is not the next of a page of rows; pass it exactly as it was returned")
	}
	if q.Limit < 0 || q.Limit > wire.MaxPage {
		return 0, 0, fence.Errorf(fence.Invalid, "limit is %d; it must be from 1 to %d", q.Limit, wire.MaxPage)
	}
	return offset, cmp.Or(q.Limit, 100), nil
}

// rehearsed is the rows of a rehearsal, with the request that stands for them.
type rehearsed struct {
	target.Rehearsal
	summary wire.RowSummary
	request fence.Request
}

// loadRows reads what an executor rehearsed at a target.
func (s *Server) loadRows(ctx context.Context, name, epoch, executor string) (r rehearsed, err error) {
	number, err := strconv.ParseInt(epoch, 10, 64)
	if err != nil {
		return r, fence.Errorf(fence.Invalid, "%.64q is not the epoch of a rehearsal", epoch)
	}
	rehearser, err := s.rehearser(name)
	if err == nil {
		r.Rehearsal, err = rehearser.Rehearsal(ctx, fence.Epoch(number))
	}
	if err != nil {
		return r, targetError(name, err)
	}
	if r.Executor() != executor {
		return r, fence.Errorf(fence.ExecutorMismatch, "The rehearsal with epoch %d is not one of %s.", number, executor)
	}
	r.summary = r.Summary()
	r.summary.Counts = receiver{name: name}.named(r.summary.Counts)
	body, err := json.Marshal(r.summary)
	r.request = fence.Request{Target: name, Method: wire.MethodRows, Path: strconv.FormatInt(number, 10), Body: string(body)}
	return r, err
}

func (r rehearsed) page(offset, limit int) wire.Rows {
	page := wire.Rows{RowSummary: r.summary, Request: r.request, Changes: r.Page(offset, limit), Conflicts: []wire.Conflict{}}
	if next := offset + len(page.Changes); len(page.Changes) > 0 && int64(next) < r.summary.Total() {
		page.Next = strconv.Itoa(next)
	}
	return page
}

// sweepRehearsals lets a target delete the rows that no action needs.
func (r *runner) sweepRehearsals(ctx context.Context, t target.Recorder) error {
	rehearser, ok := t.(target.Rehearser)
	if !ok {
		return nil
	}
	return rehearser.SweepRehearsals(ctx, func(actions []string) (unfinished []string, _ error) {
		for names := range slices.Chunk(actions, namesPerStep) {
			found, err := call(r.s, ctx, ordinary, func(st *step) ([]string, error) { return st.Unfinished(names), nil })
			if err != nil {
				return nil, err
			}
			unfinished = append(unfinished, found...)
		}
		return unfinished, nil
	})
}
