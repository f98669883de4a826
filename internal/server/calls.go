package server

import (
	"context"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
)

// lane is a queue to the writer.
type lane int

const (
	// urgent carries holds and what they wait for. It commits on its own.
	urgent lane = iota
	// prompt carries what is cheap and must not wait behind writes: renewals, and staff's requests.
	prompt
	ordinary
	laneCount
)

const (
	laneCapacity = 4096
	// queueTimeout bounds the wait for a place in a lane.
	queueTimeout = 5 * time.Second
	// witnessWait bounds the wait for the witness after a change.
	witnessWait = 6 * time.Second
)

// laneFor keeps workers and gates from crowding the lanes of operators.
func laneFor(id auth.Identity, forStaff lane) lane {
	if !id.IsStaff() {
		return ordinary
	}
	return forStaff
}

// op is one request to the writer.
type op struct {
	ctx context.Context
	// run may be run again after a failed commit.
	run func(*step)
	// settled, if run sets it, is asked after each commit until it says yes.
	settled  func(a *authority.Authority, overdue bool) bool
	deadline time.Time
	// An op with a ticket is answered by the authority's reply.
	ticket authority.Ticket
	reply  authority.Reply
	// needsLock marks a write that must not be acknowledged without the witness's lock.
	needsLock bool
	// pressing marks an operator's request in the urgent lane.
	pressing bool
	// skipped says that run was not called, because ctx had ended.
	skipped bool
	done    chan error
}

var (
	errBusy      = fence.Errorf(fence.Unavailable, "The server is overloaded and did not take this request. Try again.")
	errAbandoned = fence.Errorf(fence.Unavailable, "The request ended before it was answered, and may have taken effect. Send the same request again.")
)

// submit runs an op and waits for its end.
func (s *Server) submit(ctx context.Context, l lane, o *op) error {
	o.done = make(chan error, 1)
	if o.ctx = ctx; l == urgent {
		o.ctx = context.WithoutCancel(ctx) // a hold counts even if its caller has gone
	}
	select {
	case s.lanes[l] <- o:
	default:
		timeout := time.NewTimer(queueTimeout)
		defer timeout.Stop()
		select {
		case s.lanes[l] <- o:
		case <-timeout.C:
			return errBusy
		case <-ctx.Done():
			return errBusy
		case <-s.done:
			return errStopping
		}
	}
	if s.scheduler != nil {
		return s.scheduler.Await(o.done)
	}
	select {
	case err := <-o.done:
		return err
	case <-ctx.Done():
		return errAbandoned
	case <-s.done:
		return errStopping
	}
}

// call runs fn in the writer and returns its result once that is durable.
func call[T any](s *Server, ctx context.Context, l lane, fn func(*step) (T, error)) (T, error) {
	var value, zero T
	var refusal error
	if err := s.submit(ctx, l, &op{run: func(st *step) { value, refusal = fn(st) }}); err != nil {
		return zero, err
	}
	return value, refusal
}

func (s *Server) do(ctx context.Context, l lane, fn func(*step) error) error {
	_, err := call(s, ctx, l, func(st *step) (struct{}, error) { return struct{}{}, fn(st) })
	return err
}

// then is the second half of a request that waits for the witness or a target.
// It only reads, and must finish when overdue.
type then[T any] func(a *authority.Authority, overdue bool) (value T, finished bool, err error)

// callThen is [call] for a request with a second half.
func callThen[T any](s *Server, ctx context.Context, l lane, timeout time.Duration, fn func(*step) (then[T], error)) (T, error) {
	var value, zero T
	var refusal error
	o := &op{pressing: l == urgent}
	o.run = func(st *step) {
		var rest then[T]
		if rest, refusal = fn(st); refusal != nil {
			o.settled = nil
			return
		}
		o.deadline = s.realNow().Add(timeout)
		o.settled = func(a *authority.Authority, overdue bool) (finished bool) {
			value, finished, refusal = rest(a, overdue || ctx.Err() != nil)
			return finished
		}
	}
	if err := s.submit(ctx, l, o); err != nil {
		return zero, err
	}
	return value, refusal
}

// witnessed is [call] for a change that the witness must have before anyone relies on it.
func witnessed[T any](s *Server, ctx context.Context, id auth.Identity, fn func(*step) (T, error)) (T, error) {
	return callThen(s, ctx, laneFor(id, prompt), witnessWait, func(st *step) (then[T], error) {
		if st.full != nil && !id.IsStaff() {
			return nil, st.full
		}
		value, err := fn(st)
		epoch := st.Epoch()
		return func(a *authority.Authority, overdue bool) (zero T, _ bool, _ error) {
			switch has, soon := a.Witnessing(epoch); {
			case has, !soon && s.cfg.Offline:
				return value, true, nil
			case soon && !overdue:
				return zero, false, nil
			}
			return zero, true, errUnwitnessed
		}, err
	})
}

var errUnwitnessed = fence.Errorf(fence.Unavailable, "The change is in the ledger, but the witness has not confirmed it, so a restore could lose it. "+
	"When picket status shows the witness again, send the same request or check the result.")

// read is [call] for a request that only looks.
func read[T any](s *Server, ctx context.Context, id auth.Identity, fn func(*step) (T, error)) (T, error) {
	return call(s, ctx, laneFor(id, prompt), fn)
}
