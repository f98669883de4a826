package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// releaseWait bounds how long a release waits for the witness and the targets.
const releaseWait = 2 * time.Second

// Acquire returns a grant once the witness and every receiver have it. If ctx ends, the request leaves the queue.
func (s *Server) Acquire(ctx context.Context, id auth.Identity, req wire.AcquireRequest) (wire.Lease, error) {
	return s.awaitGrant(ctx, func(st *step, ticket authority.Ticket) { st.Acquire(id, req, ticket) })
}

// Delegate is Acquire for a child of the caller's supervising grant.
func (s *Server) Delegate(ctx context.Context, id auth.Identity, req wire.DelegateRequest) (wire.Lease, error) {
	return s.awaitGrant(ctx, func(st *step, ticket authority.Ticket) { st.Delegate(id, req, ticket) })
}

func (s *Server) awaitGrant(ctx context.Context, ask func(*step, authority.Ticket)) (wire.Lease, error) {
	o := &op{ticket: authority.Ticket(s.tickets.Add(1))}
	o.run = func(st *step) {
		switch {
		case s.isDraining():
			o.ticket, o.reply.Err = 0, errStopping
		case st.full != nil:
			o.ticket, o.reply.Err = 0, st.full
		default:
			st.w.tickets[o.ticket] = o
			ask(st, o.ticket)
		}
	}
	ticket, asked := o.ticket, s.now().Wall
	err := s.submit(ctx, ordinary, o)
	if errors.Is(err, errAbandoned) {
		_ = s.do(context.WithoutCancel(ctx), prompt, func(st *step) error {
			delete(st.w.tickets, ticket)
			st.Cancel(ticket)
			return nil
		})
	}
	if err != nil {
		s.traceAcquire(ctx, asked, authority.Reply{})
		return wire.Lease{}, err
	}
	s.traceAcquire(ctx, asked, o.reply)
	return o.reply.Lease, o.reply.Err
}

// Renew starts a new term of a lease.
func (s *Server) Renew(ctx context.Context, id auth.Identity, req wire.GrantRequest) (wire.Lease, error) {
	return call(s, ctx, prompt, func(st *step) (wire.Lease, error) { return st.Renew(id, req) })
}

// Release ends a grant. It waits a little for the witness and the targets, so that
// the grant is normally dead everywhere on return, but it promises no containment.
func (s *Server) Release(ctx context.Context, id auth.Identity, req wire.GrantRequest) (wire.Released, error) {
	return callThen(s, ctx, ordinary, releaseWait, func(st *step) (then[wire.Released], error) {
		released, err := st.Release(id, req)
		return closed(released, released.Epoch, released.Also.After(released.Scope)...), err
	})
}

// Recall ends a grant that descends from the caller's, and waits as Release does.
func (s *Server) Recall(ctx context.Context, id auth.Identity, req wire.RecallRequest) (wire.Released, error) {
	return callThen(s, ctx, ordinary, releaseWait, func(st *step) (then[wire.Released], error) {
		released, err := st.Recall(id, req)
		return closed(released, released.Epoch, released.Also.After(released.Scope)...), err
	})
}

// closed waits for whoever can promptly acknowledge a change that only closes, and never fails.
func closed[T any](value T, epoch fence.Epoch, scopes ...fence.Scope) then[T] {
	return func(a *authority.Authority, overdue bool) (T, bool, error) {
		has, soon := a.Witnessing(epoch)
		return value, overdue || (has || !soon) && !a.Settling(scopes, epoch), nil
	}
}

// Credentials returns what stands for the caller's grant at the targets that take no grant text.
func (s *Server) Credentials(ctx context.Context, id auth.Identity, req wire.GrantRequest) (wire.Credentials, error) {
	entries, err := call(s, ctx, prompt, func(st *step) (map[string]fence.Entry, error) { return st.Entries(id, req) })
	if err != nil {
		return wire.Credentials{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	reply := wire.Credentials{Credentials: []wire.Credential{}}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		t, err := s.runners.target(name)
		if err != nil {
			return wire.Credentials{}, targetError(name, err)
		}
		if issuer, ok := t.(target.Issuer); ok {
			credential, err := issuer.Credential(ctx, entries[name])
			if err != nil {
				return wire.Credentials{}, targetError(name, err)
			}
			credential.Target = name
			reply.Credentials = append(reply.Credentials, credential)
		}
	}
	return reply, nil
}

// ReportRejection records a worker's word that a target refused it.
func (s *Server) ReportRejection(ctx context.Context, id auth.Identity, r wire.RejectionReport) (struct{}, error) {
	return struct{}{}, s.do(ctx, ordinary, func(st *step) error { return st.ReportRejection(id, r) })
}
